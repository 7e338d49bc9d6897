"""Run jobs in worker processes, so that one that hangs or is killed takes no other with it.

`multiprocessing` and its pools would import the user's script again in each worker, and cannot
stop one job. Here a worker is a fresh interpreter, and a job reaches it through cloudpickle.

On Linux each job runs in a fork of the worker. Libraries are then imported once, yet no job
inherits another's memory or global state. Elsewhere forking is unsafe, and the worker runs the job.
"""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import IO, Any

import cloudpickle
import psutil

from synthony_eval.synthesis.workers.job import (
    AnyJob,
    Begin,
    Cause,
    Failure,
    Job,
    JobOutcome,
    Limits,
    Phase,
)

# Starting a worker and importing its libraries is not the job's time, but must end too.
_START_SECONDS = 600
_SIGKILL = 9
_CHECK_SECONDS = 0.25
_MESSAGE_LENGTH = 500
# One thread each: jobs share the cores, and a sum's last digit depends on how it is divided up.
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
}


@dataclass
class _Progress:
    """How far a job has come. Its process reports this as each phase begins, and at the end."""

    pid: int = 0
    phase: Phase = "start"
    phase_seconds: dict[Phase, float] = field(default_factory=dict)
    cpu_seconds: float = 0
    """The process's total, up to which `phase_seconds` has been counted."""
    peak_memory_mb: float = 0
    pickled_result: bytes | None = None
    failure: Failure | None = None

    def count(self, cpu_seconds: float, memory_mb: float = 0) -> None:
        """Take a reading of the process, and charge the time since the last to this phase."""
        if self.phase != "start":
            self.phase_seconds[self.phase] += max(cpu_seconds - self.cpu_seconds, 0)
        self.cpu_seconds = max(self.cpu_seconds, cpu_seconds)
        self.peak_memory_mb = max(self.peak_memory_mb, memory_mb)

    def fail(self, cause: Cause, message: str) -> None:
        """Record a failure, unless the job has already ended."""
        if not (self.pickled_result or self.failure):
            self.failure = Failure(phase=self.phase, cause=cause, message=message)

    def outcome(self) -> JobOutcome:
        result = pickle.loads(self.pickled_result) if self.pickled_result else None
        seconds = {phase: round(total, 3) for phase, total in self.phase_seconds.items()}
        return JobOutcome(result, self.failure, seconds, round(self.peak_memory_mb, 1))


_Report = Callable[[_Progress | int], None]
"""A number is an exit code: the job's process is gone, or free for the next job."""
_Routine = Callable[[Begin], object]


def run_here(
    jobs: Sequence[AnyJob], workers: int
) -> Generator[tuple[AnyJob, JobOutcome], None, None]:
    """Yield each job and its outcome, as it ends. Closing the generator stops the workers."""
    interrupted = Event()

    def run(job: AnyJob) -> tuple[AnyJob, JobOutcome]:
        return job, pool.run(cloudpickle.dumps(job), job.limits, interrupted.is_set)

    with closing(WorkerPool()) as pool:
        threads = ThreadPoolExecutor(workers)
        try:
            for future in as_completed([threads.submit(run, job) for job in jobs]):
                yield future.result()
        finally:
            interrupted.set()
            threads.shutdown(cancel_futures=True)


class WorkerPool:
    """Runs each job in an idle worker, or else in a new one. Several threads may share it."""

    def __init__(self, *, forks: bool = sys.platform == "linux") -> None:
        self._forks = forks
        self._idle: SimpleQueue[_Worker] = SimpleQueue()

    def run(self, job: bytes, limits: Limits, abandoned: Callable[[], bool] = bool) -> JobOutcome:
        """Run a pickled job, or raise InterruptedError once nobody wants its outcome."""
        worker = self._take_idle() or _Worker(self._forks)
        with ExitStack() as unless_idle:
            unless_idle.callback(worker.stop)
            worker.submit(job)
            progress, checked = _Progress(), time.monotonic()
            deadline = checked + _START_SECONDS
            while not abandoned():
                match worker.next_report():
                    case int(exit_code):
                        unless_idle.pop_all()
                        self._idle.put(worker)
                        progress.fail("crash", _describe_exit(exit_code))
                        return progress.outcome()
                    case _Progress() as latest:
                        if progress.phase == "start":
                            deadline = time.monotonic() + limits.seconds
                        # Our readings include the job's running children, which its own lack.
                        latest.count(progress.cpu_seconds, progress.peak_memory_mb)
                        progress = latest
                # By the clock, not at each silence: a job of many short phases is never silent.
                if time.monotonic() >= checked + _CHECK_SECONDS:
                    checked = time.monotonic()
                    if _breaks_a_limit(progress, limits, is_late=checked >= deadline):
                        return progress.outcome()
        raise InterruptedError

    def close(self) -> None:
        """Stop the idle workers."""
        while worker := self._take_idle():
            worker.stop()

    def _take_idle(self) -> "_Worker | None":
        with suppress(Empty):
            while (worker := self._idle.get_nowait()).poll() is not None:
                worker.stop()
            return worker
        return None


class _Worker(subprocess.Popen[bytes]):
    """The parent's end of `serve`."""

    stdin: IO[bytes]
    stdout: IO[bytes]

    def __init__(self, forks: bool) -> None:
        program = f"from {__name__} import serve; serve({forks})"
        super().__init__(
            [sys.executable, "-P", "-c", program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            # Its own group keeps Ctrl-C from it, and lets one signal reach all that it starts. Not
            # its own session: Linux shares the processor between those, whatever `nice` says.
            process_group=0,
        )
        self._reports: SimpleQueue[_Progress | int] = SimpleQueue()
        Thread(target=self._listen, daemon=True).start()

    def submit(self, job: bytes) -> None:
        # A worker that has died is reported by `next_report`.
        with suppress(BrokenPipeError):
            _send(self.stdin, job)

    def next_report(self) -> _Progress | int | None:
        try:
            return self._reports.get(timeout=_CHECK_SECONDS)
        except Empty:
            return self.poll()

    def stop(self) -> None:
        _kill_group(self.pid)
        self.wait()
        with suppress(BrokenPipeError):
            self.stdin.close()

    def _listen(self) -> None:
        for report in _receive(self.stdout):
            self._reports.put(report)


def _breaks_a_limit(progress: _Progress, limits: Limits, is_late: bool) -> bool:
    """Look at the job's process, and record a failure if it has to be stopped."""
    has_begun = progress.phase != "start"
    if has_begun:
        progress.count(*_usage(progress.pid))
    if is_too_large := progress.peak_memory_mb > limits.memory_mb:
        progress.fail("memory", f"Stopped above --memory-limit {limits.memory_mb:g} MB.")
    elif is_late and has_begun:
        progress.fail("timeout", f"Stopped after --time-limit {limits.seconds:g} s.")
    elif is_late:
        progress.fail("timeout", f"The worker did not start in {_START_SECONDS} s.")
    return is_too_large or is_late


def _describe_exit(code: int) -> str:
    if code >= 0:
        return f"The process exited with code {code}."
    hint = " The system may have run out of memory: try fewer --workers." * (-code == _SIGKILL)
    return f"The process was ended by signal {-code} ({signal.strsignal(-code)}).{hint}"


def serve(forks: bool) -> None:
    """Be a worker: run jobs until standard input closes, as it does however the parent ends."""
    parent = os.getppid()
    jobs, reports = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # A synthesizer that reads or prints must not touch the pipes, nor the parent's --json.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    report = partial(_send, reports)
    with suppress(BrokenPipeError):
        for payload in _receive(jobs):
            try:
                job = _load(payload)
            except Exception as error:
                report(_failed(_Progress(), error))
                report(0)
                continue
            if forks:
                report(_run_in_fork(job, report, parent))
            else:
                Thread(target=_run, args=(job, report, False), daemon=True).start()
    _kill_group(os.getpid())


def _load(payload: bytes) -> _Routine:
    job: Job[Any] = pickle.loads(payload)
    routine = job.load()
    # torch leaves this import, of seconds, to its first optimizer, where it would count as fitting.
    if "torch" in sys.modules:
        import_module("torch._dynamo")
    return routine


def _run_in_fork(job: _Routine, report: _Report, parent: int) -> int:
    fork = multiprocessing.get_context("fork").Process(target=_run, args=(job, report, True))
    fork.start()
    while fork.exitcode is None:
        if os.getppid() != parent:
            _kill_group(os.getpid())
        fork.join(_CHECK_SECONDS)
    return fork.exitcode


def _run(job: _Routine, report: _Report, forked: bool) -> None:
    progress = _Progress(os.getpid())

    def begin(phase: Phase) -> None:
        progress.count(_cpu_seconds())
        progress.phase = phase
        progress.phase_seconds.setdefault(phase, 0)
        report(progress)

    try:
        progress.pickled_result = pickle.dumps(job(begin))
    except BaseException as error:  # Even sys.exit() in a synthesizer fails only its own job.
        _failed(progress, error)
    progress.count(_cpu_seconds(), _peak_memory_mb(forked))
    report(progress)
    if not forked:
        report(0)


def _failed(progress: _Progress, error: BaseException) -> _Progress:
    # The file's name alone: measurements are shared, and hold no path of the machine.
    last = traceback.extract_tb(error.__traceback__)[-1]
    what = f"{type(error).__name__}: {error}"[:_MESSAGE_LENGTH]
    cause: Cause = "memory" if isinstance(error, MemoryError) else "error"
    progress.fail(cause, f"{what} ({Path(last.filename).name}, line {last.lineno})")
    return progress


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


def _send(pipe: IO[bytes], message: _Progress | int | bytes) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _receive(pipe: IO[bytes]) -> Iterator[Any]:
    """Yield each message, until the other end closes or dies."""
    with pipe, suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)


def _usage(pid: int) -> tuple[float, float]:
    """Return the CPU seconds and megabytes of a process and its descendants, or 0 once gone."""
    seconds = resident = 0.0
    for process in _process_tree(pid):
        with suppress(psutil.Error):
            times = process.cpu_times()
            seconds += times.user + times.system + times.children_user + times.children_system
            resident += process.memory_info().rss
    return seconds, resident / 2**20


def _kill_group(leader: int) -> None:
    """Kill a process that was started in a group of its own, and all that it started."""
    if sys.platform == "win32":
        for process in reversed(_process_tree(leader)):
            with suppress(psutil.Error):
                process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def _process_tree(pid: int) -> list[psutil.Process]:
    try:
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    except psutil.Error:
        return []
