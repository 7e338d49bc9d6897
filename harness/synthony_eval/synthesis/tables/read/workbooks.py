"""Read one sheet of an Excel or OpenDocument workbook."""

import io
import re
import zipfile
import zlib
from itertools import islice
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum
from python_calamine import SheetVisibleEnum as Visibility

from synthony_eval.errors import InputError, unknown_name
from synthony_eval.synthesis.tables.read.cells import Reading, TextGrid, TextRow
from synthony_eval.synthesis.tables.read.header import HEAD_ROWS, find_header
from synthony_eval.synthesis.tables.read.margins import without_margins
from synthony_eval.synthesis.tables.read.number_cells import cell_text
from synthony_eval.synthesis.tables.read.options import listed

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_FORMULA_CELL = re.compile(
    rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"([^>/]*)>\s*'
    rb"<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*<[^>]*>)\s*(?:<(?:\w+:)?v(?: [^>/]*)?>([^<]*))?"
)
_BOOK, _BOOK_LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_BYTES_PER_CELL = 32


def read_workbook(content: bytes, reading: Reading) -> TextGrid:
    """Return the cells below the header of the chosen sheet, or of the only one with a table."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
        if archive:
            _check_unpacked_size(archive, reading)
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(io.BytesIO(content)), reading)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"{reading.source} cannot be opened as a workbook: {error}. Save it again without a "
            "password, or as CSV. If it is a zip archive, unpack it."
        ) from error
    rows = [row for row in _rows(sheet) if row.number >= (reading.options.header_row or 1)]
    unsaved = _unsaved_formulas(archive, sheet.name) if archive else {}
    lost = sorted(unsaved)
    if len(rows) > 1 or not lost:
        header = find_header(rows[:HEAD_ROWS], reading)
        grid = TextGrid.of(header.names, (row for row in rows if row.number > header.end), reading)
        grid = without_margins(grid, header.further, reading)
        lost = [row for row in lost if row >= (header.number or 0)]
        # One row of formulas below the data is a total, which would be skipped anyway.
        if not lost or (len(lost) == 1 and lost[0] > grid.numbers[-1]):
            return grid
    raise InputError(
        f"{reading.source}, cell {unsaved[lost[0]]}, has a formula whose value was never "
        "calculated, as when a program wrote the file. Open it in a spreadsheet, recalculate, and "
        "save it again."
    )


def _unsaved_formulas(archive: zipfile.ZipFile, sheet_name: str) -> dict[int, str]:
    """Return by row a cell of an xlsx sheet whose formula has no value, and would read as empty."""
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


def _check_unpacked_size(archive: zipfile.ZipFile, reading: Reading) -> None:
    reading.check_size(sum(part.file_size for part in archive.infolist()))
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            # A sheet is held as a full rectangle, which one cell in a far corner makes vast.
            last_rows = {cell[1]: cell[2] for cell in _FILLED_CELL.finditer(archive.read(name))}
            width = max(map(_column_number, last_rows), default=0)
            area = width * max(map(int, last_rows.values()), default=0)
            reading.check_size(area * _BYTES_PER_CELL, part="A sheet of ")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters)))


def _choose_sheet(workbook: CalamineWorkbook, reading: Reading) -> CalamineSheet:
    listing = [entry for entry in workbook.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
    if (chosen := reading.options.sheet) is not None:
        names = [entry.name for entry in listing]
        by_number = {str(number): name for number, name in enumerate(names, start=1)}
        if (name := chosen if chosen in names else by_number.get(str(chosen))) is None:
            raise unknown_name(f"sheet of {reading.source}", str(chosen), names)
        return workbook.get_sheet_by_name(str(name))
    shown = (entry.name for entry in listing if entry.visible == Visibility.Visible)
    sheets = [sheet for sheet in map(workbook.get_sheet_by_name, shown) if sheet.height]
    if not sheets:
        raise InputError(f"{reading.source} is empty.")
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets
    if len(tables) > 1:
        several = listed(repr(sheet.name) for sheet in tables)
        raise InputError(f"{reading.source} has the sheets {several}. Choose one with --sheet.")
    if len(sheets) > 1:
        reading.note(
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
    return str(value).upper() if isinstance(value, bool) else cell_text(value)
