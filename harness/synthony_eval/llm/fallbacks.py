"""The parameters that are sent with a request, and what replaces those that a server refuses."""

import re
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal

from synthony_eval.llm import json_tools, price_list
from synthony_eval.llm.chat import Message, Request
from synthony_eval.llm.retries import Fault
from synthony_eval.llm.routes import Route
from synthony_eval.llm.secrets import redact_settings

# How servers' errors name each part of a call that it can do without.
_NAMES_IN_ERRORS = {
    "temperature": r"temperature",
    "seed": r"seed\b",
    "max_tokens": r"max_?(output_?)?tokens|num_predict",
    "max_completion_tokens": r"max_completion_tokens",
    "reasoning_effort": r"reasoning[_. ]effort|think(ing)?",
    "response_format": r"response_?(format|(json_?)?schema|mime)|output_format|json.mode"
    r"|invalid format\b|(json_)?schema|structured.output|grammar|json_tool_call",
    "tool_choice": r"tool_choice",
    "tools": r"tools\b(?![.\[])|tool[ _-](use|call(ing|s)?|choice)\b(?![.\[])|function.call",
    "system": r"system\W+(role|message|prompt|instruction)|role.{0,30}system|developer instruction",
}
_REFUSAL = re.compile(
    r"support|unknown|unrecogni[sz]ed|unexpected|not (allowed|permitted|enabled|available|implem)"
    r"|unavailable|requires|extra (inputs|fields)|disabled",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input) is too long|max_model_len"
    r"|inputs?\W+tokens\W+\+",
    re.IGNORECASE,
)
_TOO_SHORT = re.compile(
    r"max_\w*tokens\W+must be (greater|larger|at least)|(higher|larger)\W+max_\w*tokens",
    re.IGNORECASE,
)
# The server took the settings, and found fault with what the model then wrote.
_AFTER_WRITING = re.compile(
    r"generated json|fail\w* to (generate|validate|call)|failed_generation|could not finish",
    re.IGNORECASE,
)
_INSTEAD = {
    "max_tokens": "Sending max_completion_tokens instead",
    "response_format": "Asking for a plain reply instead",
    "tools": "Describing the tools in the prompt instead",
    "system": "Sending the system message as the user's instead",
}


@dataclass(frozen=True)
class PreparedCall:
    """A request as it is put to one model."""

    request: Request
    messages: list[Message]
    options: dict[str, Any]
    """The arguments for LiteLLM, secrets included."""
    sent: dict[str, Any]
    """The same, as the run file records them."""
    decoding: Literal["free", "schema", "constrained"] = "free"
    tool_protocol: Literal["native", "json"] | None = None


class ParameterFallbacks:
    """Prepares the calls to one model, leaving out what its server has refused before."""

    def __init__(self, route: Route) -> None:
        self._route = route
        stored = redact_settings(route.settings)
        self._always_sent = stored.params | (
            {"api_base": stored.api_base} if stored.api_base else {}
        )
        self._left_out = {"max_completion_tokens"}
        self._accepted: set[str] = set()
        self._renamed = False
        if route.is_embedded:
            return
        # LiteLLM knows nothing of self-hosted models, so an unlisted one is simply tried.
        listed = (
            None if route.provider == "ollama_chat" else price_list.look_up(route.settings.name)
        )
        if not route.settings.structured_output or (listed and not listed.has_schemas):
            self._left_out.add("response_format")
        if route.provider == "anthropic":
            self._left_out.add("seed")

    def prepare(self, request: Request) -> PreparedCall:
        """Return the call that puts a request to the model."""
        settings = self._route.settings
        # Gemini takes only 32 bits, signed.
        seed = request.seed % 2**31
        messages = deepcopy(list(request.messages))
        if self._route.is_embedded:
            sent: dict[str, Any] = {"temperature": settings.temperature or 0.0, "seed": seed}
            return PreparedCall(request, messages, {}, sent, "constrained")
        options: dict[str, Any] = {
            "temperature": settings.temperature,
            "max_tokens": settings.max_tokens,
            "max_completion_tokens": settings.max_tokens,
            "seed": seed,
            "reasoning_effort": settings.reasoning_effort,
        }
        protocol: Literal["native", "json"] | None = None
        if request.tools and "tools" in self._left_out:
            protocol, messages = "json", json_tools.as_plain_messages(request)
        elif request.tools:
            protocol = "native"
            # Ollama has no tool_choice, and does not mind a history of undeclared tools.
            if not (request.must_answer and self._route.provider == "ollama_chat"):
                tools = [{"type": "function", "function": t.model_dump()} for t in request.tools]
                options |= {"tools": tools, "tool_choice": "none" if request.must_answer else None}
        elif not request.free_text:
            options["response_format"] = _schema(request.candidates)
        if "system" in self._left_out:
            messages = json_tools.join_turns(map(_as_users_if_system, messages))
        options = {k: v for k, v in options.items() if v is not None and k not in self._left_out}
        sent = {**self._always_sent, **options}
        if "tools" in sent:
            sent["tools"] = [tool.name for tool in request.tools]
        if has_schema := "response_format" in sent:
            sent["response_format"] = "json_schema"
        options |= deepcopy(settings.params)
        return PreparedCall(
            request, messages, options, sent, "schema" if has_schema else "free", protocol
        )

    def accept(self, call: PreparedCall) -> None:
        """Note that a call got a reply, so that its settings are never again left out."""
        self._accepted.update(_parts(call))

    def refused_setting(self, call: PreparedCall, fault: Fault) -> str | None:
        """Return the setting that the server refuses: the first one that its error names."""
        if _TOO_LONG.search(fault.message) or _AFTER_WRITING.search(fault.message):
            return None
        is_outright = bool(_REFUSAL.search(fault.message))
        # Some servers refuse with a 404, 500 or 501; then only plain words are believed.
        if fault.status not in (400, 422) and not (is_outright and fault.status in (404, 500, 501)):
            return None
        words = {name: _NAMES_IN_ERRORS[name] for name in _parts(call) if name in _NAMES_IN_ERRORS}
        if "max_tokens" in words:
            # LiteLLM renames it for some models, so the server may know it by either name.
            words["max_tokens"] += "|max_completion_tokens"
        if not is_outright:
            # An error that merely mentions these is about one conversation.
            words = {k: v for k, v in words.items() if k not in ("tools", "system")}
        words |= {name: re.escape(name) + r"\b" for name in self._route.settings.params}
        message = re.sub(rf"\b{re.escape(self._route.model)}\b", "", fault.message)
        mentions = [
            (match.start(), name)
            for name, pattern in words.items()
            if (match := re.search(rf"(?<![a-z])(?:{pattern})", message, re.IGNORECASE))
        ]
        name = min(mentions)[1] if mentions else None
        return None if name in self._accepted - self._left_out else name

    def is_last_length_limit(self, name: str, fault: Fault) -> bool:
        """Return whether going without this setting would leave a reply's length unbounded."""
        if name == "max_tokens":
            return not (self._renamed or _asks_for_other_name(fault))
        return name == "max_completion_tokens"

    def go_without(self, name: str, fault: Fault) -> str | None:
        """Leave a setting out from now on. Return what happens instead, the first time only."""
        if name in self._left_out:
            return None
        self._left_out.add(name)
        if name == "max_tokens" and not _asks_for_other_name(fault):
            return "Going on without it"
        if name == "max_tokens":
            self._renamed = True
            self._left_out.remove("max_completion_tokens")
        return _INSTEAD.get(name, "Going on without it")


def length_advice(fault: Fault) -> str:
    """Return which way to move max_tokens, or nothing if the error does not say."""
    if _TOO_LONG.search(fault.message):
        return "Shorten the prompt or lower max_tokens"
    if _TOO_SHORT.search(fault.message):
        return "Raise max_tokens or lower reasoning_effort"
    return ""


def _as_users_if_system(message: Message) -> Message:
    return {**message, "role": "user"} if message["role"] == "system" else message


def _parts(call: PreparedCall) -> list[str]:
    """Return the names of the parts of a call that a server might refuse."""
    has_system = any(message["role"] == "system" for message in call.messages)
    return [*call.options, "system"] if has_system else [*call.options]


def _asks_for_other_name(fault: Fault) -> bool:
    return bool(re.search(r"\buse\W+max_completion_tokens", fault.message, re.IGNORECASE))


def _schema(candidates: tuple[str, ...]) -> dict[str, Any]:
    # No array bounds, which Anthropic refuses. The names keep the order shown, since the model
    # sees them here too.
    ranking = {"type": "array", "items": {"type": "string", "enum": list(candidates)}}
    schema = {
        "type": "object",
        "properties": {"ranking": ranking, "reason": {"type": "string"}},
        "required": ["ranking", "reason"],
        "additionalProperties": False,
    }
    return {
        "type": "json_schema",
        "json_schema": {"name": "answer", "strict": True, "schema": schema},
    }
