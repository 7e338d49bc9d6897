"""Columns as the inputs of a model that is fitted to every column at once."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from synthony_eval.errors import InputError
from synthony_eval.scores.columns import Floats, level_codes, present
from synthony_eval.tables.dates import text_format, to_seconds
from synthony_eval.tables.table import Table

# MERGED The real table and its releases as arrays, coded alike. Every analysis reads these.

SECONDS_A_DAY = 86_400
# Beyond any measurement, yet the square of a product of two is finite.
_LARGEST = 1e70


@dataclass(frozen=True, eq=False)
class Values:
    """Numbers, or positions in `levels`. Missing is NaN, and a date is in days since 1970."""

    numbers: Floats
    levels: tuple[str, ...] | None = None


@dataclass(frozen=True, eq=False)
class Rows:
    """Every column but the identifiers. In a release, the real levels come first, then new ones."""

    columns: Mapping[str, Values]
    size: int
    table: Table
    """The real table, whose kinds these rows have."""
    origin: "Rows | None" = None

    @property
    def real(self) -> "Rows":
        return self.origin or self

    def like(self, frame: pd.DataFrame, name: str = "The release") -> "Rows":
        """Other rows, such as a release, coded as the real ones are."""
        frame = frame.rename(columns=str)
        if absent := [column for column in self.columns if column not in frame.columns]:
            raise InputError(f"{name} lacks the column {absent[0]!r} of {self.table.name}.")
        if frame.columns.has_duplicates:
            repeated = frame.columns[frame.columns.duplicated()][0]
            raise InputError(f"{name} has two columns named {repeated!r}. Remove one.")
        if frame.empty:
            raise InputError(f"{name} has no rows.")
        columns = {
            column: _code(frame[column], self.table, real.levels, name)
            for column, real in self.real.columns.items()
        }
        return Rows(columns, len(frame), self.table, self.real)


def real_rows(table: Table) -> Rows:
    """Levels are in the order of a pandas `category`, and otherwise sorted, as in R."""
    kinds = {str(name): kind for name, kind in table.kinds.items()}
    table = Table(table.frame.rename(columns=str), kinds, table.name)
    columns = {}
    for name in table.columns("numeric", "categorical", "date"):
        levels = _levels(table.frame[name]) if kinds[name] == "categorical" else None
        columns[name] = _code(table.frame[name], table, levels, table.name)
    if not columns:
        raise InputError(f"{table.name} has only identifiers, so there is nothing to compare.")
    return Rows(columns, len(table.frame), table)


def label(value: object) -> str:
    """A level's name. 1 and 1.0 are one level, since a gap turns whole numbers into floats."""
    if isinstance(value, Real) and not isinstance(value, bool | int) and float(value).is_integer():
        return str(int(float(value)))
    return str(value)


def _levels(column: pd.Series) -> tuple[str, ...]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        held = list(column.cat.remove_unused_categories().cat.categories)
    else:
        held = list(column.dropna().unique())
        held.sort(key=float if all(isinstance(value, Real) for value in held) else str)
    return tuple(dict.fromkeys(map(label, held)))


def _code(column: pd.Series, table: Table, levels: tuple[str, ...] | None, source: str) -> Values:
    name = str(column.name)
    if levels is not None:
        codes, found = pd.factorize(column)
        places = {level: place for place, level in enumerate(levels)}
        known = [places.setdefault(label(value), len(places)) for value in found]
        return Values(np.array([*known, np.nan])[codes], tuple(places))
    if table.kinds[name] == "date":
        wanted = "a date written as the real ones are"
        numbers = to_seconds(column, text_format(table.frame[name])) / SECONDS_A_DAY
    else:
        wanted = "a number"
        numbers = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if (unread := np.isnan(numbers) & column.notna().to_numpy()).any():
        row = int(unread.argmax())
        raise InputError(
            f"{source}, row {row + 1}, column {name!r}: {column.iloc[row]!r} is not {wanted}. "
            "Correct it or leave it empty."
        )
    return Values(numbers.clip(-_LARGEST, _LARGEST))


MAX_LEVELS = 50


def inputs(rows: Rows, name: str) -> Floats:
    """A row an input, in a coding that depends on the real table alone. The last marks missing.

    Numbers are filled with the real median. Each of the 50 commonest real levels has an indicator,
    and any others share one.
    """
    values, real = rows.columns[name].numbers, rows.real.columns[name]
    missing = np.isnan(values)
    if real.levels is None:
        known = present(real.numbers)
        return np.array([np.where(missing, np.median(known) if len(known) else 0, values), missing])
    counts = np.bincount(level_codes(real.numbers), minlength=len(real.levels) + 1)[1:]
    marks = values == np.sort(np.argsort(-counts, kind="stable")[:MAX_LEVELS])[:, None]
    return np.vstack([marks, ~(marks.any(axis=0) | missing), missing]).astype(np.float64)


def varying(matrix: Floats) -> Floats:
    return np.asarray(matrix[np.ptp(matrix, axis=1) > 0])


def ranked(matrix: Floats) -> Floats:
    """Trees need only the order, and scikit-learn's lose very large and very small numbers."""
    return np.array([np.unique(row, return_inverse=True)[1] for row in matrix], dtype=np.float64)
