"""What one search may use: a number of calls, and the runner's cost limit.

A search that is started again replays from the reply cache. Cached replies count against both
limits as they did when they were new, so the replay takes the same path and ends at the same place.
"""

from dataclasses import dataclass, field

from synthony_eval.errors import BudgetError
from synthony_eval.llm.chat import Model, Reply, Request
from synthony_eval.llm.cost import Budget
from synthony_eval.runs.records import Spend


@dataclass
class SearchBudget:
    """Counts the calls of all of a search's models. Their clients enforce the limit on `cost`."""

    max_calls: int
    cost: Budget
    calls: int = 0
    """The calls that were started."""
    spend: Spend = field(default_factory=Spend)
    """What the replies so far have used. Here a cached reply is free."""
    reserved: float = 0.0
    """The share of the limits that is set aside for the final test."""

    @property
    def used(self) -> float:
        """The share that is used of whichever limit is nearer."""
        limit = self.cost.limit
        return max(self.calls / self.max_calls, self.cost.spent / limit if limit else 0.0)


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
        if budget.reserved and budget.used + budget.reserved >= 1:
            raise BudgetError("The rest of the limits is set aside for the final test.")
        budget.calls += 1
        reply = await self.model.complete(request)
        budget.spend = budget.spend.plus(reply)
        if reply.cached:
            budget.cost.spent += reply.cost or 0.0
        return reply
