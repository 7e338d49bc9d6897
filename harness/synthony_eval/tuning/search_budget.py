"""What one search may use: a number of calls, and the runner's cost limit.

A search that is started again replays from the reply cache. It plans with what each reply cost when
it was new, so the replay takes the same path. The cost limit itself counts what was really paid.
"""

import logging
from dataclasses import dataclass, field
from pathlib import Path

from synthony_eval.errors import BudgetError
from synthony_eval.files.resources import write_atomically
from synthony_eval.llm.chat import Model, Reply, Request
from synthony_eval.llm.cost import Budget
from synthony_eval.runs.records import Spend

logger = logging.getLogger(__name__)


class StoredBudget(Budget):
    """A cost limit that holds however the process ends, since a file has the most that is spent."""

    def __init__(self, limit: float | None, path: Path) -> None:
        super().__init__(limit, float(path.read_text()) if path.exists() else 0.0)
        self.path = path
        if self.spent:
            logger.info("Up to $%.4f was spent on this search before it was stopped.", self.spent)

    async def reserve(self, worst: float) -> None:
        await super().reserve(worst)
        self._store(worst)

    def settle(self, worst: float, cost: float | None) -> None:
        super().settle(worst, cost)
        self._store(worst)

    def _store(self, worst: float) -> None:
        if worst and self.limit is not None:
            most = self.spent + self._unsure + sum(self._in_flight)
            write_atomically(self.path, repr(most).encode())


@dataclass
class SearchBudget:
    """Counts the calls of all of a search's models. Their clients enforce the limit on `cost`."""

    max_calls: int
    cost: Budget
    calls: int = 0
    """The calls that were started."""
    spend: Spend = field(default_factory=Spend)
    """What the replies so far have used. Here a cached reply is free."""
    replies_cost: float = 0.0
    """What the replies so far cost when they were new."""
    reserved: float = 0.0
    """The share of the limits that is set aside for the final test."""

    @property
    def used(self) -> float:
        """The share that the replies have used of whichever limit is nearer."""
        limit = self.cost.limit
        return max(self.calls / self.max_calls, self.replies_cost / limit if limit else 0.0)

    @property
    def left(self) -> float:
        """The share that the search may still use. Attempts that gave no reply take from it."""
        # During a replay, `cost.spent` includes replies that are still to come from the cache.
        is_replaying = self.spend.calls == self.spend.cached_calls
        paid = self.cost.spent / self.cost.limit if self.cost.limit and not is_replaying else 0.0
        return 1 - self.reserved - max(self.used, paid)


@dataclass(frozen=True)
class CountedModel:
    """A model whose calls count against a search's budget."""

    model: Model
    budget: SearchBudget

    async def complete(self, request: Request) -> Reply:
        budget = self.budget
        if budget.calls >= budget.max_calls:
            raise BudgetError(
                f"Stopped at the limit of {budget.max_calls} calls. Raise --max-calls."
            )
        if budget.reserved and budget.left <= 0:
            raise BudgetError("The rest of the limits is set aside for the final test.")
        budget.calls += 1
        reply = await self.model.complete(request)
        budget.spend = budget.spend.plus(reply)
        budget.replies_cost += reply.cost or 0.0
        return reply
