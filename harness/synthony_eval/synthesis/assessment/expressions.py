"""Read and evaluate the arithmetic and comparisons of a formula or a condition.

What an R or statsmodels user types is parsed into Python's syntax tree. Formulas arrive in files
that people pass around, so the tree is interpreted here and never run by `eval`. As in R, whatever
depends on a missing value is missing.
"""

import ast
import operator
import re
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from synthony_eval.errors import InputError, check_known, unknown_name
from synthony_eval.synthesis.assessment.coded_rows import (
    SECONDS_A_DAY,
    CodedColumn,
    CodedRows,
    is_calendar_date,
)
from synthony_eval.synthesis.protection.people import POOLED
from synthony_eval.synthesis.scores.columns import Floats, present
from synthony_eval.synthesis.tables.read.release_files import level_name

_R_OPERATORS = {
    "&&": " and ",
    "&": " and ",
    "||": " or ",
    "|": " or ",
    "!": " not ",
    "%in%": " in ",
    "^": "**",
    "TRUE": "True",
    "FALSE": "False",
}
_WORDS = ("and", "or", "not", "in", "given", "True", "False", "TRUE", "FALSE")
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"

TRUTH = ("False", "True")
_MAX_DEGREE = 9

_ARITHMETIC: dict[type, Callable[[Floats, Floats], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}
_COMPARISONS: dict[type, Callable[[Floats, Floats], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_MATHS: dict[str, Callable[[Floats], Any]] = {
    name: getattr(np, name)
    for name in ("log", "log1p", "log2", "log10", "exp", "sqrt", "abs", "floor", "round")
} | {"as.numeric": np.asarray}
FACTORS = ("C", "factor", "as.factor", "relevel")
_FUNCTIONS = (*_MATHS, *FACTORS, "I", "scale", "standardize", "center", "cut", "poly", "is.na")
_SECOND_ARGUMENTS = {"cut": "its breaks", "poly": "a degree"}


class MaskedText(ast.NodeTransformer):
    """Text with Python's operators for R's, and placeholders so that no name is read as syntax.

    `_0` stands for the table's first column, and so on, and later numbers for strings. A name that
    is not a column raises `InputError`.
    """

    def __init__(self, text: str, real: CodedRows) -> None:
        self._real, self._columns = real, list(real.columns)
        self._names = {f"_{place}": name for place, name in enumerate(self._columns)}
        self._strings: dict[str, str] = {}
        self.text = _token_pattern(list(real.table.kinds)).sub(self._mask, text)

    def parse(self, part: str) -> ast.expr:
        """Return the tree of a part of `text`, in which a `Name` that is not called is a column."""
        try:
            tree = ast.parse(part.replace("~", " not ").strip(), mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise InputError(
                "it cannot be read. Close every bracket, compare with ==, put a level in quotes "
                "and an unusual column name in backticks."
            ) from None
        self.generic_visit(tree)
        return tree.body

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self._strings:
            return ast.Constant(self._strings[node.id])
        return ast.Name(self._names.get(node.id, re.sub("^(is|as)_", r"\1.", node.id)))

    def _mask(self, token: re.Match[str]) -> str:
        kind, word = token.lastgroup, token[token.lastgroup or 0]
        if kind == "string":
            placeholder = f"_{len(self._names) + len(self._strings)}"
            self._strings[placeholder] = word[1:-1]
            return f" {placeholder} "
        if kind not in ("ticked", "quoted", "column", "name"):
            # R's `is.na` and `as.factor` start with words that Python reserves.
            return _R_OPERATORS.get(word) or re.sub(r"^(is|as)\.", r"\1_", word)
        name = word[1:-1] if kind in ("ticked", "quoted") else word
        if name in self._columns:
            return f" _{self._columns.index(name)} "
        if name in self._real.table.kinds:
            raise InputError(
                f"{name!r} is an identifier, so it is never compared. "
                "Leave it out, or name it with --public if it points at nobody."
            )
        raise InputError(f"{unknown_name('column', name, self._columns)} A level goes in quotes.")


@np.errstate(all="ignore")
def evaluate(tree: ast.expr, rows: CodedRows) -> CodedColumn:
    """Return an expression's value in each row, or raise `InputError` if it has none."""
    match tree:
        case ast.Name(name) if name in rows.columns:
            return rows.columns[name]
        case ast.Constant(int() | float() as number):
            return CodedColumn(np.full(rows.size, float(number)))
        case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
            return CodedColumn(_ARITHMETIC[type(sign)](_numbers(left, rows), _numbers(right, rows)))
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, inner):
            return CodedColumn(_numbers(inner, rows) * (-1 if isinstance(sign, ast.USub) else 1))
        case ast.UnaryOp(ast.Not(), inner):
            return CodedColumn(1 - truth(inner, rows), TRUTH)
        case ast.BoolOp(ast.And(), parts):
            return CodedColumn(_conjunction([truth(part, rows) for part in parts]), TRUTH)
        case ast.BoolOp(ast.Or(), parts):
            return CodedColumn(1 - _conjunction([1 - truth(part, rows) for part in parts]), TRUTH)
        case ast.Compare(first, signs, others):
            pairs = zip(signs, pairwise([first, *others]), strict=True)
            holds = [_compare(sign, *sides, rows) for sign, sides in pairs]
            return CodedColumn(_conjunction(holds), TRUTH)
        case ast.Call():
            return _call(tree, rows)
    raise InputError(f"{ast.unparse(tree)} is not arithmetic or a comparison of columns.")


def truth(tree: ast.expr, rows: CodedRows) -> Floats:
    """Return 1 where a condition holds, 0 where it does not, and NaN where it is unknown."""
    values = evaluate(tree, rows)
    if values.levels in (TRUTH[:1], TRUTH[1:], TRUTH[::-1]):
        return _is_among(tree, [True], rows)
    if values.levels != TRUTH:
        raise InputError(f"{ast.unparse(tree)} is not true or false. Compare it with a value.")
    return values.numbers


def as_numbers(values: CodedColumn, name: str) -> Floats:
    """Return a column as numbers. Raises `InputError` if its levels are not numerals."""
    if values.levels is None or values.levels == TRUTH:
        return values.numbers
    try:
        numbers = np.array([*map(float, values.levels), np.nan])
    except ValueError:
        example = f'{name} == "{values.levels[0]}"'
        message = f"{name} holds levels, not numbers. Compare it, as in {example}."
        raise InputError(message) from None
    return numbers[np.nan_to_num(values.numbers, nan=-1).astype(np.int64)]


def columns_in(tree: ast.expr) -> set[str]:
    """Return the names of the columns that an expression uses."""
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    called = {id(node) for call in calls for node in ast.walk(call.func)}
    return {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and id(n) not in called}


def function_name(tree: ast.expr) -> str | None:
    """Return the name of the function that the tree calls, without `np.`, or None."""
    if not isinstance(tree, ast.Call):
        return None
    return ast.unparse(tree.func).removeprefix("np.").removeprefix("numpy.")


def arguments(call: ast.Call) -> list[ast.expr]:
    """Return a call's arguments in order, whether they are named or not."""
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def constants(tree: ast.expr) -> list[Any]:
    """Return the values of `"a"`, `["a", "b"]` or `c("a", "b")`."""
    if isinstance(tree, ast.Call) and function_name(tree) == "c":
        tree = ast.List(tree.args)
    try:
        value = ast.literal_eval(tree)
    except (ValueError, TypeError):
        raise InputError(f"{ast.unparse(tree)} should be numbers or levels in quotes.") from None
    return list(value) if isinstance(value, list | tuple | set) else [value]


def degree(poly: ast.Call) -> int:
    """Return the degree in a call of `poly`, or raise `InputError`."""
    match arguments(poly)[1:]:
        case [ast.Constant(int() as number)] if 1 <= number <= _MAX_DEGREE:
            return number
    raise InputError(f"poly takes a column and a degree from 1 to {_MAX_DEGREE}.")


def level_place(value: object, levels: Sequence[str], name: str) -> int:
    """Return the position of a value among a column's levels, or raise `InputError`."""
    # A file's Booleans are read as text, in whichever case it wrote them.
    spellings = [level_name(value)]
    if isinstance(value, bool):
        spellings += [str(value).upper(), str(value).lower()]
    for spelling in spellings:
        if spelling in levels:
            return levels.index(spelling)
    error = unknown_name(f"level of {name}", spellings[0], levels[:50])
    raise InputError(f"{error} {POOLED!r} holds the rare levels.") if POOLED in levels else error


def _token_pattern(columns: list[str]) -> re.Pattern[str]:
    # The longest name wins, so hours-per-week is one column and not a subtraction.
    bare = [
        re.escape(name)
        for name in sorted(columns, key=len, reverse=True)
        if re.search(r"[^\W\d]", name) and name not in _WORDS
    ]
    string = r""""[^"]*"|'[^']*'"""
    return re.compile(
        rf"(?P<ticked>`[^`]*`)|Q\(\s*(?P<quoted>{string})\s*\)|(?P<string>{string})"
        r"|(?P<keyword>(?:,\s*[a-z_.]+|(?<=\()\s*(?:reference|base))\s*=(?!=))"
        rf"|(?P<column>{'|'.join(bare) or '(?!)'})(?![\w.(])"
        rf"|(?P<word>(?:{'|'.join(_WORDS)})\b|!=|&&?|\|\|?|!|%in%|\^|{_NUMBER})"
        r"|(?P<function>[^\W\d][\w.]*\s*\()|(?P<name>[^\W\d][\w.]*)"
    )


def _numbers(tree: ast.expr, rows: CodedRows) -> Floats:
    return as_numbers(evaluate(tree, rows), ast.unparse(tree))


def _conjunction(parts: list[Floats]) -> Floats:
    """Return the `and` of some conditions. As in R, false and missing is false."""
    return np.where((np.array(parts) == 0).any(axis=0), 0.0, reduce(np.minimum, parts))


def _compare(sign: ast.cmpop, left: ast.expr, right: ast.expr, rows: CodedRows) -> Floats:
    is_equality = isinstance(sign, ast.Eq | ast.NotEq)
    if is_equality and isinstance(left, ast.Constant):
        left, right = right, left
    if isinstance(sign, ast.In | ast.NotIn) or (is_equality and isinstance(right, ast.Constant)):
        among = _is_among(left, constants(right), rows)
        return 1 - among if isinstance(sign, ast.NotIn | ast.NotEq) else among
    if type(sign) not in _COMPARISONS:
        raise InputError("compare with ==, !=, <, <=, >, >= or in.")
    first, second = (
        np.full(rows.size, _constant_number(side.value, other, rows))
        if isinstance(side, ast.Constant)
        else _numbers(side, rows)
        for side, other in ((left, right), (right, left))
    )
    holds = _COMPARISONS[type(sign)](first, second)
    return np.where(np.isnan(first) | np.isnan(second), np.nan, holds)


def _is_among(tree: ast.expr, wanted: list[Any], rows: CodedRows) -> Floats:
    values = evaluate(tree, rows)
    if values.levels is None:
        keys = [_constant_number(value, tree, rows) for value in wanted]
    else:
        real = evaluate(tree, rows.real).levels or ()
        keys = [level_place(value, real, ast.unparse(tree)) for value in wanted]
    return np.where(np.isnan(values.numbers), np.nan, np.isin(values.numbers, keys))


def _constant_number(value: object, beside: ast.expr, rows: CodedRows) -> float:
    """Return a constant as a number. Beside a date column it may be a date in quotes."""
    if isinstance(value, int | float):
        return float(value)
    if isinstance(beside, ast.Name) and is_calendar_date(rows.table, beside.id):
        day = pd.to_datetime(str(value), format="ISO8601", utc=True, errors="coerce")
        if pd.isna(day):
            raise InputError(f'{value!r} is not a date. Write it as "2024-01-31".')
        return day.timestamp() / SECONDS_A_DAY
    raise InputError(
        f"{ast.unparse(beside)} cannot be compared so with {value!r}. "
        "Numbers take no quotes, and levels take only ==, != and in."
    )


def _call(tree: ast.Call, rows: CodedRows) -> CodedColumn:
    name = function_name(tree) or ""
    check_known("function", _FUNCTIONS, name)
    given = arguments(tree)
    if not tree.args or (name not in FACTORS and len(given) != 1 + (name in _SECOND_ARGUMENTS)):
        raise InputError(f"{name} takes a column and {_SECOND_ARGUMENTS.get(name, 'no more')}.")
    inner = given[0]
    if name == "I" or name in FACTORS:
        return evaluate(inner, rows)
    if name == "is.na":
        return CodedColumn(np.isnan(evaluate(inner, rows).numbers).astype(np.float64), TRUTH)
    numbers = _numbers(inner, rows)
    if name in _MATHS:
        return CodedColumn(_MATHS[name](numbers))
    if name == "cut":
        breaks = sorted({_constant_number(edge, inner, rows) for edge in constants(given[1])})
        return _cut(numbers, breaks)
    # The real table's centre and scale, or each release would estimate another quantity.
    real = present(_numbers(inner, rows.real))
    if name == "poly":
        return CodedColumn(_orthogonal(numbers, real, degree(tree)))
    return CodedColumn((numbers - real.mean()) / (1 if name == "center" else real.std(ddof=1)))


def _orthogonal(numbers: Floats, real: Floats, power: int) -> Floats:
    """Return the polynomial of this power that is orthonormal to the lower ones on real rows."""
    if len(np.unique(real)) <= power:
        raise InputError(f"a polynomial of degree {power} needs {power + 1} different values.")
    powers, real_powers = (
        np.vander((x - real.mean()) / real.std(), power + 1, True) for x in (numbers, real)
    )
    triangle = np.linalg.qr(real_powers).R
    return np.asarray(powers @ np.linalg.inv(triangle)[:, -1] * np.sign(triangle[-1, -1]))


def _cut(numbers: Floats, breaks: list[float]) -> CodedColumn:
    """Return bands closed on the right, as in R, with one beyond each end to lose no row."""
    edges = ["-inf", *map(level_name, breaks), "inf"]
    levels = tuple(f"({low}, {high}]" for low, high in pairwise(edges))
    bands = np.searchsorted(breaks, numbers)
    return CodedColumn(np.where(np.isnan(numbers), np.nan, bands), levels)
