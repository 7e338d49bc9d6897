"""The interface of every synthesizer: fit once, then sample any number of times."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, ClassVar, Self, get_type_hints

import numpy as np
import pandas as pd
from pydantic import PydanticUserError

from synthony_eval.errors import InputError
from synthony_eval.files.documents import validate
from synthony_eval.tables.kinds import as_table
from synthony_eval.tables.table import Table

ADDED_LATER = {"added_later": True}
"""The metadata of a setting that a method gained after cells were measured with it.

Its default must give the old output. Left at that default, it does not put a cell out of date.
"""


@dataclass(kw_only=True, eq=False)
class Synthesizer(ABC):
    """Learns a table and draws new rows like its own.

    A subclass writes `_fit` and `_sample`, and takes all its randomness from the generator that
    they are given. Its settings are the fields of a `@dataclass(kw_only=True)`, and are checked
    against their annotations.
    """

    name: ClassVar[str]
    """The class's name, unless the class sets another."""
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

    def fit(self, table: Table | pd.DataFrame, seed: int = 0) -> Self:
        """Learns `table`, and forgets any table learned before."""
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
        fitting = np.random.default_rng([self._whole("seed", seed), 1])
        self._fitted_columns = tuple(frame.columns)
        self._stream: np.random.Generator | None = None
        self._fit(table if isinstance(table, Table) else as_table(table), fitting)
        self._stream = np.random.default_rng(seed)
        return self

    def sample(self, rows: int, seed: int | None = None) -> pd.DataFrame:
        """New rows, with the columns and dtypes of the fitted table.

        The same `seed` gives the same rows. Without one, each call continues the stream that
        started from the seed of `fit`.
        """
        stream = getattr(self, "_stream", None)
        if stream is None:
            raise InputError(f"{self.name} has not learned a table. Call fit(table) first.")
        if seed is not None:
            stream = np.random.default_rng(self._whole("seed", seed))
        drawn = self._sample(self._whole("rows", rows), stream)
        if not isinstance(drawn, pd.DataFrame) or len(drawn) != rows:
            made = f"{len(drawn)} rows" if isinstance(drawn, pd.DataFrame) else type(drawn)
            raise InputError(f"{self.name}: sample gave {made}, not a DataFrame of {rows} rows.")
        if lost := [name for name in self._fitted_columns if name not in drawn.columns]:
            raise InputError(f"{self.name}: its sample lacks the column {lost[0]!r}.")
        return drawn

    @abstractmethod
    def _fit(self, table: Table, rng: np.random.Generator) -> None: ...

    @abstractmethod
    def _sample(self, rows: int, rng: np.random.Generator) -> pd.DataFrame: ...

    def _whole(self, argument: str, value: object) -> int:
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 0:
            raise InputError(
                f"{self.name}: {argument} must be a whole number, 0 or more, not {value!r}."
            )
        return int(value)
