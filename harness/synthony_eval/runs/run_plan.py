"""From an experiment to its jobs. Every file is read and checked here, before anything is spent."""

import platform
import re
import secrets
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Self

from synthony_eval.agents.protocol import Agent, Answer
from synthony_eval.agents.spec import (
    AGENTS,
    AgentLike,
    AgentSpec,
    load_agent,
    with_prompt,
    with_registry,
)
from synthony_eval.benchmark.benchmark import Benchmark, EvalCase, load_benchmark
from synthony_eval.benchmark.cases import Case, TableTrials, TrialResult
from synthony_eval.benchmark.registry import CALIBRATED
from synthony_eval.benchmark.stored_results import StoredTrials
from synthony_eval.benchmark.suites import Fold
from synthony_eval.errors import InputError, MissingExtraError, has_extra
from synthony_eval.llm.chat import DEFAULT_MODEL, KEY_LIKE, Model, ModelSettings, Reply, Request
from synthony_eval.llm.secrets import HIDDEN, redact_settings
from synthony_eval.oracle.cells import Size
from synthony_eval.render.console import say
from synthony_eval.runs.experiment import Experiment, Options, configure
from synthony_eval.runs.records import (
    AgentRecord,
    Header,
    OracleRecord,
    PromptRecord,
    RegistryRecord,
    Slot,
    Source,
)

# MERGED A run's first line: all that decides its results, with no secret and no path of the
# MERGED machine.

_FOLDERS = re.compile(r"""(?<![^\s'"(\[=,])(?:[A-Za-z]:)?(?:[/\\][^\s'"/\\]+)+[/\\](?=[^\s'"])""")
_PACKAGES = (
    "synthony-eval",
    "jinja2",
    "litellm",
    "optuna",
    "pydantic",
    "scikit-learn",
    "torch",
    "transformers",
)


def agent_record(blueprint: AgentSpec) -> AgentRecord:
    file = blueprint.file
    names = {
        "strategy": Path(file.strategy).name,
        "prompt": blueprint.prompt.source.name if blueprint.prompt else None,
        "registry": CALIBRATED if file.registry == CALIBRATED else blueprint.registry_source.name,
    }
    return AgentRecord(
        name=blueprint.name,
        track=blueprint.track,
        file=file.model_copy(update=names),
        source=Source.of(blueprint.source) if blueprint.source else None,
        code=Source.of(blueprint.code) if blueprint.code else None,
    )


def prompt_record(blueprint: AgentSpec) -> PromptRecord | None:
    if not blueprint.prompt:
        return None
    source = blueprint.prompt.source
    return PromptRecord(**dict(Source.of(source)), text=source.text)


def registry_record(blueprint: AgentSpec) -> RegistryRecord:
    return RegistryRecord(
        **dict(Source.of(blueprint.registry_source)),
        content=blueprint.registry if blueprint.reads_registry else None,
        replaces=blueprint.replaced_registry,
    )


def oracle_record(benchmark: Benchmark, blueprint: AgentSpec) -> OracleRecord:
    return OracleRecord(
        suite=Source.of(benchmark.source),
        measurements=tuple(map(Source.of, benchmark.measurement_files)),
        sha256=benchmark.sha256,
        trials_sha256=benchmark.trials_sha256 if blueprint.runs_trials else None,
    )


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@cache
def package_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions


def storable(message: str) -> str:
    """An error's text with nothing like a key, and each absolute path cut to its last part."""
    return KEY_LIKE.sub(HIDDEN, _FOLDERS.sub("", message))


# MERGED A job: one run, ready to start, with its agents built and fitted.

case_model: ContextVar[Model] = ContextVar("case_model")
_case_trials: ContextVar[StoredTrials] = ContextVar("case_trials")


class _CaseModel:
    """An agent keeps one model for all its cases, but each call must be logged under its own."""

    async def complete(self, request: Request) -> Reply:
        return await case_model.get().complete(request)


class _CaseTrials:
    """Likewise, so that an agent can reach no table's trials but those of the case in hand."""

    async def run(self, synthesizer: str, size: Size) -> TrialResult:
        return await _case_trials.get().run(synthesizer, size)


class _Captured(BaseException):
    """Not an `Exception`, so that an agent's own error handling lets it through."""

    def __init__(self, request: Request) -> None:
        self.request = request


class _CapturingModel:
    async def complete(self, request: Request) -> Reply:
        raise _Captured(request)


@dataclass(frozen=True)
class RunPlan:
    path: Path
    header: Header
    model: ModelSettings | None
    """As the user gave it. The header's copy has its secrets taken out."""
    problems: Sequence[EvalCase]
    agents: Mapping[Fold, Agent]
    trials: Mapping[str, TableTrials]
    """Empty unless the agent is a pilot."""

    @classmethod
    def prepare(
        cls,
        path: Path,
        header: Header,
        model: ModelSettings | None,
        blueprint: AgentSpec,
        benchmark: Benchmark,
        problems: Sequence[EvalCase],
    ) -> Self:
        agents = {
            fold: blueprint.build(
                benchmark.solved(fold.training, header.intents, trials=blueprint.runs_trials),
                benchmark.suite.candidates,
                _CaseModel(),
                _CaseTrials(),
            )
            for fold in dict.fromkeys(problem.fold for problem in problems)
        }
        trials = benchmark.trials if blueprint.runs_trials else {}
        return cls(path, header, model, problems, agents, trials)

    def pending(self, finished: Collection[Slot] = ()) -> Iterator[tuple[EvalCase, int]]:
        """Repeat by repeat, so that a run which stops early has covered the cases evenly."""
        for repeat in range(self.header.repeats):
            for problem in self.problems:
                if (problem.id, repeat) not in finished:
                    yield problem, repeat

    def trial_runner(self, problem: EvalCase) -> StoredTrials:
        return StoredTrials(self.trials.get(problem.table, {}))

    async def ask(
        self, problem: EvalCase, case: Case, model: Model, trials: StoredTrials
    ) -> Answer:
        model_token, trials_token = case_model.set(model), _case_trials.set(trials)
        try:
            return await self.agents[problem.fold].rank(case)
        finally:
            case_model.reset(model_token)
            _case_trials.reset(trials_token)

    async def first_request(self, problem: EvalCase, repeat: int) -> Request | None:
        """What the agent would send first. Nothing is sent."""
        request, case = None, problem.case(self.header.seed, repeat)
        try:
            await self.ask(problem, case, _CapturingModel(), self.trial_runner(problem))
        except* _Captured as captured:
            request = _first(captured).request
        except* Exception as failed:
            error = failed.exceptions[0]
            cause = error if isinstance(error, InputError) else f"{self.header.label}: {error!r}"
            raise InputError(f"{cause} (case {problem.id})") from error
        return request

    async def first_requests(self, finished: Collection[Slot] = ()) -> AsyncIterator[Request]:
        for problem, repeat in self.pending(finished):
            if request := await self.first_request(problem, repeat):
                yield request


def _first(group: BaseExceptionGroup[_Captured]) -> _Captured:
    inner = group.exceptions[0]
    return _first(inner) if isinstance(inner, BaseExceptionGroup) else inner


OFFLINE = "offline"
_DEFAULT_AGENTS = ("zero-shot", "random", "best-fixed")


def plan(experiment: Experiment, options: Options) -> list[RunPlan]:
    benchmark = load_benchmark(experiment.suite)
    split = benchmark.suite.split(experiment.split)
    intents = benchmark.intents(experiment.intents)
    problems = benchmark.problems(split, intents)

    blueprints = _blueprints(experiment, has_trials=bool(benchmark.suite.trials))
    models = _models(experiment, options, blueprints)
    created = now()
    name = f"{re.sub('[-:]', '', created[:19]).replace('T', '-')}-{secrets.token_hex(2)}"
    taken: Counter[str] = Counter()
    jobs = []
    for blueprint in blueprints:
        for model in models if blueprint.takes("model") else [None]:
            header = Header(
                id=name,
                experiment=name,
                created=created,
                agent=agent_record(blueprint),
                prompt=prompt_record(blueprint),
                model=redact_settings(model) if model else None,
                registry=registry_record(blueprint),
                oracle=oracle_record(benchmark, blueprint),
                split=split,
                intents=intents,
                case_ids=tuple(problem.id for problem in problems),
                repeats=experiment.repeats,
                seed=experiment.seed,
                max_cost=experiment.max_cost,
                cache=experiment.cache,
                versions=package_versions(),
            )
            header = header.model_copy(update={"id": f"{name}-{_slug(header.label, taken)}"})
            path = Path(experiment.runs_dir, f"{header.id}.jsonl")
            jobs.append(RunPlan.prepare(path, header, model, blueprint, benchmark, problems))
    return jobs


def _blueprints(experiment: Experiment, has_trials: bool) -> list[AgentSpec]:
    blueprints = list(_load(experiment.agents or _default_agents(experiment), has_trials))
    if experiment.prompts:
        _require_taker(blueprints, "prompt")
        blueprints = [
            variant
            for one in blueprints
            for variant in (
                [_with_prompt(one, p) for p in experiment.prompts] if one.prompt else [one]
            )
        ]
    if registry := experiment.registry:
        _require_taker(blueprints, "registry")
        blueprints = [with_registry(blueprint, registry) for blueprint in blueprints]
    return blueprints


def _with_prompt(blueprint: AgentSpec, prompt: str) -> AgentSpec:
    changed = with_prompt(blueprint, prompt)
    assert blueprint.prompt
    assert changed.prompt
    for lost in sorted((blueprint.prompt.inputs - changed.prompt.inputs) & {"engine", "examples"}):
        say(f"Warning: {prompt} does not use `{lost}`, so {blueprint.name} goes without it.")
    return changed


def _default_agents(experiment: Experiment) -> Sequence[str]:
    if experiment.models or experiment.prompts or has_extra("local"):
        return _DEFAULT_AGENTS
    say(f"Evaluating the offline agents only. {_how_to_add_a_model()}")
    return [OFFLINE]


def _load(agents: Sequence[AgentLike], has_trials: bool) -> Iterator[AgentSpec]:
    names = [agent for agent in agents if isinstance(agent, str)]
    seen = set()
    for agent in agents:
        if agent == OFFLINE:
            # Python files are run only when they are asked for by name.
            files = [n for n in AGENTS.names() if AGENTS.find(n).path.suffix != ".py"]
            loaded = (load_agent(name) for name in files if name not in names)
            offline = (blueprint for blueprint in loaded if not blueprint.takes("model"))
            yield from (one for one in offline if has_trials or not one.runs_trials)
        elif not isinstance(agent, str) or agent not in seen:
            seen.add(str(agent))
            yield load_agent(agent)


def _models(
    experiment: Experiment, options: Options, blueprints: Sequence[AgentSpec]
) -> Sequence[ModelSettings | None]:
    if experiment.models:
        _require_taker(blueprints, "model")
        models = (configure(model, options) for model in experiment.models)
        return list({model.model_dump_json(): model for model in models}.values())
    if options.get("api_base"):
        raise InputError("--api-base needs a model to ask for, such as --model openai/NAME.")
    if not has_extra("local") and any(blueprint.takes("model") for blueprint in blueprints):
        raise InputError(f"No model is named. {_how_to_add_a_model()}")
    return [configure(ModelSettings(name=DEFAULT_MODEL), options)]


def _require_taker(blueprints: Sequence[AgentSpec], thing: str) -> None:
    if not any(blueprint.takes(thing) for blueprint in blueprints):
        raise InputError(
            f"None of these agents uses a {thing}. Add one that does: --agent zero-shot"
        )


def _how_to_add_a_model() -> str:
    missing = MissingExtraError("The embedded model", "local")
    return f"Name a model with --model, such as --model openai/NAME. {missing}"


def _slug(label: str, taken: Counter[str]) -> str:
    short = "-".join(part.rpartition("/")[2] for part in label.split(" · "))
    slug = re.sub(r"[^a-z0-9.]+", "-", short.lower()).strip("-")[:100]
    taken[slug] += 1
    return slug if taken[slug] == 1 else f"{slug}_{taken[slug]}"
