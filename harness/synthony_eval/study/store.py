"""A study's store: a line a job. It holds estimates and shares, and no row of any table."""

from base64 import b64decode, b64encode
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from synthony_eval.errors import InputError
from synthony_eval.files.documents import Document, validate
from synthony_eval.files.jsonl import read_lines
from synthony_eval.scores.columns import Floats
from synthony_eval.workers.job import Failure, Phase

Key = tuple[str, str, str]
Bits = Literal[32, 64]


class Packed(Document):
    """A matrix with a row a release: little-endian floats in base64, NaN for unknown."""

    rows: int
    bits: Bits = 32
    data: str

    @classmethod
    def of(cls, matrix: ArrayLike, bits: Bits) -> Self:
        with np.errstate(over="ignore"):
            numbers = np.array(matrix, dtype=np.float64).astype(f"<f{bits // 8}")
        return cls(rows=len(numbers), bits=bits, data=b64encode(numbers.tobytes()).decode())

    @property
    def matrix(self) -> Floats:
        numbers = np.frombuffer(b64decode(self.data), dtype=f"<f{self.bits // 8}")
        return numbers.astype(np.float64).reshape(self.rows, len(numbers) // self.rows)


class Analysed(Document):
    """Some releases of one variant. The coefficients of all regressions are side by side."""

    coefficients: Packed
    errors: Packed
    separated: tuple[tuple[int, ...], ...]
    """For each release, the positions of the coefficients that are infinite."""
    unconverged: tuple[tuple[int, ...], ...]
    """For each release, the positions of the regressions that did not converge."""
    means: Packed
    mean_errors: Packed
    deviations: Packed
    """The columns' standard deviations, which the authors use in place of `mean_errors`."""
    divergences: Packed
    unit_divergences: Packed
    shares: Packed
    histograms: Packed


class Classified(Document):
    """Shares of the test rows, with a figure for each release."""

    real_accuracy: float
    accuracies: tuple[float, ...]
    same_class: tuple[float, ...]


class Record(Document):
    format: Literal[1] = 1
    table: str
    variant: str
    job: str
    """`releases-1`, `releases-11` and so on, by the first that it holds; `held-out`; or `seen`."""
    version: str
    """A hash of all that the result depends on, except the number of releases."""
    releases: int
    phase_seconds: dict[Phase, float]
    analysed: Analysed | None = None
    classified: Classified | None = None
    failure: Failure | None = None

    @property
    def key(self) -> Key:
        return self.table, self.variant, self.job

    def describe(self) -> str:
        """Return one line for the progress display."""
        line = f"{', '.join(self.key)}, {sum(self.phase_seconds.values()):.1f} s"
        return f"{line}: {self.failure.describe()}" if self.failure else line


def read_records(path: Path) -> dict[tuple[Key, str], Record]:
    """By job and version, so that undoing an edit of the definition costs nothing."""
    records = {}
    for place, line in read_lines(path):
        if "variant" not in line and line.get("format", 1) == 1:
            raise InputError(f"{place} is not part of a study. Give --out a file of its own.")
        record = validate(line, Record, place)
        records[record.key, record.version] = record
    return records


@dataclass(frozen=True)
class Finished:
    """A job's record, and how many of its releases count. It may hold more, from a larger pool."""

    record: Record
    releases: int
