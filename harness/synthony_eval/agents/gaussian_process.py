"""Regression from a few dozen tables: a Bayesian average of Gaussian processes.

There is one process for each of several subsets of the features, at each of several ratios of
signal to noise. Each is weighted by how well it explains the training tables. What the average
would have predicted for a family of tables that it had not seen, weights and all, has a closed form
(Rasmussen and Williams 2006, section 5.4.2). scikit-learn would fit the processes one by one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_SIGNALS = np.array([0.15, 0.6, 2.5, 10.0, 40.0])
_SIZE_SHARE = 1 / 3
_TINY = 1e-12


class SubsetKernels:
    """A kernel for no feature, for each feature, for each pair and for all.

    This suits an output that a few features decide, such as a running time.
    """

    def __init__(self, width: int) -> None:
        sizes = sorted({0, 1, 2, width})
        groups = [
            np.array([_even(subset, width) for subset in combinations(range(width), size)])
            for size in sizes
        ]
        self._set_groups(groups)

    def __call__(self, points: Floats, point: Floats) -> Floats:
        """Return each kernel between a table and each of `points`: half linear and half smooth."""
        line = self._shares @ (points * point).T
        curve = np.exp(-self._shares @ ((points - point) ** 2).T / 2)
        kernels: Floats = (line + curve) / 2
        return kernels

    def _set_groups(self, groups: Sequence[Floats]) -> None:
        """Take each kernel's shares of the features. Every group is as likely as any other."""
        self._shares = np.vstack(groups)
        self.log_prior = np.array([-np.log(len(group)) for group in groups for _ in group])


class SizeKernels(SubsetKernels):
    """A kernel for the first feature, the table's size: alone, with each other one, and with all.

    This suits a score, which depends on size most and on everything else a little. Half of every
    kernel is therefore the same, and makes tables alike that are near in all their features.
    """

    def __init__(self, width: int) -> None:
        size, *others = np.eye(width)
        pairs = (size + np.array(others)) / 2
        self._set_groups([size[None], pairs, pairs.mean(axis=0, keepdims=True)])

    def __call__(self, points: Floats, point: Floats) -> Floats:
        subsets = super().__call__(points, point)
        gaps = np.abs(points - point)
        line = (points * point)[:, 1:].mean(axis=1)
        alike = (line + 2 * np.exp(-gaps[:, 1:].mean(axis=1))) / 3
        # Of what the other features do, half holds at any size and half only at a similar one.
        alike *= (1 + np.exp(-(gaps[:, 0] ** 2) / 4)) / 2
        kernels: Floats = (subsets + _SIZE_SHARE * subsets[0] + (1 - _SIZE_SHARE) * alike) / 2
        return kernels


@dataclass(frozen=True)
class ProcessFit:
    """The average of the processes, fitted to some outputs."""

    mean: Floats
    """The mean of each output."""
    weights: Floats
    """The weight of each kernel, training table and output."""
    errors: Floats
    """For each training table and output: the error of a fit without that table's family."""

    def predict(self, covariances: Floats) -> Floats:
        """Return each output's prediction for a table, from `ProcessAverage.covariances`."""
        prediction: Floats = self.mean + np.einsum("kt,kto->o", covariances, self.weights)
        return prediction


class ProcessAverage:
    """The processes over the training tables' standardised features, ready to fit any outputs.

    The axes of its arrays are signal, kernel, table and output.
    """

    def __init__(self, points: Floats, families: Sequence[str], kernels: SubsetKernels) -> None:
        self._points, self._kernels = points, kernels
        covariances = np.stack([kernels(points, point) for point in points], axis=1)
        self._centres = covariances.mean(axis=1)
        # Each output's mean is unknown, so only differences between tables are evidence.
        differences = np.linalg.qr(np.ones((len(points), 1)), mode="complete").Q[:, 1:]
        spectra, bases = np.linalg.eigh(differences.T @ covariances @ differences)
        self._bases = differences @ bases
        self._shrink = 1 / (1 + _SIGNALS[:, None, None] * spectra.clip(min=0))
        self._simplicity = np.log(self._shrink).sum(axis=2)[..., None, None] / 2

        self._left_out = []
        for tables in _by_family_size(families):
            rows = self._bases[:, tables]
            precision = (rows * self._shrink[:, :, None, None]) @ rows.mT
            precision += _TINY * np.eye(tables.shape[1])
            log_volume = np.linalg.slogdet(precision).logabsdet[..., None]
            self._left_out.append((tables, np.linalg.inv(precision), log_volume))

    def covariances(self, point: Floats) -> Floats:
        """Return a new table's covariance with each training table, under each kernel."""
        covariances: Floats = self._kernels(self._points, point) - self._centres
        return covariances

    def fit(self, outputs: Floats, pooled_as: float | None = None) -> ProcessFit:
        """Fit each column of `outputs`, which has a row for each table.

        Each column weights the processes by its own evidence. With `pooled_as`, all share one
        weighting, and their evidence counts as that of so many independent columns.
        """

        def belief(evidence: Floats) -> Floats:
            if pooled_as:
                evidence = pooled_as * evidence.mean(axis=3, keepdims=True)
            logs = evidence + self._kernels.log_prior[:, None, None]
            odds = np.exp(logs - logs.max(axis=(0, 1)))
            probabilities: Floats = odds / odds.sum(axis=(0, 1))
            return probabilities

        mean, spread = outputs.mean(axis=0), outputs.std(axis=0) + _TINY
        freedom = len(outputs) - 1
        rotated = self._bases.mT @ ((outputs - mean) / spread)
        shrunk = self._shrink[..., None] * rotated
        solved = self._bases @ shrunk
        squares = (rotated * shrunk).sum(axis=2, keepdims=True)
        weights = belief(self._simplicity - freedom / 2 * np.log(squares + _TINY)) * solved

        errors = np.empty_like(outputs)
        for tables, covariance, log_volume in self._left_out:
            misses = covariance @ solved[:, :, tables]
            rest = (squares - (solved[:, :, tables] * misses).sum(axis=3)).clip(min=_TINY)
            misfit = (freedom - tables.shape[1]) * np.log(rest)
            without = belief(self._simplicity - (log_volume + misfit) / 2)
            errors[tables] = (without[:, :, :, None] * misses).sum(axis=(0, 1))
        return ProcessFit(mean, spread * np.tensordot(_SIGNALS, weights, axes=1), spread * errors)


def _even(subset: Sequence[int], width: int) -> Floats:
    """Return shares of all the features that are equal within a subset, and 0 outside it."""
    return np.isin(np.arange(width), subset) / max(len(subset), 1)


def _by_family_size(families: Sequence[str]) -> list[NDArray[np.intp]]:
    """Return an array of table indices for each size of family, with a row for each family."""
    members = [np.flatnonzero(np.equal(families, family)) for family in dict.fromkeys(families)]
    sizes = sorted({len(tables) for tables in members})
    return [np.array([tables for tables in members if len(tables) == size]) for size in sizes]
