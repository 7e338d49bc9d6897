"""Open a user's file: unpack it, tell its format, and hand it to that format's reader."""

import gzip
import io
import re
import zlib
from dataclasses import replace
from pathlib import Path

from synthony_eval.errors import InputError
from synthony_eval.files.resources import encoding_of
from synthony_eval.synthesis.tables.read.arff import read_arff
from synthony_eval.synthesis.tables.read.delimited import read_delimited
from synthony_eval.synthesis.tables.read.json_records import read_records
from synthony_eval.synthesis.tables.read.options import Notes, ReadOptions, quoted
from synthony_eval.synthesis.tables.read.parquet import read_parquet, read_parquet_folder
from synthony_eval.synthesis.tables.read.text_grid import ExpectedColumns, TextGrid
from synthony_eval.synthesis.tables.read.typed_columns import TypedRows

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


def open_file(
    path: Path, options: ReadOptions, notes: Notes, expected: ExpectedColumns | None = None
) -> TextGrid | TypedRows:
    """Return the file's cells as text or, where its format declares their types, as typed rows."""
    if path.is_dir():
        return read_parquet_folder(path, options)
    suffix = suffix_of(path)
    content = _read_bytes(path, options)
    if suffix in _PARQUET or (content.startswith(b"PAR1") and content.endswith(b"PAR1")):
        return read_parquet({path: content}, path, options)
    if suffix in _UNSUPPORTED:
        raise InputError(
            f"{path}: {suffix} files are not read. Unpack it, or save it as CSV, Excel or Parquet."
        )
    # Many programs export plain text under the name .xls, so for that one the content decides.
    if content.startswith(_WORKBOOK_STARTS) or (content and suffix in {*_WORKBOOKS} - {".xls"}):
        from synthony_eval.synthesis.tables.read.workbooks import read_workbook

        return read_workbook(content, options, notes, expected)
    text, encoding = _as_utf8(content, options.encoding, notes)
    first_break = re.search(rb"\r\n|\r|\n", text)
    line_end = first_break[0].decode() if first_break else "\n"
    text = _with_unix_lines(text, path)
    start = text[:200].lstrip().lower()
    if start.startswith((b"<!doctype", b"<html", b"<?xml", b"<table")):
        raise InputError(f"{path} holds a web page or XML. Save its table as CSV or Excel.")
    if suffix == ".arff":
        return read_arff(text.decode(), str(path), options)
    if suffix in (*_JSON_LINES, ".json") or start.startswith((b'{"', b'[{"')):
        grid = read_records(text, options, str(path))
    else:
        grid = read_delimited(text, options, notes, expected)
    own_suffix = ".tsv" if suffix == ".tsv" and not grid.form.key_paths else grid.form.suffix
    form = replace(grid.form, suffix=own_suffix, encoding=encoding, line_end=line_end)
    return replace(grid, form=form)


def suffix_of(path: Path) -> str:
    """Return the path's suffix in lower case, ignoring `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _read_bytes(path: Path, options: ReadOptions) -> bytes:
    content = io.BytesIO()
    try:
        options.check_size(path.stat().st_size, str(path))
        with path.open("rb") as file:
            # The name proves nothing, since a browser may unpack a .gz.
            is_packed = file.peek().startswith(_GZIP_START)
            stream = gzip.GzipFile(fileobj=file) if is_packed else file
            # Neither a pipe nor a packed file shows its size until it has been read.
            while content.write(stream.read(_BLOCK_BYTES)):
                options.check_size(content.tell(), str(path), unpacked=is_packed)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    return content.getvalue()


def _as_utf8(content: bytes, stated: str | None, notes: Notes) -> tuple[bytes, str]:
    """Return the text as UTF-8, and its encoding: the stated one, Unicode's, or Windows-1252."""
    detected = encoding_of(content)
    encoding = detected if detected in _MARKED_ENCODINGS else stated or detected
    if encoding == "utf-8" and content.isascii():
        return content, encoding
    try:
        return content.decode(encoding).removeprefix("\ufeff").encode(errors="replace"), encoding
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
    if stated or encoding != "utf-8" or _NOT_WESTERN.search(content):
        raise InputError(
            f"{notes.source}, line {line}, is not {stated or 'UTF-8'} text. Name its encoding "
            "with --encoding, such as cp1252, cp1251, cp932 or utf-16-le, or save it as UTF-8."
        )
    text = content.decode("cp1252")
    word = _ACCENTED_WORD.findall(text.split("\n", line)[line - 1])[0]
    notes.add(
        f"it is not UTF-8, and was read as Windows-1252, in which line {line} has {quoted(word)}. "
        "If that is wrong, give --encoding.",
        topic="encoding",
    )
    return text.encode(), "cp1252"


def _with_unix_lines(text: bytes, path: Path) -> bytes:
    if (zero := text.find(b"\0")) >= 0:
        line = text.count(b"\n", 0, zero) + 1
        raise InputError(
            f"{path}, line {line}, holds a zero byte, so it is not UTF-8 text. "
            "If it is UTF-16, give --encoding utf-16-le or utf-16-be. Otherwise remove the byte."
        )
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
