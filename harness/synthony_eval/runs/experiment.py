"""An experiment: agents x prompts x models on one suite, from a file, from options, or both.

A field of `Experiment` is a key of the file and an option of `run`. So is each model setting that
has a flag; as an option, it changes that setting on every model.
"""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, PositiveInt

from synthony_eval.agents.prompts import PROMPTS
from synthony_eval.agents.spec import AGENTS, AgentLike
from synthony_eval.benchmark.intents import refuse_split_weights
from synthony_eval.benchmark.registry import REGISTRIES
from synthony_eval.benchmark.suites import SUITES
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.files.documents import Document, read_document, validate
from synthony_eval.files.resources import ResourceFolder, read_file
from synthony_eval.llm.settings import SETTINGS, ModelOptions, ModelSettings

T = TypeVar("T")
ModelLike = str | ModelSettings | Mapping[str, Any]


def as_list(value: object) -> list[Any]:
    """Return one value, several or `None` as a list."""
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping | Document):
        return list(value)
    return [] if value is None else [value]


def _path_as_text(value: object) -> object:
    return str(value) if isinstance(value, Path) else value


def _name_as_settings(value: object) -> object:
    return {"name": value} if isinstance(value, str) else value


_Several = Annotated[tuple[T, ...], BeforeValidator(as_list)]
_NameOrPath = Annotated[str, BeforeValidator(_path_as_text)]


class Experiment(Document):
    """What to evaluate, on which cases, and where to write the runs."""

    format: Literal[1] = 1
    agents: _Several[Any] = ()
    models: _Several[Annotated[ModelSettings, BeforeValidator(_name_as_settings)]] = ()
    prompts: _Several[_NameOrPath] = ()
    intents: Annotated[_Several[str], AfterValidator(refuse_split_weights)] = ()
    registry: _NameOrPath | None = None
    suite: _NameOrPath = "paper"
    split: str | None = None
    cases: _Several[str] = ()
    tables: _Several[str] = ()
    sample: PositiveInt | None = None
    repeats: PositiveInt = 1
    seed: int = 0
    max_cost: NonNegativeFloat | None = None
    cache: bool = True
    runs_dir: _NameOrPath = Field(default="runs", min_length=1)
    tag: str | None = None
    note: str | None = None


class RunOptions(ModelOptions, total=False):
    """The types of the keyword arguments of `run`. `None` leaves the file's value."""

    agent: AgentLike | Iterable[AgentLike] | None
    model: ModelLike | Iterable[ModelLike] | None
    prompt: str | Path | Iterable[str | Path] | None
    intent: str | Iterable[str] | None
    registry: str | Path | None
    suite: str | Path | None
    split: str | None
    case: str | Iterable[str] | None
    table: str | Iterable[str] | None
    sample: int | None
    repeats: int | None
    seed: int | None
    max_cost: float | None
    cache: bool | None
    runs_dir: str | Path | None
    tag: str | None
    note: str | None


# A key that holds a list is plural, and its option is singular, like its flag.
_PLURAL_KEYS = ("agents", "models", "prompts", "intents", "cases", "tables")
_KEY_OF_OPTION = {
    key[:-1] if key in _PLURAL_KEYS else key: key
    for key in Experiment.model_fields
    if key != "format"
}
_MODEL_OPTIONS = [name for name, setting in SETTINGS.items() if setting.help]


def read_experiment(file: str | Path | None, options: Mapping[str, Any]) -> Experiment:
    """Return the file's experiment, with each given option in place of the file's value."""
    _refuse_unknown(options, [*_MODEL_OPTIONS, *_KEY_OF_OPTION])
    given = _given(options, _KEY_OF_OPTION)
    changes = {_KEY_OF_OPTION[name]: value for name, value in given.items()}
    base = _from_file(Path(file)) if file else Experiment()
    return validate(dict(base) | changes, Experiment, "The options")


def configure(model: ModelSettings, options: Mapping[str, Any]) -> ModelSettings:
    """Return the model with the settings that the options give. Other options are ignored."""
    settings = {name: getattr(model, name) for name in model.model_fields_set}
    return validate(settings | _given(options, _MODEL_OPTIONS), ModelSettings, "The options")


def check_model_options(options: Mapping[str, Any]) -> None:
    """Raise `InputError` if an option is not a model setting."""
    _refuse_unknown(options, _MODEL_OPTIONS)


def _refuse_unknown(options: Mapping[str, Any], known: Collection[str]) -> None:
    for name in options:
        if name not in known:
            raise unknown_name("option", name, known)


def _given(options: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {
        name: value
        for name, value in options.items()
        if name in names and value is not None and value != []
    }


def _from_file(path: Path) -> Experiment:
    """Read an experiment's file. A path in it is relative to the file."""
    experiment = read_document(read_file(path), Experiment)

    def from_here(name: str) -> str:
        return str(path.parent / os.path.expanduser(name))  # noqa: PTH111 (pathlib's may raise)

    def locate(folder: ResourceFolder, name: object) -> str:
        if not isinstance(name, str):
            raise InputError(f"{path}: each {folder.kind} is a name or a path, not {name!r}.")
        return from_here(name) if folder.is_path(name) else str(name)

    def locate_model(model: ModelSettings) -> ModelSettings:
        folder = path.parent / model.name.removeprefix("local/")
        is_beside = model.name.startswith("local/") and folder.is_dir()
        return model.model_copy(update={"name": f"local/{folder}"}) if is_beside else model

    changes = {
        "models": tuple(map(locate_model, experiment.models)),
        "agents": tuple(locate(AGENTS, name) for name in experiment.agents),
        "prompts": tuple(locate(PROMPTS, name) for name in experiment.prompts),
        "registry": experiment.registry and locate(REGISTRIES, experiment.registry),
        "suite": locate(SUITES, experiment.suite),
    }
    if "runs_dir" in experiment.model_fields_set:
        changes["runs_dir"] = from_here(experiment.runs_dir)
    return experiment.model_copy(update=changes)
