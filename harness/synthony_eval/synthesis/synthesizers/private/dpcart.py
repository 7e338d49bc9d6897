"""DPCART: sequential CART synthesis with differentially private trees.

The columns are drawn one after another, each from the leaves of a tree over the earlier ones, as in
Reiter (2005) and, with differential privacy, dpart (Mahiou, Xu and Ganev 2022). The trees follow
Friedman and Schuster (2010): the exponential mechanism chooses each split, and the leaves hold
noisy histograms.

Composition: the bins are paid for first, and the trees share the rest equally. A tree's levels
share its part equally, each between choosing splits and measuring the new leaves. Trees and levels
add up in zCDP. The nodes of one level hold disjoint rows, so they are paid for once.

Departures:

- A leaf never hands out real values, as Reiter's do. It draws a bin, and the bin draws a value.
- Here every column is binned and has a tree, where dpart lets each column have any private model.
- Splits are scored by absolute distance from the node's noisy histogram. The Gini index has the
  same sensitivity but is quadratic, so all but the strongest dependence would be lost in the noise.
- The noise is Gaussian, and the depth follows from the noisy number of rows.
- The table's target, if it has one, is drawn first. The other columns keep their order.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from synthony_eval.synthesis.synthesizers.encoding.features import Indices, Matrix, Vector
from synthony_eval.synthesis.synthesizers.private.accounting import Allowance
from synthony_eval.synthesis.synthesizers.private.bins import (
    Binning,
    draw_systematic,
    nearest_counts,
)
from synthony_eval.synthesis.synthesizers.private.private_synthesizer import PrivateSynthesizer

# A node is split while its noisy count is this many times the noise in its whole histogram.
_SIGNAL_TO_SPLIT = 4.0
_MIN_ROWS_TO_SPLIT = 20

_CHOOSE_SHARE = 0.3
_SIGNAL_PER_LEAF = 20
_MAX_DEPTH = 8


@dataclass(frozen=True)
class TreeSplit:
    """Sends the rows of `leaf` whose bin in `column` is from `low` up to `high` to a new leaf."""

    leaf: int
    column: int
    low: int
    high: int

    def moves(self, codes: Indices, leaves: Indices) -> np.ndarray:
        """Return which rows go to the new leaf."""
        bins = codes[:, self.column]
        return np.asarray((leaves == self.leaf) & (bins >= self.low) & (bins < self.high))


@dataclass(frozen=True)
class PrivateTree:
    """A tree that predicts the bins of `column` from those of other columns.

    Split i creates leaf i + 1. Each leaf has a row of `weights` over the bins.
    """

    column: int
    splits: tuple[TreeSplit, ...]
    weights: Matrix

    def leaves(self, codes: Indices) -> Indices:
        """Return the leaf of each row."""
        leaves = np.zeros(len(codes), dtype=np.intp)
        for leaf, split in enumerate(self.splits, start=1):
            leaves[split.moves(codes, leaves)] = leaf
        return leaves


@dataclass(kw_only=True, eq=False)
class DPCART(PrivateSynthesizer):
    """Draws each column's bin from the leaves of a private tree on the columns before it.

    See `PrivateSynthesizer` for the guarantee and its conditions.
    """

    def _learn(
        self, codes: Indices, binning: Binning, target: int | None, rng: np.random.Generator
    ) -> None:
        # A shallow tree can use only a few columns. With the target first, every tree can use it.
        order = sorted(range(len(binning.columns)), key=lambda column: column != target)
        varying = [column for column in order if binning.sizes[column] > 1]
        depth = int(np.clip(round(math.log2(binning.signal / _SIGNAL_PER_LEAF)), 1, _MAX_DEPTH))
        # The first column has nothing to split on, and its histogram is already measured.
        grown = varying[1:] or varying
        rho = self.ledger.remaining / max(len(grown) * depth, 1)
        self._trees: list[PrivateTree] = []
        for place, column in enumerate(varying):
            levels = [
                (
                    self.ledger.pay("choose a level's splits", _CHOOSE_SHARE * rho, rng),
                    self.ledger.pay("measure a level's leaves", (1 - _CHOOSE_SHARE) * rho, rng),
                )
                for _ in range(depth * (column in grown))
            ]
            self._trees.append(grow_tree(codes, binning, column, varying[:place], levels))

    def _draw(self, rows: int, rng: np.random.Generator) -> Indices:
        codes = np.zeros((rows, len(self._binning.columns)), dtype=np.intp, order="F")
        for tree in self._trees:
            codes[:, tree.column] = draw_systematic(tree.weights, tree.leaves(codes), rng)
        return codes


def grow_tree(
    codes: Indices,
    binning: Binning,
    column: int,
    predictors: Sequence[int],
    levels: Sequence[tuple[Allowance, Allowance]],
) -> PrivateTree:
    """Return a private tree for `column`, given each level's allowances to choose and measure."""
    bins, outcomes = binning.columns[column], codes[:, column]
    root = nearest_counts(bins.counts, bins.variance, binning.rows)
    estimates = [_LeafEstimate(root, bins.variance, root)]
    leaves = np.zeros(len(codes), dtype=np.intp)
    candidates = _SplitCandidates(codes, binning, predictors)
    splits: list[TreeSplit] = []
    for choosing, measuring in levels:
        sigma = measuring.sigma
        least = max(_SIGNAL_TO_SPLIT * sigma * np.sqrt(len(bins)), _MIN_ROWS_TO_SPLIT)
        for leaf, parent in enumerate(list(estimates)):
            rows = np.flatnonzero(leaves == leaf)
            if candidates.splits and parent.counts.sum() >= least:
                shares = parent.counts / parent.counts.sum()
                scores = candidates.scores(rows, outcomes[rows], shares)
                split = TreeSplit(leaf, *candidates.splits[choosing.choose(scores, spread=4)])
                splits.append(split)
                leaves[split.moves(codes, leaves)] = len(estimates)
                cells = (leaves[rows] != leaf) * len(bins) + outcomes[rows]
                real = np.bincount(cells, minlength=2 * len(bins)).reshape(2, -1)
                estimates[leaf], moved = _children(parent, measuring.measure(real), sigma)
                estimates.append(moved)
            else:
                noisy = measuring.measure(np.bincount(outcomes[rows], minlength=len(bins)))
                estimates[leaf] = _measured_again(parent, noisy, sigma)
    return PrivateTree(column, tuple(splits), np.array([leaf.counts for leaf in estimates]) + 1e-9)


@dataclass(frozen=True)
class _LeafEstimate:
    """A leaf's histogram: the unbiased `noisy` estimate, and non-negative `counts` to draw from."""

    noisy: Vector
    variance: Vector
    counts: Vector


class _SplitCandidates:
    """Every split of the predictors: a threshold of ordered bins, or one level against the rest."""

    def __init__(self, codes: Indices, binning: Binning, predictors: Sequence[int]) -> None:
        self.splits = [
            (column, 0 if bins.ordered else high - 1, high)
            for column in predictors
            for bins in [binning.columns[column]]
            for high in range(1, len(bins) + (len(bins) > 2 and not bins.ordered))
        ]
        starts = np.cumsum([0, *binning.sizes])
        self._width = starts[-1]
        self._stacked = codes[:, predictors] + starts[list(predictors)]
        self._lows = [starts[column] + low for column, low, _ in self.splits]
        self._highs = [starts[column] + high for column, _, high in self.splits]

    def scores(self, rows: Indices, outcomes: Indices, shares: Vector) -> Vector:
        """Return, for each split, how far its sides' histograms are from the node's `shares`.

        A row adds 1 to one count and `shares` to those expected, and so moves a score by 2 at most.
        """
        size = len(shares)
        cells = (self._stacked[rows] + 1) * size + outcomes[:, None]
        table = np.bincount(cells.ravel(), minlength=(self._width + 1) * size)
        running = table.reshape(-1, size).cumsum(axis=0)
        inside = running[self._highs] - running[self._lows]
        sides = np.stack([inside, np.bincount(outcomes, minlength=size) - inside])
        return np.asarray(np.abs(sides - sides.sum(axis=2, keepdims=True) * shares).sum((0, 2)))


def _children(
    parent: _LeafEstimate, noisy: Matrix, sigma: float
) -> tuple[_LeafEstimate, _LeafEstimate]:
    """Return two noisy histograms, adjusted by precision to agree with their parent's."""
    gain = sigma**2 / (parent.variance + 2 * sigma**2)
    first, second = noisy + gain * (parent.noisy - noisy.sum(axis=0))
    variance = sigma**2 * (1 - gain)
    return _shrunk(first, variance, parent.counts), _shrunk(second, variance, parent.counts)


def _measured_again(leaf: _LeafEstimate, noisy: Vector, sigma: float) -> _LeafEstimate:
    """Return the leaf's estimate, combined by precision with a new measurement."""
    gain = leaf.variance / (leaf.variance + sigma**2)
    return _shrunk(leaf.noisy + gain * (noisy - leaf.noisy), gain * sigma**2, leaf.counts)


def _shrunk(noisy: Vector, variance: Vector, earlier: Vector) -> _LeafEstimate:
    """Return the estimate, shrunk towards the `earlier` shape as far as noise explains the gap."""
    total = max(float(noisy.sum()), 1.0)
    expected = total * earlier / earlier.sum()
    surprise = float(((noisy - expected) ** 2 / variance).sum())
    trust = 1 - min(1.0, (len(noisy) - 1) / max(surprise, 1e-9))
    counts = nearest_counts(expected + trust * (noisy - expected), variance, total)
    return _LeafEstimate(noisy, variance, counts)
