"""A study's jobs, and the store in which each leaves a line.

A job fits one variant, and draws and analyses a few releases. The store holds estimates, and no
row of any table.
"""

import warnings
from abc import ABC, abstractmethod
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from synthony_eval.errors import InputError
from synthony_eval.files.documents import Document, validate
from synthony_eval.files.jsonl import read_lines
from synthony_eval.synthesis.assessment.classification import Classification, ClassifierRecipe
from synthony_eval.synthesis.assessment.coded_rows import CodedRows, code_real_table
from synthony_eval.synthesis.assessment.combined_estimates import Means, Share
from synthony_eval.synthesis.assessment.distributions import Divergence
from synthony_eval.synthesis.assessment.overlap import Estimates
from synthony_eval.synthesis.assessment.regression import Regression
from synthony_eval.synthesis.oracle.holdout import split
from synthony_eval.synthesis.scores.columns import Floats, present
from synthony_eval.synthesis.study.study_definition import (
    ClassifierDefinition,
    Questions,
    check_columns,
)
from synthony_eval.synthesis.synthesizers.base import Synthesizer
from synthony_eval.synthesis.synthesizers.releases import synthesize
from synthony_eval.synthesis.tables.table import Table
from synthony_eval.synthesis.workers.job import Begin, Failure, JobOutcome, Limits, Phase

BINS = 40
# Outliers would squeeze everything else into one bin.
_DRAWN_QUANTILES = (0.005, 0.995)

# Raise it whenever an analysis gives other figures: every stored job is then out of date.
JOBS_VERSION = "1"
HELD_OUT, SEEN = "held-out", "seen"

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


@dataclass(frozen=True)
class StudyJob(ABC):
    """A job of the one job loop, which draws the `releases` of one variant on one table."""

    table: Table
    variant: str
    name: str
    synthesizer: Synthesizer
    seed: int
    releases: range
    version: str
    limits: Limits

    @property
    def key(self) -> JobKey:
        return self.table.name, self.variant, self.name

    def load(self) -> Callable[[Begin], object]:
        return self.run

    def is_answered_by(self, record: StudyRecord) -> bool:
        return record.version == self.version and record.releases >= len(self.releases)

    @abstractmethod
    def run(self, begin: Begin) -> AnalysisResult | ClassificationResult: ...

    def record(self, outcome: JobOutcome) -> StudyRecord:
        return StudyRecord(
            table=self.table.name,
            variant=self.variant,
            job=self.name,
            version=self.version,
            releases=len(self.releases),
            phase_seconds=outcome.phase_seconds,
            analysed=outcome.result if isinstance(outcome.result, AnalysisResult) else None,
            classified=outcome.result if isinstance(outcome.result, ClassificationResult) else None,
            failure=outcome.failure,
        )

    def _draw(self, table: Table, real: CodedRows, begin: Begin) -> Iterator[CodedRows]:
        """Fit the synthesizer and yield the job's releases.

        Every job repeats the same fit, so a release does not depend on which job draws it.
        """
        begin("fit")
        # A study publishes no release, so what a private method warns of does not apply.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            releases = synthesize(
                table,
                self.synthesizer,
                m=self.releases.stop,
                seed=self.seed,
                skip_rules="all",
                protection=False,
            )
        for number in self.releases:
            begin("sample")
            frame = releases[number]
            begin("score")
            yield real.like(frame)


@dataclass(frozen=True)
class AnalysisJob(StudyJob):
    """Puts the study's questions to each release."""

    questions: Questions

    def run(self, begin: Begin) -> AnalysisResult:
        begin("score")
        analyses = Analyses(self.table, self.questions)
        return analyses.analyse(self._draw(self.table, analyses.real, begin))


@dataclass(frozen=True)
class ClassificationJob(StudyJob):
    """Trains a classifier on each release.

    The job named `held-out` tests on rows that the synthesizer never saw. The one named `seen`
    tests on the rows that it was fitted on, as the paper's authors do.
    """

    classifier: ClassifierDefinition

    def run(self, begin: Begin) -> ClassificationResult:
        begin("score")
        train, test = split(self.table, self.seed) if self.name == HELD_OUT else [self.table] * 2
        real = code_real_table(train)
        recipe = ClassifierRecipe(**self.classifier.model_dump(exclude={"target", "releases"}))
        task = Classification(
            self.classifier.target, real, real.like(test.frame), recipe, self.seed
        )
        agreements = [task.measure(rows) for rows in self._draw(train, real, begin)]
        return ClassificationResult(
            real_accuracy=task.real_accuracy,
            accuracies=tuple(agreement.accuracy for agreement in agreements),
            same_class=tuple(agreement.same_class for agreement in agreements),
        )


class Analyses:
    """A study's questions, set up once on the real table and put to each release."""

    def __init__(self, table: Table, questions: Questions) -> None:
        self.real = real = code_real_table(table)
        self.regressions = [Regression(formula, real) for formula in questions.regressions]
        ends = accumulate((len(regression.names) for regression in self.regressions), initial=0)
        self.spans = [slice(start, end) for start, end in pairwise(ends)]
        """Where each regression's coefficients are, when all are side by side."""
        self.means, self.wide_means = Means(real), Means(real, wide=True)
        self.divergence, self.unit_divergence = Divergence(real), Divergence(real, unit_bins=True)
        self.shares = {name: Share(text, real) for name, text in questions.shares.items()}
        check_columns(questions.distributions, real.columns, "distributions")
        self.edges = {name: _histogram_edges(real, name) for name in questions.distributions}

    def analyse(self, releases: Iterable[CodedRows]) -> AnalysisResult:
        """Return the figures of these releases, which are read one at a time and not kept."""
        separated, unconverged = [], []
        matrices: dict[str, list[Floats]] = {}
        for rows in releases:
            fits = [regression.fit(rows) for regression in self.regressions]
            separated.append(self.separated(fits))
            unconverged.append(tuple(place for place, fit in enumerate(fits) if not fit.converged))
            for name, figures in self._figures(rows, fits).items():
                matrices.setdefault(name, []).append(figures)
        # Estimates need 64 bits: the mean of a timestamp is ten million times its error.
        packed = {
            name: PackedMatrix.of(matrix, 64 if name in ("coefficients", "means") else 32)
            for name, matrix in matrices.items()
        }
        return AnalysisResult(separated=tuple(separated), unconverged=tuple(unconverged), **packed)

    def separated(self, fits: Sequence[Estimates]) -> tuple[int, ...]:
        """Return the positions of the infinite coefficients, with all fits side by side."""
        pairs = zip(self.spans, fits, strict=True)
        return tuple(span.start + place for span, fit in pairs for place in fit.separated)

    def histograms(self, rows: CodedRows) -> Floats:
        """Return the share of rows in each bin, one column after another."""
        counts = [
            np.histogram(present(rows.columns[name].numbers), edges)[0]
            for name, edges in self.edges.items()
        ]
        return np.ravel(counts).astype(np.float64) / rows.size

    def _figures(self, rows: CodedRows, fits: Sequence[Estimates]) -> dict[str, Floats]:
        coefficients, errors = side_by_side(fits)
        means, mean_errors = side_by_side([self.means.fit(rows)])
        return {
            "coefficients": coefficients,
            "errors": errors,
            "means": means,
            "mean_errors": mean_errors,
            "deviations": side_by_side([self.wide_means.fit(rows)])[1],
            "divergences": self.divergence.measure(rows),
            "unit_divergences": self.unit_divergence.measure(rows),
            "shares": side_by_side([share.fit(rows) for share in self.shares.values()])[0],
            "histograms": self.histograms(rows),
        }


def side_by_side(fits: Sequence[Estimates]) -> tuple[Floats, Floats]:
    """Return the estimates of several fits and their standard errors, with NaN for unknown."""
    values = np.array([value for fit in fits for value in fit.values], dtype=np.float64)
    variances = np.array([variance for fit in fits for variance in fit.variances], dtype=np.float64)
    return values, np.sqrt(variances)


def _histogram_edges(real: CodedRows, name: str) -> Floats:
    if real.table.kinds[name] != "numeric":
        raise InputError(f"`distributions` takes numeric columns. Put {name!r} under `shares`.")
    if not len(numbers := present(real.columns[name].numbers)):
        raise InputError(f"{name!r} has no value in these rows. Take it out of `distributions`.")
    return np.histogram_bin_edges([], BINS, tuple(np.quantile(numbers, _DRAWN_QUANTILES)))
