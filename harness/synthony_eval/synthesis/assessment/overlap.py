"""Combine the estimates of m releases, and overlap their 95% intervals with the real ones.

The overlap is that of Karr et al. (2006), and the default variance that of Raab, Nowok and Dibben
(2016). A release comes down to a few sums, so any number can be combined in constant memory.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from synthony_eval.synthesis.scores.columns import Floats, mean_of_present

Variance = Literal["raab", "mean", "between", "synthpop", "synthpop-population"]

Z = NormalDist().inv_cdf(0.975)
HIGH_OVERLAP = 0.9


@dataclass(frozen=True)
class Estimates:
    """What one table says about some quantities, which is all that is kept of a release.

    It holds plain values, so that it pickles and a pydantic model can hold it.
    """

    values: tuple[float | None, ...]
    """None where the table cannot give one, as for a level that it lacks."""
    variances: tuple[float | None, ...]
    rows: int
    """The number of rows in the whole table."""
    used: int
    """The number of rows that had everything that the analysis needs."""
    separated: tuple[int, ...] = ()
    """The positions whose estimate is infinite. Their values are where the iteration stopped."""
    converged: bool = True


@dataclass(frozen=True)
class OverlapRule:
    """How releases are combined, and how their interval is compared with the real one.

    Take m releases of k rows from n real ones. With v the releases' mean variance, b the variance
    between them and v0 the real variance, the combined `variance` is:

    - `raab`: v (k/n + 1/m), or v (k/n + (1 + k/n)/m) if `proper`.
    - `mean`: v k/n.
    - `between`: v k/n + b/m, which needs two releases.
    - `synthpop`: v0, as in its `compare.fit.synds`.
    - `synthpop-population`: `raab` with v0 n/k for v.
    """

    variance: Variance = "raab"
    proper: bool = False
    clip: bool = True
    """Intervals that do not meet overlap 0. In synthpop they overlap less the further apart."""
    lenient: bool = False
    """As Khan, Reje and Buchegger's code: a separated or unconverged estimate counts as usual,
    and a coefficient that no release gives is left out of the mean instead of overlapping 0."""


@dataclass(frozen=True, eq=False)
class Overlaps:
    """The combined estimates, their standard errors and their overlaps with the real ones.

    The last axis of each array runs over the quantities. Any before it run over sets of releases.
    """

    values: Floats
    errors: Floats
    overlaps: Floats
    """NaN where the real table gives no interval."""
    releases: Floats
    """How many releases gave an estimate that could be used."""

    @property
    def high(self) -> Floats:
        """1 where an overlap is above 90%, 0 where it is not, and NaN where there is none."""
        return np.where(np.isnan(self.overlaps), np.nan, self.overlaps > HIGH_OVERLAP)

    @property
    def mean(self) -> Floats:
        """The mean overlap, which the utility study calls CIO."""
        return mean_of_present(self.overlaps, axis=-1)

    @property
    def high_share(self) -> Floats:
        """The share of overlaps above 90%, which the utility study calls APO."""
        return mean_of_present(self.high, axis=-1)


def release_sums(real: Estimates, release: Estimates, rule: OverlapRule) -> Floats:
    """Return what one release adds to the totals that `overlaps` reads."""
    values, variances = usable(release, rule)
    # Distances from the real estimate are small, so their squares lose no precision.
    gaps, ratio = values - np.nan_to_num(usable(real, rule)[0]), release.rows / real.rows
    ones = np.ones_like(gaps)
    parts = [ones, gaps, gaps**2, variances, variances * ratio, ones / ratio]
    return np.where(np.isnan(values), 0, parts)


def overlaps(real: Estimates, totals: Floats, rule: OverlapRule) -> Overlaps:
    """Combine the releases whose `release_sums` add up to `totals`, and compare with `real`."""
    real_values, real_variances = usable(real, rule)
    m, *parts = np.moveaxis(totals, -2, 0)
    with np.errstate(all="ignore"):
        gap, squares, v, scaled, inverse_ratio = (part / m for part in parts)
        if rule.variance == "synthpop-population":
            v, scaled = real_variances * inverse_ratio, real_variances
        match rule.variance:
            case "raab" | "synthpop-population":
                variances = scaled + (v + rule.proper * scaled) / m
            case "mean":
                variances = scaled
            case "between":
                between = np.where(m > 1, (squares - gap**2).clip(min=0) / (m - 1), np.nan)
                variances = scaled + between
            case "synthpop":
                variances = np.where(m > 0, real_variances, np.nan)
        real_reach, synthetic_reach = Z * np.sqrt(real_variances), Z * np.sqrt(variances)
        shared = np.minimum(real_reach, gap + synthetic_reach) - np.maximum(
            -real_reach, gap - synthetic_reach
        )
        # An interval of no width overlaps 0, however well it is placed.
        overlap = np.where(
            synthetic_reach == 0, 0, (shared / real_reach + shared / synthetic_reach) / 4
        )
    overlap = overlap.clip(min=0) if rule.clip else overlap
    overlap = overlap if rule.lenient else np.where(np.isnan(overlap), 0, overlap)
    values = np.nan_to_num(real_values) + gap
    return Overlaps(values, np.sqrt(variances), np.where(real_reach > 0, overlap, np.nan), m)


def usable(estimates: Estimates, rule: OverlapRule) -> tuple[Floats, Floats]:
    """Return the values and their variances, with NaN for those that the rule does not use."""
    both = np.array([estimates.values, estimates.variances], dtype=np.float64)
    if not rule.lenient:
        both[:, list(estimates.separated) if estimates.converged else slice(None)] = np.nan
    return both[0], both[1]


def finite_or_none(number: float | Floats) -> float | None:
    """Return the number, or None if it is infinite or NaN, which JSON cannot hold."""
    return float(number) if math.isfinite(number) else None


def finite(numbers: Iterable[float]) -> tuple[float | None, ...]:
    """Return `finite_or_none` of each number."""
    return tuple(map(finite_or_none, numbers))
