"""The orders of candidates that a text holds, found from its layout and its numbers alone.

No word of any language is interpreted. An order whose meaning could rest on words, such as one
with a tag on some of its items, is found but is marked as unclear.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

_CHINESE = "一二三四五六七八九"
# The letters in "2nd" or "2e" belong to the number.
_NUMBER = re.compile(
    rf"(\d++(?:\.\d++)?)(?:[a-zº]{{1,2}}\b)?|([{_CHINESE}]?十[{_CHINESE}]?|[{_CHINESE}①-⑳])"
)
_LEADING_NUMBER = re.compile(rf"(?:{_NUMBER.pattern})\W*+$")
_LETTER = re.compile(r"[^\W\d_]")
_WORD = re.compile(r"[^\W\d_]++")
_PUNCTUATION = re.compile(r"[\s,.;\"'\[\]{}\u201c\u201d\u3001\u3002\uff0c\u060c\ufe0f\u20e3]")
_RATING = re.compile(r"\*{3,}|\+{2,}|[\u2190-\u2bff\U0001f300-\U0001faff]")
_SEPARATORS = ">\uff1e\u2192\u27f6\u21d2\u227b|+`"
_TIE_OR_LESS = re.compile(r"<(?![/a-z])|=(?!>)|[\[\]~\u2248\u2264\u227a\u2190\uff1c]")
# The key that the prompt asks for, and its stem, are the only words that are looked for.
_RANKING_KEY = re.compile(r"ranking\W{1,20}\[\W{0,20}$")
_FIELD_NAME = re.compile(r"[^\W\d][\"']:")
_RANK_LABEL = re.compile(r"\brank\b|#", re.IGNORECASE)

_WRAPPED_LINE = re.compile(r",[ \t]*+\n\s*+|\n ++(?=\w++: )")
_RECORD_BORDER = re.compile(
    r"\{(?=\s*+[\"'])|\}\s*+\]|\](?=, ?\"\w++\":)|</\w++>|<(?!rank>)\w++ ?/?>"
)
_PROSE_LINE = re.compile(r"\n(?:[^\W\d]|[#`]|\*\*)")
_SENTENCE_END = re.compile(r"\n|(?<![\d\"'])(?:[.!?:](?!\s?\d)\s|[\u3002\uff1a])")
_ASIDE = re.compile(r"[(\uff08][^()\uff08\uff09]*+[)\uff09]")
_CONJUNCTION = re.compile(r"[\s,*`\"]*+(?:[^\W\d]++ ?){1,2}[*`\"]*+")
_SHORTEST_DESCRIPTION = 12
"""In letters. Anything shorter beside a name may be a tag, such as "worst"."""


class CandidateNames:
    """Finds the candidates' names, in any case and spacing. A near miss is never guessed at."""

    def __init__(self, candidates: frozenset[str]) -> None:
        self._names = sorted(candidates, key=lambda name: (-len(name), name))
        letters = (re.sub("[ _-]", "", name) or name for name in self._names)
        spellings = "|".join(f"({'[ _-]?'.join(map(re.escape, name))})" for name in letters)
        self.pattern = re.compile(rf"(?<![A-Za-z0-9])(?i:{spellings})s?(?!-?[A-Za-z0-9])")

    def of(self, mention: re.Match[str]) -> str:
        """Return the candidate that a match of `pattern` names."""
        return (
            mention[0] if mention[0] in self._names else self._names[(mention.lastindex or 1) - 1]
        )

    def all_in(self, text: str) -> bool:
        """Return whether a text mentions every candidate."""
        return len(set(map(self.of, self.pattern.finditer(text)))) == len(self._names)

    def spelt(self, text: str) -> str:
        """Return the candidate that the whole text names, or else the text."""
        mention = self.pattern.fullmatch(text.strip(" \n*_`\"'.,"))
        return self.of(mention) if mention and text not in self._names else text


candidate_names = lru_cache(maxsize=32)(CandidateNames)


@dataclass(frozen=True)
class WrittenOrder:
    """A list in a text that names more than half of the candidates."""

    names: tuple[str, ...]
    """By their stated places, or else as written. A name may be repeated or left out."""
    is_clear: bool
    """It has at most one set of numbers, which are places, and no marks that differ by item."""
    start: int
    end: int


def find_orders(text: str, shown: Sequence[str]) -> list[WrittenOrder]:
    """Return the orders in a text, first to last. `shown` is the candidates in the order shown."""
    names = candidate_names(frozenset(shown))
    # Each item of JSON, YAML or XML gets one line, like an item of a Markdown list.
    text = _WRAPPED_LINE.sub(", ", text.replace("\r", "").replace("\U0001f51f", "10"))
    text = _RECORD_BORDER.sub("\n", text)
    mentions = list(names.pattern.finditer(text))
    found = [
        read(run, names, tuple(shown))
        for runs, read in ((_line_runs(mentions, names), _read_lines), (_rows(mentions), _read_row))
        for run in runs
        if len(set(map(names.of, run))) > len(shown) // 2
    ]
    orders: list[WrittenOrder] = []
    for order in sorted(filter(None, found), key=lambda order: (order.start, -order.end)):
        # A list inside another is part of what that one says about its items.
        if not orders or order.start >= orders[-1].end:
            orders.append(order)
    orders = [order for order in orders if order.names]
    # Most of the names in yet another sequence may be a later order, in a layout unknown to us.
    later = [mention for mention in mentions if orders and mention.start() >= orders[-1].end]
    named = tuple(dict.fromkeys(map(names.of, later)))
    if len(named) > len(shown) // 2 and named not in (tuple(shown), orders[-1].names[: len(named)]):
        orders[-1] = replace(orders[-1], is_clear=False)
    return orders


def bare_list(text: str, shown: Sequence[str]) -> tuple[str, ...] | None:
    """Return the names in a text that holds nothing else but numbers from 1, bullets or commas."""
    names = candidate_names(frozenset(shown))
    rest = names.pattern.sub(" ", text.replace("\U0001f51f", "10"))
    for character in set(_NUMBER.sub("", rest)):
        if unicodedata.category(character)[0] in "LNS" and character not in _SEPARATORS:
            return None
    written = tuple(map(names.of, names.pattern.finditer(text)))
    if _numbers(rest) not in ([], [1] * len(written), [*range(1, len(written) + 1)]):
        return None
    # With nothing around it, the order shown is an answer too, so another order stands in for it.
    orders = find_orders(text, written[::-1] if set(written) == set(shown) else shown)
    return written if any(order.is_clear and order.names == written for order in orders) else None


def _line_runs(
    mentions: Sequence[re.Match[str]], names: CandidateNames
) -> Iterator[list[re.Match[str]]]:
    """Yield each list with one item a line, as the first mention on each of its lines."""
    runs: dict[tuple[int, str], list[re.Match[str]]] = defaultdict(list)
    previous_end = 0
    for mention in mentions:
        is_first = not previous_end or "\n" in mention.string[previous_end : mention.start()]
        previous_end = mention.end()
        if not is_first:
            continue
        before = _before(mention)
        # Halved, for numbers that are aligned on the right.
        indent = min((len(before) - len(before.lstrip())) // 2, 8)
        shape = re.sub(r"[^a0#|+\u2022-]", "", _LETTER.sub("a", _NUMBER.sub("0", before)))
        run = runs[indent, re.sub("a+", "a", shape)[:4]]
        if run and _starts_new_list(mention, run, names):
            yield run[:]
            run.clear()
        run.append(mention)
    yield from runs.values()


def _starts_new_list(
    mention: re.Match[str], run: Sequence[re.Match[str]], names: CandidateNames
) -> bool:
    first, last, number = (_numbers(_before(item))[:1] for item in (run[0], run[-1], mention))
    if number != last:
        return number == first
    span = run[-1].end(), mention.start() - len(_before(mention))
    if _PROSE_LINE.search(mention.string, *span):
        return True
    is_adjacent = mention.string.count("\n", *span) == 1
    return not is_adjacent and names.of(mention) in map(names.of, run)


def _read_lines(
    run: Sequence[re.Match[str]], names: CandidateNames, shown: tuple[str, ...]
) -> WrittenOrder:
    """Read a list with one item a line. It gets no names if it only describes the candidates."""
    text, befores = run[0].string, [_before(mention) for mention in run]
    starts = [mention.start() - len(before) for mention, before in zip(run, befores, strict=True)]
    items = [text[start:end].rstrip() for start, end in pairwise(starts)]
    # Nothing marks the end of the last item, so it gets as many lines as the one before.
    lines = items[-1].count("\n") if items else 0
    last = re.compile(rf".*(?:\n.*){{0,{lines}}}").match(text, starts[-1])
    items.append(last[0] if last else "")
    end = starts[-1] + len(items[-1])
    items = [names.pattern.sub(" ", item) for item in items]

    written = tuple(map(names.of, run))
    header = text[max(0, starts[0] - 400) : starts[0]].splitlines()[-2:]
    places = _places(items, befores, "".join(header) if "|" in items[0] else "")
    ordered = tuple(name for _, name in sorted(zip(places or (), written, strict=False)))
    is_uniform = len(set(map(_marks, items))) == 1
    is_described = _are_descriptions(items)
    if is_described and (ordered == shown or not (is_uniform or all(map(_numbers, items)))):
        return WrittenOrder((), False, run[0].start(), end)
    is_clear = places is not None and (is_uniform or is_described)
    return WrittenOrder(ordered or written, is_clear, run[0].start(), end)


def _are_descriptions(items: Sequence[str]) -> bool:
    """Return whether every item has a text of its own that is too long to be a tag or a rating."""
    words = [set(_WORD.findall(item)) for item in items]
    shared = set.intersection(*words)
    own = [item - shared for item in words] if any(item != shared for item in words) else words
    has_ratings = len({tuple(_RATING.findall(item)) for item in items}) > 1
    return not has_ratings and all(len("".join(item)) >= _SHORTEST_DESCRIPTION for item in own)


def _places(items: Sequence[str], befores: Sequence[str], header: str) -> list[float] | None:
    """Return each item's place, or None if the numbers in the items may be something else."""
    numbers = [_numbers(item) for item in items]
    ascending: list[float] = [*range(1, len(items) + 1)]
    if not any(numbers):
        return ascending
    if min(map(len, numbers)) != 1:
        return None
    places = [found[0] for found in numbers]
    leads = all(map(_numbers, befores)) and not _FIELD_NAME.search(befores[0])
    if leads and places in (ascending, [1] * len(items)):
        return ascending
    # Scores out of ten look like places, but for where they stand and what they are called.
    is_place = leads and not header and not _LETTER.search(_NUMBER.sub("", "".join(befores)))
    is_called_rank = _RANK_LABEL.search(header) or all(map(_RANK_LABEL.search, items))
    return places if sorted(places) == ascending and (is_place or is_called_rank) else None


def _rows(mentions: Sequence[re.Match[str]]) -> Iterator[list[re.Match[str]]]:
    """Yield the mentions that follow each other within a sentence, as in `CART > ARF > AIM`."""
    row = list(mentions[:1])
    for earlier, mention in pairwise(mentions):
        gap = _ASIDE.sub("", mention.string[earlier.end() : mention.start()])
        if _SENTENCE_END.search(gap) or len(_LETTER.findall(gap)) > _SHORTEST_DESCRIPTION:
            yield row
            row = []
        row.append(mention)
    yield row


def _read_row(
    row: Sequence[re.Match[str]], names: CandidateNames, shown: tuple[str, ...]
) -> WrittenOrder | None:
    """Read a list within a sentence. It is no order if it only mentions the candidates."""
    text, start, end = row[0].string, row[0].start(), row[-1].end()
    gaps = [text[earlier.end() : later.start()] for earlier, later in pairwise(row)]
    before, written = text[max(0, start - 60) : start], tuple(map(names.of, row))
    marks = set(map(_marks, gaps[:-1] if gaps and _CONJUNCTION.fullmatch(gaps[-1]) else gaps))
    after = text[end : end + 60].lstrip(" *`")
    is_tagged = _ASIDE.match(after) or _RATING.match(after)
    is_clear = len(marks) <= 1 and not is_tagged and not any(map(_TIE_OR_LESS.search, gaps))

    if numbers := [number for gap in gaps for number in _numbers(gap)]:
        opening = _LEADING_NUMBER.search(before)
        places = _numbers(opening[0] if opening else "") + numbers
        if places == [*range(len(row), 0, -1)]:
            written = written[::-1]
        elif places != [*range(1, len(row) + 1)]:
            is_clear = False
    elif written == shown and is_clear and not _RANKING_KEY.search(before):
        return None
    return WrittenOrder(written, is_clear, start, end)


def _before(mention: re.Match[str]) -> str:
    """Return what stands before a mention on its line, up to 80 characters."""
    return mention.string[max(0, mention.start() - 80) : mention.start()].rpartition("\n")[2]


def _marks(text: str) -> str:
    """Return what a text holds besides numbers and the punctuation of a list."""
    return _PUNCTUATION.sub("", _NUMBER.sub("", text))


def _numbers(text: str) -> list[float]:
    """Return the numbers in a text, in the digits of any script or in Chinese numerals."""
    numbers = []
    for digits, numeral in _NUMBER.findall(text):
        tens, ten, units = numeral.rpartition("十")
        value = 10 * unicodedata.numeric(tens or "1") if ten else 0
        numbers.append(float(digits) if digits else value + unicodedata.numeric(units or "0"))
    return numbers
