"""Strategies: the code that an agent's `strategy` names, and the settings that it takes."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import partial, wraps
from importlib.metadata import entry_points
from types import SimpleNamespace
from typing import Annotated, Any, cast, get_type_hints

from pydantic import Field, create_model

from synthony_eval.agents import baselines
from synthony_eval.agents.learned import Learned
from synthony_eval.agents.llm_agent import LanguageAgent
from synthony_eval.agents.pilot import Pilot
from synthony_eval.agents.protocol import LLM_STRATEGY, Agent
from synthony_eval.agents.synthony import Synthony
from synthony_eval.agents.user_code import run_file
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.files.documents import Document, validate
from synthony_eval.files.resources import Resource

_ENTRY_POINTS = "synthony_eval.agents"
SUPPLIED = ("model", "prompt", "registry", "tools", "trial_runner")
"""A constructor that has one of these parameters is handed that thing. The rest are settings."""

_COMMON_SETTINGS = {
    "votes": (Annotated[int, Field(ge=1, le=100, exclude_if=lambda votes: votes == 1)], 1),
    "ignored_families": (Annotated[tuple[str, ...], Field(exclude_if=lambda names: not names)], ()),
}
"""Every agent takes these, unless its strategy has a setting of the same name."""

Strategy = Callable[..., Agent]
"""An agent's class, or a function that stands in for its constructor."""

BUILT_IN_STRATEGIES: dict[str, Strategy] = {
    "best-fixed": baselines.BestFixed,
    "heuristic": baselines.Heuristic,
    "knn": baselines.Knn,
    "learned": Learned,
    LLM_STRATEGY: LanguageAgent,
    "logistic": baselines.Logistic,
    "majority": baselines.Majority,
    "pilot": Pilot,
    "random": baselines.Random,
    "synthony": Synthony,
    "tree": baselines.Tree,
}


def plugin_names() -> list[str]:
    """Return the names of the strategies that installed packages register."""
    return sorted(entry_points(group=_ENTRY_POINTS).names)


def named_strategy(name: str) -> Strategy:
    """Return the built-in strategy of this name, or else the one that a package registers."""
    if name in BUILT_IN_STRATEGIES:
        return BUILT_IN_STRATEGIES[name]
    for entry in entry_points(group=_ENTRY_POINTS, name=name):
        try:
            loaded = entry.load()
        except Exception as error:
            raise InputError(f"The entry point {entry.value} failed to load: {error!r}") from error
        return function_strategy(loaded) if _ranks_a_case(loaded) else cast(Strategy, loaded)
    raise unknown_name("strategy", name, (*BUILT_IN_STRATEGIES, *plugin_names()))


def strategy_in_file(code: Resource, name: str = "") -> Strategy:
    """Run a Python file, and return its agent of this name or else its only one.

    An agent is a class with a `rank` method. In a file with none, it is the function `rank`, or
    failing that a function whose first parameter is `case`.
    """
    module = run_file(code)
    defined: dict[str, Any] = {
        key: item
        for key, item in vars(module).items()
        if (inspect.isclass(item) or inspect.isfunction(item))
        and item.__module__ == module.__name__
    }
    classes = {key: item for key, item in defined.items() if hasattr(item, "rank")}
    functions = {key: item for key, item in defined.items() if _ranks_a_case(item)}
    if name and name not in classes | functions:
        raise unknown_name(f"agent in {code.label}:", name, classes | functions)
    public = ["rank"] if "rank" in functions else [f for f in functions if not f.startswith("_")]
    if not (names := [name] if name else list(classes) or public):
        raise InputError(
            f"{code.label} defines no agent. Add a function `rank(case)`, or a class with a "
            "method `rank(self, case)`."
        )
    if len(names) > 1:
        raise InputError(
            f"{code.label} defines {len(names)} agents: {', '.join(names)}. Keep one, or name "
            f"it in an agent file: `strategy: {code.path.name}:{names[0]}`."
        )
    return classes.get(names[0]) or function_strategy(functions[names[0]])


def function_strategy(function: Callable[..., object]) -> Strategy:
    """Return the strategy of a function `rank(case, ...)`, whose further parameters it takes."""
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


def read_settings(strategy: Strategy, given: Mapping[str, Any], source: str) -> Document:
    """Check settings against the parameters of a strategy's constructor, and fill in defaults."""
    declared: tuple[Any, ...] = fields(strategy) if is_dataclass(strategy) else ()
    factories = {f.name: f.default_factory for f in declared if f.default_factory is not MISSING}
    try:
        constructor = strategy.__init__ if inspect.isclass(strategy) else strategy
        hints = get_type_hints(constructor, include_extras=True)
    except NameError:  # Annotations that exist only for a type checker.
        hints = {}
    settings: dict[str, Any] = {}
    for name, parameter in inspect.signature(strategy).parameters.items():
        if name in SUPPLIED or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        default = ... if parameter.default is parameter.empty else parameter.default
        if name in factories:
            default = Field(default_factory=factories[name])
        settings[name] = hints.get(name, Any), default
    settings |= {name: common for name, common in _COMMON_SETTINGS.items() if name not in settings}
    return validate(given, create_model("Settings", __base__=Document, **settings), source)
