"""Paired tests between many runs, each pair on the cases that both answered."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from string import ascii_letters
from typing import Literal, TypeVar

import numpy as np

from synthony_eval.benchmark.metrics import CASE_METRICS, CaseMetric, Metric, pair_regret
from synthony_eval.benchmark.statistics import ALPHA, PairedTest, Values, p_values, paired_test
from synthony_eval.leaderboards.answers import Answers
from synthony_eval.runs.records import CaseResult

Verdict = Literal["better", "worse", "not separated"]

_Key = TypeVar("_Key", bound=Hashable)


@dataclass(frozen=True, slots=True)
class Contrast:
    """One run's mean of a metric minus another's, with the test of that difference."""

    metric: Metric
    difference: float
    adjusted_p_value: float

    @property
    def verdict(self) -> Verdict:
        if self.adjusted_p_value > ALPHA:
            return "not separated"
        return "better" if self.metric.is_gain(self.difference) else "worse"

    def as_dict(self) -> dict[str, object]:
        return {key: getattr(self, key) for key in ("difference", "adjusted_p_value", "verdict")}


class CaseGrid:
    """Lines up the answers of runs by case, whatever their repeats and however far each got."""

    def __init__(self, cases: Sequence[CaseResult]) -> None:
        self._places = {case.case: place for place, case in enumerate(cases)}
        self._families = np.unique([case.family for case in cases], return_inverse=True)[1]
        self._positions: dict[Answers, np.ndarray] = {}

    def mean_by_case(self, answers: Answers, column: Values) -> Values:
        """Return each case's mean of one value for each answer, and NaN for a case with none."""
        if answers not in self._positions:
            places = [self._places[result.case] for result in answers.results]
            self._positions[answers] = np.array(places, dtype=int)
        positions, size = self._positions[answers], len(self._places)
        with np.errstate(invalid="ignore"):
            return np.bincount(positions, column, size) / np.bincount(positions, minlength=size)

    def test(
        self, ours: Answers, theirs: Answers, metric: CaseMetric = pair_regret
    ) -> PairedTest | None:
        """Return the test of our mean minus theirs, or `None` if they share no case."""
        a, b = (self.mean_by_case(of, of.values[metric.name]) for of in (theirs, ours))
        if not (shared := ~np.isnan(b - a)).any():
            return None
        families, a, b = (column[shared].tolist() for column in (self._families, a, b))
        return paired_test(families, a, b, metric.scale)

    def contrasts(self, tests: Mapping[_Key, tuple[Answers, Answers, str]]) -> dict[_Key, Contrast]:
        """Test each first run minus its second on the named metric, with all adjusted together.

        A pair that shares no case is left out.
        """
        needed = {(answers, name) for *pair, name in tests.values() for answers in pair}
        by_case = {(a, name): self.mean_by_case(a, a.values[name]) for a, name in needed}
        differences, sums = {}, []
        for key, (ours, theirs, name) in tests.items():
            gaps = by_case[ours, name] - by_case[theirs, name]
            if (shared := ~np.isnan(gaps)).any():
                # Tests that are adjusted together share their flips, so each has every family.
                sums.append(np.bincount(self._families, np.where(shared, gaps, 0.0)).astype(float))
                differences[key] = CASE_METRICS[name], float(sums[-1].sum() / shared.sum())
        adjusted = zip(differences.items(), p_values(sums), strict=True)
        return {key: Contrast(*difference, p) for (key, difference), p in adjusted}


def letters(rows: int, separated: Iterable[tuple[int, int]]) -> list[str]:
    """Give each row letters, so that two rows share one exactly when they are not separated.

    This is Piepho's insert-and-absorb method: a letter is a largest group with no separated pair.
    """
    groups = {frozenset(range(rows))}
    for pair in separated:
        whole = {group for group in groups if not group.issuperset(pair)}
        halves = {group - {row} for group in groups - whole for row in pair}
        groups = whole | {half for half in halves if not any(half < g for g in whole | halves)}
    ordered = sorted(map(sorted, groups))
    # A second alphabet is a', b' and so on.
    names = [ascii_letters[n % 52] + "'" * (n // 52) for n in range(len(ordered))]
    named = list(zip(names, ordered, strict=True))
    return ["".join(name for name, group in named if row in group) for row in range(rows)]
