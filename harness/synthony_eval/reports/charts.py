"""Charts: an axis, lines and dots on two axes, a range in a cell, and the templates that draw them.

A color is a number from 0 to 5. A table's row takes one with `data={"color": ...}`.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal, Self

from synthony_eval.reports.parts import Chart
from synthony_eval.reports.text import asset, one_line

if TYPE_CHECKING:
    from jinja2 import Environment

Point = tuple[float, float]

COLORS = 6

_PLOTS = "reports/plots.html.j2"
_MARGIN = 0.04
_HEIGHT, _LEFT, _TOP, _BOTTOM = 290, 52, 10, 254
_LABEL_HEIGHT, _LETTER_WIDTH, _LONGEST_LABEL = 10.5, 6.2, 30


def macro_chart(template: str, macro: str, *arguments: object) -> Chart:
    """Return a chart that a Jinja macro draws, with every value escaped.

    The template is named by its path within `synthony_eval`. Its filter `text` turns a user's
    words into one printable line.
    """
    return Chart(lambda: getattr(_templates().get_template(template).module, macro)(*arguments))


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, FunctionLoader, StrictUndefined

    environment = Environment(
        loader=FunctionLoader(asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["text"] = one_line
    return environment


@dataclass(frozen=True)
class Axis:
    """A chart's axis. Positions are percentages, so a chart can stretch while its text does not."""

    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float]) -> Self:
        """Return an axis that holds all the values, with a margin."""
        known = list(values) or [0]
        margin = _MARGIN * (max(known) - min(known) or abs(known[0]) or 1)
        return cls(min(known) - margin, max(known) + margin)

    def at(self, value: float) -> float:
        """Return a value's position. A value beyond an end is drawn at that end."""
        return round(min(max((value - self.low) / (self.high - self.low), 0), 1) * 100, 2)

    def holds(self, value: float) -> bool:
        """Return whether a value lies on the axis."""
        return self.low <= value <= self.high

    def ticks(self, most: int = 5) -> list[float]:
        """Return round values that divide the axis into at most this many steps."""
        shortest = (self.high - self.low) / most
        power = 10.0 ** math.floor(math.log10(shortest))
        step = next(power * size for size in (1, 2, 5, 10) if power * size >= shortest)
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [float(f"{multiple * step:.12g}") for multiple in multiples]


@dataclass(frozen=True)
class Series:
    """A line through some points, or a dot if there is only one."""

    label: str
    points: Sequence[Point]
    _: KW_ONLY
    color: int = 0
    style: Literal["solid", "dashed", "band", "dotted"] = "solid"
    """`dashed` also makes a dot hollow, and `dotted` is a solid line with a dot at each point."""


def xy_chart(
    series: Iterable[Series],
    x_title: str,
    y_title: str,
    *,
    x_ticks: Mapping[float, str] | None = None,
    log_x: bool = False,
    including: Iterable[Point] = (),
    labels: bool = True,
    width: int = 400,
) -> Chart | None:
    """Return a chart whose axes fit the series, or None if they have no point.

    `x_ticks` gives the marks of the horizontal axis and their text, such as dates. The axes also
    hold the points of `including`, so that charts can share a scale. With `labels`, each line is
    named at its end and each dot beside it. The chart is `width` by 290, and scales to its place.
    """
    if not (drawn := [one for one in series if one.points]):
        return None
    xs, ys = zip(*including, *(point for one in drawn for point in one.points), strict=True)
    scale = math.log10 if log_x else float
    x, y = Axis.around(map(scale, xs)), Axis.around(ys)
    if x_ticks is None:
        steps = [size * 10.0**power for power in range(-3, 8) for size in (1, 2, 5)]
        x_ticks = {tick: f"{tick:g}" for tick in (steps if log_x else x.ticks(7))}
    names = [one.label[:_LONGEST_LABEL] * labels for one in drawn]
    right = width - 20 - _LETTER_WIDTH * max(map(len, names))

    def across(value: float) -> float:
        return round(_LEFT + x.at(scale(value)) / 100 * (right - _LEFT), 1)

    def up(value: float) -> float:
        return round(_BOTTOM - y.at(value) / 100 * (_BOTTOM - _TOP), 1)

    lines = [[(across(a), up(b)) for a, b in one.points] for one in drawn]
    if all(len(line) == 1 for line in lines):
        places = _beside_dots([line[0] for line in lines], names)
    else:
        places = [(right + 14, height) for height in _spread([line[-1][1] for line in lines])]
    return macro_chart(
        _PLOTS,
        "xy",
        list(zip(drawn, lines, names, places, strict=True)),
        [(across(tick), text) for tick, text in x_ticks.items() if x.holds(scale(tick))],
        [(up(tick), f"{tick:g}") for tick in y.ticks(7)],
        (x_title, y_title),
        (width, _HEIGHT, _LEFT, right, _BOTTOM),
    )


def range_bar(axis: Axis, value: float, low: float, high: float, guide: bool = False) -> Chart:
    """Return a dot on a band from `low` to `high`. With `guide`, a dashed line marks `low`."""
    return macro_chart(_PLOTS, "range_bar", *map(axis.at, (value, low, high)), guide)


def range_ends(low: str, high: str) -> Chart:
    """Return the header of a column of range bars, which says what each end means."""
    return macro_chart(_PLOTS, "range_ends", low, high)


def legend(colors: Mapping[str, int]) -> Chart:
    """Return a line that says what each color stands for."""
    return macro_chart(_PLOTS, "legend", colors)


def _spread(heights: Sequence[float]) -> list[float]:
    """Move labels at these heights apart, until none covers another."""
    order, spread = sorted(range(len(heights)), key=heights.__getitem__), list(heights)
    edge: float = _TOP - _LABEL_HEIGHT
    for place in order:
        edge = spread[place] = max(spread[place], edge + _LABEL_HEIGHT)
    edge = _BOTTOM + _LABEL_HEIGHT
    for place in reversed(order):
        edge = spread[place] = min(spread[place], edge - _LABEL_HEIGHT)
    return spread


def _beside_dots(dots: Sequence[Point], names: Sequence[str]) -> list[Point]:
    """Return where each dot's label starts: the nearest place that covers no dot or label."""
    taken, starts = [(x - 4, x + 4, y) for x, y in dots], []
    for (x, y), name in zip(dots, names, strict=True):
        width = _LETTER_WIDTH * len(name)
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
        left, at = next(free, places[0])
        starts.append((left, at))
        taken.append((left, left + width, at))
    return starts
