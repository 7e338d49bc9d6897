"""The model client: cache, limits, retries and money around each call."""

import asyncio
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from tenacity import AsyncRetrying, RetryCallState, retry_if_result, stop_after_attempt

from synthony_eval.errors import FatalProviderError, InputError, ProviderError, StorageError
from synthony_eval.llm import litellm_import as library
from synthony_eval.llm.cache import ReplyCache, model_key, reply_key
from synthony_eval.llm.chat import ModelSettings, Price, Reply, Request
from synthony_eval.llm.cost import Budget, cost_of, price_of, worst_cost
from synthony_eval.llm.fallbacks import Outgoing, ParameterFallbacks, length_advice
from synthony_eval.llm.faults import Fault
from synthony_eval.llm.rate_limit import RateLimiter
from synthony_eval.llm.routes import PROVIDERS, SELF_SIGNING, check_route, missing_key, route_of
from synthony_eval.llm.secrets import Secrets

if TYPE_CHECKING:
    from synthony_eval.llm.backend import Backend

_Kind = Literal["retry", "warning", "charge"]

_LONGEST_BACKOFF = 60
_CANCELLED = Fault("passing", "The call was cancelled after it was sent", may_be_billed=True)


@dataclass(frozen=True)
class ClientEvent:
    """A `charge` is an attempt that gave no reply, but was billed or may have been."""

    kind: _Kind
    message: str
    cost: float | None = None
    """What a charge came to, if the server counted its tokens and the price is known."""
    at_most: float | None = None
    """Otherwise its worst case, if the price is known."""


class Client:
    """One model, in one event loop. Its limits hold across all who share it."""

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
        self._gate = RateLimiter(settings.requests_per_minute)
        self._slots = asyncio.Semaphore(1 if self._route.is_embedded else settings.concurrency)
        self._backend: Backend | None = None
        self._warned: set[str] = set()
        self._has_replied = False

    @cached_property
    def _price(self) -> Price | None:
        return price_of(self.settings)

    @cached_property
    def _dialect(self) -> ParameterFallbacks:
        return ParameterFallbacks(self._route)

    def check(self) -> None:
        """An `InputError` if no call could succeed, found without the network."""
        route = self._route
        check_route(route)
        if self._budget.limit is not None and self._price is None:
            raise InputError(
                f"The price of {route.title} is unknown, so --max-cost cannot hold. Give it one "
                "in US dollars for a million tokens, as in price: {input: 0.5, output: 1.5}."
            )
        needs_a_look = route.provider not in (*PROVIDERS, *SELF_SIGNING, "local")
        if needs_a_look and not (route.key or route.is_custom):
            found = library.litellm().validate_environment(f"{route.provider}/{route.model}")
            if found["missing_keys"]:
                raise missing_key(route, " and ".join(found["missing_keys"]))

    def cached(self, request: Request) -> Reply | None:
        return self._cache.get(reply_key(self._model_key, request)) if self._cache else None

    async def complete(self, request: Request) -> Reply:
        """The model's reply, or a `ProviderError`. Nothing is awaited once the reply is here."""
        key = reply_key(self._model_key, request) if self._cache else ""
        if self._cache and (reply := self._cache.get(key)):
            return reply
        self._gate.check()
        backend = self._backend or self._connect()
        # The slot is kept through retries, so that a struggling server is not sent new calls.
        async with self._slots:
            try:
                reply = await self._with_retries(backend, request)
            except FatalProviderError as error:
                self._gate.stop(error)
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
        if self._backend:
            await self._backend.aclose()

    def _connect(self) -> "Backend":
        self.check()
        from synthony_eval.llm.backend import Backend

        secrets = Secrets(self._route.settings, self._route.keys)
        self._backend = Backend(self._route, secrets, self._price)
        return self._backend

    async def _with_retries(self, backend: "Backend", request: Request) -> Reply:
        retrying = AsyncRetrying(
            retry=retry_if_result(lambda result: isinstance(result, Fault) and result.may_pass),
            stop=stop_after_attempt(self.settings.attempts),
            wait=self._backoff,
            sleep=self._gate.sleep,
            before_sleep=self._report_retry,
            retry_error_callback=_fault_of,
        )
        result: Reply | Fault = await retrying(self._attempt, backend, request)
        if isinstance(result, Reply):
            return result
        tries = self.settings.attempts
        gave_up = f"Gave up after {tries} attempts" if result.may_pass and tries > 1 else ""
        parts = filter(None, (result.message, gave_up, result.advice))
        # A server that has never given a reply is a wrong address, not a bad moment.
        is_wrong = result.kind in ("unreachable", "unreadable") and not self._has_replied
        fatal = result.kind == "fatal" or is_wrong
        error = FatalProviderError if fatal else ProviderError
        raise error(f"{self._route.title}: {'. '.join(parts)}.")

    async def _attempt(self, backend: "Backend", request: Request) -> Reply | Fault:
        """One try. Asking again without a refused setting does not count as another."""
        while True:
            call = self._dialect.call(request)
            result = await self._paid(backend, call)
            if isinstance(result, Reply):
                self._dialect.accept(call)
                return result
            if result.status == 429 and result.retry_after:
                self._gate.hold(result.retry_after)
            if (name := self._dialect.blamed(call, result)) is None:
                return replace(result, advice=result.advice or length_advice(result))
            if name in self.settings.params:
                return replace(result, kind="fatal", advice=f"Check {name} in the model's params")
            if self._is_capped and self._dialect.is_last_limit(name, result):
                way_out = length_advice(result) or "Try a lower value"
                advice = f"--max-cost cannot hold without max_tokens. {way_out}"
                return replace(result, kind="fatal", advice=advice)
            if instead := self._dialect.go_without(name, result):
                self._warn_once(name, f"{name} was refused ({result.message}). {instead}.")

    @property
    def _is_capped(self) -> bool:
        price = self._price
        return self._budget.limit is not None and bool(price and (price.input or price.output))

    async def _paid(self, backend: "Backend", call: Outgoing) -> Reply | Fault:
        held = (self._worst(call) or 0.0) if self._is_capped else 0.0
        async with self._gate.unless_stopped():
            await self._budget.reserve(held)
        cost: float | None = 0.0
        result: Reply | Fault | None = None
        try:
            await self._gate.enter()
            result = _CANCELLED  # Unless the next line ends.
            result = await backend.send(call)
            return result
        finally:
            if isinstance(result, Reply):
                cost = result.cost
            elif result and result.may_be_billed:
                cost = cost_of(result.usage, self._price)
            self._budget.settle(held, cost)
            if isinstance(result, Fault) and cost != 0:
                at_most = self._worst(call) if cost is None else None
                self._tell("charge", f"{result.message}.", cost, at_most)

    def _worst(self, call: Outgoing) -> float | None:
        price = self._price
        return worst_cost(call.request, self.settings.max_tokens, price) if price else None

    def _backoff(self, state: RetryCallState) -> float:
        told = _fault_of(state).retry_after
        if told is not None:
            return told + random.uniform(0, min(told / 4, 5))
        longest = self.settings.retry_wait * 2.0 ** min(state.attempt_number - 1, 30)
        return min(longest, _LONGEST_BACKOFF) * random.uniform(0.5, 1)

    def _report_retry(self, state: RetryCallState) -> None:
        attempt = f"attempt {state.attempt_number + 1} of {self.settings.attempts}"
        wait = f"Trying again in {state.upcoming_sleep:.1f} s ({attempt})."
        self._tell("retry", f"{_fault_of(state).message}. {wait}")

    def _warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            self._tell("warning", message)

    def _tell(
        self, kind: _Kind, message: str, cost: float | None = None, at_most: float | None = None
    ) -> None:
        if self._on_event:
            self._on_event(ClientEvent(kind, f"{self._route.title}: {message}", cost, at_most))


def _fault_of(state: RetryCallState) -> Fault:
    assert state.outcome is not None
    fault: Fault = state.outcome.result()
    return fault
