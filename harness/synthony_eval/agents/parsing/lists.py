"""Finds the lists of names in a reply: in brackets, on lines of their own, or in a sentence.

json-repair cannot stand in for the bracket scanner. Given two rankings or a repeated key, it
silently keeps the last, where we must see both. It also gives no positions, and it recurses.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Literal

from synthony_eval.agents.parsing.entries import (
    NUMBERING,
    STRING,
    ListItem,
    NameMatcher,
    read_fields,
    read_words,
    squash,
    unquote,
)

_ELEMENT = re.compile(
    r"<(li|item|entry|synthesizer|candidate|name)\b([^<>]{0,200}?)(?:/>|>(.{0,400}?)</\1>)",
    re.IGNORECASE | re.DOTALL,
)
_WRAPPER = re.compile(r"</?(?:ranking|answer|ol|ul|li|br|p)\b[^<>]{0,40}>", re.IGNORECASE)
_LATEX = re.compile(r"\\(?:text\w{0,2}|mathrm)\{([^{}]{0,200})\}")
_TABLE = re.compile(r"(?:^[^\n|]*+\|.*+\n?){2,}", re.MULTILINE)
_MEDALS = "\U0001f947\U0001f948\U0001f949"
_MEDAL = re.compile(rf"(?:[-*\u2022] )?([{_MEDALS}]) ?")
_PODIUM = re.compile(r".*+\n++\W{0,4}?".join(_MEDALS) + r".*+\n++([-*\u2022] )?+(?!\W*\d)")

_OPENING = re.compile(r"[\[{]")
_TOKEN = re.compile(
    rf"""(?P<stop>```|\n[ \t]*+\n(?=[^\s"'\[\]{{}},]))|{STRING}|\([^()\n]{{0,200}}+\)"""
    r"|(?P<comment>//[^\n]*+|\# [^\n]*+|/\*[^*]{0,200}+\*/)|(?P<mark>[\[\]{},\uff0c\u3001])",
    re.DOTALL,
)
_KEY = re.compile(r"(\w+)\W?\s*:\s*$")
_RANKING_KEY = re.compile(r"(final|my|synthesizers?)?(rankings?|ranked\w*|order|answer)")
_PLACEHOLDER = re.compile(r"\.\.\.|\u2026|^<|\bnames?\d*\b", re.IGNORECASE)
_DEEPEST_LIST = 6

# An indented `key: value` belongs to the bullet above it, as in YAML.
_LINE = re.compile(
    r"^(?P<indent>[ \t>]*+)(?P<mark>#++ |(?P<bullet>[-*+\u2022] ++))?"
    r"(?P<body>.++(?(bullet)(?:\n(?P=indent) ++\w++:.*+)*+))",
    re.MULTILINE,
)
_SEPARATOR = (
    r"(?:[ *_`\"']*+(?:[,;\uff0c\u3001\u060c\uff1b\u061b]\n?|[-=]?>|[\uff1e\u2192\u227b]|\\succ"
    r"|(?:and|then|followed by|finally|lastly|next)\b))++[ *_`\"']*+"
)
_UNKNOWN_NAME = re.compile(r"\b[A-Z][\w-]*+")
_GAP = re.compile(rf"{_SEPARATOR}(?:{_UNKNOWN_NAME.pattern}{_SEPARATOR})*+")


@dataclass(frozen=True)
class Listing:
    """A list in a reply. For one in brackets, `start` and `end` are those of the outermost pair."""

    start: int
    end: int
    items: Sequence[ListItem]
    form: Literal["keyed", "brackets", "lines", "sentence"]
    """`keyed` is the value of a key such as "ranking"."""
    inner: tuple[int, int] | None = None
    """Where its own brackets are."""

    def beside(self, text: str) -> str:
        """Return what else its outermost brackets hold, such as a reason."""
        start, end = self.inner or (self.start, self.end)
        return text[self.start : start] + text[end : self.end]

    @cached_property
    def has_places(self) -> bool:
        # Markdown lets every item be numbered 1.
        places = {item.place for item in self.items}
        return None not in places and len(places) > 1

    @cached_property
    def has_words(self) -> bool:
        return not all(item.is_bare for item in self.items)

    @cached_property
    def ordered(self) -> list[ListItem]:
        """Its items by their places, or else as they were written."""
        return sorted(self.items, key=lambda item: (item.place or 0) if self.has_places else 0)

    @cached_property
    def order(self) -> tuple[str, ...]:
        return tuple(item.name for item in self.ordered)


def as_plain_text(text: str, names: NameMatcher) -> str:
    """Return a reply with its tags, tables, medals and LaTeX rewritten as plain lists."""
    text = text.replace("\r\n", "\n").replace("\ufe0f\u20e3", ".").replace("\U0001f51f", "10.")
    if '\\"ranking\\"' in text:  # JSON that was encoded twice.
        text = re.sub(r'"(?=\{)|(?<=\})"', "", text).replace('\\"', '"').replace("\\n", "\n")
    text = _TABLE.sub(lambda table: _as_fields(table[0], names), text)
    text = _WRAPPER.sub("\n", _ELEMENT.sub(_as_bullet, _LATEX.sub(r"\1", text)))
    # Where the rest of a list has no numbers, its medals become what the rest has.
    podium = _PODIUM.search(text, text.find(_MEDALS[0]), text.find(_MEDALS[0]) + 2000)
    text = _MEDAL.sub(
        lambda m: (podium[1] or "") if podium else f"{_MEDALS.index(m[1]) + 1}. ", text
    )
    return text.replace("\\boxed", "").rstrip()


def find_lists(text: str, names: NameMatcher, fewest: int) -> list[Listing]:
    """Return, in order, each list that is called a ranking or names `fewest` candidates."""
    bracketed = list(_in_brackets(text, names, fewest))
    # Blanked, so that the names in a "reason" are not read again.
    prose = list(text)
    for start, end in {(listing.start, listing.end) for listing in bracketed}:
        prose[start:end] = "\0" * (end - start)
    others = (row for find in (_on_lines, _in_sentences) for row in find("".join(prose), names))
    listings = bracketed + [other for other in others if _count(other.items, names) >= fewest]

    kept: list[Listing] = []
    for listing in sorted(listings, key=lambda listing: (listing.start, -len(listing.items))):
        # A list within another is part of what that one says about its items.
        if not kept or listing.start >= kept[-1].end or listing.form in ("keyed", "brackets"):
            kept.append(listing)
    return kept


def _count(items: Sequence[ListItem], names: NameMatcher) -> int:
    return sum(names.whole(item.name) is not None for item in items)


def _as_bullet(element: re.Match[str]) -> str:
    attributes, content = element[2].strip(), " ".join((element[3] or "").split())
    if not attributes and not re.search("<(name|rank|position|score)", content):
        return f"\n- {re.sub('<[^<>]*>', '', content)}\n"
    return f"\n- | {attributes} | {re.sub(r'</[^<>]*>|[<>]', '|', content)}\n"


def _as_fields(table: str, names: NameMatcher) -> str:
    """Rewrite each row of a Markdown table as a bullet, with each cell after its column's title."""
    rows = [line.strip().strip("|").split("|") for line in table.split("\n") if line.strip(" |:-")]
    titles = rows.pop(0)[:20] if rows and not any(map(names.item, rows[0])) else []
    if not any(names.item(cell) for row in rows for cell in row):
        return table
    titles = [title.strip()[:40] or "#" for title in titles] or ["#", *["cell"] * 19]
    cells = (zip(titles, row, strict=False) for row in rows)
    return "".join(f"- | {' | '.join(map(': '.join, row))}\n" for row in cells)


@dataclass
class _Brackets:
    """An array or an object, and where each of its entries begins and ends."""

    key: str
    cuts: list[int]


def _in_brackets(text: str, names: NameMatcher, fewest: int) -> Iterator[Listing]:
    """Yield the lists in JSON and its near relations: any quotes or none, comments, no end."""
    end = 0
    while opening := _OPENING.search(text, end):
        groups, source = _scan(text, start := opening.start())
        end, listings = start + len(source), []
        for group in groups:
            is_keyed = bool(_RANKING_KEY.fullmatch(squash(group.key)))
            items = _items_of(group, source, names, is_keyed=is_keyed)
            known = _count(items, names)
            # A template such as {"ranking": ["<name>", ...]} is no attempt.
            is_template = not known and any(_PLACEHOLDER.search(item.name) for item in items)
            if (is_keyed and not is_template) or known >= fewest:
                inner = start + group.cuts[0], start + group.cuts[-1]
                listings.append(
                    Listing(start, end, items, "keyed" if is_keyed else "brackets", inner)
                )
        # Beside a "ranking", other lists in the same object are notes.
        yield from [listing for listing in listings if listing.form == "keyed"] or listings


def _scan(text: str, start: int) -> tuple[list[_Brackets], str]:
    """Return the brackets that open at `start` and those inside, and their text without comments.

    It takes one pass with a stack, so that neither length nor depth can make it slow.
    """
    stack: list[_Brackets] = []
    groups, pieces, copied, end = [], [], start, len(text)
    for token in _TOKEN.finditer(text, start):
        position = token.start() - start
        if token["stop"]:
            end = token.start()
            break
        if token["comment"]:
            pieces += [text[copied : token.start()], " " * len(token[0])]
            copied = token.end()
        elif token["mark"] in ("[", "{"):
            key = _KEY.search(text[max(start, token.start() - 40) : token.start()])
            stack.append(_Brackets(key[1] if key else "", [position]))
            groups += stack[-1:] if len(stack) <= _DEEPEST_LIST else []
        elif token["mark"]:
            stack[-1].cuts.append(position)
            if token["mark"] in "]}" and stack.pop() and not stack:
                end = token.end()
                break
    for unclosed in stack:
        unclosed.cuts.append(end - start)
    return groups, "".join([*pieces, text[copied:end]])


def _items_of(
    group: _Brackets, source: str, names: NameMatcher, *, is_keyed: bool
) -> list[ListItem]:
    items = []
    for after, before in pairwise(group.cuts):
        if not (entry := source[after + 1 : before].strip()):
            continue
        is_words = unquote(entry) != entry or not re.search(r"[{\[:]", entry)
        items.append(
            read_words(unquote(entry), names)
            if is_words
            else read_fields(entry, names, is_ranking=is_keyed)
        )
    # The order of an object's keys says nothing.
    is_object = source[group.cuts[0]] == "{" and not all(item.is_bare for item in items)
    return [] if is_object and any(item.place is None for item in items) else items


@dataclass
class _OpenList:
    """A list that later lines may still add to."""

    start: int
    end: int
    items: list[ListItem] = field(default_factory=list)

    def takes(self, item: ListItem, line: re.Match[str]) -> bool:
        """Return whether a numbered line goes on with this list, maybe after other paragraphs."""
        first, last, place = (entry.place or 0 for entry in (self.items[0], self.items[-1], item))
        is_near = line.start() - self.end <= 2
        return not place == first != last and (is_near or abs(place - last) == 1)


def _on_lines(text: str, names: NameMatcher) -> Iterator[Listing]:
    """Yield the runs of lines that have the same indent and the same kind of mark."""
    lists: list[_OpenList] = []
    current: dict[tuple[int, str, bool], _OpenList] = {}
    for line in _LINE.finditer(text):
        body, mark = line["body"].strip(), (line["mark"] or "")[:1]
        is_numbered = bool(NUMBERING.match(body))
        # Halved, for numbers that are aligned on the right.
        shape = indent, *_ = min(len(line["indent"]) // 2, 10), mark, is_numbered
        is_entry = is_numbered or line["bullet"] or names.item(body)
        # Any other line that is not indented further ends a list that has no numbers.
        current = {
            key: kept
            for key, kept in current.items()
            if key[0] < indent or (key[2] and key[0] == indent) or (key == shape and is_entry)
        }
        if not is_entry:
            continue
        has_fields = body.startswith(("|", "{")) or re.search(r"\n|^(name|rank): ", body)
        item = (read_fields if has_fields and not is_numbered else read_words)(body, names)
        if shape not in current or (is_numbered and not current[shape].takes(item, line)):
            lists.append(_OpenList(line.start(), line.end()))
            current[shape] = lists[-1]
        current[shape].items.append(item)
        current[shape].end = line.end()
    return (Listing(run.start, run.end, run.items, "lines") for run in lists)


def _in_sentences(text: str, names: NameMatcher) -> Iterator[Listing]:
    """Yield names in a row: `CART > ARF`, `1) CART 2) ARF`, or "CART, then ARF"."""
    mention = (
        rf"(?P<number>(?<![\w.])\d{{1,4}}[.)] ?[*`]*+)?{names.pattern}[*`]*+"
        r"(?: ?\([^()\n]{0,200}+\))?"
    )
    rows: list[_OpenList] = []
    for match in re.finditer(mention, text):
        gap = text[rows[-1].end : match.start()] if rows else "\n"
        if _GAP.fullmatch(gap) or (match["number"] and not gap.strip(" ")):
            rows[-1].items += map(ListItem, _UNKNOWN_NAME.findall(gap))
        else:
            rows.append(_OpenList(match.start(), match.end()))
        rows[-1].items.append(read_words(match[0], names))
        rows[-1].end = match.end()
    return (Listing(row.start, row.end, row.items, "sentence") for row in rows)
