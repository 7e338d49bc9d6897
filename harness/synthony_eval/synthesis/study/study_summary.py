"""Turn a study's finished jobs into its figures, and answer the paper's questions with them."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from statistics import fmean
from typing import Any, Literal

import numpy as np
from scipy.stats import pearsonr, spearmanr

from synthony_eval.synthesis.assessment.distributions import normalised
from synthony_eval.synthesis.assessment.overlap import OverlapRule
from synthony_eval.synthesis.scores.columns import Floats, mean_of_present
from synthony_eval.synthesis.study.release_pool import (
    MeanOverlaps,
    ReleasePool,
    margin_of_mean,
    to_figure,
)
from synthony_eval.synthesis.study.study_definition import PublishedFigures
from synthony_eval.synthesis.study.study_jobs import BINS, HELD_OUT, SEEN, FinishedJob, StudyRecord
from synthony_eval.synthesis.study.study_plan import StudyPlan, TablePlan, is_selective
from synthony_eval.synthesis.study.study_results import (
    CONVENTIONS,
    ClaimTally,
    Convention,
    Distribution,
    FailedJob,
    Figure,
    FitCounts,
    MeasureCorrelation,
    PredictorComparison,
    StudyFindings,
    StudySummary,
    TableResult,
    VariantFigures,
    VariantResult,
)
from synthony_eval.synthesis.synthesizers.methods import VARIANTS, Variant

_SAMPLE = "S"
_MEASURES = ("cio", "apo", "kl")
_FEWEST_POINTS = 3
_CODES = {replace(variant, code=""): code for code, variant in VARIANTS.items()}

_ByCode = Mapping[str, Figure]

_TIMED_RELEASES = 100


def summarise(plan: StudyPlan, finished: Sequence[FinishedJob]) -> StudySummary:
    """Return the results of a plan, given the record of each of its jobs."""
    records = [job.record for job in finished]
    return StudySummary(
        name=plan.source.name,
        description=plan.definition.description,
        sha256=plan.source.sha256,
        pool=plan.pool,
        m=tuple(plan.sizes),
        compare_at=plan.compare_at,
        jobs=len(records),
        cpu_seconds=round(sum(sum(record.phase_seconds.values()) for record in records), 1),
        failed=tuple(
            FailedJob(*record.key, **record.failure.model_dump())
            for record in records
            if record.failure
        ),
        tables=tuple(
            _table_result(
                plan, planned, [job for job in finished if job.record.table == planned.table.name]
            )
            for planned in plan.tables
        ),
    )


def _table_result(plan: StudyPlan, planned: TablePlan, jobs: Sequence[FinishedJob]) -> TableResult:
    analyses = planned.analyses
    variants = tuple(
        _variant_result(plan, planned, code, [job for job in jobs if job.record.variant == code])
        for code in planned.synthesizers
    )
    fits = [regression.real for regression in analyses.regressions]
    shares = {name: to_figure(share.real.values[0]) for name, share in analyses.shares.items()}
    held_out = (job.record.classified for job in jobs if job.record.job == HELD_OUT)
    histograms = _by_column(planned, analyses.histograms(analyses.real))
    return TableResult(
        name=planned.table.name,
        rows=len(planned.table.frame),
        columns=len(planned.table.kinds),
        regressions=planned.definition.regressions,
        fits=FitCounts(
            total=len(fits),
            separated=sum(bool(fit.separated) for fit in fits),
            unconverged=sum(not fit.converged for fit in fits),
            incomplete=sum(None in fit.values for fit in fits),
        ),
        accuracy=next((to_figure(result.real_accuracy) for result in held_out if result), None),
        shares=shares,
        distributions={
            name: Distribution(tuple(edges.tolist()), histograms[name])
            for name, edges in analyses.edges.items()
        },
        variants=variants,
        findings={
            convention: _findings(variants, shares, convention) for convention in CONVENTIONS
        },
    )


def _variant_result(
    plan: StudyPlan, planned: TablePlan, code: str, jobs: Sequence[FinishedJob]
) -> VariantResult:
    drawn = [job for job in jobs if job.record.analysed]
    analysed = [job.record.analysed for job in drawn if job.record.analysed]
    size = sum(job.releases for job in drawn)
    pool = ReleasePool(planned.analyses, analysed, size, plan.definition.seed) if size else None
    shares = pool.mean("shares") if pool else np.full(len(planned.analyses.shares), np.nan)
    return VariantResult(
        code=code,
        releases=size,
        excluded=int(pool.excluded.sum()) if pool else 0,
        fits=pool.fits() if pool else FitCounts(0, 0, 0, 0),
        cpu_seconds_for_100=_generation_time([job.record for job in drawn]),
        shares=dict(zip(planned.analyses.shares, map(to_figure, shares), strict=True)),
        distributions=_by_column(planned, pool.mean("histograms")) if pool else {},
        figures={
            convention: _variant_figures(plan, planned, code, pool, jobs, convention)
            for convention in CONVENTIONS
        },
        published=planned.definition.published.get(code),
    )


def _variant_figures(
    plan: StudyPlan,
    planned: TablePlan,
    code: str,
    pool: ReleasePool | None,
    jobs: Sequence[FinishedJob],
    convention: Convention,
) -> VariantFigures:
    as_authors = convention == "authors"
    rule = OverlapRule(
        proper=planned.synthesizers[code].settings.get("proper", False), lenient=as_authors
    )
    regressions = pool.of_regressions(rule, plan.sizes) if pool else {}
    means = pool.of_means(rule, plan.sizes, wide=as_authors) if pool else {}
    unknown = np.full(len(planned.definition.regressions), np.nan)
    compared = regressions.get(plan.compare_at, MeanOverlaps(unknown, unknown))
    accuracy, accuracy_margin, same_class = _classification(jobs, SEEN if as_authors else HELD_OUT)
    kl, kl_margin = _divergence(planned, pool, as_authors) if pool else (None, None)
    cio_margin, apo_margin = pool.overlap_margins(rule, plan.compare_at) if pool else (None, None)
    return VariantFigures(
        cio=to_figure(mean_of_present(compared.cio)),
        apo=to_figure(mean_of_present(compared.apo)),
        kl=kl,
        accuracy=accuracy,
        same_class=same_class,
        margins={
            "cio": cio_margin,
            "apo": apo_margin,
            "kl": kl_margin,
            "accuracy": accuracy_margin,
        },
        cio_by_m=_by_m(plan, {m: overlap.cio for m, overlap in regressions.items()}),
        apo_by_m=_by_m(plan, {m: overlap.apo for m, overlap in regressions.items()}),
        means_apo_by_m=_by_m(plan, {m: overlap.apo for m, overlap in means.items()}),
        cio_by_regression=tuple(map(to_figure, compared.cio)),
        apo_by_regression=tuple(map(to_figure, compared.apo)),
    )


def _by_m(plan: StudyPlan, overlaps: Mapping[int, Floats]) -> dict[int, Figure]:
    return {
        m: to_figure(mean_of_present(overlaps[m])) if m in overlaps else None for m in plan.sizes
    }


def _divergence(planned: TablePlan, pool: ReleasePool, as_authors: bool) -> tuple[Figure, Figure]:
    """Return the mean normalised divergence and its margin."""
    measure = planned.analyses.unit_divergence if as_authors else planned.analyses.divergence
    divergences = pool.matrix("unit_divergences" if as_authors else "divergences")
    ratios = normalised(divergences, measure.of_sample(planned.analyses.real.size))
    by_release = mean_of_present(ratios, axis=1)
    return to_figure(mean_of_present(by_release)), margin_of_mean(by_release)


def _classification(jobs: Sequence[FinishedJob], name: str) -> tuple[Figure, Figure, Figure]:
    """Return the mean accuracy of the job with this name, its margin, and the mean agreement."""
    for job in jobs:
        if job.record.job == name and (result := job.record.classified):
            accuracies = result.accuracies[: job.releases]
            same_class = to_figure(fmean(result.same_class[: job.releases]))
            return to_figure(fmean(accuracies)), margin_of_mean(np.array(accuracies)), same_class
    return None, None, None


def _generation_time(records: Sequence[StudyRecord]) -> Figure:
    """Return the CPU seconds of one fit and 100 draws."""
    if not records:
        return None
    fit = fmean(record.phase_seconds["fit"] for record in records)
    releases = sum(record.releases for record in records)
    draw = sum(record.phase_seconds["sample"] for record in records) / releases
    return round(fit + _TIMED_RELEASES * draw, 2)


def _by_column(planned: TablePlan, histograms: Floats) -> dict[str, tuple[float, ...]]:
    rows = histograms.round(5).reshape(len(planned.analyses.edges), BINS).tolist()
    return dict(zip(planned.analyses.edges, map(tuple, rows), strict=True))


def _findings(
    variants: Sequence[VariantResult], shares: Mapping[str, Figure], convention: Convention
) -> StudyFindings:
    """Put the paper's questions to one table's variants."""
    figures = {variant.code: variant.figures[convention] for variant in variants}
    simple = [variant for variant in variants if not is_selective(variant.code)]
    leaders = _leaders(figures)
    return StudyFindings(
        best=next(iter(leaders), None),
        level_with_best=tuple(leaders[1:]),
        tallies=tuple(tally for tally in _tallies(figures) if tally.of),
        correlations=tuple(
            correlation
            for correlation in _correlations(simple, shares, convention)
            if correlation.r is not None
        ),
        selections=tuple(
            _compare_predictors(first, figures[first], figures[second])
            for first, second in _variant_pairs(
                figures, lambda variant: replace(variant, selective=True)
            )
        ),
        rank_correlations=_rank_correlations(variants, convention),
    )


def _leaders(figures: Mapping[str, VariantFigures]) -> list[str]:
    """Return the variant with the highest CIO, and then those that are not clearly behind it."""
    ranked = [
        (measured.cio, measured.margins["cio"], code)
        for code, measured in figures.items()
        if measured.cio is not None
    ]
    ranked.sort(key=lambda entry: -entry[0])
    return [
        code
        for cio, margin, code in ranked
        for best, best_margin, _ in ranked[:1]
        if margin is None or best_margin is None or best - cio <= math.hypot(margin, best_margin)
    ]


def _tallies(figures: Mapping[str, VariantFigures]) -> Iterator[ClaimTally]:
    simple = [code for code in figures if not is_selective(code)]
    trees = [code for code in simple if code in VARIANTS and VARIANTS[code].method == "CART"]
    claims = {
        "Trees beat parametric": _variant_pairs(
            simple,
            lambda variant: (
                replace(variant, method="Parametric") if variant.code in trees else variant
            ),
        ),
        "Non-proper beats proper": _variant_pairs(
            simple, lambda variant: replace(variant, proper=True)
        ),
        "Simple beats selective": _variant_pairs(
            figures, lambda variant: replace(variant, selective=True)
        ),
    }
    for measure in ("cio", "apo"):
        by_code = _measure_by_code(figures, measure)
        for claim, pairs in claims.items():
            yield _tally(
                claim, measure, [(by_code[first], by_code[second]) for first, second in pairs]
            )
        curves = [getattr(figures[code], f"{measure}_by_m") for code in simple if code != _SAMPLE]
        known = ([value for value in curve.values() if value is not None] for curve in curves)
        ends = [(values[-1], values[0]) for values in known if len(values) > 1]
        yield _tally("More releases help", measure, ends)


def _variant_pairs(
    codes: Iterable[str], change: Callable[[Variant], Variant]
) -> list[tuple[str, str]]:
    """Pair each code with the one that differs from it by `change`, if the study has both."""
    known = [code for code in codes if code in VARIANTS]
    others = (_CODES[replace(change(VARIANTS[code]), code="")] for code in known)
    return [(a, b) for a, b in zip(known, others, strict=True) if a != b and b in known]


def _tally(claim: str, measure: str, pairs: Iterable[tuple[Figure, Figure]]) -> ClaimTally:
    known = _known_pairs(pairs)
    return ClaimTally(claim, measure, sum(first > second for first, second in known), len(known))


def _compare_predictors(
    code: str, simple: VariantFigures, selective: VariantFigures
) -> PredictorComparison:
    pairs = _known_pairs(zip(simple.apo_by_regression, selective.apo_by_regression, strict=True))
    wins = to_figure(fmean((a > b) + (a == b) / 2 for a, b in pairs)) if pairs else None
    return PredictorComparison(code, simple.apo, selective.apo, wins)


def _correlations(
    variants: Sequence[VariantResult], shares: Mapping[str, Figure], convention: Convention
) -> Iterator[MeasureCorrelation]:
    figures = {variant.code: variant.figures[convention] for variant in variants}
    measures = {measure: _measure_by_code(figures, measure) for measure in _MEASURES}
    # The accuracy lost is a constant less the accuracy, and the constant changes no correlation.
    lost = {code: measured.accuracy and -measured.accuracy for code, measured in figures.items()}
    for measure, by_code in measures.items():
        yield _correlation(measure, "accuracy lost", "accuracy", by_code, lost)
    for first, second in combinations(_MEASURES, 2):
        yield _correlation(first, second, "measure", measures[first], measures[second])
    for name, real in shares.items():
        errors = {
            variant.code: None if share is None or real is None else abs(share - real)
            for variant in variants
            for share in [variant.shares[name]]
        }
        for measure, by_code in measures.items():
            yield _correlation(measure, name, "share", by_code, errors)


def _correlation(
    measure: str,
    against: str,
    kind: Literal["accuracy", "measure", "share"],
    x: _ByCode,
    y: _ByCode,
) -> MeasureCorrelation:
    r, p = _correlate(pearsonr, [(x[code], y[code]) for code in x])
    without_sample, _ = _correlate(pearsonr, [(x[code], y[code]) for code in x if code != _SAMPLE])
    return MeasureCorrelation(measure, against, kind, r, p, without_sample)


def _rank_correlations(variants: Sequence[VariantResult], convention: Convention) -> _ByCode:
    pairs = [
        (variant.figures[convention], variant.published)
        for variant in variants
        if variant.published
    ]
    return {
        name: _correlate(spearmanr, [(getattr(a, name), getattr(b, name)) for a, b in pairs])[0]
        for name in (PublishedFigures.model_fields if pairs else ())
    }


def _correlate(
    test: Callable[..., Any], pairs: Iterable[tuple[Figure, Figure]]
) -> tuple[Figure, Figure]:
    """Return a correlation and its p-value, or two Nones if there are too few points."""
    if len(known := _known_pairs(pairs)) < _FEWEST_POINTS:
        return None, None
    # A constant figure has no correlation, which None says.
    with warnings.catch_warnings(action="ignore"):
        result = test(*zip(*known, strict=True))
    return to_figure(result.statistic), to_figure(result.pvalue)


def _measure_by_code(figures: Mapping[str, VariantFigures], measure: str) -> _ByCode:
    return {code: getattr(measured, measure) for code, measured in figures.items()}


def _known_pairs(pairs: Iterable[tuple[Figure, Figure]]) -> list[tuple[float, float]]:
    return [(a, b) for a, b in pairs if a is not None and b is not None]
