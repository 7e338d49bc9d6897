"""Score a synthetic table against the real rows that it was and was not fitted on.

Beside the scores come two diagnostics: whether synthetic rows can be detected, and which stresses
survive. A stress's figure runs from 0 to 1, and is None where no column shows that stress. All real
rows decide which columns are stressed, as in the profile, and the synthetic rows are compared with
the training rows. These figures are the evidence for a calibrated registry.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from synthony_eval.synthesis.scores.columns import AlignedColumn, Codes, Floats, align, present
from synthony_eval.synthesis.scores.definitions import TableScores
from synthony_eval.synthesis.scores.fidelity import pairs, shapes
from synthony_eval.synthesis.scores.privacy import privacy
from synthony_eval.synthesis.scores.utility import BOOSTING, model_inputs, utility
from synthony_eval.synthesis.tables import stress
from synthony_eval.synthesis.tables.table import Table

_MIN_DETECTION_ROWS = 10


def score_table(
    train: Table,
    held_out: Table,
    synthetic: pd.DataFrame,
    seed: int,
    max_queries: int | None = None,
    *,
    only_scores: bool = False,
) -> TableScores:
    """Return the scores with their details, or raise `InputError` if the tables do not match.

    `max_queries` bounds the time that `privacy` takes, and `only_scores` spares that of the rest.
    """
    columns = align(train, held_out, synthetic)
    scores, skills = {"shapes": shapes(columns), "pairs": pairs(columns)}, {}
    if train.target is not None:
        models = utility(columns, train.target, seed)
        scores["utility"], skills = models.score, asdict(models)
    nearness = asdict(privacy(columns, max_queries))
    scores["privacy"] = nearness.pop("score")
    if only_scores:
        return TableScores(scores, {}, {})
    missing_gaps = (np.isnan(c.train).mean() - np.isnan(c.synthetic).mean() for c in columns)
    details = {
        "shapes_held_out": shapes(columns, against="held_out"),
        "pairs_held_out": pairs(columns, against="held_out"),
        **{f"utility_{model}": skill for model, skill in skills.items()},
        **nearness,
        "detection_auc": _detection_auc(columns, seed),
        "missing_error": max(map(abs, missing_gaps)),
    }
    is_small = len(train.frame) + len(held_out.frame) < stress.SMALL_LIMIT
    preservation = {
        "skew": _skew(columns),
        "cardinality": _cardinality(columns),
        "zipf": _zipf(columns),
        "small": (scores["shapes"] + scores["pairs"]) / 2 if is_small else None,
        "correlation": _correlation(columns),
    }
    return TableScores(scores, _known(details), _known(preservation))


def _known(figures: Mapping[str, float | None]) -> dict[str, float]:
    return {name: float(value) for name, value in figures.items() if value is not None}


def _detection_auc(columns: Sequence[AlignedColumn], seed: int) -> float | None:
    """Return how well boosting tells synthetic rows from held-out ones. 0.5 is not at all.

    It is the AUC over two folds, on as many synthetic rows as held-out ones, and None for too few.
    Against the training rows a copy would meet its twin under the other label, and score near 0.
    """
    sizes = len(columns[0].held_out), len(columns[0].synthetic)
    if (rows := min(sizes)) < _MIN_DETECTION_ROWS:
        return None
    random = np.random.RandomState(seed)
    real, generated = (random.permutation(size)[:rows] for size in sizes)
    values = [np.concatenate([c.held_out[real], c.synthetic[generated]]) for c in columns]
    is_synthetic = np.repeat([0.0, 1.0], rows)
    even = np.arange(2 * rows) % 2 == 0
    areas = []
    for fit in (even, ~even):
        predictors = [
            (column.categorical, both[fit], both[~fit])
            for column, both in zip(columns, values, strict=True)
        ]
        (fitted, tested), _ = model_inputs(predictors, is_synthetic[fit, None], seed)
        model = HistGradientBoostingClassifier(**BOOSTING, random_state=seed)
        model.fit(fitted, is_synthetic[fit])
        areas.append(roc_auc_score(is_synthetic[~fit], model.decision_function(tested)))
    return float(np.mean(areas))


def _skew(columns: Sequence[AlignedColumn]) -> float | None:
    """Return one minus the relative error of skewness, averaged over the skewed columns."""
    skewed = (
        (stress.skewness(column.train), stress.skewness(column.synthetic))
        for column in columns
        if not column.categorical and abs(stress.skewness(column.real)) > stress.SKEW_LIMIT
    )
    return _mean(max(1 - abs(generated / real - 1), 0.0) for real, generated in skewed if real)


def _cardinality(columns: Sequence[AlignedColumn]) -> float | None:
    """Return the share of training levels that appear again, over the many-levelled columns."""
    return _mean(
        float(np.isin(levels, column.synthetic).mean())
        for column in columns
        if column.categorical and len(_counts(column.real)) > stress.CARDINALITY_LIMIT
        if len(levels := np.unique(present(column.train)))
    )


def _zipf(columns: Sequence[AlignedColumn]) -> float | None:
    """Return the overlap of the long-tailed columns' tails: shared mass over combined mass."""
    return _mean(
        _tail_overlap(column)
        for column in columns
        if column.categorical and stress.zipf_share(_counts(column.real)) > stress.ZIPF_LIMIT
        if len(_counts(column.train)) > 1
    )


def _correlation(columns: Sequence[AlignedColumn]) -> float | None:
    """Return one minus the relative error of rank correlation, over the correlated pairs."""
    numeric = [column for column in columns if not column.categorical]
    real = _rank_correlations([column.train for column in numeric])
    errors = np.abs(real - _rank_correlations([column.synthetic for column in numeric]))
    if not (correlated := np.abs(real) > stress.CORRELATION_LIMIT).any():
        return None
    return max(1 - float(errors[correlated].sum() / np.abs(real[correlated]).sum()), 0)


def _tail_overlap(column: AlignedColumn) -> float:
    train, synthetic = (present(v).astype(np.int64) for v in (column.train, column.synthetic))
    size = max(train.max(), synthetic.max(initial=0)) + 1
    real, generated = (np.bincount(v, minlength=size) / max(len(v), 1) for v in (train, synthetic))
    tail = np.argsort(-real, kind="stable")[stress.head_size(int(np.count_nonzero(real))) :]
    return float(np.minimum(real, generated)[tail].sum() / np.maximum(real, generated)[tail].sum())


def _rank_correlations(columns: Sequence[Floats]) -> Floats:
    matrix = pd.DataFrame(dict(enumerate(columns))).rank().corr().to_numpy()
    upper: Floats = matrix[np.triu_indices(len(columns), k=1)]
    return np.nan_to_num(upper)


def _counts(values: Floats) -> Codes:
    return np.unique(present(values), return_counts=True)[1]


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return sum(listed) / len(listed) if listed else None
