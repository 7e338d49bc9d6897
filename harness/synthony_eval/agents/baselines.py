"""The simple baselines, and the meta-learning baselines of Son et al. (2026).

The simple ones use nothing of the table, or only its size. The meta-learners (`Knn`, `Logistic` and
`Tree`) have one model for each intent. The paper puts the candidates that never won in a fixed
order. Here those keep the shuffled order.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import dist
from statistics import fmean, pstdev
from typing import Any

from pydantic import PositiveInt

from synthony_eval.agents.protocol import Answer
from synthony_eval.benchmark.cases import Case, SolvedCase, shuffled
from synthony_eval.benchmark.intents import Intent
from synthony_eval.benchmark.solutions import best_fixed
from synthony_eval.synthesis.scores.definitions import Score
from synthony_eval.synthesis.tables.profiles import Profile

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


class TrainingSet:
    """The training tables as points: their nine meta-features, standardised over these tables."""

    def __init__(self, solved: Sequence[SolvedCase]) -> None:
        self._solved = solved
        profiles = {example.table: example.case.profile for example in solved}
        columns = list(zip(*map(_meta_features, profiles.values()), strict=True))
        self._scales = [(fmean(column), pstdev(column) or 1.0) for column in columns]
        self._points = {table: self.point(profile) for table, profile in profiles.items()}

    def point(self, profile: Profile) -> list[float]:
        """Return a table's standardised meta-features."""
        pairs = zip(_meta_features(profile), self._scales, strict=True)
        return [(value - mean) / spread for value, (mean, spread) in pairs]

    def cases(self, intent: Intent) -> list[SolvedCase]:
        """Return the training cases of an intent."""
        return [example for example in self._solved if example.case.intent == intent]

    def distance(self, case: Case, example: SolvedCase) -> float:
        """Return how far apart two tables lie, in standard deviations of the meta-features."""
        return dist(self.point(case.profile), self._points[example.table])

    def nearest(self, case: Case, count: int) -> list[SolvedCase]:
        """Return the training cases of the same intent on the nearest tables, nearest first.

        A family gives only its nearest table, since its tables share rows.
        """
        point = self.point(case.profile)
        by_distance = sorted(
            self.cases(case.intent), key=lambda example: dist(point, self._points[example.table])
        )
        by_family: dict[str, SolvedCase] = {}
        for example in by_distance:
            by_family.setdefault(example.family, example)
        return list(by_family.values())[:count]


def _meta_features(profile: Profile) -> list[float]:
    return [value for _, value in profile.meta_features]


@dataclass
class Knn:
    """Ranks by each candidate's mean rank on the `k` nearest training tables."""

    k: PositiveInt = 3

    def fit(self, solved: Sequence[SolvedCase]) -> None:
        self._training = TrainingSet(solved)

    async def rank(self, case: Case) -> Answer:
        neighbours = self._training.nearest(case, self.k)
        merit = {
            name: -fmean(neighbour.solution.ranking.index(name) for neighbour in neighbours)
            for name in case.candidates
        }
        reason = f"Mean rank on {', '.join(neighbour.table for neighbour in neighbours)}."
        return Answer(case.rank_by(merit), reason)


class Logistic:
    """Ranks by the probability of being the winner, as logistic regression predicts it."""

    def _classifier(self) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(max_iter=1000)

    def fit(self, solved: Sequence[SolvedCase]) -> None:
        from sklearn.dummy import DummyClassifier

        self._training = TrainingSet(solved)
        self._fitted = {}
        intents = {example.case.intent.name: example.case.intent for example in solved}
        for name, intent in intents.items():
            examples = self._training.cases(intent)
            points = [self._training.point(example.case.profile) for example in examples]
            winners = [example.solution.ranking[0] for example in examples]
            classifier = self._classifier() if len(set(winners)) > 1 else DummyClassifier()
            self._fitted[name] = classifier.fit(points, winners)

    async def rank(self, case: Case) -> Answer:
        classifier = self._fitted[case.intent.name]
        [chances] = classifier.predict_proba([self._training.point(case.profile)])
        merit = dict(zip(classifier.classes_, chances, strict=True))
        return Answer(case.rank_by(dict.fromkeys(case.candidates, 0.0) | merit))


@dataclass
class Tree(Logistic):
    """The same, with a decision tree in place of the regression."""

    depth: PositiveInt = 3

    def _classifier(self) -> Any:
        from sklearn.tree import DecisionTreeClassifier

        return DecisionTreeClassifier(max_depth=self.depth, random_state=42)
