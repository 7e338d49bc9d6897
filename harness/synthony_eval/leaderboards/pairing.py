"""Two runs' answers on the cases that both finished, and how B differs from A on them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

from synthony_eval.benchmark.metrics import (
    CASE_METRICS,
    METRICS,
    RELATIVE_METRICS,
    SECONDARY,
    CaseMetric,
    Metric,
    RelativeMetric,
    pair_regret,
    skill,
)
from synthony_eval.benchmark.statistics import (
    ALPHA,
    FamilyTotals,
    Interval,
    PairedTest,
    Values,
    difference_interval,
)
from synthony_eval.leaderboards.answers import Answers, By, only
from synthony_eval.leaderboards.contrasts import CaseGrid
from synthony_eval.leaderboards.losses import Losses, is_echo, is_invalid

Side = Literal["a", "b"]


@dataclass(frozen=True)
class Difference:
    """One metric of both runs, with the interval and the test of B minus A."""

    metric: Metric
    a: float
    b: float
    estimate: Interval
    """It holds 0 exactly when the test, adjusted where it is, does not separate the runs."""
    p_value: float
    adjusted_p_value: float | None = None
    """Only a difference that has one gets a verdict."""

    @property
    def better(self) -> Side | None:
        if self.adjusted_p_value is None or self.adjusted_p_value > ALPHA:
            return None
        return "b" if self.metric.is_gain(self.estimate.value) else "a"

    def with_verdict(self, adjusted_p_value: float = 0.0) -> Self:
        """Return the difference with a verdict, which is never bolder than its own test."""
        p = max(adjusted_p_value, self.p_value)
        return replace(self, estimate=self.estimate.agreeing_with(p), adjusted_p_value=p)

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
        self.sides: Mapping[Side, Answers] = {"a": self.a, "b": self.b}
        self.cases = [repeats[0] for repeats in self.a.cases.values()]
        self.families = len(set(self.a.families))
        self._grid = CaseGrid(self.cases)

    def by_case(self, name: str) -> tuple[Values, Values]:
        """Return each case's mean of one metric, for A and for B."""
        a, b = (self._grid.mean_by_case(of, of.values[name]) for of in (self.a, self.b))
        return a, b

    def test(self, metric: CaseMetric = pair_regret) -> PairedTest:
        """Return the test of B minus A."""
        test = self._grid.test(self.b, self.a, metric)
        assert test
        return test

    def _difference(self, metric: CaseMetric) -> Difference:
        a, b = (float(values.mean()) for values in self.by_case(metric.name))
        test = self.test(metric)
        return Difference(metric, a, b, test.interval, test.p_value)

    def _relative(self, metric: RelativeMetric, loss: Difference) -> Difference | None:
        """Return the difference in a loss as a share of `best-fixed`'s. The test is the same."""
        fixed = self._grid.mean_by_case(self.a, self.a.baseline[metric.loss.name])
        if not (unit := float(fixed.mean())) > 0:
            return None
        gaps = self.test(metric.loss).gaps
        units = FamilyTotals.of([case.family for case in self.cases], fixed.tolist()).sums
        gained = difference_interval(replace(gaps, sums=0 - gaps.sums), metric.loss.scale, units)
        return Difference(metric, 1 - loss.a / unit, 1 - loss.b / unit, gained, loss.p_value)

    @cached_property
    def differences(self) -> Mapping[str, Difference]:
        """The difference in each metric that is defined. The headline metrics have verdicts."""
        found = {name: self._difference(metric) for name, metric in CASE_METRICS.items()}
        for name, metric in RELATIVE_METRICS.items():
            if share := self._relative(metric, found[metric.loss.name]):
                found[name] = share
        for name in found.keys() & {pair_regret.name, skill.name}:
            found[name] = found[name].with_verdict()
        for name, test in self._grid.contrasts({n: (self.b, self.a, n) for n in SECONDARY}).items():
            found[name] = found[name].with_verdict(test.adjusted_p_value)
        return {name: found[name] for name in METRICS if name in found}

    def groups(self, by: By) -> Iterator[tuple[str, "Pairing", Difference]]:
        """Yield each intent or stress, with its pair regret. Their tests are adjusted together."""
        a, b = only(self.a.groups, by), only(self.b.groups, by)
        tests = self._grid.contrasts({n: (b[n], a[n], pair_regret.name) for n in a if n in b})
        for name, test in tests.items():
            part = Pairing(a[name], b[name])
            yield name, part, part._difference(pair_regret).with_verdict(test.adjusted_p_value)

    @cached_property
    def losses(self) -> Losses:
        """The change that is due to other rankings, where both runs have a valid one."""
        a, b = (of.where(lambda result: not is_invalid(result)).cases for of in (self.a, self.b))
        both, total = [case for case in a if case in b], len(self.cases)
        return Losses.of([b[c] for c in both], total) - Losses.of([a[c] for c in both], total)

    @cached_property
    def invalid(self) -> dict[Side, int]:
        return {side: sum(map(is_invalid, of.results)) for side, of in self.sides.items()}

    @cached_property
    def echoed(self) -> dict[Side, int]:
        return {side: sum(map(is_echo, of.results)) for side, of in self.sides.items()}

    @property
    def due_to_invalid(self) -> float:
        """The rest of the change in pair regret, which is due to invalid answers."""
        rest = self.test().difference - sum(self.losses.pairs.values())
        return rest if any(self.invalid.values()) else 0.0

    def causes(self) -> Iterator[tuple[float, str]]:
        """Yield each cause of the change in pair regret, as its size and a sentence."""
        if self.echoed["a"] != self.echoed["b"]:
            a, b = self.by_case(pair_regret.name)
            changed = [
                any(map(is_echo, self.a.cases[case])) != any(map(is_echo, self.b.cases[case]))
                for case in self.a.cases
            ]
            # An echo moves synthesizers too, and explains that, so it comes first in a tie.
            cost = 1.001 * float(((b - a) * changed).mean())
            yield cost, f"Answers that only repeat the order shown went {self._went(self.echoed)}."
        if any(self.invalid.values()):
            cost = self.due_to_invalid
            yield cost, f"Invalid answers went {self._went(self.invalid)}, which {_effect(cost)}."
        for item in self.losses.most_misplaced:
            direction = "higher" if item.places > 0 else "lower"
            moved = f"B ranks {item.synthesizer} {item.distance} {direction} on average"
            yield item.cost, f"{moved}, which {_effect(item.cost)}."

    def _went(self, counts: Mapping[Side, int]) -> str:
        return f"from {counts['a']} of {len(self.a)} to {counts['b']} of {len(self.b)}"


def _effect(change: float) -> str:
    amount = pair_regret.format(abs(change))
    return f"takes {amount} off pair regret" if change < 0 else f"adds {amount} to pair regret"
