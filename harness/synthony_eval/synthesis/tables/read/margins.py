"""Remove what surrounds the data: empty rows and columns, repeated headers, totals, footnotes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from synthony_eval.errors import InputError
from synthony_eval.synthesis.tables.read.cells import (
    Cells,
    Reading,
    TextGrid,
    TextRow,
    is_gap,
    quoted,
)
from synthony_eval.synthesis.tables.read.number_cells import looks_numeric
from synthony_eval.synthesis.tables.read.options import listed

_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt)( \(.*\))?:?", re.IGNORECASE)
_AVERAGE = re.compile(r"(average|mean|median):?", re.IGNORECASE)
_NOTE = re.compile(r"(sources?|notes?) ?:|©|[*#]+ ?\w+ \w|\(\d+ rows?\b|```", re.IGNORECASE)
_MAX_FOOTER_ROWS = 20
# In fewer rows, Average may well be a rating that only the last one has.
_MIN_ROWS_FOR_AVERAGE = 30


def without_margins(grid: TextGrid, further: Sequence[TextRow], reading: Reading) -> TextGrid:
    """Return the rows of data below the header and its `further` rows, with every column named."""
    grid = _without_repeated_headers(grid.without(grid.blank_rows()), reading)
    grid = _without_footer(grid, reading)
    if not len(grid):
        raise InputError(f"{reading.source} has a header and no rows.")
    for number, cells in grid.ragged.items():
        if number in grid.numbers:
            raise InputError(
                f"{reading.source}, line {number}, has {cells} cell{'s' * (cells > 1)} where "
                f"{len(grid.names)} are expected. Complete or remove it, and quote any value that "
                "holds the separator. If the file is laid out otherwise, give --separator or "
                "--header-row."
            )
    return _name_columns(grid, further, reading)


def _without_repeated_headers(grid: TextGrid, reading: Reading) -> TextGrid:
    def is_name(cells: Cells, name: str) -> Cells:
        # Files that were joined end to end keep their byte-order marks.
        return pc.equal(pc.utf8_trim(cells, ' "\ufeff'), name)

    rows = grid.rows_where(is_name)
    # Names such as 0, 1, 2, or those of ticked boxes, are values in other rows too.
    counts = (pc.sum(flags).as_py() for flags in map(is_name, grid.columns, grid.names))
    if not len(rows) or all(count > len(rows) for count in counts):
        return grid
    places = f"{reading.unit} {listed(grid.numbers[rows])}"
    reading.note(f"the header is repeated in {places}, which was skipped.")
    return grid.without(rows)


def _without_footer(grid: TextGrid, reading: Reading) -> TextGrid:
    apart, end = _last_row_before_gap(grid, reading.unit), len(grid)
    while end > max(1, len(grid) - _MAX_FOOTER_ROWS):
        is_kept = reading.options.keep_footer and grid.numbers[end - 1] not in grid.ragged
        if is_kept or not _is_footer(grid, grid.row(end - 1), end - 1 > apart, reading):
            break
        end -= 1
    if end < len(grid):
        row, rest = grid.row(end), ", with what follows" if end + 1 < len(grid) else ""
        reading.note(
            f"{reading.unit} {row.number}, {quoted(row.cells[row.filled[0]])}, was skipped as a "
            f"total or a footnote{rest}. If it is data, give --keep-footer."
        )
    return grid.without(np.arange(end, len(grid)))


def _last_row_before_gap(grid: TextGrid, unit: str) -> int:
    """Return the row after which an empty line sets the last rows apart, or else the last row."""
    first = max(len(grid) - _MAX_FOOTER_ROWS, 0)
    steps = np.diff(grid.numbers[first:])
    if unit == "line" and (steps > 1).any():
        # A cell of several lines also leaves a gap in their numbers.
        above = (cells.slice(first, len(steps)) for cells in grid.columns)
        steps -= sum(pc.count_substring(cells, "\n").to_numpy() for cells in above)
    gaps = np.flatnonzero(steps > 1)
    # Where every row is followed by an empty one, a gap sets nothing apart.
    return first + int(gaps[0]) if 0 < len(gaps) <= len(steps) / 3 + 1 else len(grid) - 1


def _is_footer(grid: TextGrid, row: TextRow, is_apart: bool, reading: Reading) -> bool:
    """Return whether one of the last rows is a total or a footnote."""
    place, *others = row.filled
    text, column = row.cells[place], grid.columns[place]
    if looks_numeric(text) or is_gap(text) or text in reading.expected.get(grid.names[place], ()):
        return False
    may_average = is_apart or len(grid) > _MIN_ROWS_FOR_AVERAGE
    if _TOTAL.fullmatch(text) or (may_average and _AVERAGE.fullmatch(text)):
        rest = (row.cells[other] for other in others)
        is_once = pc.sum(pc.equal(pc.utf8_trim_whitespace(column), text)).as_py() == 1
        return is_once and all(looks_numeric(cell) or is_gap(cell) for cell in rest)
    if row.number in grid.ragged:
        return is_apart or not others or text.endswith(":") or bool(_NOTE.match(text))
    if len(others) > text.endswith(":") or sum(map(bool, grid.names)) < len(others) + 2:
        return False
    below_numbers = looks_numeric(column[0].as_py().strip()) and text.count(" ") > 1
    return (is_apart and " " in text) or below_numbers or bool(others or _NOTE.match(text))


def _name_columns(grid: TextGrid, further: Sequence[TextRow], reading: Reading) -> TextGrid:
    """Drop unnamed empty columns, which spreadsheets export, and give the others distinct names."""
    padded = (row.cells + [""] * len(grid.names) for row in further)
    headers = zip(grid.names, *padded, strict=False)
    columns: dict[str, Cells] = {}
    form, taken, repeats = reading.form, set(grid.names), Counter[str]()
    for place, (cells, header) in enumerate(zip(grid.columns, headers, strict=True)):
        given = next(filter(None, header), "")
        is_named = given and reading.options.header
        if not is_named and pc.all(pc.equal(pc.utf8_trim(cells, " "), "")).as_py():
            continue
        name = stem = given or f"Unnamed: {len(columns)}"
        while name in columns or (name != header[0] and name in taken):
            repeats[stem] += 1
            name = f"{stem}.{repeats[stem]}"
        if name != stem:
            text = f"it repeats the name {quoted(stem)}, and was renamed."
            reading.note(text, name, topic="repeated")
        elif columns and not given:
            text = "it has values but no name. If the names are elsewhere, give --header-row."
            reading.note(text, name)
        columns[name], form.headers[name] = cells, header
        if place in grid.quoted:
            form.quoted.add(name)
    reading.check_width(len(columns))
    return replace(grid, names=list(columns), columns=list(columns.values()))
