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

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri

from synthony_eval.synthesis.synthesizers.encoding.features import Donors, Indices, Matrix, Vector
from synthony_eval.synthesis.synthesizers.sequential.sequential_synthesizer import (
    ColumnModel,
    ColumnTask,
    ModelledColumn,
    SequentialSynthesizer,
    bootstrap,
    resample,
)

_MAX_TERMS = 300
_ROWS_PER_TERM = 3
"""The fewest rows for each term. With as many terms as rows, a regression repeats the rows."""

_RIDGE = 1e-5
"""The ridge penalty, as a share of each term's sum of squares. It allows collinear terms."""

_MAX_COEFFICIENTS = 10_000
_MAX_HESSIAN = 1024
"""With more coefficients than this, the Hessian leaves out how classes bear on each other."""
_ROUNDS, _STEPS_PER_ROUND, _STEPS_PER_BOOTSTRAP = 8, 20, 60
_TOLERANCE = 0.02
"""The distance from the maximum, in standard errors, at which a logistic fit stops."""
_CHUNK_ROWS = 1024

_Blocks = NDArray[np.float64]
"""The square matrices along the diagonal of a larger one."""


class Parametric(SequentialSynthesizer):
    """Draws each column from a regression on the columns before it."""

    max_levels: ClassVar[int | None] = 60

    def _model(self, task: ColumnTask, rng: np.random.Generator) -> ColumnModel:
        if not task.predictors:
            return Resampling(task.response, self.proper)
        return (Logit if task.variable.categorical else NormalRanks)(task, self.proper)


@dataclass(frozen=True)
class Resampling:
    """The model of a response that has no predictors."""

    response: Indices
    proper: bool

    def draw(self, inputs: Indices, rng: np.random.Generator) -> Indices:
        return self.response[resample(len(self.response), len(inputs), self.proper, rng)]


class NormalRanks:
    """Draws a number by regressing its normal scores, and takes the real value at that rank."""

    def __init__(self, task: ColumnTask, proper: bool) -> None:
        self._design, self._proper = _Design(task), proper
        self._sorted = np.sort(task.response)
        counts = np.bincount(task.response)
        mean_ranks = counts.cumsum() - (counts - 1) / 2
        scores = ndtri(mean_ranks[task.response] / (len(self._sorted) + 1))
        self._fit = _LeastSquares(self._design.expand(task.inputs), scores)

    def draw(self, inputs: Indices, rng: np.random.Generator) -> Indices:
        fit, size = self._fit, len(self._sorted)
        coefficients, spread = fit.posterior(rng) if self._proper else (fit.estimates, fit.spread)
        scores = rng.normal(self._design.expand(inputs) @ coefficients, spread)
        places: Indices = np.rint(ndtr(scores) * (size + 1)).clip(1, size).astype(np.intp) - 1
        return self._sorted[places]


class MeanMatching:
    """Draws the number of one of the `donors` real rows whose predicted means are nearest."""

    def __init__(self, task: ColumnTask, proper: bool, donors: int) -> None:
        self._design, self._proper = _Design(task), proper
        self._donors = min(donors, len(task.response))
        terms = self._design.expand(task.inputs)
        values = _standardised(task.variable.values, task.response)[task.response]
        self._fit = _LeastSquares(terms, values)
        means = _predict(terms, self._fit.estimates)
        order = np.argsort(means, kind="stable")
        self._means, self._response = means[order], task.response[order]
        self._ties = np.unique(self._means, return_inverse=True)[1]
        self._tied = Donors(self._ties)

    def draw(self, inputs: Indices, rng: np.random.Generator) -> Indices:
        # Real rows keep their estimated means, even when new rows use drawn coefficients.
        coefficients = self._fit.posterior(rng)[0] if self._proper else self._fit.estimates
        wanted = _predict(self._design.expand(inputs), coefficients)
        # The nearest rows are a run of the sorted means. Slide it while that brings it nearer.
        size, means = self._donors, self._means
        first = np.searchsorted((means[: len(means) - size] + means[size:]) / 2, wanted)
        chosen = first + rng.integers(size, size=len(wanted))
        # Rows with the same mean are equally near, though only some of them fit in the run.
        return self._response[self._tied.draw(self._ties[chosen], rng)]


class Logit:
    """Draws a category from a binary or multinomial logistic regression.

    As in synthpop, a few light pseudo-rows of every class are added near the predictors' means
    (White, Daniel and Royston 2010). The likelihood then has one finite maximum, even if the real
    rows are separated or the terms collinear.

    A proper draw takes new coefficients: from the normal posterior for two classes, and from a fit
    to a bootstrap for more.
    """

    def __init__(self, task: ColumnTask, proper: bool) -> None:
        counts = np.bincount(task.response)
        # The commonest class comes first, as the reference that the others are compared with.
        self._classes = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        self._design = _Design(task, min(_MAX_TERMS, _MAX_COEFFICIENTS // len(self._classes)))
        self._proper = proper
        terms = self._design.expand(task.inputs)
        self._pseudo_rows = _pseudo_rows(terms, len(self._classes))
        likelihood = _Likelihood.of(terms, self._classes[:, None] == task.response)
        self._estimates, root = _fit(likelihood + self._pseudo_rows)
        if proper:
            self._task, self._root = task, root

    def draw(self, inputs: Indices, rng: np.random.Generator) -> Indices:
        coefficients = self._redraw(rng) if self._proper else self._estimates
        shares, _ = _softmax(coefficients, self._design.expand(inputs))
        chosen: Indices = (shares[:-1].cumsum(axis=0) < rng.random(len(inputs))).sum(axis=0)
        return self._classes[chosen]

    def _redraw(self, rng: np.random.Generator) -> Matrix:
        if len(self._classes) == 2:
            return _moved(self._estimates, self._root, rng.normal(size=self._estimates.size))
        rows, repeats = np.unique(bootstrap(len(self._task.response), rng), return_counts=True)
        sample = self._task.take(rows)
        counts = (self._classes[:, None] == sample.response) * repeats
        likelihood = _Likelihood.of(self._design.expand(sample.inputs), counts) + self._pseudo_rows
        return _climb(likelihood, self._estimates, self._root, _STEPS_PER_BOOTSTRAP)[0]


class _Design:
    """The terms of a regression: an intercept, standardised numbers and dummies for levels.

    A category's commonest level has no dummy. A missing number is set to its mean, and has a dummy.
    If there are too many terms, the rarest levels lose theirs and share the intercept with the
    commonest.
    """

    def __init__(self, task: ColumnTask, max_terms: int = _MAX_TERMS) -> None:
        terms = [
            (support, place, term)
            for place, variable in enumerate(task.predictors)
            for support, term in _terms(variable, task.inputs[:, place])
        ]
        terms.sort(key=lambda term: -term[0])
        self._terms = terms[: min(max_terms, len(task.inputs) // _ROWS_PER_TERM)]

    def expand(self, inputs: Indices) -> Matrix:
        """Return the design matrix of these rows."""
        columns = np.ones((1 + len(self._terms), len(inputs)))
        ranks = np.ascontiguousarray(inputs.T)
        for column, (_, place, term) in zip(columns[1:], self._terms, strict=True):
            column[:] = ranks[place] == term if isinstance(term, int) else term[ranks[place]]
        return columns.T


def _terms(variable: ModelledColumn, ranks: Indices) -> Iterator[tuple[int, int | Vector]]:
    """Yield the real rows that support each term, and the rank it marks or each rank's score."""
    counts = np.bincount(ranks, minlength=len(variable.values))
    if variable.categorical:
        counts[counts.argmax()] = 0
        yield from ((counts[rank], int(rank)) for rank in np.flatnonzero(counts))
        return
    seen = ranks[~np.isnan(variable.values)[ranks]]
    if len(seen) and seen.min() < seen.max():
        yield len(seen), _standardised(variable.values, seen)
    if 0 < len(seen) < len(ranks):
        yield counts[-1], len(counts) - 1


def _standardised(values: Vector, seen: Indices) -> Vector:
    """Return the standard score of each of `values`, by the mean and spread of those `seen`."""
    # Within the range seen, no score is extreme and no square overflows.
    low, high = values[seen].min(), values[seen].max()
    if low == high:
        return np.zeros(len(values))
    scaled = values.clip(low, high) / max(abs(low), abs(high))
    scores: Vector = (scaled - scaled[seen].mean()) / scaled[seen].std()
    return np.nan_to_num(scores)


class _LeastSquares:
    """A linear regression, fitted by least squares with a slight ridge."""

    def __init__(self, terms: Matrix, values: Vector) -> None:
        gram = terms.T @ terms
        gram += _RIDGE * np.diag(gram.diagonal())
        self._root = np.linalg.inv(np.linalg.cholesky(gram)).T
        self.estimates: Vector = self._root @ (self._root.T @ (terms.T @ values))
        self._squares = float(np.square(values - terms @ self.estimates).sum())
        self._freedom = max(len(values) - len(gram), 1)
        self.spread = float(np.sqrt(self._squares / self._freedom))

    def posterior(self, rng: np.random.Generator) -> tuple[Vector, float]:
        """Return coefficients and a residual spread drawn under a flat prior (Rubin 1987)."""
        spread = float(np.sqrt(self._squares / rng.chisquare(self._freedom)))
        return self.estimates + spread * self._root @ rng.normal(size=len(self._root)), spread


def _predict(terms: Matrix, coefficients: Vector) -> Vector:
    """Return the predicted means, summed term by term.

    A matrix product may give equal rows means that differ in the last digit.
    """
    means = np.zeros(len(terms))
    for column, coefficient in zip(terms.T, coefficients, strict=True):
        means += coefficient * column
    return means


@dataclass(frozen=True)
class _Likelihood:
    """The likelihood of a logistic regression on weighted rows.

    Its coefficients have a row for each class but the first, and a column for each term.
    """

    terms: Matrix
    weights: Vector
    totals: Matrix
    """The weighted sum of each term within each class, the first included."""

    @classmethod
    def of(cls, terms: Matrix, counts: NDArray[np.generic]) -> Self:
        """Return the likelihood, given the weight of each class (down) in each row (across)."""
        weights = counts.astype(float)
        return cls(terms, weights.sum(axis=0), weights @ terms)

    def __add__(self, other: Self) -> "_Likelihood":
        return _Likelihood(
            np.hstack([self.terms.T, other.terms.T]).T,
            np.concatenate([self.weights, other.weights]),
            self.totals + other.totals,
        )

    def loss(self, coefficients: Matrix) -> tuple[float, Matrix]:
        """Return the negative log-likelihood and its gradient."""
        shares, log_sums = _softmax(coefficients, self.terms)
        shares *= self.weights
        loss = self.weights @ log_sums - np.vdot(coefficients, self.totals[1:])
        return float(loss), shares[1:] @ self.terms - self.totals[1:]

    def covariance_root(self, coefficients: Matrix) -> _Blocks:
        """Return R such that R R' is the inverse of the Hessian."""
        shares = _softmax(coefficients, self.terms)[0][1:]
        groups = np.split(shares, 1 if coefficients.size <= _MAX_HESSIAN else len(shares))
        hessians = np.array([self._hessian(group) for group in groups])
        # Rounding must not leave a flat direction with a curvature below zero.
        hessians += 1e-10 * self.weights.sum() * np.eye(hessians.shape[1])
        return np.linalg.inv(np.linalg.cholesky(hessians)).mT

    def _hessian(self, shares: Matrix) -> Matrix:
        width = self.terms.shape[1]
        hessian = np.zeros((len(shares) * width,) * 2)
        for start in range(0, len(self.weights), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            terms = self.terms[rows].T * np.sqrt(self.weights[rows])
            products = (shares[:, None, rows] * terms).reshape(len(hessian), -1)
            hessian -= products @ products.T
            for first in range(0, len(hessian), width):
                block = slice(first, first + width)
                hessian[block, block] += products[block] @ terms.T
        return hessian


def _pseudo_rows(terms: Matrix, classes: int) -> _Likelihood:
    """Return the likelihood of the pseudo-rows that keep a logistic fit finite.

    Each has one term half a standard deviation above or below its mean, and the other terms at
    their means. Together they weigh as much as one real row for each term.
    """
    shifts = np.diag(terms.std(axis=0) / 2)[1:] if terms.shape[1] > 1 else np.zeros((1, 1))
    rows = (terms.mean(axis=0) + np.vstack([shifts, -shifts])).clip(terms.min(0), terms.max(0))
    weight = terms.shape[1] / (classes * len(rows))
    return _Likelihood.of(rows, np.full((classes, len(rows)), weight))


def _fit(likelihood: _Likelihood) -> tuple[Matrix, _Blocks]:
    """Return the coefficients of greatest likelihood, and the root of their covariance.

    The fit is L-BFGS in coordinates in which the Hessian is the identity, so that its steps are
    nearly Newton's. A bootstrap starts from these estimates and uses these coordinates, so only
    this fit pays for Hessians. Every step raises the likelihood, so a fit that runs out of steps is
    still no worse than the classes' shares, from which it began.
    """
    sizes = likelihood.totals[:, 0]
    coefficients = np.zeros_like(likelihood.totals[1:])
    coefficients[:, 0] = np.log(sizes[1:] / sizes[0])
    for _ in range(_ROUNDS):
        root = likelihood.covariance_root(coefficients)
        coefficients, steps = _climb(likelihood, coefficients, root, _STEPS_PER_ROUND)
        # Only near the maximum, where the Hessian is the right one, are so few steps enough.
        if steps <= 2:
            break
    return coefficients, root


def _climb(likelihood: _Likelihood, start: Matrix, root: _Blocks, steps: int) -> tuple[Matrix, int]:
    """Return the coefficients after at most `steps` of L-BFGS, and how many it took."""

    def loss(offset: Vector) -> tuple[float, Vector]:
        value, gradient = likelihood.loss(_moved(start, root, offset))
        return value, (gradient.reshape(len(root), 1, -1) @ root).ravel()

    options = {"maxiter": steps, "gtol": _TOLERANCE, "ftol": 0}
    result = minimize(loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options)
    return _moved(start, root, result.x), result.nit


def _moved(coefficients: Matrix, root: _Blocks, offset: Vector) -> Matrix:
    """Return the coefficients moved by `offset`, which is in standard errors."""
    return coefficients + (root @ offset.reshape(len(root), -1, 1)).reshape(coefficients.shape)


def _softmax(coefficients: Matrix, terms: Matrix) -> tuple[Matrix, Vector]:
    """Return each class's share (down) in each row (across), and the log of each row's divisor."""
    shares = np.zeros((len(coefficients) + 1, len(terms)))
    np.matmul(coefficients, terms.T, out=shares[1:])
    largest = shares.max(axis=0)
    shares -= largest
    # The floor keeps out subnormal numbers, on which arithmetic is many times slower.
    np.exp(shares.clip(-100, None, out=shares), out=shares)
    sums = shares.sum(axis=0)
    shares /= sums
    return shares, largest + np.log(sums)
