"""How the board, `compare` and `diagnose` write their figures."""

from math import floor, log10

from synthony_eval.benchmark.metrics import Metric
from synthony_eval.benchmark.statistics import FEWEST_FAMILIES, Interval, smallest_p
from synthony_eval.reports.parts import Tone
from synthony_eval.reports.text import count, dollars

TONES: dict[str, Tone] = {"better": "good", "worse": "bad"}

_MOST_DECIMALS = 5


def interval(metric: Metric, estimate: Interval | None) -> str:
    """Format a metric's interval."""
    if estimate is None:
        return ""
    if estimate.low == estimate.high == estimate.value:
        return "exact"
    low, high = (bound(metric, end) for end in estimate.bounds)
    if estimate.low is None:
        # Skill and the closed gap cannot pass 1, so that bound says nothing.
        return "no bounds" if estimate.high in (None, 1) else f"at most {high}"
    return f"at least {low}" if estimate.high is None else f"[{low}, {high}]"


def bound(metric: Metric, value: float) -> str:
    """Format a bound, with more decimals if it would otherwise seem to reach 0 and does not."""
    decimals = range(metric.decimals, _MOST_DECIMALS + 1)
    return f"{value:z.{next((n for n in decimals if round(value, n)), metric.decimals)}f}"


def price(cost: float | None) -> str:
    """Format the cost of one case, with two significant digits however small it is."""
    if not cost or cost >= 0.1:
        return dollars(cost)
    return f"${cost:.{1 - floor(log10(cost))}f}"


def seconds(time: float | None) -> str:
    """Format the time of one call."""
    return "unknown" if time is None else f"{time:.{3 if time < 0.1 else 2}f} s"


def cost_and_latency(cost: float | None, time: float | None) -> str:
    """Return a phrase for the cost of a case and the time of a call."""
    costs = "an unknown cost" if cost is None else f"{price(cost)} a case"
    return f"{costs} and {'an unknown latency' if time is None else f'{seconds(time)} a call'}"


def extent(tables: int, families: int) -> str:
    """Return a number of tables, with the number of their families if that is smaller."""
    in_families = f" in {count(families, 'family', 'families')}" if families < tables else ""
    return count(tables, "table") + in_families


def too_few(tables: int, families: int) -> str:
    """Return a warning if no difference could be called real on so few families."""
    if families >= FEWEST_FAMILIES:
        return ""
    return (
        f"With {extent(tables, families)} the data cannot separate the agents: no difference can "
        f"go under p={smallest_p(families):g}. That takes at least {FEWEST_FAMILIES} "
        f"{'families' if families < tables else 'tables'}."
    )
