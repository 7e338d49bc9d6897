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

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from threading import Lock

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from synthony_eval.agents.gaussian_process import Floats
from synthony_eval.agents.protocol import Answer, Evidence
from synthony_eval.benchmark.cases import Case, SolvedCase, by_intent
from synthony_eval.benchmark.intents import Intent
from synthony_eval.benchmark.registry import NO_LEVELS, Levels, Registry, RegistryEntry
from synthony_eval.errors import check_known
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


@dataclass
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

    def verdict(self, factors: Sequence[float]) -> Verdict:
        parts = list(zip(_CAPABILITIES, factors, self.matches, strict=True))
        score = sum(factor * match for _, factor, match in parts) + self.bonus
        terms = " + ".join(f"{name} {factor:.2f} x {match:.3g}" for name, factor, match in parts)
        note = f" (filtered: {self.filtered})" if self.filtered else ""
        explanation = f"{score:.3f} = {terms} + quality bonus {self.bonus:.3f}{note}"
        return Verdict(self.name, score, self.filtered, explanation)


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

    def promotions(
        self, eligible: dict[str, float], required: Levels, rows: int
    ) -> Iterator[tuple[str, str]]:
        """Given the scores, best first, yield whom a rule would put first, and the rule's name."""
        if self.routing and required.skew and required.cardinality and required.zipf:
            preferred = (*(["TabDDPM"] if rows > _LARGE_ROWS else []), *_FOR_HARD_PROBLEMS)
            yield from ((name, "hard-problem routing") for name in preferred if name in eligible)
        if self.tie_breaking and len(eligible) > 1:
            first, second, *_ = eligible.values()
            if (first - second) / max(first, 0.01) <= _TIE_MARGIN:
                preferred = (
                    *(_FOR_SMALL_TABLES if rows < 1000 else ()),
                    *(_FOR_SPEED if self.prefer_speed else ()),
                    *(() if self.cpu_only else _WITH_A_GPU),
                    *_OTHERWISE,
                )
                top_five = list(eligible)[:5]
                yield from ((name, "tie-breaking") for name in preferred if name in top_five)


NO_RULES = Rules()


@dataclass
class Synthony:
    """Ranks by the rule engine's score."""

    registry: Registry
    fit_factors: bool = True
    use_stress: bool = True
    trials: PositiveInt = 200
    search_seed: NonNegativeInt = 42
    rules: Rules = NO_RULES

    def __post_init__(self) -> None:
        named = (*(self.rules.allow or ()), *self.rules.exclude)
        check_known("synthesizer", self.registry.synthesizers, *named)

    @property
    def reads(self) -> Evidence:
        return Evidence.REGISTRY | (Evidence.TRAINING if self.fit_factors else Evidence.NONE)

    def fit(self, solved: Sequence[SolvedCase]) -> None:
        self._examples = by_intent(solved)
        self._factors: dict[str, tuple[float, ...]] = {}

    def factors(self, intent: str) -> tuple[float, ...]:
        """Return an intent's scale factors. The search for them is slow, so it waits until now."""
        if not self.fit_factors:
            return _UNSCALED
        with _ONE_SEARCH_AT_A_TIME:
            if intent not in self._factors:
                examples = self._examples[intent]
                # As in the authors' ablation, the factors are not fitted again without stress.
                cases = [self._terms(e.case, required_levels(e.case.profile)) for e in examples]
                winners = tuple(example.solution.ranking[0] for example in examples)
                self._factors[intent] = _search(
                    tuple(cases), winners, self.trials, self.search_seed
                )
        return self._factors[intent]

    async def rank(self, case: Case) -> Answer:
        verdicts = self.judge(case)
        needs = ", ".join(f"{name} {level}" for name, level in self._required(case) if level)
        lines = [f"Required levels: {needs or 'none'}. Each term is scale factor x match."]
        lines += [f"{verdict.name}: {verdict.explanation}" for verdict in verdicts]
        return Answer([verdict.name for verdict in verdicts], reason="\n".join(lines))

    def judge(self, case: Case) -> list[Verdict]:
        """Return every candidate with its score and the terms behind it, best first."""
        factors, required = self.factors(case.intent.name), self._required(case)
        verdicts = [terms.verdict(factors) for terms in self._terms(case, required)]
        verdicts.sort(key=lambda verdict: (verdict.filtered is not None, -verdict.score))
        eligible = {verdict.name: verdict.score for verdict in verdicts if not verdict.filtered}
        if promotion := next(self.rules.promotions(eligible, required, case.profile.rows), None):
            promoted, rule = promotion
            verdicts.sort(key=lambda verdict: verdict.name != promoted)
            verdicts[0].explanation += f" (first by {rule})"
        return verdicts

    def _required(self, case: Case) -> Levels:
        return required_levels(case.profile) if self.use_stress else NO_LEVELS

    def _terms(self, case: Case, required: Levels) -> tuple[_Terms, ...]:
        terms = []
        for name in case.candidates:
            entry = self.registry.synthesizers[name]
            matches, bonus = _matches(entry.levels, required), _quality_bonus(entry, case.intent)
            filtered = self.rules.failed_filter(name, entry, case.profile.rows)
            terms.append(_Terms(name, matches, bonus, filtered))
        return tuple(terms)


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


# Cached, because the ablations, `hybrid` and `agentic` all fit the same factors.
@lru_cache(maxsize=256)
def _search(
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
