"""The leaderboard's columns besides the metrics, each declared once.

To add one, add it to `COLUMNS`. The terminal, Markdown, CSV, JSON and the page all follow.
"""

from collections.abc import Callable
from dataclasses import dataclass

from synthony_eval.benchmark.metrics import pair_regret
from synthony_eval.leaderboards.boards import BoardRow
from synthony_eval.leaderboards.figures import price, seconds


@dataclass(frozen=True)
class BoardColumn:
    """A figure of each run. A board on which no run has it leaves it out of its tables."""

    key: str
    """Its name in JSON and CSV."""
    title: str
    meaning: str
    value: Callable[[BoardRow], float | None]
    """Given a run's row, on all the cases or on those of one intent or stress."""
    format: Callable[[float], str] = "{:,.3g}".format
    optional: bool = False
    """Whether a narrow terminal may leave it out."""


COLUMNS = [
    BoardColumn(
        "swapped_pair_regret",
        "Swapped",
        "Pair regret when each case gets the answers that were given for other tables. If it is "
        "no higher than the agent's own, the agent does not read the table. It is never a rank.",
        lambda row: row.answers.swapped_pair_regret,
        pair_regret.format,
    ),
    BoardColumn(
        "cost_per_case",
        "Cost a case",
        "The mean cost of one case, with a cached reply at what it cost when it was made.",
        lambda row: row.usage.cost_per_case if row.has_model else None,
        price,
        optional=True,
    ),
    BoardColumn(
        "median_seconds",
        "Latency",
        "The median time of a call, from the request's first byte to the reply's last.",
        lambda row: row.usage.median_seconds,
        seconds,
        optional=True,
    ),
]
