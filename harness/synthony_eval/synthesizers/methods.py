"""The built-in synthesizers by name. Listing them imports none of them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from importlib import import_module
from itertools import product
from typing import TYPE_CHECKING, Any

from synthony_eval.errors import Extra, InputError, has_extra, require_extra, unknown_name

# MERGED The codes by which "Utility Assessment of Synthetic Data Generation Methods" names its
# MERGED variants.  A code is a method, then an order, `T` for proper synthesis and `Se` for
# MERGED selective predictors.

_METHODS = {"P": "Parametric", "D": "CART", "CP": "SaturatedPMM", "CC": "SaturatedCART"}
_ORDERS = {
    "": "original",
    "O": "opposite",
    "V": None,
    "H": "most-levels-first",
    "L": "most-levels-last",
}


@dataclass(frozen=True)
class Variant:
    code: str
    method: str
    order: str | None
    """None where the user lists the columns."""
    proper: bool
    selective: bool

    @property
    def open_settings(self) -> tuple[str, ...]:
        """Which of `order` and `predictors` the code leaves to the user."""
        return ("order",) * (self.order is None) + ("predictors",) * self.selective

    def settings(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """`given`, with what the code stands for. A cell's name must not misstate its settings."""
        predictors = "related" if self.selective else "all"
        implied = {"order": self.order, "predictors": predictors, "proper": self.proper}
        for setting, letter in (("order", "V"), ("predictors", "Se"), ("proper", "T")):
            if setting in given and setting not in self.open_settings:
                raise InputError(
                    f"The code {self.code} already sets {setting!r}, to {implied[setting]!r}. "
                    f"Leave the setting out, use a code with {letter}, or name {self.method}."
                )
        settings = implied | dict(given)
        if self.order is None and isinstance(settings["order"], str | None):
            raise InputError(
                f"{self.code} visits the columns in your own order. List them with "
                "--order A,B,C, or from Python with order=[...]."
            )
        return settings


def _variants() -> dict[str, Variant]:
    found = {}
    for stem, order, proper, selective in product(_METHODS, _ORDERS, ("", "T"), ("", "Se")):
        code = stem + order + proper + selective
        found[code] = Variant(code, _METHODS[stem], _ORDERS[order], bool(proper), bool(selective))
    return found


VARIANTS = _variants()


if TYPE_CHECKING:
    from synthony_eval.synthesizers.base import Synthesizer


@dataclass(frozen=True)
class _Source:
    module: str
    extra: Extra | None = None


_SOURCES = {
    "AIM": _Source("private.aim"),
    "ARF": _Source("arf"),
    "AutoDiff": _Source("neural.autodiff", "synth"),
    "BayesianNetwork": _Source("bayesian_network"),
    "CART": _Source("cart"),
    "DPCART": _Source("private.dpcart"),
    "NFlow": _Source("neural.nflow", "synth"),
    "SMOTE": _Source("smote"),
    "TabDDPM": _Source("neural.tabddpm", "synth"),
    "TVAE": _Source("neural.tvae", "synth"),
    "Identity": _Source("controls"),
    "Independent": _Source("controls"),
    "Parametric": _Source("parametric"),
    "SaturatedCART": _Source("saturated"),
    "SaturatedPMM": _Source("saturated"),
}
_ALIASES = {"Sample": "Independent", "S": "Independent"}
_NAMES = {name.casefold(): name for name in (*_SOURCES, *_ALIASES, *VARIANTS)}

CONTROLS = ("Identity", "Independent")
"""Measured to show the two ends of each score, and never offered to an agent."""
STUDY_METHODS = ("Parametric", "SaturatedCART", "SaturatedPMM")
"""From the utility study. They are candidates only in a suite that names them."""
CANDIDATES = tuple(name for name in _SOURCES if name not in (*CONTROLS, *STUDY_METHODS))
NEURAL = tuple(name for name in CANDIDATES if _SOURCES[name].module.startswith("neural."))
PRIVATE = tuple(name for name in CANDIDATES if _SOURCES[name].module.startswith("private."))
"""Those with a differential privacy guarantee."""


def is_built_in(name: str) -> bool:
    return name.casefold() in _NAMES


def is_installed(name: str) -> bool:
    """Whether `create_synthesizer` can make it here."""
    extra = _SOURCES[name].extra if name in _SOURCES else None
    return is_built_in(name) and (extra is None or has_extra(extra))


def canonical_name(name: str) -> str:
    """The usual spelling of a built-in synthesizer's name or code, given in any case."""
    if not is_built_in(name):
        error = unknown_name("synthesizer", name, (*_SOURCES, "Sample"))
        raise InputError(
            f"{error} Or give a code: S, or P, D, CP or CC followed by any of an order "
            "(O, V, H or L), T and Se, such as DOT."
        )
    return _NAMES[name.casefold()]


def create_synthesizer(name: str, /, **settings: Any) -> "Synthesizer":
    """A built-in synthesizer that has not been fitted yet. A code, such as DOT, is its name."""
    name = canonical_name(name)
    if variant := VARIANTS.get(name):
        synthesizer = _create(variant.method, variant.settings(settings))
    else:
        synthesizer = _create(_ALIASES.get(name, name), settings)
    if name != synthesizer.name:
        vars(synthesizer)["name"] = name
    return synthesizer


def _create(name: str, settings: dict[str, Any]) -> "Synthesizer":
    source = _SOURCES[name]
    if source.extra:
        require_extra(source.extra, name)
    method: type[Synthesizer] = getattr(import_module(f"{__package__}.{source.module}"), name)
    known = [field.name for field in fields(method) if field.init]
    for setting in settings:
        if not known:
            raise InputError(f"{name} has no settings. Leave out {setting!r}.")
        if setting not in known:
            raise unknown_name(f"{name} setting", setting, known)
    return method(**settings)
