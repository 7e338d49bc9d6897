from collections.abc import Iterable

from synthony_eval.leaderboards.answers import Answers
from synthony_eval.leaderboards.usage import usage_of as usage_of
from synthony_eval.runs.records import CaseResult


def swapped_pair_regret(results: Iterable[CaseResult]) -> float | None:
    return Answers.of(results).swapped_pair_regret
