"""Linear and logistic regression, set up once on the real table and fitted to each release.

statsmodels gives the same numbers, and a test holds us to it. It takes many times as long, and its
pseudo-inverse silently spreads a missing level's effect over the other coefficients. Here the
coefficients that the rows cannot give are marked instead.

Every matrix in this module has a row for each coefficient and a column for each record.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from synthony_eval.errors import InputError
from synthony_eval.synthesis.assessment.coded_rows import CodedRows
from synthony_eval.synthesis.assessment.estimates import Estimates, OverlapRule, combine
from synthony_eval.synthesis.assessment.expressions import TRUTH, as_numbers, evaluate
from synthony_eval.synthesis.assessment.formulas import Formula
from synthony_eval.synthesis.assessment.results import FitProblem, RegressionFinding
from synthony_eval.synthesis.scores.columns import Flags, Floats
from synthony_eval.synthesis.tables.read.options import listed
from synthony_eval.synthesis.tables.read.release_files import level_name

_STATED_FAMILY = re.compile(r"\s*(linear|logistic)\s*:")
# A release has gaps of its own, so it uses a few rows more or fewer than the real table.
_USUAL_LOSS = 0.02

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
        self.formula, self._real_rows = formula, real
        stated = _STATED_FAMILY.match(formula)
        try:
            self._design = Formula(formula[stated.end() if stated else 0 :], real, references or {})
            self._choose_outcome(stated[1] if stated else None)
        except InputError as error:
            raise InputError(f"In the formula {formula!r}: {error}") from None
        self.names = self._design.names
        self._redundant: Flags | None = None
        self.real = self.fit(real)

    @np.errstate(all="ignore")
    def fit(self, rows: CodedRows) -> Estimates:
        """Return the estimates, leaving out rows with a gap or a level that is not a real one."""
        outcome = self._outcome(rows)
        values = [predictor.read(rows) for predictor in self._design.variables]
        complete = np.isfinite([outcome, *values]).all(axis=0)
        if rows is self._real_rows:
            complete &= self._design.used
        if not (used := int(complete.sum())):
            unknown = np.full(len(self.names), np.nan)
            return Estimates(unknown, unknown, rows.size, 0, np.zeros(len(unknown), dtype=bool))
        if used < rows.size:
            outcome, *values = (column[complete] for column in (outcome, *values))
        outcome, values, counts = self._grouped(outcome, values)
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
        estimates, variances = np.where(absent, np.nan, [fitted.values, fitted.variances])
        separated = fitted.separated & ~absent
        return Estimates(estimates, variances, rows.size, used, separated, fitted.converged)

    def finding(self, fits: Sequence[Estimates], rule: OverlapRule) -> RegressionFinding:
        """Compare the releases' fits with the real one, and say what went wrong in either."""
        combined = combine(self.real, fits, rule)
        problems = self._release_problems(fits, wanted=~np.isnan(combined.real[0]))
        return RegressionFinding(
            ci_overlap=combined.mean,
            high_overlap_share=combined.high_share,
            formula=self.formula,
            family=self.family,
            outcome=self.outcome,
            references={v.name: v.levels[0] for v in self._design.variables if v.levels},
            rows=self.real.used,
            coefficients=combined.quantities(self.names),
            problems=[*self._real_problems(), *problems],
        )

    def _choose_outcome(self, stated_family: str | None) -> None:
        real, response, used = self._real_rows, self._design.response, self._design.used
        outcomes = np.unique(response.read(real)[used]).tolist()
        if len(outcomes) < 2:
            among = " among the values that five people hold" * bool(self._design.rare_rows)
            raise InputError(f"{response.name} never varies in {real.table.name}{among}.")
        if not 0 < len(self._design.names) < used.sum():
            raise InputError(
                f"{used.sum():,} complete rows cannot give {len(self._design.names):,} "
                "coefficients. Change the terms."
            )
        is_binary = bool(response.levels) or outcomes == [0, 1]
        self.family = stated_family or ("logistic" if is_binary else "linear")
        self._failure: float | None = None
        self.outcome = response.name
        """What is predicted, such as `smoke == "YES"`."""
        if self.family == "logistic" and not response.levels and len(outcomes) > 2:
            example = f"{response.name} > 0"
            raise InputError(f"a logistic response has two values. Write one such as {example}.")
        if self.family == "logistic" or len(response.levels) == 2:
            self._failure = (response.keys or outcomes)[0]
            if not response.levels:
                self.outcome += f" == {level_name(outcomes[1])}"
            elif len(response.levels) > 2:
                self.outcome += f' != "{response.levels[0]}"'
            elif tuple(response.levels) != TRUTH:
                self.outcome += f' == "{response.levels[1]}"'
        self._outcome(real)

    def _outcome(self, rows: CodedRows) -> Floats:
        response = self._design.response
        values = evaluate(response.tree, rows)
        if self._failure is None:
            return as_numbers(values, response.name)
        known = np.isfinite(values.numbers)
        if len(response.levels) == 2:
            known &= np.isin(values.numbers, response.keys)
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

    def _real_problems(self) -> Iterator[FitProblem]:
        effect = "Each is left out of the overlap."
        if rare_rows := self._design.rare_rows:
            message = (
                f"The fit leaves out {rare_rows:,} of the real rows, whose level or combination "
                "of levels fewer than five people hold. Its coefficient would disclose them."
            )
            yield FitProblem(kind="rows_left_out", releases=0, message=message)
        if not self.real.converged:
            message = "On the real table the fit did not converge, so nothing is compared."
            yield FitProblem(kind="not_converged", releases=0, message=message)
        if names := self._names_of(self.real.separated):
            message = (
                "In the real table the outcome is separated, so there is no finite estimate of "
                f"{listed(names)}. {effect} "
                "Merge rare levels, or choose a commoner reference level."
            )
            yield FitProblem(kind="separation", releases=0, coefficients=names, message=message)
        if names := self._names_of(np.isnan(self.real.values)):
            message = f"In the real table other terms already determine {listed(names)}. {effect}"
            yield FitProblem(kind="not_estimable", releases=0, coefficients=names, message=message)

    def _release_problems(self, fits: Sequence[Estimates], wanted: Flags) -> Iterator[FitProblem]:
        def problem(kind: str, count: int, words: str, names: Sequence[str] = ()) -> FitProblem:
            releases = "the release" if len(fits) == 1 else f"{count} of {len(fits)} releases"
            message = f"In {releases} {words}"
            return FitProblem(kind=kind, releases=count, coefficients=names, message=message)

        effect = "Each is estimated from the other releases, and overlaps 0 if there are none."
        effect = effect if len(fits) > 1 else "Each overlaps 0."
        separated = wanted & [fit.separated for fit in fits]
        absent = wanted & np.isnan([fit.values for fit in fits])
        for kind, flags, cause in (
            ("separation", separated, "the outcome is separated, so there is no finite"),
            ("not_estimable", absent, "a level is missing or terms are collinear, so there is no"),
        ):
            if names := self._names_of(flags.any(axis=0)):
                words = f"{cause} estimate of {listed(names)}. {effect}"
                yield problem(kind, int(flags.any(axis=1).sum()), words, names)
        if count := sum(not fit.converged for fit in fits):
            yield problem("not_converged", count, "the fit did not converge, and is not used.")
        usual = self.real.used / self.real.rows - _USUAL_LOSS * (self.real.used < self.real.rows)
        if lost := [fit.rows - fit.used for fit in fits if fit.used / fit.rows < usual]:
            words = (
                f"the fit leaves out more rows than in the real table, {sum(lost):,} in all. They "
                "hold a gap, a new level, or a value that a transform cannot take."
            )
            yield problem("rows_left_out", len(lost), words)

    def _names_of(self, flags: ArrayLike) -> list[str]:
        return [self.names[place] for place in np.flatnonzero(flags)]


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
    converged: bool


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
    with suppress(np.linalg.LinAlgError):
        if (np.linalg.cholesky(gram).diagonal() ** 2 > floors).all():
            return dropped, np.zeros((0, width))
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
    sizes = np.outer(np.abs(nulls).max(axis=1, initial=0), np.abs(restore).max(axis=1))
    return np.asarray((moves > _NEGLIGIBLE_CHANGE * sizes).any(axis=0))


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
