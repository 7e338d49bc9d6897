"""The whole contract between the harness and an agent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

from synthony_eval.benchmark.cases import Case, SolvedCase

Track = Literal["zero-knowledge", "registry", "oracle-informed", "pilot"]
"""What an agent was allowed to know, from least to most."""

ReadAs = Literal["strict", "lenient", "repaired"]


@dataclass(frozen=True)
class Answer:
    ranking: Sequence[str] | None
    """Every candidate once, best first; or `None`, with the cause in `error`."""
    reason: str | None = None
    error: str | None = None
    read_as: ReadAs | None = None
    """How a model's reply was read."""


class Agent(Protocol):
    """Ranks the candidate synthesizers for one table and intent."""

    async def rank(self, case: Case) -> Answer: ...


@runtime_checkable
class Learner(Agent, Protocol):
    """An agent that first sees training tables. That puts it on the `oracle-informed` track."""

    def fit(self, solved: Sequence[SolvedCase]) -> None: ...
