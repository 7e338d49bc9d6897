"""A variant's pool of analysed releases, and the overlaps of random sets of m of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from synthony_eval.synthesis.assessment.formulas import INTERCEPT
from synthony_eval.synthesis.assessment.overlap import (
    Estimates,
    OverlapRule,
    overlaps,
    release_sums,
)
from synthony_eval.synthesis.scores.columns import Flags, Floats, mean_of_present, present
from synthony_eval.synthesis.study.study_jobs import Analyses, AnalysisResult, side_by_side
from synthony_eval.synthesis.study.study_results import Figure, FitCounts

_SUBSETS = 100
_RESAMPLES = 200
# The paper's authors discard an estimate larger than this.
_ABSURD = 1e10


@dataclass(frozen=True)
class MeanOverlaps:
    """Each regression's CIO and APO at one m, averaged over the sets of releases."""

    cio: Floats
    apo: Floats


class ReleasePool:
    """The first `size` releases in the results of one variant's jobs. There is at least one."""

    def __init__(
        self, analyses: Analyses, jobs: Sequence[AnalysisResult], size: int, seed: int
    ) -> None:
        self._analyses, self._jobs, self.size, self._seed = analyses, jobs, size, seed
        self._values, self._errors = self.matrix("coefficients"), self.matrix("errors")
        self._separated = [places for job in jobs for places in job.separated][:size]
        self._unconverged = [places for job in jobs for places in job.unconverged][:size]
        self._absurd: Flags = (np.abs(self._values) > _ABSURD) | (self._errors == 0)
        names = np.array([name for regression in analyses.regressions for name in regression.names])
        self.excluded: Flags = np.asarray(self._absurd[:, names == INTERCEPT].any(axis=1))

    def matrix(self, field: str) -> Floats:
        """Return a field of the results, with a row for each release."""
        return np.vstack([getattr(job, field).matrix for job in self._jobs])[: self.size]

    def mean(self, field: str) -> Floats:
        """Return the mean of a field over the releases."""
        return mean_of_present(self.matrix(field), axis=0)

    def fits(self) -> FitCounts:
        """Count the regressions that were fitted, and those that went wrong."""
        spans = self._analyses.spans
        owners = np.repeat(np.arange(len(spans)), [span.stop - span.start for span in spans])
        real, _ = side_by_side([regression.real for regression in self._analyses.regressions])
        lacking = np.isnan(self._values) & ~np.isnan(real)
        return FitCounts(
            total=self.size * len(spans),
            separated=sum(len(set(owners[list(places)])) for places in self._separated),
            unconverged=sum(map(len, self._unconverged)),
            incomplete=sum(len(set(owners[row])) for row in lacking),
        )

    def of_regressions(self, rule: OverlapRule, sizes: Sequence[int]) -> dict[int, MeanOverlaps]:
        """Return the overlaps of the coefficients, for each m that the pool allows."""
        real, releases = self._coefficients(rule)
        return self._overlaps(real, releases, rule, sizes, self._analyses.spans)

    def overlap_margins(self, rule: OverlapRule, m: int) -> tuple[Figure, Figure]:
        """Return how far the 95% intervals of the CIO and the APO at m reach to each side.

        The variance of one set of m releases is found by resampling the pool. The mean over all
        sets has at most m / size of it (Hoeffding 1948), so the intervals err on the wide side.
        """
        real, releases = self._coefficients(rule)
        if (size := len(releases)) < max(m, 2):
            return None, None
        sums = np.array([release_sums(real, release, rule) for release in releases])
        rng = np.random.default_rng([self._seed, m])
        sets = rng.multinomial(m, np.full(size, 1 / size), _RESAMPLES)
        shared = overlaps(real, np.tensordot(sets, sums, axes=1), rule)
        cio, apo = (
            present(mean_of_present(_span_means(figures, self._analyses.spans), axis=0))
            for figures in (shared.overlaps, shared.high)
        )
        return _margin(cio, m, size), _margin(apo, m, size)

    def of_means(
        self, rule: OverlapRule, sizes: Sequence[int], *, wide: bool
    ) -> dict[int, MeanOverlaps]:
        """Return the overlaps of the columns' means, for each m that the pool allows."""
        real = (self._analyses.wide_means if wide else self._analyses.means).real
        pairs = self.matrix("means"), self.matrix("deviations" if wide else "mean_errors")
        releases = [self._estimates(*release) for release in zip(*pairs, strict=True)]
        return self._overlaps(real, releases, rule, sizes, [slice(None)])

    def _coefficients(self, rule: OverlapRule) -> tuple[Estimates, list[Estimates]]:
        """Return the real coefficients, and those of each release that the rule keeps."""
        fits = [regression.real for regression in self._analyses.regressions]
        faulty = [place for place, fit in enumerate(fits) if not fit.converged]
        real = self._estimates(*side_by_side(fits), self._analyses.separated(fits), faulty)
        values, kept = self._values, np.arange(self.size)
        if rule.lenient:
            values, kept = np.where(self._absurd, np.nan, values), kept[~self.excluded]
        releases = [
            self._estimates(values[i], self._errors[i], self._separated[i], self._unconverged[i])
            for i in kept
        ]
        return real, releases

    def _estimates(
        self,
        values: Floats,
        errors: Floats,
        separated: Sequence[int] = (),
        unconverged: Sequence[int] = (),
    ) -> Estimates:
        """Join several regressions into one. An unconverged one counts as separated."""
        spans, rows = [self._analyses.spans[i] for i in unconverged], self._analyses.real.size
        faulty = (*separated, *(place for span in spans for place in range(span.start, span.stop)))
        return Estimates(tuple(values.tolist()), tuple((errors**2).tolist()), rows, rows, faulty)

    def _overlaps(
        self,
        real: Estimates,
        releases: Sequence[Estimates],
        rule: OverlapRule,
        sizes: Sequence[int],
        spans: Sequence[slice],
    ) -> dict[int, MeanOverlaps]:
        sums = np.array([release_sums(real, release, rule) for release in releases])
        by_m = {}
        for m in (m for m in sizes if m <= len(releases)):
            totals = np.tensordot(subsets(len(releases), m, self._seed), sums, axes=1)
            shared = overlaps(real, totals, rule)
            by_m[m] = MeanOverlaps(_by_span(shared.overlaps, spans), _by_span(shared.high, spans))
        return by_m


def subsets(pool: int, m: int, seed: int) -> Floats:
    """Return sets of m releases, as rows with 1 at their members. All are in equally many."""
    if m in (1, pool):
        return np.eye(pool) if m == 1 else np.ones((1, pool))
    rng = np.random.default_rng([seed, m])
    windows = np.array([np.roll(np.arange(pool) < m, turn) for turn in range(pool)], dtype=float)
    rounds = math.ceil(_SUBSETS / pool)
    return np.vstack([windows[:, rng.permutation(pool)] for _ in range(rounds)])


def margin_of_mean(by_release: Floats) -> Figure:
    """Return how far the 95% interval of a mean over releases reaches to each side."""
    known = present(by_release)
    return _margin(known, 1, len(known))


def _margin(by_set: Floats, m: int, size: int) -> Figure:
    """Return the 95% margin of a mean over sets of m releases, from a pool of `size`."""
    if min(len(by_set), size) < 2:
        return None
    return to_figure(stdtrit(size - 1, 0.975) * math.sqrt(by_set.var() * m / (size - 1)))


def _by_span(figures: Floats, spans: Sequence[slice]) -> Floats:
    """Average within each span of columns, and then over the rows, which are sets of releases."""
    return np.array([mean_of_present(means) for means in _span_means(figures, spans)])


def _span_means(figures: Floats, spans: Sequence[slice]) -> Floats:
    """Return a row for each span of columns, with its mean in each set of releases."""
    return np.array([mean_of_present(figures[:, span], axis=1) for span in spans])


def to_figure(number: float | Floats | None) -> Figure:
    """Round a number to the six digits that the store keeps. NaN becomes None."""
    return None if number is None or not np.isfinite(number) else float(f"{number:.6g}")
