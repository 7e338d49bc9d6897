"""Show a table's profile on the terminal."""

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from synthony_eval.reports.text import one_line
from synthony_eval.synthesis.tables.profiles import Profile, Stress

_CAUSES_SHOWN = 5


def show_profile(profile: Profile) -> Group:
    """Return the stresses and the column summaries, for rich to print."""
    stresses = text_table("stress", figure_column("value"), "stressed", "because of")
    for dimension, stress in profile.stress.items():
        stresses.add_row(
            dimension,
            f"{round(stress.value, 2):,.10g}",
            "yes" if stress.stressed else "no",
            plain_text(causes(stress, _CAUSES_SHOWN)),
        )
    columns = text_table("column", "kind", *map(figure_column, ("distinct", "missing", "skew")))
    for column in profile.column_summaries:
        columns.add_row(
            plain_text(column.name),
            column.kind,
            f"{column.distinct:,}",
            f"{column.missing_share:.1%}" if column.missing_share else "",
            "" if column.skew is None else f"{column.skew:.2f}",
        )
    size = Text(f"{profile.rows:,} rows, {profile.columns:,} columns")
    return Group(size, stresses, columns, Text("To change a kind, give --kind COL=KIND."))


def causes(stress: Stress, shown: int) -> str:
    """Return the worst columns behind a stress, and how many more there are."""
    more = len(stress.columns) - shown
    return ", ".join(stress.columns[:shown]) + (f" and {more} more" if more > 0 else "")


def text_table(*columns: str | Column) -> Table:
    """Return an empty terminal table, whose columns of text fold rather than being cut."""
    folding = (Column(head, overflow="fold") if isinstance(head, str) else head for head in columns)
    return Table(*folding, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)


def figure_column(header: str) -> Column:
    """Return a column of a terminal table that is aligned for figures."""
    return Column(header, justify="right")


def plain_text(text: str) -> Text:
    """Return a user's text as one line that rich does not read as markup."""
    return Text(one_line(text))
