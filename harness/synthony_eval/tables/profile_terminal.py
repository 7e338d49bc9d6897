"""A table's profile and its measured cells, for the terminal."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from synthony_eval.oracle.cells import SCORES, Cell, Trial
from synthony_eval.render.text import one_line
from synthony_eval.tables.profiles import Profile, Stress

_CAUSES_SHOWN = 5


def show_profile(profile: Profile) -> Group:
    stresses = _grid("stress", _figure("value"), "stressed", "because of")
    for dimension, stress in profile.stress.items():
        stresses.add_row(
            dimension,
            f"{round(stress.value, 2):,.10g}",
            "yes" if stress.stressed else "no",
            _plain(causes(stress, _CAUSES_SHOWN)),
        )
    columns = _grid("column", "kind", *map(_figure, ("distinct", "missing", "skew")))
    for column in profile.column_summaries:
        columns.add_row(
            _plain(column.name),
            column.kind,
            f"{column.distinct:,}",
            f"{column.missing_share:.1%}" if column.missing_share else "",
            "" if column.skew is None else f"{column.skew:.2f}",
        )
    size = Text(f"{profile.rows:,} rows, {profile.columns:,} columns")
    return Group(size, stresses, columns, Text("To change a kind, give --kind COL=KIND."))


def causes(stress: Stress, shown: int) -> str:
    """The worst columns behind a stress, and how many more there are."""
    more = len(stress.columns) - shown
    return ", ".join(stress.columns[:shown]) + (f" and {more} more" if more > 0 else "")


def show_cells(cells: Sequence[Cell]) -> Group:
    """Means over the seeds that worked, and then each failure. Sizes of trial stay apart."""
    by_pair = defaultdict(list)
    for cell in cells:
        name = f"{cell.synthesizer}, {cell.size}" if isinstance(cell, Trial) else cell.synthesizer
        by_pair[cell.table, name].append(cell)
    grid = _grid("table", "synthesizer", *map(_figure, (*SCORES, "CPU s")))
    for names, seeds in by_pair.items():
        means = [_mean(c.scores[score] for c in seeds if score in c.scores) for score in SCORES]
        grid.add_row(*map(_plain, names), *means, f"{fmean(c.cpu_seconds for c in seeds):.1f}")
    notes = [
        f"{cell.table}, {cell.synthesizer}, seed {cell.seed} failed in {cell.failure.phase}: "
        f"{cell.failure.message}"
        for cell in cells
        if cell.failure
    ]
    if notes:
        notes.append("Add --retry-failed to measure the failed cells again.")
    if any(cell.scores and "utility" not in cell.scores for cell in cells):
        notes.append("Utility needs a column to predict: name one with --target.")
    return Group(grid, *map(_plain, notes))


def _grid(*columns: str | Column) -> Table:
    whole = (Column(one, overflow="fold") if isinstance(one, str) else one for one in columns)
    return Table(*whole, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)


def _figure(header: str) -> Column:
    return Column(header, justify="right")


def _mean(values: Iterable[float]) -> str:
    listed = list(values)
    return f"{fmean(listed):.3f}" if listed else "-"


def _plain(text: str) -> Text:
    return Text(one_line(text))
