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
from synthony_eval.synthesis.tables import dates
from synthony_eval.synthesis.tables.dates import text_format, to_times
from synthony_eval.synthesis.tables.file_form import date_format, number_style
from synthony_eval.synthesis.tables.kinds import holds_numbers, normalize_frame
from synthony_eval.synthesis.tables.read import columns, date_cells, number_cells
from synthony_eval.synthesis.tables.read.cells import Cells, Reading, TextColumn, missing_texts
from synthony_eval.synthesis.tables.read.formats import SUFFIXES, open_file, suffix_of
from synthony_eval.synthesis.tables.read.options import ReadOptions
from synthony_eval.synthesis.tables.read.parquet import counting_order
from synthony_eval.synthesis.tables.table import Table, TableForm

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
    layout = dict.fromkeys(("separator", "decimal", "sheet", "header_row"))
    encoding = real.reading.encoding and "utf-8"
    plain = real.reading.model_copy(update={**layout, "header": True, "encoding": encoding})
    first, second = (real.reading, plain) if held_out else (plain, real.reading)
    if isinstance(source, Table | pd.DataFrame):
        frame = source.frame if isinstance(source, Table) else source
        return _adjust(frame, real, Reading(name, first))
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


def _level_names(column: pd.Series) -> list[str]:
    return sorted(map(level_name, column.dropna().unique()))


def _read_file(path: Path, real: Table, options: ReadOptions) -> pd.DataFrame:
    expected = {
        name: set(_level_names(real.frame[name])) if kind == "categorical" else set()
        for name, kind in real.kinds.items()
        if kind != "identifier"
    }
    reading = Reading(str(path), options, expected, TableForm(encoding=real.form.encoding))
    opened = open_file(path, reading)
    if isinstance(opened, pd.DataFrame):
        frame = _adjust(opened, real, replace(reading, options=options))
    else:
        cells = dict(zip(opened.names, opened.columns, strict=True))
        found = [name for name in real.kinds if name.strip() in cells]
        values = {name: _parse(name, cells[name.strip()], real, reading) for name in found}
        known = set(map(str.strip, found))
        added = {name: cells[name].to_pandas() for name in cells if name not in known}
        frame = pd.DataFrame(values | added)
    if expected and not expected.keys() & set(frame.columns):
        raise InputError(f"{path} lacks the column {next(iter(expected))!r} of {real.name}.")
    reading.warn()
    return frame


def _adjust(frame: pd.DataFrame, real: Table, reading: Reading) -> pd.DataFrame:
    """Treat typed columns as the real table's were treated when it was loaded."""
    frame = normalize_frame(frame).rename(columns=str)
    if frame.columns.has_duplicates:
        return frame
    for name in real.kinds.keys() & set(frame.columns):
        typed = frame[name] = columns.without_missing(frame[name], reading.options)
        kind = real.kinds[name]
        if kind == "date" and not dates.holds_dates(typed) and typed.notna().any():
            parse = _parse_dates
        elif kind == "numeric" and name in real.form.examples and not holds_numbers(typed):
            parse = _parse_numbers
        elif kind == "categorical" and reading.options.merge_labels:
            parse = _match_levels
        else:
            continue
        frame[name] = parse(TextColumn.of(name, columns.as_text_cells(typed), reading), real)
    return frame


def _parse(name: str, cells: Cells, real: Table, reading: Reading) -> pd.Series:
    options, kind = reading.options, real.kinds[name]
    if kind == "numeric" and (plain := number_cells.read_plain_numbers(cells, options)) is not None:
        return columns.without_missing(pd.Series(plain), options)
    column = TextColumn.of(name, cells, reading)
    if kind == "categorical":
        return _match_levels(column, real)
    if kind == "identifier":
        return column.present().by_row()
    figures = column.present().figures()
    parse = _parse_dates if kind == "date" and len(figures) else _parse_numbers
    return columns.past_stray_words(figures, lambda texts: parse(texts, real))


def _parse_numbers(column: TextColumn, real: Table) -> pd.Series:
    """Use the real style if the texts show it, since a release may not show its decimal mark."""
    bare = column = column.present()
    if style := number_style(real, column.name):
        signs = filter(None, (style.mark, style.grouping, *style.positive))
        if any(pc.any(pc.match_substring(column.texts, sign)).as_py() for sign in signs):
            bare = number_cells.without_style(column, style)
    if (numbers := number_cells.read_numbers(bare, required=False)) is None:
        return column.by_row()
    return columns.without_missing(column.by_row(numbers), column.reading.options)


def _parse_dates(column: TextColumn, real: Table) -> pd.Series:
    """Try the real formats first, since a release may not show whether the day comes first."""
    text, real_column = column.series, real.frame[column.name]
    if isinstance(real_column.dtype, pd.PeriodDtype):
        with suppress(ValueError):
            return column.by_row(to_times(text.astype(real_column.dtype), None))
    held_as = text_format(real_column)
    for pattern in (date_format(real, column.name), held_as):
        if pattern and dates.reads_all(text, pattern):
            known = to_times(real_column.drop_duplicates(), held_as)
            return column.by_row(dates.to_times_near(text, pattern, known))
    days = date_cells.read_dates(column, required=True)
    text = text if days is None else days
    return column.by_row(to_times(text, text_format(text)))


def _match_levels(column: TextColumn, real: Table) -> pd.Series:
    """Return for each row the real level that it spells, as 1.0 does 1, or None for a gap."""
    options, levels = column.reading.options, _level_names(real.frame[column.name])

    def key(text: str) -> str:
        return columns.label_key(text, options.merge_labels or text.lower() in ("true", "false"))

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

    return column.by_row(pd.Series(list(map(match, column.texts.to_pylist())), dtype=object))
