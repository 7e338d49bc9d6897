"""What a study found, as `--json` prints it. None stands for a figure that could not be had."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from synthony_eval.study.definition import Published

Convention = Literal["default", "authors"]
"""`default` is as `assess` measures. `authors` keeps the quirks of the paper's code."""
CONVENTIONS: tuple[Convention, ...] = get_args(Convention)

Figure = float | None
ByM = Mapping[int, Figure]


@dataclass(frozen=True)
class VariantFigures:
    """One variant under one convention. `cio` and `apo` are at the study's `compare_at`."""

    cio: Figure
    apo: Figure
    kl: Figure
    accuracy: Figure
    same_class: Figure
    """The share of test rows that the release's classifier and the real one label alike."""
    cio_by_m: ByM
    apo_by_m: ByM
    means_apo_by_m: ByM
    cio_by_regression: tuple[Figure, ...]
    apo_by_regression: tuple[Figure, ...]


@dataclass(frozen=True)
class Fits:
    """Counts of regressions fitted, each to one table."""

    total: int
    separated: int
    unconverged: int
    incomplete: int
    """Without a coefficient that the real table gives, as when a release lacks a level."""


@dataclass(frozen=True)
class VariantResult:
    code: str
    releases: int
    """Fewer than the pool if a job failed."""
    excluded: int
    """Releases that the authors' rule drops, for an intercept above 1e10 or without variance."""
    fits: Fits
    cpu_seconds_for_100: Figure
    """One fit and 100 draws."""
    shares: Mapping[str, Figure]
    distributions: Mapping[str, tuple[float, ...]]
    figures: Mapping[Convention, VariantFigures]
    published: Published | None


@dataclass(frozen=True)
class Distribution:
    edges: tuple[float, ...]
    shares: tuple[float, ...]


@dataclass(frozen=True)
class Correlation:
    """Pearson's, over the variants with simple predictors."""

    measure: str
    against: str
    kind: Literal["accuracy", "measure", "share"]
    r: Figure
    p: Figure
    r_without_sample: Figure
    """Sample is so far from the rest that it can make a correlation alone."""


@dataclass(frozen=True)
class SelectionTally:
    """In how many pairs, alike in all else, the claim's first side has the higher figure."""

    claim: str
    measure: str
    held: int
    of: int


@dataclass(frozen=True)
class Selection:
    code: str
    simple_apo: Figure
    selective_apo: Figure
    simple_wins: Figure
    """The share of regressions in which simple predictors have the higher APO. A tie is half."""


@dataclass(frozen=True)
class StudyFindings:
    tallies: tuple[SelectionTally, ...]
    correlations: tuple[Correlation, ...]
    selections: tuple[Selection, ...]
    rank_correlations: Mapping[str, Figure]
    """Spearman's, of our figures with the published ones."""


@dataclass(frozen=True)
class TableResult:
    name: str
    rows: int
    columns: int
    regressions: tuple[str, ...]
    fits: Fits
    """On the real table."""
    accuracy: Figure
    """Of the classifier that learned real rows, on held-out ones."""
    shares: Mapping[str, Figure]
    distributions: Mapping[str, Distribution]
    variants: tuple[VariantResult, ...]
    findings: Mapping[Convention, StudyFindings]


@dataclass(frozen=True)
class FailedJob:
    table: str
    variant: str
    job: str
    phase: str
    cause: str
    message: str


@dataclass(frozen=True)
class StudySummary:
    name: str
    description: str
    sha256: str
    """Of the definition."""
    pool: int
    m: tuple[int, ...]
    compare_at: int
    jobs: int
    cpu_seconds: float
    failed: tuple[FailedJob, ...]
    tables: tuple[TableResult, ...]
