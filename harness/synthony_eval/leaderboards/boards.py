"""A board: the runs that may be ranked together, their reference rows, and the verdicts.

`best-fixed` is the baseline: every complete run is tested against it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Literal, Self, get_args

import numpy as np

from synthony_eval.agents.protocol import Track
from synthony_eval.benchmark.metrics import CASE_METRICS, HEADLINE, RELATIVE_METRICS
from synthony_eval.benchmark.scorer import Metrics, chance
from synthony_eval.benchmark.statistics import ALPHA, p_values
from synthony_eval.leaderboards.metric_intervals import (
    By,
    MetricIntervals,
    ScoredCase,
    breakdown,
    by_table,
    metric_intervals,
)
from synthony_eval.leaderboards.run_labels import distinct_labels
from synthony_eval.leaderboards.usage import RunUsage, usage_of
from synthony_eval.runs.records import CaseResult, Header
from synthony_eval.runs.run_file import Run

BASELINE = "best-fixed"
REFERENCE = "reference"

Verdict = Literal["better", "worse", "not separated"]


@dataclass(frozen=True)
class Contrast:
    """A row's mean of one metric minus `best-fixed`'s, with the test of that difference."""

    difference: float
    adjusted_p_value: float

    @property
    def verdict(self) -> Verdict:
        if self.adjusted_p_value > ALPHA:
            return "not separated"
        return "better" if self.difference > 0 else "worse"


@dataclass(frozen=True)
class BoardRow:
    """A run, or a reference that is worked out from the cases alone."""

    label: str
    scored: Sequence[ScoredCase]
    cases: int
    """The number of cases that the row has when it is complete, repeats counted."""
    run: Run | None = None
    exact: tuple[str, ...] = ()
    """The metrics that would be the same on any other tables."""
    rank: int | None = None
    contrasts: Mapping[str, Contrast] = field(default_factory=dict)

    @property
    def track(self) -> str:
        return self.run.header.agent.track if self.run else REFERENCE

    @property
    def complete(self) -> bool:
        return len(self.scored) == self.cases

    @property
    def is_baseline(self) -> bool:
        return (self.run.header.agent.file.strategy if self.run else self.label) == BASELINE

    @cached_property
    def figures(self) -> MetricIntervals:
        return metric_intervals(self.scored).exact(self.exact)

    @cached_property
    def usage(self) -> RunUsage | None:
        return usage_of(self.run) if self.run else None

    def by(self, by: By) -> dict[str, MetricIntervals]:
        return {name: part.exact(self.exact) for name, part in breakdown(self.scored, by).items()}


@dataclass(frozen=True)
class RunConditions:
    """The oracle, split, cases and intent weights, which runs share if ranked together."""

    oracle: str
    split: str
    case_ids: frozenset[str]
    weights: Mapping[str, Mapping[str, float]] = field(hash=False)

    @classmethod
    def of(cls, header: Header) -> Self:
        weights = {
            intent.name: {
                str(score): round(weight / sum(intent.weights.values()), 9)
                for score, weight in intent.weights.items()
            }
            for intent in header.intents
        }
        return cls(header.oracle.sha256, header.split, frozenset(header.case_ids), weights)

    def reweighted(self, other: Self) -> list[str]:
        """Return the names of the intents that both have but weight differently."""
        shared = [name for name in self.weights if name in other.weights]
        return [name for name in shared if self.weights[name] != other.weights[name]]

    def differences(self, other: Self) -> Iterator[str]:
        """Yield, in words, each way in which these conditions differ from the other's."""
        if self.oracle != other.oracle:
            yield f"another oracle ({self.oracle[:8]}, not {other.oracle[:8]})"
        if self.split != other.split:
            yield f"another split ({self.split}, not {other.split})"
        if self.case_ids != other.case_ids:
            yield "other cases"
        if reweighted := self.reweighted(other):
            yield f"other weights for {', '.join(reweighted)}"


@dataclass(frozen=True)
class Board:
    """One ranking of runs, all made under the same conditions."""

    header: Header
    """The header of one of its runs, for what they all share."""
    rows: Sequence[BoardRow]
    """By track, then by rank, with the incomplete runs after the ranked and the references last."""
    apart_because: Sequence[str]
    """How it differs from the first board."""
    cases: Sequence[CaseResult]
    """One result for each case that any run reached, in the suite's order."""

    @property
    def tables(self) -> int:
        suffixes = [f"/{intent.name}" for intent in self.header.intents]
        cases = self.header.case_ids
        return len({case.removesuffix(s) for case in cases for s in suffixes if case.endswith(s)})


def build_boards(runs: Iterable[Run]) -> list[Board]:
    """Return a board for each set of conditions, the one with the most runs first."""
    groups = defaultdict(list)
    for run in runs:
        groups[RunConditions.of(run.header)].append(run)
    order = sorted(groups, key=lambda shared: (-len(groups[shared]), -len(shared.case_ids)))
    return [_board(groups[shared], list(shared.differences(order[0]))) for shared in order]


def _board(runs: Sequence[Run], apart_because: Sequence[str]) -> Board:
    header = runs[0].header
    results = {result.case: result for run in runs for result in run.results}
    cases = [results[case] for case in header.case_ids if case in results]
    rows, references = _rows(runs), _references(cases, len(header.case_ids))
    if any(row.is_baseline and row.complete for row in rows):
        references = [row for row in references if not row.is_baseline]
    return Board(header, rows + references, apart_because, cases)


def _rows(runs: Sequence[Run]) -> list[BoardRow]:
    rows = []
    for run, label in zip(runs, distinct_labels(runs), strict=True):
        scored = [ScoredCase(result, result.metrics) for result in run.results if result.metrics]
        row = BoardRow(label, scored, run.summary.cases, run)
        rows.append(replace(row, exact=tuple(RELATIVE_METRICS)) if row.is_baseline else row)
    return _ranked(_with_contrasts(rows))


def _references(cases: Sequence[CaseResult], total: int) -> list[BoardRow]:
    """Return the reference rows that every one of the cases has."""

    def reference(
        label: str, score: Callable[[CaseResult], Metrics | None], *exact: str
    ) -> BoardRow:
        scored = [ScoredCase(case, metrics) for case in cases if (metrics := score(case))]
        return BoardRow(label, scored, total, exact=exact)

    of_ranks = [name for name, metric in CASE_METRICS.items() if not metric.needs_scores]
    rows = [
        reference("remeasure", lambda case: case.remeasure),
        reference(BASELINE, lambda case: case.best_fixed, *RELATIVE_METRICS),
        reference("chance", lambda case: chance(case.oracle), *of_ranks),
    ]
    return [row for row in rows if cases and len(row.scored) == len(cases)]


def _with_contrasts(rows: Sequence[BoardRow]) -> list[BoardRow]:
    """Test each complete run against `best-fixed` on the headline metrics, adjusted together."""
    tested = {
        row.label: row.scored
        for row in rows
        if row.complete and not row.is_baseline and all(s.result.best_fixed for s in row.scored)
    }
    differences = {
        (label, name): by_table(
            [case.result.table for case in scored],
            [getattr(c.metrics, name) - getattr(c.result.best_fixed, name) for c in scored],
        )
        for label, scored in tested.items()
        for name in HEADLINE
    }
    contrasts: dict[str, dict[str, Contrast]] = defaultdict(dict)
    adjusted = p_values(np.array(list(differences.values()))) if differences else []
    for ((label, name), tables), p in zip(differences.items(), adjusted, strict=True):
        contrasts[label][name] = Contrast(float(tables.mean()), p)
    return [replace(row, contrasts=contrasts[row.label]) for row in rows]


def _ranked(rows: Sequence[BoardRow]) -> list[BoardRow]:
    """Order the rows, and rank the complete ones within each track."""

    def merit(row: BoardRow) -> list[float]:
        assert row.run
        return [-round(row.run.summary.metrics[name] or 0.0, 9) for name in HEADLINE]

    tracks = get_args(Track)
    ordered = sorted(rows, key=lambda r: (tracks.index(r.track), not r.complete, merit(r), r.label))
    ranked = []
    for _, members in groupby(ordered, key=lambda row: row.track):
        track = list(members)
        merits = [merit(row) for row in track]
        # Rows that tie share a rank.
        ranked += [
            replace(row, rank=merits.index(merit(row)) + 1) if row.complete else row
            for row in track
        ]
    return ranked
