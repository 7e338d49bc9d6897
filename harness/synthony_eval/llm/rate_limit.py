"""When a model's calls may start: so many a minute, and none after a fatal error."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from synthony_eval.errors import FatalProviderError


class RateLimiter:
    """Spaces out the calls to one model, and ends their waits when the model is stopped."""

    def __init__(self, requests_per_minute: float | None) -> None:
        # Evenly spaced, because providers also enforce a minute's limit second by second.
        self._gap = 60 / requests_per_minute if requests_per_minute else 0
        self._opens_at = 0.0
        self._stopped: FatalProviderError | None = None
        self._waits: set[asyncio.Timeout] = set()

    def hold(self, seconds: float) -> None:
        """Let no call start for this long."""
        self._opens_at = max(self._opens_at, time.monotonic() + seconds)

    def stop(self, error: FatalProviderError) -> None:
        """Fail every waiting and later call. Those in flight are paid for, and go on."""
        if self._stopped is None:
            self._stopped = error
            for wait in self._waits:
                wait.reschedule(0)

    def check(self) -> None:
        """Raise the error that stopped the model, if there was one."""
        if self._stopped:
            # A new one each time, or thousands of calls would pile their frames on one traceback.
            raise type(self._stopped)(*self._stopped.args) from None

    @asynccontextmanager
    async def unless_stopped(self) -> AsyncIterator[None]:
        """Wrap a wait, so that `stop` ends it at once."""
        self.check()
        try:
            async with asyncio.timeout(None) as wait:
                self._waits.add(wait)
                try:
                    yield
                finally:
                    self._waits.remove(wait)
        except TimeoutError:
            self.check()
            raise

    async def sleep(self, seconds: float) -> None:
        """Sleep, unless the model is stopped first."""
        async with self.unless_stopped():
            await asyncio.sleep(seconds)

    async def enter(self) -> None:
        """Wait until the next call may start."""
        while (wait := self._opens_at - time.monotonic()) > 0:
            await self.sleep(wait)
        self.check()
        self.hold(self._gap)
