"""What a study found, as `--json` prints it. None stands for a figure that could not be had."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from synthony_eval.synthesis.study.study_definition import PublishedFigures

Convention = Literal["default", "authors"]
"""`default` is as `assess` measures. `authors` keeps the quirks of the paper's code."""
CONVENTIONS: tuple[Convention, ...] = get_args(Convention)

Figure = float | None
ByM = Mapping[int, Figure]


@dataclass(frozen=True)
class VariantFigures:
    """One variant's figures under one convention. `cio` and `apo` are at `compare_at`."""

    cio: Figure
    apo: Figure
    kl: Figure
    accuracy: Figure
    same_class: Figure
    """The share of test rows that the release's classifier and the real one label alike."""
    margins: Mapping[str, Figure]
    """How far the 95% interval of `cio`, `apo`, `kl` and `accuracy` reaches to each side. It is the
    noise of drawing only so many releases, with the real table taken as it is."""
    cio_by_m: ByM
    apo_by_m: ByM
    means_apo_by_m: ByM
    cio_by_regression: tuple[Figure, ...]
    apo_by_regression: tuple[Figure, ...]


@dataclass(frozen=True)
class FitCounts:
    """How many regressions were fitted, and how many of them went wrong in each way."""

    total: int
    separated: int
    unconverged: int
    incomplete: int
    """Fits that lack a coefficient of the real table, as when a release lacks a level."""


@dataclass(frozen=True)
class VariantResult:
    """Everything that was found of one variant on one table."""

    code: str
    releases: int
    """How many were analysed, which is fewer than the pool if a job failed."""
    excluded: int
    """Releases that the authors' rule drops, for an intercept above 1e10 or without variance."""
    fits: FitCounts
    cpu_seconds_for_100: Figure
    """The CPU time of one fit and 100 draws."""
    shares: Mapping[str, Figure]
    distributions: Mapping[str, tuple[float, ...]]
    figures: Mapping[Convention, VariantFigures]
    published: PublishedFigures | None


@dataclass(frozen=True)
class Distribution:
    """A real column's histogram."""

    edges: tuple[float, ...]
    shares: tuple[float, ...]


@dataclass(frozen=True)
class MeasureCorrelation:
    """Pearson's correlation of a measure with another, over the non-selective variants."""

    measure: str
    against: str
    kind: Literal["accuracy", "measure", "share"]
    r: Figure
    p: Figure
    r_without_sample: Figure
    """Sample is so far from the rest that it can make a correlation alone."""


@dataclass(frozen=True)
class ClaimTally:
    """In how many pairs of variants, alike in all else, one of the paper's claims holds."""

    claim: str
    measure: str
    held: int
    of: int


@dataclass(frozen=True)
class PredictorComparison:
    """A variant with simple predictors against the same with selective ones."""

    code: str
    simple_apo: Figure
    selective_apo: Figure
    simple_wins: Figure
    """The share of regressions in which simple predictors have the higher APO. A tie is half."""


@dataclass(frozen=True)
class StudyFindings:
    """The answers to the paper's questions, for one table under one convention."""

    best: str | None
    """The variant with the highest CIO."""
    level_with_best: tuple[str, ...]
    """The others whose CIO is within the noise of the best one's, the highest first."""
    tallies: tuple[ClaimTally, ...]
    correlations: tuple[MeasureCorrelation, ...]
    selections: tuple[PredictorComparison, ...]
    rank_correlations: Mapping[str, Figure]
    """Spearman's correlation of our figures with the published ones."""


@dataclass(frozen=True)
class TableResult:
    """The real table's own figures, and the results of each variant on it."""

    name: str
    rows: int
    columns: int
    regressions: tuple[str, ...]
    fits: FitCounts
    """The fits to the real table."""
    accuracy: Figure
    """The accuracy on held-out rows of a classifier that learned real ones."""
    shares: Mapping[str, Figure]
    distributions: Mapping[str, Distribution]
    variants: tuple[VariantResult, ...]
    findings: Mapping[Convention, StudyFindings]


@dataclass(frozen=True)
class FailedJob:
    """A job whose releases are missing from the results, and why."""

    table: str
    variant: str
    job: str
    phase: str
    cause: str
    message: str


@dataclass(frozen=True)
class StudySummary:
    """A whole study's results."""

    name: str
    description: str
    sha256: str
    """The hash of the definition's file."""
    pool: int
    m: tuple[int, ...]
    compare_at: int
    jobs: int
    cpu_seconds: float
    failed: tuple[FailedJob, ...]
    tables: tuple[TableResult, ...]
