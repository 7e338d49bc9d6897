"""Infer the kind of each column of a user's table."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pandas.api.types import infer_dtype, is_bool_dtype, is_float_dtype, is_numeric_dtype

from synthony_eval.errors import InputError, check_known
from synthony_eval.synthesis.tables.dates import are_compact_dates, is_date
from synthony_eval.synthesis.tables.profiles import Kind
from synthony_eval.synthesis.tables.table import Table

LONG_NUMBER = 10**15
"""Whole numbers from here on are codes, such as card numbers. A float cannot hold them all."""

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")
_UNSUPPORTED = ("complex", "timedelta", "timedelta64")
_NAMED_AS_ID = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$)|[a-z]I[Dd]$")
_NAMED_AS_INDEX = re.compile(r"(?i)unnamed: 0|index|level_0|row[ ._]?(names?|no|num|number)")
# A few repeats, as among people's names, do not make a category of an identifier.
_IDENTIFIER_DISTINCT_SHARE = 0.95
_IDENTIFIER_MIN_ROWS = 50
# An id with more rows than this, on average, is a group such as a shop, and is worth modelling.
_MAX_ROWS_PER_ID = 20
_SAMPLE_ROWS = 20_000
_FIRST_SERIAL = 10_000
_MAX_CODED_CLASSES = 10


def as_table(
    source: Table | pd.DataFrame,
    *,
    target: str | None = None,
    name: str = "table",
    known: Mapping[Any, Kind] | None = None,
) -> Table:
    """Return a frame with its `known` kinds, and the others inferred. A `Table` keeps its kinds."""
    if isinstance(source, pd.DataFrame):
        check_shape(source, name)
        frame, known = normalize_frame(source), known or {}
        kinds = {}
        for column in frame.columns:
            kinds[column] = _kind(frame[column], known.get(column), name, column == target)
        source = Table(frame, kinds, name)
    if target is None:
        return source
    check_known(f"column of {source.name}", source.kinds, target)
    if source.kinds[target] == "identifier":
        raise InputError(
            f"{source.name}: the target {target!r} holds identifiers, so it cannot be predicted. "
            "Choose another target, or give this one another kind with --kind."
        )
    return replace(source, target=target)


def normalize_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a shallow copy with rows numbered from 0 and no Arrow dtypes.

    Arrow dtypes lack some of numpy's arithmetic.
    """
    frame = frame.reset_index(drop=True)
    for at, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.ArrowDtype):
            frame.isetitem(at, pa.array(frame.iloc[:, at]).to_pandas())
    return frame


def check_shape(frame: pd.DataFrame, name: str) -> None:
    """Raise an `InputError` if the frame is empty or repeats a column name."""
    if frame.empty:
        raise InputError(f"{name} has no {'rows' if len(frame.columns) else 'columns'}.")
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"{name} has two columns named {repeated!r}. Rename one.")


def holds_numbers(column: pd.Series) -> bool:
    """Return whether the column's dtype is numeric and not Boolean."""
    return is_numeric_dtype(column) and not is_bool_dtype(column)


def label_kind(name: Hashable, distinct: int, rows: int, is_target: bool = False) -> Kind:
    """Return whether labels are identifiers or categories, given how many of them differ."""
    is_id = _NAMED_AS_ID.search(str(name))
    can_tell = rows >= _IDENTIFIER_MIN_ROWS or is_id or _NAMED_AS_INDEX.fullmatch(str(name))
    if can_tell and rows > 1 and distinct >= _IDENTIFIER_DISTINCT_SHARE * rows:
        return "identifier"
    repeats = is_id and distinct >= max(_IDENTIFIER_MIN_ROWS, rows / _MAX_ROWS_PER_ID)
    return "identifier" if repeats and not is_target else "categorical"


def repeated_identifiers(table: Table) -> list[str]:
    """Return the identifier columns whose values repeat, as a patient's does over visits."""
    named = (name for name in table.columns("identifier") if _NAMED_AS_ID.search(str(name)))
    sampled = {name: table.frame[name].head(_SAMPLE_ROWS).dropna() for name in named}
    share = _IDENTIFIER_DISTINCT_SHARE
    return [name for name, ids in sampled.items() if ids.nunique() < share * len(ids)]


def _kind(column: pd.Series, known: Kind | None, table: str, is_target: bool) -> Kind:
    if known not in (None, "numeric"):
        return known
    present = column.dropna() if column.hasnans else column
    value_type, place = infer_dtype(present), f"{table}, column {column.name!r}"
    if present.empty:
        return known or "categorical"
    if known or value_type in _NUMBERS:
        numbers = present.to_numpy(dtype=np.float64)
        if (infinite := np.isinf(numbers)).any():
            raise InputError(
                f"{place}, row {present.index[infinite][0] + 1}, is infinite. Give it a number, or "
                f"read it as missing with --missing={present[infinite].iloc[0]}."
            )
        return known or _number_kind(present, numbers, is_target)
    is_nested = value_type.startswith("mixed") and not all(map(pd.api.types.is_hashable, present))
    if value_type in _UNSUPPORTED or is_nested:
        raise InputError(
            f"{place} holds values that are not numbers, dates or labels, "
            f"such as {present.iloc[0]!r}. Convert or drop it."
        )
    if is_date(present):
        return "date"
    return label_kind(column.name, present.nunique(), len(present), is_target)


def _number_kind(present: pd.Series, numbers: NDArray[np.float64], is_target: bool) -> Kind:
    # The first rows nearly always show a fraction, if there is one.
    parts = [] if present.dtype.kind in "iu" else np.split(numbers, [100])
    if any((part != np.floor(part)).any() for part in parts):
        return "numeric"
    if is_target:
        return "categorical" if present.nunique() <= _MAX_CODED_CLASSES else "numeric"
    long_share = np.mean(np.abs(numbers[:_SAMPLE_ROWS]) >= LONG_NUMBER)
    is_long = long_share > 0.5 and not is_float_dtype(present)
    if is_long or _NAMED_AS_ID.search(str(present.name)):
        return label_kind(present.name, present.nunique(), len(present))
    if are_compact_dates(present.name, numbers):
        return "date"
    if _NAMED_AS_INDEX.fullmatch(str(present.name)) and len(present) > 1 and present.is_unique:
        return "identifier"
    # A run that starts between 2 and 9,999 may be of years or of ages.
    starts_as_serial = numbers[0] in (0, 1) or numbers[0] >= _FIRST_SERIAL
    counts_rows = starts_as_serial and (np.diff(numbers) == 1).all()
    return "identifier" if counts_rows and len(numbers) >= _IDENTIFIER_MIN_ROWS else "numeric"
