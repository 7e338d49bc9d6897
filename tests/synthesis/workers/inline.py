"""Runs jobs in the test's own process, for tests of what jobs give and not of where they run.

Starting a worker costs seconds of imports, and these tests' jobs cost milliseconds.
"""

import copy
from contextlib import contextmanager

import pytest

from synthony_eval.synthesis.workers import loop
from synthony_eval.synthesis.workers.job import Failure, JobOutcome


def _run(job):
    phases = []
    try:
        result, failure = copy.deepcopy(job).load()(phases.append), None
    except ValueError as error:
        result, failure = None, Failure(phase=phases[-1], cause="error", message=str(error))
    return JobOutcome(result, failure, dict.fromkeys(phases, 0.01), 0)


@contextmanager
def inline_jobs():
    """A context, which also serves as a decorator of a test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop, "run_here", lambda jobs, workers: ((job, _run(job)) for job in jobs))
        yield
