"""The records of a profile, which is all that an agent may know about a table.

They are kept apart from `stress`, which computes them, so that reading one needs no pandas.
"""

from typing import Literal

from pydantic import field_validator

from synthony_eval.files.documents import Document

Kind = Literal["numeric", "categorical", "date", "identifier"]
Dimension = Literal["skew", "cardinality", "zipf", "small"]


class Stress(Document):
    """One dimension of the stress profile, with the columns that cause it, worst first."""

    value: float
    stressed: bool
    columns: tuple[str, ...] = ()


class MetaFeatures(Document):
    """The nine meta-features of the SYNTHONY authors' baselines."""

    log_rows: float
    columns: float
    numeric_share: float
    max_abs_skew: float
    mean_abs_skew: float
    log_max_distinct: float
    log_mean_distinct: float
    max_missing_share: float
    correlated_share: float


class Traits(Document):
    """Further meta-features: how closely the rows lie together, and how the columns are related."""

    repeated_share: float
    """The share of rows that repeat an earlier one."""
    sparsity: float
    """The mean distance to the nearest other row, over the mean distance to any."""
    mean_association: float
    """Cramér's V, with numbers in deciles, averaged over all pairs of columns."""
    best_association: float
    """The same, averaged over each column's strongest pair."""
    point_mass_share: float
    """The share of rows that hold a numeric column's commonest value, averaged over them."""
    target_numeric: bool | None
    target_association: float | None
    """The target's strongest pair."""
    target_top_share: float | None
    """The share of rows that hold the target's commonest value."""

    @field_validator("*")
    @classmethod
    def _round(cls, value: object) -> object:
        """Round a figure, since its last digits differ between processors."""
        return round(value, 4) if isinstance(value, float) else value


class ColumnSummary(Document):
    """One column's statistics. It holds the shares of the commonest levels, never the levels."""

    name: str
    kind: Kind
    distinct: int
    missing_share: float
    mean: float | None = None
    sd: float | None = None
    min: float | None = None
    max: float | None = None
    skew: float | None = None
    top_shares: tuple[float, ...] = ()


class Profile(Document):
    """A table's stress profile, meta-features and column summaries."""

    rows: int
    columns: int
    stress: dict[Dimension, Stress]
    zipf_five_levels: float
    """`zipf` over columns of five or more levels, which a lopsided yes/no cannot raise."""
    weak_correlation: bool
    """The authors' correlation flag: most numeric pairs are correlated, but weakly."""
    meta_features: MetaFeatures
    column_summaries: tuple[ColumnSummary, ...]
    traits: Traits | None = None
    """A stored profile may lack them. Measuring its table again adds them."""
