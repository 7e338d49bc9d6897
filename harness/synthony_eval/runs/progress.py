"""Shows the progress and the retries of runs while they work."""

import asyncio
import logging
from collections.abc import Sequence
from time import monotonic

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from synthony_eval.render.console import err
from synthony_eval.runs.run_log import RunLog

logger = logging.getLogger(__name__)

_REFRESH_SECONDS = 0.25
_QUIET_SECONDS = 15
_RETRIES_ALWAYS_SHOWN = 5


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
    if err.is_terminal or err.is_jupyter:
        with Live(console=err, auto_refresh=False, transient=True, redirect_stdout=False) as live:
            while True:
                live.update(_table(logs), refresh=True)
                await asyncio.sleep(_REFRESH_SECONDS)
    while True:
        await asyncio.sleep(_QUIET_SECONDS)
        for log in logs:
            if len(log.tally.finished) < log.tally.cases:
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
    if not log.plan.model:
        return status
    spent = "cost unknown" if tally.spend.cost is None else f"${tally.spend.cost:.4f} spent"
    return f"{status}, {len(log.retrying)} retrying, {spent}"
