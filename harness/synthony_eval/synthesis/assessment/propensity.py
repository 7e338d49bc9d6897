"""pMSE: how well a model tells a release's rows from the real ones (Snoke et al. 2018).

It is the mean of (p - c)² over both tables' N rows, where p is the model's chance that a row is
synthetic and c the synthetic share. A ratio near 1 is what a correct model's release would give.

The real rows may be a random sample of those that the synthesizer was fitted on. They then differ
by chance from the whole, which raises the expected pMSE.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from synthony_eval.errors import InputError
from synthony_eval.synthesis.assessment.coded_rows import CodedRows, model_inputs, ranked
from synthony_eval.synthesis.assessment.regression import fit_matrix, probabilities
from synthony_eval.synthesis.scores.columns import Floats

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
    is_synthetic = _labels(release)
    matrix = _logit_inputs(release, interactions)
    fitted = fit_matrix(matrix, is_synthetic, logistic=True, intercept=True)
    # The fit overwrote the matrix, and building it again takes less memory than keeping a copy.
    del matrix
    logits = fitted.values @ _logit_inputs(release, interactions)
    share, freedom = float(is_synthetic.mean()), int((~fitted.dropped).sum()) - 1
    pmse = float(np.mean((probabilities(logits) - share) ** 2))
    expected = freedom * ((1 - share) * _random_share(release)) * share / len(is_synthetic)
    return Propensity(pmse, expected, fitted.converged)


def tree_pmse(release: CodedRows, seed: int = 0, *, expected: float | None = None) -> Propensity:
    """Return the pMSE of a tree of 32 leaves.

    The expected pMSE is found by permuting the labels. Pass an earlier result's as `expected` to
    save that work for a release of the same size.
    """
    from sklearn.tree import DecisionTreeRegressor

    is_synthetic = _labels(release)
    blocks = (ranked(_stacked(release, name)) for name in release.columns)
    rows = [np.zeros_like(is_synthetic), *(row for block in blocks for row in block)]
    features = np.array(rows, dtype=np.float32).T
    del rows
    share = float(is_synthetic.mean())

    def pmse(labels: Floats) -> float:
        tree = DecisionTreeRegressor(**_TREE, random_state=seed).fit(features, labels)
        return float(np.mean((tree.predict(features) - share) ** 2))

    if expected is None:
        rng = np.random.default_rng(seed)
        shuffled = [pmse(rng.permutation(is_synthetic)) for _ in range(_PERMUTATIONS)]
        expected = float(np.mean(shuffled)) * _random_share(release)
    return Propensity(pmse(is_synthetic), expected)


def _logit_inputs(release: CodedRows, interactions: bool) -> Floats:
    """Return the design matrix, in which each factor's first level is the reference."""
    blocks = [
        _stacked(release, name)[column.levels is not None :]
        for name, column in release.columns.items()
    ]
    rows = release.real.size + release.size
    if interactions:
        pairs = list(combinations(blocks, 2))
        if (count := sum(len(a) * len(b) for a, b in pairs)) > _MAX_INTERACTIONS:
            raise InputError(
                f"The pairs of columns of {release.table.name} have {count:,} interactions, and a "
                f"logit pMSE takes {_MAX_INTERACTIONS:,}. Use the tree's, which finds its own."
            )
        blocks += [(a[:, None] * b).reshape(-1, rows) for a, b in pairs]
    return np.vstack([np.ones(rows), *blocks])


def _stacked(release: CodedRows, name: str) -> Floats:
    """Return a column's inputs that vary, over the real rows and then the synthetic ones."""
    inputs = np.hstack([model_inputs(release.real, name), model_inputs(release, name)])
    return np.asarray(inputs[np.ptp(inputs, axis=1) > 0])


def _labels(release: CodedRows) -> Floats:
    return np.repeat([0.0, 1.0], [release.real.size, release.size])


def _random_share(release: CodedRows) -> float:
    """Return the share that remains of the pMSE between two independent samples.

    A synthesizer is given the real rows, so their own noise separates the tables only as far as
    they are a sample of the real table.
    """
    real = release.real
    return 1 - real.size / len(real.table.frame) * release.size / (real.size + release.size)
