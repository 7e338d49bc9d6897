"""A case, which an agent may see, and its solution, which it may see for training tables only."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Self

from synthony_eval.benchmark.intents import Intent
from synthony_eval.files.documents import Document
from synthony_eval.files.resources import digest
from synthony_eval.synthesis.oracle.cells import Capability, Size, Trial, Versions
from synthony_eval.synthesis.scores.definitions import Score
from synthony_eval.synthesis.tables.profiles import Profile
from synthony_eval.synthesis.workers.job import Phase

Ranking = tuple[str, ...]
"""Every candidate once, best first."""


@dataclass(frozen=True)
class Case:
    """All that an agent is told. The table's name is left out: a model might know its results."""

    profile: Profile
    intent: Intent
    candidates: tuple[str, ...]
    """Shuffled. Small models repeat the order they are shown, which must not pass for skill."""
    seed: int
    """Fixed by the run's seed, the case and the repeat: the source of any randomness."""
    repeat_seed: int = 0
    """Fixed by the run's seed and the repeat alone, for what all cases of a repeat share."""

    def rank_by(self, merit: Mapping[str, float]) -> Ranking:
        """Rank the candidates, highest merit first. Ties keep the shuffled order."""
        return tuple(sorted(self.candidates, key=lambda name: -merit[name]))

    def for_vote(self, number: int) -> Self:
        """Return the case with the seed and shuffle of one vote. Vote 0 is the case itself."""
        if number == 0:
            return self
        seed = seed_from(f"{self.seed}/vote/{number}")
        return replace(self, seed=seed, candidates=shuffled(self.candidates, f"shown/{seed}"))


@dataclass(frozen=True, kw_only=True)
class NamedCase(Case):
    """A case with its place in the suite. Keep these names from a model."""

    id: str
    table: str
    family: str
    """Tables of one family share rows, so errors should be clustered by it."""


class Solution(Document):
    """The oracle's answer to a case."""

    ranking: Ranking
    scores: dict[str, float] | None = None
    """Each candidate's score for the intent. A bare gold ranking has none."""
    contenders: tuple[str, ...] = ()
    """The candidates within seed noise of the best, the best included."""


@dataclass(frozen=True)
class Measurement:
    """The cells of one synthesizer on one table, over all seeds."""

    seeds: tuple[Mapping[Score, float], ...]
    preservation: Mapping[Capability, float]
    cpu_seconds: float
    phase_seconds: Mapping[Phase, float] = field(default_factory=dict)
    versions: Versions | None = None

    @property
    def total_seconds(self) -> float:
        """The CPU time to fit, sample and score with one seed."""
        return self.cpu_seconds + self.phase_seconds.get("score", 0)

    @cached_property
    def scores(self) -> dict[Score, float]:
        """Each score's mean over the seeds."""
        return {score: fmean([seed[score] for seed in self.seeds]) for score in self.seeds[0]}

    @cached_property
    def seed_splits(self) -> list[tuple[Self, Self]]:
        """For each seed, the measurement with that seed alone and with the others alone."""
        seeds = self.seeds
        return [
            (replace(self, seeds=(seed,)), replace(self, seeds=seeds[:place] + seeds[place + 1 :]))
            for place, seed in enumerate(seeds)
        ]


class TrialResult(Document):
    """What an agent learns from one trial."""

    synthesizer: str
    size: Size
    scores: dict[Score, float] = {}
    """Empty if it failed, or if the synthesizer is not installed."""
    cpu_seconds: float
    """The time to fit, sample and score."""
    error: str | None = None

    @classmethod
    def of(cls, trial: Trial) -> Self:
        return cls(
            synthesizer=trial.synthesizer,
            size=trial.size,
            scores=trial.scores,
            cpu_seconds=round(trial.total_seconds, 3),
            error=trial.failure and trial.failure.message,
        )


TableTrials = Mapping[tuple[str, Size], TrialResult]
"""One table's trials, by candidate and size."""


@dataclass(frozen=True)
class SolvedCase:
    """A case of a training table, with all that was measured on it."""

    table: str
    case: Case
    solution: Solution
    measurements: Mapping[str, Measurement]
    trials: TableTrials = field(default_factory=dict)
    """Filled only for an agent that may run trials itself."""
    derived_from: str | None = None

    @property
    def family(self) -> str:
        """Tables of one family share rows. Keep them together when you validate a model."""
        return self.derived_from or self.table


def by_intent(solved: Iterable[SolvedCase]) -> dict[str, list[SolvedCase]]:
    """Group cases by the name of their intent."""
    groups = defaultdict(list)
    for example in solved:
        groups[example.case.intent.name].append(example)
    return groups


def seed_from(text: str) -> int:
    """Return a seed of 31 bits, the widest that every provider accepts."""
    return int(digest(text)[:8], 16) >> 1


def shuffled(names: Iterable[str], seed: object) -> tuple[str, ...]:
    """Return the names in a random order that no version of Python or numpy can change."""
    return tuple(sorted(names, key=lambda name: digest(f"{seed}/{name}")))
