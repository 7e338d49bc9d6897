"""A streamed answer, assembled into the body that its server would have sent in one piece."""

from synthony_eval.llm.response_bodies import Body, error_in, finish_reason, parse

# The fields whose pieces are joined. A later value of any other field replaces the earlier one.
_TEXTS = {
    *("content", "text", "refusal", "arguments", "partial_json"),
    *("reasoning", "reasoning_content", "thinking", "summary"),
}


def assemble(raw: bytes) -> Body:
    """Return the body that a stream of OpenAI, Anthropic or Ollama adds up to.

    It is an error if the stream ends early, and empty if these bytes are no stream.
    """
    if not raw.lstrip().startswith((b"data:", b"event:", b"id:", b":", b"{")):
        return {}
    events = [event for line in raw.splitlines() if (event := parse(line.removeprefix(b"data:")))]
    if not events:
        return {}
    if error := next(filter(error_in, events), None):
        return error
    body: Body = {}
    for event in events:
        match event:
            case {"response": {"status": "completed" | "incomplete" | "failed"} as response}:
                return dict(response)  # The Responses API ends with the whole of it.
            case {"type": "message_start", "message": part}:
                _merge(body, part)
            case {"index": index, "content_block": block} | {"index": index, "delta": block}:
                kind = {"type": None} if "delta" in event else {}
                _merge(body, {"content": [block | kind | {"index": index}]})
            case {"type": "message_delta", "delta": part}:
                _merge(body, part | {"usage": event.get("usage")})
            case {"choices": [choice, *_]}:
                choice = {"message": choice.pop("delta", None)} | choice | {"index": 0}
                _merge(body, event | {"choices": [choice], "object": "chat.completion"})
            case _ if "type" not in event:
                _merge(body, event | {"object": None})
    if not (finish_reason(body) or b"[DONE]" in raw[-64:]):
        return {"error": "The stream ended before the reply did"}
    for block in body.get("content", ()):
        del block["index"]
        if arguments := block.pop("partial_json", None):
            block["input"] = parse(arguments.encode())
    return body


def _merge(whole: Body, part: Body) -> None:
    for key, value in part.items():
        if isinstance(value, dict):
            _merge(whole.setdefault(key, {}), value)
        elif isinstance(value, list):
            items = whole.setdefault(key, [])
            for item in value:
                index = item.get("index") if isinstance(item, dict) else None
                if index is None:
                    items.append(item)
                    continue
                if not (same := [old for old in items if old.get("index") == index]):
                    items.append({})
                _merge((same or items)[-1], item)
        elif isinstance(value, str) and key in _TEXTS:
            whole[key] = whole.get(key, "") + value
        elif value is not None and (value != "" or key not in whole):
            whole[key] = value
