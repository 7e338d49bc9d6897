"""The capability registry: what each synthesizer is believed to cope with."""

from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean
from typing import Literal, get_args

from pydantic import Field

from synthony_eval.benchmark.cases import SolvedCase
from synthony_eval.files.documents import Document, read_document
from synthony_eval.files.resources import YAML, Resource, ResourceFolder
from synthony_eval.synthesis.oracle.cells import Capability
from synthony_eval.synthesis.scores.definitions import SCORES, Score
from synthony_eval.synthesis.tables.profiles import Profile

REGISTRIES = ResourceFolder("registry", "registry/capabilities", YAML)
PUBLISHED, CALIBRATED = "published", "calibrated"

# The SYNTHONY authors' steps from a preservation score to the levels 1 to 4.
_LEVEL_STEPS = (0.25, 0.50, 0.75, 0.90)


class Levels(Document):
    """From 0 (cannot) to 4 (excels): what a synthesizer offers, or what a table requires."""

    skew: int = Field(ge=0, le=4)
    cardinality: int = Field(ge=0, le=4)
    zipf: int = Field(ge=0, le=4)
    small: int = Field(ge=0, le=4)
    correlation: int = Field(ge=0, le=4)
    dp: int = Field(default=0, ge=0, le=4)


NO_LEVELS = Levels(skew=0, cardinality=0, zipf=0, small=0, correlation=0)


class RegistryEntry(Document):
    """What a registry says of one synthesizer."""

    description: str = ""
    levels: Levels
    quality: float = Field(default=0.5, ge=0, le=1)
    needs_gpu: bool = False
    min_rows: int = 0
    max_rows: int | None = None
    scores: dict[Score, float] = {}
    """Mean measured scores. A registry that has them is drawn from an oracle."""


class Registry(Document):
    """A capability registry: `synthesizers` holds each one's entry by name."""

    format: Literal[1] = 1
    credit: str = ""
    synthesizers: dict[str, RegistryEntry]

    @staticmethod
    @lru_cache(maxsize=8)
    def read(file: Resource) -> "Registry":
        """Return the registry in a file, which every agent and fold would otherwise parse again."""
        return read_document(file, Registry)

    def descriptions_only(self) -> "Registry":
        """Return the registry without its judgements, which is what the lowest track may see."""
        entries = {
            name: RegistryEntry(description=entry.description, levels=NO_LEVELS)
            for name, entry in self.synthesizers.items()
        }
        return Registry(synthesizers=entries)


def descriptions(*more: Registry) -> dict[str, str]:
    """Return a line on how each synthesizer works. The published lines, which judge none, win."""
    registries = (*more, Registry.read(REGISTRIES.find(PUBLISHED)))
    return {name: e.description for one in registries for name, e in one.synthesizers.items()}


def calibrate(published: Registry, solved: Sequence[SolvedCase]) -> Registry:
    """Return a registry whose figures are measured on the training tables.

    Descriptions and DP levels cannot be measured and stay as published, as does the level of a
    stress that no training table can show. Row ranges and hardware needs are dropped: every
    candidate was measured on every table, on a CPU.
    """
    tables = list({example.table: example for example in solved}.values())
    unknown = RegistryEntry(levels=NO_LEVELS)
    entries = {
        name: _calibrated(name, published.synthesizers.get(name, unknown), tables)
        for name in tables[0].measurements
    }
    return Registry(credit=f"Measured on {len(tables)} training tables.", synthesizers=entries)


def _calibrated(name: str, published: RegistryEntry, tables: Sequence[SolvedCase]) -> RegistryEntry:
    levels = {}
    for capability in get_args(Capability):
        able = [table for table in tables if capability in table.measurements[name].preservation]
        # A table under the stress is the real test; a calmer one is better than no evidence.
        evidence = [table for table in able if _is_stressed(table.case.profile, capability)] or able
        if evidence:
            kept = fmean(table.measurements[name].preservation[capability] for table in evidence)
            levels[capability] = sum(kept >= step for step in _LEVEL_STEPS)

    measured = [table.measurements[name].scores for table in tables]
    known = {score: [row[score] for row in measured if score in row] for score in SCORES}
    scores = {score: fmean(values) for score, values in known.items() if values}
    return RegistryEntry(
        description=published.description,
        levels=published.levels.model_copy(update=levels),
        quality=(scores["shapes"] + scores["pairs"]) / 2,
        scores=scores,
    )


def _is_stressed(profile: Profile, capability: Capability) -> bool:
    if capability == "correlation":
        return profile.weak_correlation
    return profile.stress[capability].stressed
