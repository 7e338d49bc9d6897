"""Reading the ranking in a reply. Nothing is made up or guessed: doubt is a fault."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Protocol

from pydantic import BaseModel, ValidationError

from synthony_eval.files.resources import LONGEST_PROSE
from synthony_eval.parsing import json_lists as brackets
from synthony_eval.parsing import text_lists as lines
from synthony_eval.parsing import text_lists as sentences
from synthony_eval.parsing import text_lists as tables
from synthony_eval.parsing.lists import BLANK, Listing
from synthony_eval.parsing.names import Names
from synthony_eval.parsing.reasoning import without_thoughts

# MERGED Every list in a reply, whatever it is written in.

_MARKUP = re.compile(r"</?(?:ranking|answer|ol|ul|li|br|p|item|name)\b[^<>]{0,40}>", re.IGNORECASE)
_LATEX = re.compile(r"\\(?:text\w{0,2}|mathrm)\{([^{}]{0,200})\}")
_PLACEHOLDER = re.compile(r"\.\.\.|\u2026|^<|\bnames?\d*\b", re.IGNORECASE)
_WRAPPED = re.compile(r",[ \r]{0,3}\n(?=[^\W\d])")
_LINE = re.compile(r"[^\r\n]+")
_IN_PROSE = (lines.numbered, lines.unnumbered, tables.in_tables, sentences.in_sentences)


def without_markup(text: str) -> str:
    text = _LATEX.sub(r"\1", _MARKUP.sub("\n", text))
    if '"ranking"' not in text:  # It may be JSON that was encoded twice.
        text = text.replace('\\"', '"').replace("\\n", "\n")
    return text.rstrip()


def find_listings(text: str, names: Names) -> tuple[list[Listing], str | None]:
    """The lists in the order of the text, and the last reason given."""
    found: list[Listing] = []
    prose: list[str] = []
    position, reason = 0, None
    for block in brackets.blocks(text, names):
        found += block.listings
        reason = block.reason
        # Blanked, so that names in a "reason" are not read again as prose.
        prose += [text[position : block.start], BLANK * (block.end - block.start)]
        position = block.end
    found += _in_prose("".join([*prose, text[position:]]), names)

    kept: list[Listing] = []
    for each in sorted(found, key=lambda listing: (listing.start, -len(listing.items))):
        has_a_name = any(map(names.whole, each.items))
        if each.form == "keyed":
            # A template such as {"ranking": ["<name>", ...]} is no attempt.
            if has_a_name or not any(map(_PLACEHOLDER.search, each.items)):
                kept.append(each)
        elif has_a_name and not (kept and _is_within(each, kept[-1])):
            kept.append(each)
    return kept, reason


def _in_prose(text: str, names: Names) -> list[Listing]:
    text = _WRAPPED.sub(lambda wrap: ",".ljust(len(wrap[0])), text)
    written = [line for line in _LINE.finditer(text) if not line[0].isspace()]
    return [listing for find in _IN_PROSE for listing in find(text, written, names)]


def _is_within(inner: Listing, outer: Listing) -> bool:
    """Whether a list is part of what another says about its items."""
    return inner.start < outer.end and len(inner.items) < len(outer.items)


# MERGED Which of a reply's lists is its answer. Where that is in doubt, none is.

# What the words before a list can say about it.
_NAMES_IT = re.compile(
    r"(ranking|answer|(my|the|this|final) order|best first|to worst)\W*(is|would be)?\W*$",
    re.IGNORECASE,
)
_OFFERS_IT = re.compile(
    r"^\W*rank(ed|ing)|\b(my|the|final) (\w+ )?rank(ing|ed)|best to worst|best first"
    r"|\b(the|is) best\b|\bI('d| would)? (rank|recommend|suggest|say)\b",
    re.IGNORECASE,
)
_FINAL = re.compile(r"\b(final|corrected|revised|my)( own)? (rank|answer|order)", re.IGNORECASE)
_EXAMPLE = re.compile(r"(\bexample( output| format| answer)?|\be\.g)\W*$", re.IGNORECASE)
_DOUBT = re.compile(
    r"\b(if|cannot|can.t|unable|alternativ\w+|alphabetical\w*|draft)\b"
    r"|\b(no|not|\w+n.t) (\w+ ){0,4}(rank|order|possible)|^\W*scores\b|\bscores\W*$",
    re.IGNORECASE,
)
_OTHER_GOAL = re.compile(r"\b(by|for|under|in terms of)\b(?! this)", re.IGNORECASE)
# A longer list is a model caught in a loop, and comparing every later one with it would be slow.
_LONGEST_ANSWER = 1000


class AmbiguousError(Exception):
    """More than one list could be the answer."""


def choose(found: Sequence[Listing], candidates: Sequence[str]) -> Listing | None:
    """The last list that is put forward as the ranking, sound or not.

    A list after it must agree with it, be short, or only go through the candidates as shown.
    """
    known = set(candidates)
    echoes = [list(candidates), sorted(candidates), sorted(candidates, key=str.casefold)]
    answer: Listing | None = None
    fragment: Listing | None = None
    answered: list[str] = []
    in_doubt = False
    for listing in found:
        order = _implied(listing)
        names = [item for item in order if item in known]
        is_echo, is_long = names in echoes, 2 * len(names) > len(known)
        is_whole = is_long or listing.form == "keyed"
        is_first = answer is None or (answered in echoes and listing.start != answer.start)
        claims = _claims(listing, is_echo=is_echo, is_first=is_first)
        if answer is None:
            if claims and is_whole:
                answer, answered = listing, order
            elif claims:
                fragment = listing
            continue
        agrees = _agrees(names, answered)
        if not claims or (agrees and not is_whole):
            in_doubt |= is_long and not (agrees or is_echo)
        elif not (agrees and listing.described and listing.form != "keyed"):
            over_an_echo = is_first and not _DOUBT.search(listing.heading)
            if names == answered or over_an_echo or _replaces(listing, answer, is_echo=is_echo):
                answer, answered, in_doubt = listing, order, False
            else:
                in_doubt = True
    if in_doubt:
        raise AmbiguousError
    return answer or fragment


def _implied(listing: Listing) -> list[str]:
    """The order that a list's numbers suggest, which serves only to compare it with others."""
    scores = listing.scores or [0.0] * len(listing.items)
    return [listing.items[row] for row in sorted(listing.order, key=lambda row: -scores[row])]


def _agrees(names: Sequence[str], answered: Sequence[str]) -> bool:
    """Whether the answer has just these names in this order, whatever lies between them."""
    wanted = set(names)
    return len(answered) <= _LONGEST_ANSWER and names == [n for n in answered if n in wanted]


def _claims(listing: Listing, *, is_echo: bool, is_first: bool) -> bool:
    """Whether a list is put forward as a ranking."""
    heading = listing.heading
    if _EXAMPLE.search(heading):
        return False
    if listing.form == "keyed":
        return True
    if listing.form == "mention" or _DOUBT.search(heading):
        return False
    if is_echo and (listing.described or listing.form == "aside"):
        return bool(_NAMES_IT.search(heading))
    if _NAMES_IT.search(heading) or _OFFERS_IT.search(heading):
        return True
    if listing.form == "aside":
        return False
    # Nothing but names, in an order of the model's own making, needs no introduction.
    is_own = is_first and not (is_echo or listing.described or _OTHER_GOAL.search(heading))
    return is_own or not heading


def _replaces(new: Listing, old: Listing, *, is_echo: bool) -> bool:
    """Whether a second ranking is meant instead of the first, and not beside it."""
    if new.start == old.start or _DOUBT.search(new.heading):
        return False
    if _FINAL.search(new.heading):
        return True
    is_remark = new.form != "keyed" and (is_echo or new.described)
    return not (is_remark or _OTHER_GOAL.search(new.heading))


# MERGED Whether the list that is a reply's answer is a sound ranking. A fault is told to the
# MERGED model.

# What the words on either side of a list can take back.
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


def fault_in_names(items: Sequence[str], candidates: Sequence[str]) -> str | None:
    counts, known = Counter(items), set(candidates)
    faults = {
        "repeats": [name for name, count in counts.items() if count > 1 and name in known],
        "has unknown names:": [repr(name[:40]) for name in counts if name not in known][:10],
        "leaves out": [name for name in candidates if name not in counts],
    }
    said = [f"{fault} {', '.join(names)}" for fault, names in faults.items() if names]
    return f"The ranking {'; it '.join(said)}." if said else None


def fault_in_order(listing: Listing, text: str) -> str | None:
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
    """The words around a list, joined so that no phrase is made of the ends of two."""
    after = _NEXT_SENTENCE.match(text, listing.end)
    # A remark in brackets at the end of a row of names lies within the list's own text.
    own = [] if listing.form == "keyed" else [listing.heading, text[: listing.end][-40:]]
    return " and then ".join([*own, after[1] if after else ""])


def _scores_agree(listing: Listing) -> bool:
    if not listing.scores:
        return True
    scores = [listing.scores[row] for row in listing.order]
    # On their own, the numbers from ten down to one may as well be places.
    may_be_places = not listing.places and scores == [*range(len(scores), 0, -1)]
    return scores == sorted(scores, reverse=True) and scores[0] > scores[-1] and not may_be_places


CUT_OFF = "The reply was cut off at the token limit before it gave a whole ranking."
TOO_LONG = "The reply is too long to read."
_NO_RANKING = "The reply holds no list that is clearly its ranking."
_SEVERAL = "The reply holds more than one order. Give only the final ranking."

_names = lru_cache(maxsize=32)(Names)


@dataclass(frozen=True)
class ParsedRanking:
    ranking: tuple[str, ...] | None
    """Every candidate once, best first; or nothing."""
    strict: bool = False
    """It came exactly as asked for, and needed no interpreting."""
    reason: str | None = None
    fault: str | None = None
    """Why there is no ranking, in words that can be sent to the model."""


class ReplyText(Protocol):
    """What the parser needs of a model's reply."""

    @property
    def text(self) -> str: ...
    @property
    def cut_off(self) -> bool: ...
    @property
    def too_long(self) -> bool: ...


class _Answer(BaseModel):
    ranking: list[str]
    reason: object = None


def read_ranking(reply: ReplyText, candidates: Sequence[str]) -> ParsedRanking:
    """The ranking that a reply ends on."""
    if reply.too_long:
        return ParsedRanking(None, fault=TOO_LONG)
    try:
        answer = _Answer.model_validate_json(reply.text)
    except ValidationError:
        return _read_text(reply.text, candidates, cut_off=reply.cut_off)
    reason = answer.reason if isinstance(answer.reason, str) else None
    return replace(read_names(answer.ranking, candidates), reason=reason)


def read_names(names: object, candidates: Sequence[str]) -> ParsedRanking:
    """The ranking in a value that should be a list of names, such as a tool's argument."""
    if isinstance(names, str):
        return _read_text(names, candidates, cut_off=False)
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        return ParsedRanking(None, fault="The ranking must be a list of names, best first.")
    if len(str(names)) > LONGEST_PROSE:
        return ParsedRanking(None, fault=TOO_LONG)
    known = _names(frozenset(candidates))
    ranking = tuple(known.item(name) or name for name in names)
    if fault := fault_in_names(ranking, candidates):
        return ParsedRanking(None, fault=fault)
    return ParsedRanking(ranking, strict=ranking == tuple(names))


def _read_text(text: str, candidates: Sequence[str], *, cut_off: bool) -> ParsedRanking:
    spoken = without_thoughts(text)
    if spoken is None:
        return ParsedRanking(None, fault=CUT_OFF)
    if len(spoken) > LONGEST_PROSE:
        return ParsedRanking(None, fault=TOO_LONG)
    spoken = without_markup(spoken)
    found, reason = find_listings(spoken, _names(frozenset(candidates)))
    try:
        answer = choose(found, candidates)
    except AmbiguousError:
        return ParsedRanking(None, fault=CUT_OFF if cut_off else _SEVERAL)
    if answer is None:
        return ParsedRanking(None, fault=CUT_OFF if cut_off else _NO_RANKING)
    fault = fault_in_names(answer.items, candidates) or fault_in_order(answer, spoken)
    # What was cut off may have held the real answer, unless it was the rest of the same object.
    if cut_off and (fault or answer.form != "keyed" or answer.end != len(spoken)):
        return ParsedRanking(None, fault=CUT_OFF)
    ranking = None if fault else tuple(answer.items[row] for row in answer.order)
    return ParsedRanking(ranking, reason=reason, fault=fault)
