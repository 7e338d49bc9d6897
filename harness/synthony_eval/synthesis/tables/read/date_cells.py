"""Read dates as files write them: day or month first, in ISO forms, or as serial numbers."""

import re
from collections.abc import Hashable
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from synthony_eval.synthesis.tables import dates
from synthony_eval.synthesis.tables.dates import Times, reads_all, text_format, to_times
from synthony_eval.synthesis.tables.kinds import label_kind
from synthony_eval.synthesis.tables.read.cells import (
    MEASUREMENT_LEVELS,
    Reading,
    TextColumn,
    kind_flag,
    matching,
    quoted,
)
from synthony_eval.synthesis.tables.read.options import DateOrder, listed

_ISO = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?"
_ORDERED = re.compile(r"%[dm](\W)%[dm]")
_LEADING_PAIR = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d\d(\d\d)?\b")
_PLACEHOLDER_YEARS = (np.datetime64("1678", "us"), np.datetime64("2262", "us"))
_NAMED_AS_BIRTH = re.compile(r"(?i)birth|born|(^|[\W_])dob")
# In years. A column that ends soon may lie ahead, and one that starts or ends far ahead does not.
_ENDS_SOON, _STARTS_FAR_AHEAD, _ENDS_FAR_AHEAD = 10, 5, 40
_CLEAR_GAP = 10

_DAY, _MONTH, _YEAR = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])", r"(1[6-9]|20)\d\d"
_AROUND_DATE = r"(\pL+[., ]+|[^\x00-\x7f]{{1,3}})?({})(\D{{0,4}}|\D{{1,8}}\d\d?[^\d-]\d\d.{{0,24}})"
_DATE_IN_DIGITS = _AROUND_DATE.format(
    rf"{_YEAR}\D\D?{_MONTH}\D\D?{_DAY}|{_DAY}\D\D?{_DAY}\D\D?{_YEAR}"
    rf"|{_DAY}[-/]{_DAY}[-/]\d\d|\d\d?年{_MONTH}月{_DAY}"
)
_DATE_IN_WORDS = _AROUND_DATE.format(
    rf"{_DAY}\D{{0,6}}\pL{{3}}\D{{0,12}}({_YEAR}|\d\d)|\pL{{3,}}\W\W?{_DAY}\D{{1,5}}{_YEAR}"
    rf"|{_YEAR}\W\W?\pL{{3,}}\W\W?{_DAY}"
)
_MONTH_NAME = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_MONTH_OF_YEAR = (
    rf"{_YEAR}[-/.M年] ?({_MONTH}月?|{_MONTH_NAME})|{_MONTH}[-/]{_YEAR}"
    rf"|{_MONTH_NAME}[- /]?({_YEAR}|\d\d)"
)
_WORDS_IN_DATES = range(3, 32)
"""How many different words a column of dates has: its months, and maybe its weekdays."""
_SERIALS_1927_TO_2064 = (10_000, 60_000)
_SERIALS_2000_TO_2035 = (36_526, 49_674)


def read_dates(column: TextColumn, *, required: bool = False) -> pd.Series | None:
    """Return each text's date, or None for labels, which are refused if `required`.

    A date stays as it was typed, unless it could later be read in another way: it is then given in
    ISO form.
    """
    stated = column.reading.options.date_format(column.name)
    # A format that fits no text is only for writing, as when a workbook's cells are dates already.
    if stated and not np.isnat(times := to_times(column.series, stated)).all():
        return _stated_dates(column, stated, times)
    if required and column.matching(r"-?\d+(\.\d+)?").all():
        serials = dates.from_serials(column.texts.cast("float64").to_numpy())
        if serials is not None:
            return _iso_text(serials)
    if not required and not dates.date_like(pd.Series(column.sample, dtype=object)).any():
        return None
    if pattern := text_format(column.series):
        is_label = dates.is_timetable(column.series, pattern, int(column.counts.sum()))
        return None if is_label and not required else _inferred_dates(column, pattern)
    is_iso = column.matching(_ISO).all()
    if is_iso and not np.isnat(times := to_times(column.series, "ISO8601")).any():
        _note_placeholders(column, times)
        return _iso_text(times)
    _check_strays(column, required)
    return None


def _stated_dates(column: TextColumn, pattern: str, times: Times) -> pd.Series:
    if (odd := np.isnat(times)).any():
        remedy = "Correct it, or give it to --missing if it means that there is none."
        raise column.refusal(odd, f"does not fit the format {pattern}", remedy)
    if "%y" in pattern:
        times = _settle_century(column, times, is_stated=True)
    inferred = text_format(column.series)
    if inferred and (to_times(column.series, inferred) == times).all():
        return column.series
    return pd.Series(times).dt.time if dates.is_time_of_day(pattern) else _iso_text(times)


def _inferred_dates(column: TextColumn, pattern: str) -> pd.Series:
    if "%Z" in pattern:
        _note_mixed_zones(column)
    pair = _ORDERED.match(pattern)
    meant = _settle_order(column, pair) if pair else pattern
    times = as_typed = to_times(column.series, meant)
    if "%y" in meant:
        if pair:
            _refuse_if_year_may_lead(column, pair)
        times = _settle_century(column, times, is_stated=False)
    _note_placeholders(column, times)
    return column.series if meant == pattern and (times == as_typed).all() else _iso_text(times)


def _iso_text(times: Times) -> pd.Series:
    units: tuple[Any, ...] = ("D", "s", "us")
    unit = next(unit for unit in units if (times.astype(f"datetime64[{unit}]") == times).all())
    return pd.Series(np.char.replace(np.datetime_as_string(times, unit), "T", " ").tolist())


def refuse_unread_dates(column: TextColumn) -> None:
    """Raise an `InputError` if labels look like dates, since they would pass for identifiers."""
    if len(column) <= MEASUREMENT_LEVELS:
        return
    words = {word.lower() for text in column.sample for word in re.findall(r"[^\W\d]{3,}", text)}
    shapes = _DATE_IN_DIGITS + f"|{_DATE_IN_WORDS}" * (len(words) in _WORDS_IN_DATES)
    # Months that recur are labels, but one a row would be replaced like an id.
    if label_kind(column.name, len(column), int(column.counts.sum())) == "identifier":
        shapes += f"|{_MONTH_OF_YEAR}"
    if matching(pa.array(column.sample), shapes).mean() >= 0.9:
        fault = "looks like a date, but no known format reads the whole column"
        raise column.refusal(column.matching(shapes), fault, _format_remedy(column))


def _format_remedy(column: TextColumn, pattern: str = "%d/%m/%Y") -> str:
    return (
        f"Give its format, as in --format {quoted(f'{column.name}={pattern}')}, or write the dates "
        f"like 2024-01-31. If they are labels, give {column.flag('categorical')}."
    )


def note_serial_dates(name: Hashable, numbers: NDArray[Any], reading: Reading) -> None:
    """Note numbers whose name or narrow range suggests dates that lost their format."""
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    if dates.NAMED_AS_DATE.search(str(name)):
        spans = [_SERIALS_1927_TO_2064, (19_000_101, 20_991_231), (3e8, 4e9), (3e11, 4e12)]
    else:
        spans = [_SERIALS_2000_TO_2035] if low < high and not low % 1 and not high % 1 else []
    is_in_span = any(first <= low and high <= last for first, last in spans)
    last_day = dates.from_serials(np.array([high])) if is_in_span else None
    if last_day is not None and not dates.are_compact_dates(name, numbers):
        text = f"they may be serial dates: {high:.13g} would be {_iso_text(last_day)[0]}"
        flags = f"{kind_flag(name, 'date')} or {kind_flag(name, 'numeric')}"
        reading.note(f"it was read as numbers, but {text}. Give {flags}.", name, topic="serials")


def _refuse_if_year_may_lead(column: TextColumn, pair: re.Match[str]) -> None:
    """Refuse dates such as 21-05-18 whose first number varies like a year, and last like a day."""
    year_first = pair[1].join(("%y", "%m", "%d")) + pair.string.partition("%y")[2]
    if reads_all(column.series, year_first):
        times = pd.DatetimeIndex(to_times(column.series, year_first))
        if times.day.nunique() > max(MEASUREMENT_LEVELS, 2 * times.year.nunique()):
            remedy = _format_remedy(column, year_first)
            raise column.refusal(~np.isnat(times), "may begin or end with its year", remedy)


def _settle_century(column: TextColumn, times: Times, *, is_stated: bool) -> Times:
    """Return times whose years had two digits, in the century that their column suggests.

    Where that is unclear they are refused, unless the user stated their format.
    """
    years = np.unique(pd.DatetimeIndex(times).year % 100)
    last_year = _last_year(years, bool(_NAMED_AS_BIRTH.search(str(column.name))))
    if last_year is None and not is_stated:
        fault = "has a year of two digits, and the column does not show its century"
        remedy = "Save the years with four digits, or give --format to read them as 1969 to 2068."
        raise column.refusal(~np.isnat(times), fault, remedy)
    settled = times if last_year is None else dates.in_century_up_to(times, last_year)
    if last_year is None or last_year > date.today().year or (settled != times).any():
        first, last = (end.astype("datetime64[Y]") for end in (settled.min(), settled.max()))
        text = f"its two-digit years were read as {first} to {last}."
        column.note(text, f"{text} If that is the wrong century, save them with four digits.")
    return settled


def _last_year(two_digits: NDArray[Any], are_births: bool) -> int | None:
    """Return the latest of a column's two-digit years in full, or None if that is unclear.

    The years are one stretch of time, which ends where the widest gap between them begins. The gap
    around the present is preferred, since most dates lie in the past.
    """
    now = date.today().year
    past = np.sort(now - (now - two_digits) % 100)
    gaps = np.diff(past, append=past[0] + 100) - 1
    end = len(past) - 1 if gaps[-1] and 2 * gaps[-1] >= gaps.max() else int(gaps.argmax())
    if not gaps[end] or (end < len(past) - 1 and gaps[end] < _CLEAR_GAP):
        return None
    last = int(past[end])
    # How far ahead the same stretch would start and end, a century later.
    starts, ends = last + gaps[end] + 1 - now, last + 100 - now
    if ends <= _ENDS_SOON and starts <= 1 and not are_births:
        return last + 100
    return last if are_births or starts > _STARTS_FAR_AHEAD or ends > _ENDS_FAR_AHEAD else None


def _note_mixed_zones(column: TextColumn) -> None:
    """Note zones that are not one place's winter and summer time, as EST and EDT are."""
    names = sorted(set(dates.zone_names(column.series)))
    if len(names) > 2 or (len({name[:1] for name in names}) > 1 and names != ["BST", "GMT"]):
        column.note(
            "zones",
            f"its times name the zones {listed(names)}. Each was read on its own clock, and a "
            "release names only one place's zones. To compare them, convert them to one zone.",
        )


def _note_placeholders(column: TextColumn, times: Times) -> None:
    """Note a date such as 9999-12-31, which often stands for none."""
    if (distant := (times < _PLACEHOLDER_YEARS[0]) | (times >= _PLACEHOLDER_YEARS[1])).any():
        remedy = "If it stands for none, give it to --missing."
        column.note("distant", f"{column.first(distant)} was read as a date. {remedy}")


def _settle_order(column: TextColumn, pair: re.Match[str]) -> str:
    """Return a format that opens with day and month in the order of the user or of the file."""
    mark, rest = pair[1], pair.string[pair.end() :]
    formats = {"day-first": f"%d{mark}%m{rest}", "month-first": f"%m{mark}%d{rest}"}
    if order := column.reading.options.date_order:
        if (odd := np.isnat(to_times(column.series, formats[order]))).any():
            remedy = "Correct it, or leave out --date-order."
            raise column.refusal(odd, f"is not a {order} date", remedy)
        return formats[order]
    if not all(reads_all(column.series, candidate) for candidate in formats.values()):
        return pair.string
    differs = np.not_equal(*(to_times(column.series, candidate) for candidate in formats.values()))
    # Where dates are written with dots, the day comes first.
    order = column.reading.agreed(_evident_orders) or (
        "day-first" if mark == "." else "month-first"
    )
    if differs.any():
        (other,) = set(formats) - {order}
        text = f"every date fits both orders, and {column.first(differs)} was read {order}."
        column.note(order, f"{text} If that is wrong, give --date-order {other}.")
    return formats[order]


def _evident_orders(cells: list[str]) -> set[DateOrder]:
    """Return the orders of the cells that are dates in only one order."""
    pairs = [(int(pair[1]), int(pair[3])) for pair in map(_LEADING_PAIR.match, cells) if pair]
    return {
        "day-first" if first > second else "month-first"
        for first, second in pairs
        if 0 < min(first, second) <= 12 < max(first, second) <= 31
    }


def _check_strays(column: TextColumn, required: bool) -> None:
    """Refuse a few other texts among many dates, and note a larger share of them."""
    odd = ~dates.date_like(column.series)
    remedy = (
        "Write all the column's dates in one way, such as 2024-01-31, or give it to --missing if "
        "it means that there is none."
    )
    if required and odd.all():
        raise column.refusal(odd, "is not a date in a known format", _format_remedy(column))
    # What looks like times of day may be durations or scores, of which some pass 23:59.
    is_clock = column.matching(r"\d\d?:.*")[~odd].all()
    if required or (column.are_strays(odd) and not is_clock):
        remedy += f" If the column holds labels, give {column.flag('categorical')}."
        raise column.refusal(odd, "is unlike the other dates", remedy)
    if odd.any() and column.share(~odd) >= 0.25:
        text = f"it was read as text, since {column.first(odd)} is unlike {column.first(~odd)}."
        column.note("mixed dates", f"{text} {remedy}")
