"""Tool calls as JSON in the text of a conversation, for servers that do not handle tools."""

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from synthony_eval.llm.chat import Message, Reply, Request, ToolCall
from synthony_eval.llm.reasoning import without_reasoning

_INSTRUCTIONS = (
    "You can use the tools below. To call one, reply with only this JSON, and wait for the "
    'result:\n{"tool": "<its name>", "arguments": {<its arguments>}}\n\n'
)
_ANSWER_NOW = "The tools can no longer be called. Give your final answer now."
_CALL = re.compile(r'\{\s*"(?:tool|name|arguments)"\s*:')
_OPENING = re.compile(r"(?:<tool_call>|```\w*)\s*$")
_CLOSING = re.compile(r"\s*(?:</tool_call>|```)")
_MOST_CALLS = 64


class _WrittenCall(NamedTuple):
    name: str
    arguments: str
    start: int
    end: int


def as_plain_messages(request: Request) -> list[Message]:
    """Return the conversation with its tools, calls and results all written out as text."""
    tools = "\n".join(json.dumps(tool.model_dump()) for tool in request.tools)
    names: dict[str, str] = {}
    plain: list[Message] = []
    for message in request.messages:
        role, text = message["role"], message.get("content") or ""
        calls = message.get("tool_calls") or ()
        names |= {call["id"]: call["function"]["name"] for call in calls}
        if calls and not _calls_in(without_reasoning(text) or ""):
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


def with_written_calls(reply: Reply, request: Request) -> Reply:
    """Return the reply with the calls that its text writes out made into tool calls.

    What follows the last call is left out of the message, since the model wrote it without having
    seen any result. The calls get the same ids on a rerun, so that the next turn is cached too.
    """
    if reply.tool_calls or not reply.tool_protocol or request.must_answer:
        return reply
    # Where the server was to find the calls, only a declared tool's name makes JSON a call.
    names = {tool.name for tool in request.tools} if reply.tool_protocol == "native" else None
    text = without_reasoning(reply.text) or ""
    written = [call for call in _calls_in(text) if names is None or call.name in names]
    if not written:
        return reply
    calls = tuple(
        ToolCall(id=f"call_{len(request.messages)}_{n}", name=call.name, arguments=call.arguments)
        for n, call in enumerate(written)
    )
    listed = [
        {"id": call.id, "type": "function", "function": call.model_dump(exclude={"id"})}
        for call in calls
    ]
    # A server's template writes out the listed calls, and a model that sees each twice imitates it.
    is_native = reply.tool_protocol == "native"
    said = _OPENING.sub("", text[: written[0].start]) if is_native else text[: written[-1].end]
    message = reply.message | {"content": said.strip(), "tool_calls": listed}
    return reply.model_copy(update={"message": message, "tool_calls": calls})


def _calls_in(text: str) -> list[_WrittenCall]:
    calls = []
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
            arguments = given if isinstance(given, str) else json.dumps(given)
            closing = _CLOSING.match(text, position)
            end = closing.end() if closing else position
            calls.append(_WrittenCall(name, arguments, start.start(), end))
    return calls


def _as_text(function: dict[str, str]) -> str:
    return f'{{"tool": {json.dumps(function["name"])}, "arguments": {function["arguments"]}}}'
