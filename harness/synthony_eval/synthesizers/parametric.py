"""Sequential regressions: the parametric defaults of synthpop (Nowok, Raab and Dibben 2016).

A number is drawn from a linear regression on the normal scores of its ranks, and a category from
a logistic or multinomial one. A column without predictors is resampled. Proper synthesis draws the
coefficients from their posterior or, for more than two classes, fits them to a bootstrap.

As in synthpop, tied values share one score. So a number that is mostly one value, such as zero,
comes back as that value still more often.

Departures from synthpop:
- An ordered category is treated like any other, not by proportional odds.
- A category of more than 60 levels, which synthpop refuses, has its rarest levels pooled.
- A regression has at most 300 terms, one for three rows, and 10,000 coefficients. The rarest levels
  of its predictors go first.
- A predictor's reference level is its commonest, and a bootstrap keeps the whole table's
  pseudo-rows.
"""

import numpy as np

from synthony_eval.synthesizers.sequential.regressions import Logit, NormalRanks
from synthony_eval.synthesizers.sequential.sequential_synthesizer import (
    ColumnModel,
    ColumnTask,
    Resampling,
    SequentialSynthesizer,
)


class Parametric(SequentialSynthesizer):
    """Draws each column from a regression on the columns before it."""

    version = "1"
    max_levels = 60

    def _model(self, problem: ColumnTask, rng: np.random.Generator) -> ColumnModel:
        if not problem.predictors:
            return Resampling(problem.response, self.proper)
        return (Logit if problem.variable.categorical else NormalRanks)(problem, self.proper)
