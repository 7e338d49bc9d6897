"""A study as one page, in the leaderboard's style. Its charts are SVG, and it has no script."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from synthony_eval.leaderboards.wording import count, p_value
from synthony_eval.render import html as axes
from synthony_eval.render.html import page_environment, style
from synthony_eval.study import study_page as charts
from synthony_eval.study import study_terminal as wording
from synthony_eval.study.study_plan import is_selective
from synthony_eval.study.study_results import (
    Convention,
    Figure,
    StudySummary,
    TableResult,
    VariantResult,
)
from synthony_eval.synthesizers.methods import VARIANTS

# MERGED The geometry of a study's charts. The template turns it into SVG.

WIDTH, HEIGHT = 400, 290
LEFT, RIGHT, TOP, BOTTOM = 38, 352, 10, 254
_LABEL_HEIGHT = 10.5
_LETTER_WIDTH = 6.2
_MARGIN = 0.04


@dataclass(frozen=True)
class StudyAxis:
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
class Mark:
    """A line, or a dot if it has one point."""

    code: str
    points: Sequence[tuple[float, float]]
    label: tuple[float, float] | None = None


@dataclass(frozen=True)
class StudyChart:
    x: StudyAxis
    y: StudyAxis
    marks: Sequence[Mark]


def method(code: str) -> str:
    """What a variant's colour stands for."""
    return VARIANTS[code].method if code in VARIANTS else {"S": "Sample"}.get(code, "other")


def is_proper(code: str) -> bool:
    return code in VARIANTS and VARIANTS[code].proper


def linear(values: Iterable[Figure], start: float, end: float) -> StudyAxis:
    known = [value for value in values if value is not None] or [0]
    margin = _MARGIN * (max(known) - min(known) or abs(known[0]) or 1)
    low, high = min(known) - margin, max(known) + margin
    return StudyAxis(low, high, start, end, axes.Axis(low, high).ticks(7))


def curves(variants: Sequence[VariantResult], convention: Convention, measure: str) -> StudyChart:
    """Figure 2: a measure against m."""
    found: dict[str, Mapping[int, Figure]] = {
        one.code: getattr(one.figures[convention], f"{measure}_by_m") for one in variants
    }
    sizes = sorted({m for curve in found.values() for m in curve}) or [1]
    x = StudyAxis(sizes[0], sizes[-1], LEFT, RIGHT, sizes, logarithmic=True)
    y = linear((value for curve in found.values() for value in curve.values()), BOTTOM, TOP)
    lines = {
        code: points
        for code, curve in found.items()
        if (points := [(x.at(m), y.at(value)) for m, value in curve.items() if value is not None])
    }
    codes = sorted(lines, key=lambda code: lines[code][-1][1])
    heights = _spread([lines[code][-1][1] for code in codes])
    labelled = zip(codes, heights, strict=True)
    return StudyChart(x, y, [Mark(code, lines[code], (RIGHT + 14, at)) for code, at in labelled])


def histogram(table: TableResult, variants: Sequence[VariantResult], column: str) -> StudyChart:
    """Figure 4: a column's distribution. The real one is the first mark."""
    real = table.distributions[column]
    found = {"real": real.shares} | {
        one.code: one.distributions[column] for one in variants if one.distributions
    }
    x = linear(real.edges, LEFT, WIDTH - 14)
    y = linear([0, *(share for shares in found.values() for share in shares)], BOTTOM, TOP)
    middles = [x.at((a + b) / 2) for a, b in zip(real.edges, real.edges[1:], strict=False)]
    marks = [
        Mark(code, list(zip(middles, map(y.at, shares), strict=True)))
        for code, shares in found.items()
    ]
    return StudyChart(x, y, marks)


def times(table: TableResult, shown: Sequence[VariantResult], convention: Convention) -> StudyChart:
    """Figure 5: APO against time, on axes that fit all of the table's variants."""
    found = {
        one.code: (one.cpu_seconds_for_100, apo)
        for one in table.variants
        if one.cpu_seconds_for_100 and (apo := one.figures[convention].apo) is not None
    }
    seconds = [time for time, _ in found.values()] or [1]
    low, high = min(seconds) / 1.3, max(seconds) * 1.3
    steps = (times * 10.0**power for power in range(-2, 7) for times in (1, 2, 5))
    x = StudyAxis(low, high, LEFT, RIGHT, [step for step in steps if low <= step <= high], True)
    y = linear([0, *(apo for _, apo in found.values())], BOTTOM, TOP)
    codes = [one.code for one in shown if one.code in found]
    dots = {code: (x.at(found[code][0]), y.at(found[code][1])) for code in codes}
    labels = _beside(dots)
    return StudyChart(x, y, [Mark(code, [dot], labels[code]) for code, dot in dots.items()])


def _spread(heights: Sequence[float]) -> list[float]:
    """Sorted labels, moved apart until none covers another."""
    stacked = np.arange(len(heights)) * _LABEL_HEIGHT
    # The least movement that keeps them in order and apart is an isotonic regression.
    tops = isotonic_regression(np.array(heights) - stacked).x if heights else stacked
    return list(tops.clip(TOP, BOTTOM - stacked.max(initial=0)) + stacked)


def _beside(dots: Mapping[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
    """Where each dot's label starts: the nearest place that covers no dot and no earlier label."""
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
            if left > LEFT
            and not any(a < left + width and left < b and abs(at - c) < 9 for a, b, c in taken)
        )
        left, at = labels[code] = next(free, places[0])
        taken.append((left, left + width, at))
    return labels


def render_page(summary: StudySummary) -> str:
    environment = page_environment()
    environment.globals |= {"charts": charts, "wording": wording, "count": count}
    environment.filters |= {
        "decimal": wording.decimal,
        "percent": wording.percent,
        "measured": wording.measured,
        "p_value": p_value,
        "simple": _simple,
    }
    template = environment.get_template("study/study.html.j2")
    return template.render(study=summary, style=style("study/study.css"))


def _simple(table: TableResult, simple: bool = True) -> Sequence[VariantResult]:
    return [variant for variant in table.variants if is_selective(variant.code) != simple]
