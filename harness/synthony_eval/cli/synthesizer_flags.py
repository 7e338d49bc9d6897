"""The flags that give a synthesizer's settings, which `synthesize` and `measure` share."""

from collections.abc import Iterable
from json import JSONDecodeError
from typing import Annotated, Any, get_args

import typer

import synthony_eval as api
from synthony_eval.errors import InputError
from synthony_eval.synthesizers.methods import VARIANTS, NamedOrder, canonical_name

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
