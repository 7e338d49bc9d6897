"""From an experiment to its planned runs. Every file is read and checked before any call."""

import logging
import re
import secrets
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from synthony_eval.agents.protocol import Agent
from synthony_eval.agents.spec import (
    AGENTS,
    PYTHON_OBJECT,
    AgentLike,
    AgentSpec,
    load_agent,
    with_prompt,
    with_registry,
    with_votes,
)
from synthony_eval.agents.strategies import plugin_names
from synthony_eval.benchmark.benchmark import Benchmark, EvalCase, choose_cases, load_benchmark
from synthony_eval.benchmark.cases import TableTrials, TrialResult
from synthony_eval.benchmark.stored_results import StoredTrials
from synthony_eval.benchmark.suites import SUITES, Fold, Split, Suite
from synthony_eval.errors import InputError, MissingExtraError, ProviderError, has_extra
from synthony_eval.files.documents import names_from
from synthony_eval.files.resources import read_file
from synthony_eval.llm.chat import Model, Reply, Request
from synthony_eval.llm.secrets import redact_settings
from synthony_eval.llm.settings import DEFAULT_MODEL, ModelSettings
from synthony_eval.runs.experiment import (
    DEFAULT_AGENTS,
    DEFAULT_SAMPLE,
    Experiment,
    read_experiment,
)
from synthony_eval.runs.records import (
    AgentRecord,
    Header,
    OracleRecord,
    PromptRecord,
    RegistryRecord,
    Slot,
    now,
    package_versions,
)
from synthony_eval.synthesis.oracle.cells import Size

logger = logging.getLogger(__name__)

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
    agents: Mapping[Fold, Agent]
    trials: Mapping[str, TableTrials]
    """Empty unless the agent is a pilot."""
    unrecorded_paths: Mapping[str, str]
    """What `resume` must be given again, by flag, since the run file holds no path to it."""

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
        agents = {
            fold: spec.build(
                benchmark.solved(fold.training, header.intents, trials=spec.runs_trials),
                benchmark.suite.candidates,
                _CurrentModel(),
                _CurrentTrials(),
            )
            for fold in dict.fromkeys(case.fold for case in cases)
        }
        trials = benchmark.trials if spec.runs_trials else {}
        unrecorded_paths = dict(_unrecorded_paths(header, model, spec, benchmark))
        return cls(path, header, model, cases, agents, trials, unrecorded_paths)

    @property
    def may_call_unseen(self) -> bool:
        """Whether the agent is someone's own code with no model, which may have its own client."""
        agent = self.header.agent
        is_foreign = agent.code or agent.file.strategy in (PYTHON_OBJECT, *plugin_names())
        return bool(is_foreign) and not self.model

    def pending(self, finished: Collection[Slot] = ()) -> Iterator[tuple[EvalCase, int]]:
        """Yield each unfinished case with its repeat.

        One repeat is done before the next, so a run that stops early has covered its cases evenly.
        """
        for repeat in range(self.header.repeats):
            for case in self.cases:
                if (case.id, repeat) not in finished:
                    yield case, repeat

    def trial_runner(self, case: EvalCase) -> StoredTrials:
        """Return a runner that looks up the stored trials of this case's table."""
        return StoredTrials(self.trials.get(case.table, {}))

    @contextmanager
    def agent_for(self, case: EvalCase, model: Model, trials: StoredTrials) -> Iterator[Agent]:
        """Give the agent of this case's fold. In this task, it uses this model and these trials."""
        model_token, trials_token = current_model.set(model), _current_trials.set(trials)
        try:
            yield self.agents[case.fold]
        finally:
            current_model.reset(model_token)
            _current_trials.reset(trials_token)

    async def first_request(self, case: EvalCase, repeat: int) -> Request | None:
        """Return the first request that the agent would send for a case. Nothing is sent."""
        request = None
        try:
            with self.agent_for(case, _CapturingModel(), self.trial_runner(case)) as agent:
                await agent.rank(case.case(self.header.seed, repeat))
        except* _Captured as captured:
            request = _first_captured(captured).request
        except* ProviderError:
            pass  # The agent has no answer yet, which is no mistake in it.
        except* Exception as failed:
            error = failed.exceptions[0]
            cause = error if isinstance(error, InputError) else f"{self.header.label}: {error!r}"
            raise InputError(f"{cause} (case {case.id})") from error
        return request

    async def first_requests(self, finished: Collection[Slot] = ()) -> AsyncIterator[Request]:
        """Yield the first request of each unfinished case and repeat."""
        for case, repeat in self.pending(finished):
            if request := await self.first_request(case, repeat):
                yield request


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
        return list(_plans(experiment, options, outside))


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
                versions=package_versions(),
            )
            header = header.model_copy(update={"id": f"{name}-{_slug(header.label, taken)}"})
            path = Path(experiment.runs_dir, f"{header.id}.jsonl")
            yield RunPlan.prepare(path, header, model, spec, benchmark, cases)


def _split(experiment: Experiment, suite: Suite) -> Split:
    """Return the split that was asked for, or else the smallest that has the tables named."""
    named = {*experiment.tables, *(case.rpartition("/")[0] for case in experiment.cases)}
    if named and not experiment.split:
        # With a misspelt name, all tables are searched for the one that was meant.
        return suite.split_of(named) if named <= set(suite.all_tables) else "all"
    return suite.split(experiment.split)


def _unrecorded_paths(
    header: Header, model: ModelSettings | None, spec: AgentSpec, benchmark: Benchmark
) -> Iterator[tuple[str, str]]:
    if not header.oracle.suite.find(SUITES):
        yield "--suite", str(benchmark.source.path)
    if header.agent.code and spec.code and not header.agent.code.find(AGENTS):
        yield "--agent", str((spec.source or spec.code).path)
    if model and model.name.startswith("local/") and redact_settings(model).name != model.name:
        yield "--model", model.name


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
        models = (
            each for model in experiment.models for each in experiment.variants(model, options)
        )
        return list({model.model_dump_json(): model for model in models}.values())
    if options.get("api_base"):
        raise InputError("--api-base needs a model to ask for, such as --model openai/NAME.")
    if not has_extra("local") and any(spec.takes("model") for spec in specs):
        raise InputError(f"No model is named. {_how_to_add_a_model()}")
    return experiment.variants(ModelSettings(name=DEFAULT_MODEL), options)


def _require_agent_that_takes(parameter: str, specs: Sequence[AgentSpec]) -> None:
    if not any(spec.takes(parameter) for spec in specs):
        raise InputError(
            f"None of these agents uses a {parameter}. Add one that does: --agent briefed"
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


class _Captured(BaseException):
    """Carries a request out of an agent. It is no `Exception`, which the agent might catch."""

    def __init__(self, request: Request) -> None:
        self.request = request


class _CapturingModel:
    async def complete(self, request: Request) -> Reply:
        raise _Captured(request)


def _first_captured(group: BaseExceptionGroup[_Captured]) -> _Captured:
    inner = group.exceptions[0]
    return _first_captured(inner) if isinstance(inner, BaseExceptionGroup) else inner
