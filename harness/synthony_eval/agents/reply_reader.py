"""Reads the ranking in a model's reply, by a rule that needs no word of any language.

A reply counts at once if it ends with the JSON object that was asked for and holds no other
order, or if it is nothing but the names. Any other reply has a fault, which is sent to the model.
The answer to that repair turn counts in the same way, or if it ends on the same order again.

Orders are found from their layout and their numbers alone. One whose meaning could rest on words,
such as one with a tag on some of its items, is found but is marked as unclear.
"""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from synthony_eval.llm.chat import Reply
from synthony_eval.llm.reasoning import has_unmarked_reasoning, without_reasoning

READER_VERSION = 3
"""Raised whenever some reply is read differently. A run logs it, so that `verify` can tell."""
MAX_SEARCHED_CHARACTERS = 200_000
"""The most text, outside reasoning and a `reason`, that is searched for orders."""

CUT_OFF = "The reply was cut off at the token limit before it gave a whole ranking."
TOO_LONG = "The reply is too long to read."
_STILL_REASONING = "The reply ended inside its reasoning, before it gave a ranking."
_NOT_AS_ASKED = "The reply does not end with the JSON object that was asked for."
_SEVERAL_ORDERS = "The reply holds more than one order. Give only the final ranking."
_NOT_NAMES = "The ranking must be a list of names, best first."

_FENCE = re.compile(r"\A```\w*+\n|```\Z")
_REASON = re.compile(r'"reason\w*+"\s*+:\s*+"((?:[^"\\]|\\.)*+)"')
# For text that is read backwards, where the backslash of an escaped quote comes after it.
_REVERSED_TOKEN = re.compile(r'"(?:[^"]|"(?=\\))*+"?|[{}]')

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

_Mentions = Sequence[re.Match[str]]


@dataclass(frozen=True)
class ParsedRanking:
    """The ranking in a reply, or the reason why it has none."""

    ranking: tuple[str, ...] | None
    """Every candidate once, best first. It is None if the reply has a fault."""
    strict: bool = False
    """The reply was the JSON object alone, with every name spelt exactly."""
    reason: str | None = None
    """The reply's `reason`, which is never interpreted."""
    fault: str | None = None
    """Why there is no ranking, in words that can be sent to the model."""
    last_order: tuple[str, ...] | None = None
    """The ranking that the answer to a repair turn can confirm by giving it again, or None."""


def read_ranking(text: str, candidates: Sequence[str]) -> ParsedRanking:
    """Read a model's reply as the harness reads a first reply.

    It counts if it ends with `{"ranking": [...]}` and holds no other order, or if it is nothing
    but the names, with numbers from 1 up, bullets or separators. Reasoning blocks are ignored.

    Args:
        text: The reply.
        candidates: The names to rank, in the order in which the model was shown them.

    Returns:
        A result whose `ranking` holds every candidate once, best first. If the reply does not
        count, `ranking` is None and `fault` says why. No reply raises an error.
    """
    visible = without_reasoning(text)
    if visible is None:
        return ParsedRanking(None, fault=_STILL_REASONING)
    answer = _FENCE.sub("", visible.strip()).strip()
    before, fields = _closing_object(answer)
    rankings = [value for key, value in fields if key == "ranking"]
    if not rankings:
        return _read_prose(answer, candidates)

    reason = next((value for key, value in fields if key == "reason"), None)
    parsed = read_names(rankings[-1], candidates, reason)
    parsed = replace(parsed, strict=parsed.strict and not before and answer == text.strip())
    if parsed.fault == _NOT_NAMES:
        return replace(parsed, last_order=_read_prose(answer, candidates).last_order)
    if not parsed.ranking:
        return parsed
    others = [value for key, value in fields if not key.startswith("reason")]
    others.remove(rankings[-1])
    rest = "\n".join(["" if has_unmarked_reasoning(text) else before, *map(str, others)])
    if len(rest := _REASON.sub("", rest)) > MAX_SEARCHED_CHARACTERS:
        fault = TOO_LONG
    elif rest and _OrderFinder(candidates).finds_other_than(parsed.ranking, rest):
        fault = _SEVERAL_ORDERS
    else:
        return parsed
    return ParsedRanking(None, reason=parsed.reason, fault=fault, last_order=parsed.ranking)


def read_reply(
    reply: Reply, candidates: Sequence[str], previous: ParsedRanking | None = None
) -> ParsedRanking:
    """Read a reply. If it answers a repair turn, `previous` is the reading of the reply before."""
    if reply.too_long:
        return ParsedRanking(None, fault=TOO_LONG)
    if reply.cut_off:
        return _read_cut_off(reply.text, candidates)
    parsed = read_ranking(reply.text, candidates)
    if previous and parsed.last_order and parsed.last_order == previous.last_order:
        return ParsedRanking(parsed.last_order, reason=parsed.reason)
    return parsed


def read_names(names: object, candidates: Sequence[str], reason: object = None) -> ParsedRanking:
    """Validate a value that should be a list of names, such as a tool's argument."""
    reason = reason if isinstance(reason, str) else None
    items = [names] if isinstance(names, str) else names
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        return ParsedRanking(None, reason=reason, fault=_NOT_NAMES)
    if sorted(items) == sorted(candidates):
        return ParsedRanking(tuple(items), strict=True, reason=reason)
    if len(text := "\n".join(items)) > MAX_SEARCHED_CHARACTERS:
        return ParsedRanking(None, reason=reason, fault=TOO_LONG)
    # The names may also be numbered, or come as one string.
    finder = _OrderFinder(candidates)
    listed = finder.bare_list(text) or tuple(map(finder.spelt, items))
    fault = _fault_in(listed, candidates)
    return ParsedRanking(None if fault else listed, reason=reason, fault=fault)


def _read_prose(text: str, candidates: Sequence[str]) -> ParsedRanking:
    """Read a reply that does not end with a valid JSON answer."""
    given, finder = _REASON.search(text), _OrderFinder(candidates)
    if len(text := _REASON.sub("", text)) > MAX_SEARCHED_CHARACTERS:
        return ParsedRanking(None, fault=TOO_LONG)
    if not given and (names := finder.bare_list(text)):
        fault = _fault_in(names, candidates)
        return ParsedRanking(None if fault else names, fault=fault)
    unread = ParsedRanking(None, reason=given[1] if given else None, fault=_NOT_AS_ASKED)
    orders = finder.orders(text)
    if not orders or not orders[-1].is_clear:
        return unread
    if not (fault := _fault_in(last := orders[-1].names, candidates)):
        return replace(unread, last_order=last)
    # A list may seem to leave out the items that are laid out otherwise, as with medals.
    is_certain = len(set(last)) < len(last) or set(finder.names_in(text)) != set(candidates)
    return replace(unread, fault=fault) if is_certain else unread


def _read_cut_off(text: str, candidates: Sequence[str]) -> ParsedRanking:
    """Read a reply that hit the token limit. It counts if the cut fell inside the JSON answer."""
    answer = _FENCE.sub("", (without_reasoning(text) or "").strip())
    for ending in ("", "}", '"}'):
        before, fields = _closing_object(answer + ending)
        if fields and not before and (parsed := read_ranking(answer + ending, candidates)).ranking:
            return replace(parsed, strict=parsed.strict and answer + ending == text.strip())
    return ParsedRanking(None, fault=CUT_OFF)


def _closing_object(text: str) -> tuple[str, Sequence[tuple[str, object]]]:
    """Split a text into what comes before the JSON object at its end, and that object's fields.

    The fields are pairs, so that a repeated key is seen. There are none if no object ends the text.
    """
    depth = 0
    for token in _REVERSED_TOKEN.finditer(text[::-1] if text.endswith("}") else ""):
        depth += (token[0] == "}") - (token[0] == "{")
        if not depth:
            start = len(text) - token.end()
            try:
                return text[:start], json.loads(text[start:], strict=False, object_pairs_hook=list)
            except (ValueError, RecursionError):
                break
    return text, ()


def _fault_in(names: Sequence[str], candidates: Sequence[str]) -> str | None:
    """Return why the names are not every candidate once, or None."""
    counts, known = Counter(names), set(candidates)
    faults = {
        "repeats": [name for name, count in counts.items() if count > 1 and name in known],
        "has unknown names:": [repr(name[:40]) for name in counts if name not in known][:10],
        "leaves out": [name for name in candidates if name not in counts],
    }
    complaints = [f"{fault} {', '.join(named)}" for fault, named in faults.items() if named]
    return f"The ranking {'; it '.join(complaints)}." if complaints else None


@dataclass
class _Order:
    """A list in a text that names more than half of the candidates."""

    names: tuple[str, ...]
    """By their stated places, or else as written. A name may be repeated or left out."""
    is_clear: bool
    """It has at most one set of numbers, which are places, and no marks that differ by item."""
    start: int
    end: int


class _OrderFinder:
    """Finds names, in any case and spacing, and their orders. A near miss is never guessed at."""

    def __init__(self, shown: Sequence[str]) -> None:
        self._shown = tuple(shown)
        self._longest_first = sorted(set(shown), key=lambda name: (-len(name), name))
        letters = (re.sub("[ _-]", "", name) or name for name in self._longest_first)
        spellings = "|".join(f"({'[ _-]?'.join(map(re.escape, name))})" for name in letters)
        self._pattern = re.compile(rf"(?<![A-Za-z0-9])(?i:{spellings})s?(?!-?[A-Za-z0-9])")

    def names_in(self, text: str) -> tuple[str, ...]:
        return tuple(map(self._name, self._pattern.finditer(text)))

    def spelt(self, text: str) -> str:
        """Return the candidate that the whole text names, or else the text."""
        mention = self._pattern.fullmatch(text.strip(" \n*_`\"'.,"))
        return self._name(mention) if mention and text not in self._shown else text

    def bare_list(self, text: str) -> tuple[str, ...] | None:
        """Return the names in a text that holds only them, numbers from 1, bullets or commas."""
        rest = self._pattern.sub(" ", text.replace("\U0001f51f", "10"))
        for character in set(_NUMBER.sub("", rest)):
            if unicodedata.category(character)[0] in "LNS" and character not in _SEPARATORS:
                return None
        written = self.names_in(text)
        if _numbers(rest) not in ([], [1] * len(written), [*range(1, len(written) + 1)]):
            return None
        # With nothing around it, the order shown is an answer too, so another stands in for it.
        shown = written[::-1] if set(written) == set(self._shown) else self._shown
        clear = [order.names for order in _OrderFinder(shown).orders(text) if order.is_clear]
        return written if written in clear else None

    def finds_other_than(self, ranking: tuple[str, ...], text: str) -> bool:
        """Return whether a text holds a whole order besides this ranking and the order shown."""
        others = {order.names for order in self.orders(text)} - {ranking, self._shown}
        return any(set(other) == set(ranking) for other in others)

    def orders(self, text: str) -> list[_Order]:
        """Return the orders in a text, first to last."""
        # Each item of JSON, YAML or XML gets one line, like an item of a Markdown list.
        text = _WRAPPED_LINE.sub(", ", text.replace("\r", "").replace("\U0001f51f", "10"))
        mentions = list(self._pattern.finditer(_RECORD_BORDER.sub("\n", text)))
        found = [self._read_lines(run) for run in self._line_runs(mentions) if self._has_most(run)]
        found += filter(None, map(self._read_row, filter(self._has_most, _rows(mentions))))
        orders: list[_Order] = []
        for order in sorted(found, key=lambda order: (order.start, -order.end)):
            # A list inside another is part of what that one says about its items.
            if not orders or order.start >= orders[-1].end:
                orders.append(order)
        orders = [order for order in orders if order.names]
        # Most of the names in yet another sequence may be a later order, in an unknown layout.
        later = [mention for mention in mentions if orders and mention.start() >= orders[-1].end]
        named = tuple(dict.fromkeys(map(self._name, later)))
        if self._has_most(later) and named not in (self._shown, orders[-1].names[: len(named)]):
            orders[-1].is_clear = False
        return orders

    def _name(self, mention: re.Match[str]) -> str:
        is_exact = mention[0] in self._shown
        return mention[0] if is_exact else self._longest_first[(mention.lastindex or 1) - 1]

    def _has_most(self, mentions: _Mentions) -> bool:
        return len(set(map(self._name, mentions))) > len(self._shown) // 2

    def _line_runs(self, mentions: _Mentions) -> Iterator[_Mentions]:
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
            if run and self._starts_new_list(mention, run):
                yield run[:]
                run.clear()
            run.append(mention)
        yield from runs.values()

    def _starts_new_list(self, mention: re.Match[str], run: _Mentions) -> bool:
        first, last, number = (_numbers(_before(item))[:1] for item in (run[0], run[-1], mention))
        if number != last:
            return number == first
        span = run[-1].end(), mention.start() - len(_before(mention))
        if _PROSE_LINE.search(mention.string, *span):
            return True
        is_adjacent = mention.string.count("\n", *span) == 1
        return not is_adjacent and self._name(mention) in map(self._name, run)

    def _read_lines(self, run: _Mentions) -> _Order:
        """Read a list with one item a line. It gets no names if it only describes them."""
        text, befores = run[0].string, [_before(mention) for mention in run]
        starts = [mention.start() - len(_before(mention)) for mention in run]
        items = [text[start:end].rstrip() for start, end in pairwise(starts)]
        # Nothing marks the end of the last item, so it gets as many lines as the one before.
        lines = items[-1].count("\n") if items else 0
        items.append("\n".join(text[starts[-1] :].split("\n", lines + 1)[: lines + 1]))
        end = starts[-1] + len(items[-1])
        items = [self._pattern.sub(" ", item) for item in items]

        written = tuple(map(self._name, run))
        header = text[max(0, starts[0] - 400) : starts[0]].splitlines()[-2:]
        places = _places(items, befores, "".join(header) if "|" in items[0] else "")
        ordered = tuple(name for _, name in sorted(zip(places or (), written, strict=False)))
        is_uniform, is_described = len(set(map(_marks, items))) == 1, _are_descriptions(items)
        is_list = is_uniform or all(map(_numbers, items))
        if is_described and (ordered == self._shown or not is_list):
            return _Order((), False, run[0].start(), end)
        is_clear = places is not None and (is_uniform or is_described)
        return _Order(ordered or written, is_clear, run[0].start(), end)

    def _read_row(self, row: _Mentions) -> _Order | None:
        """Read a list within a sentence. It is no order if it only mentions the candidates."""
        text, start, end = row[0].string, row[0].start(), row[-1].end()
        gaps = [text[earlier.end() : later.start()] for earlier, later in pairwise(row)]
        before, written = text[max(0, start - 60) : start], tuple(map(self._name, row))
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
        elif written == self._shown and is_clear and not _RANKING_KEY.search(before):
            return None
        return _Order(written, is_clear, start, end)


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


def _rows(mentions: _Mentions) -> Iterator[_Mentions]:
    """Yield the mentions that follow each other within a sentence, as in `CART > ARF > AIM`."""
    row = list(mentions[:1])
    for earlier, mention in pairwise(mentions):
        gap = _ASIDE.sub("", mention.string[earlier.end() : mention.start()])
        if _SENTENCE_END.search(gap) or len(_LETTER.findall(gap)) > _SHORTEST_DESCRIPTION:
            yield row
            row = []
        row.append(mention)
    yield row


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
