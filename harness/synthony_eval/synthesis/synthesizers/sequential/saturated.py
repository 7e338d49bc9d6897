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
from synthony_eval.synthesis.synthesizers.sequential.parametric import MeanMatching, Parametric
from synthony_eval.synthesis.synthesizers.sequential.sequential_synthesizer import (
    ColumnModel,
    ColumnTask,
    SequentialSynthesizer,
    resample,
)


@dataclass(kw_only=True, eq=False)
class _Saturated(SequentialSynthesizer):
    """A sequential synthesizer that begins by drawing all categories from their cross-table."""

    prior_rows: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 1.0
    """The weight, in rows, spread over all combinations of levels. With 0 only real ones occur."""

    def _drawn_first(self, features: Sequence[Feature]) -> list[int]:
        self._categories = np.flatnonzero([feature.categorical for feature in features])
        return list(self._categories)

    def _first_draw(self, rows: int, rng: np.random.Generator) -> Indices:
        """Draw all categories at once, from a real row or else the prior. Numbers follow later."""
        real = self._ranks.real
        drawn = real[resample(len(real), rows, self.proper, rng)]
        from_prior = rng.random(rows) < self.prior_rows / (len(real) + self.prior_rows)
        levels = np.array(list(map(len, self._ranks.values)))[self._categories]
        cells = np.flatnonzero(from_prior)[:, None], self._categories
        drawn[cells] = rng.integers(levels, size=drawn[cells].shape)
        return drawn


@dataclass(kw_only=True, eq=False)
class SaturatedCART(_Saturated, CART):
    """Draws the categories together, and then each number from the leaves of a tree."""


@dataclass(kw_only=True, eq=False)
class SaturatedPMM(_Saturated, Parametric):
    """Draws the categories together, and then each number by predictive mean matching."""

    max_levels = None

    donors: PositiveInt = 3
    """How many of the real rows with the nearest predicted means a value is drawn from."""

    def _model(self, task: ColumnTask, rng: np.random.Generator) -> ColumnModel:
        if task.predictors and not task.variable.categorical:
            return MeanMatching(task, self.proper, self.donors)
        return super()._model(task, rng)
