"""Train one classifier on the real rows and one on a release, and compare them record by record."""

import ast
import warnings
from typing import Literal

import numpy as np
from pydantic import Field, PositiveInt
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import chi2
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler, minmax_scale

from synthony_eval.errors import InputError
from synthony_eval.files.documents import Document
from synthony_eval.synthesis.assessment.coded_rows import CodedRows, model_inputs, ranked
from synthony_eval.synthesis.assessment.expressions import MaskedText, columns_in, evaluate
from synthony_eval.synthesis.assessment.results import ClassificationFinding
from synthony_eval.synthesis.scores.columns import Flags, Floats, present

_SIGNIFICANCE = 0.01
_NEIGHBOURS = 5


class ClassifierRecipe(Document):
    """What is predicted, by which classifier, and how its inputs are prepared.

    Khan, Reje and Buchegger use a screened logistic model on Polish, the same oversampled on Adult,
    and a forest of 100 trees with a `min_split` of 30 on Avila.
    """

    target: str
    """A column, or an expression such as `cut(income, [0, 1000])`."""
    model: Literal["forest", "logistic"] = "forest"
    trees: PositiveInt = 50
    min_split: int = Field(default=10, ge=2)
    screened: bool = False
    """Keep the levels that a chi-square test on the real rows relates to the target, and scale each
    table's numbers by its own range. One extreme value in a release then moves every prediction."""
    oversampled: bool = False
    """Even out the classes with SMOTE (Chawla et al. 2002)."""


class Classification:
    """A classifier trained on the real rows, to compare with one trained on any release.

    `test` should be rows that the synthesizer never saw. Khan, Reje and Buchegger pass the real
    rows themselves, which rewards a release for copying them. Raises `InputError` if there is
    nothing to learn from or to test on.
    """

    def __init__(
        self, recipe: ClassifierRecipe, real: CodedRows, test: CodedRows, seed: int = 0
    ) -> None:
        self._recipe, self._seed, self._test, target = recipe, seed, test, recipe.target
        self._target: ast.expr = ast.Name(target)
        if target not in real.columns:
            masked = MaskedText(target, real)
            self._target = masked.parse(masked.text)
        self._columns = [name for name in real.columns if name not in columns_in(self._target)]
        truth, real_classes = self._classes(test), self._classes(real)
        self._known = ~np.isnan(truth)
        self._truth = truth[self._known]
        if not (self._columns and len(self._truth) and len(present(real_classes))):
            raise InputError(
                f"{target!r} cannot be predicted: it needs another column, and a value in some "
                "real rows and some held-out rows."
            )
        self._kept = self._screen(real, real_classes) if recipe.screened else {}
        self._real = self._predict(real)
        self.real_accuracy = float(np.mean(self._real == self._truth))
        classes, counts = np.unique(present(real_classes), return_counts=True)
        self.majority_accuracy = float(np.mean(classes[counts.argmax()] == self._truth))

    def measure(self, rows: CodedRows) -> dict[str, float]:
        """Train a classifier on these rows, and return how it and the real one did, as shares."""
        predicted = self._predict(rows)
        right, real_right = predicted == self._truth, self._real == self._truth
        return {
            "accuracy": right.mean(),
            "same_class": np.mean(predicted == self._real),
            "both_right": np.mean(right & real_right),
            "only_real_right": np.mean(~right & real_right),
            "only_synthetic_right": np.mean(right & ~real_right),
            "both_wrong": np.mean(~right & ~real_right),
        }

    def finding(self, shares: dict[str, float]) -> ClassificationFinding:
        return ClassificationFinding(
            target=self._recipe.target,
            test_rows=len(self._truth),
            majority_accuracy=self.majority_accuracy,
            real_accuracy=self.real_accuracy,
            **shares,
        )

    def _classes(self, rows: CodedRows) -> Floats:
        values, real = (evaluate(self._target, side).numbers for side in (rows, rows.real))
        codes = np.searchsorted(np.unique(present(real)), values)
        # A class that the real table lacks is numbered apart in each table, and is never right.
        codes = np.where(np.isin(values, real), codes, -1 if rows is self._test else -2)
        return np.where(np.isnan(values), np.nan, codes)

    @np.errstate(all="ignore")
    def _screen(self, real: CodedRows, classes: Floats) -> dict[str, Flags]:
        """Return, for each categorical column, which of its inputs are related to the target."""
        known = ~np.isnan(classes)
        return {
            name: chi2(model_inputs(real, name).T[known], classes[known])[1] <= _SIGNIFICANCE
            for name in self._columns
            if real.columns[name].levels is not None
        }

    def _features(self, rows: CodedRows) -> Floats:
        blocks = [
            model_inputs(rows, name)[self._kept.get(name, slice(None))] for name in self._columns
        ]
        features = np.vstack([np.zeros(rows.size), *blocks]).T
        return np.asarray(minmax_scale(features)) if self._recipe.screened else features

    def _predict(self, rows: CodedRows) -> Floats:
        recipe, classes = self._recipe, self._classes(rows)
        known = ~np.isnan(classes)
        if len(distinct := np.unique(classes[known])) < 2:
            return np.full(len(self._truth), distinct[0] if len(distinct) else np.nan)
        train, classes = self._features(rows)[known], classes[known]
        test = self._features(self._test)[self._known]
        varies = np.ptp(train, axis=0) > 0
        if varies.any():
            train, test = train[:, varies], test[:, varies]
        if recipe.oversampled:
            train, classes = _oversample(train, classes, np.random.default_rng(self._seed))
        if recipe.model == "forest":
            train, test = np.split(ranked(np.vstack([train, test]).T).T, [len(train)])
            model = RandomForestClassifier(
                recipe.trees, min_samples_split=recipe.min_split, random_state=self._seed
            )
        else:
            model = LogisticRegression(C=1.0, max_iter=100)
            if not recipe.screened:
                train, test = map(StandardScaler().fit(train).transform, (train, test))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            return np.asarray(model.fit(train, classes).predict(test))


def _oversample(train: Floats, classes: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Add rows by SMOTE until every class is as large as the largest."""
    labels, counts = np.unique(classes, return_counts=True)
    features, outcomes = [train], [classes]
    for label, count in zip(labels, counts, strict=True):
        if count > 1 and (wanted := counts.max() - count):
            points, reach = train[classes == label], min(_NEIGHBOURS, count - 1)
            near = NearestNeighbors(n_neighbors=reach).fit(points).kneighbors()[1]
            first = rng.integers(count, size=wanted)
            towards = points[near[first, rng.integers(reach, size=wanted)]] - points[first]
            features.append(points[first] + rng.random((wanted, 1)) * towards)
            outcomes.append(np.full(wanted, label))
    return np.vstack(features), np.concatenate(outcomes)
