"""Tables made from some of another table's rows and columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from synthony_eval.errors import unknown_name
from synthony_eval.tables.table import Table

DERIVED = "derived"
"""The `group` of a derived table."""


def derive(table: Table, name: str, *, rows: int, columns: Sequence[str], seed: int) -> Table:
    """Return at most `rows` random rows, with the target and `columns`, or with every column."""
    for column in columns:
        if column not in table.kinds:
            raise unknown_name(f"column of {table.name}", column, table.kinds)
    wanted = (*(columns or table.kinds), table.target)
    kinds = {column: table.kinds[column] for column in table.frame.columns if column in wanted}
    narrowed = replace(table, frame=table.frame[list(kinds)], kinds=kinds, name=name, group=DERIVED)
    return subsample(narrowed, rows, seed)


def subsample(table: Table, rows: int, seed: int) -> Table:
    """Return at most `rows` random rows. At one seed, a larger sample holds every smaller one."""
    if len(table.frame) <= rows:
        return table
    # numpy keeps the stream of `RandomState` the same from release to release.
    return take_rows(table, np.random.RandomState(seed).permutation(len(table.frame))[:rows])


def take_rows(table: Table, positions: NDArray[np.int64]) -> Table:
    """Return the rows at these positions, in the table's order."""
    return replace(table, frame=table.frame.iloc[np.sort(positions)].reset_index(drop=True))
