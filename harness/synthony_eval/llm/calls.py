"""How a request is put to one model: its options, its schema, its tools and its prompt caching."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal

from synthony_eval.llm import json_tools, price_list
from synthony_eval.llm.chat import Message, Request
from synthony_eval.llm.cost import estimate_tokens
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
    decoding: Literal["free", "schema", "constrained"] = "free"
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
        self.max_tokens = settings.max_tokens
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
        seed = request.seed % 2**31  # Gemini takes only 32 bits, signed.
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
        if request.tools and "tools" in self.left_out:
            protocol, messages = "json", json_tools.as_plain_messages(request)
        elif request.tools:
            protocol = "native"
            options |= self._tool_options(request)
        elif not request.free_text:
            is_bounded = "schema_bounds" not in self.left_out
            options["response_format"] = _schema(request.candidates, is_bounded=is_bounded)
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
        decoding: Literal["schema", "free"] = "schema" if has_schema else "free"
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


def _schema(candidates: tuple[str, ...], *, is_bounded: bool) -> dict[str, Any]:
    """Return the schema of an answer. Its bounds keep a small model from writing on for ever."""
    # The names keep the order shown, since the model sees them here too.
    names = {"type": "string", "enum": list(candidates)}
    ranking: dict[str, Any] = {"type": "array", "items": names}
    reason: dict[str, Any] = {"type": "string"}
    if is_bounded:
        ranking |= {"minItems": len(candidates), "maxItems": len(candidates)}
        reason |= {"maxLength": _LONGEST_REASON}
    schema = {
        "type": "object",
        "properties": {"ranking": ranking, "reason": reason},
        "required": ["ranking", "reason"],
        "additionalProperties": False,
    }
    return {
        "type": "json_schema",
        "json_schema": {"name": "answer", "strict": True, "schema": schema},
    }
