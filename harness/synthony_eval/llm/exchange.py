"""One HTTP call and its answer, read in the server's own format before LiteLLM reshapes it."""

import json
import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from typing import TYPE_CHECKING, Any

from synthony_eval.llm.chat import Usage

if TYPE_CHECKING:
    from synthony_eval.llm.faults import Fault

Body = dict[str, Any]

# The fields whose pieces a stream joins. A later value of any other replaces the earlier one.
_TEXTS = {
    *("content", "text", "refusal", "arguments", "partial_json"),
    *("reasoning", "reasoning_content", "thinking", "summary"),
}
# Where each format counts the input that was read from the prompt cache, or written to it.
_CACHE_READS = (
    *("prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens"),
    *("cache_read_input_tokens", "cachedContentTokenCount"),
)
_CACHE_WRITES = (
    *("prompt_tokens_details.cache_write_tokens", "input_tokens_details.cache_write_tokens"),
    "cache_creation_input_tokens",
)


@dataclass(repr=False)
class Exchange:
    """One call and its answer. It stays empty where LiteLLM uses its own connections."""

    edit: Callable[[Body, str], Body] = lambda body, path: {}
    """From the body that LiteLLM wrote, and its path, to the entries to lay over that body."""
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None
    request: Body = field(default_factory=dict)
    fault: "Fault | None" = None
    """Why no answer came. Its message may hold a secret."""
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    start: str = ""
    """The start of the body, as it came."""
    body: Body = field(default_factory=dict)
    is_whole: bool = True
    """False for an answer that is too large, of which only the start is read."""

    def usage(self, completion: Body | None = None) -> Usage | None:
        """Return the tokens that the server counted, as its body or a completion gives them."""
        source = completion or self.body
        counts = value_at(source, "usage", "usageMetadata") or source

        def count(*paths: str) -> int:
            value = value_at(counts, *paths)
            return max(value, 0) if isinstance(value, int) else 0

        # Anthropic counts what it reads from its cache, and writes to it, apart from the rest.
        parts = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        read = count("prompt_tokens", "promptTokenCount", "prompt_eval_count")
        read = read or sum(map(count, parts))
        written = count("completion_tokens", "output_tokens", "candidatesTokenCount", "eval_count")
        # Most count reasoning within the completion. Those that do not still count it in the total.
        written = max(written, count("total_tokens", "totalTokenCount") - read)
        if not (read or written):
            return None
        return Usage(
            input_tokens=read,
            output_tokens=written,
            reasoning_tokens=count("completion_tokens_details.reasoning_tokens"),
            cached_input_tokens=count(*_CACHE_READS),
            cache_write_tokens=count(*_CACHE_WRITES),
            reported_cost=self._reported_cost(),
        )

    def _reported_cost(self) -> float | None:
        """Return what OpenRouter, a LiteLLM proxy or their like says that the call cost."""
        match self.body.get("usage"):
            case {"cost": fee, "is_byok": True, "cost_details": {"upstream_inference_cost": rest}}:
                amounts = [fee, rest]
            case {"cost": int() | float() as cost}:
                amounts = [cost]
            case _:
                amounts = [self.headers.get("x-litellm-response-cost")]
        try:
            total = sum(map(float, amounts))
        except (TypeError, ValueError):
            return None
        return total if 0 <= total < math.inf else None


current_exchange: ContextVar[Exchange] = ContextVar("current_exchange")
"""Where the transport records the answer to the call that the current task is making."""


def parse(raw: bytes | str) -> Body:
    """Return the JSON object in a body, or an empty one if it holds anything else."""
    try:
        value = json.loads(raw)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def value_at(body: Any, *paths: str) -> Any:
    """Return the first value that is not empty at any of some paths, such as `choices.0.error`."""
    for path in paths:
        steps = (int(step) if step.isdigit() else step for step in path.split("."))
        with suppress(LookupError, TypeError):
            if value := reduce(getitem, steps, body):
                return value
    return None


def error_in(body: Body) -> Any:
    """Return the error that a body reports, as text or a mapping, if any."""
    return value_at(body, "error", "choices.0.error", "candidates.0.error")


def error_text(body: Body) -> str:
    """Return the message of a body's error, with the cause that OpenRouter keeps beside it."""
    error = error_in(body)
    text = str(value_at(error, "message") or error or body.get("message") or "")
    if raw := value_at(error, "metadata.raw"):
        return f"{text}: {error_text(raw if isinstance(raw, dict) else parse(str(raw))) or raw}"
    return text


def finish_reason(body: Body) -> str | None:
    """Return the provider's own word for why the reply ended."""
    of_choice = "choices.0.finish_reason", "candidates.0.finishReason"
    word = value_at(body, *of_choice, "stop_reason", "done_reason", "promptFeedback.blockReason")
    return word if isinstance(word, str) else None


def changes_for_litellm(body: Body) -> Body:
    """Return the entries that must be laid over a body before LiteLLM can read it."""
    changes: Body = {}
    match body:
        case {"choices": [{"message": {"content": list(parts)} as message} as choice, *_]}:
            changes["choices"] = [choice | {"message": message | {"content": _text_of(parts)}}]
    # LiteLLM needs counts in these formats, and `Exchange.usage` reads zeros as unknown.
    if "stop_reason" in body and not body.get("usage"):
        changes["usage"] = {"input_tokens": 0, "output_tokens": 0}
    if "candidates" in body and not body.get("usageMetadata"):
        changes["usageMetadata"] = {"promptTokenCount": 0, "totalTokenCount": 0}
    return changes


def _text_of(parts: list[object]) -> str:
    """Return the words in the parts of a message's content, without its reasoning."""
    texts = []
    for part in parts:
        match part:
            case str(text) | {"type": "text" | "output_text", "text": str(text)}:
                texts.append(text)
            case {"type": "refusal", "refusal": str(text)}:
                texts.append(text)
    return "".join(texts)


def assemble_stream(raw: bytes) -> Body:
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
