"""The model client, which puts the cache, the limits and the retries around each call."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from synthony_eval.errors import FatalProviderError, InputError, StorageError
from synthony_eval.llm.cache import ModelCache, ReplyCache
from synthony_eval.llm.calls import CallBuilder, PreparedCall
from synthony_eval.llm.chat import Reply, Request
from synthony_eval.llm.cost import Budget, cost_at, price_of, worst_cost_at
from synthony_eval.llm.embedded import EmbeddedBackend
from synthony_eval.llm.fallbacks import Fallbacks, unless_cut_short
from synthony_eval.llm.faults import Fault
from synthony_eval.llm.json_tools import with_written_calls
from synthony_eval.llm.price_list import retirement_notice
from synthony_eval.llm.ranking_formats import obeys
from synthony_eval.llm.rate_limit import RateLimiter
from synthony_eval.llm.routes import Route, check_route
from synthony_eval.llm.server_facts import drops_tools
from synthony_eval.llm.settings import ModelSettings

if TYPE_CHECKING:
    from synthony_eval.llm.litellm_backend import LiteLLMBackend

_EventKind = Literal["retry", "warning", "charge", "reserve"]

_CANCELLED = Fault("transient", "The call was cancelled after it was sent")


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


class Client:
    """Calls one model from one event loop. Its limits hold across all who share it.

    Args:
        settings: The model, and how to call it.
        cache: Where replies are looked up and stored. Without it, every request is sent.
        budget: A cost limit, which several clients may share.
        on_event: Called with each `ClientEvent`.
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
        self._budget, self._on_event = budget or Budget(None), on_event
        self._route = Route(settings)
        self._builder = CallBuilder(self._route)
        self._cache = cache and ModelCache(cache, self._route)
        self._limiter = RateLimiter(settings.requests_per_minute)
        self._slots = asyncio.Semaphore(1 if self._route.is_embedded else settings.concurrency)
        self._warned: set[str] = set()
        self._has_replied = False
        self._origin: dict[str, str] = {}
        self._tool_check = asyncio.Lock()
        self._has_checked_tools = settings.tool_protocol != "auto" or not self._route.is_own_server

    def check(self) -> None:
        """Raise an `InputError` if no call could succeed, and warn of a retired model.

        The network is not used.
        """
        route = self._route
        check_route(route)
        if not route.is_self_hosted and (notice := retirement_notice(route.settings.name)):
            self._warn_once(notice)
        if self._budget.limit is not None and price_of(self.settings) is None:
            raise InputError(
                f"The price of {route.title} is unknown, so --max-cost cannot hold. Give it one "
                "in US dollars for a million tokens, as in price: {input: 0.5, output: 1.5}."
            )

    def cached(self, request: Request) -> Reply | None:
        """Return the cached reply to a request, if there is one."""
        reply = self._cache.get(request) if self._cache else None
        if reply and reply.cost is None:  # The price may have been given since.
            reply = reply.model_copy(update={"cost": cost_at(self._route, reply.usage)})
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
        """Note a reply of this model, which may be from before a resume.

        Later calls keep its format, and start with the token limit that it needed. A reply from
        another model or fingerprint brings a warning.
        """
        if not (self.settings.max_tokens or reply.cut_off):
            self._builder.max_tokens = max(self._builder.max_tokens, reply.token_limit or 0)
        self._builder.accepted |= reply.sent.keys() & {"response_format", "tools"}
        for part, value in (("model", reply.served_model), ("fingerprint", reply.fingerprint)):
            if value and (first := self._origin.setdefault(part, value)) != value:
                change = f"The {part} that the server reports changed from {first!r} to {value!r}"
                self._warn_once(f"{change}, so these replies may not be alike.", topic=part)

    async def aclose(self) -> None:
        """Close the client's connections."""
        if "_backend" in vars(self):  # It is made by the first call that is not cached.
            await self._backend.aclose()

    async def _ask(self, request: Request) -> Reply:
        """Get a reply from the model, and cache it."""
        self._limiter.check()
        if not self._has_replied:
            self.check()
        # The slot is kept through retries, so that a struggling server is not sent new calls.
        async with self._slots:
            try:
                reply = await self._with_retries(request)
            except FatalProviderError as error:
                self._limiter.stop(error)
                raise
        self._has_replied = True
        if reply.had_grammar and not obeys(reply.text, request.candidates):
            reply = reply.model_copy(update={"decoding": "free"})
            if not reply.cut_off:
                self._warn_once("The server ignored the grammar. It needs llama-server.")
        try:
            if self._cache:
                self._cache.put(request, reply)
        except StorageError as error:
            self._warn_once(f"Replies are not being cached. {error}", topic="cache")
        if reply.cut_off:
            advice = f"A reply was cut off by max_tokens. {reply.cut_off_advice}"
            self._warn_once(advice, topic="cut off")
        return with_written_calls(reply, request)

    @cached_property
    def _backend(self) -> "EmbeddedBackend | LiteLLMBackend":
        if self._route.is_embedded:
            return EmbeddedBackend(self._route)
        # LiteLLM takes seconds to import, and a run that is wholly cached never needs it.
        from synthony_eval.llm.litellm_backend import LiteLLMBackend

        return LiteLLMBackend(self._route)

    async def _with_retries(self, request: Request) -> Reply:
        """Make attempts until one gives a reply or a lasting fault, or none is left."""
        attempts, fallbacks = self.settings.attempts, Fallbacks(self._builder)
        for retries in range(attempts):
            result = await self._attempt(request, fallbacks)
            if isinstance(result, Reply):
                created = datetime.now(UTC).isoformat(timespec="seconds")
                return result.model_copy(update={"created": created, "retries": retries})
            fault, first_wait = result, self.settings.retry_wait
            wait = fault.wait_before(retries, first_wait, has_replied=self._has_replied)
            if wait is None or retries + 1 == attempts:
                break
            again = f"Trying again in {wait:.1f} s (attempt {retries + 2} of {attempts})."
            self._emit("retry", f"{fault.message}. {again}")
            await self._limiter.sleep(wait)
        if retries and wait is not None:
            fault = replace(fault, message=f"{fault.message}. Gave up after {attempts} attempts")
        raise fault.as_error(self._route.title, has_replied=self._has_replied)

    async def _attempt(self, request: Request, fallbacks: Fallbacks) -> Reply | Fault:
        """Make one attempt. Sending a call again after changing it does not count as another."""
        if request.tools:
            await self._check_tools()
        while True:
            call = self._builder.prepare(request, fallbacks.max_tokens)
            worst = worst_cost_at(self._route, request, call.max_tokens)
            result = await self._send_within_limits(call, worst)
            if isinstance(result, Reply):
                fallbacks.note_reply(call)
                return result
            if result.status == 429 and result.retry_after:
                self._limiter.hold(result.retry_after)
            is_capped = bool(worst) and self._budget.limit is not None
            change = fallbacks.change_call(call, result, is_capped=is_capped)
            if isinstance(change, Fault):
                return change
            if change:
                self._warn_once(change)

    async def _check_tools(self) -> None:
        """Put the tools in the prompt from now on, if the server would silently drop them."""
        async with self._tool_check:
            if self._has_checked_tools:
                return
            are_dropped = await asyncio.to_thread(drops_tools, self._route)
            self._has_checked_tools = are_dropped is not None or self._has_replied
            if are_dropped:
                self._builder.left_out.add("tools")
                cause = "The model's chat template has no place for tools"
                self._warn_once(f"{cause}. Describing them in the prompt instead.")

    async def _send_within_limits(self, call: PreparedCall, worst: float | None) -> Reply | Fault:
        """Send a call once the budget and the rate limit allow, and account for what it cost."""
        self._limiter.check()
        await self._budget.reserve(worst or 0.0)
        cost: float | None = 0.0
        result: Reply | Fault | None = None
        try:
            backend = self._backend
            await self._limiter.enter()
            if worst:
                self._emit("reserve", "A call is being sent.", at_most=worst)
            # These stand if the call is cancelled.
            result, cost = _CANCELLED, None if worst != 0 else 0.0
            result = await backend.send(call)
            if isinstance(result, Reply):
                cost = result.cost
            elif result.may_be_billed:
                cost = cost_at(self._route, result.usage, result.service_tier)
            else:
                cost = 0.0
            result = unless_cut_short(result, call, self.settings)
            return result
        finally:
            self._budget.settle(worst or 0.0, cost)
            if isinstance(result, Fault) and (worst or cost != 0):
                self._emit("charge", f"{result.message}.", cost, worst if cost is None else None)

    def _warn_once(self, message: str, topic: str | None = None) -> None:
        if (topic := topic or message) not in self._warned:
            self._warned.add(topic)
            self._emit("warning", message)

    def _emit(
        self, kind: _EventKind, text: str, cost: float | None = None, at_most: float | None = None
    ) -> None:
        if self._on_event:
            self._on_event(ClientEvent(kind, f"{self._route.title}: {text}", cost, at_most))
