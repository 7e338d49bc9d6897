"""The HTTP connections under LiteLLM.

Owning them shows what a server really said, which LiteLLM's exceptions blur, and means that a
secret in an address is added at the last moment, where no library can log it.
"""

import json
from base64 import b64encode
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
from yarl import URL

from synthony_eval.files.resources import LARGEST_ANSWER
from synthony_eval.llm import response_bodies as bodies

NO_KEY = "synthony-eval-sends-no-key"
"""Given to LiteLLM so that it looks for no key of its own, and taken out again here."""

_SET_BY_AIOHTTP = ("host", "content-length", "accept-encoding", "connection")
_END = 65_536


@dataclass
class Exchange:
    """What came back for one call. It stays empty where LiteLLM uses its own connections."""

    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    start: str = field(default="", repr=False)
    """Of the body, as it came."""
    body: bodies.Body = field(default_factory=dict, repr=False)
    is_whole: bool = True
    """Of an answer that is too large, `body` has only the counts of tokens."""


exchange: ContextVar[Exchange] = ContextVar("exchange")
_tls = cache(httpx.create_ssl_context)


def public_part(api_base: str) -> str:
    """The address without the login and the query, which `Transport` adds back."""
    parts = urlsplit(api_base)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


class Transport(httpx.AsyncBaseTransport):
    """Built on aiohttp, because httpx's own pool slows down badly at dozens of connections."""

    def __init__(self, api_base: str | None) -> None:
        parts = urlsplit(api_base or "")
        self._query = parts.query
        login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
        self._login = f"Basic {b64encode(login.encode()).decode()}" if login != ":" else None
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None),
        )

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        headers = {
            name: value
            for name, value in request.headers.items()
            if name not in _SET_BY_AIOHTTP and NO_KEY not in value
        }
        if self._login:
            headers["authorization"] = self._login
        address = str(request.url)
        if self._query:
            address += ("&" if request.url.query else "?") + self._query
        async with self._session.request(
            request.method,
            URL(address, encoded=True),
            headers=headers,
            data=await request.aread(),
            proxy=_proxy(request.url.scheme, request.url.host),
            ssl=_tls() if request.url.scheme == "https" else True,
            # A redirect could carry the key to a host that the user never chose.
            allow_redirects=False,
        ) as response:
            raw, is_whole = await _read(response)
        seen = exchange.get(Exchange())
        seen.status, seen.headers, seen.is_whole = response.status, response.headers, is_whole
        seen.start = raw[:_END].decode(errors="replace")
        seen.body = bodies.parsed(raw) if is_whole else bodies.counts_in(raw)
        if mended := bodies.mended(seen.body):
            raw = json.dumps(mended).encode()
        return httpx.Response(
            response.status, headers={"content-type": "application/json"}, content=raw
        )

    async def aclose(self) -> None:
        await self._session.close()


async def _read(response: aiohttp.ClientResponse) -> tuple[bytes, bool]:
    """The body, or else its two ends: even one that is too large says there what it has cost."""
    kept, is_whole = bytearray(), True
    async for chunk in response.content.iter_any():
        kept += chunk
        if len(kept) > (LARGEST_ANSWER if is_whole else 2 * _END):
            del kept[_END:-_END]
            is_whole = False
    return bytes(kept), is_whole


@cache
def _proxy(scheme: str, host: str) -> str | None:
    is_here = host in ("localhost", "127.0.0.1", "::1")
    return None if is_here or proxy_bypass(host) else getproxies().get(scheme)
