"""What a job offers to a worker and to the job loop, and what comes back when it has run."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeVar

from pydantic import PositiveFloat

from synthony_eval.files.documents import Document, validate

Phase = Literal["start", "fit", "sample", "score"]
Cause = Literal["error", "timeout", "memory", "crash"]

Begin = Callable[[Phase], None]
"""A job calls this as each phase begins. The first call starts the clock of its time limit."""


class Failure(Document):
    """Why a job gave no result."""

    phase: Phase
    cause: Cause
    message: str

    def describe(self) -> str:
        return f"FAILED in {self.phase} ({self.cause}): {self.message}"


@dataclass(frozen=True)
class Limits:
    """The time and memory beyond which a job is stopped and recorded as failed."""

    seconds: float
    """Wall-clock time, so that a job that sleeps for ever is stopped too."""
    memory_mb: float


def choose_limits(time_limit: float, memory_limit: float) -> Limits:
    """Return the limits that a user's options name, or raise `InputError`."""
    return Limits(
        validate(time_limit, PositiveFloat, "time limit"),
        validate(memory_limit, PositiveFloat, "memory limit"),
    )


@dataclass(frozen=True)
class JobOutcome:
    """A job's result or failure, and the CPU time and memory that it took."""

    result: Any
    """What the job's function returned, or None if it failed."""
    failure: Failure | None
    phase_seconds: dict[Phase, float]
    peak_memory_mb: float


class JobRecord(Protocol):
    """The line that stores a job's outcome, such as a cell. It is a pydantic model."""

    @property
    def key(self) -> Hashable: ...

    @property
    def failure(self) -> Failure | None: ...

    def describe(self) -> str:
        """Return one line for the progress display."""


AnyRecord = TypeVar("AnyRecord", bound=JobRecord)


class Job(Protocol[AnyRecord]):
    """A unit of work. It holds its own rows, since its machine may share no disk with ours."""

    @property
    def key(self) -> Hashable: ...

    @property
    def limits(self) -> Limits: ...

    def load(self) -> Callable[[Begin], object]:
        """Import what the job needs, once for each worker, and return the function to call."""

    def record(self, outcome: JobOutcome) -> AnyRecord:
        """Return the line to store for this outcome."""

    def is_answered_by(self, record: AnyRecord) -> bool:
        """Return whether a stored record with this job's key is up to date."""


AnyJob = TypeVar("AnyJob", bound=Job[Any])
