"""Dates and times of day: recognise a column of them, and convert it to times and back.

A column may have a date type, or hold text, periods or integers such as 20210518. A time of day
is read as that time on 1 January 1900. The format of text is `strftime`'s, and is guessed here.
"""

import re
import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from itertools import product
from typing import Any, Self
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype, is_datetime64_any_dtype
from pandas.tseries.api import guess_datetime_format

from synthony_eval.errors import InputError

# Guessing is slow, and a whole date has at least two runs of digits.
_MAY_BE_DATE = re.compile(r"(?=.*\d\D+\d).{4,60}")
# Spreadsheets, SAS, Oracle and East Asian systems write these, and pandas does not guess them.
_UNGUESSED_DAYS = {
    r"\d\d?([-/])\d\d?\1\d\d": (r"%m\1%d\1%y", r"%d\1%m\1%y", r"%y\1%m\1%d"),
    r"\d\d\.\d\d\.\d\d": ("%d.%m.%y", "%m.%d.%y", "%y.%m.%d"),
    r"\d\d?([- /.]?)[A-Za-z]{3,9}\1\d\d": (r"%d\1%b\1%y", r"%d\1%B\1%y"),
    r"\d\d?([- /.]?)[A-Za-z]{3}\1\d{4}": (r"%d\1%b\1%Y",),
    r"[A-Za-z]{3}([- /])\d\d?(,?\1)\d\d": (r"%b\1%d\2%y",),
    r"\d{4}(年|년 ?|\. )\d\d?(月|월 ?|\. )\d\d?([日일.])": (r"%Y\1%m\2%d\3",),
}
# Only after a date can a time have points for colons.
_WITH_CLOCK = re.compile(
    r"(?P<day>.*?)(?P<join>^|, |[ T:]|(?<=日))\d\d?(?P<mark>:|(?:(?<=[ T]\d)|(?<=[ T]\d\d))\.)\d\d"
    r"(?P<seconds>(?P=mark)\d\d(?P<fraction>\.\d+)?)?"
    r"(?:(?P<space> ?)(?P<half>[AaPp][Mm]))?(?P<zone> UTC)?(?P<offset>Z|[+-]\d\d:?\d\d)?"
)
_ZONE_NAME = re.compile(
    r"(\d:\d\d(?:\.\d+)?(?: ?[AaPp][Mm])? )([A-Z]{2,4}T|UTC|MSK|MES?Z|[A-Z][a-z]+/[\w/-]+)\b"
)
# A month or a weekday, but not UTC or GMT, which must keep their case.
_WORD = re.compile("(?<![A-Za-z])(?!(UTC|GMT)(?![A-Za-z]))[A-Za-z]{3,}")
# The flags of GNU date, and a count of digits: %-d is 6, %^b MAR, %#p pm and %3f 250.
_FLAGGED_FIELD = re.compile(r"%([-^#1-9])([A-Za-z])")
COMPACT = "%Y%m%d"
"""The format of dates such as 20210518, which may be held as numbers."""
_COMPACT_TEXT = re.compile(r"[1-9]\d{7}(\.0)?")

EPOCH = np.datetime64(0, "us")
_SECOND = np.timedelta64(1, "s")
_FORMAT_SAMPLE = 20
NAMED_AS_DATE = re.compile(
    r"(?i:(^|[\W_])(date|datum|fecha|dob|born|birthday|timestamp)($|[\W_])|(date|ed_at|ed_on)$)"
    r"|[a-z](Date|edAt)"
)
_NAMED_AS_EVENT = re.compile(r"(?i)(^|[\W_])(\w{2,}ed|day|dt|start|end|from|to|due)($|[\W_])")
_OFFSET = re.compile(r"(Z|[+-]\d\d(:?\d\d)?)$")
_FRACTION = re.compile(r"\d[:.]\d\d[:.]\d\d\.(\d{1,9})")
_STYLE_SAMPLE = 200
_FIELD_FLAGS = dict.fromkeys("mdHI", "-") | dict.fromkeys("bBaA", "^#") | {"p": "#"}
_COMPACT_RANGE = (18_000_101, 21_991_231)
_FEW_VALUES = 24
_NUMBER_TYPES = ("integer", "floating", "mixed-integer-float", "integer-na")
DAY_OF_TIMES = date(1900, 1, 1)
"""The day on which a time of day is read."""
_SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "us")

Times = NDArray[np.datetime64]
# Guessing is slow, and a column is asked several times.
_guess = lru_cache(maxsize=160)(guess_datetime_format)


def is_date(column: pd.Series) -> bool:
    """Return whether the column holds dates or times of day, rather than labels or quantities."""
    if (pattern := text_format(column)) is None:
        return holds_dates(column)
    if pattern == COMPACT:
        return are_compact_dates(column.name, np.array(column.dropna().tolist(), np.float64))
    return not is_timetable(column.drop_duplicates(), pattern, len(column))


def are_compact_dates(name: Hashable, numbers: NDArray[Any]) -> bool:
    """Return whether numbers such as 20210518 are dates, going by their name or their variety.

    Few numbers of eight digits are dates by chance, but a short run of serial numbers may be.
    """
    low, high = _COMPACT_RANGE
    if not len(numbers) or not low <= np.fmin.reduce(numbers) <= high:
        return False
    distinct = np.unique(numbers[~np.isnan(numbers)])
    if not reads_all(pd.Series(distinct), COMPACT):
        return False
    is_varied = len(distinct) > _FEW_VALUES and distinct[-1] // 100 > distinct[0] // 100
    is_named = NAMED_AS_DATE.search(str(name)) or _NAMED_AS_EVENT.search(str(name))
    return bool(is_named or (is_varied and distinct[-1] <= high))


def is_timetable(distinct: pd.Series, pattern: str, rows: int) -> bool:
    """Return whether the texts are a few recurring times of day, and so labels, like shifts."""
    if not is_time_of_day(pattern) or len(distinct) > min(_FEW_VALUES, rows / 3):
        return False
    times = to_times(distinct.dropna(), pattern)
    return bool((times.astype("datetime64[m]") == times).all())


def text_format(column: pd.Series) -> str | None:
    """Return the `strftime` format that reads every value of a text column, or None.

    Where both orders fit all the values, as in 01/02/2020, the month comes first.
    """
    if holds_dates(column):
        return None
    distinct = column.dropna().drop_duplicates()
    return next((each for each in _guess_formats(distinct) if reads_all(distinct, each)), None)


def format_that_gives(text: pd.Series, times: Times) -> str | None:
    """Return the format that reads these texts as these times, or None if there is none."""
    formats = _guess_formats(text)
    return next((f for f in formats if (to_times_near(text, f, times) == times).all()), None)


def to_times_near(text: pd.Series, pattern: str, known: Times) -> Times:
    """Return the times, with each two-digit year in the century that is nearest to `known`."""
    times = to_times(text, pattern)
    if "%y" not in pattern:
        return times
    years = pd.DatetimeIndex(known).year
    return in_century_up_to(times, int(years.min() + years.max() + 100) // 2)


def in_century_up_to(times: Times, last_year: int) -> Times:
    """Move each time by whole centuries into the hundred years that end with `last_year`."""
    moved = pd.Series(times)
    centuries = (last_year - moved.dt.year) // 100
    for count in centuries.dropna().unique():
        moved[centuries == count] += pd.DateOffset(years=100 * int(count))
    return moved.to_numpy("datetime64[us]")


def reads_all(text: pd.Series, pattern: str) -> bool:
    """Return whether the format reads every value. A few are tried first, to fail quickly."""
    parts = (text.head(_FORMAT_SAMPLE), text.iloc[_FORMAT_SAMPLE:])
    return not any(np.isnat(to_times(part, pattern)).any() for part in parts)


def date_like(text: pd.Series) -> NDArray[np.bool_]:
    """Return which values are dates in the format that reads the most of them."""
    fits = [~np.isnat(to_times(text, pattern)) for pattern in _guess_formats(text)]
    return max(fits, key=np.count_nonzero, default=np.zeros(len(text), dtype=bool))


def to_seconds(column: pd.Series, pattern: str | None = None) -> NDArray[np.float64]:
    """Return seconds since 1970 (in UTC where there is a zone), and NaN for what is no date.

    `pattern` is the format of a text column. Pass the whole table's when reading part of it,
    since a part may not show whether the day or the month comes first.
    """
    pattern = None if holds_dates(column) else pattern or text_format(column)
    return np.asarray((to_times(column, pattern) - EPOCH) / _SECOND, dtype=np.float64)


def to_times(column: pd.Series, pattern: str | None) -> Times:
    """Return the times, and NaT for what is no date.

    They are in UTC where the column has a zone or an offset. A zone's name in text is passed over,
    since names such as CST are ambiguous. A period is read as its start.
    """
    value_type = _value_type(column)
    if value_type in ("date", "time", "period"):
        return np.array([_as_datetime(value) for value in column], "datetime64[us]")
    if is_datetime64_any_dtype(column):
        values = column
    elif pattern and value_type in _NUMBER_TYPES:
        values = column.astype(object).map(lambda number: f"{number:.10g}", na_action="ignore")
    else:
        values = column.astype(object)
        if pattern and "%Z" in pattern:
            values = values.map(_with_utc_for_zone)
    pattern = pattern and _without_flags(pattern)
    read = pd.to_datetime(values, format=pattern, errors="coerce", utc=True)
    return np.array(read.dt.tz_localize(None), dtype="datetime64[us]")


def from_serials(numbers: NDArray[Any]) -> Times | None:
    """Return times for a spreadsheet's serials, for 20240131, or for (milli)seconds since 1970."""
    if _is_compact(numbers):
        times = to_times(pd.Series(numbers.astype(np.int64)), COMPACT)
        return None if np.isnat(times).any() else times
    if (clock := _serial_clock(numbers)) is None:
        return None
    origin, unit, precision = clock
    return np.asarray(origin + np.round(numbers * (unit / precision)).astype(np.int64) * precision)


def serial_numbers(times: Times, like: NDArray[Any]) -> NDArray[np.float64] | None:
    """Return times as numbers of the sort that `like` holds, or None if those are no dates."""
    if _is_compact(like):
        return _format_text(pd.DatetimeIndex(times), COMPACT).to_numpy(np.float64)
    clock = _serial_clock(like)
    return None if clock is None else np.asarray((times - clock[0]) / clock[1]).round(10)


def holds_dates(column: pd.Series) -> bool:
    """Return whether the column has a date type, or holds date, time or period objects."""
    objects = ("date", "datetime", "time", "period")
    return is_datetime64_any_dtype(column) or _value_type(column) in objects


@dataclass(frozen=True)
class DateStyle:
    """How a column holds its dates or times of day, so that new ones can be held in the same way.

    Times are read on the column's own clock, so that midnight stays midnight in summer.
    """

    dtype: Any
    zone: tzinfo | None = None
    held_as: str | None = None
    """`date`, `time`, `period` or `number`, if the column holds those rather than text."""
    frequency: Any = None
    """The length of its periods."""
    read_as: str | None = None
    written_as: str | None = None

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        """Return the style of a date column.

        Raises:
            InputError: If no one format reads all its values.
        """
        present, value_type = column.dropna(), _value_type(column)
        if value_type in ("date", "time", "period"):
            frequency = getattr(next(iter(present), column.dtype), "freq", None)
            return cls(column.dtype, held_as=value_type, frequency=frequency)
        if is_datetime64_any_dtype(column):
            return cls(column.dtype, column.dt.tz)
        if present.empty:
            return cls(column.dtype, read_as="%Y-%m-%d", written_as="%Y-%m-%d")
        if holds_dates(present):
            return cls(column.dtype, present.iloc[0].tzinfo)
        if (pattern := text_format(present)) is None:
            raise InputError(
                f"Column {column.name!r} is typed as dates, but no one format reads all its "
                "values. Write them alike, or type the column as categorical."
            )
        if value_type in _NUMBER_TYPES:
            return cls(column.dtype, held_as="number", read_as=pattern, written_as=pattern)
        return replace(cls.of_text(present, pattern), dtype=column.dtype)

    @classmethod
    def of_text(cls, text: pd.Series, pattern: str) -> Self:
        """Return the style that writes the most of these dates as they stand."""
        text = text.iloc[:: len(text) // _STYLE_SAMPLE + 1].astype(object)
        first, written_as, zone = text.iloc[0], pattern, None
        if "%z" in pattern:
            # The first row's offset may be its alone, and so tell where that person lives.
            offsets = text.str.extract(_OFFSET.pattern)[0].fillna("")
            first = text[offsets == offsets.mode()[0]].iloc[0]
            zone = pd.to_datetime(first, format=_without_flags(pattern), errors="coerce").tzinfo
            if offset := _OFFSET.search(first):
                written_as = pattern.replace("%z", offset[0])
        elif "%Z" in pattern:
            zone = _zone_named(zone_names(text), to_times(text, pattern))
        if fraction := _FRACTION.search(first):
            written_as = written_as.replace("%f", f"%{len(fraction[1])}f")
        style = cls(object, zone, read_as=pattern, written_as=written_as)
        times, real = style.read(text), text.to_numpy()
        styles = (replace(style, written_as=variant) for variant in _flagged_variants(written_as))
        return max(styles, key=lambda variant: int((variant.write(times).to_numpy() == real).sum()))

    @property
    def is_time_of_day(self) -> bool:
        """Whether the column holds times without a date."""
        return self.held_as == "time" or bool(self.read_as and is_time_of_day(self.read_as))

    def read(self, column: pd.Series) -> pd.DatetimeIndex:
        """Return the column's times, without a zone."""
        times = pd.DatetimeIndex(to_times(column, self.read_as))
        if self.zone is None or "%Z" in (self.read_as or ""):
            return times
        return times.tz_localize(UTC).tz_convert(self.zone).tz_localize(None)

    def write(self, times: pd.DatetimeIndex) -> pd.Series:
        """Return times as a column in this style."""
        if self.zone is not None:
            summer = pd.notna(times)
            times = times.tz_localize(self.zone, ambiguous=summer, nonexistent="shift_forward")
        if self.written_as is not None:
            text = _format_text(times, self.written_as)
            values = pd.to_numeric(text) if self.held_as == "number" else text
        elif self.held_as == "period":
            # A period is read as its start, so take the one whose start is nearest.
            periods = times.to_period(self.frequency)
            half = ((periods + 1).start_time - periods.start_time) / 2
            values = pd.Series((times + half).to_period(self.frequency))
        else:
            values = pd.Series(getattr(times, self.held_as) if self.held_as else times)
        # Categories are the real dates, and new dates would not be among them.
        return values.astype("category" if self.dtype == "category" else self.dtype)


def _flagged_variants(pattern: str) -> list[str]:
    """Return the format with every choice of flags, the plain format first."""
    choices = [
        [piece, *(f"%{flag}{piece[1]}" for flag in _FIELD_FLAGS.get(piece[1:], ""))]
        if piece.startswith("%")
        else [piece]
        for piece in re.split("(%[A-Za-z])", pattern)
    ]
    return list(map("".join, product(*choices)))


def _zone_named(names: list[str], times: Times) -> tzinfo:
    """Return a zone that has these names at these times, as New York has EST and EDT.

    If there is none, the commonest name stands for all.
    """
    commonest = timezone(timedelta(0), max(sorted(set(names)), key=names.count) or "UTC")
    if len(set(names)) == 1:
        return commonest
    examples = list(zip(names, times.tolist(), strict=True))
    zones: list[tzinfo] = [commonest, *map(ZoneInfo, sorted(available_timezones()))]
    return max(zones, key=lambda zone: sum(zone.tzname(at) == name for name, at in examples))


def _value_type(column: pd.Series) -> str:
    """Return pandas' name for what the column holds. It takes NaT among times for a mixture."""
    name = infer_dtype(column)
    return infer_dtype(column.dropna()) if name == "mixed" else name


def _as_datetime(value: object) -> object:
    if isinstance(value, pd.Period):
        return value.start_time
    if isinstance(value, time):
        return datetime.combine(DAY_OF_TIMES, value, tzinfo=None)
    return value if isinstance(value, date) and pd.notna(value) else None


def _is_compact(numbers: NDArray[Any]) -> bool:
    return bool(numbers.min() >= 10_000_101 and numbers.max() <= 99_991_231)


def _serial_clock(numbers: NDArray[Any]) -> tuple[np.datetime64, Any, Any] | None:
    """Return the origin, the unit and the precision that the numbers' range suggests."""
    low, high, millisecond = numbers.min(), numbers.max(), np.timedelta64(1, "ms")
    if low >= 1 and high <= 2_958_465:
        return _SPREADSHEET_EPOCH, np.timedelta64(1, "D"), _SECOND
    if 1e8 <= max(-low, high) < 1e14:
        return EPOCH, millisecond if max(-low, high) >= 1e10 else _SECOND, millisecond
    return None


def _guess_formats(values: pd.Series) -> list[str]:
    """Return the formats that may read the first values. Month-first ones precede day-first."""
    values = values.head(_FORMAT_SAMPLE)
    if len(values) and all(_COMPACT_TEXT.fullmatch(str(value)) for value in values):
        return [COMPACT]
    texts = [text for text in values if isinstance(text, str) and _MAY_BE_DATE.fullmatch(text)]
    # pandas knows the names of months only in title case, and of zones only UTC.
    texts = [_WORD.sub(lambda word: word[0].title(), _with_utc_for_zone(text)) for text in texts]
    joined = (pattern for text in texts for pattern in _joined(text))
    return list(dict.fromkeys([*_pandas_guesses(texts), *joined]))


def _format_text(times: pd.DatetimeIndex, pattern: str) -> pd.Series:
    """Return times as text in a `strftime` format, whose fields may have flags such as %-d."""

    def apply_flag(field: re.Match[str]) -> str:
        flag, text = field.groups()
        if flag.isdigit():
            return text[: int(flag)].ljust(int(flag), "0")
        return {"-": text.lstrip("0") or "0", "^": text.upper(), "#": text.lower()}[flag]

    # Not every system's strftime knows the flags, so flagged fields are marked and changed after.
    marked = _FLAGGED_FIELD.sub("\x01\\1%\\2\x02", pattern)
    text = pd.Series(times.strftime(marked), dtype=object)
    if marked == pattern:
        return text
    return text.map(lambda cell: re.sub("\x01(.)(.*?)\x02", apply_flag, cell), na_action="ignore")


def is_time_of_day(pattern: str) -> bool:
    """Return whether a format has no part of a date."""
    return not re.search(r"%\W?[YyGmbBdjUWVxc]|ISO8601", pattern)


def check_date_format(pattern: str) -> None:
    """Raise a `ValueError` unless dates can be read in this format."""
    try:
        pd.to_datetime(["0"], format=_without_flags(pattern), errors="coerce")
    except (ValueError, re.error) as error:
        raise ValueError(f"{pattern!r} is not a date format: {error}") from None


def _without_flags(pattern: str) -> str:
    """Return the format as `strptime` takes it, with %-d as %d."""
    return _FLAGGED_FIELD.sub(r"%\2", pattern)


def zone_names(text: pd.Series) -> list[str]:
    """Return the name of each text's zone, such as EST, or "" where it has none."""
    return [match[2] if (match := _ZONE_NAME.search(cell)) else "" for cell in text]


def _with_utc_for_zone(value: Any) -> Any:
    """Return a text with UTC in place of its zone's name, and any other value unchanged."""
    return _ZONE_NAME.sub(r"\1UTC", value) if isinstance(value, str) else value


def _pandas_guesses(texts: list[str]) -> list[str]:
    """Return pandas' formats for the texts that are whole dates."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        guesses = [_guess(text, day_first) or "" for day_first in (False, True) for text in texts]
    # A year or a month alone is more often a label, and nobody writes year, day, month.
    whole = (guess for guess in guesses if "%Y" in guess and "%d" in guess)
    return [guess for guess in whole if not re.match("%Y.%d", guess)]


def _joined(text: str) -> list[str]:
    """Return formats that are put together from one for the day and one for the time."""
    parts = _WITH_CLOCK.fullmatch(text)
    day = parts["day"] if parts else text
    days = [
        shape.expand(pattern)
        for regex, patterns in _UNGUESSED_DAYS.items()
        if (shape := re.fullmatch(regex, day))
        for pattern in patterns
    ]
    if parts is None:
        return days
    fields = {"seconds": f"{parts['mark']}%S", "fraction": ".%f", "half": f"{parts['space']}%p"}
    fields |= {"zone": " %Z", "offset": "%z"}
    clock = ("%I" if parts["half"] else "%H") + parts["mark"] + "%M"
    clock += "".join(field for name, field in fields.items() if parts[name])
    days = (days or _pandas_guesses([day])) if day else [""]
    return [pattern + parts["join"] + clock for pattern in days]
