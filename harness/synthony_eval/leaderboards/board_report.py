"""A board as the parts of a report: its answer in words, its ranking, and its notes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from synthony_eval.benchmark.metrics import HEADLINE, METRICS, closed_gap, pair_regret, skill
from synthony_eval.leaderboards.boards import BASELINE, Board, BoardRow, Group
from synthony_eval.leaderboards.caveats import TRAIN_SPLIT, advantages, changed_models
from synthony_eval.leaderboards.choice import Choice
from synthony_eval.leaderboards.columns import COLUMNS
from synthony_eval.leaderboards.figures import TONES, extent, interval, too_few
from synthony_eval.leaderboards.glossary import MARKS, REFERENCES, TRACKS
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
_MOST_NAMES = 2
_TEXT: Sequence[Format] = ("terminal", "markdown")


class BoardReport:
    """What every format shows of one board."""

    def __init__(self, board: Board) -> None:
        self.board, self.title = board, _title(board)
        self.choice = Choice(board) if board.ranks else None
        self.model_choice = self.choice if self.choice and self.choice.row.has_model else None
        # The choice among language models, if there is one, and how the runs did.
        self.answer = ([self.model_choice.reason] if self.model_choice else []) + _results(board)
        days = sorted({row.run.date[:10] for row in board.runs if row.run})
        dates = days[0] if len(days) == 1 else f"{days[0]} to {days[-1]}"
        self.heading = Section("", [Sentence(f"{self.title}, run {dates}", "soft")])

    def opening(self) -> Iterator[Part]:
        """Yield what sets the board apart from the first, its answer, and what to be careful of."""
        board = self.board
        if board.apart_because:
            ours, theirs = set(board.header.case_ids), board.first.case_ids
            apart = f"Not ranked with the first board: {'; '.join(board.apart_because)}."
            if ours != theirs:
                shared = f"{len(ours & theirs):,} of them among the first board's {len(theirs):,}"
                apart += f" It has {count(len(ours), 'case')}, {shared}."
            yield Sentence(apart, "caution")
        yield Sentence(self.answer[0], "strong")
        yield from map(Sentence, self.answer[1:])
        if self.model_choice and not self.model_choice.row.complete:
            yield Sentence("The chosen run is incomplete, so the choice may change.", "caution")
        runs = (run for row in board.runs for run in (row.run, *row.duplicates) if run)
        yield from (Sentence(change, "caution") for change in changed_models(runs))

    def overall(self) -> Iterator[Part]:
        """Yield the opening, who leads each track, the ranking on all the cases, and its notes."""
        board = self.board
        yield from self.opening()
        if board.can_separate and len(board.current) > 1:
            tracks = {track: [r for r in board.current if r.track == track] for track in TRACKS}
            yield Facts({track: _lead(board, *rows) for track, rows in tracks.items() if rows})
        yield from (self.heading, self._ranking(board), *map(Note, self._notes()))
        regret = board.baseline and board.baseline.answers.means[closed_gap.loss.name]
        if regret and regret < _LITTLE_REGRET:
            swings = f"which is only {closed_gap.loss.format(regret)} here, so it swings widely."
            note = Note(f"The closed gap is a share of {BASELINE}'s regret, {swings}")
            yield Only(["markdown", "html"], [note])
        references = {row.label: REFERENCES[row.label] for row in board.rows if not row.run}
        yield Only(["markdown"], [Facts(references)])

    def part(self, group: Group) -> Section:
        """Return the ranking on one intent or stress."""
        board = self.board.parts[group]
        parts = [*map(Sentence, _results(board)), self._ranking(board)]
        note = Only(["html"], [Note("The choice, and who differs, are shown with all the cases.")])
        return Section(" ".join(group), [*parts, note], aside=board.rows[-1].answers.extent)

    def _ranking(self, board: Board) -> Table:
        """Return the table of the board or of a part. A column that no row has is left out."""
        rank, *rest = self._columns(board)
        columns, cells = zip(rank, *(c for c in rest if any(x.text for x in c[1])), strict=True)
        rows = []
        for row, *own in zip(board.rows, *cells, strict=True):
            is_placed = row in board.ranks or (row.complete and not row.run)
            data = {"track": row.track, "label": row.label}
            rows.append(Row(own, "" if is_placed else "caution", group=row.track, data=data))
        return Table(columns, rows, names=1, group_title="Track", css="ranking")

    def _columns(self, board: Board) -> Iterator[tuple[Column, list[Cell]]]:
        """Yield every column with its cells."""
        rows, about = board.rows, [*map(_about, board.rows)]
        rank = Column("#", figure=True, hint="Rank within the track", css="rank", data=_key("rank"))
        yield rank, [Cell(str(n or ""), value=n) for n in map(board.ranks.get, rows)]
        names = []
        for row, facts in zip(rows, about, strict=True):
            # The page has the date, tag and note under the name.
            detail, hint = " · ".join(facts.values()), "" if row.run else REFERENCES[row.label]
            names.append(Cell(row.name, marks=self.marks[row.whole], detail=detail, hint=hint))
        yield Column("Agent", formats=_TEXT), [replace(name, detail="") for name in names]
        yield Column("Agent", formats=["html"], data=_key("agent")), names
        yield from (self._metric_column(board, name) for name in HEADLINE)
        for own in COLUMNS:
            values = (own.value(row) if row.run else None for row in rows)
            cells = [Cell() if v is None else Cell(own.format(v), value=v) for v in values]
            column = Column(own.title, figure=True, optional=own.optional, hint=own.meaning)
            yield replace(column, data=_key(own.key)), cells
        yield from (self._metric_column(board, name) for name in METRICS if name not in HEADLINE)
        tests = (board.can_separate and board.contrasts[row].get(pair_regret.name) for row in rows)
        verdicts = [Cell(test.verdict if test else "") for test in tests]
        yield Column(f"vs {BASELINE}", formats=["markdown"]), verdicts
        for title in ("Date", "Tag", "Note"):
            cells = [Cell(facts.get(title, "")) for facts in about]
            yield Column(title, optional=title == "Date", formats=_TEXT), cells

    def _metric_column(self, board: Board, name: str) -> tuple[Column, list[Cell]]:
        metric, css = METRICS[name], "headline" if name in HEADLINE else ""
        column = Column(metric.title, figure=True, optional=not css, hint=metric.meaning, css=css)
        cells = [self._metric_cell(board, row, name) for row in board.rows]
        return replace(column, data=_key(name, metric.lower_is_better)), cells

    def _metric_cell(self, board: Board, row: BoardRow, name: str) -> Cell:
        metric, value = METRICS[name], row.answers.means[name]
        text, ends = metric.format(value), interval(metric, board.intervals[row][name])
        if name not in HEADLINE:
            return Cell(text, hint=ends, value=value)
        if metric is pair_regret:
            return Cell(text, aside=self._who_differs[0].get(row, ""), detail=ends, value=value)
        aside, detail = (ends, "") if metric is skill else ("", ends)
        cell = Cell(text, aside=aside, detail=detail, value=value)
        if not (test := board.contrasts[row].get(name)) or test.verdict not in TONES:
            return cell
        hint = f"{test.verdict} than {BASELINE}, adjusted p {p_value(test.adjusted_p_value)}"
        return replace(cell, tone=TONES[test.verdict], hint=hint)

    @cached_property
    def _who_differs(self) -> tuple[Mapping[BoardRow, str], str]:
        """Each tested row's letters, or its ranks where letters would be too many, and a legend."""
        board = self.board
        if not board.can_separate or len(board.versus) < 2:
            return {}, ""
        if 0 < max(map(len, board.letters.values()), default=0) <= _MOST_LETTERS:
            return board.letters, " Agents that share a letter are not separated."
        ranks = {r: f"#{a}" if a == b else f"#{a}-{b}" for r, (a, b) in board.rank_ranges.items()}
        return ranks, " After # come the ranks that the tests leave open for an agent."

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
            "superseded": row in self.board.ranks and row not in self.board.current,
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
        board, (_, differs) = self.board, self._who_differs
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


def model_calls(board: Board) -> Section:
    """Return what each run that called a model used, on the cases of a board or of a part."""
    facts = {row: row.usage.facts() for row in board.rows if row.has_model}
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


def _title(board: Board) -> str:
    """Return the line that names a board's suite, cases and oracle."""
    header, intents = board.header, [intent.name for intent in board.header.intents]
    cases = count(len(header.case_ids), "case")
    if header.is_subset:
        cases = f"a sample of {cases}" if header.sample else f"a selection of {cases}"
    which = " and ".join(intents) if len(intents) <= _MOST_NAMES else count(len(intents), "intent")
    return (
        f"{header.oracle.suite.name}, split {header.split}: {cases} on "
        f"{extent(board.tables, board.families)}, for {which}, oracle {header.oracle.sha256[:8]}"
    )


def _results(board: Board) -> list[str]:
    """Return how the language models did, which run is best of all, and how the user's best did.

    The verdicts against `best-fixed` are given only on all the cases, where it is tested.
    """
    if not (ranked := board.current):
        return ["No run has enough cases to be ranked. `synthony-eval resume` finishes them."]
    users = [row for row in ranked if not row.is_published]
    latest = "latest " if len(ranked) < len(board.ranks) else ""
    groups = (
        ([row for row in ranked if row.has_model], "Of the {} {}runs of language models, ", ""),
        (ranked, "Of the {} {}ranked runs, ", ""),
        (users, "Of your {} {}runs, ", "Your run "),
    )
    sentences: dict[BoardRow, str] = {}
    for rows, among, alone in groups:
        if rows and rows[0] not in sentences:
            start = among.format(len(rows), latest) if rows[1:] else alone
            sentences[rows[0]] = start + _standing(board, rows)
    if not board.group and (warning := too_few(board.tables, board.families)):
        return [*sentences.values(), f"{warning} {_how_to_get_more(board)}".rstrip()]
    return list(sentences.values())


def _standing(board: Board, rows: Sequence[BoardRow]) -> str:
    """Return a clause on the first of some runs: its pair regret, and its verdict if it has one."""
    row, *others = rows
    assert row.run
    own, *theirs = (round(r.answers.regret or 0, 9) for r in rows)
    regret = pair_regret.format(own)
    if not others:
        figure = f"has a pair regret of {regret}"
    elif own > min(theirs):
        figure = f"does best on the cases that they share, with a pair regret of {regret}"
    else:
        figure = f"{'shares' if own in theirs else 'has'} the lowest pair regret, {regret}"
    opening = f"{row.name}{''.join(f' [{mark}]' for mark in advantages(row.run))} {figure}"
    if not board.can_separate:
        return f"{opening}."
    if row.is_baseline:
        return f"{opening}, so none does better than one fixed order." if others else f"{opening}."
    if not (test := board.contrasts[row].get(pair_regret.name)):
        return f"{opening}. It cannot be tested against {BASELINE}, whose figures are missing."
    outcome = {
        "better": f"beats {BASELINE} beyond noise",
        "worse": f"is worse than {BASELINE} beyond noise",
        "not separated": f"is not separated from {BASELINE}",
    }[test.verdict]
    link = "but" if others and test.verdict != "better" else "and"
    if (gain := row.answers.means[skill.name]) is not None:
        outcome += f" (skill {skill.format(gain)})"
    return f"{opening}, {link} {outcome}."


def _how_to_get_more(board: Board) -> str:
    """Return how to run on more families, without sending a prompt's writer to the test tables."""
    if board.header.is_subset:
        return "Run more of the suite's cases."
    hints = {"train": f"For more, use {TRAIN_SPLIT}.", "test": "Try --split all."}
    return hints.get(board.header.split, "")


def _lead(board: Board, leader: BoardRow, *rest: BoardRow) -> str:
    if not rest:
        return f"{leader.name} has no rival on this track."
    if tied := [row for row in rest if board.ranks[row] == board.ranks[leader]]:
        return f"{leader.name} ties with {_names(tied)}."
    beaten = {row for row, test in board.versus[leader].items() if test.verdict == "better"}
    if close := [row for row in rest if row not in beaten]:
        return f"{leader.name} leads, but is not separated from {_names(close)}."
    return f"{leader.name} leads beyond noise, ahead of {rest[0].name}."


def _names(rows: Sequence[BoardRow]) -> str:
    names = [row.name for row in rows]
    if len(names) > _MOST_NAMES:
        names[1:] = [count(len(names) - 1, "other run")]
    return " and ".join(names)
