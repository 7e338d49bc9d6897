"""A table whose columns have been typed, and tables made from some of its rows and columns."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from synthony_eval.errors import check_known
from synthony_eval.synthesis.tables.profiles import Kind
from synthony_eval.synthesis.tables.read.options import ReadOptions

DERIVED = "derived"
"""The `group` of a derived table."""


@dataclass(eq=False)
class TableForm:
    """How a table's file was written. The defaults are those of a plain UTF-8 CSV file."""

    suffix: str = ".csv"
    """The suffix of files of the same type, or `.csv` if that type cannot be written."""
    encoding: str = "utf-8"
    line_end: str = "\n"
    separator: str = ","
    """What stands between two cells, with any spaces around it."""
    declares_separator: bool = False
    """Whether the first line is Excel's `sep=;`."""
    header_line: int | None = 1
    """The line with the column names, counted from 1, or None if there are none."""
    data_line: int = 2
    quotes_header: bool = False
    headers: dict[Hashable, tuple[str, ...]] = field(default_factory=dict)
    """Each column's cells in the header rows, where a name may be empty or repeated."""
    quoted: set[Hashable] = field(default_factory=set)
    """The columns whose cells are in quotation marks even where they need none."""
    first_row_number: int | None = None
    """Where the row numbers began, if an unnamed first column of them was left out."""
    key_paths: dict[Hashable, tuple[str, ...]] = field(default_factory=dict)
    """The keys that lead to each column in a JSON record."""
    gaps: dict[Hashable, str] = field(default_factory=dict)
    """Each column's commonest spelling of a missing value."""
    examples: dict[Hashable, pd.Series] = field(default_factory=dict)
    """Some values of each column of figures that was read from text, indexed by that text."""


@dataclass(frozen=True, eq=False)
class Table:
    """A table's rows, and the kind of each column.

    A kind says how to treat a column, whatever its dtype: a categorical column may hold integer
    codes, and a date column may hold text.
    """

    frame: pd.DataFrame
    kinds: Mapping[str, Kind]
    name: str = "table"
    target: str | None = None
    group: str | None = None
    """The group of a catalogued table, such as `paper`."""
    reading: ReadOptions = field(default_factory=ReadOptions, repr=False)
    """The options that it was loaded with, which also serve for files that are compared with it."""
    form: TableForm = field(default_factory=TableForm, repr=False)
    """How its file was written, so that releases can be written in the same way."""
    spans: Mapping[str, str] = field(default_factory=dict, repr=False)
    """For each date column that is best modelled as time since another, that other column."""

    def columns(self, *kinds: Kind) -> list[str]:
        """Return the names of the columns of these kinds, in the table's order."""
        return [name for name in self.frame.columns if self.kinds[name] in kinds]


def derive(table: Table, name: str, *, rows: int, columns: Sequence[str], seed: int) -> Table:
    """Return at most `rows` random rows, with the target and `columns`, or with every column."""
    check_known(f"column of {table.name}", table.kinds, *columns)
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
