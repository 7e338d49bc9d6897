"""Why two runs differ: which synthesizers moved, on which intents, and which cases flipped."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, Literal

from synthony_eval.benchmark.metrics import pair_regret
from synthony_eval.benchmark.scorer import Metrics, mean_metrics
from synthony_eval.benchmark.statistics import (
    ALPHA,
    FamilyTotals,
    Interval,
    difference_interval,
    p_values,
)
from synthony_eval.leaderboards.losses import Losses, Misplacement, is_echo, is_valid
from synthony_eval.leaderboards.run_metrics import By, ScoredCase, grouped
from synthony_eval.runs.records import CaseResult

Side = Literal["a", "b"]

SIDES: tuple[Side, Side] = ("a", "b")
_PICKS = 3


@dataclass(frozen=True)
class PairedCase:
    """One case, with each run's finished repeats of it."""

    repeats: dict[Side, Sequence[CaseResult]]

    @property
    def result(self) -> CaseResult:
        """One of its results, for what they all share."""
        return self.repeats["a"][0]

    @cached_property
    def a(self) -> Metrics:
        return self._mean("a")

    @cached_property
    def b(self) -> Metrics:
        return self._mean("b")

    @property
    def change(self) -> float:
        """B's pair regret minus A's."""
        return self.b.value(pair_regret.name) - self.a.value(pair_regret.name)

    @property
    def flipped_to(self) -> Side | None:
        """The run with the better Top-3, unless they are equal."""
        a, b = self.a.value("top3_accuracy"), self.b.value("top3_accuracy")
        return None if a == b else "b" if b > a else "a"

    def valid(self, side: Side) -> list[CaseResult]:
        return list(filter(is_valid, self.repeats[side]))

    def invalid(self, side: Side) -> int:
        """Return how many of a run's repeats are invalid."""
        return len(self.repeats[side]) - len(self.valid(side))

    def first_picks(self, side: Side | Literal["oracle"]) -> list[str] | None:
        """Return the first three names, by mean place over the repeats, or `None` if invalid."""
        if side == "oracle":
            return list(self.result.oracle.ranking[:_PICKS])
        if not (rankings := [result.ranking or () for result in self.valid(side)]):
            return None
        return sorted(rankings[0], key=lambda name: sum(r.index(name) for r in rankings))[:_PICKS]

    def _mean(self, side: Side) -> Metrics:
        return mean_metrics([result.metrics for result in self.repeats[side] if result.metrics])


@dataclass(frozen=True)
class Change:
    """The change in pair regret from A to B on some cases, taken apart."""

    pairs: Sequence[PairedCase]

    @cached_property
    def losses(self) -> Losses:
        """What is due to other rankings, on the cases where both runs have a valid one."""
        both = [pair for pair in self.pairs if pair.valid("a") and pair.valid("b")]
        a, b = (Losses.of([pair.valid(side) for pair in both], len(self.pairs)) for side in SIDES)
        return b - a

    @property
    def of_invalid(self) -> float:
        """The rest of the change, which is due to invalid answers."""
        if not any(self.invalid(side) for side in SIDES):
            return 0.0
        return fmean(pair.change for pair in self.pairs) - sum(self.losses.pairs.values())

    def invalid(self, side: Side) -> int:
        return sum(pair.invalid(side) for pair in self.pairs)

    def echoed(self, side: Side) -> int:
        return sum(is_echo(result) for pair in self.pairs for result in pair.repeats[side])

    def reasons(self) -> list[str]:
        """Return the causes of the change as sentences, the largest first."""
        causes = sorted(self._causes(), key=lambda cause: -abs(cause[0]))
        return [sentence for _, sentence in causes]

    def _causes(self) -> Iterator[tuple[float, str]]:
        def of_all(answers: int, side: Side) -> str:
            return f"{answers} of {sum(len(pair.repeats[side]) for pair in self.pairs)}"

        if self.echoed("a") != self.echoed("b"):
            a, b = (of_all(self.echoed(side), side) for side in SIDES)
            changes = (
                pair.change
                for pair in self.pairs
                if any(map(is_echo, pair.repeats["a"])) != any(map(is_echo, pair.repeats["b"]))
            )
            # An echo moves synthesizers too, and explains that, so it comes first in a tie.
            cost = 1.001 * sum(changes) / len(self.pairs)
            yield cost, f"Answers that only repeat the order shown went from {a} to {b}."
        if self.invalid("a") or self.invalid("b"):
            a, b = (of_all(self.invalid(side), side) for side in SIDES)
            cost = self.of_invalid
            yield cost, f"Invalid answers went from {a} to {b}, which {_effect(cost)}."
        for item in self.losses.culprits:
            direction = "higher" if item.places > 0 else "lower"
            moved = f"B ranks {item.synthesizer} {item.distance} {direction} on average"
            yield item.cost, f"{moved}, which {_effect(item.cost)}."

    def as_dict(self) -> dict[str, Any]:
        """Return the causes as `--json` prints them."""
        return {
            "synthesizers": [
                {"name": item.synthesizer, "places_higher": item.places, "change": item.cost}
                for item in self.losses.misplacements
            ],
            "pairs": [
                {"above": above, "below": below, "change": cost}
                for (above, below), cost in self.losses.costliest_pairs
            ],
            "invalid": {**{side: self.invalid(side) for side in SIDES}, "change": self.of_invalid},
            "echoed": {side: self.echoed(side) for side in SIDES},
        }


@dataclass(frozen=True)
class GroupChange:
    """The pair regret of both runs on one intent or stress, with the test of B minus A."""

    cases: int
    a: float
    b: float
    estimate: Interval
    adjusted_p_value: float
    moved: Sequence[Misplacement]

    @property
    def better(self) -> Side | None:
        if self.adjusted_p_value > ALPHA:
            return None
        return "b" if pair_regret.is_gain(self.estimate.value) else "a"

    def as_dict(self) -> dict[str, Any]:
        """Return the group as `--json` prints it."""
        return {
            "cases": self.cases,
            "a": self.a,
            "b": self.b,
            "difference": self.estimate.value,
            "interval": [self.estimate.low, self.estimate.high],
            "adjusted_p_value": self.adjusted_p_value,
            "better": self.better,
            "moved": {item.synthesizer: item.places for item in self.moved},
        }


def group_changes(pairs: Sequence[PairedCase], by: By) -> dict[str, GroupChange]:
    """Return the change on each intent or stress. The groups' tests are adjusted together."""
    by_case = {pair.result.case: pair for pair in pairs}
    groups = {
        name: [by_case[case.result.case] for case in members]
        for name, members in grouped([ScoredCase(p.result, p.a) for p in pairs], by).items()
    }
    families = [pair.result.family for pair in pairs]

    def sums_by_family(members: Sequence[PairedCase]) -> FamilyTotals:
        # Tests that are adjusted together share their flips, so each needs every family.
        changes = defaultdict(float, {pair.result.case: pair.change for pair in members})
        return FamilyTotals.of(families, [changes[case] for case in by_case])

    def group_change(members: Sequence[PairedCase], p: float) -> GroupChange:
        gaps = FamilyTotals.of([m.result.family for m in members], [m.change for m in members])
        # The interval has flips of its own, and the adjusted test must never be the bolder.
        p = max(p, *p_values([gaps.sums]))
        return GroupChange(
            cases=len(members),
            a=fmean(pair.a.value(pair_regret.name) for pair in members),
            b=fmean(pair.b.value(pair_regret.name) for pair in members),
            estimate=difference_interval(gaps, pair_regret.scale).agreeing_with(p),
            adjusted_p_value=p,
            moved=Change(members).losses.culprits,
        )

    adjusted = p_values([sums_by_family(members).sums for members in groups.values()])
    return {name: group_change(groups[name], p) for name, p in zip(groups, adjusted, strict=True)}


def _effect(change: float) -> str:
    amount = pair_regret.format(abs(change))
    return f"takes {amount} off pair regret" if change < 0 else f"adds {amount} to pair regret"
