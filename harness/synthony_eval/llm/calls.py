"""How a request is put to one model, and what is sent instead of a part that its server refuses.

The parts of a call are its options, its schema, its tools and its prompt caching.
"""

import re
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal

from synthony_eval.llm import json_tools, price_list
from synthony_eval.llm.chat import Decoding, Message, Request
from synthony_eval.llm.cost import estimate_tokens
from synthony_eval.llm.grammar import ranking_grammar
from synthony_eval.llm.retries import Fault
from synthony_eval.llm.routes import Route
from synthony_eval.llm.secrets import redact_settings

_LONGEST_REASON = 1000
# In tokens. A small model may never stop, and would only meet its timeout.
_LONGEST_EMBEDDED_TEXT = 256
# About 512 tokens, the shortest prefix that any provider caches.
_FEWEST_CHARACTERS_TO_CACHE = 2000
_SMALLEST_OLLAMA_CONTEXT = 8192
# Where providers' formats nest their options, and how they name a setting of reasoning.
_OPTION_GROUPS = ("options", "generationConfig", "thinkingConfig", "reasoning", "output_config")
_REASONING_OPTIONS = ("think", "thinking", "thinkingConfig")
# How servers' errors name each part of a call that it can do without.
_NAMES_IN_ERRORS = {
    "temperature": r"temperature",
    "seed": r"seed\b",
    "max_tokens": r"max_?(output_?)?tokens|num_predict",
    "max_completion_tokens": r"max_completion_tokens",
    "reasoning_effort": r"reasoning[_. ]effort|think(ing)?",
    "response_format": r"response_?(format|(json_?)?schema|mime)|output_format|json.mode"
    r"|invalid format\b|(json_)?schema|structured.output|grammar|json_tool_call|text\.format",
    "grammar": r"grammar",
    "schema_bounds": r"m(in|ax)_?(items|length)|too (many states|complex)|repetitions",
    "prompt_caching": r"cache_?control|prompt.cach|cache_?point",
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
    "response_format": "Asking for a plain reply instead",
    "schema_bounds": "Sending the schema without bounds instead",
    "tools": "Describing the tools in the prompt instead",
    "system": "Sending the system message as the user's instead",
}
_MOST_GROWTH_OF_MAX_TOKENS = 16


@dataclass(frozen=True)
class PreparedCall:
    """A request as it is put to one model."""

    request: Request
    messages: list[Message]
    options: dict[str, Any]
    """The arguments for LiteLLM, secrets included."""
    sent: dict[str, Any]
    """The same, as the run file records them."""
    max_tokens: int
    decoding: Decoding = "free"
    tool_protocol: Literal["native", "json"] | None = None

    @property
    def parts(self) -> list[str]:
        """The names of the parts of this call that a server might refuse."""
        has_system = any(message["role"] == "system" for message in self.messages)
        return [*self.sent, "system"] if has_system else [*self.sent]

    def as_sent(self, body: dict[str, Any]) -> dict[str, Any]:
        """Return `sent`, corrected by the HTTP request's body, since LiteLLM drops and rewrites."""
        if not body:
            return self.sent
        sent, options = dict(self.sent), dict(body)
        for group in _OPTION_GROUPS:
            if isinstance(options.get(group), dict):
                options = options[group] | options
        for name in ("seed", "temperature"):
            if name not in options:
                sent.pop(name, None)
        if "reasoning_effort" in sent and sent["reasoning_effort"] not in options.values():
            del sent["reasoning_effort"]
            sent |= {name: options[name] for name in _REASONING_OPTIONS if name in options}
        return sent


class CallBuilder:
    """Prepares the calls to one model.

    Attributes:
        left_out: The parts that its calls go without. `ParameterFallbacks` adds to them.
        max_tokens: The limit on a reply. It starts as the model's setting.
    """

    def __init__(self, route: Route) -> None:
        self._route, settings = route, route.settings
        self.left_out = {"max_completion_tokens"}
        self.max_tokens = settings.token_limit
        self._ollama_context = _SMALLEST_OLLAMA_CONTEXT
        stored = redact_settings(settings)
        self._always_sent = dict(stored.params)
        if stored.api_base:
            self._always_sent["api_base"] = stored.api_base
        self._is_claude = "claude" in route.model.lower() and route.provider != "ollama_chat"
        # The list knows nothing of self-hosted models, so an unlisted one is simply tried.
        listed = None if route.is_self_hosted else price_list.look_up(settings.name)
        leave_out = {
            "response_format": not settings.structured_output
            or (listed and not listed.has_schemas),
            "schema_bounds": self._is_claude or route.provider in ("anthropic", "cohere"),
            "seed": route.provider == "anthropic",
            "tools": settings.tool_protocol == "json",
            # Other providers cache a prefix unasked, or not at all.
            "prompt_caching": not (self._is_claude or (listed and listed.has_cache_breakpoints)),
        }
        self.left_out |= {name for name, applies in leave_out.items() if applies}

    def prepare(self, request: Request) -> PreparedCall:
        """Return the call that puts a request to the model."""
        settings = self._route.settings
        seed = (request.seed + request.sample) % 2**31  # Gemini takes only 32 bits, signed.
        messages = deepcopy(list(request.messages))
        if self._route.is_embedded:
            sent: dict[str, Any] = {"temperature": settings.temperature or 0.0, "seed": seed}
            if request.candidates:
                return PreparedCall(request, messages, {}, sent, self.max_tokens, "constrained")
            limit = sent["max_tokens"] = min(self.max_tokens, _LONGEST_EMBEDDED_TEXT)
            return PreparedCall(request, messages, {}, sent, limit)
        options: dict[str, Any] = {
            "temperature": settings.temperature,
            "max_tokens": self.max_tokens,
            "max_completion_tokens": self.max_tokens,
            "seed": seed,
            "reasoning_effort": settings.reasoning_effort,
        }
        protocol: Literal["native", "json"] | None = None
        grammar = None
        takes_grammar = settings.structured_output == "grammar" and bool(request.candidates)
        if request.tools and "tools" in self.left_out:
            protocol, messages = "json", json_tools.as_plain_messages(request)
        elif request.tools:
            protocol = "native"
            options |= self._tool_options(request)
        elif not request.free_text and takes_grammar:
            grammar = ranking_grammar(request.candidates)
        elif request.response_schema:
            schema = {"name": "answer", "schema": request.response_schema}
            options["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif request.candidates and not request.free_text:
            is_bounded = "schema_bounds" not in self.left_out
            options["response_format"] = _schema(request, is_bounded=is_bounded)
        if "system" in self.left_out:
            messages = json_tools.join_turns(map(_as_users_if_system, messages))
        if self._route.provider == "ollama_chat" and "num_ctx" not in settings.params:
            options["num_ctx"] = self._context_for(request)
        options = {k: v for k, v in options.items() if v is not None and k not in self.left_out}

        sent = {**self._always_sent, **options}
        if "tools" in sent:
            sent["tools"] = [tool.name for tool in request.tools]
        if has_schema := "response_format" in sent:
            sent["response_format"] = "json_schema"
            if "schema_bounds" not in self.left_out:
                sent["schema_bounds"] = True
        if "prompt_caching" not in self.left_out and _has_long_system_message(messages):
            self._mark_for_caching(messages, goes_on=bool(request.tools))
            sent["prompt_caching"] = True

        options |= deepcopy(settings.params)
        if self._route.provider == "ollama_chat":
            # Otherwise Ollama silently cuts a prompt that is too long.
            never_cut = {"truncate": False, "shift": False}
            options["extra_body"] = never_cut | (options.get("extra_body") or {})
        decoding: Decoding = "schema" if has_schema else "free"
        if grammar:
            options["extra_body"] = (options.get("extra_body") or {}) | {"grammar": grammar}
            sent["grammar"], decoding = True, "constrained"
        return PreparedCall(request, messages, options, sent, self.max_tokens, decoding, protocol)

    def _tool_options(self, request: Request) -> dict[str, Any]:
        # Ollama has no tool_choice, and does not mind a history of undeclared tools.
        if request.must_answer and self._route.provider == "ollama_chat":
            return {}
        tools = [{"type": "function", "function": tool.model_dump()} for tool in request.tools]
        return {"tools": tools, "tool_choice": "none" if request.must_answer else None}

    def _context_for(self, request: Request) -> int:
        """Return a context for Ollama. It only grows, since each new size reloads the model."""
        while self._ollama_context < 1.5 * estimate_tokens(request) + self.max_tokens:
            self._ollama_context *= 2
        return self._ollama_context

    def _mark_for_caching(self, messages: list[Message], *, goes_on: bool) -> None:
        """Mark the system message, which cases share, as the end of a prefix to cache."""
        system = messages[0]
        if self._is_claude:
            # OpenAI marks the end of a conversation by itself, and Anthropic does not.
            for message in (system, messages[-1]) if goes_on else (system,):
                message["cache_control"] = {"type": "ephemeral"}
        else:
            mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
            system["content"] = [{"type": "text", "text": system["content"], **mark}]


def _has_long_system_message(messages: list[Message]) -> bool:
    match messages:
        case [{"role": "system", "content": str(text)}, *_]:
            return len(text) >= _FEWEST_CHARACTERS_TO_CACHE
    return False


def _as_users_if_system(message: Message) -> Message:
    return {**message, "role": "user"} if message["role"] == "system" else message


def _schema(request: Request, *, is_bounded: bool) -> dict[str, Any]:
    """Return the schema of an answer. Its bounds keep a small model from writing on for ever."""
    candidates = request.candidates
    # The names keep the order shown, since the model sees them here too.
    names = {"type": "string", "enum": list(candidates)}
    ranking: dict[str, Any] = {"type": "array", "items": names}
    reason: dict[str, Any] = {"type": "string"}
    if is_bounded:
        ranking |= {"minItems": len(candidates), "maxItems": len(candidates)}
        reason |= {} if request.reason_first else {"maxLength": _LONGEST_REASON}
    parts = [("ranking", ranking), ("reason", reason)]
    properties = dict(reversed(parts) if request.reason_first else parts)
    schema = {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
    return {
        "type": "json_schema",
        "json_schema": {"name": "answer", "strict": True, "schema": schema},
    }


class ParameterFallbacks:
    """Learns from a server's errors which parts of a call it refuses, and tells the builder."""

    def __init__(self, route: Route, builder: CallBuilder) -> None:
        self._route, self._builder = route, builder
        self._accepted: set[str] = set()

    def accept(self, call: PreparedCall) -> None:
        """Note that a call got a reply, so that its settings are never again left out."""
        self._accepted.update(call.parts)

    def refused_setting(self, call: PreparedCall, fault: Fault) -> str | None:
        """Return the setting that the server refuses: the first one that its error names."""
        if _TOO_LONG.search(fault.message) or _AFTER_WRITING.search(fault.message):
            return None
        is_outright = bool(_REFUSAL.search(fault.message))
        # Some servers refuse with a 404, 500 or 501; then only plain words are believed.
        if fault.status not in (400, 422) and not (is_outright and fault.status in (404, 500, 501)):
            return None
        words = {name: _NAMES_IN_ERRORS[name] for name in call.parts if name in _NAMES_IN_ERRORS}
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
        if any(name == "schema_bounds" for _, name in mentions):
            name = "schema_bounds"  # Such an error names the schema first.
        return None if name in self._accepted - self._builder.left_out else name

    def obstacle(self, name: str, call: PreparedCall, fault: Fault, *, is_capped: bool) -> str:
        """Return what the user must do if calls cannot go on without this setting, else nothing."""
        settings = self._route.settings
        if name in settings.params:
            return f"Check {name} in the model's params"
        if name == "grammar":
            return "The grammar needs llama-server. Start a new run with structured_output: true"
        if name == "tools" and settings.tool_protocol == "native":
            return "Set tool_protocol to json or auto"
        if name not in ("max_tokens", "max_completion_tokens") or self._is_renamed(name, fault):
            return ""
        if is_capped:
            way_out = length_advice(fault) or "Try a lower value"
            return f"--max-cost cannot hold without max_tokens. {way_out}"
        has_grown_enough = call.max_tokens >= _MOST_GROWTH_OF_MAX_TOKENS * settings.token_limit
        return length_advice(fault) if has_grown_enough else ""

    def go_without(self, name: str, call: PreparedCall, fault: Fault) -> str | None:
        """Change the calls from now on. Return what happens instead, the first time only."""
        builder = self._builder
        if name in ("max_tokens", "max_completion_tokens") and _TOO_SHORT.search(fault.message):
            if builder.max_tokens > call.max_tokens:
                return None
            builder.max_tokens *= 2
            return f"Sending {builder.max_tokens} instead, to leave room for reasoning"
        if name in builder.left_out:
            return None
        is_renamed = self._is_renamed(name, fault)
        builder.left_out.add(name)
        if is_renamed:
            builder.left_out.discard("max_completion_tokens")
            return "Sending max_completion_tokens instead"
        return _INSTEAD.get(name, "Going on without it")

    def _is_renamed(self, name: str, fault: Fault) -> bool:
        """Return whether max_completion_tokens takes the place of this setting."""
        is_asked_for = re.search(r"\buse\W+max_completion_tokens", fault.message, re.IGNORECASE)
        is_in_use = "max_completion_tokens" not in self._builder.left_out
        return name == "max_tokens" and bool(is_asked_for or is_in_use)


def length_advice(fault: Fault) -> str:
    """Return which way to move max_tokens, or nothing if the error does not say."""
    if _TOO_LONG.search(fault.message):
        return "Shorten the prompt or lower max_tokens"
    if _TOO_SHORT.search(fault.message):
        return "Raise max_tokens or lower reasoning_effort"
    return ""
