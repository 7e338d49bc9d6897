"""What the user wants from a synthesizer, as weights over the oracle's scores."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Literal

from pydantic import NonNegativeFloat, field_validator

from synthony_eval.errors import InputError, unknown_name
from synthony_eval.files.documents import Document, read_document, validate
from synthony_eval.files.resources import BUILT_IN, REGISTRY_FILES, Resource, read_file
from synthony_eval.oracle.cells import SCORES, Score


class _Definition(Document):
    description: str
    weights: dict[Score, NonNegativeFloat]

    @field_validator("weights")
    @classmethod
    def _drop_zeros(cls, weights: dict[Score, float]) -> dict[Score, float]:
        if not any(weights.values()):
            raise ValueError("at least one weight must be above 0")
        return {score: weight for score, weight in weights.items() if weight}


class Intent(_Definition):
    name: str

    def value(self, scores: Mapping[Score, float]) -> float:
        """The weighted mean. Privacy passes 1 only by luck, so it counts as 1 at most."""
        total = sum(
            weight * (min(scores[score], 1.0) if score == "privacy" else scores[score])
            for score, weight in self.weights.items()
        )
        return total / sum(self.weights.values())


class _IntentsFile(Document):
    format: Literal[1] = 1
    intents: dict[str, _Definition]


def named_intents() -> dict[str, Intent]:
    """The built-in ones, and over them those of the working directory."""
    built_in = read_file(BUILT_IN / "registry/intents.yaml")
    return intents_in(built_in) | intents_in(REGISTRY_FILES.find("intents"))


def intents_in(file: Resource) -> dict[str, Intent]:
    definitions = read_document(file, _IntentsFile).intents
    return {name: Intent(name=name, **dict(entry)) for name, entry in definitions.items()}


def find_intent(text: str) -> Intent:
    """The intent of this name, or the one that weights such as `privacy=2,utility=1` spell."""
    intents = named_intents()
    if "=" in text:
        return _from_weights(text, intents)
    if text not in intents:
        raise unknown_name("intent", text, intents)
    return intents[text]


def refuse_split_weights(intents: tuple[str, ...]) -> tuple[str, ...]:
    """A validator. YAML reads [privacy=2,utility=1] as two intents, each of one score."""
    for pair in pairwise(intents):
        if all("=" in text and "," not in text for text in pair):
            raise ValueError(
                f"{' and '.join(pair)} would be two intents. For one, write "
                f'"{",".join(pair)}" in quotes; for two, give their names'
            )
    return intents


def _from_weights(text: str, intents: Mapping[str, Intent]) -> Intent:
    if re.search(r"\d,\d+(,|$)", text):
        raise InputError(f"The intent {text!r} has a decimal comma. Write 0.5 for 0,5.")
    # `fidelity=2` is as natural to type as `shapes=2`.
    scores: dict[str, Score] = {score: score for score in SCORES}
    scores |= {n: next(iter(i.weights)) for n, i in intents.items() if len(i.weights) == 1}
    given: dict[Score, str] = {}
    for term in text.split(","):
        key, _, weight = (part.strip() for part in term.partition("="))
        if key not in scores:
            raise unknown_name("score", key, scores)
        if scores[key] in given:
            raise InputError(f"The intent {text!r} weights {scores[key]} twice. Keep one.")
        given[scores[key]] = weight
    definition = {"description": "", "weights": given}
    weights = validate(definition, _Definition, f"The intent {text!r}").weights
    weights = {score: weights[score] for score in SCORES if score in weights}

    aims = {next(iter(i.weights)): i.description for i in intents.values() if len(i.weights) == 1}
    return Intent(
        name=",".join(f"{score}={weight:g}" for score, weight in weights.items()),
        description=" ".join(f"Weight {w:g}: {aims.get(s, s)}" for s, w in weights.items()),
        weights=weights,
    )
