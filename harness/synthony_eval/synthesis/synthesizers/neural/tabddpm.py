"""TabDDPM: Gaussian diffusion of the numbers and multinomial diffusion of the categories.

Kotelnikov, Baranchuk, Rubachev and Babenko, "TabDDPM: Modelling Tabular Data with Diffusion
Models", ICML 2023. As there, one MLP denoises both kinds, numbers are quantile-transformed, the
schedule is the cosine one, and a categorical target is a condition. Departures, which let a small
network learn in a few thousand steps:

- The network predicts the velocity (Salimans and Ho, 2022) of a number, not its noise.
- Categories are trained on the cross-entropy of the clean level, not on the divergence between
  one step's posteriors. Both are least for the same network.
- Ties are broken at random in the quantile transform.
- One small architecture serves every table, where the paper searches for the best on each.
"""

from dataclasses import dataclass

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from synthony_eval.synthesis.synthesizers.encoding.features import Matrix
from synthony_eval.synthesis.synthesizers.neural.networks import Denoiser, LevelSoftmax
from synthony_eval.synthesis.synthesizers.neural.neural_synthesizer import NeuralSynthesizer
from synthony_eval.synthesis.synthesizers.neural.transforms import NormalScores, Quantiles

_TIMES = 100
_RATE = 8e-3


@dataclass(kw_only=True, eq=False)
class TabDDPM(NeuralSynthesizer):
    """Turns noise into rows in 100 steps of denoising."""

    steps: PositiveInt = 2500

    def _train(self, numbers: Matrix, codes: Tensor, rng: np.random.Generator) -> None:
        self._is_label = self._find_label()
        self._labels, codes = codes[:, self._is_label], codes[:, ~self._is_label]
        self._quantiles = Quantiles(numbers)
        scores = NormalScores(numbers, self._device)
        sizes = torch.tensor(self._sizes, dtype=torch.long)
        self._network = network = _MixedDiffusion(
            numbers=numbers.shape[1],
            levels=LevelSoftmax(sizes[~self._is_label].tolist()),
            classes=LevelSoftmax(sizes[self._is_label].tolist()),
        ).to(self._device)
        self._optimize(
            network,
            lambda chosen: network.loss(scores.draw(chosen), codes[chosen], self._labels[chosen]),
            rate=_RATE,
        )

    def _generate(self, count: int) -> tuple[Matrix, Tensor]:
        labels = self._labels[torch.randint(len(self._labels), (count,), device=self._device)]
        scores, others = self._network.generate(labels)
        codes = labels.new_empty(count, len(self._sizes))
        codes[:, self._is_label], codes[:, ~self._is_label] = labels, others
        return self._quantiles.between(scores), codes

    def _find_label(self) -> Tensor:
        """Return which category is the target. None is marked if it is the only column."""
        is_target = np.zeros_like(self._categorical)
        if self._target is not None and len(is_target) > 1:
            is_target[self._target] = True
        return torch.tensor(is_target[self._categorical])


class _MixedDiffusion(nn.Module):
    """Gaussian diffusion of numbers and multinomial diffusion of levels, given a class."""

    signal: Tensor
    """The share of a row's variance, or of its level's probability, left after each step."""

    def __init__(self, numbers: int, levels: LevelSoftmax, classes: LevelSoftmax) -> None:
        super().__init__()
        self.numbers, self.levels, self.classes = numbers, levels, classes
        width = numbers + levels.width
        self.denoiser = Denoiser(width + classes.width, width)
        cosine = (torch.linspace(0.008, 1.008, _TIMES + 1) / 1.008 * torch.pi / 2).cos() ** 2
        self.signal = nn.Buffer((cosine / cosine[0]).clamp(min=1e-6))

    def loss(self, numbers: Tensor, codes: Tensor, labels: Tensor) -> Tensor:
        time = torch.randint(1, _TIMES + 1, (len(numbers), 1), device=numbers.device)
        signal = self.signal[time]
        noise = torch.randn_like(numbers)
        noisy_numbers = signal.sqrt() * numbers + (1 - signal).sqrt() * noise
        velocity = signal.sqrt() * noise - (1 - signal).sqrt() * numbers
        kept = torch.rand(codes.shape, device=codes.device) < signal
        noisy_levels = self.levels.one_hot(codes.where(kept, self.levels.any(len(codes))))

        guess, logits = self._predict(noisy_numbers, noisy_levels, labels, time)
        # The logits weigh the rest of the row. Bayes' rule adds the column's own noisy level.
        posterior = self.levels.weights(logits) * self._blur(noisy_levels, signal)
        gaussian = (guess - velocity).square().sum()
        multinomial = self.levels.cross_entropy(posterior, codes).sum()
        return (gaussian + multinomial) / len(numbers)

    def generate(self, labels: Tensor) -> tuple[Tensor, Tensor]:
        numbers = torch.randn(len(labels), self.numbers, device=labels.device)
        codes = self.levels.any(len(labels))
        for step in range(_TIMES, 0, -1):
            now, earlier = self.signal[step], self.signal[step - 1]
            kept = now / earlier
            levels = self.levels.one_hot(codes)
            time = torch.full((len(labels), 1), step, device=labels.device)
            velocity, logits = self._predict(numbers, levels, labels, time)

            noise = (1 - now).sqrt() * numbers + now.sqrt() * velocity
            clean = now.sqrt() * numbers - (1 - now).sqrt() * velocity
            variance = (1 - kept) * (1 - earlier) / (1 - now)
            numbers = earlier.sqrt() * clean + (1 - earlier - variance).clamp(min=0).sqrt() * noise
            numbers += variance.sqrt() * torch.randn_like(numbers)

            posterior = self._blur(levels, kept) * self._blur(self.levels.softmax(logits), earlier)
            codes = self.levels.draw(self.levels.normalise(posterior))
        return numbers, codes

    def _predict(
        self, numbers: Tensor, levels: Tensor, labels: Tensor, time: Tensor
    ) -> tuple[Tensor, Tensor]:
        noisy = torch.cat([numbers, levels, self.classes.one_hot(labels)], 1)
        output = self.denoiser(noisy, time / _TIMES)
        return output[:, : self.numbers], output[:, self.numbers :]

    def _blur(self, shares: Tensor, signal: Tensor) -> Tensor:
        """Return the shares of the levels after each is redrawn with probability 1 - `signal`."""
        return torch.lerp(self.levels.uniform, shares, signal)
