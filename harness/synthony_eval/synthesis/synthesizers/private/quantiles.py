"""Private quantiles of a numeric column: where its bins begin, and how its values lie in each.

The rows are halved again and again with the exponential mechanism, as in Kaplan, Schnapp and
Stemmer (2022). The parts of one level of halving are disjoint, so a level is paid for once. All
choices are among the points of a `ValueGrid`, which depends on the column's domain alone.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from synthony_eval.synthesis.synthesizers.encoding.encoder import snap
from synthony_eval.synthesis.synthesizers.encoding.features import Feature, Indices, Vector
from synthony_eval.synthesis.synthesizers.private.accounting import Allowance

_EVEN_POINTS = 2**13
_DECADES = 36
_FINE_DECADES = 6
_EVEN_PRIOR, _ROUND_PRIOR, _EDGE_PRIOR = 0.75, 0.15, 0.05
_LEAST_REACH, _FAR_ODDS = 0.03, 0.002

_POINT_MASS_ODDS = 0.1
_ROUND_ODDS = 10
# A median lands about 1 / epsilon rows astray, so halving fewer rows than this many times that
# gives a worse guess than leaving them spread evenly.
_ROWS_TO_HALVE = 6
_TAIL_LENGTH = 1.3


@dataclass(frozen=True)
class ValueGrid:
    """The values that a private synthesizer can give a numeric column.

    They are evenly spaced points, and the round numbers of every magnitude. The round numbers
    resolve a column that spans many decades, and are where point masses usually lie.
    """

    points: Vector
    edges: Vector
    """Point i stands for the values from edge i to edge i + 1."""
    prior: Vector
    """Where to look for a quantile before seeing the rows. It sums to 1."""

    @classmethod
    def of(cls, feature: Feature) -> Self:
        """Return the grid for a feature's bounds and decimal places."""
        even = np.linspace(feature.low, feature.high, _EVEN_POINTS)
        rounds = _round_numbers(max(abs(feature.low), abs(feature.high)))
        rounds = rounds[(rounds > feature.low) & (rounds < feature.high)]
        points = np.unique(snap(np.concatenate([even, rounds]), feature))
        gaps = np.diff(points) if len(points) > 1 else np.ones(1)
        ends = points[0] - gaps[0] / 2, points[-1] + gaps[-1] / 2
        edges = np.r_[ends[0], points[:-1] + np.diff(points) / 2, ends[1]]
        prior = _EVEN_PRIOR * np.diff(edges) / (ends[1] - ends[0]) + _ROUND_PRIOR / len(points)
        prior[[0, np.abs(points).argmin()]] += _EDGE_PRIOR
        return cls(points, edges, prior / prior.sum())

    def around(self, starts: Indices) -> Self:
        """Return the grid with a prior that favours the values near these starts of bins.

        Otherwise a loose bound, or the long tail of a skewed column, would attract quantiles.
        """
        # The two cuts around a point mass count as one.
        cuts = self.points[starts[np.diff(starts, append=len(self.points) + 1) > 1]]
        cuts = cuts[cuts > self.points[0]]
        if not len(cuts):
            return self
        middle, reach = np.median(cuts), np.ptp(cuts)
        if len(cuts) == 1:
            nearer_bound = np.abs(self.points[[0, -1]] - middle).min()
            reach = max(nearer_bound, _LEAST_REACH * np.ptp(self.edges))
        prior = self.prior * ((reach / np.hypot(reach, self.points - middle)) ** 2 + _FAR_ODDS)
        return replace(self, prior=prior / prior.sum())

    def locate(self, values: Vector) -> Indices:
        """Return the index of the point that stands for each value."""
        return np.searchsorted(self.edges[1:-1], values, side="right")


def choose_bin_starts(
    grid: ValueGrid, cells: Indices, parts: int, levels: Sequence[Allowance]
) -> Indices:
    """Return the first grid point of each of about `parts` bins of equal mass.

    A point mass cannot be halved, so a split may instead give one point a bin of its own.
    """
    below = np.r_[0, np.bincount(cells, minlength=len(grid.points)).cumsum()]
    starts, spans = {0}, [(0, len(grid.points), parts)]
    for allowance in levels:
        halves, expected = [], grid.around(np.array(sorted(starts))).prior
        for low, high, wanted in spans:
            if wanted < 2 or high - low < 2:
                continue
            left, right = wanted // 2, wanted - wanted // 2
            # The left side ends before `stops`, and the right side begins at `resumes`.
            stops = np.r_[low + 1 : high, low:high]
            resumes = np.r_[low + 1 : high, low + 1 : high + 1]
            prior = expected[stops] * np.where(stops == resumes, 1, _POINT_MASS_ODDS)
            # A new row raises the load of the fuller side by 0 to 1.
            load = np.maximum(
                below[stops] - below[low], (below[high] - below[resumes]) * (left / right)
            )
            chosen = allowance.choose(-load, spread=1, prior=prior)
            stop, resume = int(stops[chosen]), int(resumes[chosen])
            starts |= {stop, resume} - {len(grid.points)}
            halves += [(low, stop, left), (resume, high, right)]
        spans = halves
    return np.array(sorted(starts))


def weigh_points(
    grid: ValueGrid, cells: Indices, starts: Indices, counts: Vector, levels: Sequence[Allowance]
) -> Vector:
    """Return the weight of each grid point within its bin. `counts` are the bins' noisy counts."""
    grid = grid.around(starts)
    steps = np.r_[0, grid.prior.cumsum()]
    # Spreading tied rows over their grid point lets a median fall among them.
    spots = steps[cells] + levels[0].rng.random(len(cells)) * grid.prior[cells]
    knots, masses = [np.zeros(1)], []
    for (low, high), count in zip(pairwise([*starts, len(grid.points)]), counts, strict=True):
        bounds, held = [steps[low], steps[high]], np.sort(spots[(cells >= low) & (cells < high)])
        for allowance in levels if high - low > 1 else ():
            if count / (len(bounds) - 1) * allowance.epsilon < _ROWS_TO_HALVE:
                break
            bounds = sorted([*bounds, *(_median(held, *b, allowance) for b in pairwise(bounds))])
        knots.append(np.r_[np.interp(bounds[1:-1], steps, np.arange(len(steps))), high])
        masses += [max(count, 1) / (len(bounds) - 1)] * (len(bounds) - 1)
    return _spread(grid, np.concatenate(knots), np.array(masses))


def locate_point_mass(
    grid: ValueGrid, cell: int, values: Vector, decimals: int | None, allowance: Allowance
) -> float:
    """Choose privately the commonest of the `values` that fell on one grid point.

    A point mass need not be a round number, and so need not be the grid point itself.
    """
    point, edges = float(grid.points[cell]), grid.edges[cell : cell + 2]
    step = max(0.0 if decimals is None else 10.0**-decimals, np.spacing(np.abs(edges).max()))
    nearest = round(point / step)
    low, high = min(math.ceil(edges[0] / step), nearest), max(math.floor(edges[1] / step), nearest)
    seen, counts = np.unique(np.rint(values / step).clip(low, high), return_counts=True)
    # Every multiple of the step must be possible, with a weight of exp(epsilon * count). The 1 that
    # all of them have is drawn as one candidate, and the rest of each weight as another.
    width, on_point = high - low + 1.0, counts[seen == nearest].sum()
    prior = np.r_[_ROUND_ODDS * width, width, -np.expm1(-allowance.epsilon * counts)]
    chosen = allowance.choose(np.r_[on_point, 0.0, counts], spread=1, prior=prior)
    anywhere = allowance.rng.integers(low, high, endpoint=True)
    return float(np.r_[point, anywhere * step, seen * step][chosen])


def _round_numbers(largest: float) -> Vector:
    """Return the numbers of four significant digits near `largest`, and of two far below it."""
    top = int(np.clip(np.log10(max(largest, 1e-250)), -250, 300))
    parts = []
    for below in range(_DECADES):
        digits = 4 if below < _FINE_DECADES else 2
        whole, power = np.arange(10.0 ** (digits - 1), 10.0**digits), top - below - digits + 1
        # 3 / 10 is the float that 0.3 is read as, and 3 * 0.1 is not.
        parts.append(whole * 10.0**power if power >= 0 else whole / 10.0**-power)
    positive = np.concatenate(parts)
    return np.concatenate([-positive, [0.0], positive])


def _median(spots: Vector, low: float, high: float, allowance: Allowance) -> float:
    """Return a private median of the sorted `spots` that lie between `low` and `high`."""
    inside = spots[np.searchsorted(spots, low) : np.searchsorted(spots, high)]
    fences, left = np.r_[low, inside, high], np.arange(len(inside) + 1.0)
    gap = allowance.choose(-np.maximum(left, left[::-1]), spread=1, prior=np.diff(fences))
    return float(allowance.rng.uniform(fences[gap], fences[gap + 1]))


def _spread(grid: ValueGrid, knots: Vector, masses: Vector) -> Vector:
    """Return grid weights that spread each mass evenly between its two knots.

    The outermost two masses decay towards the bounds instead. A bound is often far beyond most of
    the values, and an even tail would be all outliers.
    """
    weights, widths = np.zeros(len(grid.points)), np.diff(grid.edges)
    # A knot is a position on the grid, where point i covers i to i + 1.
    values = np.interp(knots, np.arange(len(grid.edges)), grid.edges)
    lengths = np.diff(values)
    for piece, (low, high) in enumerate(pairwise(knots)):
        cells = np.arange(min(int(low), len(weights) - 1), max(int(np.ceil(high)), int(low) + 1))
        cells = cells[cells < len(weights)]
        share = (np.minimum(high, cells + 1) - np.maximum(low, cells)) * widths[cells]
        if piece in (0, len(masses) - 1):
            inward = np.arange(len(masses))[slice(1, 3) if piece == 0 else slice(-3, -1)]
            inward = inward[np.diff(knots)[inward] > 1]
            if len(inward):
                scale = _TAIL_LENGTH * masses[piece] * lengths[inward].sum() / masses[inward].sum()
                distance = np.abs(grid.points[cells] - values[max(piece, 1)])
                share = share * np.exp((distance.min() - distance) / max(scale, 1e-300))
        share = share + 1e-300
        weights[cells] += masses[piece] * (share / share.sum())
    return weights
