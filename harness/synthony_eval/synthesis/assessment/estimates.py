"""Combine the estimates of m releases, and overlap their 95% intervals with the real ones.

The overlap is that of Karr et al. (2006), and the default variance that of Raab, Nowok and Dibben
(2016). Means and shares are estimated here, and coefficients in `regression`.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from synthony_eval.errors import InputError
from synthony_eval.synthesis.assessment import results
from synthony_eval.synthesis.assessment.coded_rows import CodedRows
from synthony_eval.synthesis.assessment.expressions import MaskedText, truth
from synthony_eval.synthesis.scores.columns import Flags, Floats, mean_of_present, present

Z = NormalDist().inv_cdf(0.975)
HIGH_OVERLAP = 0.9
VARIANCES: dict[results.Variance, tuple[str, str]] = {
    "raab": ("v (k/n + 1/m)", "v (k/n + (1 + k/n)/m)"),
    "mean": ("v k/n", "v k/n"),
    "between": ("v k/n + b/m", "v k/n + b/m"),
    "synthpop": ("the real one", "the real one"),
    "synthpop-population": ("the real one times 1 + n/(k m)", "the real one times 1 + (1 + n/k)/m"),
}
"""The combined variance of m releases of k rows from n real ones, and the same if they are proper.
v is the releases' mean variance and b that between them. `synthpop` is its `compare.fit.synds`."""


@dataclass(frozen=True, eq=False)
class Estimates:
    """What one table says about some quantities, which is all that is kept of a release."""

    values: Floats
    """NaN where the table cannot give one, as for a level that it lacks."""
    variances: Floats
    rows: int
    """The number of rows in the whole table."""
    used: int
    """The number of rows that had everything that the analysis needs."""
    separated: Flags | bool = False
    """Which estimates are infinite. Their values are where the iteration stopped."""
    converged: Flags | bool = True


@dataclass(frozen=True)
class OverlapRule:
    """How releases are combined, and how their interval is compared with the real one."""

    variance: results.Variance = "raab"
    proper: bool = False
    clip: bool = True
    """Intervals that do not meet overlap 0. In synthpop they overlap less the further apart."""
    lenient: bool = False
    """As Khan, Reje and Buchegger's code: a separated or unconverged estimate counts as usual,
    and a coefficient that no release gives is left out of the mean instead of overlapping 0."""

    def usable(self, estimates: Estimates) -> Floats:
        """Return the values and their variances as two rows, with NaN for those not to use."""
        is_sound = np.logical_not(estimates.separated) & estimates.converged
        return np.where(is_sound | self.lenient, [estimates.values, estimates.variances], np.nan)


@dataclass(frozen=True, eq=False)
class Overlaps:
    """The combined estimates, their standard errors and their overlaps with the real ones."""

    real: Floats
    """The real values and variances that were used."""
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

    def quantities(self, names: Sequence[str]) -> list[results.Quantity]:
        """Return each quantity's real and synthetic interval, and their overlap."""
        return [
            results.Quantity(
                name=name,
                real=_interval(self.real[0, place], math.sqrt(self.real[1, place])),
                synthetic=_interval(self.values[place], self.errors[place]),
                ci_overlap=self.overlaps[place],
                releases=int(self.releases[place]),
            )
            for place, name in enumerate(names)
        ]


@np.errstate(all="ignore")
def combine(
    real: Estimates, releases: Sequence[Estimates], rule: OverlapRule, sets: Floats | None = None
) -> Overlaps:
    """Combine the releases' estimates, and compare them with the real ones.

    Each row of `sets` says how often each release is in one set, and gives a row of the result.
    """
    weights = np.ones(len(releases)) if sets is None else sets
    real_values, real_variances = usable_real = rule.usable(real)
    values, variances = np.stack(list(map(rule.usable, releases)), axis=1)
    ratios = np.array([[release.rows / real.rows] for release in releases])
    m = weights @ ~np.isnan(values)

    def mean(by_release: Floats) -> Floats:
        return np.asarray(weights @ np.where(np.isnan(values), 0, by_release) / m)

    # Distances from the real estimate are small, so their squares lose no precision.
    gaps = values - np.nan_to_num(real_values)
    gap, v, scaled = mean(gaps), mean(variances), mean(variances * ratios)
    if rule.variance == "synthpop-population":
        v, scaled = real_variances * mean(1 / ratios), real_variances
    match rule.variance:
        case "raab" | "synthpop-population":
            variance = scaled + (v + rule.proper * scaled) / m
        case "mean":
            variance = scaled
        case "between":
            between = (mean(gaps**2) - gap**2).clip(min=0) / (m - 1)
            variance = scaled + np.where(m > 1, between, np.nan)
        case "synthpop":
            variance = np.where(m > 0, real_variances, np.nan)
    real_reach, reach = Z * np.sqrt(real_variances), Z * np.sqrt(variance)
    shared = np.minimum(real_reach, gap + reach) - np.maximum(-real_reach, gap - reach)
    # An interval of no width overlaps 0, however well it is placed.
    overlap = np.where(reach == 0, 0, (shared / real_reach + shared / reach) / 4)
    overlap = overlap.clip(min=0) if rule.clip else overlap
    overlap = overlap if rule.lenient else np.where(np.isnan(overlap), 0, overlap)
    overlap = np.where(real_reach > 0, overlap, np.nan)
    return Overlaps(usable_real, np.nan_to_num(real_values) + gap, np.sqrt(variance), overlap, m)


class Means:
    """The mean of each numeric column.

    `wide` gives the intervals of Khan, Reje and Buchegger's code, which reach 1.96 standard
    deviations a side instead of standard errors, and so overlap whatever the release holds.
    """

    def __init__(self, real: CodedRows, *, wide: bool = False) -> None:
        self.names = tuple(real.table.columns("numeric"))
        self._wide = wide
        self.real = self.fit(real)

    def fit(self, rows: CodedRows) -> Estimates:
        means, variances = np.full((2, len(self.names)), np.nan)
        for place, name in enumerate(self.names):
            numbers = rows.columns[name].numbers
            if len(known := present(numbers)) > 1 and not rows.are_too_few(~np.isnan(numbers)):
                # Offsets from the first value give a constant column a variance of exactly 0.
                offsets = known - known[0]
                means[place] = known[0] + offsets.mean()
                variances[place] = offsets.var(ddof=1) / (1 if self._wide else len(known))
        return Estimates(means, variances, rows.size, rows.size)

    def finding(self, fits: Sequence[Estimates], rule: OverlapRule) -> results.MeansFinding:
        combined = combine(self.real, fits, rule)
        return results.MeansFinding(
            ci_overlap=combined.mean,
            high_overlap_share=combined.high_share,
            columns=combined.quantities(self.names),
        )


class Share:
    """The share of rows that meet a condition, such as `smoke == "YES" given age > 60`.

    A row is not counted if a missing value leaves the condition unknown. A condition that cannot be
    read, or that applies to no real row, raises `InputError`.
    """

    def __init__(self, condition: str, real: CodedRows) -> None:
        self._condition = condition
        try:
            masked = MaskedText(condition, real)
            self._trees = [masked.parse(p) for p in re.split(r"\bgiven\b", masked.text, maxsplit=1)]
            self.real = self.fit(real)
            if not self.real.used:
                raise InputError(f"it applies to no row of {real.table.name}.")
        except InputError as error:
            raise InputError(f"In the condition {condition!r}: {error}") from None

    def fit(self, rows: CodedRows) -> Estimates:
        holds, *given = (truth(tree, rows) for tree in self._trees)
        holds = np.where(given[0] == 1, holds, np.nan) if given else holds
        known = present(holds)
        is_withheld = rows.origin is None and any(rows.are_too_few(holds == x) for x in (0, 1))
        share = np.array([known.mean() if len(known) and not is_withheld else np.nan])
        return Estimates(share, share * (1 - share) / max(len(known), 1), rows.size, len(known))

    def finding(self, fits: Sequence[Estimates], rule: OverlapRule) -> results.Quantity:
        return combine(self.real, fits, rule).quantities([self._condition])[0]


def _interval(estimate: float, error: float) -> results.QuantityInterval | None:
    if not math.isfinite(estimate + error):
        return None
    low, high = estimate - Z * error, estimate + Z * error
    return results.QuantityInterval(estimate=estimate, standard_error=error, low=low, high=high)
