"""Parse a model formula, and build its design matrix. formulaic expands `*`, `:` and `^`.

The matrix's columns are fixed by the real table and kept for every release. Factors have treatment
contrasts, under R's rule for when a term keeps its reference level.
"""

import ast
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal, cast

import numpy as np

from synthony_eval.errors import InputError
from synthony_eval.synthesis.assessment.coded_rows import CodedRows
from synthony_eval.synthesis.assessment.expressions import (
    FACTORS,
    MaskedText,
    columns_in,
    constants,
    degree,
    evaluate,
    function_name,
    level_place,
    mask,
)
from synthony_eval.synthesis.scores.columns import Codes, Flags, Floats
from synthony_eval.synthesis.tables.read.release_files import level_name

Family = Literal["linear", "logistic"]

_STATED_FAMILY = re.compile(r"\s*(linear|logistic)\s*:")
_DOT = re.compile(r"(?<![\w.])\.(?![\w.])")

INTERCEPT = "Intercept"
_MAX_COEFFICIENTS = 1000


@dataclass(frozen=True, eq=False)
class Formula:
    """A parsed formula. `family` is None unless the formula states it."""

    family: Family | None
    response: ast.expr
    intercept: bool
    variables: list[ast.expr]
    terms: list[tuple[int, ...]]
    """Each is a product of `variables`, by position. Main effects come first."""


@dataclass(frozen=True, eq=False)
class ModelVariable:
    """A response or a predictor: a number, or a factor with the real table's levels."""

    name: str
    tree: ast.expr
    levels: tuple[str, ...] = ()
    """A factor's levels, with the reference first. A number has none."""
    keys: tuple[float, ...] = ()
    """What `tree` evaluates to at each level."""

    def read(self, rows: CodedRows) -> Floats:
        """Return numbers, or positions in `levels`. A level that the real rows lack is NaN."""
        numbers = evaluate(self.tree, rows).numbers
        if not self.levels:
            return numbers
        keys = np.array(self.keys)
        order = keys.argsort()
        places = order[np.searchsorted(keys[order], numbers).clip(max=len(keys) - 1)]
        return np.where(keys[places] == numbers, places, np.nan)


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """The layout of a model's coefficients, from which any table's matrix is built."""

    intercept: bool
    variables: list[ModelVariable]
    terms: list[list[tuple[int, int]]]
    """For each variable of each term, its position and its first level that has a column."""
    names: tuple[str, ...]

    def matrix(self, values: Sequence[Floats], size: int) -> Floats:
        """Return a row for each coefficient, from each variable's `size` complete values."""
        matrix = np.zeros((len(self.names), size))
        matrix[: self.intercept] = 1
        start, records = int(self.intercept), np.arange(size)
        for term in self.terms:
            width, entry = 1, np.ones(size)
            offset: Codes = np.zeros(size, dtype=np.int64)
            for place, first in term:
                if levels := self.variables[place].levels:
                    codes = values[place].astype(np.int64) - first
                    entry *= codes >= 0
                    offset += width * np.maximum(codes, 0)
                    width *= len(levels) - first
                else:
                    entry *= values[place]
            if width == 1:
                matrix[start] = entry
            elif width:
                matrix[start + offset, records] = entry
            start += width
        return matrix


def parse_formula(text: str, real: CodedRows) -> Formula:
    """Parse text such as `log(y) ~ a * b`, or raise `InputError`."""
    stated = _STATED_FAMILY.match(text)
    masked = mask(text[stated.end() :] if stated else text, real)
    left, _, right = masked.text.partition("~")
    if not left.strip() or not right.strip():
        raise InputError("write it as response ~ predictors, such as y ~ a + b.")
    response = masked.parse(left)
    others = [f"_{i}" for i, name in enumerate(real.columns) if name not in columns_in(response)]
    parts = _expand_terms(_DOT.sub(f"({' + '.join(others) or 1})", right))
    places: dict[str, int] = {}
    terms = [
        tuple(places.setdefault(variable, len(places)) for variable in term)
        for part in parts
        if part != ["1"]
        for term in product(*(_powers(factor, masked) for factor in part))
    ]
    if not parts:
        raise InputError("it has no terms. Add a predictor or the intercept.")
    return Formula(
        family=cast(Family, stated[1]) if stated else None,
        response=response,
        intercept=["1"] in parts,
        variables=[masked.parse(variable) for variable in places],
        terms=terms,
    )


def design_matrix(
    formula: Formula, real: CodedRows, used: Flags, references: Mapping[str, str]
) -> DesignMatrix:
    """Lay out the coefficients over the `used` real rows, or raise `InputError` if too many."""
    variables = [model_variable(tree, real, used, references) for tree in formula.variables]
    seen: list[set[int]] = []
    has_constant = formula.intercept
    terms, names = [], [INTERCEPT] * formula.intercept
    for term in formula.terms:
        coded = []
        for place in term:
            rest = set(term) - {place}
            spanned = any(rest <= earlier for earlier in seen) if rest else has_constant
            coded.append((place, int(spanned)))
            has_constant |= not rest and bool(variables[place].levels)
        seen.append(set(term))
        terms.append(coded)
        parts = [_coefficient_names(variables[place], first) for place, first in coded]
        if len(names) + math.prod(map(len, parts)) > _MAX_COEFFICIENTS:
            widest = max(variables, key=lambda variable: len(variable.levels))
            raise InputError(
                f"it has over {_MAX_COEFFICIENTS:,} coefficients. Leave out terms, or group the "
                f"{len(widest.levels):,} levels of {widest.name}."
            )
        names += [":".join(reversed(cell)) for cell in product(*reversed(parts))]
    return DesignMatrix(formula.intercept, variables, terms, tuple(names))


def model_variable(
    tree: ast.expr, real: CodedRows, used: Flags, references: Mapping[str, str]
) -> ModelVariable:
    """Return the variable of an expression. A factor has the levels of the `used` rows."""
    values = evaluate(tree, real)
    inner, stated = tree, None
    while isinstance(inner, ast.Call) and function_name(inner) in FACTORS:
        stated = _stated_reference(inner) if stated is None else stated
        inner = inner.args[0]
    name = ast.unparse(inner)
    if values.levels is None and inner is tree:
        return ModelVariable(name, tree)
    keys = np.unique(values.numbers[used]).tolist()
    levels = [level_name(key) if values.levels is None else values.levels[int(key)] for key in keys]
    reference = references.get(name) if stated is None else stated
    first = 0 if reference is None else level_place(reference, tuple(levels), name)
    order = [first, *(place for place in range(len(keys)) if place != first)]
    return ModelVariable(name, tree, tuple(levels[i] for i in order), tuple(keys[i] for i in order))


def _powers(factor: str, masked: MaskedText) -> list[str]:
    """Return the variables that a factor stands for: one of each degree for `poly(x, 2)`."""
    tree = masked.parse(factor)
    if not (isinstance(tree, ast.Call) and function_name(tree) == "poly"):
        return [factor]
    return [f"{factor.rpartition(',')[0]}, {power + 1})" for power in range(degree(tree))]


def _expand_terms(predictors: str) -> list[list[str]]:
    """Return the factors of each term on the right side of a formula."""
    # Imported here, since it takes as long as pandas and most assessments have no formula.
    import formulaic
    from formulaic.errors import FormulaicError

    try:
        terms = formulaic.Formula(predictors)
    except (FormulaicError, SyntaxError, ValueError):
        terms = None
    if not isinstance(terms, formulaic.SimpleFormula):
        raise InputError(
            "its predictors cannot be read. Join them with +, -, *, : or ^, close every bracket, "
            "and put arithmetic or a comparison inside I(), as in I(age > 30)."
        )
    return [[factor.expr for factor in term.factors] for term in terms]


def _stated_reference(call: ast.Call) -> object:
    """Return the level in `C(x, Treatment("a"))` or `relevel(x, ref="a")`, or None."""
    given = [*call.args[1:], *(keyword.value for keyword in call.keywords)]
    if not given:
        return None
    if isinstance(inner := given[0], ast.Call) and function_name(inner) != "c":
        if function_name(inner) not in ("Treatment", "contr.treatment"):
            raise InputError('only treatment contrasts are offered, as in C(x, Treatment("a")).')
        given[:1] = [*inner.args, *(keyword.value for keyword in inner.keywords)]
    if len(given) > 1:
        raise InputError(f"{function_name(call)} takes a column and its reference level.")
    return next(iter(constants(given[0])), None) if given else None


def _coefficient_names(variable: ModelVariable, first: int) -> list[str]:
    if not variable.levels:
        return [variable.name]
    return [f"{variable.name}[{level}]" for level in variable.levels[first:]]
