"""Tells the user how runs stand: their progress and retries, and the command to go on."""

import asyncio
import logging
import math
import shlex
from collections import defaultdict
from collections.abc import Sequence
from time import monotonic

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from synthony_eval.reports.console import err
from synthony_eval.runs.run_log import RunLog

logger = logging.getLogger(__name__)

_REFRESH_SECONDS = 0.25
_QUIET_SECONDS = 15
_RETRIES_ALWAYS_SHOWN = 5
# The cases that are left may cost more than those so far.
_COST_MARGIN = 1.25


class RetryNotes:
    """Shows the first retries, then one now and then: an outage must not bury the terminal."""

    def __init__(self) -> None:
        self._count, self._last_shown = 0, 0.0

    def add(self, message: str) -> None:
        self._count += 1
        if self._count <= _RETRIES_ALWAYS_SHOWN or monotonic() - self._last_shown > _QUIET_SECONDS:
            logger.info("Retry %d: %s", self._count, message)
            self._last_shown = monotonic()


async def show_progress(logs: Sequence[RunLog]) -> None:
    """Show a live table on a terminal, or else log a line now and then, until cancelled."""
    # In a notebook, rich would need ipywidgets for the table.
    if err.is_terminal and not err.is_jupyter:
        with Live(console=err, auto_refresh=False, transient=True, redirect_stdout=False) as live:
            while True:
                live.update(_table(logs), refresh=True)
                await asyncio.sleep(_REFRESH_SECONDS)
    while True:
        await asyncio.sleep(_QUIET_SECONDS)
        for log in logs:
            if log.tally.left:
                logger.info("%s: %s", log.plan.header.label, _status(log))


def _table(logs: Sequence[RunLog]) -> Table:
    table = Table.grid(padding=(0, 2))
    for log in logs:
        bar = ProgressBar(total=log.tally.cases, completed=len(log.tally.finished), width=16)
        table.add_row(log.plan.header.label, bar, _status(log))
    return table


def _status(log: RunLog) -> str:
    tally = log.tally
    status = f"{len(tally.finished)}/{tally.cases} done, {len(tally.failed)} failed"
    if tally.dropped:
        status += ", dropped"
    if not log.plan.model:
        return status
    spent = "cost unknown" if tally.spend.cost is None else f"${tally.spend.cost:.4f} spent"
    return f"{status}, {len(log.retrying)} retrying, {spent}"


def resume_commands(logs: Sequence[RunLog]) -> list[str]:
    """Return the commands that resume the incomplete runs: one, unless they need other flags."""
    stopped = [log for log in logs if log.tally.left]
    paths = defaultdict(list)
    for log in stopped:
        flags = dict(log.plan.unrecorded_paths())
        experiment = [other for other in stopped if other.budget is log.budget]
        if log.budget.refused:
            flags["--max-cost"] = f"{_limit_to_finish(experiment):.2f}"
        paths[tuple(word for flag in flags.items() for word in flag)].append(str(log.plan.path))
    return [shlex.join(["synthony-eval", "resume", *paths[words], *words]) for words in paths]


def _limit_to_finish(experiment: Sequence[RunLog]) -> float:
    """Return a cost limit, in whole cents, under which these runs are likely to finish."""
    budget = experiment[0].budget
    limit = max(budget.limit or 0.0, budget.spent)
    for log in experiment:
        # A call starts only if its worst case fits, and that grows within a conversation.
        limit += _COST_MARGIN * _mean_case_cost(log) * log.tally.left
        limit += 2 * log.budget.refused
    return math.ceil(100 * limit) / 100


def _mean_case_cost(log: RunLog) -> float:
    """Return the mean cost of a case with no cached reply, or a call's worst if none is known."""
    spend, finished = log.tally.spend, len(log.tally.finished)
    paid_calls = spend.calls - spend.cached_calls
    call_cost = spend.cost / paid_calls if spend.cost and paid_calls else log.budget.refused
    return call_cost * max(spend.calls / max(finished, 1), 1)
