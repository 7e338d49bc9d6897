"""Keep examples of how each column was written, from which the writer learns its style.

Learning is left to the writer, so that reading a table costs almost nothing more.
"""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from synthony_eval.tables.dates import holds_dates
from synthony_eval.tables.kinds import holds_numbers
from synthony_eval.tables.read.column_parser import ParsedColumn
from synthony_eval.tables.read.frames import as_text_cells
from synthony_eval.tables.read.text_grid import Cells, Mask, Positions, TextGrid
from synthony_eval.tables.table import ColumnExamples, Table, TableForm

_EXAMPLES = 100


def remember_columns(grid: TextGrid, parsed: Mapping[str, ParsedColumn]) -> TableForm:
    """Return the grid's form, with each column's spelling of missing and examples of its cells."""
    form = grid.form
    gaps: dict[Hashable, str] = {}
    examples: dict[Hashable, ColumnExamples] = {}
    for name, cells in zip(grid.names, grid.columns, strict=True):
        column = parsed[name]
        missing = column.values.isna().to_numpy() if column.missing is None else column.missing
        if missing.any():
            gaps[name] = Counter(_texts(cells, _spread(missing))).most_common(1)[0][0]
        # The numbers of a sheet or of JSON are typed, so their text is the reader's own.
        is_typed = grid.unit == "row" or (form.key_paths and name not in form.quoted)
        is_figure = column.kind == "date" or (holds_numbers(column.values) and not is_typed)
        if is_figure and not missing.all():
            rows = _example_rows(column.values, missing)
            examples[name] = _examples(_texts(cells, rows), column.values.iloc[rows])
    return replace(form, gaps=gaps, examples=examples)


def remember_changes(original: pd.DataFrame, table: Table) -> TableForm:
    """Return the table's form, with examples of the typed columns that were read as text."""
    examples: dict[Hashable, ColumnExamples] = {}
    for name in table.columns("numeric", "date"):
        before, after = original[name], table.frame[name]
        is_kept = holds_dates(before) or (holds_numbers(before) and holds_numbers(after))
        if not is_kept and not (missing := after.isna().to_numpy()).all():
            rows = _example_rows(after, missing)
            texts = _texts(as_text_cells(before.iloc[rows]), np.arange(len(rows)))
            examples[name] = _examples(texts, after.iloc[rows])
    return replace(table.form, examples={**examples, **table.form.examples})


def _example_rows(values: pd.Series, missing: Mask) -> Positions:
    """Return rows from all over the column, and its extremes, which show its sign and grouping."""
    rows = _spread(~missing)
    if not holds_numbers(values):
        return rows
    numbers = values.to_numpy(np.float64, na_value=np.nan)
    return np.append(
        rows, [(numbers == end.reduce(numbers)).argmax() for end in (np.fmin, np.fmax)]
    )


def _spread(chosen: Mask) -> Positions:
    rows = np.flatnonzero(chosen)
    return rows[:: len(rows) // _EXAMPLES + 1]


def _texts(cells: Cells, rows: Positions) -> list[str]:
    # Of a column in several chunks, `take` would first make one copy of them all.
    texts = [""] * len(rows)
    for chunk in cells.chunks:
        places = np.flatnonzero((rows >= 0) & (rows < len(chunk)))
        for place, text in zip(places.tolist(), chunk.take(rows[places]).to_pylist(), strict=True):
            texts[place] = text.strip()
        rows = rows - len(chunk)
    return texts


def _examples(texts: list[str], values: pd.Series) -> ColumnExamples:
    return ColumnExamples(pd.Series(texts, dtype=object), values.reset_index(drop=True))
