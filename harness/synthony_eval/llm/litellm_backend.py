"""One attempt at a call through LiteLLM, which ends in a reply or a fault."""

import asyncio
import json
import os
import re
import time
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import aiohttp
import httpx

from synthony_eval.files.resources import is_too_deep
from synthony_eval.llm import faults, responses_api
from synthony_eval.llm.calls import PreparedCall
from synthony_eval.llm.chat import Message, Reply, ToolCall, Usage, reasoning_in
from synthony_eval.llm.cost import cost_at
from synthony_eval.llm.exchange import (
    Body,
    Exchange,
    current_exchange,
    error_in,
    finish_reason,
    parse,
    value_at,
)
from synthony_eval.llm.faults import Fault
from synthony_eval.llm.host_state import quiet_litellm
from synthony_eval.llm.rate_limit import ServerQueue
from synthony_eval.llm.routes import SELF_SIGNING, Route
from synthony_eval.llm.secrets import Secrets
from synthony_eval.llm.transport import NO_KEY, Transport

LONGEST_REPLY = 2_000_000
"""The most characters of a model's message, with its reasoning and tool calls."""

_LONGEST_FAULT_MESSAGE = 400
# The versions for which Azure serves OpenAI's own API.
_AZURE_V1 = ("v1", "preview", "latest", "none")
_WITH_USAGE = {"stream_options": {"include_usage": True}}
# LiteLLM's own clock would count the time in a server's queue. `ServerQueue` keeps the real one.
_NO_TIMEOUT = 7 * 24 * 3600.0

_as_json = partial(json.dumps, ensure_ascii=False, default=str)


class LiteLLMBackend:
    """Makes single attempts at calls to one model on a server."""

    def __init__(self, route: Route) -> None:
        self._route, self._in_use = route, ExitStack()
        self._secrets = Secrets(route.settings, route.keys)
        self._litellm = self._in_use.enter_context(quiet_litellm())
        self._queue = ServerQueue.at(route.address or route.provider)
        self._http = httpx.AsyncClient(transport=Transport(route), trust_env=False)
        handlers = import_module("litellm.llms.custom_httpx.http_handler")
        self._handler = handlers.AsyncHTTPHandler(client=self._http)
        self._arguments = self._shared_arguments()

    async def send(self, call: PreparedCall) -> Reply | Fault:
        """Return the reply or the fault. No exception escapes, since one may hold a secret."""
        exchange = Exchange(edit=partial(_changes_to_body, call))
        result = await self._attempt(call, exchange)
        if isinstance(result, Reply):
            return result
        # Secrets are hidden first, or shortening could leave half of one.
        words = " ".join(self._secrets.hide_in_error(result.message).split())
        line = "".join(filter(str.isprintable, words[:_LONGEST_FAULT_MESSAGE])).rstrip(".")
        if result.kind != "output":
            return replace(result, message=line, service_tier=exchange.body.get("service_tier"))
        empty = {"message": {"role": "assistant", "content": ""}, "text": ""}
        cut_off = "max completion tokens reached" in exchange.start  # As Groq puts it.
        return self._reply(call, result.usage, exchange, **empty, rejected=line, cut_off=cut_off)

    async def aclose(self) -> None:
        """Close the connections, and put back what using LiteLLM changed in this process."""
        with self._in_use:
            await self._http.aclose()
            await asyncio.sleep(0)  # After each call LiteLLM starts a task, which may log.

    def _shared_arguments(self) -> dict[str, Any]:
        """Return the arguments that all calls share, with our own HTTP client where it fits."""
        route, kind = self._route, self._route.known.client
        name = f"{route.provider}/{route.model}"
        is_keyless = kind == "openai" or (route.is_custom and route.provider not in SELF_SIGNING)
        arguments = {
            "model": name,
            # Where LiteLLM makes connections of its own, it must be given the whole address.
            "api_base": (route.address or None) if kind else route.settings.api_base,
            "api_key": route.key or (NO_KEY if is_keyless else None),
            "timeout": _NO_TIMEOUT,
            "drop_params": False,
            "no-log": True,
            "logger_fn": _skip_logging,
        }
        if route.provider == "ollama_chat":
            # Otherwise LiteLLM asks the default port about the model, whatever api_base is.
            self._litellm.model_cost.setdefault(name, {"litellm_provider": route.provider})
        if kind == "handler":
            return arguments | {"client": self._handler}
        if kind:
            arguments["client"] = self._openai_client(arguments["api_base"], arguments["api_key"])
        # Otherwise OpenAI's library sends three requests for each failure.
        return arguments | {"max_retries": 0}

    def _openai_client(self, address: Any, key: object) -> Any:
        """Return a client of OpenAI's library that sends its calls over our connections."""
        openai = import_module("openai")
        shared = {"api_key": key, "max_retries": 0, "http_client": self._http}
        if self._route.provider == "azure":
            version = self._route.settings.params.get("api_version")
            version = version or os.environ.get("AZURE_API_VERSION")
            version = version or self._litellm.AZURE_DEFAULT_API_VERSION
            if not (version in _AZURE_V1 or address.endswith("/openai/v1")):
                where = "base_url" if "/openai/deployments" in address else "azure_endpoint"
                return openai.AsyncAzureOpenAI(api_version=version, **{where: address}, **shared)
            address = re.sub(r"(/openai(/v1)?)?$", "/openai/v1", address, count=1)
        return openai.AsyncOpenAI(base_url=address, **shared)

    async def _attempt(self, call: PreparedCall, exchange: Exchange) -> Reply | Fault:
        timeout, token = self._route.timeout_for(call.max_tokens), current_exchange.set(exchange)
        try:
            async with self._queue.timeout(timeout):
                response = await self._complete(call, exchange)
            completion = response.model_dump(exclude_none=True, warnings=False)
            if exchange.is_whole and completion["choices"] and not error_in(exchange.body):
                return self._read(call, completion, exchange)
        except Exception as error:
            if exchange.status is None:
                return exchange.fault or _fault_in_exception(error, timeout)
        finally:
            current_exchange.reset(token)
        fault, usage = faults.fault_in_answer(self._route, exchange), exchange.usage()
        return replace(fault, may_be_billed=True, usage=usage) if usage else fault

    async def _complete(self, call: PreparedCall, exchange: Exchange) -> Any:
        """Make the call, and return LiteLLM's chat completion."""
        route, litellm = self._route, self._litellm
        if responses_api.is_needed(route, call):
            model = f"{route.provider}/{route.model.removeprefix('responses/')}"
            arguments = self._arguments | responses_api.arguments_for(call)
            await litellm.aresponses(**arguments | {"model": model, "client": self._handler})
            exchange.body = responses_api.as_chat_completion(exchange.body)
            return litellm.ModelResponse(**deepcopy(exchange.body))
        messages = [{k: v for k, v in each.items() if k != "blocks"} for each in call.messages]
        arguments = {**self._arguments, **call.options, "messages": messages}
        is_compatible = route.known.client == "openai" and route.has_other_host
        if "reasoning_effort" in call.options and (is_compatible or route.provider == "azure"):
            # LiteLLM cannot tell from such a model's name whether it reasons. Its server can.
            allowed = arguments.get("allowed_openai_params") or ()
            arguments["allowed_openai_params"] = [*allowed, "reasoning_effort"]
        if "stream" in call.sent and not route.known.client:
            chunks = await litellm.acompletion(**arguments, stream=True, **_WITH_USAGE)
            return litellm.stream_chunk_builder([chunk async for chunk in chunks])
        return await litellm.acompletion(**arguments)

    def _read(self, call: PreparedCall, completion: Body, exchange: Exchange) -> Reply | Fault:
        choice, body, hide = completion["choices"][0], exchange.body, self._secrets.hide_in_reply
        # Where the server counts no tokens, LiteLLM gives zeros or a guess.
        usage = exchange.usage(completion) if not body or exchange.usage() else None
        message = _message(choice["message"], body)
        if is_too_deep(message) or len(_as_json(message)) > LONGEST_REPLY:
            return replace(faults.TOO_LARGE, usage=usage)
        message = hide(message)
        text, calls = message.get("content") or message.get("refusal") or "", []
        for each in message.get("tool_calls", ()):
            name, arguments = (each["function"].get(key, "") for key in ("name", "arguments"))
            calls.append(ToolCall(id=each["id"], name=name, arguments=arguments))
        if not calls:
            if not text.strip() and choice["finish_reason"] == "stop":
                text = _answer_in_reasoning(message, call)
            message["content"] = text
        # LiteLLM turns a word that it does not know into `stop`, and keeps the provider's aside.
        word = value_at(choice, "provider_specific_fields.native_finish_reason", "finish_reason")
        reason, cut_off = finish_reason(body) if body else word, choice["finish_reason"] == "length"
        is_empty = not (text.strip() or calls or cut_off)
        if fault := faults.fault_in_ending(body, reason, usage, is_empty=is_empty):
            return fault
        return self._reply(
            call,
            usage,
            exchange,
            message=message,
            text=text,
            tool_calls=calls,
            cut_off=cut_off,
            finish_reason=reason,
            served_model=hide(self._served_model(body, completion)),
            fingerprint=hide(str(completion.get("system_fingerprint") or "")) or None,
        )

    def _served_model(self, body: Body, completion: Body) -> str | None:
        """Return the model's name as the server reports it. Of a path, the last part is kept."""
        name = value_at(body or completion, "model", "modelVersion")
        # Where we saw no body, the name that we asked for may be only LiteLLM's echo of it.
        is_echo = not body and name in (self._route.model, self._arguments["model"])
        if is_echo or not isinstance(name, str):
            return None
        return re.split(r"[/\\]", name)[-1] if re.match(r"[/~]|\w:\\", name) else name

    def _reply(
        self, call: PreparedCall, usage: Usage | None, exchange: Exchange, **content: Any
    ) -> Reply:
        return Reply(
            **content,
            usage=usage,
            cost=cost_at(self._route, usage, exchange.body.get("service_tier")),
            seconds=(exchange.ended or time.monotonic()) - exchange.started,
            decoding=call.decoding,
            tool_protocol=call.tool_protocol,
            sent=self._secrets.hide_in_reply(call.as_sent(exchange.request)),
        )


def _changes_to_body(call: PreparedCall, body: Body, path: str) -> Body:
    """Return the entries of a request's body that LiteLLM cannot be told to write."""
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
    return changes


def _answer_in_reasoning(message: Message, call: PreparedCall) -> str:
    """Return the answer that a server took for reasoning, and remove it from there.

    Under a schema a model cannot write the token that ends its reasoning, so vLLM finds no content.
    """
    reasoning = reasoning_in(message)
    if not (parse(reasoning) or (call.decoding != "free" and reasoning.rstrip().endswith("}"))):
        return ""
    for name in ("reasoning", "reasoning_content"):
        message.pop(name, None)
    return reasoning


def _skip_logging(details: dict[str, Any]) -> None:
    """Mark a call as cached and logged, so that LiteLLM spends no CPU on pricing or logging it."""
    details["cache_hit"] = details["has_logged_async_success"] = True


def _message(message: Message, body: Body) -> Message:
    """Return the assistant's message, with every field that its server may want back."""
    if raw := value_at(body, "choices.0.message"):
        # It came in OpenAI's shape already, and LiteLLM would move the fields it does not know.
        content = raw.get("content") if isinstance(raw.get("content"), str) else None
        content, calls = content or message.get("content"), message.get("tool_calls")
        message = raw | {"content": content, "tool_calls": calls}
    elif isinstance(blocks := body.get("content"), list) and len(blocks) > 1:
        message["blocks"] = blocks
    filled = {name: value for name, value in message.items() if value not in (None, [], {})}
    return filled | {"role": "assistant"}


def _fault_in_exception(error: Exception, timeout: float) -> Fault:
    """Return the fault of a timeout, a refusal by LiteLLM, or a connection that it made itself."""
    causes: list[BaseException] = [error]
    # LiteLLM re-raises in ways that can close the chain into a ring.
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    for cause in causes:
        is_of_proxy = isinstance(cause, aiohttp.ClientHttpProxyError | httpx.ProxyError)
        if is_of_proxy and (code := re.match(r"\d{3}\b", str(cause))):
            return faults.proxy_fault(int(code[0]))
        if isinstance(cause, TimeoutError | httpx.TimeoutException):
            return faults.timed_out(timeout)
        if isinstance(cause, aiohttp.ClientConnectorError):
            # aiohttp's own text holds the address in memory of an SSL context.
            reason = cause.os_error.strerror or cause.os_error
            return faults.connection_fault(reason, unreached=f"{cause.host}:{cause.port}")
        if isinstance(cause, aiohttp.ClientError | httpx.ReadError | httpx.RemoteProtocolError):
            return faults.connection_fault(cause, unreached=None)
    text = str(error).partition("\nTraceback")[0]
    if any(isinstance(cause, ImportError) for cause in causes):
        return Fault("fatal", text)
    status = getattr(error, "status_code", None)
    headers = getattr(error, "litellm_response_headers", None) or {}
    # LiteLLM's own advice names switches that users of this package do not have.
    message = text.partition("To drop")[0].split("Error: ", 1)[-1]
    body = f"{text} {getattr(error, 'body', '')}"
    return faults.http_fault(status if isinstance(status, int) else 500, message, body, headers)
