"""From an experiment to its planned runs. Every file is read and checked before any call."""

import logging
import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from synthony_eval.agents.protocol import Agent
from synthony_eval.agents.spec import (
    AGENTS,
    AgentLike,
    AgentSpec,
    load_agent,
    with_prompt,
    with_registry,
    with_votes,
)
from synthony_eval.benchmark.benchmark import Benchmark, EvalCase, choose_cases, load_benchmark
from synthony_eval.benchmark.cases import TrialResult
from synthony_eval.benchmark.stored_results import StoredTrials
from synthony_eval.benchmark.suites import Fold, Split, Suite
from synthony_eval.errors import InputError, MissingExtraError, ProviderError, has_extra
from synthony_eval.files.documents import names_from
from synthony_eval.files.resources import read_file
from synthony_eval.llm.chat import Model, Reply, Request
from synthony_eval.llm.cost import price_of, price_source
from synthony_eval.llm.secrets import redact_settings
from synthony_eval.llm.settings import ModelSettings
from synthony_eval.runs.experiment import DEFAULT_AGENTS, Experiment, read_experiment
from synthony_eval.runs.records import Header, PriceRecord, RaceRecord, now, run_facts
from synthony_eval.synthesis.oracle.cells import Size

logger = logging.getLogger(__name__)

MAX_CASES = 1_000_000
"""For one run, repeats counted."""
MAX_RUNS = 200
"""For one experiment. Each run holds a file open, and a process may be allowed only 256."""

_OFFLINE = "offline"
_NO_EXTRA = MissingExtraError("The embedded model", "local")
_HOW_TO_ADD_A_MODEL = f"Name a model with --model, such as --model openai/NAME. {_NO_EXTRA}"
_OPTIONS_IN_HEADER = {"tag", "note", "repeats", "seed", "max_cost", "cache", "cache_days"}

_current_case: ContextVar[tuple[Model, StoredTrials]] = ContextVar("current_case")
"""The model and the trials of the case that this task is asking."""


@dataclass
class RunPlan:
    """One run that is ready to start. Making it builds and fits an agent for each fold."""

    path: Path
    header: Header
    model: ModelSettings | None
    """As the user gave it. The header's copy has its secrets taken out."""
    spec: AgentSpec
    benchmark: Benchmark
    cases: Sequence[EvalCase]
    concurrency: int | None = None
    """How many cases are asked at once, if the user set that."""
    _agents: dict[Fold, Agent] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if (size := len(self.cases) * self.header.repeats) > MAX_CASES:
            raise InputError(
                f"This run has {size:,} cases with its repeats, and the limit is {MAX_CASES:,}. "
                "Lower --repeats, or take a --sample."
            )
        # A host gives up on an MCP server that is slow to start, so its other folds wait.
        for case in self.cases[:1] if self.header.outside else self.cases:
            self.agent(case.fold)

    def agent(self, fold: Fold) -> Agent:
        """Return the agent that was fitted on this fold's training tables."""
        if fold not in self._agents:
            benchmark, spec, current = self.benchmark, self.spec, _CurrentCase()
            training = benchmark.solved(fold.training, self.header.intents, trials=spec.runs_trials)
            self._agents[fold] = spec.build(training, benchmark.suite.candidates, current, current)
        return self._agents[fold]

    @property
    def is_paid(self) -> bool:
        """Whether the run's calls may cost money."""
        if not self.model:
            return self.header.may_call_unseen
        return not (price := price_of(self.model)) or bool(price.input or price.output)

    @property
    def cache_days(self) -> float | None:
        """The greatest age of a cached reply. With 0, every reply is asked for and replaced."""
        return self.header.cache_days if self.header.cache else 0

    def trial_runner(self, case: EvalCase) -> StoredTrials:
        """Return a runner that looks up the stored trials of this case's table."""
        return StoredTrials(self.benchmark.trials[case.table] if self.spec.runs_trials else {})

    @contextmanager
    def agent_for(self, case: EvalCase, model: Model, trials: StoredTrials) -> Iterator[Agent]:
        """Give the agent of this case's fold. In this task, it uses this model and these trials."""
        token = _current_case.set((SampledModel(model), trials))
        try:
            yield self.agent(case.fold)
        finally:
            _current_case.reset(token)

    async def first_request(self, case: EvalCase, repeat: int) -> Request | None:
        """Return the first request that the agent would send for a case. Nothing is sent."""
        model = _FirstRequest()
        try:
            with self.agent_for(case, model, self.trial_runner(case)) as agent:
                await agent.rank(case.case(self.header.seed, repeat))
        except* (_Stop, ProviderError):
            pass  # The agent has no answer yet, which is no mistake in it.
        except* Exception as failed:
            error = failed.exceptions[0]
            cause = error if isinstance(error, InputError) else f"{self.header.label}: {error!r}"
            raise InputError(f"{cause} (case {case.id})") from error
        return model.request


def plan_runs(
    file: str | Path | None, options: Mapping[str, Any], *, outside: AgentSpec | None = None
) -> list[RunPlan]:
    """Return a plan for each agent, prompt and model of an experiment. Nothing is written.

    Args:
        file: The experiment's YAML file, if it has one.
        options: The options of `run`, which replace the file's values.
        outside: An agent that answers through the MCP server. It is then the only one planned.

    Raises:
        InputError: A file, name or option cannot be used.
    """
    experiment = read_experiment(file, options)
    with names_from(read_file(file) if file else None):
        plans = list(_plans(experiment, options, outside))
    races = _races(plans) if experiment.race else {}
    paid = tuple(plan.header.id for plan in plans if plan.is_paid and not outside)
    for plan in plans:
        siblings = {"race": races.get(plan.header.id), "paid_runs": paid}
        plan.header = plan.header.model_copy(update=siblings)
    return plans


def _plans(
    experiment: Experiment, options: Mapping[str, Any], outside: AgentSpec | None
) -> Iterator[RunPlan]:
    benchmark = load_benchmark(experiment.suite)
    split = _split(experiment, benchmark.suite)
    intents = benchmark.intents(experiment.intents)
    sample, seed = experiment.sample_size, experiment.seed
    pool = benchmark.eval_cases(split, intents)
    cases = choose_cases(
        pool, sample=sample, seed=seed, case_ids=experiment.cases, tables=experiment.tables
    )
    if experiment.sample and experiment.sample > len(cases):
        logger.warning("The sample is all of the %d cases that there are.", len(cases))

    specs = [outside] if outside else _agent_specs(experiment, bool(benchmark.suite.trials))
    models = [None] if outside else _models(experiment, options, specs)
    runs = [(spec, m) for spec in specs for m in (models if spec.takes("model") else [None])]
    if (size := len(runs)) > MAX_RUNS:
        raise InputError(f"These are {size:,} runs, and the limit is {MAX_RUNS}. Split them up.")
    created, taken = now(), Counter[str]()
    name = f"{re.sub('[-:]', '', created[:19]).replace('T', '-')}-{secrets.token_hex(2)}"
    for spec, model in runs:
        header = Header(
            id=name,
            experiment=name,
            created=created,
            outside=outside is not None,
            model=redact_settings(model) if model else None,
            price=price_record(model),
            split=split,
            intents=intents,
            only_cases=experiment.cases,
            only_tables=experiment.tables,
            sample=sample,
            case_ids=tuple(case.id for case in cases),
            **experiment.model_dump(include=_OPTIONS_IN_HEADER),
            **run_facts(spec, benchmark),
        )
        header = header.model_copy(update={"id": f"{name}-{_slug(header.label, taken)}"})
        path = Path(experiment.runs_dir, f"{header.id}.jsonl")
        yield RunPlan(path, header, model, spec, benchmark, cases, experiment.concurrency)


def _split(experiment: Experiment, suite: Suite) -> Split:
    """Return the split that was asked for, or else the smallest that has the tables named."""
    named = {*experiment.tables, *(case.rpartition("/")[0] for case in experiment.cases)}
    if named and not experiment.split:
        # With a misspelt name, all tables are searched for the one that was meant.
        return suite.split_of(named) if named <= set(suite.all_tables) else "all"
    return suite.split(experiment.split)


def price_record(model: ModelSettings | None) -> PriceRecord | None:
    """Return today's price of a model with its source, if the price is known."""
    if model and (price := price_of(model)):
        return PriceRecord(**dict(price), source=str(price_source(model)))
    return None


def _races(plans: Sequence[RunPlan]) -> dict[str, RaceRecord]:
    """Return the race of each run with a model, by the run's id. Each track has its own race."""
    entrants = defaultdict(list)
    for plan in plans:
        if plan.model:
            entrants[plan.header.agent.track].append(plan.header.id)
    races = [RaceRecord(runs=tuple(ids)) for ids in entrants.values() if len(ids) > 1]
    if not races:
        raise InputError("--race needs two runs with a model on one track. Name several models.")
    return {run: race for race in races for run in race.runs}


def _agent_specs(experiment: Experiment, has_trials: bool) -> list[AgentSpec]:
    """Load the experiment's agents, once for each of its prompts, and with its registry."""
    agents = experiment.agents or DEFAULT_AGENTS
    if not (experiment.agents or experiment.models or experiment.prompts or has_extra("local")):
        logger.warning("Evaluating the offline agents only. %s", _HOW_TO_ADD_A_MODEL)
        agents = (_OFFLINE,)
    specs = list(_load_agents(agents, has_trials))
    if prompts := experiment.prompts:
        _require_agent_that_takes("prompt", specs)
        specs = [variant for spec in specs for variant in _with_each_prompt(spec, prompts)]
    if registry := experiment.registry:
        _require_agent_that_takes("registry", specs)
        specs = [with_registry(spec, registry) for spec in specs]
    if votes := experiment.votes:
        specs = [with_votes(spec, votes) for spec in specs]
    return specs


def _with_each_prompt(spec: AgentSpec, prompts: Sequence[str]) -> Iterator[AgentSpec]:
    if not spec.prompt:
        yield spec
        return
    for prompt in prompts:
        variant = with_prompt(spec, prompt)
        assert variant.prompt
        for lost in sorted((spec.prompt.inputs - variant.prompt.inputs) & {"engine", "examples"}):
            logger.warning("%s does not use `%s`, so %s goes without it.", prompt, lost, spec.name)
        yield variant


def _load_agents(agents: Sequence[AgentLike], has_trials: bool) -> Iterator[AgentSpec]:
    """Load each agent once. `offline` stands for all in YAML that need no model."""
    seen = set()
    for agent in agents:
        if agent == _OFFLINE:
            # Python files are run only when they are asked for by name.
            files = [name for name in AGENTS.names() if AGENTS.find(name).path.suffix != ".py"]
            for spec in (load_agent(name) for name in files if name not in agents):
                if not spec.takes("model") and (has_trials or not spec.runs_trials):
                    yield spec
        elif not isinstance(agent, str) or agent not in seen:
            seen.add(str(agent))
            yield load_agent(agent)


def _models(
    experiment: Experiment, options: Mapping[str, Any], specs: Sequence[AgentSpec]
) -> Sequence[ModelSettings | None]:
    """Return the experiment's distinct models with the options applied, or the embedded one."""
    if experiment.models:
        _require_agent_that_takes("model", specs)
    elif options.get("api_base"):
        raise InputError("--api-base needs a model to ask for, such as --model openai/NAME.")
    elif not has_extra("local") and any(spec.takes("model") for spec in specs):
        raise InputError(f"No model is named. {_HOW_TO_ADD_A_MODEL}")
    return experiment.model_variants(options)


def _require_agent_that_takes(parameter: str, specs: Sequence[AgentSpec]) -> None:
    if not any(s.reads_registry if parameter == "registry" else s.takes(parameter) for s in specs):
        example = "synthony" if parameter == "registry" else DEFAULT_AGENTS[0]
        raise InputError(
            f"None of these agents uses a {parameter}. Add one that does: --agent {example}"
        )


def _slug(label: str, taken: Counter[str]) -> str:
    """Return a label as part of a file's name, numbered if `taken` has counted it before."""
    short = "-".join(part.rpartition("/")[2] for part in label.split(" · "))
    slug = re.sub(r"[^a-z0-9.]+", "-", short.lower()).strip("-")[:100]
    taken[slug] += 1
    return slug if taken[slug] == 1 else f"{slug}_{taken[slug]}"


@dataclass
class SampledModel:
    """Numbers the identical requests of one case, so that each is a sample of its own."""

    model: Model
    _asked: list[Request] = field(default_factory=list)

    async def complete(self, request: Request) -> Reply:
        earlier = self._asked.count(request)
        self._asked.append(request)
        numbered = request.model_copy(update={"sample": earlier}) if earlier else request
        return await self.model.complete(numbered)


class _CurrentCase:
    """Passes on a call or trial, so that it is logged under its case and reaches no other table."""

    async def complete(self, request: Request) -> Reply:
        return await _current_case.get()[0].complete(request)

    async def run(self, synthesizer: str, size: Size) -> TrialResult:
        return await _current_case.get()[1].run(synthesizer, size)


class _Stop(BaseException):
    """Ends an agent's work on a case. It is no `Exception`, which the agent might catch."""


class _FirstRequest:
    """A model that keeps the first request, and stops the agent there."""

    request: Request | None = None

    async def complete(self, request: Request) -> Reply:
        self.request = self.request or request
        raise _Stop
