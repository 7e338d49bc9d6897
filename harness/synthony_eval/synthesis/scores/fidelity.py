"""The fidelity scores: `shapes` compares single columns, and `pairs` each two columns."""

from collections.abc import Sequence
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd

from synthony_eval.synthesis.scores.columns import (
    AlignedColumn,
    Codes,
    Floats,
    level_codes,
    present,
    quantile_bins,
)

Reference = Literal["train", "held_out"]

# SDMetrics rounds so that floating-point dust does not move a value off a point mass.
_DECIMALS = 14
_BINS = 10


def shapes(columns: Sequence[AlignedColumn], against: Reference = "train") -> float:
    """Return how well each column's own distribution is kept, as SDMetrics' Column Shapes does.

    It departs from SDMetrics in one case. A column that the synthetic table left wholly empty
    scores 0 here, where SDMetrics leaves it out of the mean and so rewards the loss.
    """
    similarities = [
        _similarity(real, present(column.synthetic), column.categorical)
        for column in columns
        if len(real := present(getattr(column, against)))
    ]
    return float(np.mean(similarities)) if similarities else 1.0


def pairs(columns: Sequence[AlignedColumn], against: Reference = "train") -> float:
    """Return how well the joint distribution of each two columns is kept, gaps included."""
    real_rows = len(getattr(columns[0], against))
    binned = [_bin_codes(c, np.concatenate([getattr(c, against), c.synthetic])) for c in columns]
    # A table of one column has no pair, and is judged by that column.
    joints = (_joint_codes(*two) for two in combinations(binned, 2)) if len(binned) > 1 else binned
    return 1 - float(np.mean([_total_variation(j[:real_rows], j[real_rows:]) for j in joints]))


def _similarity(real: Floats, synthetic: Floats, categorical: bool) -> float:
    if not len(synthetic):
        return 0.0
    if categorical:
        return 1 - _total_variation(level_codes(real), level_codes(synthetic))
    return 1 - _kolmogorov_smirnov(real.round(_DECIMALS), synthetic.round(_DECIMALS))


def _total_variation(first: Codes, second: Codes) -> float:
    size = max(first.max(), second.max()) + 1
    shares = [np.bincount(codes, minlength=size) / len(codes) for codes in (first, second)]
    return min(float(np.abs(shares[0] - shares[1]).sum() / 2), 1.0)


def _kolmogorov_smirnov(first: Floats, second: Floats) -> float:
    # scipy's ks_2samp would spend most of its time on an exact p-value.
    points = np.concatenate([first, second])
    below = [np.searchsorted(np.sort(v), points, side="right") / len(v) for v in (first, second)]
    return float(np.abs(below[0] - below[1]).max())


def _bin_codes(column: AlignedColumn, values: Floats) -> Codes:
    return level_codes(values) if column.categorical else quantile_bins(values, column.train, _BINS)


def _joint_codes(first: Codes, second: Codes) -> Codes:
    """Return a code for each row's combination of the two columns."""
    joint: Codes = first * (second.max() + 1) + second
    # Two columns of 3,000 levels have nine million combinations, so number only those that occur.
    return pd.factorize(joint)[0] if joint.max() > len(joint) else joint
