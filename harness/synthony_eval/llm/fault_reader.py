"""Finds the fault in what a server answered, or in what LiteLLM raised.

A fault's message may still hold a secret.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import aiohttp
import httpx

from synthony_eval.llm import response_bodies
from synthony_eval.llm.chat import Usage
from synthony_eval.llm.faults import (
    Fault,
    FaultKind,
    connection_fault,
    http_fault,
    proxy_fault,
    timed_out,
)
from synthony_eval.llm.response_bodies import Body
from synthony_eval.llm.routes import Route
from synthony_eval.llm.transport import Exchange, public_part

TOO_LARGE = Fault("request", "The server's answer is too large to store", may_be_billed=True)


def fault_in_reply(
    body: Body, reason: str | None, usage: Usage | None, *, is_empty: bool
) -> Fault | None:
    """Return the fault in a filtered answer or an outage that looks like a reply."""
    kind: FaultKind = "transient"
    if response_bodies.is_filtered(body, reason):
        kind, what = "request", "The provider's content filter blocked the reply"
    elif response_bodies.broke_off(body, reason):
        what = "The reply broke off"
    elif is_empty and not response_bodies.is_models_own_silence(reason, usage):
        what = "The reply is empty"
    else:
        return None
    message = f"{what} inside HTTP 200 (finish reason: {reason or 'none'})"
    return Fault(kind, message, 200, may_be_billed=True, usage=usage)


def fault_in_answer(route: Route, exchange: Exchange) -> Fault:
    """Return the fault in an answer that was an error, or that held no reply."""
    body, text, status = exchange.body, exchange.start, exchange.status or 200
    error, detail = response_bodies.error_in(body), response_bodies.error_text(body)
    is_openai_style = route.is_own_server and route.provider != "ollama_chat"
    lacks_path = is_openai_style and public_part(route.settings.api_base or "").count("/") == 2
    check = "Check api_base" + (", which most likely needs /v1 at its end" if lacks_path else "")
    if status >= 300:
        fault = http_fault(status, f"HTTP {status}: {detail or text}", text, exchange.headers)
        return replace(fault, advice=check) if lacks_path and status in (404, 405) else fault
    if not exchange.is_whole:
        return TOO_LARGE
    # LM Studio answers 200 at any path, and many servers answer with their web page.
    is_page = text.lstrip().startswith("<") or "Unexpected endpoint" in detail
    if is_page or (lacks_path and not response_bodies.holds_output(body)):
        message = f"The answer is not from a chat API: {detail or text}"
        return Fault("misaddressed", message, status, advice=check)
    if error:
        code = error.get("code") if isinstance(error, dict) else None
        status = code if isinstance(code, int) and 400 <= code < 600 else status
        return http_fault(status, f"An error inside HTTP 200: {detail}", text, exchange.headers)
    if ending := fault_in_reply(body, response_bodies.finish_reason(body), None, is_empty=False):
        return ending
    if response_bodies.holds_output(body):
        message = f"The reply is in a shape that cannot be read: {text}"
        advice = "Check that api_base speaks the format of the model's provider"
        return Fault("unreadable", message, status, advice=advice, may_be_billed=True)
    return Fault("transient", f"The answer holds no reply: {text}", status, may_be_billed=True)


def fault_in_exception(error: Exception, timeout: float) -> Fault:
    """Return the fault of a timeout, a refusal by LiteLLM, or a connection that it made itself."""
    for cause in _causes(error):
        if isinstance(cause, aiohttp.ClientHttpProxyError):
            return proxy_fault(cause.status)
        if isinstance(cause, httpx.ProxyError) and (code := re.match(r"\d{3}\b", str(cause))):
            return proxy_fault(int(code[0]))
        if isinstance(cause, TimeoutError | httpx.TimeoutException):
            return timed_out(timeout)
        if isinstance(cause, aiohttp.ClientConnectorError):
            # aiohttp's own text holds the address in memory of an SSL context.
            reason = cause.os_error.strerror or cause.os_error
            return connection_fault(reason, unreached=f"{cause.host}:{cause.port}")
        if isinstance(cause, aiohttp.ClientError | httpx.ReadError | httpx.RemoteProtocolError):
            return connection_fault(cause, unreached=None)
    text = str(error).partition("\nTraceback")[0]
    if any(isinstance(cause, ImportError) for cause in _causes(error)):
        return Fault("fatal", text)
    status = getattr(error, "status_code", None)
    headers = getattr(error, "litellm_response_headers", None) or {}
    # LiteLLM's own advice names switches that users of this package do not have.
    message = text.partition("To drop")[0].split("Error: ", 1)[-1]
    body = f"{text} {getattr(error, 'body', '')}"
    return http_fault(status if isinstance(status, int) else 500, message, body, headers)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(20):  # LiteLLM re-raises in ways that can close the chain into a ring.
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__
