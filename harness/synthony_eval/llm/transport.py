"""The HTTP connections under LiteLLM.

We make them ourselves for two reasons. We see what a server really said, which LiteLLM's
exceptions blur. And a secret in an address is added at the last moment, where no library logs it.
"""

import json
import time
from base64 import b64encode
from collections.abc import Mapping
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import unquote, urlsplit

import httpx
from httpx_aiohttp import AiohttpTransport

from synthony_eval.llm import response_bodies
from synthony_eval.llm.routes import proxy_for

NO_KEY = "synthony-eval-sends-no-key"
"""Given to LiteLLM so that it looks for no key of its own, and taken out again here."""

LARGEST_ANSWER = 16_000_000
"""The most bytes that are read of a server's answer."""

_BYTES_KEPT_AT_EACH_END = 65_536
# The client limits its calls itself.
_LIMITS = httpx.Limits(max_connections=None, keepalive_expiry=15)

_tls_context = cache(httpx.create_ssl_context)


@dataclass
class Exchange:
    """One call and its answer. It stays empty where LiteLLM uses its own connections."""

    started: float = field(default_factory=time.monotonic)
    request: response_bodies.Body = field(default_factory=dict, repr=False)
    """The body that was sent."""
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    start: str = field(default="", repr=False)
    """The start of the body, as it came."""
    body: response_bodies.Body = field(default_factory=dict, repr=False)
    is_whole: bool = True
    """False for an answer that is too large. Its `body` then holds only the counts of tokens."""


current_exchange: ContextVar[Exchange] = ContextVar("current_exchange")
"""Where `Transport` records the answer to the call that the current task is making."""


class Transport(httpx.AsyncBaseTransport):
    """Sends LiteLLM's requests to one model, and records each answer in `current_exchange`.

    It connects through aiohttp, because httpx's own pool slows badly at dozens of connections.
    """

    def __init__(self, api_base: str | None) -> None:
        parts = urlsplit(api_base or "")
        self._query = parts.query
        login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
        self._login = f"Basic {b64encode(login.encode()).decode()}" if login != ":" else None
        self._pool: AiohttpTransport | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        # Only LiteLLM knows a provider's own host, so the proxy is chosen at the first request.
        if self._pool is None:
            address = proxy_for(str(request.url))
            # `httpx.Proxy` moves the login out of the address, so that no error can quote it.
            proxy = httpx.Proxy(address) if address else None
            self._pool = AiohttpTransport(verify=_tls_context(), limits=_LIMITS, proxy=proxy)
        response = await self._pool.handle_async_request(await self._with_secrets(request))
        async with aclosing(response):
            raw, is_whole = await _read(response)
        exchange = current_exchange.get(Exchange())
        exchange.request = response_bodies.parse(request.content)
        exchange.status, exchange.headers = response.status_code, response.headers
        exchange.start = raw[:_BYTES_KEPT_AT_EACH_END].decode(errors="replace")
        exchange.body = response_bodies.parse(raw) if is_whole else response_bodies.counts_in(raw)
        exchange.is_whole = is_whole
        if mended := response_bodies.mend(exchange.body):
            raw = json.dumps(mended).encode()
        # Without a Location header no redirect is followed, which could take the key elsewhere.
        headers = {"content-type": "application/json"}
        return httpx.Response(response.status_code, headers=headers, content=raw)

    async def aclose(self) -> None:
        if self._pool:
            await self._pool.aclose()

    async def _with_secrets(self, request: httpx.Request) -> httpx.Request:
        """Return a copy of the request with the login and the query of `api_base` put back."""
        headers = {name: value for name, value in request.headers.items() if NO_KEY not in value}
        if self._login:
            headers["authorization"] = self._login
        url = request.url
        if self._query:
            url = httpx.URL(f"{url}{'&' if url.query else '?'}{self._query}")
        return httpx.Request(request.method, url, headers=headers, content=await request.aread())


def public_part(api_base: str) -> str:
    """Return the address without its login and query, which `Transport` adds back."""
    parts = urlsplit(api_base)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


async def _read(response: httpx.Response) -> tuple[bytes, bool]:
    """Return the body and whether it is whole.

    Of a body that is too large only the two ends are kept, since one of them says what it cost.
    """
    kept, is_whole = bytearray(), True
    async for chunk in response.aiter_bytes():
        kept += chunk
        if len(kept) > (LARGEST_ANSWER if is_whole else 2 * _BYTES_KEPT_AT_EACH_END):
            del kept[_BYTES_KEPT_AT_EACH_END:-_BYTES_KEPT_AT_EACH_END]
            is_whole = False
    return bytes(kept), is_whole
