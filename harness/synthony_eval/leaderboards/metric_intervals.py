"""From scored cases to every metric with its interval, whole and broken down."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import numpy as np

from synthony_eval.benchmark.scorer import Metrics, summarise
from synthony_eval.benchmark.statistics import (
    SHARE,
    Interval,
    Values,
    mean_interval,
    ratio_interval,
)
from synthony_eval.leaderboards.metric_labels import METRICS
from synthony_eval.runs.records import CaseResult
from synthony_eval.tables.profiles import Dimension

By = Literal["intent", "stress"]

UNSTRESSED = "none"


@dataclass(frozen=True)
class ScoredCase:
    """A case, and the metrics of one ranking of it."""

    result: CaseResult
    metrics: Metrics


@dataclass(frozen=True)
class Figures:
    """Every metric over some cases. One that is undefined there is `None`."""

    tables: int
    cases: int
    metrics: Mapping[str, Interval | None]

    def exact(self, names: Iterable[str]) -> Self:
        """With no interval around the metrics that are the same on any table, by definition."""
        known = {name: e.value for name in names if (e := self.metrics[name])}
        points = {name: Interval(value, value, value) for name, value in known.items()}
        return replace(self, metrics={**self.metrics, **points})


def by_table(tables: Sequence[str], values: Sequence[float]) -> Values:
    """Each table's mean, in the order of the names, weighted so that the mean of all is kept."""
    names, places = np.unique(tables, return_inverse=True)
    return np.asarray(np.bincount(places, values) * len(names) / len(values), dtype=np.float64)


def figures(scored: Sequence[ScoredCase]) -> Figures:
    tables = [one.result.table for one in scored]
    best_fixed = [one.result.best_fixed for one in scored]
    means = summarise([one.metrics for one in scored], best_fixed)

    def column(name: str, metrics: Iterable[Metrics | None]) -> Values:
        return by_table(tables, [getattr(one, name) for one in metrics])

    def estimate(name: str) -> Interval | None:
        if (value := means[name]) is None:
            return None
        own = (one.metrics for one in scored)
        if scale := METRICS[name].scale:
            return replace(mean_interval(column(name, own), scale), value=value)
        kept = ratio_interval(column("regret", own), column("regret", best_fixed), SHARE)
        return Interval(value, None if kept.high is None else 1 - kept.high, 1 - (kept.low or 0))

    return Figures(len(set(tables)), len(scored), {name: estimate(name) for name in METRICS})


def breakdown(scored: Sequence[ScoredCase], by: By) -> dict[str, Figures]:
    """A table with several stresses counts under each."""
    groups: dict[str, list[ScoredCase]] = defaultdict(list)
    if by == "stress":
        groups.update({stress: [] for stress in (*get_args(Dimension), UNSTRESSED)})
    for one in scored:
        stresses = one.result.stresses or (UNSTRESSED,)
        for group in (one.result.intent,) if by == "intent" else stresses:
            groups[group].append(one)
    return {group: figures(members) for group, members in groups.items() if members}
