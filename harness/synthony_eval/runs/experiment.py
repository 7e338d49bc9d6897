"""An experiment: agents x prompts x models on one suite, from a file, from options, or both."""

import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, PositiveInt

from synthony_eval.agents.prompts import PROMPTS
from synthony_eval.agents.spec import AGENTS, AgentLike
from synthony_eval.benchmark.intents import refuse_split_weights
from synthony_eval.benchmark.registry import REGISTRIES
from synthony_eval.benchmark.suites import SUITES
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.files.documents import Document, names_from, read_document, validate
from synthony_eval.files.resources import ResourceFolder, read_file
from synthony_eval.llm.chat import ModelSettings, Price

T = TypeVar("T")
ModelLike = str | ModelSettings | Mapping[str, Any]


class ModelOptions(TypedDict, total=False):
    """Settings to change on every model."""

    api_base: str | None
    api_key_env: str | None
    temperature: float | None
    max_tokens: int | None
    reasoning_effort: str | None
    price: Price | Mapping[str, float] | None
    concurrency: int | None
    requests_per_minute: float | None
    timeout: float | None
    attempts: int | None


class Options(ModelOptions, total=False):
    """The flags of `run`. One that is `None` is left as the experiment's file has it."""

    agent: AgentLike | Iterable[AgentLike] | None
    model: ModelLike | Iterable[ModelLike] | None
    prompt: str | Path | Iterable[str | Path] | None
    intent: str | Iterable[str] | None
    registry: str | Path | None
    suite: str | Path | None
    split: str | None
    repeats: int | None
    seed: int | None
    max_cost: float | None
    cache: bool | None
    runs_dir: str | Path | None


def listed(value: object) -> list[Any]:
    """One thing or several, as a list."""
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping | Document):
        return list(value)
    return [] if value is None else [value]


def _as_text(value: object) -> object:
    return str(value) if isinstance(value, Path) else value


def _as_settings(value: object) -> object:
    return {"name": value} if isinstance(value, str) else value


Several = Annotated[tuple[T, ...], BeforeValidator(listed)]
NameOrPath = Annotated[str, BeforeValidator(_as_text)]


class Experiment(Document):
    format: Literal[1] = 1
    agents: Several[Any] = ()
    models: Several[Annotated[ModelSettings, BeforeValidator(_as_settings)]] = ()
    prompts: Several[NameOrPath] = ()
    intents: Annotated[Several[str], AfterValidator(refuse_split_weights)] = ()
    registry: NameOrPath | None = None
    suite: NameOrPath = "paper"
    split: str | None = None
    repeats: PositiveInt = 1
    seed: int = 0
    max_cost: NonNegativeFloat | None = None
    cache: bool = True
    runs_dir: NameOrPath = Field(default="runs", min_length=1)


_FIELD_OF_OPTION = {"agent": "agents", "model": "models", "prompt": "prompts", "intent": "intents"}


def read_experiment(file: str | Path | None, options: Options) -> Experiment:
    """The file's experiment, with each given option in place of the file's value."""
    given = _given(options, Options.__annotations__)
    changes = {
        _FIELD_OF_OPTION.get(name, name): value
        for name, value in given.items()
        if name not in ModelOptions.__annotations__
    }
    base = _from_file(Path(file)) if file else Experiment()
    return validate(dict(base) | changes, Experiment, "The options")


def names_in(file: str | Path | None) -> AbstractContextManager[None]:
    """Within it, an unknown name that the experiment's file gave is reported with its line."""
    return names_from(read_file(file) if file else None)


def configure(model: ModelSettings, options: Mapping[str, Any]) -> ModelSettings:
    changes = {
        n: v for n, v in _given(options, options).items() if n in ModelOptions.__annotations__
    }
    return validate(dict(model) | changes, ModelSettings, "The options")


def check_model_options(options: Mapping[str, Any]) -> None:
    _given(options, ModelOptions.__annotations__)


def _given(options: Mapping[str, Any], known: Mapping[str, object]) -> dict[str, Any]:
    for name in options:
        if name not in known:
            raise unknown_name("option", name, known)
    return {name: value for name, value in options.items() if value is not None and value != []}


def _from_file(path: Path) -> Experiment:
    experiment = read_document(read_file(path), Experiment)

    def located(name: str) -> str:
        return str(path.parent / os.path.expanduser(name))  # noqa: PTH111 (pathlib's may raise)

    def beside(shelf: ResourceFolder, name: object) -> str:
        if not isinstance(name, str):
            raise InputError(f"{path}: each {shelf.kind} is a name or a path, not {name!r}.")
        return located(name) if shelf.is_path(name) else str(name)

    def with_folder(model: ModelSettings) -> ModelSettings:
        folder = path.parent / model.name.removeprefix("local/")
        is_beside = model.name.startswith("local/") and folder.is_dir()
        return model.model_copy(update={"name": f"local/{folder}"}) if is_beside else model

    changes = {
        "models": tuple(map(with_folder, experiment.models)),
        "agents": tuple(beside(AGENTS, name) for name in experiment.agents),
        "prompts": tuple(beside(PROMPTS, name) for name in experiment.prompts),
        "registry": experiment.registry and beside(REGISTRIES, experiment.registry),
        "suite": beside(SUITES, experiment.suite),
    }
    if "runs_dir" in experiment.model_fields_set:
        changes["runs_dir"] = located(experiment.runs_dir)
    return experiment.model_copy(update=changes)
