"""Names in a row: `CART > ARF > AIM`, `1) CART 2) ARF`, or "CART, then ARF, and finally AIM"."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from synthony_eval.parsing.lists import (
    Form,
    Line,
    Listing,
    heading_before,
    is_score,
    of_all,
    place_in,
    score_in,
)
from synthony_eval.parsing.names import Names, squash

# MERGED Lists with an item to a line: numbered, bulleted or bare.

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


@dataclass
class _Open:
    """A list that later lines may still add to."""

    start: int
    indent: int
    end: int = 0
    items: list[str] = field(default_factory=list)
    places: list[float] = field(default_factory=list)
    scores: list[float | None] = field(default_factory=list)
    described: bool = False

    def add(self, line: Line, body: str, names: Names) -> None:
        self.items.append(names.item(body, sentence=True) or body.strip(" *`"))
        self.described |= len(body.split(maxsplit=3)) > 3 or ":" in body
        self.end = line.end()
        self.scores.append(score_in(body))

    def close(self, text: str, form: Form) -> Listing:
        # Markdown lets every item be numbered 1.
        is_numbered = len(self.places) == len(self.items) and len(set(self.places)) > 1
        heading = heading_before(text, self.start)
        places = self.places if is_numbered else None
        scores = of_all(self.scores)
        return Listing(
            self.start, self.end, form, self.items, places, heading, self.described, scores
        )


def numbered(text: str, lines: Sequence[Line], names: Names) -> Iterator[Listing]:
    """Numbered items, which may have paragraphs and lists of their own between them."""
    stack: list[_Open] = []
    for line in lines:
        if not (marker := _NUMBERED.match(line[0])):
            continue
        indent = len(marker[1])
        place = int(marker[2]) if marker[2] else _ORDINALS.index(marker[3].casefold()) + 1
        # One column of slack, for numbers that are aligned on the right.
        while stack and stack[-1].indent > indent + 1:
            yield stack.pop().close(text, "numbered")
        if stack and stack[-1].indent >= indent - 1 and not _goes_on(stack[-1], place, line):
            yield stack.pop().close(text, "numbered")
        if not stack or stack[-1].indent < indent - 1:
            stack.append(_Open(line.start(), indent))
        stack[-1].add(line, line[0][marker.end() :], names)
        stack[-1].places.append(place)
    yield from (each.close(text, "numbered") for each in stack)


def _goes_on(current: _Open, place: int, line: Line) -> bool:
    first, last = current.places[0], current.places[-1]
    if place == first != last:
        return False
    return abs(place - last) == 1 or line.start() - current.end <= 2


def unnumbered(text: str, lines: Sequence[Line], names: Names) -> Iterator[Listing]:
    """Bullets, or one name to a line."""
    found: list[_Open] = []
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
            found.append(current := _Open(line.start(), indent))
            bulleted = bool(bullet)
        current.add(line, body, names)
        if place := _PLACE_AFTER.search(body[-20:]):
            current.places.append(int(place[1]))
    for each in found:
        counts_from_one = len(each.places) == len(each.items) and min(each.places) == 1
        yield each.close(
            text, "numbered" if counts_from_one else "aside" if each.described else "plain"
        )


# MERGED Lists in Markdown tables.

_PLACE_HEADERS = ("rank", "ranking", "position", "place", "order", "no", "")


def in_tables(text: str, lines: Sequence[Line], names: Names) -> Iterator[Listing]:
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
                places = of_all(map(place_in, column)) or places
        for title, column in titled:
            if is_score(title) or not places:
                scores = of_all(map(score_in, column)) or scores
        form: Form = "numbered" if places else "plain" if len(columns) == 1 else "aside"
        start, end, described = rows[0].start(), rows[-1].end(), len(columns) > 1 + bool(places)
        heading = heading_before(text, start)
        yield Listing(start, end, form, items, places, heading, described, scores)


_ASIDE = re.compile(r"\([^()]{0,200}+\)")
_INLINE_NUMBER = re.compile(r"(?<![\w.])\d{1,4}+[.)](?!\d)")
_CLAUSE = re.compile(r"(?:[^.!?:]|[.!?:](?=\w))++")
_SEPARATOR = re.compile(
    r"[,;>\u2192\u227b]|[-=]>|\\succ|\b(?:and|then|followed by|finally|lastly|next)\b"
)
_OPENERS = ("so", "thus", "therefore", "hence", "overall", "actually", "wait", "ok", "sure")


def in_sentences(text: str, lines: Sequence[Line], names: Names) -> Iterator[Listing]:
    for line in lines:
        # Each character keeps its position, so that a clause can be found in the text again.
        flat = _ASIDE.sub(lambda aside: " " * len(aside[0]), line[0])
        numbers = [float(number[:-1]) for number in _INLINE_NUMBER.findall(flat)]
        flat = _INLINE_NUMBER.sub(lambda number: ",".ljust(len(number[0])), flat)
        for clause in _CLAUSE.finditer(flat):
            if listing := _in_a_clause(text, line.start(), clause, numbers, names):
                yield listing


def _in_a_clause(
    text: str, offset: int, clause: re.Match[str], numbers: list[float], names: Names
) -> Listing | None:
    pieces = [piece.strip() for piece in _SEPARATOR.split(clause[0]) if squash(piece)]
    if len(pieces) < 2:
        return None
    found = [names.whole(piece) or names.only_mention(piece) for piece in pieces]
    known = [index for index, name in enumerate(found) if name]
    if len(known) < 2:
        return None
    first, last = _widened(known[0], known[-1], pieces)
    # Only the ends may be phrases: "CART beats it, ARF is worse, AIM is best" is no order.
    inner = [names.item(piece) or piece for piece in pieces[first + 1 : last]]
    items = [found[first] or pieces[first], *inner, found[last] or pieces[last]]
    places = numbers if len(numbers) == len(items) else None

    opens_the_line = not (first or squash(clause.string[:200][: clause.start()]))
    is_alone = opens_the_line and " " not in pieces[0].strip("* ")
    form: Form = "plain" if is_alone or places or re.search("[>\u2192]", clause[0]) else "aside"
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
    """A single word at either end stands where a name should; more words are the sentence."""
    while first and " " not in pieces[first - 1] and squash(pieces[first - 1]) not in _OPENERS:
        first -= 1
    while last + 1 < len(pieces) and " " not in pieces[last + 1]:
        last += 1
    return first, last


def _before_name(piece: str, names: Names) -> str | None:
    """The words before the name that a piece ends on, or None if it ends on other words."""
    words = piece.split()
    sizes = (size for size in (3, 2, 1) if names.whole(" ".join(words[-size:])))
    size = next(sizes, 1 if len(words) == 1 else 0)
    return " ".join(words[:-size]) if size else None
