"""One attempt at a call through LiteLLM. It ends in a reply or a fault, and leaks no exception."""

import asyncio
import json
import time
from importlib import import_module
from typing import Any

import httpx

from synthony_eval.files.resources import LONGEST_REPLY, is_too_deep
from synthony_eval.llm import embedded, json_tools
from synthony_eval.llm import litellm_import as library
from synthony_eval.llm import response_bodies as bodies
from synthony_eval.llm.chat import Message, Price, Reply, ToolCall, Usage
from synthony_eval.llm.cost import cost_of
from synthony_eval.llm.diagnosis import Diagnosis
from synthony_eval.llm.fallbacks import Outgoing
from synthony_eval.llm.faults import Fault
from synthony_eval.llm.routes import PROVIDERS, SELF_SIGNING, Route
from synthony_eval.llm.secrets import Secrets
from synthony_eval.llm.transport import NO_KEY, Exchange, Transport, exchange, public_part

_KEPT_OF_A_STUMP = 2000


class Backend:
    def __init__(self, route: Route, secrets: Secrets, price: Price | None) -> None:
        self._route, self._secrets, self._price = route, secrets, price
        self._diagnosis = Diagnosis(route, secrets)
        self._litellm = library.litellm()
        self._http: httpx.AsyncClient | None = None
        self._target = {} if route.is_embedded else self._aim()

    def _aim(self) -> dict[str, Any]:
        route, settings = self._route, self._route.settings
        name = f"{route.provider}/{route.model}"
        keyless = route.is_custom and route.provider not in SELF_SIGNING
        target = {
            "model": name,
            "api_base": settings.api_base,
            "api_key": route.key or (NO_KEY if keyless else None),
            "timeout": settings.timeout,
            # Otherwise the openai route sends three requests for each failure.
            "max_retries": 0,
            "drop_params": False,
            "logger_fn": library.skip_pricing,
        }
        if route.provider == "ollama_chat":
            # Of a model that it does not list, LiteLLM asks the default port, whatever api_base is.
            self._litellm.model_cost.setdefault(name, {"litellm_provider": route.provider})
        if route.provider not in PROVIDERS or route.provider == "azure":
            return target
        self._http = httpx.AsyncClient(transport=Transport(settings.api_base), trust_env=False)
        target["api_base"] = settings.api_base and public_part(settings.api_base)
        if route.provider == "openai":
            target["client"] = import_module("openai").AsyncOpenAI(
                api_key=target["api_key"],
                base_url=target["api_base"],
                max_retries=0,
                http_client=self._http,
            )
        else:
            handlers = import_module("litellm.llms.custom_httpx.http_handler")
            target["client"] = handlers.AsyncHTTPHandler(client=self._http)
        return target

    async def aclose(self) -> None:
        if self._http:
            await self._http.aclose()

    async def send(self, call: Outgoing) -> Reply | Fault:
        route, timeout = self._route, self._route.settings.timeout
        arguments = {**self._target, **call.options, "messages": call.messages}
        if route.is_embedded:
            arguments |= await embedded.prepare(route, call)
        elif route.is_custom and route.provider == "openai" and "reasoning_effort" in call.options:
            # Whether a self-hosted model takes it is for its server to say.
            arguments["allowed_openai_params"] = ["reasoning_effort"]
        seen, started = Exchange(), time.monotonic()
        token = exchange.set(seen)
        try:
            with library.without_callbacks():
                # The embedded model keeps its own time, so that its queue does not count.
                async with asyncio.timeout(None if route.is_embedded else timeout):
                    response = await self._litellm.acompletion(**arguments)
            if seen.is_whole and response.choices and not bodies.error_in(seen.body):
                reply = self._reply(call, response, seen.body, time.monotonic() - started)
                return self._diagnosis.of_reply(reply, seen.body) or reply
        except Exception as error:
            if seen.status is None:
                return self._diagnosis.of_error(error)
        finally:
            exchange.reset(token)
        if seen.is_whole or seen.status != 200:
            return self._diagnosis.of_answer(seen)
        return self._stump(call, seen.start, bodies.usage_in(seen.body), time.monotonic() - started)

    def _reply(self, call: Outgoing, response: Any, body: dict[str, Any], seconds: float) -> Reply:
        choice = response.choices[0]
        # Where the server counts no tokens, LiteLLM gives zeros or a guess.
        counted = not body or bodies.usage_in(body)
        usage = _usage(getattr(response, "usage", None)) if counted else None
        message = _message(choice.message, body)
        if is_too_deep(message) or _length(message) > LONGEST_REPLY:
            return self._stump(call, str(message.get("content", "")), usage, seconds)
        message = self._secrets.out_of_reply(message)
        text = message.get("content") or message.get("refusal") or ""
        may_call = call.tool_protocol == "json" and not call.request.must_answer
        if may_call and (calls := json_tools.calls_in(text, len(call.request.messages))):
            message["tool_calls"] = calls
        if "tool_calls" not in message:
            message["content"] = text
        return self._paid_reply(
            call,
            usage,
            seconds,
            message=message,
            text=text,
            tool_calls=tuple(
                ToolCall(
                    id=each["id"],
                    name=each["function"].get("name", ""),
                    arguments=each["function"].get("arguments", ""),
                )
                for each in message.get("tool_calls", ())
            ),
            cut_off=choice.finish_reason == "length",
            finish_reason=bodies.finish_reason(body) if body else _finish_reason(choice),
        )

    def _stump(self, call: Outgoing, start: str, usage: Usage | None, seconds: float) -> Reply:
        """What is kept of a reply that is too long. It was paid for, and is not bought again."""
        # Secrets go first, or shortening could leave half of one.
        text = self._secrets.out_of_reply(start)[:_KEPT_OF_A_STUMP]
        message = {"role": "assistant", "content": text}
        return self._paid_reply(call, usage, seconds, message=message, text=text, too_long=True)

    def _paid_reply(
        self, call: Outgoing, usage: Usage | None, seconds: float, **said: Any
    ) -> Reply:
        return Reply(
            **said,
            usage=usage,
            cost=cost_of(usage, self._price),
            seconds=seconds,
            decoding=call.decoding,
            tool_protocol=call.tool_protocol,
            sent=self._secrets.out_of_reply(call.sent),
        )


def _finish_reason(choice: Any) -> str | None:
    """Where the body was not seen. LiteLLM turns a word that it does not know into `stop`."""
    own = (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason")
    return str(own or choice.finish_reason or "") or None


def _message(parsed: Any, body: dict[str, Any]) -> Message:
    """The assistant's message, with every field that its server may want back."""
    message: Message = parsed.model_dump(exclude_none=True)
    if raw := bodies.first_choice(body).get("message"):
        # It came in OpenAI's shape already, and LiteLLM would move the fields it does not know.
        content = raw.get("content") if isinstance(raw.get("content"), str) else None
        message = raw | {
            "content": content or message.get("content"),
            "tool_calls": message.get("tool_calls"),
        }
    return {k: v for k, v in message.items() if v not in (None, [], {})} | {"role": "assistant"}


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
