"""A board: the runs that may be ranked together, their reference rows, and which of them differ.

Runs are ranked by pair regret. Every pair of ranked runs, with the baseline `best-fixed` among
them, is tested on it, and those tests are adjusted together. Top-3 and Spearman have tests of their
own, against `best-fixed` alone.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from math import inf
from string import ascii_letters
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
from synthony_eval.leaderboards.contrasts import CaseGrid, Contrast
from synthony_eval.leaderboards.run_labels import (
    display_name,
    distinct_labels,
    setup_of,
    without_duplicates,
)
from synthony_eval.leaderboards.usage import RunUsage
from synthony_eval.runs.records import CaseResult, Header
from synthony_eval.runs.run_file import Run

Group = tuple[By, str]
"""One intent or one stress, such as `("intent", "privacy")`."""

BASELINE = "best-fixed"

_CHANCE = "chance"
_MOST_LETTERED_ROWS = 30
"""The number of letters, and the time to find them, grow much faster than the rows."""


@dataclass(eq=False)
class BoardRow:
    """A run, or a reference that is worked out from the cases alone."""

    label: str
    answers: Answers
    cases: int
    """The number of cases that the row is to have, repeats counted."""
    run: Run | None = None
    duplicates: Sequence[Run] = ()
    """The other files that hold the same run."""
    part_of: "BoardRow | None" = None
    """The row on all the cases, if this one has only those of one intent or stress."""

    def __post_init__(self) -> None:
        run = self.run
        self.whole: BoardRow = self.part_of or self
        self.name = display_name(self.label, run.header) if run else self.label
        self.track: str = run.header.agent.track if run else "reference"
        self.complete = run.summary.complete if run else len(self.whole.answers) == self.cases
        self.is_baseline = (run.header.agent.file.strategy if run else self.label) == BASELINE
        self.has_model = bool(run and (run.header.model or run.summary.spend.calls))
        self.is_published = bool(run and run.published)

    @cached_property
    def parts(self) -> Mapping[Group, Self]:
        """The row on each intent and on each stress."""
        return {
            (by, name): replace(self, answers=answers, part_of=self)
            for by in get_args(By)
            for name, answers in self.answers.by(by).items()
        }

    @cached_property
    def usage(self) -> RunUsage:
        assert self.run
        if self.part_of and not self.has_model:
            return self.part_of.usage
        return RunUsage(self.run, self.answers.results if self.part_of else None)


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
        intents: dict[str, object] = {}
        for intent in header.intents:
            total = sum(intent.weights.values())
            weights = {score: round(weight / total, 9) for score, weight in intent.weights.items()}
            intents[intent.name] = weights, intent.floors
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


@dataclass(eq=False)
class Board:
    """One ranking of runs that were made under the same conditions, or a part of one."""

    header: Header
    """The header of one of its runs, for what they all share."""
    runs: Sequence[BoardRow]
    references: Mapping[str, BoardRow]
    cases: Sequence[CaseResult]
    """One result for each case that any run reached, in the suite's order."""
    first: RunConditions
    """The conditions of the first board."""
    group: Group | None = None
    """The intent or stress that a part is of. A part is ranked, but nothing is tested on it."""

    def __post_init__(self) -> None:
        self.apart_because = list(RunConditions.of(self.header).differences(self.first))
        self.grid = CaseGrid(self.cases)
        # A table that no run reached counts as a family of its own.
        ids, ends = self.header.case_ids, [f"/{intent.name}" for intent in self.header.intents]
        tables = {case.removesuffix(end) for case in ids for end in ends if case.endswith(end)}
        family_of = {table: table for table in tables} | {c.table: c.family for c in self.cases}
        self.tables, self.families = len(family_of), len(set(family_of.values()))
        # Whether it is tested, on enough families for any difference to be called real.
        self.can_separate = not self.group and self.families >= FEWEST_FAMILIES
        # A complete run of `best-fixed` takes the place of its reference row.
        runs = (row for row in self.runs if row.is_baseline and row.complete)
        self.baseline = min(runs, key=lambda r: r.label, default=self.references.get(BASELINE))

    @cached_property
    def parts(self) -> Mapping[Group, Self]:
        """The board on each intent and on each stress."""
        return {
            group: replace(
                self,
                runs=[row.parts[group] for row in self.runs if group in row.parts],
                references={label: row.parts[group] for label, row in self.references.items()},
                group=group,
            )
            for group in (self.references[_CHANCE].parts if self.references else ())
        }

    @cached_property
    def regrets(self) -> Mapping[BoardRow, float]:
        """The pair regret that each ranked run is ranked by. None gains from easier cases.

        A run is ranked if it is complete, or was stopped with enough families to be tested. One
        with fewer cases is placed by its paired difference from the best run that has more. A
        model's run is set against another model's where there is one, as it was in its race.
        """
        fewest = min(FEWEST_FAMILIES, self.families)
        sizes = {
            row: len(row.answers) / row.run.header.repeats
            for row in self.runs
            if row.run
            if row.complete
            or (not row.is_baseline and len(set(row.whole.answers.families)) >= fewest)
        }
        most, regrets = max(sizes.values(), default=0), dict[BoardRow, float]()
        for row in sorted(sizes, key=sizes.__getitem__, reverse=True):
            regrets[row] = inf if row.answers.regret is None else row.answers.regret
            if sizes[row] < most:
                longer = (other for other in regrets if sizes[other] > sizes[row])
                anchor = min(longer, key=lambda r: (r.has_model != row.has_model, regrets[r]))
                if test := self.grid.test(row.answers, anchor.answers):
                    regrets[row] = regrets[anchor] + test.difference
        return regrets

    def _sort_key(self, row: BoardRow) -> list[float]:
        """Return a run's pair regret, and for a tie its Top-3 and Spearman."""
        regret = self.regrets.get(row, row.answers.regret)
        ties = (-(row.answers.means[name] or 0.0) for name in SECONDARY)
        return [round(value, 9) for value in (inf if regret is None else regret, *ties)]

    @cached_property
    def ranks(self) -> Mapping[BoardRow, int]:
        """Each ranked run's rank within its track. The best run of all tracks comes first."""
        ranks, ahead = {}, defaultdict(list)
        for row in sorted(self.regrets, key=lambda row: (self._sort_key(row), row.label)):
            ahead[row.track].append(key := self._sort_key(row))
            # Rows that tie share a rank.
            ranks[row] = ahead[row.track].index(key) + 1
        return ranks

    @cached_property
    def rows(self) -> Sequence[BoardRow]:
        """By track and rank, with the unranked runs after the ranked and the references last."""
        runs = sorted(self.runs, key=lambda r: (r not in self.ranks, self._sort_key(r), r.label))
        runs.sort(key=lambda row: get_args(Track).index(row.track))
        references = self.references.values()
        return [*runs, *(row for row in references if row is self.baseline or not row.is_baseline)]

    @cached_property
    def current(self) -> list[BoardRow]:
        """The ranked runs, best first, less those that were made again later or in full."""
        runs = {row: row.run for row in self.ranks if row.run}
        ages = {row: (row.complete, run.date, run.header.created) for row, run in runs.items()}
        setups = {row: setup_of(run) for row, run in runs.items()}
        latest = {setups[row]: ages[row] for row in sorted(runs, key=ages.__getitem__)}
        return [row for row in runs if ages[row] == latest[setups[row]]]

    @cached_property
    def versus(self) -> Mapping[BoardRow, Mapping[BoardRow, Contrast]]:
        """Each tested row's pair regret against every other's. The best row comes first."""
        regrets = dict(self.regrets)
        if self.baseline and self.baseline.answers.regret is not None:
            regrets.setdefault(self.baseline, self.baseline.answers.regret)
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
        """Letters for each tested row. Two share one exactly when they are not separated.

        This is Piepho's insert-and-absorb method: a letter is a largest group that nothing splits.
        """
        if len(tested := list(self.versus)) > _MOST_LETTERED_ROWS:
            return {}
        groups = {frozenset(tested)}
        for a, b in combinations(tested, 2):
            if b in self.versus[a] and self.versus[a][b].verdict != "not separated":
                kept = {group for group in groups if not group >= {a, b}}
                halves = {group - {row} for group in groups - kept for row in (a, b)}
                groups = kept | {h for h in halves if not any(h < other for other in kept | halves)}
        ordered = sorted(groups, key=lambda group: sorted(map(tested.index, group)))
        # A second alphabet is a', b' and so on.
        names = {group: ascii_letters[n % 52] + "'" * (n // 52) for n, group in enumerate(ordered)}
        return {row: "".join(names[group] for group in ordered if row in group) for row in tested}

    @cached_property
    def rank_ranges(self) -> Mapping[BoardRow, tuple[int, int]]:
        """The best and the worst rank within its track that the tests leave open for each run."""
        ranges = {}
        for row in self.ranks:
            rivals = [other for other in self.ranks if other.track == row.track]
            verdicts = [test.verdict for other in rivals if (test := self.versus[row].get(other))]
            ranges[row] = 1 + verdicts.count("worse"), len(rivals) - verdicts.count("better")
        return ranges

    @cached_property
    def contrasts(self) -> Mapping[BoardRow, Mapping[str, Contrast]]:
        """Each ranked run's headline metrics against `best-fixed`'s, by the metric's name."""
        contrasts: dict[BoardRow, dict[str, Contrast]] = {row: {} for row in self.rows}
        challengers = [row for row in self.ranks if not (row.is_baseline or self.group)]
        for row in challengers:
            if self.baseline and (test := self.versus[row].get(self.baseline)):
                contrasts[row][pair_regret.name] = test
                if (value := row.answers.means[skill.name]) is not None:
                    contrasts[row][skill.name] = Contrast(skill, value, test.adjusted_p_value)
        if fixed := self.references.get(BASELINE):
            tests = {(r, n): (r.answers, fixed.answers, n) for r in challengers for n in SECONDARY}
            for (row, name), test in self.grid.contrasts(tests).items():
                contrasts[row][name] = test
        return contrasts

    @cached_property
    def intervals(self) -> Mapping[BoardRow, Mapping[str, Interval | None]]:
        """Each row's metrics with their intervals. Skill's holds 0 unless a verdict rules 0 out."""
        of_answers = intervals_of([row.answers for row in self.rows])
        intervals = {row: of_answers[row.answers] for row in self.rows}
        for row, own in intervals.items():
            if (interval := own[skill.name]) and (test := self.contrasts[row].get(skill.name)):
                own[skill.name] = interval.agreeing_with(test.adjusted_p_value)
        return intervals


def build_boards(runs: Iterable[Run]) -> list[Board]:
    """Return a board for each set of conditions: the most cases first, and then the most runs."""
    groups = defaultdict(list)
    for run in runs:
        groups[RunConditions.of(run.header)].append(run)
    rows = {shared: _run_rows(members) for shared, members in groups.items()}
    order = sorted(rows, key=lambda shared: (-len(shared.case_ids), -len(rows[shared])))
    boards = []
    for shared in order:
        header = groups[shared][0].header
        # A finished result takes the place of one that was left open.
        results = {result.case: result for run in groups[shared] for result in run.results}
        results |= {result.case: result for row in rows[shared] for result in row.answers.results}
        cases = [results[case] for case in header.case_ids if case in results]
        references = _references([case for case in cases if case.metrics], len(header.case_ids))
        boards.append(Board(header, rows[shared], references, cases, order[0]))
    return boards


def _run_rows(runs: Sequence[Run]) -> list[BoardRow]:
    kept, rows = without_duplicates(runs), []
    labels = distinct_labels([same[0] for same in kept])
    for (run, *duplicates), label in zip(kept, labels, strict=True):
        exact = [*RELATIVE_METRICS] if run.header.agent.file.strategy == BASELINE else []
        answers = Answers.of(run.results, exact)
        rows.append(BoardRow(label, answers, run.summary.cases, run, duplicates))
    return rows


def _references(finished: Sequence[CaseResult], cases: int) -> dict[str, BoardRow]:
    """Return each reference row that can be worked out on all the finished cases."""
    of_ranks = [name for name, metric in CASE_METRICS.items() if not metric.needs_scores]
    references = {
        "remeasure": Answers.of(finished, [], lambda case: case.remeasure),
        BASELINE: Answers.of(finished, [*RELATIVE_METRICS], lambda case: case.best_fixed),
        _CHANCE: Answers.of(finished, [pair_regret.name, *of_ranks], lambda c: chance(c.oracle)),
    }
    rows = (BoardRow(label, answers, cases) for label, answers in references.items())
    return {row.label: row for row in rows if finished and len(row.answers) == len(finished)}
