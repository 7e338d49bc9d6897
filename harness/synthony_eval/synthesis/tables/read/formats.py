"""Open a user's file: unpack it, tell its format, and hand it to that format's reader."""

import gzip
import io
import re
import zlib
from pathlib import Path

import pandas as pd

from synthony_eval.errors import InputError
from synthony_eval.files.resources import encoding_of
from synthony_eval.synthesis.tables.read.arff import read_arff
from synthony_eval.synthesis.tables.read.cells import Reading, TextGrid, quoted
from synthony_eval.synthesis.tables.read.delimited import read_delimited
from synthony_eval.synthesis.tables.read.json_records import read_records
from synthony_eval.synthesis.tables.read.parquet import read_parquet, read_parquet_folder
from synthony_eval.synthesis.tables.table import TableForm

_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_JSON_LINES = (".jsonl", ".ndjson")
SUFFIXES = (".csv", ".tsv", *_PARQUET, ".arff", *_WORKBOOKS, *_JSON_LINES)
"""The suffixes that mark a file in a folder as a table. `.json` and `.txt` are too general."""

_UNSUPPORTED = (
    *(".zip", ".bz2", ".xz", ".zst", ".7z", ".tar", ".pkl", ".pickle", ".feather", ".sav", ".dta"),
    *(".sas7bdat", ".rds", ".rdata", ".numbers", ".html", ".htm", ".xml", ".pdf", ".docx"),
)
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_GZIP_START = b"\x1f\x8b"
_BLOCK_BYTES = 1 << 24

_MARKED_ENCODINGS = ("utf-8-sig", "utf-16", "utf-32")
# Western words have an accent here and there. Other scripts, and pieces of UTF-8, come in runs.
# The five single bytes are those that Windows-1252 lacks.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|\xc3[\xa0-\xbf]|[\x81\x8d\x8f\x90\x9d]")
_ACCENTED_WORD = re.compile(r"\w{0,20}[^\x00-\x7f]\w{0,20}")


def open_file(path: Path, reading: Reading) -> TextGrid | pd.DataFrame:
    """Return the file's cells as text or, where its format declares their types, as a frame."""
    if path.is_dir():
        return read_parquet_folder(path, reading)
    suffix, content = suffix_of(path), _read_bytes(path, reading)
    if suffix in _PARQUET or (content.startswith(b"PAR1") and content.endswith(b"PAR1")):
        return read_parquet({path: content}, path, reading)
    if suffix in _UNSUPPORTED:
        raise InputError(
            f"{path}: {suffix} files are not read. Unpack it, or save it as CSV, Excel or Parquet."
        )
    # Many programs export plain text under the name .xls, so for that one the content decides.
    if content.startswith(_WORKBOOK_STARTS) or (content and suffix in {*_WORKBOOKS} - {".xls"}):
        from synthony_eval.synthesis.tables.read.workbooks import read_workbook

        reading.grid = read_workbook(content, reading)
        return reading.grid
    text = _as_utf8(content, reading)
    if (zero := text.find(b"\0")) >= 0:
        line = len(text[: zero + 1].splitlines())
        raise InputError(
            f"{path}, line {line}, holds a zero byte, so it is not UTF-8 text. "
            "If it is UTF-16, give --encoding utf-16-le or utf-16-be. Otherwise remove the byte."
        )
    if b"\r" in text:
        reading.form.line_end = next(re.finditer(rb"\r\n|\r|\n", text))[0].decode()
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    start = text[:200].lstrip().lower()
    if start.startswith((b"<!doctype", b"<html", b"<?xml", b"<table")):
        raise InputError(f"{path} holds a web page or XML. Save its table as CSV or Excel.")
    if suffix == ".arff":
        reading.form = TableForm()  # Its releases are plain CSV.
        return read_arff(text.decode(), reading)
    reading.form.suffix = ".tsv" if suffix == ".tsv" else ".csv"
    is_json = suffix in (*_JSON_LINES, ".json") or start.startswith((b'{"', b'[{"'))
    reading.grid = read_records(text, reading) if is_json else read_delimited(text, reading)
    return reading.grid


def suffix_of(path: Path) -> str:
    """Return the path's suffix in lower case, ignoring `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _read_bytes(path: Path, reading: Reading) -> bytes:
    content = io.BytesIO()
    try:
        reading.check_size(path.stat().st_size, "holds")
        with path.open("rb") as file:
            # The name proves nothing, since a browser may unpack a .gz.
            is_packed = file.peek().startswith(_GZIP_START)
            stream = gzip.GzipFile(fileobj=file) if is_packed else file
            # Neither a pipe nor a packed file shows its size until it has been read.
            while content.write(stream.read(_BLOCK_BYTES)):
                reading.check_size(content.tell(), "unpacks to" if is_packed else "holds")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    return content.getvalue()


def _as_utf8(content: bytes, reading: Reading) -> bytes:
    """Return the text as UTF-8, from the stated encoding, one of Unicode's, or Windows-1252."""
    stated, detected = reading.options.encoding, encoding_of(content)
    encoding = detected if detected in _MARKED_ENCODINGS else stated or detected
    assumed, reading.form.encoding = reading.form.encoding, encoding
    if encoding == "utf-8" and content.isascii():
        return content
    try:
        return content.decode(encoding).removeprefix("\ufeff").encode(errors="replace")
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
    if stated or encoding != "utf-8" or _NOT_WESTERN.search(content):
        raise InputError(
            f"{reading.source}, line {line}, is not {stated or 'UTF-8'} text. Name its encoding "
            "with --encoding, such as cp1252, cp1251, cp932 or utf-16-le, or save it as UTF-8."
        )
    text, reading.form.encoding = content.decode("cp1252"), "cp1252"
    # What was said of the real table need not be said again of each release.
    if assumed != "cp1252":
        word = _ACCENTED_WORD.findall(text.split("\n", line)[line - 1])[0]
        reading.note(
            f"it is not UTF-8, and was read as Windows-1252, in which line {line} has "
            f"{quoted(word)}. If that is wrong, give --encoding."
        )
    return text.encode()
