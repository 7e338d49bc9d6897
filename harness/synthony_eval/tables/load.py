"""From whatever names a table to a typed table."""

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
from synthony_eval.tables.catalogue import CatalogueEntry, fetch, read_catalogue
from synthony_eval.tables.kinds import (
    as_table,
    check_shape,
    holds_numbers,
    infer_table,
    repeated_identifiers,
)
from synthony_eval.tables.profiles import Kind
from synthony_eval.tables.read.formats import open_file
from synthony_eval.tables.read.frames import adjust_frame
from synthony_eval.tables.read.options import (
    MAX_COLUMNS,
    MAX_SIZE,
    DateOrder,
    Mark,
    Notes,
    ReadOptions,
)
from synthony_eval.tables.read.text_grid import TextGrid, kind_flag
from synthony_eval.tables.read.values import Parser
from synthony_eval.tables.table import Table

Source = str | Path | pd.DataFrame | Table

# Before 3.1, pandas' default parser can miss a number's last digit, which would change the oracle.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS: dict[str, Any] = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}


def load_table(
    source: Source,
    *,
    target: str | None = None,
    identifiers: str | Iterable[str] = (),
    data_dir: str | Path | None = None,
    kinds: Mapping[str, Kind] | None = None,
    separator: str | None = None,
    decimal: Mark | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    header: bool = True,
    header_row: int | None = None,
    missing: str | Iterable[str | float] = (),
    not_missing: str | Iterable[str] = (),
    date_order: DateOrder | None = None,
    merge_labels: bool = False,
    max_size: float = MAX_SIZE,
    max_columns: int = MAX_COLUMNS,
) -> Table:
    """The table for a name in the catalogue, a file's path or a DataFrame.

    A catalogued table is read from `data_dir` or downloaded, and is typed by its entry alone, so
    that better inference never changes the oracle. `target` replaces the entry's target.
    `identifiers` are columns to treat as such, beside those that are recognised.

    `kinds` and the options after it are the flags for reading files, and settle what a file leaves
    open. What is decided without them is told in a `ReadingWarning`.
    """
    named = [identifiers] if isinstance(identifiers, str) else identifiers
    options = {
        "kinds": dict(kinds or {}) | dict.fromkeys(named, "identifier"),
        "separator": separator,
        "decimal": decimal,
        "encoding": encoding,
        "sheet": sheet,
        "header": header,
        "header_row": header_row,
        "missing": missing,
        "not_missing": not_missing,
        "date_order": date_order,
        "merge_labels": merge_labels,
        "max_size": max_size,
        "max_columns": max_columns,
    }
    reading = validate(options, ReadOptions, "The options for reading")
    if isinstance(source, str) and (entry := _entry(source)):
        source = _read_catalogued(source, entry, data_dir)
    if isinstance(source, Table):
        notes = Notes(source.name)
        table = _reread(source, target, reading, notes)
        notes.warn()
        return table
    if isinstance(source, pd.DataFrame):
        notes = Notes("table")
        table = _from_frame(source.reset_index(drop=True), "table", target, reading, notes)
    else:
        path = Path(source).expanduser()
        notes = Notes(str(path))
        opened = open_file(path, reading, notes)
        name = Path(re.sub(r"(?i)\.gz$", "", path.name)).stem
        if isinstance(opened, TextGrid):
            table = _from_cells(opened, name, target, reading, notes)
        else:
            table = _from_frame(opened, name, target, reading, notes)
    for column in repeated_identifiers(table):
        if column not in reading.kinds:
            text = "it was taken for an identifier by its name, though its values repeat. To model "
            notes.tell_of(column, "ids", f"{text}it, give {kind_flag(column, 'categorical')}.")
    notes.warn()
    return replace(table, reading=reading)


def _entry(source: str) -> CatalogueEntry | None:
    path = Path(source).expanduser()
    # Reading the catalogue takes longer than reading most files.
    if path.suffix and path.is_file():
        return None
    catalogue = read_catalogue()
    if source not in catalogue and source == path.stem and not path.exists():
        raise unknown_name("table", source, catalogue)
    return catalogue.get(source)


def _from_cells(
    grid: TextGrid, name: str, target: str | None, reading: ReadOptions, notes: Notes
) -> Table:
    _check_named(grid.names, name, target, reading)
    parser = Parser(reading, notes, grid.place, grid.columns)
    parsed = dict(zip(grid.names, map(parser.parse, grid.names, grid.columns), strict=True))
    first = grid.names[0]
    is_open = first == "Unnamed: 0" and first not in (target, *reading.kinds) and len(parsed) > 1
    if is_open and _numbers_rows(parsed[first].values):
        notes.tell(
            "its first column has no name and only numbers the rows, so it was left out. "
            f"To keep it, give {kind_flag(first, 'identifier')}."
        )
        del parsed[first]
    elif is_open:
        notes.tell(
            "its first column has no name. If the header lacks another name, add that. If the "
            f"column labels the rows, give {kind_flag(first, 'identifier')}, or else its own kind."
        )
    frame = pd.DataFrame({column: one.values for column, one in parsed.items()}, copy=False)
    known = {column: one.kind for column, one in parsed.items() if one.kind and column != target}
    return infer_table(frame, name=name, target=target, known=known | reading.kinds)


def _numbers_rows(column: pd.Series) -> bool:
    """In any order, from 0 or 1. Other whole numbers may be years or ids."""
    if not is_integer_dtype(column) or column.min() not in (0, 1):
        return False
    return bool(column.max() - column.min() == len(column) - 1) and column.is_unique


def _from_frame(
    frame: pd.DataFrame, name: str, target: str | None, reading: ReadOptions, notes: Notes
) -> Table:
    check_shape(frame, name)
    _check_named(frame.columns, name, target, reading)
    frame = adjust_frame(frame, reading, notes)
    return infer_table(frame, name=name, target=target, known=reading.kinds)


def _reread(table: Table, target: str | None, reading: ReadOptions, notes: Notes) -> Table:
    """A typed table keeps its kinds, except those that `reading` names."""
    if reading == ReadOptions():
        return as_table(table, target=target)
    _check_named(table.kinds, table.name, target or table.target, reading)
    frame = table.frame
    retypes = {*reading.kinds.values()} & {"numeric", "date"}
    if retypes or reading.missing or reading.merge_labels or reading.date_order:
        frame = adjust_frame(frame, reading, notes)
    given = {key: value for key, value in reading if value != getattr(ReadOptions(), key)}
    both = table.reading.model_copy(update=given | {"kinds": table.reading.kinds | reading.kinds})
    retyped = replace(table, frame=frame, kinds={**table.kinds, **reading.kinds}, reading=both)
    return as_table(retyped, target=target)


def _check_named(
    columns: Iterable[Any], table: str, target: str | None, reading: ReadOptions
) -> None:
    known = list(columns)
    for column in (*reading.kinds, *([] if target is None else [target])):
        if column not in known:
            raise unknown_name(f"column of {table}", str(column), map(str, known))
    if target is not None and reading.kinds.get(target) == "identifier":
        raise InputError(f"{target!r} cannot be both the target and an identifier.")


def _read_catalogued(name: str, entry: CatalogueEntry, data_dir: str | Path | None) -> Table:
    content = fetch(entry, data_dir)
    try:
        frame = pd.read_csv(
            io.BytesIO(content),
            sep="\t" if entry.format == "tsv" else ",",
            names=entry.columns and list(entry.columns),
            skiprows=entry.skiprows,
            na_values=entry.na_values,
            low_memory=False,
            **_EXACT_FLOATS,
        )
    except ValueError as error:
        raise InputError(f"{entry.file} does not fit its catalogue entry: {error}") from error
    for column in (*entry.drop, *entry.categorical):
        if column not in frame.columns:
            raise unknown_name(f"column of {name}", column, frame.columns)
    frame = frame.drop(columns=list(entry.drop))
    kinds = {column: _declared_kind(frame[column], entry) for column in frame.columns}
    return as_table(Table(frame, kinds, name, group=entry.group), target=entry.target)


def _declared_kind(column: pd.Series, entry: CatalogueEntry) -> Kind:
    is_numeric = holds_numbers(column) and column.name not in entry.categorical
    return "numeric" if is_numeric else "categorical"
