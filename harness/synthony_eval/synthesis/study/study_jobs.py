"""A study's jobs, and the store in which each leaves a line.

A job fits one variant, and draws and analyses a few releases. The store holds estimates, and no
row of any table.
"""

import warnings
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from synthony_eval.errors import InputError
from synthony_eval.files.documents import Document, validate
from synthony_eval.files.jsonl import read_lines
from synthony_eval.synthesis.assessment.classification import Classification
from synthony_eval.synthesis.assessment.coded_rows import CodedRows, code_real_table
from synthony_eval.synthesis.assessment.distributions import Divergence
from synthony_eval.synthesis.assessment.estimates import Estimates, Means, Share
from synthony_eval.synthesis.assessment.regression import Regression
from synthony_eval.synthesis.oracle.holdout import split
from synthony_eval.synthesis.scores.columns import Floats, present
from synthony_eval.synthesis.study.study_definition import TableDefinition, check_columns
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


class PackedMatrix(Document):
    """A matrix with a row for each release, as little-endian floats in base64."""

    rows: int
    bits: Literal[32, 64] = 32
    data: str

    @classmethod
    def of(cls, matrix: Sequence[Floats], bits: int) -> Self:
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
class StudyJob:
    """Draws the `releases` of one variant on one table, and analyses or classifies them.

    The job named `held-out` tests classifiers on rows that the synthesizer never saw. The one named
    `seen` tests them on the rows that it was fitted on, as the paper's authors do.
    """

    table: Table
    definition: TableDefinition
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
        return self._classify if self.name in (HELD_OUT, SEEN) else self._analyse

    def is_answered_by(self, record: StudyRecord) -> bool:
        return record.version == self.version and record.releases >= len(self.releases)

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

    def _analyse(self, begin: Begin) -> AnalysisResult:
        begin("score")
        analyses = Analyses(self.table, self.definition)
        return analyses.analyse(self._draw(self.table, analyses.real, begin))

    def _classify(self, begin: Begin) -> ClassificationResult:
        begin("score")
        train, test = split(self.table, self.seed) if self.name == HELD_OUT else [self.table] * 2
        real, recipe = code_real_table(train), self.definition.classification
        assert recipe
        task = Classification(recipe, real, real.like(test.frame), self.seed)
        agreements = [task.measure(rows) for rows in self._draw(train, real, begin)]
        return ClassificationResult(
            real_accuracy=task.real_accuracy,
            accuracies=[agreement["accuracy"] for agreement in agreements],
            same_class=[agreement["same_class"] for agreement in agreements],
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


class Analyses:
    """A study's questions, set up once on the real table and put to each release."""

    def __init__(self, table: Table, definition: TableDefinition) -> None:
        self.real = real = code_real_table(table)
        self.regressions = [Regression(formula, real) for formula in definition.regressions]
        widths = [len(regression.names) for regression in self.regressions]
        self.owners = np.repeat(np.arange(len(widths)), widths)
        """The regression of each coefficient, when all are side by side."""
        self.coefficients = self._side_by_side([model.real for model in self.regressions])
        self.means, self.wide_means = Means(real), Means(real, wide=True)
        self.divergence, self.unit_divergence = Divergence(real), Divergence(real, unit_bins=True)
        self.shares = {name: Share(text, real) for name, text in definition.shares.items()}
        check_columns(definition.distributions, real.columns, "distributions")
        self.edges = {name: _histogram_edges(real, name) for name in definition.distributions}

    def analyse(self, releases: Iterable[CodedRows]) -> AnalysisResult:
        """Return the figures of these releases, which are read one at a time and not kept."""
        by_release = list(map(self._figures, releases))
        fields: dict[str, Any] = {}
        for name, field in AnalysisResult.model_fields.items():
            rows = [figures[name] for figures in by_release]
            # Estimates need 64 bits: the mean of a timestamp is ten million times its error.
            bits = 64 if name in ("coefficients", "means") else 32
            fields[name] = PackedMatrix.of(rows, bits) if field.annotation is PackedMatrix else rows
        return AnalysisResult(**fields)

    def histograms(self, rows: CodedRows) -> Floats:
        """Return the share of rows in each bin, one column after another."""
        counts = [
            np.histogram(present(rows.columns[name].numbers), edges)[0]
            for name, edges in self.edges.items()
        ]
        return np.ravel(counts).astype(np.float64) / rows.size

    def by_column(self, histograms: Floats) -> dict[str, list[float]]:
        """Return each column's part of `histograms`."""
        return dict(zip(self.edges, histograms.round(5).reshape(-1, BINS).tolist(), strict=True))

    def _figures(self, rows: CodedRows) -> dict[str, Any]:
        fits = [regression.fit(rows) for regression in self.regressions]
        joined, means = self._side_by_side(fits), self.means.fit(rows)
        return {
            "coefficients": joined.values,
            "errors": np.sqrt(joined.variances),
            "separated": np.flatnonzero(joined.separated).tolist(),
            "unconverged": [place for place, fit in enumerate(fits) if not fit.converged],
            "means": means.values,
            "mean_errors": np.sqrt(means.variances),
            "deviations": np.sqrt(self.wide_means.fit(rows).variances),
            "divergences": self.divergence.measure(rows),
            "unit_divergences": self.unit_divergence.measure(rows),
            "shares": [share.fit(rows).values[0] for share in self.shares.values()],
            "histograms": self.histograms(rows),
        }

    def _side_by_side(self, fits: Sequence[Estimates]) -> Estimates:
        values, variances = np.hstack([[fit.values, fit.variances] for fit in fits])
        separated = np.hstack([fit.separated for fit in fits])
        converged = np.array([fit.converged for fit in fits])[self.owners]
        return Estimates(values, variances, fits[0].rows, fits[0].rows, separated, converged)


def _histogram_edges(real: CodedRows, name: str) -> Floats:
    if real.table.kinds[name] != "numeric":
        raise InputError(f"`distributions` takes numeric columns. Put {name!r} under `shares`.")
    if not len(numbers := present(real.columns[name].numbers)):
        raise InputError(f"{name!r} has no value in these rows. Take it out of `distributions`.")
    return np.histogram_bin_edges([], BINS, tuple(np.quantile(numbers, _DRAWN_QUANTILES)))
