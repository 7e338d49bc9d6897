"""From a study's stored jobs to its figures."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from statistics import fmean
from typing import Any, Literal

import numpy as np
from scipy.stats import pearsonr, spearmanr

from synthony_eval.assessment.distributions import normalised
from synthony_eval.assessment.overlap import Rule
from synthony_eval.scores.columns import Floats, mean_of_present
from synthony_eval.study.definition import Published
from synthony_eval.study.release_pool import Overlap, Pool, figure
from synthony_eval.study.store import Finished, Record
from synthony_eval.study.study_jobs import BINS, HELD_OUT, SEEN
from synthony_eval.study.study_plan import Part, StudyPlan, is_selective
from synthony_eval.study.study_results import (
    CONVENTIONS,
    Convention,
    Correlation,
    Distribution,
    FailedJob,
    Figure,
    Fits,
    Selection,
    SelectionTally,
    StudyFindings,
    StudySummary,
    TableResult,
    VariantFigures,
    VariantResult,
)
from synthony_eval.synthesizers.methods import VARIANTS, Variant

# MERGED The paper's questions, put to one table's variants.

SAMPLE = "S"
_MEASURES = ("cio", "apo", "kl")
_FEWEST_POINTS = 3
_CODES = {replace(variant, code=""): code for code, variant in VARIANTS.items()}

ByCode = Mapping[str, Figure]


def find(
    variants: Sequence[VariantResult], shares: Mapping[str, Figure], convention: Convention
) -> StudyFindings:
    figures = {variant.code: variant.figures[convention] for variant in variants}
    simple = [variant for variant in variants if not is_selective(variant.code)]
    return StudyFindings(
        tallies=tuple(tally for tally in _tallies(figures) if tally.of),
        correlations=tuple(
            found for found in _correlations(simple, shares, convention) if found.r is not None
        ),
        selections=tuple(
            _selection(first, figures[first], figures[second])
            for first, second in _pairs(figures, lambda one: replace(one, selective=True))
        ),
        rank_correlations=_rank_correlations(variants, convention),
    )


def _tallies(figures: Mapping[str, VariantFigures]) -> Iterator[SelectionTally]:
    simple = [code for code in figures if not is_selective(code)]
    trees = [code for code in simple if code in VARIANTS and VARIANTS[code].method == "CART"]
    claims = {
        "Trees beat parametric": _pairs(
            simple, lambda one: replace(one, method="Parametric") if one.code in trees else one
        ),
        "Non-proper beats proper": _pairs(simple, lambda one: replace(one, proper=True)),
        "Simple beats selective": _pairs(figures, lambda one: replace(one, selective=True)),
    }
    for measure in ("cio", "apo"):
        found = _column(figures, measure)
        for claim, pairs in claims.items():
            yield _tally(claim, measure, [(found[first], found[second]) for first, second in pairs])
        curves = [getattr(figures[code], f"{measure}_by_m") for code in simple if code != SAMPLE]
        known = ([value for value in curve.values() if value is not None] for curve in curves)
        ends = [(values[-1], values[0]) for values in known if len(values) > 1]
        yield _tally("More releases help", measure, ends)


def _pairs(codes: Iterable[str], change: Callable[[Variant], Variant]) -> list[tuple[str, str]]:
    """Each code with the one that differs from it by `change`, where the study has both."""
    known = [code for code in codes if code in VARIANTS]
    others = (_CODES[replace(change(VARIANTS[code]), code="")] for code in known)
    return [(a, b) for a, b in zip(known, others, strict=True) if a != b and b in known]


def _tally(claim: str, measure: str, pairs: Iterable[tuple[Figure, Figure]]) -> SelectionTally:
    known = _known(pairs)
    return SelectionTally(
        claim, measure, sum(first > second for first, second in known), len(known)
    )


def _selection(code: str, simple: VariantFigures, selective: VariantFigures) -> Selection:
    pairs = _known(zip(simple.apo_by_regression, selective.apo_by_regression, strict=True))
    wins = figure(fmean((a > b) + (a == b) / 2 for a, b in pairs)) if pairs else None
    return Selection(code, simple.apo, selective.apo, wins)


def _correlations(
    variants: Sequence[VariantResult], shares: Mapping[str, Figure], convention: Convention
) -> Iterator[Correlation]:
    figures = {variant.code: variant.figures[convention] for variant in variants}
    measures = {measure: _column(figures, measure) for measure in _MEASURES}
    # The accuracy lost is a constant less the accuracy, and the constant changes no correlation.
    lost = {code: one.accuracy and -one.accuracy for code, one in figures.items()}
    for measure, found in measures.items():
        yield _correlation(measure, "accuracy lost", "accuracy", found, lost)
    for first, second in combinations(_MEASURES, 2):
        yield _correlation(first, second, "measure", measures[first], measures[second])
    for name, real in shares.items():
        errors = {
            variant.code: None if share is None or real is None else abs(share - real)
            for variant in variants
            for share in [variant.shares[name]]
        }
        for measure, found in measures.items():
            yield _correlation(measure, name, "share", found, errors)


def _correlation(
    measure: str, against: str, kind: Literal["accuracy", "measure", "share"], x: ByCode, y: ByCode
) -> Correlation:
    r, p = _test(pearsonr, [(x[code], y[code]) for code in x])
    without_sample, _ = _test(pearsonr, [(x[code], y[code]) for code in x if code != SAMPLE])
    return Correlation(measure, against, kind, r, p, without_sample)


def _rank_correlations(variants: Sequence[VariantResult], convention: Convention) -> ByCode:
    pairs = [(one.figures[convention], one.published) for one in variants if one.published]
    return {
        name: _test(spearmanr, [(getattr(a, name), getattr(b, name)) for a, b in pairs])[0]
        for name in (Published.model_fields if pairs else ())
    }


def _test(
    test: Callable[..., Any], pairs: Iterable[tuple[Figure, Figure]]
) -> tuple[Figure, Figure]:
    if len(known := _known(pairs)) < _FEWEST_POINTS:
        return None, None
    # A constant figure has no correlation, which None says.
    with warnings.catch_warnings(action="ignore"):
        result = test(*zip(*known, strict=True))
    return figure(result.statistic), figure(result.pvalue)


def _column(figures: Mapping[str, VariantFigures], measure: str) -> ByCode:
    return {code: getattr(one, measure) for code, one in figures.items()}


def _known(pairs: Iterable[tuple[Figure, Figure]]) -> list[tuple[float, float]]:
    return [(a, b) for a, b in pairs if a is not None and b is not None]


_TIMED_RELEASES = 100


def summarise(plan: StudyPlan, finished: Sequence[Finished]) -> StudySummary:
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
            _table(plan, part, [job for job in finished if job.record.table == part.table.name])
            for part in plan.parts
        ),
    )


def _table(plan: StudyPlan, part: Part, jobs: Sequence[Finished]) -> TableResult:
    analyses = part.analyses
    variants = tuple(
        _variant(plan, part, code, [job for job in jobs if job.record.variant == code])
        for code in part.synthesizers
    )
    fits = [regression.real for regression in analyses.regressions]
    shares = {name: figure(share.real.values[0]) for name, share in analyses.shares.items()}
    held_out = (job.record.classified for job in jobs if job.record.job == HELD_OUT)
    histograms = _by_column(part, analyses.histograms(analyses.real))
    return TableResult(
        name=part.table.name,
        rows=len(part.table.frame),
        columns=len(part.table.kinds),
        regressions=part.subject.regressions,
        fits=Fits(
            total=len(fits),
            separated=sum(bool(fit.separated) for fit in fits),
            unconverged=sum(not fit.converged for fit in fits),
            incomplete=sum(None in fit.values for fit in fits),
        ),
        accuracy=next((figure(found.real_accuracy) for found in held_out if found), None),
        shares=shares,
        distributions={
            name: Distribution(tuple(edges.tolist()), histograms[name])
            for name, edges in analyses.edges.items()
        },
        variants=variants,
        findings={convention: find(variants, shares, convention) for convention in CONVENTIONS},
    )


def _variant(plan: StudyPlan, part: Part, code: str, jobs: Sequence[Finished]) -> VariantResult:
    drawn = [job for job in jobs if job.record.analysed]
    analysed = [job.record.analysed for job in drawn if job.record.analysed]
    size = sum(job.releases for job in drawn)
    pool = Pool(part.analyses, analysed, size, plan.definition.seed) if size else None
    shares = pool.mean("shares") if pool else np.full(len(part.analyses.shares), np.nan)
    return VariantResult(
        code=code,
        releases=size,
        excluded=int(pool.excluded.sum()) if pool else 0,
        fits=pool.fits() if pool else Fits(0, 0, 0, 0),
        cpu_seconds_for_100=_generation_time([job.record for job in drawn]),
        shares=dict(zip(part.analyses.shares, map(figure, shares), strict=True)),
        distributions=_by_column(part, pool.mean("histograms")) if pool else {},
        figures={one: _figures(plan, part, code, pool, jobs, one) for one in CONVENTIONS},
        published=part.subject.published.get(code),
    )


def _figures(
    plan: StudyPlan,
    part: Part,
    code: str,
    pool: Pool | None,
    jobs: Sequence[Finished],
    convention: Convention,
) -> VariantFigures:
    as_authors = convention == "authors"
    rule = Rule(proper=part.synthesizers[code].settings.get("proper", False), lenient=as_authors)
    regressions = pool.of_regressions(rule, plan.sizes) if pool else {}
    means = pool.of_means(rule, plan.sizes, wide=as_authors) if pool else {}
    unknown = np.full(len(part.subject.regressions), np.nan)
    compared = regressions.get(plan.compare_at, Overlap(unknown, unknown))
    accuracy, same_class = _classification(jobs, SEEN if as_authors else HELD_OUT)
    return VariantFigures(
        cio=figure(mean_of_present(compared.cio)),
        apo=figure(mean_of_present(compared.apo)),
        kl=_divergence(part, pool, as_authors) if pool else None,
        accuracy=accuracy,
        same_class=same_class,
        cio_by_m=_by_m(plan, {m: found.cio for m, found in regressions.items()}),
        apo_by_m=_by_m(plan, {m: found.apo for m, found in regressions.items()}),
        means_apo_by_m=_by_m(plan, {m: found.apo for m, found in means.items()}),
        cio_by_regression=tuple(map(figure, compared.cio)),
        apo_by_regression=tuple(map(figure, compared.apo)),
    )


def _by_m(plan: StudyPlan, found: Mapping[int, Floats]) -> dict[int, Figure]:
    return {m: figure(mean_of_present(found[m])) if m in found else None for m in plan.sizes}


def _divergence(part: Part, pool: Pool, as_authors: bool) -> Figure:
    measure = part.analyses.unit_divergence if as_authors else part.analyses.divergence
    found = pool.mean("unit_divergences" if as_authors else "divergences")
    return figure(mean_of_present(normalised(found, measure.of_sample(part.analyses.real.size))))


def _classification(jobs: Sequence[Finished], name: str) -> tuple[Figure, Figure]:
    for job in jobs:
        if job.record.job == name and (found := job.record.classified):
            accuracy, same_class = (
                figure(fmean(each[: job.releases])) for each in (found.accuracies, found.same_class)
            )
            return accuracy, same_class
    return None, None


def _generation_time(records: Sequence[Record]) -> Figure:
    if not records:
        return None
    fit = fmean(record.phase_seconds["fit"] for record in records)
    releases = sum(record.releases for record in records)
    draw = sum(record.phase_seconds["sample"] for record in records) / releases
    return round(fit + _TIMED_RELEASES * draw, 2)


def _by_column(part: Part, histograms: Floats) -> dict[str, tuple[float, ...]]:
    rows = histograms.round(5).reshape(len(part.analyses.edges), BINS).tolist()
    return dict(zip(part.analyses.edges, map(tuple, rows), strict=True))
