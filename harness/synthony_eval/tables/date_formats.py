"""The `strftime` formats of dates in text: guess them, check them, and write in them."""

import re
import warnings
from functools import lru_cache
from typing import Any

import pandas as pd
from pandas.tseries.api import guess_datetime_format

# Guessing is slow, and a whole date has at least two runs of digits.
_MAY_BE_DATE = re.compile(r"(?=.*\d\D+\d).{4,60}")
# Spreadsheets and SAS write these, and pandas does not guess them.
_UNGUESSED_DAYS = {
    r"\d\d?/\d\d?/\d\d": ("%m/%d/%y", "%d/%m/%y"),
    r"\d\d\.\d\d\.\d\d": ("%d.%m.%y",),
    r"\d\d?([- /]?)[A-Za-z]{3}\1\d\d": (r"%d\1%b\1%y",),
    r"\d\d?([- /]?)[A-Za-z]{3}\1\d{4}": (r"%d\1%b\1%Y",),
}
_WITH_CLOCK = re.compile(
    r"(?P<day>.*?)(?P<join>^|, |[ T:])\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?"
    r"(?:(?P<space> ?)(?P<half>[AaPp][Mm]))?(?P<zone> UTC)?(?P<offset>Z|[+-]\d\d:?\d\d)?"
)
_ZONE_NAME = re.compile(
    r"(\d:\d\d(?:\.\d+)?(?: ?[AaPp][Mm])? )([A-Z]{2,4}T|UTC|MSK|MES?Z|[A-Z][a-z]+/[\w/-]+)\b"
)
# The flags of GNU date, and a count of digits: %-d is 6, %^b MAR, %#p pm and %3f 250.
_FLAGGED_FIELD = re.compile(r"%([-^#1-9])([A-Za-z])")
COMPACT = "%Y%m%d"
"""The format of dates such as 20210518, which may be held as numbers."""
_COMPACT_TEXT = re.compile(r"[1-9]\d{7}(\.0)?")


def guess_formats(values: pd.Series) -> list[str]:
    """Return the formats that may read these values. Month-first ones precede day-first ones."""
    if len(values) and all(_COMPACT_TEXT.fullmatch(str(value)) for value in values):
        return [COMPACT]
    texts = [text for text in values if isinstance(text, str) and _MAY_BE_DATE.fullmatch(text)]
    # pandas knows the names of months only in title case, and of zones only UTC.
    texts = [re.sub("[A-Za-z]{3,}", _title_case, with_utc_for_zone(text)) for text in texts]
    joined = (pattern for text in texts for pattern in _joined(text))
    return list(dict.fromkeys([*_pandas_guesses(texts), *joined]))


def format_text(times: pd.DatetimeIndex, pattern: str) -> pd.Series:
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


def is_date_format(pattern: str) -> bool:
    """Return whether a format that a user stated is for dates, rather than a number's example."""
    return bool(re.search(r"%[-^#1-9]?[A-Za-z]", pattern))


def check_date_format(pattern: str) -> None:
    """Raise a `ValueError` unless dates can be read in this format."""
    try:
        pd.to_datetime(["0"], format=without_flags(pattern), errors="coerce")
    except (ValueError, re.error) as error:
        raise ValueError(f"{pattern!r} is not a date format: {error}") from None


def without_flags(pattern: str) -> str:
    """Return the format as `strptime` takes it, with %-d as %d."""
    return _FLAGGED_FIELD.sub(r"%\2", pattern)


def zone_names(text: pd.Series) -> list[str]:
    """Return the name of each text's zone, such as EST, or "" where it has none."""
    return [match[2] if (match := _ZONE_NAME.search(cell)) else "" for cell in text]


def with_utc_for_zone(value: Any) -> Any:
    """Return a text with UTC in place of its zone's name, and any other value unchanged."""
    return _ZONE_NAME.sub(r"\1UTC", value) if isinstance(value, str) else value


def _title_case(word: re.Match[str]) -> str:
    return word[0] if word[0] in ("UTC", "GMT") else word[0].title()


@lru_cache(maxsize=160)
def _pandas_guess(text: str, day_first: bool) -> str | None:
    """Return pandas' format for a whole date. It is slow, and a column is asked several times."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        guess = guess_datetime_format(text, day_first)
    return guess if guess and _is_whole_date(guess) else None


def _pandas_guesses(texts: list[str]) -> list[str]:
    guesses = (_pandas_guess(text, day_first) for day_first in (False, True) for text in texts)
    return list(filter(None, guesses))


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
    fields = {"seconds": ":%S", "fraction": ".%f", "half": f"{parts['space']}%p"}
    fields |= {"zone": " %Z", "offset": "%z"}
    clock = "%I:%M" if parts["half"] else "%H:%M"
    clock += "".join(field for name, field in fields.items() if parts[name])
    days = (days or _pandas_guesses([day])) if day else [""]
    return [pattern + parts["join"] + clock for pattern in days]


def _is_whole_date(pattern: str) -> bool:
    # A year or a month alone is more often a label, and nobody writes year, day, month.
    return "%Y" in pattern and "%d" in pattern and not re.match("%Y.%d", pattern)
