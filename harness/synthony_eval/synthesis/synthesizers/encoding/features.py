"""The matrix that a method sees in place of a table, and the tools that methods share on it.

A `Feature` describes each column of the matrix. Flags, pooling and ranks are reversible changes
that suit the matrix to a kind of model. They read frequencies from the rows, so a method with a
privacy guarantee must not use them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
Vector = NDArray[np.float64]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Feature:
    """A category with codes from 0 to `levels` - 1, or a number from `low` to `high`.

    A missing category has a code of its own. A missing number is NaN.
    """

    name: str
    levels: int = 0
    """The number of a category's levels, or 0 for a number."""
    low: float = 0.0
    high: float = 0.0
    decimals: int | None = None
    """The places that a number is rounded to when decoded, or None if it is not rounded."""
    missing: bool = False
    """Whether a number may be NaN."""
    flag: int | None = None
    """After `add_flags`, the position of the feature that is 1 where this number is missing."""

    @property
    def categorical(self) -> bool:
        return self.levels > 0


def add_flags(
    matrix: Matrix, features: Sequence[Feature], rng: np.random.Generator
) -> tuple[Matrix, tuple[Feature, ...]]:
    """Put a yes/no flag before each number that may be missing, and fill in its gaps.

    This is for methods that cannot draw NaN. The flag is modelled like any category, which keeps
    the pattern of what is missing. A gap takes a random one of the values present: a fixed filler
    would be a spike that the method learns, and then leaks into rows that should have a value.
    """
    columns, flagged = [], []
    for values, feature in zip(matrix.T, features, strict=True):
        if feature.missing:
            absent = np.isnan(values)
            columns.append(absent.astype(float))
            flagged.append(Feature(f"{feature.name} is missing", levels=2))
            feature = replace(feature, missing=False, flag=len(flagged) - 1)
            values = values.copy()
            values[absent] = rng.choice(values[~absent], absent.sum())
        columns.append(values)
        flagged.append(feature)
    return np.column_stack(columns), tuple(flagged)


def remove_flags(matrix: Matrix, features: Sequence[Feature]) -> Matrix:
    """Undo `add_flags`, given the features that it returned."""
    matrix = matrix.astype(float)
    flags = []
    for place, feature in enumerate(features):
        if feature.flag is not None:
            matrix[matrix[:, feature.flag] == 1, place] = np.nan
            flags.append(feature.flag)
    return np.delete(matrix, flags, axis=1)


class Pooling:
    """Pools the rarest levels of each category that has more than `max_levels`.

    `features` describes the pooled matrix.
    """

    def __init__(self, matrix: Matrix, features: Sequence[Feature], max_levels: int | None) -> None:
        self._pools: dict[int, tuple[Indices, Indices, Donors]] = {}
        self.features = list(features)
        for place, feature in enumerate(features):
            if max_levels is not None and feature.levels > max_levels:
                codes = np.sort(matrix[:, place]).astype(np.intp)
                pool = pool_levels(codes, max_levels)
                self._pools[place] = pool, codes, Donors(pool[codes])
                self.features[place] = replace(feature, levels=max_levels)

    def pool(self, matrix: Matrix) -> Matrix:
        """Return the matrix with each level replaced by its pool."""
        pooled = matrix.copy()
        for place, (pool, _, _) in self._pools.items():
            pooled[:, place] = pool[matrix[:, place].astype(int)]
        return pooled

    def restore(self, matrix: Matrix, rng: np.random.Generator) -> Matrix:
        """Replace each pool by one of its levels, drawn as often as in the real rows."""
        restored = matrix.astype(float)
        for place, (_, codes, donors) in self._pools.items():
            restored[:, place] = codes[donors.draw(matrix[:, place].astype(int), rng)]
        return restored


def pool_levels(codes: Indices, max_levels: int) -> Indices:
    """Return each level's pool. The commonest get one each, and the rest share the last."""
    counts = np.bincount(codes)
    if len(counts) <= max_levels:
        return np.arange(len(counts))
    kept = np.sort(np.argsort(-counts, kind="stable")[: max_levels - 1])
    pool = np.full(len(counts), max_levels - 1)
    pool[kept] = np.arange(len(kept))
    return pool


class Ranks:
    """A matrix as the rank of each value among its column's distinct values, with NaN last.

    scikit-learn's trees split in single precision, and merge values closer than 1e-7. Ranks allow
    the same splits whatever the scale of a column. `real` holds the ranks of the matrix, and
    `values` the value of each rank in each column.
    """

    def __init__(self, matrix: Matrix) -> None:
        uniques = [np.unique(column, return_inverse=True) for column in matrix.T]
        self.values = [distinct for distinct, _ in uniques]
        self.real: Indices = np.column_stack([ranks for _, ranks in uniques])

    def restore(self, ranks: Indices) -> Matrix:
        """Return the values that a matrix of ranks stands for."""
        return np.column_stack([v[r] for v, r in zip(self.values, ranks.T, strict=True)])


class Donors:
    """Real rows in numbered groups, such as the leaves of a tree, to draw values from."""

    def __init__(self, groups: Indices) -> None:
        self._rows = np.argsort(groups, kind="stable")
        self._sizes = np.bincount(groups)
        self._starts = self._sizes.cumsum() - self._sizes

    def draw(self, groups: Indices, rng: np.random.Generator) -> Indices:
        """Return a random row from each of these groups, none of which may be empty."""
        return np.asarray(self._rows[self._starts[groups] + rng.integers(self._sizes[groups])])


def draw_evenly(size: int, count: int, rng: np.random.Generator) -> Indices:
    """Return `count` numbers below `size` in random order, all as equally often as possible."""
    rounds, rest = divmod(count, size)
    dealt = np.concatenate([np.tile(np.arange(size), rounds), rng.permutation(size)[:rest]])
    return rng.permutation(dealt)
