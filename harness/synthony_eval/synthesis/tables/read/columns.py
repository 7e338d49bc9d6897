"""Turn a column's text into numbers, dates or labels, and apply the options to typed columns.

A stray cell never changes a column's kind. A word among numbers or dates is read as missing, with
a note. A cell such as `<5` or `6O` holds a value that would be lost, so it is refused.

A column that has a type, as in a DataFrame or a Parquet file, is taken as it is, except where an
option says otherwise or a date would be misread.
"""

import re
import unicodedata
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype

from synthony_eval.errors import InputError
from synthony_eval.synthesis.tables import dates
from synthony_eval.synthesis.tables.kinds import holds_numbers, label_kind, normalize_frame
from synthony_eval.synthesis.tables.profiles import Kind
from synthony_eval.synthesis.tables.read import date_cells, number_cells
from synthony_eval.synthesis.tables.read.cells import (
    MEASUREMENT_LEVELS,
    SPREADSHEET_ERRORS,
    Cells,
    Reading,
    T,
    TextColumn,
    quoted,
)
from synthony_eval.synthesis.tables.read.options import ReadOptions, listed

_SAMPLE_ROWS = 20_000
_AMOUNTS_SEEN = 100
_CELLS_LISTED = 10
_PLACEHOLDERS = (-99, -999, -9999, -99999)
_TOTALS = ("Total", "TOTAL", "Subtotal", "SUBTOTAL", "Sub-total", "Grand Total", "Grand total")
_WITH_UNIT = re.compile(r"([A-Z]{1,2}\$\s?|[A-Z]{3}\s)?-?\d[\d.,\s]*?(\s?[^\d\s.,][^\d\s]{0,5})?")
_TEXT_TYPES = ("string", "mixed", "mixed-integer")


class ParsedColumn(NamedTuple):
    values: pd.Series
    kind: Kind | None
    """None for numbers, whose kind depends on their values and on the target."""


def parse_column(name: Hashable, cells: Cells, reading: Reading) -> ParsedColumn:
    """Return the column as the kind that the options give it, or else as its text suggests."""
    options, kind = reading.options, reading.options.kinds.get(name)
    if kind in (None, "numeric") and name not in options.formats:
        plain = number_cells.read_plain_numbers(cells, options)
        if plain is not None and (kind or not number_cells.may_hold_codes(cells, plain)):
            numbers = pd.Series(plain, copy=not plain.flags.writeable)
            return _as_numbers(name, numbers, kind, reading)
    column = TextColumn.of(name, cells, reading)
    present = column.present()
    figures = present if kind == "categorical" else present.figures()
    if parsed := past_stray_words(figures, lambda texts: _parse_figures(texts, kind)):
        if len(figures) < len(present):
            _note_gaps(present, figures, kind)
        return parsed
    if kind in ("numeric", "date"):
        return ParsedColumn(pd.Series(np.full(len(cells), np.nan)), kind)
    if kind is None:
        date_cells.refuse_unread_dates(figures)
    return _as_labels(_with_code_na(column, present), kind)


def past_stray_words(figures: TextColumn, read: Callable[[TextColumn], T]) -> T:
    """Return `read(figures)`. If a few words make it refuse them, those become missing."""
    try:
        return read(figures)
    except InputError:
        words = ~figures.matching(r"(?s).*\p{Nd}.*|[+-]?(?i:inf|infinity)")
        if not figures.are_strays(words):
            raise
    if (result := read(figures.without(words))) is not None:
        rows = figures.rows_with(words)
        cells = [f"{figures.at(at)} in {figures.reading.place(at)}" for at in rows[:_CELLS_LISTED]]
        figures.note(
            f"words in {figures.name}",
            f"its words were read as missing: {listed(cells, _CELLS_LISTED, len(rows))}. If the "
            f"column holds labels, give {figures.flag('categorical')}.",
        )
    return result


def _parse_figures(column: TextColumn, kind: Kind | None) -> ParsedColumn | None:
    """Return the column as numbers or dates, or None if it holds labels."""
    if not len(column):
        return None
    if kind in ("categorical", "identifier"):
        if not column.matching(r"-?(0|[1-9]\d{0,14})").all():
            return None
        return ParsedColumn(column.by_row(pc.cast(column.texts, "int64").to_numpy()), kind)
    stated = column.reading.options.stated_kind(column.name)
    if not stated and number_cells.holds_codes(column):
        return None
    numbers = None if stated == "date" else number_cells.read_numbers(column, required=bool(stated))
    if numbers is not None:
        return _as_numbers(column.name, column.by_row(numbers), kind, column.reading)
    days = date_cells.read_dates(column, required=bool(stated))
    return None if days is None else ParsedColumn(column.by_row(days), "date")


def _note_gaps(present: TextColumn, figures: TextColumn, kind: Kind | None) -> None:
    if (odd := present.among(SPREADSHEET_ERRORS)).any():
        present.note("errors", f"the spreadsheet error {present.first(odd)} was read as missing.")
    # Among a few small counts, as of children, None is more likely an answer.
    is_count = len(figures) <= MEASUREMENT_LEVELS and figures.matching(r"[1-9]\d?").all()
    if kind is None and is_count and (none := present.matching("(?i:none)")).any():
        remedy = f"If it is an answer, give {present.flag('categorical')}."
        present.note("none", f"{present.first(none)} was read as missing. {remedy}")


def _as_numbers(name: Any, numbers: pd.Series, kind: Kind | None, reading: Reading) -> ParsedColumn:
    numbers = without_missing(numbers, reading.options)
    if kind is None and len(values := numbers.to_numpy()):
        date_cells.note_serial_dates(name, values, reading)
        low = np.fmin.reduce(values)
        if low in _PLACEHOLDERS and not ((values < 0) & (values > low)).any():
            text = f"{low:g} is its only negative number. If that stands for no value, give "
            reading.note(f"{text}--missing={low:g}.", name, topic="placeholder")
    return ParsedColumn(numbers, kind)


def _with_code_na(column: TextColumn, labels: TextColumn) -> TextColumn:
    """Keep NA among codes, such as countries', if the column spells missing in another way."""
    options = column.reading.options
    is_open = "NA" not in (*options.missing, *options.not_missing) and 0 < len(labels) < len(column)
    if not (is_open and column.among(["NA"]).any() and labels.matching("[A-Z]{2,5}").mean() > 0.5):
        return labels
    if len(column) == len(labels) + 1:
        column.note("NA", "'NA' was read as missing. If it is a code, give --not-missing NA.")
        return labels
    text = "'NA' was read as a code, since other cells are empty. If not, give --missing NA."
    column.note("NA kept", text)
    return column.present("NA")


def _as_labels(labels: TextColumn, stated: Kind | None) -> ParsedColumn:
    labels = _merge_spellings(labels)
    kind = stated or label_kind(labels.name, len(labels), int(labels.counts.sum()))
    if not stated and len(labels) > MEASUREMENT_LEVELS:
        _note_units(labels)
    if not (stated or labels.reading.options.keep_footer) and (sums := labels.among(_TOTALS)).any():
        text = f"rows with {labels.first(sums)} were read as data. Remove any that sum up others."
        labels.note("sums", text)
    if kind == "categorical":
        _note_variants(labels)
    return ParsedColumn(labels.by_row(), kind)


def _note_units(labels: TextColumn) -> None:
    """Note amounts such as 12 kg or CHF 5, which would be taken for labels or identifiers."""
    texts = labels.texts[:_AMOUNTS_SEEN].to_pylist()
    amounts = map(_WITH_UNIT.fullmatch, texts)
    unit, *others = {"".join(amount.groups("")).strip() if amount else "" for amount in amounts}
    if unit and not others:
        labels.note(
            "units",
            f"it was read as text, since its numbers come with {unit!r}. If they are quantities, "
            f"give --format with an example, such as {quoted(f'{labels.name}={texts[0]}')}. "
            f"Otherwise give {labels.flag('categorical')}.",
        )


def label_key(label: str, loose: bool) -> str:
    """Return a key shared by labels that differ only in padding, line ends or Unicode form.

    A `loose` key also ignores case, spacing and a final full stop.
    """
    key = "\n".join(unicodedata.normalize("NFKC", label).strip().splitlines())
    return " ".join(key.casefold().split()).removesuffix(".") if loose else key


def _merge_spellings(labels: TextColumn) -> TextColumn:
    """Replace the spellings of each label with the commonest of them."""
    are_booleans = len(labels) <= 6 and bool(labels.matching("(?i:true|false)").all())
    loose = labels.reading.options.merge_labels or are_booleans
    if not loose and pc.all(pc.string_is_ascii(labels.texts), min_count=0).as_py():
        return labels
    texts = labels.texts.to_pylist()
    keys = [label_key(text, loose) for text in texts]
    commonest = {keys[at]: texts[at] for at in np.argsort(-labels.counts, kind="stable")[::-1]}
    return labels.respelt(pa.array([commonest[key] for key in keys], pa.string()))


def _note_variants(labels: TextColumn) -> None:
    """Note labels that may be the same. Merging needs a flag, since a and A can be codes."""
    seen: dict[str, str] = {}
    for label in labels.texts[:_SAMPLE_ROWS].to_pylist():
        if (first := seen.setdefault(label_key(label, loose=True), label)) != label:
            text = f"{quoted(first)} and {quoted(label)} were kept as different labels."
            labels.note("variants", f"{text} If they mean the same, give --merge-labels.")
            return


def without_missing(column: pd.Series, options: ReadOptions) -> pd.Series:
    """Mask what was given to `--missing`. Numbers go by value, so that -999 also masks -999.0."""
    if options.missing and not holds_numbers(column):
        return column.mask(column.astype(str).str.strip().isin(options.missing))
    for text in options.missing:
        with suppress(ValueError):
            column = column.mask((column == float(text)).fillna(False))
    return column


def as_text_cells(column: pd.Series) -> Cells:
    """Return a typed column as text, with null for what is missing."""
    codes, values = pd.factorize(column)
    texts = pa.array(map(number_cells.cell_text, values), pa.string())
    return pa.chunked_array([texts.take(pa.array(codes, mask=codes < 0))])


def adjust_frame(frame: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Return a shallow copy of the frame under the options. Its column names must be distinct."""
    adjusted = normalize_frame(frame)
    for name, column in list(adjusted.items()):
        if (new := _adjust(name, without_missing(column, reading.options), reading)) is not column:
            adjusted[name] = new
    return adjusted


def _adjust(name: Hashable, typed: pd.Series, reading: Reading) -> pd.Series:
    options, kind = reading.options, reading.options.stated_kind(name)
    if dates.holds_dates(typed) and options.kinds.get(name) != "numeric":
        return typed
    # Whether 20210518 is a date or a number, it can stay as it is. The first rows fail quickly.
    compact = (dates.text_format(part) == dates.COMPACT for part in (typed.head(100), typed))
    if kind in (None, "date") and name not in options.formats and all(compact):
        return typed
    if kind == "date" or (kind == "numeric" and not holds_numbers(typed)):
        return parse_column(name, as_text_cells(typed).fill_null(""), reading).values
    is_coded = isinstance(typed.dtype, pd.CategoricalDtype)
    value_type = infer_dtype(typed.cat.categories if is_coded else typed)
    if kind == "identifier" or value_type not in _TEXT_TYPES:
        return typed
    try:
        column = TextColumn.of(name, as_text_cells(typed), reading)
    except (TypeError, UnicodeError):
        return typed  # Such as lists, which are refused when the column is given its kind.
    if kind is None and dates.is_date(typed):
        days = date_cells.read_dates(column, required=True)
        return typed if days is None or days.equals(column.series) else column.by_row(days)
    if kind is None and not is_coded:
        _note_text_that_may_be_figures(column.present().figures())
    if options.merge_labels and len(merged := _merge_spellings(column)) < len(column):
        return merged.by_row()
    _note_variants(column)
    return typed


def _note_text_that_may_be_figures(column: TextColumn) -> None:
    """Note numbers or dates that pandas holds as text, as it does if one word is among them."""
    numbers = sum(map(number_cells.looks_numeric, column.sample))
    if len(column) > MEASUREMENT_LEVELS and 2 * numbers > len(column.sample):
        odd = ~np.array([number_cells.looks_numeric(text) for text in column.texts.to_pylist()])
        cause = f"has {column.first(odd)} among its numbers" if odd.any() else "is typed so"
        if odd.any() or not column.matching(r"0\d+").any():
            remedy = f"If it holds quantities, give {column.flag('numeric')}."
            column.note("text", f"it was read as text, since it {cause}. {remedy}")
        return
    try:
        # A copy of the reading, whose notes are dropped.
        days = date_cells.read_dates(replace(column, reading=replace(column.reading)))
    except InputError:
        days = column.series
    if days is None:
        date_cells.refuse_unread_dates(column)
    else:
        text = "it was read as text, since not all its cells are dates of one form."
        column.note("dates", f"{text} If it holds dates, give {column.flag('date')}.")
