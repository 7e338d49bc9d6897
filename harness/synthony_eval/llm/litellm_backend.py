"""One attempt at a call through LiteLLM, which ends in a reply or a fault."""

import asyncio
import json
import os
import re
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import httpx

from synthony_eval.files.resources import is_too_deep
from synthony_eval.llm import response_bodies, responses_api
from synthony_eval.llm.calls import PreparedCall
from synthony_eval.llm.chat import Message, Reply, ToolCall, Usage, reasoning_in
from synthony_eval.llm.cost import cost_of, price_at
from synthony_eval.llm.fault_reader import (
    TOO_LARGE,
    fault_in_answer,
    fault_in_exception,
    fault_in_reply,
)
from synthony_eval.llm.faults import (
    Fault,
)
from synthony_eval.llm.litellm_import import quiet_litellm
from synthony_eval.llm.rate_limit import ServerQueue
from synthony_eval.llm.response_bodies import Body
from synthony_eval.llm.routes import PROVIDERS, SELF_SIGNING, Route, missing_key
from synthony_eval.llm.secrets import Secrets
from synthony_eval.llm.transport import NO_KEY, Exchange, Transport, current_exchange, public_part

LONGEST_REPLY = 2_000_000
"""The most characters of a model's message, with its reasoning and tool calls."""

_LONGEST_FAULT_MESSAGE = 400
# The versions for which Azure serves OpenAI's own API.
_AZURE_V1 = ("v1", "preview", "latest", "none")
_WITH_USAGE = {"stream_options": {"include_usage": True}}
# LiteLLM's own clock would count the time in a server's queue. `ServerQueue` keeps the real one.
_NO_TIMEOUT = 7 * 24 * 3600.0


class LiteLLMBackend:
    """Makes single attempts at calls to one model on a server."""

    def __init__(self, route: Route) -> None:
        self._route, self._in_use = route, ExitStack()
        self._secrets = Secrets(route.settings, route.keys)
        api_base, provider = route.settings.api_base, PROVIDERS.get(route.provider)
        self._client_kind = provider and provider.client
        self._litellm = self._in_use.enter_context(quiet_litellm())
        self._queue = ServerQueue.at(public_part(api_base) if api_base else route.provider)
        # Where LiteLLM makes connections of its own, it must be given the whole address.
        transport = Transport(api_base if self._client_kind else None)
        self._http = httpx.AsyncClient(transport=transport, trust_env=False)
        handlers = import_module("litellm.llms.custom_httpx.http_handler")
        self._handler = handlers.AsyncHTTPHandler(client=self._http)
        self._arguments = self._shared_arguments()

    async def send(self, call: PreparedCall) -> Reply | Fault:
        """Return the reply or the fault. No exception escapes, since one may hold a secret."""
        exchange = Exchange(edit=partial(_edit_body, call))
        timeout = self._route.timeout_for(call.max_tokens)
        token = current_exchange.set(exchange)
        try:
            async with self._queue.timeout(timeout):
                response = await self._complete(call, exchange)
            if (
                exchange.is_whole
                and response.choices
                and not response_bodies.error_in(exchange.body)
            ):
                return self._read_reply(call, response, exchange)
        except Exception as error:
            if exchange.status is None:
                fault = exchange.fault or fault_in_exception(error, timeout)
                return self._outcome(call, fault, exchange)
        finally:
            current_exchange.reset(token)
        fault = fault_in_answer(self._route, exchange)
        if usage := response_bodies.usage_in(exchange.body):
            fault = replace(fault, may_be_billed=True, usage=usage)
        return self._outcome(call, fault, exchange)

    async def aclose(self) -> None:
        """Close the connections, and put back what using LiteLLM changed in this process."""
        with self._in_use:
            await self._http.aclose()
            await asyncio.sleep(0)  # After each call LiteLLM starts a task, which may log.

    def _shared_arguments(self) -> dict[str, Any]:
        """Return the arguments that all calls share, with our own HTTP client where it fits."""
        route, api_base = self._route, self._route.settings.api_base
        name = f"{route.provider}/{route.model}"
        is_elsewhere = route.is_custom and route.provider not in SELF_SIGNING
        is_keyless = is_elsewhere or self._client_kind == "openai"
        arguments = {
            "model": name,
            "api_base": public_part(api_base) if api_base and self._client_kind else api_base,
            "api_key": route.key or (NO_KEY if is_keyless else None),
            "timeout": _NO_TIMEOUT,
            "drop_params": False,
            "no-log": True,
            "logger_fn": _skip_logging,
        }
        if route.provider == "ollama_chat":
            # Otherwise LiteLLM asks the default port about the model, whatever api_base is.
            self._litellm.model_cost.setdefault(name, {"litellm_provider": route.provider})
        if self._client_kind == "handler":
            return arguments | {"client": self._handler}
        if self._client_kind:
            arguments["client"] = self._openai_client(arguments["api_base"], arguments["api_key"])
        # Otherwise OpenAI's library sends three requests for each failure.
        return arguments | {"max_retries": 0}

    def _openai_client(self, address: Any, key: object) -> Any:
        """Return a client of OpenAI's library that sends its calls over our connections."""
        openai = import_module("openai")
        shared = {"api_key": key, "max_retries": 0, "http_client": self._http}
        if self._client_kind == "azure":
            version = self._route.settings.params.get("api_version")
            version = version or os.environ.get("AZURE_API_VERSION")
            version = version or self._litellm.AZURE_DEFAULT_API_VERSION
            if not (version in _AZURE_V1 or address.endswith("/openai/v1")):
                where = "base_url" if "/openai/deployments" in address else "azure_endpoint"
                return openai.AsyncAzureOpenAI(api_version=version, **{where: address}, **shared)
            address = re.sub(r"(/openai(/v1)?)?$", "/openai/v1", address, count=1)
        return openai.AsyncOpenAI(base_url=address, **shared)

    async def _complete(self, call: PreparedCall, exchange: Exchange) -> Any:
        """Make the call, and return LiteLLM's chat completion."""
        route = self._route
        if responses_api.is_needed(route, call):
            model = f"{route.provider}/{route.model.removeprefix('responses/')}"
            arguments = self._arguments | responses_api.arguments_for(call)
            await self._litellm.aresponses(**arguments | {"model": model, "client": self._handler})
            exchange.body = responses_api.as_chat_completion(exchange.body)
            return self._litellm.ModelResponse(**deepcopy(exchange.body))
        messages = [{k: v for k, v in each.items() if k != "blocks"} for each in call.messages]
        arguments = {**self._arguments, **call.options, "messages": messages}
        is_compatible = self._client_kind == "openai" and route.has_other_host
        if "reasoning_effort" in call.options and (is_compatible or route.provider == "azure"):
            # LiteLLM cannot tell from such a model's name whether it reasons. Its server can.
            allowed = arguments.get("allowed_openai_params") or ()
            arguments["allowed_openai_params"] = [*allowed, "reasoning_effort"]
        if "stream" in call.sent and not self._client_kind:
            chunks = await self._litellm.acompletion(**arguments, stream=True, **_WITH_USAGE)
            return self._litellm.stream_chunk_builder([chunk async for chunk in chunks])
        return await self._litellm.acompletion(**arguments)

    def _read_reply(self, call: PreparedCall, response: Any, exchange: Exchange) -> Reply | Fault:
        choice, body = response.choices[0], exchange.body
        # Where the server counts no tokens, LiteLLM gives zeros or a guess.
        is_counted = not body or response_bodies.usage_in(body)
        usage = _usage(getattr(response, "usage", None), exchange) if is_counted else None
        message = _message(choice.message, body)
        if is_too_deep(message) or _length(message) > LONGEST_REPLY:
            return replace(TOO_LARGE, usage=usage)
        message = self._secrets.hide_in_reply(message)
        text = message.get("content") or message.get("refusal") or ""
        if "tool_calls" not in message:
            if not text.strip() and choice.finish_reason == "stop":
                text = _answer_in_reasoning(message, call)
            message["content"] = text
        reason = response_bodies.finish_reason(body) if body else _finish_reason(choice)
        cut_off = choice.finish_reason == "length"
        is_empty = not (text.strip() or "tool_calls" in message or cut_off)
        if fault := fault_in_reply(body, reason, usage, is_empty=is_empty):
            return self._outcome(call, fault, exchange)
        # Where we saw no body, the name that we asked for may be only LiteLLM's echo of it.
        is_echo = response.model in (self._route.model, self._arguments["model"])
        reported = body or {"model": None if is_echo else response.model}
        fingerprint = getattr(response, "system_fingerprint", None)
        return self._reply(
            call,
            usage,
            exchange,
            message=message,
            text=text,
            tool_calls=tuple(map(_tool_call, message.get("tool_calls", ()))),
            cut_off=cut_off,
            finish_reason=reason,
            served_model=self._secrets.hide_in_reply(response_bodies.served_model(reported)),
            fingerprint=self._secrets.hide_in_reply(str(fingerprint or "")) or None,
        )

    def _outcome(self, call: PreparedCall, fault: Fault, exchange: Exchange) -> Reply | Fault:
        """Return the fault without secrets, or an empty reply if the model's output caused it."""
        # Secrets are hidden first, or shortening could leave half of one.
        words = " ".join(self._secrets.hide_in_error(fault.message).split())
        line = "".join(filter(str.isprintable, words[:_LONGEST_FAULT_MESSAGE])).rstrip(".")
        if fault.kind != "output":
            return replace(fault, message=line)
        empty = {"message": {"role": "assistant", "content": ""}, "text": ""}
        cut_off = "max completion tokens reached" in exchange.start  # As Groq puts it.
        return self._reply(call, fault.usage, exchange, **empty, rejected=line, cut_off=cut_off)

    def _reply(
        self, call: PreparedCall, usage: Usage | None, exchange: Exchange, **content: Any
    ) -> Reply:
        tier = exchange.body.get("service_tier")
        price = price_at(self._route, tier, usage.input_tokens if usage else 0)
        return Reply(
            **content,
            usage=usage,
            cost=cost_of(usage, price),
            seconds=exchange.seconds,
            decoding=call.decoding,
            tool_protocol=call.tool_protocol,
            sent=self._secrets.hide_in_reply(call.as_sent(exchange.request)),
        )


def check_environment(route: Route) -> None:
    """Raise an `InputError` if LiteLLM finds no key for a provider that we do not list."""
    with quiet_litellm() as litellm:
        report = litellm.validate_environment(f"{route.provider}/{route.model}")
    if report["missing_keys"]:
        raise missing_key(route, " and ".join(report["missing_keys"]))


def _edit_body(call: PreparedCall, body: Body, path: str) -> Body | None:
    """Return the body with what LiteLLM cannot be told, or None if it needs no change."""
    changes: Body = {}
    if "stream" in call.sent and not body.get("stream"):
        changes = {"stream": True} | (_WITH_USAGE if path.endswith("/completions") else {})
    if path.endswith("/messages") and any("blocks" in message for message in call.messages):
        # LiteLLM sorts Claude's blocks by kind, and Anthropic refuses them out of their order.
        ours = (message for message in call.messages if message["role"] == "assistant")
        theirs = (message for message in body["messages"] if message["role"] == "assistant")
        for original, rewritten in zip(ours, theirs, strict=True):
            # They differ if a tool stood for a schema, or the model wrote its call as text.
            blocks, calls = original.get("blocks", ()), original.get("tool_calls", ())
            if blocks and sum(block.get("type") == "tool_use" for block in blocks) == len(calls):
                rewritten["content"] = blocks
        changes["messages"] = body["messages"]
    return body | changes if changes else None


def _answer_in_reasoning(message: Message, call: PreparedCall) -> str:
    """Return the answer that a server took for reasoning, and remove it from there.

    Under a schema a model cannot write the token that ends its reasoning, so vLLM finds no content.
    """
    reasoning = reasoning_in(message)
    is_json = response_bodies.parse(reasoning.encode())
    if not (is_json or (call.decoding != "free" and reasoning.rstrip().endswith("}"))):
        return ""
    for name in ("reasoning", "reasoning_content"):
        message.pop(name, None)
    return reasoning


def _skip_logging(details: dict[str, Any]) -> None:
    """Mark a call as cached and logged, so that LiteLLM spends no CPU on pricing or logging it."""
    details["cache_hit"] = details["has_logged_async_success"] = True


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
    elif isinstance(blocks := body.get("content"), list) and len(blocks) > 1:
        message["blocks"] = blocks
    filled = {name: value for name, value in message.items() if value not in (None, [], {})}
    return filled | {"role": "assistant"}


def _tool_call(call: dict[str, Any]) -> ToolCall:
    function = call["function"]
    return ToolCall(
        id=call["id"], name=function.get("name", ""), arguments=function.get("arguments", "")
    )


def _length(message: Message) -> int:
    return len(json.dumps(message, ensure_ascii=False, default=str))


def _usage(usage: Any, exchange: Exchange) -> Usage | None:
    if not usage or not (usage.prompt_tokens or usage.completion_tokens):
        return None
    reasoning = getattr(usage.completion_tokens_details, "reasoning_tokens", 0) or 0
    # Most count reasoning within the completion. Those that do not still count it in the total.
    output = max(usage.completion_tokens, (usage.total_tokens or 0) - usage.prompt_tokens)
    details = usage.prompt_tokens_details
    return Usage(
        input_tokens=usage.prompt_tokens,
        output_tokens=output,
        reasoning_tokens=reasoning,
        cached_input_tokens=getattr(details, "cached_tokens", 0) or 0,
        cache_write_tokens=getattr(details, "cache_write_tokens", 0) or 0,
        reported_cost=response_bodies.reported_cost(exchange.body, exchange.headers),
    )
