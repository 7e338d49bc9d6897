"""Agents that ignore the table: the floor, and the baseline to beat."""

from collections import Counter
from collections.abc import Sequence

from synthony_eval.agents.protocol import Answer
from synthony_eval.benchmark.cases import Case, SolvedCase, shuffled
from synthony_eval.benchmark.solutions import best_fixed
from synthony_eval.oracle.cells import Score

# MERGED The rule of thumb that the SYNTHONY authors compare with: fixed orders by intent and
# MERGED size.  Their orders cover six candidates, under privacy and fidelity. The rest follows
# MERGED from method families alone, with no look at a measurement: NFlow comes after TVAE;
# MERGED BayesianNetwork, CART and SMOTE come after ARF, except that for privacy the two that
# MERGED reuse real values go last. `pairs` and `utility` take the fidelity orders, and a mix of
# MERGED scores takes the weighted mean of its places.

_FOLLOWERS = {"TVAE": ("NFlow",), "ARF": ("BayesianNetwork", "CART", "SMOTE")}
_REUSE_REAL_VALUES = ("CART", "SMOTE")


class Heuristic:
    async def rank(self, case: Case) -> Answer:
        merit = dict.fromkeys(case.candidates, 0.0)
        for score, weight in case.intent.weights.items():
            order = _order(score, case.profile.rows)
            for name in merit:
                merit[name] -= weight * (order.index(name) if name in order else len(order))
        return Answer(case.rank_by(merit))


def _order(score: Score, rows: int) -> list[str]:
    order = [n for name in _published(score, rows) for n in (name, *_FOLLOWERS.get(name, ()))]
    if score == "privacy":
        order.sort(key=lambda name: name in _REUSE_REAL_VALUES)
    return order


def _published(score: Score, rows: int) -> tuple[str, ...]:
    if score == "privacy":
        if rows < 1000:
            return "DPCART", "AIM", "TVAE", "ARF", "AutoDiff", "TabDDPM"
        return "AIM", "DPCART", "AutoDiff", "TabDDPM", "TVAE", "ARF"
    if rows < 500:
        return "ARF", "TVAE", "TabDDPM", "AutoDiff", "AIM", "DPCART"
    if rows > 10_000:
        return "TabDDPM", "AutoDiff", "ARF", "TVAE", "AIM", "DPCART"
    return "ARF", "TabDDPM", "AutoDiff", "TVAE", "AIM", "DPCART"


class Random:
    async def rank(self, case: Case) -> Answer:
        return Answer(shuffled(case.candidates, f"random/{case.seed}"))


class BestFixed:
    """For each intent, the one order that did best on the training tables."""

    def fit(self, solved: Sequence[SolvedCase]) -> None:
        intents = {one.case.intent.name: one.case.intent for one in solved}
        self._orders = {name: best_fixed(solved, intent) for name, intent in intents.items()}

    async def rank(self, case: Case) -> Answer:
        return Answer(self._orders[case.intent.name])


class Majority:
    """For each intent, by the number of training tables won."""

    def fit(self, solved: Sequence[SolvedCase]) -> None:
        self._wins = Counter((one.case.intent.name, one.solution.ranking[0]) for one in solved)

    async def rank(self, case: Case) -> Answer:
        wins = {name: self._wins[case.intent.name, name] for name in case.candidates}
        return Answer(case.rank_by(wins))
