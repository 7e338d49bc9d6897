"""Builds data from the events of `yaml.BaseLoader`, which guesses no types.

YAML would guess that `no` is false, `010` is 8 and `1:30` is 90. Here a bare value stays the text
that was typed, and the field that takes it decides what it is. `yaml.load` cannot be used, since it
keeps the last of a repeated key, forgets lines, and expands aliases without a limit.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from synthony_eval.errors import InputError
from synthony_eval.files.resources import DEEPEST_NESTING, MOST_YAML_VALUES, TOO_DEEP, is_too_deep

KeyPath = tuple[str, ...]
Lines = dict[KeyPath, int]

_LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_NULLS = ("", "~", "null", "Null", "NULL")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = re.compile(r"[-+]?(\d+(_\d+)*\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
# Text from a web page has these where YAML needs a space. Between two words they are text.
_ODD_SPACE = re.compile(r"(?<!\w)[\xa0\u2007\u202f]|[\xa0\u2007\u202f](?!\w)")
_CURLY_QUOTED = re.compile(
    r"[\u201c\u201e][^\u201c\u201d]*[\u201c\u201d]?|\u2018(.*\u2019|[^\u2019]*)"
)
_CURLY = 'YAML does not know curly quotes. Use straight ones (")'

# Common mistakes, by the line at which the parser stops.
_MISTAKES = {
    r"^ *\t": "it is indented with a tab. Use spaces",
    r"^```": "this is a Markdown fence. Remove the lines with ```",
    r"^(<{7}|={7}|>{7})": "this is a merge conflict's marker. Remove the markers",
    r"^\s*//": "a comment begins with #, not //",
    r"[\u2018\u201c\u201e]": _CURLY,
    r'"[A-Za-z]:\\': "in double quotes a backslash is an escape. Use single quotes or /",
}


class _BareText(str):
    """A value that was typed without quotes."""


def parse_yaml(text: str, source: str) -> tuple[object, Lines]:
    """Return a document's data and the line of each key and item, or raise an `InputError`."""
    text = _ODD_SPACE.sub(" ", text)
    builder = _Builder(yaml.parse(text, _LOADER), source)
    try:
        return builder.document(), builder.lines
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{source}, {_explain(error, text.splitlines() or [''])}.") from None
    except yaml.YAMLError:
        odd = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, odd.start() if odd else 0) + 1
        raise InputError(f"{source}, line {line} holds a control character. Remove it.") from None


def guess_types(value: object) -> object:
    """Turn each bare value into the Boolean or number that it spells, for a field with no type."""
    if type(value) is dict:
        return {guess_types(key): guess_types(item) for key, item in value.items()}
    if type(value) is list:
        return [guess_types(item) for item in value]
    if not isinstance(value, _BareText):
        return value
    if not _NUMBER.fullmatch(value):
        return _BOOLEANS.get(value.lower(), str(value))
    with suppress(ValueError):
        return int(value)
    return float(value)


class _Builder:
    def __init__(self, events: Iterator[Any], source: str) -> None:
        self.lines: Lines = {}
        self._events, self._source = events, source
        self._anchors: dict[str, tuple[object, int]] = {}
        self._size = 0

    def document(self) -> object:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        data = self._value(next(self._events), ()) if next(starts, None) else None
        if second := next(starts, None):
            raise self._error(second, "a second document begins. Remove the --- or split the file.")
        return data

    def _value(self, event: Any, path: KeyPath) -> Any:
        size_before = self._size
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, "this alias stands for what holds it, or for nothing.")
            value, size = self._anchors[event.anchor]
            self._count(event, size)
            if is_too_deep(value):
                raise self._error(event, TOO_DEEP)
            return value
        if event.tag and not re.search(r"^!$|:(str|int|float|bool|null|seq|map)$", event.tag):
            raise self._error(event, "a value has a !tag that is not read. Remove the tag.")
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif len(path) >= DEEPEST_NESTING:
            raise self._error(event, TOO_DEEP)
        elif isinstance(event, yaml.SequenceStartEvent):
            items = enumerate(self._children())
            value = [self._entry(item, item, (*path, str(place))) for place, item in items]
        else:
            value = self._mapping(event, path)
        self._count(event, 1)
        if event.anchor:
            # An alias can repeat a long text as well as a long list.
            length = len(value) // 100 if isinstance(value, str) else 0
            self._anchors[event.anchor] = value, self._size - size_before + length
        return value

    def _count(self, event: Any, values: int) -> None:
        self._size += values
        if self._size > MOST_YAML_VALUES:
            cause = f"with its aliases written out, the file passes {MOST_YAML_VALUES:,} values."
            raise self._error(event, f"{cause} Shorten it.")

    def _scalar(self, event: Any) -> str | None:
        if event.style or (event.tag or "").endswith(":str"):
            return str(event.value)
        if not _CURLY_QUOTED.fullmatch(event.value):
            return None if event.value in _NULLS else _BareText(event.value)
        if event.value[1:][-1:] not in ("\u201c", "\u201d", "\u2019"):
            raise self._error(event, f"{_CURLY}.")
        return str(event.value[1:-1])

    def _mapping(self, start: Any, path: KeyPath) -> dict[Any, Any]:
        own: dict[Any, Any] = {}
        merged: dict[Any, Any] = {}
        for event in self._children():
            key, following = self._value(event, (*path, "")), next(self._events)
            value = self._entry(event, following, (*path, str(key)))
            if isinstance(key, list | dict):
                raise self._error(event, "a key must be text. Put it in quotes.")
            # YAML reads {a: 0,5} as {a: 0, 5: null}, and {a:0} as {"a:0": null}.
            if start.flow_style and value is None and not getattr(following, "value", True):
                is_adjacent = following.start_mark.index == event.end_mark.index
                if is_adjacent or re.search(r"^\d+$|:", str(key)):
                    raise self._error(
                        event,
                        "an entry between { and } has no value. Put a space after each colon, "
                        "write 0.5 for 0,5, and put text that holds a comma in quotes.",
                    )
            others = value if isinstance(value, list) else [value]
            if key == "<<" and all(isinstance(other, dict) for other in others):
                merged |= {name: item for other in others[::-1] for name, item in other.items()}
            elif key in own:
                raise self._error(event, f"the key {key!r} is given twice. Keep one.")
            else:
                own[key] = value
        return merged | own

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _entry(self, start: Any, event: Any, path: KeyPath) -> Any:
        self.lines[path] = start.start_mark.line + 1
        return self._value(event, path)

    def _error(self, event: Any, cause: str) -> InputError:
        return InputError(f"{self._source}, line {event.start_mark.line + 1}: {cause}")


def _explain(error: yaml.MarkedYAMLError, lines: list[str]) -> str:
    marks = (mark for mark in (error.problem_mark, error.context_mark) if mark)
    rows = [min(mark.line, len(lines) - 1) for mark in marks] or [0]
    if "nesting depth" in str(error.problem):  # libyaml looks ahead, and may reach its limit first.
        return f"line {rows[0] + 1}: {TOO_DEEP.rstrip('.')}"
    # A mistake that reads as the start of a text shows only on the line after it.
    for row in (*rows, max(rows[0] - 1, 0)):
        for pattern, words in _MISTAKES.items():
            if re.search(pattern, lines[row]):
                return f"line {row + 1}: {words}"
    begun = f" ({error.context} from line {rows[-1] + 1})" if rows[-1] != rows[0] else ""
    return (
        f"line {rows[0] + 1}: {error.problem}{begun}. Check the indentation, the brackets and the "
        "space after each colon, and put text that holds ': ' or begins with a sign in quotes"
    )
