"""What charts share: an axis, and the templates that draw them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Self

from synthony_eval.reports.parts import Chart
from synthony_eval.reports.text import asset, one_line

if TYPE_CHECKING:
    from jinja2 import Environment

_MARGIN = 0.04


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
