"""Loading an agent: from a name, a file, an entry point or an object to an `AgentSpec`."""

import inspect
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal, cast

from pydantic import ValidationInfo, field_validator

from synthony_eval.agents import strategies, user_code
from synthony_eval.agents.prompts import PROMPTS, Prompt, tuned_on
from synthony_eval.agents.protocol import LLM_STRATEGY, Agent, Evidence, Track, Voting
from synthony_eval.agents.strategies import BUILT_IN_STRATEGIES, SUPPLIED, Strategy
from synthony_eval.benchmark.cases import SolvedCase
from synthony_eval.benchmark.registry import CALIBRATED, PUBLISHED, REGISTRIES, Registry, calibrate
from synthony_eval.benchmark.stored_results import StoredTrials, TrialRunner
from synthony_eval.errors import InputError, ProviderError, nearest, unknown_name
from synthony_eval.files.documents import Document, Untyped, names_from, read_document
from synthony_eval.files.resources import YAML, Resource, ResourceFolder, read_file
from synthony_eval.llm.chat import Model, Reply, Request

AGENTS = ResourceFolder("agent", "agents", (*YAML, ".py"))
PYTHON_OBJECT = "python object"
"""The `strategy` of an agent that was passed as Python code, and so has no file."""

AgentLike = str | Path | Agent | Callable[..., object]
"""A name, a file, an object or class with a `rank` method, or a function `rank(case)`."""


class AgentFile(Document):
    """The content of an agent's YAML file."""

    format: Literal[1] = 1
    description: str = ""
    strategy: str
    """A built-in strategy, an entry point's name, or `file.py` or `file.py:Class` beside it."""
    prompt: str | None = None
    tools: tuple[str, ...] = ()
    """Built-in tools by name, and `file.py:function` for a typed function beside this file."""
    registry: str = PUBLISHED
    settings: dict[str, Untyped] = {}

    @field_validator("settings")
    @classmethod
    def _drop_retired(cls, settings: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        """Open older files, in which waiting for the tools' results was a setting."""
        retired = ("results_first",) if info.data.get("strategy") == LLM_STRATEGY else ()
        return {key: value for key, value in settings.items() if key not in retired}

    @property
    def own_tools(self) -> tuple[str, ...]:
        return tuple(tool for tool in self.tools if ".py:" in tool)

    @property
    def names_code(self) -> bool:
        """Whether building the agent runs code that does not ship with the package."""
        return bool(self.own_tools) or self.strategy not in BUILT_IN_STRATEGIES


@dataclass(frozen=True)
class AgentSpec:
    """An agent whose files are read and checked. `build` makes a fitted instance for each fold."""

    name: str
    file: AgentFile
    strategy: Strategy
    settings: Mapping[str, Any]
    """As the strategy takes them, with those that every agent has."""
    registry_source: Resource
    prompt: Prompt | None
    source: Resource | None
    """The file that defines the agent, in YAML or Python."""
    code: Resource | None
    """The Python file that holds its strategy, if that is not an installed one."""
    tool_files: Mapping[str, Resource]
    """The Python file of each of the agent's own tools."""
    replaced_registry: str | None = None
    """The name of the agent's own registry, if the experiment gave it another."""

    def takes(self, parameter: str) -> bool:
        """Return whether the strategy's constructor has this parameter."""
        return parameter in inspect.signature(self.strategy).parameters

    @property
    def registry(self) -> Registry:
        return Registry.read(self.registry_source)

    @cached_property
    def modules(self) -> dict[str, str]:
        """The hashes of the user's code behind the agent, by module, apart from `code` itself."""
        hashes = {file.name: file.sha256 for file in self.tool_files.values()}
        for file in filter(None, (self.code, *self.tool_files.values())):
            # A file in agents/ often imports from the project's folder too.
            hashes |= user_code.hashes_of_file(file.path, Path())
            hashes |= user_code.hashes_of_file(file.path, file.path.parent)
        if self._definition:
            hashes |= user_code.hashes_of_definition(self._definition)
        return hashes

    @property
    def track(self) -> Track:
        """The leaderboard track, derived from the inputs that the agent receives."""
        if self.runs_trials:
            return "pilot"
        if self._needs_training or (self.prompt and tuned_on(self.prompt.source.text)):
            return "oracle-informed"
        if not self.reads_registry:
            return "zero-knowledge"
        measured = any(entry.scores for entry in self.registry.synthesizers.values())
        return "oracle-informed" if measured else "registry"

    @property
    def version(self) -> int:
        """A built-in strategy's version, which is raised whenever its answers change, or 1."""
        # A model's prompt shows its budget of trials, which comes from the forecast of `pilot`.
        is_model_pilot = self.file.strategy == LLM_STRATEGY and self.runs_trials
        strategy = BUILT_IN_STRATEGIES.get("pilot" if is_model_pilot else self.file.strategy)
        return getattr(strategy, "version", 1)

    @property
    def reads_registry(self) -> bool:
        return Evidence.REGISTRY in self._reads

    @property
    def runs_trials(self) -> bool:
        return Evidence.TRIALS in self._reads

    def build(
        self,
        training: Sequence[SolvedCase],
        candidates: Sequence[str],
        model: Model,
        trials: TrialRunner,
    ) -> Agent:
        """Create the agent and fit it. It is handed only the evidence that it reads."""
        ignored = () if self.takes("ignored_families") else self.settings["ignored_families"]
        training = [case for case in training if case.family not in ignored]
        if self._needs_training and not training:
            raise InputError(f"The agent {self.name} needs training tables. This split has none.")
        strategy, registry = self.strategy, self._registry_for(training, candidates)
        if self._definition and self._needs_training:
            with self._own_code("copying"):
                strategy = user_code.fresh_copy(strategy, self._definition)
        trials = trials if self.runs_trials else StoredTrials({})
        agent = self._create(strategy, registry, model, trials)
        if Evidence.TRAINING in self._reads:
            if self.file.names_code:
                # Other agents get the same cases. `deepcopy` takes twice as long.
                training = pickle.loads(pickle.dumps(training))
            with self._own_code("fitting"):
                agent.fit(training)
        if not inspect.iscoroutinefunction(agent.rank):
            agent = SimpleNamespace(rank=partial(user_code.call_in_thread, agent.rank))
        votes = 1 if self.takes("votes") else self.settings["votes"]
        return Voting(agent, votes) if votes > 1 else cast(Agent, agent)

    @cached_property
    def _unfitted(self) -> Any:
        """An instance that ranks nothing, and only shows what kind of agent this is."""
        return self._create(self.strategy, self.registry, NoModel(), StoredTrials({}))

    @property
    def _definition(self) -> Any:
        """The class or function of an agent that was passed or installed, or else `None`."""
        if self.code or self.file.strategy in BUILT_IN_STRATEGIES:
            return None
        given = self._unfitted
        if type(given) is SimpleNamespace:
            given = inspect.unwrap(getattr(given.rank, "func", given.rank))
        return given if inspect.isroutine(given) else type(given)

    @cached_property
    def _reads(self) -> Evidence:
        """All that the strategy can be handed, less what it declares that it does not read."""
        accepted = Evidence.TRAINING if getattr(self._unfitted, "fit", None) else Evidence.NONE
        if self.takes("registry"):
            accepted |= Evidence.REGISTRY
        if self.takes("trial_runner"):
            accepted |= Evidence.TRIALS
        declared = getattr(self._unfitted, "reads", None)
        return accepted & declared if isinstance(declared, Evidence) else accepted

    @property
    def _calibrates(self) -> bool:
        return self.reads_registry and self.file.registry == CALIBRATED

    @property
    def _needs_training(self) -> bool:
        return Evidence.TRAINING in self._reads or self._calibrates

    def _registry_for(self, training: Sequence[SolvedCase], candidates: Sequence[str]) -> Registry:
        if not self.reads_registry:
            return self.registry.descriptions_only()
        registry = calibrate(self.registry, training) if self._calibrates else self.registry
        if missing := [name for name in candidates if name not in registry.synthesizers]:
            close = nearest(missing[0], registry.synthesizers.keys() - set(candidates))
            hint = f" Is {close!r} meant for it?" if close else ""
            raise InputError(
                f"The agent {self.name} needs an entry for {missing[0]} in "
                f"{self.registry_source.label}. Add one, or use `registry: calibrated`.{hint}"
            )
        return registry

    def _create(self, make: Strategy, registry: Registry, model: Model, trials: TrialRunner) -> Any:
        registry = registry.model_copy(deep=True)  # The agent may change it.
        supplied = zip(SUPPLIED, (model, self.prompt, registry, self._tools(), trials), strict=True)
        offered = {**dict(supplied), **self.settings}
        arguments = {name: offered[name] for name in offered if self.takes(name)}
        if self.code:
            # Run the file again, or state on the class would pass from one fold to the next.
            make = _strategy(self.file, self.code)
        with self._own_code("starting"):
            agent = make(**arguments)
        if not callable(getattr(agent, "rank", None)):
            raise InputError(f"The agent {self.name} needs a method `rank(self, case)`.")
        if inspect.iscoroutinefunction(getattr(agent, "fit", None)):
            raise InputError(f"The agent {self.name}'s `fit` must be a plain `def`, not async.")
        for awaited in arguments.keys() & {"model", "trial_runner"}:
            if not inspect.iscoroutinefunction(agent.rank):
                raise InputError(
                    f"The agent {self.name} must await its `{awaited}`. Write `async def rank`."
                )
        return agent

    def _tools(self) -> tuple[str | Callable[..., object], ...]:
        """Return the built-in tools' names, and the user's functions, whose files are run anew."""
        modules = {code: vars(user_code.run_file(code)) for code in set(self.tool_files.values())}
        functions = {}
        for tool, code in self.tool_files.items():
            known = {name: item for name, item in modules[code].items() if callable(item)}
            if (name := tool.rpartition(":")[2]) not in known:
                raise unknown_name(f"function in {code.label}:", name, known)
            functions[tool] = known[name]
        return tuple(functions.get(tool, tool) for tool in self.file.tools)

    @contextmanager
    def _own_code(self, step: str) -> Iterator[None]:
        """Report any failure of the agent's own code as bad input."""
        try:
            yield
        except Exception as error:
            cause = error if isinstance(error, InputError) else repr(error)
            raise InputError(f"The agent {self.name} failed in {step}: {cause}") from error


class NoModel:
    """The model of a run that has none. Every call fails."""

    async def complete(self, request: Request) -> Reply:
        raise ProviderError("This run has no model.")


def load_agent(agent: AgentLike) -> AgentSpec:
    """Read and check an agent: a name, an entry point, a YAML or Python file, or Python code."""
    if not isinstance(agent, str | Path):
        name, strategy = _passed(agent)
        return assemble(name, AgentFile(strategy=PYTHON_OBJECT), strategy)
    if agent not in AGENTS.names() and agent in strategies.plugin_names():
        file = AgentFile(strategy=str(agent))
        return assemble(file.strategy, file, _strategy(file, None))

    source = AGENTS.find(agent)
    if source.path.suffix == ".py":
        file, strategy = AgentFile(strategy=source.path.name), strategies.strategy_in_file(source)
        return assemble(source.name, file, strategy, source=source, code=source)
    file = read_document(source, AgentFile)
    script = file.strategy.partition(":")[0]
    code = read_file(source.path.parent / script) if script.endswith(".py") else None
    with names_from(source):
        return assemble(source.name, file, _strategy(file, code), source=source, code=code)


def assemble(
    name: str,
    file: AgentFile,
    strategy: Strategy,
    *,
    source: Resource | None = None,
    code: Resource | None = None,
    prompt: Resource | None = None,
    registry: Resource | None = None,
) -> AgentSpec:
    """Check an agent's file against its strategy, and read the prompt and registry that it names.

    A `prompt` or `registry` that is given is used in place of the named one, as when a run resumes
    from the copies in its file.
    """
    label = source.label if source else f"The agent {name}"
    folder = source.path.parent if source else Path()
    takes = inspect.signature(strategy).parameters
    for key in ("prompt", "tools", "registry"):
        if getattr(file, key) != AgentFile.model_fields[key].default and key not in takes:
            raise InputError(f"{label}: the strategy {file.strategy} takes no {key}. Remove it.")
    if "prompt" in takes and not prompt:
        if not file.prompt:
            raise InputError(f"{label}: the strategy {file.strategy} needs a `prompt`.")
        prompt = PROMPTS.find(file.prompt, folder)
    registry = registry or _find_registry(file.registry, folder)
    tool_files = {tool: _tool_file(tool, source, label) for tool in file.own_tools}
    file, settings = _resolved(file, strategy, {}, f"{label}, settings")
    template = Prompt(prompt) if prompt else None
    return AgentSpec(name, file, strategy, settings, registry, template, source, code, tool_files)


def with_votes(spec: AgentSpec, votes: int) -> AgentSpec:
    """Return the same agent with this many votes, or unchanged if it is a built-in baseline."""
    if not (spec.file.names_code or spec.takes("model")):
        return spec
    file, settings = _resolved(spec.file, spec.strategy, {"votes": votes}, "--votes")
    return replace(spec, file=file, settings=settings)


def with_prompt(spec: AgentSpec, name: str | Path) -> AgentSpec:
    """Return the same agent with another prompt."""
    return replace(spec, prompt=Prompt(PROMPTS.find(name)))


def with_registry(spec: AgentSpec, name: str | Path) -> AgentSpec:
    """Return the same agent with another registry, or unchanged if it reads none."""
    if str(name) == spec.file.registry or not spec.reads_registry:
        return spec
    source, own = _find_registry(str(name)), Path(spec.file.registry).stem
    file = spec.file.model_copy(update={"registry": str(name)})
    return replace(spec, file=file, registry_source=source, replaced_registry=own)


def _resolved(
    file: AgentFile, strategy: Strategy, changes: Mapping[str, Any], place: str
) -> tuple[AgentFile, dict[str, Any]]:
    """Return the file with all its settings, defaults included, and their Python values."""
    settings = strategies.read_settings(strategy, {**file.settings, **changes}, place)
    return file.model_copy(update={"settings": settings.model_dump(mode="json")}), dict(settings)


def _strategy(file: AgentFile, code: Resource | None) -> Strategy:
    if code:
        return strategies.strategy_in_file(code, file.strategy.partition(":")[2])
    return strategies.named_strategy(file.strategy)


def _passed(agent: Any) -> tuple[str, Strategy]:
    """Return the name and the strategy of a class, a function or an object."""
    if inspect.isclass(agent):
        return agent.__name__, cast(Strategy, agent)
    if callable(agent) and not hasattr(agent, "rank"):
        return getattr(agent, "__name__", type(agent).__name__), strategies.function_strategy(agent)
    # If the object learns, `build` copies this function, and with it the object, for each fold.
    return str(getattr(agent, "name", type(agent).__name__)), lambda: agent


def _tool_file(tool: str, agent_file: Resource | None, label: str) -> Resource:
    path = Path(tool.rpartition(":")[0])
    if path.is_absolute():  # A run file records it, and holds no path of the user's machine.
        raise InputError(f"{label}: write the tool {tool} as a path from the agent's file.")
    if not agent_file:
        raise InputError(f"{label} has the tool {tool}. Give the agent's file with --agent.")
    return read_file(agent_file.path.parent / path)


def _find_registry(name: str, folder: Path = Path()) -> Resource:
    if name == CALIBRATED and name in REGISTRIES.names():
        raise InputError(f"{name!r} is derived from the training tables. Rename your registry.")
    return REGISTRIES.find(PUBLISHED if name == CALIBRATED else name, folder)
