"""The options that a user gives the reader, and the warning that the reader gives back."""

import re
from collections.abc import Hashable, Iterable
from typing import Any, Literal, Self

from pydantic import PositiveFloat, PositiveInt, field_validator, model_validator

from synthony_eval.files.documents import Document
from synthony_eval.synthesis.tables.profiles import Kind

DecimalMark = Literal[".", ","]
DateOrder = Literal["day-first", "month-first"]

_NAMED_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class ReadOptions(Document):
    """The options of `load_table`. Those that are None are inferred from the file."""

    kinds: dict[Any, Kind] = {}
    separator: str | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    sheet: str | PositiveInt | None = None
    header: bool = True
    header_row: PositiveInt | None = None
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    date_order: DateOrder | None = None
    merge_labels: bool = False
    formats: dict[Any, str] = {}
    keep_footer: bool = False
    max_size: PositiveFloat = 2000
    max_columns: PositiveInt = 10_000

    @field_validator("separator")
    @classmethod
    def _is_one_character(cls, given: str | None) -> str | None:
        separator = given and _NAMED_SEPARATORS.get(given.lower(), given)
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError(f"give one character, 'tab' or 'space', not {given!r}")
        return separator

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f"{encoding!r} is not one that Python knows, such as cp1252") from None
        return encoding

    @field_validator("missing", "not_missing", mode="before")
    @classmethod
    def _as_texts(cls, given: Any) -> tuple[str, ...]:
        spellings = [given] if isinstance(given, str | int | float) else given
        return tuple(str(spelling).strip() for spelling in spellings)

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.header_row and not self.header:
            raise ValueError("--header-row and --no-header contradict each other. Keep one.")
        for column, pattern in self.formats.items():
            # These need pandas, which `--help` and the runner do without.
            from synthony_eval.synthesis.tables import dates, number_style

            if self.date_format(column):
                dates.check_date_format(pattern)
            else:
                number_style.NumberStyle.stated(pattern, self.decimal)
        return self

    def date_format(self, column: Hashable) -> str | None:
        """Return the column's format if it is one for dates, rather than a number's example."""
        pattern = self.formats.get(column, "")
        return pattern if re.search(r"%[-^#1-9]?[A-Za-z]", pattern) else None

    def number_example(self, column: Hashable) -> str | None:
        return None if self.date_format(column) else self.formats.get(column)

    def stated_kind(self, column: Hashable) -> Kind | None:
        """Return the kind that the column was given, or that its format implies."""
        if column in self.kinds or column not in self.formats:
            return self.kinds.get(column)
        return "date" if self.date_format(column) else "numeric"


class ReadingWarning(UserWarning):
    """A table was read in one of several possible ways. The message says how to choose another."""


def listed(items: Iterable[object], shown: int = 5, total: int | None = None) -> str:
    """Return the first few items for a message, and how many more there are of `total`."""
    texts = list(map(str, items))
    more = (total or len(texts)) - shown
    return ", ".join(texts[:shown]) + (f" and {more:,} more" if more > 0 else "")
