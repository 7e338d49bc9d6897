"""Each model's runs by date, and whether it moved beyond noise.

A run is tested against the last complete one before it, and against the first, which shows a slow
drift. The tests of all the models' latest runs are adjusted together, as are those before them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from math import ceil
from operator import itemgetter
from typing import Any

from synthony_eval.benchmark.metrics import pair_regret
from synthony_eval.benchmark.statistics import FamilyTotals, Interval, mean_interval
from synthony_eval.leaderboards.boards import Board, BoardRow
from synthony_eval.leaderboards.contrasts import Contrast
from synthony_eval.leaderboards.figures import TONES, interval, price, seconds
from synthony_eval.leaderboards.run_labels import distinct_labels, setup_of
from synthony_eval.leaderboards.usage import served_models
from synthony_eval.reports.charts import COLORS, Series, legend, xy_chart
from synthony_eval.reports.parts import Cell, Column, Note, Part, Section, Sentence, Table
from synthony_eval.reports.text import p_value
from synthony_eval.runs.run_file import Run

_MOST_DATES = 5


@dataclass(frozen=True, eq=False)
class DatedRun:
    """One run of a model, under the label that all the model's runs share."""

    run: Run
    row: BoardRow
    since: dict[str, Contrast] = field(default_factory=dict)
    """Its pair regret against that of the `previous` run and, from the third on, the `first`."""

    @cached_property
    def regret(self) -> Interval | None:
        answers = self.row.answers
        totals = FamilyTotals.of(answers.families, answers.regrets.tolist())
        return mean_interval(totals, pair_regret.scale) if answers else None

    @property
    def move(self) -> tuple[str, Contrast] | None:
        """The test that shows it worse, or else one that shows it better, with its earlier run."""
        moves = [(than, test) for than, test in self.since.items() if test.verdict in TONES]
        return max(moves, key=lambda move: move[1].verdict == "worse", default=None)

    @property
    def verdict(self) -> str:
        if self.move:
            return f"{self.move[1].verdict} than the {self.move[0]} run"
        return "within noise" if self.since else ""

    def as_dict(self) -> dict[str, Any]:
        return {
            "label": self.row.label,
            "date": self.run.date,
            "id": self.run.header.id,
            "complete": self.row.complete,
            "served_models": served_models(self.run),
            "pair_regret": self.regret and self.regret.value,
            "interval": self.regret and [self.regret.low, self.regret.high],
            "cost_per_case": self.row.usage.cost_per_case,
            "median_seconds": self.row.usage.median_seconds,
            "moved": self.move and self.move[1].verdict,
            "versus": {than: test.as_dict() for than, test in self.since.items()},
        }

    def cells(self) -> list[str | Cell]:
        row, previous = self.row, self.since.get("previous")
        return [
            Cell(row.name, marks=() if row.complete else ["incomplete"]),
            self.run.date[:10],
            Cell(pair_regret.format(row.answers.regret), detail=interval(pair_regret, self.regret)),
            pair_regret.format(previous.difference, sign="+") if previous else "",
            Cell(self.verdict, TONES[self.move[1].verdict] if self.move else ""),
            price(row.usage.cost_per_case),
            seconds(row.usage.median_seconds),
            ", ".join(served_models(self.run)),
        ]


class History:
    """The user's runs on one board: those with a model, or all of them if none has one."""

    def __init__(self, board: Board) -> None:
        rows = [row for row in board.runs if not row.is_published]
        series = defaultdict(list)
        for row in [row for row in rows if row.has_model] or rows:
            # A duplicate that gave all the same answers on another date has a line of its own.
            own = [run for run in (row.run, *row.duplicates) if run and not run.published]
            same = [run for run in own if run.summary.finished == own[0].summary.finished]
            for run in {run.date: run for run in reversed(same)}.values():
                series[setup_of(run)].append((run, row))
        for runs in series.values():
            runs.sort(key=lambda entry: (entry[0].date, entry[0].path.stat().st_mtime_ns))
        labels = distinct_labels([runs[-1][0] for runs in series.values()])
        self._board = board
        self._models = [
            [DatedRun(run, replace(row, run=run, label=label)) for run, row in runs]
            for label, runs in sorted(zip(labels, series.values(), strict=True), key=itemgetter(0))
        ]
        for later in range(max(map(len, self._models), default=0)):
            self._test([dated[: len(dated) - later] for dated in self._models if dated[later:]])

    def _test(self, models: Sequence[Sequence[DatedRun]]) -> None:
        """Test the last of each model's runs. One that was stopped has too few cases to go by."""
        tests = {}
        for *earlier, last in models:
            complete = [entry.row.answers for entry in earlier if entry.row.complete]
            for than, place in (("previous", -1), ("first", 0))[: len(complete)]:
                tests[last, than] = last.row.answers, complete[place], pair_regret.name
        for (last, than), test in self._board.grid.contrasts(tests).items():
            last.since[than] = test

    def __iter__(self) -> Iterator[DatedRun]:
        return (entry for dated in self._models for entry in dated)

    def failures(self) -> Iterator[str]:
        """Yield each model whose latest run is worse beyond noise, or is unfinished."""
        for *_, latest in self._models:
            name, day = latest.row.name, latest.run.date[:10]
            if latest.move and (test := latest.move[1]).verdict == "worse":
                rise, p = pair_regret.format(test.difference), p_value(test.adjusted_p_value)
                yield f"{name} on {day} is {latest.verdict}, by {rise} of pair regret (p {p})"
            elif not latest.row.complete:
                yield f"{name} on {day} is incomplete"

    def section(self) -> Section:
        """Return a line for each model and date, and for the page a chart."""
        figures = [Column(title, figure=True) for title in ("Date", "Pair regret", "Change")]
        costs = [Column(title, figure=True, optional=True) for title in ("Cost a case", "Latency")]
        served = Column("Served as", optional=True)
        findings = [Sentence(f"{failure}.", "alarm") for failure in self.failures()]
        none = Sentence("No model has two runs of different dates on these cases.")
        trend = self._chart() if any(entry.since for entry in self) else [none]
        table = Table(["Agent", *figures, "Moved", *costs, served], [e.cells() for e in self])
        note = Note(
            "A run is dated by its replies, so one that came from the cache adds no line. Change "
            "is from the last complete run with the same settings, and lower is better."
        )
        aside = " ".join(self._board.group or ())
        return Section("History", [*findings, *trend, table, note], aside=aside)

    def _chart(self) -> Sequence[Part | None]:
        series = []
        for place, dated in enumerate(self._models):
            points = [(_day(entry.run), entry.regret.value) for entry in dated if entry.regret]
            series.append(Series(dated[0].row.name, points, color=place % COLORS, style="dotted"))
        days = sorted({entry.run.date[:10]: _day(entry.run) for entry in self}.items())
        ticks = {day: text for text, day in days[:: ceil(len(days) / _MOST_DATES) or 1]}
        lines = xy_chart(series, "Date", "Pair regret", x_ticks=ticks, labels=False, width=520)
        return [legend({line.label: line.color for line in series}), lines]


def _day(run: Run) -> float:
    return datetime.fromisoformat(run.date).timestamp() / 86_400
