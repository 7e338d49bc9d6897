"""Lays out a board for the terminal."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby

from rich.text import Text

from synthony_eval.benchmark.metrics import HEADLINE, METRICS
from synthony_eval.benchmark.statistics import Interval
from synthony_eval.leaderboards import wording
from synthony_eval.leaderboards.boards import BASELINE, Board, BoardRow
from synthony_eval.leaderboards.metric_intervals import By, MetricIntervals
from synthony_eval.render.text import ListEntry, count, fits, paragraph, run_on, table

_Columns = Mapping[str, Callable[[BoardRow], str | Text]]
_VERDICT_STYLES = {"better": "green", "worse": "red"}


def show_board(board: Board, by: By | None, width: int) -> Iterator[Text]:
    """Yield the lines of a board, and of its breakdown if `by` asks for one."""
    yield paragraph(wording.title(board), width, "bold")
    if apart := wording.apart(board):
        yield paragraph(apart, width, "yellow")
    yield Text()
    yield from _metrics(board, width)
    if by:
        yield from _breakdown(board, by, width)
    yield from _usage(board, width)
    yield paragraph(wording.finding(board), width, "bold")
    for note in wording.footnotes(board):
        yield paragraph(note, width, "dim")


def _with_interval(name: str, estimate: Interval | None) -> Text:
    interval = wording.interval(name, estimate)
    return Text.assemble(f"{wording.point(name, estimate):>5} ", (interval, "dim"))


def _metrics(board: Board, width: int) -> Iterator[Text]:
    first = _headline(lambda row: row.figures)
    if not wording.too_few(board.tables) and any(row.contrasts for row in board.rows):
        first = {**first, f"vs {BASELINE}": _verdict}

    def point(name: str) -> Callable[[BoardRow], str]:
        title = METRICS[name].title
        return lambda row: wording.point(name, row.figures.metrics[name]).rjust(len(title))

    rest = {METRICS[name].title.rjust(4): point(name) for name in METRICS if name not in HEADLINE}
    joined = fits(_entries(board.rows, {**first, **rest}), width)
    for columns in [{**first, **rest}] if joined else [first, rest]:
        yield from table(_entries(board.rows, columns), width)
        yield Text()


def _headline(figures: Callable[[BoardRow], MetricIntervals]) -> _Columns:
    def column(name: str) -> Callable[[BoardRow], Text]:
        return lambda row: _with_interval(name, figures(row).metrics[name])

    return {METRICS[name].title: column(name) for name in HEADLINE}


def _verdict(row: BoardRow) -> Text:
    verdict = wording.verdict(row.contrasts)
    return Text(verdict, _VERDICT_STYLES.get(verdict.partition(" ")[0], "dim"))


def _entries(rows: Sequence[BoardRow], columns: _Columns, ranks: bool = True) -> list[ListEntry]:
    entries = [ListEntry("", list(columns), "bold")]
    for track, members in groupby(rows, key=lambda row: row.track):
        entries.append(ListEntry(track, style="cyan"))
        for row in members:
            name = f"{(ranks and row.rank) or '':>2} {wording.name(row)}"
            cells = [cell(row) for cell in columns.values()]
            entries.append(ListEntry(name, cells, "" if row.complete else "yellow"))
    return entries


def _breakdown(board: Board, by: By, width: int) -> Iterator[Text]:
    parts = [(row, row.by(by)) for row in board.rows]
    for group in dict.fromkeys(group for _, groups in reversed(parts) for group in groups):
        members = [(row, groups[group]) for row, groups in parts if group in groups]
        yield from _group(f"{by} {group}", members, width)


def _group(
    title: str, members: Sequence[tuple[BoardRow, MetricIntervals]], width: int
) -> Iterator[Text]:
    figures = {id(row): part for row, part in members}
    tables = max(part.tables for part in figures.values())
    columns = {
        **_headline(lambda row: figures[id(row)]),
        "Regret": lambda row: wording.point("regret", figures[id(row)].metrics["regret"]).rjust(6),
    }
    yield paragraph(f"{title}: {count(tables, 'table')}", width, "bold")
    yield from table(_entries([row for row, _ in members], columns, ranks=False), width)
    yield Text()


def _usage(board: Board, width: int) -> Iterator[Text]:
    used = wording.model_usage(board)
    for label, facts in used.items():
        yield paragraph(label, width)
        yield from run_on(facts, width)
    if used:
        yield Text()
