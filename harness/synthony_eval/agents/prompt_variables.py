"""All that a prompt or a tool can tell a model, as plain data.

Nothing else reaches a model. So the variables that an agent uses decide its track.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from synthony_eval.agents.learned import Forecaster
from synthony_eval.agents.meta_learners import TrainingSet
from synthony_eval.agents.pilot import Prices
from synthony_eval.agents.synthony import Synthony
from synthony_eval.benchmark.cases import Case, SolvedCase
from synthony_eval.benchmark.registry import Registry
from synthony_eval.oracle.cells import TRIAL_ROWS
from synthony_eval.tables.profiles import Profile


@dataclass
class Knowledge:
    """What an agent holds between cases."""

    registry: Registry
    descriptions: dict[str, str]
    engine: Synthony
    examples: int
    trial_budget: float
    training: TrainingSet | None = None
    forecaster: Forecaster | None = None

    def prices(self, case: Case) -> Prices:
        """Of the forecast, a model is told only the times."""
        assert self.forecaster is not None
        return Prices.of(self.forecaster.forecast(case.profile), case.candidates, self.trial_budget)


def _profile(profile: Profile) -> dict[str, Any]:
    return profile.model_dump(exclude={"column_summaries", "traits"})


def _registry(case: Case, knowledge: Knowledge) -> dict[str, Any]:
    return {name: knowledge.registry.synthesizers[name].model_dump() for name in case.candidates}


def _examples(case: Case, knowledge: Knowledge) -> list[dict[str, Any]]:
    assert knowledge.training is not None
    return [_example(one, case) for one in knowledge.training.nearest(case, knowledge.examples)]


def _example(solved: SolvedCase, case: Case) -> dict[str, Any]:
    scores = solved.solution.scores
    assert scores is not None
    return {
        "profile": _profile(solved.case.profile),
        "ranking": list(solved.solution.ranking),
        "scores": {name: scores[name] for name in case.candidates},
    }


def _trials(case: Case, knowledge: Knowledge) -> dict[str, Any]:
    prices = knowledge.prices(case)
    return {"budget": prices.budget, "rows": TRIAL_ROWS, "expected_seconds": prices.expected}


VARIABLES: dict[str, Callable[[Case, Knowledge], Any]] = {
    "candidates": lambda case, _: list(case.candidates),
    "intent": lambda case, _: case.intent.model_dump(),
    "profile": lambda case, _: _profile(case.profile),
    "columns": lambda case, _: [column.model_dump() for column in case.profile.column_summaries],
    "descriptions": lambda case, known: {n: known.descriptions.get(n, "") for n in case.candidates},
    "registry": _registry,
    "examples": _examples,
    "engine": lambda case, known: [asdict(verdict) for verdict in known.engine.judge(case)],
    "trials": _trials,
}
