"""The lists of names in prose: numbered, bulleted, in a Markdown table, or in a sentence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from synthony_eval.parsing.lists import (
    Line,
    ListForm,
    Listing,
    all_or_none,
    heading_before,
    is_score_title,
    place_in,
    score_in,
)
from synthony_eval.parsing.names import NameMatcher, squash

_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()  # noqa: SIM905
_NUMBERED = re.compile(
    r"([ \t>]*+)(?:#++ |[-*+] )?[*_(]*+(?:(?:rank|no\.?) ?)?"
    rf"(?:#?(\d{{1,4}}+)(?:st|nd|rd|th)?|({'|'.join(_ORDINALS)})(?=[*:,]| place))(?: place)?"
    r"[*_]*+(?:[.):,](?!\d)| [-\u2013\u2014]|\s)[*_]*+\s*+",
    re.IGNORECASE,
)
_BULLET = re.compile(r"([ \t>]*+)[-*+\u2022]\s++")
_PLACE_AFTER = re.compile(
    r"(?:rank:? |#|(?=\d+(?:st|nd|rd|th)))(\d{1,4})[a-z]{0,2}[)*.]*+$", re.IGNORECASE
)
_WORD_AND_PLACE = re.compile(r"\w++: #?\d{1,4}")
_PLACE_HEADERS = ("rank", "ranking", "position", "place", "order", "no", "")
_ASIDE = re.compile(r"\([^()]{0,200}+\)")
_INLINE_NUMBER = re.compile(r"(?<![\w.])\d{1,4}+[.)](?!\d)")
_CLAUSE = re.compile(r"(?:[^.!?:]|[.!?:](?=\w))++")
_SEPARATOR = re.compile(
    r"[,;>\u2192\u227b]|[-=]>|\\succ|\b(?:and|then|followed by|finally|lastly|next)\b"
)
_OPENERS = ("so", "thus", "therefore", "hence", "overall", "actually", "wait", "ok", "sure")
_WRAPPED = re.compile(r",[ \r]{0,3}\n(?=[^\W\d])")
_LINE = re.compile(r"[^\r\n]+")


def lists_in_prose(text: str, names: NameMatcher) -> list[Listing]:
    """Return every list of names in a text, in any of the forms that this module reads."""
    text = _WRAPPED.sub(lambda wrap: ",".ljust(len(wrap[0])), text)
    lines = [line for line in _LINE.finditer(text) if not line[0].isspace()]
    finders = (_numbered, _unnumbered, _in_tables, _in_sentences)
    return [listing for find in finders for listing in find(text, lines, names)]


@dataclass
class _OpenList:
    """A list that later lines may still add to."""

    start: int
    indent: int
    end: int = 0
    items: list[str] = field(default_factory=list)
    places: list[float] = field(default_factory=list)
    scores: list[float | None] = field(default_factory=list)
    described: bool = False

    def add(self, line: Line, body: str, names: NameMatcher) -> None:
        self.items.append(names.item(body, sentence=True) or body.strip(" *`"))
        self.described |= len(body.split(maxsplit=3)) > 3 or ":" in body
        self.end = line.end()
        self.scores.append(score_in(body))

    def close(self, text: str, form: ListForm) -> Listing:
        # Markdown lets every item be numbered 1.
        is_numbered = len(self.places) == len(self.items) and len(set(self.places)) > 1
        heading = heading_before(text, self.start)
        places = self.places if is_numbered else None
        scores = all_or_none(self.scores)
        return Listing(
            self.start, self.end, form, self.items, places, heading, self.described, scores
        )


def _numbered(text: str, lines: Sequence[Line], names: NameMatcher) -> Iterator[Listing]:
    """Yield numbered lists, which may have paragraphs and other lists between their items."""
    stack: list[_OpenList] = []
    for line in lines:
        if not (marker := _NUMBERED.match(line[0])):
            continue
        indent = len(marker[1])
        place = int(marker[2]) if marker[2] else _ORDINALS.index(marker[3].casefold()) + 1
        # One column of slack, for numbers that are aligned on the right.
        while stack and stack[-1].indent > indent + 1:
            yield stack.pop().close(text, "numbered")
        if stack and stack[-1].indent >= indent - 1 and not _continues(stack[-1], place, line):
            yield stack.pop().close(text, "numbered")
        if not stack or stack[-1].indent < indent - 1:
            stack.append(_OpenList(line.start(), indent))
        stack[-1].add(line, line[0][marker.end() :], names)
        stack[-1].places.append(place)
    yield from (open_list.close(text, "numbered") for open_list in stack)


def _continues(current: _OpenList, place: int, line: Line) -> bool:
    first, last = current.places[0], current.places[-1]
    if place == first != last:
        return False
    return abs(place - last) == 1 or line.start() - current.end <= 2


def _unnumbered(text: str, lines: Sequence[Line], names: NameMatcher) -> Iterator[Listing]:
    """Yield lists of bullets, or of one name to a line."""
    lists: list[_OpenList] = []
    current, bulleted = None, False
    for line in lines:
        bullet = _BULLET.match(line[0])
        body = line[0][bullet.end() :] if bullet else line[0].strip()
        indent = len(bullet[1]) if bullet else len(line[0]) - len(line[0].lstrip())
        name = names.item(body)
        if current and bulleted and indent > current.indent and not name:
            continue
        adjacent = current is not None and text.count("\n", current.end, line.start()) == 1
        is_word = (adjacent and body.isalnum()) or _WORD_AND_PLACE.fullmatch(body)
        in_a_row = name and "," in body and names.item(body.split(",", 2)[1])
        if not (bullet or name or is_word) or in_a_row or _NUMBERED.match(line[0]):
            current = None
            continue
        if current is None or bulleted != bool(bullet) or indent != current.indent:
            lists.append(current := _OpenList(line.start(), indent))
            bulleted = bool(bullet)
        current.add(line, body, names)
        if place := _PLACE_AFTER.search(body[-20:]):
            current.places.append(int(place[1]))
    for open_list in lists:
        counts_from_one = (
            len(open_list.places) == len(open_list.items) and min(open_list.places) == 1
        )
        yield open_list.close(
            text, "numbered" if counts_from_one else "aside" if open_list.described else "plain"
        )


def _in_tables(text: str, lines: Sequence[Line], names: NameMatcher) -> Iterator[Listing]:
    """Yield the column of names in each Markdown table."""
    for is_table, group in groupby(lines, key=lambda line: "|" in line[0]):
        rows = [line for line in group if line[0].strip(" |:-")]
        if not is_table or not rows:
            continue
        cells = [row[0].strip().strip("|").split("|") for row in rows]
        has_header = not any(map(names.item, cells[0]))
        header, body = (cells[0], cells[1:]) if has_header else ([""], cells)
        columns = list(zip(*body, strict=False))
        if not columns:
            continue
        named = max(columns, key=lambda column: sum(bool(names.item(cell)) for cell in column))
        items = [names.item(cell) or cell.strip() for cell in named]
        places = scores = None
        titled = list(zip(header, columns, strict=False))
        for title, column in titled:
            if squash(title) in _PLACE_HEADERS or squash(title).endswith("rank"):
                places = all_or_none(map(place_in, column)) or places
        for title, column in titled:
            if is_score_title(title) or not places:
                scores = all_or_none(map(score_in, column)) or scores
        form: ListForm = "numbered" if places else "plain" if len(columns) == 1 else "aside"
        start, end, described = rows[0].start(), rows[-1].end(), len(columns) > 1 + bool(places)
        heading = heading_before(text, start)
        yield Listing(start, end, form, items, places, heading, described, scores)


def _in_sentences(text: str, lines: Sequence[Line], names: NameMatcher) -> Iterator[Listing]:
    """Yield names in a row: `CART > ARF`, `1) CART 2) ARF`, or "CART, then ARF"."""
    for line in lines:
        # Each character keeps its position, so that a clause can be matches in the text again.
        flat = _ASIDE.sub(lambda aside: " " * len(aside[0]), line[0])
        numbers = [float(number[:-1]) for number in _INLINE_NUMBER.findall(flat)]
        flat = _INLINE_NUMBER.sub(lambda number: ",".ljust(len(number[0])), flat)
        for clause in _CLAUSE.finditer(flat):
            if listing := _in_a_clause(text, line.start(), clause, numbers, names):
                yield listing


def _in_a_clause(
    text: str, offset: int, clause: re.Match[str], numbers: list[float], names: NameMatcher
) -> Listing | None:
    pieces = [piece.strip() for piece in _SEPARATOR.split(clause[0]) if squash(piece)]
    if len(pieces) < 2:
        return None
    matches = [names.whole(piece) or names.only_mention(piece) for piece in pieces]
    known = [index for index, name in enumerate(matches) if name]
    if len(known) < 2:
        return None
    first, last = _widened(known[0], known[-1], pieces)
    # Only the ends may be phrases: "CART beats it, ARF is worse, AIM is best" is no order.
    inner = [names.item(piece) or piece for piece in pieces[first + 1 : last]]
    items = [matches[first] or pieces[first], *inner, matches[last] or pieces[last]]
    places = numbers if len(numbers) == len(items) else None

    opens_the_line = not (first or squash(clause.string[:200][: clause.start()]))
    is_alone = opens_the_line and " " not in pieces[0].strip("* ")
    form: ListForm = "plain" if is_alone or places or re.search("[>\u2192]", clause[0]) else "aside"
    if last + 1 < len(pieces) or _before_name(pieces[last], names) is None:
        form = "mention"

    start, end = offset + clause.start(), offset + clause.end()
    lead = _before_name(pieces[first], names)
    words = [heading_before(text, start), *pieces[:first], pieces[first] if lead is None else lead]
    heading = " ".join(words).strip()[-300:]
    asides = map(score_in, _ASIDE.findall(text, start, end))
    figures = [figure for figure in asides if figure is not None]
    scores = figures if len(figures) == len(items) else None
    return Listing(start, end, form, items, places, heading, scores=scores)


def _widened(first: int, last: int, pieces: Sequence[str]) -> tuple[int, int]:
    """Widen a row of names over single words at its ends, which are most likely unknown names."""
    while first and " " not in pieces[first - 1] and squash(pieces[first - 1]) not in _OPENERS:
        first -= 1
    while last + 1 < len(pieces) and " " not in pieces[last + 1]:
        last += 1
    return first, last


def _before_name(piece: str, names: NameMatcher) -> str | None:
    """Return the words before the name that a piece ends on, or None if it ends on other words."""
    words = piece.split()
    sizes = (size for size in (3, 2, 1) if names.whole(" ".join(words[-size:])))
    size = next(sizes, 1 if len(words) == 1 else 0)
    return " ".join(words[:-size]) if size else None
