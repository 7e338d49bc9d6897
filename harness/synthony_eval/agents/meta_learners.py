"""The SYNTHONY authors' meta-learning baselines, one model an intent.

Where they put candidates that never won in a fixed order, these keep the shuffled one.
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

# MERGED Tables as points: the nine meta-features, standardised over the training tables alone.


class TrainingSet:
    def __init__(self, solved: Sequence[SolvedCase]) -> None:
        self._solved = solved
        profiles = {one.table: one.case.profile for one in solved}
        columns = list(zip(*map(_features, profiles.values()), strict=True))
        self._scales = [(fmean(column), pstdev(column) or 1.0) for column in columns]
        self._points = {table: self.locate(profile) for table, profile in profiles.items()}

    def locate(self, profile: Profile) -> list[float]:
        pairs = zip(_features(profile), self._scales, strict=True)
        return [(value - mean) / spread for value, (mean, spread) in pairs]

    def cases(self, intent: Intent) -> list[SolvedCase]:
        return [one for one in self._solved if one.case.intent == intent]

    def nearest(self, case: Case, count: int) -> list[SolvedCase]:
        """The training cases of the same intent on the most similar tables, nearest first."""
        here = self.locate(case.profile)
        by_distance = sorted(
            self.cases(case.intent), key=lambda c: dist(here, self._points[c.table])
        )
        return by_distance[:count]


def _features(profile: Profile) -> list[float]:
    return [value for _, value in profile.meta_features]


@dataclass
class Knn:
    """By mean rank on the `k` most similar training tables."""

    k: PositiveInt = 3

    def fit(self, solved: Sequence[SolvedCase]) -> None:
        self._training = TrainingSet(solved)

    async def rank(self, case: Case) -> Answer:
        nearest = self._training.nearest(case, self.k)
        rankings = [one.solution.ranking for one in nearest]
        merit = {name: -fmean(r.index(name) for r in rankings) for name in case.candidates}
        reason = f"Mean rank on {', '.join(one.table for one in nearest)}."
        return Answer(case.rank_by(merit), reason)


class _WinnerClassifier(ABC):
    """By the predicted probability of being the winner."""

    @abstractmethod
    def _classifier(self) -> Any: ...

    def fit(self, solved: Sequence[SolvedCase]) -> None:
        from sklearn.dummy import DummyClassifier

        self._training = TrainingSet(solved)
        self._fitted = {}
        for name, intent in {one.case.intent.name: one.case.intent for one in solved}.items():
            cases = self._training.cases(intent)
            points = [self._training.locate(one.case.profile) for one in cases]
            winners = [one.solution.ranking[0] for one in cases]
            classifier = self._classifier() if len(set(winners)) > 1 else DummyClassifier()
            self._fitted[name] = classifier.fit(points, winners)

    async def rank(self, case: Case) -> Answer:
        classifier = self._fitted[case.intent.name]
        [chances] = classifier.predict_proba([self._training.locate(case.profile)])
        merit = dict(zip(classifier.classes_, chances, strict=True))
        return Answer(case.rank_by(dict.fromkeys(case.candidates, 0.0) | merit))


class Logistic(_WinnerClassifier):
    def _classifier(self) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(max_iter=1000)


@dataclass
class Tree(_WinnerClassifier):
    depth: PositiveInt = 3

    def _classifier(self) -> Any:
        from sklearn.tree import DecisionTreeClassifier

        return DecisionTreeClassifier(max_depth=self.depth, random_state=42)
