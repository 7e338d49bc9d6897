"""Read dates as files write them: day or month first, in ISO forms, or as serial numbers."""

import re
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from synthony_eval.synthesis.tables.dates import (
    DISTANT_YEAR,
    Times,
    date_like,
    from_serials,
    is_distant,
    is_named_as_date,
    is_time_of_day,
    is_timetable,
    reads_all,
    text_format,
    to_times,
    zone_names,
)
from synthony_eval.synthesis.tables.read.options import (
    DateOrder,
    Notes,
    ReadOptions,
    kind_flag,
    listed,
)
from synthony_eval.synthesis.tables.read.spellings import Spellings

_ISO = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?"
_ORDERED = re.compile(r"%[dm](\W)%[dm]")
_LEADING_PAIR = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d\d(\d\d)?\b")
_LATE_FOR_TWO_DIGITS = np.datetime64("2040", "us")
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
        if "%y" in meant:
            _note_late_centuries(spellings, to_times(text, meant), notes)
        if meant == pattern and not spellings.matching(_distant_years(pattern)).any():
            return text
        return _as_iso(spellings, to_times(text, meant), notes)
    if spellings.matching(_ISO).all() and not np.isnat(times := to_times(text, "ISO8601")).any():
        return _as_iso(spellings, times, notes)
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
    inferred = text_format(text)
    if inferred and not is_distant(times).any() and (to_times(text, inferred) == times).all():
        return text
    dates = _as_iso(spellings, times, notes)
    return pd.Series(pd.DatetimeIndex(times).time) if is_time_of_day(pattern) else dates


def note_serial_dates(name: Hashable, numbers: NDArray[Any], notes: Notes) -> None:
    """Note numbers whose name or narrow range suggests dates that lost their format."""
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    if is_named_as_date(name):
        spans = [_SERIALS_1927_TO_2064, (19_000_101, 20_991_231), (3e8, 4e9), (3e11, 4e12)]
    else:
        spans = [_SERIALS_2000_TO_2035] if low < high and not low % 1 and not high % 1 else []
    if any(first <= low and high <= last for first, last in spans):
        dates = dates_from_numbers(np.array([high]))
        if dates is not None:
            text = (
                f"it was read as numbers, but they may be serial dates: {high:.13g} would be "
                f"{dates.iloc[0]}. Give {kind_flag(name, 'date')} or {kind_flag(name, 'numeric')}."
            )
            notes.add_for_column(name, "serial dates", text)


def _as_date_column(times: Times) -> pd.Series:
    """Return times as ISO text, or in a date type if pandas 2 could not read that text."""
    if is_distant(times).any():
        return pd.Series(times)
    units: tuple[Any, ...] = ("D", "s", "us")
    unit = next(unit for unit in units if (times.astype(f"datetime64[{unit}]") == times).all())
    return pd.Series(np.char.replace(np.datetime_as_string(times, unit), "T", " ").tolist())


def _distant_years(pattern: str) -> str:
    """Return a regular expression for dates in this format that pandas 2 cannot read."""
    is_first = pattern.startswith("%Y")
    return f"{DISTANT_YEAR}.*" if is_first else f".*[-/., ]{DISTANT_YEAR}(?:[ T,].*)?"


def _note_late_centuries(spellings: Spellings, times: Times, notes: Notes) -> None:
    if (late := times >= _LATE_FOR_TWO_DIGITS).any():
        year = times[late][0].astype("datetime64[Y]")
        text = (
            f"{spellings.first(late)} was read as a date in {year}. "
            "If that is the wrong century, save the years with four digits."
        )
        notes.add_for_column(spellings.name, "century", text)


def _note_mixed_zones(spellings: Spellings, text: pd.Series, notes: Notes) -> None:
    """Note zones that are not one place's winter and summer time, as EST and EDT are."""
    names = sorted(set(zone_names(text)))
    if len(names) > 2 or (len({name[:1] for name in names}) > 1 and names != ["BST", "GMT"]):
        message = (
            f"its times name the zones {listed(names)}. Each was read on its own clock, and a "
            "release names only one place's zones. To compare them, convert them to one zone."
        )
        notes.add_for_column(spellings.name, "zones", message)


def _as_iso(spellings: Spellings, times: Times, notes: Notes) -> pd.Series:
    if (distant := is_distant(times)).any():
        text = f"{spellings.first(distant)} was read as a date. If it stands for none, give it to "
        notes.add_for_column(spellings.name, "distant", f"{text}--missing.")
    return _as_date_column(times)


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
        raise spellings.refusal(odd, "is not a date", remedy)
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
