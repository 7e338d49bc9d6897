"""What the body of a server's answer says, in its own format, before LiteLLM reshapes it."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from synthony_eval.llm.chat import Usage

Body = dict[str, Any]

# Providers' finish reasons: those that the model causes, those of a filter, and outages.
_ORDINARY = ("stop", "end_turn", "stop_sequence", "eos", "eos_token", "tool_calls", "tool_use")
_MODELS_OWN = re.compile(r"refusal|malformed|_tool_call")
_FILTERED = re.compile(
    r"filter|safety|recitation|blocklist|prohibited|spii|language|guardrail|sensitive|toxic"
)
_BROKE_OFF = re.compile(
    r"error|abort|cancel|fail|time_?out|overload|insufficient|unload|missing|^(load|other)$"
)


def parse(raw: bytes) -> Body:
    """Return the JSON object in a body, or an empty one if it holds anything else."""
    try:
        value = json.loads(raw)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def first_choice(body: Body) -> Body:
    """Return the first of OpenAI's `choices` or Gemini's `candidates`, or an empty one."""
    match body.get("choices") or body.get("candidates"):
        case [dict() as choice, *_]:
            return choice
    return {}


def error_in(body: Body) -> Any:
    """Return the error that a body reports, as text or a mapping, if any."""
    return body.get("error") or first_choice(body).get("error")


def error_text(body: Body) -> str:
    """Return the message of a body's error, with the cause that OpenRouter keeps beside it."""
    match error := error_in(body):
        case {"metadata": {"raw": raw}}:
            cause = raw if isinstance(raw, dict) else parse(str(raw).encode(errors="replace"))
            return f"{error.get('message')}: {error_text(cause) or raw}"
        case {"message": message} if message:
            return str(message)
    return str(error or body.get("message") or "")


def finish_reason(body: Body) -> str | None:
    """Return the provider's own word for why the reply ended."""
    choice = first_choice(body)
    words = (
        *(choice.get(key) for key in ("finish_reason", "finishReason")),
        *(body.get(key) for key in ("stop_reason", "done_reason")),
        _block_reason(body),
    )
    return next((word for word in words if word and isinstance(word, str)), None)


def _block_reason(body: Body) -> object:
    feedback = body.get("promptFeedback")
    return feedback.get("blockReason") if isinstance(feedback, dict) else None


def is_filtered(body: Body, reason: str | None) -> bool:
    """Return whether the provider's filter, and not the model, held the reply back."""
    return bool(_block_reason(body) or _FILTERED.search((reason or "").lower()))


def broke_off(body: Body, reason: str | None) -> bool:
    """Return whether the server says that it, and not the model, ended the reply."""
    return body.get("done") is False or bool(_BROKE_OFF.search((reason or "").lower()))


def is_models_own_silence(reason: str | None, usage: Usage | None) -> bool:
    """Return whether an empty reply was refused, malformed, or ended in the usual way."""
    word = (reason or "").lower()
    return bool(_MODELS_OWN.search(word) or (usage and word in _ORDINARY))


def holds_output(body: Body) -> bool:
    """Return whether the model wrote something, in whatever shape."""
    if [] in (body.get("choices"), body.get("candidates")):
        return False
    choice, usage = first_choice(body), usage_in(body)
    message = choice.get("message") or body.get("message")
    content = message.get("content") if isinstance(message, dict) else body.get("content")
    return bool(content or (usage and usage.output_tokens))


def normalize_body(body: Body) -> Body:
    """Return the body in a shape that LiteLLM can read."""
    changes: Body = {}
    choice = first_choice(body)
    message = choice.get("message")
    if isinstance(message, dict) and isinstance(parts := message.get("content"), list):
        changes["choices"] = [choice | {"message": message | {"content": _text_of(parts)}}]
    # LiteLLM needs counts in these formats, and `usage_in` reads zeros as unknown.
    if "stop_reason" in body and not body.get("usage"):
        changes["usage"] = {"input_tokens": 0, "output_tokens": 0}
    if "candidates" in body and not body.get("usageMetadata"):
        changes["usageMetadata"] = {"promptTokenCount": 0, "totalTokenCount": 0}
    return body | changes


def _text_of(parts: list[object]) -> str:
    texts = []
    for part in parts:
        match part:
            case str(text) | {"type": "text" | "output_text", "text": str(text)}:
                texts.append(text)
            case {"type": "refusal", "refusal": str(text)}:
                texts.append(text)
    return "".join(texts)


def usage_in(body: Body) -> Usage | None:
    """Return the tokens that the server counted. LiteLLM would guess where it counted none."""
    block = body.get("usage") or body.get("usageMetadata") or body

    def count(*keys: str) -> int:
        values = (block.get(key) for key in keys) if isinstance(block, dict) else ()
        return sum(value for value in values if isinstance(value, int) and value > 0)

    read = count("prompt_tokens", "input_tokens", "promptTokenCount", "prompt_eval_count")
    read += count("cache_read_input_tokens", "cache_creation_input_tokens")
    written = count("completion_tokens", "output_tokens", "candidatesTokenCount", "eval_count")
    written = max(written, count("total_tokens", "totalTokenCount") - read)
    if not (read or written):
        return None
    return Usage(input_tokens=read, output_tokens=written, reported_cost=reported_cost(body, {}))


def reported_cost(body: Body, headers: Mapping[str, str]) -> float | None:
    """Return what OpenRouter, a LiteLLM proxy or their like says that a call cost, in dollars."""
    match body.get("usage"):
        case {"cost": fee, "is_byok": True, "cost_details": {"upstream_inference_cost": upstream}}:
            amounts = [fee, upstream]
        case {"cost": int() | float() as cost}:
            amounts = [cost]
        case _:
            amounts = [headers.get("x-litellm-response-cost")]
    try:
        total = sum(map(float, amounts))
    except (TypeError, ValueError):
        return None
    return total if 0 <= total < math.inf else None


def served_model(body: Body) -> str | None:
    """Return the model's name as the server reports it. Of a path, only the last part is kept."""
    name = body.get("model") or body.get("modelVersion")
    if not isinstance(name, str):
        return None
    return re.split(r"[/\\]", name)[-1] if re.match(r"[/~]|\w:\\", name) else name
