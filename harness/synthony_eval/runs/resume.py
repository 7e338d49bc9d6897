"""`resume`: finishes stopped runs from what their own files say."""

import glob
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from synthony_eval.agents.prompts import PROMPTS
from synthony_eval.agents.spec import (
    AGENTS,
    PYTHON_OBJECT,
    AgentLike,
    AgentSpec,
    assemble,
    load_agent,
)
from synthony_eval.agents.strategies import named_strategy, strategy_in_file
from synthony_eval.benchmark.benchmark import load_benchmark
from synthony_eval.benchmark.registry import PUBLISHED
from synthony_eval.benchmark.suites import SUITES
from synthony_eval.errors import InputError
from synthony_eval.files.jsonl import JsonlWriter, read_lines
from synthony_eval.files.resources import Resource
from synthony_eval.llm.cost import Budget, cost_at, price_of, worst_cost_at
from synthony_eval.llm.routes import Route
from synthony_eval.llm.secrets import redact_settings
from synthony_eval.llm.settings import SETTINGS, ModelSettings
from synthony_eval.reports.console import show_log
from synthony_eval.runs.event_loop import wait_for
from synthony_eval.runs.experiment import check_model_options, configure, read_experiment
from synthony_eval.runs.migration import current_prompt
from synthony_eval.runs.records import Header, Source
from synthony_eval.runs.run import execute
from synthony_eval.runs.run_file import Results, Run, read_run
from synthony_eval.runs.run_log import RunLog
from synthony_eval.runs.run_plan import RunPlan
from synthony_eval.runs.run_search import RunSource, run_files

logger = logging.getLogger(__name__)


def resume(
    runs: RunSource | Iterable[RunSource],
    *,
    max_cost: float | None = None,
    agent: AgentLike | None = None,
    suite: str | Path | None = None,
    model: str | None = None,
    progress: bool = True,
    **options: Any,
) -> Results:
    """Ask the cases that these runs have not finished. No call that returned is made again.

    Args:
        runs: Run files, folders of them, `Run` objects, or names such as `latest`.
        max_cost: Replaces the experiment's limit. What it has already spent still counts.
        agent: The agent, if it is a Python object or its file has moved.
        suite: The suite's file, if it has moved or lies outside the working directory.
        model: Likewise the folder of a `local/` model.
        progress: Whether to show progress on stderr.
        **options: Model settings to change, such as `api_base`.

    Raises:
        InputError: Something that decides the results has changed or cannot be found, a run
            that shares the cost limit is missing, or another process is writing one of the runs.
        Interrupted: Ctrl-C, SIGTERM or SIGHUP stopped the runs. Its `results` can be resumed.
    """
    check_model_options(options)
    changes = read_experiment(None, {"max_cost": max_cost, **options})
    # A subfolder may hold a colleague's runs, and finishing them would spend money.
    given = [read_run(path) for path in run_files(runs, subfolders=False)]
    experiments: dict[str, list[RunPlan]] = defaultdict(list)
    for run in given:
        if not run.summary.complete:
            plan = _plan_again(run, _changed_model(run, model, options), agent, suite)
            plan.concurrency = changes.concurrency
            experiments[run.header.experiment].append(plan)

    with show_log(progress), ExitStack() as files:
        logs, others = [], []
        for plans in experiments.values():
            budget = Budget(changes.max_cost)
            opened = [files.enter_context(RunLog(plan, budget)) for plan in plans]
            if max_cost is None:
                last = max((log.tally.in_force for log in opened), key=lambda line: line.created)
                budget.limit = last.max_cost
            is_shared = budget.limit is not None or any(plan.header.race for plan in plans)
            siblings = list(_siblings(plans, given, files)) if is_shared else []
            if budget.limit is not None:
                _check_none_missing(plans, siblings, is_new_limit=max_cost is not None)
                budget.spent = sum(_most_spent(log.run, log.plan.model) for log in opened)
                budget.spent += sum(_most_spent(run, run.in_force.model) for run in siblings)
            logs += opened
            others += siblings
        results = execute(logs, others, progress=progress)
    resumed = {run.path: run for run in results}
    return Results([resumed.get(run.path, run) for run in given], results.resume_commands)


def _siblings(plans: Sequence[RunPlan], given: Sequence[Run], files: ExitStack) -> Iterator[Run]:
    """Yield the other runs of these runs' experiment that were given, or that lie beside them.

    They are locked until `files` closes, so that they spend no more meanwhile.
    """
    experiment, seen = plans[0].header.experiment, {plan.path.resolve() for plan in plans}
    paths = [run.path for run in given if run.header.experiment == experiment]
    for folder in {path.parent for path in paths}:
        paths += sorted(folder.glob(f"{glob.escape(experiment)}-*.jsonl"))
    for path in paths:
        if path.resolve() not in seen and any(read_lines(path)):
            seen.add(path.resolve())
            files.enter_context(JsonlWriter(path))
            yield read_run(path)


def _check_none_missing(
    plans: Sequence[RunPlan], siblings: Sequence[Run], *, is_new_limit: bool
) -> None:
    """Refuse to go on under the old cost limit if a run that has spent part of it is missing."""
    found = {plan.header.id for plan in plans} | {run.header.id for run in siblings}
    if not (missing := [name for name in plans[0].header.paid_runs if name not in found]):
        return
    problem = (
        f"{plans[0].path} shares its cost limit with {', '.join(missing)}, whose spend cannot be "
        "counted without its file."
    )
    if not is_new_limit:
        raise InputError(f"{problem} Name that file too, or give --max-cost for the other runs.")
    logger.warning("%s --max-cost holds for the other runs.", problem)


def _most_spent(run: Run, model: ModelSettings | None) -> float:
    """Return the most that a run has spent. A call of unknown cost counts at its worst."""
    total = run.tally.most_spent
    if not run.tally.unpriced_calls:
        return total
    if not (model and price_of(model)):
        raise InputError(
            f"The calls in {run.path} have no known cost, so --max-cost cannot hold. Resume that "
            "run too, with --price."
        )
    route = Route(model)
    for call in run.calls():
        if call.reply.cost is None and not (call.reported or call.reply.cached):
            known = cost_at(route, call.reply.usage)
            limit = call.reply.token_limit or model.token_limit
            total += (worst_cost_at(route, call.request, limit) or 0) if known is None else known
    return total


def _changed_model(run: Run, name: str | None, options: Mapping[str, Any]) -> ModelSettings | None:
    """Return the stored model with the options applied, unless that makes it another model."""
    if not (stored := run.in_force.model):
        return None
    settings = configure(stored.model_copy(update={"name": name or stored.name}), options)
    redacted = redact_settings(settings)
    for key, setting in SETTINGS.items():
        if setting.fixed and getattr(redacted, key) != getattr(stored, key):
            raise InputError(
                f"{run.path} was started with the model's {key} {getattr(stored, key)!r}, and "
                "another would mix two models in one run. Start a new run."
            )
    return settings


def _plan_again(
    run: Run, model: ModelSettings | None, agent: AgentLike | None, suite: str | Path | None
) -> RunPlan:
    """Rebuild a run's plan, and refuse if its oracle, agent or prompt has changed."""
    path, header = run.path, run.header
    if header.outside:
        raise InputError(
            f"{path} was taken by an outside agent. To go on, start `synthony-eval mcp` again with "
            "the same flags."
        )
    recorded = header.oracle.suite
    location = suite or (known.path if (known := recorded.find(SUITES)) else None)
    if not location:
        raise InputError(f"{path} needs the suite {recorded.name}. Give it with --suite.")
    benchmark = load_benchmark(location)
    if benchmark.sha256 != header.oracle.sha256:
        raise _changed_error(path, "oracle")
    if header.oracle.trials_sha256 and benchmark.trials_sha256 != header.oracle.trials_sha256:
        raise _changed_error(path, "suite's set of trials")
    planned = set(header.case_ids)
    cases = [c for c in benchmark.eval_cases(header.split, header.intents) if c.id in planned]
    # An agent's own tools lie beside its file.
    source = header.agent.source if header.agent.file.own_tools else None
    if not agent and source and (found := source.find(AGENTS)):
        agent = found.path
    spec = recorded_agent(path, header, agent)
    # A model's answers were paid for, and a new version changes only the forecast of its budget.
    if spec.version != header.agent.version and not header.model:
        raise InputError(
            f"{path} was started with version {header.agent.version} of {header.agent.name}, and "
            f"this release has version {spec.version}, which answers differently. Start a new run."
        )
    plan = RunPlan(path, header, model, spec, benchmark, cases)
    for name, sha256 in header.agent.modules.items():
        if spec.modules.get(name) != sha256:
            raise _changed_error(path, f"agent's code ({name})")
    if header.prompt:
        _check_prompt(run, plan, header.prompt)
    return plan


def _check_prompt(run: Run, plan: RunPlan, prompt: Source) -> None:
    on_disk = prompt.find(PROMPTS)
    # In another folder, the built-in of the same name is not the file that this run used.
    left_behind = on_disk and on_disk.origin == "built-in" and prompt.origin != "built-in"
    if on_disk and on_disk.sha256 != prompt.sha256 and not left_behind:
        raise _changed_error(plan.path, f"prompt ({on_disk.label})")
    call = next((call for call in run.calls() if not call.reported), None)
    if call and plan.spec.version == run.header.agent.version:
        case = next(case for case in plan.cases if case.id == call.case)
        request = wait_for(plan.first_request(case, call.repeat))
        if not request or request.messages != call.request.messages[: len(request.messages)]:
            raise _changed_error(plan.path, "data that fills the prompt")


def recorded_agent(path: Path, header: Header, agent: AgentLike | None = None) -> AgentSpec:
    """Rebuild the agent from the header, which holds all of it but its Python code."""
    record, name = header.agent, header.agent.name
    code = source = None
    given = load_agent(agent) if agent and record.file.names_code else None
    if record.file.strategy == PYTHON_OBJECT:
        if not given or given.name != name:
            raise InputError(f"{path} needs the Python agent {name}: resume(..., agent=...).")
        strategy = given.strategy
    elif record.code:
        code, source = (given.code, given.source) if given else (record.code.find(AGENTS), None)
        if not code:
            raise InputError(f"{path} needs the agent {name}. Give its file with --agent.")
        if code.sha256 != record.code.sha256:
            raise _changed_error(path, f"agent ({code.label})")
        strategy = strategy_in_file(code, record.file.strategy.partition(":")[2])
    else:
        strategy = named_strategy(record.file.strategy)
        source = given.source if given and record.file.own_tools else None

    prompt, registry = header.prompt, header.registry
    text = current_prompt(prompt.text, header) if prompt else ""
    content = registry.content.model_dump_json() if registry and registry.content else None
    return assemble(
        name,
        record.file if content else record.file.model_copy(update={"registry": PUBLISHED}),
        strategy,
        source=source,
        code=code,
        prompt=Resource(prompt.name, path, "file", text) if prompt else None,
        registry=Resource("registry", Path("registry.json"), "file", content) if content else None,
    )


def _changed_error(path: Path, what: str) -> InputError:
    return InputError(
        f"The {what} has changed since {path} was started, and a run must not mix two. "
        "Put the old one back, or start a new run."
    )
