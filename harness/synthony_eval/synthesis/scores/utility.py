"""The `utility` score: the skill, on held-out real rows, of models trained on synthetic ones."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score

from synthony_eval.synthesis.scores.columns import (
    AlignedColumn,
    Codes,
    Floats,
    level_codes,
    present,
)

_MAX_ONE_HOT_LEVELS = 16
_WINSORISED_SHARE = 0.005
_FOLDS = 5
_PRIOR_ROWS = 5

# Every setting is spelled out, so that a new default in scikit-learn does not move a score.
BOOSTING = {
    "max_iter": 50,
    "learning_rate": 0.15,
    "max_leaf_nodes": 15,
    "min_samples_leaf": 10,
    "l2_regularization": 1.0,
    "early_stopping": False,
}
_FOREST = {"n_estimators": 50, "min_samples_leaf": 3}
# Boosting grows trees for each class. Rarer classes are pooled, and count as never learned.
_MAX_CLASSES = 50
_POOLED = -1
# In standard deviations of the real target. Whatever lies further out has no skill either way.
_FARTHEST_OUTCOME = 1e9

Predictors = Sequence[tuple[bool, Floats, Floats]]
"""For each column: whether it is categorical, its rows to fit on, and its rows to test on."""


@dataclass(frozen=True)
class Utility:
    """Each model's R², or 2 AUC - 1. It is 0 where there was nothing to learn or to test."""

    linear: float = 0.0
    forest: float = 0.0
    boosting: float = 0.0

    @property
    def score(self) -> float:
        """The mean skill of the three models."""
        # Floored one by one: R² has no lower bound, and one bad model must not erase the others.
        return sum(max(skill, 0.0) for skill in (self.linear, self.forest, self.boosting)) / 3


def utility(columns: Sequence[AlignedColumn], target: str, seed: int) -> Utility:
    """Train three models on the synthetic rows, and test them on the held-out ones."""
    outcome = next(column for column in columns if column.name == target)
    fit_rows, test_rows = ~np.isnan(outcome.synthetic), ~np.isnan(outcome.held_out)
    fit_y, test_y = outcome.synthetic[fit_rows], outcome.held_out[test_rows]
    predictors = [
        (column.categorical, column.synthetic[fit_rows], column.held_out[test_rows])
        for column in columns
        if column is not outcome
    ]
    if not predictors or len(np.unique(fit_y)) < 2 or len(np.unique(test_y)) < 2:
        return Utility()
    predict = _classify if outcome.categorical else _regress
    return predict(predictors, fit_y, test_y, seed)


def _regress(predictors: Predictors, fit_y: Floats, test_y: Floats, seed: int) -> Utility:
    centre, spread = test_y.mean(), test_y.std()
    fit_y = ((fit_y - centre) / spread).clip(-_FARTHEST_OUTCOME, _FARTHEST_OUTCOME)
    test_y = (test_y - centre) / spread
    tree, linear = model_inputs(predictors, fit_y[:, None], seed)
    skills = []
    for model, (fit_x, test_x) in (
        (Ridge(alpha=1.0), linear),
        (RandomForestRegressor(**_FOREST, max_features=0.4, random_state=seed), tree),
        (HistGradientBoostingRegressor(**BOOSTING, random_state=seed), tree),
    ):
        predicted = model.fit(fit_x, fit_y).predict(test_x)
        skills.append(float(r2_score(test_y, predicted.clip(fit_y.min(), fit_y.max()))))
    return Utility(*skills)


def _classify(predictors: Predictors, fit_y: Floats, test_y: Floats, seed: int) -> Utility:
    classes, counts = np.unique(fit_y, return_counts=True)
    learned = classes[np.argsort(-counts, kind="stable")[:_MAX_CLASSES]]
    labels = np.where(np.isin(fit_y, learned), fit_y, _POOLED).astype(np.int64)
    outcomes = labels[:, None] == (learned[:1] if len(learned) == 2 else learned)
    tree, linear = model_inputs(predictors, outcomes.astype(np.float64), seed)
    tested = np.unique(test_y)
    skills = []
    for model, (fit_x, test_x) in (
        (LogisticRegression(C=1.0, max_iter=200), linear),
        (RandomForestClassifier(**_FOREST, max_features="sqrt", random_state=seed), tree),
        (HistGradientBoostingClassifier(**BOOSTING, random_state=seed), tree),
    ):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            chances = model.fit(fit_x, labels).predict_proba(test_x)
        gains = [
            2 * roc_auc_score(test_y == label, chance) - 1
            for label, chance in zip(model.classes_, chances.T, strict=True)
            if label in tested
        ]
        skills.append(float(sum(gains) / len(tested)))
    return Utility(*skills)


def model_inputs(
    predictors: Predictors, outcomes: Floats, seed: int
) -> tuple[list[Floats], list[Floats]]:
    """Return the matrices to fit and test on, first for trees and then for a linear model.

    Every coding is learned from the rows to fit on. `outcomes` has a column for each thing to
    predict.
    """
    rows = len(outcomes)
    folds = np.random.RandomState(seed).permutation(rows) % _FOLDS
    # With a column of zeros, a table that has no usable predictor needs no special case.
    shared = [np.zeros(rows + len(predictors[0][2]))]
    ranked, scaled = [], []
    for categorical, fit, test in predictors:
        values = np.concatenate([fit, test])
        if categorical:
            shared += _level_inputs(level_codes(values), outcomes, folds)
        elif len(known := present(fit)):
            if len(known) < rows:
                shared.append(np.isnan(values))
            values = np.nan_to_num(values, nan=np.median(known))
            ranked.append(_ranks(values, known))
            scaled.append(_winsorised(values, known))
    tree, linear = (np.column_stack([*shared, *numbers]) for numbers in (ranked, scaled))
    return np.split(tree, [rows]), np.split(linear, [rows])


def _ranks(values: Floats, known: Floats) -> Floats:
    """Return ranks, since scikit-learn's trees lose very large and very small numbers."""
    distinct = np.unique(known)
    return np.asarray(np.interp(values, distinct, np.arange(len(distinct))))


def _winsorised(values: Floats, known: Floats) -> Floats:
    """Winsorise and standardise, so that one wild value cannot decide a linear model's R²."""
    low, high = np.quantile(known, [_WINSORISED_SHARE, 1 - _WINSORISED_SHARE])
    unit, known = ((v.clip(low, high) - low) / (high - low or 1) for v in (values, known))
    return np.asarray((unit - known.mean()) / (known.std() or 1))


def _level_inputs(codes: Codes, outcomes: Floats, folds: Codes) -> list[Floats]:
    """Return an indicator for each level or, for many levels, their mean outcomes."""
    levels = np.unique(codes[: len(outcomes)])
    if len(levels) <= _MAX_ONE_HOT_LEVELS:
        return [codes == level for level in levels]
    return [_mean_by_level(codes, outcome, folds) for outcome in outcomes.T]


def _mean_by_level(codes: Codes, outcome: Floats, folds: Codes) -> Floats:
    """Return the target encoding (Micci-Barreca 2001), one input for any number of levels.

    A fitted row gets its level's mean over the other folds, or the model would read its answer.
    """
    fit, size = codes[: len(outcome)], codes.max() + 1
    centred = (outcome - outcome.mean()) / (outcome.std() or 1)

    def means(rows: np.ndarray) -> Floats:
        sums = np.bincount(fit[rows], centred[rows], size)
        return sums / (np.bincount(fit[rows], minlength=size) + _PRIOR_ROWS)

    by_fold = np.stack([means(folds != fold) for fold in range(_FOLDS)])
    return np.concatenate([by_fold[folds, fit], means(folds >= 0)[codes[len(outcome) :]]])
