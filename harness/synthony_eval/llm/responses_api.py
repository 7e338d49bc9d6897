"""OpenAI's Responses API, translated from and to the shape of a chat completion.

LiteLLM can translate too, but then it uses connections of its own, so that we could neither add
the login of an address nor see the answer. It also raises on a reply that holds only reasoning.
"""

import re
from collections.abc import Iterator
from typing import Any

from synthony_eval.llm import price_list
from synthony_eval.llm.calls import PreparedCall
from synthony_eval.llm.chat import Message, ToolCall
from synthony_eval.llm.exchange import Body, value_at
from synthony_eval.llm.routes import Route

_GPT_VERSION = re.compile(r"gpt-(\d)(?:\.(\d+))?(?!\d)")
_FINISH_REASONS = {"completed": "stop", "max_output_tokens": "length"}


def is_needed(route: Route, call: PreparedCall) -> bool:
    """Return whether the model takes this call only through the Responses API."""
    if not route.has_responses_api:
        return False
    is_asked_for = "responses_api" in call.sent or route.model.startswith("responses/")
    if is_asked_for or price_list.look_up(route.settings.name).get("mode") == "responses":
        return True
    gpt, effort = _GPT_VERSION.search(route.model), call.options.get("reasoning_effort")
    if not gpt or "tools" not in call.options or effort == "none":
        return False
    # From GPT-5.4 a chat completion cannot have both tools and reasoning, and from GPT-5.6 a model
    # reasons unasked. A gateway may not serve the Responses API, so there it takes a stated effort.
    version = int(gpt[1]), int(gpt[2] or 0)
    is_gateway = route.provider == "openai" and route.has_other_host
    return version >= (5, 4) if effort else version >= (5, 6) and not is_gateway


def arguments_for(call: PreparedCall) -> dict[str, Any]:
    """Return the arguments of `litellm.aresponses` for a call. The provider is to store nothing."""
    options = {"store": False, **call.options}
    options.pop("seed", None)
    for name in ("max_tokens", "max_completion_tokens"):
        if name in options:
            options["max_output_tokens"] = options.pop(name)
    if effort := options.pop("reasoning_effort", None):
        options["reasoning"] = {"effort": effort, **options.get("reasoning", {})}
    if verbosity := options.pop("verbosity", None):
        options["text"] = {"verbosity": verbosity}
    if schema := options.pop("response_format", None):
        text_format = {"type": "json_schema", **schema["json_schema"]}
        options["text"] = {**options.get("text", {}), "format": text_format}
    if tools := options.get("tools"):
        options["tools"] = [{"type": "function", "strict": False, **t["function"]} for t in tools]
        # Since nothing is stored, the reasoning must travel with the conversation.
        options.setdefault("include", ["reasoning.encrypted_content"])
    return options | {"input": [item for message in call.messages for item in _items(message)]}


def as_chat_completion(body: Body) -> Body:
    """Return the body of a response as a chat completion would have it."""
    output = body["output"]
    said = [item for item in output if item["type"] == "message"]
    # Commentary is what the model says on the way, so it is the text only if nothing follows.
    final = [item for item in said if item.get("phase") != "commentary"] or said
    parts = (part for item in final for part in item["content"])
    text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
    calls = [
        ToolCall(id=item["call_id"], name=item["name"], arguments=item["arguments"]).as_entry()
        for item in output
        if item["type"] == "function_call"
    ]
    # Nothing is stored, so reasoning without its encrypted content could not be sent back.
    blocks = [it for it in output if it["type"] != "reasoning" or it.get("encrypted_content")]
    message = {"content": text, "tool_calls": calls, "blocks": blocks}
    cause = value_at(body, "incomplete_details.reason", "status")
    usage = {
        name.replace("input", "prompt").replace("output", "completion"): value
        for name, value in (body.get("usage") or {}).items()
    }
    return {
        **{name: body.get(name) for name in ("model", "service_tier", "error")},
        "choices": [{"message": message, "finish_reason": _FINISH_REASONS.get(cause, cause)}],
        "usage": usage,
    }


def _items(message: Message) -> Iterator[dict[str, Any]]:
    """Yield the input items that stand for a chat message."""
    content, answered = message.get("content"), message.get("tool_call_id")
    if message["role"] == "tool":
        yield {"type": "function_call_output", "call_id": answered, "output": content}
        return
    calls = {call["id"]: call["function"] for call in message.get("tool_calls") or ()}
    for item in message.get("blocks", ()):
        if item["type"] == "reasoning":
            yield {name: value for name, value in item.items() if name != "status"}
        elif item["type"] != "function_call":
            yield item
        elif item["call_id"] in calls:
            yield item | calls.pop(item["call_id"])  # Its arguments may have been made valid.
    if isinstance(content, list):
        content = [{**part, "type": "input_text"} for part in content]
    if content and "blocks" not in message:
        yield {"role": message["role"], "content": content}
    for call_id, function in calls.items():
        yield {"type": "function_call", "call_id": call_id, **function}
