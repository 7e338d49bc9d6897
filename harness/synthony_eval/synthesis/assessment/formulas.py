"""Parse a model formula, and build its design matrix. formulaic expands `*`, `:` and `^`.

The matrix's columns are fixed by the real table and kept for every release. Factors have treatment
contrasts, under R's rule for when a term keeps its reference level.
"""

import ast
import math
import re
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd

from synthony_eval.errors import InputError
from synthony_eval.synthesis.assessment import expressions
from synthony_eval.synthesis.assessment.coded_rows import CodedRows
from synthony_eval.synthesis.assessment.expressions import FACTORS, evaluate, function_name
from synthony_eval.synthesis.protection.people import MIN_PEOPLE, people_per_value
from synthony_eval.synthesis.scores.columns import Flags, Floats
from synthony_eval.synthesis.tables.read.release_files import level_name

Term = tuple[int, ...]
"""A product of variables, by position. The intercept is the product of none."""
Coefficient = Sequence[tuple[int, int]]
"""Each variable of its term, and the position of its level, which is 0 for a number."""

INTERCEPT = "Intercept"
_DOT = re.compile(r"(?<![\w.])\.(?![\w.])")
_MAX_COEFFICIENTS = 1000


class ModelVariable:
    """A response or a predictor: a number, or a factor with the levels of the `used` real rows."""

    def __init__(
        self, tree: ast.expr, real: CodedRows, used: Flags, references: Mapping[str, str]
    ) -> None:
        values, inner, stated = evaluate(tree, real), tree, None
        while isinstance(inner, ast.Call) and function_name(inner) in FACTORS:
            stated = _stated_reference(inner) if stated is None else stated
            inner = inner.args[0]
        self.tree, self.name = tree, ast.unparse(inner)
        is_factor = values.levels is not None or inner is not tree
        self.keys: list[float] = np.unique(values.numbers[used]).tolist() if is_factor else []
        """What `tree` evaluates to at each level."""
        self.levels = [values.levels[int(k)] if values.levels else level_name(k) for k in self.keys]
        """A factor's levels, with the reference first. A number has none."""
        reference = references.get(self.name) if stated is None else stated
        if is_factor and reference is not None:
            place = expressions.level_place(reference, self.levels, self.name)
            self.keys.insert(0, self.keys.pop(place))
            self.levels.insert(0, self.levels.pop(place))

    def read(self, rows: CodedRows) -> Floats:
        """Return numbers, or positions in `levels`. A level that the real rows lack is NaN."""
        numbers = evaluate(self.tree, rows).numbers
        if not self.levels:
            return numbers
        places = pd.Index(self.keys).get_indexer(pd.Index(numbers))
        return np.where(places < 0, np.nan, places)

    def label(self, level: int) -> str:
        return f"{self.name}[{self.levels[level]}]" if self.levels else self.name


class Formula:
    """Text such as `log(y) ~ a * b`, laid out over the real rows. A fault raises `InputError`."""

    def __init__(self, text: str, real: CodedRows, references: Mapping[str, str]) -> None:
        response, predictors, terms = _parse(text, real)
        self.used = complete = _complete_rows([response, *predictors], real)
        """Which real rows are fitted."""
        if real.people is not None:
            cells = [*terms, (len(predictors),)]
            self.used = _in_common_cells([*predictors, response], cells, real, complete)
        self.rare_rows = int(complete.sum() - self.used.sum())
        """How many real rows are left out because few people share their levels."""
        self.variables = [ModelVariable(tree, real, self.used, references) for tree in predictors]
        self.intercept = () in terms
        self._coefficients = self._lay_out(terms)
        self.names = tuple(
            ":".join(self.variables[place].label(level) for place, level in factors) or INTERCEPT
            for factors in self._coefficients
        )
        self.response = ModelVariable(response, real, self.used, references)

    def matrix(self, values: Sequence[Floats], size: int) -> Floats:
        """Return a row for each coefficient, from each variable's `size` complete values."""
        matrix = np.ones((len(self.names), size))
        for row, factors in zip(matrix, self._coefficients, strict=True):
            for place, level in factors:
                row *= values[place] == level if self.variables[place].levels else values[place]
        return matrix

    def _lay_out(self, terms: Sequence[Term]) -> list[Coefficient]:
        coefficients: list[Coefficient] = []
        has_constant = self.intercept
        for number, term in enumerate(terms):
            choices = []
            for place in term:
                rest, count = set(term) - {place}, len(self.variables[place].levels)
                spanned = any(map(rest.issubset, terms[:number])) if rest else has_constant
                levels = range(int(spanned), count) if count else [0]
                choices.append([(place, level) for level in levels])
                has_constant |= not rest and count > 0
            if len(coefficients) + math.prod(map(len, choices)) > _MAX_COEFFICIENTS:
                widest = max(self.variables, key=lambda variable: len(variable.levels))
                raise InputError(
                    f"it has over {_MAX_COEFFICIENTS:,} coefficients. Leave out terms, or group "
                    f"the {len(widest.levels):,} levels of {widest.name}."
                )
            # As in R, the first variable's levels change fastest.
            coefficients += [cell[::-1] for cell in product(*reversed(choices))]
        return coefficients


def _parse(text: str, real: CodedRows) -> tuple[ast.expr, list[ast.expr], list[Term]]:
    """Return the response, the variables on the right side, and the terms, main effects first."""
    # Imported here, since it takes as long as pandas and most assessments have no formula.
    import formulaic
    from formulaic.errors import FormulaicError

    masked = expressions.MaskedText(text, real)
    left, _, right = masked.text.partition("~")
    if not left.strip() or not right.strip():
        raise InputError("write it as response ~ predictors, such as y ~ a + b.")
    response = masked.parse(left)
    predicted = expressions.columns_in(response)
    others = [f"_{place}" for place, name in enumerate(real.columns) if name not in predicted]
    try:
        expanded = formulaic.Formula(_DOT.sub(f"({' + '.join(others) or 1})", right))
    except (FormulaicError, SyntaxError, ValueError):
        expanded = None
    if not isinstance(expanded, formulaic.SimpleFormula):
        raise InputError(
            "its predictors cannot be read. Join them with +, -, *, : or ^, close every bracket, "
            "and put arithmetic or a comparison inside I(), as in I(age > 30)."
        )
    places: dict[str, int] = {}
    terms = []
    for term in expanded:
        factors = [] if term == "1" else [_powers(factor.expr, masked) for factor in term.factors]
        for variables in product(*factors):
            terms.append(tuple(places.setdefault(name, len(places)) for name in variables))
    if not terms:
        raise InputError("it has no terms. Add a predictor or the intercept.")
    return response, list(map(masked.parse, places)), terms


def _powers(factor: str, masked: expressions.MaskedText) -> list[str]:
    """Return the variables that a factor stands for: one of each degree for `poly(x, 2)`."""
    tree = masked.parse(factor)
    if not (isinstance(tree, ast.Call) and function_name(tree) == "poly"):
        return [factor]
    return [f"{factor.rpartition(',')[0]}, {n + 1})" for n in range(expressions.degree(tree))]


def _stated_reference(call: ast.Call) -> object:
    """Return the level in `C(x, Treatment("a"))` or `relevel(x, ref="a")`, or None."""
    given = expressions.arguments(call)[1:]
    if given and isinstance(inner := given[0], ast.Call) and function_name(inner) != "c":
        if function_name(inner) not in ("Treatment", "contr.treatment"):
            raise InputError('only treatment contrasts are offered, as in C(x, Treatment("a")).')
        given[:1] = expressions.arguments(inner)
    if len(given) > 1:
        raise InputError(f"{function_name(call)} takes a column and its reference level.")
    return next(iter(expressions.constants(given[0])), None) if given else None


def _complete_rows(trees: list[ast.expr], real: CodedRows) -> Flags:
    """Return which real rows have no gap. Raises `InputError` if a transform loses one."""
    used = np.ones(real.size, dtype=bool)
    for tree in trees:
        lost = ~np.isfinite(evaluate(tree, real).numbers)
        used &= ~lost
        for name in expressions.columns_in(tree):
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


def _in_common_cells(
    trees: list[ast.expr], terms: list[Term], real: CodedRows, used: Flags
) -> Flags:
    """Return the used rows whose levels, in every term, at least five people share.

    The coefficient of a level that one person holds is that person's outcome.
    """
    cells = np.zeros((len(terms), real.size), dtype=np.int64)
    for place, tree in enumerate(trees):
        values = evaluate(tree, real)
        codes, distinct = pd.factorize(values.numbers)
        if values.levels is not None or function_name(tree) in FACTORS or len(distinct) <= 2:
            for number in (number for number, term in enumerate(terms) if place in term):
                cells[number] = pd.factorize(cells[number] * (len(distinct) + 1) + codes)[0]
    # Leaving out the rows of one rare cell can make another one rare.
    used = used.copy()
    while len(rows := np.flatnonzero(used)):
        people = pd.factorize(real.persons[rows])[0]
        holders = np.min([people_per_value(cell[rows], people) for cell in cells], axis=0)
        if holders.min() >= MIN_PEOPLE:
            return used
        used[rows] = holders >= MIN_PEOPLE
    raise InputError("fewer than five people share any row's levels. Use fewer factors.")
