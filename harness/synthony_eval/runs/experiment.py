"""The options of a run, each declared once.

A field of `Experiment` is a key of an experiment's file, an argument of `run`, and a flag. Only
the key of a list is plural. Each model setting that has a flag is an option for every model too.
"""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, product
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_origin

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveInt,
    WrapValidator,
)

from synthony_eval.benchmark.intents import refuse_split_weights
from synthony_eval.errors import InputError, check_known
from synthony_eval.files.documents import Document, read_document, validate
from synthony_eval.files.resources import ResourceFolder, read_file
from synthony_eval.llm.settings import DEFAULT_MODEL, SETTINGS, ModelSettings

T = TypeVar("T")
ModelLike = str | ModelSettings | Mapping[str, Any]

DEFAULT_SUITE = "standard"
_DEFAULT_SAMPLE = 42
"""One case of each test family of the default suite. It applies if no cases are chosen."""
DEFAULT_LLM_AGENT = "briefed"
DEFAULT_AGENTS = (DEFAULT_LLM_AGENT, "random", "best-fixed")
MAX_REPEATS = 10_000

_SWEPT = ("temperature", "reasoning_effort")
"""The model settings that may have several values, with one run for each."""


@dataclass(frozen=True)
class Flag:
    """How a field of `Experiment` appears on the command line."""

    help: str
    metavar: str | None = None
    default: str | None = None
    """The default in words, where the field's own value does not say it."""


def as_list(value: object) -> list[Any]:
    """Return one value, several or `None` as a list."""
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping | Document):
        return list(value)
    return [] if value is None else [value]


def _sweep_values(value: object) -> list[Any]:
    """Return the values of a swept setting. Here `None` is a value: the setting is not sent."""
    return as_list(value) or [None]


def _refuse_file_name(level: str) -> str:
    if Path(level).suffix:
        raise ValueError("this looks like a file, not a level. Put the file before the flags")
    return level


def _sweep(model: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a model's settings once for each combination of the swept ones."""
    axes = {name: _sweep_values(model[name]) for name in _SWEPT if name in model}
    for values in product(*axes.values()):
        yield {**model, **dict(zip(axes, values, strict=True))}


def _in_sweep(model: ModelSettings, sweep: Sequence[ModelSettings]) -> ModelSettings:
    """Return one model of a sweep, labelled by what varies and with its share of the rate limit."""
    if len(sweep) == 1:
        return model
    varied = {n: getattr(model, n) for n in _SWEPT if len({getattr(m, n) for m in sweep}) > 1}
    hint = ", ".join(f"{name} {'unset' if v is None else v}" for name, v in varied.items())
    label, rate = f"{model.label or model.name} ({hint})", model.requests_per_minute
    return model.model_copy(
        update={"label": label, "requests_per_minute": rate and rate / len(sweep)}
    )


def _read_model(given: object, create: Callable[[object], ModelSettings]) -> list[ModelSettings]:
    """Return the models that one entry of `models` stands for."""
    given = {"name": given} if isinstance(given, str) else given
    return list(map(create, _sweep(given) if isinstance(given, Mapping) else [given]))


_Several = Annotated[tuple[T, ...], BeforeValidator(as_list)]
_Swept = Annotated[tuple[T | None, ...], BeforeValidator(_sweep_values)]
_NameOrPath = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, Path) else v)]
_Models = Annotated[
    _Several[Annotated[ModelSettings, WrapValidator(_read_model)]],
    AfterValidator(lambda entries: tuple(chain.from_iterable(entries))),
]


class Experiment(Document):
    """What to evaluate, on which cases, and where to write the runs."""

    format: Literal[1] = 1
    agents: Annotated[
        _Several[Any],
        Flag(
            "Names or files; `offline` is all that need no model.",
            "NAME...",
            " ".join(DEFAULT_AGENTS),
        ),
    ] = ()
    models: Annotated[
        _Models, Flag("LiteLLM names, or local/NAME.", "NAME...", "the embedded model")
    ] = ()
    prompts: Annotated[
        _Several[_NameOrPath], Flag("Names or files, in place of each agent's own.", "NAME...")
    ] = ()
    registry: Annotated[_NameOrPath | None, Flag("published, calibrated, or a file.")] = None
    votes: Annotated[
        PositiveInt | None,
        Flag("Answers a case, each with its own shuffle, combined by Borda count.", "N", "1"),
    ] = None
    temperature: Annotated[
        _Swept[NonNegativeFloat], Flag("Of sampling. Each value is a run.", "T...", "0")
    ] = ()
    reasoning_effort: Annotated[
        _Swept[Annotated[str, AfterValidator(_refuse_file_name)]],
        Flag("Such as low or high. Each value is a run.", "LEVEL..."),
    ] = ()
    suite: Annotated[_NameOrPath, Flag("A suite's name or file.")] = DEFAULT_SUITE
    split: Annotated[str | None, Flag("test, train or all.")] = None
    intents: Annotated[
        _Several[str],
        AfterValidator(refuse_split_weights),
        Flag("Names, or weights such as privacy=2,utility=1.", "NAME..."),
    ] = ()
    cases: Annotated[_Several[str], Flag("Only these, such as abalone/privacy.", "ID...")] = ()
    tables: Annotated[_Several[str], Flag("Only the cases of these tables.", "NAME...")] = ()
    sample: Annotated[
        PositiveInt | None,
        Flag(
            "Only N cases, spread evenly over tables and intents.",
            "N",
            f"{_DEFAULT_SAMPLE} if no suite, split, case or table is named",
        ),
    ] = None
    repeats: Annotated[PositiveInt, Flag("Each shuffles the candidates anew.")] = Field(
        1, le=MAX_REPEATS
    )
    seed: Annotated[int, Flag("Fixes the sample, the shuffles and a model's seed.")] = 0
    race: Annotated[bool, Flag("Stop asking a model once it is worse than another.")] = False
    max_cost: Annotated[
        NonNegativeFloat | None, Flag("Stop, resumably, before spending more in all.", "USD")
    ] = None
    concurrency: Annotated[
        PositiveInt | None,
        Flag("Cases at once, for each model or agent.", "N", "8 for a model, else 1"),
    ] = None
    cache: Annotated[bool, Flag("Always ask the model, and replace its cached replies.")] = True
    cache_days: Annotated[
        NonNegativeFloat | None,
        Flag("How long a cached reply is used.", "DAYS", "3; for an embedded model, no limit"),
    ] = None
    runs_dir: Annotated[_NameOrPath, Flag("Where run files go.", "DIR")] = Field(
        "runs", min_length=1
    )
    tag: Annotated[str | None, Flag("A short label to filter by, such as your name.")] = None
    note: Annotated[str | None, Flag("Why you made this run.")] = None

    @property
    def sample_size(self) -> int | None:
        """The `sample`, which has a default only if no suite, split, case or table is named."""
        is_chosen = "suite" in self.model_fields_set or self.split or self.cases or self.tables
        return self.sample or (None if is_chosen else _DEFAULT_SAMPLE)

    def model_variants(self, options: Mapping[str, Any]) -> list[ModelSettings]:
        """Return the models, or else the embedded one, with the options and sweeps applied."""
        given = _given(options, _MODEL_OPTIONS) | _given(dict(self), [*_SWEPT, "concurrency"])
        sweeps: dict[str, list[ModelSettings]] = {}
        for model in self.models or [ModelSettings(name=DEFAULT_MODEL)]:
            for settings in _sweep(_settings_of(model) | given):
                variant = validate(settings, ModelSettings, "The options")
                sweep = sweeps.setdefault(variant.model_dump_json(exclude=set(_SWEPT)), [])
                if variant not in sweep:
                    sweep.append(variant)
        return [_in_sweep(model, sweep) for sweep in sweeps.values() for model in sweep]


FLAGS = {
    key.removesuffix("s") if get_origin(field.annotation) is tuple else key: (key, note)
    for key, field in Experiment.model_fields.items()
    for note in field.metadata
    if isinstance(note, Flag)
}
"""The field of `Experiment` behind each option, with its flag."""

_MODEL_OPTIONS = [name for name, setting in SETTINGS.items() if setting.help]


def read_experiment(file: str | Path | None, options: Mapping[str, Any]) -> Experiment:
    """Return the file's experiment, with each given option in place of the file's value."""
    check_model_options(options, others=FLAGS)
    given = {FLAGS[name][0]: value for name, value in _given(options, FLAGS).items()}
    stored = _from_file(Path(file)) if file else {}
    return validate(stored | given, Experiment, "The options")


def configure(model: ModelSettings, options: Mapping[str, Any]) -> ModelSettings:
    """Return the model with the settings that the options give. Other options are ignored."""
    settings = _settings_of(model) | _given(options, _MODEL_OPTIONS)
    return validate(settings, ModelSettings, "The options")


def check_model_options(options: Mapping[str, Any], others: Collection[str] = ()) -> None:
    """Raise `InputError` if an option is neither a model setting nor one of these others."""
    check_known("option", [*others, *_MODEL_OPTIONS], *options)


def _given(options: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Return those of the named options that are neither `None` nor an empty list."""
    return {
        name: value
        for name, value in options.items()
        if name in names and value is not None and (not isinstance(value, list | tuple) or value)
    }


def _settings_of(document: Document) -> dict[str, Any]:
    """Return the fields that were given, without the defaults."""
    return {name: getattr(document, name) for name in document.model_fields_set}


def _from_file(path: Path) -> dict[str, Any]:
    """Return the keys that an experiment's file sets. A path in it is relative to the file."""
    # Imported here, so that `run --help` loads neither the agents nor the benchmark.
    from synthony_eval.agents.prompts import PROMPTS
    from synthony_eval.agents.spec import AGENTS
    from synthony_eval.benchmark.registry import REGISTRIES
    from synthony_eval.benchmark.suites import SUITES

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

    located = {
        "models": tuple(map(locate_model, experiment.models)),
        "agents": tuple(locate(AGENTS, name) for name in experiment.agents),
        "prompts": tuple(locate(PROMPTS, name) for name in experiment.prompts),
        "registry": experiment.registry and locate(REGISTRIES, experiment.registry),
        "suite": locate(SUITES, experiment.suite),
        "runs_dir": from_here(experiment.runs_dir),
    }
    return {key: located.get(key, value) for key, value in _settings_of(experiment).items()}
