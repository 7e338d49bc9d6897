"""A study's jobs. Each fits one variant, and draws and analyses a few releases."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from synthony_eval.assessment.classification import Classification, ClassifierRecipe
from synthony_eval.assessment.coded_rows import CodedRows, code_real_table
from synthony_eval.assessment.combined_estimates import Means, Share
from synthony_eval.assessment.distributions import Divergence
from synthony_eval.assessment.overlap import Estimates
from synthony_eval.assessment.regression import Regression
from synthony_eval.errors import InputError
from synthony_eval.oracle.holdout import split
from synthony_eval.scores.columns import Floats, present
from synthony_eval.study.study_definition import ClassifierDefinition, Questions, check_columns
from synthony_eval.study.study_store import (
    AnalysisResult,
    ClassificationResult,
    JobKey,
    PackedMatrix,
    StudyRecord,
)
from synthony_eval.synthesizers.base import Synthesizer
from synthony_eval.synthesizers.releases import synthesize
from synthony_eval.tables.table import Table
from synthony_eval.workers.job import Begin, JobOutcome, Limits

BINS = 40
# Outliers would squeeze everything else into one bin.
_DRAWN_QUANTILES = (0.005, 0.995)

# Raise it whenever an analysis gives other figures: every stored job is then out of date.
JOBS_VERSION = "1"
HELD_OUT, SEEN = "held-out", "seen"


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
                table, self.synthesizer, m=self.releases.stop, seed=self.seed, skip_rules="all"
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
