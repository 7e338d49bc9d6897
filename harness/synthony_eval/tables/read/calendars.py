"""Dates as files write them: day or month first, in several ISO forms, or as serial numbers."""

import re
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from synthony_eval.tables.dates import (
    DISTANT_YEAR,
    EPOCH,
    Times,
    date_like,
    is_distant,
    reads_all,
    text_format,
    to_times,
)
from synthony_eval.tables.read.options import DateOrder, Notes, ReadOptions
from synthony_eval.tables.read.text_grid import Spellings, kind_flag

_ISO = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?"
_ORDERED = re.compile(r"%[dm](\W)%[dm]")
_LEADING_PAIR = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d\d(\d\d)?\b")
_NAMED_AS_DATE = re.compile(
    r"(?i:(^|[\W_])(date|datum|fecha|dob|born|birthday|timestamp)($|[\W_])|(date|ed_at|ed_on)$)"
    r"|[a-z](Date|edAt)"
)
_SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "us")
_LATE_FOR_TWO_DIGITS = np.datetime64("2040", "us")
_SERIALS_1927_TO_2064 = (10_000, 60_000)
_SERIALS_2000_TO_2035 = (36_526, 49_674)


def read_dates(
    found: Spellings,
    reading: ReadOptions,
    notes: Notes,
    usual: Callable[[], DateOrder | None],
    insist: bool,
) -> pd.Series | None:
    """Each text's date, or None for a column of labels. `usual` gives the file's order.

    The text is kept, so that releases are written as the table is, unless it could be read in
    another way later. It is then written in the ISO form.
    """
    if not insist and not date_like(pd.Series(found.sample(), dtype=object)).any():
        return None
    text = found.as_text()
    if (written_as := text_format(text)) is not None:
        meant = _in_order(found, text, written_as, reading, notes, usual)
        if "%y" in meant:
            _point_out_centuries(found, to_times(text, meant), notes)
        if meant == written_as and not found.matching(_distant_years(written_as)).any():
            return text
        return _rewritten(found, to_times(text, meant), notes)
    if found.matching(_ISO).all() and not np.isnat(times := to_times(text, "ISO8601")).any():
        return _rewritten(found, times, notes)
    _judge_strays(found, text, notes, insist)
    return None


def orders_shown(cells: Iterable[str]) -> set[DateOrder]:
    """The orders of the cells that are dates in only one."""
    pairs = [(int(pair[1]), int(pair[3])) for pair in map(_LEADING_PAIR.match, cells) if pair]
    return {
        "day-first" if first > second else "month-first"
        for first, second in pairs
        if 0 < min(first, second) <= 12 < max(first, second) <= 31
    }


def from_numbers(numbers: NDArray[Any]) -> pd.Series | None:
    """Dates from a spreadsheet's serials, from 20240131, or from (milli)seconds since 1970."""
    low, high = float(numbers.min()), float(numbers.max())
    if low >= 10_000_101 and high <= 99_991_231:
        times = to_times(pd.Series(numbers.astype(np.int64).astype(str), dtype=object), "%Y%m%d")
    elif low >= 1 and high <= 2_958_465:
        times = _SPREADSHEET_EPOCH + np.round(numbers * 86_400).astype("timedelta64[s]")
    elif 1e8 <= max(-low, high) < 1e14:
        milliseconds = numbers if max(-low, high) >= 1e10 else numbers * 1000
        times = EPOCH + np.round(milliseconds).astype("timedelta64[ms]")
    else:
        return None
    return None if np.isnat(times).any() else as_column(times)


def point_out_serials(name: Hashable, numbers: NDArray[Any], notes: Notes) -> None:
    """Nothing but a name or a narrow range tells a date that lost its format from a quantity."""
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    if _NAMED_AS_DATE.search(str(name)):
        spans = [_SERIALS_1927_TO_2064, (19_000_101, 20_991_231), (3e8, 4e9), (3e11, 4e12)]
    else:
        spans = [_SERIALS_2000_TO_2035] if low < high and not low % 1 and not high % 1 else []
    if any(first <= low and high <= last for first, last in spans):
        dates = from_numbers(np.array([high]))
        if dates is not None:
            text = (
                f"it was read as numbers, but they may be serial dates: {high:.13g} would be "
                f"{dates.iloc[0]}. Give {kind_flag(name, 'date')} or {kind_flag(name, 'numeric')}."
            )
            notes.tell_of(name, "serial dates", text)


def as_column(times: Times) -> pd.Series:
    """ISO text or, for years that pandas 2 cannot read from text, a date type."""
    if is_distant(times).any():
        return pd.Series(times)
    units: tuple[Any, ...] = ("D", "s", "us")
    unit = next(unit for unit in units if (times.astype(f"datetime64[{unit}]") == times).all())
    return pd.Series(np.char.replace(np.datetime_as_string(times, unit), "T", " ").tolist())


def _distant_years(written_as: str) -> str:
    is_first = written_as.startswith("%Y")
    return f"{DISTANT_YEAR}.*" if is_first else f".*[-/., ]{DISTANT_YEAR}(?:[ T,].*)?"


def _point_out_centuries(found: Spellings, times: Times, notes: Notes) -> None:
    if (late := times >= _LATE_FOR_TWO_DIGITS).any():
        text = (
            f"{found.first(late)} was read as a date in {times[late][0].astype('datetime64[Y]')}. "
            "If that is the wrong century, save the years with four digits."
        )
        notes.tell_of(found.name, "century", text)


def _rewritten(found: Spellings, times: Times, notes: Notes) -> pd.Series:
    if (distant := is_distant(times)).any():
        text = f"{found.first(distant)} was read as a date. If it stands for none, give it to "
        notes.tell_of(found.name, "distant", f"{text}--missing.")
    return as_column(times)


def _in_order(
    found: Spellings,
    text: pd.Series,
    written_as: str,
    reading: ReadOptions,
    notes: Notes,
    usual: Callable[[], DateOrder | None],
) -> str:
    if not (pair := _ORDERED.match(written_as)):
        return written_as
    mark, rest = pair[1], written_as[pair.end() :]
    formats = {"day-first": f"%d{mark}%m{rest}", "month-first": f"%m{mark}%d{rest}"}
    if reading.date_order:
        if (odd := np.isnat(to_times(text, formats[reading.date_order]))).any():
            way_out = "Correct it, or leave out --date-order."
            raise found.refusal(odd, f"is not a {reading.date_order} date", way_out)
        return formats[reading.date_order]
    if not all(reads_all(text, one) for one in formats.values()):
        return written_as
    differs = np.not_equal(*(to_times(text, one) for one in formats.values()))
    # Where dates are written with dots, the day comes first.
    order = usual() or ("day-first" if mark == "." else "month-first")
    if differs.any():
        (other,) = set(formats) - {order}
        message = (
            f"every date fits both orders, and {found.first(differs)} was read {order}. "
            f"If that is wrong, give --date-order {other}."
        )
        notes.tell_of(found.name, f"read {order}", message)
    return formats[order]


def _judge_strays(found: Spellings, text: pd.Series, notes: Notes, insist: bool) -> None:
    odd = ~date_like(text)
    way_out = (
        "Write all the column's dates in one way, such as 2024-01-31, or give it to --missing if "
        "it means that there is none."
    )
    if insist and odd.all():
        raise found.refusal(odd, "is not a date", way_out)
    if insist or found.are_strays(odd):
        as_label = f"If the column holds labels, give {kind_flag(found.name, 'categorical')}."
        raise found.refusal(odd, "is unlike the other dates", f"{way_out} {as_label}")
    if odd.any() and 4 * found.counts[~odd].sum() >= found.counts.sum():
        message = f"it was read as text, since {found.first(odd)} is unlike {found.first(~odd)}."
        notes.tell_of(found.name, "mixed dates", f"{message} {way_out}")
