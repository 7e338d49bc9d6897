"""When a model's calls may start, and how long they may wait in their server's queue."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from weakref import WeakKeyDictionary

from synthony_eval.errors import FatalProviderError


class RateLimiter:
    """Spaces out the calls to one model, and ends their waits when the model is stopped."""

    def __init__(self, requests_per_minute: float | None) -> None:
        # Evenly spaced, because providers also enforce a minute's limit second by second.
        self._gap = 60 / requests_per_minute if requests_per_minute else 0
        self._opens_at = 0.0
        self._stopped: FatalProviderError | None = None
        self._stop = asyncio.Event()

    def hold(self, seconds: float) -> None:
        """Let no call start for this long."""
        self._opens_at = max(self._opens_at, time.monotonic() + seconds)

    def stop(self, error: FatalProviderError) -> None:
        """Fail every waiting and later call. Those in flight are paid for, and go on."""
        self._stopped = self._stopped or error
        self._stop.set()

    def check(self) -> None:
        """Raise the error that stopped the model, if there was one."""
        if self._stopped:
            # A new one each time, or thousands of calls would pile their frames on one traceback.
            raise type(self._stopped)(*self._stopped.args) from None

    async def sleep(self, seconds: float) -> None:
        """Sleep, unless the model is stopped first."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._stop.wait()
        self.check()

    async def enter(self) -> None:
        """Wait until the next call may start."""
        while (wait := self._opens_at - time.monotonic()) > 0:
            await self.sleep(wait)
        self.check()
        self.hold(self._gap)


class ServerQueue:
    """Times the calls to one server, so that waiting behind other calls does not count.

    A server with one slot answers its calls in turn. So each answer restarts the clocks of the
    calls that still wait, but only as often as there can have been calls ahead of them.
    """

    def __init__(self) -> None:
        self._waiting: dict[asyncio.Timeout, tuple[float, int]] = {}
        self._answers = self._most_at_once = 0

    @classmethod
    def at(cls, address: str) -> "ServerQueue":
        """Return the queue that all models at this address share in the running event loop."""
        return _queues.setdefault(asyncio.get_running_loop(), {}).setdefault(address, cls())

    @asynccontextmanager
    async def timeout(self, seconds: float) -> AsyncIterator[None]:
        """Wrap a call, and raise a `TimeoutError` once it has had `seconds` of its own."""
        async with asyncio.timeout(seconds) as clock:
            self._waiting[clock] = seconds, self._answers
            self._most_at_once = max(self._most_at_once, len(self._waiting))
            try:
                yield
            finally:
                del self._waiting[clock]
                if not clock.expired():
                    self._note_answer()

    def _note_answer(self) -> None:
        self._answers += 1
        now = asyncio.get_running_loop().time()
        for clock, (seconds, answers_before) in self._waiting.items():
            may_have_queued = self._answers - answers_before < self._most_at_once
            # A fast server would otherwise have every clock set again at each of its answers.
            is_worth_it = now + seconds - (clock.when() or 0) > seconds / 100
            if may_have_queued and is_worth_it and not clock.expired():
                clock.reschedule(now + seconds)


_queues: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[str, ServerQueue]] = WeakKeyDictionary()
