"""Remove what surrounds the data: empty rows and columns, repeated headers, totals, footnotes."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from synthony_eval.errors import InputError
from synthony_eval.synthesis.tables.read.header import HeaderRows
from synthony_eval.synthesis.tables.read.number_cells import looks_numeric
from synthony_eval.synthesis.tables.read.options import Notes, ReadOptions, listed, quoted
from synthony_eval.synthesis.tables.read.spellings import is_gap
from synthony_eval.synthesis.tables.read.text_grid import Cells, ExpectedColumns, TextGrid, TextRow

_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt)( \(.*\))?:?", re.IGNORECASE)
_AVERAGE = re.compile(r"(average|mean|median):?", re.IGNORECASE)
_NOTE = re.compile(r"(sources?|notes?) ?:|©|[*#]+ ?\w+ \w|\(\d+ rows?\b|```", re.IGNORECASE)
_MAX_FOOTER_ROWS = 20
# In fewer rows, Average may well be a rating that only the last one has.
_MIN_ROWS_FOR_AVERAGE = 30


def without_margins(
    grid: TextGrid,
    header: HeaderRows,
    options: ReadOptions,
    notes: Notes,
    expected: ExpectedColumns | None,
) -> TextGrid:
    """Return the rows of data among all those below the header, with a name for every column."""
    grid = grid.without(grid.blank_rows())
    grid = _without_footer(_without_repeated_headers(grid, notes), options, notes, expected or {})
    if not len(grid):
        raise InputError(f"{grid.source} has a header and no rows.")
    _refuse_ragged(grid)
    return _name_columns(grid, header.further, options, notes)


def _without_repeated_headers(grid: TextGrid, notes: Notes) -> TextGrid:
    def is_name(cells: Cells, name: str) -> Cells:
        # Files that were joined end to end keep their byte-order marks.
        return pc.equal(pc.utf8_trim(cells, ' "\ufeff'), name)

    rows = grid.rows_where(is_name)
    # Names such as 0, 1, 2, or those of ticked boxes, are values in other rows too.
    counts = (pc.sum(flags).as_py() for flags in map(is_name, grid.columns, grid.names))
    if not len(rows) or all(count > len(rows) for count in counts):
        return grid
    notes.add(
        f"the header is repeated in {grid.unit} {listed(grid.numbers[rows])}, which was skipped."
    )
    return grid.without(rows)


def _without_footer(
    grid: TextGrid, options: ReadOptions, notes: Notes, expected: ExpectedColumns
) -> TextGrid:
    apart, end = _last_row_before_gap(grid), len(grid)
    while end > max(1, len(grid) - _MAX_FOOTER_ROWS):
        is_kept = options.keep_footer and grid.numbers[end - 1] not in grid.ragged
        if is_kept or not _is_footer(grid, end - 1, end - 1 > apart, expected):
            break
        end -= 1
    if end < len(grid):
        row = grid.row(end)
        notes.add(
            f"{grid.unit} {row.number}, {quoted(row.cells[row.filled[0]])}, was skipped as a total "
            f"or a footnote{', with what follows' if end + 1 < len(grid) else ''}. If it is data, "
            "give --keep-footer."
        )
    return grid.without(np.arange(end, len(grid)))


def _last_row_before_gap(grid: TextGrid) -> int:
    """Return the row after which an empty line sets the last rows apart, or else the last row."""
    first = max(len(grid) - _MAX_FOOTER_ROWS, 0)
    steps = np.diff(grid.numbers[first:])
    if grid.unit == "line" and (steps > 1).any():
        # A cell of several lines also leaves a gap in their numbers.
        above = (cells.slice(first, len(steps)) for cells in grid.columns)
        steps -= sum(pc.count_substring(cells, "\n").to_numpy() for cells in above)
    gaps = np.flatnonzero(steps > 1)
    # Where every row is followed by an empty one, a gap sets nothing apart.
    return first + int(gaps[0]) if 0 < len(gaps) <= len(steps) / 3 + 1 else len(grid) - 1


def _is_footer(grid: TextGrid, at: int, is_apart: bool, expected: ExpectedColumns) -> bool:
    """Return whether one of the last rows is a total or a footnote."""
    row = grid.row(at)
    place, *others = row.filled
    text, column = row.cells[place], grid.columns[place]
    if looks_numeric(text) or is_gap(text) or text in expected.get(grid.names[place], ()):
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


def _refuse_ragged(grid: TextGrid) -> None:
    for number, cells in grid.ragged.items():
        if number in grid.numbers:
            raise InputError(
                f"{grid.source}, line {number}, has {cells} cell{'s' * (cells > 1)} where "
                f"{len(grid.names)} are expected. Complete or remove it, and quote any value that "
                "holds the separator. If the file is laid out otherwise, give --separator or "
                "--header-row."
            )


def _name_columns(
    grid: TextGrid, further: Sequence[TextRow], options: ReadOptions, notes: Notes
) -> TextGrid:
    """Drop unnamed empty columns, which spreadsheets export, and give the others distinct names."""
    rows = [grid.names, *(row.cells + [""] * len(grid.names) for row in further)]
    columns: dict[str, Cells] = {}
    headers: dict[Hashable, tuple[str, ...]] = {}
    quoted_names, taken, repeats = set(), set(grid.names), Counter[str]()
    for place, (cells, header) in enumerate(
        zip(grid.columns, zip(*rows, strict=False), strict=True)
    ):
        given = next(filter(None, header), "")
        if (
            not (given and options.header)
            and pc.all(pc.equal(pc.utf8_trim(cells, " "), "")).as_py()
        ):
            continue
        name = stem = given or f"Unnamed: {len(columns)}"
        while name in columns or (name != header[0] and name in taken):
            repeats[stem] += 1
            name = f"{stem}.{repeats[stem]}"
        if name != stem:
            notes.add_for_column(
                name, "repeated", f"it repeats the name {quoted(stem)}, and was renamed."
            )
        elif columns and not given:
            text = "it has values but no name. If the names are elsewhere, give --header-row."
            notes.add_for_column(name, "unnamed", text)
        columns[name], headers[name] = cells, header
        if (header[0] or f"Unnamed: {place}") in grid.form.quoted:
            quoted_names.add(name)
    options.check_width(len(columns), grid.source)
    form = replace(grid.form, headers=headers, quoted=frozenset(quoted_names))
    return replace(grid, form=form, names=list(columns), columns=list(columns.values()))
