"""The real table and its releases as arrays that are coded alike, which every analysis reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd

from synthony_eval.errors import InputError
from synthony_eval.synthesis.protection.people import MIN_PEOPLE
from synthony_eval.synthesis.scores.columns import Codes, Flags, Floats, level_codes, present
from synthony_eval.synthesis.tables.dates import DateStyle, text_format, to_seconds
from synthony_eval.synthesis.tables.profiles import Kind
from synthony_eval.synthesis.tables.read.release_files import level_name
from synthony_eval.synthesis.tables.table import Table

SECONDS_A_DAY = 86_400
FLOAT32_DIGITS = 7
_SECONDS_AN_HOUR = 3_600
# Numbers are clipped to a size at which the square of a product of two is still finite.
_LARGEST = 1e70
_MAX_LEVELS = 50


@dataclass(frozen=True, eq=False)
class CodedColumn:
    """A column as numbers, or as positions in `levels`. Missing is NaN.

    A date is in days since 1970, and a time of day in hours since midnight.
    """

    numbers: Floats
    levels: tuple[str, ...] | None = None


@dataclass(frozen=True, eq=False)
class CodedRows:
    """Every column of a table but its identifiers. A release's new levels follow the real ones."""

    columns: Mapping[str, CodedColumn]
    size: int
    table: Table
    """The real table, whose kinds these rows have."""
    origin: "CodedRows | None" = None
    """The real rows, or None if these are they."""
    name: str = ""
    """What the rows are called in a message. A release that is a file is called by its path."""
    people: Codes | None = None
    """Each row's person. If it is set, a figure about fewer than five people is withheld."""

    @property
    def real(self) -> "CodedRows":
        return self.origin or self

    @property
    def persons(self) -> Codes:
        """Each row's person, or the row's own position if people are not told apart."""
        return np.arange(self.size) if self.people is None else self.people

    @cached_property
    def people_count(self) -> int:
        return len(pd.unique(self.persons))

    def are_too_few(self, rows: Flags) -> bool:
        """Return whether a figure about these rows would describe only one to four people."""
        return self.people is not None and 0 < len(pd.unique(self.people[rows])) < MIN_PEOPLE

    def like(self, frame: pd.DataFrame, name: str = "The release") -> "CodedRows":
        """Return other rows, such as a release, coded as the real ones are.

        Raises `InputError`, which calls the rows `name`, if they are empty, lack a column or hold
        a value of the wrong kind.
        """
        if absent := [column for column in self.columns if column not in frame.columns]:
            raise InputError(f"{name} lacks the column {absent[0]!r} of {self.table.name}.")
        if frame.columns.has_duplicates:
            repeated = frame.columns[frame.columns.duplicated()][0]
            raise InputError(f"{name} has two columns named {repeated!r}. Remove one.")
        if frame.empty:
            raise InputError(f"{name} has no rows.")
        columns = {
            column: _code_column(frame[column], self.table, real.levels, name)
            for column, real in self.real.columns.items()
        }
        return CodedRows(columns, len(frame), self.table, self.real, name)

    def sample(self, most: int, rng: np.random.Generator, real: "CodedRows | None") -> "CodedRows":
        """Return at most so many of the rows, drawn at random, to be compared with `real`."""
        if self.size <= most:
            return replace(self, origin=real)
        kept = rng.choice(self.size, most, replace=False)
        columns = {
            name: CodedColumn(column.numbers[kept], column.levels)
            for name, column in self.columns.items()
        }
        people = None if self.people is None else pd.factorize(self.people[kept])[0]
        return CodedRows(columns, most, self.table, real, self.name, people=people)

    def to_table(self) -> Table:
        """Return the coded values as a table of numbers and categories."""
        frame, kinds = {}, dict[str, Kind]()
        for name, column in self.columns.items():
            frame[name], kinds[name] = pd.Series(column.numbers), "numeric"
            if column.levels is not None:
                codes = level_codes(column.numbers) - 1
                labels = pd.Categorical.from_codes(codes, pd.Index(column.levels))
                frame[name], kinds[name] = pd.Series(labels), "categorical"
        return Table(pd.DataFrame(frame), kinds, self.table.name)


def code_real_table(table: Table) -> CodedRows:
    """Code the real table. Levels are sorted, as in R, unless a pandas `category` orders them."""
    kinds = {str(name): kind for name, kind in table.kinds.items()}
    table = Table(table.frame.rename(columns=str), kinds, table.name)
    columns = {}
    for name in table.columns("numeric", "categorical", "date"):
        levels = _real_levels(table.frame[name]) if kinds[name] == "categorical" else None
        columns[name] = _code_column(table.frame[name], table, levels, table.name)
    if not columns:
        raise InputError(f"{table.name} has only identifiers, so there is nothing to compare.")
    return CodedRows(columns, len(table.frame), table, name=table.name)


def coded_levels(codes: Codes, names: Sequence[str], first: Sequence[str]) -> CodedColumn:
    """Return a column from positions in `names`, or -1. The levels in `first` come first."""
    places = {name: place for place, name in enumerate(dict.fromkeys([*first, *names]))}
    return CodedColumn(np.array([*map(places.get, names), np.nan])[codes], tuple(places))


def is_calendar_date(table: Table, name: str) -> bool:
    """Return whether a column is coded in days. A time of day is a date by its kind, but is not."""
    return table.kinds.get(name) == "date" and not DateStyle.of(table.frame[name]).is_time_of_day


def model_inputs(rows: CodedRows, name: str) -> Floats:
    """Return a column as a model's inputs, one in each row, of which the last marks gaps.

    The coding depends on the real table alone. Numbers are filled with the real median. Each of the
    50 commonest real levels has an indicator, and any others share one.
    """
    values, real = rows.columns[name].numbers, rows.real.columns[name]
    missing = np.isnan(values)
    if real.levels is None:
        known = present(real.numbers)
        return np.array([np.where(missing, np.median(known) if len(known) else 0, values), missing])
    counts = np.bincount(level_codes(real.numbers), minlength=len(real.levels) + 1)[1:]
    marks = values == np.sort(np.argsort(-counts, kind="stable")[:_MAX_LEVELS])[:, None]
    return np.vstack([marks, ~(marks.any(axis=0) | missing), missing]).astype(np.float64)


@np.errstate(all="ignore")
def to_digits(numbers: Floats, digits: int) -> Floats:
    """Round to so many significant digits."""
    unit = 10.0 ** (digits - np.ceil(np.log10(np.abs(numbers))))
    rounded = (numbers * unit).round() / unit
    return np.where(np.isfinite(rounded), rounded, numbers)


def ranked(matrix: Floats) -> Floats:
    """Return each row's ranks, since scikit-learn's trees lose very large and small numbers."""
    ranks = matrix.astype(np.float64)
    # Most rows are indicators, which are their own ranks.
    for place in np.flatnonzero(((matrix != 0) & (matrix != 1)).any(axis=1)):
        ranks[place] = np.unique(matrix[place], return_inverse=True)[1]
    return ranks


def _real_levels(column: pd.Series) -> tuple[str, ...]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        distinct = list(column.cat.remove_unused_categories().cat.categories)
    else:
        distinct = list(column.dropna().unique())
        distinct.sort(key=float if all(isinstance(value, Real) for value in distinct) else str)
    return tuple(dict.fromkeys(map(level_name, distinct)))


def _code_column(
    column: pd.Series, table: Table, levels: tuple[str, ...] | None, source: str
) -> CodedColumn:
    name = str(column.name)
    if levels is not None:
        codes, distinct = pd.factorize(column)
        return coded_levels(codes, list(map(level_name, distinct)), levels)
    if table.kinds[name] == "date":
        wanted = "a date written as the real ones are"
        numbers = to_seconds(column, text_format(table.frame[name]))
        if is_calendar_date(table, name):
            numbers = numbers / SECONDS_A_DAY
        else:
            numbers = numbers % SECONDS_A_DAY / _SECONDS_AN_HOUR
    else:
        wanted = "a number"
        numbers = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if (unread := np.isnan(numbers) & column.notna().to_numpy()).any():
        raise InputError(
            f"{source}, row {unread.argmax() + 1}, column {name!r}: the value is not {wanted}. "
            "Correct it or leave it empty."
        )
    return CodedColumn(numbers.clip(-_LARGEST, _LARGEST))
