"""The training, held-out and synthetic rows as arrays on one scale, which every score reads."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from synthony_eval.errors import InputError
from synthony_eval.synthesis.tables.dates import text_format, to_seconds
from synthony_eval.synthesis.tables.table import Table

Floats = NDArray[np.float64]
Codes = NDArray[np.int64]
Flags = NDArray[np.bool_]

# Numbers are clipped to a size whose square is finite, so that a diverged synthesizer gets a score.
_LARGEST = 1e150


@dataclass(frozen=True, eq=False)
class AlignedColumn:
    """One column of all three tables. Levels are coded from 0, and missing is NaN throughout."""

    name: str
    categorical: bool
    train: Floats
    held_out: Floats
    synthetic: Floats

    @property
    def real(self) -> Floats:
        """The training values followed by the held-out ones."""
        return np.concatenate([self.train, self.held_out])


def align(train: Table, held_out: Table, synthetic: pd.DataFrame) -> list[AlignedColumn]:
    """Return the columns to score, which are all but the identifiers.

    Raises `InputError` if there is none, or if either other table is empty or lacks one of them.
    """
    names = train.columns("numeric", "categorical", "date")
    if not names:
        raise InputError(f"{train.name} has only identifiers, so there is nothing to score.")
    for role, frame in (("held-out", held_out.frame), ("synthetic", synthetic)):
        if absent := [name for name in names if name not in frame.columns]:
            raise InputError(f"The {role} table lacks the column {absent[0]!r} of {train.name}.")
        if frame.empty:
            raise InputError(f"The {role} table for {train.name} has no rows.")
    return [_align_column(name, train, held_out.frame, synthetic) for name in names]


def present(values: Floats) -> Floats:
    """Return the values that are not missing."""
    return values[~np.isnan(values)]


def mean_of_present(values: Floats, axis: int | None = None) -> Floats:
    """Return `np.nanmean`, without its warning where every value is missing."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.where(known, values, 0).sum(axis=axis) / known.sum(axis=axis))


def level_codes(values: Floats) -> Codes:
    """Return a categorical column's codes as integers from 1, with 0 for missing."""
    return np.nan_to_num(values + 1).astype(np.int64)


def quantile_bins(values: Floats, real: Floats, count: int) -> Codes:
    """Return each value's bin among `count` quantiles of `real`, from 1, with 0 for missing."""
    known = present(real)
    # Quantiles that share a value are one bin.
    edges = np.unique(np.quantile(known, np.arange(1, count) / count)) if len(known) else known
    # Otherwise a column that is mostly its greatest value would be one bin, and look perfect.
    edges = np.where(edges == known.max(initial=-np.inf), np.nextafter(edges, -np.inf), edges)
    return np.where(np.isnan(values), 0, np.searchsorted(edges, values) + 1)


def _align_column(
    name: str, train: Table, held_out: pd.DataFrame, synthetic: pd.DataFrame
) -> AlignedColumn:
    parts = [train.frame[name], held_out[name], synthetic[name]]
    kind = train.kinds[name]
    if kind == "categorical":
        codes, _ = pd.factorize(np.concatenate([part.to_numpy(dtype=object) for part in parts]))
        ends = np.cumsum([len(part) for part in parts[:2]])
        arrays = np.split(np.where(codes < 0, np.nan, codes), ends)
    elif kind == "date":
        written_as = text_format(pd.Series(np.concatenate([p.astype(object) for p in parts[:2]])))
        arrays = [to_seconds(part, written_as) for part in parts]
    else:
        arrays = [_numbers(part) for part in parts]
    return AlignedColumn(name, kind == "categorical", *arrays)


def _numbers(column: pd.Series) -> Floats:
    try:
        return column.to_numpy(dtype=np.float64, na_value=np.nan).clip(-_LARGEST, _LARGEST)
    except (TypeError, ValueError) as error:
        raise InputError(f"The column {column.name!r} should hold numbers: {error}.") from None
