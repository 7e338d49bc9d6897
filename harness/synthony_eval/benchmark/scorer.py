"""`--fail-under METRIC=VALUE`: a floor under a metric, for CI."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import isfinite, log2
from statistics import fmean
from typing import Self

from synthony_eval.benchmark.cases import Solution
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.files.documents import Document

# MERGED The one scorer. Every figure about a ranking, anywhere in the package, comes from here.


class Metrics(Document):
    """Of one ranking, or the mean of many. The last three need the oracle's scores."""

    top3_accuracy: float
    spearman: float
    top1_accuracy: float
    ndcg: float
    regret: float | None
    top3_within_noise: float | None
    top1_within_noise: float | None


def is_ranking(names: Sequence[str], candidates: Iterable[str]) -> bool:
    return sorted(names) == sorted(candidates)


def score_ranking(ranking: Sequence[str] | None, solution: Solution) -> Metrics:
    """Anything but a full ranking scores 0, and 1 on regret. It is never padded."""
    gold = solution.ranking
    valid = ranking if ranking and is_ranking(ranking, gold) else ()
    places = [gold.index(name) for name in valid]
    measured = solution.scores is not None

    def finds_a_contender(top: int) -> float | None:
        return float(any(name in solution.contenders for name in valid[:top])) if measured else None

    return Metrics(
        top3_accuracy=float(0 in places[:3]),
        spearman=_spearman(places),
        top1_accuracy=float(0 in places[:1]),
        ndcg=_gain(places, len(gold)) / _gain(range(len(gold)), len(gold)),
        regret=(regret(valid[0], solution) if valid else 1.0) if measured else None,
        top3_within_noise=finds_a_contender(3),
        top1_within_noise=finds_a_contender(1),
    )


def regret(pick: str, solution: Solution) -> float:
    """The share of the range from the best score to the worst that this pick gives up."""
    assert solution.scores is not None
    best, worst = max(solution.scores.values()), min(solution.scores.values())
    return (best - solution.scores[pick]) / (best - worst) if best > worst else 0.0


def _spearman(places: Sequence[int]) -> float:
    n = len(places)
    squares = sum((mine - theirs) ** 2 for mine, theirs in enumerate(places))
    return 1 - 6 * squares / (n**3 - n) if n > 1 else 0.0


def _gain(places: Iterable[int], n: int) -> float:
    return sum((n - place) / log2(position + 2) for position, place in enumerate(places))


def chance(solution: Solution) -> Metrics:
    """The exact expectation for a uniformly random order."""
    gold, n = solution.ranking, len(solution.ranking)
    # Rotations put every candidate in every position once, which is all that most metrics see.
    mean = mean_metrics([score_ranking(gold[i:] + gold[:i], solution) for i in range(n)])
    misses = 1.0
    for position in range(min(3, n)):
        misses *= max(0, n - len(solution.contenders) - position) / (n - position)
    top3 = None if solution.scores is None else 1 - misses
    return mean.model_copy(update={"spearman": 0.0, "top3_within_noise": top3})


def mean_metrics(metrics: Sequence[Metrics]) -> Metrics:
    columns = {name: [getattr(one, name) for one in metrics] for name in Metrics.model_fields}
    means = {name: None if None in column else fmean(column) for name, column in columns.items()}
    return Metrics.model_validate(means)


def closed_gap(regret: float | None, best_fixed_regret: float | None) -> float | None:
    """The share of `best-fixed`'s mean regret that is removed. Undefined where it has none."""
    return 1 - regret / best_fixed_regret if regret is not None and best_fixed_regret else None


def summarise(
    metrics: Sequence[Metrics], best_fixed: Sequence[Metrics | None]
) -> dict[str, float | None]:
    """The `metrics` of a command's output: the means over cases, and the closed gap."""
    if not metrics:
        return dict.fromkeys(METRIC_NAMES)
    mean = mean_metrics(metrics)
    known = [one for one in best_fixed if one]
    baseline = mean_metrics(known).regret if len(known) == len(metrics) else None
    return {**dict(mean), "closed_gap": closed_gap(mean.regret, baseline)}


METRIC_NAMES = (*Metrics.model_fields, "closed_gap")


@dataclass(frozen=True)
class MetricThreshold:
    metric: str
    floor: float

    @classmethod
    def parse(cls, text: str) -> Self:
        metric, _, value = (part.strip() for part in text.partition("="))
        if metric == "regret":
            raise InputError("Lower regret is better, so it has no floor. Gate on closed_gap.")
        if metric not in METRIC_NAMES:
            raise unknown_name("metric", metric, (n for n in METRIC_NAMES if n != "regret"))
        try:
            if isfinite(floor := float(value)):
                return cls(metric, floor)
        except ValueError:
            pass
        raise InputError(f"--fail-under takes METRIC=VALUE, such as {metric}=0.5, not {text!r}.")

    def failure(self, metrics: Mapping[str, float | None]) -> str | None:
        """Why these metrics do not pass, if they do not."""
        value = metrics[self.metric]
        if value is None:
            return f"{self.metric} is undefined, so it does not reach {self.floor:g}"
        # A mean of exactly the floor can round to just below it.
        if value < self.floor - 1e-12:
            return f"{self.metric} is {value:.4g}, under {self.floor:g}"
        return None
