"""Takes pair regret apart, to say where one run loses it and why two runs differ.

Pair regret is a sum over pairs, so the costs of the pairs and of the invalid answers add up to it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import fmean
from typing import Any, Literal, Self, TypeVar

from synthony_eval.benchmark.metrics import CaseMetric, pair_costs, pair_regret
from synthony_eval.benchmark.scorer import Metrics, mean_metrics
from synthony_eval.benchmark.statistics import (
    ALPHA,
    FamilyTotals,
    Interval,
    PairedTest,
    p_values,
    paired_test,
)
from synthony_eval.leaderboards.answers import By, grouped
from synthony_eval.runs.records import CaseResult

Pair = tuple[str, str]
"""Two synthesizers: the one that was ranked above, and the one that was ranked below."""
Side = Literal["a", "b"]

SIDES: tuple[Side, Side] = ("a", "b")
_MOST_NAMED = 3
_FEWEST_PLACES = 0.5
_ROUNDING = 1e-12
_PICKS = 3
_Key = TypeVar("_Key")


@dataclass(frozen=True)
class Misplacement:
    """How far one synthesizer stands from its place in a reference order, and what that costs."""

    synthesizer: str
    places: float
    """The mean number of places that it stands higher. It is negative if it stands lower."""
    cost: float
    """The pair regret of the wrong pairs that it is in."""

    @property
    def distance(self) -> str:
        return f"{abs(self.places):.1f} places"


@dataclass(frozen=True)
class Losses:
    """What the valid rankings of some cases get wrong, or the change in that between two runs."""

    pairs: Mapping[Pair, float]
    """What each wrong pair adds to the mean pair regret."""
    places: Mapping[str, float]
    """How many places higher than in the oracle's order each synthesizer stands, on average."""

    @classmethod
    def of(cls, cases: Iterable[Sequence[CaseResult]], total: int) -> Self:
        """Average over cases, each given as one or more valid answers that share its weight.

        `total` is the number of cases that the mean pair regret is taken over. It also counts
        those that have no valid answer.
        """
        pairs: dict[Pair, float] = defaultdict(float)
        places: dict[str, float] = defaultdict(float)
        cases = list(cases)
        for results in cases:
            oracle = results[0].oracle
            costs = pair_costs(oracle)
            for ranking in (result.ranking or () for result in results):
                for pair in filter(costs.__contains__, combinations(ranking, 2)):
                    pairs[pair] += costs[pair] / len(results) / total
                for place, name in enumerate(ranking):
                    places[name] += (oracle.ranking.index(name) - place) / len(results) / len(cases)
        return cls(dict(pairs), dict(places))

    def __sub__(self, other: Self) -> Self:
        return type(self)(_less(self.pairs, other.pairs), _less(self.places, other.places))

    @property
    def costliest_pairs(self) -> list[tuple[Pair, float]]:
        """The pairs that cost anything, the largest cost first, whatever its sign."""
        costly = [(pair, cost) for pair, cost in self.pairs.items() if abs(cost) > _ROUNDING]
        return sorted(costly, key=lambda item: (-abs(item[1]), item[0]))

    @property
    def misplacements(self) -> list[Misplacement]:
        """Every synthesizer, the one whose wrong pairs cost most first, whatever the sign."""
        misplaced = [
            Misplacement(name, places, sum(c for pair, c in self.pairs.items() if name in pair))
            for name, places in self.places.items()
        ]
        return sorted(misplaced, key=lambda item: (-abs(item.cost), item.synthesizer))

    @property
    def most_misplaced(self) -> list[Misplacement]:
        """The few synthesizers that lean one way and cost over half as much as the costliest.

        One that moves far pushes every other a place the other way, and those are left out.
        """
        misplaced = self.misplacements
        least = max(abs(misplaced[0].cost) / 2, _ROUNDING) if misplaced else 0.0
        leaning = [item for item in misplaced if abs(item.places) >= _FEWEST_PLACES]
        return [item for item in leaning if abs(item.cost) > least][:_MOST_NAMED]


def is_valid(result: CaseResult) -> bool:
    """Return whether a result holds a ranking of exactly its case's candidates."""
    return result.status == "ranked" and set(result.ranking or ()) == set(result.oracle.ranking)


def is_echo(result: CaseResult) -> bool:
    """Return whether a result only repeats the order that was shown."""
    return result.ranking == result.shown


def _less(ours: Mapping[_Key, float], theirs: Mapping[_Key, float]) -> dict[_Key, float]:
    return {key: ours.get(key, 0.0) - theirs.get(key, 0.0) for key in {**ours, **theirs}}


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
        first, *more = (result.metrics for result in self.repeats[side] if result.metrics)
        return mean_metrics([first, *more]) if more else first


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
        for item in self.losses.most_misplaced:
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


def metric_test(pairs: Sequence[PairedCase], metric: CaseMetric) -> PairedTest:
    """Return the test of B minus A on one metric."""
    a, b = ([getattr(pair, side).value(metric.name) for pair in pairs] for side in SIDES)
    return paired_test([pair.result.family for pair in pairs], a, b, metric.scale)


def group_changes(pairs: Sequence[PairedCase], by: By) -> dict[str, GroupChange]:
    """Return the change on each intent or stress. The groups' tests are adjusted together."""
    places = grouped((pair.result for pair in pairs), by)
    groups = {name: [pairs[place] for place in members] for name, members in places.items()}
    families = [pair.result.family for pair in pairs]

    def sums_by_family(members: Sequence[PairedCase]) -> FamilyTotals:
        # Tests that are adjusted together share their flips, so each needs every family.
        changes = defaultdict(float, {pair.result.case: pair.change for pair in members})
        return FamilyTotals.of(families, [changes[pair.result.case] for pair in pairs])

    def group_change(members: Sequence[PairedCase], p: float) -> GroupChange:
        test = metric_test(members, pair_regret)
        # The interval has flips of its own, and the adjusted test must never be the bolder.
        p = max(p, test.p_value)
        return GroupChange(
            cases=len(members),
            a=fmean(pair.a.value(pair_regret.name) for pair in members),
            b=fmean(pair.b.value(pair_regret.name) for pair in members),
            estimate=test.interval.agreeing_with(p),
            adjusted_p_value=p,
            moved=Change(members).losses.most_misplaced,
        )

    adjusted = p_values([sums_by_family(members).sums for members in groups.values()])
    return {name: group_change(groups[name], p) for name, p in zip(groups, adjusted, strict=True)}


def _effect(change: float) -> str:
    amount = pair_regret.format(abs(change))
    return f"takes {amount} off pair regret" if change < 0 else f"adds {amount} to pair regret"
