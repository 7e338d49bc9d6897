"""What HTML pages share: the template environment, the styles and a chart's axis.

Templates, styles and scripts are named by their paths within `synthony_eval`.
"""

import math
from dataclasses import dataclass
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined

from synthony_eval.reports.text import one_line

_SHARED_STYLES = ("reports/page.css", "reports/charts.css")


def page_environment() -> Environment:
    """Return a Jinja environment that escapes every value.

    Its filter `text` also turns a user's words into one printable line.
    """
    environment = Environment(
        loader=FunctionLoader(asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["text"] = one_line
    return environment


def style(*page_styles: str) -> str:
    """Return the CSS that all pages share, followed by that of the named files."""
    return "\n".join(map(asset, (*_SHARED_STYLES, *page_styles)))


def asset(name: str) -> str:
    """Return the text of a template, style or script."""
    return files("synthony_eval").joinpath(name).read_text(encoding="utf-8")


@dataclass(frozen=True)
class Axis:
    """A chart's axis. Positions are percentages, so a chart can stretch while its text does not."""

    low: float
    high: float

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
