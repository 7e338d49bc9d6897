"""An assessment as terminal text, and the wording that the page shares with it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from rich.text import Text

from synthony_eval.reports.text import ListEntry, count, paragraph, table
from synthony_eval.synthesis.assessment.findings import (
    AssessmentFindings,
    EstimateComparison,
    Quantity,
    QuantityInterval,
    RegressionFinding,
)
from synthony_eval.synthesis.assessment.verdict import has_near_copies, worst_columns
from synthony_eval.synthesis.scores.definitions import SCORE_DEFINITIONS
from synthony_eval.synthesis.tables.read.options import listed

_VARIANCES = {
    ("raab", False): "v (k/n + 1/m)",
    ("raab", True): "v (k/n + (1 + k/n)/m)",
    ("mean", False): "v k/n",
    ("between", False): "v k/n + b/m",
    ("synthpop", False): "the real one",
    ("synthpop-population", False): "the real one times 1 + n/(k m)",
    ("synthpop-population", True): "the real one times 1 + (1 + n/k)/m",
}

_WORST_COLUMNS = 10


@dataclass(frozen=True)
class Headline:
    """One figure of the summary, with a phrase that explains it."""

    name: str
    figure: str
    meaning: str


def show_findings(findings: AssessmentFindings, width: int) -> Iterator[Text]:
    """Yield the lines of the report, wrapped to `width`."""
    for place, words in enumerate(findings.verdict.split("\n")):
        yield paragraph(words, width, "bold red" if not place and is_alarming(findings) else "")
    yield Text()
    yield paragraph(f"{findings.table}: {describe_sizes(findings)}", width, "bold")
    yield Text()
    for line in headlines(findings):
        yield paragraph(line.meaning, width, lead=f"{line.name:<12}{line.figure:>7}  ")
    for regression in findings.regressions:
        yield Text()
        yield paragraph(f"{regression.formula}: {describe_overlap(regression)}", width, "bold")
        yield paragraph(describe_model(regression), width, "dim")
        yield from _quantity_table("coefficient", regression.coefficients, findings, width)
        yield from (
            paragraph(problem.message, width, "yellow", "! ") for problem in regression.problems
        )
    for title, quantities in (("mean", worst_means(findings)), ("share", findings.shares)):
        if quantities:
            yield Text()
            yield from _quantity_table(title, quantities, findings, width)
    yield Text()
    yield from _divergence_table(findings, width)
    yield Text()
    yield from (paragraph(note, width, "yellow", "! ") for note in other_notes(findings))
    for remark in (describe_intervals(findings), *hints(findings)):
        yield paragraph(remark, width, "dim")


def headlines(findings: AssessmentFindings) -> Iterator[Headline]:
    """Yield a headline for each measure that was taken."""
    if fits := [fit for fit in findings.regressions if fit.ci_overlap is not None]:
        high = fmean(fit.high_overlap_share or 0 for fit in fits)
        mean = fmean(fit.ci_overlap or 0 for fit in fits)
        troubled = sum(bool(fit.problems) for fit in findings.regressions)
        warning = f"; {count(troubled, 'model')} with problems" if troubled else ""
        yield Headline(
            "regressions", format_figure(mean), f"overlap, {high:.0%} above 0.9{warning}"
        )
    if (means := findings.means).ci_overlap is not None:
        high = means.high_overlap_share or 0
        yield Headline("means", format_figure(means.ci_overlap), f"overlap, {high:.0%} above 0.9")
    if (ratio := findings.divergence.normalised) is not None:
        yield Headline("KL", format_ratio(ratio), "the divergence of resampling each column")
    for model, propensity in findings.pmse.items():
        meaning = f"what a correct model gives; pMSE {propensity.pmse:.2g}"
        yield Headline(f"{model} pMSE", format_ratio(propensity.ratio), meaning)
    if classes := findings.classification:
        meaning = (
            f"against {classes.real_accuracy:.1%} from the real rows; "
            f"{classes.same_class:.1%} of predictions agree"
        )
        yield Headline("accuracy", f"{classes.accuracy:.1%}", meaning)
    for name, score in SCORE_DEFINITIONS.items():
        if name in findings.scores:
            yield Headline(name, format_figure(findings.scores[name]), score.meaning)


def hints(findings: AssessmentFindings) -> Iterator[str]:
    """Yield a sentence for each measure that another flag would add."""
    if not findings.regressions:
        yield 'To compare a model, give its formula: --regression "y ~ a + b".'
    if findings.held_out_rows is None:
        yield "Privacy, utility and accuracy need rows that the synthesizer never saw: --holdout."
    elif findings.scores and "utility" not in findings.scores:
        yield "Utility and accuracy need a column to predict: --target."


def is_alarming(findings: AssessmentFindings) -> bool:
    """Return whether the verdict opens with a warning of copied rows."""
    return any(release.copies for release in findings.copied_rows) or has_near_copies(findings)


def other_notes(findings: AssessmentFindings) -> list[str]:
    """Return the notes that the verdict does not already hold."""
    return [note for note in findings.notes if note not in findings.verdict]


def worst_means(findings: AssessmentFindings) -> list[Quantity]:
    """Return the columns' means, the least overlap first, and last those that have none."""
    return sorted(
        findings.means.columns, key=lambda mean: (mean.ci_overlap is None, mean.ci_overlap or 0)
    )


def name_releases(findings: AssessmentFindings) -> str:
    return listed([release.release for release in findings.copied_rows])


def describe_sizes(findings: AssessmentFindings) -> str:
    held_out = f", with {findings.held_out_rows:,} held out" if findings.held_out_rows else ""
    return (
        f"{count(findings.releases, 'release')} of {findings.release_rows:,.0f} rows "
        f"against {findings.rows:,} real rows{held_out}"
    )


def describe_intervals(findings: AssessmentFindings) -> str:
    name = findings.variance
    variance = _VARIANCES.get((name, findings.proper)) or _VARIANCES[name, False]
    apart = "0" if findings.clipped else "less than 0"
    return (
        f"Intervals are 95%. For m releases of k rows, from n, the variance is {variance}. "
        f"Equal intervals overlap 1, and those that do not meet overlap {apart}."
    )


def describe_model(regression: RegressionFinding) -> str:
    references = ", ".join(f"{name}[{level}]" for name, level in regression.references.items())
    against = f" Reference levels: {references}." if references else ""
    family = regression.family.capitalize()
    return f"{family} model of {regression.outcome}, on {regression.rows:,} rows.{against}"


def describe_overlap(comparison: EstimateComparison) -> str:
    if comparison.ci_overlap is None:
        return "no overlap to measure"
    overlap = format_figure(comparison.ci_overlap)
    return f"overlap {overlap}, {comparison.high_overlap_share:.0%} above 0.9"


def format_estimate(interval: QuantityInterval | None, *, percent: bool = False) -> str:
    """Return an estimate with the half-width of its interval, such as `1.20 ± 0.35`."""
    if interval is None:
        return "-"
    value, reach = interval.estimate, interval.high - interval.estimate
    if percent:
        return f"{value:.1%} ± {reach:.1%}"
    if not (1e-5 < reach < 1e9 and abs(value) < 1e12):
        return f"{value:.4g} ± {reach:.2g}"
    # The half-width gets two significant digits, and the estimate as many decimals.
    decimals = max(1 - math.floor(math.log10(reach)), 0)
    return f"{value:,.{decimals}f} ± {reach:,.{decimals}f}"


def format_figure(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:.3f}"


def format_ratio(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:,.{2 if ratio < 10 else 0}f}\u00d7"


def _quantity_table(
    title: str, quantities: Sequence[Quantity], findings: AssessmentFindings, width: int
) -> Iterator[Text]:
    some_lack = any(
        quantity.real and quantity.releases < findings.releases for quantity in quantities
    )
    entries = [
        ListEntry(title, ["real", "synthetic", "overlap", *["releases"] * some_lack], "bold")
    ]
    for quantity in quantities:
        cells = [
            format_estimate(x, percent=title == "share")
            for x in (quantity.real, quantity.synthetic)
        ]
        cells += [format_figure(quantity.ci_overlap), *[str(quantity.releases)] * some_lack]
        entries.append(ListEntry(quantity.name, cells))
    return table(entries, width)


def _divergence_table(findings: AssessmentFindings, width: int) -> Iterator[Text]:
    columns = worst_columns(findings)
    entries = [ListEntry("column", ["KL", "over resampling"], "bold")]
    for column in columns[:_WORST_COLUMNS]:
        entries.append(
            ListEntry(column.name, [f"{column.kl:.5f}", format_ratio(column.normalised)])
        )
    if (more := len(columns) - _WORST_COLUMNS) > 0:
        entries.append(ListEntry(f"and {count(more, 'closer column')}", style="dim"))
    return table(entries, width)
