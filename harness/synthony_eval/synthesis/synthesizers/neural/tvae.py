"""TVAE: a variational autoencoder over mode-specifically normalised rows.

Xu, Skoularidou, Cuesta-Infante and Veeramachaneni, "Modeling Tabular Data using Conditional GAN",
NeurIPS 2019. Departures:

- A value that a tenth of the rows share is a mode of its own, and long tails are compressed
  before the mixture is fitted. Otherwise a column of mostly zeros comes back with none.
- The decoder gives an offset and a deviation for each mode, not one for all of a column's modes.
  A mode is drawn at random, and an offset meant for its neighbour would blur the number.
- The latent space has 16 dimensions, not 128, and the learning rate is higher and scheduled.

It follows the paper and not the authors' library in weighing the two terms of the bound equally,
and in drawing each level from its softmax rather than taking the likeliest.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import PositiveInt
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import BayesianGaussianMixture
from torch import Tensor, nn

from synthony_eval.synthesis.synthesizers.encoding.features import Indices, Matrix, Vector
from synthony_eval.synthesis.synthesizers.neural.networks import LevelSoftmax, mlp
from synthony_eval.synthesis.synthesizers.neural.neural_synthesizer import NeuralSynthesizer
from synthony_eval.synthesis.synthesizers.neural.transforms import point_masses

_MAX_MODES = 10
_MIN_WEIGHT = 0.005
_MAX_FITTED_ROWS = 2000
_DEVIATIONS = 4
"""An offset of 1 is this many standard deviations from the mode's mean."""

_HIDDEN = 128
_LATENT = 16
_RATE = 1e-2


@dataclass(kw_only=True, eq=False)
class TVAE(NeuralSynthesizer):
    """Decodes standard normal noise with the decoder of a variational autoencoder."""

    steps: PositiveInt = 1500

    def _train(self, numbers: Matrix, codes: Tensor, rng: np.random.Generator) -> None:
        self._modes: list[Modes] = []
        modes, offsets = np.empty(numbers.shape, dtype=int), np.empty(numbers.shape)
        for place, values in enumerate(numbers.T):
            column, modes[:, place], offsets[:, place] = fit_modes(values, rng)
            self._modes.append(column)
        codes = torch.cat([torch.tensor(modes, device=self._device), codes], 1)
        inputs = torch.tensor(offsets, dtype=torch.float32, device=self._device)
        masses = torch.tensor([len(column.masses) for column in self._modes], device=self._device)
        spread = codes[:, : len(masses)] >= masses

        network = _VariationalAutoencoder([len(column) for column in self._modes], self._sizes)
        self._network = network.to(self._device)
        self._optimize(
            network,
            lambda chosen: network.loss(inputs[chosen], spread[chosen], codes[chosen]),
            rate=_RATE,
        )

    def _generate(self, count: int) -> tuple[Matrix, Tensor]:
        drawn, codes = self._network.generate(count)
        offsets, modes = drawn.double().cpu().numpy(), codes.cpu().numpy()
        numbers = np.empty(offsets.shape)
        for place, column in enumerate(self._modes):
            numbers[:, place] = column.restore(modes[:, place], offsets[:, place])
        return numbers, codes[:, len(self._modes) :]


class _VariationalAutoencoder(nn.Module):
    """TVAE's network. The first columns of `levels` are the modes of the numbers, one for each."""

    def __init__(self, modes: Sequence[int], sizes: Sequence[int]) -> None:
        super().__init__()
        self.numbers, self.levels = len(modes), LevelSoftmax([*modes, *sizes])
        self.encoder = mlp(self.numbers + self.levels.width, _HIDDEN, _HIDDEN, 2 * _LATENT)
        self.decoder = mlp(_LATENT, _HIDDEN, _HIDDEN, self.levels.width + sum(modes))
        self.log_deviations = nn.Parameter(torch.full((sum(modes),), -2.0))

    def loss(self, offsets: Tensor, spread: Tensor, codes: Tensor) -> Tensor:
        """Return minus the evidence lower bound. An offset counts only where `spread` is true."""
        encoded = self.encoder(torch.cat([_DEVIATIONS * offsets, self.levels.one_hot(codes)], 1))
        mean, log_deviation = encoded.chunk(2, 1)
        deviation = log_deviation.clamp(max=5).exp()
        divergence = (mean**2 + deviation**2 - 1) / 2 - log_deviation

        decoded = self.decoder(mean + deviation * torch.randn_like(mean))
        centres, log_deviations = self._offsets(decoded, codes)
        errors = (offsets - centres) / log_deviations.exp()
        numeric = spread * (errors**2 / 2 + log_deviations)
        weights = self.levels.weights(decoded[:, : self.levels.width])
        reconstruction = numeric.sum() + self.levels.cross_entropy(weights, codes).sum()
        loss: Tensor = (reconstruction + divergence.sum()) / len(codes)
        return loss

    def generate(self, count: int) -> tuple[Tensor, Tensor]:
        decoded = self.decoder(torch.randn(count, _LATENT, device=self.levels.first.device))
        codes = self.levels.draw(self.levels.softmax(decoded[:, : self.levels.width]))
        centres, log_deviations = self._offsets(decoded, codes)
        offsets = centres + log_deviations.exp() * torch.randn_like(centres)
        return offsets.clamp(-1, 1), codes

    def _offsets(self, decoded: Tensor, codes: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean and the log standard deviation of each number's offset in its mode."""
        mode = (codes + self.levels.first)[:, : self.numbers]
        centres = (decoded.gather(1, self.levels.width + mode) / _DEVIATIONS).tanh()
        return centres, self.log_deviations.expand(len(codes), -1).gather(1, mode)


@dataclass(frozen=True, eq=False)
class Modes:
    """A column's point masses, which come first, and a Gaussian mixture of its other values.

    The mixture is over asinh((value - centre) / scale). That is nearly linear where most values
    lie and logarithmic beyond, so that one huge value cannot press the rest into a single mode.
    Values many orders of magnitude nearer to zero than the centre is are not told apart.
    """

    masses: Vector
    centre: float
    scale: float
    means: Vector
    deviations: Vector

    def __len__(self) -> int:
        return len(self.masses) + len(self.means)

    def restore(self, modes: Indices, offsets: Vector) -> Vector:
        """Return the numbers at these offsets within these modes."""
        values = np.empty(len(modes))
        spread = modes >= len(self.masses)
        values[~spread] = self.masses[modes[~spread]]
        mode = modes[spread] - len(self.masses)
        squeezed = self.means[mode] + _DEVIATIONS * self.deviations[mode] * offsets[spread]
        with np.errstate(over="ignore"):
            values[spread] = self.centre + self.scale * np.sinh(squeezed)
        return values


def fit_modes(values: Vector, rng: np.random.Generator) -> tuple[Modes, Indices, Vector]:
    """Return the column's modes, a mode drawn for each row, and its offset there, from -1 to 1."""
    masses, modes = point_masses(values)
    offsets = np.zeros(len(values))
    spread = modes == len(masses)
    rest = values[spread]
    if len(distinct := np.unique(rest)) < 2:
        return Modes(np.append(masses, distinct), 0, 1, np.empty(0), np.empty(0)), modes, offsets

    centre = float(np.quantile(rest, 0.5, method="lower"))
    scale = float(np.quantile(np.abs(rest[rest != centre] - centre), 0.5, method="lower"))
    with np.errstate(over="ignore"):
        squeezed = np.arcsinh(np.nan_to_num((rest - centre) / scale))
    weights, means, deviations = _mixture(squeezed, rng)
    standard = (squeezed[:, None] - means) / deviations
    odds = np.log(weights / deviations) - standard**2 / 2
    mode = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)
    modes[spread] += mode
    offsets[spread] = (standard[np.arange(len(mode)), mode] / _DEVIATIONS).clip(-0.99, 0.99)
    return Modes(masses, centre, scale, means, deviations), modes, offsets


def _mixture(values: Vector, rng: np.random.Generator) -> tuple[Vector, Vector, Vector]:
    """Return the weights, means and standard deviations of the modes that the values need."""
    fitted = rng.permutation(values)[:_MAX_FITTED_ROWS]
    mixture = BayesianGaussianMixture(
        n_components=min(_MAX_MODES, len(np.unique(fitted))),
        covariance_type="spherical",
        weight_concentration_prior=1e-3,
        max_iter=40,
        random_state=int(rng.integers(2**32)),
    )
    # The bound that scikit-learn watches can start at -inf, and its first change is then NaN.
    with warnings.catch_warnings(), np.errstate(invalid="ignore"):
        # Late iterations only trade weight between modes that overlap.
        warnings.simplefilter("ignore", ConvergenceWarning)
        mixture.fit(fitted[:, None])
    kept = mixture.weights_ > _MIN_WEIGHT
    return mixture.weights_[kept], mixture.means_[kept, 0], np.sqrt(mixture.covariances_[kept])
