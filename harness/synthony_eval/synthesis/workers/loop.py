"""The one resumable job loop: run the jobs that a file lacks, and append each as it ends."""

import logging
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from pydantic import BaseModel, PositiveInt

from synthony_eval.errors import InputError, require_extra
from synthony_eval.files.documents import validate
from synthony_eval.files.jsonl import JsonlWriter
from synthony_eval.synthesis.workers.job import AnyJob, AnyRecord, Job, JobOutcome
from synthony_eval.synthesis.workers.pool import run_here

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Executor:
    """Where jobs run: in so many local processes, or on the cluster of a Dask scheduler."""

    workers: int | None
    scheduler: str | None

    def run(self, jobs: Sequence[AnyJob]) -> Generator[tuple[AnyJob, JobOutcome], None, None]:
        """Start the jobs in order, and yield each as it ends. Closing the generator stops them."""
        if self.scheduler is None or not jobs:
            cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
            return run_here(jobs, self.workers or cores or 1)
        from synthony_eval.synthesis.workers.cluster import run_on_cluster

        return run_on_cluster(jobs, self.scheduler)


def choose_executor(workers: int | None, scheduler: str | None) -> Executor:
    """Return the executor that a user's options name, or raise `InputError`."""
    if scheduler is not None:
        require_extra("cluster", "--scheduler")
        if not validate(scheduler, str, "scheduler").strip():
            raise InputError("--scheduler is empty. Give an address such as tcp://HOST:8786.")
        if workers is not None:
            raise InputError("A cluster has its own workers. Give --workers or --scheduler.")
    count = None if workers is None else validate(workers, PositiveInt, "workers")
    return Executor(count, scheduler)


def run_missing_jobs(
    jobs: Sequence[Job[AnyRecord]],
    path: Path,
    read_stored: Callable[[], Iterable[AnyRecord]],
    executor: Executor,
    *,
    retry_failed: bool,
    heading: str = "Running {} jobs",
) -> tuple[list[AnyRecord], int]:
    """Return a record for each job, and how many of the jobs had to run.

    `read_stored` is called once this process holds the lock on `path`, so that no job is run twice.
    Progress is shown under `heading`, such as "Running {} jobs".
    """
    with JsonlWriter(path) as writer:
        stored = defaultdict(list)
        for record in read_stored():
            if not (retry_failed and record.failure):
                stored[record.key].append(record)
        records = {job.key: r for job in jobs for r in stored[job.key] if job.is_answered_by(r)}
        due = [job for job in jobs if job.key not in records]
        logger.info("%s into %s", heading.format(f"{len(due)} of {len(jobs)}"), path)
        with closing(executor.run(due)) as finished:
            for number, (job, outcome) in enumerate(finished, start=1):
                record = records[job.key] = job.record(outcome)
                writer.append(cast(BaseModel, record))
                logger.info("[%d/%d] %s", number, len(due), record.describe())
    return [records[job.key] for job in jobs], len(due)
