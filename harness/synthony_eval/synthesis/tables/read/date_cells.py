"""Read dates as files write them: day or month first, in ISO forms, or as serial numbers."""

import re
from collections.abc import Callable, Hashable, Iterable
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from synthony_eval.synthesis.tables.dates import (
    Times,
    date_like,
    from_serials,
    in_century_up_to,
    is_named_as_date,
    is_time_of_day,
    is_timetable,
    reads_all,
    text_format,
    to_times,
    zone_names,
)
from synthony_eval.synthesis.tables.kinds import label_kind
from synthony_eval.synthesis.tables.read.options import (
    DateOrder,
    Notes,
    ReadOptions,
    kind_flag,
    listed,
    quoted,
)
from synthony_eval.synthesis.tables.read.spellings import MEASUREMENT_LEVELS, Spellings, matching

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


def read_dates(
    spellings: Spellings,
    options: ReadOptions,
    notes: Notes,
    file_order: Callable[[], DateOrder | None],
    required: bool,
) -> pd.Series | None:
    """Return each text's date, or None for a column of labels.

    A date stays as it was typed, unless it could later be read in another way: it is then given in
    ISO form. `file_order` gives the order of the file's other dates. With `required`, a text that
    is no date is refused.
    """
    if not required and not date_like(pd.Series(spellings.sample(), dtype=object)).any():
        return None
    text = spellings.as_text()
    if (pattern := text_format(text)) is not None:
        if not required and is_timetable(text, pattern, int(spellings.counts.sum())):
            return None
        if "%Z" in pattern:
            _note_mixed_zones(spellings, text, notes)
        meant = _settle_order(spellings, text, pattern, options, notes, file_order)
        times = as_typed = to_times(text, meant)
        if "%y" in meant:
            _refuse_if_year_may_lead(spellings, text, meant)
            times = _settle_century(spellings, times, notes, is_stated=False)
        _note_placeholders(spellings, times, notes)
        return text if meant == pattern and (times == as_typed).all() else _as_date_column(times)
    if spellings.matching(_ISO).all() and not np.isnat(times := to_times(text, "ISO8601")).any():
        _note_placeholders(spellings, times, notes)
        return _as_date_column(times)
    _check_strays(spellings, text, notes, required)
    return None


def evident_orders(cells: Iterable[str]) -> set[DateOrder]:
    """Return the orders of the cells that are dates in only one order."""
    pairs = [(int(pair[1]), int(pair[3])) for pair in map(_LEADING_PAIR.match, cells) if pair]
    return {
        "day-first" if first > second else "month-first"
        for first, second in pairs
        if 0 < min(first, second) <= 12 < max(first, second) <= 31
    }


def dates_from_numbers(numbers: NDArray[Any]) -> pd.Series | None:
    """Return serial numbers as a date column, or None if their range fits no sort of serial."""
    times = from_serials(numbers)
    return None if times is None else _as_date_column(times)


def read_stated_dates(spellings: Spellings, pattern: str, notes: Notes) -> pd.Series | None:
    """Return each text's date in the format that the user stated, or None if it fits none.

    The format is then only for writing, as when a workbook's cells are dates already.
    """
    text = spellings.as_text()
    times = to_times(text, pattern)
    if (odd := np.isnat(times)).all():
        return None
    if odd.any():
        remedy = "Correct it, or give it to --missing if it means that there is none."
        raise spellings.refusal(odd, f"does not fit the format {pattern}", remedy)
    if "%y" in pattern:
        times = _settle_century(spellings, times, notes, is_stated=True)
    inferred = text_format(text)
    if inferred and (to_times(text, inferred) == times).all():
        return text
    dates = _as_date_column(times)
    return pd.Series(pd.DatetimeIndex(times).time) if is_time_of_day(pattern) else dates


def refuse_unread_dates(spellings: Spellings) -> None:
    """Raise an `InputError` if labels look like dates, since they would pass for identifiers."""
    if len(spellings) <= MEASUREMENT_LEVELS:
        return
    sample = spellings.sample()
    words = {word.lower() for text in sample for word in re.findall(r"[^\W\d]{3,}", text)}
    shapes = _DATE_IN_DIGITS + f"|{_DATE_IN_WORDS}" * (len(words) in _WORDS_IN_DATES)
    # Months that recur are labels, but one a row would be replaced like an id.
    if label_kind(spellings.name, len(spellings), int(spellings.counts.sum())) == "identifier":
        shapes += f"|{_MONTH_OF_YEAR}"
    if matching(pa.array(sample), shapes).mean() >= 0.9:
        fault = "looks like a date, but no known format reads the whole column"
        raise spellings.refusal(spellings.matching(shapes), fault, _format_remedy(spellings.name))


def _format_remedy(name: Hashable) -> str:
    return (
        f"Give its format, as in --format {quoted(f'{name}=%d/%m/%Y')}, or write the dates like "
        f"2024-01-31. If they are labels, give {kind_flag(name, 'categorical')}."
    )


def note_serial_dates(name: Hashable, numbers: NDArray[Any], notes: Notes) -> None:
    """Note numbers whose name or narrow range suggests dates that lost their format."""
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    if is_named_as_date(name):
        spans = [_SERIALS_1927_TO_2064, (19_000_101, 20_991_231), (3e8, 4e9), (3e11, 4e12)]
    else:
        spans = [_SERIALS_2000_TO_2035] if low < high and not low % 1 and not high % 1 else []
    is_in_span = any(first <= low and high <= last for first, last in spans)
    if is_in_span and (dates := dates_from_numbers(np.array([high]))) is not None:
        text = (
            f"it was read as numbers, but they may be serial dates: {high:.13g} would be "
            f"{dates.iloc[0]}. Give {kind_flag(name, 'date')} or {kind_flag(name, 'numeric')}."
        )
        notes.add_for_column(name, "serial dates", text)


def _as_date_column(times: Times) -> pd.Series:
    """Return times as ISO text."""
    units: tuple[Any, ...] = ("D", "s", "us")
    unit = next(unit for unit in units if (times.astype(f"datetime64[{unit}]") == times).all())
    return pd.Series(np.char.replace(np.datetime_as_string(times, unit), "T", " ").tolist())


def _refuse_if_year_may_lead(spellings: Spellings, text: pd.Series, pattern: str) -> None:
    """Refuse dates such as 21-05-18 whose first number varies like a year, and last like a day."""
    if not (pair := _ORDERED.match(pattern)):
        return
    year_first = pair[1].join(("%y", "%m", "%d")) + pattern.partition("%y")[2]
    if reads_all(text, year_first):
        times = pd.DatetimeIndex(to_times(text, year_first))
        if times.day.nunique() > max(MEASUREMENT_LEVELS, 2 * times.year.nunique()):
            fault = "may begin or end with its year"
            remedy = _format_remedy(spellings.name).replace("%d/%m/%Y", year_first)
            raise spellings.refusal(np.ones(len(text), dtype=bool), fault, remedy)


def _settle_century(spellings: Spellings, times: Times, notes: Notes, *, is_stated: bool) -> Times:
    """Return times whose years had two digits, in the century that their column suggests.

    Where that is unclear they are refused, unless the user stated their format.
    """
    years = np.unique(pd.DatetimeIndex(times).year % 100)
    last_year = _last_year(years, bool(_NAMED_AS_BIRTH.search(str(spellings.name))))
    if last_year is None and not is_stated:
        fault = "has a year of two digits, and the column does not show its century"
        remedy = "Save the years with four digits, or give --format to read them as 1969 to 2068."
        raise spellings.refusal(np.ones(len(times), dtype=bool), fault, remedy)
    settled = times if last_year is None else in_century_up_to(times, last_year)
    if last_year is None or last_year > date.today().year or (settled != times).any():
        first, last = (end.astype("datetime64[Y]") for end in (settled.min(), settled.max()))
        text = (
            f"its two-digit years were read as {first} to {last}. "
            "If that is the wrong century, save them with four digits."
        )
        notes.add_for_column(spellings.name, text, text)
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


def _note_mixed_zones(spellings: Spellings, text: pd.Series, notes: Notes) -> None:
    """Note zones that are not one place's winter and summer time, as EST and EDT are."""
    names = sorted(set(zone_names(text)))
    if len(names) > 2 or (len({name[:1] for name in names}) > 1 and names != ["BST", "GMT"]):
        message = (
            f"its times name the zones {listed(names)}. Each was read on its own clock, and a "
            "release names only one place's zones. To compare them, convert them to one zone."
        )
        notes.add_for_column(spellings.name, "zones", message)


def _note_placeholders(spellings: Spellings, times: Times, notes: Notes) -> None:
    """Note a date such as 9999-12-31, which often stands for none."""
    if (distant := (times < _PLACEHOLDER_YEARS[0]) | (times >= _PLACEHOLDER_YEARS[1])).any():
        text = f"{spellings.first(distant)} was read as a date. If it stands for none, give it to "
        notes.add_for_column(spellings.name, "distant", f"{text}--missing.")


def _settle_order(
    spellings: Spellings,
    text: pd.Series,
    pattern: str,
    options: ReadOptions,
    notes: Notes,
    file_order: Callable[[], DateOrder | None],
) -> str:
    """Return the format with its day and month in the order that the user or the file gives."""
    if not (pair := _ORDERED.match(pattern)):
        return pattern
    mark, rest = pair[1], pattern[pair.end() :]
    formats = {"day-first": f"%d{mark}%m{rest}", "month-first": f"%m{mark}%d{rest}"}
    if options.date_order:
        if (odd := np.isnat(to_times(text, formats[options.date_order]))).any():
            remedy = "Correct it, or leave out --date-order."
            raise spellings.refusal(odd, f"is not a {options.date_order} date", remedy)
        return formats[options.date_order]
    if not all(reads_all(text, candidate) for candidate in formats.values()):
        return pattern
    differs = np.not_equal(*(to_times(text, candidate) for candidate in formats.values()))
    # Where dates are written with dots, the day comes first.
    order = file_order() or ("day-first" if mark == "." else "month-first")
    if differs.any():
        (other,) = set(formats) - {order}
        message = (
            f"every date fits both orders, and {spellings.first(differs)} was read {order}. "
            f"If that is wrong, give --date-order {other}."
        )
        notes.add_for_column(spellings.name, f"read {order}", message)
    return formats[order]


def _check_strays(spellings: Spellings, text: pd.Series, notes: Notes, required: bool) -> None:
    """Refuse a few other texts among many dates, and note a larger share of them."""
    odd = ~date_like(text)
    remedy = (
        "Write all the column's dates in one way, such as 2024-01-31, or give it to --missing if "
        "it means that there is none."
    )
    if required and odd.all():
        raise spellings.refusal(
            odd, "is not a date in a known format", _format_remedy(spellings.name)
        )
    # What looks like times of day may be durations or scores, of which some pass 23:59.
    is_clock = spellings.matching(r"\d\d?:.*")[~odd].all()
    if required or (spellings.are_strays(odd) and not is_clock):
        as_label = f"If the column holds labels, give {kind_flag(spellings.name, 'categorical')}."
        raise spellings.refusal(odd, "is unlike the other dates", f"{remedy} {as_label}")
    if odd.any() and 4 * spellings.counts[~odd].sum() >= spellings.counts.sum():
        message = (
            f"it was read as text, since {spellings.first(odd)} is unlike {spellings.first(~odd)}."
        )
        notes.add_for_column(spellings.name, "mixed dates", f"{message} {remedy}")
