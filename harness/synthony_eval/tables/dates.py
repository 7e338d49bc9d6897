"""Convert date columns, whether typed or text, to times and back."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype, is_datetime64_any_dtype
from pandas.tseries.api import guess_datetime_format

from synthony_eval.errors import InputError

EPOCH = np.datetime64(0, "us")
_SECOND = np.timedelta64(1, "s")
_FORMAT_SAMPLE = 20
# Guessing is slow, and a whole date has at least two runs of digits.
_MAY_BE_DATE = re.compile(r"(?=.*\d\D+\d).{6,60}")
# Spreadsheets write these, and pandas does not guess them.
_SHORT_YEARS = [
    day + time
    for time in ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
    for day in ("%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%d-%b-%y")
]
_SHORT_YEAR = re.compile(
    r"(\d\d?/\d\d?/|\d\d\.\d\d\.|\d\d?-[A-Za-z]{3}-)\d\d( \d\d?(:\d\d){1,2}( [AP]M)?)?"
)
# pandas 2 reads text into nanoseconds, which reach from 1677 to 2262.
DISTANT_YEAR = r"(?:0\d{3}|1[0-6]\d\d|2[2-9]\d\d|[3-9]\d{3})"
_HAS_DISTANT_YEAR = re.compile(rf"(?<![\d+]){DISTANT_YEAR}(?!\d)")
_NANOSECOND_YEARS = (np.datetime64("1678", "us"), np.datetime64("2262", "us"))
_OFFSET = re.compile(r"(Z|[+-]\d\d(:?\d\d)?)$")
_FRACTION = re.compile(r"\d\.(\d+)(Z| ?[+-][\d:]+)?$")
_STYLE_SAMPLE = 200
# strftime has no portable way to drop digits, so fields are marked and trimmed afterwards.
_UNPADDED, _SHORTENED = "\x01", "\x02"

Times = NDArray[np.datetime64]


def is_date(column: pd.Series) -> bool:
    """Return whether the column has a date type, or is text that one format reads throughout."""
    return holds_dates(column) or text_format(column) is not None


def text_format(column: pd.Series) -> str | None:
    """Return the `strftime` format that reads every value of a text column, or None.

    Where both orders fit all the values, as in 01/02/2020, the month comes first.
    """
    if holds_dates(column):
        return None
    distinct = column.dropna().drop_duplicates()
    for candidate in _guess_formats(distinct.head(_FORMAT_SAMPLE)):
        if reads_all(distinct, candidate):
            return candidate
    return None


def reads_all(text: pd.Series, pattern: str) -> bool:
    """Return whether the format reads every value. A few are tried first, to fail quickly."""
    parts = (text.head(_FORMAT_SAMPLE), text.iloc[_FORMAT_SAMPLE:])
    return not any(np.isnat(to_times(part, pattern)).any() for part in parts)


def date_like(text: pd.Series) -> NDArray[np.bool_]:
    """Return which values are dates in the format that reads the most of them."""
    formats = _guess_formats(text.head(_FORMAT_SAMPLE))
    fits = [~np.isnat(to_times(text, pattern)) for pattern in formats]
    return max(fits, key=np.count_nonzero, default=np.zeros(len(text), dtype=bool))


def to_seconds(column: pd.Series, pattern: str | None = None) -> NDArray[np.float64]:
    """Return seconds since 1970 (in UTC where there is a zone), and NaN for what is no date.

    `pattern` is the format of a text column. Pass the whole table's when reading part of it,
    since a part may not show whether the day or the month comes first.
    """
    pattern = None if holds_dates(column) else pattern or text_format(column)
    return np.asarray((to_times(column, pattern) - EPOCH) / _SECOND, dtype=np.float64)


def to_times(column: pd.Series, pattern: str | None) -> Times:
    """Return the times (in UTC where there is a zone), and NaT for what is no date."""
    if infer_dtype(column) == "date":
        return np.array([day if pd.notna(day) else None for day in column], "datetime64[us]")
    values = column if is_datetime64_any_dtype(column) else column.astype(object)
    read = pd.to_datetime(values, format=pattern, errors="coerce", utc=True)
    times = np.array(read.dt.tz_localize(None), dtype="datetime64[us]")
    lost = np.flatnonzero(np.isnat(times))
    for row, value in zip(lost, values.iloc[lost], strict=True):
        if (distant := _parse_distant(value, pattern)) is not None:
            times[row] = distant
    return times


def holds_dates(column: pd.Series) -> bool:
    """Return whether the column has a date type or holds date objects."""
    return is_datetime64_any_dtype(column) or infer_dtype(column) in ("date", "datetime")


def is_distant(times: Times) -> NDArray[np.bool_]:
    """Return which times lie outside the years that pandas 2 can read from text."""
    return np.asarray((times < _NANOSECOND_YEARS[0]) | (times >= _NANOSECOND_YEARS[1]))


def convert_distant_dates(column: pd.Series) -> pd.Series:
    """Return the column in a date type if it has a year such as 9999, and otherwise unchanged.

    pandas 2 can hold such a date in a date type, but cannot convert it to one.
    """
    if is_datetime64_any_dtype(column):
        return column
    times = to_times(column, text_format(column))
    return pd.Series(times, index=column.index) if is_distant(times).any() else column


@dataclass(frozen=True)
class DateStyle:
    """How a column holds its dates, so that new ones can be written in the same way.

    Times are read on the column's own clock, so that midnight stays midnight in summer.
    """

    dtype: Any
    zone: tzinfo | None = None
    days_only: bool = False
    read_as: str | None = None
    written_as: str | None = None
    fraction_digits: int = 6

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        """Return the style of a date column."""
        present = column.dropna()
        if is_datetime64_any_dtype(column):
            if infer_dtype(column) == "date":
                return cls(column.dtype, days_only=True)
            return cls(column.dtype, column.dt.tz)
        if present.empty:
            return cls(column.dtype, read_as="%Y-%m-%d", written_as="%Y-%m-%d")
        if not is_date(present):
            raise InputError(
                f"Column {column.name!r} is typed as dates, but no one format reads all its "
                "values. Write them alike, or type the column as categorical."
            )
        first, read_as = present.iloc[0], text_format(present)
        if read_as is None:
            days_only = infer_dtype(present) == "date"
            return cls(column.dtype, None if days_only else first.tzinfo, days_only)
        offset, fraction = _OFFSET.search(first), _FRACTION.search(first)
        written_as = read_as.replace("%z", offset[0]) if offset else read_as
        style = cls(
            column.dtype,
            zone=pd.to_datetime(first, format=read_as).tzinfo,
            read_as=read_as,
            written_as=written_as.replace("%f", f"{_SHORTENED}%f"),
            fraction_digits=len(fraction[1]) if fraction else 6,
        )
        return style._padded_like(present.head(_STYLE_SAMPLE))

    def read(self, column: pd.Series) -> pd.DatetimeIndex:
        """Return the column's times, without a zone."""
        values = column if is_datetime64_any_dtype(column) else column.astype(object)
        times = pd.DatetimeIndex(pd.to_datetime(values, format=self.read_as, utc=True))
        return times.tz_convert(self.zone).tz_localize(None).floor("us").as_unit("us")

    def write(self, times: pd.DatetimeIndex) -> pd.Series:
        """Return times as a column in this style."""
        if self.zone is not None:
            summer = pd.notna(times)
            times = times.tz_localize(self.zone, ambiguous=summer, nonexistent="shift_forward")
        if self.written_as is not None:
            text = pd.Series(times.strftime(self.written_as), dtype=object)
            extra = rf"{_UNPADDED}0?|{_SHORTENED}(\d{{0,{self.fraction_digits}}})\d*"
            values = text.map(lambda date: re.sub(extra, r"\1", date), na_action="ignore")
        else:
            values = pd.Series(times.date if self.days_only else times)
        # Categories are the real dates, and new dates would not be among them.
        return values.astype("category" if self.dtype == "category" else self.dtype)

    def _padded_like(self, text: pd.Series) -> Self:
        """Drop the leading zero of each field that `text` writes without one."""
        best, times, real = self, self.read(text), set(text)
        for field in ("%m", "%d", "%H", "%I"):
            trial = replace(best, written_as=str(best.written_as).replace(field, _UNPADDED + field))
            if trial.write(times).isin(real).sum() > best.write(times).isin(real).sum():
                best = trial
        return best


def _parse_distant(value: object, pattern: str | None) -> datetime | None:
    """Parse with Python a value that pandas could not. Return None if it is no date."""
    with suppress(ValueError, OverflowError):
        if isinstance(value, str) and pattern and _HAS_DISTANT_YEAR.search(value):
            is_iso = pattern == "ISO8601"
            value = datetime.fromisoformat(value) if is_iso else datetime.strptime(value, pattern)
        if isinstance(value, datetime) and pd.notna(value):
            return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
    return None


def _guess_formats(values: pd.Series) -> list[str]:
    texts = [text for text in values if isinstance(text, str) and _MAY_BE_DATE.fullmatch(text)]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        guesses = [guess_datetime_format(v, dayfirst=day) for day in (False, True) for v in texts]
    short = _SHORT_YEARS if any(map(_SHORT_YEAR.fullmatch, texts)) else []
    return [*(guess for guess in dict.fromkeys(guesses) if guess and _is_whole_date(guess)), *short]


def _is_whole_date(pattern: str) -> bool:
    # A year or a month alone is more often a label, and nobody writes year, day, month.
    return "%Y" in pattern and "%d" in pattern and not re.match("%Y.%d", pattern)
