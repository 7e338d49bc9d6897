"""Writes records as CSV, at full precision."""

import csv
import io
from collections.abc import Mapping, Sequence

from synthony_eval.reports.text import one_line


def render_csv(records: Sequence[Mapping[str, object]]) -> str:
    """Return a line for each record, under a header with every key. An empty cell is unknown."""
    keys = dict.fromkeys(key for record in records for key in record)
    file = io.StringIO()
    lines = [keys, *(map(record.get, keys) for record in records)]
    csv.writer(file).writerows(map(_cell, line) for line in lines)
    return file.getvalue()


def _cell(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(value, str):
        return value
    text = one_line(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
