"""The lists of names in JSON and its near relations: any quotes or none, comments, missing ends.

json-repair cannot stand in for the small parser here. Given two rankings or a repeated key, it
silently keeps the last, where we must see both. It also gives no positions, and it recurses.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from synthony_eval.parsing.lists import (
    Listing,
    all_or_none,
    heading_before,
    is_score_title,
    place_in,
    score_in,
)
from synthony_eval.parsing.names import NameMatcher, squash

_TOKEN = re.compile(
    r"""(?P<stop>```|\n[ \t\r]*+\n(?=[^\s"'\[\]{},]))
    |(?P<skip>[^\S\n]++|\n|//[^\n]*+|\#[ ][^\n]*+|/\*[^*]{0,200}+\*/)
    |(?P<open>[\[{])|(?P<close>[\]}])|(?P<comma>,)|(?P<colon>:)
    |(?P<quoted>"(?:[^"\\]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|\u201c[^\u201c\u201d\n]*+\u201d)
    |(?P<bare>(?:\([^()\n]{0,200}+\)|[^\[\]{},:\n`]|`(?!``))++)""",
    re.VERBOSE | re.DOTALL,
)
_OPENING = re.compile(r"[\[{]")
_RANKING_KEY = re.compile(r"(final|my|synthesizers?)?(rankings?|ranked\w*|order|answer)")
_NAME_KEYS = ("name", "synthesizer", "method", "model", "candidate")
_PLACE_KEYS = ("rank", "position", "place", "ranking", "order")
_REASON_KEYS = ("reason", "reasoning", "rationale", "explanation", "justification")
_NUMBERED = re.compile(r"(\d{1,4})[.)]")
_SEPARATOR = re.compile(r"[,;>\n\u2192]")


@dataclass(frozen=True)
class JsonBlock:
    """An outermost pair of brackets that holds at least one list."""

    start: int
    end: int
    listings: list[Listing]
    reason: str | None


@dataclass
class _Group:
    """An array or an object, with the key that it stands under and its own entries."""

    start: int
    is_object: bool
    key: str
    end: int = 0
    entries: list[tuple[str, "str | _Group"]] = field(default_factory=list)

    @property
    def texts(self) -> list[str]:
        return [value for _, value in self.entries if isinstance(value, str)]

    @property
    def is_flat(self) -> bool:
        return len(self.texts) == len(self.entries)

    def text_of(self, keys: tuple[str, ...]) -> str | None:
        values = (value for key, value in self.entries if squash(key) in keys)
        return next((value for value in values if isinstance(value, str)), None)


def json_blocks(text: str, names: NameMatcher, *, nested: bool = False) -> Iterator[JsonBlock]:
    """Yield each outermost pair of brackets that holds a list of names."""
    position = since = 0
    while opening := _OPENING.search(text, position):
        groups = _parse(text, opening.start())
        start, position = groups[-1].start, groups[-1].end
        heading = heading_before(text, start, since)
        listings: list[Listing] = []
        for group in groups:
            listings += _in_strings(group, names, heading, nested=nested)
            listings += filter(None, [_as_listing(group, names, heading)])
        # Beside a "ranking", other lists in the same object are notes.
        if listings := [listing for listing in listings if listing.form == "keyed"] or listings:
            reasons = (group.text_of(_REASON_KEYS) for group in groups if not _is_row(group))
            listings = [replace(listing, start=start, end=position) for listing in listings]
            since = position
            yield JsonBlock(start, position, listings, next(filter(None, reasons), None))


def _parse(text: str, start: int) -> list[_Group]:
    """Return the group that opens at `start` and all inside it, in the order in which they close.

    It takes one pass with a stack, so that neither length nor depth can make it slow.
    """
    stack: list[_Group] = []
    closed: list[_Group] = []
    key, previous, end = "", "", len(text)
    for token in _TOKEN.finditer(text, start):
        kind = token.lastgroup or ""
        if kind == "stop":
            end = token.start()
            break
        if kind == "open":
            group = _Group(token.start(), token[0] == "{", key)
            if stack:
                stack[-1].entries.append((key, group))
            stack.append(group)
        elif kind == "close":
            stack[-1].end = token.end()
            closed.append(stack.pop())
            if not stack:
                return closed
        elif kind in ("quoted", "bare"):
            value = _unquote(token[0]) if kind == "quoted" else token[0].strip()
            stack[-1].entries.append((key, value))
        elif kind == "colon" and previous in ("quoted", "bare"):
            key, previous = str(stack[-1].entries.pop()[1]), kind
            continue
        if kind != "skip":
            key, previous = "", kind
    for group in stack:
        group.end = end
    return closed + stack[::-1]


def _unquote(token: str) -> str:
    try:
        return str(json.loads(token, strict=False)) if "\\" in token else token[1:-1]
    except ValueError:
        return token[1:-1]


def _is_row(group: _Group) -> bool:
    """Return whether this is one entry of a list, such as {"rank": 1, "name": "CART"}."""
    return group.is_object and not group.key and group.is_flat and bool(group.text_of(_NAME_KEYS))


def _in_strings(
    group: _Group, names: NameMatcher, heading: str, *, nested: bool
) -> Iterator[Listing]:
    """Yield the lists inside strings: JSON within JSON, or `"ranking": "CART, ARF"`."""
    for key, value in group.entries:
        if isinstance(value, _Group):
            continue
        if not nested and '"ranking"' in value and squash(key) not in _REASON_KEYS:
            for block in json_blocks(value, names, nested=True):
                yield from (replace(inner, heading=heading) for inner in block.listings)
        elif squash(key) == "ranking" and place_in(value) is None:
            parts = [part.strip() for part in _SEPARATOR.split(value) if part.strip(" -")]
            items = [names.item(part) or part for part in parts]
            yield Listing(group.start, group.end, "keyed", items, heading=heading)


def _as_listing(group: _Group, names: NameMatcher, heading: str) -> Listing | None:
    if not group.key and len(group.entries) < 2:
        return None
    rows = [_row(key, value, names) for key, value in group.entries]
    items, places = [name for name, _ in rows], all_or_none(place for _, place in rows)
    keys = [key for key, _ in group.entries]
    if group.is_object and any(keys) and not places:
        # The order of an object's keys says nothing, so such a "ranking" names no order.
        is_answer = squash(group.key) == "ranking" and not any("ranking" in key for key in keys)
        return Listing(group.start, group.end, "keyed", [], heading=heading) if is_answer else None

    keyed = bool(_RANKING_KEY.fullmatch(squash(group.key)))
    if not keyed and sum(names.whole(item) is not None for item in items) < 2:
        return None
    figures = [_score(value) for _, value in group.entries]
    if not keyed and group.is_flat and any(figure is not None for figure in figures):
        places = None  # Only a key such as "ranking" makes the 10 in {"CART": 10} a place.
    scores = None if figures == places else all_or_none(figures)
    if keyed:
        return Listing(group.start, group.end, "keyed", items, places, heading, scores=scores)
    heading = f"{heading} {group.key}".replace("_", " ").strip()
    return Listing(group.start, group.end, "array", items, places, heading, scores=scores)


def _row(key: str, value: str | _Group, names: NameMatcher) -> tuple[str, float | None]:
    """Return an entry's name and place, from `"CART"`, `"1": "CART"`, `"CART": 1` or an object."""
    if isinstance(value, str):
        cells, place = [key, value], place_in(key) or place_in(value)
        if numbered := _NUMBERED.match(value) if place is None else None:
            cells, place = [value[numbered.end() :].strip()], float(numbered[1])
    else:
        texts, named = value.texts, value.text_of(_NAME_KEYS)
        cells = [named] if named else [key, *texts, *(key for key, _ in value.entries)]
        place = place_in(key) or place_in(value.text_of(_PLACE_KEYS) or "")
        if not value.is_object and sum(names.whole(cell) is not None for cell in texts) > 1:
            return " = ".join(texts[:10]), place
    known = (names.item(cell) for cell in cells if cell)
    written = (cell for cell in cells if cell and place_in(cell) is None)
    return next(filter(None, known), None) or next(written, cells[-1]), place


def _score(value: str | _Group) -> float | None:
    if isinstance(value, str):
        return score_in(value)
    cells = [
        cell
        for key, cell in value.entries
        if isinstance(cell, str) and (not value.is_object or is_score_title(key))
    ]
    return score_in(cells[-1]) if cells else None
