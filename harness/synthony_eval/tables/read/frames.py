"""Columns that come with types: a DataFrame's, or a Parquet or ARFF file's.

They are taken as they are, except where an option says otherwise or a date would be misread.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from synthony_eval.errors import InputError
from synthony_eval.tables.dates import holds_dates, is_date, within_reach
from synthony_eval.tables.kinds import holds_numbers, plain
from synthony_eval.tables.read.numbers import looks_numeric, spell
from synthony_eval.tables.read.options import Notes, ReadOptions
from synthony_eval.tables.read.text_grid import MEASUREMENT_LEVELS, Cells, Spellings, kind_flag
from synthony_eval.tables.read.values import (
    Parser,
    point_out_variants,
    unified,
    without_missing_numbers,
)

_TEXT = ("string", "mixed", "mixed-integer")


def adjust_frame(frame: pd.DataFrame, reading: ReadOptions, notes: Notes) -> pd.DataFrame:
    """`frame` has no repeated name."""
    frame = plain(frame)
    parser = Parser(reading, notes, lambda row: f"{notes.source}, row {row + 1}")
    adjusted = frame.copy(deep=False)
    for name, column in frame.items():
        if (new := _adjust(name, column, parser)) is not column:
            adjusted[name] = new
    return adjusted


def _adjust(name: Hashable, column: pd.Series, parser: Parser) -> pd.Series:
    reading, kind = parser.reading, parser.reading.kinds.get(name)
    column = without_missing(column, reading)
    if holds_dates(column) and kind != "numeric":
        return within_reach(column)
    if kind == "date" or (kind == "numeric" and not holds_numbers(column)):
        return parser.parse(name, written(column).fill_null("")).values
    is_coded = isinstance(column.dtype, pd.CategoricalDtype)
    if (
        kind == "identifier"
        or infer_dtype(column.cat.categories if is_coded else column) not in _TEXT
    ):
        return column
    try:
        found = Spellings.of(name, written(column), parser.place)
    except (TypeError, UnicodeError):
        # Such as lists, which are refused when the column is given its kind.
        return column
    if kind is None and is_date(column):
        dates = parser.dates(found, insist=True)
        return column if dates is None or dates.equals(found.as_text()) else found.column(dates)
    if kind is None and not is_coded:
        _point_out_figures(found.present(reading).figures(reading), parser)
    if reading.merge_labels and len(merged := unified(found, reading)) < len(found):
        return merged.column(merged.as_text())
    point_out_variants(found, parser.notes)
    return column


def without_missing(column: pd.Series, reading: ReadOptions) -> pd.Series:
    if not reading.missing:
        return column
    if holds_numbers(column):
        return without_missing_numbers(column, reading)
    return column.mask(column.astype(str).str.strip().isin(reading.missing))


def written(column: pd.Series) -> Cells:
    """As text, with null for what is missing."""
    codes, values = pd.factorize(column)
    texts = [spell(float(value)) if isinstance(value, float) else str(value) for value in values]
    return pa.chunked_array([pa.array(texts, pa.string()).take(pa.array(codes, mask=codes < 0))])


def _point_out_figures(found: Spellings, parser: Parser) -> None:
    """One word in a column of numbers or dates makes pandas hold all of it as text."""
    sample = found.sample()
    if len(found) > MEASUREMENT_LEVELS and 2 * sum(map(looks_numeric, sample)) > len(sample):
        odd = ~np.array([looks_numeric(text) for text in found.texts.to_pylist()])
        cause = f"has {found.first(odd)} among its numbers" if odd.any() else "is typed so"
        if odd.any() or not found.matching(r"0\d+").any():
            text = f"it was read as text, since it {cause}. If it holds quantities, give "
            parser.notes.tell_of(found.name, "text", f"{text}{kind_flag(found.name, 'numeric')}.")
        return
    try:
        are_dates = Parser(parser.reading, Notes(""), parser.place).dates(found, insist=False)
    except InputError:
        are_dates = found.as_text()
    if are_dates is not None:
        text = "it was read as text, since not all its cells are dates of one form. If it holds "
        parser.notes.tell_of(
            found.name, "dates", f"{text}dates, give {kind_flag(found.name, 'date')}."
        )
