"""Regression from at most a few hundred tables: a Bayesian average of Gaussian processes.

There is a process for the table's size alone, with each other feature, and with all, at each of
several ratios of signal to noise. Each is weighted by how well it explains the training tables.
What the average would have predicted for a family of tables that it had not seen, weights and all,
has a closed form (Rasmussen and Williams 2006, section 5.4.2). scikit-learn would fit the processes
one by one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_SIGNALS = np.array([0.15, 0.6, 2.5, 10.0, 40.0])
_SIZE_SHARE = 1 / 3
_TINY = 1e-12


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

    def __init__(self, points: Floats, families: Sequence[str]) -> None:
        """The first feature is the table's size, on which its outputs depend most."""
        self._points = points
        size, *others = np.eye(points.shape[1])
        pairs = (size + np.array(others)) / 2
        groups = [size[None], pairs, pairs.mean(axis=0, keepdims=True)]
        # A kernel has a share of each feature. Every group of kernels is as likely as any other.
        self._shares = np.vstack(groups)
        self._log_prior = np.array([-np.log(len(group)) for group in groups for _ in group])
        covariances = np.stack([self._kernels(point) for point in points], axis=1)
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
        covariances: Floats = self._kernels(point) - self._centres
        return covariances

    def fit(self, outputs: Floats, pooled_as: float | None = None) -> ProcessFit:
        """Fit each column of `outputs`, which has a row for each table.

        Each column weights the processes by its own evidence. With `pooled_as`, all share one
        weighting, and their evidence counts as that of so many independent columns.
        """

        def belief(evidence: Floats) -> Floats:
            if pooled_as:
                evidence = pooled_as * evidence.mean(axis=3, keepdims=True)
            logs = evidence + self._log_prior[:, None, None]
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

    def _kernels(self, point: Floats) -> Floats:
        """Return each kernel between a table and each training table.

        Half of a kernel is its own features', as much linear as smooth. An output also depends on
        everything else a little, so the other half is the same in all: it makes tables alike that
        are near in all their features.
        """
        products, gaps = self._points * point, np.abs(self._points - point)
        own = (self._shares @ products.T + np.exp(-self._shares @ gaps.T**2 / 2)) / 2
        alike = (products[:, 1:].mean(axis=1) + 2 * np.exp(-gaps[:, 1:].mean(axis=1))) / 3
        # Of what the other features do, half holds at any size and half only at a similar one.
        alike *= (1 + np.exp(-(gaps[:, 0] ** 2) / 4)) / 2
        kernels: Floats = (own + _SIZE_SHARE * own[0] + (1 - _SIZE_SHARE) * alike) / 2
        return kernels


def _by_family_size(families: Sequence[str]) -> list[NDArray[np.intp]]:
    """Return an array of table indices for each size of family, with a row for each family."""
    members = [np.flatnonzero(np.equal(families, family)) for family in dict.fromkeys(families)]
    sizes = sorted({len(tables) for tables in members})
    return [np.array([tables for tables in members if len(tables) == size]) for size in sizes]
