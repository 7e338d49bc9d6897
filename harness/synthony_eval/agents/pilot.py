"""`pilot`: successive halving (Karnin et al. 2013), starting from the forecast of `learned`.

The better half of the candidates get a small trial, and the better half of those a large one. One
trial is noisy and undertrained, so it never ranks by itself: it updates the forecast, by as much
as such trials were worth on the training tables.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Self

from pydantic import PositiveFloat

from synthony_eval.agents.learned import Forecast, Forecaster, by_expected_score, explained
from synthony_eval.agents.protocol import Answer
from synthony_eval.benchmark.cases import Case, SolvedCase, TrialResult
from synthony_eval.benchmark.stored_results import TrialRunner
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.oracle.cells import TRIAL_ROWS, Size

# MERGED The budget for one case's trials.  It is a share of the forecast time of measuring every
# MERGED candidate once, not of the true time. That is all a user's table offers, and nothing
# MERGED measured on a test table reaches the agent.

BUDGET = 0.15


@dataclass(frozen=True)
class Prices:
    """In CPU seconds. They are rounded, so that a prompt is the same on every processor."""

    budget: float
    expected: Mapping[str, Mapping[Size, float]]

    @classmethod
    def of(cls, forecast: Forecast, candidates: Sequence[str], share: float) -> Self:
        whole = sum(forecast.expected(forecast.scenarios("total")).values())
        times = {size: forecast.expected(forecast.scenarios("total", size)) for size in TRIAL_ROWS}
        expected = {
            name: {size: round(times[size][name], 2) for size in TRIAL_ROWS} for name in candidates
        }
        return cls(round(share * whole, 2), expected)


class TrialBudget:
    """Starts a trial only if its expected time fits what is left, and charges its true time."""

    def __init__(self, runner: TrialRunner, prices: Prices) -> None:
        self._runner, self.prices = runner, prices
        self._taken: dict[tuple[str, Size], TrialResult] = {}

    @property
    def trials(self) -> list[TrialResult]:
        return list(self._taken.values())

    @property
    def left(self) -> float:
        return max(self.prices.budget - sum(trial.cpu_seconds for trial in self.trials), 0.0)

    async def run(self, name: str, size: Size) -> TrialResult:
        if name not in self.prices.expected:
            raise unknown_name("synthesizer", name, self.prices.expected)
        if (name, size) not in self._taken:
            if (price := self.prices.expected[name][size]) > self.left:
                raise InputError(
                    f"That trial would take about {price:g} s, and {self.left:.2f} s are left."
                )
            self._taken[name, size] = await self._runner.run(name, size)
        return self._taken[name, size]


_FINALISTS = 2
_LEAST_CHANCE = 0.05


@dataclass
class Pilot:
    trial_runner: TrialRunner
    budget: PositiveFloat = BUDGET
    """A share of the time that measuring every candidate once would take."""

    def fit(self, solved: Sequence[SolvedCase]) -> None:
        self.forecaster = Forecaster(solved)

    async def rank(self, case: Case) -> Answer:
        prior = self.forecaster.forecast(case.profile)
        meter = TrialBudget(self.trial_runner, Prices.of(prior, case.candidates, self.budget))

        alive = _hopeful(case.candidates, prior, case)[: _places(case, halvings=1)]
        # The large trials tell the most, so the small ones must leave enough for the finalists'.
        final = sum(meter.prices.expected[name]["large"] for name in alive[:_FINALISTS])
        await _try(alive, "small", meter, reserve=final if final <= meter.left else 0.0)
        alive = [name for name in alive if name not in failed(meter.trials)]
        alive = _hopeful(alive, prior.given(meter.trials), case)[: _places(case, halvings=2)]
        await _try(alive, "large", meter)

        forecast = prior.given(meter.trials)
        ranking = sorted(by_expected_score(forecast, case), key=failed(meter.trials).__contains__)
        return explained(tuple(ranking), forecast, case)


def _places(case: Case, halvings: int) -> int:
    return max(ceil(len(case.candidates) / (1 << halvings)), _FINALISTS)


def _hopeful(names: Sequence[str], forecast: Forecast, case: Case) -> list[str]:
    """Best first, and without those that have almost no chance of being the best."""
    chances = forecast.chances(case.intent, case.candidates)
    ordered = [name for name in by_expected_score(forecast, case) if name in names]
    hopeful = [name for name in ordered[_FINALISTS:] if chances[name] >= _LEAST_CHANCE]
    return [*ordered[:_FINALISTS], *hopeful]


async def _try(names: Sequence[str], size: Size, meter: TrialBudget, reserve: float = 0.0) -> None:
    prices = {name: meter.prices.expected[name][size] for name in names}
    # A trial says little with no other to compare it with.
    if sum(sorted(prices.values())[:2]) > meter.left - reserve:
        return
    for name, price in prices.items():
        if price <= meter.left - reserve:
            await meter.run(name, size)


def failed(trials: Sequence[TrialResult]) -> set[str]:
    """The candidates to put last. If no trial worked, the fault is the table's and not theirs."""
    worked = any(trial.scores for trial in trials)
    return {trial.synthesizer for trial in trials if trial.error and worked}
