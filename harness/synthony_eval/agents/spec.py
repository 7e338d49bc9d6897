"""Loading an agent: from a name, a file, an entry point or an object to an `AgentSpec`."""

import inspect
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any, Literal, TypeVar, cast

from pydantic import Field, ValidationInfo, field_validator

from synthony_eval.agents.prompts import PROMPTS, Prompt, tuned_on
from synthony_eval.agents.protocol import MAX_VOTES, Agent, Evidence, Learner, Track, Voting
from synthony_eval.agents.strategies import (
    BUILT_IN_STRATEGIES,
    SUPPLIED,
    Strategy,
    function_strategy,
    named_strategy,
    plugin_names,
    read_settings,
    strategy_in_file,
)
from synthony_eval.agents.user_code import (
    call_in_thread,
    fresh_copy,
    hashes_of_definition,
    hashes_of_file,
    run_file,
)
from synthony_eval.benchmark.cases import SolvedCase, TrialResult
from synthony_eval.benchmark.registry import (
    CALIBRATED,
    NO_LEVELS,
    PUBLISHED,
    REGISTRIES,
    Registry,
    RegistryEntry,
    calibrate,
    read_registry,
)
from synthony_eval.benchmark.stored_results import TrialRunner
from synthony_eval.errors import InputError, ProviderError, nearest, unknown_name
from synthony_eval.files.documents import Document, Untyped, names_from, read_document, validate
from synthony_eval.files.resources import YAML, Resource, ResourceFolder, read_file
from synthony_eval.llm.chat import Model, Reply, Request

AGENTS = ResourceFolder("agent", "agents", (*YAML, ".py"))
PYTHON_OBJECT = "python object"
"""The `strategy` of an agent that was passed as Python code, and so has no file."""

AgentLike = str | Path | Agent | Callable[..., object]
"""A name, a file, an object or class with a `rank` method, or a function `rank(case)`."""
_Result = TypeVar("_Result")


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
        retired = ("results_first",) if info.data.get("strategy") == "llm" else ()
        return {key: value for key, value in settings.items() if key not in retired}

    @property
    def own_tools(self) -> tuple[str, ...]:
        return tuple(tool for tool in self.tools if ".py:" in tool)

    @property
    def names_code(self) -> bool:
        """Whether building the agent runs code that does not ship with the package."""
        return bool(self.own_tools) or self.strategy not in BUILT_IN_STRATEGIES


class _CommonSettings(Document):
    """The settings that every agent takes, unless its strategy has one of the same name."""

    votes: Annotated[int, Field(ge=1, le=MAX_VOTES)] = 1
    ignored_families: tuple[str, ...] = ()
    """Families of tables that are left out of the agent's training tables."""


@dataclass(frozen=True)
class AgentSpec:
    """An agent whose files are read and checked. `build` makes a fitted instance for each fold."""

    name: str
    file: AgentFile
    strategy: Strategy
    settings: Mapping[str, Any]
    registry: Registry
    registry_source: Resource
    prompt: Prompt | None = None
    source: Resource | None = None
    """The file that defines the agent, in YAML or Python."""
    code: Resource | None = None
    """The Python file that holds its strategy, if that is not an installed one."""
    tool_files: Mapping[str, Resource] = field(default_factory=dict)
    """The Python file of each of the agent's own tools."""
    common: _CommonSettings = field(default_factory=_CommonSettings)
    replaced_registry: str | None = None
    """The name of the agent's own registry, if the experiment gave it another."""

    def takes(self, parameter: str) -> bool:
        """Return whether the strategy's constructor has this parameter."""
        return parameter in inspect.signature(self.strategy).parameters

    @cached_property
    def modules(self) -> dict[str, str]:
        """The hashes of the user's code behind the agent, by module, apart from `code` itself."""
        hashes = {file.name: file.sha256 for file in self.tool_files.values()}
        for file in filter(None, (self.code, *self.tool_files.values())):
            # A file in agents/ often imports from the project's folder too.
            hashes |= hashes_of_file(file.path, Path())
            hashes |= hashes_of_file(file.path, file.path.parent)
        return hashes | (hashes_of_definition(self._definition) if self._definition else {})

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
        return getattr(BUILT_IN_STRATEGIES.get(self.file.strategy), "version", 1)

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
        """Create the agent and fit it. It is handed only the evidence that it reads.

        Raises:
            InputError: It lacks training tables or a registry entry, or its own code failed.
        """
        training = [case for case in training if case.family not in self.common.ignored_families]
        if self._needs_training and not training:
            raise InputError(
                f"The agent {self.name} needs training tables, and this split has none."
            )
        registry = self._registry_for(training, candidates)
        strategy = self.strategy
        if self._definition and self._needs_training:
            strategy = self._guarded("copying", lambda: fresh_copy(self.strategy, self._definition))
        agent = self._create(strategy, registry, model, trials if self.runs_trials else _NoTrials())
        if inspect.iscoroutinefunction(getattr(agent, "fit", None)):
            raise InputError(f"The agent {self.name}'s `fit` must be a plain `def`, not async.")
        if Evidence.TRAINING in self._reads and isinstance(agent, Learner):
            if self.file.names_code:
                # Other agents get the same cases. `deepcopy` takes twice as long.
                training = pickle.loads(pickle.dumps(training))
            self._guarded("fitting", partial(agent.fit, training))
        if not inspect.iscoroutinefunction(agent.rank):
            agent = SimpleNamespace(rank=partial(call_in_thread, agent.rank))
        return Voting(agent, self.common.votes) if self.common.votes > 1 else agent

    @cached_property
    def _unfitted(self) -> Any:
        """An instance that ranks nothing, and only shows what kind of agent this is."""
        return self._create(self.strategy, self.registry, NoModel(), _NoTrials())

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
        agent = self._unfitted
        accepted = Evidence.TRAINING if isinstance(agent, Learner) else Evidence.NONE
        if self.takes("registry"):
            accepted |= Evidence.REGISTRY
        if self.takes("trial_runner"):
            accepted |= Evidence.TRIALS
        declared = getattr(agent, "reads", None)
        return accepted & declared if isinstance(declared, Evidence) else accepted

    @property
    def _calibrates(self) -> bool:
        return self.reads_registry and self.file.registry == CALIBRATED

    @property
    def _needs_training(self) -> bool:
        return Evidence.TRAINING in self._reads or self._calibrates

    def _registry_for(self, training: Sequence[SolvedCase], candidates: Sequence[str]) -> Registry:
        if not self.reads_registry:
            return _descriptions_only(self.registry)
        registry = calibrate(self.registry, training) if self._calibrates else self.registry
        if missing := [name for name in candidates if name not in registry.synthesizers]:
            close = nearest(missing[0], registry.synthesizers.keys() - set(candidates))
            hint = f" Is {close!r} meant for it?" if close else ""
            raise InputError(
                f"The agent {self.name} needs an entry for {missing[0]} in "
                f"{self.registry_source.label}. Add one, or use `registry: calibrated`.{hint}"
            )
        # A copy, since the agent may change it.
        return registry.model_copy(deep=True)

    def _create(
        self, strategy: Strategy, registry: Registry, model: Model, trials: TrialRunner
    ) -> Agent:
        supplied = zip(SUPPLIED, (model, self.prompt, registry, self._tools(), trials), strict=True)
        arguments = {name: value for name, value in supplied if self.takes(name)}
        if self.code:
            # Run the file again, or state on the class would pass from one fold to the next.
            strategy = strategy_in_file(self.code, self.file.strategy.partition(":")[2])
        agent = self._guarded("starting", lambda: strategy(**arguments, **self.settings))
        rank = getattr(agent, "rank", None)
        if not callable(rank):
            raise InputError(f"The agent {self.name} needs a method `rank(self, case)`.")
        for awaited in arguments.keys() & {"model", "trial_runner"}:
            if not inspect.iscoroutinefunction(rank):
                raise InputError(
                    f"The agent {self.name} must await its `{awaited}`. Write `async def rank`."
                )
        return agent

    def _tools(self) -> tuple[str | Callable[..., object], ...]:
        """Return the built-in tools' names, and the user's functions, whose files are run anew."""
        modules = {code: vars(run_file(code)) for code in set(self.tool_files.values())}
        functions = {}
        for tool, code in self.tool_files.items():
            known = {name: item for name, item in modules[code].items() if callable(item)}
            if (name := tool.rpartition(":")[2]) not in known:
                raise unknown_name(f"function in {code.label}:", name, known)
            functions[tool] = known[name]
        return tuple(functions.get(tool, tool) for tool in self.file.tools)

    def _guarded(self, step: str, action: Callable[[], _Result]) -> _Result:
        """Run the agent's own code, and report any failure as bad input."""
        try:
            return action()
        except Exception as error:
            cause = error if isinstance(error, InputError) else repr(error)
            raise InputError(f"The agent {self.name} failed in {step}: {cause}") from error


class NoModel:
    """The model of a run that has none. Every call fails."""

    async def complete(self, request: Request) -> Reply:
        raise ProviderError("This run has no model.")


class _NoTrials:
    async def run(self, synthesizer: str, size: str) -> TrialResult:
        raise LookupError("Trials can be run only while a case is being ranked.")


def load_agent(agent: AgentLike) -> AgentSpec:
    """Read and check an agent.

    Args:
        agent: The name of an agent or an entry point, a YAML or Python file, or Python code.

    Raises:
        InputError: The name is unknown, or one of the agent's files has a mistake.
    """
    if not isinstance(agent, str | Path):
        return _from_object(agent)
    if agent not in AGENTS.names() and agent in plugin_names():
        return assemble(str(agent), AgentFile(strategy=str(agent)), named_strategy(str(agent)))

    source = AGENTS.find(agent)
    if source.path.suffix == ".py":
        file = AgentFile(strategy=source.path.name)
        return assemble(source.name, file, strategy_in_file(source), source=source, code=source)
    file = read_document(source, AgentFile)
    script, _, class_name = file.strategy.partition(":")
    code = read_file(source.path.parent / script) if script.endswith(".py") else None
    with names_from(source):
        strategy = strategy_in_file(code, class_name) if code else named_strategy(file.strategy)
        return assemble(source.name, file, strategy, source=source, code=code)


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

    Raises:
        InputError: The file gives the strategy something that it does not take, or too little.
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
    spec = AgentSpec(
        name=name,
        file=file,
        strategy=strategy,
        settings={},
        registry=read_registry(registry),
        registry_source=registry,
        prompt=Prompt(prompt) if prompt else None,
        source=source,
        code=code,
        tool_files={tool: _tool_file(tool, source, label) for tool in file.own_tools},
    )
    return with_settings(spec, file.settings, f"{label}, settings")


def with_settings(spec: AgentSpec, changes: Mapping[str, Any], source: str) -> AgentSpec:
    """Return the same agent with some settings changed. Errors name `source` as their place."""
    given = spec.file.settings | dict(changes)
    names = [name for name in _CommonSettings.model_fields if not spec.takes(name)]
    common = validate({n: given.pop(n) for n in names if n in given}, _CommonSettings, source)
    own = read_settings(spec.strategy, given, source)
    stored = own.model_dump(mode="json") | common.model_dump(mode="json", exclude_defaults=True)
    file = spec.file.model_copy(update={"settings": stored})
    return replace(spec, file=file, settings=dict(own), common=common)


def with_votes(spec: AgentSpec, votes: int) -> AgentSpec:
    """Return the same agent with this many votes, or unchanged if it is a built-in baseline."""
    is_baseline = not (spec.file.names_code or spec.takes("model"))
    return spec if is_baseline else with_settings(spec, {"votes": votes}, "--votes")


def with_prompt(spec: AgentSpec, name: str | Path) -> AgentSpec:
    """Return the same agent with another prompt."""
    return replace(spec, prompt=Prompt(PROMPTS.find(name)))


def with_registry(spec: AgentSpec, name: str | Path) -> AgentSpec:
    """Return the same agent with another registry, or unchanged if it reads none."""
    if str(name) == spec.file.registry or not spec.reads_registry:
        return spec
    source = _find_registry(str(name))
    return replace(
        spec,
        file=spec.file.model_copy(update={"registry": str(name)}),
        registry=read_registry(source),
        registry_source=source,
        replaced_registry=Path(spec.file.registry).stem,
    )


def _from_object(agent: Agent | Callable[..., object]) -> AgentSpec:
    file = AgentFile(strategy=PYTHON_OBJECT)
    if inspect.isclass(agent):
        return assemble(agent.__name__, file, cast(Strategy, agent))
    if callable(agent) and not hasattr(agent, "rank"):
        name = getattr(agent, "__name__", type(agent).__name__)
        return assemble(name, file, function_strategy(agent))
    name = str(getattr(agent, "name", type(agent).__name__))
    # If the object learns, `build` copies this function, and with it the object, for each fold.
    return assemble(name, file, lambda: cast(Agent, agent))


def _tool_file(tool: str, agent_file: Resource | None, label: str) -> Resource:
    path = Path(tool.rpartition(":")[0])
    if path.is_absolute():  # A run file records it, and holds no path of the user's machine.
        raise InputError(f"{label}: write the tool {tool} as a path from the agent's file.")
    if not agent_file:
        raise InputError(f"{label} has the tool {tool}. Give the agent's file with --agent.")
    return read_file(agent_file.path.parent / path)


def _descriptions_only(registry: Registry) -> Registry:
    """Return the registry without its judgements, which is what the lowest track may see."""
    entries = {
        name: RegistryEntry(description=entry.description, levels=NO_LEVELS)
        for name, entry in registry.synthesizers.items()
    }
    return Registry(synthesizers=entries)


def _find_registry(name: str, folder: Path = Path()) -> Resource:
    if name == CALIBRATED and name in REGISTRIES.names():
        raise InputError(
            f"{name!r} is the registry derived from training tables. Rename your file."
        )
    return REGISTRIES.find(PUBLISHED if name == CALIBRATED else name, folder)
