"""The model client, which puts the cache, the limits and the retries around each call."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Literal, Protocol

from synthony_eval.errors import FatalProviderError, InputError, ProviderError, StorageError
from synthony_eval.llm.cache import ReplyCache, former_model_key, model_key, reply_key
from synthony_eval.llm.calls import CallBuilder, ParameterFallbacks, PreparedCall, length_advice
from synthony_eval.llm.chat import Reply, Request
from synthony_eval.llm.cost import Budget, cost_of, price_of, worst_cost
from synthony_eval.llm.embedded import EmbeddedBackend
from synthony_eval.llm.grammar import obeys
from synthony_eval.llm.json_tools import with_written_calls
from synthony_eval.llm.price_list import retirement_notice
from synthony_eval.llm.rate_limit import RateLimiter
from synthony_eval.llm.retries import Fault, with_retries
from synthony_eval.llm.routes import PROVIDERS, SELF_SIGNING, check_route, route_of
from synthony_eval.llm.settings import ModelSettings, Price

_EventKind = Literal["retry", "warning", "charge", "reserve"]

_CANCELLED = Fault("transient", "The call was cancelled after it was sent", may_be_billed=True)


@dataclass(frozen=True)
class ClientEvent:
    """Something that a client tells its host, from the task that asked for the reply.

    Each attempt at a priced call has a `reserve` event before it is sent. If the host raises, the
    attempt is not sent. It ends in the reply or else in a `charge`, of 0 if it was not billed.
    """

    kind: _EventKind
    message: str
    cost: float | None = None
    """What a charge came to, if that is known."""
    at_most: float | None = None
    """The worst case of a reserved attempt, or of a charge whose cost is unknown."""


class _Backend(Protocol):
    """Makes single attempts at calls to one model."""

    async def send(self, call: PreparedCall) -> Reply | Fault: ...
    async def drops_tools(self) -> bool | None: ...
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
        self._former_model_key = former_model_key(self._route)
        self._limiter = RateLimiter(settings.requests_per_minute)
        self._slots = asyncio.Semaphore(1 if self._route.is_embedded else settings.concurrency)
        self._backend: _Backend | None = None
        self._warned: set[str] = set()
        self._has_replied = False
        self._origin: dict[str, str] = {}
        self._tool_check = asyncio.Lock()
        self._has_checked_tools = settings.tool_protocol != "auto"

    def check(self) -> None:
        """Raise an `InputError` if no call could succeed, and warn of a retired model.

        The network is not used.
        """
        route = self._route
        check_route(route)
        if not route.is_self_hosted and (notice := retirement_notice(route.settings.name)):
            self._warn_once("retired", notice)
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
        if not self._cache:
            return None
        reply = self._cache.get(reply_key(self._model_key, request))
        if not reply and self._former_model_key:
            reply = self._cache.get_former(reply_key(self._former_model_key, request))
        return reply and with_written_calls(reply, request)

    async def complete(self, request: Request) -> Reply:
        """Return the model's reply to a request.

        Nothing is awaited once the reply has arrived, so a cancellation cannot lose a paid call.

        Raises:
            InputError: The model's settings cannot work.
            ProviderError: This request got no reply.
            FatalProviderError: No request to this model can get one until the user acts.
        """
        reply = self.cached(request) or await self._ask(request)
        self.note_origin(reply)
        return reply

    def note_origin(self, reply: Reply) -> None:
        """Warn if the server reports another model or fingerprint than for an earlier reply."""
        for part, value in (("model", reply.served_model), ("fingerprint", reply.fingerprint)):
            if value and (first := self._origin.setdefault(part, value)) != value:
                change = f"The {part} that the server reports changed from {first!r} to {value!r}"
                self._warn_once(f"served {part}", f"{change}, so these replies may not be alike.")

    async def aclose(self) -> None:
        """Close the client's connections."""
        if self._backend:
            await self._backend.aclose()

    async def _ask(self, request: Request) -> Reply:
        """Get a reply from the model, and cache it."""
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
        reply = reply.model_copy(update={"created": datetime.now(UTC).isoformat("T", "seconds")})
        if reply.had_grammar and not obeys(reply.text, request.candidates):
            reply = reply.model_copy(update={"decoding": "free"})
            if not reply.cut_off:
                self._warn_once("grammar", "The server ignored the grammar. It needs llama-server.")
        try:
            if self._cache:
                self._cache.put(reply_key(self._model_key, request), reply)
        except StorageError as error:
            self._warn_once("cache", f"Replies are not being cached. {error}")
        if reply.cut_off and self._route.is_embedded:
            self._warn_once("cut off", f"A text was cut off at {reply.sent['max_tokens']} tokens.")
        elif reply.cut_off:
            advice, limit = reply.cut_off_advice, self._builder.max_tokens
            self._warn_once("cut off", f"A reply was cut off (max_tokens is {limit}). {advice}")
        if reply.too_long:
            self._warn_once("too long", "A reply was too long to read. Only its start is kept.")
        return with_written_calls(reply, request)

    @cached_property
    def _price(self) -> Price | None:
        return price_of(self.settings)

    @cached_property
    def _builder(self) -> CallBuilder:
        return CallBuilder(self._route)

    @cached_property
    def _fallbacks(self) -> ParameterFallbacks:
        return ParameterFallbacks(self._route, self._builder)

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
        if request.tools:
            await self._check_tools(backend)
        while True:
            call = self._builder.prepare(request)
            result = await self._send_within_limits(backend, call)
            if isinstance(result, Reply):
                self._fallbacks.accept(call)
                return result
            if result.status == 429 and result.retry_after:
                self._limiter.hold(result.retry_after)
            if (name := self._fallbacks.refused_setting(call, result)) is None:
                return replace(result, advice=result.advice or length_advice(result))
            if advice := self._fallbacks.obstacle(name, call, result, is_capped=self._is_capped):
                return replace(result, kind="fatal", advice=advice)
            if instead := self._fallbacks.go_without(name, call, result):
                self._emit("warning", f"{name} was refused ({result.message}). {instead}.")

    async def _check_tools(self, backend: _Backend) -> None:
        """Put the tools in the prompt from now on, if the server would silently drop them."""
        async with self._tool_check:
            if self._has_checked_tools:
                return
            drops_tools = await backend.drops_tools()
            self._has_checked_tools = drops_tools is not None
            if drops_tools:
                self._builder.left_out.add("tools")
                cause = "The model's chat template has no place for tools"
                self._emit("warning", f"{cause}. Describing them in the prompt instead.")

    async def _send_within_limits(self, backend: _Backend, call: PreparedCall) -> Reply | Fault:
        """Send a call once the budget and the rate limit allow, and account for what it cost."""
        reserved = (self._worst_cost(call) or 0.0) if self._is_capped else 0.0
        async with self._limiter.unless_stopped():
            await self._budget.reserve(reserved)
        cost: float | None = 0.0
        result: Reply | Fault | None = None
        worst = self._worst_cost(call)
        try:
            await self._limiter.enter()
            if worst:
                self._emit("reserve", "", at_most=worst)
            result = _CANCELLED  # It stands if the call on the next line is cancelled.
            result = await backend.send(call)
            return result
        finally:
            if isinstance(result, Reply):
                cost = result.cost
            elif result and result.may_be_billed:
                cost = cost_of(result.usage, self._price)
            self._budget.settle(reserved, cost)
            if isinstance(result, Fault) and (worst or cost != 0):
                self._emit("charge", f"{result.message}.", cost, worst if cost is None else None)

    def _worst_cost(self, call: PreparedCall) -> float | None:
        price = self._price
        return worst_cost(call.request, call.max_tokens, price) if price else None

    def _warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            self._emit("warning", message)

    def _emit(
        self, kind: _EventKind, text: str, cost: float | None = None, at_most: float | None = None
    ) -> None:
        if self._on_event:
            self._on_event(ClientEvent(kind, f"{self._route.title}: {text}", cost, at_most))
