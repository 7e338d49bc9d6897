"""A board: the runs that may be ranked together, their reference rows, and the verdicts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Literal, Self, get_args

import numpy as np

from synthony_eval.agents.protocol import Track
from synthony_eval.benchmark.scorer import Metrics, chance
from synthony_eval.benchmark.statistics import ALPHA, p_values
from synthony_eval.leaderboards.metric_intervals import (
    By,
    Figures,
    ScoredCase,
    breakdown,
    by_table,
    figures,
)
from synthony_eval.leaderboards.metric_labels import HEADLINE
from synthony_eval.leaderboards.run_labels import distinct_labels
from synthony_eval.leaderboards.usage import Usage, usage_of
from synthony_eval.runs.records import CaseResult, Header
from synthony_eval.runs.run_file import Run

BASELINE = "best-fixed"
REFERENCE = "reference"

Verdict = Literal["better", "worse", "not separated"]


@dataclass(frozen=True)
class Contrast:
    """One metric of a row, less that of `best-fixed`."""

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
    """How many it has when it is complete."""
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
    def figures(self) -> Figures:
        return figures(self.scored).exact(self.exact)

    @cached_property
    def usage(self) -> Usage | None:
        return usage_of(self.run) if self.run else None

    def by(self, by: By) -> dict[str, Figures]:
        return {name: part.exact(self.exact) for name, part in breakdown(self.scored, by).items()}


@dataclass(frozen=True)
class Ground:
    """What runs must share to be ranked together."""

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
        """The intents that both have, under one name, with other weights."""
        return [name for name, own in self.weights.items() if other.weights.get(name, own) != own]

    def differences(self, other: Self) -> Iterator[str]:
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
    header: Header
    """Of one of its runs, for what they all share."""
    rows: Sequence[BoardRow]
    """By track, then by rank, with the incomplete runs after the ranked and the references last."""
    apart_because: Sequence[str]
    """How it differs from the first board."""
    cases: Sequence[CaseResult]
    """In the suite's order, a result of each case that any run reached."""

    @property
    def tables(self) -> int:
        suffixes = [f"/{intent.name}" for intent in self.header.intents]
        cases = self.header.case_ids
        return len({case.removesuffix(s) for case in cases for s in suffixes if case.endswith(s)})


def build_boards(runs: Iterable[Run]) -> list[Board]:
    """One board for each oracle and set of cases, the one with the most runs first."""
    groups = defaultdict(list)
    for run in runs:
        groups[Ground.of(run.header)].append(run)
    grounds = sorted(groups, key=lambda ground: (-len(groups[ground]), -len(ground.case_ids)))
    return [_board(groups[ground], list(ground.differences(grounds[0]))) for ground in grounds]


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
        rows.append(replace(row, exact=("closed_gap",)) if row.is_baseline else row)
    return _ranked(_with_contrasts(rows))


def _references(cases: Sequence[CaseResult], total: int) -> list[BoardRow]:
    def reference(
        label: str, score: Callable[[CaseResult], Metrics | None], *exact: str
    ) -> BoardRow:
        scored = [ScoredCase(case, metrics) for case in cases if (metrics := score(case))]
        return BoardRow(label, scored, total, exact=exact)

    rows = [
        reference("remeasure", lambda case: case.remeasure),
        reference(BASELINE, lambda case: case.best_fixed, "closed_gap"),
        reference("chance", lambda case: chance(case.oracle), *HEADLINE, "top1_accuracy", "ndcg"),
    ]
    return [row for row in rows if cases and len(row.scored) == len(cases)]


def _with_contrasts(rows: Sequence[BoardRow]) -> list[BoardRow]:
    """One family of tests: every complete run against `best-fixed`, on each headline metric."""
    tested = {
        row.label: row.scored
        for row in rows
        if row.complete and not row.is_baseline and all(s.result.best_fixed for s in row.scored)
    }
    differences = {
        (label, name): by_table(
            [one.result.table for one in scored],
            [getattr(one.metrics, name) - getattr(one.result.best_fixed, name) for one in scored],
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
