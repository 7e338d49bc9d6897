"""One table's results in a study, with its answers to the paper's questions."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, Literal

import numpy as np
from scipy.stats import pearsonr, spearmanr

from synthony_eval.files.documents import Document
from synthony_eval.synthesis.scores.columns import Floats, mean_of_present, present
from synthony_eval.synthesis.study.study_definition import PublishedFigures
from synthony_eval.synthesis.study.study_jobs import HELD_OUT
from synthony_eval.synthesis.study.study_plan import StudyPlan, TablePlan, is_selective
from synthony_eval.synthesis.study.variant_results import (
    Convention,
    Figure,
    Finished,
    FitCounts,
    VariantFigures,
    VariantJobs,
    VariantResult,
    count_fits,
    to_figure,
)

_SAMPLE = "S"
_MEASURES = ("cio", "apo", "kl")
_FEWEST_POINTS = 3


class Distribution(Document):
    """A real column's histogram."""

    edges: list[float]
    shares: list[float]


class MeasureCorrelation(Document):
    """Pearson's correlation of a measure with another, over the non-selective variants."""

    measure: str
    against: str
    kind: Literal["accuracy", "measure", "share"]
    r: float
    p: Figure
    r_without_sample: Figure
    """Sample is so far from the rest that it can make a correlation alone."""


class ClaimTally(Document):
    """In how many pairs of variants, alike in all else, one of the paper's claims holds."""

    claim: str
    measure: str
    held: int
    of: int


class PredictorComparison(Document):
    """A variant with simple predictors against the same with selective ones."""

    code: str
    simple_apo: Figure
    selective_apo: Figure
    simple_wins: Figure
    """The share of regressions in which simple predictors have the higher APO. A tie is half."""


class StudyFindings(Document):
    """The answers to the paper's questions, for one table under one convention."""

    best: str | None
    """The variant with the highest CIO."""
    level_with_best: list[str]
    """The others whose CIO is within the noise of the best one's, the highest first."""
    tallies: list[ClaimTally]
    correlations: list[MeasureCorrelation]
    selections: list[PredictorComparison]
    rank_correlations: dict[str, Figure]
    """Spearman's correlation of our figures with the published ones."""


class TableResult(Document):
    """The real table's own figures, and the results of each variant on it."""

    name: str
    rows: int
    columns: int
    regressions: list[str]
    fits: FitCounts
    """The fits to the real table."""
    accuracy: Figure
    """The accuracy on held-out rows of a classifier that learned real ones."""
    shares: dict[str, Figure]
    distributions: dict[str, Distribution]
    variants: list[VariantResult]
    findings: dict[Convention, StudyFindings]


def table_result(plan: StudyPlan, planned: TablePlan, finished: Finished) -> TableResult:
    """Return the results of one table of a plan, given all its jobs and their records."""
    table, analyses = planned.table, planned.analyses
    finished = [(job, record) for job, record in finished if job.table is table]
    variants = [VariantJobs(plan, planned, c, finished).result() for c in planned.synthesizers]
    shares = {name: to_figure(share.real.values[0]) for name, share in analyses.shares.items()}
    held_out = (record.classified for job, record in finished if job.name == HELD_OUT)
    return TableResult(
        name=table.name,
        rows=len(table.frame),
        columns=len(table.kinds),
        regressions=planned.definition.regressions,
        fits=count_fits([analyses.coefficients], analyses.owners, expected=True),
        accuracy=next((result.real_accuracy for result in held_out if result), None),
        shares=shares,
        distributions={
            name: Distribution(edges=analyses.edges[name].tolist(), shares=bins)
            for name, bins in analyses.by_column(analyses.histograms(analyses.real)).items()
        },
        variants=variants,
        findings={way: _findings(variants, shares, way) for way in variants[0].figures},
    )


def _findings(
    variants: Sequence[VariantResult], shares: Mapping[str, Figure], way: Convention
) -> StudyFindings:
    """Put the paper's questions to one table's variants."""
    figures = {variant.code: variant.figures[way] for variant in variants}
    simple = [variant for variant in variants if not is_selective(variant.code)]
    ours, theirs = [v.figures[way] for v in variants], [v.published for v in variants]
    leaders = _leaders(figures)
    return StudyFindings(
        best=next(iter(leaders), None),
        level_with_best=leaders[1:],
        tallies=_tallies(figures),
        correlations=_correlations(simple, shares, way),
        selections=[
            _compare_predictors(code, figures[code], figures[f"{code}Se"])
            for code in figures
            if f"{code}Se" in figures
        ],
        rank_correlations={
            name: _correlate(spearmanr, _column(ours, name), _column(theirs, name))[0]
            for name in (PublishedFigures.model_fields if any(theirs) else ())
        },
    )


def _leaders(figures: Mapping[str, VariantFigures]) -> list[str]:
    """Return the variant with the highest CIO, and then those that are not clearly behind it."""
    ranked = [(f.cio, f.margins["cio"], code) for code, f in figures.items() if f.cio is not None]
    ranked.sort(key=lambda entry: -entry[0])
    return [
        code
        for cio, margin, code in ranked
        for best, best_margin, _ in ranked[:1]
        if margin is None or best_margin is None or best - cio <= math.hypot(margin, best_margin)
    ]


def _tallies(figures: Mapping[str, VariantFigures]) -> Iterator[ClaimTally]:
    simple = [code for code in figures if not is_selective(code)]
    rivals = {
        "Trees beat parametric": {code: f"P{code[1:]}" for code in simple if code[0] == "D"},
        "Non-proper beats proper": {code: f"{code}T" for code in simple},
        "Simple beats selective": {code: f"{code}Se" for code in simple},
    }
    for measure in ("cio", "apo"):
        of = dict(zip(figures, _column(list(figures.values()), measure), strict=True))
        leads = {
            claim: [of[code] - of[rival] for code, rival in pairs.items() if rival in of]
            for claim, pairs in rivals.items()
        }
        curves = [getattr(figures[code], f"{measure}_by_m") for code in simple if code != _SAMPLE]
        known = ([value for value in curve.values() if value is not None] for curve in curves)
        leads["More releases help"] = [curve[-1] - curve[0] for curve in known if len(curve) > 1]
        for claim, by_pair in leads.items():
            if len(gaps := present(np.array(by_pair))):
                yield ClaimTally(claim=claim, measure=measure, held=sum(gaps > 0), of=len(gaps))


def _compare_predictors(
    code: str, simple: VariantFigures, selective: VariantFigures
) -> PredictorComparison:
    first, second = np.array([simple.apo_by_regression, selective.apo_by_regression], dtype=float)
    wins = mean_of_present(np.heaviside(first - second, 0.5))
    return PredictorComparison(
        code=code, simple_apo=simple.apo, selective_apo=selective.apo, simple_wins=wins
    )


def _correlations(
    variants: Sequence[VariantResult], shares: Mapping[str, Figure], way: Convention
) -> Iterator[MeasureCorrelation]:
    figures = [variant.figures[way] for variant in variants]
    # The accuracy lost is a constant less the accuracy, and the constant changes no correlation.
    lost = -_column(figures, "accuracy")
    questions = [(measure, "accuracy lost", "accuracy", lost) for measure in _MEASURES]
    questions += [(a, b, "measure", _column(figures, b)) for a, b in combinations(_MEASURES, 2)]
    for name, real in shares.items():
        both = np.array([real, *(variant.shares[name] for variant in variants)], dtype=float)
        questions += [(measure, name, "share", np.abs(both[1:] - both[0])) for measure in _MEASURES]
    is_sample = [variant.code == _SAMPLE for variant in variants]
    for measure, against, kind, y in questions:
        x = _column(figures, measure)
        r, p = _correlate(pearsonr, x, y)
        without, _ = _correlate(pearsonr, np.where(is_sample, np.nan, x), y)
        if r is not None:
            yield MeasureCorrelation(
                measure=measure, against=against, kind=kind, r=r, p=p, r_without_sample=without
            )


def _correlate(test: Callable[..., Any], x: Floats, y: Floats) -> tuple[Figure, Figure]:
    """Return a correlation and its p-value, or two Nones if too few points are known."""
    if np.sum(known := ~np.isnan(x + y)) < _FEWEST_POINTS:
        return None, None
    # A constant figure has no correlation, which None says.
    with warnings.catch_warnings(action="ignore"):
        result = test(x[known], y[known])
    return to_figure(result.statistic), to_figure(result.pvalue)


def _column(figures: Sequence[VariantFigures | PublishedFigures | None], name: str) -> Floats:
    """Return one figure of each variant, with NaN where it is unknown."""
    return np.array([known and getattr(known, name) for known in figures], dtype=float)
