"""pMSE: how well a model tells a release's rows from the real ones (Snoke et al. 2018).

It is the mean of (p - c)² over both tables' N rows, where p is the model's chance that a row is
synthetic and c the synthetic share. A ratio near 1 is what a correct model's release would give.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from synthony_eval.assessment.coded_rows import CodedRows, model_inputs, ranked, varying
from synthony_eval.assessment.regression import fit_matrix, probabilities
from synthony_eval.errors import InputError
from synthony_eval.scores.columns import Floats

_MAX_INTERACTIONS = 1000
_TREE = {"max_leaf_nodes": 32, "min_samples_leaf": 5}
_PERMUTATIONS = 5


@dataclass(frozen=True)
class Propensity:
    """One model's pMSE for one release."""

    pmse: float
    expected: float
    """The pMSE of a release that is drawn from the real rows' own distribution."""
    converged: bool = True

    @property
    def ratio(self) -> float | None:
        """The pMSE over the expected one, which synthpop calls S_pMSE."""
        return self.pmse / self.expected if self.expected > 0 else None


def logit_pmse(release: CodedRows, *, interactions: bool = False) -> Propensity:
    """Return the pMSE of a logistic model, as synthpop's `utility.gen` does.

    The model has main effects and, with `interactions`, those of every pair of columns. Raises
    `InputError` if that makes too many terms.
    """
    blocks, is_synthetic = _stacked(release, without_reference=True)
    if interactions:
        pairs = list(combinations(blocks, 2))
        if (count := sum(len(a) * len(b) for a, b in pairs)) > _MAX_INTERACTIONS:
            raise InputError(
                f"The pairs of columns of {release.table.name} have {count:,} interactions, and a "
                f"logit pMSE takes {_MAX_INTERACTIONS:,}. Use the tree's, which finds its own."
            )
        blocks += [(a[:, None] * b).reshape(-1, len(is_synthetic)) for a, b in pairs]
    matrix = np.vstack([np.ones_like(is_synthetic), *blocks])
    fitted = fit_matrix(matrix.copy(), is_synthetic, logistic=True, intercept=True)
    share, freedom = float(is_synthetic.mean()), int((~fitted.dropped).sum()) - 1
    pmse = float(np.mean((probabilities(fitted.values @ matrix) - share) ** 2))
    expected = freedom * (1 - share) ** 2 * share / len(is_synthetic)
    return Propensity(pmse, expected, fitted.converged)


def tree_pmse(release: CodedRows, seed: int = 0, *, expected: float | None = None) -> Propensity:
    """Return the pMSE of a tree of 32 leaves.

    The expected pMSE is found by permuting the labels. Pass an earlier result's as `expected` to
    save that work for a release of the same size.
    """
    from sklearn.tree import DecisionTreeRegressor

    blocks, is_synthetic = _stacked(release, without_reference=False)
    features = ranked(np.vstack([np.ones_like(is_synthetic), *blocks])).T
    share = float(is_synthetic.mean())

    def pmse(labels: Floats) -> float:
        tree = DecisionTreeRegressor(**_TREE, random_state=seed).fit(features, labels)
        return float(np.mean((tree.predict(features) - share) ** 2))

    if expected is None:
        rng = np.random.default_rng(seed)
        shuffled = [pmse(rng.permutation(is_synthetic)) for _ in range(_PERMUTATIONS)]
        # Shuffling makes both tables random, but a synthesizer is given the real one.
        expected = float(np.mean(shuffled)) * (1 - share)
    return Propensity(pmse(is_synthetic), expected)


def _stacked(release: CodedRows, *, without_reference: bool) -> tuple[list[Floats], Floats]:
    """Return each column's inputs over the real and the synthetic rows, and the rows' labels."""
    blocks = []
    for name in release.columns:
        block = varying(np.hstack([model_inputs(release.real, name), model_inputs(release, name)]))
        blocks.append(block[without_reference and release.columns[name].levels is not None :])
    return blocks, np.repeat([0.0, 1.0], [release.real.size, release.size])
