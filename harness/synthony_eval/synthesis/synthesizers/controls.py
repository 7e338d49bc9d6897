"""The two controls, which mark the ends of each score and are never candidates.

Neither comes from a paper. `Independent` is the method that synthpop calls `sample`.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from synthony_eval.synthesis.synthesizers.base import EncodedSynthesizer, Synthesizer
from synthony_eval.synthesis.synthesizers.encoding.features import Feature, Matrix, draw_evenly
from synthony_eval.synthesis.synthesizers.encoding.identifiers import (
    new_identifiers,
    read_identifiers,
)
from synthony_eval.synthesis.tables.table import Table


class Identity(Synthesizer):
    """Returns the real rows, shuffled and with new identifiers, each before any is repeated."""

    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        self._frame = table.frame.copy()
        self._identifiers = {
            name: read_identifiers(table.frame[name]) for name in table.columns("identifier")
        }

    def _sample(self, rows: int, rng: np.random.Generator) -> pd.DataFrame:
        copy = self._frame.iloc[draw_evenly(len(self._frame), rows, rng)].reset_index(drop=True)
        for name, domain in self._identifiers.items():
            copy[name] = new_identifiers(name, copy[name].dtype, domain, rows, rng)
        return copy


class Independent(EncodedSynthesizer):
    """Resamples each column alone, which keeps its distribution and none of its relationships."""

    def _learn(self, matrix: Matrix, features: Sequence[Feature], rng: np.random.Generator) -> None:
        self._matrix = matrix

    def _draw(self, rows: int, rng: np.random.Generator) -> Matrix:
        return np.column_stack([rng.choice(values, rows) for values in self._matrix.T])
