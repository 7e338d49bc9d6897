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

from synthony_eval.scores.columns import Floats, mean_of_present

# MERGED What one table says about some quantities: all that is kept of a release once it is
# MERGED analysed.


@dataclass(frozen=True)
class Estimates:
    """Plain values, so that it pickles and a pydantic model can hold it."""

    values: tuple[float | None, ...]
    """None where the table cannot give one, as for a level that it lacks."""
    variances: tuple[float | None, ...]
    rows: int
    """Of the whole table."""
    used: int
    """The rows that had everything that the analysis needs."""
    separated: tuple[int, ...] = ()
    """The positions whose estimate is infinite. They hold where the iteration stopped."""
    converged: bool = True


def finite(numbers: Iterable[float]) -> tuple[float | None, ...]:
    return tuple(float(number) if math.isfinite(number) else None for number in numbers)


Variance = Literal["raab", "mean", "between", "synthpop", "synthpop-population"]

Z = NormalDist().inv_cdf(0.975)
HIGH_OVERLAP = 0.9


@dataclass(frozen=True)
class Rule:
    """With v the releases' mean variance, b the variance between them and v0 the real variance:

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
    """The last axis of each array is the coefficient's; any before it are those of the sums."""

    values: Floats
    errors: Floats
    overlaps: Floats
    """NaN where the real table gives no interval."""
    releases: Floats
    """How many gave an estimate that could be used."""

    @property
    def high(self) -> Floats:
        """1 where an overlap is above 90%, 0 where it is not, and NaN where there is none."""
        return np.where(np.isnan(self.overlaps), np.nan, self.overlaps > HIGH_OVERLAP)

    @property
    def mean(self) -> Floats:
        """The utility study's CIO."""
        return mean_of_present(self.overlaps, axis=-1)

    @property
    def high_share(self) -> Floats:
        """The utility study's APO."""
        return mean_of_present(self.high, axis=-1)


def sums(real: Estimates, release: Estimates, rule: Rule) -> Floats:
    """What one release adds to the totals that `overlaps` reads."""
    values, variances = usable(release, rule)
    # Measured from the real estimate, the squares keep their digits.
    gaps, ratio = values - np.nan_to_num(usable(real, rule)[0]), release.rows / real.rows
    ones = np.ones_like(gaps)
    parts = [ones, gaps, gaps**2, variances, variances * ratio, ones / ratio]
    return np.where(np.isnan(values), 0, parts)


def overlaps(real: Estimates, totals: Floats, rule: Rule) -> Overlaps:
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
        ours, theirs = Z * np.sqrt(real_variances), Z * np.sqrt(variances)
        shared = np.minimum(ours, gap + theirs) - np.maximum(-ours, gap - theirs)
        # An interval of no width shares none, however well it is placed.
        found = np.where(theirs == 0, 0, (shared / ours + shared / theirs) / 4)
    found = found.clip(min=0) if rule.clip else found
    found = found if rule.lenient else np.where(np.isnan(found), 0, found)
    values = np.nan_to_num(real_values) + gap
    return Overlaps(values, np.sqrt(variances), np.where(ours > 0, found, np.nan), m)


def usable(estimates: Estimates, rule: Rule) -> tuple[Floats, Floats]:
    """The values and their variances, with NaN for those that mean nothing."""
    both = np.array([estimates.values, estimates.variances], dtype=np.float64)
    if not rule.lenient:
        both[:, list(estimates.separated) if estimates.converged else slice(None)] = np.nan
    return both[0], both[1]
