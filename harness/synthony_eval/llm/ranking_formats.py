"""The JSON schema and the GBNF grammar that stand for a request's `candidates`.

A JSON schema cannot stop a small model from naming a candidate twice. A grammar can, with one rule
for each set of candidates that may still be unnamed.
"""

import json
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import Any

from synthony_eval.errors import InputError
from synthony_eval.llm.chat import Request

# Each further candidate doubles the rules. Twelve take about a megabyte.
_MOST_CANDIDATES = 12
_LONGEST_REASON = 1000
_OPENING, _SEPARATOR, _CLOSING = '{"ranking": [', ", ", "]}"


def ranking_schema(request: Request, *, is_bounded: bool) -> dict[str, Any]:
    """Return the schema of a ranking. Its bounds keep a small model from writing on for ever."""
    # Sorted, so that all cases share one schema. Providers limit the rate of new ones.
    names = sorted(request.candidates, key=str.casefold)
    ranking: dict[str, Any] = {"type": "array", "items": {"type": "string", "enum": names}}
    reason: dict[str, Any] = {"type": "string"}
    if is_bounded:
        ranking |= {"minItems": len(names), "maxItems": len(names)}
        reason |= {} if request.reason_first else {"maxLength": _LONGEST_REASON}
    parts = [("ranking", ranking), ("reason", reason)]
    properties = dict(reversed(parts) if request.reason_first else parts)
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def ranking_grammar(candidates: Sequence[str]) -> str:
    """Return the grammar of `{"ranking": [...]}` with every candidate exactly once.

    Raises:
        InputError: There are too many candidates.
    """
    if len(candidates) > _MOST_CANDIDATES:
        raise InputError(
            f"A grammar can hold {_MOST_CANDIDATES} candidates, and this case has "
            f"{len(candidates)}. Start a new run with structured_output: true."
        )
    return _grammar(tuple(sorted(candidates)))


def obeys(text: str, candidates: Sequence[str]) -> bool:
    """Return whether a whole reply is one that the grammar allows."""
    names = sorted(map(_quoted, candidates), key=text.find)
    return text.strip() == _OPENING + _SEPARATOR.join(names) + _CLOSING


@cache
def _grammar(candidates: tuple[str, ...]) -> str:
    def rule_for(unnamed: set[int]) -> str:
        return f"rest{sum(1 << number for number in unnamed)}"

    def after(unnamed: set[int]) -> str:
        return f"{_quoted(_SEPARATOR)} {rule_for(unnamed)}" if unnamed else _quoted(_CLOSING)

    numbers = range(len(candidates))
    rules = [f"root ::= {_quoted(_OPENING)} {rule_for(set(numbers))}"]
    rules += [f"name{number} ::= {_quoted(_quoted(candidates[number]))}" for number in numbers]
    for size in numbers:
        for unnamed in map(set, combinations(numbers, size + 1)):
            choices = (f"name{number} {after(unnamed - {number})}" for number in sorted(unnamed))
            rules.append(f"{rule_for(unnamed)} ::= {' | '.join(choices)}")
    return "\n".join(rules)


def _quoted(text: str) -> str:
    """Return text as a string of JSON, which GBNF reads the same way."""
    return json.dumps(text, ensure_ascii=False)
