"""The templates and styles of the pages. A file is named by its path within `synthony_eval`."""

import math
from dataclasses import dataclass
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined

from synthony_eval.render.text import one_line

# MERGED Where a value goes on a chart, in percent, so that the chart stretches and its text does
# MERGED not.


@dataclass(frozen=True)
class Axis:
    low: float
    high: float

    def at(self, value: float) -> float:
        """What lies beyond an end is drawn at that end."""
        return round(min(max((value - self.low) / (self.high - self.low), 0), 1) * 100, 2)

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high

    def ticks(self, most: int = 5) -> list[float]:
        least = (self.high - self.low) / most
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * size for size in (1, 2, 5, 10) if power * size >= least)
        counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [float(f"{count * step:.12g}") for count in counts]


_SHARED_STYLES = ("render/page.css", "render/charts.css")


def page_environment() -> Environment:
    """It escapes every value. The filter `text` also makes a user's words one printable line."""
    environment = Environment(
        loader=FunctionLoader(asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["text"] = one_line
    return environment


def style(*own: str) -> str:
    """The styles of every page, and then these."""
    return "\n".join(map(asset, (*_SHARED_STYLES, *own)))


def asset(name: str) -> str:
    return files("synthony_eval").joinpath(name).read_text(encoding="utf-8")
