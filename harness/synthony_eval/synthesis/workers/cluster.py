"""Run jobs on a Dask cluster.

Dask only carries a job to a machine. There a thread of the Dask worker hands it to one of our own
workers, so limits, failures and results are the same as without a cluster.
"""

import logging
import uuid
import warnings
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from functools import cache
from itertools import islice
from pathlib import Path

import cloudpickle
import dask.config
from distributed import Client, Future, KilledWorker, get_worker, wait
from distributed.comm.addressing import resolve_address

from synthony_eval.errors import InputError, SynthonyError
from synthony_eval.files.resources import digest
from synthony_eval.synthesis.workers.job import AnyJob, Failure, JobOutcome, Limits
from synthony_eval.synthesis.workers.pool import WorkerPool

logger = logging.getLogger(__name__)

_CONNECT_SECONDS = 10
_CHECK_SECONDS = 1
# Each job carries its table, so the scheduler is given this many beyond those that can run.
_BACKLOG = 64
_TLS_SETTING = "distributed.comm.tls.ca-file"
_SAME_INSTALL = "Install the same synthony-eval for the scheduler, each worker and this command."

_pools: dict[str, WorkerPool] = {}
"""In a Dask worker: our workers, by the call that they serve."""


def run_on_cluster(
    jobs: Sequence[AnyJob], address: str
) -> Generator[tuple[AnyJob, JobOutcome], None, None]:
    """Yield each job and its outcome, as it ends. Dask gives a lost worker's job to another."""
    call, log = uuid.uuid4().hex, logging.getLogger("distributed")
    with ExitStack() as stack:
        # Dask logs a traceback for each fault that it also raises, and we report those in a line.
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL + 1)
        client = stack.enter_context(_connect(address))
        running: dict[Future[JobOutcome], AnyJob] = {}
        try:
            yield from _run(client, call, jobs, running)
        except (OSError, CancelledError) as error:
            raise SynthonyError(
                f"Lost the Dask scheduler at {address}. What had finished is saved: "
                "the same command does the rest."
            ) from error
        finally:
            if client.status == "running":
                with suppress(OSError):
                    client.cancel(list(running))
                    client.run(_dismiss, call, on_error="ignore")


def _connect(address: str) -> Client:
    try:
        # A client that fails on a faulty address hangs when it is collected.
        if resolve_address(address).startswith("tls:") and not dask.config.get(_TLS_SETTING):
            raise ValueError("Dask's configuration has no TLS certificates")
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}: {_first_line(error)}. "
            "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
        ) from error


def _run(
    client: Client, call: str, jobs: Sequence[AnyJob], running: dict[Future[JobOutcome], AnyJob]
) -> Iterator[tuple[AnyJob, JobOutcome]]:
    waiting = enumerate(jobs)
    had_workers = True
    while True:
        if client.status != "running":
            raise ConnectionError
        threads = sum(client.nthreads().values())
        if had_workers and not threads:
            logger.warning("The cluster has no workers. Waiting for one to join.")
        had_workers = bool(threads)
        for number, job in islice(waiting, max(threads + _BACKLOG - len(running), 0)):
            running[_submit(client, call, number, job)] = job
        if not running:
            return
        with suppress(TimeoutError), client.as_current():
            wait(list(running), timeout=_CHECK_SECONDS, return_when="FIRST_COMPLETED")
        for future in [future for future in running if future.done()]:
            # A result that is lost with its worker before we fetch it is computed again.
            with suppress(TimeoutError):
                outcome = _outcome(future)
                yield running.pop(future), outcome


def _submit(client: Client, call: str, number: int, job: AnyJob) -> Future[JobOutcome]:
    key = f"synthony-{call}-{number}"
    # As bytes, so that Dask's own processes never import a synthesizer or fail to.
    arguments = call, key, _fingerprint(), cloudpickle.dumps(job), job.limits
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        future: Future[JobOutcome] = client.submit(_serve, *arguments, key=key, priority=-number)
    return future


def _outcome(future: Future[JobOutcome]) -> JobOutcome:
    try:
        return future.result(timeout=_CONNECT_SECONDS)
    except KilledWorker:
        message = "Several Dask workers in turn were lost while they ran this job."
        return JobOutcome(None, Failure(phase="start", cause="crash", message=message), {}, 0)
    except (SynthonyError, OSError, CancelledError):
        raise
    except Exception as error:
        cause = _first_line(error)
        raise InputError(f"The cluster cannot run a job: {cause}. {_SAME_INSTALL}") from error


def _serve(call: str, key: str, fingerprint: str, job: bytes, limits: Limits) -> JobOutcome:
    """Run one job, from a thread of a Dask worker."""
    host = get_worker()
    if fingerprint != _fingerprint():
        raise InputError(f"The Dask worker at {host.address} has other code. {_SAME_INSTALL}")
    # A command that was killed has not dismissed its workers.
    for other in set(_pools) - {call}:
        _dismiss(other)
    # Dask cannot stop a running task. It only marks it, also when the client is gone.
    task = host.state.tasks[key]
    pool = _pools.setdefault(call, WorkerPool())
    return pool.run(job, limits, abandoned=lambda: task.state == "cancelled")


def _dismiss(call: str) -> None:
    _pools.get(call, WorkerPool()).close()


@cache
def _fingerprint() -> str:
    """Return a hash of this package's code, which must be the same on every machine."""
    # A result is stored with the versions of the client, whatever code measured it.
    package = Path(__file__).parents[2]
    sources = (path.read_text(encoding="utf-8") for path in package.rglob("*.py"))
    return digest("".join(sorted(map(digest, sources))))


def _first_line(error: BaseException) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
