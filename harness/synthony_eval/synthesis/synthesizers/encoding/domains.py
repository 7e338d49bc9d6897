"""The values that a column may take, declared as public knowledge or read from its rows.

A domain says nothing of how often a value occurs, or of the order of the rows.
"""

import re
from datetime import timedelta
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, NaiveDatetime, model_validator

from synthony_eval.errors import InputError
from synthony_eval.files.documents import Document
from synthony_eval.synthesis.synthesizers.encoding.features import Vector
from synthony_eval.synthesis.synthesizers.encoding.identifiers import (
    IdentifierDomain,
    read_identifiers,
)
from synthony_eval.synthesis.tables.dates import DAY_OF_TIMES, DateStyle
from synthony_eval.synthesis.tables.profiles import Kind
from synthony_eval.synthesis.tables.table import Table

_TIME_OF_DAY = re.compile(r"\d\d:\d\d(:\d\d)?")
_MAX_DECIMALS = 15
_STEPS = ("1D", "1h", "1min", "1s", "1ms", "1us")


class LevelDomain(Document):
    """The domain of a category: a list of its levels."""

    levels: tuple[Any, ...]
    missing: bool = False

    @model_validator(mode="after")
    def _has_distinct_values(self) -> Self:
        if not self.levels and not self.missing:
            raise ValueError("give at least one level")
        listed = pd.Series(self.levels, dtype=object)
        if listed.isna().any():
            raise ValueError("a missing value is not a level; set missing to true")
        if not listed.is_unique:
            raise ValueError("a level is listed twice; keep one")
        return self


class NumberDomain(Document):
    """The domain of a number: two bounds, beyond which values are clipped."""

    low: float
    high: float
    decimals: int | None = Field(None, ge=0, le=_MAX_DECIMALS)
    missing: bool = False

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be less than high")
        return self


class DateDomain(Document):
    """The domain of a date: a whole number of steps after `first`, on the column's own clock.

    The bounds of a time of day are given as `08:00`, and its default step is a second.
    """

    first: NaiveDatetime
    last: NaiveDatetime
    step: timedelta = Field(timedelta(days=1), gt=timedelta(0))
    missing: bool = False

    @model_validator(mode="before")
    @classmethod
    def _put_times_on_a_day(cls, given: Any) -> Any:
        ends = ("first", "last")
        if isinstance(given, dict) and all(_TIME_OF_DAY.fullmatch(str(given.get(e))) for e in ends):
            times = {end: f"{DAY_OF_TIMES}T{given[end]}" for end in ends}
            return {"step": timedelta(seconds=1), **given, **times}
        return given

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.last - self.first < self.step:
            raise ValueError("last must be at least one step after first")
        return self


Domain = LevelDomain | NumberDomain | DateDomain | IdentifierDomain


def read_domains(table: Table) -> dict[str, Domain]:
    """Return the domain of each column, as read from the table's rows."""
    return {name: read_domain(table.frame[name], table.kinds[name]) for name in table.frame.columns}


def read_domain(column: pd.Series, kind: Kind) -> Domain:
    """Return the smallest domain that holds the column's values."""
    if kind == "identifier":
        return read_identifiers(column)
    present, missing = column.dropna(), column.hasnans
    if isinstance(column.dtype, pd.CategoricalDtype):
        # Its dtype holds no value between its categories.
        kind = "categorical"
    # A column with a single value has no range, so it falls through to a list of levels.
    if kind == "numeric":
        values = as_floats(present)
        values = values[np.isfinite(values)]
        if len(values) and (low := values.min()) < (high := values.max()):
            decimals = _decimals(values, single=str(column.dtype).lower() == "float32")
            return NumberDomain(low=low, high=high, decimals=decimals, missing=missing)
    if kind == "date" and len(present):
        times = DateStyle.of(column).read(present)
        if times.min() < times.max():
            elapsed = times - times.min()
            step = next(step for step in _STEPS if (elapsed.floor(step) == elapsed).all())
            return DateDomain(
                first=times.min().to_pydatetime(),
                last=times.max().to_pydatetime(),
                step=pd.Timedelta(step).to_pytimedelta(),
                missing=missing,
            )
    return LevelDomain(levels=_levels(present), missing=missing)


def as_floats(column: pd.Series) -> Vector:
    """Return a numeric column's values, with NaN for those missing."""
    try:
        return column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Column {column.name!r} is typed as numeric, but {error}. "
            "Correct the value, or type the column as categorical."
        ) from None


def _decimals(values: Vector, single: bool) -> int | None:
    """Return the fewest decimal places that hold the values exactly, or None if none do."""
    # From 2**52 up every float is a whole number, and rounding one can only disturb it.
    values = values[np.abs(values) < 2**52]
    precision = np.float32 if single else np.float64
    for places in range(_MAX_DECIMALS + 1):
        if np.array_equal(values.round(places).astype(precision), values.astype(precision)):
            return places
    return None


def _levels(present: pd.Series) -> tuple[Any, ...]:
    """Return the distinct values, in an order that does not depend on that of the rows."""
    try:
        distinct = present.drop_duplicates()
        set(distinct)
    except TypeError:
        raise InputError(
            f"Column {present.name!r} holds lists or other nested values. "
            "Turn them into text, or drop the column."
        ) from None
    try:
        return tuple(distinct.sort_values())
    except TypeError:
        return tuple(sorted(distinct, key=repr))
