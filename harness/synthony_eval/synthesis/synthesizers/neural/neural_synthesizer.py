"""The base of the methods that train a network: their settings, device, seeding and rows."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from math import ceil, sqrt

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor

from synthony_eval.errors import InputError
from synthony_eval.synthesis.synthesizers.base import EncodedSynthesizer
from synthony_eval.synthesis.synthesizers.encoding.features import Feature, Matrix
from synthony_eval.synthesis.synthesizers.neural.networks import train
from synthony_eval.synthesis.tables.table import Table

_DEVICE_NAME = re.compile(r"cpu|cuda(:\d+)?")
_CHUNK = 2048
_FULL_ROWS = 3000


@dataclass(kw_only=True, eq=False)
class NeuralSynthesizer(EncodedSynthesizer):
    """A synthesizer that trains a torch network.

    A subclass writes `_train` and `_generate`, in which torch's global generator is seeded.
    They deal in numbers and codes, either of which may be empty. Numbers stay in double precision
    until transformed, since 1e32 squared overflows float32. `self._sizes` is the number of levels
    in each categorical column, and `self._optimize` is `train` for this table's rows and steps.
    """

    max_levels = 64
    flags_missing = True

    steps: PositiveInt
    """Training steps. A table of under 3,000 rows gets fewer, by the square root of its size."""
    device: str = "cpu"
    """`cpu`, `cuda` or `cuda:N`. A seed repeats on one kind of device, not from one to another."""

    def __post_init__(self) -> None:
        super().__post_init__()
        # The device is looked for in `fit`, which may run on another machine.
        if not _DEVICE_NAME.fullmatch(self.device):
            raise InputError(f"Unknown device {self.device!r}. Choose from: cpu, cuda, cuda:N.")

    def check_device(self) -> None:
        _find_device(self.device)

    @abstractmethod
    def _train(self, numbers: Matrix, codes: Tensor, rng: np.random.Generator) -> None:
        """Build the network and train it."""

    @abstractmethod
    def _generate(self, count: int) -> tuple[Matrix, Tensor]:
        """Return `count` new rows."""

    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        self._device = _find_device(self.device)
        super()._fit(table, rng)

    def _learn(self, matrix: Matrix, features: Sequence[Feature], rng: np.random.Generator) -> None:
        self._categorical = np.array([feature.categorical for feature in features])
        self._sizes = tuple(feature.levels for feature in features if feature.categorical)
        codes = torch.tensor(matrix[:, self._categorical], dtype=torch.long, device=self._device)
        # The same number of steps would take a small table's network far into memorising it.
        steps = ceil(self.steps * min(1, sqrt(len(matrix) / _FULL_ROWS)))
        self._optimize = partial(train, rows=len(matrix), steps=steps)
        with repeatable(int(rng.integers(2**63)), self._device):
            self._train(matrix[:, ~self._categorical], codes, rng)

    def _draw(self, rows: int, rng: np.random.Generator) -> Matrix:
        matrix = np.empty((rows, len(self._categorical)))
        with repeatable(int(rng.integers(2**63)), self._device), torch.no_grad():
            for start in range(0, rows, _CHUNK):
                chunk = matrix[start : start + _CHUNK]
                chunk[:, ~self._categorical], codes = self._generate(len(chunk))
                chunk[:, self._categorical] = codes.cpu().numpy()
        return matrix


@contextmanager
def repeatable(seed: int, device: torch.device) -> Iterator[None]:
    """Make torch's results depend on the seed alone, and restore its state afterwards."""
    gpus = [device.index] if device.type == "cuda" else []
    threads, flushing = torch.get_num_threads(), _flushes_denormals()
    dtype = torch.get_default_dtype()
    with torch.random.fork_rng(devices=gpus):
        # torch.manual_seed would also reseed the GPUs whose state was not saved.
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        # A sum's rounding depends on how it is split over threads, and networks this small
        # gain little from more than one.
        torch.set_num_threads(1)
        # Adam's averages for idle units decay into denormals, which CPUs handle very slowly.
        torch.set_flush_denormal(True)
        torch.set_default_dtype(torch.float32)
        try:
            yield
        finally:
            torch.set_default_dtype(dtype)
            torch.set_flush_denormal(flushing)
            torch.set_num_threads(threads)


def _find_device(name: str) -> torch.device:
    """Return the device called `cpu`, `cuda` or `cuda:N`, or raise if this machine lacks it."""
    if name == "cpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise InputError(
            f"Device {name!r} needs a GPU, and torch {torch.__version__} finds none. "
            "Use the device 'cpu', or install a CUDA build of torch on a machine with a GPU."
        )
    _, colon, number = name.partition(":")
    index = int(number) if colon else torch.cuda.current_device()
    if index >= (count := torch.cuda.device_count()):
        raise InputError(f"There is no device {name!r}. Choose from cuda:0 to cuda:{count - 1}.")
    return torch.device("cuda", index)


def _flushes_denormals() -> bool:
    """Return whether denormal floats are flushed to zero, which torch can set but not report."""
    return bool(torch.tensor(1e-30, dtype=torch.float32, device="cpu") * 1e-10 == 0)
