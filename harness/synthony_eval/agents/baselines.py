"""Baselines that use nothing of the table, or only its size."""

from collections import Counter
from collections.abc import Sequence

from synthony_eval.agents.protocol import Answer
from synthony_eval.benchmark.cases import Case, SolvedCase, shuffled
from synthony_eval.benchmark.solutions import best_fixed
from synthony_eval.scores.definitions import Score

_FOLLOWERS = {"TVAE": ("NFlow",), "ARF": ("BayesianNetwork", "CART", "SMOTE")}
_REUSE_REAL_VALUES = ("CART", "SMOTE")


class Random:
    """Ranks in a uniformly random order."""

    async def rank(self, case: Case) -> Answer:
        return Answer(shuffled(case.candidates, f"random/{case.seed}"))


class BestFixed:
    """Gives, for each intent, the one order that did best on the training tables."""

    def fit(self, solved: Sequence[SolvedCase]) -> None:
        intents = {example.case.intent.name: example.case.intent for example in solved}
        self._orders = {name: best_fixed(solved, intent) for name, intent in intents.items()}

    async def rank(self, case: Case) -> Answer:
        return Answer(self._orders[case.intent.name])


class Majority:
    """Ranks by the number of training tables that each candidate won for the intent."""

    def fit(self, solved: Sequence[SolvedCase]) -> None:
        self._wins = Counter(
            (example.case.intent.name, example.solution.ranking[0]) for example in solved
        )

    async def rank(self, case: Case) -> Answer:
        wins = {name: self._wins[case.intent.name, name] for name in case.candidates}
        return Answer(case.rank_by(wins))


class Heuristic:
    """The rule of thumb of Son et al. (2026): fixed orders by intent and table size.

    Their orders cover six candidates, for privacy and fidelity. The other four are placed by method
    family, without any measurement: NFlow follows TVAE, and BayesianNetwork, CART and SMOTE follow
    ARF, except that for privacy the two that reuse real values go last. `pairs` and `utility` take
    the fidelity orders, and a mix of scores takes the weighted mean of the places. A score with a
    floor weighs as much as all the weighted scores together, as a shortfall does in the intent.
    """

    async def rank(self, case: Case) -> Answer:
        merit = dict.fromkeys(case.candidates, 0.0)
        weights, floors = case.intent.weights, case.intent.floors
        for score, weight in (*weights.items(), *((s, sum(weights.values())) for s in floors)):
            order = _full_order(score, case.profile.rows)
            for name in merit:
                merit[name] -= weight * (order.index(name) if name in order else len(order))
        return Answer(case.rank_by(merit))


def _full_order(score: Score, rows: int) -> list[str]:
    order = [
        name
        for leader in _published_order(score, rows)
        for name in (leader, *_FOLLOWERS.get(leader, ()))
    ]
    if score == "privacy":
        order.sort(key=lambda name: name in _REUSE_REAL_VALUES)
    return order


def _published_order(score: Score, rows: int) -> tuple[str, ...]:
    if score == "privacy":
        if rows < 1000:
            return "DPCART", "AIM", "TVAE", "ARF", "AutoDiff", "TabDDPM"
        return "AIM", "DPCART", "AutoDiff", "TabDDPM", "TVAE", "ARF"
    if rows < 500:
        return "ARF", "TVAE", "TabDDPM", "AutoDiff", "AIM", "DPCART"
    if rows > 10_000:
        return "TabDDPM", "AutoDiff", "ARF", "TVAE", "AIM", "DPCART"
    return "ARF", "TabDDPM", "AutoDiff", "TVAE", "AIM", "DPCART"
