"""An assessment as lines of text."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from rich.text import Text

from synthony_eval.assessment.findings import (
    AssessmentFindings,
    EstimateComparison,
    Quantity,
    QuantityInterval,
    RegressionFinding,
)
from synthony_eval.leaderboards.wording import count
from synthony_eval.render.text import ListEntry, paragraph, table

# MERGED The words and figures that the terminal and the page share.

_VARIANCES = {
    ("raab", False): "v (k/n + 1/m)",
    ("raab", True): "v (k/n + (1 + k/n)/m)",
    ("mean", False): "v k/n",
    ("between", False): "v k/n + b/m",
    ("synthpop", False): "the real one",
    ("synthpop-population", False): "the real one times 1 + n/(k m)",
    ("synthpop-population", True): "the real one times 1 + (1 + n/k)/m",
}
_SCORES = {
    "shapes": "each column's distribution; 1 is the same",
    "pairs": "each two columns' distribution; 1 is the same",
    "utility": "skill on held-out rows; 0 is none, 1 is perfect",
    "privacy": "0 is a copy, 1 is no sign of memorising",
}


@dataclass(frozen=True)
class Headline:
    name: str
    figure: str
    meaning: str


def headlines(findings: AssessmentFindings) -> Iterator[Headline]:
    if fits := [one for one in findings.regressions if one.ci_overlap is not None]:
        high = fmean(one.high_overlap_share or 0 for one in fits)
        mean = fmean(one.ci_overlap or 0 for one in fits)
        troubled = sum(bool(one.problems) for one in findings.regressions)
        warning = f"; {count(troubled, 'model')} with problems" if troubled else ""
        yield Headline("regressions", point(mean), f"overlap, {high:.0%} above 0.9{warning}")
    if (means := findings.means).ci_overlap is not None:
        high = means.high_overlap_share or 0
        yield Headline("means", point(means.ci_overlap), f"overlap, {high:.0%} above 0.9")
    if (ratio := findings.divergence.normalised) is not None:
        yield Headline("KL", times(ratio), "the divergence of resampling each column")
    for model, found in findings.pmse.items():
        meaning = f"what a correct model gives; pMSE {found.pmse:.2g}"
        yield Headline(f"{model} pMSE", times(found.ratio), meaning)
    if classes := findings.classification:
        meaning = (
            f"against {classes.real_accuracy:.1%} from the real rows; "
            f"{classes.same_class:.1%} of predictions agree"
        )
        yield Headline("accuracy", f"{classes.accuracy:.1%}", meaning)
    for name, meaning in _SCORES.items():
        if name in findings.scores:
            yield Headline(name, point(findings.scores[name]), meaning)


def extent(findings: AssessmentFindings) -> str:
    held_out = f", with {findings.held_out_rows:,} held out" if findings.held_out_rows else ""
    return (
        f"{count(findings.releases, 'release')} of {findings.release_rows:,.0f} rows "
        f"against {findings.rows:,} real rows{held_out}"
    )


def method(findings: AssessmentFindings) -> str:
    name = findings.variance
    variance = _VARIANCES.get((name, findings.proper)) or _VARIANCES[name, False]
    apart = "0" if findings.clipped else "less than 0"
    return (
        f"Intervals are 95%. For m releases of k rows, from n, the variance is {variance}. "
        f"Equal intervals overlap 1, and those that do not meet overlap {apart}."
    )


def hints(findings: AssessmentFindings) -> Iterator[str]:
    if not findings.regressions:
        yield 'To compare a model, give its formula: --regression "y ~ a + b".'
    if findings.held_out_rows is None:
        yield "Privacy, utility and accuracy need rows that the synthesizer never saw: --holdout."
    elif findings.scores and "utility" not in findings.scores:
        yield "Utility and accuracy need a column to predict: --target."


def model(found: RegressionFinding) -> str:
    references = ", ".join(f"{name}[{level}]" for name, level in found.references.items())
    against = f" Reference levels: {references}." if references else ""
    return f"{found.family.capitalize()} model of {found.outcome}, on {found.rows:,} rows.{against}"


def overlap(found: EstimateComparison) -> str:
    if found.ci_overlap is None:
        return "no overlap to measure"
    return f"overlap {point(found.ci_overlap)}, {found.high_overlap_share:.0%} above 0.9"


def estimate(interval: QuantityInterval | None, *, percent: bool = False) -> str:
    if interval is None:
        return "-"
    value, reach = interval.estimate, interval.high - interval.estimate
    if percent:
        return f"{value:.1%} ± {reach:.1%}"
    if not (1e-5 < reach < 1e9 and abs(value) < 1e12):
        return f"{value:.4g} ± {reach:.2g}"
    # The estimate is shown as exactly as two digits of its interval.
    decimals = max(1 - math.floor(math.log10(reach)), 0)
    return f"{value:,.{decimals}f} ± {reach:,.{decimals}f}"


def point(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:.3f}"


def times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:,.{2 if ratio < 10 else 0}f}\u00d7"


_WORST_COLUMNS = 10


def show_findings(findings: AssessmentFindings, width: int) -> Iterator[Text]:
    yield paragraph(f"{findings.table}: {extent(findings)}", width, "bold")
    yield Text()
    for line in headlines(findings):
        yield paragraph(line.meaning, width, lead=f"{line.name:<12}{line.figure:>7}  ")
    for found in findings.regressions:
        yield Text()
        yield paragraph(f"{found.formula}: {overlap(found)}", width, "bold")
        yield paragraph(model(found), width, "dim")
        yield from _quantities("coefficient", found.coefficients, findings, width)
        yield from (paragraph(one.message, width, "yellow", "! ") for one in found.problems)
    for title, quantities in (("mean", findings.means.columns), ("share", findings.shares)):
        if quantities:
            yield Text()
            yield from _quantities(title, quantities, findings, width)
    yield Text()
    yield from _divergences(findings, width)
    yield Text()
    yield from (paragraph(note, width, "yellow", "! ") for note in findings.notes)
    for remark in (method(findings), *hints(findings)):
        yield paragraph(remark, width, "dim")


def _quantities(
    title: str, quantities: Sequence[Quantity], findings: AssessmentFindings, width: int
) -> Iterator[Text]:
    some_lack = any(one.real and one.releases < findings.releases for one in quantities)
    entries = [
        ListEntry(title, ["real", "synthetic", "overlap", *["releases"] * some_lack], "bold")
    ]
    for one in quantities:
        cells = [estimate(x, percent=title == "share") for x in (one.real, one.synthetic)]
        cells += [point(one.ci_overlap), *[str(one.releases)] * some_lack]
        entries.append(ListEntry(one.name, cells))
    return table(entries, width)


def _divergences(findings: AssessmentFindings, width: int) -> Iterator[Text]:
    columns = sorted(findings.divergence.columns, key=lambda one: -(one.normalised or 0))
    entries = [ListEntry("column", ["KL", "over resampling"], "bold")]
    for one in columns[:_WORST_COLUMNS]:
        entries.append(ListEntry(one.name, [f"{one.kl:.5f}", times(one.normalised)]))
    if (more := len(columns) - _WORST_COLUMNS) > 0:
        entries.append(ListEntry(f"and {count(more, 'closer column')}", style="dim"))
    return table(entries, width)
