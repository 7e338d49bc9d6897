"""Tool calls as plain JSON in the conversation, for servers that refuse tools."""

import json
import re
from collections.abc import Iterable
from typing import Any

from synthony_eval.llm.chat import Message, Request
from synthony_eval.parsing.reply import without_reasoning

_INSTRUCTIONS = (
    "You can use the tools below. To call one, reply with only this JSON, and wait for the "
    'result:\n{"tool": "<its name>", "arguments": {<its arguments>}}\n\n'
)
_ANSWER_NOW = "The tools can no longer be called. Give your final answer now."
_CALL = re.compile(r'\{\s*"(?:tool|name|arguments)"\s*:')
_MOST_CALLS = 64


def as_plain_messages(request: Request) -> list[Message]:
    """Return the conversation with its tools, calls and results all written out as text."""
    tools = "\n".join(json.dumps(tool.model_dump()) for tool in request.tools)
    names: dict[str, str] = {}
    plain: list[Message] = []
    for message in request.messages:
        role, text = message["role"], message.get("content") or ""
        calls = message.get("tool_calls") or ()
        names |= {call["id"]: call["function"]["name"] for call in calls}
        if calls and not calls_in(text, 0):
            text = "\n".join([text, *(_as_text(call["function"]) for call in calls)]).strip()
        if role == "tool":
            role, text = "user", f"Result of {names.get(message['tool_call_id'])}:\n{text}"
        plain.append({"role": role, "content": text})
    plain.insert(plain[0]["role"] == "system", {"role": "system", "content": _INSTRUCTIONS + tools})
    if request.must_answer:
        plain.append({"role": "user", "content": _ANSWER_NOW})
    return join_turns(plain)


def join_turns(messages: Iterable[Message]) -> list[Message]:
    """Join neighbouring messages of one role, since many chat templates insist on turns."""
    turns: list[Message] = []
    for message in messages:
        if turns and turns[-1]["role"] == message["role"] in ("system", "user"):
            turns[-1] = {**message, "content": f"{turns[-1]['content']}\n\n{message['content']}"}
        else:
            turns.append(message)
    return turns


def calls_in(text: str, turn: int) -> list[dict[str, Any]]:
    """Return the calls that a reply writes out, in OpenAI's shape. A rerun gives the same ids."""
    text = without_reasoning(text) or ""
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
            arguments = call.get("arguments", {})
            function = {
                "name": name,
                "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
            }
            calls.append(
                {"id": f"call_{turn}_{len(calls)}", "type": "function", "function": function}
            )
    return calls


def _as_text(function: dict[str, str]) -> str:
    return f'{{"tool": {json.dumps(function["name"])}, "arguments": {function["arguments"]}}}'
