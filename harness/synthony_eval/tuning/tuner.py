"""Divides the training tables and the limits between a search and the one test of its winner.

The best of many proposals looks good on the cases that chose it, even if all are worthless. So the
search never sees half of the families, and its winner is tested on those, once.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from synthony_eval.benchmark.benchmark import EvalCase, choose_cases
from synthony_eval.benchmark.cases import shuffled
from synthony_eval.benchmark.statistics import FEWEST_FAMILIES, paired_test
from synthony_eval.errors import BudgetError, InputError, ProviderError
from synthony_eval.llm.chat import Model
from synthony_eval.reports.text import count
from synthony_eval.tuning.evaluation import Evaluator, mean_regret
from synthony_eval.tuning.optimization import Optimization
from synthony_eval.tuning.search import CASES_A_ROUND, GuidanceSearch
from synthony_eval.tuning.search_budget import SearchBudget

logger = logging.getLogger(__name__)

FEWEST_CALLS = 30
"""Enough for one round of the search, and for both prompts on the fewest held-out families."""

_FEWEST_SEARCHED = 2
# Of all the cases that the limits pay for, these shares are held out and validated on.
_HELD_OUT_SHARE, _VALIDATION_SHARE = 1 / 5, 1 / 16
_FEWEST_VALIDATED = CASES_A_ROUND + 1
# The winner may need more repair turns than the starting prompt, and its text is longer.
_TEST_MARGIN = 1.25


@dataclass(frozen=True)
class TuningCases:
    """The cases that a search may see, and those of the families that are held out of it."""

    searched: Sequence[EvalCase]
    held_out: Sequence[EvalCase]

    @classmethod
    def of(cls, cases: Sequence[EvalCase]) -> Self:
        """Divide a training split by family, or raise `InputError` if it has too few.

        No seed changes the division, so a search that starts from the result of another has not
        seen the held-out families either.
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

        return cls([without_unseen(case) for case in cases if case.family not in kept], held_out)


@dataclass
class Tuner:
    """Scores the starting prompt on held-out cases, searches, and scores the winner on the same."""

    cases: TuningCases
    evaluator: Evaluator
    reflector: Model
    budget: SearchBudget
    _outcome: Optimization = field(default_factory=Optimization)

    async def run(self) -> Optimization:
        """Return what was found. If a provider or a limit ended the work early, it says so."""
        spent_before = self.budget.cost.spent
        try:
            await self._tune()
        except ProviderError as error:
            self._note(stopped=str(error))
        spend = self.budget.spend
        if spend.cost is not None:  # An attempt that gave no reply may have been billed too.
            spend = spend.model_copy(update={"cost": self.budget.cost.spent - spent_before})
        return replace(self._outcome, spend=spend)

    async def _tune(self) -> None:
        affordable = await self._affordable_cases()
        held_out = self._sample(self.cases.held_out, affordable * _HELD_OUT_SHARE, FEWEST_FAMILIES)
        families = sorted({case.family for case in held_out})
        self._note(held_out_cases=len(held_out), held_out_families=tuple(families))
        logger.info("Scoring the starting prompt on %d held-out cases.", len(held_out))
        before = await self.evaluator.evaluate("", held_out)
        self._note(before=mean_regret(before))

        if guidance := await self._search(affordable, len(held_out)):
            self._note(guidance=guidance)
            logger.info("Testing the best guidance on the held-out cases.")
            after = await self.evaluator.evaluate(guidance, held_out)
            old, new = ([rollout.pair_regret for rollout in side] for side in (before, after))
            test = paired_test([case.family for case in held_out], old, new)
            self._note(after=mean_regret(after), change=test.interval, p_value=test.p_value)

    async def _affordable_cases(self) -> int:
        """Return how many cases the limits pay for, judged by the first few of those held out."""
        first = self._sample(self.cases.held_out, 0, FEWEST_FAMILIES)
        await self.evaluator.evaluate("", first)
        if (affordable := int(len(first) / self.budget.used + 1e-9)) < FEWEST_CALLS:
            raise BudgetError(
                f"The limits pay for about {count(affordable, 'case')} with this model, and a "
                f"search takes at least {FEWEST_CALLS}. Raise --max-calls or --max-cost."
            )
        return affordable

    async def _search(self, affordable: int, cases_so_far: int) -> str:
        """Return the best guidance that can be found while the final test stays paid for."""
        searched, budget = self.cases.searched, self.budget
        wanted = min(affordable * _VALIDATION_SHARE, len(searched) / 2)
        validation = self._sample(searched, wanted, _FEWEST_VALIDATED)
        validated = {case.id for case in validation}
        training = [case for case in searched if case.id not in validated] or validation
        # These are shares of the limits, judged by what the held-out cases took.
        a_round = budget.used / cases_so_far * (2 * CASES_A_ROUND + len(validation) + 1)
        budget.reserved = _TEST_MARGIN * budget.used
        search = GuidanceSearch(
            self.evaluator,
            self.reflector,
            training,
            validation,
            can_afford_round=lambda: a_round <= budget.left,
        )
        try:
            await search.run()
        finally:
            budget.reserved = 0.0
            self._note(rounds=search.rounds, tried=tuple(search.tried.values()))
        if not search.rounds:
            raise BudgetError(
                "The limits leave no room for a search beside the test of its winner. Raise "
                "--max-calls or --max-cost, or lower --max-tokens."
            )
        return search.best

    def _sample(self, cases: Sequence[EvalCase], wanted: float, fewest: int) -> list[EvalCase]:
        seed = self.evaluator.plan.header.seed
        return choose_cases(cases, sample=max(int(wanted), fewest), seed=seed)

    def _note(self, **facts: Any) -> None:
        self._outcome = replace(self._outcome, **facts)
