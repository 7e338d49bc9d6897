"""Read delimited text.

Arrow splits the body of a regular file. It forgives an unclosed quotation mark and knows no padding
outside one, so the first lines, a footer and files that are not regular go through Python's `csv`.
"""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from synthony_eval.errors import InputError
from synthony_eval.tables.read.header import (
    HEAD_ROWS,
    HeaderRows,
    find_header,
    naming_row,
    usual_width,
)
from synthony_eval.tables.read.margins import without_margins
from synthony_eval.tables.read.numbers import looks_numeric
from synthony_eval.tables.read.options import Notes, ReadOptions, quoted
from synthony_eval.tables.read.text_grid import Expected, TextGrid, TextRow, is_gap

# MERGED From a file's bytes to UTF-8 with Unix line ends.

# UTF-32's marks come first, since one of them begins as UTF-16's does.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_WESTERN = "cp1252"
# Western words have an accent here and there. Other scripts, and UTF-8, come in runs.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|\xc3[\xa0-\xbf]")
_ACCENTED_WORD = re.compile(r"\w{0,20}[^\x00-\x7f]\w{0,20}")


def as_utf8(content: bytes, encoding: str | None, notes: Notes) -> bytes:
    """A byte-order mark decides, then `encoding`. Otherwise it is UTF-8, or else Windows-1252."""
    encoding = next((name for mark, name in _MARKS.items() if content.startswith(mark)), encoding)
    if encoding or not content.isascii():
        content = _decode(content, encoding, notes).removeprefix("\ufeff").encode(errors="replace")
    if (zero := content.find(b"\0")) >= 0:
        line = content.count(b"\n", 0, zero) + 1
        raise InputError(
            f"{notes.source}, line {line}, holds a zero byte, so it is not UTF-8 text. "
            "If it is UTF-16, give --encoding utf-16-le or utf-16-be. Otherwise remove the byte."
        )
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def _decode(content: bytes, encoding: str | None, notes: Notes) -> str:
    try:
        return content.decode(encoding or "utf-8")
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
    if encoding or b"\0" in content or _NOT_WESTERN.search(content):
        raise InputError(
            f"{notes.source}, line {line}, is not {encoding or 'UTF-8'} text. Name its encoding "
            "with --encoding, such as cp1252, cp1251, cp932 or utf-16-le, or save it as UTF-8."
        )
    text = _decode(content, _WESTERN, notes)
    word = _ACCENTED_WORD.findall(text.split("\n", line)[line - 1])[0]
    notes.tell(
        f"it is not UTF-8, and was read as Windows-1252, in which line {line} has {quoted(word)}. "
        "If that is wrong, give --encoding."
    )
    return text


# The comma is last, and loses a tie: it also comes in numbers and in prose.
_SEPARATORS = "\t;|,"
_DECLARED = re.compile(rb'"?sep=([^\n])"?[,;\t]*\n', re.IGNORECASE)
_SNIFFED_BYTES = 1 << 20
_BLOCK_BYTES = 1 << 24
_TAIL_BYTES = 1 << 13


def read_delimited(
    text: bytes, reading: ReadOptions, notes: Notes, expected: Expected | None
) -> TextGrid:
    """`text` is UTF-8 with Unix line ends."""
    separator = reading.separator
    if declared := _DECLARED.match(text):
        # Emptied rather than removed, so that lines keep their numbers.
        separator, text = separator or declared[1].decode(), text[declared.end() - 1 :]
    is_known = separator is not None
    separator = separator or _find_separator(text, reading, expected)
    rows = _rows(text, separator, notes.source, first=reading.header_row or 1)
    head = []
    for row in islice(rows, HEAD_ROWS):
        reading.check_width(len(row.filled), notes.source)
        head.append(row)
    if not is_known and not expected:
        _refuse_spaces(head, notes.source)
    header = find_header(head, "line", reading, notes, expected)
    body = [row for row in head if row.number > header.end]
    grid = _split_quickly(text, separator, header, body, notes.source)
    if grid is None:
        grid = _split_above_footer(text, separator, header, body, reading, notes.source)
    if grid is None:
        grid = TextGrid.of(notes.source, "line", header.names, chain(body, rows), reading)
    return without_margins(grid, reading, notes, expected)


def _rows(text: bytes, separator: str, source: str, first: int = 1) -> Iterator[TextRow]:
    """The trimmed cells of each row that is not blank, from line `first` on."""
    text = _without_padding(text, separator)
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
            f"{source}, line {number}: {error}. Check its quotation marks, or give --separator "
            f"if that is not {separator!r}."
        ) from error


def _without_padding(text: bytes, separator: str) -> bytes:
    """`csv` passes over spaces before a quoted cell, but not after one."""
    mark = re.escape(separator.encode())
    if separator == " " or not re.search(rb'" +(?:%b|\n)' % mark, text):
        return text
    quoted = rb'(?m)((?:^|(?<=%b)) *"[^"]*(?:""[^"]*)*") *(?=%b|$)' % (mark, mark)
    return re.sub(quoted, rb"\1", text)


def _find_separator(text: bytes, reading: ReadOptions, expected: Expected | None) -> str:
    """The one that shows the expected names, or else gives the most rows as many cells."""
    start, first = text[:_SNIFFED_BYTES], reading.header_row or 1
    best, best_fit = ",", (False, 0.0)
    for separator in _SEPARATORS:
        if separator.encode() not in start:
            continue
        head, is_whole = _readable_head(start, separator, first)
        if not head or (width := usual_width(head)) == 1:
            continue
        if len(head[0].cells) == 1 and (reading.header_row or len(expected or ()) == 1):
            continue
        is_named = bool(expected and naming_row(head, expected) is not None)
        share = sum(len(row.cells) == width for row in head) / (len(head) + (not is_whole))
        if (is_named, share) > best_fit:
            best, best_fit = separator, (is_named, share)
    return "\t" if best == "," and _is_one_column_of_numbers(start, first) else best


def _is_one_column_of_numbers(start: bytes, first: int) -> bool:
    """A spreadsheet that separates by semicolons does not quote a decimal comma."""
    lines = ["\t".join(row.cells) for row in _readable_head(start, "\t", first)[0]]
    if len(lines) < 2 or "," in lines[0] or "\t" in lines[0]:
        return False
    return all(looks_numeric(line) or is_gap(line) for line in lines[1:])


def _readable_head(start: bytes, separator: str, first: int) -> tuple[list[TextRow], bool]:
    head: list[TextRow] = []
    try:
        head.extend(islice(_rows(start, separator, "", first), HEAD_ROWS))
    except InputError:
        return head, False
    return head, True


def _refuse_spaces(head: list[TextRow], source: str) -> None:
    if len(head) > 1 and all(len(row.cells) == 1 for row in head):
        words = {len(row.cells[0].split()) for row in head}
        if len(words) == 1 and words != {1}:
            raise InputError(
                f"{source} seems to be separated by spaces. Give --separator space, "
                "or --separator comma if it has one column."
            )


def _split_quickly(
    text: bytes, separator: str, header: HeaderRows, body: list[TextRow], source: str
) -> TextGrid | None:
    """None unless every line has a cell for each name, and quotation marks enclose whole cells."""
    if not body or separator == " " or not separator.isascii():
        return None
    start = 0
    for _ in range(body[0].number - 1):
        start = text.index(b"\n", start) + 1
    is_quoted = text.find(b'"', start) >= 0
    if is_quoted and not _is_well_quoted(text, start, separator):
        return None
    keys = [str(place) for place in range(len(header.names))]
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
    numbers = np.arange(len(table)) + body[0].number
    if is_quoted and text.count(b"\n", start, -1) >= len(table):
        breaks = sum(pc.count_substring(cells, "\n").to_numpy() for cells in table.columns)
        numbers += np.cumsum(breaks) - breaks
    return TextGrid(source, "line", header.names, table.columns, numbers)


def _split_above_footer(
    text: bytes,
    separator: str,
    header: HeaderRows,
    body: list[TextRow],
    reading: ReadOptions,
    source: str,
) -> TextGrid | None:
    """Only the last lines are split slowly. None if the others are not regular either."""
    cut = text.rfind(b"\n", 0, max(len(text) - _TAIL_BYTES, 0)) + 1
    lines = text.count(b"\n", 0, cut)
    if not body or lines < body[0].number:
        return None
    if (above := _split_quickly(text[:cut], separator, header, body, source)) is None:
        return None
    tail = _rows(text, separator, source, first=lines + 1)
    return above.followed_by(TextGrid.of(source, "line", header.names, tail, reading))


def _is_well_quoted(text: bytes, start: int, separator: str) -> bool:
    data = np.frombuffer(text, np.uint8, offset=start)
    marks = np.flatnonzero(data == ord('"'))
    # Outside each pair of marks comes the end of a cell, or the other half of a doubled mark.
    outside = np.concatenate([marks[0::2] - 1, marks[1::2] + 1])
    is_edge = np.zeros(256, dtype=bool)
    is_edge[list(f'{separator}\n"'.encode())] = True
    return len(marks) % 2 == 0 and bool(is_edge[data.take(outside, mode="clip")].all())
