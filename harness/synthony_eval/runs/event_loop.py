"""Runs a coroutine from plain code, and stops it cleanly on Ctrl-C, SIGTERM or SIGHUP."""

import asyncio
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

T = TypeVar("T")

_STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end, in a script or in a notebook.

    Raises:
        KeyboardInterrupt: Ctrl-C, SIGTERM or SIGHUP came. The work has been cancelled, and has
            cleaned up.
    """
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    is_stopped = False

    def stop() -> None:
        nonlocal is_stopped
        # A second cancellation would cut the cleaning up short.
        if not is_stopped:
            is_stopped = True
            with suppress(RuntimeError):  # The loop has closed, so the work is over.
                loop.call_soon_threadsafe(task.cancel)

    async def outcome() -> T:
        return await task

    def run_loop() -> T:
        try:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                return runner.run(outcome())
        except asyncio.CancelledError:
            if is_stopped:
                raise KeyboardInterrupt from None
            raise

    with _on_stop_signal(stop):
        if not _is_in_event_loop():
            return run_loop()
        # A notebook's own loop is already running on this thread, and cannot be entered again.
        with ThreadPoolExecutor(max_workers=1) as thread:
            try:
                return thread.submit(run_loop).result()
            finally:
                stop()


def _is_in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


@contextmanager
def _on_stop_signal(stop: Callable[[], None]) -> Iterator[None]:
    """Call `stop` on SIGTERM or SIGHUP, unless the host program handles or ignores that signal."""
    is_main = threading.current_thread() is threading.main_thread()
    unhandled = [n for n in _STOP_SIGNALS if is_main and signal.getsignal(n) == signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, lambda *_: stop())
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)
