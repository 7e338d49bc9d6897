"""A board as the parts of a report: its answer in words, its ranking, and its notes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from synthony_eval.benchmark.metrics import HEADLINE, METRICS, Metric, closed_gap, pair_regret
from synthony_eval.leaderboards import headline
from synthony_eval.leaderboards.answers import Group
from synthony_eval.leaderboards.boards import BASELINE, Board, BoardRow
from synthony_eval.leaderboards.caveats import advantages, changed_models
from synthony_eval.leaderboards.choice import Choice, choose
from synthony_eval.leaderboards.columns import COLUMNS
from synthony_eval.leaderboards.figures import TONES, interval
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
    figure_columns,
)
from synthony_eval.reports.text import count, p_value

_LITTLE_REGRET = 0.05
_MOST_LETTERS = 4
_TEXT: Sequence[Format] = ("terminal", "markdown")


@dataclass(frozen=True)
class BoardReport:
    """What every format shows of one board."""

    board: Board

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
        yield Sentence(headline.apart(board), "caution")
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
        return chosen + headline.results(self.board)

    def overall(self) -> Iterator[Part]:
        """Yield the opening, the ranking on all the cases, and the notes on it."""
        yield from self.opening()
        yield Facts(headline.leaders(self.board))
        yield from (self.title(), self._ranking(self.board))
        yield from map(Note, self._notes())
        yield Only(["markdown", "html"], [self._closed_gap_note()])
        references = {row.label: REFERENCES[row.label] for row in self.board.rows if not row.run}
        yield Only(["markdown"], [Facts(references)])

    def title(self) -> Part:
        """Return the line that says which cases the board has, and when they were run."""
        days = sorted({row.run.date[:10] for row in self.board.runs if row.run})
        dates = days[0] if len(days) == 1 else f"{days[0]} to {days[-1]}"
        return Section("", [Sentence(f"{headline.title(self.board)}, run {dates}", "soft")])

    def part(self, group: Group) -> Section:
        """Return the ranking on one intent or stress."""
        board = self.board.parts[group]
        parts = [*map(Sentence, headline.results(board)), self._ranking(board)]
        note = Only(["html"], [Note("The choice, and who differs, are shown with all the cases.")])
        return Section(" ".join(group), [*parts, note], aside=board.rows[-1].answers.extent)

    def _ranking(self, board: Board) -> Table:
        """Return the table of the board or of a part. A column that no row has is left out."""
        rank, *rest = self._columns(board)
        columns, cells = zip(rank, *(c for c in rest if any(x.text for x in c[1])), strict=True)
        rows = [
            Row(
                own,
                "" if row in board.ranks or (row.complete and not row.run) else "caution",
                group=row.track,
                data={"track": row.track, "label": row.label},
            )
            for row, *own in zip(board.rows, *cells, strict=True)
        ]
        return Table(columns, rows, names=1, group_title="Track", css="ranking")

    def _columns(self, board: Board) -> Iterator[tuple[Column, list[Cell]]]:
        """Yield every column with its cells."""
        rows, about = board.rows, [*map(_about, board.rows)]
        rank = Column("#", figure=True, hint="Rank within the track", css="rank", data=_key("rank"))
        yield rank, [Cell(str(n or ""), value=n) for n in map(board.ranks.get, rows)]
        names = [Cell(row.name, marks=self.marks[row.whole]) for row in rows]
        yield Column("Agent", formats=_TEXT), names
        # The page has the date, tag and note under the name.
        detailed = [
            replace(
                name,
                detail=" · ".join(facts.values()),
                hint="" if row.run else REFERENCES[row.label],
            )
            for row, name, facts in zip(rows, names, about, strict=True)
        ]
        yield Column("Agent", formats=["html"], data=_key("agent")), detailed
        yield from (self._metric_column(board, METRICS[name]) for name in HEADLINE)
        for own in COLUMNS:
            values = (own.value(row) if row.run else None for row in rows)
            cells = [Cell() if v is None else Cell(own.format(v), value=v) for v in values]
            column = Column(own.title, figure=True, optional=own.optional, hint=own.meaning)
            yield replace(column, data=_key(own.key)), cells
        yield from (self._metric_column(board, METRICS[n]) for n in METRICS if n not in HEADLINE)
        tests = (board.can_separate and board.contrasts[row].get(pair_regret.name) for row in rows)
        verdicts = [Cell(test.verdict if test else "") for test in tests]
        yield Column(f"vs {BASELINE}", formats=["markdown"]), verdicts
        for title in ("Date", "Tag", "Note"):
            cells = [Cell(facts.get(title, "")) for facts in about]
            yield Column(title, optional=title == "Date", formats=_TEXT), cells

    def _metric_column(self, board: Board, metric: Metric) -> tuple[Column, list[Cell]]:
        column = Column(
            metric.title,
            figure=True,
            optional=metric.name not in HEADLINE,
            hint=metric.meaning,
            css="headline" if metric.name in HEADLINE else "",
            data=_key(metric.name, metric.lower_is_better),
        )
        return column, [self._metric_cell(board, row, metric) for row in board.rows]

    def _metric_cell(self, board: Board, row: BoardRow, metric: Metric) -> Cell:
        value = row.answers.means[metric.name]
        text, ends = metric.format(value), interval(metric, board.intervals[row][metric.name])
        if metric.name not in HEADLINE:
            return Cell(text, hint=ends, value=value)
        if metric is pair_regret:
            return Cell(text, aside=self._who_differs.get(row, ""), detail=ends, value=value)
        test = board.contrasts[row].get(metric.name)
        tone, hint = TONES.get(test.verdict if test else "", ""), ""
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
        if board.baseline and board.baseline.answers.regret is None:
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


def model_calls(board: Board) -> Section:
    """Return what each run that called a model used, on the cases of a board or of a part."""
    facts = {row: usage_facts(row.usage) for row in board.rows if row.has_model}
    titles = list(dict.fromkeys(title for own in facts.values() for title in own))
    rows = [[row.name, *(own.get(t, "") for t in titles)] for row, own in facts.items() if own]
    table = Table(["Agent", *figure_columns(*titles)], rows)
    return Section("Model calls", [table], aside=" ".join(board.group or ()))


def _about(row: BoardRow) -> dict[str, str]:
    if not (run := row.run):
        return {}
    facts = {"Date": run.date[:10], "Tag": run.header.tag, "Note": run.header.note}
    return {title: text for title, text in facts.items() if text}


def _key(key: str, ascending: bool = True) -> dict[str, str]:
    """Return a column's name in the page's address, and the direction in which it first sorts."""
    return {"key": key, "first": "ascending" if ascending else "descending"}
