"""The `privacy` score: whether synthetic rows lie nearer the training rows than by chance.

It orders synthesizers as SYNTHONY's Proportion Closer to Real does, rescaled so that a copy scores
0 and chance scores 1. It is evidence about memorising, and no guarantee.

The distance is Gower's (1971): a number counts its difference over the range of the real rows, and
a level counts 0 or 1. Gower leaves out a column that either row lacks, which makes the emptiest row
the nearest to all others. Here missing is a value, 0 from missing and 1 from anything else.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from synthony_eval.synthesis.scores.columns import AlignedColumn, Floats, present

# At least 1 away from every scaled number and every code.
_MISSING = -1.0
# Distances are computed in blocks that stay in the processor's cache.
_BLOCK_SIZE = 2**16
_INT16_MAX = 2**15 - 1
_QUERIES_AT_ONCE = 64

# Relative, so that |0.3 - 0.2| ties with |0.2 - 0.1| while only an equal row ties with a copy.
_TIE_TOLERANCE = 1e-9
_NOISE_STANDARD_ERRORS = 2


@dataclass(frozen=True)
class Privacy:
    """The privacy score, (i - s) / (i - c), and the figures behind it."""

    score: float
    nearest_train_share: float
    """s: the share of synthetic rows whose nearest real row is a training row."""
    identity_train_share: float
    """i: what s would be for a copy of the training rows."""
    chance_train_share: float
    """c: the training share of the real rows."""
    copy_rate: float
    """The share of synthetic rows that equal a training row."""
    held_out_copy_rate: float
    """The same for the held-out rows: how often real rows repeat anyway."""
    dcr_ratio: float | None
    """The median distance to the closest training row, synthetic over held-out."""


def privacy(columns: Sequence[AlignedColumn], max_queries: int | None = None) -> Privacy:
    """Return the privacy score and its details. It is 1 if even a copy would look like chance.

    With `max_queries`, only the first so many synthetic and held-out rows seek their nearest rows,
    among all the real ones. Those two tables should then be in random order.
    """
    train, held_out, synthetic = map(np.column_stack, zip(*map(_coordinates, columns), strict=True))
    real, distinct_row, repeats = np.unique(
        np.concatenate([train, held_out]), axis=0, return_inverse=True, return_counts=True
    )
    train_rows = distinct_row.ravel()[: len(train)]
    in_train = np.bincount(train_rows, minlength=len(real))
    shares, closest = _nearest(synthetic[:max_queries], real, in_train, repeats)
    chance = len(train) / int(repeats.sum())
    # A copied row is nearest to exactly the real rows that equal it.
    identity = float(np.mean((in_train / repeats)[train_rows]))
    share = float(shares.mean())
    noise = _NOISE_STANDARD_ERRORS * math.sqrt(chance * (1 - chance) / len(train))
    _, held_out_closest = _nearest(held_out[:max_queries], real, in_train, repeats)
    baseline = float(np.median(held_out_closest))
    seen = _row_bytes([column.train for column in columns])
    return Privacy(
        score=(identity - share) / (identity - chance) if identity - chance > noise else 1.0,
        nearest_train_share=share,
        identity_train_share=identity,
        chance_train_share=chance,
        copy_rate=np.isin(_row_bytes([c.synthetic for c in columns]), seen).mean(),
        held_out_copy_rate=np.isin(_row_bytes([c.held_out for c in columns]), seen).mean(),
        dcr_ratio=float(np.median(closest)) / baseline if baseline > 0 else None,
    )


def _nearest(
    queries: Floats, real: Floats, in_train: np.ndarray, repeats: np.ndarray
) -> tuple[Floats, Floats]:
    """Return each query's training share of its nearest rows, and its distance to training.

    `real` holds each distinct real row once. `repeats` counts how often it occurs, and `in_train`
    how many of those times are among the training rows.
    """
    shares, closest = [], []
    trained_on = in_train > 0
    for query, row, distance in near_pairs(queries, real, trained_on):
        starts = np.flatnonzero(np.diff(query, prepend=-1))
        tied = distance <= np.minimum.reduceat(distance, starts)[query] * (1 + _TIE_TOLERANCE)
        shares.append(
            np.bincount(query, in_train[row] * tied) / np.bincount(query, repeats[row] * tied)
        )
        closest.append(np.minimum.reduceat(np.where(trained_on[row], distance, np.inf), starts))
    return np.concatenate(shares), np.concatenate(closest)


def near_pairs(
    queries: Floats, rows: Floats, trained_on: NDArray[np.bool_]
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp], Floats]]:
    """Yield the query, row and distance of close pairs, for a few queries at a time.

    The pairs hold every row that is as near to a query as its nearest training row. They are
    found with distances in 16-bit integers, which are several times faster to compute, and only
    these few are then measured exactly. Queries count from 0 in each batch.
    """
    columns = rows.shape[1]
    unit = _INT16_MAX // max(columns, 2)
    both = np.concatenate([queries, rows])
    # Codes differ by 0 or at least 1, so they are compared. Other columns are subtracted.
    is_code = (both == both.round()).all(axis=0)
    needs_cap = np.ptp(both[:, ~is_code], axis=0) > 1
    numbers = np.ascontiguousarray((both[:, ~is_code].T * unit).round(), dtype=np.int16)
    codes = both[:, is_code].T
    fits_16_bits = codes.max(initial=0) <= _INT16_MAX
    codes = np.ascontiguousarray(codes, dtype=np.int16 if fits_16_bits else np.int32)
    # Rounding moves each column of a distance by up to 1, and two distances are compared.
    slack = 2 * len(numbers) + 1
    untrained = np.where(trained_on, 0, _INT16_MAX).astype(np.int16)
    step, first_row = max(_BLOCK_SIZE // len(rows), 1), len(queries)
    scratch = np.full((3, step, len(rows)), unit, dtype=np.int16)

    def candidates(start: int) -> NDArray[np.intp]:
        """Return the pairs of one block of queries, each as query * len(rows) + row."""
        block = slice(start, min(start + step, first_row))
        rough, gap, cap = scratch[:, : block.stop - start]
        # Flags add up fastest as bytes, which hold the count of up to 255 columns.
        unequal = np.zeros(rough.shape, dtype=np.uint8 if len(codes) < 256 else np.int16)
        for column in codes:
            unequal += (column[block, None] != column[first_row:]).view(np.uint8)
        np.multiply(unequal, np.int16(unit), out=rough)
        for column, capped in zip(numbers, needs_cap, strict=True):
            np.abs(np.subtract(column[block, None], column[first_row:], out=gap), out=gap)
            rough += np.minimum(gap, cap, out=gap) if capped else gap
        closest = np.maximum(rough, untrained, out=gap).min(axis=1, keepdims=True)
        limit = np.minimum(closest, _INT16_MAX - slack) + np.int16(slack)
        return np.flatnonzero(rough <= limit) + start * len(rows)

    batch = max(_QUERIES_AT_ONCE // step, 1) * step
    for start in range(0, len(queries), batch):
        blocks = range(start, min(start + batch, len(queries)), step)
        query, row = np.divmod(np.concatenate(list(map(candidates, blocks))), len(rows))
        yield query - start, row, np.abs(queries[query] - rows[row]).clip(max=1).mean(axis=1)


def _coordinates(column: AlignedColumn) -> list[Floats]:
    """Return the training, held-out and synthetic values, whose distance is min(|gap|, 1)."""
    parts = [column.train, column.held_out, column.synthetic]
    if not column.categorical:
        # The range is that of training and held-out rows together, so that neither is favoured.
        real = present(column.real)
        low, high = (real.min(), real.max()) if len(real) else (0.0, 0.0)
        # Going past the range adds the same to every distance, and would only drown the rest.
        parts = [(part.clip(low, high) - low) / (high - low or 1) for part in parts]
    return [np.nan_to_num(part, nan=_MISSING) for part in parts]


def _row_bytes(columns: Sequence[Floats]) -> NDArray[np.void]:
    """Return each row as one value. Equal rows give equal bytes, whatever their NaNs and zeros."""
    rows = np.nan_to_num(np.column_stack(columns), nan=np.inf) + 0.0
    return np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
