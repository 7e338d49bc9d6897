"""Each candidate's forecast for a user's table: ranges, ties, times and warnings."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, median, stdev
from typing import Any

import numpy as np

from synthony_eval.agents.gaussian_process import Floats
from synthony_eval.agents.learned import Forecast
from synthony_eval.benchmark.cases import SolvedCase
from synthony_eval.benchmark.intents import Intent
from synthony_eval.errors import InputError, MissingExtraError
from synthony_eval.files.documents import Document
from synthony_eval.synthesis.protection.people import MIN_TABLE_PEOPLE, People
from synthony_eval.synthesis.scores.definitions import Score
from synthony_eval.synthesis.synthesizers.methods import NEURAL, PRIVATE, is_built_in, is_installed
from synthony_eval.synthesis.tables.table import Table

COVERAGE = 0.8
"""The share of tables whose true score a forecast range should hold."""

_MEMORISES_BELOW = 0.5
_MOST_MISSING_TARGETS = 0.5
_NOISE_TABLES = 10
_WIDEST_TIE = 0.1  # As a share of the gap between the best candidate and the worst.


class ScoreForecast(Document):
    """An expected score, and the range that holds the truth for about four tables in five."""

    mean: float
    low: float
    high: float


class CandidateForecast(Document):
    """What to expect of one candidate on the user's table."""

    name: str
    score: ScoreForecast
    """The intent's score."""
    scores: dict[Score, ScoreForecast]
    chance_best: float
    seconds: float
    """The CPU time to fit the whole table and draw as many rows, at the benchmark's speed."""
    tied_with: str | None
    """The first of the candidates that it ties with, if that is another."""


def candidate_forecasts(
    groups: Sequence[Sequence[str]],
    forecast: Forecast,
    intent: Intent,
    seconds: Mapping[str, float],
) -> tuple[CandidateForecast, ...]:
    """Return each candidate's forecast, in the order of `groups`, each of which is a tie."""
    chances = forecast.chances(intent, [name for group in groups for name in group])

    def summary(scenarios: Floats, name: str) -> ScoreForecast:
        values = scenarios[:, forecast.candidates.index(name)]
        low, high = np.quantile(values, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2], method="weibull")
        return ScoreForecast(mean=values.mean(), low=low, high=high)

    return tuple(
        CandidateForecast(
            name=name,
            score=summary(forecast.values(intent), name),
            scores={score: summary(forecast.scenarios(score), name) for score in forecast.scores},
            chance_best=chances[name],
            seconds=seconds[name],
            tied_with=None if name == group[0] else group[0],
        )
        for group in groups
        for name in group
    )


def tied_groups(
    names: Sequence[str], forecast: Forecast, intent: Intent, similar: Sequence[SolvedCase]
) -> list[list[str]]:
    """Group the candidates that tie on the intent, best first, and order each by the other scores.

    By `privacy` alone the best synthesizer is the one that learned least, and by `utility` alone
    the one that copies most, often by a margin that the next seed would reverse. So a gap counts
    only if it passes the seed noise on the most `similar` tables.
    """
    values = forecast.expected(forecast.values(intent))
    other_scores = [
        forecast.expected(forecast.scenarios(score))
        for score in forecast.scores
        if score not in intent.weights
    ]
    noise = median(map(_seed_noise, similar[:_NOISE_TABLES]))
    margin = min(noise, _WIDEST_TIE * (max(values.values()) - min(values.values())))

    groups: list[list[str]] = []
    for name in sorted(names, key=lambda name: -values[name]):
        if not groups or values[groups[-1][0]] - values[name] > margin:
            groups.append([])
        groups[-1].append(name)
    return [
        sorted(group, key=lambda name: -fmean(scores[name] for scores in other_scores or [values]))
        for group in groups
    ]


def _seed_noise(solved: SolvedCase) -> float:
    """Return how much the winner's lead over a typical candidate changes from seed to seed."""
    value = solved.case.intent.value
    best, *rest = (solved.measurements[name].seeds for name in solved.solution.ranking)
    if len(best) < 2:
        return 0.0
    return median(
        stdev(value(a) - value(b) for a, b in zip(best, other, strict=True)) for other in rest
    )


def expected_seconds(forecast: Forecast, longer: float, wider: float) -> dict[str, float]:
    """Return each candidate's time on a table with so many times the forecast's rows and columns.

    A network trains no longer on more rows. The other methods relate each column to every other.
    """
    fit, sample = (forecast.expected(forecast.scenarios(phase)) for phase in ("fit", "sample"))
    return {
        name: fit[name] * (wider if name in NEURAL else longer * wider**2)
        + sample[name] * longer * wider
        for name in forecast.candidates
    }


def without_dp(candidates: Sequence[str]) -> dict[str, str]:
    """Return the candidates that give no differential privacy, each with that as its reason.

    Raises:
        InputError: That would rule out every candidate.
    """
    if not any(name in PRIVATE for name in candidates):
        raise InputError(f"--require-dp needs a suite with {' or '.join(PRIVATE)} as a candidate.")
    return {name: "not differentially private" for name in candidates if name not in PRIVATE}


def too_slow(
    candidates: Sequence[str], seconds: Mapping[str, float], limit: float
) -> dict[str, str]:
    """Return the candidates that are expected to pass a time limit, each with that as its reason.

    Raises:
        InputError: That would rule out every candidate.
    """
    fastest = min(candidates, key=seconds.__getitem__)
    if seconds[fastest] > limit:
        raise InputError(
            f"No synthesizer is expected to finish in {limit:g} s. The fastest, {fastest}, "
            f"needs about {seconds[fastest]:.2g} s. Raise --time-limit."
        )
    return {name: "expected to pass the time limit" for name in candidates if seconds[name] > limit}


def warnings_for(
    table: Table,
    people: People,
    intent: Intent,
    first: CandidateForecast,
    unusual: Mapping[str, str],
) -> Iterator[str]:
    """Yield what the user must know before acting on the first pick."""
    if unusual:
        how = ", ".join(f"{feature} ({side})" for feature, side in unusual.items())
        yield f"This table is unlike the benchmark's in: {how}. Trust its scores and times less."
    for score, floor in intent.floors.items():
        if (expected := first.scores[score]).low < floor:
            yield (
                f"{first.name} may miss your floor of {floor:g} on {score}: expect "
                f"{expected.low:.2f} to {expected.high:.2f}. Check the release with `assess`."
            )
    needs_target = "utility" in intent.weights | intent.floors
    if table.target is None and needs_target:
        yield "Utility needs a column to predict. Without --target, it is that of a typical one."
    if table.target is not None and needs_target:
        if table.kinds[table.target] == "date":
            yield "The target is a date, and no benchmark table's is. Trust `utility` less."
        if (gaps := table.frame[table.target].isna().mean()) > _MOST_MISSING_TARGETS:
            yield f"{gaps:.0%} of the rows lack the target, so `utility` may be far lower."
    if (privacy := first.scores.get("privacy")) and privacy.mean < _MEMORISES_BELOW:
        yield (
            f"{first.name}'s raw rows lie close to real ones (privacy {privacy.mean:.2f}). "
            "Protection thins those, so expect lower scores than these."
        )
    if people.count < MIN_TABLE_PEOPLE:
        yield f"The table has only {people.count} people, who are too few to protect."
    if not is_built_in(first.name):
        yield f"{first.name} is not built in. In Python, give `synthesize` an instance of it."
    elif not is_installed(first.name):
        yield str(MissingExtraError(first.name, "synth"))


def notes_for(
    table: Table, intent: Intent, first: CandidateForecast, forecast_rows: int
) -> Iterator[str]:
    """Yield the limits of the advice that are no cause for alarm."""
    if forecast_rows < len(table.frame):
        yield f"The scores are forecast for {forecast_rows:,} of the rows, the times for all."
    yield (
        "The privacy score is evidence that rows were not memorised, and no guarantee. Only "
        f"{' and '.join(PRIVATE)} give one (--require-dp)."
    )
    if "privacy" in intent.weights | intent.floors and first.name not in ("CART", *PRIVATE):
        yield "Protection raises CART's privacy well above its forecast. Try --method CART too."
    if first.name in PRIVATE:
        yield (
            "That guarantee needs each column's range or levels to be declared: the command first "
            "writes a template for them. It does not cover this advice, which used the rows."
        )


def synthesize_arguments(method: str, people: People) -> dict[str, Any]:
    """Return the arguments with which `synthesize` makes a protected release by this method."""
    if method in PRIVATE:
        # The table's size is private too, so only its first digit is kept.
        return {"method": method, "rows": int(float(f"{len(people.codes):.1g}"))}
    if not is_built_in(method) or people.count < MIN_TABLE_PEOPLE:
        return {}
    # The last possible key has the fewest people, and so protects the most.
    person = {"person": people.possible_keys[-1]} if people.possible_keys else {}
    return {"method": method, **person}
