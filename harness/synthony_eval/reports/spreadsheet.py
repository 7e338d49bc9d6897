"""Draws a report's tables as CSV, at full precision."""

import csv
import io

from synthony_eval.reports.parts import Cell, Report, Table, leaves
from synthony_eval.reports.text import one_line


def render_csv(report: Report) -> str:
    """Return the rows of all the tables, under one header that has every column of any."""
    grids = [part.grid("csv") for part in leaves(report.parts, "csv") if isinstance(part, Table)]
    titles = dict.fromkeys(column.full_title for columns, _ in grids for column in columns)
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(map(_text, titles))
    for columns, body in grids:
        for _, cells in body:
            values = {c.full_title: _value(cell) for c, cell in zip(columns, cells, strict=True)}
            writer.writerow(values.get(title) for title in titles)
    return file.getvalue()


def _value(cell: Cell) -> float | str:
    value = cell.text if cell.value is None else cell.value
    return _text(value) if isinstance(value, str) else value


def _text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    text = one_line(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
