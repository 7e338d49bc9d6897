"""One attempt at a call through LiteLLM. This is the only module that imports LiteLLM."""

import asyncio
import gc
import json
import logging
import os
import time
import warnings
from functools import cache
from importlib import import_module
from typing import Any

import httpx

from synthony_eval.files.resources import is_too_deep
from synthony_eval.llm import json_tools, response_bodies
from synthony_eval.llm.chat import Message, Reply, ToolCall, Usage
from synthony_eval.llm.cost import cost_of
from synthony_eval.llm.fallbacks import PreparedCall
from synthony_eval.llm.faults import FaultReader
from synthony_eval.llm.response_bodies import Body
from synthony_eval.llm.retries import Fault
from synthony_eval.llm.routes import PROVIDERS, SELF_SIGNING, Route, missing_key
from synthony_eval.llm.secrets import Secrets
from synthony_eval.llm.settings import Price
from synthony_eval.llm.transport import NO_KEY, Exchange, Transport, current_exchange, public_part

LONGEST_REPLY = 2_000_000
"""The most characters that are kept of a model's message, with its reasoning and tool calls."""

# With these LiteLLM fetches nothing and reads no .env file.
_OFFLINE = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
}
_CHARACTERS_KEPT_IF_TOO_LONG = 2000


class LiteLLMBackend:
    """Makes single attempts at calls to one model on a server."""

    def __init__(self, route: Route, price: Price | None) -> None:
        self._route, self._price = route, price
        self._secrets = Secrets(route.settings, route.keys)
        self._faults = FaultReader(route, self._secrets)
        self._litellm = _import_litellm()
        self._http: httpx.AsyncClient | None = None
        self._arguments = self._connection_arguments()

    async def send(self, call: PreparedCall) -> Reply | Fault:
        """Return the reply or the fault. No exception escapes, since one may hold a secret."""
        route = self._route
        arguments = {**self._arguments, **call.options, "messages": call.messages}
        if route.is_custom and route.provider == "openai" and "reasoning_effort" in call.options:
            # Whether a self-hosted model takes it is for its server to say.
            arguments["allowed_openai_params"] = ["reasoning_effort"]
        exchange, started = Exchange(), time.monotonic()
        token = current_exchange.set(exchange)
        try:
            async with asyncio.timeout(route.settings.timeout):
                response = await self._litellm.acompletion(**arguments)
            body = exchange.body
            if exchange.is_whole and response.choices and not response_bodies.error_in(body):
                reply = self._read_reply(call, response, body, time.monotonic() - started)
                return self._faults.in_reply(reply, body) or reply
        except Exception as error:
            if exchange.status is None:
                return self._faults.in_exception(error)
        finally:
            current_exchange.reset(token)
        if exchange.is_whole or exchange.status != 200:
            return self._faults.in_answer(exchange)
        usage = response_bodies.usage_in(exchange.body)
        return self._shortened_reply(call, exchange.start, usage, time.monotonic() - started)

    async def aclose(self) -> None:
        """Close the connections."""
        if self._http:
            await self._http.aclose()

    def _connection_arguments(self) -> dict[str, Any]:
        """Return the arguments that all calls share, with our own HTTP client where it fits."""
        route, settings = self._route, self._route.settings
        name = f"{route.provider}/{route.model}"
        is_keyless = route.is_custom and route.provider not in SELF_SIGNING
        arguments = {
            "model": name,
            "api_base": settings.api_base,
            "api_key": route.key or (NO_KEY if is_keyless else None),
            "timeout": settings.timeout,
            # Otherwise the openai route sends three requests for each failure.
            "max_retries": 0,
            "drop_params": False,
            "no-log": True,
            "logger_fn": _skip_pricing,
        }
        if route.provider == "ollama_chat":
            # Otherwise LiteLLM asks the default port about the model, whatever api_base is.
            self._litellm.model_cost.setdefault(name, {"litellm_provider": route.provider})
        if route.provider not in PROVIDERS or route.provider == "azure":
            return arguments
        self._http = httpx.AsyncClient(transport=Transport(settings.api_base), trust_env=False)
        arguments["api_base"] = settings.api_base and public_part(settings.api_base)
        if route.provider == "openai":
            arguments["client"] = import_module("openai").AsyncOpenAI(
                api_key=arguments["api_key"],
                base_url=arguments["api_base"],
                max_retries=0,
                http_client=self._http,
            )
        else:
            handlers = import_module("litellm.llms.custom_httpx.http_handler")
            arguments["client"] = handlers.AsyncHTTPHandler(client=self._http)
        return arguments

    def _read_reply(self, call: PreparedCall, response: Any, body: Body, seconds: float) -> Reply:
        choice = response.choices[0]
        # Where the server counts no tokens, LiteLLM gives zeros or a guess.
        is_counted = not body or response_bodies.usage_in(body)
        usage = _usage(getattr(response, "usage", None)) if is_counted else None
        message = _message(choice.message, body)
        if is_too_deep(message) or _length(message) > LONGEST_REPLY:
            return self._shortened_reply(call, str(message.get("content", "")), usage, seconds)
        message = self._secrets.hide_in_reply(message)
        text = message.get("content") or message.get("refusal") or ""
        may_call = call.tool_protocol == "json" and not call.request.must_answer
        if may_call and (calls := json_tools.calls_in(text, len(call.request.messages))):
            message["tool_calls"] = calls
        if "tool_calls" not in message:
            message["content"] = text
        return self._reply(
            call,
            usage,
            seconds,
            message=message,
            text=text,
            tool_calls=tuple(map(_tool_call, message.get("tool_calls", ()))),
            cut_off=choice.finish_reason == "length",
            finish_reason=response_bodies.finish_reason(body) if body else _finish_reason(choice),
        )

    def _shortened_reply(
        self, call: PreparedCall, start: str, usage: Usage | None, seconds: float
    ) -> Reply:
        """Return the start of a reply that is too long. It was paid for, so it is no fault."""
        # Secrets are hidden first, or shortening could leave half of one.
        text = self._secrets.hide_in_reply(start)[:_CHARACTERS_KEPT_IF_TOO_LONG]
        message = {"role": "assistant", "content": text}
        return self._reply(call, usage, seconds, message=message, text=text, too_long=True)

    def _reply(
        self, call: PreparedCall, usage: Usage | None, seconds: float, **content: Any
    ) -> Reply:
        return Reply(
            **content,
            usage=usage,
            cost=cost_of(usage, self._price),
            seconds=seconds,
            decoding=call.decoding,
            tool_protocol=call.tool_protocol,
            sent=self._secrets.hide_in_reply(call.sent),
        )


def check_environment(route: Route) -> None:
    """Raise an `InputError` if LiteLLM finds no key for a provider that we do not list."""
    report = _import_litellm().validate_environment(f"{route.provider}/{route.model}")
    if report["missing_keys"]:
        raise missing_key(route, " and ".join(report["missing_keys"]))


@cache
def _import_litellm() -> Any:
    """Import LiteLLM so that it fetches nothing and prints nothing."""
    os.environ.update(_OFFLINE)
    # The import makes millions of lasting objects, and collecting among them doubles its time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        litellm: Any = import_module("litellm")
    finally:
        if was_collecting:
            gc.enable()
    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    # Its log lines quote requests and errors whole, keys included.
    logging.getLogger("LiteLLM").disabled = True
    # pydantic remarks on LiteLLM's own types when the Anthropic or Gemini route is first used.
    warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier")
    return litellm


def _skip_pricing(details: dict[str, Any]) -> None:
    """Mark a call as a cache hit, so that LiteLLM spends no CPU on pricing it."""
    details["cache_hit"] = True


def _finish_reason(choice: Any) -> str | None:
    """Return the provider's own word, since LiteLLM turns one that it does not know into `stop`."""
    native = (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason")
    return str(native or choice.finish_reason or "") or None


def _message(parsed: Any, body: Body) -> Message:
    """Return the assistant's message, with every field that its server may want back."""
    message: Message = parsed.model_dump(exclude_none=True)
    if raw := response_bodies.first_choice(body).get("message"):
        # It came in OpenAI's shape already, and LiteLLM would move the fields it does not know.
        content = raw.get("content") if isinstance(raw.get("content"), str) else None
        message = raw | {
            "content": content or message.get("content"),
            "tool_calls": message.get("tool_calls"),
        }
    filled = {name: value for name, value in message.items() if value not in (None, [], {})}
    return filled | {"role": "assistant"}


def _tool_call(call: dict[str, Any]) -> ToolCall:
    function = call["function"]
    return ToolCall(
        id=call["id"], name=function.get("name", ""), arguments=function.get("arguments", "")
    )


def _length(message: Message) -> int:
    return len(json.dumps(message, ensure_ascii=False, default=str))


def _usage(usage: Any) -> Usage | None:
    if not usage or not (usage.prompt_tokens or usage.completion_tokens):
        return None
    reasoning = getattr(usage.completion_tokens_details, "reasoning_tokens", 0) or 0
    # Most count reasoning within the completion. Those that do not still count it in the total.
    output = max(usage.completion_tokens, (usage.total_tokens or 0) - usage.prompt_tokens)
    return Usage(
        input_tokens=usage.prompt_tokens,
        output_tokens=output,
        reasoning_tokens=reasoning,
        cached_input_tokens=getattr(usage.prompt_tokens_details, "cached_tokens", 0) or 0,
    )
