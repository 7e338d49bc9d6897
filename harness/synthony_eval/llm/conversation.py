"""The one place where an agent's messages become a conversation that every server accepts."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic_core import from_json

from synthony_eval.llm.chat import Message

_NOT_RUN = json.dumps({"error": "This call was not run."})


def valid_conversation(messages: Iterable[Message]) -> list[Message]:
    """Return the messages as turns that alternate, with every tool call valid and answered.

    There is at most one system message, at the start, and the user speaks first. No turn is empty,
    and only the assistant follows a tool's result. A valid conversation is returned as it is.
    """
    turns: list[Message] = []
    for message in _with_results_paired(messages):
        role, last = message["role"], turns[-1]["role"] if turns else None
        if role in ("system", "developer") and last:
            role = last if last in ("system", "developer") else "user"
        if role == last and role in ("system", "developer", "user"):
            turns[-1]["content"] = _joined(turns[-1]["content"], message["content"])
            continue
        if role == "user" and last == "tool":
            turns.append({"role": "assistant", "content": "I have read the results."})
        elif role == "assistant" and last not in ("user", "tool"):
            turns.append({"role": "user", "content": "Go on."})
        turns.append(message | {"role": role})
    if len(turns) == 1:
        turns[0]["role"] = "user"
    return turns


def system_text(messages: Sequence[Message]) -> str:
    """Return the text of the system message with which a conversation opens, if it does."""
    match messages:
        case [{"role": "system", "content": str(text)}, *_]:
            return text
    return ""


def _with_results_paired(messages: Iterable[Message]) -> Iterator[Message]:
    """Yield the messages that say something, with exactly one result after each tool call."""
    unanswered: list[str] = []

    def missing_results() -> Iterator[Message]:
        while unanswered:
            yield {"role": "tool", "tool_call_id": unanswered.pop(0), "content": _NOT_RUN}

    for message in messages:
        role, content = message["role"], message.get("content")
        if role == "tool" and message.get("tool_call_id") in unanswered:
            unanswered.remove(message["tool_call_id"])
            yield message
        elif calls := message.get("tool_calls"):
            yield from missing_results()
            unanswered += [call["id"] for call in calls]
            yield message | {"tool_calls": [_valid_call(call) for call in calls]}
        elif content.strip() if isinstance(content, str) else content:
            yield from missing_results()
            yield {"role": "user", "content": content} if role == "tool" else message
    yield from missing_results()


def _valid_call(call: dict[str, Any]) -> dict[str, Any]:
    """Return a call with a legal name, and a JSON object as its arguments."""
    function = call["function"]
    name = re.sub(r"[^A-Za-z0-9_-]", "_", function.get("name") or "unnamed")[:64]
    given = function.get("arguments") or "{}"
    arguments = given if isinstance(given, str) else json.dumps(given)
    try:
        is_valid = isinstance(from_json(arguments, allow_inf_nan=False), dict)
    except ValueError:
        is_valid = False
    if not is_valid:
        # The model still sees what it wrote, beside the error in the call's result.
        arguments = json.dumps({"invalid_json": arguments})
    return call | {"function": function | {"name": name, "arguments": arguments}}


def _joined(*contents: Any) -> Any:
    if all(isinstance(content, str) for content in contents):
        return "\n\n".join(contents)
    lists = (
        [{"type": "text", "text": each}] if isinstance(each, str) else each for each in contents
    )
    return [part for parts in lists for part in parts]
