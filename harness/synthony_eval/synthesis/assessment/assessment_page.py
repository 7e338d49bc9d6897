"""An assessment as one page. It has no script: its charts are SVG, placed in percentages."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from synthony_eval.reports.html import Axis, page_environment, style
from synthony_eval.synthesis.assessment import assessment_terminal
from synthony_eval.synthesis.assessment.distributions import Histogram
from synthony_eval.synthesis.assessment.findings import (
    AssessmentFindings,
    ColumnDivergence,
    Quantity,
)
from synthony_eval.synthesis.assessment.overlap import HIGH_OVERLAP, Z
from synthony_eval.synthesis.assessment.verdict import worst_columns

# The axis of the interval plots, in real standard errors. A wider one would shrink the intervals.
_OFFSETS = Axis(-8.0, 8.0)


@dataclass(frozen=True)
class _IntervalOffset:
    """The synthetic interval, measured from the real estimate in real standard errors."""

    low: float
    middle: float
    high: float
    distance: float
    zero: float | None
    """Where the value 0 lies, if that is on the axis."""


@dataclass(frozen=True)
class _Bar:
    """A bar's real share of rows, and its mean, lowest and highest share in the releases."""

    label: str
    real: float
    synthetic: float
    lowest: float
    highest: float


@dataclass(frozen=True)
class _ColumnChart:
    """One column's chart: a list of levels, or a histogram."""

    column: ColumnDivergence
    is_levels: bool
    bars: list[_Bar]
    aside: list[_Bar]
    """The rows that a histogram cannot place."""
    shares: Axis
    ticks: list[tuple[float, str]]


def render_page(findings: AssessmentFindings, histograms: Sequence[Histogram]) -> str:
    """Return the page, with a histogram for each column of the findings."""
    environment = page_environment()
    environment.filters["percent"] = "{:.1%}".format
    by_name = {histogram.name: histogram for histogram in histograms}
    charts = [
        _column_chart(by_name[column.name], column, findings.releases)
        for column in worst_columns(findings)
    ]
    return environment.get_template("synthesis/assessment/assessment.html.j2").render(
        findings=findings,
        charts=charts,
        interval_offset=_interval_offset,
        offsets=_OFFSETS,
        z=Z,
        high_overlap=HIGH_OVERLAP,
        wording=assessment_terminal,
        style=style("synthesis/assessment/assessment.css"),
    )


def _interval_offset(quantity: Quantity) -> _IntervalOffset | None:
    real, synthetic = quantity.real, quantity.synthetic
    if not (real and synthetic and real.standard_error > 0):
        return None
    low, middle, high, zero = (
        (value - real.estimate) / real.standard_error
        for value in (synthetic.low, synthetic.estimate, synthetic.high, 0)
    )
    at_zero = _OFFSETS.at(zero) if _OFFSETS.holds(zero) else None
    return _IntervalOffset(
        _OFFSETS.at(low), _OFFSETS.at(middle), _OFFSETS.at(high), middle, at_zero
    )


def _column_chart(histogram: Histogram, column: ColumnDivergence, releases: int) -> _ColumnChart:
    edges, ticks = histogram.keys.tolist(), []
    if histogram.levels is None:
        axis = Axis(edges[0], edges[-1])
        labels = [*_bar_labels(edges, histogram.is_date), "off the axis", "missing"]
        marks = (
            _date_ticks(axis)
            if histogram.is_date
            else [(x, _format_number(x)) for x in axis.ticks()]
        )
        ticks = [(axis.at(value), text) for value, text in marks]
    else:
        labels = [*histogram.levels, "(other levels)", "(missing)"]
    shares = (histogram.real, histogram.total / releases, histogram.lowest, histogram.highest)
    *bars, other, missing = map(_Bar, labels, *(share.tolist() for share in shares))
    aside = [bar for bar in (other, missing) if bar.real or bar.synthetic]
    if histogram.levels is not None:
        bars, aside = bars + aside, []
    top = max(max(bar.real, bar.highest) for bar in bars)
    return _ColumnChart(column, histogram.levels is not None, bars, aside, Axis(0, top or 1), ticks)


def _bar_labels(edges: Sequence[float], is_date: bool) -> list[str]:
    width = edges[1] - edges[0]
    if width == 1 and edges[0] % 1 == 0.5:
        return [(_format_day if is_date else _format_number)(edge + 0.5) for edge in edges[:-1]]
    starts = [round(edge / width) * width for edge in edges[:-1]]
    return [f"from {(_format_day if is_date else _format_number)(start)}" for start in starts]


def _date_ticks(axis: Axis) -> list[tuple[float, str]]:
    first, last = (int(_format_day(end)[:-6]) for end in (axis.low, axis.high))
    if last - first < 5:
        return [(day, _format_day(day)) for day in axis.ticks(3)]
    years = [int(year) for year in Axis(first + 0.5, last + 0.5).ticks()]
    starts = [np.datetime64(year - 1970, "Y").astype("datetime64[D]") for year in years]
    return [(float(day.astype(int)), str(year)) for day, year in zip(starts, years, strict=True)]


def _format_day(days: float) -> str:
    return str(np.datetime64(round(days), "D"))


def _format_number(value: float) -> str:
    return f"{value:,.10g}" if 1e4 <= abs(value) < 1e7 else f"{value:.6g}"
