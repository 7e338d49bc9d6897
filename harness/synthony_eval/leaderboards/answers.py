"""A run's answers as arrays: their metrics with 95% intervals, and their swapped pair regret."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from math import fsum, isnan
from operator import attrgetter
from typing import Literal, Self, get_args

import numpy as np

from synthony_eval.benchmark.metrics import CASE_METRICS, METRICS, RELATIVE_METRICS, pair_regret
from synthony_eval.benchmark.scorer import Metrics
from synthony_eval.benchmark.statistics import (
    FamilyTotals,
    Interval,
    Values,
    difference_bounds,
    mean_bounds,
)
from synthony_eval.errors import unknown_name
from synthony_eval.leaderboards.figures import extent
from synthony_eval.runs.records import CaseResult
from synthony_eval.synthesis.tables.profiles import Dimension

By = Literal["intent", "stress"]

_UNSTRESSED = "none"
_BATCH = 16


@dataclass(eq=False)
class Answers:
    """Finished cases, with an array of each metric. An undefined value is NaN."""

    results: Sequence[CaseResult]
    values: Mapping[str, Values]
    baseline: Mapping[str, Values]
    """The losses of `best-fixed` on the same cases, of which the relative metrics are shares."""
    swapped: Values
    """Each case's pair regret with the answers that were given for other tables."""
    exact: Sequence[str] = ()
    """The metrics that would be the same on any other tables, and so have no uncertainty."""

    def __post_init__(self) -> None:
        self.families = [result.family for result in self.results]
        self.regrets = self.values[pair_regret.name]
        means = {name: _mean(column) for name, column in self.values.items()}
        for name, share in RELATIVE_METRICS.items():
            means[name] = share.of(means[share.loss.name], _mean(self.baseline[share.loss.name]))
        # A metric that is undefined on any of the cases is `None`.
        self.means = {name: means[name] for name in METRICS}
        self.regret = means[pair_regret.name]

    @classmethod
    def of(
        cls,
        results: Iterable[CaseResult],
        exact: Sequence[str] = (),
        reference: Callable[[CaseResult], Metrics | None] | None = None,
    ) -> Self:
        """Return the results that have metrics: their own, or those that `reference` gives them."""
        scored = [(r, own) for r in results if (own := reference(r) if reference else r.metrics)]
        kept, values = [result for result, _ in scored], _columns(own for _, own in scored)
        swapped = np.full(len(kept), np.nan) if reference else _swapped_regrets(kept)
        fixed = _columns(result.best_fixed for result in kept)
        losses = {share.loss.name: fixed[share.loss.name] for share in RELATIVE_METRICS.values()}
        return cls(kept, values, losses, swapped, exact)

    def __len__(self) -> int:
        return len(self.results)

    def where(self, keep: Callable[[CaseResult], bool]) -> Self:
        """Return the answers that pass a test."""
        return self.take([place for place, result in enumerate(self.results) if keep(result)])

    def take(self, places: Sequence[int]) -> Self:
        """Return the answers at these places."""
        index = np.array(places, dtype=int)
        return replace(
            self,
            results=[self.results[place] for place in places],
            values={name: column[index] for name, column in self.values.items()},
            baseline={name: column[index] for name, column in self.baseline.items()},
            swapped=self.swapped[index],
        )

    def by(self, by: By) -> dict[str, Self]:
        """Return the answers of each intent or stress. A table counts under all its stresses."""
        stresses = (*get_args(Dimension), _UNSTRESSED) if by == "stress" else ()
        groups = defaultdict[str, list[int]](list, {name: [] for name in stresses})
        for place, result in enumerate(self.results):
            for name in (result.stresses or [_UNSTRESSED]) if stresses else [result.intent]:
                groups[name].append(place)
        return {name: self.take(places) for name, places in groups.items() if places}

    @cached_property
    def cases(self) -> Mapping[str, Sequence[CaseResult]]:
        """The repeats of each case, by its id."""
        return {case: list(own) for case, own in groupby(self.results, attrgetter("case"))}

    @cached_property
    def tables(self) -> int:
        return len({result.table for result in self.results})

    @property
    def extent(self) -> str:
        """The number of tables and of their families, in words."""
        return extent(self.tables, len(set(self.families)))

    @property
    def swapped_pair_regret(self) -> float | None:
        """The pair regret when each case gets the answers that were given for other tables.

        It is the run's own pair regret plus the mean change on the cases that have such tables, so
        an agent that ignores the table scores the same both ways on any sample. It is a diagnostic
        and never a rank, since bad answers for other tables would raise the difference.
        """
        changes = self.swapped - self.regrets
        own, change = self.regret, _mean(changes[~np.isnan(changes)])
        if own is None or change is None:
            return None
        return min(max(own + round(change, 12), 0.0), 1.0)


def intervals_of(many: Sequence[Answers]) -> dict[Answers, dict[str, Interval | None]]:
    """Return every metric of each, with its interval. One that is undefined is `None`.

    Those on the same cases are worked out together, which is several times as fast.
    """
    alike = defaultdict(list)
    for answers in filter(len, many):
        alike[tuple(answers.families), *map(bytes, answers.baseline.values())].append(answers)
    intervals = {answers: dict.fromkeys(METRICS) for answers in many}
    for group in alike.values():
        for batch in (group[start : start + _BATCH] for start in range(0, len(group), _BATCH)):
            for name, bounds in _bounds(batch).items():
                for answers, (low, high) in zip(batch, np.transpose(bounds).tolist(), strict=True):
                    if (value := answers.means[name]) is not None:
                        ends = (value, value) if name in answers.exact else (low, high)
                        intervals[answers][name] = Interval.between(value, *ends)
    return intervals


def _bounds(batch: Sequence[Answers]) -> dict[str, tuple[Values, Values]]:
    """Return each metric's lows and highs, for runs with the same families and baseline."""
    places = np.unique(batch[0].families, return_inverse=True)[1]
    sizes, totals, bounds = np.bincount(places).astype(float), {}, {}
    for name, metric in CASE_METRICS.items():
        totals[name] = np.array([np.bincount(places, own.values[name]) for own in batch], float)
        bounds[name] = mean_bounds(FamilyTotals(totals[name], sizes), metric.scale)
    for name, share in RELATIVE_METRICS.items():
        baseline = np.bincount(places, batch[0].baseline[share.loss.name]).astype(float)
        removed = FamilyTotals(baseline - totals[share.loss.name], sizes)
        with np.errstate(divide="ignore", invalid="ignore"):
            low, high = difference_bounds(removed, share.loss.scale, baseline)
        bounds[name] = low, np.minimum(high, 1.0)
    return bounds


def check_breakdown(by: By | None) -> None:
    """Raise an `InputError` unless `by` is a breakdown or `None`."""
    if by not in (None, *get_args(By)):
        raise unknown_name("breakdown", str(by), get_args(By))


def _columns(cases: Iterable[Metrics | None]) -> dict[str, Values]:
    read, unknown = attrgetter(*CASE_METRICS), Metrics()
    rows = np.array([read(case or unknown) for case in cases], dtype=float)
    return dict(zip(CASE_METRICS, rows.reshape(-1, len(CASE_METRICS)).T, strict=True))


def _mean(column: Values) -> float | None:
    total = fsum(column.tolist())
    return None if isnan(total) or not len(column) else total / len(column)


def _swapped_regrets(results: Sequence[CaseResult]) -> Values:
    """Return each case's mean pair regret with the other families' answers, or NaN if it has none.

    Those answers share its intent and repeat, and its fold, since each fold learned its own order.
    """
    groups = defaultdict(list)
    for place, result in enumerate(results):
        if result.fold is not None:
            candidates = tuple(sorted(result.shown))
            groups[result.fold, result.intent, result.repeat, candidates].append(place)
    swapped = np.full(len(results), np.nan)
    for (*_, candidates), places in groups.items():
        members = [results[place] for place in places]
        scores = np.array([[*map((r.oracle.scores or {}).get, candidates)] for r in members])
        ranks = np.array([[*map((r.ranking or r.shown).index, candidates)] for r in members])
        # Both hold a value for each ordered pair: the first ranked above the second.
        is_above = (ranks[:, :, None] < ranks[:, None, :]).reshape(len(members), -1)
        costs = np.maximum(scores[:, None, :] - scores[:, :, None], 0).reshape(len(members), -1)
        families = np.array([result.family for result in members])
        is_other = families[:, None] != families
        with np.errstate(invalid="ignore"):
            # The pair regret of each answer (a row) on each case (a column).
            regrets = np.nan_to_num(is_above @ costs.T / costs.sum(axis=1))
            regrets[[result.status != "ranked" for result in members]] = pair_regret.invalid
            swapped[places] = (regrets * is_other).sum(axis=0) / is_other.sum(axis=0)
    return swapped
