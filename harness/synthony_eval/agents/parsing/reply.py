"""The parser of a model's reply. It makes nothing up: a reply that leaves doubt has a fault.

A list counts at once if it stands alone or is labelled as the ranking, and no candidate is named
after it. If its meaning rests on any other words, in whatever language, it is `unconfirmed`: the
model is asked again, and has answered if it gives the same order twice. The few phrases that are
known here to turn a list round or to undo it only withhold that second chance.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict, ValidationError

from synthony_eval.agents.parsing.entries import STRING, NameMatcher, read_words, squash, unquote
from synthony_eval.agents.parsing.lists import Listing, as_plain_text, find_lists
from synthony_eval.llm.reasoning import without_reasoning

PARSER_VERSION = 2
"""Raised whenever some reply is read differently. A run logs it, so that `verify` can tell."""
LONGEST_PROSE = 200_000
"""The characters outside reasoning that are searched for a ranking."""

CUT_OFF = "The reply was cut off at the token limit before it gave a whole ranking."
TOO_LONG = "The reply is too long to read."
_NO_RANKING = "The reply holds no list that is clearly its ranking."
_SEVERAL = "The reply holds more than one order. Give only the final ranking."
_NOT_BEST_FIRST = "The ranking must be one order of names, best first, with no ties or scores."

_name_matcher = lru_cache(maxsize=32)(NameMatcher)

_REASON = re.compile(rf"\b(?:reason|reasoning|rationale|explanation)\W?\s*:\s*({STRING})")
_LONGEST_HEADING = 240
_FENCE = re.compile(r"```\w*")

_LABEL = re.compile(
    r"(^\W*|\b(my|the|final) )(ranking|answer)( is)?\W*$|best (first|to worst)", re.IGNORECASE
)
_FINAL = re.compile(
    r"\b(final|corrected|revised|actually)\b|(^\W*|\bmy )(ranking|answer)( is)?\W*$", re.IGNORECASE
)
_SUPPOSED = re.compile(r"\b(if|would be|under|example|e\.g|alternativ\w+)\b", re.IGNORECASE)

_GOOD, _BAD = "best|strongest|most|highest|top", "worst|weakest|least|lowest|poorest|bottom"
_BACKWARDS = re.compile(
    rf"\b(({_BAD})([ -]\w+)?[ -](first|to[ -](the )?({_GOOD}))|({_GOOD})( \w+)?[ -]last"
    r"|(ascending|increasing|reversed?) order"
    r"|(order|direction|sort\w*)\W+(asc|revers|worst)\w*|(ascending|reversed?)\W+true)\b",
    re.IGNORECASE,
)
# A heading that names the bad end before the good one starts there.
_END_OF_THE_SCALE = re.compile(
    rf"\b(?:{_GOOD}|meilleur|mejor|melhor|miglior|plus|m[aá]s\b)|最[好佳]"
    rf"|(?P<bad>\b(?:{_BAD}|ascending|revers|schlecht|wenigst|ungeeignet|aufsteigend|pire|moins"
    r"|peor|menos|pior|peggior)|最[差不])",
    re.IGNORECASE,
)
_UNDONE = re.compile(
    r"\b(all (\w+ ){0,3}(equal|tied)|(particular|any|random) order|unordered|unranked|swap|move\b)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ParsedRanking:
    """The ranking in a reply, or the reason why it has none."""

    ranking: tuple[str, ...] | None
    """Every candidate once, best first. It is None if the reply has a fault."""
    strict: bool = False
    """It came exactly as asked for, and needed no interpreting."""
    reason: str | None = None
    fault: str | None = None
    """Why there is no ranking, in words that can be sent to the model."""
    unconfirmed: tuple[str, ...] | None = None
    """The reply's single order, if only the words around it leave doubt. Said twice, it counts."""


class ReplyText(Protocol):
    """What the parser needs of a model's reply."""

    @property
    def text(self) -> str: ...
    @property
    def cut_off(self) -> bool: ...
    @property
    def too_long(self) -> bool: ...


class _RequestedJson(BaseModel):
    model_config = ConfigDict(extra="allow")

    ranking: list[str]
    reason: object = None


class _Surroundings(NamedTuple):
    """The text before a list, within its outermost brackets, and after it."""

    before: str
    beside: str
    after: str


def read_ranking(reply: ReplyText, candidates: Sequence[str]) -> ParsedRanking:
    """Return the ranking of the candidates that a reply gives as its answer, or its fault."""
    if reply.too_long:
        return ParsedRanking(None, fault=TOO_LONG)
    try:
        answer = _RequestedJson.model_validate_json(reply.text)
    except ValidationError:
        return _read_text(reply.text, candidates, cut_off=reply.cut_off)
    if _says_backwards(str(answer.model_dump(exclude={"ranking"}))):
        return ParsedRanking(None, fault=_NOT_BEST_FIRST)
    reason = answer.reason if isinstance(answer.reason, str) else None
    return replace(read_names(answer.ranking, candidates), reason=reason)


def read_names(names: object, candidates: Sequence[str]) -> ParsedRanking:
    """Return the ranking in a value that should be a list of names, such as a tool's argument."""
    if isinstance(names, str):
        return _read_text(names, candidates, cut_off=False)
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        return ParsedRanking(None, fault="The ranking must be a list of names, best first.")
    if len(str(names)) > LONGEST_PROSE:
        return ParsedRanking(None, fault=TOO_LONG)
    if sorted(names) == sorted(candidates):
        return ParsedRanking(tuple(names), strict=True)
    known = _name_matcher(frozenset(candidates))
    # "CART GAN" is another name here, though a list in prose may go on "CART is good".
    items = [replace(read_words(name, known), name=known.item(name) or name) for name in names]
    listing = Listing(0, 0, items, "keyed")
    fault = _fault_in(listing, candidates)
    return ParsedRanking(None if fault else listing.order, fault=fault)


def _read_text(text: str, candidates: Sequence[str], *, cut_off: bool) -> ParsedRanking:
    visible = without_reasoning(text)
    if visible is None:
        return ParsedRanking(None, fault=CUT_OFF)
    if len(visible) > LONGEST_PROSE:
        return ParsedRanking(None, fault=TOO_LONG)
    names = _name_matcher(frozenset(candidates))
    text = as_plain_text(visible, names)
    listings = find_lists(text, names, fewest=len(candidates) // 2 + 1)
    answer = _choose(listings, text, candidates) if listings else None
    if answer is None:
        no_answer = _SEVERAL if listings else _NO_RANKING
        return ParsedRanking(None, fault=CUT_OFF if cut_off else no_answer)
    fault = _fault_in(answer, candidates)
    # What was cut off may have held the real answer, unless it was the rest of the same object.
    if cut_off and (fault or answer.form != "keyed" or answer.end != len(text)):
        fault = CUT_OFF
    if fault:
        return ParsedRanking(None, fault=fault)

    since = max((other.end for other in listings if other.end <= answer.start), default=0)
    until = max(other.end for other in listings if other.order == answer.order)
    around = _Surroundings(text[since : answer.start], answer.beside(text), text[until:])
    # A remark on the whole list, such as "(worst first)", may stand beside its last name.
    if _is_contradicted(answer, around) or _says_backwards(text[answer.start : answer.end][-30:]):
        return ParsedRanking(None, fault=_NOT_BEST_FIRST)
    return _read_in_context(answer, around, candidates)


def _read_in_context(
    answer: Listing, around: _Surroundings, candidates: Sequence[str]
) -> ParsedRanking:
    """Return a valid list as the ranking, as an order to confirm, or as no order at all."""
    if answer.has_words and not answer.has_places and _is_echo(answer.order, candidates):
        # It describes each candidate in turn, maybe with a place that we cannot read.
        return ParsedRanking(None, fault=_NO_RANKING)
    reason = unquote(given[1]) if (given := _REASON.search(around.beside)) else None
    is_as_shown = answer.order == tuple(candidates)
    is_followed = re.search(_name_matcher(frozenset(candidates)).pattern, around.after)
    if not is_followed and _speaks_for_itself(answer, around, is_as_shown=is_as_shown):
        return ParsedRanking(answer.order, reason=reason)
    # A model also repeats the order shown when it only mentions the candidates, as in a refusal.
    is_mention = is_as_shown and (is_followed or answer.form != "lines")
    unconfirmed = None if is_mention else answer.order
    return ParsedRanking(None, reason=reason, fault=_NO_RANKING, unconfirmed=unconfirmed)


def _choose(listings: Sequence[Listing], text: str, candidates: Sequence[str]) -> Listing | None:
    """Return the list that is the answer, valid or not, or `None` if another order contests it."""
    answer, is_contested = listings[0], False
    for later in listings[1:]:
        heading = _heading(text[max(answer.end, later.start - _LONGEST_HEADING) : later.start])
        is_final = bool(_FINAL.search(heading))
        named = set(later.order)
        in_answer = tuple(name for name in answer.order[: 2 * len(candidates)] if name in named)
        is_remark = later.order == in_answer or _is_echo(later.order, candidates)
        if is_remark and later.form != "keyed" and not is_final:
            continue
        is_analysis = answer.form != "keyed" and answer.has_words and later.form == "keyed"
        takes_over = is_final or not heading or is_analysis or _is_echo(answer.order, candidates)
        if takes_over and later.start != answer.start and not _SUPPOSED.search(heading):
            answer, is_contested = later, False
        elif later.order == answer.order:
            answer = later
        else:
            is_contested = True
    return None if is_contested else answer


def _is_echo(order: Sequence[str], candidates: Sequence[str]) -> bool:
    """Return whether names are in the order shown, or in that of the alphabet."""
    alphabets = sorted(candidates), sorted(candidates, key=str.casefold)
    return len(order) == len(candidates) and list(order) in (list(candidates), *alphabets)


def _heading(before: str) -> str:
    """Return the last sentence before a list, past any opening fence."""
    lines = [
        line for line in _FENCE.sub("", before[-_LONGEST_HEADING:]).splitlines() if squash(line)
    ]
    return re.split(r"(?<=[.!?]) (?=[A-Z])", lines[-1].strip())[-1] if lines else ""


def _speaks_for_itself(answer: Listing, around: _Surroundings, *, is_as_shown: bool) -> bool:
    """Return whether a list is plainly the ranking, whatever the other words mean."""
    heading = _heading(around.before)
    if _SUPPOSED.search(heading) and (is_as_shown or answer.form != "keyed"):
        return False
    if answer.form == "keyed":
        return True
    if answer.form == "sentence" and squash(re.split(r"[.\n]", around.after)[0]):
        return False
    is_alone = not squash(_FENCE.sub("", " ".join(around)))
    is_ordered = not answer.has_words or (answer.has_places and not is_as_shown)
    return bool(_LABEL.search(heading)) or (is_alone and is_ordered)


def _is_contradicted(answer: Listing, around: _Surroundings) -> bool:
    """Return whether the words around a list say that it runs backwards, or is not the order."""
    heading = _heading(around.before)
    if _UNDONE.search(around.after) or (answer.form != "keyed" and _UNDONE.search(heading)):
        return True
    if answer.has_places and answer.ordered[0] is answer.items[-1]:
        return False  # It counts down to the best.
    end = None if heading.endswith(".") else _END_OF_THE_SCALE.search(heading)
    return bool(end and end["bad"]) or any(map(_says_backwards, around))


def _says_backwards(text: str) -> bool:
    return bool(_BACKWARDS.search(text.replace("_", " ")))


def _fault_in(listing: Listing, candidates: Sequence[str]) -> str | None:
    """Return why a list is not one order of all the candidates, if it is not."""
    counts, known = Counter(item.name for item in listing.items), set(candidates)
    faults = {
        "repeats": [name for name, count in counts.items() if count > 1 and name in known],
        "has unknown names:": [repr(name[:40]) for name in counts if name not in known][:10],
        "leaves out": [name for name in candidates if name not in counts],
    }
    if complaints := [f"{fault} {', '.join(names)}" for fault, names in faults.items() if names]:
        return f"The ranking {'; it '.join(complaints)}."

    places = [item.place for item in listing.ordered]
    start = 0 if places[0] == 0 else 1
    if set(places) != {1} and any(place not in (None, n) for n, place in enumerate(places, start)):
        return f"The ranking must give each place from 1 to {len(places)} once, with no ties."
    scores = [item.score for item in listing.ordered if item.score is not None]
    if len(scores) < max(len(places), 2):
        return None
    # On their own, the numbers from ten down to one may as well be places.
    may_be_places = not listing.has_places and scores == [*range(len(scores), 0, -1)]
    falls = scores == sorted(scores, reverse=True) and scores[0] > scores[-1]
    return None if falls and not may_be_places else _NOT_BEST_FIRST
