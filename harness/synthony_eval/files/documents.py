"""Hand-typed YAML and JSON, read into pydantic models with errors that name the place."""

import json
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from inspect import isclass
from typing import Annotated, Any, TypeVar, cast, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from synthony_eval.errors import InputError, UnknownNameError, nearest
from synthony_eval.files.resources import TOO_DEEP, Resource, is_too_deep
from synthony_eval.files.yaml_loader import KeyPath, Lines, guess_types, parse_yaml

T = TypeVar("T")

Untyped = Annotated[Any, BeforeValidator(guess_types)]
"""Use this in place of `Any`, which would get YAML's numbers and Booleans as text."""

_MOST_FAULTS_SHOWN = 5
_adapter = cache(TypeAdapter)

# Common mistakes in typed or pasted JSON, by the text at which the parser stops.
_JSON_MISTAKES = {
    r"//|/\*|#": "JSON has no comments. Remove this one",
    r"```": "this is a Markdown fence. Remove the lines with ```",
    r"<{7}|={7}|>{7}": "this is a merge conflict's marker. Remove the markers",
    r"['\u2018-\u201e]": 'text goes in straight double quotes ("). Replace these',
    r"[\xa0\u2000-\u200b\u202f\ufeff]": "there is a no-break or invisible space. Retype it",
    r"None|True|False|nan": "JSON spells these null, true and false",
}
_LAST_COMMA = re.compile(r",\s*(?:[\]}]|$)")

# Plain words for the types of pydantic's errors.
_LIST = "expected a list. Write it in brackets, as in [a, b], even if it has one item"
_MAPPING = "expected keys and values, as in {key: value}"
_NUMBER = "expected a valid number, such as 90 or 0.5, with no unit, comma or colon"
_FAULT_WORDS = {
    "list_type": _LIST,
    "tuple_type": _LIST,
    "dict_type": _MAPPING,
    "model_type": _MAPPING,
    "float_parsing": _NUMBER,
    "int_parsing": "expected an integer in digits alone, such as 1000",
    "bool_parsing": "expected true or false",
    "string_type": "expected text. Put it in quotes",
    "missing": "this key is required. Add it",
}


class Document(BaseModel):
    """The base of what users type: immutable, and a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def read_document(resource: Resource, shape: type[T]) -> T:
    """Read a YAML or JSON file as a `shape`, or raise an `InputError` that names the line."""
    text, label = resource.text, resource.label
    if resource.path.suffix.lower() == ".json" and text.strip():
        return validate(_parse_json(text, label), shape, label)
    data, lines = parse_yaml(text, label)
    if data is None:
        raise InputError(f"{label} is empty. Fill it in, or remove it.")
    if isinstance(data, dict) and str(data.get("format")).isdecimal():
        data["format"] = int(data["format"])  # pydantic converts no text to a `Literal[1]`.
    return validate(data, shape, label, lines)


def validate(data: object, shape: type[T], source: str, lines: Lines | None = None) -> T:
    """Return `data` as a `shape`, or raise an `InputError` that lists the faults in `source`."""
    try:
        return cast(T, _adapter(cast(Hashable, shape)).validate_python(data))
    except ValidationError as error:
        faults = error.errors(include_url=False)
    # A list whose one item is faulty also counts as too short, and a misspelt key as missing.
    causes = [fault for fault in faults if fault["type"] not in ("too_short", "missing")]
    shown = (causes or faults)[:_MOST_FAULTS_SHOWN]
    found: KeyPath = ()
    for step in map(str, shown[0]["loc"]):
        # pydantic's path also names the members of a union, which the file does not have.
        found += (step,) * ((*found, step) in (lines or ()))
    place = f"{source}, line {lines[found]}" if lines and found else source
    raise InputError(f"{place}: {'; '.join(_describe_fault(fault, shape) for fault in shown)}")


@contextmanager
def names_from(resource: Resource | None) -> Iterator[None]:
    """Within this block, report an unknown name with its line, if this file holds it."""
    try:
        yield
    except UnknownNameError as error:
        word = re.compile(rf"^[^#\n]*?(?<![\w.-]){re.escape(error.name)}(?![\w.-])", re.MULTILINE)
        if not resource or not (match := word.search(resource.text)):
            raise
        line = resource.text.count("\n", 0, match.end()) + 1
        raise InputError(f"{resource.label}, line {line}: {error}") from None


def _describe_fault(fault: ErrorDetails, shape: object) -> str:
    """Return the key, the cause and the way out. No value is quoted, since it may be a secret."""
    path, kind, given = fault["loc"], fault["type"], fault["input"]
    place = ".".join(str(step) for step in path if step != "[key]")
    if kind == "extra_forbidden":
        keys = _keys_at(shape, path[:-1])
        close = nearest(str(path[-1]), keys)
        hint = f"did you mean {close!r}?" if close else f"known here: {', '.join(keys) or 'none'}"
        # YAML reads `key:value` as one word, and the value may be a secret.
        return f"unknown key {place.partition(':')[0]!r} ({hint})"
    if place == "format" and kind == "literal_error" and type(given) is int:
        return f"format {given} is not one that this release reads; upgrade synthony-eval"

    words = _FAULT_WORDS.get(kind) or fault["msg"].removeprefix("Value error, ")
    if given is None and place and kind.endswith("_type"):
        words = "it has no value. Give it one, or remove it"
    elif kind == "literal_error" and (close := nearest(str(given), re.findall("'(.*?)'", words))):
        words += f" (did you mean {close!r}?)"
    return f"{place}: {words}" if place else words


def _keys_at(shape: object, path: Sequence[int | str]) -> list[str]:
    models = _models_in(shape)
    for step in map(str, path):
        fields = [model.model_fields[step] for model in models if step in model.model_fields]
        models = [inner for field in fields for inner in _models_in(field.annotation)] or models
    return list(dict.fromkeys(key for model in models for key in model.model_fields))


def _models_in(shape: object) -> list[type[BaseModel]]:
    if arguments := get_args(shape):
        return [model for argument in arguments for model in _models_in(argument)]
    return [shape] if isclass(shape) and issubclass(shape, BaseModel) else []


def _parse_json(text: str, source: str) -> object:
    try:
        if is_too_deep(data := decode_json(text)):
            raise ValueError(TOO_DEEP)
    except json.JSONDecodeError as error:
        cause = explain_json_error(error)
        raise InputError(f"{source}, line {error.lineno} is not JSON: {cause}.") from None
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None
    return data


def decode_json(text: str) -> object:
    """Decode as `json.loads` does, but raise `ValueError` on a repeated key or endless nesting."""
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None


def explain_json_error(error: json.JSONDecodeError) -> str:
    """Return the likely cause of a syntax error, and the way out."""
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    for pattern, words in _JSON_MISTAKES.items():
        if re.match(pattern, rest):
            return words
    if not rest.strip() or error.msg.startswith("Unterminated"):
        return "it ends before its quotes and brackets are closed. Add what was cut off"
    if _LAST_COMMA.match(rest) or _LAST_COMMA.match(before[-1:] + rest):
        return "no comma may follow the last item. Remove it"
    if error.msg == "Extra data":
        return "a second document follows the first. Keep one"
    if before.endswith(",") and before[-2:-1].isdigit() and rest[0].isdigit():
        return "a number takes a decimal point, as in 0.5"
    expected = error.msg.removesuffix(" at")
    return f"{expected} at column {error.colno}. Check the quotes, commas and brackets there"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} is given twice. Keep one.")
    return mapping


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)
