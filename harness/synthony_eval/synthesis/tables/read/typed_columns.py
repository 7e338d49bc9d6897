"""Apply the reading options to columns that have types, as in a DataFrame or a Parquet file.

Such a column is taken as it is, except where an option says otherwise or a date would be misread.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from synthony_eval.errors import InputError
from synthony_eval.synthesis.tables.dates import (
    COMPACT,
    holds_dates,
    is_date,
    is_date_format,
    text_format,
)
from synthony_eval.synthesis.tables.kinds import holds_numbers, normalize_frame
from synthony_eval.synthesis.tables.read.column_parser import (
    ColumnParser,
    merge_spellings,
    note_variants,
    without_missing_numbers,
)
from synthony_eval.synthesis.tables.read.date_cells import refuse_unread_dates
from synthony_eval.synthesis.tables.read.number_cells import looks_numeric, number_text
from synthony_eval.synthesis.tables.read.options import Notes, ReadOptions, kind_flag
from synthony_eval.synthesis.tables.read.spellings import MEASUREMENT_LEVELS, Spellings
from synthony_eval.synthesis.tables.read.text_grid import Cells

_TEXT = ("string", "mixed", "mixed-integer")


@dataclass(frozen=True, eq=False)
class TypedRows:
    """The rows of a file that declares its types."""

    frame: pd.DataFrame
    suffix: str = ".csv"
    """As `TableForm.suffix`."""
    formats: Mapping[str, str] = field(default_factory=dict)
    """The formats that the file declares for its date columns."""


def adjust_frame(frame: pd.DataFrame, options: ReadOptions, notes: Notes) -> pd.DataFrame:
    """Return a shallow copy of the frame under the options. Its column names must be distinct."""
    parser = ColumnParser(options, notes, lambda row: f"{notes.source}, row {row + 1}")
    adjusted = normalize_frame(frame)
    for name, column in list(adjusted.items()):
        if (new := _adjust(name, column, parser)) is not column:
            adjusted[name] = new
    return adjusted


def _adjust(name: Hashable, column: pd.Series, parser: ColumnParser) -> pd.Series:
    options, kind = parser.options, parser.options.kinds.get(name)
    column = without_missing(column, options)
    if holds_dates(column) and kind != "numeric":
        return column
    stated = options.formats.get(name)
    if stated and not kind:
        kind = "date" if is_date_format(stated) else "numeric"
    if kind in (None, "date") and not stated and _is_compact(column):
        # Whether 20210518 is a date or a number, it can stay as it is.
        return column
    if kind == "date" or (kind == "numeric" and not holds_numbers(column)):
        return parser.parse(name, as_text_cells(column).fill_null("")).values
    is_coded = isinstance(column.dtype, pd.CategoricalDtype)
    if (
        kind == "identifier"
        or infer_dtype(column.cat.categories if is_coded else column) not in _TEXT
    ):
        return column
    try:
        spellings = Spellings.of(name, as_text_cells(column), parser.place)
    except (TypeError, UnicodeError):
        # Such as lists, which are refused when the column is given its kind.
        return column
    if kind is None and is_date(column):
        dates = parser.dates(spellings, required=True)
        if dates is None or dates.equals(spellings.as_text()):
            return column
        return spellings.column(dates)
    if kind is None and not is_coded:
        figures = spellings.present(options).figures(options)
        _note_text_that_may_be_figures(figures, parser)
    if options.merge_labels and len(merged := merge_spellings(spellings, options)) < len(spellings):
        return merged.column(merged.as_text())
    note_variants(spellings, parser.notes)
    return column


def _is_compact(column: pd.Series) -> bool:
    """Return whether every value is written like 20210518. The first ones are tried first."""
    return all(text_format(part) == COMPACT for part in (column.head(100), column))


def without_missing(column: pd.Series, options: ReadOptions) -> pd.Series:
    """Mask the values that were given to `--missing`."""
    if not options.missing:
        return column
    if holds_numbers(column):
        return without_missing_numbers(column, options)
    return column.mask(column.astype(str).str.strip().isin(options.missing))


def as_text_cells(column: pd.Series) -> Cells:
    """Return the column as text, with null for what is missing."""
    codes, values = pd.factorize(column)
    texts = [
        number_text(float(value)) if isinstance(value, float) else str(value) for value in values
    ]
    return pa.chunked_array([pa.array(texts, pa.string()).take(pa.array(codes, mask=codes < 0))])


def _note_text_that_may_be_figures(spellings: Spellings, parser: ColumnParser) -> None:
    """Note numbers or dates that pandas holds as text, as it does if one word is among them."""
    sample = spellings.sample()
    if len(spellings) > MEASUREMENT_LEVELS and 2 * sum(map(looks_numeric, sample)) > len(sample):
        odd = ~np.array([looks_numeric(text) for text in spellings.texts.to_pylist()])
        cause = f"has {spellings.first(odd)} among its numbers" if odd.any() else "is typed so"
        if odd.any() or not spellings.matching(r"0\d+").any():
            text = f"it was read as text, since it {cause}. If it holds quantities, give "
            parser.notes.add_for_column(
                spellings.name, "text", f"{text}{kind_flag(spellings.name, 'numeric')}."
            )
        return
    try:
        are_dates = replace(parser, notes=Notes("")).dates(spellings, required=False) is not None
    except InputError:
        are_dates = True
    if not are_dates:
        refuse_unread_dates(spellings)
    else:
        text = "it was read as text, since not all its cells are dates of one form. If it holds "
        parser.notes.add_for_column(
            spellings.name, "dates", f"{text}dates, give {kind_flag(spellings.name, 'date')}."
        )
