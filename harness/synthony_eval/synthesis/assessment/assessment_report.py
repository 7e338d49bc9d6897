"""The result of `assess`, and its one report, which every format draws."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

from synthony_eval.reports.charts import Axis, macro_chart
from synthony_eval.reports.parts import (
    Bullets,
    Cell,
    Column,
    Facts,
    Note,
    Only,
    Report,
    Section,
    Sentence,
    Table,
    Tone,
    figure_columns,
)
from synthony_eval.reports.reportable import Reportable
from synthony_eval.reports.text import count
from synthony_eval.synthesis.assessment.estimates import HIGH_OVERLAP, VARIANCES, Z
from synthony_eval.synthesis.assessment.histogram import Histogram
from synthony_eval.synthesis.assessment.results import (
    AssessmentFindings,
    ClassificationFinding,
    EstimateComparison,
    Quantity,
    QuantityInterval,
    RegressionFinding,
)
from synthony_eval.synthesis.assessment.verdict import worst_columns
from synthony_eval.synthesis.scores.definitions import SCORE_DEFINITIONS
from synthony_eval.synthesis.tables.read.options import listed

_chart = partial(macro_chart, "synthesis/assessment/charts.html.j2")

# The axis of the interval plots, in real standard errors. A wider one would shrink the intervals.
_OFFSETS = Axis(-8.0, 8.0)
_WORST_COLUMNS = 10
_OVERLAP = "confidence interval overlap; 0 is apart, 1 is the same"
_LEAK_TERMS = {
    "Leak": "A release matches over twice as many real people as chance would, beyond noise.",
    "Chance": "What new real rows would match, judged by leaving out each real person in turn.",
    "This report": "It holds no value that fewer than five people hold. Such levels are pooled, "
    "and their estimates and bars are left out.",
}
_MEASURE_TERMS = {
    "Plots": "Each row is centred on the real estimate and scaled by its standard error (SE). "
    "A dashed line marks where a coefficient is 0.",
    "KL": "A column's Kullback-Leibler divergence, over what resampling the real column gives. "
    "About 1 is sampling noise.",
    "pMSE": "How well a model tells synthetic rows from real ones, over what a correct synthesizer "
    "gives. Far below 1 suggests copying.",
}


@dataclass(frozen=True, repr=False)
class Assessment(Reportable):
    """The result of `assess`. Print it, read its `findings`, or export it."""

    findings: AssessmentFindings
    _histograms: Mapping[str, Histogram]

    def as_dict(self) -> dict[str, Any]:
        """Return the findings as `--json` prints them."""
        return self.findings.model_dump(mode="json")

    def report(self) -> Report:
        """Return the verdict, the main figures, and then each analysis and column."""
        found = self.findings
        first, *details, last = found.verdict.split("\n")
        tone: Tone = "alarm" if found.leaks else "strong"
        tiles, notes = Facts(dict(_headlines(found)), "tiles"), Bullets(found.notes, "caution")
        means = sorted(found.means.columns, key=lambda q: (q.ci_overlap is None, q.ci_overlap or 0))
        releases = listed(release.release for release in found.copied_rows)
        parts = [
            Section("", [Sentence(first, tone), *map(Sentence, details), Note(last)], tone=tone),
            Section(found.table, [tiles, notes], aside=_describe_sizes(found)),
            *(_regression(model, found) for model in found.regressions),
            Section("Means", [_quantities("Column", means, found)], aside=_mean(found.means)),
            Section("Shares", [_quantities("Condition", found.shares, found)]),
            _agreement(found.classification) if found.classification else None,
            _distributions(found, self._histograms),
            Section("", list(map(Note, _small_print(found)))),
        ]
        return Report(
            parts,
            title="Does the release leak, and what is it fit for?",
            lede=f"{releases}, compared with {found.table}.",
            name=f"assessment: {releases} against {found.table}",
            glossary={"Leaks": _LEAK_TERMS, "Measures": _MEASURE_TERMS},
            styles=["synthesis/assessment/charts.css"],
        )


def _headlines(findings: AssessmentFindings) -> Iterator[tuple[str, Cell]]:
    """Yield a figure, with a phrase that explains it, for each measure that was taken."""
    if fits := [fit for fit in findings.regressions if fit.ci_overlap is not None]:
        aside = f"coefficients' {_OVERLAP}"
        if troubled := sum(bool(fit.problems) for fit in findings.regressions):
            aside += f"; {count(troubled, 'model')} with problems"
        yield "regressions", Cell(_figure(fmean(fit.ci_overlap or 0 for fit in fits)), aside=aside)
    if (means := findings.means).ci_overlap is not None:
        yield "means", Cell(_figure(means.ci_overlap), aside=f"means' {_OVERLAP}")
    if (ratio := findings.divergence.normalised) is not None:
        aside = "how far the columns differ; about 1 is sampling noise"
        yield "KL", Cell(_ratio(ratio), aside=aside)
    for model, propensity in findings.pmse.items():
        aside = f"how well a model tells the rows apart ({propensity.pmse:.2g}); about 1 is noise"
        yield f"{model} pMSE", Cell(_ratio(propensity.ratio), aside=aside)
    if classes := findings.classification:
        aside = (
            f"against {classes.real_accuracy:.1%} from the real rows; "
            f"{classes.same_class:.1%} of predictions agree"
        )
        yield "accuracy", Cell(f"{classes.accuracy:.1%}", aside=aside)
    for name, score in SCORE_DEFINITIONS.items():
        if name in findings.scores:
            yield name, Cell(_figure(findings.scores[name]), aside=score.meaning)


def _regression(model: RegressionFinding, findings: AssessmentFindings) -> Section:
    references = ", ".join(f"{name}[{level}]" for name, level in model.references.items())
    about = f"{model.family.capitalize()} model of {model.outcome}, on {model.rows:,} rows."
    parts = [
        Note(f"{about} Reference levels: {references}." if references else about),
        _quantities("Coefficient", model.coefficients, findings),
        Bullets([problem.message for problem in model.problems], "caution"),
    ]
    return Section(model.formula, parts, aside=_mean(model))


def _quantities(title: str, quantities: Sequence[Quantity], findings: AssessmentFindings) -> Table:
    rows: list[list[str | Cell]] = []
    for quantity in quantities:
        marks = []
        if not (quantity.real and quantity.releases):
            marks = [f"no {'synthetic' if quantity.real else 'real'} estimate"]
        elif quantity.releases < findings.releases:
            marks = [f"{quantity.releases} of {findings.releases} releases"]
        overlap = quantity.ci_overlap
        tone: Tone = "good" if (overlap or 0) > HIGH_OVERLAP else "bad" if overlap == 0 else ""
        plot = _chart("intervals", quantity, _OFFSETS, Z, title == "Coefficient")
        sides = (_estimate(x, title == "Condition") for x in (quantity.real, quantity.synthetic))
        name = Cell(quantity.name, marks=marks)
        rows.append([name, Cell(chart=plot), *sides, Cell(_figure(overlap), tone)])
    columns: list[str | Column] = [
        title,
        Column("", formats=["html"], chart=_chart("offsets", _OFFSETS), css="plot"),
        Column("Real", figure=True, css="side real"),
        Column("Synthetic", figure=True, css="side synthetic"),
        Column("Overlap", figure=True, css="overlap"),
    ]
    return Table(columns, rows, css="estimates")


def _agreement(classes: ClassificationFinding) -> Only:
    about = (
        "A forest learns from the real rows and another from each release. Both predict the "
        f"{classes.test_rows:,} held-out rows."
    )
    aside = (
        f"real {classes.real_accuracy:.1%}, synthetic {classes.accuracy:.1%}, "
        f"commonest class {classes.majority_accuracy:.1%}"
    )
    parts = [_chart("agreement", classes), Note(about)]
    return Only(["html"], [Section(f"Predicting {classes.target}", parts, aside=aside)])


def _distributions(findings: AssessmentFindings, histograms: Mapping[str, Histogram]) -> Section:
    rows = [(c.name, f"{c.kl:.5f}", _ratio(c.normalised)) for c in worst_columns(findings)]
    more = len(rows) - _WORST_COLUMNS
    text = [
        Table(["Column", *figure_columns("KL", "Over resampling")], rows[:_WORST_COLUMNS]),
        Note(f"And {count(more, 'closer column')}." * (more > 0)),
    ]
    panels = [
        Section(name, [_chart("column", histograms[name], Axis)], aside=f"KL {ratio}")
        for name, _, ratio in rows
    ]
    spread = "A synthetic bar is the releases' mean. Its thin line runs from lowest to highest."
    page = [_chart("key"), Section("", panels, panels=True), Note(spread * (findings.releases > 1))]
    parts = [Only(["terminal", "markdown"], text), Only(["html"], page)]
    return Section("Distributions", parts, aside="worst first")


def _small_print(findings: AssessmentFindings) -> Iterator[str]:
    """Yield how the intervals were made, and each measure that another flag would add."""
    variance = VARIANCES[findings.variance][findings.proper]
    apart = "0" if findings.clipped else "less than 0"
    yield (
        f"Intervals are 95%. For m releases of k rows, from n, the variance is {variance}. "
        f"Equal intervals overlap 1, and those that do not meet overlap {apart}. A real estimate "
        "that fewer than five people are behind is left out."
    )
    if not findings.regressions:
        yield 'To compare a model, give its formula: --regression "y ~ a + b".'
    if findings.held_out_rows is None:
        yield "Privacy, utility and accuracy need rows that the synthesizer never saw: --holdout."
    elif findings.scores and "utility" not in findings.scores:
        yield "Utility and accuracy need a column to predict: --target."


def _describe_sizes(findings: AssessmentFindings) -> str:
    people = f" of {findings.people:,} people (by {findings.person})" if findings.person else ""
    held_out = f", with {findings.held_out_rows:,} held out" if findings.held_out_rows else ""
    return (
        f"{count(findings.releases, 'release')} of {findings.release_rows:,.0f} rows "
        f"against {findings.rows:,} real rows{people}{held_out}"
    )


def _mean(comparison: EstimateComparison) -> str:
    if comparison.ci_overlap is None:
        return "no overlap to measure"
    return f"overlap {comparison.ci_overlap:.3f}, with {comparison.high_overlap_share:.0%} over 0.9"


def _estimate(interval: QuantityInterval | None, percent: bool) -> str:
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


def _figure(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:.3f}"


def _ratio(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:,.{2 if ratio < 10 else 0}f}\u00d7"
