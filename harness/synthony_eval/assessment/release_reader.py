"""Open releases one at a time, and read each as the real table is typed."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from os import PathLike
from pathlib import Path

import pandas as pd

from synthony_eval.assessment.coded_rows import CodedRows, level_name
from synthony_eval.errors import InputError
from synthony_eval.tables.dates import holds_dates, reads_all, text_format, to_times
from synthony_eval.tables.kinds import plain
from synthony_eval.tables.read.formats import SUFFIXES, open_file, suffix_of
from synthony_eval.tables.read.frames import without_missing, written
from synthony_eval.tables.read.numbers import read_plainly
from synthony_eval.tables.read.options import Notes, ReadOptions
from synthony_eval.tables.read.text_grid import Cells, Spellings, TextGrid, missing_texts
from synthony_eval.tables.read.values import Parser, lookalike, loosely, without_missing_numbers
from synthony_eval.tables.table import Table

Release = str | PathLike[str] | pd.DataFrame | Table

_NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,14})(\.\d*)?([eE][+-]?\d+)?")


def open_releases(
    sources: Release | Iterable[Release],
    real: CodedRows,
    given: ReadOptions,
    others: Collection[Path] = (),
) -> Iterator[CodedRows]:
    """Yield each release, coded as the real rows are, or raise `InputError`.

    A folder stands for the tables in it, less `others`, which are the real and the held-out file.
    `given` are the options that the real table was read with. `synthesize` writes plain CSV
    whatever it read, so the options that describe a file's layout are used only for a release that
    cannot be read without them.
    """
    if isinstance(sources, str | PathLike | pd.DataFrame | Table):
        sources = [sources]
    readings = (_without_layout(given), given)
    seen = set()
    for number, source in enumerate(sources, start=1):
        if not isinstance(source, str | PathLike):
            yield _read_release(source, real, readings, f"Release {number}")
            continue
        path = Path(source).expanduser()
        for file in _release_files(path, others) if path.is_dir() else [path]:
            # Counted twice, one release would narrow the intervals as if there were two.
            if file.resolve() not in seen:
                seen.add(file.resolve())
                yield _read_release(file, real, readings, str(file))


def open_held_out(source: Release, real: CodedRows, given: ReadOptions) -> CodedRows:
    """Return the held-out rows, trying first the options that the real table was read with."""
    return _read_release(source, real, (given, _without_layout(given)), "The held-out table")


def _without_layout(given: ReadOptions) -> ReadOptions:
    unset = dict.fromkeys(("separator", "decimal", "sheet", "header_row"))
    encoding = given.encoding and "utf-8"
    return given.model_copy(update={**unset, "header": True, "encoding": encoding})


def _release_files(folder: Path, others: Collection[Path]) -> list[Path]:
    def in_counting_order(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name)

    files = [
        path
        for path in folder.iterdir()
        if suffix_of(path) in SUFFIXES
        # Excel keeps a ~$ file beside each workbook that is open.
        and not path.name.startswith((".", "~$"))
        and path.resolve() not in others
    ]
    # A log of measurements is often kept beside CSV releases.
    files = [path for path in files if suffix_of(path) not in (".jsonl", ".ndjson")] or files
    if not files:
        raise InputError(f"{folder} holds no release. Each is a {', '.join(SUFFIXES)} file.")
    return sorted(files, key=in_counting_order)


def _read_release(
    source: Release, real: CodedRows, readings: tuple[ReadOptions, ReadOptions], name: str
) -> CodedRows:
    """Read a release with the first of `readings` that fits it."""
    if isinstance(source, Table | pd.DataFrame):
        frame = source.frame if isinstance(source, Table) else source
        return real.like(_retype_frame(frame, real, readings[0], name), name)
    path, (first, second) = Path(source).expanduser(), readings
    try:
        return _read_file(path, real, first)
    except InputError:
        if second != first:
            with suppress(InputError):
                return _read_file(path, real, second)
        raise


def _read_file(path: Path, real: CodedRows, reading: ReadOptions) -> CodedRows:
    notes = Notes(str(path))
    expected = {name: values.levels or () for name, values in real.columns.items()}
    opened = open_file(path, reading, notes, expected)
    if isinstance(opened, TextGrid):
        parser = Parser(reading, notes, opened.place, opened.columns)
        cells = dict(zip(opened.names, opened.columns, strict=True))
        shared = [name for name in expected if name.strip() in cells]
        opened = pd.DataFrame(
            {name: _type_cells(name, cells[name.strip()], real, parser) for name in shared}
        )
    else:
        opened = _retype_frame(opened, real, reading, str(path))
    rows = real.like(opened, str(path))
    notes.warn()
    return rows


def _retype_frame(
    frame: pd.DataFrame, real: CodedRows, reading: ReadOptions, source: str
) -> pd.DataFrame:
    """Treat a frame's gaps, dates and labels as the real table's were when it was loaded."""
    frame = plain(frame).rename(columns=str)
    if frame.columns.has_duplicates:
        return frame
    parser = Parser(reading, Notes(source), lambda row: f"{source}, row {row + 1}")
    for name in real.columns.keys() & set(frame.columns):
        column = frame[name] = without_missing(frame[name], reading)
        levels = real.columns[name].levels
        if real.table.kinds[name] == "date" and not holds_dates(column) and column.notna().any():
            spellings = Spellings.of(name, written(column), parser.place)
            frame[name] = spellings.column(_read_dates(spellings, real.table.frame[name], parser))
        elif levels is not None and reading.merge_labels:
            spellings = Spellings.of(name, written(column), parser.place)
            frame[name] = spellings.column(
                _match_levels(spellings.texts.to_pylist(), levels, reading)
            )
    return frame


def _type_cells(name: str, cells: Cells, real: CodedRows, parser: Parser) -> pd.Series:
    """Read a column of text as the kind that the real column has."""
    reading, kind = parser.reading, real.table.kinds[name]
    if kind == "numeric" and (numbers := read_plainly(cells, reading)) is not None:
        return without_missing_numbers(pd.Series(numbers), reading)
    spellings = Spellings.of(name, cells, parser.place)
    if (levels := real.columns[name].levels) is not None:
        return spellings.column(_match_levels(spellings.texts.to_pylist(), levels, reading))
    spellings = spellings.present(reading).figures(reading)
    if kind == "date" and len(spellings):
        return spellings.column(_read_dates(spellings, real.table.frame[name], parser))
    if (numbers := parser.numbers(spellings, insist=False)) is None:
        return spellings.column(spellings.as_text())
    return without_missing_numbers(spellings.column(numbers), reading)


def _read_dates(spellings: Spellings, real: pd.Series, parser: Parser) -> pd.Series:
    """Read dates in the real format if it fits, since a release may not show the day's place."""
    text, written_as = spellings.as_text(), text_format(real)
    if written_as is None or not reads_all(text, written_as):
        read = parser.dates(spellings, insist=True)
        text = text if read is None else read
        written_as = None if holds_dates(text) else text_format(text)
    return pd.Series(to_times(text, written_as))


def _match_levels(texts: list[str], levels: tuple[str, ...], reading: ReadOptions) -> pd.Series:
    """Return for each text the real level that it spells, as 1.0 spells 1, or None for a gap."""

    def key(text: str) -> str:
        is_loose = reading.merge_labels or text.lower() in ("true", "false")
        return loosely(text) if is_loose else lookalike(text)

    exact, gaps = set(levels), missing_texts(reading)
    alike = {key(level): level for level in reversed(levels)}

    def level(text: str) -> str | None:
        if text in exact:
            return text
        if text in gaps and not (text and key(text) in alike):
            return None
        number = text.replace(",", ".")
        as_number = level_name(float(number)) if _NUMBER.fullmatch(number) else text
        return alike.get(key(text)) or alike.get(as_number, text)

    return pd.Series(list(map(level, texts)), dtype=object)
