"""What an assessment found. The fields of these models are the keys of `assess --json`."""

import math
from typing import Annotated, Literal

from pydantic import BeforeValidator

from synthony_eval.files.documents import Document

Variance = Literal["raab", "mean", "between", "synthpop", "synthpop-population"]
Family = Literal["linear", "logistic"]
CopyBasis = Literal["rows", "rare_rows", "identifiers", "whole_table"]
LeakKind = Literal["personal_values", "copied_rows", "near_rows", "rare_combinations"]


def _finite_or_none(number: float | None) -> float | None:
    return None if number is None or not math.isfinite(number) else float(number)


Figure = Annotated[float | None, BeforeValidator(_finite_or_none)]
"""A number, or None for one that is infinite or NaN, which JSON cannot hold."""


class QuantityInterval(Document):
    """An estimate and its 95% interval."""

    estimate: float
    standard_error: float
    low: float
    high: float


class Quantity(Document):
    """A coefficient, a mean or a share. A side that gives no estimate is None."""

    name: str
    real: QuantityInterval | None
    synthetic: QuantityInterval | None
    ci_overlap: Figure
    releases: int
    """How many releases gave an estimate."""


class FitProblem(Document):
    """Something that went wrong when a regression was fitted."""

    kind: Literal["separation", "not_estimable", "not_converged", "rows_left_out"]
    releases: int
    """How many releases have the problem, or 0 if it is the real table's."""
    coefficients: list[str] = []
    message: str


class EstimateComparison(Document):
    """The mean overlap of some quantities' intervals, and the share of them above 0.9."""

    ci_overlap: Figure
    high_overlap_share: Figure


class RegressionFinding(EstimateComparison):
    """One formula, fitted to the real table and to the releases."""

    formula: str
    family: Family
    outcome: str
    references: dict[str, str]
    rows: int
    coefficients: list[Quantity]
    problems: list[FitProblem]


class MeansFinding(EstimateComparison):
    """The means of the numeric columns."""

    columns: list[Quantity]


class Divergences(Document):
    """A Kullback-Leibler divergence, and its ratio to what resampling the real rows gives."""

    kl: float
    normalised: Figure


class ColumnDivergence(Divergences):
    """How far one column's distribution is from the real one."""

    name: str
    absent_levels: list[str]
    """The real levels, held by five people or more, that no release holds."""
    new_levels: list[str]
    """Up to 20 levels that a release holds and the real table does not."""
    pooled_share: float
    """The share of real rows whose level is rare, and so is compared as one with the like."""


class DivergenceFinding(Divergences):
    """The divergence of each column, and the mean over the columns."""

    columns: list[ColumnDivergence]


class RelationshipsFinding(Document):
    """Counts of pairs of columns, by what the releases do to the dependence between the two."""

    related: int
    """The pairs that depend on each other in the real table."""
    kept: int
    """Those of them whose dependence is not changed."""
    changed: int
    """The pairs whose dependence is lost, distorted or invented."""
    worst: list[tuple[str, str]]
    """Up to ten of those, the most changed first."""
    strongest_kept: list[tuple[str, str]]
    """Up to ten of the kept pairs, the most closely related first."""


class PropensityFinding(Document):
    """A model's pMSE, and its ratio to what a correct synthesizer gives."""

    pmse: float
    ratio: Figure


class ClassificationFinding(Document):
    """How a forest trained on a release compares with one trained on the real rows."""

    target: str
    test_rows: int
    majority_accuracy: float
    real_accuracy: float
    accuracy: float
    same_class: float
    """The share of test rows on which the two predict the same class."""
    both_right: float
    only_real_right: float
    only_synthetic_right: float
    both_wrong: float


class CopyFinding(Document):
    """How many of one release's rows equal real ones."""

    release: str
    rows: int
    copies: bool
    """Whether more do than chance explains."""
    basis: CopyBasis
    """What is counted: rows that equal any real row, a rare one, or the one whose identifier they
    bear. `whole_table` is a release that holds each real row as often as the real table does."""
    matching_rows: int
    by_chance: int
    beyond_chance: int
    """0 unless the release copies."""


class Leak(Document):
    """One way in which a release discloses real people."""

    release: str
    kind: LeakKind
    columns: list[str]
    people: int
    """How many real people the release matches in this way."""
    by_chance: int
    """How many of them a release that copies nothing would match."""
    found_in: str | None = None
    """The release's column that holds the personal values, if it is not their own."""


class BrokenRule(Document):
    """A rule of order, such as `start <= end`, that every real row obeys and a release does not."""

    rule: str
    share: float
    """The share of synthetic rows that break it."""


class AssessmentFindings(Document):
    """Every finding. A figure that is measured on one release is the mean over all."""

    verdict: str = ""
    """The findings in words, with a line for each paragraph."""
    leaks: list[Leak]
    """Empty unless a release must not be shared."""
    fit_for: list[str] = []
    unfit_for: list[str] = []
    copied_rows: list[CopyFinding]
    """One for each release."""
    broken_rules: list[BrokenRule]
    table: str
    rows: int
    people: int
    person: str | None
    """The column that says whose each row is, or None if each row counts as a person."""
    releases: int
    release_rows: float
    held_out_rows: int | None
    variance: Variance
    proper: bool
    clipped: bool
    regressions: list[RegressionFinding]
    means: MeansFinding
    shares: list[Quantity]
    divergence: DivergenceFinding
    relationships: RelationshipsFinding
    pmse: dict[str, PropensityFinding]
    classification: ClassificationFinding | None
    scores: dict[str, float]
    details: dict[str, float]
    notes: list[str]
