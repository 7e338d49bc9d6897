"""The saturated model: synthpop's `catall` (Nowok, Raab and Dibben 2016), and then the numbers.

All categories are drawn together from their full cross-table, with `prior_rows` spread evenly over
its cells. So nearly every new row has the categories of a real one. The numbers follow one at a
time, and `order` and `predictors` bear only on them. Proper synthesis bootstraps the cross-table.

Departures from synthpop:
- The cross-table is never built, so it may be of any size: drawing a cell is drawing a real row.
- The trees depart as `cart.py` says, and the regressions as `parametric.py` does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from synthony_eval.synthesis.synthesizers.encoding.features import Feature, Indices
from synthony_eval.synthesis.synthesizers.sequential.cart import CART
from synthony_eval.synthesis.synthesizers.sequential.regressions import Logit, MeanMatching
from synthony_eval.synthesis.synthesizers.sequential.sequential_synthesizer import (
    ColumnModel,
    ColumnTask,
    DrawStep,
    Resampling,
    SequentialSynthesizer,
    resample,
)


@dataclass(kw_only=True, eq=False)
class _Saturated(SequentialSynthesizer):
    """A sequential synthesizer that begins by drawing all categories from their cross-table."""

    prior_rows: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 1.0
    """The weight, in rows, spread over all combinations of levels. With 0 only real ones occur."""

    def _opening(self, features: Sequence[Feature]) -> tuple[list[int], list[DrawStep]]:
        columns = [place for place, feature in enumerate(features) if feature.categorical]
        table = _CrossTable(columns, self._ranks.real[:, columns], self.prior_rows, self.proper)
        return list(columns), [table]


@dataclass(kw_only=True, eq=False)
class SaturatedCART(_Saturated, CART):
    """Draws the categories together, and then each number from the leaves of a tree."""

    version = "1"


@dataclass(kw_only=True, eq=False)
class SaturatedPMM(_Saturated):
    """Draws the categories together, and then each number by predictive mean matching."""

    version = "1"

    donors: PositiveInt = 3
    """How many of the real rows with the nearest predicted means a value is drawn from."""

    def _model(self, task: ColumnTask, rng: np.random.Generator) -> ColumnModel:
        if not task.predictors:
            return Resampling(task.response, self.proper)
        if task.variable.categorical:  # The flag of whether a number is missing.
            return Logit(task, self.proper)
        return MeanMatching(task, self.proper, self.donors)


@dataclass(frozen=True)
class _CrossTable:
    """The step that draws all categories at once, from a real row or else from the prior."""

    columns: list[int]
    real: Indices
    prior_rows: float
    proper: bool

    def fill(self, drawn: Indices, rng: np.random.Generator) -> None:
        size = len(self.real)
        cells = self.real[resample(size, len(drawn), self.proper, rng)]
        from_prior = rng.random(len(drawn)) < self.prior_rows / (size + self.prior_rows)
        cells[from_prior] = rng.integers(self.real.max(axis=0) + 1, size=cells[from_prior].shape)
        drawn[:, self.columns] = cells
