"""Read delimited text, such as CSV: find its separator and split it into cells.

Arrow splits the body of a regular file. It accepts an unclosed quotation mark and rejects padding
outside quotation marks, so the first lines and irregular files go through Python's `csv`.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from synthony_eval.errors import InputError
from synthony_eval.synthesis.tables.read.cells import Reading, TextGrid, TextRow, is_gap
from synthony_eval.synthesis.tables.read.header import (
    HEAD_ROWS,
    HeaderRows,
    find_expected_header,
    find_header,
    usual_width,
)
from synthony_eval.synthesis.tables.read.margins import without_margins
from synthony_eval.synthesis.tables.read.number_cells import looks_numeric
from synthony_eval.synthesis.tables.table import TableForm

# The comma is last, and loses a tie: it also comes in numbers and in prose.
_SEPARATORS = "\t;|,"
_DECLARED = re.compile(rb'"?sep=([^\n])"?[,;\t]*\n', re.IGNORECASE)
_SNIFFED_BYTES = 1 << 20
_FORM_ROWS = 30
_BLOCK_BYTES = 1 << 24


def read_delimited(text: bytes, reading: Reading) -> TextGrid:
    """Return the cells below the header. `text` is UTF-8 with Unix line ends."""
    stated, reading.unit = reading.options.separator, "line"
    if declared := _DECLARED.match(text):
        # Emptied rather than removed, so that lines keep their numbers.
        stated, text = stated or declared[1].decode(), text[declared.end() - 1 :]
        reading.form.declares_separator = True
    separator = stated or _find_separator(text[:_SNIFFED_BYTES], reading)
    rows, head = _rows(text, separator, reading), []
    for row in islice(rows, HEAD_ROWS):
        reading.check_width(len(row.filled))
        head.append(row)
    if not stated and not reading.expected:
        _refuse_spaces(head, reading.source)
    header = find_header(head, reading)
    body = [row for row in head if row.number > header.end]
    grid = _split_with_arrow(text, separator, header.names, body[0].number) if body else None
    grid = grid or TextGrid.of(header.names, chain(body, rows), reading)
    quoted = _learn_form(reading.form, text, separator, header, body)
    return without_margins(replace(grid, quoted=quoted), header.further, reading)


def _learn_form(
    form: TableForm, text: bytes, separator: str, header: HeaderRows, body: list[TextRow]
) -> set[int]:
    """Record how the first lines are laid out and padded, and return which columns are quoted."""
    body = body[:_FORM_ROWS]
    lines = text[:_SNIFFED_BYTES].split(b"\n", body[-1].number if body else 0)
    mark = re.escape(separator)
    cell = re.compile(rf'{mark}( *"(?:[^"]|"")*" *|[^{mark}]*)')

    def raw_cells(number: int) -> list[str]:
        line = lines[number - 1].decode(errors="ignore") if 0 < number <= len(lines) else ""
        return cell.findall(separator + line)

    rows = [cells for row in body if len(cells := raw_cells(row.number)) == len(header.names)]
    pairs = [pair for row in rows for pair in pairwise(row) if all(map(str.strip, pair))]
    before = " " * bool(pairs and all(left.endswith(" ") for left, _ in pairs))
    after = " " * bool(pairs and all(right.startswith(" ") for _, right in pairs))
    form.separator = before + separator + after
    form.header_line, form.data_line = header.number, header.end + 1
    form.quotes_header = _are_quoted(raw_cells(header.number or 0))
    return {place for place, cells in enumerate(zip(*rows, strict=True)) if _are_quoted(cells)}


def _are_quoted(cells: Iterable[str]) -> bool:
    present = [text for cell in cells if not is_gap(text := cell.strip())]
    return bool(present) and all(text.startswith('"') for text in present)


def _rows(text: bytes, separator: str, reading: Reading) -> Iterator[TextRow]:
    """Yield the trimmed cells of each row that is not blank, from any chosen header row on."""
    text, first = _without_padding(text, separator), reading.options.header_row or 1
    stream = io.TextIOWrapper(io.BytesIO(text), "utf-8", errors="ignore", newline="\n")
    lines = islice(stream, first - 1, None)
    spaced = (f"{line.strip()}\n" for line in lines) if separator == " " else lines
    reader = csv.reader(spaced, delimiter=separator, skipinitialspace=True, strict=True)
    number = first
    try:
        for cells in reader:
            row = TextRow(number, [cell.strip() for cell in cells])
            if not row.is_blank:
                yield row
            number = first + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{reading.source}, line {number}: {error}. Check its quotation marks, or give "
            f"--separator if that is not {separator!r}."
        ) from error


def _without_padding(text: bytes, separator: str) -> bytes:
    """Remove spaces after quoted cells, since `csv` skips only those before them."""
    mark = re.escape(separator.encode())
    if separator == " " or not re.search(rb'" +(?:%b|\n)' % mark, text):
        return text
    padded_cell = rb'(?m)((?:^|(?<=%b)) *"[^"]*(?:""[^"]*)*") *(?=%b|$)' % (mark, mark)
    return re.sub(padded_cell, rb"\1", text)


def _find_separator(start: bytes, reading: Reading) -> str:
    """Return the separator that reveals the expected names, or else the most rows of one width.

    CleverCSV splits a single column at its decimal commas, takes apostrophes for quotation marks
    and cannot use the expected names. Importing it also takes longer than reading most tables.
    """
    best, best_fit, expected = ",", (False, 0.0), reading.expected
    for separator in (mark for mark in _SEPARATORS if mark.encode() in start):
        head, is_whole = _readable_head(start, separator, reading)
        if not head or (width := usual_width(head)) == 1:
            continue
        if len(head[0].cells) == 1 and (reading.options.header_row or len(expected) == 1):
            continue
        is_named = bool(expected and find_expected_header(head, expected) is not None)
        share = sum(len(row.cells) == width for row in head) / (len(head) + (not is_whole))
        if (is_named, share) > best_fit:
            best, best_fit = separator, (is_named, share)
    return "\t" if best == "," and _is_one_column_of_numbers(start, reading) else best


def _is_one_column_of_numbers(start: bytes, reading: Reading) -> bool:
    """Return whether all commas are decimal ones, which a European spreadsheet does not quote."""
    lines = ["\t".join(row.cells) for row in _readable_head(start, "\t", reading)[0]]
    if len(lines) < 2 or "," in lines[0] or "\t" in lines[0]:
        return False
    return all(looks_numeric(line) or is_gap(line) for line in lines[1:])


def _readable_head(start: bytes, separator: str, reading: Reading) -> tuple[list[TextRow], bool]:
    """Return the first rows under this separator, and whether all of them could be split."""
    head: list[TextRow] = []
    try:
        head.extend(islice(_rows(start, separator, reading), HEAD_ROWS))
    except InputError:
        return head, False
    return head, True


def _refuse_spaces(head: list[TextRow], source: str) -> None:
    """Refuse a single column in which every row has the same number of words."""
    if len(head) > 1 and all(len(row.cells) == 1 for row in head):
        words = {len(row.cells[0].split()) for row in head}
        if len(words) == 1 and words != {1}:
            raise InputError(
                f"{source} seems to be separated by spaces. Give --separator space, "
                "or --separator comma if it has one column."
            )


def _split_with_arrow(text: bytes, separator: str, names: list[str], first: int) -> TextGrid | None:
    """Split from line `first` on, or return None if a line's width or quoting is irregular."""
    if separator == " " or not separator.isascii():
        return None
    start = 0
    for _ in range(first - 1):
        start = text.index(b"\n", start) + 1
    is_quoted = text.find(b'"', start) >= 0
    if is_quoted and not _is_well_quoted(text, start, separator):
        return None
    keys = [str(place) for place in range(len(names))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text).slice(start)),
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=is_quoted, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    numbers = np.arange(len(table)) + first
    if is_quoted and text.count(b"\n", start, -1) >= len(table):
        breaks = sum(pc.count_substring(cells, "\n").to_numpy() for cells in table.columns)
        numbers += np.cumsum(breaks) - breaks
    return TextGrid(names, table.columns, numbers)


def _is_well_quoted(text: bytes, start: int, separator: str) -> bool:
    """Return whether every pair of quotation marks encloses a whole cell."""
    data = np.frombuffer(text, np.uint8, offset=start)
    marks = np.flatnonzero(data == ord('"'))
    # Outside each pair of marks comes the end of a cell, or the other half of a doubled mark.
    outside = np.concatenate([marks[0::2] - 1, marks[1::2] + 1])
    is_edge = np.zeros(256, dtype=bool)
    is_edge[list(f'{separator}\n"'.encode())] = True
    return len(marks) % 2 == 0 and bool(is_edge[data.take(outside, mode="clip")].all())
