"""Takes pair regret apart, to say where one run loses it and why two runs differ.

Pair regret is a sum over pairs, so the costs of the pairs and of the invalid answers add up to it.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple, Self

from synthony_eval.benchmark.metrics import pair_costs
from synthony_eval.runs.records import CaseResult

Pair = tuple[str, str]
"""Two synthesizers: the one that was ranked above, and the one that was ranked below."""

_MOST_NAMED = 3
_FEWEST_PLACES = 0.5
_ROUNDING = 1e-12


class Misplacement(NamedTuple):
    """How far one synthesizer stands from its place in a reference order, and what that costs."""

    synthesizer: str
    places: float
    """The mean number of places that it stands higher. It is negative if it stands lower."""
    cost: float
    """The pair regret of the wrong pairs that it is in."""


class Losses:
    """What the valid rankings of some cases get wrong, or the change in that between two runs.

    Each case is given as one or more valid answers that share its weight. `total` is the number of
    cases that the mean pair regret is taken over, with those that have no valid answer.
    """

    def __init__(self, cases: Sequence[Sequence[CaseResult]], total: int) -> None:
        # What each wrong pair adds to the mean, and how many places too high each synthesizer is.
        self.pairs, self.places = defaultdict[Pair, float](float), defaultdict[str, float](float)
        for results in cases:
            oracle, costs = results[0].oracle.ranking, pair_costs(results[0].oracle)
            for ranking in (result.ranking or () for result in results):
                for pair in filter(costs.__contains__, combinations(ranking, 2)):
                    self.pairs[pair] += costs[pair] / len(results) / total
                for place, name in enumerate(ranking):
                    self.places[name] += (oracle.index(name) - place) / len(results) / len(cases)

    def __isub__(self, other: Self) -> Self:
        for pair, cost in other.pairs.items():
            self.pairs[pair] -= cost
        for name, places in other.places.items():
            self.places[name] -= places
        return self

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


def is_invalid(result: CaseResult) -> bool:
    """Return whether a finished case got no ranking of its candidates."""
    return result.status != "ranked"


def is_echo(result: CaseResult) -> bool:
    """Return whether a result only repeats the order that was shown."""
    return result.ranking == result.shown
