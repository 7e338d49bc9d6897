"""What an assessment found. These are the keys of `assess --json`."""

from typing import Literal

from synthony_eval.assessment.formulas import Family
from synthony_eval.assessment.overlap import Variance
from synthony_eval.files.documents import Document


class QuantityInterval(Document):
    estimate: float
    standard_error: float
    low: float
    high: float


class Quantity(Document):
    """A coefficient, a mean or a share. A side that gives no estimate is None."""

    name: str
    real: QuantityInterval | None
    synthetic: QuantityInterval | None
    ci_overlap: float | None
    releases: int
    """How many gave an estimate."""


class FitProblem(Document):
    kind: Literal["separation", "not_estimable", "not_converged", "rows_left_out"]
    releases: int
    """How many have it. 0 is the real table."""
    coefficients: list[str] = []
    message: str


class EstimateComparison(Document):
    ci_overlap: float | None
    high_overlap_share: float | None


class RegressionFinding(EstimateComparison):
    formula: str
    family: Family
    outcome: str
    references: dict[str, str]
    rows: int
    coefficients: list[Quantity]
    problems: list[FitProblem]


class MeansFinding(EstimateComparison):
    columns: list[Quantity]


class Divergences(Document):
    kl: float
    normalised: float | None


class ColumnDivergence(Divergences):
    name: str
    absent_levels: list[str]
    """The real levels that no release holds."""
    new_levels: list[str]
    """Some that a release holds and the real table does not."""


class DivergenceFinding(Divergences):
    columns: list[ColumnDivergence]


class PropensityFinding(Document):
    pmse: float
    ratio: float | None


class ClassificationFinding(Document):
    target: str
    test_rows: int
    majority_accuracy: float
    real_accuracy: float
    accuracy: float
    same_class: float
    both_right: float
    only_real_right: float
    only_synthetic_right: float
    both_wrong: float


class AssessmentFindings(Document):
    """Figures of single releases are means over the releases."""

    table: str
    rows: int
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
    pmse: dict[str, PropensityFinding]
    classification: ClassificationFinding | None
    scores: dict[str, float]
    details: dict[str, float]
    notes: list[str]
