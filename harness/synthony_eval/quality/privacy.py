"""`privacy`: whether synthetic rows lie nearer the training rows than chance would put them.

It orders synthesizers as SYNTHONY's Proportion Closer to Real does, rescaled so that a copy scores
0 and chance scores 1. It is evidence about memorising, and no guarantee.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from synthony_eval.quality.columns import Column, Floats
from synthony_eval.quality.gower import near_pairs, place

# Relative, so that |0.3 - 0.2| ties with |0.2 - 0.1| while only an equal row ties with a copy.
_TIE_TOLERANCE = 1e-9
_NOISE_STANDARD_ERRORS = 2


@dataclass(frozen=True)
class Privacy:
    score: float
    nearest_train_share: float
    """s: the share of synthetic rows whose nearest real row is a training row."""
    identity_train_share: float
    """i: what s would be for a copy of the training rows."""
    chance_train_share: float
    """c: the training share of the real rows."""
    copy_rate: float
    """The share of synthetic rows that equal a training row."""
    held_out_copy_rate: float
    """The same for the held-out rows: how often real rows repeat anyway."""
    dcr_ratio: float | None
    """The median distance to the closest training row, synthetic over held-out."""


def privacy(columns: Sequence[Column]) -> Privacy:
    points = place(columns)
    train_rows = len(points.train)
    real, which, repeats = np.unique(
        np.concatenate([points.train, points.held_out]),
        axis=0,
        return_inverse=True,
        return_counts=True,
    )
    in_train = np.bincount(which.ravel()[:train_rows], minlength=len(real))
    shares, closest = _nearest(points.synthetic, real, in_train, repeats)
    chance = train_rows / int(repeats.sum())
    # A copied row is nearest to exactly the real rows that equal it.
    identity = float(np.mean((in_train / repeats)[which.ravel()[:train_rows]]))
    share = float(shares.mean())
    noise = _NOISE_STANDARD_ERRORS * math.sqrt(chance * (1 - chance) / train_rows)
    _, held_out_closest = _nearest(points.held_out, real, in_train, repeats)
    baseline = float(np.median(held_out_closest))
    seen = set(_rows([column.train for column in columns]))
    return Privacy(
        score=(identity - share) / (identity - chance) if identity - chance > noise else 1.0,
        nearest_train_share=share,
        identity_train_share=identity,
        chance_train_share=chance,
        copy_rate=_share_in(seen, [column.synthetic for column in columns]),
        held_out_copy_rate=_share_in(seen, [column.held_out for column in columns]),
        dcr_ratio=float(np.median(closest)) / baseline if baseline > 0 else None,
    )


def _nearest(
    queries: Floats, real: Floats, in_train: np.ndarray, repeats: np.ndarray
) -> tuple[Floats, Floats]:
    """For each query, the training share of its nearest rows and its closest training row."""
    shares, closest = [], []
    trained_on = in_train > 0
    for query, row, distance in near_pairs(queries, real, trained_on):
        starts = np.flatnonzero(np.diff(query, prepend=-1))
        tied = distance <= np.minimum.reduceat(distance, starts)[query] * (1 + _TIE_TOLERANCE)
        shares.append(
            np.bincount(query, in_train[row] * tied) / np.bincount(query, repeats[row] * tied)
        )
        closest.append(np.minimum.reduceat(np.where(trained_on[row], distance, np.inf), starts))
    return np.concatenate(shares), np.concatenate(closest)


def _rows(columns: Sequence[Floats]) -> list[tuple[float, ...]]:
    # NaN equals nothing, itself included.
    return list(map(tuple, np.nan_to_num(np.column_stack(columns), nan=np.inf).tolist()))


def _share_in(seen: set[tuple[float, ...]], columns: Sequence[Floats]) -> float:
    return float(np.mean([row in seen for row in _rows(columns)]))
