"""The HTTP connections under LiteLLM.

We make them ourselves for three reasons. We see what a server really said, which LiteLLM's
exceptions blur. A secret in an address is added at the last moment, where no library logs it. And
each call is timed in a thread of its own, so that work on the event loop is not taken for latency.
"""

import asyncio
import json
import re
import socket
import threading
import time
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import cache
from typing import Any
from urllib.parse import unquote, urlsplit

import httpx

from synthony_eval.llm.exchange import (
    Exchange,
    assemble_stream,
    changes_for_litellm,
    current_exchange,
    parse,
)
from synthony_eval.llm.faults import Fault, connection_fault, proxy_fault
from synthony_eval.llm.routes import Route, proxy_for

NO_KEY = "synthony-eval-sends-no-key"
"""Given to LiteLLM so that it looks for no key of its own, and taken out again here."""

LARGEST_ANSWER = 16_000_000
"""The most bytes that are read of an answer. A stream, which wraps each token, gets eight times."""

_BYTES_OF_A_START = 65_536
_SECONDS_TO_CONNECT = 30
_SECONDS_FOR_A_GET = 10

_tls_context = cache(httpx.create_ssl_context)


class Transport(httpx.AsyncBaseTransport):
    """Sends LiteLLM's requests to one model, and records each answer in `current_exchange`."""

    def __init__(self, route: Route) -> None:
        self._api_base = urlsplit(route.settings.api_base or "")
        # httpx's own pool slows badly at dozens of connections.
        self._idle: list[_Connection] = []

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        exchange = current_exchange.get(Exchange())
        content = await request.aread()
        exchange.request = parse(content)
        if changes := exchange.edit(exchange.request, request.url.path):
            content = json.dumps(exchange.request | changes).encode()
        connection = self._idle.pop() if self._idle else _Connection(request.url)
        try:
            raw = await connection.send_in_thread(self._with_secrets(request, content), exchange)
        except httpx.RequestError as error:
            exchange.fault = _fault_in(error, request.url)
            # After an error of httpx, LiteLLM would try again over a connection of its own.
            raise OSError("No answer came") from None
        self._idle.append(connection)
        body = parse(raw)
        exchange.body = body or assemble_stream(raw)
        if (readable := exchange.body | changes_for_litellm(exchange.body)) != body:
            raw = json.dumps(readable).encode()
        # Without a Location header no redirect is followed, which could take the key elsewhere.
        headers = {"content-type": "application/json"}
        return httpx.Response(exchange.status or 200, headers=headers, content=raw)

    def get(self, address: str, headers: dict[str, str]) -> Exchange:
        """Return the answer to a GET. It has no status if none came within a few seconds."""
        exchange = Exchange()
        request = self._with_secrets(httpx.Request("GET", address, headers=headers), b"")
        with suppress(httpx.RequestError), closing(_Connection(request.url)) as connection:
            exchange.body = parse(connection.send(request, exchange, _SECONDS_FOR_A_GET))
        return exchange

    async def aclose(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _with_secrets(self, request: httpx.Request, content: bytes) -> httpx.Request:
        """Return a request with this body, and with the login and query of `api_base` put back."""
        headers = {name: value for name, value in request.headers.items() if NO_KEY not in value}
        headers.pop("content-length", None)
        base = self._api_base
        url = request.url.copy_merge_params(base.query) if base.query else request.url
        request = httpx.Request(request.method, url, headers=headers, content=content)
        login = unquote(base.username or ""), unquote(base.password or "")
        return next(httpx.BasicAuth(*login).auth_flow(request)) if any(login) else request


class _Connection(httpx.HTTPTransport):
    """A connection that carries one call at a time, and that another thread can cut."""

    def __init__(self, url: httpx.URL) -> None:
        address = proxy_for(str(url))
        # `httpx.Proxy` moves the login out of the address, so that no error can quote it.
        proxy = httpx.Proxy(address) if address else None
        limits = httpx.Limits(keepalive_expiry=15)
        super().__init__(verify=_tls_context(), limits=limits, proxy=proxy)
        self._socket: socket.socket | None = None
        self._is_cut = False

    async def send_in_thread(self, request: httpx.Request, exchange: Exchange) -> bytes:
        """Return the answer's body. An error or a cancellation ends the connection."""
        outcome: Future[bytes] = Future()
        outcome.set_running_or_notify_cancel()

        def work() -> None:
            try:
                outcome.set_result(self.send(request, exchange))
            except Exception as error:
                outcome.set_exception(error)

        # A pool's thread that is still connecting would keep the program from exiting on Ctrl-C.
        threading.Thread(target=work, daemon=True).start()
        try:
            return await asyncio.wrap_future(outcome)
        except BaseException:
            self._is_cut = True
            if self._socket:
                with suppress(OSError):
                    self._socket.shutdown(socket.SHUT_RDWR)
            outcome.add_done_callback(lambda _: self.close())
            raise

    def send(
        self, request: httpx.Request, exchange: Exchange, timeout: float | None = None
    ) -> bytes:
        """Return the answer's body, and record its status, headers and times."""

        def trace(event: str, details: dict[str, Any]) -> None:
            if event.endswith(("connect_tcp.complete", "start_tls.complete")):
                self._socket = details["return_value"].get_extra_info("socket")
            elif event.endswith("send_request_body.started"):
                if self._is_cut:
                    raise httpx.WriteError("The call was cancelled")
                exchange.started = time.monotonic()

        timeouts = {"connect": timeout or _SECONDS_TO_CONNECT, "read": timeout}
        request.extensions = {"trace": trace, "timeout": timeouts}
        with closing(self.handle_request(request)) as response:
            is_stream = re.search("event-stream|ndjson", response.headers.get("content-type", ""))
            kept, room = bytearray(), LARGEST_ANSWER * (8 if is_stream else 1)
            for chunk in response.iter_bytes():
                exchange.ended = time.monotonic()
                kept += chunk
                if len(kept) > room:
                    exchange.is_whole, kept = False, kept[:_BYTES_OF_A_START]
                    break
        exchange.status, exchange.headers = response.status_code, response.headers
        exchange.start = kept[:_BYTES_OF_A_START].decode(errors="replace")
        return bytes(kept)


def _fault_in(error: httpx.RequestError, url: httpx.URL) -> Fault:
    if isinstance(error, httpx.ProxyError):
        return proxy_fault(int(code[0]) if (code := re.match(r"\d{3}", str(error))) else 502)
    is_unreached = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
    return connection_fault(error, unreached=url.netloc.decode() if is_unreached else None)
