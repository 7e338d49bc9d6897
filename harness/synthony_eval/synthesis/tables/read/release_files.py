"""Read a release, or held-out rows, with the columns and kinds of the real table."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from os import PathLike
from pathlib import Path

import pandas as pd
import pyarrow.compute as pc

from synthony_eval.errors import InputError
from synthony_eval.synthesis.tables.dates import (
    holds_dates,
    reads_all,
    text_format,
    to_times,
    to_times_near,
)
from synthony_eval.synthesis.tables.file_form import date_format, number_style
from synthony_eval.synthesis.tables.kinds import holds_numbers, normalize_frame
from synthony_eval.synthesis.tables.read.column_parser import (
    ColumnParser,
    loose_key,
    unicode_key,
    without_missing_numbers,
)
from synthony_eval.synthesis.tables.read.formats import SUFFIXES, open_file, suffix_of
from synthony_eval.synthesis.tables.read.number_cells import read_plain_numbers
from synthony_eval.synthesis.tables.read.options import Notes, ReadOptions
from synthony_eval.synthesis.tables.read.parquet import counting_order
from synthony_eval.synthesis.tables.read.spellings import Spellings, missing_texts
from synthony_eval.synthesis.tables.read.text_grid import Cells, TextGrid
from synthony_eval.synthesis.tables.read.typed_columns import as_text_cells, without_missing
from synthony_eval.synthesis.tables.table import Table

_NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,14})(\.\d*)?([eE][+-]?\d+)?")


def read_like(
    source: str | PathLike[str] | pd.DataFrame | Table,
    real: Table,
    name: str,
    *,
    held_out: bool = False,
) -> pd.DataFrame:
    """Return the rows of `source`, read with the real table's kinds and options.

    Dates come back as times, and a label that the real table spells otherwise gets that spelling.
    A file's identifiers come back as text, and may be absent. So do the columns that it adds.

    Args:
        source: A file, or rows that are already in memory.
        real: The real table, as `load_table` returned it.
        name: What to call rows in memory in a message.
        held_out: Whether the rows are real ones, and so most likely laid out as the real file is.
            A release is first tried as plain CSV.

    Raises:
        InputError: If a file cannot be read, or has none of the real columns.
    """
    # A file has its column names as text.
    kinds = {str(column): kind for column, kind in real.kinds.items()}
    real = replace(real, frame=real.frame.rename(columns=str), kinds=kinds)
    first, second = _without_layout(real.reading), real.reading
    if held_out:
        first, second = second, first
    if isinstance(source, Table | pd.DataFrame):
        frame = source.frame if isinstance(source, Table) else source
        return _adjust(frame, real, first, name)
    path = Path(source).expanduser()
    try:
        return _read_file(path, real, first)
    except InputError:
        if second != first:
            with suppress(InputError):
                return _read_file(path, real, second)
        raise


def table_files(folder: Path, exclude: Collection[Path] = ()) -> list[Path]:
    """Return the releases in a folder, in counting order, without the resolved paths `exclude`."""
    # These are the names that Spark, Dask and Arrow give to the parts of one table.
    if any(folder.glob("part[-.][0-9]*.parquet")) or any(folder.glob("*=*/**/*.parquet")):
        return [folder]
    files = [
        path
        for path in folder.iterdir()
        if (suffix_of(path) in SUFFIXES or path.match("release-*.json"))
        # Excel keeps a ~$ file beside each workbook that is open.
        and not path.name.startswith((".", "~$"))
        and path.resolve() not in exclude
    ]
    # A log of measurements is often kept beside CSV releases.
    files = [path for path in files if suffix_of(path) not in (".jsonl", ".ndjson")] or files
    if not files:
        raise InputError(f"{folder} holds no release. Each is a {', '.join(SUFFIXES)} file.")
    return sorted(files, key=counting_order)


def level_name(value: object) -> str:
    """Return a level as text. 1 and 1.0 are one level, since a gap turns integers into floats."""
    if isinstance(value, Real) and not isinstance(value, bool | int) and float(value).is_integer():
        return str(int(float(value)))
    return str(value)


def _without_layout(options: ReadOptions) -> ReadOptions:
    unset = dict.fromkeys(("separator", "decimal", "sheet", "header_row"))
    encoding = options.encoding and "utf-8"
    return options.model_copy(update={**unset, "header": True, "encoding": encoding})


def _level_names(column: pd.Series) -> list[str]:
    return sorted(map(level_name, column.dropna().unique()))


def _read_file(path: Path, real: Table, options: ReadOptions) -> pd.DataFrame:
    notes = Notes(str(path))
    expected = {
        name: set(_level_names(real.frame[name])) if kind == "categorical" else set()
        for name, kind in real.kinds.items()
        if kind != "identifier"
    }
    opened = open_file(path, options, notes, expected)
    if real.form.encoding == "cp1252":
        # It was said of the real table, and need not be said again of each release.
        notes.drop("encoding")
    if isinstance(opened, TextGrid):
        parser = ColumnParser(options, notes, opened.place, opened.columns)
        cells = dict(zip(opened.names, opened.columns, strict=True))
        frame = pd.DataFrame(
            {
                name: _parse(name, cells[name.strip()], real, parser)
                for name in real.kinds
                if name.strip() in cells
            }
        )
        known = set(map(str.strip, real.kinds))
        for name in (name for name in cells if name not in known):
            frame[name] = cells[name].to_pandas()
    else:
        frame = _adjust(opened.frame, real, options, str(path))
    if expected and not expected.keys() & set(frame.columns):
        raise InputError(f"{path} lacks the column {next(iter(expected))!r} of {real.name}.")
    notes.warn()
    return frame


def _adjust(frame: pd.DataFrame, real: Table, options: ReadOptions, source: str) -> pd.DataFrame:
    """Treat typed columns as the real table's were treated when it was loaded."""
    frame = normalize_frame(frame).rename(columns=str)
    if frame.columns.has_duplicates:
        return frame
    parser = ColumnParser(options, Notes(source), lambda row: f"{source}, row {row + 1}")
    for name in real.kinds.keys() & set(frame.columns):
        column = frame[name] = without_missing(frame[name], options)
        kind = real.kinds[name]
        if kind == "date" and not holds_dates(column) and column.notna().any():
            texts = Spellings.of(name, as_text_cells(column), parser.place)
            frame[name] = texts.column(_parse_dates(texts, real, parser))
        elif kind == "numeric" and name in real.form.examples and not holds_numbers(column):
            texts = Spellings.of(name, as_text_cells(column), parser.place)
            frame[name] = _parse_numbers(texts.present(options), real, parser)
        elif kind == "categorical" and options.merge_labels:
            texts = Spellings.of(name, as_text_cells(column), parser.place)
            frame[name] = texts.column(_match_levels(texts, real.frame[name], options))
    return frame


def _parse(name: str, cells: Cells, real: Table, parser: ColumnParser) -> pd.Series:
    options, kind, real_column = parser.options, real.kinds[name], real.frame[name]
    if kind == "numeric" and (numbers := read_plain_numbers(cells, options)) is not None:
        return without_missing_numbers(pd.Series(numbers), options)
    texts = Spellings.of(name, cells, parser.place)
    if kind == "categorical":
        return texts.column(_match_levels(texts, real_column, options))
    if kind == "identifier":
        texts = texts.present(options)
        return texts.column(texts.as_text())
    texts = texts.present(options).figures(options)
    if kind == "date" and len(texts):
        return parser.past_stray_words(texts, lambda t: t.column(_parse_dates(t, real, parser)))
    return parser.past_stray_words(texts, lambda t: _parse_numbers(t, real, parser))


def _parse_numbers(texts: Spellings, real: Table, parser: ColumnParser) -> pd.Series:
    """Use the real style if the texts show it, since a release may not show its decimal mark."""
    style = number_style(real, texts.name)
    signs = (style.mark, style.grouping, *style.positive) if style else ()
    if style and any(
        pc.any(pc.match_substring(texts.texts, sign)).as_py() for sign in signs if sign
    ):
        numbers = parser.numbers_in_style(texts, style, required=False)
    else:
        numbers = parser.numbers(texts, required=False)
    if numbers is None:
        return texts.column(texts.as_text())
    return without_missing_numbers(texts.column(numbers), parser.options)


def _parse_dates(texts: Spellings, real: Table, parser: ColumnParser) -> pd.Series:
    """Try the real formats first, since a release may not show whether the day comes first."""
    text, real_column = texts.as_text(), real.frame[texts.name]
    if isinstance(real_column.dtype, pd.PeriodDtype):
        with suppress(ValueError):
            return pd.Series(to_times(text.astype(real_column.dtype), None))
    for pattern in (date_format(real, texts.name), text_format(real_column)):
        if pattern and reads_all(text, pattern):
            known = to_times(real_column.drop_duplicates(), text_format(real_column))
            return pd.Series(to_times_near(text, pattern, known))
    parsed = parser.dates(texts, required=True)
    text = text if parsed is None else parsed
    return pd.Series(to_times(text, text_format(text)))


def _match_levels(texts: Spellings, real_column: pd.Series, options: ReadOptions) -> pd.Series:
    """Return for each text the real level that it spells, as 1.0 does 1, or None for a gap."""

    def key(text: str) -> str:
        is_loose = options.merge_labels or text.lower() in ("true", "false")
        return loose_key(text) if is_loose else unicode_key(text)

    levels = _level_names(real_column)
    exact, gaps = set(levels), missing_texts(options)
    by_key = {key(level): level for level in reversed(levels)}

    def match(text: str) -> str | None:
        if text in exact:
            return text
        if text in gaps and not (text and key(text) in by_key):
            return None
        number = text.replace(",", ".")
        as_number = level_name(float(number)) if _NUMBER.fullmatch(number) else text
        return by_key.get(key(text)) or by_key.get(as_number, text)

    return pd.Series(list(map(match, texts.texts.to_pylist())), dtype=object)
