"""A study as one page without script. Its charts are placed here and drawn by the template."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from synthony_eval.reports.html import Axis, page_environment, style
from synthony_eval.reports.text import count, p_value
from synthony_eval.synthesis.study import study_terminal
from synthony_eval.synthesis.study.study_plan import is_selective
from synthony_eval.synthesis.study.study_results import (
    Convention,
    Figure,
    StudySummary,
    TableResult,
    VariantResult,
)
from synthony_eval.synthesis.synthesizers.methods import VARIANTS

_WIDTH, _HEIGHT = 400, 290
_LEFT, _RIGHT, _TOP, _BOTTOM = 38, 352, 10, 254
_LABEL_HEIGHT = 10.5
_LETTER_WIDTH = 6.2
_MARGIN = 0.04


@dataclass(frozen=True)
class _StudyAxis:
    """Maps the values from `low` to `high` onto the positions from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    ticks: Sequence[float]
    logarithmic: bool = False

    def at(self, value: float) -> float:
        scale = math.log if self.logarithmic else float
        low, high = scale(self.low), scale(self.high)
        share = (scale(value) - low) / (high - low) if high > low else 0.5
        return round(self.start + share * (self.end - self.start), 1)


@dataclass(frozen=True)
class _Mark:
    """A variant's line, or its dot if it has one point."""

    code: str
    points: Sequence[tuple[float, float]]
    label: tuple[float, float] | None = None


@dataclass(frozen=True)
class _StudyChart:
    x: _StudyAxis
    y: _StudyAxis
    marks: Sequence[_Mark]


def render_page(summary: StudySummary) -> str:
    """Return the page."""
    environment = page_environment()
    environment.globals |= {
        "wording": study_terminal,
        "count": count,
        "method": _method,
        "is_proper": _is_proper,
        "linear_axis": _linear_axis,
        "overlap_chart": _overlap_chart,
        "histogram_chart": _histogram_chart,
        "time_chart": _time_chart,
        "frame": {"width": _WIDTH, "height": _HEIGHT, "bottom": _BOTTOM},
    }
    environment.filters |= {
        "decimal": study_terminal.decimal,
        "percent": study_terminal.percent,
        "measured": study_terminal.measured,
        "p_value": p_value,
        "simple": _simple,
        "by_cio": _by_cio,
    }
    template = environment.get_template("synthesis/study/study.html.j2")
    return template.render(study=summary, style=style("synthesis/study/study.css"))


def _simple(table: TableResult, simple: bool = True) -> Sequence[VariantResult]:
    """Return the variants with simple predictors, or else those with selective ones."""
    return [variant for variant in table.variants if is_selective(variant.code) != simple]


def _by_cio(table: TableResult, convention: Convention) -> list[VariantResult]:
    """Return the variants that have a CIO, the highest first."""
    measured = [v for v in table.variants if v.figures[convention].cio is not None]
    return sorted(measured, key=lambda variant: -(variant.figures[convention].cio or 0))


def _method(code: str) -> str:
    """Return the method that a variant's colour stands for."""
    return VARIANTS[code].method if code in VARIANTS else {"S": "Sample"}.get(code, "other")


def _is_proper(code: str) -> bool:
    return code in VARIANTS and VARIANTS[code].proper


def _linear_axis(values: Iterable[Figure], start: float, end: float) -> _StudyAxis:
    """Return an axis that holds all the values, with a margin."""
    known = [value for value in values if value is not None] or [0]
    margin = _MARGIN * (max(known) - min(known) or abs(known[0]) or 1)
    low, high = min(known) - margin, max(known) + margin
    return _StudyAxis(low, high, start, end, Axis(low, high).ticks(7))


def _overlap_chart(
    variants: Sequence[VariantResult], convention: Convention, measure: str
) -> _StudyChart:
    """Return the paper's Figure 2: a measure against m."""
    by_code: dict[str, Mapping[int, Figure]] = {
        variant.code: getattr(variant.figures[convention], f"{measure}_by_m")
        for variant in variants
    }
    sizes = sorted({m for curve in by_code.values() for m in curve}) or [1]
    x = _StudyAxis(sizes[0], sizes[-1], _LEFT, _RIGHT, sizes, logarithmic=True)
    y = _linear_axis(
        (value for curve in by_code.values() for value in curve.values()), _BOTTOM, _TOP
    )
    lines = {
        code: points
        for code, curve in by_code.items()
        if (points := [(x.at(m), y.at(value)) for m, value in curve.items() if value is not None])
    }
    codes = sorted(lines, key=lambda code: lines[code][-1][1])
    heights = _spread_labels([lines[code][-1][1] for code in codes])
    labelled = zip(codes, heights, strict=True)
    return _StudyChart(x, y, [_Mark(code, lines[code], (_RIGHT + 14, at)) for code, at in labelled])


def _histogram_chart(
    table: TableResult, variants: Sequence[VariantResult], column: str
) -> _StudyChart:
    """Return the paper's Figure 4: a column's distribution. The real one is the first mark."""
    real = table.distributions[column]
    by_code = {"real": real.shares} | {
        variant.code: variant.distributions[column] for variant in variants if variant.distributions
    }
    x = _linear_axis(real.edges, _LEFT, _WIDTH - 14)
    y = _linear_axis(
        [0, *(share for shares in by_code.values() for share in shares)], _BOTTOM, _TOP
    )
    middles = [x.at((a + b) / 2) for a, b in zip(real.edges, real.edges[1:], strict=False)]
    marks = [
        _Mark(code, list(zip(middles, map(y.at, shares), strict=True)))
        for code, shares in by_code.items()
    ]
    return _StudyChart(x, y, marks)


def _time_chart(
    table: TableResult, shown: Sequence[VariantResult], convention: Convention
) -> _StudyChart:
    """Return the paper's Figure 5: APO against time, on axes that fit every variant."""
    by_code = {
        variant.code: (variant.cpu_seconds_for_100, apo)
        for variant in table.variants
        if variant.cpu_seconds_for_100 and (apo := variant.figures[convention].apo) is not None
    }
    seconds = [time for time, _ in by_code.values()] or [1]
    low, high = min(seconds) / 1.3, max(seconds) * 1.3
    steps = (size * 10.0**power for power in range(-2, 7) for size in (1, 2, 5))
    x = _StudyAxis(low, high, _LEFT, _RIGHT, [step for step in steps if low <= step <= high], True)
    y = _linear_axis([0, *(apo for _, apo in by_code.values())], _BOTTOM, _TOP)
    codes = [variant.code for variant in shown if variant.code in by_code]
    dots = {code: (x.at(by_code[code][0]), y.at(by_code[code][1])) for code in codes}
    labels = _place_labels(dots)
    return _StudyChart(x, y, [_Mark(code, [dot], labels[code]) for code, dot in dots.items()])


def _spread_labels(heights: Sequence[float]) -> list[float]:
    """Move labels at these sorted heights apart, until none covers another."""
    stacked = np.arange(len(heights)) * _LABEL_HEIGHT
    # The least movement that keeps them in order and apart is an isotonic regression.
    tops = isotonic_regression(np.array(heights) - stacked).x if heights else stacked
    return list(tops.clip(_TOP, _BOTTOM - stacked.max(initial=0)) + stacked)


def _place_labels(dots: Mapping[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
    """Return where each dot's label starts: the nearest place that covers no dot or label."""
    taken = [(x - 4, x + 4, y) for x, y in dots.values()]
    labels = {}
    for code, (x, y) in dots.items():
        width = _LETTER_WIDTH * len(code)
        places = [
            (left, y + rise)
            for rise in (0, -5, 5, -10, 10, -15, 15, -20, 20)
            for left in (x + 6, x - 6 - width, x - width / 2)
        ]
        free = (
            (left, at)
            for left, at in places
            if left > _LEFT
            and not any(a < left + width and left < b and abs(at - c) < 9 for a, b, c in taken)
        )
        left, at = labels[code] = next(free, places[0])
        taken.append((left, left + width, at))
    return labels
