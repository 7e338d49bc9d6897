"""Tells the user how runs stand: their progress, and the command to go on."""

import asyncio
import logging
import math
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from synthony_eval.agents.spec import AGENTS
from synthony_eval.benchmark.suites import SUITES
from synthony_eval.llm.secrets import redact_settings
from synthony_eval.reports.console import err
from synthony_eval.runs.run_log import RunLog
from synthony_eval.runs.run_plan import RunPlan

logger = logging.getLogger(__name__)

_REFRESH_SECONDS = 0.25
QUIET_SECONDS = 15
# The cases that are left may cost more than those so far.
_COST_MARGIN = 1.25


async def show_progress(logs: Sequence[RunLog]) -> None:
    """Show a live table on a terminal, or else log a line now and then, until cancelled."""
    # In a notebook, rich would need ipywidgets for the table.
    if err.is_terminal and not err.is_jupyter:
        with Live(console=err, auto_refresh=False, transient=True, redirect_stdout=False) as live:
            while True:
                live.update(_table(logs), refresh=True)
                await asyncio.sleep(_REFRESH_SECONDS)
    while True:
        await asyncio.sleep(QUIET_SECONDS)
        for log in logs:
            if log.tally.left:
                logger.info("%s: %s", log.header.label, _status(log))


def _table(logs: Sequence[RunLog]) -> Table:
    table = Table.grid(padding=(0, 2))
    for log in logs:
        bar = ProgressBar(total=log.tally.cases, completed=len(log.tally.finished), width=16)
        table.add_row(log.header.label, bar, _status(log))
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
        flags = list(_unrecorded_paths(log.plan))
        if log.budget.refused:
            experiment = [other for other in stopped if other.budget is log.budget]
            flags += "--max-cost", f"{_limit_to_finish(experiment):.2f}"
        paths[tuple(flags)].append(str(log.plan.path))
    return [shlex.join(["synthony-eval", "resume", *paths[words], *words]) for words in paths]


def _unrecorded_paths(plan: RunPlan) -> Iterator[str]:
    """Yield each flag and path that `resume` needs, since the run file holds no path to it."""
    agent, model, spec = plan.header.agent, plan.model, plan.spec
    if not plan.header.oracle.suite.find(SUITES):
        yield from ("--suite", str(plan.benchmark.source.path))
    recorded = agent.code or (agent.source if agent.file.own_tools else None)
    if recorded and (file := spec.source or spec.code) and not recorded.find(AGENTS):
        yield from ("--agent", str(file.path))
    if model and model.name.startswith("local/") and redact_settings(model).name != model.name:
        yield from ("--model", model.name)


def _limit_to_finish(experiment: Sequence[RunLog]) -> float:
    """Return a cost limit, in whole cents, under which these runs are likely to finish."""
    budget = experiment[0].budget
    limit = max(budget.limit or 0.0, budget.spent)
    for log in experiment:
        spend, finished = log.tally.spend, len(log.tally.finished)
        paid_calls = spend.calls - spend.cached_calls
        # Cached calls are left out of the mean. With no paid call, the refused one's worst counts.
        call_cost = spend.cost / paid_calls if spend.cost and paid_calls else budget.refused
        case_cost = call_cost * max(spend.calls / max(finished, 1), 1)
        # A call starts only if its worst case fits, and that grows within a conversation.
        limit += _COST_MARGIN * case_cost * log.tally.left + 2 * budget.refused
    return math.ceil(100 * limit) / 100
