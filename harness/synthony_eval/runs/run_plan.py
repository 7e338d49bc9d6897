"""From an experiment to its planned runs. Every file is read and checked before any call."""

import logging
import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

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
from synthony_eval.benchmark.suites import SUITES, Fold, Split, Suite
from synthony_eval.errors import InputError, MissingExtraError, ProviderError, has_extra
from synthony_eval.files.documents import names_from
from synthony_eval.files.resources import read_file
from synthony_eval.llm.chat import Model, Reply, Request
from synthony_eval.llm.cost import price_of, price_source
from synthony_eval.llm.secrets import redact_settings
from synthony_eval.llm.settings import ModelSettings
from synthony_eval.runs.experiment import (
    DEFAULT_AGENTS,
    DEFAULT_LLM_AGENT,
    DEFAULT_SAMPLE,
    Experiment,
    read_experiment,
)
from synthony_eval.runs.records import (
    AgentRecord,
    Header,
    OracleRecord,
    PriceRecord,
    PromptRecord,
    RaceRecord,
    RegistryRecord,
    Slot,
    now,
    package_versions,
)
from synthony_eval.synthesis.oracle.cells import Size

logger = logging.getLogger(__name__)

MAX_CASES = 1_000_000
"""For one run, repeats counted."""
MAX_RUNS = 200
"""For one experiment. Each run holds a file open, and a process may be allowed only 256."""

_OFFLINE = "offline"

current_model: ContextVar[Model] = ContextVar("current_model")
"""The model of the case that this task is asking."""
_current_trials: ContextVar[StoredTrials] = ContextVar("current_trials")


@dataclass(frozen=True)
class RunPlan:
    """One run that is ready to start, with an agent built and fitted for each fold."""

    path: Path
    header: Header
    model: ModelSettings | None
    """As the user gave it. The header's copy has its secrets taken out."""
    cases: Sequence[EvalCase]
    spec: AgentSpec
    benchmark: Benchmark
    concurrency: int
    """How many cases are asked at once."""
    _agents: dict[Fold, Agent] = field(default_factory=dict)

    @classmethod
    def prepare(
        cls,
        path: Path,
        header: Header,
        model: ModelSettings | None,
        spec: AgentSpec,
        benchmark: Benchmark,
        cases: Sequence[EvalCase],
    ) -> Self:
        """Build the agent for each fold of these cases, and return the plan."""
        if (size := len(cases) * header.repeats) > MAX_CASES:
            raise InputError(
                f"This run has {size:,} cases with its repeats, and the limit is {MAX_CASES:,}. "
                "Lower --repeats, or take a --sample."
            )
        plan = cls(path, header, model, cases, spec, benchmark, model.concurrency if model else 1)
        # A host gives up on an MCP server that is slow to start, so its other folds wait.
        for case in cases[:1] if header.outside else cases:
            plan.agent(case.fold)
        return plan

    def with_concurrency(self, concurrency: int | None) -> Self:
        return replace(self, concurrency=concurrency or self.concurrency)

    def with_spec(self, spec: AgentSpec) -> Self:
        return replace(self, spec=spec, _agents={})

    def agent(self, fold: Fold) -> Agent:
        """Return the agent that was fitted on this fold's training tables."""
        if fold not in self._agents:
            benchmark, spec = self.benchmark, self.spec
            training = benchmark.solved(fold.training, self.header.intents, trials=spec.runs_trials)
            self._agents[fold] = spec.build(
                training, benchmark.suite.candidates, _CurrentModel(), _CurrentTrials()
            )
        return self._agents[fold]

    @property
    def price(self) -> PriceRecord | None:
        return _price_record(self.model)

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

    def unrecorded_paths(self) -> Iterator[tuple[str, str]]:
        """Yield each flag and path that `resume` needs, since the run file holds no path to it."""
        header, model, spec = self.header, self.model, self.spec
        if not header.oracle.suite.find(SUITES):
            yield "--suite", str(self.benchmark.source.path)
        agent = header.agent
        recorded = agent.code or (agent.source if agent.file.own_tools else None)
        if recorded and (file := spec.source or spec.code) and not recorded.find(AGENTS):
            yield "--agent", str(file.path)
        if model and model.name.startswith("local/") and redact_settings(model).name != model.name:
            yield "--model", model.name

    def pending(self, finished: Collection[Slot] = ()) -> Iterator[tuple[EvalCase, int]]:
        """Yield each unfinished case with its repeat, one repeat after another."""
        for repeat in range(self.header.repeats):
            for case in self.cases:
                if (case.id, repeat) not in finished:
                    yield case, repeat

    def trial_runner(self, case: EvalCase) -> StoredTrials:
        """Return a runner that looks up the stored trials of this case's table."""
        return StoredTrials(self.benchmark.trials[case.table] if self.spec.runs_trials else {})

    @contextmanager
    def agent_for(self, case: EvalCase, model: Model, trials: StoredTrials) -> Iterator[Agent]:
        """Give the agent of this case's fold. In this task, it uses this model and these trials."""
        model_token, trials_token = current_model.set(model), _current_trials.set(trials)
        try:
            yield self.agent(case.fold)
        finally:
            current_model.reset(model_token)
            _current_trials.reset(trials_token)

    async def first_request(self, case: EvalCase, repeat: int) -> Request | None:
        """Return the first request that the agent would send for a case. Nothing is sent."""
        model = _FirstRequest()
        try:
            with self.agent_for(case, model, self.trial_runner(case)) as agent:
                await agent.rank(case.case(self.header.seed, repeat))
        except* _Stop:
            pass
        except* ProviderError:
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

    def with_siblings(header: Header) -> Header:
        return header.model_copy(update={"race": races.get(header.id), "paid_runs": paid})

    return [replace(plan, header=with_siblings(plan.header)) for plan in plans]


def _plans(
    experiment: Experiment, options: Mapping[str, Any], outside: AgentSpec | None
) -> Iterator[RunPlan]:
    benchmark = load_benchmark(experiment.suite)
    split = _split(experiment, benchmark.suite)
    intents = benchmark.intents(experiment.intents)
    sample = experiment.sample or (None if experiment.chooses_cases else DEFAULT_SAMPLE)
    cases = choose_cases(
        benchmark.eval_cases(split, intents),
        sample=sample,
        seed=experiment.seed,
        case_ids=experiment.cases,
        tables=experiment.tables,
    )
    if experiment.sample and experiment.sample > len(cases):
        logger.warning("The sample is all of the %d cases that there are.", len(cases))

    specs = [outside] if outside else _agent_specs(experiment, bool(benchmark.suite.trials))
    models = [None] if outside else _models(experiment, options, specs)
    if (size := sum(len(models) if spec.takes("model") else 1 for spec in specs)) > MAX_RUNS:
        raise InputError(f"These are {size:,} runs, and the limit is {MAX_RUNS}. Split them up.")
    created = now()
    name = f"{re.sub('[-:]', '', created[:19]).replace('T', '-')}-{secrets.token_hex(2)}"
    taken: Counter[str] = Counter()
    for spec in specs:
        for model in models if spec.takes("model") else [None]:
            header = Header(
                id=name,
                experiment=name,
                created=created,
                tag=experiment.tag,
                note=experiment.note,
                agent=AgentRecord.of(spec),
                outside=outside is not None,
                prompt=PromptRecord.of_agent(spec),
                model=redact_settings(model) if model else None,
                price=_price_record(model),
                registry=RegistryRecord.of_agent(spec),
                oracle=OracleRecord.of(benchmark, spec),
                split=split,
                intents=intents,
                only_cases=experiment.cases,
                only_tables=experiment.tables,
                sample=sample,
                case_ids=tuple(case.id for case in cases),
                repeats=experiment.repeats,
                seed=experiment.seed,
                max_cost=experiment.max_cost,
                cache=experiment.cache,
                cache_days=experiment.cache_days,
                versions=package_versions(),
            )
            header = header.model_copy(update={"id": f"{name}-{_slug(header.label, taken)}"})
            path = Path(experiment.runs_dir, f"{header.id}.jsonl")
            plan = RunPlan.prepare(path, header, model, spec, benchmark, cases)
            yield plan.with_concurrency(experiment.concurrency)


def _split(experiment: Experiment, suite: Suite) -> Split:
    """Return the split that was asked for, or else the smallest that has the tables named."""
    named = {*experiment.tables, *(case.rpartition("/")[0] for case in experiment.cases)}
    if named and not experiment.split:
        # With a misspelt name, all tables are searched for the one that was meant.
        return suite.split_of(named) if named <= set(suite.all_tables) else "all"
    return suite.split(experiment.split)


def _price_record(model: ModelSettings | None) -> PriceRecord | None:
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
    specs = list(_load_agents(experiment.agents or _default_agents(experiment), has_trials))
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


def _default_agents(experiment: Experiment) -> Sequence[str]:
    if experiment.models or experiment.prompts or has_extra("local"):
        return DEFAULT_AGENTS
    logger.warning("Evaluating the offline agents only. %s", _how_to_add_a_model())
    return [_OFFLINE]


def _load_agents(agents: Sequence[AgentLike], has_trials: bool) -> Iterator[AgentSpec]:
    """Load each agent once. `offline` stands for all in YAML that need no model."""
    names = [agent for agent in agents if isinstance(agent, str)]
    seen = set()
    for agent in agents:
        if agent == _OFFLINE:
            # Python files are run only when they are asked for by name.
            files = [name for name in AGENTS.names() if AGENTS.find(name).path.suffix != ".py"]
            for spec in (load_agent(name) for name in files if name not in names):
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
        raise InputError(f"No model is named. {_how_to_add_a_model()}")
    return experiment.model_variants(options)


def _require_agent_that_takes(parameter: str, specs: Sequence[AgentSpec]) -> None:
    if not any(s.reads_registry if parameter == "registry" else s.takes(parameter) for s in specs):
        example = "synthony" if parameter == "registry" else DEFAULT_LLM_AGENT
        raise InputError(
            f"None of these agents uses a {parameter}. Add one that does: --agent {example}"
        )


def _how_to_add_a_model() -> str:
    missing = MissingExtraError("The embedded model", "local")
    return f"Name a model with --model, such as --model openai/NAME. {missing}"


def _slug(label: str, taken: Counter[str]) -> str:
    """Return a label as part of a file's name, numbered if `taken` has counted it before."""
    short = "-".join(part.rpartition("/")[2] for part in label.split(" · "))
    slug = re.sub(r"[^a-z0-9.]+", "-", short.lower()).strip("-")[:100]
    taken[slug] += 1
    return slug if taken[slug] == 1 else f"{slug}_{taken[slug]}"


class _CurrentModel:
    """Passes each call to the current case's model, so that it is logged under that case."""

    async def complete(self, request: Request) -> Reply:
        return await current_model.get().complete(request)


class _CurrentTrials:
    """Passes each trial to the current case's runner, so that no other table can be reached."""

    async def run(self, synthesizer: str, size: Size) -> TrialResult:
        return await _current_trials.get().run(synthesizer, size)


class _Stop(BaseException):
    """Ends an agent's work on a case. It is no `Exception`, which the agent might catch."""


class _FirstRequest:
    """A model that keeps the first request, and stops the agent there."""

    request: Request | None = None

    async def complete(self, request: Request) -> Reply:
        self.request = self.request or request
        raise _Stop
