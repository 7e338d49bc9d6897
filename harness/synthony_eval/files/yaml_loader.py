"""Parses YAML without guessing types, and explains the mistakes that people make in it.

YAML guesses that `no` is false, `010` is 8, `1:30` is 90 and `1e-3` is text. Here a bare value
stays the text that was typed, and the field that takes it decides what it is.
"""

import re
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import yaml

from synthony_eval.errors import InputError
from synthony_eval.files.resources import DEEPEST_NESTING, MOST_YAML_VALUES, TOO_DEEP

if TYPE_CHECKING or not yaml.__with_libyaml__:
    from yaml import SafeLoader
else:
    from yaml import CSafeLoader as SafeLoader

_NULL, _MERGE, _BARE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge", "!bare"
# Text from a web page has these where YAML needs a space. Between two words they are text.
_ODD_SPACE = re.compile(r"(?<!\w)[\xa0\u2007\u202f]|[\xa0\u2007\u202f](?!\w)")
_IN_CURLY_QUOTES = re.compile(r"[\u201c\u201e][^\u201c\u201d]*[\u201c\u201d]|\u2018.*\u2019")
_OPEN_CURLY_QUOTE = re.compile(r"[\u201c\u201e][^\u201c\u201d]*|\u2018[^\u2019]*")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_INTEGER = re.compile(r"[-+]?\d+(_\d+)*", re.ASCII)
_DECIMAL = re.compile(r"[-+]?(\d+(_\d+)*\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)

# Common mistakes, by the line at which the parser stops.
_MISTAKES = {
    r"^ *\t": "it is indented with a tab. Use spaces",
    r"^```": "this is a Markdown fence. Remove the lines with ```",
    r"^(<{7}|={7}|>{7})": "this is a merge conflict's marker. Remove the markers",
    r"^\s*//": "a comment begins with #, not //",
    r"[\u2018\u201c\u201e]": 'YAML does not know curly quotes. Use straight ones (")',
    r'"[A-Za-z]:\\': "in double quotes a backslash is an escape. Use single quotes or /",
}


class _BareText(str):
    """A value that was typed without quotes."""


def parse_yaml(text: str, source: str) -> object:
    """Return a YAML document's data, or raise an `InputError` that names the line in `source`."""
    text = _ODD_SPACE.sub(" ", text)
    try:
        _check_size(text)
        return yaml.load(text, _Loader)
    except _MistakeError as mistake:
        raise InputError(f"{source}, line {mistake.line}: {mistake}") from None
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{source}, {_explain(error, text)}.") from None
    except yaml.YAMLError:
        odd = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, odd.start() if odd else 0) + 1
        raise InputError(f"{source}, line {line} holds a control character. Remove it.") from None
    except (ValueError, LookupError, AttributeError):
        raise InputError(f"{source}: a value does not fit its !!tag. Remove the tag.") from None


def guess_types(value: object) -> object:
    """Turn each bare value into the Boolean or number that it spells, for a field with no type."""
    if type(value) is dict:
        return {guess_types(key): guess_types(item) for key, item in value.items()}
    if type(value) is list:
        return [guess_types(item) for item in value]
    if not isinstance(value, _BareText):
        return value
    if _INTEGER.fullmatch(value):
        return int(value)
    return float(value) if _DECIMAL.fullmatch(value) else _BOOLEANS.get(value.lower(), str(value))


def line_of(text: str, path: Sequence[object]) -> int | None:
    """Return the line of the key or item that `path` leads to, or of the last one on the way."""
    node, line = yaml.compose(_ODD_SPACE.sub(" ", text), _Loader), None
    for step in path:
        if isinstance(node, yaml.MappingNode):
            steps = {str(key.value): (key, value) for key, value in node.value}
        elif isinstance(node, yaml.SequenceNode):
            steps = {str(place): (item, item) for place, item in enumerate(node.value)}
        else:
            break
        if str(step) in steps:
            start, node = steps[str(step)]
            line = start.start_mark.line + 1
    return line


class _MistakeError(Exception):
    def __init__(self, place: Any, words: str) -> None:
        super().__init__(words)
        self.line: int = place.start_mark.line + 1


def _check_size(text: str) -> None:
    """Refuse a file that is too deep or too large with its aliases, before anything is built."""
    values = documents = 0
    anchored: dict[str | None, tuple[int, int]] = {}  # How many values, and how deep.
    opened: list[tuple[str | None, int]] = []
    reached = [0]  # The greatest depth so far within each open list or mapping.
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            reached.append(len(opened))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, before), depth = opened.pop(), reached.pop()
            anchored[anchor] = values - before, depth - len(opened)
            reached[-1] = max(reached[-1], depth)
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise _MistakeError(event, "this alias stands for what holds it. Remove it.")
            size, depth = anchored.get(event.anchor, (1, 0))
            values += size
            reached[-1] = max(reached[-1], len(opened) + depth)
        elif isinstance(event, yaml.ScalarEvent):
            # An alias can repeat a long text as well as a long list.
            anchored[event.anchor] = 1 + len(event.value) // 100, 0
            values += 1
        elif isinstance(event, yaml.DocumentStartEvent) and (documents := documents + 1) > 1:
            raise _MistakeError(
                event, "a second document begins. Remove the --- or split the file."
            )
        if reached[-1] > DEEPEST_NESTING:
            raise _MistakeError(event, TOO_DEEP)
        if values > MOST_YAML_VALUES:
            words = f"with its aliases written out, the file passes {MOST_YAML_VALUES:,} values."
            raise _MistakeError(event, f"{words} Shorten it.")


def _explain(error: yaml.MarkedYAMLError, text: str) -> str:
    lines = text.split("\n")
    marks = (mark for mark in (error.problem_mark, error.context_mark) if mark)
    rows = [min(mark.line, len(lines) - 1) for mark in marks] or [0]
    if "nesting depth" in str(error.problem):  # libyaml may reach its own limit first.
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


def _lacks_colon(key: yaml.Node, value: yaml.Node) -> bool:
    is_adjacent = value.start_mark.index == key.end_mark.index
    return value.tag == _NULL and (is_adjacent or bool(re.search(r"^\d+$|:", str(key.value))))


class _Loader(SafeLoader):
    def resolve(self, kind: type[yaml.Node], value: str, implicit: Any) -> str:
        tag: str = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        is_bare = kind is yaml.ScalarNode and implicit[0]
        return _BARE if is_bare and tag not in (_NULL, _MERGE) else tag

    def construct_bare(self, node: yaml.ScalarNode) -> str:
        if _OPEN_CURLY_QUOTE.fullmatch(node.value):
            raise _MistakeError(node, 'YAML does not know curly quotes. Use straight ones (").')
        quoted = _IN_CURLY_QUOTES.fullmatch(node.value)
        return quoted[0][1:-1] if quoted else _BareText(node.value)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            # PyYAML would keep the last of a repeated key, and read {a: 0,5} as {a: 0, 5: null}.
            if isinstance(key, yaml.ScalarNode) and key.tag != _MERGE:
                if key.value in seen:
                    raise _MistakeError(key, f"the key {key.value!r} is given twice. Keep one.")
                seen.add(key.value)
            if node.flow_style and not value.value and _lacks_colon(key, value):
                raise _MistakeError(
                    key,
                    "an entry between { and } has no value. Put a space after each colon, write "
                    "0.5 for 0,5, and put text that holds a comma in quotes.",
                )
        return super().construct_mapping(node, deep)


_Loader.add_constructor(_BARE, _Loader.construct_bare)
