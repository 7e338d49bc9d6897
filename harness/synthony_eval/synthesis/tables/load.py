"""Load a table from a catalogue name, a file or a DataFrame, and type its columns."""

import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import is_integer_dtype

from synthony_eval.errors import InputError, check_known
from synthony_eval.files.documents import validate
from synthony_eval.synthesis.tables.catalogue import CatalogueEntry, fetch, read_catalogue
from synthony_eval.synthesis.tables.file_form import changed_examples, remember_column
from synthony_eval.synthesis.tables.kinds import (
    as_table,
    check_shape,
    holds_numbers,
    repeated_identifiers,
)
from synthony_eval.synthesis.tables.profiles import Kind
from synthony_eval.synthesis.tables.read.arff import read_arff
from synthony_eval.synthesis.tables.read.cells import Reading, TextGrid, kind_flag
from synthony_eval.synthesis.tables.read.columns import adjust_frame, parse_column, without_missing
from synthony_eval.synthesis.tables.read.formats import open_file
from synthony_eval.synthesis.tables.read.options import ReadOptions
from synthony_eval.synthesis.tables.table import Table

Source = str | Path | pd.DataFrame | Table


def load_table(
    source: Source,
    *,
    target: str | None = None,
    identifiers: str | Iterable[str] = (),
    data_dir: str | Path | None = None,
    kinds: Mapping[str, Kind] | None = None,
    **options: Any,
) -> Table:
    """Return the typed table for a catalogue name, a file's path or a DataFrame.

    What a file leaves open is settled by `kinds` and the keywords after it. Whatever the reader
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
        max_size: The largest file to read, in megabytes once unpacked. Default: 2,000.
        max_columns: The most columns to read. Default: 10,000.

    Raises:
        InputError: If the table cannot be found or could be misread. The message names the place
            and the option that settles it.
    """
    identifiers = [identifiers] if isinstance(identifiers, str) else identifiers
    options = {name: value for name, value in options.items() if value is not None}
    options["kinds"] = dict(kinds or {}) | dict.fromkeys(identifiers, "identifier")
    given = validate(options, ReadOptions, "The options for reading")
    if isinstance(source, str) and (entry := _catalogue_entry(source)):
        source = _read_catalogued(source, entry, data_dir)
    if isinstance(source, Table):
        reading = Reading(source.name, given)
        table = source if given == ReadOptions() else _retyped(source, target, reading)
        reading.warn()
        return as_table(table, target=target)
    if isinstance(source, pd.DataFrame):
        reading, name = Reading("table", given), "table"
        opened: TextGrid | pd.DataFrame = source
    else:
        path = Path(source).expanduser()
        reading, name = Reading(str(path), given), Path(re.sub(r"(?i)\.gz$", "", path.name)).stem
        opened = open_file(path, reading)
    if isinstance(opened, TextGrid):
        table = _from_cells(opened, name, target, reading)
    else:
        check_shape(opened, name)
        _check_column_names(opened.columns, name, target, reading.options)
        table = as_table(adjust_frame(opened, reading), name=name, target=target, known=given.kinds)
        reading.form.examples = changed_examples(opened, table)
    _note_uncertain_kinds(table, reading)
    reading.warn()
    return replace(table, reading=reading.options, form=reading.form)


def _note_uncertain_kinds(table: Table, reading: Reading) -> None:
    for name in repeated_identifiers(table):
        if name not in reading.options.kinds:
            text = "it was taken for an identifier by its name, though its values repeat. To model"
            reading.note(f"{text} it, give {kind_flag(name, 'categorical')}.", name, topic="ids")
    for name in table.columns("date"):
        if holds_numbers(column := table.frame[name]) and name not in reading.options.kinds:
            text = f"numbers such as {column.min():.0f} were read as dates. If they are not,"
            reading.note(f"{text} give {kind_flag(name, 'numeric')}.", name, topic="compact dates")


def _catalogue_entry(source: str) -> CatalogueEntry | None:
    """Return the entry that `source` names, or None if it is a file's path."""
    path = Path(source).expanduser()
    # Reading the catalogue takes longer than reading most files.
    if path.suffix and path.is_file():
        return None
    catalogue = read_catalogue()
    if source == path.stem and not path.exists():
        check_known("table", catalogue, source)
    return catalogue.get(source)


def _read_catalogued(name: str, entry: CatalogueEntry, data_dir: str | Path | None) -> Table:
    try:
        frame = _catalogued_frame(fetch(entry, data_dir), entry)
    except ValueError as error:
        raise InputError(f"{entry.file} does not fit its catalogue entry: {error}") from error
    check_known(f"column of {name}", frame.columns, *entry.drop, *entry.categorical)
    frame = frame.drop(columns=list(entry.drop))
    kinds: dict[str, Kind] = dict.fromkeys(frame.columns, "categorical")
    for column in frame.columns:
        if holds_numbers(frame[column]) and column not in entry.categorical:
            kinds[column] = "numeric"
    return as_table(Table(frame, kinds, name, group=entry.group), target=entry.target)


def _catalogued_frame(content: bytes, entry: CatalogueEntry) -> pd.DataFrame:
    # An entry that skips an ARFF header and names the columns reads the rest as CSV.
    if entry.format == "arff" and not (entry.skiprows and entry.columns):
        options = ReadOptions(missing=entry.na_values)
        frame = read_arff(content.decode("utf-8-sig"), Reading(entry.file, options))
        frame = frame.set_axis(list(entry.columns or frame.columns), axis="columns")
        return frame.apply(without_missing, options=options)
    return pd.read_csv(
        io.BytesIO(content),
        sep="\t" if entry.format == "tsv" else ",",
        names=entry.columns and list(entry.columns),
        skiprows=entry.skiprows,
        na_values=entry.na_values,
        low_memory=False,
    )


def _from_cells(grid: TextGrid, name: str, target: str | None, reading: Reading) -> Table:
    _check_column_names(grid.names, name, target, reading.options)
    values, kinds, stated = {}, {}, reading.options.kinds
    for column, cells in zip(grid.names, grid.columns, strict=True):
        parsed = parse_column(column, cells, reading)
        remember_column(column, cells, parsed, reading)
        values[column] = parsed.values
        if parsed.kind and column != target:
            kinds[column] = parsed.kind
    first = grid.names[0]
    if first == "Unnamed: 0" and first not in (target, *stated) and len(values) > 1:
        flag = kind_flag(first, "identifier")
        if _is_row_number(values[first]):
            reading.form.first_row_number = int(values.pop(first).min())
            text = f" and only numbers the rows, so it was left out. To keep it, give {flag}."
        else:
            text = ". If the header lacks another name, add that. If the column labels the rows, "
            text += f"give {flag}, or else its own kind."
        reading.note(f"its first column has no name{text}")
    frame = pd.DataFrame(values, copy=False)
    return as_table(frame, name=name, target=target, known=kinds | stated)


def _is_row_number(column: pd.Series) -> bool:
    """Return whether the column numbers the rows from 0 or 1, in any order.

    Other runs of whole numbers may be years or ids.
    """
    if not is_integer_dtype(column) or column.min() not in (0, 1):
        return False
    return bool(column.max() - column.min() == len(column) - 1) and column.is_unique


def _retyped(table: Table, target: str | None, reading: Reading) -> Table:
    """Return a typed table under further options. Only the kinds that they name change."""
    options, earlier, frame = reading.options, table.reading, table.frame
    _check_column_names(table.kinds, table.name, target or table.target, options)
    retypes = {*options.kinds.values()} & {"numeric", "date"}
    if retypes or options.formats or options.missing or options.merge_labels or options.date_order:
        frame = adjust_frame(frame, reading)
    kinds = dict(table.kinds)
    for name in options.formats:
        if options.date_format(name) or not holds_numbers(table.frame[name]):
            kinds[name] = "date" if options.date_format(name) else "numeric"
    given = options.model_dump(exclude_defaults=True)
    given |= {"kinds": earlier.kinds | options.kinds, "formats": earlier.formats | options.formats}
    retyped = replace(table, frame=frame, kinds=kinds | options.kinds)
    form = replace(
        table.form, examples=changed_examples(table.frame, retyped) | table.form.examples
    )
    return replace(retyped, reading=earlier.model_copy(update=given), form=form)


def _check_column_names(
    columns: Iterable[Any], table: str, target: str | None, options: ReadOptions
) -> None:
    targets = [] if target is None else [target]
    check_known(f"column of {table}", list(columns), *options.kinds, *options.formats, *targets)
    if target is not None and options.kinds.get(target) == "identifier":
        raise InputError(f"{target!r} cannot be both the target and an identifier.")
