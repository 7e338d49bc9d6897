"""Tool calls in the text of a conversation, for servers that do not handle tools.

We ask for `{"tool": ..., "arguments": ...}`, and also read the forms that models are trained on:

    {"name": ..., "arguments": ...}                          Hermes, Qwen 2.5 and 3
    {"name": ..., "parameters": ...}, <function=NAME>{...}   Llama 3
    <function=NAME><parameter=KEY>VALUE</parameter>          Qwen3-Coder
    to=functions.NAME ... {...}                              gpt-oss
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from synthony_eval.llm.chat import Message, Reply, Request, Tool, ToolCall
from synthony_eval.llm.conversation import valid_conversation
from synthony_eval.llm.reasoning import without_reasoning

_INSTRUCTIONS = (
    "You can use the tools below. To call one, reply with only this JSON, and wait for the "
    'result:\n{"tool": "<its name>", "arguments": {<its arguments>}}\n\n'
)
_ANSWER_NOW = "The tools can no longer be called. Give your final answer now."
_CALL = re.compile(
    r"<function=(?P<tag>[\w.-]++)>\s*+|to=functions\.(?P<recipient>[\w-]+?)(?:json)?\b[^{]{0,40}+"
    r'|(?=\{\s*+"(?:tool|name|type|arguments|parameters)"\s*+:)'
)
_PARAMETER = re.compile(r"<parameter=([\w.-]++)>(.*?)</parameter>\s*+", re.DOTALL)
_OPENING = re.compile(r"(?:<tool_call>|<\|python_tag\|>|```\w*+)\s*+$")
_CLOSING = re.compile(r"(?:\s*+</function>)?(?:\s*+(?:</tool_call>|```))?")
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
    for message in valid_conversation(request.messages):
        role, text = message["role"], message.get("content") or ""
        calls = message.get("tool_calls") or ()
        if isinstance(text, list) and (calls or role == "tool"):
            text = "".join(part.get("text", "") for part in text)
        names |= {call["id"]: call["function"]["name"] for call in calls}
        if calls and not _calls_in(without_reasoning(text) or "", request.tools):
            text = "\n".join([text, *(_as_text(call["function"]) for call in calls)]).strip()
        if role == "tool":
            role, text = "user", f"Result of {names.get(message['tool_call_id'])}:\n{text}"
        plain.append({"role": role, "content": text})
    plain.insert(plain[0]["role"] == "system", {"role": "system", "content": _INSTRUCTIONS + tools})
    if request.must_answer:
        plain.append({"role": "user", "content": _ANSWER_NOW})
    return plain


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
    found = _calls_in(text, request.tools)
    written = [call for call in found if names is None or call.name in names]
    if not written:
        return reply
    # Mistral refuses an id that is not nine letters or digits.
    turn = f"call{len(request.messages) % 1000:03}"
    calls = tuple(
        ToolCall(id=f"{turn}{n:02}", name=call.name, arguments=call.arguments)
        for n, call in enumerate(written)
    )
    listed = [call.as_entry() for call in calls]
    # A server's template writes out the listed calls, and a model that sees each twice imitates it.
    is_native = reply.tool_protocol == "native"
    said = _OPENING.sub("", text[: written[0].start]) if is_native else text[: written[-1].end]
    message = reply.message | {"content": said.strip(), "tool_calls": listed}
    return reply.model_copy(update={"message": message, "tool_calls": calls})


def _calls_in(text: str, tools: Sequence[Tool]) -> list[_WrittenCall]:
    calls = []
    position = 0
    for _ in range(_MOST_CALLS):
        if not (start := _CALL.search(text, position)):
            break
        name = start["tag"] or start["recipient"]
        try:
            if start["tag"] and not text.startswith("{", start.end()):
                given, position = _tagged_arguments(text, start.end(), name, tools)
            else:
                given, position = json.JSONDecoder().raw_decode(text, start.end())
        except (ValueError, RecursionError):
            position = start.end() + 1
            continue
        if not name:
            # A tool's declaration has a name and parameters too, and a description.
            is_call = "arguments" in given or ("parameters" in given and "description" not in given)
            name = given.get("tool") or (is_call and given.get("name"))
            given = given.get("arguments", given.get("parameters", {}))
        if name and isinstance(name, str):
            arguments = given if isinstance(given, str) else json.dumps(given)
            closing = _CLOSING.match(text, position)
            end = closing.end() if closing else position
            calls.append(_WrittenCall(name, arguments, start.start(), end))
    return calls


def _tagged_arguments(
    text: str, position: int, name: str, tools: Sequence[Tool]
) -> tuple[dict[str, Any], int]:
    """Return the `<parameter>` tags from `position` on, and where they end.

    A value is JSON, unless the tool declares it a string, which is written without quotes.
    """
    schemas = {tool.name: tool.parameters for tool in tools}
    declared = schemas.get(name, {}).get("properties", {})
    arguments: dict[str, Any] = {}
    while parameter := _PARAMETER.match(text, position):
        key, position = parameter[1], parameter.end()
        arguments[key] = parameter[2].strip()
        if declared.get(key, {}).get("type") != "string":
            with suppress(ValueError):
                arguments[key] = json.loads(parameter[2])
    return arguments, position


def _as_text(function: dict[str, str]) -> str:
    return f'{{"tool": {json.dumps(function["name"])}, "arguments": {function["arguments"]}}}'
