"""SYNTHONY (Son et al. 2026): a rule engine that matches capabilities to a table's stresses.

A candidate's score is the sum, over the six capabilities, of a scale factor times how well its
level matches the required one, plus a bonus for its quality. Each intent's factors are fitted to
the Top-1 accuracy of its training cases.

It departs from the authors' code in three ways:

- A candidate that fails a hard filter goes last, where they drop it.
- They search all intents' factors at once. The factors do not interact, so here each intent is
  searched alone, and a ranking does not depend on which other intents are in the run.
- With a registry that has measured scores, quality is the intent's own score.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from synthony_eval.agents.gaussian_process import Floats
from synthony_eval.agents.protocol import Answer, Evidence
from synthony_eval.benchmark.cases import Case, SolvedCase
from synthony_eval.benchmark.intents import Intent
from synthony_eval.benchmark.registry import NO_LEVELS, Levels, Registry, RegistryEntry
from synthony_eval.errors import unknown_name
from synthony_eval.files.documents import Document
from synthony_eval.synthesis.tables.profiles import Dimension, Profile

_CAPABILITIES = tuple(Levels.model_fields)
_UNSCALED = (1.0,) * len(_CAPABILITIES)

_MATCH_BY_SHORTFALL = (1.0, 0.7, 0.4, 0.0, 0.0)
_WEIGHT_IF_NOT_REQUIRED = 0.1
_QUALITY_WEIGHT = 0.3

_LARGEST_FACTOR = 10.0
_ONE_SEARCH_AT_A_TIME = Lock()

_STRICT_DP = 3
_LARGE_ROWS = 50_000
_TIE_MARGIN = 0.05

# The authors' lists, whole: a user's suite may hold the candidates that ours lacks.
_FOR_HARD_PROBLEMS = ("GReaT", "ARF", "TabSyn", "CART", "SMOTE", "BayesianNetwork")
_FOR_SMALL_TABLES = ("ARF", "CART", "BayesianNetwork", "SMOTE")
_FOR_SPEED = ("CART", "ARF", "SMOTE", "TVAE", "DPCART")
_WITH_A_GPU = ("GReaT", "TabDDPM", "TabSyn", "AutoDiff", "TVAE", "PATECTGAN")
_OTHERWISE = ("CART", "SMOTE", "BayesianNetwork", "ARF", "NFlow")


@dataclass(frozen=True)
class Verdict:
    """The engine's score for one candidate, with the terms behind it."""

    name: str
    score: float
    filtered: str | None
    explanation: str


@dataclass(frozen=True)
class _Terms:
    """One candidate's terms in the formula, before the intent's scale factors are applied."""

    name: str
    matches: tuple[float, ...]
    bonus: float
    filtered: str | None
    """The hard filter that the candidate fails, if any."""

    def score(self, factors: Sequence[float]) -> float:
        return sum(f * match for f, match in zip(factors, self.matches, strict=True)) + self.bonus

    def explain(self, factors: Sequence[float]) -> str:
        parts = zip(_CAPABILITIES, factors, self.matches, strict=True)
        terms = " + ".join(f"{name} {f:.2f} x {match:.3g}" for name, f, match in parts)
        note = f" (filtered: {self.filtered})" if self.filtered else ""
        return f"{self.score(factors):.3f} = {terms} + quality bonus {self.bonus:.3f}{note}"


class Rules(Document):
    """The rules around the formula: hard filters, hard-problem routing and tie-breaking."""

    allow: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    cpu_only: bool = False
    require_dp: bool = False
    # The authors' code turns these off whenever there is an intent, and every case has one.
    routing: bool = False
    tie_breaking: bool = False
    prefer_speed: bool = False

    def failed_filter(self, name: str, entry: RegistryEntry, rows: int) -> str | None:
        """Return why a hard filter rules the candidate out, if one does."""
        if name in self.exclude or (self.allow is not None and name not in self.allow):
            return "is not allowed"
        if rows < entry.min_rows:
            return f"needs {entry.min_rows} rows"
        if entry.max_rows is not None and rows > entry.max_rows:
            return f"takes {entry.max_rows} rows at most"
        if self.cpu_only and entry.needs_gpu:
            return "needs a GPU"
        if self.require_dp and entry.levels.dp < _STRICT_DP:
            return "is not differentially private"
        return None

    def promotion(
        self, ordered: Sequence[_Terms], factors: Sequence[float], required: Levels, rows: int
    ) -> tuple[str, str] | None:
        """Return the candidate that a rule moves to the top, and the rule's name."""
        eligible = {terms.name: terms.score(factors) for terms in ordered if not terms.filtered}
        if self.routing and required.skew and required.cardinality and required.zipf:
            preferred = (*(["TabDDPM"] if rows > _LARGE_ROWS else []), *_FOR_HARD_PROBLEMS)
            if name := _first(preferred, eligible):
                return name, "hard-problem routing"
        if self.tie_breaking and len(eligible) > 1:
            first, second, *_ = eligible.values()
            close = (first - second) / max(first, 0.01) <= _TIE_MARGIN
            if close and (name := _first(self._tie_order(rows), list(eligible)[:5])):
                return name, "tie-breaking"
        return None

    def _tie_order(self, rows: int) -> tuple[str, ...]:
        return (
            *(_FOR_SMALL_TABLES if rows < 1000 else ()),
            *(_FOR_SPEED if self.prefer_speed else ()),
            *(() if self.cpu_only else _WITH_A_GPU),
            *_OTHERWISE,
        )


@dataclass
class Synthony:
    """Ranks by the rule engine's score."""

    registry: Registry
    fit_factors: bool = True
    use_stress: bool = True
    trials: PositiveInt = 200
    search_seed: NonNegativeInt = 42
    rules: Rules = field(default_factory=Rules)

    def __post_init__(self) -> None:
        self._factors: dict[str, tuple[float, ...]] = {}
        for name in (*(self.rules.allow or ()), *self.rules.exclude):
            if name not in self.registry.synthesizers:
                raise unknown_name("synthesizer", name, self.registry.synthesizers)

    @property
    def reads(self) -> Evidence:
        return Evidence.REGISTRY | (Evidence.TRAINING if self.fit_factors else Evidence.NONE)

    def fit(self, solved: Sequence[SolvedCase]) -> None:
        self._solved = solved
        self._factors.clear()

    def factors(self, intent: Intent) -> tuple[float, ...]:
        """Return an intent's scale factors. The search for them is slow, so it waits until now."""
        if not self.fit_factors:
            return _UNSCALED
        with _ONE_SEARCH_AT_A_TIME:
            if intent.name not in self._factors:
                examples = [e for e in self._solved if e.case.intent.name == intent.name]
                # As in the authors' ablation, the factors are not fitted again without stress.
                self._factors[intent.name] = _search_factors(
                    tuple(self._terms(e.case, required_levels(e.case.profile)) for e in examples),
                    tuple(example.solution.ranking[0] for example in examples),
                    self.trials,
                    self.search_seed,
                )
        return self._factors[intent.name]

    async def rank(self, case: Case) -> Answer:
        verdicts = self.judge(case)
        needs = ", ".join(f"{name} {level}" for name, level in self._required(case) if level)
        lines = [f"Required levels: {needs or 'none'}. Each term is scale factor x match."]
        lines += [f"{verdict.name}: {verdict.explanation}" for verdict in verdicts]
        return Answer([verdict.name for verdict in verdicts], reason="\n".join(lines))

    def judge(self, case: Case) -> list[Verdict]:
        """Return every candidate with its score and the terms behind it, best first."""
        factors = self.factors(case.intent)
        required = self._required(case)
        ordered = _best_first(self._terms(case, required), factors)
        promotion = self.rules.promotion(ordered, factors, required, case.profile.rows)
        promoted, rule = promotion or (None, None)
        return [
            Verdict(
                terms.name,
                terms.score(factors),
                terms.filtered,
                terms.explain(factors) + (f" (first by {rule})" if terms.name == promoted else ""),
            )
            for terms in sorted(ordered, key=lambda terms: terms.name != promoted)
        ]

    def _required(self, case: Case) -> Levels:
        return required_levels(case.profile) if self.use_stress else NO_LEVELS

    def _terms(self, case: Case, required: Levels) -> tuple[_Terms, ...]:
        entries = ((name, self.registry.synthesizers[name]) for name in case.candidates)
        return tuple(
            _Terms(
                name,
                _matches(entry.levels, required),
                _quality_bonus(entry, case.intent),
                self.rules.failed_filter(name, entry, case.profile.rows),
            )
            for name, entry in entries
        )


def required_levels(profile: Profile) -> Levels:
    """Return the level of each capability that a table's stresses call for."""

    def level(dimension: Dimension, severe: float) -> int:
        stress = profile.stress[dimension]
        return (4 if stress.value >= severe else 3) if stress.stressed else 0

    return Levels(
        skew=level("skew", severe=4),
        cardinality=level("cardinality", severe=5000),
        zipf=level("zipf", severe=0.9),
        small=4 if profile.stress["small"].stressed else 0,
        correlation=3 if profile.weak_correlation else 0,
    )


def _matches(offered: Levels, required: Levels) -> tuple[float, ...]:
    return tuple(
        _MATCH_BY_SHORTFALL[max(0, need - has)] if need else _WEIGHT_IF_NOT_REQUIRED * has / 4
        for has, need in zip(vars(offered).values(), vars(required).values(), strict=True)
    )


def _quality_bonus(entry: RegistryEntry, intent: Intent) -> float:
    measured = intent.weights.keys() | intent.floors.keys() <= entry.scores.keys()
    return _QUALITY_WEIGHT * (intent.value(entry.scores) if measured else entry.quality)


def _best_first(candidates: Sequence[_Terms], factors: Sequence[float]) -> list[_Terms]:
    return sorted(candidates, key=lambda terms: (terms.filtered is not None, -terms.score(factors)))


def _first(preferred: Iterable[str], among: Collection[str]) -> str | None:
    return next((name for name in preferred if name in among), None)


# Cached, because the ablations, `hybrid` and `agentic` all fit the same factors.
@lru_cache(maxsize=256)
def _search_factors(
    cases: tuple[tuple[_Terms, ...], ...], winners: tuple[str, ...], trials: int, seed: int
) -> tuple[float, ...]:
    """Return the scale factors that pick the most cases' winners, as far as a search finds them."""
    # Imported here, since it loads scipy.
    from synthony_eval.agents.parzen_search import maximise

    # The axes are case and candidate, after that of the capability in `matches`.
    matches = np.array([[t.matches for t in case] for case in cases]).transpose(2, 0, 1)
    bonuses = np.array([[t.bonus for t in case] for case in cases])
    filtered = np.array([[t.filtered is not None for t in case] for case in cases])
    bonuses[filtered & ~filtered.all(axis=1, keepdims=True)] = -np.inf
    won = np.array([[t.name for t in case] for case in cases]) == np.array(winners)[:, None]

    def wins(factors: Floats) -> int:
        scores = sum(f * match for f, match in zip(factors, matches, strict=True)) + bonuses
        return int(won[np.arange(len(won)), scores.argmax(axis=1)].sum())

    return tuple(maximise(wins, _CAPABILITIES, _LARGEST_FACTOR, trials, seed).tolist())
