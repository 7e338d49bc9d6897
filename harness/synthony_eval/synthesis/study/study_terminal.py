"""A study as terminal text, and the wording that the page shares with it."""

from collections.abc import Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from synthony_eval.reports.text import count, one_line
from synthony_eval.synthesis.study.study_results import (
    Convention,
    Figure,
    StudySummary,
    TableResult,
    VariantFigures,
)

MEASURES = {"cio": "CIO", "apo": "APO", "kl": "KL", "accuracy": "Accuracy"}
CONVENTIONS: dict[Convention, str] = {"default": "Default", "authors": "Authors' way"}

TERMS = {
    "CIO": "How far the 95% intervals of the real and the synthetic coefficients overlap, from 0 "
    "to 1. Averaged within each regression, then over regressions and random sets of m releases.",
    "APO": "The share of those overlaps that are above 90%.",
    "KL": "Each column's Kullback-Leibler divergence over Sample's, averaged. Lower is better.",
    "Accuracy": "Of a classifier that learned one release, on real rows.",
    "±": "A 95% interval, for the noise of drawing only so many releases. It takes the real table "
    "as it is, and errs on the wide side. A larger pool narrows it.",
    "Methods": "P parametric, D CART, CP and CC the saturated model with predictive mean matching "
    "or CART, S each column resampled alone.",
    "Suffixes": "O opposite order, V own order, H and L most levels first and last, T proper "
    "synthesis, Se selective predictors.",
}
QUIRKS = {
    "CIO, APO": "By default, an infinite or unconverged estimate is not used, and a coefficient "
    "that no release gives overlaps 0. The authors count the first and leave out the second.",
    "Means": "Their intervals are 1.96 standard deviations a side, not standard errors.",
    "KL": "Their bins are 1 wide at any scale. By default a column has up to 20 of equal mass.",
    "Accuracy": "They test on the rows that the synthesizer learned, which rewards copying. By "
    "default it learns 70% of the rows, and the rest are the test.",
}


def show_study(summary: StudySummary) -> Group:
    """Return each table's main figures, followed by the jobs that failed."""
    parts = [part for table in summary.tables for part in _show_table(summary, table)]
    notes = [
        f"{job.table}, {job.variant}, {job.job} failed in {job.phase}: {job.message}"
        for job in summary.failed
    ]
    if notes:
        notes.append("Add --retry-failed to run the failed jobs again.")
    return Group(*parts, *(Text(one_line(note)) for note in notes))


def _show_table(summary: StudySummary, table: TableResult) -> Iterator[RenderableType]:
    sizes = f"m = {summary.compare_at}, from a pool of {summary.pool}"
    yield Text(f"{one_line(table.name)}: {sizes}", style="bold")
    if best := describe_best(table, "default"):
        yield Text(best)
    headers = (*MEASURES.values(), "CPU s for 100")
    columns = (Column(header, justify="right") for header in headers)
    grid = Table("Variant", *columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for variant in table.variants:
        figures = (with_margin(variant.figures["default"], name) for name in MEASURES)
        grid.add_row(Text(variant.code), *figures, decimal(variant.cpu_seconds_for_100, 1))
    yield grid
    for tally in table.findings["default"].tallies:
        if tally.measure == "cio":
            yield Text(f"{tally.claim}: {tally.held} of {tally.of}, by CIO.")
    fits = [variant.fits for variant in table.variants]
    yield Text(
        f"Of {count(sum(counts.total for counts in fits), 'fit')}: "
        f"{sum(counts.separated for counts in fits):,} separated, "
        f"{sum(counts.unconverged for counts in fits):,} unconverged, "
        f"{sum(counts.incomplete for counts in fits):,} lacking a coefficient.\n"
    )


def describe_best(table: TableResult, convention: Convention) -> str:
    """Return sentences that name the best variant, and say whether its lead is beyond noise."""
    findings = table.findings[convention]
    if findings.best is None:
        return ""
    figures = next(v.figures[convention] for v in table.variants if v.code == findings.best)
    lead = (
        f"{findings.best} keeps the regressions best, with a CIO of {with_margin(figures, 'cio')}."
    )
    if figures.margins["cio"] is None:
        return f"{lead} One release is too few to measure the noise."
    if level := findings.level_with_best:
        return f"{lead} Its lead over {', '.join(level)} is within noise."
    others = any(
        v.figures[convention].cio is not None for v in table.variants if v.code != findings.best
    )
    return f"{lead} Its lead is beyond noise." if others else lead


def with_margin(figures: VariantFigures, measure: str) -> str:
    """Format a measure with the reach of its 95% interval, such as `0.88 ± 0.02`."""
    value = measured(getattr(figures, measure), measure)
    if (margin := figures.margins[measure]) is None:
        return value
    # A margin that would round to nothing is shown as the last digit, which errs on the wide side.
    return f"{value} ± {measured(max(margin, 0.001 if measure == 'accuracy' else 0.01), measure)}"


def decimal(value: Figure, places: int = 2) -> str:
    return "-" if value is None else f"{value:z,.{places}f}"


def percent(value: Figure, places: int = 1) -> str:
    return "-" if value is None else f"{value:.{places}%}"


def measured(value: Figure, measure: str) -> str:
    """Format a figure as its measure is written: accuracy in percent, the rest as decimals."""
    return percent(value) if measure == "accuracy" else decimal(value)
