"""The model client, which puts the cache, the limits and the retries around each call."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, Protocol

from synthony_eval.errors import FatalProviderError, InputError, ProviderError, StorageError
from synthony_eval.llm.cache import ReplyCache, model_key, reply_key
from synthony_eval.llm.chat import Reply, Request
from synthony_eval.llm.cost import Budget, cost_of, price_of, worst_cost
from synthony_eval.llm.embedded import EmbeddedBackend
from synthony_eval.llm.fallbacks import ParameterFallbacks, PreparedCall, length_advice
from synthony_eval.llm.rate_limit import RateLimiter
from synthony_eval.llm.retries import Fault, with_retries
from synthony_eval.llm.routes import PROVIDERS, SELF_SIGNING, check_route, route_of
from synthony_eval.llm.settings import ModelSettings, Price

_EventKind = Literal["retry", "warning", "charge"]

_CANCELLED = Fault("transient", "The call was cancelled after it was sent", may_be_billed=True)


@dataclass(frozen=True)
class ClientEvent:
    """A retry, a warning, or a charge: an attempt that gave no reply but may have been billed."""

    kind: _EventKind
    message: str
    cost: float | None = None
    """What a charge came to, if the server counted its tokens and the price is known."""
    at_most: float | None = None
    """The worst case of a charge whose cost is unknown, if the price is known."""


class _Backend(Protocol):
    """Makes single attempts at calls to one model."""

    async def send(self, call: PreparedCall) -> Reply | Fault: ...
    async def aclose(self) -> None: ...


class Client:
    """Calls one model from one event loop. Its limits hold across all who share it.

    Args:
        settings: The model, and how to call it.
        cache: Where replies are looked up and stored. Without it, every request is sent.
        budget: A cost limit, which several clients may share.
        on_event: Called with each retry, warning and charge.
    """

    def __init__(
        self,
        settings: ModelSettings,
        *,
        cache: ReplyCache | None = None,
        budget: Budget | None = None,
        on_event: Callable[[ClientEvent], None] | None = None,
    ) -> None:
        self.settings = settings
        self._cache, self._budget, self._on_event = cache, budget or Budget(None), on_event
        self._route = route_of(settings)
        self._model_key = model_key(self._route)
        self._limiter = RateLimiter(settings.requests_per_minute)
        self._slots = asyncio.Semaphore(1 if self._route.is_embedded else settings.concurrency)
        self._backend: _Backend | None = None
        self._warned: set[str] = set()
        self._has_replied = False

    def check(self) -> None:
        """Raise an `InputError` if no call could succeed. The network is not used."""
        route = self._route
        check_route(route)
        if self._budget.limit is not None and self._price is None:
            raise InputError(
                f"The price of {route.title} is unknown, so --max-cost cannot hold. Give it one "
                "in US dollars for a million tokens, as in price: {input: 0.5, output: 1.5}."
            )
        is_unfamiliar = route.provider not in (*PROVIDERS, *SELF_SIGNING, "local")
        if is_unfamiliar and not (route.key or route.is_custom):
            from synthony_eval.llm.litellm_backend import check_environment

            check_environment(route)

    def cached(self, request: Request) -> Reply | None:
        """Return the cached reply to a request, if there is one."""
        return self._cache.get(reply_key(self._model_key, request)) if self._cache else None

    async def complete(self, request: Request) -> Reply:
        """Return the model's reply to a request.

        Nothing is awaited once the reply has arrived, so a cancellation cannot lose a paid call.

        Raises:
            InputError: The model's settings cannot work.
            ProviderError: This request got no reply.
            FatalProviderError: No request to this model can get one until the user acts.
        """
        key = reply_key(self._model_key, request) if self._cache else ""
        if self._cache and (reply := self._cache.get(key)):
            return reply
        self._limiter.check()
        backend = self._backend = self._backend or self._connect()
        # The slot is kept through retries, so that a struggling server is not sent new calls.
        async with self._slots:
            try:
                reply = await self._with_retries(backend, request)
            except FatalProviderError as error:
                self._limiter.stop(error)
                raise
        self._has_replied = True
        try:
            if self._cache:
                self._cache.put(key, reply)
        except StorageError as error:
            self._warn_once("cache", f"Replies are not being cached. {error}")
        if reply.cut_off:
            limit = f"max_tokens ({self.settings.max_tokens})"
            self._warn_once("cut off", f"A reply was cut off at {limit}. Consider raising it.")
        if reply.too_long:
            self._warn_once("too long", "A reply was too long to read. Only its start is kept.")
        return reply

    async def aclose(self) -> None:
        """Close the client's connections."""
        if self._backend:
            await self._backend.aclose()

    @cached_property
    def _price(self) -> Price | None:
        return price_of(self.settings)

    @cached_property
    def _fallbacks(self) -> ParameterFallbacks:
        return ParameterFallbacks(self._route)

    @property
    def _is_capped(self) -> bool:
        """Whether calls to this model count against a cost limit."""
        price = self._price
        return self._budget.limit is not None and bool(price and (price.input or price.output))

    def _connect(self) -> _Backend:
        self.check()
        if self._route.is_embedded:
            return EmbeddedBackend(self._route, self._price)
        # LiteLLM takes seconds to import, and a run that is wholly cached never needs it.
        from synthony_eval.llm.litellm_backend import LiteLLMBackend

        return LiteLLMBackend(self._route, self._price)

    async def _with_retries(self, backend: _Backend, request: Request) -> Reply:
        attempt = partial(self._attempt, backend, request)
        result = await with_retries(
            attempt, self.settings, self._limiter, on_retry=partial(self._emit, "retry")
        )
        if isinstance(result, Reply):
            return result
        is_fatal = result.stops_model(has_replied=self._has_replied)
        error = FatalProviderError if is_fatal else ProviderError
        raise error(f"{self._route.title}: {result.message_with_advice}")

    async def _attempt(self, backend: _Backend, request: Request) -> Reply | Fault:
        """Make one attempt. Asking again without a refused setting does not count as another."""
        while True:
            call = self._fallbacks.prepare(request)
            result = await self._send_within_limits(backend, call)
            if isinstance(result, Reply):
                self._fallbacks.accept(call)
                return result
            if result.status == 429 and result.retry_after:
                self._limiter.hold(result.retry_after)
            if (name := self._fallbacks.refused_setting(call, result)) is None:
                return replace(result, advice=result.advice or length_advice(result))
            if name in self.settings.params:
                return replace(result, kind="fatal", advice=f"Check {name} in the model's params")
            if self._is_capped and self._fallbacks.is_last_length_limit(name, result):
                way_out = length_advice(result) or "Try a lower value"
                advice = f"--max-cost cannot hold without max_tokens. {way_out}"
                return replace(result, kind="fatal", advice=advice)
            if instead := self._fallbacks.go_without(name, result):
                self._warn_once(name, f"{name} was refused ({result.message}). {instead}.")

    async def _send_within_limits(self, backend: _Backend, call: PreparedCall) -> Reply | Fault:
        """Send a call once the budget and the rate limit allow, and account for what it cost."""
        reserved = (self._worst_cost(call) or 0.0) if self._is_capped else 0.0
        async with self._limiter.unless_stopped():
            await self._budget.reserve(reserved)
        cost: float | None = 0.0
        result: Reply | Fault | None = None
        try:
            await self._limiter.enter()
            result = _CANCELLED  # It stands if the call on the next line is cancelled.
            result = await backend.send(call)
            return result
        finally:
            if isinstance(result, Reply):
                cost = result.cost
            elif result and result.may_be_billed:
                cost = cost_of(result.usage, self._price)
            self._budget.settle(reserved, cost)
            if isinstance(result, Fault) and cost != 0:
                at_most = self._worst_cost(call) if cost is None else None
                self._emit("charge", f"{result.message}.", cost, at_most)

    def _worst_cost(self, call: PreparedCall) -> float | None:
        price = self._price
        return worst_cost(call.request, self.settings.max_tokens, price) if price else None

    def _warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            self._emit("warning", message)

    def _emit(
        self, kind: _EventKind, text: str, cost: float | None = None, at_most: float | None = None
    ) -> None:
        if self._on_event:
            self._on_event(ClientEvent(kind, f"{self._route.title}: {text}", cost, at_most))
