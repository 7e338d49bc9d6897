"""The one scorer: it applies the metrics of `metrics.py` to rankings, and averages and gates them.

Every figure about a ranking, anywhere in the package, comes from here.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isfinite
from statistics import fmean
from typing import TYPE_CHECKING, Self

from pydantic import create_model

from synthony_eval.benchmark.cases import Solution
from synthony_eval.benchmark.metrics import CASE_METRICS, METRICS, RELATIVE_METRICS, CaseMetric
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.files.documents import Document

_ROUNDING = 1e-12

if TYPE_CHECKING:

    class _MetricFields(Document):
        def __getattr__(self, name: str) -> float | None: ...

else:
    _MetricFields = create_model(
        "_MetricFields", __base__=Document, **dict.fromkeys(CASE_METRICS, (float | None, None))
    )


class Metrics(_MetricFields):
    """The metrics of one ranking, or their means over many. Each case metric is an attribute.

    A metric that needs the oracle's scores is `None` without them.
    """

    def value(self, name: str) -> float:
        """Return a metric that is known to be defined."""
        value: float | None = getattr(self, name)
        assert value is not None
        return value


def score_ranking(ranking: Sequence[str] | None, solution: Solution) -> Metrics:
    """Score a ranking. Anything but a full ranking is invalid: it is never padded."""
    if not ranking or sorted(ranking) != sorted(solution.ranking):
        return _evaluate(solution, lambda metric: metric.invalid)
    order = tuple(ranking)
    return _evaluate(solution, lambda metric: metric.score(order, solution))


def chance(solution: Solution) -> Metrics:
    """Return the exact expectation of each metric for a uniformly random order."""
    gold = solution.ranking
    rotations = [gold[start:] + gold[:start] for start in range(len(gold))]

    def expectation(metric: CaseMetric) -> float:
        if metric.chance:
            return metric.chance(solution)
        return fmean([metric.score(order, solution) for order in rotations])

    return _evaluate(solution, expectation)


def _evaluate(solution: Solution, value_of: Callable[[CaseMetric], float]) -> Metrics:
    defined = (m for m in CASE_METRICS.values() if solution.scores or not m.needs_scores)
    return Metrics.model_validate({metric.name: value_of(metric) for metric in defined})


def mean_metrics(cases: Sequence[Metrics]) -> Metrics:
    """Return the mean of each metric, or `None` for one that any case lacks."""
    columns = {name: [getattr(case, name) for case in cases] for name in CASE_METRICS}
    means = {name: None if None in column else fmean(column) for name, column in columns.items()}
    return Metrics.model_validate(means)


def summarise(
    cases: Sequence[Metrics], best_fixed: Sequence[Metrics | None]
) -> dict[str, float | None]:
    """Return every metric over some cases, as the `metrics` of a command's JSON.

    `best_fixed` holds that baseline's metrics on the same cases, for the relative metrics.
    """
    if not cases:
        return dict.fromkeys(METRICS)
    means = dict(mean_metrics(cases))
    baseline = dict(mean_metrics([case or Metrics() for case in best_fixed]))
    for name, metric in RELATIVE_METRICS.items():
        means[name] = metric.of(means[metric.loss.name], baseline[metric.loss.name])
    return means


@dataclass(frozen=True)
class MetricThreshold:
    """A floor under a metric, as `--fail-under METRIC=VALUE` sets it."""

    metric: str
    floor: float

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `METRIC=VALUE`."""
        name, _, value = (part.strip() for part in text.partition("="))
        if name not in METRICS:
            gated = [metric.name for metric in METRICS.values() if not metric.lower_is_better]
            raise unknown_name("metric", name, gated)
        if METRICS[name].lower_is_better:
            shares = [share.name for share in RELATIVE_METRICS.values() if share.loss.name == name]
            way_out = f" Gate on {shares[0]}." if shares else ""
            raise InputError(f"Lower {name} is better, so it has no floor.{way_out}")
        with suppress(ValueError):
            if isfinite(floor := float(value)):
                return cls(name, floor)
        raise InputError(f"--fail-under takes METRIC=VALUE, such as {name}=0.5, not {text!r}.")

    def failure(self, metrics: Mapping[str, float | None]) -> str | None:
        """Return why these metrics do not pass, or `None` if they do."""
        value = metrics[self.metric]
        if value is None:
            return f"{self.metric} is undefined, so it does not reach {self.floor:g}"
        # A mean of exactly the floor can round to just below it.
        if value < self.floor - _ROUNDING:
            return f"{self.metric} is {value:.4g}, under {self.floor:g}"
        return None
