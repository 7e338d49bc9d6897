"""The flags of the commands that read a table, and those that give a synthesizer's settings.

The flags that say how a table's file is written come as a group:

    @app.command()
    @with_reading_flags
    def command(table: str, target: Target = None, *, reading: ReadingFlags) -> None:
        loaded = reading.load(table, target=target, data_dir=data_dir)

The decorator puts the flags in the place of `reading`, in a help panel of their own. While the
command runs, warnings, such as the reader's guesses, are plain lines on stderr.
"""

import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import wraps
from json import JSONDecodeError
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import typer

import synthony_eval as api
from synthony_eval.cli.output import report
from synthony_eval.errors import InputError
from synthony_eval.synthesis.synthesizers.methods import VARIANTS, NamedOrder, canonical_name

Target = Annotated[str | None, typer.Option(metavar="COL", help="The column to predict.")]
Identifiers = Annotated[
    list[str] | None,
    typer.Option(metavar="COL", help="Columns to treat as identifiers, beside those recognised."),
]
DataDir = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Read catalogued tables from here, and download none."),
]
Workers = Annotated[int | None, typer.Option(help="Default: one for each core.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster instead.")
]
Order = Annotated[
    list[str] | None,
    typer.Option(metavar="COL,COL", help="The order of the columns, for a code with V."),
]
Predictors = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COL=COL,COL",
        help="Repeatable. A column's partners, for a code with Se. Default: the related columns.",
    ),
]
Rules = Annotated[
    list[str] | None,
    typer.Option(
        "--rule",
        metavar="'COL <= COL'",
        help="Repeatable. A rule of order that rows must obey, such as 'start <= end'.",
    ),
]
SkipRules = Annotated[
    list[str] | None,
    typer.Option(
        "--skip-rule",
        metavar="'COL <= COL'|all",
        help="Repeatable. A rule of order to ignore, although every real row obeys it.",
    ),
]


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
            kinds = _by_column("kind", "zip=categorical", pairs)
            given["kinds"] = {column: kind.lower() for column, kind in kinds.items()}
        if pairs := given.pop("format", None):
            given["formats"] = _by_column("format", "born=%d%m%Y", pairs)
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
    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    parameters += [flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags.values()]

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
    from synthony_eval.synthesis.tables.read.options import ReadingWarning

    def show(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        report(f"{'Note' if category is ReadingWarning else 'Warning'}: {message}")

    with warnings.catch_warnings(action="default", category=ReadingWarning):
        warnings.showwarning = show
        yield


def _by_column(flag: str, example: str, texts: Iterable[str]) -> dict[str, str]:
    """Return the values of a repeated COL=VALUE flag. A column's name may hold `=`."""
    values = {}
    for text in texts:
        column, equals, value = text.rpartition("=")
        if not equals:
            form = f"a column and a {flag}, such as {example}"
            raise InputError(f"--{flag} takes {form}, not {text!r}.")
        values[column.strip()] = value.strip()
    return values


def read_settings(
    order: list[str] | None, predictors: list[str] | None, others: list[str] | None = None
) -> dict[str, Any]:
    """Return the settings that `--order`, `--predictors` and `--set` (`others`) give."""
    settings = {name: _value(name, text) for name, text in _pairs("--set", others or ()).items()}
    flags: dict[str, Any] = {
        "order": [name for listed in order or () for name in _columns(listed)],
        "predictors": {
            name: _columns(listed)
            for name, listed in _pairs("--predictors", predictors or ()).items()
        },
    }
    if order and len(order) == 1 and order[0] in get_args(NamedOrder):
        flags["order"] = order[0]
    for name, value in flags.items():
        if value and name in settings:
            raise InputError(f"--{name} and --set both give {name!r}. Keep one.")
    return settings | {name: value for name, value in flags.items() if value}


def with_settings(names: list[str] | None, settings: dict[str, Any]) -> list[Any] | None:
    """Return the synthesizers, with the order given to codes with V and the partners to Se."""
    chosen: list[Any] = []
    unused = dict(settings)
    for name in names or ():
        variant = VARIANTS.get(canonical_name(name))
        taken = {key: settings[key] for key in settings if variant and key in variant.open_settings}
        chosen.append(api.create_synthesizer(name, **taken) if taken else name)
        unused = {key: value for key, value in unused.items() if key not in taken}
    if key := next(iter(unused), None):
        code = "V, such as DV" if key == "order" else "Se, such as DSe"
        raise InputError(f"--{key} is for a code with {code}. Name one with --synthesizer.")
    return chosen or None


def _pairs(flag: str, texts: Iterable[str]) -> dict[str, str]:
    """Return the names and values of a repeated NAME=VALUE flag."""
    pairs = {}
    for text in texts:
        name, sign, value = text.partition("=")
        if not name or not sign:
            raise InputError(f"{flag} takes NAME=VALUE, not {text!r}.")
        if name in pairs:
            raise InputError(f"{flag} gives {name!r} twice. Keep one.")
        pairs[name] = value
    return pairs


def _columns(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",") if name.strip()]


def _value(name: str, text: str) -> object:
    """Return the text as JSON, or else as it is. YAML would read a level such as NO as false."""
    from synthony_eval.files.documents import decode_json, explain_json_error

    try:
        return decode_json(text)
    except ValueError as error:
        if not text.lstrip().startswith(("{", "[")):
            return text
        cause = f"{explain_json_error(error)}." if isinstance(error, JSONDecodeError) else error
        raise InputError(f"--set {name}: a list or mapping must be JSON: {cause}") from None
