"""Strategies: the class that an agent's `strategy` names, and the settings that it takes."""

import inspect
import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from importlib.metadata import entry_points
from types import ModuleType
from typing import Any, get_type_hints

from pydantic import ConfigDict, Field, create_model

from synthony_eval.agents.baselines import BestFixed, Heuristic, Majority, Random
from synthony_eval.agents.learned import Learned
from synthony_eval.agents.llm_agent import LanguageAgent
from synthony_eval.agents.meta_learners import Knn, Logistic, Tree
from synthony_eval.agents.pilot import Pilot
from synthony_eval.agents.synthony import Synthony
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.files.documents import Document, validate
from synthony_eval.files.resources import Resource

_ENTRY_POINTS = "synthony_eval.agents"
SUPPLIED = ("model", "prompt", "registry", "tools", "trial_runner")
"""A constructor that has one of these parameters is handed that thing. The rest are settings."""

_BUILT_IN: dict[str, type] = {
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


def named_strategy(name: str) -> type:
    """Return the built-in strategy of this name, or else the one that a package registers.

    Raises:
        InputError: The name is unknown, or its entry point fails to load.
    """
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    for entry in entry_points(group=_ENTRY_POINTS, name=name):
        try:
            return entry.load()  # type: ignore[no-any-return]
        except Exception as error:
            raise InputError(f"The entry point {entry.value} failed to load: {error!r}") from error
    raise unknown_name("strategy", name, (*_BUILT_IN, *plugin_names()))


def strategy_in_file(code: Resource, name: str = "") -> type:
    """Run a Python file and return its class of this name, or its only one with a `rank` method.

    Raises:
        InputError: The file fails to run, or has no such class.
    """
    module = ModuleType(f"synthony_agent_{code.sha256[:12]}")
    module.__file__ = str(code.path)
    sys.modules[module.__name__] = module  # Dataclasses look their module up there.
    try:
        exec(compile(code.text, module.__file__, "exec"), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == module.__file__]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise InputError(f"{code.label}, line {line}: {type(error).__name__}: {error}") from error

    classes = {
        key: value
        for key, value in vars(module).items()
        if inspect.isclass(value) and value.__module__ == module.__name__ and hasattr(value, "rank")
    }
    if name and name not in classes:
        raise unknown_name(f"class in {code.label}:", name, classes)
    if not name and len(classes) != 1:
        raise InputError(
            f"{code.label} defines {len(classes)} classes with a `rank` method. Keep one, or name "
            f"it in an agent file: `strategy: {code.path.name}:ClassName`."
        )
    return classes[name] if name else next(iter(classes.values()))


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
        hints = get_type_hints(strategy.__init__, include_extras=True)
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
