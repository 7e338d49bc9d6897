"""Open a user's file, whatever its format."""

import gzip
import io
import re
import zlib
from pathlib import Path

import pandas as pd
import pyarrow as pa

from synthony_eval.errors import InputError
from synthony_eval.tables.read.delimited import as_utf8, read_delimited
from synthony_eval.tables.read.json_records import read_records
from synthony_eval.tables.read.options import Notes, ReadOptions
from synthony_eval.tables.read.text_grid import Expected, TextGrid

# MERGED Read an ARFF file, whose header declares each column's type.

# scipy's reader takes neither strings nor text outside ASCII, and names no line in its errors.
_ATTRIBUTE = re.compile(r"""@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(.+)""", re.IGNORECASE)
_VALUE = re.compile(r"""\s*('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^,]*?)\s*,""")
_NUMERIC = ("numeric", "real", "integer")


def read_arff(text: str, path: Path, reading: ReadOptions) -> pd.DataFrame:
    numbered = enumerate((line.strip() for line in text.splitlines()), start=1)
    lines = ((number, line) for number, line in numbered if line and not line.startswith("%"))
    names, numeric = [], []
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line):
            names.append(_unquote(attribute[1]))
            numeric.append(attribute[2].lower().startswith(_NUMERIC))
    else:
        raise InputError(f"{path} has no @data line, so it is not an ARFF file.")
    reading.check_width(len(names), str(path))
    rows = [_row(line, numeric, f"{path}, line {number}") for number, line in lines]
    return pd.DataFrame(rows, columns=names)


def _row(line: str, numeric: list[bool], place: str) -> list[str | float | None]:
    if line.startswith("{"):
        raise InputError(f"{place}: sparse ARFF is not read. Save it as dense ARFF or CSV.")
    cells = _VALUE.findall(f"{line},")
    if len(cells) != len(numeric):
        raise InputError(
            f"{place} has {len(cells)} values for {len(numeric)} attributes. Correct or remove it."
        )
    return [_value(cell, is_number, place) for cell, is_number in zip(cells, numeric, strict=True)]


def _value(cell: str, is_number: bool, place: str) -> str | float | None:
    if cell == "?":
        return None
    if not is_number:
        return _unquote(cell)
    try:
        return int(cell) if cell.removeprefix("-").isdigit() else float(cell)
    except ValueError:
        raise InputError(f"{place}: {cell!r} is not a number. Write ? if it is missing.") from None


def _unquote(cell: str) -> str:
    quoted = len(cell) > 1 and cell[0] in "'\"" and cell[-1] == cell[0]
    return re.sub(r"\\(.)", r"\1", cell[1:-1]) if quoted else cell


_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_LINES = (".jsonl", ".ndjson")
SUFFIXES = (".csv", ".tsv", *_PARQUET, ".arff", *_WORKBOOKS, *_LINES)
"""What marks a file in a folder as a table. A `.json` or a `.txt` is as often something else."""

_UNSUPPORTED = (
    *(".zip", ".bz2", ".xz", ".zst", ".7z", ".tar", ".pkl", ".pickle", ".feather", ".sav", ".dta"),
    *(".sas7bdat", ".rds", ".rdata", ".numbers", ".html", ".htm", ".xml", ".pdf", ".docx"),
)
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_GZIP_START = b"\x1f\x8b"
_BLOCK_BYTES = 1 << 24
_BYTES_A_VALUE = 8


def open_file(
    path: Path, reading: ReadOptions, notes: Notes, expected: Expected | None = None
) -> TextGrid | pd.DataFrame:
    """The file's cells as text or, where its format declares their types, as values."""
    suffix = suffix_of(path)
    content = _read_bytes(path, reading)
    if suffix in _PARQUET or (content.startswith(b"PAR1") and content.endswith(b"PAR1")):
        return _read_parquet(content, path, reading)
    if suffix in _UNSUPPORTED:
        raise InputError(
            f"{path}: {suffix} files are not read. Unpack it, or save it as CSV, Excel or Parquet."
        )
    # Many programs export plain text under the name .xls, so for that one the content decides.
    if content.startswith(_WORKBOOK_STARTS) or (content and suffix in {*_WORKBOOKS} - {".xls"}):
        from synthony_eval.tables.read.workbooks import read_workbook

        return read_workbook(content, reading, notes, expected)
    text = as_utf8(content, reading.encoding, notes)
    start = text[:200].lstrip().lower()
    if start.startswith((b"<!doctype", b"<html", b"<?xml", b"<table")):
        raise InputError(f"{path} holds a web page or XML. Save its table as CSV or Excel.")
    if suffix == ".arff":
        return read_arff(text.decode(), path, reading)
    if suffix in (*_LINES, ".json") or start.startswith((b'{"', b'[{"')):
        return read_records(text, reading, str(path))
    return read_delimited(text, reading, notes, expected)


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _read_bytes(path: Path, reading: ReadOptions) -> bytes:
    try:
        reading.check_size(size := path.stat().st_size, str(path))
        with path.open("rb") as file:
            # A pipe has no size until it has been read.
            content = file.read() if size else _read_within(file, reading, path, unpacked=False)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    # The name proves nothing: a browser may unpack a .gz, and Parquet compresses within the file.
    if not content.startswith(_GZIP_START):
        return content
    try:
        return _read_within(gzip.GzipFile(fileobj=io.BytesIO(content)), reading, path, True)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}.") from error


def _read_within(
    file: io.BufferedIOBase, reading: ReadOptions, path: Path, unpacked: bool
) -> bytes:
    content = io.BytesIO()
    while content.write(file.read(_BLOCK_BYTES)):
        reading.check_size(content.tell(), str(path), unpacked=unpacked)
    return content.getvalue()


def _read_parquet(content: bytes, path: Path, reading: ReadOptions) -> pd.DataFrame:
    from pyarrow.parquet import read_metadata

    try:
        about = read_metadata(pa.BufferReader(content))
        reading.check_width(about.num_columns, str(path))
        stored = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
        values = about.num_rows * about.num_columns * _BYTES_A_VALUE
        reading.check_size(max(stored, values), str(path), unpacked=True)
        frame = pd.read_parquet(io.BytesIO(content))
    except (ValueError, NotImplementedError, OSError) as error:
        raise InputError(f"{path} is not a whole Parquet file: {error}") from error
    # pandas stores a named index apart from the columns, but it is data all the same.
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame
