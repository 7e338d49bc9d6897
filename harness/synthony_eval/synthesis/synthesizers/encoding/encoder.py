"""Encodes a table as a matrix of numbers and decodes it again, given the domain of each column.

`Encoder` deals with the table, and a codec with each of its columns.
"""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_integer_dtype, is_numeric_dtype

from synthony_eval.errors import InputError
from synthony_eval.synthesis.synthesizers.encoding.domains import (
    DateDomain,
    Domain,
    LevelDomain,
    NumberDomain,
    as_floats,
    read_domain,
)
from synthony_eval.synthesis.synthesizers.encoding.features import Feature, Matrix, Vector
from synthony_eval.synthesis.synthesizers.encoding.identifiers import (
    IdentifierDomain,
    new_identifiers,
)
from synthony_eval.synthesis.tables.dates import DAY_OF_TIMES, DateStyle
from synthony_eval.synthesis.tables.table import Table


class Encoder:
    """Encodes each column as a feature, in the table's order, except identifiers and constants.

    It takes from `frame` only the names of the columns and how each is written. So with declared
    domains it learns nothing that differential privacy has to pay for.
    """

    def __init__(self, frame: pd.DataFrame, domains: Mapping[str, Domain]) -> None:
        self._dtypes = frame.dtypes
        self._identifiers: dict[str, IdentifierDomain] = {}
        self._codecs = {}
        for name in frame.columns:
            if isinstance(domain := domains[name], IdentifierDomain):
                self._identifiers[name] = domain
            else:
                self._codecs[name] = codec_for(frame[name], domain)
        self._modelled = [name for name, codec in self._codecs.items() if codec.feature.levels != 1]
        self.features = tuple(self._codecs[name].feature for name in self._modelled)

    def position(self, column: str | None) -> int | None:
        """Return the position of the feature that holds this column, or None if none does."""
        return self._modelled.index(column) if column in self._modelled else None

    def encode(self, frame: pd.DataFrame) -> Matrix:
        """Return the rows as a matrix with a column for each feature."""
        matrix = np.empty((len(frame), len(self.features)))
        for place, name in enumerate(self._modelled):
            matrix[:, place] = self._codecs[name].encode(frame[name])
        return matrix

    def decode(self, matrix: Matrix, rng: np.random.Generator) -> pd.DataFrame:
        """Return the matrix as a table: clipped, rounded, with constants and new identifiers."""
        rows = len(matrix)
        drawn = dict(zip(self._modelled, matrix.T.astype(float), strict=True))
        columns = {
            name: codec.decode(drawn.get(name, np.zeros(rows)))
            for name, codec in self._codecs.items()
        }
        for name, domain in self._identifiers.items():
            columns[name] = new_identifiers(name, self._dtypes[name], domain, rows, rng)
        ordered = [columns[name] for name in self._dtypes.index]
        return pd.concat(ordered, axis=1, ignore_index=True).set_axis(self._dtypes.index, axis=1)


class LevelCodec:
    """Encodes a level as its position in the domain. Any other value is missing, and comes last."""

    def __init__(self, column: pd.Series, domain: LevelDomain) -> None:
        listed = pd.Series([*domain.levels, *[np.nan] * _has_gaps(column, domain)], dtype=object)
        try:
            if isinstance(column.dtype, pd.CategoricalDtype):
                if not listed.dropna().isin(column.dtype.categories).all():
                    raise ValueError
            elif column.dtype.kind == "M":
                listed = listed.where(listed.notna(), pd.NaT)
            self.values = listed.astype(column.dtype)
            if not self.values.is_unique:
                raise ValueError
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"Column {column.name!r} has dtype {column.dtype}, which cannot hold all the "
                "levels of its domain. Write them as the column does, or change its dtype."
            ) from None
        self.feature = Feature(str(column.name), levels=len(listed))

    def encode(self, column: pd.Series) -> Vector:
        known = pd.Index(self.values.dropna().astype(object), dtype=object)
        codes = known.get_indexer(pd.Index(column.astype(object), dtype=object))
        return np.where(codes < 0, len(known), codes).astype(float)

    def decode(self, codes: Vector) -> pd.Series:
        return self.values.iloc[codes.astype(int)].reset_index(drop=True)


class NumberCodec:
    """Encodes a number as itself, clipped to its bounds."""

    def __init__(self, column: pd.Series, domain: NumberDomain) -> None:
        dtype: Any = column.dtype
        self._dtype, self._holds_decimals = dtype, infer_dtype(column) == "decimal"
        low, high, decimals = domain.low, domain.high, domain.decimals
        if is_integer_dtype(dtype):
            # The largest 64-bit integers round up to a float that no longer fits in one.
            limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
            top = float(np.nextafter(float(limits.max + 1), 0))
            low, high, decimals = np.ceil(max(low, limits.min)), np.floor(min(high, top)), 0
        missing = _has_gaps(column, domain)
        self.feature = Feature(str(column.name), 0, float(low), float(high), decimals, missing)

    def encode(self, column: pd.Series) -> Vector:
        return as_floats(column).clip(self.feature.low, self.feature.high)

    def decode(self, values: Vector) -> pd.Series:
        numbers = pd.Series(snap(values, self.feature))
        if self._holds_decimals:
            return numbers.map(lambda value: Decimal(str(value)), na_action="ignore").astype(object)
        if self.feature.decimals == 0 and not is_numeric_dtype(self._dtype):
            numbers = pd.Series([n if np.isnan(n) else int(n) for n in numbers], dtype=object)
        return numbers.astype(self._dtype)


class DateCodec:
    """Encodes a date as the number of steps since the domain's first time."""

    def __init__(self, column: pd.Series, domain: DateDomain) -> None:
        self._style = DateStyle.of(column)
        if self._style.is_time_of_day and domain.first.date() != DAY_OF_TIMES:
            raise InputError(
                f"Column {column.name!r} holds times of day, but its domain has dates. "
                'Give it bounds such as {"first": "08:00", "last": "18:00"}.'
            )
        self._first = np.datetime64(domain.first, "us")
        self._step = np.timedelta64(domain.step, "us")
        steps, missing = (domain.last - domain.first) // domain.step, _has_gaps(column, domain)
        self.feature = Feature(str(column.name), high=float(steps), decimals=0, missing=missing)

    def steps(self, times: pd.DatetimeIndex) -> Vector:
        """Return how many steps each time is after the domain's first, however far."""
        return np.asarray((times.to_numpy() - self._first) / self._step)

    def encode(self, column: pd.Series) -> Vector:
        return snap(self.steps(self._style.read(column)), self.feature)

    def decode(self, values: Vector) -> pd.Series:
        steps = snap(values, self.feature)
        times = self._first + np.nan_to_num(steps).astype(np.int64) * self._step
        times[np.isnan(steps)] = np.datetime64("NaT", "us")
        return self._style.write(pd.DatetimeIndex(times))


class Spans:
    """Pairs of date columns, of which a model sees the end as its distance from the start.

    A model that saw two dates that range over years would miss that they are days apart.
    """

    def __init__(self, table: Table, domains: Mapping[str, Domain] | None = None) -> None:
        """Take the table's `spans`. An end that has no domain here gets that of its rows."""
        frame, self._spans = table.frame, []
        for end, start in table.spans.items():
            domain = (domains or {}).get(end) or read_domain(frame[end], "date")
            if isinstance(domain, DateDomain):
                codec = DateCodec(frame[end], domain)
                self._spans.append((end, codec, start, DateStyle.of(frame[start])))
        self.ends = [end for end, *_ in self._spans]

    def with_lengths(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the rows with each end as the number of its steps since the start."""
        changed = frame.copy(deep=False)
        for end, codec, start, style in self._spans:
            origins = np.floor(codec.steps(style.read(frame[start])))
            changed[end] = codec.encode(frame[end]) - origins
        return changed

    def with_ends(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Turn the lengths in these rows back into dates, and return the rows."""
        for end, codec, start, style in self._spans:
            origins = np.floor(codec.steps(style.read(frame[start])))
            frame[end] = codec.decode(origins + as_floats(frame[end]))
        return frame


def codec_for(
    column: pd.Series, domain: LevelDomain | NumberDomain | DateDomain
) -> LevelCodec | NumberCodec | DateCodec:
    """Return the column's codec. Its dtype and date format are read, but none of its values."""
    if isinstance(domain, LevelDomain):
        return LevelCodec(column, domain)
    if isinstance(domain, DateDomain):
        return DateCodec(column, domain)
    return NumberCodec(column, domain)


def snap(values: Vector, feature: Feature) -> Vector:
    """Return the nearest numbers that the feature can take."""
    values = np.clip(values, feature.low, feature.high)
    if feature.decimals is not None:
        fine = np.abs(values) < 2**52
        values[fine] = values[fine].round(feature.decimals)
    # Adding zero turns the -0.0 that rounding can leave into 0.0.
    return np.clip(values, feature.low, feature.high) + 0.0


def _has_gaps(column: pd.Series, domain: LevelDomain | NumberDomain | DateDomain) -> bool:
    """Return whether the domain allows a missing value, and the column's dtype can hold one."""
    dtype = column.dtype
    return domain.missing and not (isinstance(dtype, np.dtype) and dtype.kind in "biu")
