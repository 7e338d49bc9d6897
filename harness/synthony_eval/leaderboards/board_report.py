"""A board as the parts of a report: its answer in words, its ranking, and its notes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from synthony_eval.benchmark.metrics import HEADLINE, METRICS, Metric, closed_gap, pair_regret
from synthony_eval.leaderboards import headline
from synthony_eval.leaderboards.answers import By
from synthony_eval.leaderboards.boards import BASELINE, Board, BoardRow, Standings
from synthony_eval.leaderboards.caveats import advantages, changed_models
from synthony_eval.leaderboards.choice import Choice, choose
from synthony_eval.leaderboards.columns import COLUMNS
from synthony_eval.leaderboards.figures import extent, interval
from synthony_eval.leaderboards.glossary import MARKS, REFERENCES
from synthony_eval.leaderboards.usage import usage_facts
from synthony_eval.reports.parts import (
    Cell,
    Column,
    Facts,
    Format,
    Note,
    Only,
    Part,
    Row,
    Section,
    Sentence,
    Table,
    Tone,
    figure_columns,
)
from synthony_eval.reports.text import count, p_value

_LITTLE_REGRET = 0.05
_MOST_LETTERS = 4
_TONES: dict[str, Tone] = {"better": "good", "worse": "bad"}
_TEXT: Sequence[Format] = ("terminal", "markdown")


@dataclass(frozen=True)
class BoardReport:
    """What every format shows of one board."""

    board: Board
    first: Board
    """The board that it is set apart from, unless it is the first itself."""

    @cached_property
    def choice(self) -> Choice | None:
        return choose(self.board)

    @property
    def model_choice(self) -> Choice | None:
        """The choice, if it is among language models."""
        return self.choice if self.choice and self.choice.row.has_model else None

    def opening(self) -> Iterator[Part]:
        """Yield the choice, how the runs did, and what to be careful of."""
        board, choice = self.board, self.model_choice
        yield Sentence(headline.apart(board, self.first), "caution")
        first, *rest = self.answer()
        yield Sentence(first, "strong")
        yield from map(Sentence, rest)
        if choice and not choice.row.complete:
            yield Sentence("The chosen run is incomplete, so the choice may change.", "caution")
        runs = (run for row in board.runs for run in (row.run, *row.duplicates) if run)
        yield from (Sentence(change, "caution") for change in changed_models(runs))

    def answer(self) -> list[str]:
        """Return the choice among language models, if there is one, and how the runs did."""
        chosen = [self.model_choice.reason] if self.model_choice else []
        return chosen + headline.results(self.board, self.board.standings)

    def overall(self) -> Iterator[Part]:
        """Yield the opening, the ranking on all the cases, and the notes on it."""
        yield from self.opening()
        yield Facts(headline.leaders(self.board))
        yield from (self.title(), self.ranking(self.board.standings))
        yield from map(Note, self._notes())
        yield Only(["markdown", "html"], [self._closed_gap_note()])
        references = {row.label: REFERENCES[row.label] for row in self.board.rows if not row.run}
        yield Only(["markdown"], [Facts(references)])

    def title(self) -> Part:
        """Return the line that says which cases the board has, and when they were run."""
        days = sorted({row.run.date[:10] for row in self.board.runs if row.run})
        dates = days[0] if len(days) == 1 else f"{days[0]} to {days[-1]}"
        return Section("", [Sentence(f"{headline.title(self.board)}, run {dates}", "soft")])

    def breakdown(self, by: By) -> dict[str, Section]:
        """Return the ranking on each intent or stress, by that one's name."""
        sections = {}
        for group, standings in self.board.by[by].items():
            largest = max(standings.answers.values(), key=len)
            sentences = headline.results(self.board, standings)
            parts = [*map(Sentence, sentences), self.ranking(standings)]
            size = extent(largest.tables, len(set(largest.families)))
            sections[group] = Section(f"{by} {group}", parts, aside=size)
        return sections

    def usage(self) -> Section:
        """Return what each run that called a model used."""
        facts = {row: usage_facts(row.usage) for row in self.board.rows if row.has_model}
        titles = list(dict.fromkeys(title for own in facts.values() for title in own))
        rows = [[row.name, *(own.get(t, "") for t in titles)] for row, own in facts.items() if own]
        return Section("Model calls", [Table(["Agent", *figure_columns(*titles)], rows)])

    def ranking(self, standings: Standings) -> Table:
        """Return the table of a board's rows on some of its cases."""
        cells = {row: dict(self._cells(row, standings)) for row in standings.answers}
        columns = [c for c in _columns() if any(own.get(c.data["key"]) for own in cells.values())]
        rows = [
            Row(
                [own.get(column.data["key"]) or "" for column in columns],
                "" if row in standings.ranks or (row.complete and not row.run) else "caution",
                group=row.track,
                data={"track": row.track, "label": row.label},
            )
            for row, own in cells.items()
        ]
        return Table(columns, rows, names=1, group_title="Track", css="ranking")

    def _cells(self, row: BoardRow, standings: Standings) -> Iterator[tuple[str, Cell | str]]:
        """Yield a row's cells by their columns' keys. A column that no row has is left out."""
        answers, rank = standings.answers[row], standings.ranks.get(row)
        yield "rank", Cell(str(rank or ""), value=rank)
        run = row.run
        about = (
            {"date": run.date[:10], "tag": run.header.tag, "note": run.header.note} if run else {}
        )
        facts = {key: text for key, text in about.items() if text}
        yield "name", Cell(row.name, marks=self.marks[row])
        line = " · ".join(facts.values())
        hint = "" if row.run else REFERENCES[row.label]
        yield "agent", Cell(row.name, marks=self.marks[row], detail=line, hint=hint)
        yield from facts.items()
        yield from ((name, self._metric_cell(row, standings, m)) for name, m in METRICS.items())
        for column in COLUMNS if row.run else ():
            if (value := column.value(row, answers)) is not None:
                yield column.key, Cell(column.format(value), value=value)
        test = self.board.contrasts[row].get(pair_regret.name)
        if test and answers is row.answers and self.board.can_separate:
            yield "verdict", test.verdict

    def _metric_cell(self, row: BoardRow, standings: Standings, metric: Metric) -> Cell:
        estimate = self.board.intervals(row, standings)[metric.name]
        value = estimate.value if estimate else None
        text, ends = metric.format(value), interval(metric, estimate)
        if metric.name not in HEADLINE:
            return Cell(text, hint=ends, value=value)
        is_whole = standings is self.board.standings
        if metric is pair_regret:
            return Cell(
                text, aside=self._who_differs.get(row, "") * is_whole, detail=ends, value=value
            )
        test = self.board.contrasts[row].get(metric.name) if is_whole else None
        tone, hint = _TONES.get(test.verdict if test else "", ""), ""
        if test and tone:
            hint = f"{test.verdict} than {BASELINE}, adjusted p {p_value(test.adjusted_p_value)}"
        aside, detail = (ends, "") if metric.name == "skill" else ("", ends)
        return Cell(text, tone, aside=aside, detail=detail, hint=hint, value=value)

    @cached_property
    def _who_differs(self) -> dict[BoardRow, str]:
        """Each tested row's letters, or its range of ranks where letters would be too many."""
        board = self.board
        if not board.can_separate or len(board.versus) < 2:
            return {}
        if self._has_letters:
            return dict(board.letters)
        ranges = board.rank_ranges.items()
        return {row: f"#{a}" if a == b else f"#{a}-{b}" for row, (a, b) in ranges}

    @cached_property
    def _has_letters(self) -> bool:
        return 0 < max(map(len, self.board.letters.values()), default=0) <= _MOST_LETTERS

    @cached_property
    def marks(self) -> dict[BoardRow, list[str]]:
        """The short flags beside each row's name, which `MARKS` explains."""
        return {row: list(self._marks(row)) for row in self.board.rows}

    def _marks(self, row: BoardRow) -> Iterator[str]:
        if (choice := self.model_choice) and len(choice.contenders) > 1:
            if row is choice.row:
                yield "choice"
            if row in choice.frontier and any(r.usage.cost_per_case for r in choice.contenders):
                yield "frontier"
        if not row.complete:
            yield f"incomplete: {len(row.answers)} of {row.cases}"
        if not row.run:
            return
        yield from advantages(row.run)
        used, summary = row.usage, row.run.summary
        applies = {
            f"dropped: {len(row.answers)} of {row.cases}": summary.dropped,
            "superseded": row in self.board.superseded,
            "published": row.is_published,
            "constrained": used.constrained,
            "mixed formats": used.mixed_formats,
            "no tool calls": used.tool_calls == 0,
            f"trials: {used.trial_share or 0:.0%}": used.trial_share is not None,
            f"invalid: {summary.failed}": summary.failed,
        }
        yield from (mark for mark in applies if applies[mark])

    def _notes(self) -> Iterator[str]:
        """Yield the legend, the meaning of each mark, and the figures that could mislead."""
        board, differs = self.board, ""
        if self._who_differs:
            differs = (
                " Agents that share a letter are not separated."
                if self._has_letters
                else " After # come the ranks that the tests leave open for an agent."
            )
        swapped = (
            " Swapped scores each case with the answers for other tables: it is well above pair "
            "regret if the agent reads the table."
        )
        has_swapped = any(row.answers.swapped_pair_regret is not None for row in board.runs)
        yield (
            f"Pair regret is 0 for the oracle's order and 0.5 for chance.{differs} Skill is the "
            f"share removed of the pair regret of {BASELINE}, which gives one order for every "
            f"table. Brackets hold 95% intervals.{swapped if has_swapped else ''}"
        )
        used = {mark.partition(":")[0] for marks in self.marks.values() for mark in marks}
        yield from (f"{mark}: {meaning}" for mark, meaning in MARKS.items() if mark in used)
        if board.cases and len(board.cases[0].shown) <= 3:
            yield "With three candidates or fewer, any valid ranking scores 1 on Top-3."
        if board.baseline and board.baseline.answers.means[pair_regret.name] is None:
            yield f"Skill is n/a: {BASELINE}'s pair regret needs the suite that these runs name."
        if duplicates := sum(len(row.duplicates) for row in board.runs):
            same = "with the settings and answers of a run that is shown"
            yield f"Left out: {count(duplicates, 'duplicate')}, {same}."

    def _closed_gap_note(self) -> Note | None:
        """Return a warning if `best-fixed` has so little regret that the closed gap is unsteady."""
        regret = self.board.baseline and self.board.baseline.answers.means[closed_gap.loss.name]
        if not (regret and regret < _LITTLE_REGRET):
            return None
        return Note(
            f"The closed gap is a share of {BASELINE}'s regret, which is only "
            f"{closed_gap.loss.format(regret)} here, so it swings widely."
        )


def _columns() -> Iterator[Column]:
    """Yield every column. Its `key` names its cells, and `first` is how the page first sorts it."""

    def data(key: str, ascending: bool = True) -> dict[str, str]:
        return {"key": key, "first": "ascending" if ascending else "descending"}

    def of_metric(metric: Metric) -> Column:
        leads, sorting = metric.name in HEADLINE, data(metric.name, metric.lower_is_better)
        css = "headline" * leads
        return Column(
            metric.title,
            figure=True,
            optional=not leads,
            hint=metric.meaning,
            css=css,
            data=sorting,
        )

    yield Column("#", figure=True, hint="Rank within the track", css="rank", data=data("rank"))
    yield Column("Agent", formats=_TEXT, data=data("name"))
    yield Column("Agent", formats=["html"], data=data("agent"))
    yield from (of_metric(METRICS[name]) for name in HEADLINE)
    for own in COLUMNS:
        sorting = data(own.key)
        yield Column(own.title, figure=True, optional=own.optional, hint=own.meaning, data=sorting)
    yield from (of_metric(metric) for name, metric in METRICS.items() if name not in HEADLINE)
    yield Column(f"vs {BASELINE}", formats=["markdown"], data=data("verdict"))
    for key in ("date", "tag", "note"):
        yield Column(key.title(), optional=key == "date", formats=_TEXT, data=data(key))
