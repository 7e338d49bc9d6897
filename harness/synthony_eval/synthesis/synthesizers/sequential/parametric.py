"""Sequential regressions: the parametric defaults of synthpop (Nowok, Raab and Dibben 2016).

A number is drawn from a linear regression on the normal scores of its ranks, and a category from
a logistic or multinomial one. A column without predictors is resampled. Proper synthesis draws the
coefficients from their posterior or, for more than two classes, fits them to a bootstrap.

As in synthpop, tied values share one score. So a number that is mostly one value, such as zero,
comes back as that value still more often.

Departures from synthpop:
- An ordered category is treated like any other, not by proportional odds.
- A category of more than 60 levels, which synthpop refuses, has its rarest levels pooled.
- A regression has at most 300 terms, one term for every three rows, and 10,000 coefficients. The
  rarest levels of its predictors are the first to lose their terms.
- A predictor's reference level is its commonest.
- A bootstrap keeps the whole table's pseudo-rows, which `Logit` describes.
"""

import numpy as np

from synthony_eval.synthesis.synthesizers.sequential.regressions import Logit, NormalRanks
from synthony_eval.synthesis.synthesizers.sequential.sequential_synthesizer import (
    ColumnModel,
    ColumnTask,
    Resampling,
    SequentialSynthesizer,
)


class Parametric(SequentialSynthesizer):
    """Draws each column from a regression on the columns before it."""

    version = "1"
    max_levels = 60

    def _model(self, task: ColumnTask, rng: np.random.Generator) -> ColumnModel:
        if not task.predictors:
            return Resampling(task.response, self.proper)
        return (Logit if task.variable.categorical else NormalRanks)(task, self.proper)
