"""A worker process: it takes jobs from its parent, runs them, and reports events back.

On Linux each job runs in a fork of the worker. Libraries are then imported once, yet no job
inherits another's memory or global state. Elsewhere forking is unsafe, and the worker runs the job.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import IO, Any

import psutil

from synthony_eval.synthesis.workers.job import Begin, Cause, Job, Phase


@dataclass(frozen=True)
class Began:
    """A phase began in process `pid`, which had used this much CPU time by then."""

    phase: Phase
    pid: int
    cpu_seconds: float


@dataclass(frozen=True)
class Done:
    """The job returned this result."""

    result: object


@dataclass(frozen=True)
class Failed:
    """The job raised, or was stopped."""

    cause: Cause
    message: str


@dataclass(frozen=True)
class Used:
    """The process's totals so far."""

    cpu_seconds: float
    peak_memory_mb: float


@dataclass(frozen=True)
class Ended:
    """The job's process is gone, or free for the next job. A negative code is a signal."""

    exit_code: int


WorkerEvent = Began | Done | Failed | Used | Ended


Report = Callable[[WorkerEvent], None]
Routine = Callable[[Begin], object]

_PARENT_CHECK_SECONDS = 0.2
_MESSAGE_LENGTH = 500


def serve(forks: bool) -> None:
    """Run jobs until standard input closes, as it does however the parent ends."""
    parent = os.getppid()
    jobs, events = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # A synthesizer that reads or prints must not touch the pipes, nor the parent's --json.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    report = partial(send, events)
    with suppress(BrokenPipeError):
        for payload in receive(jobs):
            try:
                job = _load(payload)
            except Exception as error:
                report(_failure(error))
                report(Ended(0))
                continue
            if forks:
                report(Ended(_run_in_fork(job, report, parent)))
            else:
                threading.Thread(target=_run_in_place, args=(job, report), daemon=True).start()
    kill_group(os.getpid())


def _load(payload: bytes) -> Routine:
    job: Job[Any] = pickle.loads(payload)
    routine = job.load()
    # torch leaves this import, of seconds, to its first optimizer, where it would count as fitting.
    if "torch" in sys.modules:
        import_module("torch._dynamo")
    return routine


def _run_in_fork(job: Routine, report: Report, parent: int) -> int:
    fork = multiprocessing.get_context("fork").Process(target=_run, args=(job, report, True))
    fork.start()
    while fork.exitcode is None:
        if os.getppid() != parent:
            kill_group(os.getpid())
        fork.join(_PARENT_CHECK_SECONDS)
    return fork.exitcode


def _run_in_place(job: Routine, report: Report) -> None:
    _run(job, report, False)
    report(Ended(0))


def _run(job: Routine, report: Report, forked: bool) -> None:
    try:
        report(Done(job(lambda phase: report(Began(phase, os.getpid(), _cpu_seconds())))))
    except BaseException as error:  # Even sys.exit() in a synthesizer fails only its own job.
        report(_failure(error))
    report(Used(_cpu_seconds(), _peak_memory_mb(forked)))


def _failure(error: BaseException) -> Failed:
    # The file's name alone: measurements are shared, and hold no path of the machine.
    last = traceback.extract_tb(error.__traceback__)[-1]
    what = f"{type(error).__name__}: {error}"[:_MESSAGE_LENGTH]
    cause: Cause = "memory" if isinstance(error, MemoryError) else "error"
    return Failed(cause, f"{what} ({Path(last.filename).name}, line {last.lineno})")


def _cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def _peak_memory_mb(forked: bool) -> float:
    # The system's high-water mark catches a spike between the parent's looks, but it is this
    # job's only in a fork.
    if forked and sys.platform == "linux":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
    return psutil.Process().memory_info().rss / 2**20


def send(pipe: IO[bytes], message: WorkerEvent | bytes) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def receive(pipe: IO[bytes]) -> Iterator[Any]:
    """Yield each message, until the other end closes or dies."""
    try:
        while True:
            yield pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        return


def usage(pid: int) -> Used:
    """Return what a process and its descendants use now, which is 0 once it is gone."""
    seconds = resident = 0.0
    for process in _process_tree(pid):
        with suppress(psutil.Error):
            times = process.cpu_times()
            seconds += times.user + times.system + times.children_user + times.children_system
            resident += process.memory_info().rss
    return Used(seconds, resident / 2**20)


def kill_group(leader: int) -> None:
    """Kill a process that was started in a group of its own, and all that it started."""
    if sys.platform == "win32":
        for process in reversed(_process_tree(leader)):
            with suppress(psutil.Error):
                process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _process_tree(pid: int) -> list[psutil.Process]:
    try:
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    except psutil.Error:
        return []
