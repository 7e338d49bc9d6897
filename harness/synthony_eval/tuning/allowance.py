"""The limits on the calls and the cost of one search, which all of its models share.

A search that is started again replays from the reply cache. Cached replies count against both
limits as they did when they were new, so the replay takes the same path and ends at the same place.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import monotonic

from synthony_eval.errors import BudgetError
from synthony_eval.llm.chat import Model, Reply, Request
from synthony_eval.llm.cost import FREE, Budget, cost_of, worst_cost
from synthony_eval.llm.settings import Price
from synthony_eval.reports.text import dollars
from synthony_eval.runs.records import Spend

logger = logging.getLogger(__name__)

_QUIET_SECONDS = 15


class Allowance:
    """Counts calls against a limit. The models' clients hold their cost within `budget`."""

    def __init__(self, max_calls: int, max_cost: float | None) -> None:
        self.budget = Budget(max_cost)
        self.spend = Spend()
        """What the calls so far have used. Here a cached reply is free."""
        self.calls_left = self._max_calls = max_calls
        self._cost_kept_back = 0.0
        self._last_shown = monotonic()

    @property
    def status(self) -> str:
        cached = f" ({self.spend.cached_calls} cached)" if self.spend.cached_calls else ""
        return f"{self.spend.calls} of {self._max_calls} calls{cached}, {dollars(self.spend.cost)}"

    def cases_in_all(self, cases_so_far: int) -> int:
        """Return how many cases the limits pay for, if all are as dear as those so far."""
        shares = [self.spend.calls / self._max_calls]
        if self.budget.limit:
            shares.append(self.budget.spent / self.budget.limit)
        return int(cases_so_far / max(shares) + 1e-9) if any(shares) else self._max_calls

    @contextmanager
    def keeping_back(self, calls: int, cost: float) -> Iterator[None]:
        """Keep so much of both limits unspent within this block."""
        self.calls_left -= calls
        # The budget's own limit stays, since a client that has once met it sends nothing more.
        self._cost_kept_back = cost
        try:
            yield
        finally:
            self.calls_left += calls
            self._cost_kept_back = 0.0

    def admit(self, worst: float) -> None:
        """Count a call that may cost this much, or raise `BudgetError` if it is not allowed."""
        if self.calls_left <= 0:
            raise BudgetError(
                f"Stopped at the limit of {self._max_calls} calls. Raise --max-calls."
            )
        budget, kept = self.budget, self._cost_kept_back
        if kept and budget.limit is not None and budget.spent + worst + kept > budget.limit:
            raise BudgetError("The rest of --max-cost is kept back.")
        self.calls_left -= 1

    def record(self, reply: Reply, price: Price | None) -> None:
        """Add a reply to what is spent, and show that now and then."""
        self.spend = self.spend.plus(reply)
        if reply.cached:
            self.budget.spent += cost_of(reply.usage, price) or 0.0
        if monotonic() - self._last_shown > _QUIET_SECONDS:
            logger.info("So far: %s.", self.status)
            self._last_shown = monotonic()


@dataclass(frozen=True)
class MeteredModel:
    """A model whose calls count against an allowance."""

    model: Model
    allowance: Allowance
    price: Price | None = None
    max_tokens: int = 0

    async def complete(self, request: Request) -> Reply:
        self.allowance.admit(worst_cost(request, self.max_tokens, self.price or FREE))
        reply = await self.model.complete(request)
        self.allowance.record(reply, self.price)
        return reply
