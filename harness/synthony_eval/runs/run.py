"""Running jobs side by side, with one client for each model of an experiment."""

import asyncio
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, Unpack

from synthony_eval.agents.spec import NoModel
from synthony_eval.llm.cache import ReplyCache
from synthony_eval.llm.client import Client, ClientEvent
from synthony_eval.llm.cost import Budget
from synthony_eval.llm.secrets import redact_settings
from synthony_eval.render.console import say
from synthony_eval.runs import run_plan as headers
from synthony_eval.runs.experiment import Options, names_in, read_experiment
from synthony_eval.runs.progress import RetryNotes, show_progress
from synthony_eval.runs.records import Resumption
from synthony_eval.runs.run_file import Interrupted, Results
from synthony_eval.runs.run_log import RunLog
from synthony_eval.runs.run_plan import RunPlan, plan
from synthony_eval.runs.runner import Runner, note

# MERGED Running a coroutine to its end from plain code, in a script or in a notebook.

T = TypeVar("T")


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """An interrupt cancels the work, waits for it to clean up, and is then raised."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _in_a_thread(work)
    return asyncio.run(work)


def _in_a_thread(work: Coroutine[Any, Any, T]) -> T:
    # A notebook's own loop is already running on this thread, and cannot be entered again.
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    async def finish() -> T:
        return await task

    def run() -> T:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.run(finish())

    with ThreadPoolExecutor(max_workers=1) as thread:
        outcome = thread.submit(run)
        try:
            return outcome.result()
        except KeyboardInterrupt:
            if not outcome.done():
                loop.call_soon_threadsafe(task.cancel)
            raise


def run(
    experiment: str | Path | None = None, *, progress: bool = True, **options: Unpack[Options]
) -> Results:
    """Evaluate every agent with every prompt and model, and write one run file for each.

    `experiment` is a YAML file. The options are the flags of `synthony-eval run`, and replace
    the file's values: `agent`, `model`, `prompt` and `intent` (one or several), `suite`, `split`,
    `registry`, `repeats`, `seed`, `max_cost`, `cache`, `runs_dir`, and model settings such as
    `api_base`. A provider's failure raises nothing: it leaves a run incomplete, for `resume`.
    """
    settings = read_experiment(experiment, options)
    budget = Budget(settings.max_cost)
    with names_in(experiment):
        jobs = plan(settings, options)
    return execute([RunLog(job, budget) for job in jobs], progress=progress)


def execute(logs: Sequence[RunLog], *, progress: bool) -> Results:
    """Brings new logs, and ones that the caller has opened, as far as they can go."""
    try:
        wait_for(_execute(logs, progress))
    except KeyboardInterrupt:
        started = [log.run for log in logs if log.job.path.exists()]
        raise Interrupted(Results(started)) from None
    return Results([log.run for log in logs])


async def _execute(logs: Sequence[RunLog], progress: bool) -> None:
    async with AsyncExitStack() as stack:
        clients = _clients(logs)
        for client in set(filter(None, clients)):
            stack.push_async_callback(client.aclose)
        for log, maybe_client in zip(logs, clients, strict=True):
            if maybe_client:
                await _rehearse(log, maybe_client)

        files = stack.enter_context(ExitStack())
        for log in logs:
            _begin(log, files)
        if progress:
            stack.callback(asyncio.create_task(show_progress(logs)).cancel)
        async with asyncio.TaskGroup() as runs:
            for log, maybe_client in zip(logs, clients, strict=True):
                runs.create_task(Runner(log, maybe_client or NoModel()).run())


def _clients(logs: Sequence[RunLog]) -> list[Client | None]:
    """Each job's client. The runs of one model share it, and so share its limits."""
    report = partial(_report, RetryNotes())
    cache = ReplyCache()
    shared: dict[tuple[str, bool, Budget], Client] = {}

    def client(job: RunPlan, budget: Budget) -> Client | None:
        if not job.model:
            return None
        key = job.model.model_dump_json(), job.header.cache, budget
        if key not in shared:
            own_cache = cache if job.header.cache else None
            shared[key] = Client(job.model, cache=own_cache, budget=budget, on_event=report)
        return shared[key]

    return [client(log.job, log.budget) for log in logs]


async def _rehearse(log: RunLog, client: Client) -> None:
    """Finds a mistake in the prompt, or a missing key, before any model is called."""
    job = log.job
    for problem in job.problems:
        await job.first_request(problem, repeat=0)
    async for request in job.first_requests(log.tally.finished):
        # Checking imports LiteLLM, which a fully cached run can do without.
        if client.cached(request) is None:
            client.check()
            return


def _begin(log: RunLog, files: ExitStack) -> None:
    if not log.is_open:
        files.enter_context(log).append(log.job.header)
        return
    model = log.job.model and redact_settings(log.job.model)
    limit, versions = log.budget.limit, headers.package_versions()
    log.append(Resumption(created=headers.now(), model=model, max_cost=limit, versions=versions))


def _report(retries: RetryNotes, event: ClientEvent) -> None:
    note(event)
    if event.kind == "retry":
        retries.add(event.message)
    elif event.kind == "warning":
        say(f"Warning: {event.message}")
