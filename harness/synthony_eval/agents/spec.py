"""From what a user names (a built-in, a file, an entry point or an object) to a blueprint."""

import copy
import inspect
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from synthony_eval.agents.llm_agent import LanguageAgent
from synthony_eval.agents.prompt_variables import VARIABLES
from synthony_eval.agents.prompts import PROMPTS, Prompt
from synthony_eval.agents.protocol import Agent, Learner, Track
from synthony_eval.agents.strategies import (
    SUPPLIED,
    named_strategy,
    plugin_names,
    read_settings,
    strategy_in_file,
)
from synthony_eval.agents.synthony import Synthony
from synthony_eval.benchmark.cases import SolvedCase, TrialResult
from synthony_eval.benchmark.registry import CALIBRATED, PUBLISHED, REGISTRIES, Registry, calibrate
from synthony_eval.benchmark.stored_results import TrialRunner
from synthony_eval.errors import InputError, ProviderError, nearest
from synthony_eval.files.documents import Document, Untyped, names_from, read_document
from synthony_eval.files.resources import YAML, Resource, ResourceFolder, read_file
from synthony_eval.llm.chat import Model, Reply, Request

# MERGED An agent's YAML file.

AGENTS = ResourceFolder("agent", "agents", (*YAML, ".py"))


class AgentFile(Document):
    format: Literal[1] = 1
    description: str = ""
    strategy: str
    """A built-in strategy, an entry point's name, or `file.py` or `file.py:Class` beside it."""
    prompt: str | None = None
    tools: tuple[str, ...] = ()
    registry: str = PUBLISHED
    settings: dict[str, Untyped] = {}


# MERGED An agent with its files read and checked, from which one is built and fitted for each
# MERGED fold.


class NoModel:
    async def complete(self, request: Request) -> Reply:
        raise ProviderError("This run has no model.")


class _NoTrials:
    async def run(self, synthesizer: str, size: str) -> TrialResult:
        raise LookupError("Trials can be run only while a case is being ranked.")


@dataclass(frozen=True)
class AgentSpec:
    name: str
    file: AgentFile
    strategy: Callable[..., Agent]
    settings: Mapping[str, Any]
    registry: Registry
    registry_source: Resource
    prompt: Prompt | None = None
    source: Resource | None = None
    code: Resource | None = None
    replaced_registry: str | None = None

    def takes(self, parameter: str) -> bool:
        return parameter in inspect.signature(self.strategy).parameters

    @property
    def track(self) -> Track:
        """From what `build` hands over. A file cannot claim one."""
        if self.runs_trials:
            return "pilot"
        if self._learns or self._calibrates:
            return "oracle-informed"
        if not self.reads_registry:
            return "zero-knowledge"
        measured = any(entry.scores for entry in self.registry.synthesizers.values())
        return "oracle-informed" if measured else "registry"

    @cached_property
    def reads_registry(self) -> bool:
        # A model is told only what its prompt and tools ask for. Other code could use all it takes.
        if type(self._unfitted) is LanguageAgent:
            return self._unfitted.reads_registry
        return self.takes("registry")

    @cached_property
    def runs_trials(self) -> bool:
        if isinstance(self._unfitted, LanguageAgent):
            return self._unfitted.runs_trials
        return self.takes("trial_runner")

    @cached_property
    def _learns(self) -> bool:
        if isinstance(self._unfitted, LanguageAgent | Synthony):
            return self._unfitted.learns
        return isinstance(self._unfitted, Learner)

    @property
    def _calibrates(self) -> bool:
        return self.reads_registry and self.file.registry == CALIBRATED

    @cached_property
    def _unfitted(self) -> Agent:
        return self._create(self.registry, NoModel(), _NoTrials())

    def build(
        self,
        training: Sequence[SolvedCase],
        candidates: Sequence[str],
        model: Model,
        trials: TrialRunner,
    ) -> Agent:
        if (self._learns or self._calibrates) and not training:
            raise InputError(
                f"The agent {self.name} needs training tables, and this split has none."
            )
        registry = calibrate(self.registry, training) if self._calibrates else self.registry
        missing = [name for name in candidates if name not in registry.synthesizers]
        if self.reads_registry and missing:
            close = nearest(missing[0], registry.synthesizers.keys() - set(candidates))
            hint = f" Is {close!r} meant for it?" if close else ""
            raise InputError(
                f"The agent {self.name} needs an entry for {missing[0]} in "
                f"{self.registry_source.label}. Add one, or use `registry: calibrated`.{hint}"
            )
        agent = self._create(registry, model, trials)
        if inspect.iscoroutinefunction(getattr(agent, "fit", None)):
            raise InputError(f"The agent {self.name}'s `fit` must be a plain `def`, not async.")
        if self._learns and isinstance(agent, Learner):
            # Its own copy, since other agents get the same cases. `deepcopy` takes twice as long.
            own = pickle.loads(pickle.dumps(training))
            self._guarded("fitting", lambda: agent.fit(own))
        return agent

    def _create(self, registry: Registry, model: Model, trials: TrialRunner) -> Agent:
        supplied = zip(
            SUPPLIED, (model, self.prompt, registry, self.file.tools, trials), strict=True
        )
        arguments = {name: value for name, value in supplied if self.takes(name)}
        strategy = self.strategy
        if self.code:
            # Run again, or state on the class would carry one fold's training tables to the next.
            strategy = strategy_in_file(self.code, self.file.strategy.partition(":")[2])
        agent: Agent = self._guarded("starting", lambda: strategy(**arguments, **self.settings))
        if not inspect.iscoroutinefunction(getattr(agent, "rank", None)):
            raise InputError(f"The agent {self.name} needs a method `async def rank(self, case)`.")
        return agent

    def _guarded(self, step: str, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except Exception as error:
            cause = error if isinstance(error, InputError) else repr(error)
            raise InputError(f"The agent {self.name} failed in {step}: {cause}") from error


AgentLike = str | Path | Agent | type[Agent]
PYTHON_OBJECT = "python object"


def load_agent(agent: AgentLike) -> AgentSpec:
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
    strategy: Callable[..., Agent],
    *,
    source: Resource | None = None,
    code: Resource | None = None,
    prompt: Resource | None = None,
    registry: Resource | None = None,
) -> AgentSpec:
    """The prompt and the registry are the ones that `file` names, unless they are given."""
    label = source.label if source else f"The agent {name}"
    takes = inspect.signature(strategy).parameters
    for key in ("prompt", "tools", "registry"):
        if getattr(file, key) != AgentFile.model_fields[key].default and key not in takes:
            raise InputError(f"{label}: the strategy {file.strategy} takes no {key}. Remove it.")
    if "prompt" in takes and not prompt:
        if not file.prompt:
            raise InputError(f"{label}: the strategy {file.strategy} needs a `prompt`.")
        prompt = _find(PROMPTS, file.prompt, source)
    registry = registry or _find_registry(file.registry, source)
    settings = read_settings(strategy, file.settings, f"{label}, settings")
    return AgentSpec(
        name=name,
        file=file.model_copy(update={"settings": settings.model_dump(mode="json")}),
        strategy=strategy,
        settings=dict(settings),
        registry=read_document(registry, Registry),
        registry_source=registry,
        prompt=Prompt(prompt, VARIABLES) if prompt else None,
        source=source,
        code=code,
    )


def with_prompt(blueprint: AgentSpec, name: str | Path) -> AgentSpec:
    return replace(blueprint, prompt=Prompt(PROMPTS.find(name), VARIABLES))


def with_registry(blueprint: AgentSpec, name: str | Path) -> AgentSpec:
    if str(name) == blueprint.file.registry or not blueprint.reads_registry:
        return blueprint
    source = _find_registry(str(name), None)
    return replace(
        blueprint,
        file=blueprint.file.model_copy(update={"registry": str(name)}),
        registry=read_document(source, Registry),
        registry_source=source,
        replaced_registry=Path(blueprint.file.registry).stem,
    )


def _from_object(agent: Agent | type[Agent]) -> AgentSpec:
    file = AgentFile(strategy=PYTHON_OBJECT)
    if inspect.isclass(agent):
        return assemble(agent.__name__, file, agent)
    name = str(getattr(agent, "name", type(agent).__name__))
    # A copy for each fold, so that what one fold learns cannot reach another's test table.
    return assemble(name, file, lambda: copy.deepcopy(agent))


def _find_registry(name: str, beside: Resource | None) -> Resource:
    if name == CALIBRATED and name in REGISTRIES.names():
        raise InputError(
            f"{name!r} is the registry derived from training tables. Rename your file."
        )
    return _find(REGISTRIES, PUBLISHED if name == CALIBRATED else name, beside)


def _find(shelf: ResourceFolder, name: str, beside: Resource | None) -> Resource:
    return shelf.find(name, beside.path.parent if beside else Path())
