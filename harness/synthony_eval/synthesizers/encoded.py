"""The base of methods that work on the encoded matrix, and know nothing of pandas."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
import pandas as pd

from synthony_eval.errors import SynthonyError
from synthony_eval.synthesizers.base import Synthesizer
from synthony_eval.synthesizers.encoding.domains import Domain
from synthony_eval.synthesizers.encoding.encoder import Encoder, read_domains
from synthony_eval.synthesizers.encoding.features import (
    Feature,
    Matrix,
    Pooling,
    add_flags,
    remove_flags,
)
from synthony_eval.tables.table import Table


class EncodedSynthesizer(Synthesizer):
    """A subclass writes `_learn` and `_draw`, which get at least one row and one feature.

    With both options below left off, the only thing learned outside `_learn` is `_domains`.
    """

    max_levels: ClassVar[int | None] = None
    """If set, the rarest levels of a larger category are pooled into one, and later restored."""
    flags_missing: ClassVar[bool] = False
    """If set, no number is NaN: its gaps are filled, and a flag before it marks them."""

    @abstractmethod
    def _learn(self, matrix: Matrix, features: Sequence[Feature], rng: np.random.Generator) -> None:
        """Fits the model. `self._target` is the position of the table's target, or None."""

    @abstractmethod
    def _draw(self, rows: int, rng: np.random.Generator) -> Matrix:
        """Rows like those that `_learn` got. Numbers are clipped and rounded afterwards."""

    def _domains(self, table: Table) -> Mapping[str, Domain]:
        return read_domains(table)

    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        self._encoder = Encoder(table.frame, self._domains(table))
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
            self._check(drawn)
            matrix = remove_flags(self._pooling.restore(drawn, rng), self._pooling.features)
        return self._encoder.decode(matrix, rng)

    def _check(self, drawn: Matrix) -> None:
        """A model that has diverged must fail, not pass its NaNs off as missing values."""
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
