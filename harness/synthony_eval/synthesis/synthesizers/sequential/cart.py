"""Sequential CART.

Reiter (2005), "Using CART to generate partially synthetic public use microdata", as in synthpop
(Nowok, Raab and Dibben 2016). The first column is resampled. Each later one has a tree on the
columns before it, and a new row takes the value of a random real row in its leaf. A number that
may be missing has two trees: whether it is missing, and its value when it is not. Proper
synthesis grows each tree, for each release, on a bootstrap of its own.

Departures from synthpop:
- scikit-learn cannot split a category into subsets, so its levels are put in order once for each
  tree, by how they bear on the response (Coppersmith, Hong and Hosking 1999).
- A regression tree is grown on the ranks of its response, so that outliers cannot take it over.
- Trees are not pruned, whereas rpart undoes a split that leaves the commonest class as it was.
- A tree's splits tell apart only the 127 commonest levels of its response. Rarer levels are still
  drawn, from the real rows in a leaf.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveInt
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from synthony_eval.synthesis.synthesizers.encoding.features import (
    Donors,
    Indices,
    Vector,
    pool_levels,
)
from synthony_eval.synthesis.synthesizers.sequential.sequential_synthesizer import (
    ColumnModel,
    ColumnTask,
    SequentialSynthesizer,
    bootstrap,
)

_MAX_CLASSES = 128


@dataclass(kw_only=True, eq=False)
class CART(SequentialSynthesizer):
    """Draws each column from the leaves of a tree on the columns before it."""

    min_leaf: PositiveInt = 5
    """The fewest real rows in a leaf. More gives better privacy and weaker relationships."""

    def _model(self, task: ColumnTask, rng: np.random.Generator) -> ColumnModel:
        if self.proper:
            return _BootstrapTree(task, self.min_leaf)
        return _Tree(task, self.min_leaf, rng)


@dataclass(frozen=True)
class _BootstrapTree:
    """The proper model of a column, which grows a new tree on a bootstrap for each draw."""

    task: ColumnTask
    min_leaf: int

    def draw(self, inputs: Indices, rng: np.random.Generator) -> Indices:
        sample = self.task.take(bootstrap(len(self.task.response), rng))
        return _Tree(sample, self.min_leaf, rng).draw(inputs, rng)


class _Tree:
    """The model of a column that draws the response of a real row in the same leaf."""

    def __init__(self, task: ColumnTask, min_leaf: int, rng: np.random.Generator) -> None:
        inputs, response, classify = task.inputs, task.response, task.variable.categorical
        self._response = response
        outcome = pool_levels(response, _MAX_CLASSES)[response] if classify else rankdata(response)
        self._orders = {
            place: _order_levels(inputs[:, place], len(predictor.values), outcome, classify)
            for place, predictor in enumerate(task.predictors)
            if predictor.categorical and len(predictor.values) > 2
        }
        grow = DecisionTreeClassifier if classify else DecisionTreeRegressor
        # Each person's rows weigh 1 together, so a leaf that weighs `min_leaf` has as many people.
        weights = None if task.people is None else 1 / np.bincount(task.people)[task.people]
        leaf_share = 0 if weights is None else min_leaf / weights.sum()
        # rpart, given only the size of a leaf, splits a node of at least three times as many rows.
        model = grow(
            min_samples_leaf=min_leaf,
            min_samples_split=3 * min_leaf if leaf_share <= 0.5 else len(inputs) + 1,
            min_weight_fraction_leaf=min(leaf_share, 0.5),
            random_state=rng.integers(2**31),
        )
        # scikit-learn suspects a mistake when there are many classes for the rows.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            self._tree = model.fit(self._ordered(inputs), outcome, weights).tree_
        self._donors = Donors(self._leaves(inputs))

    def draw(self, inputs: Indices, rng: np.random.Generator) -> Indices:
        return self._response[self._donors.draw(self._leaves(inputs), rng)]

    def _leaves(self, inputs: Indices) -> Indices:
        return np.asarray(self._tree.apply(self._ordered(inputs)))

    def _ordered(self, inputs: Indices) -> NDArray[np.float32]:
        """Return the inputs as the tree sees them, with each category's levels put in order."""
        if not inputs.shape[1]:
            # A tree on a constant is a single leaf, which resamples the column.
            return np.zeros((len(inputs), 1), dtype=np.float32)
        ordered = inputs.astype(np.float32)
        for place, order in self._orders.items():
            ordered[:, place] = order[inputs[:, place]]
        return ordered


def _order_levels(codes: Indices, levels: int, outcome: Indices, classify: bool) -> Indices:
    """Return the position of each level when the levels are sorted by their mean outcome."""
    scores = _class_scores(codes, levels, outcome)[outcome] if classify else outcome
    sizes = np.bincount(codes, minlength=levels)
    means = np.bincount(codes, scores - scores.mean(), levels) / np.maximum(sizes, 1)
    # Rounding leaves equal means equal on any processor.
    return np.argsort(np.argsort(means.round(8), kind="stable"))


def _class_scores(codes: Indices, levels: int, classes: Indices) -> Vector:
    """Return each class's weight in the first principal component of the levels' class shares."""
    counts = np.zeros((levels, classes.max() + 1))
    np.add.at(counts, (codes, classes), 1)
    sizes = counts.sum(axis=1, keepdims=True)
    spread = (counts - sizes * counts.sum(axis=0) / len(codes)) / np.sqrt(np.maximum(sizes, 1))
    covariance = spread.T @ spread
    # Power iteration from a fixed start. With a solver, the sign of the component and the choice
    # among equal eigenvalues would depend on the machine's linear algebra library.
    component: Vector = np.sqrt(np.arange(1.0, len(covariance) + 1))
    for _ in range(50):
        component = covariance @ component
        component /= max(float(np.abs(component).max()), 1e-9)
    return component
