"""Runs a coroutine from plain code, and stops it cleanly on Ctrl-C, SIGTERM or SIGHUP."""

import asyncio
import signal
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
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

    def stop(*_: object) -> None:
        nonlocal is_stopped
        # A second cancellation would cut the cleaning up short.
        if not is_stopped:
            is_stopped = True
            with suppress(RuntimeError):  # The loop has closed, so the work is over.
                loop.call_soon_threadsafe(task.cancel)

    def run_loop() -> T:
        try:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                return runner.run(asyncio.wait_for(task, timeout=None))
        except asyncio.CancelledError:
            if is_stopped:
                raise KeyboardInterrupt from None
            raise

    is_main = threading.current_thread() is threading.main_thread()
    with ExitStack() as stack:
        for number in _STOP_SIGNALS:
            # A signal that the host program handles or ignores is left to it.
            if is_main and signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, stop)
                stack.callback(signal.signal, number, signal.SIG_DFL)
        if not _is_in_event_loop():
            return run_loop()
        # A notebook's own loop is already running on this thread, and cannot be entered again.
        thread = stack.enter_context(ThreadPoolExecutor(max_workers=1))
        stack.callback(stop)
        return thread.submit(run_loop).result()


def _is_in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
