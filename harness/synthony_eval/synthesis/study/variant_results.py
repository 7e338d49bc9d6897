"""One variant's figures, from its pool of analysed releases and random sets of m of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator
from scipy.special import stdtrit

from synthony_eval.files.documents import Document
from synthony_eval.synthesis.assessment.distributions import normalised
from synthony_eval.synthesis.assessment.estimates import Estimates, OverlapRule, combine
from synthony_eval.synthesis.assessment.formulas import INTERCEPT
from synthony_eval.synthesis.scores.columns import Codes, Flags, Floats, mean_of_present, present
from synthony_eval.synthesis.study.study_definition import PublishedFigures
from synthony_eval.synthesis.study.study_jobs import BINS, HELD_OUT, SEEN, StudyJob, StudyRecord
from synthony_eval.synthesis.study.study_plan import StudyPlan, TablePlan

_SUBSETS = 100
_RESAMPLES = 200
# The paper's authors discard an estimate larger than this.
_ABSURD = 1e10

Finished = Sequence[tuple[StudyJob, StudyRecord]]
"""Jobs and their records. A record from a larger pool holds more releases than its job counts."""
Convention = Literal["default", "authors"]
"""`default` is as `assess` measures. `authors` keeps the quirks of the paper's code."""


def to_figure(number: float | None) -> float | None:
    """Round a number to the six digits that the store keeps. NaN becomes None."""
    return None if number is None or not math.isfinite(number) else float(f"{number:.6g}")


Figure = Annotated[float | None, BeforeValidator(to_figure)]


class VariantFigures(Document):
    """One variant's figures under one convention. `cio` and `apo` are at `compare_at`."""

    cio: Figure
    apo: Figure
    kl: Figure
    accuracy: Figure
    same_class: Figure
    """The share of test rows that the release's classifier and the real one label alike."""
    margins: dict[str, Figure]
    """How far the 95% interval of `cio`, `apo`, `kl` and `accuracy` reaches to each side. It is the
    noise of drawing only so many releases, with the real table taken as it is."""
    cio_by_m: dict[int, Figure]
    apo_by_m: dict[int, Figure]
    means_apo_by_m: dict[int, Figure]
    cio_by_regression: list[Figure]
    apo_by_regression: list[Figure]


class FitCounts(Document):
    """How many regressions were fitted, and how many of them went wrong in each way."""

    total: int
    separated: int
    unconverged: int
    incomplete: int
    """Fits that lack a coefficient of the real table, as when a release lacks a level."""


class VariantResult(Document):
    """Everything that was found of one variant on one table."""

    code: str
    releases: int
    """How many were analysed, which is fewer than the pool if a job failed."""
    excluded: int
    """Releases that the authors' rule drops, for an intercept above 1e10 or without variance."""
    fits: FitCounts
    cpu_seconds_for_100: float | None
    """The CPU time of one fit and 100 draws."""
    shares: dict[str, Figure]
    distributions: dict[str, list[float]]
    figures: dict[Convention, VariantFigures]
    published: PublishedFigures | None


@dataclass(frozen=True, eq=False)
class ReleasePool:
    """The releases' estimates for several analyses side by side, whose positions are `owners`."""

    real: Estimates
    releases: Sequence[Estimates]
    owners: Codes
    rule: OverlapRule
    seed: int

    def overlaps(self, m: int) -> Floats:
        """Return a row of each analysis's CIO at m and one of its APO, or NaN if too few remain."""
        if len(self.releases) < m:
            return np.full((2, len(set(self.owners))), np.nan)
        return mean_of_present(self._by_set(subsets(len(self.releases), m, self.seed)), axis=1)

    def margins(self, m: int) -> list[float]:
        """Return how far the 95% intervals of the CIO and the APO at m reach to each side.

        The variance of one set of m releases is found by resampling the pool. The mean over all
        sets has at most m / size of it (Hoeffding 1948), so the intervals err on the wide side.
        """
        if (size := len(self.releases)) < max(m, 2):
            return [np.nan, np.nan]
        rng = np.random.default_rng([self.seed, m])
        sets = rng.multinomial(m, np.full(size, 1 / size), _RESAMPLES).astype(np.float64)
        return [_margin(present(x), m, size) for x in mean_of_present(self._by_set(sets), axis=2)]

    def _by_set(self, sets: Floats) -> Floats:
        """Return the CIO and the APO, each with a row for each set and a column an analysis."""
        combined = combine(self.real, self.releases, self.rule, sets)
        both = np.array([combined.overlaps, combined.high])
        analyses = range(self.owners.max(initial=0) + 1)
        return np.dstack([mean_of_present(both[..., self.owners == n], axis=2) for n in analyses])


class VariantJobs:
    """The finished jobs of one variant on one table, which give its `result`."""

    def __init__(self, plan: StudyPlan, planned: TablePlan, code: str, finished: Finished) -> None:
        self._plan, self._planned, self._analyses = plan, planned, planned.analyses
        self._code = code
        self._finished = [(job, record) for job, record in finished if job.variant == code]
        self._size = sum(len(job.releases) for job, record in self._finished if record.analysed)
        self._results = [record.analysed for _, record in self._finished if record.analysed]

    def result(self) -> VariantResult:
        analyses, fits = self._analyses, self._fits()
        names = np.array([name for model in analyses.regressions for name in model.names])
        plausible = []
        for fit in fits:
            is_absurd = (np.abs(fit.values) > _ABSURD) | (fit.variances == 0)
            if not is_absurd[names == INTERCEPT].any():
                plausible.append(replace(fit, values=np.where(is_absurd, np.nan, fit.values)))
        shares = mean_of_present(self._matrix("shares", len(analyses.shares)), axis=0)
        bins = mean_of_present(self._matrix("histograms", len(analyses.edges) * BINS), axis=0)
        return VariantResult(
            code=self._code,
            releases=self._size,
            excluded=len(fits) - len(plausible),
            fits=count_fits(fits, analyses.owners, ~np.isnan(analyses.coefficients.values)),
            cpu_seconds_for_100=self._generation_time() if fits else None,
            shares=dict(zip(analyses.shares, shares, strict=True)),
            distributions=analyses.by_column(bins) if fits else {},
            figures={
                "default": self._figures(fits, as_authors=False),
                "authors": self._figures(plausible, as_authors=True),
            },
            published=self._planned.definition.published.get(self._code),
        )

    def _figures(self, fits: Sequence[Estimates], as_authors: bool) -> VariantFigures:
        plan, analyses, seed = self._plan, self._analyses, self._plan.definition.seed
        proper = self._planned.synthesizers[self._code].settings.get("proper", False)
        rule = OverlapRule(proper=proper, lenient=as_authors)
        pool = ReleasePool(analyses.coefficients, fits, analyses.owners, rule, seed)
        by_m = {m: pool.overlaps(m) for m in plan.sizes}
        cio, apo = by_m[plan.compare_at]
        cio_margin, apo_margin = pool.margins(plan.compare_at)
        real_means = (analyses.wide_means if as_authors else analyses.means).real
        means = self._estimates(real_means, "means", "deviations" if as_authors else "mean_errors")
        together = np.zeros(len(real_means.values), dtype=np.int64)
        means_pool = ReleasePool(real_means, means, together, rule, seed)
        divergences = self._divergences(as_authors)
        accuracies, same_class = self._classified(SEEN if as_authors else HELD_OUT)
        return VariantFigures(
            cio=mean_of_present(cio),
            apo=mean_of_present(apo),
            kl=mean_of_present(divergences),
            accuracy=mean_of_present(accuracies),
            same_class=mean_of_present(same_class),
            margins={
                "cio": cio_margin,
                "apo": apo_margin,
                "kl": _margin(divergences, 1, len(divergences)),
                "accuracy": _margin(accuracies, 1, len(accuracies)),
            },
            cio_by_m={m: mean_of_present(both[0]) for m, both in by_m.items()},
            apo_by_m={m: mean_of_present(both[1]) for m, both in by_m.items()},
            means_apo_by_m={m: mean_of_present(means_pool.overlaps(m)[1]) for m in plan.sizes},
            cio_by_regression=cio,
            apo_by_regression=apo,
        )

    def _rows(self, field: str) -> list[Any]:
        """Return a field of the results, with an item for each release."""
        stored = (getattr(result, field) for result in self._results)
        return [row for rows in stored for row in getattr(rows, "matrix", rows)][: self._size]

    def _matrix(self, field: str, width: int) -> Floats:
        return np.reshape(self._rows(field), (self._size, width))

    def _estimates(self, real: Estimates, values: str, errors: str) -> list[Estimates]:
        rows = zip(self._rows(values), self._rows(errors), strict=True)
        return [Estimates(value, error**2, real.rows, real.rows) for value, error in rows]

    def _fits(self) -> list[Estimates]:
        """Return each release's regressions, side by side."""
        owners, places = self._analyses.owners, np.arange(len(self._analyses.owners))
        fits = self._estimates(self._analyses.coefficients, "coefficients", "errors")
        faults = zip(fits, self._rows("separated"), self._rows("unconverged"), strict=True)
        return [
            replace(fit, separated=np.isin(places, infinite), converged=~np.isin(owners, failed))
            for fit, infinite, failed in faults
        ]

    def _divergences(self, as_authors: bool) -> Floats:
        """Return each release's mean normalised divergence, unless it has none."""
        measure = self._analyses.unit_divergence if as_authors else self._analyses.divergence
        field = "unit_divergences" if as_authors else "divergences"
        of_sample = measure.of_sample(self._analyses.real.size)
        ratios = normalised(self._matrix(field, len(of_sample)), of_sample)
        return present(mean_of_present(ratios, axis=1))

    def _classified(self, name: str) -> Floats:
        """Return a row of accuracies and one of agreements, from the job with this name."""
        for job, record in self._finished:
            if job.name == name and (result := record.classified):
                return np.array([result.accuracies, result.same_class])[:, : len(job.releases)]
        return np.empty((2, 0))

    def _generation_time(self) -> float:
        records = [record for _, record in self._finished if record.analysed]
        fit = fmean(record.phase_seconds["fit"] for record in records)
        drawing = sum(record.phase_seconds["sample"] for record in records)
        return round(fit + 100 * (drawing / sum(record.releases for record in records)), 2)


def count_fits(fits: Sequence[Estimates], owners: Codes, expected: Flags | bool) -> FitCounts:
    """Count the regressions in side-by-side fits, which should give the `expected` coefficients."""
    return FitCounts(
        total=len(fits) * len(set(owners)),
        separated=sum(len(set(owners[fit.separated])) for fit in fits),
        unconverged=sum(len(set(owners[np.logical_not(fit.converged)])) for fit in fits),
        incomplete=sum(len(set(owners[np.isnan(fit.values) & expected])) for fit in fits),
    )


def subsets(pool: int, m: int, seed: int) -> Floats:
    """Return sets of m releases, as rows with 1 at their members. All are in equally many."""
    if m in (1, pool):
        return np.eye(pool) if m == 1 else np.ones((1, pool))
    rng = np.random.default_rng([seed, m])
    windows = np.array([np.roll(np.arange(pool) < m, turn) for turn in range(pool)], dtype=float)
    rounds = math.ceil(_SUBSETS / pool)
    return np.vstack([windows[:, rng.permutation(pool)] for _ in range(rounds)])


def _margin(by_set: Floats, m: int, size: int) -> float:
    """Return the 95% margin of a mean over sets of m releases, from a pool of `size`."""
    if min(len(by_set), size) < 2:
        return np.nan
    return float(stdtrit(size - 1, 0.975) * math.sqrt(by_set.var() * m / (size - 1)))
