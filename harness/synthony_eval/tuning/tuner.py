"""Divides the training tables and the limits between a search and the one test of its winner.

The best of many proposals looks good on the cases that chose it, even if all are worthless. So the
search never sees half of the families, and its winner is tested on those, once.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from synthony_eval.benchmark.benchmark import EvalCase, choose_cases
from synthony_eval.benchmark.cases import shuffled
from synthony_eval.benchmark.statistics import FEWEST_FAMILIES, paired_test
from synthony_eval.errors import BudgetError, InputError, ProviderError
from synthony_eval.files.resources import write_atomically
from synthony_eval.llm.chat import Model, Reply, Request
from synthony_eval.llm.cost import Budget
from synthony_eval.reports.text import count
from synthony_eval.runs.records import Spend
from synthony_eval.runs.run_plan import RunPlan
from synthony_eval.tuning.guidance import Evaluator, mean_regret
from synthony_eval.tuning.optimization import Optimization
from synthony_eval.tuning.search import CASES_A_ROUND, GuidanceSearch

logger = logging.getLogger(__name__)

FEWEST_CALLS = 30
"""Enough for one round of the search, and for both prompts on the fewest held-out families."""

_FEWEST_SEARCHED = 2
# Of all the cases that the limits pay for, these shares are held out and validated on.
_HELD_OUT_SHARE, _VALIDATION_SHARE = 1 / 5, 1 / 16
_FEWEST_VALIDATED = CASES_A_ROUND + 1
# The winner may need more repair turns than the starting prompt, and its text is longer.
_TEST_MARGIN = 1.25


class SearchBudget(Budget):
    """What a search's models may use in all: a number of calls, and a cost.

    The cost limit holds however the process ends, since the file at `path` has the most that is
    spent. A search that is started again replays from the reply cache. It plans with what each
    reply cost when it was new, so the replay takes the same path.
    """

    def __init__(self, max_calls: int, max_cost: float | None, path: Path) -> None:
        super().__init__(max_cost, float(path.read_text()) if path.exists() else 0.0)
        self.max_calls, self.path = max_calls, path
        self.calls = 0
        """The calls that were started."""
        self.spend = Spend()
        """What the replies so far have used. Here a cached reply is free."""
        self.replies_cost = 0.0
        """What the replies so far cost when they were new."""
        self.for_the_test = 0.0
        """The share of the limits that is set aside for the final test."""
        if self.spent:
            logger.info("Up to $%.4f was spent on this search before it was stopped.", self.spent)

    @property
    def used(self) -> float:
        """The share that the replies have used of whichever limit is nearer."""
        return max(self.calls / self.max_calls, self.replies_cost / self.limit if self.limit else 0)

    @property
    def left(self) -> float:
        """The share that the search may still use. Attempts that gave no reply take from it."""
        # During a replay, `spent` includes replies that are still to come from the cache.
        is_replaying = self.spend.calls == self.spend.cached_calls
        paid = self.spent / self.limit if self.limit and not is_replaying else 0.0
        return 1 - self.for_the_test - max(self.used, paid)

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


@dataclass(frozen=True)
class _CountedModel:
    """A model whose calls count against a search's budget."""

    model: Model
    budget: SearchBudget

    async def complete(self, request: Request) -> Reply:
        budget, most = self.budget, self.budget.max_calls
        if budget.calls >= most:
            raise BudgetError(f"Stopped at the limit of {most} calls. Raise --max-calls.")
        if budget.for_the_test and budget.left <= 0:
            raise BudgetError("The rest of the limits is set aside for the final test.")
        budget.calls += 1
        reply = await self.model.complete(request)
        budget.spend = budget.spend.plus(reply)
        budget.replies_cost += reply.cost or 0.0
        return reply


class Tuner:
    """Scores the starting prompt on held-out cases, searches, and scores the winner on the same."""

    def __init__(
        self, plan: RunPlan, ranker: Model, reflector: Model, budget: SearchBudget
    ) -> None:
        self._searched, self._held_out = _divide(plan.cases)
        self._evaluator = Evaluator(plan, _CountedModel(ranker, budget))
        self._reflector = _CountedModel(reflector, budget)
        self._budget, self._seed, self._found = budget, plan.header.seed, Optimization()

    async def run(self) -> Optimization:
        """Return what was found. If a provider or a limit ended the work early, it says so."""
        found, budget, spent_before = self._found, self._budget, self._budget.spent
        try:
            await self._tune()
        except ProviderError as error:
            found.stopped = str(error)
        # An attempt that gave no reply may have been billed too.
        cost = None if budget.spend.cost is None else budget.spent - spent_before
        return replace(found, spend=budget.spend.model_copy(update={"cost": cost}))

    async def _tune(self) -> None:
        found, affordable = self._found, await self._affordable_cases()
        held_out = self._sample(self._held_out, affordable * _HELD_OUT_SHARE, FEWEST_FAMILIES)
        families = [case.family for case in held_out]
        found.held_out_cases, found.held_out_families = len(held_out), tuple(sorted(set(families)))
        logger.info("Scoring the starting prompt on %d held-out cases.", len(held_out))
        before = await self._evaluator.evaluate("", held_out)
        found.before = mean_regret(before)

        found.guidance = await self._search(affordable, len(held_out)) or None
        if found.guidance:
            logger.info("Testing the best guidance on the held-out cases.")
            after = await self._evaluator.evaluate(found.guidance, held_out)
            old, new = ([rollout.pair_regret for rollout in side] for side in (before, after))
            test = paired_test(families, old, new)
            found.after = mean_regret(after)
            found.change, found.p_value = test.interval, test.p_value

    async def _affordable_cases(self) -> int:
        """Return how many cases the limits pay for, judged by the first few of those held out."""
        first = self._sample(self._held_out, 0, FEWEST_FAMILIES)
        await self._evaluator.evaluate("", first)
        if (affordable := int(len(first) / self._budget.used + 1e-9)) < FEWEST_CALLS:
            raise BudgetError(
                f"The limits pay for about {count(affordable, 'case')} with this model, and a "
                f"search takes at least {FEWEST_CALLS}. Raise --max-calls or --max-cost."
            )
        return affordable

    async def _search(self, affordable: int, cases_so_far: int) -> str:
        """Return the best guidance that can be found while the final test stays paid for."""
        searched, budget = self._searched, self._budget
        wanted = min(affordable * _VALIDATION_SHARE, len(searched) / 2)
        validation = self._sample(searched, wanted, _FEWEST_VALIDATED)
        validated = {case.id for case in validation}
        training = [case for case in searched if case.id not in validated] or validation
        # These are shares of the limits, judged by what the held-out cases took.
        a_round = budget.used / cases_so_far * (2 * CASES_A_ROUND + len(validation) + 1)
        budget.for_the_test = _TEST_MARGIN * budget.used
        search = GuidanceSearch(self._evaluator, self._reflector, validation, self._found)
        best = await search.run(training, can_afford_round=lambda: a_round <= budget.left)
        budget.for_the_test = 0.0
        if not self._found.rounds:
            raise BudgetError(
                "The limits leave no room for a search beside the test of its winner. Raise "
                "--max-calls or --max-cost, or lower --max-tokens."
            )
        return best

    def _sample(self, cases: Sequence[EvalCase], wanted: float, fewest: int) -> list[EvalCase]:
        return choose_cases(cases, sample=max(int(wanted), fewest), seed=self._seed)


def _divide(cases: Sequence[EvalCase]) -> tuple[list[EvalCase], list[EvalCase]]:
    """Return the cases that a search may see, and those of the families that are held out of it.

    No seed changes the division, so a search that starts from the result of another has not seen
    the held-out families either.
    """
    families = shuffled({case.family for case in cases}, "held out")
    if len(families) < (fewest := FEWEST_FAMILIES + _FEWEST_SEARCHED):
        raise InputError(
            f"This suite's train split has {count(len(families), 'family', 'families')} of "
            f"tables. A search and its test take {fewest}. Use --suite standard."
        )
    kept = families[: max(FEWEST_FAMILIES, len(families) // 2)]
    held_out = [case for case in cases if case.family in kept]
    unseen = {case.table for case in held_out}

    def without_unseen(case: EvalCase) -> EvalCase:
        # A prompt may show the scores of training tables, and the search reads the prompt.
        training = tuple(table for table in case.fold.training if table not in unseen)
        return replace(case, fold=replace(case.fold, training=training))

    return [without_unseen(case) for case in cases if case.family not in kept], held_out
