"""Nearest rows under Gower's distance (Gower 1971).

A number counts its difference over the range of the real rows, and a level 0 or 1. Gower leaves
out a column that either row lacks, which makes the emptiest row everyone's nearest. Here missing
is a value: 0 from missing, and 1 from anything else.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from synthony_eval.quality.columns import Column, Floats, present

# At least 1 away from every scaled number and every code.
_MISSING = -1.0
# Distances are computed in blocks that stay in the processor's cache.
_BLOCK_SIZE = 2**16
_INT16_MAX = 2**15 - 1


@dataclass(frozen=True, eq=False)
class Points:
    """Each table's rows, placed so that a column's distance is min(|difference|, 1)."""

    train: Floats
    held_out: Floats
    synthetic: Floats


def place(columns: Sequence[Column]) -> Points:
    train, held_out, synthetic = zip(*map(_place, columns), strict=True)
    return Points(np.column_stack(train), np.column_stack(held_out), np.column_stack(synthetic))


def near_pairs(
    queries: Floats, rows: Floats, trained_on: NDArray[np.bool_]
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp], Floats]]:
    """Yield the query, row and distance of close pairs, for a few queries at a time.

    The pairs hold every row that is as near to a query as its nearest training row. They are
    found with distances in 16-bit integers, which are several times faster to compute, and only
    these few are then measured exactly. Queries count from 0 in each block.
    """
    columns = rows.shape[1]
    unit = _INT16_MAX // max(columns, 2)
    both = np.concatenate([queries, rows])
    # Codes differ by 0 or at least 1, so they are compared. Other columns are subtracted.
    is_code = (both == both.round()).all(axis=0)
    needs_cap = np.ptp(both[:, ~is_code], axis=0) > 1
    numbers = np.ascontiguousarray((both[:, ~is_code].T * unit).round(), dtype=np.int16)
    codes = np.ascontiguousarray(both[:, is_code].T, dtype=np.int32)
    # Rounding moves each column of a distance by up to 1, and two distances are compared.
    slack = 2 * len(numbers) + 1
    untrained = np.where(trained_on, 0, _INT16_MAX).astype(np.int16)
    step, first_row = max(_BLOCK_SIZE // len(rows), 1), len(queries)
    for start in range(0, len(queries), step):
        block = slice(start, min(start + step, first_row))
        rough = np.zeros((block.stop - start, len(rows)), dtype=np.int16)
        gap, cap = np.empty_like(rough), np.full_like(rough, unit)
        for column in codes:
            rough += column[block, None] != column[first_row:]
        rough *= unit
        for column, capped in zip(numbers, needs_cap, strict=True):
            np.abs(np.subtract(column[block, None], column[first_row:], out=gap), out=gap)
            rough += np.minimum(gap, cap, out=gap) if capped else gap
        closest = np.maximum(rough, untrained).min(axis=1, keepdims=True)
        query, row = np.divmod(np.flatnonzero(rough - slack <= closest), len(rows))
        yield query, row, np.abs(queries[block][query] - rows[row]).clip(max=1).mean(axis=1)


def _place(column: Column) -> list[Floats]:
    parts = [column.train, column.held_out, column.synthetic]
    if not column.categorical:
        # The range is that of training and held-out rows together, so that neither is favoured.
        real = present(column.real)
        low, high = (real.min(), real.max()) if len(real) else (0.0, 0.0)
        # Going past the range adds the same to every distance, and would only drown the rest.
        parts = [(part.clip(low, high) - low) / (high - low or 1) for part in parts]
    return [np.nan_to_num(part, nan=_MISSING) for part in parts]
