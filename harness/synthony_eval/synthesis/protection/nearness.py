"""How near a row lies to one real person, beside how near it lies to the crowd around them.

The ratio is the distance to the nearest person over that to the fifth nearest: 0 for a copy, and
close to 1 in a crowd. Real rows, each with its own person left out, show what chance gives.

The distance is Gower's, as in the `privacy` score. A large table is cut into blocks of similar
rows, and a row is compared with its own block only. A copy always falls in its original's block,
and the left-out rows are measured in the same way.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from synthony_eval.synthesis.protection.people import MIN_PEOPLE, Codes, first_rows
from synthony_eval.synthesis.synthesizers.encoding.domains import as_floats
from synthony_eval.synthesis.tables.dates import text_format, to_seconds
from synthony_eval.synthesis.tables.table import Table

Points = NDArray[np.float32]
"""A row for each column of the table, in which a distance is min(|difference|, 1)."""

_MISSING, _UNSEEN = -2.0, -4.0
_MAX_UNCUT_ROWS = 4096
_BLOCK_ROWS = 512
_DISTANCES_AT_ONCE = 2**15
"""Few enough to stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class Nearness:
    """How near each of some rows lies to the real people."""

    ratios: NDArray[np.float32]
    """From 0 to 1. It is 1 for a row that five people have."""
    holders: Codes
    """How many people have exactly this row, counted up to five."""
    rows: Codes
    """The position of the nearest real row."""


@dataclass(frozen=True)
class _Cut:
    column: int
    threshold: float
    below: "_Cut | Codes"
    above: "_Cut | Codes"


class Neighbours:
    """The real rows, arranged to find the people who are nearest to any row."""

    def __init__(self, table: Table, people: Codes, columns: Sequence[str]) -> None:
        """Take each row's person, as `People.codes` gives it, and the columns to compare."""
        self._scales = {name: _scale(table.frame[name], table.kinds[name]) for name in columns}
        self._points, self._people = self._place(table.frame), people
        self._needs_cap = np.ptp(self._points, axis=1) > 1
        # Sorted by person, so that each person's rows are adjacent in every block.
        rows = np.argsort(people, kind="stable")
        self._root = rows if len(rows) <= _MAX_UNCUT_ROWS or not columns else self._cut(rows)

    def of(self, frame: pd.DataFrame) -> Nearness:
        """Return the nearness of rows whose values are held as the table holds its own."""
        return self._measure(self._place(frame), None)

    def left_out(self, max_rows: int = 10_000) -> Nearness:
        """Return the nearness of real rows to the other people. A large table is sampled."""
        rows = np.random.default_rng(0).permutation(len(self._people))[:max_rows]
        return self._measure(self._points[:, rows], self._people[rows])

    def _place(self, frame: pd.DataFrame) -> Points:
        points = np.empty((len(self._scales), len(frame)), dtype=np.float32)
        for place, (name, scale) in enumerate(self._scales.items()):
            points[place] = scale(frame[name])
        return points

    def _cut(self, rows: Codes) -> _Cut | Codes:
        """Halve the rows by the column in which they differ most, until the blocks are small."""
        if len(rows) <= _BLOCK_ROWS:
            return rows
        sample = self._points[:, rows[:: len(rows) // 128]]
        spread = np.abs(sample - np.roll(sample, 64, axis=1)).clip(max=1).mean(axis=1)
        for column in np.argsort(-spread, kind="stable").tolist():
            values, middle = self._points[column, rows], np.sort(sample[column])[64]
            is_below = min(
                values < middle, values <= middle, key=lambda side: abs(side.mean() - 0.5)
            )
            sides = rows[is_below], rows[~is_below]
            if all(
                np.count_nonzero(np.diff(self._people[side])) > 2 * MIN_PEOPLE for side in sides
            ):
                threshold = (float(values[is_below].max()) + float(values[~is_below].min())) / 2
                return _Cut(column, threshold, *map(self._cut, sides))
        # These rows are mostly equal, or of a few people. Six people with a row say as much as more
        # would, and a sample of what remains bounds the time.
        distinct = np.unique(self._points[:, rows], axis=1, return_inverse=True)[1].ravel()
        kept = first_rows(distinct, self._people[rows])
        kept = kept[pd.Series(kept).groupby(distinct[kept]).cumcount() <= MIN_PEOPLE]
        return rows[kept[:: len(kept) // _MAX_UNCUT_ROWS + 1]]

    def _blocks(self, points: Points) -> Iterator[tuple[Codes, Codes]]:
        """Yield the positions of some of the points, and the real rows of their block."""
        pending = [(self._root, np.arange(points.shape[1]))]
        while pending:
            node, queries = pending.pop()
            if not isinstance(node, _Cut):
                yield queries, node
            elif len(queries):
                is_below = points[node.column, queries] < np.float64(node.threshold)
                pending += [(node.below, queries[is_below]), (node.above, queries[~is_below])]

    def _measure(self, points: Points, left_out: Codes | None) -> Nearness:
        nearest = np.zeros((points.shape[1], MIN_PEOPLE), dtype=np.float32)
        closest = np.zeros(points.shape[1], dtype=np.intp)
        for queries, rows in self._blocks(points) if len(points) else ():
            real, people = self._points.take(rows, axis=1), self._people[rows]
            starts = np.flatnonzero(np.diff(people, prepend=-1))
            step = _DISTANCES_AT_ONCE // len(rows) + 1
            for part in np.split(queries, range(step, len(queries), step)):
                distances = self._distances(points[:, part], real)
                if left_out is not None:
                    distances[left_out[part, None] == people] = len(points)
                closest[part] = rows[distances.argmin(axis=1)]
                if len(starts) < len(rows):
                    distances = np.minimum.reduceat(distances, starts, axis=1)
                # With fewer than five people, the farthest stands for the rest.
                last = min(MIN_PEOPLE, len(starts)) - 1
                distances.partition(last, axis=1)
                nearest[part] = distances[:, np.arange(MIN_PEOPLE).clip(max=last)]
        first, fifth = nearest.min(axis=1), nearest[:, -1]
        ratios = np.divide(first, fifth, out=np.ones_like(first), where=fifth > 0)
        return Nearness(ratios, (nearest == 0).sum(axis=1), closest)

    def _distances(self, queries: Points, real: Points) -> Points:
        total = np.zeros((queries.shape[1], real.shape[1]), dtype=np.float32)
        gap, cap = np.empty_like(total), np.ones_like(total)
        for query, column, needs_cap in zip(queries, real, self._needs_cap, strict=True):
            np.abs(np.subtract(query[:, None], column, out=gap), out=gap)
            total += np.minimum(gap, cap, out=gap) if needs_cap or query.min(initial=0) < 0 else gap
        return total


def _scale(real: pd.Series, kind: str) -> Callable[[pd.Series], np.ndarray]:
    """Return a function that gives levels as whole numbers, and other values from 0 to 1."""
    if kind not in ("numeric", "date"):
        levels = pd.Index(real.dropna().unique().astype(object), dtype=object)

        def code(column: pd.Series) -> np.ndarray:
            codes, seen = pd.factorize(column)
            known = levels.get_indexer(pd.Index(seen.astype(object), dtype=object))
            return np.append(np.where(known < 0, _UNSEEN, known), _MISSING)[codes]

        return code
    read = partial(to_seconds, pattern=text_format(real)) if kind == "date" else as_floats
    values = read(real)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return lambda column: np.nan_to_num(
        ((read(column) - low) / (high - low or 1)).clip(0, 1), nan=_MISSING
    )
