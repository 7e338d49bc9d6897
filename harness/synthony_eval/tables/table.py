"""A table whose columns have been typed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from synthony_eval.tables.profiles import Kind
from synthony_eval.tables.read.options import ReadOptions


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

    def columns(self, *kinds: Kind) -> list[str]:
        """Return the names of the columns of these kinds, in the table's order."""
        return [name for name in self.frame.columns if self.kinds[name] in kinds]
