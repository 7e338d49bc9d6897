"""Score a synthetic table against the real rows that it was and was not fitted on."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from synthony_eval.scores import diagnostics as preservation
from synthony_eval.scores.columns import Column, align
from synthony_eval.scores.diagnostics import detection_auc
from synthony_eval.scores.fidelity import pairs, shapes
from synthony_eval.scores.privacy import privacy
from synthony_eval.scores.utility import utility
from synthony_eval.tables.stress import SMALL_LIMIT
from synthony_eval.tables.table import Table


@dataclass(frozen=True)
class TableScores:
    """Finite figures by name. One that the table cannot show is absent."""

    scores: dict[str, float]
    """`shapes`, `pairs`, `privacy`, and `utility` if there is a target. Higher is better."""
    details: dict[str, float]
    preservation: dict[str, float]


def score_table(train: Table, held_out: Table, synthetic: pd.DataFrame, seed: int) -> TableScores:
    columns = align(train, held_out, synthetic)
    shape, pair = shapes(columns), pairs(columns)
    nearness = asdict(privacy(columns))
    skill = None if train.target is None else utility(columns, train.target, seed)
    is_small = len(train.frame) + len(held_out.frame) < SMALL_LIMIT
    return TableScores(
        scores=_known(
            {
                "shapes": shape,
                "pairs": pair,
                "utility": skill.score if skill else None,
                "privacy": nearness.pop("score"),
            }
        ),
        details=_known(
            {
                "shapes_held_out": shapes(columns, against="held_out"),
                "pairs_held_out": pairs(columns, against="held_out"),
                **({f"utility_{k}": v for k, v in asdict(skill).items()} if skill else {}),
                **nearness,
                "detection_auc": detection_auc(columns, seed),
                "missing_error": _missing_error(columns),
            }
        ),
        preservation=_known(
            {
                "skew": preservation.skew(columns),
                "cardinality": preservation.cardinality(columns),
                "zipf": preservation.zipf(columns),
                "small": (shape + pair) / 2 if is_small else None,
                "correlation": preservation.correlation(columns),
            }
        ),
    )


def four_scores(
    train: Table, held_out: Table, synthetic: pd.DataFrame, seed: int
) -> dict[str, float]:
    """The `scores` of `score_table`, without the cost of the rest."""
    columns = align(train, held_out, synthetic)
    skill = None if train.target is None else utility(columns, train.target, seed).score
    return _known(
        {
            "shapes": shapes(columns),
            "pairs": pairs(columns),
            "utility": skill,
            "privacy": privacy(columns).score,
        }
    )


def _missing_error(columns: Sequence[Column]) -> float:
    """The largest gap in any column between the training and the synthetic share of missing."""
    return float(max(abs(np.isnan(c.train).mean() - np.isnan(c.synthetic).mean()) for c in columns))


def _known(figures: Mapping[str, float | None]) -> dict[str, float]:
    return {name: float(value) for name, value in figures.items() if value is not None}
