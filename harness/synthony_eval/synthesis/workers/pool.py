"""Run jobs in worker processes, so that one that hangs or is killed takes no other with it.

`multiprocessing` and its pools would import the user's script again in each worker, and cannot
stop one job. Here a worker is a fresh interpreter, and a job reaches it through cloudpickle.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing, suppress
from itertools import pairwise
from queue import Empty, SimpleQueue
from threading import Event as Flag
from threading import Thread

import cloudpickle

from synthony_eval.synthesis.workers.job import AnyJob, Failure, JobOutcome, Limits, Phase
from synthony_eval.synthesis.workers.process import (
    Began,
    Done,
    Ended,
    Failed,
    Used,
    WorkerEvent,
    kill_group,
    receive,
    send,
    usage,
)

# Starting a worker and importing its libraries is not the job's time, but must end too.
_START_SECONDS = 600
_SIGKILL = 9
_CHECK_SECONDS = 0.25
# One thread each: jobs share the cores, and a sum's last digit depends on how it is divided up.
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
}


def run_here(
    jobs: Sequence[AnyJob], workers: int
) -> Generator[tuple[AnyJob, JobOutcome], None, None]:
    """Yield each job and its outcome, as it ends. Closing the generator stops the workers."""
    idle: SimpleQueue[Worker] = SimpleQueue()
    interrupted = Flag()

    def run(job: AnyJob) -> tuple[AnyJob, JobOutcome]:
        worker = idle.get()
        try:
            return job, worker.run(cloudpickle.dumps(job), job.limits, interrupted.is_set)
        finally:
            idle.put(worker)

    with ExitStack() as stack:
        for _ in range(workers):
            idle.put(stack.enter_context(closing(Worker())))
        pool = ThreadPoolExecutor(workers)
        stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(interrupted.set)
        for future in as_completed([pool.submit(run, job) for job in jobs]):
            yield future.result()


class Worker:
    """Runs one job at a time, in a process that starts on demand and again after a failure."""

    def __init__(self, *, forks: bool = sys.platform == "linux") -> None:
        self._forks = forks
        self._process: _Process | None = None

    def run(self, job: bytes, limits: Limits, abandoned: Callable[[], bool] = bool) -> JobOutcome:
        """Run a pickled job, or raise InterruptedError once nobody wants its outcome."""
        if self._process and not self._process.is_alive():
            self.close()
        process = self._process = self._process or _Process(self._forks)
        attempt = _Attempt(limits)
        process.submit(job)
        next_check = time.monotonic() + _CHECK_SECONDS
        while not abandoned():
            if event := process.next_event():
                attempt.record(event)
                if isinstance(event, Ended):
                    return attempt.outcome()
            # By the clock, not at each silence: a job of many short phases is never silent.
            if time.monotonic() >= next_check:
                next_check = time.monotonic() + _CHECK_SECONDS
                if attempt.breaks_a_limit():
                    self.close()
                    return attempt.outcome()
        self.close()
        raise InterruptedError

    def close(self) -> None:
        if self._process:
            self._process.stop()
        self._process = None


class _Process:
    """The parent's end of `process.serve`."""

    def __init__(self, forks: bool) -> None:
        program = f"from synthony_eval.synthesis.workers.process import serve; serve({forks})"
        self._popen = subprocess.Popen(
            [sys.executable, "-P", "-c", program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            # Its own group keeps Ctrl-C from it, and lets one signal reach all that it starts. Not
            # its own session: Linux shares the processor between those, whatever `nice` says.
            process_group=0,
        )
        assert self._popen.stdin
        assert self._popen.stdout
        self._jobs, self._reports = self._popen.stdin, self._popen.stdout
        self._events: SimpleQueue[WorkerEvent] = SimpleQueue()
        Thread(target=self._listen, daemon=True).start()

    def is_alive(self) -> bool:
        return self._popen.poll() is None

    def submit(self, job: bytes) -> None:
        # A worker that has died is reported by `next_event`.
        with suppress(BrokenPipeError):
            send(self._jobs, job)

    def next_event(self) -> WorkerEvent | None:
        try:
            return self._events.get(timeout=_CHECK_SECONDS)
        except Empty:
            return None if self.is_alive() else Ended(self._popen.returncode)

    def stop(self) -> None:
        kill_group(self._popen.pid)
        self._popen.wait()
        with suppress(BrokenPipeError):
            self._jobs.close()

    def _listen(self) -> None:
        with self._reports:
            for event in receive(self._reports):
                self._events.put(event)


class _Attempt:
    """Follows one job's events, holds it to its limits, and gives its outcome."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._deadline = time.monotonic() + _START_SECONDS
        self._phases: list[Began] = []
        self._used = Used(0, 0)
        self._outcome: Done | Failed | None = None

    def record(self, event: WorkerEvent) -> None:
        match event:
            case Began():
                if not self._phases:
                    self._deadline = time.monotonic() + self._limits.seconds
                self._phases.append(event)
            case Used(seconds, memory):
                most = self._used
                self._used = Used(max(most.cpu_seconds, seconds), max(most.peak_memory_mb, memory))
            case Done() | Failed():
                self._outcome = self._outcome or event
            case Ended(code):
                self._outcome = self._outcome or Failed("crash", _describe_exit(code))

    def breaks_a_limit(self) -> bool:
        """Look at the job's process, and record a failure if it has to be stopped."""
        limits = self._limits
        if self._phases:
            self.record(usage(self._phases[0].pid))
        if self._used.peak_memory_mb > limits.memory_mb:
            self.record(Failed("memory", f"Stopped above --memory-limit {limits.memory_mb:g} MB."))
        elif time.monotonic() < self._deadline:
            return False
        elif self._phases:
            self.record(Failed("timeout", f"Stopped after --time-limit {limits.seconds:g} s."))
        else:
            self.record(Failed("timeout", f"The worker did not start in {_START_SECONDS} s."))
        return True

    def outcome(self) -> JobOutcome:
        assert self._outcome is not None, "the attempt has not ended"
        used = self._phase_seconds(), round(self._used.peak_memory_mb, 1)
        if isinstance(self._outcome, Done):
            return JobOutcome(self._outcome.result, None, *used)
        failure = Failure(
            phase=self._phases[-1].phase if self._phases else "start",
            cause=self._outcome.cause,
            message=self._outcome.message,
        )
        return JobOutcome(None, failure, *used)

    def _phase_seconds(self) -> dict[Phase, float]:
        marks = [*(began.cpu_seconds for began in self._phases), self._used.cpu_seconds]
        seconds: dict[Phase, float] = {}
        for began, (start, end) in zip(self._phases, pairwise(marks), strict=True):
            seconds[began.phase] = seconds.get(began.phase, 0) + max(end - start, 0)
        return {phase: round(total, 3) for phase, total in seconds.items()}


def _describe_exit(code: int) -> str:
    if code >= 0:
        return f"The process exited with code {code}."
    hint = " The system may have run out of memory: try fewer --workers." * (-code == _SIGKILL)
    return f"The process was ended by signal {-code} ({signal.strsignal(-code)}).{hint}"
