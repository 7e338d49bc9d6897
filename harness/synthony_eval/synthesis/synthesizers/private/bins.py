"""Cuts each column into a few bins, privately, and turns bins back into values.

Noise drowns a table of many cells, so the private models see only bins: the quantiles and point
masses of a number, and the common levels of a category with the rare ones pooled (as McKenna,
Miklau and Sheldon 2021 compress a domain). More rows and more budget give more bins.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from synthony_eval.synthesis.synthesizers.encoding.features import Feature, Indices, Matrix, Vector
from synthony_eval.synthesis.synthesizers.private import quantiles
from synthony_eval.synthesis.synthesizers.private.accounting import Allowance, PrivacyLedger
from synthony_eval.synthesis.synthesizers.private.quantiles import ValueGrid

_COUNT_SHARE = 0.01
# These are shares of a column's equal part of the budget. A category needs only the histogram.
_HISTOGRAM_SHARE, _CUT_SHARE, _SHAPE_SHARE = 0.15, 0.1, 0.1
_MAX_PARTS, _MAX_LEVELS, _MAX_HALVINGS = 20, 64, 5
_RESOLUTION = 2.0
_SIGMAS_TO_KEEP = 2.0


@dataclass(frozen=True)
class Bins:
    """The bins of one column. All that they hold has been paid for, and may be used freely."""

    values: Vector
    """Each value that the column can be given."""
    bin_of: Indices
    """The bin of each value."""
    weights: Vector
    """How likely each value is, relative to the others of its bin."""
    counts: Vector
    """The noisy number of rows in each bin."""
    variance: Vector
    ordered: bool

    def __len__(self) -> int:
        return len(self.counts)

    def draw_values(self, bins: Indices, rng: np.random.Generator) -> Vector:
        """Return a value from each of these bins."""
        values = np.empty(len(bins))
        for number in np.unique(bins):
            rows, cells = np.flatnonzero(bins == number), np.flatnonzero(self.bin_of == number)
            drawn = draw_systematic(self.weights[None, cells], np.zeros_like(rows), rng)
            values[rows] = self.values[cells[drawn]]
        return values


@dataclass(frozen=True)
class Binning:
    """A table's bins, and its noisy number of rows."""

    columns: tuple[Bins, ...]
    rows: float
    signal: float
    """A signal-to-noise ratio: the rows, times the root of one column's part of the budget."""

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self.columns))


def bin_table(
    matrix: Matrix, features: Sequence[Feature], ledger: PrivacyLedger, rng: np.random.Generator
) -> tuple[Binning, Indices]:
    """Return the binning, which is safe to release, and the real rows' bins, which are not."""
    counting = ledger.pay("count the rows", _COUNT_SHARE * ledger.rho, rng)
    rows = float(counting.measure(np.array([len(matrix)]))[0])
    part = ledger.rho / len(features)
    signal = max(rows, counting.sigma) * math.sqrt(part)
    columns, codes = [], np.empty(matrix.shape, dtype=np.intp, order="F")
    for place, feature in enumerate(features):
        budget = _ColumnBudget(feature.name, part, ledger, rng)
        if feature.categorical:
            cells = matrix[:, place].astype(np.intp)
            bins = _bin_levels(cells, feature.levels, rows, budget)
        else:
            bins, cells = _bin_numbers(matrix[:, place], feature, signal, budget)
        columns.append(bins)
        codes[:, place] = bins.bin_of[cells]
    # Every histogram counts the rows again.
    totals = [rows, *(bins.counts.sum() for bins in columns)]
    variances = np.array([counting.sigma**2, *(bins.variance.sum() for bins in columns)])
    rows = max(float(np.average(totals, weights=1 / variances)), 1.0)
    return Binning(tuple(columns), rows, signal), codes


def draw_systematic(weights: Matrix, groups: Indices, rng: np.random.Generator) -> Indices:
    """Return, for each of `groups`, a column drawn in proportion to that row of `weights`.

    Within a group every column is drawn its expected number of times, rounded up or down at random.
    That adds less noise than independent draws would.
    """
    count, width = weights.shape
    sizes = np.bincount(groups, minlength=count)
    order = np.lexsort((rng.random(len(groups)), groups))
    ranks = np.empty(len(groups))
    ranks[order] = np.arange(len(groups)) - np.repeat(sizes.cumsum() - sizes, sizes)
    points = (ranks + rng.uniform(size=(count,))[groups]) / sizes[groups]
    ladders = weights.cumsum(axis=1)
    ladders = ladders / ladders[:, -1:] + np.arange(count)[:, None]
    positions = np.searchsorted(ladders.ravel(), groups + points, side="right")
    return np.asarray(np.minimum(positions - groups * width, width - 1))


def nearest_counts(noisy: Vector, variance: Vector, total: float) -> Vector:
    """Return the non-negative counts that sum to `total` and best explain the noisy ones."""
    order = np.argsort(-noisy / variance, kind="stable")
    shifts = (noisy[order].cumsum() - total) / variance[order].cumsum()
    return np.maximum(noisy - float(shifts.max()) * variance, 0.0)


@dataclass(frozen=True)
class _ColumnBudget:
    """One column's part of the budget."""

    column: str
    rho: float
    ledger: PrivacyLedger
    rng: np.random.Generator

    def pay(self, purpose: str, share: float, levels: int = 1) -> list[Allowance]:
        """Pay a share of this budget, and return it as `levels` equal allowances."""
        purpose, rho = f"{purpose} of {self.column}", share * self.rho / levels
        return [self.ledger.pay(purpose, rho, self.rng) for _ in range(levels)]


def _bin_levels(cells: Indices, levels: int, rows: float, budget: _ColumnBudget) -> Bins:
    """Return the bins of a category: one for each level above the noise, and one for the rest."""
    (histogram,) = budget.pay("measure the histogram", _HISTOGRAM_SHARE)
    noisy, sigma = histogram.measure(np.bincount(cells, minlength=levels)), histogram.sigma
    # Among many levels, noise alone lifts some to the square root of 2 log(levels) sigmas.
    floor = sigma * max(_SIGMAS_TO_KEEP, math.sqrt(2 * math.log(levels)))
    kept = np.argsort(-noisy, kind="stable")[:_MAX_LEVELS]
    kept = kept[: max(1, np.count_nonzero(noisy > floor))]
    bin_of = np.full(levels, len(kept))
    bin_of[kept] = np.arange(len(kept))
    counts = np.bincount(bin_of, noisy).astype(float)
    variance = np.bincount(bin_of).astype(float) * sigma**2
    weights, rare = np.ones(levels), bin_of == len(kept)
    if rare.any():
        # Trust the differences among rare levels as far as they exceed what noise would give.
        mean = max(rows - noisy[kept].sum(), sigma) / rare.sum()
        trust = 1 - sigma**2 / max(noisy[rare].var(), sigma**2)
        weights[rare] = np.maximum(mean + trust * (noisy[rare] - noisy[rare].mean()), mean / 100)
    return Bins(np.arange(float(levels)), bin_of, weights, counts, variance, ordered=False)


def _bin_numbers(
    values: Vector, feature: Feature, signal: float, budget: _ColumnBudget
) -> tuple[Bins, Indices]:
    """Return the bins of a number, and the position of each real value among the bins' values."""
    grid = ValueGrid.of(feature)
    points, gaps = len(grid.points), np.isnan(values)
    cells = grid.locate(values)
    # A gap that the domain does not allow is filled without a look at any other row.
    cells[gaps] = points if feature.missing else budget.rng.choice(points, gaps.sum(), p=grid.prior)
    present = cells[cells < points]

    # More bins blur a relationship less, but spread the rows over more noisy cells.
    parts = int(np.clip(round(_RESOLUTION * signal**0.25), 2, _MAX_PARTS))
    if points <= parts + 1:
        starts = np.arange(points)
    else:
        levels = budget.pay("cut the bins", _CUT_SHARE, math.ceil(math.log2(parts)))
        starts = quantiles.choose_bin_starts(grid, present, parts, levels)
    (histogram,) = budget.pay("measure the histogram", _HISTOGRAM_SHARE)
    if feature.missing:
        starts = np.r_[starts, points]
    size = points + feature.missing
    noisy = histogram.measure(np.add.reduceat(np.bincount(cells, minlength=size), starts))

    floor = max(_SIGMAS_TO_KEEP * histogram.sigma, noisy.sum() / (3 * parts))
    firsts = _merge_thin(noisy, np.diff(np.r_[starts, size]) == 1, floor, feature.missing)
    starts, counts = starts[firsts], np.add.reduceat(noisy, firsts)
    variance = np.diff(np.r_[firsts, len(noisy)]) * histogram.sigma**2

    choices, weights, numbers = np.r_[grid.points, np.nan][:size], np.ones(size), starts < points
    if len(starts) < size:
        halvings = int(np.clip(math.log2(max(signal / parts, 1)) - 2, 1, _MAX_HALVINGS))
        levels = budget.pay("shape the bins", _SHAPE_SHARE, halvings)
        weights[:points] = quantiles.weigh_points(
            grid, present, starts[numbers], counts[numbers], levels
        )
        # A bin of one point has no shape, so its rows can spend the same budget on its exact value.
        whole = Allowance(sum(level.rho for level in levels), budget.rng)
        for cell in starts[numbers & (np.diff(np.r_[starts, size]) == 1)]:
            held = values[(cells == cell) & ~gaps]
            choices[cell] = quantiles.locate_point_mass(grid, cell, held, feature.decimals, whole)
    bin_of = np.searchsorted(starts, np.arange(size), side="right") - 1
    return Bins(choices, bin_of, weights, counts, variance, ordered=True), cells


def _merge_thin(noisy: Vector, single: np.ndarray, floor: float, missing: bool) -> Indices:
    """Return the first bin of each run of bins that should be merged to reach `floor` rows.

    Point masses and the bin of missing values are never merged.
    """
    alone = single & (noisy >= floor)
    alone[-1] |= missing
    firsts = [0]
    for here in range(1, len(noisy)):
        ends_run = here + 1 == len(noisy) or alone[here + 1]
        thin = noisy[firsts[-1] : here].sum() < floor or (ends_run and noisy[here] < floor)
        if alone[here] or alone[here - 1] or not thin:
            firsts.append(here)
    return np.array(firsts)
