"""Reads the ranking in a model's reply, by a rule that needs no word of any language.

A reply counts at once if it ends with the JSON object that was asked for and holds no other
order, or if it is nothing but the names. Any other reply has a fault, which is sent to the model.
The answer to that repair turn counts in the same way, or if it ends on the same order again.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from synthony_eval.agents.reply_orders import bare_list, candidate_names, find_orders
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
    parsed = read_names(rankings[-1], candidates)
    parsed = replace(
        parsed,
        strict=parsed.strict and not before and answer == text.strip(),
        reason=reason if isinstance(reason, str) else None,
    )
    if parsed.fault == _NOT_NAMES:
        return replace(parsed, last_order=_read_prose(answer, candidates).last_order)
    if not parsed.ranking:
        return parsed
    others = [value for key, value in fields if not key.startswith("reason")]
    others.remove(rankings[-1])
    rest = "\n".join(["" if has_unmarked_reasoning(text) else before, *map(str, others)])
    if fault := _fault_beside(parsed.ranking, _REASON.sub("", rest), candidates):
        return ParsedRanking(None, reason=parsed.reason, fault=fault, last_order=parsed.ranking)
    return parsed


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


def read_names(names: object, candidates: Sequence[str]) -> ParsedRanking:
    """Validate a value that should be a list of names, such as a tool's argument."""
    items = [names] if isinstance(names, str) else names
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        return ParsedRanking(None, fault=_NOT_NAMES)
    if sorted(items) == sorted(candidates):
        return ParsedRanking(tuple(items), strict=True)
    if len(text := "\n".join(items)) > MAX_SEARCHED_CHARACTERS:
        return ParsedRanking(None, fault=TOO_LONG)
    # The names may also be numbered, or come as one string.
    spelt = map(candidate_names(frozenset(candidates)).spelt, items)
    listed = bare_list(text, candidates) or tuple(spelt)
    fault = _fault_in(listed, candidates)
    return ParsedRanking(None if fault else listed, fault=fault)


def _read_prose(text: str, candidates: Sequence[str]) -> ParsedRanking:
    """Read a reply that does not end with a valid JSON answer."""
    given = _REASON.search(text)
    reason, text = given[1] if given else None, _REASON.sub("", text)
    if len(text) > MAX_SEARCHED_CHARACTERS:
        return ParsedRanking(None, fault=TOO_LONG)
    if not given and (names := bare_list(text, candidates)):
        fault = _fault_in(names, candidates)
        return ParsedRanking(None if fault else names, fault=fault)
    orders = find_orders(text, candidates)
    if not orders or not orders[-1].is_clear:
        return ParsedRanking(None, reason=reason, fault=_NOT_AS_ASKED)
    if fault := _fault_in(last := orders[-1].names, candidates):
        # A list may seem to leave out the items that are laid out otherwise, as with medals.
        names_all = candidate_names(frozenset(candidates)).all_in(text)
        is_certain = len(set(last)) < len(last) or not names_all
        return ParsedRanking(None, reason=reason, fault=fault if is_certain else _NOT_AS_ASKED)
    return ParsedRanking(None, reason=reason, fault=_NOT_AS_ASKED, last_order=last)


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


def _fault_beside(ranking: tuple[str, ...], rest: str, shown: Sequence[str]) -> str | None:
    """Return why the rest of a reply keeps its JSON answer from counting at once, or None."""
    if len(rest) > MAX_SEARCHED_CHARACTERS:
        return TOO_LONG
    orders = {order.names for order in find_orders(rest, shown)} - {ranking, tuple(shown)}
    return _SEVERAL_ORDERS if any(set(order) == set(shown) for order in orders) else None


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
