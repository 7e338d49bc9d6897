"""AutoDiff: an autoencoder, and then score-based diffusion in its latent space.

Suh, Lin, Hsieh, Honarkhah and Cheng, "AutoDiff: combining Auto-encoder and Diffusion model for
tabular data synthesizing", 2023 (arXiv:2310.15479). This is their variant with the Gaussian
quantile transform. As there, a number with point masses gets a dummy column, the latent
space has a dimension for each column, and sampling takes Euler-Maruyama steps of the reverse
variance-preserving SDE. Departures, which let small networks learn in a few thousand steps:

- The encoder is linear, over one-hot levels and not their integer codes. A latent space that is
  not bent is easier to diffuse in.
- The decoder is trained on slightly noisy latent vectors, since diffusion never lands exactly.
- A level is drawn from the decoder's softmax. Taking the likeliest would lose the rare ones.
- Latent vectors are standardised, and have at least 8 dimensions.
- The score comes from a predicted velocity (Salimans and Ho, 2022), and both training and
  sampling visit low noise more often than high.
"""

from dataclasses import dataclass
from math import ceil, sqrt
from typing import TypeVar

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from synthony_eval.synthesis.synthesizers.encoding.features import Matrix
from synthony_eval.synthesis.synthesizers.neural.networks import Denoiser, LevelSoftmax, mlp
from synthony_eval.synthesis.synthesizers.neural.neural_synthesizer import NeuralSynthesizer
from synthony_eval.synthesis.synthesizers.neural.transforms import MixedNumber

_DECODER_HIDDEN = 128
_MIN_LATENT = 8
_LATENT_NOISE = 0.1
_NUMBER_WEIGHT = 10.0
_AUTOENCODER_SHARE = 0.2
_AUTOENCODER_RATE = 2e-2
_RATE = 8e-3
_TIMES = 100
_BETA_MIN, _BETA_MAX = 0.1, 20.0

_Clock = TypeVar("_Clock", float, Tensor)


@dataclass(kw_only=True, eq=False)
class AutoDiff(NeuralSynthesizer):
    """Draws latent vectors by diffusion, and decodes them."""

    steps: PositiveInt = 3000
    """The diffusion's steps. The autoencoder gets a fifth as many, however small the table."""

    def _train(self, numbers: Matrix, codes: Tensor, rng: np.random.Generator) -> None:
        self._numbers = [MixedNumber(values) for values in numbers.T]
        scores = torch.empty(numbers.shape, device=self._device)
        columns, sizes = [codes], list(self._sizes)
        for place, number in enumerate(self._numbers):
            scores[:, place], dummy = number.split(numbers[:, place])
            if number.has_masses:
                columns.append(torch.tensor(dummy[:, None], device=self._device))
                sizes.append(number.dummy_levels)
        codes = torch.cat(columns, 1)

        self._coder = coder = _Autoencoder(len(self._numbers), LevelSoftmax(sizes)).to(self._device)
        self._optimize(
            coder,
            lambda chosen: coder.loss(scores[chosen], codes[chosen]),
            steps=ceil(self.steps * _AUTOENCODER_SHARE),
            rate=_AUTOENCODER_RATE,
        )
        with torch.no_grad():
            parts = zip(torch.split(scores, 4096), torch.split(codes, 4096), strict=True)
            latent = torch.cat([coder.encode(*part) for part in parts])
        self._diffusion = diffusion = _LatentDiffusion(latent).to(self._device)
        self._optimize(diffusion, lambda chosen: diffusion.loss(latent[chosen]), rate=_RATE)

    def _generate(self, count: int) -> tuple[Matrix, Tensor]:
        scores, logits = self._coder.decode(self._diffusion.generate(count))
        codes = self._coder.levels.draw(self._coder.levels.softmax(logits))
        dummies = iter(codes[:, len(self._sizes) :].cpu().numpy().T)
        numbers = np.empty(scores.shape)
        for place, number in enumerate(self._numbers):
            dummy = next(dummies) if number.has_masses else np.zeros(count, dtype=int)
            numbers[:, place] = number.join(scores[:, place], dummy)
        return numbers, codes[:, : len(self._sizes)]


class _Autoencoder(nn.Module):
    """A linear encoder of rows into latent vectors, and an MLP that decodes them."""

    def __init__(self, numbers: int, levels: LevelSoftmax) -> None:
        super().__init__()
        self.numbers, self.levels = numbers, levels
        width, latent = numbers + levels.width, max(numbers + levels.columns, _MIN_LATENT)
        self.encoder = nn.Linear(width, latent)
        self.decoder = mlp(latent, _DECODER_HIDDEN, width)

    def encode(self, numbers: Tensor, codes: Tensor) -> Tensor:
        latent: Tensor = self.encoder(torch.cat([numbers, self.levels.one_hot(codes)], 1))
        return latent

    def decode(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        output = self.decoder(latent)
        return output[:, : self.numbers], output[:, self.numbers :]

    def loss(self, numbers: Tensor, codes: Tensor) -> Tensor:
        latent = self.encode(numbers, codes)
        # Noise of a fixed size would be outgrown by an encoder that only scales up.
        noise = _LATENT_NOISE * _deviation(latent) * torch.randn_like(latent)
        guess, logits = self.decode(latent + noise)
        numeric = (guess - numbers).square().sum()
        categorical = self.levels.cross_entropy(self.levels.weights(logits), codes).sum()
        return (_NUMBER_WEIGHT * numeric + categorical) / len(numbers)


class _LatentDiffusion(nn.Module):
    """Diffusion of latent vectors. The SDE's time is the square of a `clock` from 0 to 1."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, latent: Tensor) -> None:
        super().__init__()
        self.mean, self.deviation = nn.Buffer(latent.mean(0)), nn.Buffer(_deviation(latent))
        self.denoiser = Denoiser(latent.shape[1], latent.shape[1])

    def loss(self, latent: Tensor) -> Tensor:
        clean = (latent - self.mean) / self.deviation
        clock = torch.rand(len(clean), 1, device=clean.device)
        signal, spread = _scales(clock)
        noise = torch.randn_like(clean)
        velocity: Tensor = self.denoiser(signal * clean + spread * noise, clock)
        return (velocity - (signal * noise - spread * clean)).square().sum() / len(clean)

    def generate(self, count: int) -> Tensor:
        latent = torch.randn(count, len(self.mean), device=self.mean.device)
        for step in range(_TIMES, 0, -1):
            clock = torch.full((count, 1), step / _TIMES, device=latent.device)
            signal, spread = _scales(clock)
            score = -latent - signal / spread * self.denoiser(latent, clock)
            variance = _decay(step / _TIMES) - _decay((step - 1) / _TIMES)
            latent = latent + variance * (latent / 2 + score)
            if step > 1:
                latent += sqrt(variance) * torch.randn_like(latent)
        return latent * self.deviation + self.mean


def _decay(clock: _Clock) -> _Clock:
    """Return the integral of the SDE's rate, which rises linearly with time."""
    time = clock * clock
    return time * _BETA_MIN + time * time * (_BETA_MAX - _BETA_MIN) / 2


def _scales(clock: Tensor) -> tuple[Tensor, Tensor]:
    """Return the factor of the clean vector and the factor of the noise, at this time."""
    decay = _decay(clock)
    return (-decay / 2).exp(), (-torch.expm1(-decay)).sqrt()


def _deviation(latent: Tensor) -> Tensor:
    return (latent.var(0, correction=0) + 1e-10).sqrt()
