"""SMOTE, used to replace a table rather than to balance it.

Chawla, Bowyer, Hall and Kegelmeyer (2002), "SMOTE: Synthetic minority over-sampling technique",
in its SMOTE-NC form. A new row lies at a random point between a real row and one of its nearest
neighbours of the same class.

Departures:
- Every class is sampled, in its real proportion, and no real row is returned. With a numeric
  target or none the table is one class, and a numeric target is interpolated like any number.
- A category is interpolated too: it comes from either end, the nearer more often. The paper's vote
  among the neighbours erases rare levels, and on Adult keeps pairs no better than Independent.
- Numbers are standardised for the distance, so that a column's unit does not choose the
  neighbours. The paper's cost of a differing category, the median standard deviation, is then 1.
  Tables of categories alone use the same distance, not the value difference metric of SMOTE-N.
- A small class uses the neighbours that it has, and a class of one row looks in the whole table.
- Where either end lacks a number, the new row takes what the nearer end has.
- Above 10,000 rows a class is searched in random parts of that size, so that time stays linear.

imbalanced-learn searches again for every sample, needs two classes and more rows in each than
neighbours, and takes no missing value. The tests compare this with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import PositiveInt
from scipy.spatial.distance import cdist

from synthony_eval.synthesis.synthesizers.base import EncodedSynthesizer
from synthony_eval.synthesis.synthesizers.encoding.features import (
    Feature,
    Indices,
    Matrix,
    draw_evenly,
)

_MAX_SEARCHED = 10_000
_ROWS_AT_ONCE = 32


@dataclass(kw_only=True, eq=False)
class SMOTE(EncodedSynthesizer):
    """Interpolates between real rows that are near each other."""

    neighbours: PositiveInt = 5
    """How many of a row's nearest neighbours it may be mixed with."""

    def _learn(self, matrix: Matrix, features: Sequence[Feature], rng: np.random.Generator) -> None:
        self._matrix = matrix
        self._categorical = [place for place, feature in enumerate(features) if feature.categorical]
        self._class = self._target if self._target in self._categorical else None
        search = _NeighbourSearch(matrix, self._categorical)
        classes = np.zeros(len(matrix)) if self._class is None else matrix[:, self._class]
        self._nearest = np.zeros((len(matrix), self.neighbours), dtype=np.intp)
        # How many of its places in `_nearest` each row has filled.
        self._found = np.zeros(len(matrix), dtype=np.intp)
        for label in np.unique(classes):
            members = rng.permutation(np.flatnonzero(classes == label))
            for part in np.array_split(members, -(-len(members) // _MAX_SEARCHED)):
                others = part if len(part) > 1 else np.arange(len(matrix))
                count = min(self.neighbours, len(others) - 1)
                self._nearest[part, :count] = search.nearest(part, others, count, rng)
                self._found[part] = count

    def _draw(self, rows: int, rng: np.random.Generator) -> Matrix:
        origins = draw_evenly(len(self._matrix), rows, rng)
        partners = self._nearest[origins, rng.integers(self._found[origins])]
        start, end = self._matrix[origins], self._matrix[partners]
        gap = rng.random((rows, 1))
        between = start + gap * (end - start)
        drawn = np.where(np.isnan(between), np.where(gap < 0.5, start, end), between)
        either = np.where(rng.random(start.shape) < gap, end, start)
        drawn[:, self._categorical] = either[:, self._categorical]
        if self._class is not None:
            drawn[:, self._class] = start[:, self._class]
        return drawn


class _NeighbourSearch:
    """Finds a row's nearest neighbours.

    The squared distance is that between standardised numbers, plus 1 for each category that differs
    and for each number that only one of the two rows lacks.
    """

    def __init__(self, matrix: Matrix, categorical: list[int]) -> None:
        numbers = np.delete(matrix, categorical, axis=1)
        absent = np.isnan(numbers)
        standard = (numbers - np.nanmean(numbers, axis=0)) / np.nanstd(numbers, axis=0)
        self._numbers = np.nan_to_num(standard)
        labels = [matrix[:, categorical], absent[:, absent.any(axis=0)]]
        self._labels = np.hstack(labels).astype(np.int32).T

    def nearest(
        self, rows: Indices, others: Indices, count: int, rng: np.random.Generator
    ) -> Indices:
        """Return, for each of `rows`, the `count` nearest of `others`, apart from itself."""
        numbers, labels = self._numbers[others], np.ascontiguousarray(self._labels[:, others])
        nearest = []
        for batch in np.array_split(rows, -(-len(rows) // _ROWS_AT_ONCE)):
            differing = np.zeros((len(batch), len(others)), dtype=np.int16)
            for ours, theirs in zip(self._labels[:, batch], labels, strict=True):
                differing += ours[:, None] != theirs
            distances = cdist(self._numbers[batch], numbers, "sqeuclidean") + differing
            # Ties go by chance, or the first of many equal rows would be everyone's neighbour.
            distances += 1e-10 * rng.random(len(others))
            distances[batch[:, None] == others] = np.inf
            closest = np.argpartition(distances, count - 1, axis=1)[:, :count]
            # argpartition leaves them in an order that depends on the processor.
            nearest.append(others[np.sort(closest, axis=1)])
        return np.vstack(nearest)
