"""`run`: executes an experiment's runs side by side, with one client for each model."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AsyncExitStack, aclosing
from pathlib import Path
from typing import Any

from synthony_eval.agents.spec import NoModel
from synthony_eval.llm.cache import ReplyCache
from synthony_eval.llm.client import Client, ClientEvent
from synthony_eval.llm.cost import Budget
from synthony_eval.llm.settings import ModelSettings
from synthony_eval.reports.console import show_log
from synthony_eval.runs.event_loop import wait_for
from synthony_eval.runs.progress import RetryNotes, resume_commands, show_progress
from synthony_eval.runs.recorder import Recorder
from synthony_eval.runs.run_file import Interrupted, Results, Run
from synthony_eval.runs.run_log import RunLog
from synthony_eval.runs.run_plan import current_model, plan_runs
from synthony_eval.runs.runner import Runner
from synthony_eval.runs.schedule import run_experiment

logger = logging.getLogger(__name__)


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
    """Take new runs, and those that the caller has opened to resume, as far as they can go.

    `others` are the runs of the same experiments that are not to go on.
    """
    try:
        wait_for(_execute(logs, others, progress))
    except KeyboardInterrupt:
        raise Interrupted(_results([log for log in logs if log.plan.path.exists()])) from None
    return _results(logs)


def _results(logs: Sequence[RunLog]) -> Results:
    return Results([log.run for log in logs], resume_commands(logs))


async def _execute(logs: Sequence[RunLog], others: Sequence[Run], progress: bool) -> None:
    async with aclosing(Clients()) as clients, AsyncExitStack() as stack:
        experiments = defaultdict(list)
        for log in logs:
            plan, client = log.plan, None
            if plan.model:
                client = clients.get(plan.model, log.budget, plan.cache_days)
                await _check_first_requests(log, client)
                if log.last_reply:
                    client.note_origin(log.last_reply)
            experiments[plan.header.experiment].append(Runner(log, client or NoModel()))

        for log in logs:
            if log.is_open:
                log.mark_resumed(log.plan.price)
            else:
                stack.enter_context(log).append(log.plan.header)
        if progress:
            stack.callback(asyncio.create_task(show_progress(logs)).cancel)
        async with asyncio.TaskGroup() as tasks:
            for name, runners in experiments.items():
                siblings = [run for run in others if run.header.experiment == name]
                tasks.create_task(run_experiment(runners, siblings))


async def _check_first_requests(log: RunLog, client: Client) -> None:
    """Raise `InputError` for a mistake in the prompt or a missing key, without calling a model."""
    plan, needs_the_model = log.plan, False
    for case, repeat in plan.pending(log.tally.finished):
        if repeat and needs_the_model:
            break
        request = await plan.first_request(case, repeat)
        needs_the_model = needs_the_model or bool(request and not client.cached(request))
    # A run that is wholly cached needs no key.
    if needs_the_model:
        client.check()


class Clients:
    """One client for each model, so that the runs of a model share its limits."""

    def __init__(self) -> None:
        self._clients: dict[tuple[str, Budget, float | None], Client] = {}
        self._retries = RetryNotes()

    async def aclose(self) -> None:
        for client in self._clients.values():
            await client.aclose()

    def get(self, model: ModelSettings, budget: Budget, cache_days: float | None) -> Client:
        key = model.model_dump_json(), budget, cache_days
        if key not in self._clients:
            cache = ReplyCache(days=cache_days)
            self._clients[key] = Client(model, cache=cache, budget=budget, on_event=self._report)
        return self._clients[key]

    def _report(self, event: ClientEvent) -> None:
        """Log an event under the case that is being asked, and show a retry or a warning."""
        if isinstance(recorder := current_model.get(None), Recorder):
            recorder.add_event(event)
        if event.kind == "retry":
            self._retries.add(event.message)
        elif event.kind == "warning":
            logger.warning(event.message)
