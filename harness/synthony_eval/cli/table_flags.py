"""The flags of the commands that read a table, and those that give a synthesizer's settings."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from inspect import Parameter, Signature, signature
from json import JSONDecodeError
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any, Literal, get_args

import typer

import synthony_eval as api
from synthony_eval.cli.output import report
from synthony_eval.errors import InputError
from synthony_eval.synthesis.synthesizers.methods import VARIANTS, NamedOrder, canonical_name

Texts = list[str] | None
Target = Annotated[str | None, typer.Option(metavar="COL", help="The column to predict.")]
Identifiers = Annotated[
    Texts,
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
    Texts, typer.Option(metavar="COL,COL", help="The order of the columns, for a code with V.")
]
Predictors = Annotated[
    Texts,
    typer.Option(
        metavar="COL=COL,COL",
        help="Repeatable. A column's partners, for a code with Se. Default: the related columns.",
    ),
]
Rules = Annotated[
    Texts,
    typer.Option(
        "--rule",
        metavar="'COL <= COL'",
        help="Repeatable. A rule of order that rows must obey, such as 'start <= end'.",
    ),
]
SkipRules = Annotated[
    Texts,
    typer.Option(
        "--skip-rule",
        metavar="'COL <= COL'|all",
        help="Repeatable. A rule of order to ignore, although every real row obeys it.",
    ),
]


def _flag(metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(None, *names, metavar=metavar, help=text, rich_help_panel="Reading files")


class ReadingFlags(SimpleNamespace):
    """The values of the reading flags, with None for those not given. Each field declares one."""

    kind: Texts = _flag("COL=KIND", "numeric, categorical, date or identifier. Repeatable.")
    separator: str | None = _flag("CHAR", "Between cells: a character, tab or space.")
    decimal: Literal[".", ","] | None = _flag(None, "The decimal mark.")
    encoding: str | None = _flag("NAME", "Such as cp1251 or utf-16-le.")
    sheet: str | None = _flag("NAME", "A workbook's sheet, or its number.")
    header_row: int | None = _flag("N", "The line with the column names, from 1.")
    no_header: bool | None = _flag(None, "The file has no column names.", "--no-header")
    missing: Texts = _flag("TEXT", "More spellings of missing, such as unknown. Repeatable.")
    not_missing: Texts = _flag("TEXT", "Usual spellings of missing that are labels, such as NA.")
    date_order: Literal["day-first", "month-first"] | None = _flag(None, "How to read 01/02/2024.")
    merge_labels: bool | None = _flag(
        None, "Ignore case, spacing and a final dot.", "--merge-labels"
    )
    format: Texts = _flag(
        "COL=FORMAT", "A date format such as %d%m%Y, or an example such as '1,234.50 kg'."
    )
    keep_footer: bool | None = _flag(None, "A last row such as Total is data.", "--keep-footer")
    max_size: float | None = _flag("MB", "Of a file, unpacked. Default: 2000.")
    max_columns: int | None = _flag("N", "Of a file. Default: 10000.")

    @property
    def options(self) -> dict[str, Any]:
        """The flags that were given, as arguments of `load_table`."""
        given = {name: value for name, value in vars(self).items() if value not in (None, [])}
        if given.pop("no_header", False):
            given["header"] = False
        if pairs := given.pop("kind", None):
            kinds = _by_column("kind", "zip=categorical", pairs)
            given["kinds"] = {column: kind.lower() for column, kind in kinds.items()}
        if pairs := given.pop("format", None):
            given["formats"] = _by_column("format", "born=%d%m%Y", pairs)
        return given

    def load(self, table: str | Path, identifiers: Texts = None, **others: Any) -> "api.Table":
        """Load a table under these flags, and `others` of `load_table`'s arguments."""
        return api.load_table(table, identifiers=identifiers or (), **others, **self.options)


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `reading` parameter with the flags, since typer cannot group options.

    While the command runs, warnings, such as the reader's guesses, are plain lines on stderr.
    """
    flags = ReadingFlags.__annotations__
    parameters = [p for p in signature(command).parameters.values() if p.name != "reading"]
    for name, kind in flags.items():
        option = getattr(ReadingFlags, name)
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=option, annotation=kind))

    @wraps(command)
    def with_flags(**arguments: Any) -> None:
        reading = ReadingFlags(**{name: arguments.pop(name) for name in flags})
        with plain_warnings():
            command(**arguments, reading=reading)

    vars(with_flags)["__signature__"] = Signature(parameters)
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


def read_settings(order: Texts, predictors: Texts, others: Texts = None) -> dict[str, Any]:
    """Return the settings that `--order`, `--predictors` and `--set` (`others`) give."""
    flags: dict[str, Any] = {}
    if order and len(order) == 1 and order[0] in get_args(NamedOrder):
        flags["order"] = order[0]
    elif names := _columns(",".join(order or ())):
        flags["order"] = names
    if partners := _pairs("--predictors", predictors):
        flags["predictors"] = {name: _columns(listed) for name, listed in partners.items()}
    settings = {name: _value(name, text) for name, text in _pairs("--set", others).items()}
    if name := min(flags.keys() & settings.keys(), default=None):
        raise InputError(f"--{name} and --set both give {name!r}. Keep one.")
    return settings | flags


def with_settings(names: Texts, settings: dict[str, Any]) -> list[Any] | None:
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


def _pairs(flag: str, texts: Texts) -> dict[str, str]:
    """Return the names and values of a repeated NAME=VALUE flag."""
    pairs = {}
    for text in texts or ():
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
