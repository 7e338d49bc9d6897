"""Train one classifier on the real rows and one on a release, and compare them record by record."""

import ast
import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import chi2
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler, minmax_scale

from synthony_eval.errors import InputError
from synthony_eval.synthesis.assessment.coded_rows import CodedRows, model_inputs, ranked
from synthony_eval.synthesis.assessment.expressions import columns_in, evaluate, mask
from synthony_eval.synthesis.scores.columns import Floats, present

_SIGNIFICANCE = 0.01
_NEIGHBOURS = 5


@dataclass(frozen=True)
class ClassifierRecipe:
    """Which classifier is trained, and how its inputs are prepared.

    Khan, Reje and Buchegger use a screened logistic model on Polish, the same oversampled on Adult,
    and a forest of 100 trees with a `min_split` of 30 on Avila.
    """

    model: Literal["forest", "logistic"] = "forest"
    trees: int = 50
    min_split: int = 10
    screened: bool = False
    """Keep the levels that a chi-square test on the real rows relates to the target, and scale each
    table's numbers by its own range. One extreme value in a release then moves every prediction."""
    oversampled: bool = False
    """Even out the classes with SMOTE (Chawla et al. 2002)."""


@dataclass(frozen=True)
class Agreement:
    """How a release's classifier and the real one did, as shares of the test rows."""

    accuracy: float
    same_class: float
    """The share on which the two classifiers predict the same class."""
    both_right: float
    only_real_right: float
    only_synthetic_right: float
    both_wrong: float


class Classification:
    """A classifier trained on the real rows, to compare with one trained on any release.

    `target` is a column, or an expression such as `cut(income, [0, 1000])`. `test` should be rows
    that the synthesizer never saw. Khan, Reje and Buchegger pass the real rows themselves, which
    rewards a release for copying them. Raises `InputError` if there is nothing to learn from or to
    test on.
    """

    def __init__(
        self,
        target: str,
        real: CodedRows,
        test: CodedRows,
        recipe: ClassifierRecipe | None = None,
        seed: int = 0,
    ) -> None:
        self._recipe, self._seed, self._test = recipe or ClassifierRecipe(), seed, test
        self._target: ast.expr = ast.Name(target)
        if target not in real.columns:
            masked = mask(target, real)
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
        self._kept = self._screen(real) if self._recipe.screened else {}
        self._real = self._predict(real)
        self.real_accuracy = float(np.mean(self._real == self._truth))
        classes, counts = np.unique(present(real_classes), return_counts=True)
        self.majority_accuracy = float(np.mean(classes[counts.argmax()] == self._truth))
        self.test_rows = len(self._truth)

    def measure(self, rows: CodedRows) -> Agreement:
        """Train a classifier on these rows, and compare its predictions with the real one's."""
        predicted = self._predict(rows)
        right, real_right = predicted == self._truth, self._real == self._truth
        return Agreement(
            accuracy=float(right.mean()),
            same_class=float(np.mean(predicted == self._real)),
            both_right=float(np.mean(right & real_right)),
            only_real_right=float(np.mean(~right & real_right)),
            only_synthetic_right=float(np.mean(right & ~real_right)),
            both_wrong=float(np.mean(~right & ~real_right)),
        )

    def _classes(self, rows: CodedRows) -> Floats:
        values = evaluate(self._target, rows)
        real = evaluate(self._target, rows.real)
        # A class that the real table lacks is numbered apart in each table, and is never right.
        is_new = ~np.isin(values.numbers, real.numbers) & ~np.isnan(values.numbers)
        codes = np.searchsorted(np.unique(present(real.numbers)), values.numbers)
        codes = np.where(is_new, -1 if rows is self._test else -2, codes)
        return np.where(np.isnan(values.numbers), np.nan, codes)

    def _screen(self, real: CodedRows) -> dict[str, Any]:
        """Return, for each categorical column, which of its inputs are related to the target."""
        classes = self._classes(real)
        known = ~np.isnan(classes)
        with np.errstate(all="ignore"):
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
