"""NFlow: an autoregressive normalising flow of rational-quadratic splines.

Durkan, Bekasov, Murray and Papamakarios, "Neural Spline Flows", NeurIPS 2019. The splines and the
masked networks are zuko's. The paper models continuous data with 10 or 20 layers. Departures:

- Every column is dequantised and quantile-transformed, so a level is a stretch of one axis.
- The first layer's network also sees which level each earlier category has. It would be slow to
  learn those sharp edges from the axis alone.
- There are two layers, in opposite column orders. Each shifts and scales a column before its
  spline, in place of the paper's linear layers.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from zuko.nn import MaskedMLP  # type: ignore[import-untyped]
from zuko.transforms import MonotonicRQSTransform  # type: ignore[import-untyped]

from synthony_eval.synthesis.synthesizers.encoding.features import Matrix
from synthony_eval.synthesis.synthesizers.neural.neural_synthesizer import NeuralSynthesizer
from synthony_eval.synthesis.synthesizers.neural.transforms import NormalScores, Quantiles

_HIDDEN = (128, 128)
_FIRST_BINS, _SECOND_BINS = 16, 8
_BOUND = 4.0
_MAX_LOG_SCALE = 3.0
_BATCH = 128
_RATE = 6e-3

_Stretch = tuple[int, float, float]
"""A level's column, and the cumulative shares at which that level starts and ends."""


@dataclass(kw_only=True, eq=False)
class NFlow(NeuralSynthesizer):
    """Maps standard normal noise to rows, through the inverse of a learned flow."""

    steps: PositiveInt = 900

    def _train(self, numbers: Matrix, codes: Tensor, rng: np.random.Generator) -> None:
        levels = codes.cpu().numpy().astype(float)
        self._codes, self._numbers = Quantiles(levels), Quantiles(numbers)
        values = np.hstack([levels, numbers])
        scores = NormalScores(values, self._device)
        self._flow = flow = _Flow(values.shape[1], _stretches(levels)).to(self._device)
        self._optimize(
            flow, lambda chosen: flow.loss(scores.draw(chosen)), rate=_RATE, batch=_BATCH
        )

    def _generate(self, count: int) -> tuple[Matrix, Tensor]:
        scores = self._flow.generate(count)
        codes = torch.tensor(self._codes.nearest(scores[:, : len(self._sizes)]))
        return self._numbers.between(scores[:, len(self._sizes) :]), codes.long()


def _stretches(codes: Matrix) -> list[_Stretch]:
    """Return the stretch of every level of every category."""
    stretches = []
    for column, values in enumerate(codes.T):
        _, counts = np.unique(values, return_counts=True)
        edges = np.append(0, counts.cumsum()) / len(values)
        stretches += [(column, start, end) for start, end in pairwise(edges.tolist())]
    return stretches


class _Flow(nn.Module):
    """Two autoregressive layers, which take the columns in opposite orders."""

    def __init__(self, columns: int, stretches: list[_Stretch]) -> None:
        super().__init__()
        self.columns = columns
        self.first = _Layer(columns, _FIRST_BINS, stretches)
        self.second = _Layer(columns, _SECOND_BINS, [])

    def loss(self, scores: Tensor) -> Tensor:
        """Return minus the mean log likelihood of the rows, up to a constant."""
        halfway, first_slopes = self.first.transform(scores)
        noise, second_slopes = self.second.transform(halfway.flip(1))
        return (noise.square() / 2 - first_slopes - second_slopes).sum() / len(scores)

    def generate(self, count: int) -> Tensor:
        noise = torch.randn(count, self.columns, device=self.first.sources.device)
        return self.first.invert(self.second.invert(noise).flip(1))


class _Layer(nn.Module):
    """Transforms each column, by parameters that depend on the columns before it."""

    sources: Tensor
    starts: Tensor
    ends: Tensor

    def __init__(self, columns: int, bins: int, stretches: list[_Stretch]) -> None:
        super().__init__()
        self.parts = [1, 1, bins, bins, bins - 1]
        sources, starts, ends = zip(*stretches, strict=True) if stretches else ((), (), ())
        self.sources = nn.Buffer(torch.tensor(sources, dtype=torch.long))
        self.starts = nn.Buffer(torch.special.ndtri(torch.tensor(starts)))
        self.ends = nn.Buffer(torch.special.ndtri(torch.tensor(ends)))
        # The constant input, numbered -1, is all that the first column depends on.
        inputs = torch.cat([torch.arange(-1, columns), self.sources])
        outputs = torch.arange(columns).repeat_interleave(sum(self.parts))
        *body, head = MaskedMLP(outputs[:, None] > inputs, _HIDDEN, nn.SiLU)
        self.body, self.head = nn.Sequential(*body), head
        # The layer starts as the identity, which already has every column's shape right.
        nn.init.zeros_(head.weight)
        nn.init.zeros_(head.bias)

    def transform(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the transformed columns, and the log of each one's slope."""
        parameters = self.head(self._hidden(x)).unflatten(1, (x.shape[1], -1))
        shift, log_scale, spline = self._unpack(parameters)
        y, log_slopes = spline.call_and_ladj((x - shift) * log_scale.exp())
        return y, log_slopes + log_scale

    def invert(self, y: Tensor) -> Tensor:
        """Return the columns that `transform` would turn into `y`.

        Each pass solves one column's spline, where zuko's own inverse solves them all in every
        pass.
        """
        x = torch.zeros_like(y)
        weights = (self.head.mask * self.head.weight).chunk(y.shape[1])
        biases = self.head.bias.chunk(y.shape[1])
        for column in range(y.shape[1]):
            parameters = nn.functional.linear(self._hidden(x), weights[column], biases[column])
            # In single precision, a steep spline's discriminant can round to below zero.
            shift, log_scale, spline = self._unpack(parameters.double())
            x[:, column] = spline.inv(y[:, column].double()) / log_scale.exp() + shift
        return x

    def _hidden(self, x: Tensor) -> Tensor:
        sources = x.detach()[:, self.sources]
        levels = (self.starts <= sources) & (sources < self.ends)
        hidden: Tensor = self.body(torch.cat([x.new_ones(len(x), 1), x, levels], 1))
        return hidden

    def _unpack(self, parameters: Tensor) -> tuple[Tensor, Tensor, MonotonicRQSTransform]:
        shift, log_scale, widths, heights, slopes = torch.split(parameters, self.parts, -1)
        log_scale = _MAX_LOG_SCALE * (log_scale / _MAX_LOG_SCALE).tanh()
        spline = MonotonicRQSTransform(widths, heights, slopes, bound=_BOUND)
        return shift[..., 0], log_scale[..., 0], spline
