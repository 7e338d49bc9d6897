"""The agent `pilot`, which runs quick trials on the table, and the budget that limits them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from pydantic import PositiveFloat

from synthony_eval.agents.gaussian_process import Floats
from synthony_eval.agents.learned import Forecast, Key, Learned, Stage, encode
from synthony_eval.agents.protocol import Answer
from synthony_eval.benchmark.cases import Case, TrialResult
from synthony_eval.benchmark.intents import Intent
from synthony_eval.benchmark.stored_results import TrialRunner
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.synthesis.oracle.cells import TRIAL_ROWS, Size
from synthony_eval.synthesis.scores.definitions import Score

DEFAULT_BUDGET = 0.15

_STAGES: tuple[Stage, ...] = ("cell", *TRIAL_ROWS)
_LEAST_PRICE = 0.01
_LEAST_WORTH = 1e-4  # In pair regret, of which a forecast typically leaves some hundredths.
_LEAST_GAPS = 1e-3
_NUDGE = 0.01
_NOISE_FLOOR = 1e-6
_TINY = 1e-12
# A logistic distribution of this scale is close to a standard normal one, and needs no scipy.
_LOGISTIC_SCALE = 1 / 1.7


@dataclass
class Pilot(Learned):
    """Starts from the forecast of `learned`, and spends a budget on the trials that tell most.

    Each next trial is the one that is expected to remove the most pair regret for its time: a
    knowledge-gradient rule, applied to the whole ranking. One trial is noisy and undertrained, so
    it never ranks by itself. It updates the forecast, by as much as such trials were worth on the
    training tables.
    """

    trial_runner: TrialRunner
    budget: PositiveFloat = DEFAULT_BUDGET
    """A share of the time that measuring every candidate once would take."""

    async def rank(self, case: Case) -> Answer:
        prior = self.forecaster.forecast(case.profile)
        budget = TrialBudget(self.trial_runner, prior, case.candidates, self.budget)
        posterior = Posterior(prior)
        while chosen := _next_trial(posterior, budget, case):
            posterior.observe(await budget.run(*chosen))

        forecast, failed = posterior.forecast, failed_candidates(budget.trials)
        ranking = tuple(sorted(forecast.ranking(case), key=lambda name: name in failed))
        return Answer(ranking, forecast.explain(ranking, case.intent))


class Posterior:
    """A forecast that trials update, score by score, as in an ensemble Kalman filter.

    Each score's scenarios and covariances have a column for each stage and candidate.
    """

    def __init__(self, prior: Forecast, trials: Sequence[TrialResult] = ()) -> None:
        self._prior = prior
        self._scenarios: dict[Score, Floats] = {}
        self._covariances: dict[Score, Floats] = {}
        for score in prior.scores:
            if all((stage, score) in prior.encoded for stage in _STAGES):
                joint = np.stack([prior.encoded[stage, score] for stage in _STAGES], axis=1)
                self._scenarios[score] = joint.reshape(len(joint), -1)
                self._covariances[score] = _covariance(joint - joint.mean(axis=0))
        for trial in trials:
            self.observe(trial)

    @property
    def forecast(self) -> Forecast:
        """The forecast, given the trials so far."""
        encoded = dict(self._prior.encoded)
        for score, scenarios in self._scenarios.items():
            encoded["cell", score] = scenarios[:, : len(self._prior.candidates)]
        return replace(self._prior, encoded=encoded)

    def observe(self, trial: TrialResult) -> None:
        """Move each scenario by how far it was from a trial's result."""
        column = self._column(trial.synthesizer, trial.size)
        for score in self._scenarios.keys() & trial.scores.keys():
            scenarios, covariance = self._scenarios[score], self._covariances[score]
            gain = covariance[column] / covariance[column, column]
            surprise = encode(score, np.array(trial.scores[score])) - scenarios[:, column]
            self._scenarios[score] = scenarios + np.outer(surprise, gain)
            self._covariances[score] = covariance - np.outer(gain, covariance[column])

    def worth(self, trials: Sequence[tuple[str, Size]], case: Case) -> Floats:
        """Return the pair regret that each trial is expected to remove.

        A pair gains if the trial reverses it, so what counts is how far the trial may move the gap
        between the two, against the gap that is expected now.
        """
        forecast, intent = self.forecast, case.intent
        cells = [self._column(name, "cell") for name in case.candidates]
        columns = [self._column(*trial) for trial in trials]
        values = forecast.values(intent).mean(axis=0)[cells]
        variances = np.zeros((len(cells), len(cells), len(columns)))
        for score, covariance in self._covariances.items():
            if score in intent.weights | intent.floors:
                moves = covariance[np.ix_(cells, columns)] / np.sqrt(covariance[columns, columns])
                moves *= _slopes(forecast, intent, score)[cells, None]
                variances += (moves[:, None] - moves) ** 2
        scales = _LOGISTIC_SCALE * np.sqrt(variances) + _TINY
        gaps = np.abs(values[:, None] - values)[..., None]
        savings = (scales * np.log1p(np.exp(-gaps / scales))).sum(axis=(0, 1))
        worth: Floats = savings / max(gaps.sum(), _LEAST_GAPS)
        return worth

    def _column(self, name: str, stage: Stage) -> int:
        candidates = self._prior.candidates
        return _STAGES.index(stage) * len(candidates) + candidates.index(name)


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


def _next_trial(posterior: Posterior, budget: TrialBudget, case: Case) -> tuple[str, Size] | None:
    """Return the trial that is worth most for its price, if one that is useful fits the budget."""
    taken = {(trial.synthesizer, trial.size) for trial in budget.trials}
    unusable = {trial.synthesizer for trial in budget.trials if not trial.scores}
    prices = {
        (name, size): max(price, _LEAST_PRICE)
        for name in case.candidates
        for size, price in budget.prices[name].items()
        if (name, size) not in taken and name not in unusable and price <= budget.left
    }
    if not prices:
        return None
    worth = dict(zip(prices, posterior.worth(list(prices), case), strict=True))
    useful = [trial for trial in prices if worth[trial] > _LEAST_WORTH]
    return max(useful, key=lambda trial: worth[trial] / prices[trial], default=None)


def _slopes(forecast: Forecast, intent: Intent, score: Score) -> Floats:
    """Return how fast each candidate's expected value rises with one of its encoded scores."""
    key: Key = "cell", score
    nudged = replace(forecast, encoded={**forecast.encoded, key: forecast.encoded[key] + _NUDGE})
    slopes: Floats = (nudged.values(intent) - forecast.values(intent)).mean(axis=0) / _NUDGE
    return slopes


def _covariance(errors: Floats) -> Floats:
    """Return the covariance of errors whose axes are scenario, stage and candidate.

    A few dozen tables cannot pin down hundreds of entries. So an error is taken to be a shift that
    all candidates share, plus a rest that goes together only within one candidate. How a
    candidate's stages correlate is half its own figure, and half the mean of all candidates'.
    """
    scenarios, _, candidates = errors.shape
    shift = np.median(errors, axis=2)
    rest = errors - shift[:, :, None]
    within = np.einsum("sac,sbc->cab", rest, rest) / scenarios
    spreads = np.sqrt(within.diagonal(axis1=1, axis2=2)) + _TINY
    scales = spreads[:, :, None] * spreads[:, None]
    within = (within + scales * (within / scales).mean(axis=0)) / 2
    covariance = np.kron(shift.T @ shift / scenarios, np.ones((candidates, candidates)))
    covariance += np.einsum("cab,cd->acbd", within, np.eye(candidates)).reshape(covariance.shape)
    # No trial is ever certain, however few the training tables are.
    floored: Floats = covariance + np.diag(_NOISE_FLOOR * covariance.diagonal() + _TINY)
    return floored
