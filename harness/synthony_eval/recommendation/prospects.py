"""A forecast in the user's terms: scores with their ranges, times, and what is ruled out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median, stdev
from typing import Any

import numpy as np

from synthony_eval.agents.gaussian_process import Floats
from synthony_eval.agents.learned import Forecast
from synthony_eval.benchmark.cases import SolvedCase, TrialResult
from synthony_eval.benchmark.intents import Intent
from synthony_eval.errors import InputError, MissingExtraError
from synthony_eval.files.documents import Document
from synthony_eval.oracle.cells import Score
from synthony_eval.synthesizers.methods import NEURAL, PRIVATE, is_built_in, is_installed
from synthony_eval.tables.profiles import Profile
from synthony_eval.tables.table import Table

# MERGED What `recommend` gives back.

COVERAGE = 0.8


class Expected(Document):
    """A forecast, and the range that holds the truth for about four tables in five."""

    mean: float
    low: float
    high: float


class Prospect(Document):
    """One candidate on this table."""

    name: str
    score: Expected
    """For the intent."""
    scores: dict[Score, Expected]
    chance_best: float
    seconds: float
    """CPU time to fit the whole table and draw as many rows, at the benchmark's speed."""
    tied_with: str | None
    """The first of the candidates that it ties with, if that is another."""


class Neighbour(Document):
    """A benchmark table, and its best three candidates for the intent."""

    table: str
    rows: int
    columns: int
    best: tuple[str, ...]


@dataclass(frozen=True)
class Recommendation:
    table: str
    target: str | None
    profile: Profile
    intent: Intent
    agent: str
    reason: str | None
    """In the agent's words, unless it ranks by the forecast."""
    candidates: tuple[Prospect, ...]
    """Best first."""
    excluded: dict[str, str]
    """Why each other candidate is left out."""
    similar: tuple[Neighbour, ...]
    trials: tuple[TrialResult, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def ranking(self) -> list[str]:
        return [one.name for one in self.candidates]

    def as_dict(self) -> dict[str, Any]:
        profile = self.profile.model_dump(mode="json", include={"rows", "columns", "stress"})
        return {
            "ranking": self.ranking,
            "table": self.table,
            "target": self.target,
            "intent": self.intent.model_dump(),
            "agent": self.agent,
            "reason": self.reason,
            **profile,
            "candidates": [one.model_dump() for one in self.candidates],
            "excluded": self.excluded,
            "similar": [one.model_dump(mode="json") for one in self.similar],
            "trials": [one.model_dump() for one in self.trials],
            "warnings": list(self.warnings),
            "notes": list(self.notes),
        }


# MERGED Ordering the candidates that the intent cannot tell apart.  By `privacy` alone the best
# MERGED synthesizer is the one that learned least, and by `utility` alone the one that copies
# MERGED most, often by a margin that the next seed would reverse.

NOISE_TABLES = 10
_MOST_OF_THE_RANGE = 0.1


def tiers(
    names: Sequence[str], forecast: Forecast, intent: Intent, similar: Sequence[SolvedCase]
) -> list[list[str]]:
    """Groups that tie on the intent, best first, each in the order of the other scores."""
    own = forecast.expected(forecast.values(intent))
    others = [
        forecast.expected(forecast.scenarios(s)) for s in forecast.scores if s not in intent.weights
    ]
    noise = median(map(_seed_noise, similar[:NOISE_TABLES]))
    margin = min(noise, _MOST_OF_THE_RANGE * (max(own.values()) - min(own.values())))

    groups: list[list[str]] = []
    for name in sorted(names, key=lambda name: -own[name]):
        if not groups or own[groups[-1][0]] - own[name] > margin:
            groups.append([])
        groups[-1].append(name)
    return [
        sorted(group, key=lambda name: -fmean(scores[name] for scores in others or [own]))
        for group in groups
    ]


def _seed_noise(solved: SolvedCase) -> float:
    """How much the winner's lead over a typical candidate changes from seed to seed."""
    value = solved.case.intent.value
    best, *rest = (solved.measurements[name].seeds for name in solved.solution.ranking)
    if len(best) < 2:
        return 0.0
    return median(
        stdev(value(a) - value(b) for a, b in zip(best, own, strict=True)) for own in rest
    )


# MERGED What a user must know before acting on a recommendation.

_MEMORISES_BELOW = 0.5
_MOSTLY = 0.5


def warnings(
    table: Table, intent: Intent, first: Prospect, beyond: Mapping[str, str]
) -> Iterator[str]:
    if beyond:
        how = ", ".join(f"{feature} ({side})" for feature, side in beyond.items())
        yield f"This table is unlike the benchmark's in: {how}. Trust its scores and times less."
    if table.target is None and "utility" in intent.weights:
        yield "Utility needs a column to predict. Without --target, it is that of a typical one."
    if table.target is not None and "utility" in intent.weights:
        if table.kinds[table.target] == "date":
            yield "The target is a date, and no benchmark table's is. Trust `utility` less."
        if (gaps := table.frame[table.target].isna().mean()) > _MOSTLY:
            yield f"{gaps:.0%} of the rows lack the target, so `utility` may be far lower."
    if (privacy := first.scores.get("privacy")) and privacy.mean < _MEMORISES_BELOW:
        yield (
            f"{first.name}'s rows will lie close to real ones (privacy {privacy.mean:.2f}). "
            "Do not release them as anonymous."
        )
    if not is_built_in(first.name):
        yield f"{first.name} is not built in. In Python, give `synthesize` an instance of it."
    elif not is_installed(first.name):
        yield str(MissingExtraError(first.name, "synth"))


def notes(table: Table, first: Prospect, forecast_rows: int) -> Iterator[str]:
    if forecast_rows < len(table.frame):
        yield f"The scores are forecast for {forecast_rows:,} of the rows, the times for all."
    yield (
        "The privacy score is evidence that rows were not memorised, and no guarantee. Only "
        f"{' and '.join(PRIVATE)} give one (--require-dp)."
    )
    if first.name in PRIVATE:
        yield (
            "That guarantee needs each column's range or levels to be declared, and does not "
            "cover this advice, which was drawn from the rows."
        )


def expected_seconds(forecast: Forecast, longer: float, wider: float) -> dict[str, float]:
    """For a table with so many times the rows and the columns that the forecast is for.

    A network trains no longer on more rows. The other methods relate each column to every other.
    """
    fit, sample = (forecast.expected(forecast.scenarios(phase)) for phase in ("fit", "sample"))
    return {
        name: fit[name] * (wider if name in NEURAL else longer * wider**2)
        + sample[name] * longer * wider
        for name in forecast.candidates
    }


def exclusions(
    seconds: Mapping[str, float], *, require_dp: bool, time_limit: float | None
) -> dict[str, str]:
    allowed = [name for name in seconds if name in PRIVATE or not require_dp]
    if not allowed:
        raise InputError(f"--require-dp needs a suite with {' or '.join(PRIVATE)} as a candidate.")
    slow = [name for name in allowed if time_limit is not None and seconds[name] > time_limit]
    if slow == allowed:
        fastest = min(allowed, key=seconds.__getitem__)
        raise InputError(
            f"No synthesizer is expected to finish in {time_limit:g} s. The fastest, {fastest}, "
            f"needs about {seconds[fastest]:.2g} s. Raise --time-limit."
        )
    excluded = {name: "not differentially private" for name in seconds if name not in allowed}
    return excluded | dict.fromkeys(slow, "expected to pass the time limit")


def prospects(
    groups: Sequence[Sequence[str]],
    forecast: Forecast,
    intent: Intent,
    seconds: Mapping[str, float],
) -> tuple[Prospect, ...]:
    chances = forecast.chances(intent, [name for group in groups for name in group])

    def expected(scenarios: Floats, name: str) -> Expected:
        own = scenarios[:, forecast.candidates.index(name)]
        low, high = np.quantile(own, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2], method="weibull")
        return Expected(mean=own.mean(), low=low, high=high)

    return tuple(
        Prospect(
            name=name,
            score=expected(forecast.values(intent), name),
            scores={score: expected(forecast.scenarios(score), name) for score in forecast.scores},
            chance_best=chances[name],
            seconds=seconds[name],
            tied_with=None if name == group[0] else group[0],
        )
        for group in groups
        for name in group
    )
