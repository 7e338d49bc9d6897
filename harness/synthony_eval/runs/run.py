"""`run`: executes an experiment's runs side by side, with one client for each model."""

import asyncio
import logging
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from synthony_eval.agents.spec import NoModel
from synthony_eval.llm.cache import ReplyCache
from synthony_eval.llm.client import Client, ClientEvent
from synthony_eval.llm.cost import Budget
from synthony_eval.reports.console import show_log
from synthony_eval.runs.progress import RetryNotes, resume_commands, show_progress
from synthony_eval.runs.run_file import Interrupted, Results
from synthony_eval.runs.run_log import RunLog
from synthony_eval.runs.run_plan import plan_runs
from synthony_eval.runs.runner import Runner, record_event

logger = logging.getLogger(__name__)

T = TypeVar("T")


def run(experiment: str | Path | None = None, *, progress: bool = True, **options: Any) -> Results:
    """Evaluate every agent with every prompt and model, and write one run file for each.

    A provider's failure raises nothing: it leaves a run incomplete, for `resume`.

    Args:
        experiment: A YAML file.
        progress: Whether to show progress on stderr.
        **options: The flags of `synthony-eval run`, which replace the file's values: `agent`,
            `model`, `prompt`, `intent`, `case` and `table` (one or several), `suite`, `split`,
            `sample`, `registry`, `repeats`, `seed`, `max_cost`, `cache`, `runs_dir`, `tag`,
            `note`, and model settings such as `api_base`. `None` leaves the file's value.

    Raises:
        InputError: A file, name or option cannot be used. No model has been called.
        Interrupted: Ctrl-C was pressed. Its `results` can be resumed.
    """
    with show_log(progress):
        plans = plan_runs(experiment, options)
        budget = Budget(plans[0].header.max_cost if plans else None)
        return execute([RunLog(plan, budget) for plan in plans], progress=progress)


def execute(logs: Sequence[RunLog], *, progress: bool) -> Results:
    """Take new runs, and those that the caller has opened to resume, as far as they can go."""
    try:
        wait_for(_execute(logs, progress))
    except KeyboardInterrupt:
        raise Interrupted(_results([log for log in logs if log.plan.path.exists()])) from None
    return _results(logs)


def _results(logs: Sequence[RunLog]) -> Results:
    return Results([log.run for log in logs], resume_commands(logs))


async def _execute(logs: Sequence[RunLog], progress: bool) -> None:
    async with AsyncExitStack() as stack:
        clients = _clients(logs)
        for shared_client in set(filter(None, clients)):
            stack.push_async_callback(shared_client.aclose)
        for log, client in zip(logs, clients, strict=True):
            if client:
                await _rehearse(log, client)
                if log.last_reply:
                    client.note_origin(log.last_reply)

        files = stack.enter_context(ExitStack())
        for log in logs:
            _begin(log, files)
        if progress:
            stack.callback(asyncio.create_task(show_progress(logs)).cancel)
        async with asyncio.TaskGroup() as runs:
            for log, client in zip(logs, clients, strict=True):
                runs.create_task(Runner(log, client or NoModel()).run())


def _clients(logs: Sequence[RunLog]) -> list[Client | None]:
    """Return each run's client. The runs of one model share it, and so share its limits."""
    on_event = partial(report_event, RetryNotes())
    cache = ReplyCache()
    shared: dict[tuple[str, bool, Budget], Client] = {}

    def client_of(log: RunLog) -> Client | None:
        model, is_cached = log.plan.model, log.plan.header.cache
        if not model:
            return None
        key = model.model_dump_json(), is_cached, log.budget
        if key not in shared:
            shared[key] = Client(
                model, cache=cache if is_cached else None, budget=log.budget, on_event=on_event
            )
        return shared[key]

    return [client_of(log) for log in logs]


async def _rehearse(log: RunLog, client: Client) -> None:
    """Raise `InputError` for a mistake in the prompt or a missing key, without calling a model."""
    for case in log.plan.cases:
        await log.plan.first_request(case, repeat=0)
    async for request in log.plan.first_requests(log.tally.finished):
        # Checking imports LiteLLM, which a fully cached run can do without.
        if client.cached(request) is None:
            client.check()
            return


def _begin(log: RunLog, files: ExitStack) -> None:
    """Write a new run's header, or the settings with which an open one goes on."""
    if log.is_open:
        log.mark_resumed()
    else:
        files.enter_context(log).append(log.plan.header)


def report_event(retries: RetryNotes, event: ClientEvent) -> None:
    """Log a client's event under the current case, and show it if it is a retry or a warning."""
    record_event(event)
    if event.kind == "retry":
        retries.add(event.message)
    elif event.kind == "warning":
        logger.warning(event.message)


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end from plain code, in a script or in a notebook.

    Ctrl-C cancels the work, waits for it to clean up, and is then raised.
    """
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _wait_in_a_thread(work)
    return asyncio.run(work)


def _wait_in_a_thread(work: Coroutine[Any, Any, T]) -> T:
    # A notebook's own loop is already running on this thread, and cannot be entered again.
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    async def finish() -> T:
        return await task

    def run_loop() -> T:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.run(finish())

    with ThreadPoolExecutor(max_workers=1) as thread:
        outcome = thread.submit(run_loop)
        try:
            return outcome.result()
        except KeyboardInterrupt:
            if not outcome.done():
                loop.call_soon_threadsafe(task.cancel)
            raise
