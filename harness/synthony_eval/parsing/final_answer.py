"""The choice of a reply's answer among the lists that it holds. In doubt, none is chosen."""

import re
from collections.abc import Sequence

from synthony_eval.parsing.lists import Listing

# What the heading of a list can say about it.
_CALLS_IT_THE_ANSWER = re.compile(
    r"(ranking|answer|(my|the|this|final) order|best first|to worst)\W*(is|would be)?\W*$",
    re.IGNORECASE,
)
_OFFERS_A_RANKING = re.compile(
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


class AmbiguousAnswerError(Exception):
    """More than one list could be the answer."""


def choose_answer(listings: Sequence[Listing], candidates: Sequence[str]) -> Listing | None:
    """Return the last list that is put forward as the ranking, whether it is valid or not.

    A later list must agree with it, be short, or be an echo: the candidates in the order shown.

    Raises:
        AmbiguousAnswerError: More than one list could be the answer.
    """
    known = set(candidates)
    echoes = [list(candidates), sorted(candidates), sorted(candidates, key=str.casefold)]
    answer: Listing | None = None
    fragment: Listing | None = None
    answered: list[str] = []
    in_doubt = False
    for listing in listings:
        order = _implied_order(listing)
        names = [item for item in order if item in known]
        is_echo, is_long = names in echoes, 2 * len(names) > len(known)
        is_whole = is_long or listing.form == "keyed"
        is_first = answer is None or (answered in echoes and listing.start != answer.start)
        is_offered = _is_offered(listing, is_echo=is_echo, is_first=is_first)
        if answer is None:
            if is_offered and is_whole:
                answer, answered = listing, order
            elif is_offered:
                fragment = listing
            continue
        agrees = _agrees(names, answered)
        if not is_offered or (agrees and not is_whole):
            in_doubt |= is_long and not (agrees or is_echo)
        elif not (agrees and listing.described and listing.form != "keyed"):
            over_an_echo = is_first and not _DOUBT.search(listing.heading)
            if names == answered or over_an_echo or _replaces(listing, answer, is_echo=is_echo):
                answer, answered, in_doubt = listing, order, False
            else:
                in_doubt = True
    if in_doubt:
        raise AmbiguousAnswerError
    return answer or fragment


def _implied_order(listing: Listing) -> list[str]:
    """Return the order that a list's numbers suggest. It is used only to compare lists."""
    scores = listing.scores or [0.0] * len(listing.items)
    return [listing.items[row] for row in sorted(listing.order, key=lambda row: -scores[row])]


def _agrees(names: Sequence[str], answered: Sequence[str]) -> bool:
    """Return whether the answer has these names in this order, whatever lies between them."""
    wanted = set(names)
    return len(answered) <= _LONGEST_ANSWER and names == [n for n in answered if n in wanted]


def _is_offered(listing: Listing, *, is_echo: bool, is_first: bool) -> bool:
    """Return whether a list is put forward as a ranking."""
    heading = listing.heading
    if _EXAMPLE.search(heading):
        return False
    if listing.form == "keyed":
        return True
    if listing.form == "mention" or _DOUBT.search(heading):
        return False
    if is_echo and (listing.described or listing.form == "aside"):
        return bool(_CALLS_IT_THE_ANSWER.search(heading))
    if _CALLS_IT_THE_ANSWER.search(heading) or _OFFERS_A_RANKING.search(heading):
        return True
    if listing.form == "aside":
        return False
    # Nothing but names, in an order of the model's own making, needs no introduction.
    is_original = is_first and not (is_echo or listing.described or _OTHER_GOAL.search(heading))
    return is_original or not heading


def _replaces(new: Listing, old: Listing, *, is_echo: bool) -> bool:
    """Return whether a second ranking is meant instead of the first, and not beside it."""
    if new.start == old.start or _DOUBT.search(new.heading):
        return False
    if _FINAL.search(new.heading):
        return True
    is_remark = new.form != "keyed" and (is_echo or new.described)
    return not (is_remark or _OTHER_GOAL.search(new.heading))
