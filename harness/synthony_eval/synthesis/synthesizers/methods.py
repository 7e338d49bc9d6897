"""The declarations of the built-in synthesizers, and `create_synthesizer`, which makes one by name.

To add a synthesizer, write its module and name it below. Its name on the command line, its place
among the candidates and the extra that it needs all follow from that.
Importing this module imports no synthesizer, and so neither numpy nor torch.

A synthesizer may also be named by a code from "Utility Assessment of Synthetic Data Generation
Methods". A code is a method (`P`, `D`, `CP` or `CC`), then optionally an order (`O`, `V`, `H` or
`L`), `T` for proper synthesis and `Se` for selective predictors.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from importlib import import_module
from itertools import product
from typing import TYPE_CHECKING, Any, Literal

from synthony_eval.errors import InputError, check_known, has_extra, require_extra, unknown_name

if TYPE_CHECKING:
    from synthony_eval.synthesis.synthesizers.base import Synthesizer

NamedOrder = Literal["original", "opposite", "most-levels-first", "most-levels-last"]
"""The orders in which a sequential synthesizer can draw columns, besides a list of them."""

# Each class's name, and its module below this package. Agents rank the candidates.
_CANDIDATES = {
    "AIM": "private.aim",
    "ARF": "arf",
    "AutoDiff": "neural.autodiff",
    "BayesianNetwork": "bayesian_network",
    "CART": "sequential.cart",
    "DPCART": "private.dpcart",
    "NFlow": "neural.nflow",
    "SMOTE": "smote",
    "TabDDPM": "neural.tabddpm",
    "TVAE": "neural.tvae",
}
# These are measured to show the two ends of each score.
_CONTROLS = {"Identity": "controls", "Independent": "controls"}
# These are candidates only in a suite that names them.
_STUDY_METHODS = {
    "Parametric": "sequential.parametric",
    "SaturatedCART": "sequential.saturated",
    "SaturatedPMM": "sequential.saturated",
}
METHODS = _CANDIDATES | _CONTROLS | _STUDY_METHODS
CANDIDATES, CONTROLS, STUDY_METHODS = tuple(_CANDIDATES), tuple(_CONTROLS), tuple(_STUDY_METHODS)
NEURAL = tuple(name for name, module in METHODS.items() if module.startswith("neural."))
"""They need the `synth` extra, and train for a number of steps that more rows do not raise."""
PRIVATE = tuple(name for name, module in METHODS.items() if module.startswith("private."))
"""They give a differential privacy guarantee."""


@dataclass(frozen=True)
class Variant:
    """A method of the utility study, with the settings that its code stands for."""

    code: str
    method: str
    order: NamedOrder | None
    """None where the user lists the columns."""
    proper: bool
    selective: bool

    @property
    def open_settings(self) -> tuple[str, ...]:
        """Which of `order` and `predictors` the code leaves to the user."""
        return ("order",) * (self.order is None) + ("predictors",) * self.selective

    def settings(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the settings that the code implies, together with those `given`.

        A setting that contradicts the code is refused, because cells are stored under the code.
        """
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


_METHOD_CODES = {"P": "Parametric", "D": "CART", "CP": "SaturatedPMM", "CC": "SaturatedCART"}
_ORDER_CODES: dict[str, NamedOrder | None] = {
    "": "original",
    "O": "opposite",
    "V": None,
    "H": "most-levels-first",
    "L": "most-levels-last",
}
VARIANTS = {
    code: Variant(code, _METHOD_CODES[stem], _ORDER_CODES[order], bool(proper), bool(selective))
    for stem, order, proper, selective in product(
        _METHOD_CODES, _ORDER_CODES, ("", "T"), ("", "Se")
    )
    for code in [stem + order + proper + selective]
}

_ALIASES = {"Sample": "Independent", "S": "Independent"}
_CANONICAL_NAMES = {name.casefold(): name for name in (*METHODS, *_ALIASES, *VARIANTS)}


def create_synthesizer(name: str, /, **settings: Any) -> "Synthesizer":
    """Return a built-in synthesizer that has not been fitted yet.

    Args:
        name: A name such as `CART`, or a code such as `DOT`, in any case. A synthesizer that is
            made from a code has the code as its `name`.
        **settings: The synthesizer's settings, such as `min_leaf=10`.

    Raises:
        InputError: The name or a setting is unknown, a value is invalid, or the synthesizer needs
            an extra that is not installed.
    """
    name = canonical_name(name)
    if variant := VARIANTS.get(name):
        synthesizer = _instantiate(variant.method, variant.settings(settings))
    else:
        synthesizer = _instantiate(_ALIASES.get(name, name), settings)
    if name != synthesizer.name:
        vars(synthesizer)["name"] = name
    return synthesizer


def canonical_name(name: str) -> str:
    """Return the usual spelling of a built-in synthesizer's name or code, given in any case."""
    if not is_built_in(name):
        error = unknown_name("synthesizer", name, (*METHODS, "Sample"))
        raise InputError(
            f"{error} Or give a code: S, or P, D, CP or CC followed by any of an order "
            "(O, V, H or L), T and Se, such as DOT."
        )
    return _CANONICAL_NAMES[name.casefold()]


def is_built_in(name: str) -> bool:
    """Return whether `name` is a built-in synthesizer's name or code, in any case."""
    return name.casefold() in _CANONICAL_NAMES


def is_installed(name: str) -> bool:
    """Return whether `name` is built in, and the extra that it needs, if any, is installed."""
    return is_built_in(name) and (name not in NEURAL or has_extra("synth"))


def _instantiate(name: str, settings: dict[str, Any]) -> "Synthesizer":
    if name in NEURAL:
        require_extra("synth", name)
    method: type[Synthesizer] = getattr(import_module(f"{__package__}.{METHODS[name]}"), name)
    known = [field.name for field in fields(method) if field.init]
    if settings and not known:
        raise InputError(f"{name} has no settings. Leave out {next(iter(settings))!r}.")
    check_known(f"{name} setting", known, *settings)
    return method(**settings)
