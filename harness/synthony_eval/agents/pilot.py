"""The agent `pilot`, which runs quick trials on the table, and the budget that limits them."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from pydantic import PositiveFloat

from synthony_eval.agents.learned import Forecast, Learned
from synthony_eval.agents.protocol import Answer
from synthony_eval.benchmark.cases import Case, TrialResult
from synthony_eval.benchmark.stored_results import TrialRunner
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.oracle.cells import TRIAL_ROWS, Size

DEFAULT_BUDGET = 0.15

_FINALISTS = 2
_LEAST_CHANCE = 0.05


@dataclass
class Pilot(Learned):
    """Successive halving (Karnin et al. 2013), starting from the forecast of `learned`.

    The better half of the candidates get a small trial, and the better half of those a large one.
    One trial is noisy and undertrained, so it never ranks by itself: it updates the forecast, by as
    much as such trials were worth on the training tables.
    """

    trial_runner: TrialRunner
    budget: PositiveFloat = DEFAULT_BUDGET
    """A share of the time that measuring every candidate once would take."""

    async def rank(self, case: Case) -> Answer:
        prior = self.forecaster.forecast(case.profile)
        budget = TrialBudget(self.trial_runner, prior, case.candidates, self.budget)

        alive = _hopeful(case.candidates, prior, case)[: _places(case, halvings=1)]
        # The large trials tell the most, so the small ones must leave enough for the finalists'.
        final = sum(budget.prices[name]["large"] for name in alive[:_FINALISTS])
        await _try(alive, "small", budget, reserve=final if final <= budget.left else 0.0)
        alive = [name for name in alive if name not in failed_candidates(budget.trials)]
        alive = _hopeful(alive, prior.given(budget.trials), case)[: _places(case, halvings=2)]
        await _try(alive, "large", budget)

        forecast, failed = prior.given(budget.trials), failed_candidates(budget.trials)
        ranking = tuple(sorted(forecast.ranking(case), key=lambda name: name in failed))
        return Answer(ranking, forecast.explain(ranking, case.intent))


class TrialBudget:
    """The CPU seconds that one case may spend on trials.

    The budget is a share of the forecast time of measuring every candidate once. The true time is
    unknown for a user's table, and for a test table it must not reach the agent. A trial starts
    only if its expected time fits what is left, and is charged its true time.

    Attributes:
        seconds: The whole budget.
        prices: The expected seconds of each candidate's trials, by size.
    """

    def __init__(
        self, runner: TrialRunner, forecast: Forecast, candidates: Sequence[str], share: float
    ) -> None:
        measuring = sum(forecast.expected(forecast.scenarios("total")).values())
        times = {size: forecast.expected(forecast.scenarios("total", size)) for size in TRIAL_ROWS}
        # Rounded, so that a prompt which shows them is the same on every processor.
        self.seconds = round(share * measuring, 2)
        self.prices = {
            name: {size: round(times[size][name], 2) for size in TRIAL_ROWS} for name in candidates
        }
        self._runner = runner
        self._taken: dict[tuple[str, Size], TrialResult] = {}

    @property
    def trials(self) -> list[TrialResult]:
        return list(self._taken.values())

    @property
    def left(self) -> float:
        return max(self.seconds - sum(trial.cpu_seconds for trial in self.trials), 0.0)

    async def run(self, name: str, size: Size) -> TrialResult:
        """Run a trial, or return its result again at no charge.

        Raises:
            InputError: The name is not a candidate's, or the trial does not fit what is left.
        """
        if name not in self.prices:
            raise unknown_name("synthesizer", name, self.prices)
        if (name, size) not in self._taken:
            if (price := self.prices[name][size]) > self.left:
                raise InputError(
                    f"That trial would take about {price:g} s, and {self.left:.2f} s are left."
                )
            self._taken[name, size] = await self._runner.run(name, size)
        return self._taken[name, size]


def failed_candidates(trials: Sequence[TrialResult]) -> set[str]:
    """Return the candidates with a failed trial. If no trial worked, the table is to blame."""
    worked = any(trial.scores for trial in trials)
    return {trial.synthesizer for trial in trials if trial.error and worked}


def _places(case: Case, halvings: int) -> int:
    return max(ceil(len(case.candidates) / (1 << halvings)), _FINALISTS)


def _hopeful(names: Sequence[str], forecast: Forecast, case: Case) -> list[str]:
    """Return the names, best first, without those that have almost no chance of being the best."""
    chances = forecast.chances(case.intent, case.candidates)
    ordered = [name for name in forecast.ranking(case) if name in names]
    hopeful = [name for name in ordered[_FINALISTS:] if chances[name] >= _LEAST_CHANCE]
    return [*ordered[:_FINALISTS], *hopeful]


async def _try(names: Sequence[str], size: Size, budget: TrialBudget, reserve: float = 0.0) -> None:
    prices = {name: budget.prices[name][size] for name in names}
    # A trial says little with no other to compare it with.
    if sum(sorted(prices.values())[:2]) > budget.left - reserve:
        return
    for name, price in prices.items():
        if price <= budget.left - reserve:
            await budget.run(name, size)
