"""`run`: executes an experiment's runs side by side, with one client for each model."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import AsyncExitStack
from itertools import product
from pathlib import Path
from time import monotonic
from typing import Any

from synthony_eval.agents.spec import NoModel
from synthony_eval.llm.cache import ReplyCache
from synthony_eval.llm.chat import Model
from synthony_eval.llm.client import Client, ClientEvent
from synthony_eval.llm.cost import Budget
from synthony_eval.llm.settings import ModelSettings
from synthony_eval.reports.console import show_log
from synthony_eval.runs.event_loop import wait_for
from synthony_eval.runs.progress import QUIET_SECONDS, resume_commands, show_progress
from synthony_eval.runs.run_file import Interrupted, Results, Run
from synthony_eval.runs.run_log import RunLog, current_recorder
from synthony_eval.runs.run_plan import plan_runs
from synthony_eval.runs.runner import Runner, run_all

logger = logging.getLogger(__name__)

_RETRIES_ALWAYS_SHOWN = 5


def run(experiment: str | Path | None = None, *, progress: bool = True, **options: Any) -> Results:
    """Evaluate every agent with every prompt and model, and write one run file for each.

    A provider's failure raises nothing: it leaves a run incomplete, for `resume`.

    Args:
        experiment: A YAML file.
        progress: Whether to show progress on stderr.
        **options: Any flag of `synthony-eval run` that sets up the runs, with `_` for `-`, such as
            `agent`, `model`, `suite`, `max_cost` or `api_base`. It replaces the file's value,
            unless it is `None`. A flag that takes several values takes one or a list.

    Raises:
        InputError: A file, name or option cannot be used. No model has been called.
        Interrupted: Ctrl-C, SIGTERM or SIGHUP stopped the runs. Its `results` can be resumed.
    """
    with show_log(progress):
        plans = plan_runs(experiment, options)
        budget = Budget(plans[0].header.max_cost if plans else None)
        return execute([RunLog(plan, budget) for plan in plans], progress=progress)


def execute(logs: Sequence[RunLog], others: Sequence[Run] = (), *, progress: bool) -> Results:
    """Take new runs, or those that the caller has opened to resume, as far as they can go.

    `others` are the runs of the same experiments that are not to go on.
    """
    try:
        wait_for(_execute(logs, others, progress))
    except KeyboardInterrupt:
        begun = [log for log in logs if log.was_opened]
        raise Interrupted(Results((log.run for log in begun), resume_commands(begun))) from None
    return Results((log.run for log in logs), resume_commands(logs))


async def _execute(logs: Sequence[RunLog], others: Sequence[Run], progress: bool) -> None:
    async with Clients() as clients, AsyncExitStack() as stack:
        runners = [Runner(log, await _checked_model(log, clients)) for log in logs]
        for log in logs:
            if log.was_opened:
                log.mark_resumed()
            else:
                stack.enter_context(log).append(log.header)
        if progress:
            stack.callback(asyncio.create_task(show_progress(logs)).cancel)
        await run_all(runners, others)


async def _checked_model(log: RunLog, clients: "Clients") -> Model:
    """Return a run's model, or raise `InputError` for a mistake in the prompt or a missing key."""
    plan, needs_the_model = log.plan, False
    if not plan.model:
        return NoModel()
    client = clients.get(plan.model, log.budget, plan.cache_days)
    for repeat, case in product(range(plan.header.repeats), plan.cases):
        if repeat and needs_the_model:
            break
        if (case.id, repeat) not in log.tally.finished:
            request = await plan.first_request(case, repeat)
            needs_the_model = needs_the_model or bool(request and not client.cached(request))
    # A run that is wholly cached needs no key.
    if needs_the_model:
        client.check()
    if log.last_reply:
        client.note_origin(log.last_reply)
    return client


class Clients(AsyncExitStack):
    """One client for each model, so that its runs share its limits. Leaving closes them all."""

    def __init__(self) -> None:
        super().__init__()
        self._clients: dict[tuple[str, Budget, float | None], Client] = {}
        self._retries, self._last_shown = 0, 0.0

    def get(self, model: ModelSettings, budget: Budget, cache_days: float | None) -> Client:
        key = model.model_dump_json(), budget, cache_days
        if key not in self._clients:
            cache = ReplyCache(days=cache_days)
            self._clients[key] = Client(model, cache=cache, budget=budget, on_event=self._report)
            self.push_async_callback(self._clients[key].aclose)
        return self._clients[key]

    def _report(self, event: ClientEvent) -> None:
        """Log an event under the case that is being asked, and show a retry or a warning."""
        if recorder := current_recorder.get(None):
            recorder.add_event(event)
        if event.kind == "warning":
            logger.warning(event.message)
        elif event.kind == "retry":
            self._retries += 1
            # After the first few, only one now and then: an outage must not bury the terminal.
            is_due = monotonic() - self._last_shown > QUIET_SECONDS
            if is_due or self._retries <= _RETRIES_ALWAYS_SHOWN:
                logger.info("Retry %d: %s", self._retries, event.message)
                self._last_shown = monotonic()
