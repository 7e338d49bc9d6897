"""Linear and logistic regression, set up once on the real table and fitted to each release.

statsmodels gives the same numbers, and a test holds us to it. It takes many times as long, and its
pseudo-inverse silently spreads a missing level's effect over the other coefficients. Here the
coefficients that the rows cannot give are marked instead.

Every matrix in this module has a row for each coefficient and a column for each record.
"""

import ast
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from synthony_eval.errors import InputError
from synthony_eval.synthesis.assessment.coded_rows import CodedRows
from synthony_eval.synthesis.assessment.expressions import (
    FACTORS,
    TRUTH,
    as_numbers,
    columns_in,
    evaluate,
    function_name,
)
from synthony_eval.synthesis.assessment.formulas import (
    Family,
    Formula,
    design_matrix,
    model_variable,
    parse_formula,
)
from synthony_eval.synthesis.assessment.overlap import Estimates, finite
from synthony_eval.synthesis.protection.people import MIN_PEOPLE, people_per_value
from synthony_eval.synthesis.scores.columns import Flags, Floats
from synthony_eval.synthesis.tables.read.release_files import level_name

# R's tolerance. With R's starting point it gives R's variances, which are those of the last step
# but one.
_TOLERANCE = 1e-8
_MAX_STEPS = 100
_MAX_HALVINGS = 40
_COLLINEAR = 1e-11
_NEGLIGIBLE_CHANGE = 1e-6
# A ridge this small changes no estimate, and keeps the equations solvable under separation.
_RIDGE = 1e-13
# Once the deviance has settled, a step still moves a separated record's logit by about 1.
_STILL_MOVING = 0.1
_CERTAIN_LOGIT = 20.0
_LARGEST_LOGIT = 200.0

_MAX_PATTERNS = 2**22


class Regression:
    """A formula whose coefficients are estimated from the real rows and from any release.

    The model is logistic if its response is a comparison, has levels or holds only 0 and 1, unless
    the formula starts with `linear:` or `logistic:`. It then predicts "not the reference level".
    `references` gives a column's reference level, which is otherwise its first. A formula that the
    real rows cannot fit raises `InputError`.
    """

    def __init__(
        self, formula: str, real: CodedRows, references: Mapping[str, str] | None = None
    ) -> None:
        self.formula = formula
        try:
            self._set_up(parse_formula(formula, real), real, references or {})
        except InputError as error:
            raise InputError(f"In the formula {formula!r}: {error}") from None
        self.names = self._design.names
        self._redundant: Flags | None = None
        self.real = self.fit(real)

    def fit(self, rows: CodedRows) -> Estimates:
        """Return the estimates, leaving out rows with a gap or a level that is not a real one."""
        outcome = self._outcome(rows)
        values = [predictor.read(rows) for predictor in self._design.variables]
        complete = np.isfinite([outcome, *values]).all(axis=0)
        if rows is self._real_rows:
            complete &= self._used
        if not (used := int(complete.sum())):
            return Estimates((None,) * len(self.names), (None,) * len(self.names), rows.size, 0)
        if used < rows.size:
            outcome, *values = (column[complete] for column in (outcome, *values))
        outcome, values, counts = self._grouped(outcome, values)
        with np.errstate(all="ignore"):
            fitted = fit_matrix(
                self._design.matrix(values, len(outcome)),
                outcome,
                logistic=self.family == "logistic",
                intercept=self._design.intercept,
                counts=counts,
                redundant=self._redundant,
            )
        if self._redundant is None:
            self._redundant = fitted.dropped
        absent = fitted.dropped if rows.origin is None else fitted.shifted
        absent = absent | ~np.isfinite(fitted.values + fitted.variances) | (fitted.variances < 0)
        return Estimates(
            values=finite(np.where(absent, np.nan, fitted.values)),
            variances=finite(np.where(absent, np.nan, fitted.variances)),
            rows=rows.size,
            used=used,
            separated=tuple(np.flatnonzero(fitted.separated & ~absent).tolist()),
            converged=fitted.converged,
        )

    def _set_up(self, formula: Formula, real: CodedRows, references: Mapping[str, str]) -> None:
        complete = _complete_rows([formula.response, *formula.variables], real)
        used = complete if real.people is None else _in_common_cells(formula, real, complete)
        self._real_rows, self._used = real, used
        self.rare_rows = int(complete.sum() - used.sum())
        """How many real rows are left out because few people share their levels."""
        self._design = design_matrix(formula, real, used, references)
        self._response = response = model_variable(formula.response, real, used, references)
        self.references = {v.name: v.levels[0] for v in self._design.variables if v.levels}
        outcomes = np.unique(response.read(real)[used]).tolist()
        if len(outcomes) < 2:
            among = " among the values that five people hold" * bool(self.rare_rows)
            raise InputError(f"{response.name} never varies in {real.table.name}{among}.")
        if not 0 < len(self._design.names) < used.sum():
            raise InputError(
                f"{used.sum():,} complete rows cannot give {len(self._design.names):,} "
                "coefficients. Change the terms."
            )
        is_binary = bool(response.levels) or outcomes == [0, 1]
        self.family: Family = formula.family or ("logistic" if is_binary else "linear")
        self._failure: float | None = None
        self.outcome = response.name
        """What is predicted, such as `smoke == "YES"`."""
        if self.family == "logistic" and not response.levels and len(outcomes) > 2:
            example = f"{response.name} > 0"
            raise InputError(f"a logistic response has two values. Write one such as {example}.")
        if self.family == "logistic" or (response.levels and len(outcomes) == 2):
            self._failure = response.keys[0] if response.levels else outcomes[0]
            levels = response.levels or tuple(map(level_name, outcomes))
            if len(levels) > 2:
                self.outcome += f' != "{levels[0]}"'
            elif levels != TRUTH:
                self.outcome += f' == "{levels[1]}"' if response.levels else f" == {levels[1]}"
        self._outcome(real)

    def _outcome(self, rows: CodedRows) -> Floats:
        values = evaluate(self._response.tree, rows)
        if self._failure is None:
            return as_numbers(values, self._response.name)
        known = np.isfinite(values.numbers)
        if 0 < len(self._response.levels) <= 2:
            known &= np.isin(values.numbers, self._response.keys)
        return np.where(known, values.numbers != self._failure, np.nan)

    def _grouped(
        self, outcome: Floats, values: list[Floats]
    ) -> tuple[Floats, list[Floats], Floats | None]:
        """Merge equal rows into one record with a count, which makes a fit of factors quick."""
        sizes = [2, *(len(predictor.levels) for predictor in self._design.variables)]
        if self.family == "linear" or not 0 < np.prod(sizes, dtype=float) <= _MAX_PATTERNS:
            return outcome, values, None
        keys = np.ravel_multi_index(tuple(np.array([outcome, *values], dtype=np.int64)), sizes)
        patterns, counts = np.unique(keys, return_counts=True)
        outcome, *values = np.array(np.unravel_index(patterns, sizes), dtype=np.float64)
        return outcome, values, counts.astype(np.float64)


@dataclass(frozen=True, eq=False)
class RegressionFit:
    """The coefficients of one fit, with flags for those that cannot be trusted."""

    values: Floats
    """0 where `dropped`."""
    variances: Floats
    dropped: Flags
    """The coefficients that earlier columns already span, which R reports as NA."""
    shifted: Flags
    """The dropped ones, and those whose meaning changes without them."""
    separated: Flags
    converged: bool = True


def fit_matrix(
    matrix: Floats,
    outcome: Floats,
    *,
    logistic: bool,
    intercept: bool,
    counts: Floats | None = None,
    redundant: Flags | None = None,
) -> RegressionFit:
    """Fit a regression to a design matrix, which is overwritten.

    `counts` says how many rows each record of a logistic model stands for. Dropping a `redundant`
    column shifts nothing, because the real table drops it too.
    """
    width = len(matrix)
    restore = _standardise(matrix, intercept)
    gram = matrix @ matrix.T
    dropped, nulls = _dependencies(gram)
    unexpected = np.ones(len(nulls), dtype=bool) if redundant is None else ~redundant[dropped]
    shifted = dropped | _changed_coefficients(nulls[unexpected], restore)
    if dropped.any():
        matrix, gram, restore = matrix[~dropped], gram[~dropped][:, ~dropped], restore[:, ~dropped]
    separated, converged = np.zeros(width, dtype=bool), True
    if logistic:
        counts = np.ones(len(outcome)) if counts is None else counts
        values, covariance, certain, converged = _newton(matrix, outcome, counts)
        if certain.any():
            rest = matrix[:, ~certain]
            separated = _changed_coefficients(_dependencies(rest @ rest.T)[1], restore)
    else:
        values, covariance = _least_squares(matrix, gram, outcome)
    variances = ((restore @ covariance) * restore).sum(axis=1)
    return RegressionFit(restore @ values, variances, dropped, shifted, separated, converged)


def probabilities(logits: Floats) -> Floats:
    """Return the logistic function of the logits, without overflow."""
    return np.asarray(1 / (1 + np.exp(-logits.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT))))


def _complete_rows(trees: list[ast.expr], real: CodedRows) -> Flags:
    """Return which real rows a fit uses. Raises `InputError` if a transform loses one."""
    used = np.ones(real.size, dtype=bool)
    for tree in trees:
        lost = ~np.isfinite(evaluate(tree, real).numbers)
        used &= ~lost
        for name in columns_in(tree):
            lost &= ~np.isnan(real.columns[name].numbers)
        if lost.any():
            raise InputError(
                f"{ast.unparse(tree)} is not a finite number in {lost.sum():,} rows of "
                f"{real.table.name}, first in row {lost.argmax() + 1}. "
                "Use a transform that fits every value, such as log(x + 1)."
            )
    if not used.any():
        raise InputError(f"no row of {real.table.name} has all of its columns. Leave some out.")
    return used


def _in_common_cells(formula: Formula, real: CodedRows, used: Flags) -> Flags:
    """Return the used rows whose levels, in every term, at least five people share.

    The coefficient of a level that one person holds is that person's outcome.
    """
    factors = {}
    for place, tree in enumerate([*formula.variables, formula.response]):
        values = evaluate(tree, real)
        codes, distinct = pd.factorize(values.numbers)
        if values.levels is not None or function_name(tree) in FACTORS or len(distinct) <= 2:
            factors[place] = codes
    cells = []
    for term in (*formula.terms, (len(formula.variables),)):
        cell = np.zeros(real.size, dtype=np.int64)
        for codes in (factors[place] for place in term if place in factors):
            cell = pd.factorize(cell * (codes.max() + 2) + codes)[0]
        cells.append(cell)
    # Leaving out the rows of one rare cell can make another one rare.
    while len(rows := np.flatnonzero(used)):
        people = pd.factorize(real.persons[rows])[0]
        holders = np.min([people_per_value(cell[rows], people) for cell in cells], axis=0)
        if holders.min() >= MIN_PEOPLE:
            return used
        used = used.copy()
        used[rows] = holders >= MIN_PEOPLE
    raise InputError("fewer than five people share any row's levels. Use fewer factors.")


def _standardise(matrix: Floats, intercept: bool) -> Floats:
    """Centre and scale the inputs in place, which keeps the normal equations accurate.

    Returns the matrix that turns the fitted coefficients back into those of the original inputs.
    """
    means = matrix.mean(axis=1) * intercept
    means[:1] = 0
    matrix -= means[:, None]
    spreads = np.sqrt(np.einsum("ij,ij->i", matrix, matrix) / matrix.shape[1])
    constant = spreads <= 1e-13 * np.abs(means)
    matrix[constant] = 0
    spreads[constant] = np.where(means[constant] == 0, 1, np.abs(means[constant]))
    matrix *= 1 / spreads[:, None]
    restore = np.diag(1 / spreads)
    restore[0] -= means / spreads
    return restore


def _dependencies(gram: Floats) -> tuple[Flags, Floats]:
    """Return the inputs that earlier ones span and, for each, a combination that is zero."""
    width = len(gram)
    dropped, floors = np.zeros(width, dtype=bool), _COLLINEAR * gram.diagonal()
    try:
        if (np.linalg.cholesky(gram).diagonal() ** 2 > floors).all():
            return dropped, np.zeros((0, width))
    except np.linalg.LinAlgError:
        pass
    # Gram-Schmidt on the coefficients: row j of `basis` makes what is new in column j.
    basis, projections = np.eye(width), np.zeros((width, width))
    for j in range(width):
        basis[j] -= projections[:j, j] @ basis[:j]
        along = basis[j] @ gram
        dropped[j] = along[j] <= floors[j] * (1 + basis[j] @ basis[j])
        if not dropped[j]:
            projections[j] = along / along[j]
    return dropped, basis[dropped]


def _changed_coefficients(nulls: Floats, restore: Floats) -> Flags:
    """Return which coefficients change along any of the directions in `nulls`."""
    moves = np.abs(nulls @ restore.T)
    dust = _NEGLIGIBLE_CHANGE * np.outer(
        np.abs(nulls).max(axis=1, initial=0), np.abs(restore).max(axis=1)
    )
    return np.asarray((moves > dust).any(axis=0))


def _least_squares(matrix: Floats, gram: Floats, outcome: Floats) -> tuple[Floats, Floats]:
    """Return the coefficients and their covariance."""
    inverse = np.linalg.inv(gram)
    values = inverse @ (matrix @ outcome)
    # A second pass on the residuals wins back the digits that the normal equations lose.
    values += inverse @ (matrix @ (outcome - values @ matrix))
    residuals, spare = outcome - values @ matrix, len(outcome) - len(matrix)
    return values, inverse * (residuals @ residuals / spare if spare > 0 else np.nan)


def _newton(matrix: Floats, outcome: Floats, counts: Floats) -> tuple[Floats, Floats, Flags, bool]:
    """Fit a logistic model by Newton's method.

    Returns the coefficients, their covariance, which records are fitted with certainty, and whether
    the fit converged.
    """
    signs = 2 * outcome - 1

    def deviance(logits: Floats) -> float:
        wrongness = -signs * logits
        return float(2 * counts @ (wrongness.clip(min=0) + np.log1p(np.exp(-np.abs(wrongness)))))

    values, logits, loss = np.zeros(len(matrix)), signs * np.log(3), np.inf
    weighted, converged = np.empty_like(matrix), False
    for step in range(_MAX_STEPS):
        # The probability of the other outcome stays precise as a record becomes certain.
        miss = probabilities(-signs * logits)
        weights = counts * miss * (1 - miss)
        np.multiply(matrix, np.sqrt(weights), out=weighted)
        information = weighted @ weighted.T
        information.flat[:: len(matrix) + 1] *= 1 + _RIDGE
        pull = counts * signs * miss
        if step == 0:
            # The start is a logit for each record, not a set of coefficients.
            pull, logits = pull + weights * logits, np.zeros_like(logits)
        change = np.linalg.solve(information, matrix @ pull)
        move, share = change @ matrix, 1.0
        # R takes the whole step even when it makes the fit worse, and then diverges on outliers.
        for _ in range(_MAX_HALVINGS):
            if (new_loss := deviance(logits + share * move)) <= loss * (1 + 1e-12):
                break
            share /= 2
        values, logits = values + share * change, logits + share * move
        converged = share == 1 and abs(loss - new_loss) < _TOLERANCE * (new_loss + 0.1)
        loss = new_loss
        if converged:
            break
    certain = (np.abs(move) > _STILL_MOVING) | (np.abs(logits) > _CERTAIN_LOGIT)
    covariance = np.asarray(np.linalg.inv(information), dtype=np.float64)
    return values, covariance, certain & (signs * logits > 0), converged
