"""The parser of a model's reply. It makes nothing up: a reply that leaves doubt has a fault.

A reply that is the JSON we asked for is read directly. In any other, `json_lists` and `text_lists`
find every list of names, `final_answer` picks the one that is the answer, and it is checked here.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Protocol

from pydantic import BaseModel, ValidationError

from synthony_eval.files.resources import LONGEST_PROSE
from synthony_eval.parsing.final_answer import AmbiguousAnswerError, choose_answer
from synthony_eval.parsing.json_lists import json_blocks
from synthony_eval.parsing.lists import BLANK, Listing
from synthony_eval.parsing.names import NameMatcher
from synthony_eval.parsing.text_lists import lists_in_prose

PARSER_VERSION = 1
"""Raised whenever some reply is read differently. A run logs it, so that `verify` can tell."""

CUT_OFF = "The reply was cut off at the token limit before it gave a whole ranking."
TOO_LONG = "The reply is too long to read."
_NO_RANKING = "The reply holds no list that is clearly its ranking."
_SEVERAL = "The reply holds more than one order. Give only the final ranking."

_name_matcher = lru_cache(maxsize=32)(NameMatcher)


_REASONING_TAG = re.compile(
    r"[<\[](?P<closes>/)?(?:think[>\]]|(?:thinking|thought|reasoning|scratchpad)>)"
    r"|<\|channel\|>(?:analysis|(?P<final>final))<\|message\|>"
    # A tag inside a JSON value is only text.
    r'|(?P<value>"\s*+:\s*+"(?:[^"\\\n]|\\.)*+")',
    re.IGNORECASE,
)


_MARKUP = re.compile(r"</?(?:ranking|answer|ol|ul|li|br|p|item|name)\b[^<>]{0,40}>", re.IGNORECASE)
_LATEX = re.compile(r"\\(?:text\w{0,2}|mathrm)\{([^{}]{0,200})\}")
_PLACEHOLDER = re.compile(r"\.\.\.|\u2026|^<|\bnames?\d*\b", re.IGNORECASE)


# Words around a list that say it runs backwards, or is no order at all.
_GOOD, _BAD = r"(best|strongest|most|highest|top)", r"(worst|weakest|least|lowest|poorest|bottom)"
_BACKWARDS = re.compile(
    rf"\b({_BAD}(\W+\w+)?\W+(first|(to\W+(the )?)?{_GOOD})|{_GOOD}( \w+)?\W+last|ascending"
    r"|increasing order|reversed?|lower is better)\b",
    re.IGNORECASE,
)
_NO_ORDER = re.compile(
    r"\b(all (\w+ ){0,3}(equal|tied)|(particular|any|random) order|unordered|unranked|swap)",
    re.IGNORECASE,
)
_NEXT_SENTENCE = re.compile(r"[\s.`]*+([^\n.:\0]{0,160}+)(?!:)")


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
    ranking: list[str]
    reason: object = None


def read_ranking(reply: ReplyText, candidates: Sequence[str]) -> ParsedRanking:
    """Return the ranking of the candidates that a reply gives as its answer, or its fault."""
    if reply.too_long:
        return ParsedRanking(None, fault=TOO_LONG)
    try:
        answer = _RequestedJson.model_validate_json(reply.text)
    except ValidationError:
        return _read_text(reply.text, candidates, cut_off=reply.cut_off)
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
    known = _name_matcher(frozenset(candidates))
    ranking = tuple(known.item(name) or name for name in names)
    if fault := _fault_in_names(ranking, candidates):
        return ParsedRanking(None, fault=fault)
    return ParsedRanking(ranking, strict=ranking == tuple(names))


def _read_text(text: str, candidates: Sequence[str], *, cut_off: bool) -> ParsedRanking:
    visible = without_reasoning(text)
    if visible is None:
        return ParsedRanking(None, fault=CUT_OFF)
    if len(visible) > LONGEST_PROSE:
        return ParsedRanking(None, fault=TOO_LONG)
    visible = _without_markup(visible)
    listings, reason = _find_listings(visible, _name_matcher(frozenset(candidates)))
    try:
        answer = choose_answer(listings, candidates)
    except AmbiguousAnswerError:
        return ParsedRanking(None, fault=CUT_OFF if cut_off else _SEVERAL)
    if answer is None:
        return ParsedRanking(None, fault=CUT_OFF if cut_off else _NO_RANKING)
    fault = _fault_in_names(answer.items, candidates) or _fault_in_order(answer, visible)
    # What was cut off may have held the real answer, unless it was the rest of the same object.
    if cut_off and (fault or answer.form != "keyed" or answer.end != len(visible)):
        return ParsedRanking(None, fault=CUT_OFF)
    ranking = None if fault else tuple(answer.items[row] for row in answer.order)
    return ParsedRanking(ranking, reason=reason, fault=fault)


def without_reasoning(text: str) -> str | None:
    """Return the text outside reasoning blocks, or None if one is never closed."""
    kept: list[str] = []
    position, thinking = 0, False
    for tag in _REASONING_TAG.finditer(text):
        if tag["value"]:
            continue
        if tag["closes"] or tag["final"]:
            # Some chat templates open the block in the prompt, so only its end is in the reply.
            kept = kept if thinking else []
            position, thinking = tag.end(), False
        elif not thinking:
            kept.append(text[position : tag.start()])
            thinking = True
    return None if thinking else "\n".join([*kept, text[position:]])


def _without_markup(text: str) -> str:
    text = _LATEX.sub(r"\1", _MARKUP.sub("\n", text))
    if '"ranking"' not in text:  # It may be JSON that was encoded twice.
        text = text.replace('\\"', '"').replace("\\n", "\n")
    return text.rstrip()


def _find_listings(text: str, names: NameMatcher) -> tuple[list[Listing], str | None]:
    """Return the lists in the order of the text, and the last reason given."""
    listings: list[Listing] = []
    prose: list[str] = []
    position, reason = 0, None
    for block in json_blocks(text, names):
        listings += block.listings
        reason = block.reason
        # Blanked, so that names in a "reason" are not read again as prose.
        prose += [text[position : block.start], BLANK * (block.end - block.start)]
        position = block.end
    listings += lists_in_prose("".join([*prose, text[position:]]), names)

    kept: list[Listing] = []
    for listing in sorted(listings, key=lambda listing: (listing.start, -len(listing.items))):
        has_a_name = any(map(names.whole, listing.items))
        if listing.form == "keyed":
            # A template such as {"ranking": ["<name>", ...]} is no attempt.
            if has_a_name or not any(map(_PLACEHOLDER.search, listing.items)):
                kept.append(listing)
        elif has_a_name and not (kept and _is_within(listing, kept[-1])):
            kept.append(listing)
    return kept, reason


def _is_within(inner: Listing, outer: Listing) -> bool:
    """Return whether a list is part of what another list says about its items."""
    return inner.start < outer.end and len(inner.items) < len(outer.items)


def _fault_in_names(items: Sequence[str], candidates: Sequence[str]) -> str | None:
    counts, known = Counter(items), set(candidates)
    faults = {
        "repeats": [name for name, count in counts.items() if count > 1 and name in known],
        "has unknown names:": [repr(name[:40]) for name in counts if name not in known][:10],
        "leaves out": [name for name in candidates if name not in counts],
    }
    complaints = [f"{fault} {', '.join(names)}" for fault, names in faults.items() if names]
    return f"The ranking {'; it '.join(complaints)}." if complaints else None


def _fault_in_order(listing: Listing, text: str) -> str | None:
    count = len(listing.items)
    places = listing.places or range(count)
    if sorted(places) not in ([*range(count)], [*range(1, count + 1)]):
        return f"The ranking must give each place from 1 to {count} once, with no ties."
    remarks = _remarks(listing, text)
    is_backwards = _BACKWARDS.search(listing.heading) or _BACKWARDS.search(remarks)
    counts_up = places[0] < places[-1]
    if (is_backwards and counts_up) or _NO_ORDER.search(remarks) or not _scores_agree(listing):
        return "The ranking must be one order of names, best first, with no ties or scores."
    return None


def _remarks(listing: Listing, text: str) -> str:
    """Return the words around a list, joined so that no phrase can span two of the pieces."""
    after = _NEXT_SENTENCE.match(text, listing.end)
    # A remark in brackets at the end of a row of names lies within the list's own text.
    before = [] if listing.form == "keyed" else [listing.heading, text[: listing.end][-40:]]
    return " and then ".join([*before, after[1] if after else ""])


def _scores_agree(listing: Listing) -> bool:
    """Return whether the scores beside the names, if there are any, fall along the list."""
    if not listing.scores:
        return True
    scores = [listing.scores[row] for row in listing.order]
    # On their own, the numbers from ten down to one may as well be places.
    may_be_places = not listing.places and scores == [*range(len(scores), 0, -1)]
    return scores == sorted(scores, reverse=True) and scores[0] > scores[-1] and not may_be_places
