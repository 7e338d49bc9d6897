"""The training loop, and the parts of networks that more than one method uses."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from synthony_eval.errors import SynthonyError

# Logits are clamped to this, so that exp is safe without subtracting each column's maximum.
_MAX_LOGIT = 30.0

_WARM_UP = 0.05
_MAX_GRADIENT_NORM = 1.0

_FREQUENCIES = 8
_DENOISER_HIDDEN = (160, 160, 160)


def train(
    network: nn.Module,
    loss: Callable[[Tensor], Tensor],
    *,
    rows: int,
    steps: int,
    rate: float,
    batch: int = 256,
) -> None:
    """Train the network with Adam to lower `loss`, a function of a batch of row numbers.

    The learning rate rises to `rate` and then falls linearly to zero, which averages out the noise
    of the last steps as a moving average of the weights would.
    """
    weights: list[Tensor] = list(network.parameters())
    device = weights[0].device
    means = [torch.zeros_like(weight) for weight in weights]
    squares = [torch.zeros_like(weight) for weight in weights]
    counts = [torch.zeros((), device=device) for _ in weights]
    with torch.enable_grad():
        for step, chosen in zip(range(steps), _batches(rows, batch, device), strict=False):
            gradients = [g.contiguous() for g in torch.autograd.grad(loss(chosen), weights)]
            norm = nn.utils.get_total_norm(gradients)
            with torch.no_grad():
                # The Adam class imports torch's compiler, which costs a process 1.6 seconds.
                adam(
                    weights,
                    gradients,
                    means,
                    squares,
                    [],
                    counts,
                    fused=True,
                    grad_scale=(norm / _MAX_GRADIENT_NORM).clamp(min=1),
                    amsgrad=False,
                    beta1=0.9,
                    beta2=0.99,
                    lr=rate * min((step + 1) / (_WARM_UP * steps), 1 - step / steps),
                    weight_decay=0.0,
                    eps=1e-8,
                    maximize=False,
                )
    if not all(weight.isfinite().all() for weight in weights):
        raise SynthonyError("Training diverged: the weights are not finite. Try another seed.")


def _batches(rows: int, batch: int, device: torch.device) -> Iterator[Tensor]:
    """Yield full batches without end, in which every row comes up equally often."""
    waiting = torch.empty(0, dtype=torch.long, device=device)
    while True:
        while len(waiting) < batch:
            waiting = torch.cat([waiting, torch.randperm(rows, device=device)])
        yield waiting[:batch]
        waiting = waiting[batch:]


def mlp(*widths: int) -> nn.Sequential:
    """Return linear layers of these widths, from input to output, with SiLU between them."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.SiLU()]
    return nn.Sequential(*layers[:-1])


class Denoiser(nn.Module):
    """An MLP of a noisy row and of sinusoids of its diffusion time, which runs from 0 to 1."""

    frequencies: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.frequencies = nn.Buffer(torch.logspace(0, 1.7, _FREQUENCIES))
        self.layers = mlp(inputs + 2 * _FREQUENCIES, *_DENOISER_HIDDEN, outputs)

    def forward(self, noisy: Tensor, time: Tensor) -> Tensor:
        angles = time * self.frequencies
        output: Tensor = self.layers(torch.cat([noisy, angles.sin(), angles.cos()], 1))
        return output


class LevelSoftmax(nn.Module):
    """Softmax over many categorical columns at once, whose levels lie in one row of `width`.

    A product with a membership matrix sums each column's levels. That is several times quicker than
    a loop over columns, and unlike a scattered sum it repeats exactly on a GPU.
    """

    first: Tensor
    last: Tensor
    member: Tensor
    uniform: Tensor

    def __init__(self, sizes: Sequence[int]) -> None:
        super().__init__()
        self.columns, self.width = len(sizes), sum(sizes)
        size = torch.tensor(sizes, dtype=torch.long)
        column = torch.repeat_interleave(size)
        self.first = nn.Buffer(size.cumsum(0) - size)
        self.last = nn.Buffer(size.cumsum(0) - 1)
        self.member = nn.Buffer((column[:, None] == torch.arange(self.columns)).float())
        self.uniform = nn.Buffer(1 / size[column])

    def one_hot(self, codes: Tensor) -> Tensor:
        blank = torch.zeros(len(codes), self.width, device=codes.device)
        return blank.scatter_(1, codes + self.first, 1.0)

    def weights(self, logits: Tensor) -> Tensor:
        return logits.clamp(-_MAX_LOGIT, _MAX_LOGIT).exp()

    def normalise(self, weights: Tensor) -> Tensor:
        return weights / (weights @ self.member @ self.member.T)

    def softmax(self, logits: Tensor) -> Tensor:
        return self.normalise(self.weights(logits))

    def cross_entropy(self, weights: Tensor, codes: Tensor) -> Tensor:
        """Return minus the log of the share that each code has of its column's weights."""
        return (weights @ self.member).log() - weights.gather(1, codes + self.first).log()

    def draw(self, shares: Tensor) -> Tensor:
        """Return a code for each column, drawn from shares that sum to 1 in each."""
        point = torch.rand(len(shares), self.columns, device=shares.device)
        point += torch.arange(self.columns, device=shares.device)
        place = torch.searchsorted(shares.cumsum(1), point)
        return place.clamp(self.first, self.last) - self.first

    def any(self, count: int) -> Tensor:
        """Return `count` rows of codes drawn uniformly."""
        draws = torch.randint(2**30, (count, self.columns), device=self.first.device)
        return draws % (self.last - self.first + 1)
