"""A board: the runs that may be ranked together, their reference rows, and which of them differ.

Runs are ranked by pair regret. Every pair of complete runs, with the baseline `best-fixed` among
them, is tested on it, and those tests are adjusted together. Top-3 and Spearman have tests of their
own, against `best-fixed` alone.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, groupby
from math import inf
from pathlib import Path
from string import ascii_letters
from typing import Literal, Self, get_args

from synthony_eval.agents.prompts import tuned_on
from synthony_eval.agents.protocol import Track
from synthony_eval.benchmark.metrics import (
    CASE_METRICS,
    RELATIVE_METRICS,
    SECONDARY,
    Metric,
    pair_regret,
    skill,
)
from synthony_eval.benchmark.scorer import Metrics, chance
from synthony_eval.benchmark.statistics import ALPHA, FEWEST_FAMILIES, FamilyTotals, p_values
from synthony_eval.leaderboards.run_labels import distinct_labels, without_duplicates
from synthony_eval.leaderboards.run_metrics import (
    By,
    MetricIntervals,
    RunUsage,
    ScoredCase,
    best_fixed_on,
    breakdown,
    family_totals,
    metric_intervals,
    swapped_pair_regret,
    usage_of,
)
from synthony_eval.runs.records import CaseResult, Header
from synthony_eval.runs.run_file import Run

BASELINE = "best-fixed"
REFERENCE = "reference"

Verdict = Literal["better", "worse", "not separated"]


@dataclass(frozen=True)
class Contrast:
    """One row's mean of a metric minus another row's, with the test of that difference."""

    metric: Metric
    difference: float
    adjusted_p_value: float

    @property
    def verdict(self) -> Verdict:
        if self.adjusted_p_value > ALPHA:
            return "not separated"
        return "better" if self.metric.is_gain(self.difference) else "worse"


@dataclass(frozen=True, eq=False)
class BoardRow:
    """A run, or a reference that is worked out from the cases alone."""

    label: str
    scored: Sequence[ScoredCase]
    cases: int
    """The number of cases that the row has when it is complete, repeats counted."""
    run: Run | None = None
    duplicates: Sequence[Path] = ()
    """The other files that hold the same run."""
    exact: tuple[str, ...] = ()
    """The metrics that would be the same on any other tables."""
    rank: int | None = None
    versus: Mapping[str, Contrast] = field(default_factory=dict)
    """Its pair regret against that of every other tested row, by that row's label."""
    letters: str = ""
    """Two tested rows share a letter exactly when the test does not separate them."""
    contrasts: Mapping[str, Contrast] = field(default_factory=dict)
    """Its headline metrics against `best-fixed`'s, by the metric's name."""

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
    def tuned_on_these_tables(self) -> bool:
        prompt = self.run.header.prompt if self.run else None
        families = tuned_on(prompt.text) if prompt else frozenset()
        return any(case.result.family in families for case in self.scored)

    @cached_property
    def figures(self) -> MetricIntervals:
        """Its metrics. The interval of skill holds 0 unless the verdict rules 0 out."""
        figures = metric_intervals(self.scored).exact(self.exact)
        interval, contrast = figures.metrics[skill.name], self.contrasts.get(skill.name)
        if not (interval and contrast):
            return figures
        agreeing = interval.agreeing_with(contrast.adjusted_p_value)
        return replace(figures, metrics={**figures.metrics, skill.name: agreeing})

    @cached_property
    def swapped(self) -> float | None:
        return swapped_pair_regret(self.run.results) if self.run else None

    @cached_property
    def usage(self) -> RunUsage | None:
        return usage_of(self.run) if self.run else None

    @cached_property
    def by(self) -> Mapping[By, Mapping[str, MetricIntervals]]:
        """Its metrics for each intent, and for each stress."""
        return {
            by: {name: part.exact(self.exact) for name, part in breakdown(self.scored, by).items()}
            for by in get_args(By)
        }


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

    @cached_property
    def _family_of(self) -> dict[str, str]:
        """Each table's family. A table that no run reached counts as a family of its own."""
        suffixes = [f"/{intent.name}" for intent in self.header.intents]
        ids = self.header.case_ids
        tables = {case.removesuffix(end) for case in ids for end in suffixes if case.endswith(end)}
        return {table: table for table in tables} | {c.table: c.family for c in self.cases}

    @property
    def tables(self) -> int:
        return len(self._family_of)

    @property
    def families(self) -> int:
        return len(set(self._family_of.values()))

    @property
    def can_separate(self) -> bool:
        """Whether it has enough families for any difference to be called real."""
        return self.families >= FEWEST_FAMILIES

    @property
    def ranked(self) -> list[BoardRow]:
        """The complete runs of all tracks, best first."""
        return sorted((row for row in self.rows if row.rank), key=_demerit)


@dataclass(frozen=True)
class RunConditions:
    """The oracle, split, cases and intents, which runs share if they are ranked together."""

    oracle: str
    split: str
    case_ids: frozenset[str]
    intents: Mapping[str, object] = field(hash=False)
    """What each intent's value is made of, by its name."""

    @classmethod
    def of(cls, header: Header) -> Self:
        intents = {
            intent.name: (
                {
                    score: round(weight / sum(intent.weights.values()), 9)
                    for score, weight in intent.weights.items()
                },
                intent.floors,
            )
            for intent in header.intents
        }
        return cls(header.oracle.sha256, header.split, frozenset(header.case_ids), intents)

    def reweighted(self, other: Self) -> list[str]:
        """Return the names of the intents that both have, but with other weights or floors."""
        shared = [name for name in self.intents if name in other.intents]
        return [name for name in shared if self.intents[name] != other.intents[name]]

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


def build_boards(runs: Iterable[Run]) -> list[Board]:
    """Return a board for each set of conditions, the one with the most runs first."""
    groups = defaultdict(list)
    for run in runs:
        groups[RunConditions.of(run.header)].append(run)
    rows = {shared: _run_rows(members) for shared, members in groups.items()}
    order = sorted(rows, key=lambda shared: (-len(rows[shared]), -len(shared.case_ids)))
    return [
        _board(groups[shared][0].header, rows[shared], list(shared.differences(order[0])))
        for shared in order
    ]


def _run_rows(runs: Sequence[Run]) -> list[BoardRow]:
    kept = without_duplicates(runs)
    rows = []
    for (run, duplicates), label in zip(kept, distinct_labels([r for r, _ in kept]), strict=True):
        scored = [ScoredCase(result, result.metrics) for result in run.results if result.metrics]
        row = BoardRow(label, scored, run.summary.cases, run, duplicates)
        rows.append(replace(row, exact=tuple(RELATIVE_METRICS)) if row.is_baseline else row)
    return rows


def _board(header: Header, runs: Sequence[BoardRow], apart_because: Sequence[str]) -> Board:
    results = {result.case: result for row in runs if row.run for result in row.run.results}
    cases = [results[case] for case in header.case_ids if case in results]
    scored = {case.result.case for row in runs for case in row.scored}
    references = _references([case for case in cases if case.case in scored], len(header.case_ids))
    if any(row.is_baseline and row.complete for row in runs):
        references = [row for row in references if not row.is_baseline]
    rows = _with_contrasts(_with_pair_tests(_ranked(runs) + references))
    return Board(header, rows, apart_because, cases)


def _references(cases: Sequence[CaseResult], total: int) -> list[BoardRow]:
    """Return each reference row that can be worked out on all of these cases."""

    def reference(
        label: str, score: Callable[[CaseResult], Metrics | None], *exact: str
    ) -> BoardRow:
        scored = [ScoredCase(case, metrics) for case in cases if (metrics := score(case))]
        return BoardRow(label, scored, total, exact=exact)

    of_ranks = [name for name, metric in CASE_METRICS.items() if not metric.needs_scores]
    rows = [
        reference("remeasure", lambda case: case.remeasure),
        reference(BASELINE, lambda case: case.best_fixed, *RELATIVE_METRICS),
        reference("chance", lambda case: chance(case.oracle), pair_regret.name, *of_ranks),
    ]
    return [row for row in rows if cases and len(row.scored) == len(cases)]


def _ranked(rows: Sequence[BoardRow]) -> list[BoardRow]:
    """Order the runs, and rank the complete ones within each track."""
    tracks = get_args(Track)
    ordered = sorted(
        rows, key=lambda row: (tracks.index(row.track), not row.complete, _demerit(row), row.label)
    )
    ranked = []
    for _, members in groupby(ordered, key=lambda row: row.track):
        track = list(members)
        demerits = [_demerit(row) for row in track]
        # Rows that tie share a rank.
        ranked += [
            replace(row, rank=demerits.index(_demerit(row)) + 1) if row.complete else row
            for row in track
        ]
    return ranked


def _demerit(row: BoardRow) -> list[float]:
    """Return a run's sort key: its pair regret, and for a tie its Top-3 and Spearman."""
    assert row.run
    means = row.run.summary.metrics
    regret = means[pair_regret.name]
    ties = (-(means[name] or 0.0) for name in SECONDARY)
    return [round(value, 9) for value in (inf if regret is None else regret, *ties)]


def _with_pair_tests(rows: Sequence[BoardRow]) -> list[BoardRow]:
    """Test every pair of complete runs, and `best-fixed`, on pair regret."""
    totals = {
        row: _per_repeat(row, family_totals(row.scored, pair_regret.name))
        for row in rows
        if row.complete
        and (row.run or row.is_baseline)
        and all(case.metrics.pair_regret is not None for case in row.scored)
    }
    best_first = sorted(totals, key=lambda row: float(totals[row].estimate))
    gaps = {(a, b): totals[a] - totals[b] for a, b in combinations(best_first, 2)}
    versus: dict[BoardRow, dict[str, Contrast]] = defaultdict(dict)
    separated = []
    for ((a, b), gap), p in zip(gaps.items(), _adjusted(gaps.values()), strict=True):
        versus[a][b.label] = Contrast(pair_regret, float(gap.estimate), p)
        versus[b][a.label] = Contrast(pair_regret, -float(gap.estimate), p)
        if p <= ALPHA:
            separated.append((best_first.index(a), best_first.index(b)))
    letters = dict(zip(best_first, _letters(len(best_first), separated), strict=True))
    return [replace(row, versus=versus[row], letters=letters.get(row, "")) for row in rows]


def _letters(rows: int, separated: Iterable[tuple[int, int]]) -> list[str]:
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


def _with_contrasts(rows: Sequence[BoardRow]) -> list[BoardRow]:
    """Give each complete run its contrasts with `best-fixed` on the headline metrics."""
    challengers = [row for row in rows if row.rank and not row.is_baseline]
    contrasts: dict[BoardRow, dict[str, Contrast]] = defaultdict(dict)
    baseline = next((row.label for row in rows if row.is_baseline and row.versus), BASELINE)
    gaps = {}
    for row in challengers:
        assert row.run
        if contrast := row.versus.get(baseline):
            contrasts[row][pair_regret.name] = contrast
            if (value := row.run.summary.metrics[skill.name]) is not None:
                contrasts[row][skill.name] = Contrast(skill, value, contrast.adjusted_p_value)
        fixed = best_fixed_on(case.result for case in row.scored)
        for name in SECONDARY if len(fixed) == len(row.scored) else ():
            gaps[row, name] = family_totals(row.scored, name) - family_totals(fixed, name)
    for ((row, name), gap), p in zip(gaps.items(), _adjusted(gaps.values()), strict=True):
        contrasts[row][name] = Contrast(CASE_METRICS[name], float(gap.estimate), p)
    return [replace(row, contrasts=contrasts[row]) for row in rows]


def _per_repeat(row: BoardRow, totals: FamilyTotals) -> FamilyTotals:
    """Scale a row's totals to one repeat, so that runs with different repeats can be paired."""
    repeats = row.run.header.repeats if row.run else 1
    return FamilyTotals(totals.sums / repeats, totals.weights / repeats)


def _adjusted(gaps: Iterable[FamilyTotals]) -> list[float]:
    return p_values([gap.sums for gap in gaps])
