"""Tool calls as plain JSON in the conversation, for servers that refuse tools."""

import json
import re
from collections.abc import Sequence
from typing import Any

from synthony_eval.llm.chat import Message, Request
from synthony_eval.parsing.reasoning import without_thoughts

_HOW = (
    "You can use the tools below. To call one, reply with only this JSON, and wait for the "
    'result:\n{"tool": "<its name>", "arguments": {<its arguments>}}\n\n'
)
_NO_MORE = "The tools can no longer be called. Give your final answer now."
_CALL = re.compile(r'\{\s*"(?:tool|name|arguments)"\s*:')
_MOST_CALLS = 64


def as_plain_messages(request: Request) -> list[Message]:
    """The conversation with its tools, calls and results all written out as text."""
    tools = "\n".join(json.dumps(tool.model_dump()) for tool in request.tools)
    names: dict[str, str] = {}
    plain: list[Message] = []
    for message in request.messages:
        role, text = message["role"], message.get("content") or ""
        calls = message.get("tool_calls") or ()
        names |= {call["id"]: call["function"]["name"] for call in calls}
        if calls and not calls_in(text, 0):
            text = "\n".join([text, *(_written(call["function"]) for call in calls)]).strip()
        if role == "tool":
            role, text = "user", f"Result of {names.get(message['tool_call_id'])}:\n{text}"
        plain.append({"role": role, "content": text})
    plain.insert(plain[0]["role"] == "system", {"role": "system", "content": _HOW + tools})
    if request.must_answer:
        plain.append({"role": "user", "content": _NO_MORE})
    return joined(plain)


def joined(messages: Sequence[Message]) -> list[Message]:
    """Neighbours of one role as one message, since many chat templates insist on turns."""
    turns: list[Message] = []
    for message in messages:
        if turns and turns[-1]["role"] == message["role"] in ("system", "user"):
            turns[-1] = {**message, "content": f"{turns[-1]['content']}\n\n{message['content']}"}
        else:
            turns.append(message)
    return turns


def calls_in(text: str, turn: int) -> list[dict[str, Any]]:
    """The calls that a reply writes out, in OpenAI's shape, with ids that repeat on a rerun."""
    text = without_thoughts(text) or ""
    calls: list[dict[str, Any]] = []
    position = 0
    for _ in range(_MOST_CALLS):
        if not (start := _CALL.search(text, position)):
            break
        try:
            call, position = json.JSONDecoder().raw_decode(text, start.start())
        except (ValueError, RecursionError):
            position = start.end()
            continue
        name = call.get("tool") or ("arguments" in call and call.get("name"))
        if name and isinstance(name, str):
            given = call.get("arguments", {})
            function = {
                "name": name,
                "arguments": given if isinstance(given, str) else json.dumps(given),
            }
            calls.append(
                {"id": f"call_{turn}_{len(calls)}", "type": "function", "function": function}
            )
    return calls


def _written(function: dict[str, str]) -> str:
    return f'{{"tool": {json.dumps(function["name"])}, "arguments": {function["arguments"]}}}'
