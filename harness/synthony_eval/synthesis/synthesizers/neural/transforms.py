"""The transforms that give a network's inputs a standard normal distribution, and their inverses.

A point mass is a value that many rows share, such as zero. It is either spread over its part of the
normal curve or modelled as a category.
"""

import numpy as np
import torch
from torch import Tensor

from synthony_eval.synthesis.synthesizers.encoding.features import Indices, Matrix, Vector

_TAIL = 1e-4

_MIN_SHARE = 0.1
_MIN_ROWS = 2


class NormalScores:
    """The training rows as normal scores, with ties broken afresh at every draw.

    A value that many rows share, such as a zero or a category, owns a stretch of the normal
    curve. Spreading its rows over all of that leaves no spike for a network to miss.
    """

    def __init__(self, values: Matrix, device: torch.device) -> None:
        below, through = np.empty_like(values), np.empty_like(values)
        for place, column in enumerate(values.T):
            ordered = np.sort(column)
            below[:, place] = np.searchsorted(ordered, column, side="left")
            through[:, place] = np.searchsorted(ordered, column, side="right")
        self._start = torch.tensor(below / len(values), dtype=torch.float32, device=device)
        self._share = torch.tensor(
            (through - below) / len(values), dtype=torch.float32, device=device
        )

    def draw(self, chosen: Tensor) -> Tensor:
        """Return the scores of the chosen rows, with ties broken at random."""
        share = self._share[chosen]
        return _ndtri(self._start[chosen] + share * torch.rand_like(share))

    def middles(self) -> Tensor:
        """Return every row's scores, with ties left together at the middle of their stretch."""
        return _ndtri(self._start + self._share / 2)


class Quantiles:
    """Turns normal scores back into the values of each column."""

    def __init__(self, values: Matrix) -> None:
        self._ordered = np.sort(values, axis=0)

    def between(self, scores: Tensor) -> Matrix:
        """Return numbers, interpolated between the training values."""
        last = len(self._ordered) - 1
        rank = np.clip(self._ranks(scores) - 0.5, 0, last)
        part = rank % 1
        low, high = self._at(np.floor(rank)), self._at(np.ceil(rank))
        return np.where(low == high, low, low * (1 - part) + high * part)

    def nearest(self, scores: Tensor) -> Matrix:
        """Return training values only, as the codes of a category must be."""
        return self._at(np.floor(self._ranks(scores)))

    def _ranks(self, scores: Tensor) -> Matrix:
        ranks: Matrix = torch.special.ndtr(scores.double()).cpu().numpy() * len(self._ordered)
        return ranks

    def _at(self, ranks: Matrix) -> Matrix:
        """Return the values at these ranks. NaN is kept, so that divergence is noticed."""
        whole = np.nan_to_num(ranks).clip(0, len(self._ordered) - 1).astype(int)
        return np.where(np.isnan(ranks), np.nan, np.take_along_axis(self._ordered, whole, axis=0))


class MixedNumber:
    """Encodes a number as a dummy that names its point mass, and a normal score if it has none."""

    def __init__(self, values: Vector) -> None:
        self._masses, dummy = point_masses(values)
        rest = values[dummy == len(self._masses)]
        self._quantiles = Quantiles((rest if len(rest) else values)[:, None])
        self.has_masses = len(self._masses) > 0
        self.dummy_levels = len(self._masses) + 1

    def split(self, values: Vector) -> tuple[Tensor, Indices]:
        """Return the scores and the dummy of the values that this was made from."""
        _, dummy = point_masses(values)
        free = dummy == len(self._masses)
        scores = torch.zeros(len(values))
        scores[free] = NormalScores(values[free, None], scores.device).middles()[:, 0]
        return scores, dummy

    def join(self, scores: Tensor, dummy: Indices) -> Vector:
        """Return the numbers that scores and a dummy stand for."""
        values = self._quantiles.between(scores[:, None])[:, 0]
        held = dummy < len(self._masses)
        values[held] = self._masses[dummy[held]]
        return values


def point_masses(values: Vector) -> tuple[Vector, Indices]:
    """Return the values that at least a tenth of the rows share, and which of them each row holds.

    A row that holds none gets the index after the last.
    """
    distinct, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    common = counts >= max(_MIN_SHARE * len(values), _MIN_ROWS)
    index = np.where(common, common.cumsum() - 1, common.sum())
    return distinct[common], index[inverse]


def _ndtri(shares: Tensor) -> Tensor:
    scores: Tensor = torch.special.ndtri(shares.clamp(_TAIL, 1 - _TAIL))
    return scores
