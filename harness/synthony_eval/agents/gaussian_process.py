"""Regression from a few dozen tables: a Bayesian average of Gaussian processes.

There is one process for no feature, for each feature, for each pair and for all, each at several
ratios of signal to noise. Each is weighted by how well it explains the training tables, so nothing
is tuned by hand. What the average would have predicted for a table that it had not seen, weights
and all, has a closed form (Rasmussen and Williams 2006, section 5.4.2). scikit-learn would fit the
hundreds of processes one by one.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_SIGNALS = np.array([0.15, 0.6, 2.5, 10.0, 40.0])
_TINY = 1e-12


@dataclass(frozen=True)
class ProcessFit:
    """The average of the processes, fitted to some outputs."""

    mean: Floats
    """The mean of each output."""
    weights: Floats
    """The weight of each subset of the features, training table and output."""
    errors: Floats
    """The leave-one-out error for each training table and output."""

    def predict(self, covariances: Floats) -> Floats:
        """Return each output's prediction for a table, from `ProcessAverage.covariances`."""
        prediction: Floats = self.mean + np.einsum("st,sto->o", covariances, self.weights)
        return prediction


class ProcessAverage:
    """The processes over the training tables' standardised features, ready to fit any outputs."""

    def __init__(self, points: Floats) -> None:
        tables, width = points.shape
        self._points = points
        groups = [list(combinations(range(width), size)) for size in sorted({0, 1, 2, width})]
        # Each size of subset is as likely as any other, however many subsets have it.
        self._log_prior = np.array([-np.log(len(group)) for group in groups for _ in group])
        subsets = [subset for group in groups for subset in group]
        self._shares = np.zeros((len(subsets), width))
        for shares, subset in zip(self._shares, subsets, strict=True):
            shares[list(subset)] = 1 / max(len(subset), 1)

        kernels = np.stack([self._kernel(point) for point in points], axis=1)
        self._centres = kernels.mean(axis=1)
        # Each output's mean is unknown, so only differences between tables are evidence.
        differences = np.linalg.qr(np.ones((tables, 1)), mode="complete").Q[:, 1:]
        spectra, bases = np.linalg.eigh(differences.T @ kernels @ differences)
        self._bases = differences @ bases
        self._shrink = 1 / (1 + _SIGNALS[:, None, None] * spectra.clip(min=0))

    def covariances(self, point: Floats) -> Floats:
        """Return a new table's covariance with each training table, in each process."""
        covariances: Floats = self._kernel(point) - self._centres
        return covariances

    def fit(self, outputs: Floats) -> ProcessFit:
        """Fit each column of `outputs`, which has a row for each table, with weights of its own."""
        mean, spread = outputs.mean(axis=0), outputs.std(axis=0) + _TINY
        freedom = len(outputs) - 1
        rotated = self._bases.mT @ ((outputs - mean) / spread)
        # From here the axes are signal, subset, table and output.
        shrunk = self._shrink[..., None] * rotated
        solved = self._bases @ shrunk
        precision = self._bases**2 @ self._shrink[..., None] + _TINY
        squares = (rotated * shrunk).sum(axis=2, keepdims=True)
        simplicity = (self._log_prior + np.log(self._shrink).sum(axis=2) / 2)[..., None, None]

        belief = _normalise(simplicity - freedom / 2 * np.log(squares + _TINY))
        errors = solved / precision
        others = np.log((squares - solved * errors).clip(min=_TINY))
        without = _normalise(simplicity - np.log(precision) / 2 - (freedom - 1) / 2 * others)
        return ProcessFit(
            mean,
            spread * np.tensordot(_SIGNALS, belief * solved, axes=1),
            spread * (without * errors).sum(axis=(0, 1)),
        )

    def _kernel(self, point: Floats) -> Floats:
        """Return the kernel for each subset and training table: half linear and half smooth."""
        line = self._shares @ (self._points * point).T
        curve = np.exp(-self._shares @ ((self._points - point) ** 2).T / 2)
        kernel: Floats = (line + curve) / 2
        return kernel


def _normalise(logs: Floats) -> Floats:
    """Turn the processes' log odds into probabilities."""
    odds = np.exp(logs - logs.max(axis=(0, 1)))
    shares: Floats = odds / odds.sum(axis=(0, 1))
    return shares
