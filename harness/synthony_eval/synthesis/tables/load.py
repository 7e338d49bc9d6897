"""Load a table from a catalogue name, a file or a DataFrame, and type its columns."""

import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import is_integer_dtype

from synthony_eval.errors import InputError, unknown_name
from synthony_eval.files.documents import validate
from synthony_eval.synthesis.tables.catalogue import CatalogueEntry, fetch, read_catalogue
from synthony_eval.synthesis.tables.dates import is_date_format
from synthony_eval.synthesis.tables.file_form import remember_changes, remember_columns
from synthony_eval.synthesis.tables.kinds import (
    as_table,
    check_shape,
    holds_numbers,
    infer_table,
    repeated_identifiers,
)
from synthony_eval.synthesis.tables.profiles import Kind
from synthony_eval.synthesis.tables.read.arff import read_arff
from synthony_eval.synthesis.tables.read.column_parser import ColumnParser
from synthony_eval.synthesis.tables.read.formats import open_file
from synthony_eval.synthesis.tables.read.options import (
    MAX_COLUMNS,
    MAX_SIZE,
    DateOrder,
    DecimalMark,
    Notes,
    ReadOptions,
    kind_flag,
)
from synthony_eval.synthesis.tables.read.text_grid import TextGrid
from synthony_eval.synthesis.tables.read.typed_columns import adjust_frame, without_missing
from synthony_eval.synthesis.tables.table import Table

Source = str | Path | pd.DataFrame | Table


def load_table(
    source: Source,
    *,
    target: str | None = None,
    identifiers: str | Iterable[str] = (),
    data_dir: str | Path | None = None,
    kinds: Mapping[str, Kind] | None = None,
    separator: str | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    header: bool = True,
    header_row: int | None = None,
    missing: str | Iterable[str | float] = (),
    not_missing: str | Iterable[str] = (),
    date_order: DateOrder | None = None,
    merge_labels: bool = False,
    formats: Mapping[str, str] | None = None,
    keep_footer: bool = False,
    max_size: float = MAX_SIZE,
    max_columns: int = MAX_COLUMNS,
) -> Table:
    """Return the typed table for a catalogue name, a file's path or a DataFrame.

    What a file leaves open is settled by `kinds` and the options after it. Whatever the reader
    decides without them is reported in a `ReadingWarning`. A catalogued table is typed by its entry
    alone, so that better inference never changes the oracle.

    Args:
        source: A name in the catalogue, the path of a file or of a folder of Parquet parts, a
            DataFrame, or a `Table`, which keeps its kinds.
        target: The column to predict. It replaces a catalogue entry's target.
        identifiers: Columns to treat as identifiers, beside those that are recognised.
        data_dir: A folder that holds catalogued tables. With it, nothing is downloaded.
        kinds: `numeric`, `categorical`, `date` or `identifier`, by column.
        separator: The character between cells, `tab` or `space`.
        decimal: The decimal mark, `.` or `,`.
        encoding: The encoding of a text file that has no byte-order mark.
        sheet: A workbook's sheet, by name or by number from 1.
        header: Whether the file has column names.
        header_row: The line that holds the column names, counted from 1.
        missing: More spellings of a missing value.
        not_missing: Usual spellings of a missing value, such as `NA`, that are labels here.
        date_order: `day-first` or `month-first`, for dates such as 01/02/2024.
        merge_labels: Whether to merge labels that differ in case, spacing or a final full stop.
        formats: How columns are written, where that cannot be inferred: a date format such as
            `%d%m%Y`, or an example of a number such as `1,234.50 kg`. Releases follow it too.
        keep_footer: Whether last rows that look like totals or footnotes are data.
        max_size: The largest file to read, in megabytes once unpacked.
        max_columns: The most columns to read.

    Raises:
        InputError: If the table cannot be found or could be misread. The message names the place
            and the option that settles it.
    """
    given = {name: value for name, value in locals().items() if name in ReadOptions.model_fields}
    identifier_names = [identifiers] if isinstance(identifiers, str) else identifiers
    given["kinds"] = dict(kinds or {}) | dict.fromkeys(identifier_names, "identifier")
    given["formats"] = dict(formats or {})
    options = validate(given, ReadOptions, "The options for reading")
    if isinstance(source, str) and (entry := _catalogue_entry(source)):
        source = _read_catalogued(source, entry, data_dir)
    if isinstance(source, Table):
        notes = Notes(source.name)
        table = _apply_options(source, target, options, notes)
        notes.warn()
        return table
    if isinstance(source, pd.DataFrame):
        notes = Notes("table")
        table = _from_frame(source, "table", target, options, notes)
    else:
        path = Path(source).expanduser()
        notes = Notes(str(path))
        opened = open_file(path, options, notes)
        name = Path(re.sub(r"(?i)\.gz$", "", path.name)).stem
        if isinstance(opened, TextGrid):
            table = _from_cells(opened, name, target, options, notes)
        else:
            options = options.model_copy(update={"formats": {**opened.formats, **options.formats}})
            table = _from_frame(opened.frame, name, target, options, notes)
            table = replace(table, form=replace(table.form, suffix=opened.suffix))
    _note_uncertain_kinds(table, options, notes)
    notes.warn()
    return replace(table, reading=options)


def _note_uncertain_kinds(table: Table, options: ReadOptions, notes: Notes) -> None:
    for column in repeated_identifiers(table):
        if column not in options.kinds:
            text = "it was taken for an identifier by its name, though its values repeat. To model "
            flag = kind_flag(column, "categorical")
            notes.add_for_column(column, "ids", f"{text}it, give {flag}.")
    for column in table.columns("date"):
        if holds_numbers(table.frame[column]) and column not in options.kinds:
            example, flag = table.frame[column].min(), kind_flag(column, "numeric")
            text = (
                f"numbers such as {example:.0f} were read as dates. If they are not, give {flag}."
            )
            notes.add_for_column(column, "compact dates", text)


def _catalogue_entry(source: str) -> CatalogueEntry | None:
    """Return the entry that `source` names, or None if it is a file's path."""
    path = Path(source).expanduser()
    # Reading the catalogue takes longer than reading most files.
    if path.suffix and path.is_file():
        return None
    catalogue = read_catalogue()
    if source not in catalogue and source == path.stem and not path.exists():
        raise unknown_name("table", source, catalogue)
    return catalogue.get(source)


def _read_catalogued(name: str, entry: CatalogueEntry, data_dir: str | Path | None) -> Table:
    content = fetch(entry, data_dir)
    # An entry that skips an ARFF header and names the columns reads the rest as CSV.
    is_arff = entry.format == "arff" and not (entry.skiprows and entry.columns)
    try:
        frame = _arff_frame(content, entry) if is_arff else _csv_frame(content, entry)
    except ValueError as error:
        raise InputError(f"{entry.file} does not fit its catalogue entry: {error}") from error
    for column in (*entry.drop, *entry.categorical):
        if column not in frame.columns:
            raise unknown_name(f"column of {name}", column, frame.columns)
    frame = frame.drop(columns=list(entry.drop))
    kinds = {column: _declared_kind(frame[column], entry) for column in frame.columns}
    return as_table(Table(frame, kinds, name, group=entry.group), target=entry.target)


def _csv_frame(content: bytes, entry: CatalogueEntry) -> pd.DataFrame:
    return pd.read_csv(
        io.BytesIO(content),
        sep="\t" if entry.format == "tsv" else ",",
        names=entry.columns and list(entry.columns),
        skiprows=entry.skiprows,
        na_values=entry.na_values,
        low_memory=False,
    )


def _arff_frame(content: bytes, entry: CatalogueEntry) -> pd.DataFrame:
    options = ReadOptions(missing=entry.na_values)
    frame = read_arff(content.decode("utf-8-sig"), entry.file, options).frame
    frame = frame.set_axis(list(entry.columns or frame.columns), axis="columns")
    return frame.apply(without_missing, options=options)


def _declared_kind(column: pd.Series, entry: CatalogueEntry) -> Kind:
    is_numeric = holds_numbers(column) and column.name not in entry.categorical
    return "numeric" if is_numeric else "categorical"


def _from_cells(
    grid: TextGrid, name: str, target: str | None, options: ReadOptions, notes: Notes
) -> Table:
    _check_column_names(grid.names, name, target, options)
    parser = ColumnParser(options, notes, grid.place, grid.columns)
    parsed = dict(zip(grid.names, map(parser.parse, grid.names, grid.columns), strict=True))
    first, form = grid.names[0], remember_columns(grid, parsed, options.missing)
    is_unnamed = first == "Unnamed: 0" and first not in (target, *options.kinds) and len(parsed) > 1
    if is_unnamed and _is_row_number(parsed[first].values):
        notes.add(
            "its first column has no name and only numbers the rows, so it was left out. "
            f"To keep it, give {kind_flag(first, 'identifier')}."
        )
        form = replace(form, first_row_number=int(parsed.pop(first).values.min()))
    elif is_unnamed:
        notes.add(
            "its first column has no name. If the header lacks another name, add that. If the "
            f"column labels the rows, give {kind_flag(first, 'identifier')}, or else its own kind."
        )
    frame = pd.DataFrame({column: result.values for column, result in parsed.items()}, copy=False)
    known = {
        column: result.kind for column, result in parsed.items() if result.kind and column != target
    }
    table = infer_table(frame, name=name, target=target, known=known | options.kinds)
    return replace(table, form=form)


def _is_row_number(column: pd.Series) -> bool:
    """Return whether the column numbers the rows from 0 or 1, in any order.

    Other runs of whole numbers may be years or ids.
    """
    if not is_integer_dtype(column) or column.min() not in (0, 1):
        return False
    return bool(column.max() - column.min() == len(column) - 1) and column.is_unique


def _from_frame(
    frame: pd.DataFrame, name: str, target: str | None, options: ReadOptions, notes: Notes
) -> Table:
    check_shape(frame, name)
    _check_column_names(frame.columns, name, target, options)
    adjusted = adjust_frame(frame, options, notes)
    table = infer_table(adjusted, name=name, target=target, known=options.kinds)
    return replace(table, form=remember_changes(frame, table))


def _apply_options(table: Table, target: str | None, options: ReadOptions, notes: Notes) -> Table:
    """Return a typed table under further options. Only the kinds that they name change."""
    if options == ReadOptions():
        return as_table(table, target=target)
    _check_column_names(table.kinds, table.name, target or table.target, options)
    frame = table.frame
    retypes = {*options.kinds.values()} & {"numeric", "date"}
    if retypes or options.formats or options.missing or options.merge_labels or options.date_order:
        frame = adjust_frame(frame, options, notes)
    given = {key: value for key, value in options if value != getattr(ReadOptions(), key)}
    given |= {
        key: getattr(table.reading, key) | getattr(options, key) for key in ("kinds", "formats")
    }
    stated: dict[str, Kind] = {
        name: "date" if is_date_format(pattern) else "numeric"
        for name, pattern in options.formats.items()
        if is_date_format(pattern) or not holds_numbers(table.frame[name])
    }
    kinds = {**table.kinds, **stated, **options.kinds}
    retyped = replace(
        table, frame=frame, kinds=kinds, reading=table.reading.model_copy(update=given)
    )
    retyped = replace(retyped, form=remember_changes(table.frame, retyped))
    return as_table(retyped, target=target)


def _check_column_names(
    columns: Iterable[Any], table: str, target: str | None, options: ReadOptions
) -> None:
    known = list(columns)
    for column in (*options.kinds, *options.formats, *([] if target is None else [target])):
        if column not in known:
            raise unknown_name(f"column of {table}", str(column), map(str, known))
    if target is not None and options.kinds.get(target) == "identifier":
        raise InputError(f"{target!r} cannot be both the target and an identifier.")
