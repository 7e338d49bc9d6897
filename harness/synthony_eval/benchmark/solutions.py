"""The oracle's ranking of a case, and the two references that every run is held against."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import dist, sqrt
from statistics import fmean, median

from synthony_eval.benchmark.cases import Measurement, Ranking, Solution, SolvedCase
from synthony_eval.benchmark.intents import Intent
from synthony_eval.benchmark.metrics import pick_regret
from synthony_eval.benchmark.scorer import Metrics, mean_metrics, score_ranking

_STANDARD_ERRORS = 2
_DIGITS = 12  # Sums in another order must not break an exact tie.


def solve(measurements: Mapping[str, Measurement], intent: Intent) -> Solution:
    """Return the oracle's answer for one table's measurements and an intent."""
    ranking = _rank(measurements, intent)
    scores = {name: round(intent.mean_value(measurements[name].seeds), _DIGITS) for name in ranking}
    best, *rest = ([intent.value(seed) for seed in measurements[name].seeds] for name in ranking)
    # One threshold for all, or a weak but erratic candidate would pass where a steadier one fails.
    noise = median(_noise(best, other) for other in rest)
    contenders = [name for name in ranking if scores[ranking[0]] - scores[name] <= noise]
    return Solution(ranking=ranking, scores=scores, contenders=tuple(contenders))


def _rank(measurements: Mapping[str, Measurement], intent: Intent) -> Ranking:
    merits = {name: _merit(measurements[name], intent) for name in measurements}
    return tuple(sorted(merits, key=lambda name: merits[name], reverse=True))


def _merit(measurement: Measurement, intent: Intent) -> tuple[float, ...]:
    """Return the sort key: the intent's value, then the other scores, then the lower cost."""
    scores = measurement.scores
    first, *more = intent.weights
    # An intent of one score is ordered by it uncapped, so that luck breaks the ties at the cap.
    value = intent.mean_value(measurement.seeds) if more or intent.floors else scores[first]
    others = [min(scores[score], 1.0) for score in scores if score not in intent.weights]
    return round(value, _DIGITS), round(sum(others), _DIGITS), -measurement.cpu_seconds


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
    seeds = range(len(next(iter(measurements.values())).seeds))
    if len(seeds) < 2:
        return None

    def only(chosen: Sequence[int]) -> dict[str, Measurement]:
        return {
            name: replace(measured, seeds=tuple(measured.seeds[seed] for seed in chosen))
            for name, measured in measurements.items()
        }

    def against_the_others(seed: int) -> Metrics:
        others = [other for other in seeds if other != seed]
        return score_ranking(_rank(only([seed]), intent), solve(only(others), intent))

    return mean_metrics([against_the_others(seed) for seed in seeds])


def best_fixed(solved: Sequence[SolvedCase], intent: Intent) -> Ranking | None:
    """Return one order for all tables: by mean rank on the training tables, then by mean regret."""
    solutions = [example.solution for example in solved if example.case.intent == intent]
    if not solutions:
        return None

    def demerit(name: str) -> tuple[float, float]:
        rank = fmean(solution.ranking.index(name) for solution in solutions)
        return rank, fmean(pick_regret(name, solution) for solution in solutions)

    return tuple(sorted(solutions[0].ranking, key=demerit))
