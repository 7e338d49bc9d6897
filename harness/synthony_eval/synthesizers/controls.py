"""The two controls. They mark the ends of each score, and are never candidates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from synthony_eval.synthesizers.base import Synthesizer
from synthony_eval.synthesizers.encoded import EncodedSynthesizer
from synthony_eval.synthesizers.encoding.domains import new_identifiers, read_identifiers
from synthony_eval.synthesizers.encoding.features import Feature, Matrix, deal
from synthony_eval.tables.table import Table


class Identity(Synthesizer):
    """The real rows, shuffled and with new identifiers. No row repeats before all have come."""

    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        self._frame = table.frame.copy()
        self._identifiers = {
            name: read_identifiers(table.frame[name]) for name in table.columns("identifier")
        }

    def _sample(self, rows: int, rng: np.random.Generator) -> pd.DataFrame:
        copy = self._frame.iloc[deal(len(self._frame), rows, rng)].reset_index(drop=True)
        for name, domain in self._identifiers.items():
            copy[name] = new_identifiers(name, copy[name].dtype, domain, rows, rng)
        return copy


class Independent(EncodedSynthesizer):
    """Each column resampled alone, with replacement: right shapes and no relationships."""

    def _learn(self, matrix: Matrix, features: Sequence[Feature], rng: np.random.Generator) -> None:
        self._matrix = matrix

    def _draw(self, rows: int, rng: np.random.Generator) -> Matrix:
        return np.column_stack([rng.choice(values, rows) for values in self._matrix.T])
