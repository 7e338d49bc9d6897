"""Paired tests between many runs or two, each pair on the cases that both answered."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np

from synthony_eval.benchmark import statistics
from synthony_eval.benchmark.metrics import (
    CASE_METRICS,
    METRICS,
    RELATIVE_METRICS,
    SECONDARY,
    CaseMetric,
    Metric,
    pair_regret,
    skill,
)
from synthony_eval.benchmark.statistics import ALPHA, FamilyTotals, Interval, PairedTest, Values
from synthony_eval.leaderboards.answers import Answers, By
from synthony_eval.leaderboards.losses import Losses, is_invalid
from synthony_eval.runs.records import CaseResult

_Key = TypeVar("_Key", bound=Hashable)


@dataclass(frozen=True, slots=True)
class Contrast:
    """One run's mean of a metric minus another's, with the test of that difference."""

    metric: Metric
    difference: float
    adjusted_p_value: float

    @property
    def verdict(self) -> Literal["better", "worse", "not separated"]:
        if self.adjusted_p_value > ALPHA:
            return "not separated"
        return "better" if self.metric.is_gain(self.difference) else "worse"

    def as_dict(self) -> dict[str, object]:
        return {key: getattr(self, key) for key in ("difference", "adjusted_p_value", "verdict")}


class CaseGrid:
    """Lines up the answers of runs by case, whatever their repeats and however far each got."""

    def __init__(self, cases: Sequence[CaseResult]) -> None:
        self._places = {case.case: place for place, case in enumerate(cases)}
        self._families = np.unique([case.family for case in cases], return_inverse=True)[1]
        self._positions: dict[Answers, np.ndarray] = {}

    def mean_by_case(self, answers: Answers, column: Values) -> Values:
        """Return each case's mean of one value for each answer, and NaN for a case with none."""
        if answers not in self._positions:
            places = [self._places[result.case] for result in answers.results]
            self._positions[answers] = np.array(places, dtype=int)
        positions, size = self._positions[answers], len(self._places)
        with np.errstate(invalid="ignore"):
            return np.bincount(positions, column, size) / np.bincount(positions, minlength=size)

    def test(
        self, ours: Answers, theirs: Answers, metric: CaseMetric = pair_regret
    ) -> PairedTest | None:
        """Return the test of our mean minus theirs, or `None` if they share no case."""
        a, b = (self.mean_by_case(of, of.values[metric.name]) for of in (theirs, ours))
        if not (shared := ~np.isnan(b - a)).any():
            return None
        families, a, b = (column[shared].tolist() for column in (self._families, a, b))
        return statistics.paired_test(families, a, b, metric.scale)

    def contrasts(self, tests: Mapping[_Key, tuple[Answers, Answers, str]]) -> dict[_Key, Contrast]:
        """Test each first run minus its second on the named metric, with all adjusted together.

        A pair that shares no case is left out.
        """
        needed = {(answers, name) for *pair, name in tests.values() for answers in pair}
        by_case = {(a, name): self.mean_by_case(a, a.values[name]) for a, name in needed}
        differences, sums = {}, []
        for key, (ours, theirs, name) in tests.items():
            gaps = by_case[ours, name] - by_case[theirs, name]
            if (shared := ~np.isnan(gaps)).any():
                # Tests that are adjusted together share their flips, so each has every family.
                sums.append(np.bincount(self._families, np.where(shared, gaps, 0.0)).astype(float))
                differences[key] = CASE_METRICS[name], float(sums[-1].sum() / shared.sum())
        adjusted = zip(differences.items(), statistics.p_values(sums), strict=True)
        return {key: Contrast(*difference, p) for (key, difference), p in adjusted}


@dataclass(frozen=True)
class Difference:
    """One metric of both runs, with the interval and the test of B minus A."""

    metric: Metric
    a: float
    b: float
    estimate: Interval
    """It holds 0 exactly when the test, adjusted where it is, does not separate the runs."""
    p_value: float
    adjusted_p_value: float | None
    """Only a difference that has one gets a verdict."""

    @property
    def better(self) -> Literal["a", "b", None]:
        if self.adjusted_p_value is None or self.adjusted_p_value > ALPHA:
            return None
        return "b" if self.metric.is_gain(self.estimate.value) else "a"

    def as_dict(self) -> dict[str, Any]:
        verdict = {"adjusted_p_value": self.adjusted_p_value, "better": self.better}
        return {
            "a": self.a,
            "b": self.b,
            "difference": self.estimate.value,
            "interval": [self.estimate.low, self.estimate.high],
            "p_value": self.p_value,
            **({} if self.adjusted_p_value is None else verdict),
        }


class Pairing:
    """The answers of runs A and B on their shared cases. Each case counts once."""

    def __init__(self, a: Answers, b: Answers) -> None:
        self.a = a.where(lambda result: result.case in b.cases)
        self.b = b.where(lambda result: result.case in a.cases)
        self.cases = [repeats[0] for repeats in self.a.cases.values()]
        self.families = len(set(self.a.families))
        self._grid = CaseGrid(self.cases)

    def by_case(self, name: str) -> list[Values]:
        """Return each case's mean of one metric, for A and for B."""
        return [self._grid.mean_by_case(of, of.values[name]) for of in (self.a, self.b)]

    def test(self, metric: CaseMetric = pair_regret) -> PairedTest:
        """Return the test of B minus A."""
        test = self._grid.test(self.b, self.a, metric)
        assert test
        return test

    def differences(self) -> dict[str, Difference]:
        """Return the difference in each metric that is defined. The headline ones have verdicts."""
        tests = self._grid.contrasts({name: (self.b, self.a, name) for name in SECONDARY})
        adjusted = {name: test.adjusted_p_value for name, test in tests.items()}
        adjusted |= {pair_regret.name: 0.0, skill.name: 0.0}
        found = {name: self._difference(name, adjusted.get(name)) for name in METRICS}
        return {name: difference for name, difference in found.items() if difference}

    def groups(self, by: By) -> Iterator[tuple[str, "Pairing", Difference]]:
        """Yield each intent or stress, with its pair regret. Their tests are adjusted together."""
        a, b = self.a.by(by), self.b.by(by)
        tests = self._grid.contrasts({n: (b[n], a[n], pair_regret.name) for n in a if n in b})
        for name, test in tests.items():
            part = Pairing(a[name], b[name])
            if difference := part._difference(pair_regret.name, test.adjusted_p_value):
                yield name, part, difference

    def _difference(self, name: str, adjusted_p_value: float | None) -> Difference | None:
        """Return the difference in a metric. A verdict is never bolder than the metric's own test.

        A relative metric has the test of its loss, with the figures as shares of `best-fixed`'s.
        """
        metric = RELATIVE_METRICS[name].loss if name in RELATIVE_METRICS else CASE_METRICS[name]
        a, b = (float(values.mean()) for values in self.by_case(metric.name))
        test = self.test(metric)
        if name in RELATIVE_METRICS:
            fixed = self._grid.mean_by_case(self.a, self.a.baseline[metric.name])
            if not (unit := float(fixed.mean())) > 0:
                return None
            units = FamilyTotals.of([case.family for case in self.cases], fixed.tolist()).sums
            gains = replace(test.gaps, sums=0 - test.gaps.sums)
            a, b = 1 - a / unit, 1 - b / unit
            estimate = statistics.difference_interval(gains, metric.scale, units)
        else:
            estimate = test.interval
        if adjusted_p_value is not None:
            adjusted_p_value = max(adjusted_p_value, test.p_value)
            estimate = estimate.agreeing_with(adjusted_p_value)
        return Difference(METRICS[name], a, b, estimate, test.p_value, adjusted_p_value)

    @cached_property
    def losses(self) -> Losses:
        """The change that is due to other rankings, where both runs have a valid one."""
        a, b = (of.where(lambda result: not is_invalid(result)).cases for of in (self.a, self.b))
        both = [case for case in a if case in b]
        change = Losses([b[case] for case in both], len(self.cases))
        change -= Losses([a[case] for case in both], len(self.cases))
        return change
