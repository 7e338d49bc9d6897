"""A study's store, with a line for each job. It holds estimates, and no row of any table."""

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

JobKey = tuple[str, str, str]
"""The names of the table, the variant and the job."""
Bits = Literal[32, 64]


class PackedMatrix(Document):
    """A matrix with a row for each release, as little-endian floats in base64."""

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


class AnalysisResult(Document):
    """The figures of a few releases of one variant, with all regressions side by side."""

    coefficients: PackedMatrix
    errors: PackedMatrix
    separated: tuple[tuple[int, ...], ...]
    """For each release, the positions of the coefficients that are infinite."""
    unconverged: tuple[tuple[int, ...], ...]
    """For each release, the positions of the regressions that did not converge."""
    means: PackedMatrix
    mean_errors: PackedMatrix
    deviations: PackedMatrix
    """The columns' standard deviations, which the authors use in place of `mean_errors`."""
    divergences: PackedMatrix
    unit_divergences: PackedMatrix
    shares: PackedMatrix
    histograms: PackedMatrix


class ClassificationResult(Document):
    """The real classifier's accuracy, and each release's accuracy and agreement with it."""

    real_accuracy: float
    accuracies: tuple[float, ...]
    same_class: tuple[float, ...]


class StudyRecord(Document):
    """The stored outcome of one job."""

    format: Literal[1] = 1
    table: str
    variant: str
    job: str
    """`held-out`, `seen`, or `releases-N` for the batch that starts with release N."""
    version: str
    """A hash of all that the result depends on, except the number of releases."""
    releases: int
    phase_seconds: dict[Phase, float]
    analysed: AnalysisResult | None = None
    classified: ClassificationResult | None = None
    failure: Failure | None = None

    @property
    def key(self) -> JobKey:
        return self.table, self.variant, self.job

    def describe(self) -> str:
        """Return one line for the progress display."""
        line = f"{', '.join(self.key)}, {sum(self.phase_seconds.values()):.1f} s"
        return f"{line}: {self.failure.describe()}" if self.failure else line


@dataclass(frozen=True)
class FinishedJob:
    """A job's record, and how many of its releases count. It may hold more, from a larger pool."""

    record: StudyRecord
    releases: int


def read_records(path: Path) -> dict[tuple[JobKey, str], StudyRecord]:
    """Return the last record of each job and version, or raise `InputError`.

    Old versions are kept, so that undoing an edit of the definition costs nothing.
    """
    records = {}
    for place, line in read_lines(path):
        if "variant" not in line and line.get("format", 1) == 1:
            raise InputError(f"{place} is not part of a study. Give --out a file of its own.")
        record = validate(line, StudyRecord, place)
        records[record.key, record.version] = record
    return records
