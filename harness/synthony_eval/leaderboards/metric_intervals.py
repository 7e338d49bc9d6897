"""Every metric with its 95% interval, over all of a run's cases or broken down into groups."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import numpy as np

from synthony_eval.benchmark.metrics import CASE_METRICS, METRICS, RELATIVE_METRICS
from synthony_eval.benchmark.scorer import Metrics, summarise
from synthony_eval.benchmark.statistics import Interval, Values, mean_interval, ratio_interval
from synthony_eval.runs.records import CaseResult
from synthony_eval.tables.profiles import Dimension

By = Literal["intent", "stress"]

_UNSTRESSED = "none"


@dataclass(frozen=True)
class ScoredCase:
    """A case, and the metrics of one ranking of it."""

    result: CaseResult
    metrics: Metrics


@dataclass(frozen=True)
class MetricIntervals:
    """Every metric over some cases. One that is undefined on them is `None`."""

    tables: int
    cases: int
    metrics: Mapping[str, Interval | None]

    def exact(self, names: Iterable[str]) -> Self:
        """Return a copy with no uncertainty in the named metrics, which no table could change."""
        values = {name: interval.value for name in names if (interval := self.metrics[name])}
        points = {name: Interval(value, value, value) for name, value in values.items()}
        return replace(self, metrics={**self.metrics, **points})


def metric_intervals(scored: Sequence[ScoredCase]) -> MetricIntervals:
    """Return every metric over these cases, with its interval."""
    tables = [case.result.table for case in scored]
    agent, best_fixed = [case.metrics for case in scored], [c.result.best_fixed for c in scored]
    means = summarise(agent, best_fixed)

    def column(name: str, cases: Iterable[Metrics | None]) -> Values:
        return by_table(tables, [getattr(case, name) for case in cases])

    def interval(name: str) -> Interval | None:
        if (value := means[name]) is None:
            return None
        if metric := CASE_METRICS.get(name):
            return replace(mean_interval(column(name, agent), metric.scale), value=value)
        loss = RELATIVE_METRICS[name].loss
        kept = ratio_interval(column(loss.name, agent), column(loss.name, best_fixed), loss.scale)
        return Interval(value, None if kept.high is None else 1 - kept.high, 1 - (kept.low or 0))

    intervals = {name: interval(name) for name in METRICS}
    return MetricIntervals(len(set(tables)), len(scored), intervals)


def breakdown(scored: Sequence[ScoredCase], by: By) -> dict[str, MetricIntervals]:
    """Return the metrics of each intent or stress. A table counts under each of its stresses."""
    groups: dict[str, list[ScoredCase]] = defaultdict(list)
    if by == "stress":
        groups.update({stress: [] for stress in (*get_args(Dimension), _UNSTRESSED)})
    for case in scored:
        stresses = case.result.stresses or (_UNSTRESSED,)
        for group in (case.result.intent,) if by == "intent" else stresses:
            groups[group].append(case)
    return {group: metric_intervals(members) for group, members in groups.items() if members}


def by_table(tables: Sequence[str], values: Sequence[float]) -> Values:
    """Return each table's mean, in the order of the names, weighted to keep the overall mean."""
    names, places = np.unique(tables, return_inverse=True)
    return np.asarray(np.bincount(places, values) * len(names) / len(values), dtype=np.float64)
