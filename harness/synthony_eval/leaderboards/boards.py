"""A board: the runs that may be ranked together, their reference rows, and which of them differ.

Runs are ranked by pair regret. Every pair of ranked runs, with the baseline `best-fixed` among
them, is tested on it, and those tests are adjusted together. Top-3 and Spearman have tests of their
own, against `best-fixed` alone.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from math import inf
from typing import Self, get_args

from synthony_eval.agents.protocol import Track
from synthony_eval.benchmark.metrics import (
    CASE_METRICS,
    RELATIVE_METRICS,
    SECONDARY,
    pair_regret,
    skill,
)
from synthony_eval.benchmark.scorer import chance
from synthony_eval.benchmark.statistics import FEWEST_FAMILIES, Interval
from synthony_eval.leaderboards.answers import Answers, By, intervals_of
from synthony_eval.leaderboards.contrasts import CaseGrid, Contrast, letters
from synthony_eval.leaderboards.run_labels import (
    display_name,
    distinct_labels,
    setup_of,
    without_duplicates,
)
from synthony_eval.leaderboards.usage import RunUsage, usage_of
from synthony_eval.runs.records import CaseResult, Header
from synthony_eval.runs.run_file import Run

BASELINE = "best-fixed"
REFERENCE = "reference"

_MOST_LETTERED_ROWS = 30
"""The number of letters, and the time to find them, grow much faster than the rows."""


@dataclass(frozen=True, eq=False)
class BoardRow:
    """A run, or a reference that is worked out from the cases alone."""

    label: str
    answers: Answers
    cases: int
    """The number of cases that the row is to have, repeats counted."""
    run: Run | None = None
    duplicates: Sequence[Run] = ()
    """The other files that hold the same run."""

    @property
    def name(self) -> str:
        return display_name(self.label, self.run.header) if self.run else self.label

    @property
    def track(self) -> str:
        return self.run.header.agent.track if self.run else REFERENCE

    @property
    def complete(self) -> bool:
        return self.run.summary.complete if self.run else len(self.answers) == self.cases

    @property
    def is_baseline(self) -> bool:
        return (self.run.header.agent.file.strategy if self.run else self.label) == BASELINE

    @property
    def has_model(self) -> bool:
        return bool(self.run and (self.run.header.model or self.run.summary.spend.calls))

    @property
    def is_published(self) -> bool:
        return bool(self.run and self.run.published)

    @cached_property
    def usage(self) -> RunUsage:
        assert self.run
        return usage_of(self.run)


@dataclass(frozen=True)
class Standings:
    """The order of a board's rows on all its cases, or on those of one intent or stress."""

    answers: Mapping[BoardRow, Answers]
    """By track, then by rank, with the unranked runs after the ranked and the references last."""
    ranks: Mapping[BoardRow, int]
    """Each ranked run's rank within its track. The best run of all tracks comes first."""
    regrets: Mapping[BoardRow, float]
    """The pair regret that each ranked run is ranked by."""

    @cached_property
    def intervals(self) -> Mapping[BoardRow, Mapping[str, Interval | None]]:
        """Each row's metrics with their intervals. `Board.intervals` is what reports show."""
        intervals = intervals_of(self.answers.values())
        return {row: intervals[answers] for row, answers in self.answers.items()}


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


@dataclass(frozen=True)
class Board:
    """One ranking of runs, all made under the same conditions."""

    header: Header
    """The header of one of its runs, for what they all share."""
    runs: Sequence[BoardRow]
    apart_because: Sequence[str]
    """How it differs from the first board."""

    @cached_property
    def cases(self) -> Sequence[CaseResult]:
        """One result for each case that any run reached, in the suite's order."""
        results = {
            result.case: result for row in self.runs if row.run for result in row.run.results
        }
        return [results[case] for case in self.header.case_ids if case in results]

    @cached_property
    def grid(self) -> CaseGrid:
        return CaseGrid(self.cases)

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

    @cached_property
    def families(self) -> int:
        return len(set(self._family_of.values()))

    @property
    def can_separate(self) -> bool:
        """Whether it has enough families for any difference to be called real."""
        return self.families >= FEWEST_FAMILIES

    @cached_property
    def _references(self) -> dict[str, BoardRow]:
        """Each reference row that can be worked out on all the cases that any run finished."""
        finished = {result.case for row in self.runs for result in row.answers.results}
        cases = [case for case in self.cases if case.case in finished]
        of_ranks = [name for name, metric in CASE_METRICS.items() if not metric.needs_scores]
        references = {
            "remeasure": Answers.of_reference(cases, lambda case: case.remeasure),
            BASELINE: Answers.of_reference(cases, lambda c: c.best_fixed, [*RELATIVE_METRICS]),
            "chance": Answers.of_reference(
                cases, lambda case: chance(case.oracle), [pair_regret.name, *of_ranks]
            ),
        }
        return {
            label: BoardRow(label, answers, len(self.header.case_ids))
            for label, answers in references.items()
            if cases and len(answers) == len(cases)
        }

    @cached_property
    def baseline(self) -> BoardRow | None:
        """The complete run of `best-fixed`, or else its reference row."""
        runs = (row for row in self.runs if row.is_baseline and row.complete)
        return min(runs, key=lambda row: row.label, default=self._references.get(BASELINE))

    @cached_property
    def standings(self) -> Standings:
        """The order on all the cases."""
        references = (
            r for r in self._references.values() if r is self.baseline or not r.is_baseline
        )
        return self._standings({row: row.answers for row in (*self.runs, *references)})

    @property
    def rows(self) -> list[BoardRow]:
        return list(self.standings.answers)

    @property
    def ranked(self) -> list[BoardRow]:
        """The ranked runs of all tracks, best first."""
        return list(self.standings.ranks)

    @cached_property
    def superseded(self) -> set[BoardRow]:
        """The ranked runs that were made again with the same settings, later or in full."""
        runs = {row: row.run for row in self.ranked if row.run}
        ages = {row: (row.complete, run.date, run.header.created) for row, run in runs.items()}
        setups = {row: setup_of(run) for row, run in runs.items()}
        latest = {setups[row]: ages[row] for row in sorted(runs, key=ages.__getitem__)}
        return {row for row in runs if ages[row] < latest[setups[row]]}

    @cached_property
    def by(self) -> Mapping[By, Mapping[str, Standings]]:
        """The order on each intent, and on each stress."""
        return {by: self._breakdown(by) for by in get_args(By)}

    def _breakdown(self, by: By) -> dict[str, Standings]:
        groups: dict[str, dict[BoardRow, Answers]] = defaultdict(dict)
        # The references come last and have every group, so they set the groups' order.
        for row in reversed(self.rows):
            for group, answers in row.answers.by[by].items():
                groups[group][row] = answers
        return {group: self._standings(dict(reversed(of.items()))) for group, of in groups.items()}

    def _is_ranked(self, row: BoardRow) -> bool:
        """Return whether a run is complete, or was stopped with enough families to be tested."""
        if row.complete or row.is_baseline or not row.run:
            return bool(row.run and row.complete)
        return len(set(row.answers.families)) >= min(FEWEST_FAMILIES, self.families)

    def _standings(self, answers: Mapping[BoardRow, Answers]) -> Standings:
        regrets = self._comparable_regrets({r: a for r, a in answers.items() if self._is_ranked(r)})
        keys = {row: _sort_key(regrets.get(row), of) for row, of in answers.items() if row.run}
        ranks: dict[BoardRow, int] = {}
        ahead = defaultdict(list)
        for row in sorted(regrets, key=lambda row: (keys[row], row.label)):
            ahead[row.track].append(keys[row])
            # Rows that tie share a rank.
            ranks[row] = ahead[row.track].index(keys[row]) + 1
        tracks = get_args(Track)
        runs = sorted(keys, key=lambda r: (tracks.index(r.track), r not in ranks, keys[r], r.label))
        order = (*runs, *(row for row in answers if not row.run))
        return Standings({row: answers[row] for row in order}, ranks, regrets)

    def _comparable_regrets(self, answers: Mapping[BoardRow, Answers]) -> dict[BoardRow, float]:
        """Return each run's pair regret, with no run gaining from having had easier cases.

        A run with fewer cases is placed by its paired difference from the best run that has more.
        A model's run is set against another model's where there is one, as it was in its race.
        """
        sizes = {row: len(of) / row.run.header.repeats for row, of in answers.items() if row.run}
        most, regrets = max(sizes.values(), default=0), dict[BoardRow, float]()
        for row in sorted(sizes, key=sizes.__getitem__, reverse=True):
            own = answers[row].means[pair_regret.name]
            regrets[row] = inf if own is None else own
            if sizes[row] < most:
                longer = (other for other in regrets if sizes[other] > sizes[row])
                anchor = min(longer, key=lambda r: (r.has_model != row.has_model, regrets[r]))
                if test := self.grid.test(answers[row], answers[anchor]):
                    regrets[row] = regrets[anchor] + test.difference
        return regrets

    @cached_property
    def versus(self) -> Mapping[BoardRow, Mapping[BoardRow, Contrast]]:
        """Each tested row's pair regret against every other's. The best row comes first."""
        regrets = dict(self.standings.regrets)
        if self.baseline and (own := self.baseline.answers.means[pair_regret.name]) is not None:
            regrets.setdefault(self.baseline, own)
        tested = sorted((row for row in self.rows if row in regrets), key=regrets.__getitem__)
        pairs = {
            (a, b): (a.answers, b.answers, pair_regret.name) for a, b in combinations(tested, 2)
        }
        versus: dict[BoardRow, dict[BoardRow, Contrast]] = {row: {} for row in tested}
        for (a, b), test in self.grid.contrasts(pairs).items():
            versus[a][b] = test
            versus[b][a] = Contrast(pair_regret, -test.difference, test.adjusted_p_value)
        return versus

    @cached_property
    def letters(self) -> Mapping[BoardRow, str]:
        """Two tested rows share a letter exactly when they are not separated."""
        if len(tested := list(self.versus)) > _MOST_LETTERED_ROWS:
            return {}
        separated = [
            (first, second)
            for (first, a), (second, b) in combinations(enumerate(tested), 2)
            if b in self.versus[a] and self.versus[a][b].verdict != "not separated"
        ]
        return dict(zip(tested, letters(len(tested), separated), strict=True))

    @cached_property
    def rank_ranges(self) -> Mapping[BoardRow, tuple[int, int]]:
        """The best and the worst rank within its track that the tests leave open for each run."""
        tracks = defaultdict(list)
        for row in self.ranked:
            tracks[row.track].append(row)
        ranges = {}
        for rows in tracks.values():
            for row in rows:
                verdicts = [test.verdict for r in rows if (test := self.versus[row].get(r))]
                ranges[row] = 1 + verdicts.count("worse"), len(rows) - verdicts.count("better")
        return ranges

    @cached_property
    def contrasts(self) -> Mapping[BoardRow, Mapping[str, Contrast]]:
        """Each ranked run's headline metrics against `best-fixed`'s, by the metric's name."""
        contrasts: dict[BoardRow, dict[str, Contrast]] = {row: {} for row in self.rows}
        challengers = [row for row in self.ranked if not row.is_baseline]
        for row in challengers:
            if self.baseline and (test := self.versus[row].get(self.baseline)):
                contrasts[row][pair_regret.name] = test
                if (value := row.answers.means[skill.name]) is not None:
                    contrasts[row][skill.name] = Contrast(skill, value, test.adjusted_p_value)
        if fixed := self._references.get(BASELINE):
            tests = {(r, n): (r.answers, fixed.answers, n) for r in challengers for n in SECONDARY}
            for (row, name), test in self.grid.contrasts(tests).items():
                contrasts[row][name] = test
        return contrasts

    def intervals(self, row: BoardRow, standings: Standings) -> Mapping[str, Interval | None]:
        """Return a row's metrics with their intervals, on the cases of these standings.

        On all the cases, the interval of skill holds 0 unless the verdict rules 0 out.
        """
        intervals, test = standings.intervals[row], self.contrasts[row].get(skill.name)
        if not (standings is self.standings and (interval := intervals[skill.name]) and test):
            return intervals
        return {**intervals, skill.name: interval.agreeing_with(test.adjusted_p_value)}


def build_boards(runs: Iterable[Run]) -> list[Board]:
    """Return a board for each set of conditions: the most cases first, and then the most runs."""
    groups = defaultdict(list)
    for run in runs:
        groups[RunConditions.of(run.header)].append(run)
    rows = {shared: _run_rows(members) for shared, members in groups.items()}
    order = sorted(rows, key=lambda shared: (-len(shared.case_ids), -len(rows[shared])))
    return [
        Board(groups[shared][0].header, rows[shared], list(shared.differences(order[0])))
        for shared in order
    ]


def _run_rows(runs: Sequence[Run]) -> list[BoardRow]:
    kept = without_duplicates(runs)
    rows = []
    for (run, duplicates), label in zip(kept, distinct_labels([r for r, _ in kept]), strict=True):
        exact = [*RELATIVE_METRICS] if run.header.agent.file.strategy == BASELINE else []
        answers = Answers.of(run.results, exact)
        rows.append(BoardRow(label, answers, run.summary.cases, run, duplicates))
    return rows


def _sort_key(regret: float | None, answers: Answers) -> list[float]:
    """Return a run's pair regret, or the one given, and for a tie its Top-3 and Spearman."""
    regret = answers.means[pair_regret.name] if regret is None else regret
    ties = (-(answers.means[name] or 0.0) for name in SECONDARY)
    return [round(value, 9) for value in (inf if regret is None else regret, *ties)]
