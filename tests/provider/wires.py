"""Replies and errors in each provider's own format."""

import json
from itertools import count

_ids = count(1)


def wire_of(path):
    path = path.partition("?")[0]
    endings = {
        "/chat/completions": "openai",
        "/messages": "anthropic",
        ":generateContent": "gemini",
        "/api/chat": "ollama",
        "/responses": "responses",
        "/v2/chat": "cohere",
    }
    return next((wire for ending, wire in endings.items() if path.endswith(ending)), None)


def _as_object(arguments):
    return json.loads(arguments) if isinstance(arguments, str) else arguments


def _openai(say, request):
    message = {"role": "assistant", "content": say.text or None}
    if say.reasoning:
        message["reasoning_content"] = say.reasoning
    if say.refusal:
        message |= {"content": None, "refusal": say.text}
    if say.calls:
        message["tool_calls"] = [
            {
                "id": f"call_{next(_ids)}",
                "type": "function",
                "function": {
                    "name": call.name,
                    "arguments": call.arguments
                    if isinstance(call.arguments, str)
                    else json.dumps(call.arguments),
                },
                **call.extra,
            }
            for call in say.calls
        ]
    finish = "length" if say.cut_off else "tool_calls" if say.calls else "stop"
    usage = {
        "prompt_tokens": say.input_tokens,
        "completion_tokens": say.output_tokens,
        "total_tokens": say.input_tokens + say.output_tokens,
        "completion_tokens_details": {"reasoning_tokens": say.reasoning_tokens},
    }
    return {
        "id": f"chatcmpl-{next(_ids)}",
        "object": "chat.completion",
        "created": 1,
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
    } | ({"usage": usage} if say.usage else {})


def _thinking():
    return {"type": "thinking", "thinking": "Let me see.", "signature": f"c2lnbmVk{next(_ids)}"}


def _anthropic(say, request):
    content = [{"type": "text", "text": say.text}] if say.text else []
    forced = request.get("tool_choice", {}).get("name")
    if forced and not say.calls and say.text.startswith("{") and not say.cut_off:
        # Older models take a schema as a tool that they are made to call.
        block = {"type": "tool_use", "id": "toolu_0", "name": forced, "input": json.loads(say.text)}
        content = [block]
    if say.reasoning_tokens:
        content.insert(0, _thinking())
    for number, call in enumerate(say.calls):
        content += [_thinking()] if number and say.reasoning_tokens else []
        block = {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": call.name}
        content.append(block | {"input": _as_object(call.arguments), **call.extra})
    stop = "max_tokens" if say.cut_off else "tool_use" if say.calls else "end_turn"
    usage = {"input_tokens": say.input_tokens, "output_tokens": say.output_tokens}
    return {
        "id": f"msg_{next(_ids)}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": content,
        "stop_reason": "refusal" if say.refusal else stop,
        "stop_sequence": None,
    } | ({"usage": usage} if say.usage else {})


def _gemini(say, _request):
    parts = [{"text": say.text}] if say.text else []
    parts += [
        {"functionCall": {"name": call.name, "args": _as_object(call.arguments)}, **call.extra}
        for call in say.calls
    ]
    finish = "MAX_TOKENS" if say.cut_off else "STOP"
    usage = {
        "promptTokenCount": say.input_tokens,
        # Gemini counts thoughts apart from the answer, and bills both as output.
        "candidatesTokenCount": say.output_tokens - say.reasoning_tokens,
        "thoughtsTokenCount": say.reasoning_tokens,
        "totalTokenCount": say.input_tokens + say.output_tokens,
    }
    content = {"role": "model"} | ({"parts": parts} if parts else {})
    candidate = {"content": content, "finishReason": finish, "index": 0}
    return {"candidates": [candidate], "modelVersion": "scripted"} | (
        {"usageMetadata": usage} if say.usage else {}
    )


def _ollama(say, request):
    message = {"role": "assistant", "content": say.text}
    if say.calls:
        message["tool_calls"] = [
            {"function": {"name": call.name, "arguments": _as_object(call.arguments)}, **call.extra}
            for call in say.calls
        ]
    usage = {"prompt_eval_count": say.input_tokens, "eval_count": say.output_tokens}
    return {
        "model": request["model"],
        "created_at": "2026-01-01T00:00:00Z",
        "message": message,
        "done": True,
        "done_reason": "length" if say.cut_off else "stop",
    } | (usage if say.usage else {})


def _responses(say, request):
    sealed = f"c2VhbGVk{next(_ids)}"
    output = [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": sealed}]
    if say.text:
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
        output.append(
            message | {"content": content, "phase": "commentary" if say.calls else "final_answer"}
        )
    output += [
        {
            "type": "function_call",
            "call_id": f"call_{next(_ids)}",
            "name": call.name,
            "arguments": json.dumps(_as_object(call.arguments)),
        }
        for call in say.calls
    ]
    return {
        "id": f"resp_{next(_ids)}",
        "object": "response",
        "created_at": 1,
        "model": request["model"],
        "status": "incomplete" if say.cut_off else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if say.cut_off else None,
        "error": None,
        "output": output,
        "usage": {
            "input_tokens": say.input_tokens,
            "output_tokens": say.output_tokens,
            "total_tokens": say.input_tokens + say.output_tokens,
            "output_tokens_details": {"reasoning_tokens": say.reasoning_tokens},
        },
    }


def _cohere(say, _request):
    tokens = {"input_tokens": say.input_tokens, "output_tokens": say.output_tokens}
    return {
        "id": f"chat_{next(_ids)}",
        "finish_reason": "MAX_TOKENS" if say.cut_off else "COMPLETE",
        "message": {"role": "assistant", "content": [{"type": "text", "text": say.text}]},
        "usage": {"billed_units": tokens, "tokens": tokens},
    }


REPLIES = {
    "openai": _openai,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "ollama": _ollama,
    "responses": _responses,
    "cohere": _cohere,
}


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _openai_events(body):
    (choice,) = body["choices"]
    message = choice["message"]
    deltas = [{"role": "assistant", "content": None}]
    for key in ("reasoning_content", "content"):
        deltas += [{key: half} for half in _halves(message.get(key) or "")]
    for index, call in enumerate(message.get("tool_calls", ())):
        first, second = _halves(call["function"]["arguments"])
        opening = call | {"index": index, "function": call["function"] | {"arguments": first}}
        rest = {"index": index, "id": "", "function": {"name": None, "arguments": second}}
        deltas += [{"tool_calls": [opening]}, {"tool_calls": [rest]}]
    chunk = body | {"object": "chat.completion.chunk", "usage": None}
    for delta in deltas:
        yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield chunk | {"choices": [], "usage": body.get("usage")}


def _anthropic_events(body):
    started = {"content": [], "stop_reason": None, "usage": body["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": body | started}
    for index, block in enumerate(body["content"]):
        if block["type"] == "tool_use":
            key, text, empty = "partial_json", json.dumps(block["input"]), {"input": {}}
        else:
            key, text, empty = block["type"], block[block["type"]], {block["type"]: ""}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for half in _halves(text):
            yield {
                "type": "content_block_delta",
                "index": index,
                "delta": {"type": "delta", key: half},
            }
        yield {"type": "content_block_stop", "index": index}
    usage = {"output_tokens": body["usage"]["output_tokens"]}
    yield {"type": "message_delta", "delta": {"stop_reason": body["stop_reason"]}, "usage": usage}
    yield {"type": "message_stop"}


def _responses_events(body):
    yield {"type": "response.created", "response": body | {"status": "in_progress", "output": []}}
    yield {"type": "response.output_text.delta", "delta": "The start"}
    yield {"type": "response.completed", "response": body}


def as_stream(wire, body):
    """A reply's body as the text of a stream."""
    if wire == "ollama":
        first, second = _halves(body["message"]["content"])
        start = {"message": {"role": "assistant", "content": first}, "done": False}
        end = body | {"message": body["message"] | {"content": second}}
        return f"{json.dumps(start)}\n{json.dumps(end)}\n"
    events = {"openai": _openai_events, "anthropic": _anthropic_events}.get(wire, _responses_events)
    text = "".join(f"data: {json.dumps(event)}\n\n" for event in events(body))
    return text + ("data: [DONE]\n\n" if wire == "openai" else "")


_KINDS = {
    400: ("invalid_request_error", "INVALID_ARGUMENT"),
    401: ("authentication_error", "UNAUTHENTICATED"),
    403: ("permission_error", "PERMISSION_DENIED"),
    404: ("not_found_error", "NOT_FOUND"),
    429: ("rate_limit_error", "RESOURCE_EXHAUSTED"),
    503: ("api_error", "UNAVAILABLE"),
    529: ("overloaded_error", "UNAVAILABLE"),
}


def error(wire, fail):
    kind, status = _KINDS.get(fail.status, ("api_error", "INTERNAL"))
    if wire == "anthropic":
        return {"type": "error", "error": {"type": kind, "message": fail.message}}
    if wire == "gemini":
        code = 500 if fail.status == 200 else fail.status
        return {"error": {"code": code, "message": fail.message, "status": status}}
    if wire == "ollama":
        return {"error": fail.message}
    return {"error": {"message": fail.message, "type": kind, "param": None, "code": fail.code}}
