"""Strategies: the code that an agent's `strategy` names, and the settings that it takes."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import partial, wraps
from importlib.metadata import entry_points
from types import SimpleNamespace
from typing import Any, cast, get_type_hints

from pydantic import ConfigDict, Field, create_model

from synthony_eval.agents.baselines import (
    BestFixed,
    Heuristic,
    Knn,
    Logistic,
    Majority,
    Random,
    Tree,
)
from synthony_eval.agents.learned import Learned
from synthony_eval.agents.llm_agent import LanguageAgent
from synthony_eval.agents.pilot import Pilot
from synthony_eval.agents.protocol import Agent
from synthony_eval.agents.synthony import Synthony
from synthony_eval.agents.user_code import run_file
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.files.documents import Document, validate
from synthony_eval.files.resources import Resource

_ENTRY_POINTS = "synthony_eval.agents"
SUPPLIED = ("model", "prompt", "registry", "tools", "trial_runner")
"""A constructor that has one of these parameters is handed that thing. The rest are settings."""

Strategy = Callable[..., Agent]
"""An agent's class, or a function that stands in for its constructor."""

_BUILT_IN: dict[str, Strategy] = {
    "best-fixed": BestFixed,
    "heuristic": Heuristic,
    "knn": Knn,
    "learned": Learned,
    "llm": LanguageAgent,
    "logistic": Logistic,
    "majority": Majority,
    "pilot": Pilot,
    "random": Random,
    "synthony": Synthony,
    "tree": Tree,
}


def plugin_names() -> list[str]:
    """Return the names of the strategies that installed packages register."""
    return sorted(entry_points(group=_ENTRY_POINTS).names)


def is_built_in(name: str) -> bool:
    """Return whether the strategy of this name ships with the package."""
    return name in _BUILT_IN


def strategy_version(name: str) -> int:
    """Return a built-in strategy's version, which is raised whenever its answers change."""
    return int(getattr(_BUILT_IN.get(name), "version", 1))


def named_strategy(name: str) -> Strategy:
    """Return the built-in strategy of this name, or else the one that a package registers.

    Raises:
        InputError: The name is unknown, or its entry point fails to load.
    """
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    for entry in entry_points(group=_ENTRY_POINTS, name=name):
        try:
            loaded = entry.load()
        except Exception as error:
            raise InputError(f"The entry point {entry.value} failed to load: {error!r}") from error
        return function_strategy(loaded) if _ranks_a_case(loaded) else cast(Strategy, loaded)
    raise unknown_name("strategy", name, (*_BUILT_IN, *plugin_names()))


def strategy_in_file(code: Resource, name: str = "") -> Strategy:
    """Run a Python file, and return its agent of this name or else its only one.

    An agent is a class with a `rank` method. In a file with none, it is the function `rank`, or
    failing that a function whose first parameter is `case`.

    Raises:
        InputError: The file fails to run, or has no such agent.
    """
    defined = run_file(code)
    classes = {key: item for key, item in defined.items() if hasattr(item, "rank")}
    functions = {key: item for key, item in defined.items() if _ranks_a_case(item)}
    if name and name not in classes | functions:
        raise unknown_name(f"agent in {code.label}:", name, classes | functions)
    if not name:
        public = [key for key in functions if not key.startswith("_")]
        names = list(classes) or (["rank"] if "rank" in functions else public)
        if not names:
            raise InputError(
                f"{code.label} defines no agent. Add a function `rank(case)`, or a class with a "
                "method `rank(self, case)`."
            )
        if len(names) > 1:
            raise InputError(
                f"{code.label} defines {len(names)} agents: {', '.join(names)}. Keep one, or name "
                f"it in an agent file: `strategy: {code.path.name}:{names[0]}`."
            )
        [name] = names
    return classes[name] if name in classes else function_strategy(functions[name])


def tool_in_file(code: Resource, name: str) -> Callable[..., object]:
    """Run a Python file, and return its function of this name, or raise `InputError`."""
    functions = {key: item for key, item in run_file(code).items() if inspect.isfunction(item)}
    if name not in functions:
        raise unknown_name(f"function in {code.label}:", name, functions)
    return functions[name]


def function_strategy(function: Callable[..., object]) -> Strategy:
    """Return the strategy of a function `rank(case, ...)`.

    Its further parameters are treated as those of a constructor.
    """
    signature = inspect.signature(function)
    if not signature.parameters:
        raise InputError("A function that ranks must take the case: `def rank(case)`.")

    @wraps(function, assigned=("__name__", "__annotations__"), updated=())
    def create(**arguments: object) -> Agent:
        return SimpleNamespace(rank=partial(function, **arguments))

    further = list(signature.parameters.values())[1:]
    create.__signature__ = signature.replace(parameters=further)  # type: ignore[attr-defined]
    return create


def _ranks_a_case(item: object) -> bool:
    if not inspect.isfunction(item):
        return False
    return item.__name__ == "rank" or next(iter(inspect.signature(item).parameters), "") == "case"


class _Settings(Document):
    model_config = ConfigDict(protected_namespaces=())


def read_settings(
    strategy: Callable[..., object], given: Mapping[str, Any], source: str
) -> Document:
    """Check settings against the parameters of a strategy's constructor, and fill in defaults.

    Raises:
        InputError: A setting is unknown, missing or of the wrong type. `source` names its place.
    """
    factories = (
        {f.name: f.default_factory for f in fields(strategy)} if is_dataclass(strategy) else {}
    )
    try:
        constructor = strategy.__init__ if inspect.isclass(strategy) else strategy
        hints = get_type_hints(constructor, include_extras=True)
    except NameError:  # Annotations that exist only for a type checker.
        hints = {}
    model_fields: dict[str, Any] = {}
    for name, parameter in inspect.signature(strategy).parameters.items():
        if name in SUPPLIED or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        default = ... if parameter.default is parameter.empty else parameter.default
        if (factory := factories.get(name, MISSING)) is not MISSING:
            default = Field(default_factory=factory)
        model_fields[name] = hints.get(name, Any), default
    return validate(given, create_model("Settings", __base__=_Settings, **model_fields), source)
