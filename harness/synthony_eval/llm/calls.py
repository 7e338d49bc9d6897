"""How a request is put to one model: its messages, options, schema, tools and prompt caching."""

import json
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal

from synthony_eval.llm import price_list
from synthony_eval.llm.chat import Decoding, Message, Request
from synthony_eval.llm.conversation import system_text, valid_conversation
from synthony_eval.llm.cost import estimate_tokens
from synthony_eval.llm.json_tools import as_plain_messages
from synthony_eval.llm.ranking_formats import ranking_grammar, ranking_schema
from synthony_eval.llm.routes import Route
from synthony_eval.llm.secrets import redact_settings
from synthony_eval.llm.settings import DEFAULT_MAX_TOKENS

# A small model may never stop, and on a CPU each token takes a tenth of a second.
_FIRST_EMBEDDED_LIMIT = 256
# About 512 tokens, the shortest prefix that any provider caches.
_FEWEST_CHARACTERS_TO_CACHE = 2000
_SMALLEST_OLLAMA_CONTEXT = 8192
_ASKS_FOR_JSON = "Answer with JSON that fits this schema: "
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
            if name not in options and f"random_{name}" not in options:  # Mistral's word.
                sent.pop(name, None)
        if "reasoning_effort" in sent and sent["reasoning_effort"] not in options.values():
            del sent["reasoning_effort"]
            sent |= {name: options[name] for name in _REASONING_OPTIONS if name in options}
        return sent


class CallBuilder:
    """Prepares the calls to one model.

    Attributes:
        left_out: The parts that its calls go without. `Fallbacks` adds to them.
        accepted: The parts that have got a reply. They are never left out afterwards.
        demanded: What its server has asked for: `stream` or `responses_api`.
        max_tokens: The limit with which each request starts.
    """

    def __init__(self, route: Route) -> None:
        self.route, settings = route, route.settings
        self.accepted: set[str] = set()
        self.demanded: set[str] = set()
        default = _FIRST_EMBEDDED_LIMIT if route.is_embedded else DEFAULT_MAX_TOKENS
        self.max_tokens = settings.max_tokens or default
        self._ollama_context = _SMALLEST_OLLAMA_CONTEXT
        stored = redact_settings(settings)
        self._always_sent = dict(stored.params)
        if stored.api_base:
            self._always_sent["api_base"] = stored.api_base
        self._is_claude = "claude" in route.model.lower() and route.provider != "ollama_chat"
        # The list knows nothing of self-hosted models, so an unlisted one is simply tried.
        listed = {} if route.is_self_hosted else price_list.look_up(settings.name)
        lacks_schemas = listed and not listed.get("supports_response_schema")
        # Other models cache a prefix unasked, or not at all.
        is_from_openai = listed.get("litellm_provider") in ("openai", "azure")
        has_breakpoints = is_from_openai and listed.get("supports_prompt_cache_breakpoint")
        leave_out = {
            "max_completion_tokens": True,
            "response_format": lacks_schemas or not settings.structured_output,
            "schema_bounds": self._is_claude or route.provider in ("anthropic", "cohere"),
            "seed": route.provider == "anthropic",
            "tools": settings.tool_protocol == "json",
            "prompt_caching": not (self._is_claude or has_breakpoints),
        }
        self.left_out = {name for name, applies in leave_out.items() if applies}

    def prepare(self, request: Request, max_tokens: int) -> PreparedCall:
        """Return the call that puts a request to the model."""
        route, settings = self.route, self.route.settings
        seed = (request.seed + request.sample) % 2**31  # Gemini takes only 32 bits, signed.
        options: dict[str, Any] = {"temperature": settings.temperature, "seed": seed}
        if route.is_embedded:
            options["temperature"] = settings.temperature or 0.0
            if not request.candidates:
                options["max_tokens"] = max_tokens
            messages = self._messages(request, has_schema=False)
            how: Decoding = "constrained" if request.candidates else "free"
            return PreparedCall(request, messages, {}, options, max_tokens, how)
        options |= dict.fromkeys(("max_tokens", "max_completion_tokens"), max_tokens)
        options["reasoning_effort"] = settings.reasoning_effort
        protocol: Literal["native", "json"] | None = None
        grammar, wants_ranking = None, bool(request.candidates) and not request.free_text
        is_bounded = wants_ranking and "schema_bounds" not in self.left_out
        if request.tools and "tools" in self.left_out:
            protocol = "json"
        elif request.tools:
            protocol = "native"
            options |= self._tool_options(request)
        elif wants_ranking and settings.structured_output == "grammar":
            grammar = ranking_grammar(request.candidates)
        elif wants_ranking or request.response_schema:
            schema = request.response_schema or ranking_schema(request, is_bounded=is_bounded)
            described = {"name": "answer", "strict": wants_ranking, "schema": deepcopy(schema)}
            options["response_format"] = {"type": "json_schema", "json_schema": described}
        if route.provider == "ollama_chat":
            options |= self._ollama_options(request, max_tokens)
        options = {k: v for k, v in options.items() if v is not None and k not in self.left_out}
        messages = self._messages(request, has_schema="response_format" in options)

        sent = {**self._always_sent, **options, **dict.fromkeys(sorted(self.demanded), True)}
        decoding: Decoding = "free"
        if "tools" in sent:
            sent["tools"] = [tool.name for tool in request.tools]
        if "response_format" in sent:
            sent["response_format"], decoding = "json_schema", "schema"
            if is_bounded:
                sent["schema_bounds"] = True
        is_long = len(system_text(messages)) >= _FEWEST_CHARACTERS_TO_CACHE
        if is_long and "prompt_caching" not in self.left_out:
            self._mark_for_caching(messages, goes_on=bool(request.tools))
            sent["prompt_caching"] = True

        options |= deepcopy(settings.params)
        if route.provider == "ollama_chat":
            # Otherwise Ollama silently cuts a prompt that is too long.
            never_cut = {"truncate": False, "shift": False}
            options["extra_body"] = never_cut | (options.get("extra_body") or {})
        if grammar:
            options["extra_body"] = (options.get("extra_body") or {}) | {"grammar": grammar}
            sent["grammar"], decoding = True, "constrained"
        return PreparedCall(request, messages, options, sent, max_tokens, decoding, protocol)

    def _messages(self, request: Request, *, has_schema: bool) -> list[Message]:
        describes_tools = request.tools and "tools" in self.left_out and not self.route.is_embedded
        messages = as_plain_messages(request) if describes_tools else list(request.messages)
        if request.response_schema and not has_schema:
            wanted = _ASKS_FOR_JSON + json.dumps(request.response_schema)
            messages.append({"role": "user", "content": wanted})
        if "system" in self.left_out:
            messages = [m | {"role": "user"} if m["role"] == "system" else m for m in messages]
        return deepcopy(valid_conversation(messages))

    def _tool_options(self, request: Request) -> dict[str, Any]:
        # Ollama has no tool_choice, and does not mind a history of undeclared tools.
        if request.must_answer and self.route.provider == "ollama_chat":
            return {}
        tools = [{"type": "function", "function": tool.model_dump()} for tool in request.tools]
        return {"tools": tools, "tool_choice": "none" if request.must_answer else None}

    def _ollama_options(self, request: Request, max_tokens: int) -> dict[str, Any]:
        """Return what Ollama is sent in place of its defaults, unless the user's params say."""
        needed = 1.5 * estimate_tokens(request)
        # Each new size reloads the model, so the context is kept, unless only this call needs it.
        while self._ollama_context < needed + self.max_tokens:
            self._ollama_context *= 2
        params, options = self.route.settings.params, {"num_ctx": self._ollama_context}
        while options["num_ctx"] < needed + max_tokens:
            options["num_ctx"] *= 2
        if "frequency_penalty" not in params:  # LiteLLM sends that one as repeat_penalty.
            # Ollama's own penalty punishes each name that the prompt has just listed.
            options["repeat_penalty"] = 1
        return {name: value for name, value in options.items() if name not in params}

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
