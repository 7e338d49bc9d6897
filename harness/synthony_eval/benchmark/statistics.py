"""95% intervals and the paired test, from one value a table.

The cases of a table rise and fall together, so a table is one observation. A bootstrap or a plain
t interval trusts the spread that it sees, and a few tables often agree by luck, so each interval
adds its scale's doubt to the spread. The test is the sign-flip test: if two agents are alike, each
table's difference could as well have had the other sign.
"""

from dataclasses import dataclass
from functools import cache
from math import copysign, inf, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from synthony_eval.benchmark.metrics import Scale

Values = NDArray[np.float64]

ALPHA = 0.05
FEWEST_TABLES = 6
"""With five tables or fewer, no result can reach p <= 0.05."""

_EXACT_UP_TO = 14
_DRAWS = 2**14
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Interval:
    """A value and its 95% interval. A bound is `None` where the data put no limit on it."""

    value: float
    low: float | None
    high: float | None

    @property
    def bounds(self) -> tuple[float, float]:
        return -inf if self.low is None else self.low, inf if self.high is None else self.high


def mean_interval(tables: Values, scale: Scale) -> Interval:
    """Return Agresti and Coull's interval, with a sample size set by the spread between tables."""
    n, mean, span = len(tables), float(tables.mean()), scale.high - scale.low
    if n < 2:
        return Interval(mean, scale.low, scale.high)
    share = min(max((mean - scale.low) / span, 0.0), 1.0)
    widest = share * (1 - share) * span**2
    # Tables that all sit on a bound say nothing of the spread, so assume the widest.
    dispersion = _squares(tables) / widest if widest > 1e-12 else n
    pull = _t(n) ** 2 * min((dispersion + scale.doubt) / (n - 1), 1.0) / n
    centre = (share + pull / 2) / (1 + pull)
    half = sqrt(centre * (1 - centre) * pull / (1 + pull))
    low, high = scale.low + span * (centre - half), scale.low + span * (centre + half)
    return Interval(mean, min(max(low, scale.low), mean), max(min(high, scale.high), mean))


def difference_interval(differences: Values, scale: Scale) -> Interval:
    """Return a t interval for paired differences."""
    n, mean, span = len(differences), float(differences.mean()), scale.high - scale.low
    if n < 2:
        return Interval(mean, -span, span)
    half = _t(n) * sqrt((_squares(differences) + scale.paired_doubt) / (n - 1) / n)
    return Interval(mean, max(mean - half, -span), min(mean + half, span))


def ratio_interval(top: Values, bottom: Values, scale: Scale) -> Interval:
    """Return the interval of a ratio of two paired means, of which `bottom` is above 0."""
    a, b = mean_interval(top, scale), mean_interval(bottom, scale)
    padding = scale.doubt * (b.value - scale.low) * (scale.high - b.value)
    spreads = sqrt((_squares(top) + padding) * (_squares(bottom) + padding))
    products = float((top - a.value) @ (bottom - b.value))
    return quotient_interval(a, b, products / spreads if spreads else 0.0)


def quotient_interval(a: Interval, b: Interval, correlation: float = 0.0) -> Interval:
    """Return the interval of `a / b` from those of `a` and `b`, by the MOVER method."""
    (a_low, a_high), (b_low, b_high) = a.bounds, b.bounds

    def limit(a_bound: float, b_bound: float) -> float | None:
        # The ratio r at which the matching limit of `a - r * b` is 0: a root of a quadratic.
        if a_bound == 0 or b_bound == 0:
            return None if a_bound else 0.0
        da, db = a_bound - a.value, b_bound - b.value
        square, constant = b.value**2 - db**2, a.value**2 - da**2
        linear = a.value * b.value + correlation * da * db
        root = copysign(sqrt(max(linear**2 - square * constant, 0.0)), da)
        return (linear + root) / square if abs(square) > 1e-15 else constant / (2 * linear)

    low = limit(a_low, b_high if a_low > 0 else b_low)
    high = limit(a_high, b_low if a_high > 0 else b_high)
    return Interval(a.value / b.value, low, high)


def _squares(values: Values) -> float:
    return float(values.var() * len(values))


def _t(tables: int) -> float:
    return float(stdtrit(tables - 1, 1 - ALPHA / 2))


def smallest_p(tables: int) -> float:
    """Return the p-value when every table favours the same side."""
    return min(1.0, 2 * 0.5**tables)


def p_values(differences: Values) -> list[float]:
    """Return a two-sided p-value for each row of tests x tables, adjusted for the other rows.

    This is Westfall and Young's step-down. All rows get the same flips, so agents that rank alike
    count as nearly one comparison. Holm's correction could find nothing among seven tables.
    """
    differences = np.where(abs(differences) < _ROUNDING, 0.0, differences)
    # Scaled so, a row's sum orders as its t statistic does.
    lengths = np.linalg.norm(differences, axis=1, keepdims=True)
    scaled = differences / np.where(lengths > 0, lengths, 1.0)
    flipped = abs(scaled @ _signs(differences.shape[1]))
    weakest_first = np.argsort(flipped[:, 0], kind="stable")
    flipped = flipped[weakest_first]
    as_extreme = np.maximum.accumulate(flipped) >= flipped[:, :1] - _ROUNDING
    adjusted = np.empty(len(differences))
    adjusted[weakest_first] = np.maximum.accumulate(as_extreme.mean(axis=1)[::-1])[::-1]
    return [float(p) for p in adjusted]


@cache
def _signs(tables: int) -> Values:
    """Return signs as tables x flips. The first flips nothing, so the result in hand counts."""
    if tables <= _EXACT_UP_TO:
        bits = np.arange(2**tables) >> np.arange(tables)[:, None] & 1
    else:
        # A bit generator's raw stream, unlike its methods, is the same in every numpy.
        bits = (np.random.PCG64(0).random_raw((tables, _DRAWS)) & 1).astype(np.int64)
        bits[:, 0] = 0
    return 1.0 - 2.0 * bits
