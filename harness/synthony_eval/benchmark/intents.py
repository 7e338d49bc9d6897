"""An intent: what a user wants of a synthesizer, as weights and floors over the four scores."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, field_validator

from synthony_eval.errors import InputError, check_known
from synthony_eval.files.documents import Document, read_document, validate
from synthony_eval.files.resources import BUILT_IN, REGISTRY_FILES, Resource, read_file
from synthony_eval.synthesis.scores.definitions import SCORE_DEFINITIONS, SCORES, Score

_OPERATOR = re.compile("([<>]?=|[<>≤≥])")


class _Definition(Document):
    """An entry of `intents.yaml`."""

    description: str
    weights: dict[Score, NonNegativeFloat]
    floors: dict[Score, Annotated[float, Field(gt=0, le=1)]] = Field(
        default={}, exclude_if=lambda floors: not floors
    )
    """A score that falls short of its floor costs the shortfall."""

    @field_validator("weights")
    @classmethod
    def _drop_zeros(cls, weights: dict[Score, float]) -> dict[Score, float]:
        if not any(weights.values()):
            raise ValueError("at least one weight must be above 0")
        return {score: weight for score, weight in weights.items() if weight}


class Intent(_Definition):
    """A way to turn a synthesizer's four scores into one."""

    name: str

    def value(self, scores: Mapping[Score, float]) -> float:
        """Return the weighted mean of one set of scores, less any shortfall under a floor."""
        weights, rules = self.weights, SCORE_DEFINITIONS
        total = sum([weight * rules[s].capped(scores[s]) for s, weight in weights.items()])
        shortfalls = [max(0.0, low - rules[s].capped(scores[s])) for s, low in self.floors.items()]
        return total / sum(weights.values()) - sum(shortfalls)


class _IntentsFile(Document):
    format: Literal[1] = 1
    intents: dict[str, _Definition]


def named_intents() -> dict[str, Intent]:
    """Return the built-in intents and those of the working directory, which override them."""
    built_in = read_file(BUILT_IN / "registry/intents.yaml")
    return intents_in(built_in) | intents_in(REGISTRY_FILES.find("intents"))


def intents_in(file: Resource) -> dict[str, Intent]:
    definitions = read_document(file, _IntentsFile).intents
    return {name: Intent(name=name, **dict(entry)) for name, entry in definitions.items()}


def find_intent(text: str) -> Intent:
    """Return the intent of this name, or one given as weights, as in `utility=1,privacy>=0.8`."""
    intents = named_intents()
    if "=" in text or (text not in intents and _OPERATOR.search(text)):
        return _from_weights(text, intents)
    check_known("intent", intents, text)
    return intents[text]


def refuse_split_weights(intents: tuple[str, ...]) -> tuple[str, ...]:
    """Refuse `[privacy=2,utility=1]`, which YAML reads as two intents of one score each."""
    for pair in pairwise(intents):
        if all("=" in text and "," not in text for text in pair):
            raise ValueError(
                f"{' and '.join(pair)} would be two intents. For one, write "
                f'"{",".join(pair)}" in quotes; for two, give their names'
            )
    return intents


def _from_weights(text: str, named: Mapping[str, Intent]) -> Intent:
    if re.search(r"\d,\d+(,|$)", text):
        raise InputError(f"The intent {text!r} has a decimal comma. Write 0.5 for 0,5.")
    simple = [i for i in named.values() if len(i.weights) == 1 and not i.floors]
    # `fidelity=2` is as natural to type as `shapes=2`.
    scores: dict[str, Score] = {score: score for score in SCORES}
    scores |= {intent.name: score for intent in simple for score in intent.weights}
    typed: dict[str, dict[Score, str]] = {"weights": {}, "floors": {}}
    for term in text.split(","):
        name, operator, number = (*map(str.strip, _OPERATOR.split(term, 1)), "=", "")[:3]
        check_known("score", scores, name)
        if operator not in ("=", ">=", "≥"):
            raise InputError(
                f"The intent {text!r} has {operator!r}. Higher is better on every score: write a "
                f"weight as {name}=1, and a floor as {name}>=0.8."
            )
        numbers = typed["weights" if operator == "=" else "floors"]
        if scores[name] in numbers:
            raise InputError(f"The intent {text!r} gives {scores[name]} twice. Keep one.")
        numbers[scores[name]] = number
    definition = validate({"description": "", **typed}, _Definition, f"The intent {text!r}")
    weights = {score: definition.weights[score] for score in SCORES if score in definition.weights}
    floors = {score: definition.floors[score] for score in SCORES if score in definition.floors}

    aims = {score: intent.description for intent in simple for score in intent.weights}
    terms = [(f"{s}={w:g}", f"Weight {w:g}: {aims.get(s, s)}") for s, w in weights.items()]
    terms += [
        (f"{s}>={low:g}", f"The {s} score should reach {low:g}, and any shortfall is subtracted.")
        for s, low in floors.items()
    ]
    names, sentences = zip(*terms, strict=True)
    return Intent(
        name=",".join(names), description=" ".join(sentences), weights=weights, floors=floors
    )
