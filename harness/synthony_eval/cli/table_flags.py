"""The flags that say how a table's file is written, for every command that reads one.

    @app.command()
    @with_reading_flags
    def command(table: str, target: Target = None, *, reading: ReadingFlags) -> None:
        loaded = reading.load(table, target=target, data_dir=data_dir)

The decorator puts the flags in the place of `reading`, in a help panel of their own. While the
command runs, warnings, such as what the reader decided unasked, are plain lines on stderr.
"""

import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import synthony_eval as api
from synthony_eval.cli.output import report
from synthony_eval.errors import InputError


def _flag(metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="Reading files")


@dataclass(frozen=True)
class ReadingFlags:
    """The values of the reading flags. Each field declares one flag."""

    kind: Annotated[
        list[str] | None, _flag("COL=KIND", "numeric, categorical, date or identifier. Repeatable.")
    ] = None
    separator: Annotated[str | None, _flag("CHAR", "Between cells: a character, tab or space.")] = (
        None
    )
    decimal: Annotated[Literal[".", ","] | None, _flag(None, "The decimal mark.")] = None
    encoding: Annotated[str | None, _flag("NAME", "Such as cp1251 or utf-16-le.")] = None
    sheet: Annotated[str | None, _flag("NAME", "A workbook's sheet, or its number.")] = None
    header_row: Annotated[int | None, _flag("N", "The line with the column names, from 1.")] = None
    no_header: Annotated[bool, _flag(None, "The file has no column names.", "--no-header")] = False
    missing: Annotated[
        list[str] | None, _flag("TEXT", "More spellings of missing, such as unknown. Repeatable.")
    ] = None
    not_missing: Annotated[
        list[str] | None, _flag("TEXT", "Usual spellings of missing that are labels, such as NA.")
    ] = None
    date_order: Annotated[
        Literal["day-first", "month-first"] | None, _flag(None, "How to read 01/02/2024.")
    ] = None
    merge_labels: Annotated[
        bool, _flag(None, "Ignore case, spacing and a final dot.", "--merge-labels")
    ] = False
    format: Annotated[
        list[str] | None,
        _flag("COL=FORMAT", "A date format such as %d%m%Y, or an example such as '1,234.50 kg'."),
    ] = None
    keep_footer: Annotated[
        bool, _flag(None, "A last row such as Total is data.", "--keep-footer")
    ] = False
    max_size: Annotated[float | None, _flag("MB", "Of a file, unpacked. Default: 2000.")] = None
    max_columns: Annotated[int | None, _flag("N", "Of a file. Default: 10000.")] = None

    @property
    def options(self) -> dict[str, Any]:
        """The flags that were given, as arguments of `load_table`."""
        given = {
            flag.name: value
            for flag in fields(self)
            if (value := getattr(self, flag.name)) is not flag.default and value != []
        }
        if given.pop("no_header", False):
            given["header"] = False
        if pairs := given.pop("kind", None):
            given["kinds"] = dict(map(_read_kind, pairs))
        if pairs := given.pop("format", None):
            given["formats"] = dict(map(_read_format, pairs))
        return given

    def load(
        self,
        table: str | Path,
        *,
        target: str | None = None,
        identifiers: Iterable[str] | None = None,
        data_dir: Path | None = None,
    ) -> "api.Table":
        """Load a table under these flags."""
        return api.load_table(
            table, target=target, identifiers=identifiers or (), data_dir=data_dir, **self.options
        )


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `reading` parameter with the flags, since typer cannot group options."""
    flags = inspect.signature(ReadingFlags).parameters
    declared = [
        parameter
        for parameter in inspect.signature(command).parameters.values()
        if parameter.name != "reading"
    ]
    parameters = [
        *declared,
        *(parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flags.values()),
    ]

    @wraps(command)
    def with_flags(**arguments: Any) -> None:
        reading = ReadingFlags(**{name: arguments.pop(name) for name in flags})
        with plain_warnings():
            command(**arguments, reading=reading)

    vars(with_flags)["__signature__"] = inspect.Signature(parameters)
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show each warning as one line on stderr, without Python's file and line."""
    from synthony_eval.tables.read.options import ReadingWarning

    def show(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        report(f"{'Note' if category is ReadingWarning else 'Warning'}: {message}")

    with warnings.catch_warnings(action="default", category=ReadingWarning):
        warnings.showwarning = show
        yield


def _read_kind(text: str) -> tuple[str, str]:
    column, equals, kind = text.rpartition("=")
    if not equals:
        raise InputError(
            f"--kind takes a column and a kind, such as zip=categorical, not {text!r}."
        )
    return column.strip(), kind.strip().lower()


def _read_format(text: str) -> tuple[str, str]:
    column, equals, pattern = text.rpartition("=")
    if not equals:
        raise InputError(
            f"--format takes a column and a format, such as born=%d%m%Y, not {text!r}."
        )
    return column.strip(), pattern.strip()
