"""Read one sheet of an Excel or OpenDocument workbook."""

import io
import re
import zipfile
import zlib
from datetime import datetime
from itertools import islice
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum
from python_calamine import SheetVisibleEnum as Visibility

from synthony_eval.errors import InputError, unknown_name
from synthony_eval.synthesis.tables.read.header import HEAD_ROWS, find_header
from synthony_eval.synthesis.tables.read.margins import without_margins
from synthony_eval.synthesis.tables.read.number_cells import number_text
from synthony_eval.synthesis.tables.read.options import Notes, ReadOptions, listed
from synthony_eval.synthesis.tables.read.text_grid import ExpectedColumns, TextGrid, TextRow

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_FORMULA_CELL = re.compile(
    rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"([^>/]*)>\s*'
    rb"<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*<[^>]*>)\s*(?:<(?:\w+:)?v(?: [^>/]*)?>([^<]*))?"
)
_BOOK, _BOOK_LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_BYTES_PER_CELL = 32


def read_workbook(
    content: bytes, options: ReadOptions, notes: Notes, expected: ExpectedColumns | None
) -> TextGrid:
    """Return the cells below the header of the chosen sheet, or of the only one with a table."""
    try:
        if content.startswith(b"PK"):
            _check_unpacked_size(content, options, notes.source)
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(io.BytesIO(content)), options, notes)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"{notes.source} cannot be opened as a workbook: {error}. Save it again without a "
            "password, or as CSV. If it is a zip archive, unpack it."
        ) from error
    rows = [row for row in _rows(sheet) if row.number >= (options.header_row or 1)]
    unsaved = _unsaved_formulas(content, sheet.name) if content.startswith(b"PK") else {}
    if unsaved and len(rows) < 2:
        raise _formula_refusal(notes.source, unsaved[min(unsaved)])
    header = find_header(rows[:HEAD_ROWS], "row", options, notes, expected)
    body = [row for row in rows if row.number > header.end]
    grid = TextGrid.of(notes.source, "row", header.names, body, options)
    grid = without_margins(grid, header, options, notes, expected)
    # One row of formulas below the data is a total, which would be skipped anyway.
    lost = sorted(row for row in unsaved if row >= (header.number or 0))
    if lost and (len(lost) > 1 or lost[0] <= grid.numbers[-1]):
        raise _formula_refusal(notes.source, unsaved[lost[0]])
    return grid


def _formula_refusal(source: str, address: str) -> InputError:
    return InputError(
        f"{source}, cell {address}, has a formula whose value was never calculated, as when a "
        "program wrote the file. Open it in a spreadsheet, recalculate, and save it again."
    )


def _unsaved_formulas(content: bytes, sheet_name: str) -> dict[int, str]:
    """Return by row a cell of an xlsx sheet whose formula has no value, and would read as empty."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if not {_BOOK, _BOOK_LINKS} <= set(archive.namelist()):
            return {}
        book, links = (ElementTree.fromstring(archive.read(part)) for part in (_BOOK, _BOOK_LINKS))
        sheet = next(tag for tag in book.iterfind(".//{*}sheet") if tag.get("name") == sheet_name)
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        target = next(tag.get("Target", "") for tag in links if tag.get("Id") == link)
        cells = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    formulas = _FORMULA_CELL.findall(cells) if re.search(rb"[<:]f[ >]", cells) else []
    # XlsxWriter stores 0 for every formula, and asks the spreadsheet to calculate them on opening.
    defers = any(tag.get("fullCalcOnLoad") in ("1", "true") for tag in book.iterfind("{*}calcPr"))
    are_zeros = defers and all(value in (b"", b"0") for *_, value in formulas)
    return {
        int(row): (column + row).decode()
        for column, row, attributes, value in reversed(formulas)
        if are_zeros or not (value or b't="str"' in attributes)
    }


def _check_unpacked_size(content: bytes, options: ReadOptions, source: str) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = archive.infolist()
        options.check_size(sum(part.file_size for part in parts), source, unpacked=True)
        for part in parts:
            if part.filename.startswith("xl/worksheets/"):
                # A sheet is held as a full rectangle, which one cell in a far corner makes vast.
                area = _area(archive.read(part))
                options.check_size(area * _BYTES_PER_CELL, f"A sheet of {source}", unpacked=True)


def _area(sheet: bytes) -> int:
    """Return how many cells the rectangle around a sheet's filled cells holds."""
    columns, last = set(), None
    for last in _FILLED_CELL.finditer(sheet):
        columns.add(last[1])
    widths = (
        sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(column)))
        for column in columns
    )
    return max(widths) * int(last[2]) if last else 0


def _choose_sheet(workbook: CalamineWorkbook, options: ReadOptions, notes: Notes) -> CalamineSheet:
    listing = [entry for entry in workbook.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
    if options.sheet is not None:
        names = [entry.name for entry in listing]
        by_number = {str(number): name for number, name in enumerate(names, start=1)}
        by_name = {name: name for name in names if isinstance(options.sheet, str)}
        if (name := (by_number | by_name).get(str(options.sheet))) is None:
            raise unknown_name(f"sheet of {notes.source}", str(options.sheet), names)
        return workbook.get_sheet_by_name(name)
    shown = (entry.name for entry in listing if entry.visible == Visibility.Visible)
    sheets = [sheet for sheet in map(workbook.get_sheet_by_name, shown) if sheet.height]
    if not sheets:
        raise InputError(f"{notes.source} is empty.")
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets
    if len(tables) > 1:
        names_shown = listed(repr(sheet.name) for sheet in tables)
        raise InputError(f"{notes.source} has the sheets {names_shown}. Choose one with --sheet.")
    if len(sheets) > 1:
        notes.add(
            f"the sheet {tables[0].name!r} was read, since no other has several rows and columns. "
            "For another, give --sheet."
        )
    return tables[0]


def _rows(sheet: CalamineSheet) -> list[TextRow]:
    top, left = sheet.start or (0, 0)
    cells = [list(map(_text, values)) for values in sheet.to_python()] if sheet.height else []
    # A label that is merged down several rows belongs to each, but only the first one holds it.
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if 0 <= first - top < len(cells) and 0 <= column - left < sheet.width:
            for below in islice(cells, first - top + 1, last - top + 1):
                below[column - left] = cells[first - top][column - left]
    rows = (TextRow(number, texts) for number, texts in enumerate(cells, start=top + 1))
    return [row for row in rows if not row.is_blank]


def _text(value: object) -> str:
    if isinstance(value, str):
        return value.replace("\r\n", "\n").strip()
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return number_text(value)
    return value.isoformat(" ") if isinstance(value, datetime) else str(value)
