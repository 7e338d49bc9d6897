"""The variables of prompts and tools: all that a model can be told about a case, as plain data.

Nothing else reaches a model, so the variables that an agent uses decide its track.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from statistics import fmean, pstdev
from typing import Any

from synthony_eval.agents.baselines import TrainingSet
from synthony_eval.agents.learned import Forecaster
from synthony_eval.agents.pilot import DEFAULT_BUDGET, TrialBudget
from synthony_eval.agents.protocol import Evidence
from synthony_eval.agents.synthony import Synthony
from synthony_eval.benchmark.cases import Case, SolvedCase, shuffled
from synthony_eval.benchmark.registry import descriptions
from synthony_eval.benchmark.stored_results import TrialRunner
from synthony_eval.synthesis.oracle.cells import TRIAL_ROWS
from synthony_eval.synthesis.scores.definitions import SCORE_DEFINITIONS
from synthony_eval.synthesis.tables.profiles import Profile

_MeanScores = dict[str, dict[str, dict[str, float]]]
"""By candidate, then by score, then `mean` and `lead_sd`."""


@dataclass
class Knowledge:
    """What an agent holds between cases."""

    engine: Synthony
    example_count: int = 3
    trial_runner: TrialRunner | None = None
    trial_budget: float = DEFAULT_BUDGET
    solved: Sequence[SolvedCase] = ()
    forecaster: Forecaster | None = None
    mean_scores: dict[str, _MeanScores] = field(default_factory=dict)
    """By intent."""

    def fit(self, solved: Sequence[SolvedCase]) -> None:
        self.solved = solved
        self.engine.fit(solved)

    @cached_property
    def descriptions(self) -> dict[str, str]:
        return descriptions(self.engine.registry)

    @cached_property
    def training(self) -> TrainingSet:
        return TrainingSet(self.solved)


@dataclass
class CaseContext:
    """One case with the agent's knowledge, from which each variable is computed on demand."""

    case: Case
    knowledge: Knowledge

    def value(self, variable: str) -> Any:
        return VARIABLES[variable].compute(self)

    def values(self, variables: Iterable[str]) -> dict[str, Any]:
        return {name: self.value(name) for name in variables}

    @cached_property
    def neighbours(self) -> list[SolvedCase]:
        return self.knowledge.training.nearest(self.case, self.knowledge.example_count)

    @cached_property
    def budget(self) -> TrialBudget:
        """The case's trial budget. Of the forecast behind it, a model is told only the times."""
        knowledge, case = self.knowledge, self.case
        assert knowledge.trial_runner
        assert knowledge.forecaster
        forecast = knowledge.forecaster.forecast(case.profile)
        return TrialBudget(
            knowledge.trial_runner, forecast, case.candidates, knowledge.trial_budget
        )


@dataclass(frozen=True)
class PromptVariable:
    """How a variable is computed, and the evidence that it discloses."""

    compute: Callable[[CaseContext], Any]
    reads: Evidence = Evidence.NONE


def evidence_in(variables: Collection[str], engine: Synthony) -> Evidence:
    """Return the evidence that these variables disclose."""
    evidence = engine.reads if "engine" in variables else Evidence.NONE
    for name in variables:
        evidence |= VARIABLES[name].reads
    return evidence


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


def traits_of(profile: Profile) -> dict[str, Any] | None:
    return profile.traits.model_dump() if profile.traits else None


def _stable_order(context: CaseContext) -> list[str]:
    case = context.case
    return list(shuffled(case.candidates, f"described/{case.repeat_seed}"))


def _columns(context: CaseContext) -> list[dict[str, Any]]:
    return [column.model_dump() for column in context.case.profile.column_summaries]


def _descriptions(context: CaseContext) -> dict[str, str]:
    return {name: context.knowledge.descriptions.get(name, "") for name in context.case.candidates}


def _registry(context: CaseContext) -> dict[str, Any]:
    entries = context.knowledge.engine.registry.synthesizers
    return {name: entries[name].model_dump() for name in context.case.candidates}


def _engine(context: CaseContext) -> list[dict[str, Any]]:
    return [asdict(verdict) for verdict in context.knowledge.engine.judge(context.case)]


def _examples(context: CaseContext) -> list[dict[str, Any]]:
    return [
        {
            "profile": _profile(neighbour.case.profile),
            "ranking": list(neighbour.solution.ranking),
            "scores": _scores(neighbour, context.case),
        }
        for neighbour in context.neighbours
    ]


def _neighbours(context: CaseContext) -> list[dict[str, Any]]:
    return [
        {"table": _table(neighbour.case.profile), "scores": _scores(neighbour, context.case)}
        for neighbour in context.neighbours
    ]


def _scores(neighbour: SolvedCase, case: Case) -> dict[str, float]:
    assert neighbour.solution.scores
    return {name: neighbour.solution.scores[name] for name in case.candidates}


def _mean_scores(context: CaseContext) -> _MeanScores:
    knowledge, intent = context.knowledge, context.case.intent
    if intent.name not in knowledge.mean_scores:
        knowledge.mean_scores[intent.name] = _means_of(knowledge.training.cases(intent))
    return {name: knowledge.mean_scores[intent.name][name] for name in context.case.candidates}


def _means_of(examples: Sequence[SolvedCase]) -> _MeanScores:
    by_measure = {"intent": [example.solution.scores or {} for example in examples]}
    for score, definition in SCORE_DEFINITIONS.items():
        by_measure[score] = [
            {name: definition.capped(cell.scores[score]) for name, cell in cells.items()}
            for cells in (example.measurements for example in examples)
            if all(score in cell.scores for cell in cells.values())
        ]
    return {
        name: {key: _mean_and_spread(name, tables) for key, tables in by_measure.items() if tables}
        for name in examples[0].solution.ranking
    }


def _mean_and_spread(name: str, tables: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Return a candidate's mean, and how much its lead over the mean candidate varies by table."""
    leads = [table[name] - fmean(table.values()) for table in tables]
    return {"mean": fmean(table[name] for table in tables), "lead_sd": pstdev(leads)}


def _trials(context: CaseContext) -> dict[str, Any]:
    budget = context.budget
    return {"budget": budget.seconds, "rows": TRIAL_ROWS, "expected_seconds": budget.prices}


VARIABLES = {
    "candidates": PromptVariable(lambda context: list(context.case.candidates)),
    "stable_order": PromptVariable(_stable_order),
    "intent": PromptVariable(lambda context: context.case.intent.model_dump()),
    "profile": PromptVariable(lambda context: _profile(context.case.profile)),
    "table": PromptVariable(lambda context: _table(context.case.profile)),
    "traits": PromptVariable(lambda context: traits_of(context.case.profile)),
    "columns": PromptVariable(_columns),
    "descriptions": PromptVariable(_descriptions),
    "registry": PromptVariable(_registry, Evidence.REGISTRY),
    "examples": PromptVariable(_examples, Evidence.TRAINING),
    "neighbours": PromptVariable(_neighbours, Evidence.TRAINING),
    "mean_scores": PromptVariable(_mean_scores, Evidence.TRAINING),
    # The engine also reads the training tables if it fits its factors, which is a setting.
    "engine": PromptVariable(_engine, Evidence.REGISTRY),
    "trials": PromptVariable(_trials, Evidence.TRIALS | Evidence.TRAINING),
}
