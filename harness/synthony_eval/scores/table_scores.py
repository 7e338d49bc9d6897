"""Score a synthetic table against the real rows that it was and was not fitted on."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from synthony_eval.scores import diagnostics
from synthony_eval.scores.columns import AlignedColumn, align
from synthony_eval.scores.fidelity import pairs, shapes
from synthony_eval.scores.privacy import privacy
from synthony_eval.scores.utility import utility
from synthony_eval.tables.stress import SMALL_LIMIT
from synthony_eval.tables.table import Table


@dataclass(frozen=True)
class TableScores:
    """The figures of one synthetic table, by name. One that the table cannot show is absent."""

    scores: dict[str, float]
    """Those of `SCORES` that apply to the table."""
    details: dict[str, float]
    preservation: dict[str, float]


def score_table(
    train: Table,
    held_out: Table,
    synthetic: pd.DataFrame,
    seed: int,
    max_queries: int | None = None,
) -> TableScores:
    """Return the scores with their details, or raise `InputError` if the tables do not match.

    `max_queries` bounds the time that `privacy` takes.
    """
    columns = align(train, held_out, synthetic)
    scores, details = _measure(columns, train.target, seed, max_queries)
    is_small = len(train.frame) + len(held_out.frame) < SMALL_LIMIT
    return TableScores(
        scores=scores,
        details=_known(
            {
                "shapes_held_out": shapes(columns, against="held_out"),
                "pairs_held_out": pairs(columns, against="held_out"),
                **details,
                "detection_auc": diagnostics.detection_auc(columns, seed),
                "missing_error": _missing_error(columns),
            }
        ),
        preservation=_known(
            {
                "skew": diagnostics.skew(columns),
                "cardinality": diagnostics.cardinality(columns),
                "zipf": diagnostics.zipf(columns),
                "small": (scores["shapes"] + scores["pairs"]) / 2 if is_small else None,
                "correlation": diagnostics.correlation(columns),
            }
        ),
    )


def four_scores(
    train: Table, held_out: Table, synthetic: pd.DataFrame, seed: int
) -> dict[str, float]:
    """Return the `scores` of `score_table`, without the cost of the rest."""
    return _measure(align(train, held_out, synthetic), train.target, seed)[0]


def _measure(
    columns: Sequence[AlignedColumn], target: str | None, seed: int, max_queries: int | None = None
) -> tuple[dict[str, float], dict[str, float | None]]:
    """Compute every score. Return them, and the details that come with them."""
    scores = {"shapes": shapes(columns), "pairs": pairs(columns)}
    details: dict[str, float | None] = {}
    if target is not None:
        skills = utility(columns, target, seed)
        scores["utility"] = skills.score
        details |= {f"utility_{model}": skill for model, skill in asdict(skills).items()}
    nearness = asdict(privacy(columns, max_queries))
    scores["privacy"] = nearness.pop("score")
    return _known(scores), details | nearness


def _missing_error(columns: Sequence[AlignedColumn]) -> float:
    """Return the largest gap between a column's training and synthetic share of missing."""
    return float(max(abs(np.isnan(c.train).mean() - np.isnan(c.synthetic).mean()) for c in columns))


def _known(figures: Mapping[str, float | None]) -> dict[str, float]:
    return {name: float(value) for name, value in figures.items() if value is not None}
