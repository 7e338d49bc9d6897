"""The fault that an attempt met, read from its reply, its HTTP answer or its exception."""

import re
from collections.abc import Iterator
from dataclasses import replace

import aiohttp
import httpx

from synthony_eval.llm import response_bodies
from synthony_eval.llm.chat import Reply
from synthony_eval.llm.retries import Fault, http_fault, proxy_fault, timed_out
from synthony_eval.llm.routes import Route
from synthony_eval.llm.secrets import Secrets
from synthony_eval.llm.transport import Exchange

_LONGEST_MESSAGE = 400


class FaultReader:
    """Describes the faults of one model in messages that hold none of its secrets."""

    def __init__(self, route: Route, secrets: Secrets) -> None:
        self._route, self._secrets = route, secrets

    def in_reply(self, reply: Reply, body: response_bodies.Body) -> Fault | None:
        """Return the fault in an outage that looks like a reply, and so would be scored."""
        reason = reply.finish_reason
        is_empty = not (reply.text.strip() or reply.tool_calls or reply.too_long)
        if response_bodies.broke_off(body, reason):
            what = "The reply broke off"
        elif is_empty and not response_bodies.is_models_own_silence(body, reason, reply.usage):
            what = "The reply is empty"
        else:
            return None
        message = self._tidy(f"{what} inside HTTP 200 (finish reason: {reason or 'none'})")
        return Fault("transient", message, 200, may_be_billed=True, usage=reply.usage)

    def in_answer(self, exchange: Exchange) -> Fault:
        """Return the fault in an answer that was an error, or that held no reply."""
        fault, usage = self._classify(exchange), response_bodies.usage_in(exchange.body)
        return replace(fault, may_be_billed=True, usage=usage) if usage else fault

    def in_exception(self, error: Exception) -> Fault:
        """Return the fault when no answer was seen: none came, or LiteLLM kept it to itself."""
        for cause in _causes(error):
            if isinstance(cause, aiohttp.ClientHttpProxyError):
                return proxy_fault(cause.status)
            if isinstance(cause, httpx.ProxyError) and (code := re.match(r"\d{3}\b", str(cause))):
                return proxy_fault(int(code[0]))
            if isinstance(cause, TimeoutError | httpx.TimeoutException):
                return timed_out(self._route.settings.timeout)
            if isinstance(cause, aiohttp.ClientConnectorError):
                advice = "Check api_base, the network, and that the server is running"
                # aiohttp's own text holds the address in memory of an SSL context.
                reason = cause.os_error.strerror or cause.os_error
                message = self._tidy(f"Cannot connect to {cause.host}:{cause.port}: {reason}")
                return Fault("unreachable", message, advice=advice)
            if isinstance(cause, aiohttp.ClientError | httpx.ReadError | httpx.RemoteProtocolError):
                message = self._tidy(f"The connection failed: {cause}")
                return Fault("transient", message, may_be_billed=True)
        text = str(error).partition("\nTraceback")[0]
        if any(isinstance(cause, ImportError) for cause in _causes(error)):
            return Fault("fatal", self._tidy(text))
        status = getattr(error, "status_code", None)
        headers = getattr(error, "litellm_response_headers", None) or {}
        # LiteLLM's own advice names switches that users of this package do not have.
        message = self._tidy(text.partition("To drop")[0].split("Error: ", 1)[-1])
        body = f"{text} {getattr(error, 'body', '')}"
        return http_fault(status if isinstance(status, int) else 500, message, body, headers)

    def _classify(self, exchange: Exchange) -> Fault:
        body, text, status = exchange.body, exchange.start, exchange.status or 200
        error = response_bodies.error_in(body)
        detail = error.get("message") if isinstance(error, dict) else error
        if status >= 300:
            message = self._tidy(f"HTTP {status}: {detail or body.get('message') or text}")
            return http_fault(status, message, text, exchange.headers)
        if error:
            code = error.get("code") if isinstance(error, dict) else None
            status = code if isinstance(code, int) and 400 <= code < 600 else status
            message = self._tidy(f"An error inside HTTP 200: {detail or error}")
            return http_fault(status, message, text, exchange.headers)
        broke_off = response_bodies.broke_off(body, response_bodies.finish_reason(body))
        if response_bodies.holds_output(body) and not broke_off:
            message = self._tidy(f"The reply is in a shape that cannot be read: {text}")
            advice = "Check that api_base speaks the format of the model's provider"
            return Fault("unreadable", message, status, advice=advice, may_be_billed=True)
        message = self._tidy(f"The answer holds no reply: {text}")
        return Fault("transient", message, status, may_be_billed=True)

    def _tidy(self, text: str) -> str:
        """Return the text as one short, printable line with no secret in it."""
        # Secrets are hidden first, or shortening could leave half of one.
        words = " ".join(self._secrets.hide_in_error(text).split())[:_LONGEST_MESSAGE]
        return "".join(filter(str.isprintable, words)).rstrip(".")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(20):  # LiteLLM re-raises in ways that can close the chain into a ring.
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__
