"""AIM: an adaptive and iterative mechanism for differentially private synthetic data.

McKenna, Mullins, Sheldon and Miklau (2022). Each round selects the marginal that the model gets
most wrong, measures it with Gaussian noise, and estimates the model again. When a measurement
barely moves the model, later rounds get four times the budget.

Departures from the paper:

- It takes a table that is already discrete. Here the bins are chosen privately first, from the same
  budget, and their histograms are the one-way marginals that start the model.
- The workload is every marginal of `degree` columns: 2 by default, as in the authors' code, where
  the paper's experiments use 3.
- For speed, the model may hold 0.5 MB instead of 80 MB, the rounds are at most 160 where the paper
  allows 16 a column, and a round takes fewer steps of estimation. Where there are more than 1,000
  candidates of several columns, a round considers a random 1,000.
"""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated

import numpy as np
from pydantic import Field

from synthony_eval.synthesis.synthesizers.encoding.features import Indices
from synthony_eval.synthesis.synthesizers.private.accounting import Allowance
from synthony_eval.synthesis.synthesizers.private.bins import Binning
from synthony_eval.synthesis.synthesizers.private.graphical_model import (
    Clique,
    GraphicalModel,
    MarginalEstimator,
    cells,
    model_size,
)
from synthony_eval.synthesis.synthesizers.private.private_synthesizer import PrivateSynthesizer

_MAX_CANDIDATES = 1000

_ROUNDS_PER_COLUMN, _MAX_ROUNDS = 16, 160
_SELECT_SHARE = 0.1
_ROUND_STEPS, _FINAL_STEPS = 60, 1000
_CELLS_PER_MB = 2**20 // 8


@dataclass(kw_only=True, eq=False)
class AIM(PrivateSynthesizer):
    """Draws rows from a graphical model of noisy marginals, which it selects adaptively.

    See `PrivateSynthesizer` for the guarantee and its conditions.
    """

    degree: Annotated[int, Field(ge=1, le=3)] = 2
    """The most columns in a marginal of the workload."""
    max_model_mb: Annotated[float, Field(gt=0, le=1000)] = 0.5
    """The most memory that the model's tables may take."""

    def _learn(
        self, codes: Indices, binning: Binning, target: int | None, rng: np.random.Generator
    ) -> None:
        estimator = MarginalEstimator(binning.sizes, binning.rows)
        for column, bins in enumerate(binning.columns):
            estimator.add((column,), bins.counts, bins.variance)
        model = estimator.fit(_FINAL_STEPS)
        limit = self.max_model_mb * _CELLS_PER_MB
        workload = Workload(codes, binning, self.degree, limit)

        rho = self.ledger.rho / min(_ROUNDS_PER_COLUMN * len(binning.sizes), _MAX_ROUNDS)
        last = not workload.cliques
        while not last:
            if last := self.ledger.remaining <= 2 * rho:
                rho = self.ledger.remaining
            selecting = self.ledger.pay("select a marginal", _SELECT_SHARE * rho, rng)
            measuring = self.ledger.pay("measure a marginal", (1 - _SELECT_SHARE) * rho, rng)
            # The model may grow only as fast as the budget is spent.
            room = limit * self.ledger.spent / self.ledger.rho
            clique = workload.select(model, estimator.cliques, room, measuring.sigma, selecting)
            counts = measuring.measure(workload.counts(clique))
            estimator.add(clique, counts, measuring.sigma**2)
            before, model = model, estimator.fit(_FINAL_STEPS if last else _ROUND_STEPS)
            moved = binning.rows * np.abs(model.marginal(clique) - before.marginal(clique)).sum()
            if moved <= _expected_noise(measuring.sigma, len(counts)):
                rho *= 4
        self._model = model

    def _draw(self, rows: int, rng: np.random.Generator) -> Indices:
        return self._model.sample(rows, rng)


class Workload:
    """The marginals that a round may select, and their real counts."""

    def __init__(self, codes: Indices, binning: Binning, degree: int, limit: float) -> None:
        self._sizes, self._rows = binning.sizes, binning.rows
        varying = [column for column, size in enumerate(self._sizes) if size > 1]
        self.cliques = [
            clique
            for width in range(1, degree + 1)
            for clique in combinations(varying, width)
            if width == 1 or cells(self._sizes, clique) <= limit
        ]
        self._codes = codes
        self._counts: dict[Clique, Indices] = {}
        self._needs: dict[Clique, int] = {}

    def counts(self, clique: Clique) -> Indices:
        """Return the real counts of the marginal's cells."""
        if clique not in self._counts:
            shape = [self._sizes[column] for column in clique]
            flat = np.ravel_multi_index(tuple(self._codes[:, column] for column in clique), shape)
            self._counts[clique] = np.bincount(flat, minlength=math.prod(shape))
        return self._counts[clique]

    def select(
        self,
        model: GraphicalModel,
        measured: list[Clique],
        room: float,
        sigma: float,
        allowance: Allowance,
    ) -> Clique:
        """Choose the marginal to measure next, among those that keep the model within `room`."""
        candidates = self._shortlist(allowance.rng)
        # The paper's weight, the columns shared with each marginal of the workload summed, is
        # proportional to a candidate's width when the workload holds every marginal of one degree.
        weights = np.array([len(clique) for clique in candidates])
        gains = np.array([self._gain(model, clique, sigma) for clique in candidates])
        # A row moves a gain by at most 1, either way.
        noisy = allowance.perturb(weights * gains, spread=2.0 * weights.max())
        # Whether a candidate fits is public, so the first that does is the mechanism's choice
        # among all that do, and most sizes need never be worked out.
        return next(
            candidates[int(place)]
            for place in np.argsort(-noisy, kind="stable")
            if self._fits(candidates[place], measured, room)
        )

    def _shortlist(self, rng: np.random.Generator) -> list[Clique]:
        """Return every candidate or, for a very wide table, single columns and a random sample."""
        singles = sum(len(clique) == 1 for clique in self.cliques)
        if len(self.cliques) <= singles + _MAX_CANDIDATES:
            return self.cliques
        others = rng.choice(len(self.cliques) - singles, _MAX_CANDIDATES, replace=False)
        return self.cliques[:singles] + [self.cliques[singles + place] for place in others]

    def _gain(self, model: GraphicalModel, clique: Clique, sigma: float) -> float:
        """Return how much closer to the real counts a measurement would be than the model is."""
        errors = self.counts(clique) - self._rows * model.marginal(clique).ravel()
        return float(np.abs(errors).sum()) - _expected_noise(sigma, len(errors))

    def _fits(self, clique: Clique, measured: list[Clique], room: float) -> bool:
        if any(set(clique) <= set(other) for other in measured):
            return True
        # The model only grows, so what did not fit need not be tried until there is room for it.
        if self._needs.get(clique, 0) <= room:
            self._needs[clique] = model_size(self._sizes, [*measured, clique])
        return self._needs[clique] <= room


def _expected_noise(sigma: float, size: int) -> float:
    """Return the expected absolute error of a measurement, summed over its `size` cells."""
    return math.sqrt(2 / math.pi) * sigma * size
