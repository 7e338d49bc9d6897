"""Lays out a board for the terminal: the answer in words, then one table that fits 80 columns."""

from collections.abc import Iterator, Mapping
from itertools import groupby

from rich.text import Text

from synthony_eval.benchmark.metrics import HEADLINE, METRICS, pair_regret, skill
from synthony_eval.leaderboards import wording
from synthony_eval.leaderboards.boards import Board, BoardRow
from synthony_eval.leaderboards.run_metrics import By, MetricIntervals
from synthony_eval.reports.text import ListEntry, fits, listing, paragraph, run_on, table

_Cells = Mapping[BoardRow, Mapping[str, str | Text]]
"""Each row's cells, by the title of the column."""

_VERDICT_STYLES = {"better": "green", "worse": "red"}


def show_board(board: Board, by: By | None, width: int) -> Iterator[Text]:
    """Yield the lines of a board, and of its breakdown if `by` asks for one."""
    if apart := wording.apart(board):
        yield paragraph(apart, width, "yellow")
    yield paragraph(wording.answer(board), width, "bold")
    yield from listing(wording.leaders(board), width)
    yield Text()
    yield paragraph(f"{wording.title(board)}, run {wording.dates(board)}", width)
    yield from _ranking(board, width)
    yield Text()
    if by:
        yield from _breakdown(board, by, width)
    yield from _details(board, width)
    for note in (wording.legend(board), *wording.cautions(board)):
        yield paragraph(note, width, "dim")


def _ranking(board: Board, width: int) -> Iterator[Text]:
    """Yield the table. The metrics beyond the headline are added only if all of them fit."""
    narrow, wide = {}, {}
    letters = wording.shows_letters(board)
    for row in board.rows:
        cells = narrow[row] = _headline(row.figures, row.letters if letters else "")
        if contrast := row.contrasts.get(skill.name):
            cells[skill.title].style = _VERDICT_STYLES.get(contrast.verdict, "")
        if wording.shows_swapped(board):
            cells["Swapped"] = Text(f"{pair_regret.format(row.swapped) if row.run else '':>7}")
        rest = {METRICS[n].title: _point(n, row.figures) for n in METRICS if n not in HEADLINE}
        wide[row] = {**cells, **rest, "Date": Text(wording.date(row))}
    entries = _entries(wide)
    return table(entries if fits(entries, width) else _entries(narrow), width)


def _headline(figures: MetricIntervals, letters: str = "") -> dict[str, Text]:
    cells = {METRICS[name].title: _point(name, figures) for name in HEADLINE}
    regret = wording.point(pair_regret.name, figures.metrics[pair_regret.name])
    cells[pair_regret.title] = Text.assemble(f"{regret:>5} ", (letters, "cyan"))
    interval = wording.interval(skill.name, figures.metrics[skill.name])
    cells[skill.title].append(f" {interval}", "dim")
    return cells


def _point(name: str, figures: MetricIntervals) -> Text:
    """Return a metric's value, aligned to the right under its title."""
    return Text(wording.point(name, figures.metrics[name]).rjust(len(METRICS[name].title)))


def _entries(cells: _Cells, ranks: bool = True) -> list[ListEntry]:
    entries = [ListEntry("", list(next(iter(cells.values()))), "bold")]
    for track, rows in groupby(cells, key=lambda row: row.track):
        entries.append(ListEntry(track, style="cyan"))
        for row in rows:
            name = f"{(ranks and row.rank) or '':>2} {wording.name(row)}"
            style = "" if row.complete else "yellow"
            entries.append(ListEntry(name, list(cells[row].values()), style))
    return entries


def _breakdown(board: Board, by: By, width: int) -> Iterator[Text]:
    # The references come last and have every group, so they set the order.
    for group in dict.fromkeys(group for row in reversed(board.rows) for group in row.by[by]):
        parts = {row: row.by[by][group] for row in board.rows if group in row.by[by]}
        largest = max(parts.values(), key=lambda part: part.tables)
        extent = wording.extent(largest.tables, largest.families)
        yield paragraph(f"{by} {group}: {extent}", width, "bold")
        cells = {row: _headline(part) for row, part in parts.items()}
        yield from table(_entries(cells, ranks=False), width)
        yield Text()


def _details(board: Board, width: int) -> Iterator[Text]:
    """Yield the date, tag, note and usage of each run that has a tag, a note or a model."""
    used = wording.model_usage(board)
    rows = [r for r in board.rows if r.label in used or wording.provenance(r)]
    for row in rows:
        yield paragraph(f"{row.label}, run {wording.date(row)}", width)
        for title, text in wording.provenance(row).items():
            yield paragraph(text, width, lead=f"   {title.lower()} ")
        if row.label in used:
            yield from run_on(used[row.label], width)
    if rows:
        yield Text()
