"""Going on with a stopped run, from what its own file says."""

import glob
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Unpack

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
from synthony_eval.files.documents import validate
from synthony_eval.files.jsonl import JsonlWriter, read_lines
from synthony_eval.files.resources import Resource, ResourceFolder
from synthony_eval.llm.chat import ModelSettings
from synthony_eval.llm.cost import Budget, cost_of, price_of, worst_cost
from synthony_eval.llm.secrets import redact_settings
from synthony_eval.runs.experiment import (
    Experiment,
    ModelOptions,
    check_model_options,
    configure,
    listed,
)
from synthony_eval.runs.records import Call, Charge, Header, Source
from synthony_eval.runs.run import execute, wait_for
from synthony_eval.runs.run_file import Results, Run, read_body, read_run, read_runs
from synthony_eval.runs.run_log import RunLog
from synthony_eval.runs.run_plan import RunPlan

# MERGED What a stopped experiment has already spent of its cost limit.


def most_spent(path: Path, model: ModelSettings | None) -> float:
    """By one run. A call whose cost is not known counts at its worst, never as free."""
    if not model:
        return 0.0
    price, total = price_of(model), 0.0
    for line in read_body(path):
        if isinstance(line, Charge):
            total += line.cost if line.cost is not None else line.at_most or 0.0
        elif isinstance(line, Call) and line.reply.cost is not None:
            total += line.reply.cost
        elif isinstance(line, Call):
            if not price:
                raise InputError(
                    f"The calls in {path} have no known cost, so --max-cost cannot hold. Resume "
                    "that run too, with --price."
                )
            known = cost_of(line.reply.usage, price)
            total += worst_cost(line.request, model.max_tokens, price) if known is None else known
    return total


_CHANGES_ANSWERS = {"name", "temperature", "reasoning_effort", "params", "structured_output"}


def resume(
    runs: str | Path | Run | Iterable[str | Path | Run],
    *,
    max_cost: float | None = None,
    agent: AgentLike | None = None,
    suite: str | Path | None = None,
    model: str | None = None,
    progress: bool = True,
    **options: Unpack[ModelOptions],
) -> Results:
    """Ask the cases that these runs have not finished. No call that returned is made again.

    `max_cost` replaces the experiment's limit, and counts what it has already spent. `agent`,
    `suite` and `model` say where to find what a run file cannot hold: a Python object, or a path
    outside the working directory. The options are model settings, such as `api_base`.
    """
    check_model_options(options)
    if max_cost is not None:
        max_cost = validate({"max_cost": max_cost}, Experiment, "The options").max_cost
    given = read_runs(one.path if isinstance(one, Run) else one for one in listed(runs))
    experiments: dict[str, list[RunPlan]] = defaultdict(list)
    unfinished = [run for run in given if not run.summary.complete]
    for run in unfinished:
        stored = run.in_force.model
        settings = stored and _model(run.path, stored, model, options)
        experiments[run.header.experiment].append(_job(run, settings, agent, suite))

    with ExitStack() as files:
        logs = []
        for experiment, jobs in experiments.items():
            budget = Budget(_limit(experiment, unfinished) if max_cost is None else max_cost)
            logs += [files.enter_context(RunLog(job, budget)) for job in jobs]
            if budget.limit is not None:
                budget.spent = _spent(jobs, files)
        resumed = {run.path: run for run in execute(logs, progress=progress)}
    return Results([resumed.get(run.path, run) for run in given])


def _limit(experiment: str, runs: Sequence[Run]) -> float | None:
    lines = (run.in_force for run in runs if run.header.experiment == experiment)
    return max(lines, key=lambda line: line.created).max_cost


def _spent(jobs: Sequence[RunPlan], files: ExitStack) -> float:
    """By these runs and the rest of their experiment, which is held so that it spends no more."""
    models = {job.path.resolve(): job.model for job in jobs}
    for job in jobs:
        for path in job.path.parent.glob(f"{glob.escape(job.header.experiment)}-*.jsonl"):
            if path.resolve() not in models and any(read_lines(path)):
                files.enter_context(JsonlWriter(path))
                models[path.resolve()] = read_run(path).in_force.model
    return sum(most_spent(path, model) for path, model in models.items())


def _model(
    path: Path, stored: ModelSettings, name: str | None, options: ModelOptions
) -> ModelSettings:
    settings = configure(stored.model_copy(update={"name": name or stored.name}), options)
    now = redact_settings(settings)
    for key in sorted(_CHANGES_ANSWERS):
        if getattr(now, key) != getattr(stored, key):
            raise InputError(
                f"{path} was started with the model's {key} {getattr(stored, key)!r}, and another "
                "would mix two models in one run. Start a new run."
            )
    return settings


def _job(
    run: Run, model: ModelSettings | None, agent: AgentLike | None, suite: str | Path | None
) -> RunPlan:
    path, header = run.path, run.header
    found = suite or (known.path if (known := _find(SUITES, header.oracle.suite)) else None)
    if not found:
        raise InputError(
            f"{path} needs the suite {header.oracle.suite.name}. Give it with --suite."
        )
    benchmark = load_benchmark(found)
    if benchmark.sha256 != header.oracle.sha256:
        raise _changed(path, "oracle")
    if header.oracle.trials_sha256 and benchmark.trials_sha256 != header.oracle.trials_sha256:
        raise _changed(path, "suite's set of trials")
    problems = benchmark.problems(header.split, header.intents)
    job = RunPlan.prepare(path, header, model, _blueprint(path, header, agent), benchmark, problems)
    if header.prompt:
        _check_prompt(job, header.prompt)
    return job


def _check_prompt(job: RunPlan, prompt: Source) -> None:
    on_disk = _find(PROMPTS, prompt)
    # In another folder, the built-in of the same name is not the file that this run used.
    left_behind = on_disk and on_disk.origin == "built-in" and prompt.origin != "built-in"
    if on_disk and on_disk.sha256 != prompt.sha256 and not left_behind:
        raise _changed(job.path, f"prompt ({on_disk.label})")
    if call := next((line for line in read_body(job.path) if isinstance(line, Call)), None):
        problem = next(problem for problem in job.problems if problem.id == call.case)
        request = wait_for(job.first_request(problem, call.repeat))
        if not request or request.messages != call.request.messages[: len(request.messages)]:
            raise _changed(job.path, "data that fills the prompt")


def _blueprint(path: Path, header: Header, agent: AgentLike | None) -> AgentSpec:
    """The settings, the prompt and the registry come from the run file. Only code cannot."""
    record = header.agent
    code = None
    if record.file.strategy == PYTHON_OBJECT:
        given = load_agent(agent) if agent else None
        if not given or given.name != record.name:
            raise InputError(
                f"{path} needs the Python agent {record.name}: resume(..., agent=...)."
            )
        strategy = given.strategy
    elif record.code:
        code = load_agent(agent).code if agent else _find(AGENTS, record.code)
        if not code:
            raise InputError(f"{path} needs the agent {record.name}. Give its file with --agent.")
        if code.sha256 != record.code.sha256:
            raise _changed(path, f"agent ({code.label})")
        strategy = strategy_in_file(code, record.file.strategy.partition(":")[2])
    else:
        strategy = named_strategy(record.file.strategy)

    prompt, registry = header.prompt, header.registry
    content = registry.content.model_dump_json() if registry and registry.content else None
    return assemble(
        record.name,
        record.file if content else record.file.model_copy(update={"registry": PUBLISHED}),
        strategy,
        code=code,
        prompt=Resource(prompt.name, path, "file", prompt.text) if prompt else None,
        registry=Resource("registry", Path("registry.json"), "file", content) if content else None,
    )


def _find(shelf: ResourceFolder, source: Source) -> Resource | None:
    name = source.path if source.origin == "file" else source.name
    try:
        return shelf.find(name) if name else None
    except InputError:
        return None


def _changed(path: Path, what: str) -> InputError:
    return InputError(
        f"The {what} has changed since {path} was started, and a run must not mix two. "
        "Put the old one back, or start a new run."
    )
