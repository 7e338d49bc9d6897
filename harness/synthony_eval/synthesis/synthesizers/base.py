"""The base classes of synthesizers.

`Synthesizer` is the interface: fit once, then sample any number of times. `EncodedSynthesizer`
implements it for methods that work on a matrix of numbers and know nothing of pandas.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any, ClassVar, Self, get_type_hints

import numpy as np
import pandas as pd
from pydantic import PydanticUserError

from synthony_eval.errors import InputError, SynthonyError
from synthony_eval.files.documents import validate
from synthony_eval.synthesis.synthesizers.encoding.domains import read_domains
from synthony_eval.synthesis.synthesizers.encoding.encoder import Encoder, Spans
from synthony_eval.synthesis.synthesizers.encoding.features import (
    Feature,
    Matrix,
    Pooling,
    add_flags,
    remove_flags,
)
from synthony_eval.synthesis.tables.kinds import as_table
from synthony_eval.synthesis.tables.profiles import Kind
from synthony_eval.synthesis.tables.table import Table

ADDED_LATER = {"added_later": True}
"""The metadata of a setting that a method gained after cells were measured with it.

Its default must give the old output. At that default it is left out of a cell's version.
"""


@dataclass(kw_only=True, eq=False)
class Synthesizer(ABC):
    """A model that learns a table and draws new rows like it.

    A subclass writes `_fit` and `_sample`, and takes all its randomness from the generator that
    they are given. Its settings are the fields of a `@dataclass(kw_only=True)`, and are checked
    against their annotations.
    """

    name: ClassVar[str]
    """The name under which its cells are stored. By default it is the name of the class."""
    version: ClassVar[str] = "1"
    """Change it whenever the output changes: cells measured with another are out of date."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "name" not in vars(cls):
            cls.name = cls.__name__

    def __post_init__(self) -> None:
        for setting, value in self.settings.items():
            # A user's setting may be of a type that pydantic cannot find or check, such as a model.
            with suppress(NameError, PydanticUserError):
                shape = get_type_hints(type(self), include_extras=True)[setting]
                setattr(self, setting, validate(value, shape, f"{self.name}, setting {setting!r}"))

    @property
    def settings(self) -> dict[str, Any]:
        """The keyword arguments that would create this synthesizer again."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.init}

    def check_device(self) -> None:  # noqa: B027
        """Raise `InputError` if this machine lacks the device, such as a GPU, that `fit` needs."""

    def fit(self, table: Table | pd.DataFrame, seed: int = 0) -> Self:
        """Learn `table`, forgetting any table learned before, and return the synthesizer.

        Args:
            table: The real rows. The kinds of a DataFrame's columns are inferred.
            seed: Seeds the fit, and the samples that are given no seed of their own.

        Raises:
            InputError: The table is empty, or holds a column that cannot be encoded.
        """
        frame = table.frame if isinstance(table, Table) else table
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"{self.name} fits a Table or a DataFrame, not {type(table)}.")
        if frame.empty:
            rows, columns = frame.shape
            raise InputError(
                f"{self.name} cannot fit a table of {rows} rows and {columns} columns. "
                "Give it at least one of each."
            )
        # Sampling has a stream of its own, so that it never replays the noise of the fit.
        fitting = np.random.default_rng([self._whole_number("seed", seed), 1])
        self._fitted_columns = tuple(frame.columns)
        self._stream: np.random.Generator | None = None
        self._fit(table if isinstance(table, Table) else as_table(table), fitting)
        self._stream = np.random.default_rng(seed)
        return self

    def sample(self, rows: int, seed: int | None = None) -> pd.DataFrame:
        """Return new rows, with the columns and dtypes of the fitted table.

        Args:
            rows: How many rows to draw.
            seed: The same seed gives the same rows. Without one, each call continues the random
                stream that started from the seed of `fit`.

        Raises:
            InputError: No table has been fitted, or `rows` or `seed` is not a whole number.
        """
        stream = getattr(self, "_stream", None)
        if stream is None:
            raise InputError(f"{self.name} has not learned a table. Call fit(table) first.")
        if seed is not None:
            stream = np.random.default_rng(self._whole_number("seed", seed))
        drawn = self._sample(self._whole_number("rows", rows), stream)
        if not isinstance(drawn, pd.DataFrame) or len(drawn) != rows:
            made = f"{len(drawn)} rows" if isinstance(drawn, pd.DataFrame) else type(drawn)
            raise InputError(f"{self.name}: sample gave {made}, not a DataFrame of {rows} rows.")
        if lost := [name for name in self._fitted_columns if name not in drawn.columns]:
            raise InputError(f"{self.name}: its sample lacks the column {lost[0]!r}.")
        return drawn

    @abstractmethod
    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        """Learn the table, which has at least one row and one column."""

    @abstractmethod
    def _sample(self, rows: int, rng: np.random.Generator) -> pd.DataFrame:
        """Return exactly `rows` new rows, with every column of the fitted table."""

    def _whole_number(self, argument: str, value: object) -> int:
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 0:
            raise InputError(
                f"{self.name}: {argument} must be a whole number, 0 or more, not {value!r}."
            )
        return int(value)


class EncodedSynthesizer(Synthesizer):
    """A synthesizer whose model sees the table as a matrix of numbers.

    A subclass writes `_learn` and `_draw`, which get at least one row and one feature. Encoding,
    constant columns and identifiers are dealt with here.
    """

    max_levels: ClassVar[int | None] = None
    """If set, a category with more levels has its rarest pooled into one, and later restored."""
    flags_missing: ClassVar[bool] = False
    """If set, missing numbers are filled in, and a yes/no feature before each one marks them."""

    @abstractmethod
    def _learn(self, matrix: Matrix, features: Sequence[Feature], rng: np.random.Generator) -> None:
        """Fit the model. `self._target` is the position of the table's target, or None."""

    @abstractmethod
    def _draw(self, rows: int, rng: np.random.Generator) -> Matrix:
        """Return rows like those that `_learn` got. Numbers are clipped and rounded afterwards."""

    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        self._spans = Spans(table)
        kinds: dict[str, Kind] = {**table.kinds, **dict.fromkeys(table.spans, "numeric")}
        table = replace(table, frame=self._spans.with_lengths(table.frame), kinds=kinds)
        self._encoder = Encoder(table.frame, read_domains(table))
        matrix, features = self._encoder.encode(table.frame), self._encoder.features
        self._target = self._encoder.position(table.target)
        if not features:
            return
        if self.flags_missing:
            if self._target is not None:
                self._target += sum(feature.missing for feature in features[: self._target + 1])
            matrix, features = add_flags(matrix, features, rng)
        self._pooling = Pooling(matrix, features, self.max_levels)
        self._learn(self._pooling.pool(matrix), self._pooling.features, rng)

    def _sample(self, rows: int, rng: np.random.Generator) -> pd.DataFrame:
        matrix = np.empty((rows, len(self._encoder.features)))
        if matrix.size:
            drawn = self._draw(rows, rng)
            self._check_drawn(drawn)
            matrix = remove_flags(self._pooling.restore(drawn, rng), self._pooling.features)
        return self._spans.with_ends(self._encoder.decode(matrix, rng))

    def _check_drawn(self, drawn: Matrix) -> None:
        """Raise if the model has diverged, so that its NaNs are not taken for missing values."""
        for values, feature in zip(drawn.T, self._pooling.features, strict=True):
            if feature.categorical:
                valid = (values >= 0) & (values < feature.levels)
            else:
                valid = feature.missing | ~np.isnan(values)
            if not valid.all():
                raise SynthonyError(
                    f"{self.name} drew {values[~valid][0]} for column {feature.name!r}, which "
                    "cannot take it. Its training may have diverged: try another seed."
                )
