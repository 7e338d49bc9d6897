"""95% intervals and the paired test, with a family of tables as one observation.

The cases of a family rise and fall together, so only more families make a sample larger. The test
is the sign-flip test: if two agents are alike, each family's difference could as well have had the
other sign. The interval of a difference holds the values that this test does not reject, so the
two always agree. `benchmarks/coverage.py` checks both by simulation.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from math import ceil, cos, inf, isfinite, pi, sin, sqrt, tan
from typing import Self

import numpy as np
from numpy.typing import NDArray

from synthony_eval.benchmark.metrics import LOSS, Scale

Values = NDArray[np.float64]

ALPHA = 0.05
FEWEST_FAMILIES = 6
"""With five families or fewer, no result can reach p <= 0.05."""

_FLIPS = 2**14
"""Up to 14 families, every pattern of signs is tried. Beyond that, this many fixed ones are."""
_ROUNDING = 1e-9
_POWER = 0.8
_BLOCK = 64
"""How many tests get their flips in one product, which is quicker than one by one."""


@dataclass(frozen=True)
class Interval:
    """A value and its 95% interval. A bound is `None` where the data put no limit on it."""

    value: float
    low: float | None
    high: float | None

    @classmethod
    def between(cls, value: float, low: float, high: float) -> Self:
        """Return an interval from bounds that may be infinite, or miss the value by rounding."""
        low, high = min(low, value), max(high, value)
        return cls(value, low if isfinite(low) else None, high if isfinite(high) else None)

    @property
    def bounds(self) -> tuple[float, float]:
        return -inf if self.low is None else self.low, inf if self.high is None else self.high

    def agreeing_with(self, adjusted_p_value: float) -> Self:
        """Return this interval, stretched to 0 if an adjusted test does not reject 0."""
        if adjusted_p_value <= ALPHA:
            return self
        low, high = self.bounds
        return self.between(self.value, min(low, 0.0), max(high, 0.0))


@dataclass(frozen=True)
class FamilyTotals:
    """Each family's sum of some values, and its weight. The estimate is the ratio of their totals.

    For a mean, a family's weight is its number of cases. Families lie along the last axis, so that
    a simulation can pass many samples at once.
    """

    sums: Values
    weights: Values

    @classmethod
    def of(cls, families: Sequence[str], values: Sequence[float]) -> Self:
        """Total one value for each case by its family, in the order of the families' names."""
        places = np.unique(families, return_inverse=True)[1]
        return cls(np.bincount(places, values).astype(float), np.bincount(places).astype(float))

    def __sub__(self, other: Self) -> Self:
        """Return the totals of the paired differences, given totals over the same cases."""
        return replace(self, sums=self.sums - other.sums)

    @property
    def families(self) -> int:
        return int(self.sums.shape[-1])

    @property
    def estimate(self) -> Values:
        return np.asarray(self.sums.sum(axis=-1) / self.weights.sum(axis=-1))


@dataclass(frozen=True)
class PairedTest:
    """The test of whether two agents differ on the same cases. Each figure is computed on use."""

    gaps: FamilyTotals
    scale: Scale

    @property
    def difference(self) -> float:
        """The mean difference of a case."""
        return float(self.gaps.estimate)

    @cached_property
    def interval(self) -> Interval:
        """The difference with its 95% interval, which holds 0 exactly when `p_value > ALPHA`."""
        return difference_interval(self.gaps, self.scale)

    @cached_property
    def p_value(self) -> float:
        """The two-sided p-value, not adjusted for any other test."""
        return p_values([self.gaps.sums])[0]

    @property
    def cases_needed(self) -> int | None:
        """About how many cases would show a difference of this size four times in five.

        They are cases of further families, as many to a family as now. It is `None` if the
        difference is 0, or if one family gives no spread to go by.
        """
        gaps, n = self.gaps, self.gaps.families
        if n < 2 or abs(self.difference) < _ROUNDING:
            return None
        size = float(gaps.weights.mean())
        squares = float(((gaps.sums - self.difference * gaps.weights) ** 2).sum()) / size**2
        variance = max(squares, self.scale.min_paired_variance) / (n - 1)
        families = _standard_errors_needed(max(n, FEWEST_FAMILIES)) ** 2 * variance
        return ceil(size * max(families / self.difference**2, FEWEST_FAMILIES, n + 1))


def paired_test(
    families: Sequence[str], a: Sequence[float], b: Sequence[float], scale: Scale = LOSS
) -> PairedTest:
    """Test B minus A, given each case's family and the two agents' values of one metric on it.

    The default scale is pair regret's.
    """
    return PairedTest(FamilyTotals.of(families, b) - FamilyTotals.of(families, a), scale)


def mean_interval(totals: FamilyTotals, scale: Scale) -> Interval:
    """Return a metric's mean with its interval."""
    return Interval.between(float(totals.estimate), *map(float, mean_bounds(totals, scale)))


def mean_bounds(totals: FamilyTotals, scale: Scale) -> tuple[Values, Values]:
    """Return Agresti and Coull's bounds, with a sample size set by the spread between families."""
    n, mean, span = totals.families, totals.estimate, scale.high - scale.low
    if n < 2:
        return np.full_like(mean, scale.low), np.full_like(mean, scale.high)
    residuals = totals.sums - mean[..., None] * totals.weights
    squares = (residuals**2).sum(axis=-1) / totals.weights.mean(axis=-1) ** 2
    share = np.clip((mean - scale.low) / span, 0, 1)
    widest = share * (1 - share) * span**2
    # Families that all sit on a bound say nothing of the spread, so assume the widest.
    dispersion = np.divide(squares, widest, out=np.full_like(mean, n), where=widest > 1e-12)
    pull = _t(n) ** 2 * np.minimum((dispersion + scale.prior_variance) / (n - 1), 1) / n
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(centre * (1 - centre) * pull / (1 + pull))
    low, high = np.maximum(centre - half, 0), np.minimum(centre + half, 1)
    return scale.low + span * low, scale.low + span * high


def difference_interval(gaps: FamilyTotals, scale: Scale, unit: Values | None = None) -> Interval:
    """Return a mean paired difference with its interval.

    Given each family's sum of `best-fixed`'s loss as the `unit`, it is stated as a share of that.
    """
    value = gaps.estimate if unit is None else replace(gaps, weights=unit).estimate
    return Interval.between(float(value), *map(float, difference_bounds(gaps, scale, unit)))


def difference_bounds(
    gaps: FamilyTotals, scale: Scale, unit: Values | None = None, flips: int = _FLIPS
) -> tuple[Values, Values]:
    """Return the bounds of `difference_interval`, by inverting the sign-flip test."""
    totals = gaps if unit is None else replace(gaps, weights=unit)
    low, high = _unrejected(totals, flips)
    if (n := gaps.families) > 1:
        # Families that agree by luck would give an interval of no width. The scale sets a
        # least width, except where that would take in 0 against the test.
        in_units = gaps.weights.sum(axis=-1) / totals.weights.sum(axis=-1)
        half = _t(n) * sqrt(scale.min_paired_variance / (n - 1) / n) * in_units
        lowest, highest = totals.estimate - half, totals.estimate + half
        low = np.where((low > 0) & (lowest <= 0), low, np.minimum(low, lowest))
        high = np.where((high < 0) & (highest >= 0), high, np.maximum(high, highest))
    limit = scale.high - scale.low if unit is None else inf
    return np.maximum(low, -limit), np.minimum(high, limit)


def _unrejected(totals: FamilyTotals, flips: int) -> tuple[Values, Values]:
    """Return the least and the greatest true value that the sign-flip test does not reject.

    To test a value, it is taken off every family before the flips. A flip is then as extreme as the
    data exactly when that value lies between the estimate from the flipped families and the
    estimate from the rest. So the bounds are quantiles of those estimates, and need no search.
    """
    signs = _signs(totals.families, flips)

    def parts(values: Values) -> tuple[Values, Values]:
        """Return twice the total of the flipped families, and twice that of the rest."""
        whole, signed = values.sum(axis=-1, keepdims=True), values @ signs
        return _denoised(whole - signed), _denoised(whole + signed)

    with np.errstate(divide="ignore", invalid="ignore"):
        first, second = map(np.divide, parts(totals.sums), parts(totals.weights))
    # Where one part is empty, the flip is as extreme as the data whatever the value. Its
    # estimate is NaN, which becomes an infinite bound.
    lows, highs = np.fmax(np.minimum(first, second), -inf), np.fmin(np.maximum(first, second), inf)
    rank = int(ALPHA * signs.shape[1])
    lows.partition(rank)
    highs.partition(-1 - rank)
    return lows[..., rank], highs[..., -1 - rank]


def p_values(gaps: Sequence[Values], flips: int = _FLIPS) -> list[float]:
    """Return a two-sided p-value for each test, adjusted for the others.

    Each test is given as its families' sums of differences. This is Westfall and Young's step-down:
    all tests get the same flips, so agents that rank alike count as nearly one comparison. Holm's
    correction could find nothing among seven families.
    """
    if not len(gaps):
        return []
    sums = _denoised(np.array(gaps))
    # Scaled so, a test's sum orders as its t statistic does.
    lengths = np.linalg.norm(sums, axis=1, keepdims=True)
    scaled = sums / np.where(lengths > 0, lengths, 1.0)
    signs, observed = _signs(sums.shape[1], flips), abs(scaled.sum(axis=1))
    weakest_first = np.argsort(observed, kind="stable")
    most_extreme, shares = np.zeros(signs.shape[1]), []
    for block in np.array_split(weakest_first, ceil(len(sums) / _BLOCK)):
        for flipped, value in zip(scaled[block] @ signs, observed[block], strict=True):
            np.maximum(most_extreme, abs(flipped), out=most_extreme)
            shares.append(np.count_nonzero(most_extreme >= value - _ROUNDING) / len(flipped))
    adjusted = np.empty(len(sums))
    adjusted[weakest_first] = np.maximum.accumulate(shares[::-1])[::-1]
    return [float(p) for p in adjusted]


def smallest_p(families: int) -> float:
    """Return the p-value when every family favours the same side."""
    return min(1.0, 2 * 0.5**families)


@dataclass(frozen=True)
class PairedSpread:
    """The standard deviations of two agents' difference in pair regret."""

    between_families: float
    within_a_family: float


# `benchmarks/coverage.py` prints these, from the published runs.
STRONG_AGENTS = PairedSpread(0.018, 0.057)
"""Between `learned` and `best-fixed`. The first is 1.5 times the measured one: a few families hold
much of their difference, and that skew costs the test power."""
WEAK_AGENTS = PairedSpread(0.0, 0.32)
"""Between `random` and `synthony`, which are near chance, as small language models are."""


def detectable_difference(
    cases_per_family: Sequence[int], spread: PairedSpread = STRONG_AGENTS
) -> float | None:
    """Return the difference in pair regret that `compare` would find four times in five.

    It is `None` if there are too few families to find any.
    """
    if (n := len(cases_per_family)) < FEWEST_FAMILIES:
        return None
    variance = sum(
        (cases * spread.between_families) ** 2 + cases * spread.within_a_family**2
        for cases in cases_per_family
    )
    return _standard_errors_needed(n) * sqrt(variance) / sum(cases_per_family)


def _standard_errors_needed(families: int) -> float:
    """Return how many standard errors a true difference must be to be found four times in five."""
    return _t(families) + t_quantile(families - 1, _POWER)


@lru_cache(maxsize=8)
def _signs(families: int, flips: int) -> Values:
    """Return families x flips, with -1 where a sign is flipped. The first flips nothing."""
    if 2**families <= flips:
        bits = np.arange(2**families) >> np.arange(families)[:, None] & 1
    else:
        # A bit generator's raw stream, unlike its methods, is the same in every numpy.
        bits = (np.random.PCG64(0).random_raw((families, flips)) & 1).astype(np.int64)
        bits[:, 0] = 0
    return 1.0 - 2.0 * bits


def _denoised(sums: Values) -> Values:
    """Return sums with those that are 0 but for rounding set to 0, so that ties stay ties."""
    return np.where(abs(sums) < _ROUNDING, 0.0, sums)


def _t(families: int) -> float:
    return t_quantile(families - 1, 1 - ALPHA / 2)


@cache
def t_quantile(degrees: int, probability: float) -> float:
    """Return a quantile of Student's t, for a probability above one half.

    It bisects the closed form in Abramowitz and Stegun, 26.7.3 and 26.7.4. scipy has this too,
    but importing it would take a sixth of the time of `compare`.
    """
    low, high = 0.0, pi / 2
    while low < (angle := (low + high) / 2) < high:
        series, term = 0.0, cos(angle) ** (degrees % 2)
        for power in range(degrees % 2, degrees - 1, 2):
            series, term = series + term, term * cos(angle) ** 2 * (power + 1) / (power + 2)
        within = (angle + sin(angle) * series) * 2 / pi if degrees % 2 else sin(angle) * series
        low, high = (angle, high) if within < 2 * probability - 1 else (low, angle)
    return sqrt(degrees) * tan(angle)
