"""Remember the form that a table came in, and write other rows, such as a release, in that form.

No spelling has a rule of its own. Reading keeps examples of each column's cells, which costs almost
nothing, and writing takes the style that turns their values back into their text. No real row,
title or footnote is copied from the table's file.
"""

import json
import re
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype

from synthony_eval.errors import InputError
from synthony_eval.synthesis.tables import dates
from synthony_eval.synthesis.tables.dates import DateStyle, Times
from synthony_eval.synthesis.tables.kinds import holds_numbers
from synthony_eval.synthesis.tables.number_style import NumberStyle
from synthony_eval.synthesis.tables.read.cells import (
    Cells,
    Mask,
    Positions,
    Reading,
    cells_at,
    is_gap,
)
from synthony_eval.synthesis.tables.read.columns import ParsedColumn, as_text_cells
from synthony_eval.synthesis.tables.read.number_cells import looks_numeric
from synthony_eval.synthesis.tables.table import Table, TableForm

_EXAMPLES = 100
_JSON_LITERAL = re.compile(r"true|false|-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?")


def remember_column(name: str, cells: Cells, column: ParsedColumn, reading: Reading) -> None:
    """Add to the reading's form a column's spelling of missing, and examples of its cells."""
    form, values, stated = reading.form, column.values, reading.options.missing
    if (missing := values.isna().to_numpy()).any():
        texts = map(str.strip, cells_at(cells, _spread(missing)))
        # A stray word was read as missing too, but it may tell of a person.
        gaps = [text for text in texts if is_gap(text) or text in stated or looks_numeric(text)]
        form.gaps[name] = mode(gaps or [""])
    # The numbers of a sheet or of JSON are typed, so their text is the reader's own.
    is_typed = reading.unit == "row" or (form.key_paths and name not in form.quoted)
    if (column.kind == "date" or (holds_numbers(values) and not is_typed)) and not missing.all():
        rows = _example_rows(values, missing)
        form.examples[name] = values.iloc[rows].set_axis([*map(str.strip, cells_at(cells, rows))])


def changed_examples(original: pd.DataFrame, table: Table) -> dict[Hashable, pd.Series]:
    """Return examples of the typed columns that were read as text."""
    examples: dict[Hashable, pd.Series] = {}
    for name in table.columns("numeric", "date"):
        before, after = original[name], table.frame[name]
        is_kept = dates.holds_dates(before) or (holds_numbers(before) and holds_numbers(after))
        if not is_kept and not (missing := after.isna().to_numpy()).all():
            rows = _example_rows(after, missing)
            texts = as_text_cells(before.iloc[rows]).to_pylist()
            examples[name] = after.iloc[rows].set_axis([*map(str.strip, texts)])
    return examples


def _example_rows(values: pd.Series, missing: Mask) -> Positions:
    """Return rows from all over the column, and its extremes, which show its sign and grouping."""
    extremes = [values.argmin(), values.argmax()] if holds_numbers(values) else []
    return np.array([*_spread(~missing), *extremes])


def _spread(chosen: Mask) -> Positions:
    rows = np.flatnonzero(chosen)
    return rows[:: len(rows) // _EXAMPLES + 1]


def file_content(frame: pd.DataFrame, table: Table, suffix: str = ".csv") -> bytes:
    """Return the rows of `frame` as a file that is written like the table's own.

    Args:
        frame: Rows with the table's columns, held as `table.frame` holds them.
        table: The table, as `load_table` returned it.
        suffix: `.csv` for delimited text, or `table.form.suffix` for the table's own type of file.

    Raises:
        InputError: If the table's encoding cannot hold one of the characters.
    """
    frame = frame.reset_index(drop=True)
    if suffix == ".parquet":
        # Each column keeps its type, but what was read from text is text again.
        for name in table.form.examples.keys() & set(frame.columns):
            if (styled := _restyled(frame[name], name, table)) is not None:
                frame[name] = styled
        return frame.to_parquet(index=False)
    cells = {name: _as_text(column, name, table) for name, column in frame.items()}
    is_json = suffix in (".json", ".jsonl")
    text = _json(cells, table.form, suffix) if is_json else _delimited(cells, table)
    try:
        return text.encode(table.form.encoding)
    except UnicodeEncodeError as error:
        raise InputError(
            f"{table.name} is in {table.form.encoding}, which cannot hold "
            f"{text[error.start : error.end]!r}. Save the table as UTF-8."
        ) from None


def number_style(table: Table, name: Hashable) -> NumberStyle | None:
    """Return the style that the user stated for a column of numbers, or else that its file has."""
    mark, examples = table.reading.decimal, table.form.examples.get(name)
    if stated := table.reading.number_example(name):
        return NumberStyle.stated(stated, mark)
    if examples is None or not holds_numbers(examples):
        return None
    return NumberStyle.of(examples.index.tolist(), examples.tolist(), mark or ".")


def date_format(table: Table, name: Hashable) -> str | None:
    """Return the format that the user stated for a date column, or else that its file has."""
    stated, examples = table.reading.date_format(name), table.form.examples.get(name)
    if stated or examples is None:
        return stated
    return dates.format_that_gives(pd.Series(examples.index), _times(examples, table.frame[name]))


def _restyled(column: pd.Series, name: Any, table: Table) -> pd.Series | None:
    """Return the column as its file's text, or None if it needs no style."""
    has_dates = table.kinds.get(name) == "date" and column.notna().any()
    if has_dates and (text := _restyled_dates(column, name, table)) is not None:
        return text
    if holds_numbers(column) and (style := number_style(table, name)):
        return _styled_numbers(column, style)
    return None


def _restyled_dates(column: pd.Series, name: Hashable, table: Table) -> pd.Series | None:
    """Return the dates as their file has them, or None if the table holds them so already."""
    real, examples = table.frame[name], table.form.examples.get(name, pd.Series())
    texts, stated = pd.Series(examples.index), table.reading.date_format(name)
    if not stated and (holds_numbers(real) or texts.tolist() == examples.tolist()):
        return None
    times = _times(column, real)
    if stated:
        has_zones = "%z" in stated.lower() and len(texts) and dates.reads_all(texts, stated)
        style = DateStyle.of_text(texts, stated) if has_zones else DateStyle.of(real)
        written = DateStyle(object, style.zone or UTC, written_as=stated)
        return written.write(style.read(pd.Series(times)))
    if pattern := date_format(table, name):
        style = DateStyle.of_text(texts, pattern)
        return style.write(style.read(pd.Series(times)))
    serials = pd.to_numeric(texts, errors="coerce").to_numpy(np.float64)
    if (numbers := dates.serial_numbers(times, like=serials)) is None:
        return None
    return _styled_numbers(pd.Series(numbers), NumberStyle.of(texts.tolist(), serials.tolist()))


def _times(column: pd.Series, real: pd.Series) -> Times:
    return dates.to_times(column, dates.text_format(real))


def _styled_numbers(column: pd.Series, style: NumberStyle) -> pd.Series:
    codes, values = pd.factorize(column)
    texts = [style.write(value) if np.isfinite(value) else str(value) for value in values.tolist()]
    return pd.Series(np.array([*texts, None], dtype=object)[codes], dtype=object)


def _as_text(column: pd.Series, name: Hashable, table: Table) -> pd.Series:
    """Return the column as text, with None for what is missing."""
    text = _restyled(column, name, table)
    if text is None:
        if name in table.frame and _is_integers_with_gaps(table.frame[name]):
            # A synthesizer with a domain of its own may draw fractions there.
            with suppress(TypeError, ValueError):
                column = column.astype("Int64")
        text = column.astype(str)
    return text.astype(object).where(column.notna(), None)


def _is_integers_with_gaps(column: pd.Series) -> bool:
    """Return whether the column holds floats only because of its gaps, so that 3.0 means 3."""
    if not is_float_dtype(column) or not column.hasnans:
        return False
    present = column.dropna().astype(float)
    return bool(((present % 1 == 0) & (present.abs() < 2**53)).all())


def _delimited(cells: Mapping[Hashable, pd.Series], table: Table) -> str:
    form = table.form
    separator = form.separator.strip(" ") or " "
    needs_quotes = re.compile(f'[{re.escape(separator)}"\r\n]')

    def quote(text: str, always: bool) -> str:
        return '"' + text.replace('"', '""') + '"' if always or needs_quotes.search(text) else text

    def column_text(name: Hashable, texts: Iterable[str | None]) -> list[str]:
        gap, always = quote(form.gaps.get(name, ""), False), name in form.quoted
        return [gap if text is None else quote(text, always) for text in texts]

    # JSON's quotation marks say what is text, which a CSV file has no need of.
    if form.key_paths:
        form = TableForm(encoding=form.encoding, gaps=form.gaps)
    # Repeated and empty names tell columns apart only by their places, which a lost column shifts.
    is_whole = all(name in form.headers for name in cells) and len(cells) == table.frame.shape[1]
    headers = [form.headers[name] if is_whole else (str(name),) for name in cells]
    columns = [column_text(name, texts) for name, texts in cells.items()]
    if form.first_row_number is not None:
        numbers = range(form.first_row_number, form.first_row_number + len(columns[0]))
        headers.insert(0, ("",) * len(headers[0]))
        columns.insert(0, column_text("Unnamed: 0", map(str, numbers)))
    lines = [f"sep={separator}"] if form.declares_separator else []
    # A title or a row of units becomes an empty line, so that lines keep their numbers.
    if form.header_line:
        lines += [""] * (form.header_line - 1 - len(lines))
        for names in zip(*headers, strict=True):
            lines.append(form.separator.join(quote(name, form.quotes_header) for name in names))
    lines += [""] * (form.data_line - 1 - len(lines))
    # Readers take a row of empty cells for a blank line.
    filled_row = [_unused_gap(table.frame)] * len(columns)
    lines += (
        form.separator.join(row if any(row) else filled_row) for row in zip(*columns, strict=True)
    )
    return form.line_end.join([*lines, ""])


def _unused_gap(real: pd.DataFrame) -> str:
    """Return a spelling of missing that is not also a label, as NA is among countries."""
    texts = real.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"])
    return next((gap for gap in ("NA", "NULL") if not texts.isin([gap]).any(axis=None)), "#N/A")


def _json(cells: Mapping[Hashable, pd.Series], form: TableForm, suffix: str) -> str:
    def record(row: Iterable[str | None]) -> str:
        values: dict[str, Any] = {}
        for name, text in zip(cells, row, strict=True):
            *outer_keys, key = form.key_paths.get(name, (str(name),))
            inner = values
            for outer_key in outer_keys:
                inner[outer_key] = inner.get(outer_key) or {}
                inner = inner[outer_key]
            is_literal = text and name not in form.quoted and _JSON_LITERAL.fullmatch(text)
            inner.setdefault(key, json.loads(text or "") if is_literal else text)
        return json.dumps(values, ensure_ascii=False)

    records = map(record, zip(*cells.values(), strict=True))
    text = "\n".join(records) if suffix == ".jsonl" else "[\n" + ",\n".join(records) + "\n]"
    return f"{text}\n".replace("\n", form.line_end)
