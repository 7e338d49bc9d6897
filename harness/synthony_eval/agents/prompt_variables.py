"""The variables of prompts and tools: all that a model can be told about a case, as plain data.

Nothing else reaches a model, so the variables that an agent uses decide its track.
"""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from synthony_eval.agents.baselines import TrainingSet
from synthony_eval.agents.pilot import TrialBudget
from synthony_eval.agents.protocol import Evidence
from synthony_eval.agents.synthony import Synthony
from synthony_eval.benchmark.cases import Case, SolvedCase, shuffled
from synthony_eval.synthesis.oracle.cells import TRIAL_ROWS
from synthony_eval.synthesis.tables.profiles import Profile

VARIABLES = {
    "candidates": Evidence.NONE,
    "stable_order": Evidence.NONE,
    "intent": Evidence.NONE,
    "profile": Evidence.NONE,
    "table": Evidence.NONE,
    "traits": Evidence.NONE,
    "columns": Evidence.NONE,
    "descriptions": Evidence.NONE,
    "registry": Evidence.REGISTRY,
    "examples": Evidence.TRAINING,
    "neighbours": Evidence.TRAINING,
    "mean_scores": Evidence.TRAINING,
    # The engine also reads the training tables if it fits its factors, which is a setting.
    "engine": Evidence.REGISTRY,
    "trials": Evidence.TRIALS | Evidence.TRAINING,
}
"""The evidence that each variable discloses. The method of the same name below computes it."""

DEFAULT_EXAMPLES = 3


def evidence_in(variables: Collection[str], engine: Synthony) -> Evidence:
    """Return the evidence that these variables disclose."""
    evidence = engine.reads if "engine" in variables else Evidence.NONE
    for name in variables:
        evidence |= VARIABLES[name]
    return evidence


@dataclass
class CaseContext:
    """One case with what the agent knows, from which each variable is computed on demand."""

    case: Case
    rule_engine: Synthony
    described: dict[str, str]
    training: TrainingSet
    example_count: int = DEFAULT_EXAMPLES
    budget: TrialBudget | None = None

    def nearest(self) -> list[tuple[float, SolvedCase]]:
        return self.training.nearest(self.case, self.example_count)

    def candidates(self) -> list[str]:
        return list(self.case.candidates)

    def stable_order(self) -> list[str]:
        return list(shuffled(self.case.candidates, f"described/{self.case.repeat_seed}"))

    def intent(self) -> dict[str, Any]:
        return self.case.intent.model_dump()

    def profile(self) -> dict[str, Any]:
        return _profile(self.case.profile)

    def table(self) -> dict[str, Any]:
        return _table(self.case.profile)

    def traits(self) -> dict[str, Any] | None:
        return traits.model_dump() if (traits := self.case.profile.traits) else None

    def columns(self) -> list[dict[str, Any]]:
        return [column.model_dump() for column in self.case.profile.column_summaries]

    def descriptions(self) -> dict[str, str]:
        return {name: self.described.get(name, "") for name in self.case.candidates}

    def registry(self) -> dict[str, Any]:
        entries = self.rule_engine.registry.synthesizers
        return {name: entries[name].model_dump() for name in self.case.candidates}

    def engine(self) -> list[dict[str, Any]]:
        return [asdict(verdict) for verdict in self.rule_engine.judge(self.case)]

    def examples(self) -> list[dict[str, Any]]:
        return [
            {
                "profile": _profile(example.case.profile),
                "ranking": list(example.solution.ranking),
                "scores": self._scores(example),
            }
            for _, example in self.nearest()
        ]

    def neighbours(self) -> list[dict[str, Any]]:
        return [
            {"table": _table(example.case.profile), "scores": self._scores(example)}
            for _, example in self.nearest()
        ]

    def mean_scores(self) -> dict[str, Any]:
        means = self.training.mean_scores(self.case.intent.name)
        return {name: means[name] for name in self.case.candidates}

    def trials(self) -> dict[str, Any]:
        """Of the forecast behind the budget, a model is told only the times."""
        assert self.budget
        seconds, prices = self.budget.seconds, self.budget.prices
        return {"budget": seconds, "rows": TRIAL_ROWS, "expected_seconds": prices}

    def _scores(self, example: SolvedCase) -> dict[str, float]:
        assert example.solution.scores
        return {name: example.solution.scores[name] for name in self.case.candidates}


def _profile(profile: Profile) -> dict[str, Any]:
    return profile.model_dump(exclude={"column_summaries", "traits"})


def _table(profile: Profile) -> dict[str, Any]:
    """Return a table's size and make-up, with no column's name. Identifiers are not modelled."""
    columns = [column for column in profile.column_summaries if column.kind != "identifier"]
    levels = [column.distinct for column in columns if column.kind == "categorical"]
    return {
        "rows": profile.rows,
        "numeric_columns": len(columns) - len(levels),
        "categorical_columns": len(levels),
        "most_levels": max(levels, default=0),
        "largest_skew": profile.stress["skew"].value,
        "missing_share": fmean([column.missing_share for column in columns] or [0.0]),
    }
