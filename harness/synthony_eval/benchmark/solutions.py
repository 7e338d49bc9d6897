"""The oracle's ranking of a case, and the two references that every run is held against."""

from collections.abc import Mapping, Sequence
from math import dist, sqrt
from statistics import fmean, median

from synthony_eval.benchmark.cases import Measurement, Ranking, Solution, SolvedCase
from synthony_eval.benchmark.intents import Intent
from synthony_eval.benchmark.metrics import pick_regret
from synthony_eval.benchmark.scorer import Metrics, mean_metrics, score_ranking

_STANDARD_ERRORS = 2
_DIGITS = 12  # Sums in another order must not break an exact tie.

_SeedValues = Mapping[str, Sequence[float]]
"""Each candidate's value for an intent, seed by seed."""


def solve(measurements: Mapping[str, Measurement], intent: Intent) -> Solution:
    """Return the oracle's answer for one table's measurements and an intent."""
    return _solve(measurements, _seed_values(measurements, intent), intent)


def _seed_values(measurements: Mapping[str, Measurement], intent: Intent) -> _SeedValues:
    return {name: list(map(intent.value, cells.seeds)) for name, cells in measurements.items()}


def _solve(
    measurements: Mapping[str, Measurement], values: _SeedValues, intent: Intent
) -> Solution:
    # A floor applies to each seed, since a user releases one sample and not the mean of several.
    means = {
        name: fmean(values[name]) if intent.floors else intent.value(measured.scores)
        for name, measured in measurements.items()
    }
    ranking = _rank(measurements, means, intent)
    scores = {name: round(means[name], _DIGITS) for name in ranking}
    # One threshold for all, or a weak but erratic candidate would pass where a steadier one fails.
    noise = median(_noise(values[ranking[0]], values[name]) for name in ranking[1:])
    contenders = [name for name in ranking if scores[ranking[0]] - scores[name] <= noise]
    return Solution(ranking=ranking, scores=scores, contenders=tuple(contenders))


def _rank(
    measurements: Mapping[str, Measurement], means: Mapping[str, float], intent: Intent
) -> Ranking:
    """Rank by the intent's value, then by the other scores, then by the lower cost."""
    first, *more = intent.weights
    if not (more or intent.floors):
        # An intent of one score is ordered by it uncapped, so that luck breaks the ties at the cap.
        means = {name: measured.scores[first] for name, measured in measurements.items()}
    rounded = {name: round(mean, _DIGITS) for name, mean in means.items()}

    def key_with_ties(name: str) -> tuple[float, ...]:
        scores = measurements[name].scores
        others = [min(scores[score], 1.0) for score in scores if score not in intent.weights]
        return rounded[name], round(sum(others), _DIGITS), -measurements[name].cpu_seconds

    has_ties = len(set(rounded.values())) < len(rounded)
    key = key_with_ties if has_ties else rounded.__getitem__
    return tuple(sorted(rounded, key=key, reverse=True))


def _noise(best: Sequence[float], other: Sequence[float]) -> float:
    """Return the gap between two candidates that their seeds alone could produce."""
    # A seed fixes the split for every synthesizer, so the differences are paired.
    gaps = [a - b for a, b in zip(best, other, strict=True)]
    if (n := len(gaps)) < 2:
        return 0.0
    # `statistics.stdev` works in exact fractions, which would be most of the time to solve a case.
    deviation = dist(gaps, [fmean(gaps)] * n) / sqrt(n - 1)
    return _STANDARD_ERRORS * deviation / sqrt(n)


def remeasure(measurements: Mapping[str, Measurement], intent: Intent) -> Metrics | None:
    """Score each seed's order against the other seeds, as if every candidate were run once."""
    if (seeds := len(next(iter(measurements.values())).seeds)) < 2:
        return None
    values, scored = _seed_values(measurements, intent), []
    for seed in range(seeds):
        alone = {name: cells.seed_splits[seed][0] for name, cells in measurements.items()}
        others = {name: cells.seed_splits[seed][1] for name, cells in measurements.items()}
        ranking = _rank(alone, {name: row[seed] for name, row in values.items()}, intent)
        rest = {name: [*row[:seed], *row[seed + 1 :]] for name, row in values.items()}
        scored.append(score_ranking(ranking, _solve(others, rest, intent)))
    return mean_metrics(scored)


def best_fixed(solved: Sequence[SolvedCase]) -> Ranking | None:
    """Return one order for these cases of one intent: by mean rank, then by mean regret."""
    solutions = [example.solution for example in solved]
    if not solutions:
        return None

    def sort_key(name: str) -> tuple[float, float]:
        rank = fmean([solution.ranking.index(name) for solution in solutions])
        return rank, fmean([pick_regret(name, solution) for solution in solutions])

    return tuple(sorted(solutions[0].ranking, key=sort_key))
