"""The meta-learning baselines of Son et al. (2026), with one model for each intent.

They put the candidates that never won in a fixed order. Here those keep the shuffled order.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from math import dist
from statistics import fmean, pstdev
from typing import Any

from pydantic import PositiveInt

from synthony_eval.agents.protocol import Answer
from synthony_eval.benchmark.cases import Case, SolvedCase
from synthony_eval.benchmark.intents import Intent
from synthony_eval.tables.profiles import Profile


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


class _WinnerClassifier(ABC):
    """Ranks by the predicted probability of being the winner."""

    @abstractmethod
    def _classifier(self) -> Any:
        """Return an unfitted scikit-learn classifier."""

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


class Logistic(_WinnerClassifier):
    """Predicts the winner by logistic regression."""

    def _classifier(self) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(max_iter=1000)


@dataclass
class Tree(_WinnerClassifier):
    """Predicts the winner with a decision tree."""

    depth: PositiveInt = 3

    def _classifier(self) -> Any:
        from sklearn.tree import DecisionTreeClassifier

        return DecisionTreeClassifier(max_depth=self.depth, random_state=42)
