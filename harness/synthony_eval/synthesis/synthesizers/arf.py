"""Adversarial random forests.

Watson, Blesch, Kapar and Wright (2023), "Adversarial random forests for density estimation and
generative modeling". A forest learns to tell real rows from rows whose columns were resampled
alone. New fakes are resampled within its leaves, until another forest cannot tell them apart, so
that columns are independent within a leaf. FORDE then fits each leaf: frequencies for a category,
and for a number a normal that is truncated to the leaf. FORGE draws a leaf, then each column.

Departures:
- As in the authors' packages, the loop also ends when accuracy stops falling, and the leaves are
  fitted on all the real rows rather than those out of bag.
- scikit-learn splits a category by the order of its levels, not into subsets.
- A missing number, and a value that more than one row in twenty shares, is drawn as often as it
  occurs in the leaf. The normal is fitted to the other values, or it would smear such a spike.

arfpy, the authors' Python package, is unmaintained and fails on current numpy.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveInt
from scipy.special import ndtr, ndtri
from sklearn.ensemble import RandomForestClassifier

from synthony_eval.synthesis.synthesizers.base import EncodedSynthesizer
from synthony_eval.synthesis.synthesizers.encoding.features import (
    Donors,
    Feature,
    Indices,
    Matrix,
    Ranks,
    Vector,
)

_SPIKE_SHARE = 0.05


@dataclass(kw_only=True, eq=False)
class ARF(EncodedSynthesizer):
    """Draws the columns independently within the leaves of a forest."""

    trees: PositiveInt = 30
    """The trees in each forest."""
    min_leaf: PositiveInt = 2
    """The fewest real rows in a leaf."""
    max_rounds: NonNegativeInt = 10
    """The most forests that are grown after the first."""
    tolerance: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    """The loop ends when a forest's accuracy out of bag is within this of a half."""

    def _learn(self, matrix: Matrix, features: Sequence[Feature], rng: np.random.Generator) -> None:
        real = Ranks(matrix).real
        accuracy, leaves = self._discriminate(real, rng.permuted(real, axis=0), rng)
        for _ in range(self.max_rounds if accuracy > 0.5 + self.tolerance else 0):
            fake = leaves.resample(real, leaves.choose(len(real), rng), rng)
            next_accuracy, next_leaves = self._discriminate(real, fake, rng)
            if not 0.5 + self.tolerance < next_accuracy < accuracy:
                break
            accuracy, leaves = next_accuracy, next_leaves
        self._matrix, self._leaves = matrix, leaves
        self._normals = {
            place: _Normals(matrix[:, place], leaves, place)
            for place, feature in enumerate(features)
            if not feature.categorical
        }

    def _draw(self, rows: int, rng: np.random.Generator) -> Matrix:
        chosen = self._leaves.choose(rows, rng)
        drawn = self._leaves.resample(self._matrix, chosen, rng)
        for place, normals in self._normals.items():
            smooth = normals.covers(drawn[:, place])
            drawn[smooth, place] = normals.draw(chosen[smooth], rng)
        return drawn

    def _discriminate(
        self, real: Indices, fake: Indices, rng: np.random.Generator
    ) -> tuple[float, "_Leaves"]:
        """Grow a forest to tell real rows from fakes, and return its accuracy and its leaves."""
        forest = RandomForestClassifier(
            self.trees,
            min_samples_leaf=self.min_leaf,
            oob_score=True,
            random_state=rng.integers(2**31),
        )
        # With few trees, scikit-learn warns of rows that were never out of bag.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            forest.fit(np.vstack([real, fake]), np.repeat([1, 0], len(real)))
        return forest.oob_score_, _Leaves([tree.tree_ for tree in forest], real, self.min_leaf)


class _Leaves:
    """The leaves of all trees that hold real rows, with their bounds as ranks."""

    def __init__(self, trees: Sequence[Any], real: Indices, min_leaf: int) -> None:
        leaves, lows, highs = zip(*(_descend(tree, real, min_leaf) for tree in trees), strict=True)
        firsts = np.cumsum([0, *map(len, lows[:-1])])
        self.of_rows: Indices = np.stack(leaves) + firsts[:, None]
        """The leaf of each real row in each tree."""
        self.low, self.high = np.vstack(lows), np.vstack(highs)
        self._donors = Donors(self.of_rows.ravel())

    def choose(self, rows: int, rng: np.random.Generator) -> Indices:
        """Return random leaves, each as likely as its share of the real rows."""
        return rng.choice(self.of_rows.ravel(), rows)

    def resample(self, real: np.ndarray, chosen: Indices, rng: np.random.Generator) -> np.ndarray:
        """Return a row for each chosen leaf, each value from a random real row in that leaf."""
        return np.column_stack([c[self._donors.draw(chosen, rng) % len(c)] for c in real.T])


def _descend(tree: Any, real: Indices, min_leaf: int) -> tuple[Indices, np.ndarray, np.ndarray]:
    """Return the leaf of each real row, and the lower and upper bounds of those leaves.

    scikit-learn counts the fakes too, so it can leave a real row alone in a leaf, from where it
    would be copied. So a split that cuts off too few real rows is skipped, and they follow the
    majority.
    """
    left, right = tree.children_left, tree.children_right
    low = np.full((tree.node_count, real.shape[1]), -np.inf, dtype=np.float32)
    high = -low
    nodes = np.zeros(len(real), dtype=np.intp)
    while len(rows := np.flatnonzero(left[nodes] >= 0)):
        splits, at = np.unique(nodes[rows], return_inverse=True)
        column, threshold = tree.feature[splits], tree.threshold[splits]
        goes_left = real[rows, column[at]] <= threshold[at]
        lefts, rights = np.bincount(at, goes_left), np.bincount(at, ~goes_left)
        fewer = np.minimum(lefts, rights)
        kept = (fewer == 0) | (fewer >= min_leaf)
        goes_left = np.where(kept[at], goes_left, (lefts >= rights)[at])
        nodes[rows] = np.where(goes_left, left[splits][at], right[splits][at])
        for children in (left[splits], right[splits]):
            low[children], high[children] = low[splits], high[splits]
        high[left[splits[kept]], column[kept]] = threshold[kept]
        low[right[splits[kept]], column[kept]] = threshold[kept]
    reached, leaves = np.unique(nodes, return_inverse=True)
    return leaves, low[reached], high[reached]


class _Normals:
    """The truncated normal distribution of one numeric column in each leaf."""

    def __init__(self, values: Vector, leaves: _Leaves, place: int) -> None:
        numbers, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        self._spikes = numbers[counts > max(_SPIKE_SHARE * counts.sum(), 1)]
        smooth = self.covers(values)
        groups = leaves.of_rows[:, smooth].ravel()
        values = np.tile(values[smooth], len(leaves.of_rows))
        sizes = np.bincount(groups, minlength=len(leaves.low))
        self._mean = np.bincount(groups, values, len(sizes)) / np.maximum(sizes, 1)
        squares = np.bincount(groups, (values - self._mean[groups]) ** 2, len(sizes))
        self._sd = np.sqrt(squares / np.maximum(sizes - 1, 1))
        self._low, self._high = (
            np.interp(bound[:, place], np.arange(len(numbers)), numbers, -np.inf, np.inf)
            for bound in (leaves.low, leaves.high)
        )

    def covers(self, values: Vector) -> NDArray[np.bool_]:
        """Return which values the normals model: those that are neither missing nor a spike."""
        return np.asarray(~np.isnan(values) & ~np.isin(values, self._spikes))

    def draw(self, chosen: Indices, rng: np.random.Generator) -> Vector:
        """Return a value from the normal of each chosen leaf."""
        mean, sd = self._mean[chosen], self._sd[chosen]
        scale = np.where(sd > 0, sd, 1)
        below, above = (ndtr((end[chosen] - mean) / scale) for end in (self._low, self._high))
        share = below + rng.random(len(chosen)) * (above - below)
        return np.asarray(mean + sd * ndtri(share.clip(1e-12, 1 - 1e-12)))
