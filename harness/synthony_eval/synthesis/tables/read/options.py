"""The options that a user gives the reader, and the notes that the reader gives back."""

import warnings
from collections.abc import Hashable, Iterable
from typing import Any, Literal, Self

from pydantic import PositiveFloat, PositiveInt, field_validator, model_validator

from synthony_eval.errors import InputError
from synthony_eval.files.documents import Document
from synthony_eval.files.resources import MB
from synthony_eval.synthesis.tables.profiles import Kind

DecimalMark = Literal[".", ","]
DateOrder = Literal["day-first", "month-first"]

MAX_SIZE = 2000
MAX_COLUMNS = 10_000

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
    max_size: PositiveFloat = MAX_SIZE
    max_columns: PositiveInt = MAX_COLUMNS

    @field_validator("separator")
    @classmethod
    def _is_one_character(cls, given: str | None) -> str | None:
        if given is None:
            return None
        separator = _NAMED_SEPARATORS.get(given.lower(), given)
        if len(separator) != 1 or separator in '"\r\n':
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
        for pattern in self.formats.values():
            _check_format(pattern, self.decimal)
        return self

    def check_size(self, size: int, source: str, *, unpacked: bool = False) -> None:
        """Raise an `InputError` if `size`, in bytes, is beyond the limit."""
        if size > self.max_size * MB:
            raise InputError(
                f"{source} {'unpacks to' if unpacked else 'holds'} more than the limit of "
                f"{self.max_size:,g} MB. Use a sample of its rows, or raise it with --max-size MB."
            )

    def check_width(self, columns: int, source: str) -> None:
        """Raise an `InputError` if there are more columns than the limit."""
        if columns > self.max_columns:
            raise InputError(
                f"{source} has {columns:,} columns, and the limit is {self.max_columns:,}. "
                "Keep fewer, or raise it with --max-columns N."
            )


class ReadingWarning(UserWarning):
    """A table was read in one of several possible ways. The message says how to choose another."""


class Notes:
    """The reader's guesses, which are reported only once the whole table has been read."""

    def __init__(self, source: str) -> None:
        self.source = source
        self._file_notes: dict[str, str] = {}
        self._column_notes: dict[str, tuple[str, list[Hashable]]] = {}

    def add(self, text: str, topic: str = "") -> None:
        """Add a note about the whole file."""
        self._file_notes[topic or text] = f"{self.source}: {text}"

    def drop(self, topic: str) -> None:
        """Withdraw the note about the whole file that has this topic, if there is one."""
        self._file_notes.pop(topic, None)

    def add_for_column(self, column: Hashable, topic: str, text: str) -> None:
        """Add a note about a column. Columns with the same `topic` share the first one's note."""
        self._column_notes.setdefault(topic, (text, []))[1].append(column)

    def warn(self) -> None:
        """Issue each note as a `ReadingWarning`."""
        messages = list(self._file_notes.values())
        for text, (first, *others) in self._column_notes.values():
            likewise = f" Likewise {listed(map(repr, others))}." if others else ""
            messages.append(f"{self.source}, column {first!r}: {text}{likewise}")
        for message in messages:
            warnings.warn(message, ReadingWarning, stacklevel=3)


def _check_format(pattern: str, decimal: DecimalMark | None) -> None:
    """Raise a `ValueError` unless the pattern is a date format or an example of a number."""
    # These need pandas, which `--help` and the runner do without.
    from synthony_eval.synthesis.tables.dates import check_date_format, is_date_format
    from synthony_eval.synthesis.tables.number_style import NumberStyle

    if is_date_format(pattern):
        check_date_format(pattern)
    else:
        NumberStyle.stated(pattern, decimal)


def listed(items: Iterable[object], shown: int = 5, total: int | None = None) -> str:
    """Return the first few items for a message, and how many more there are of `total`."""
    texts = list(map(str, items))
    more = (total or len(texts)) - shown
    return ", ".join(texts[:shown]) + (f" and {more:,} more" if more > 0 else "")


def quoted(cell: str) -> str:
    """Return a cell in quotation marks, shortened to fit a message."""
    return repr(cell if len(cell) <= 60 else f"{cell[:57]}...")


def kind_flag(column: Hashable, kind: str) -> str:
    """Return the flag that gives a column a kind, as it is typed in a shell."""
    pair = f"{column}={kind}"
    return f"--kind {pair if str(column).replace('.', '_').isidentifier() else repr(pair)}"
