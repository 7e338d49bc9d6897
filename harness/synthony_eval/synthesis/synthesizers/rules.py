"""Rules of order between two columns, such as `start <= end`: finding, declaring and keeping them.

Two dates that lie close together are modelled as a start and a length, which keeps their rule
and the time between them. Any other rule is kept by a repair after a release is drawn, with values
that the synthesizer drew and no look at the real rows. So the repair works for any method, costs a
private one no budget, and leaves every row that obeys the rules as it was.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from synthony_eval.errors import InputError, unknown_name
from synthony_eval.synthesis.synthesizers.encoding.domains import as_floats
from synthony_eval.synthesis.synthesizers.encoding.features import Indices, Matrix, Vector
from synthony_eval.synthesis.tables.dates import DateStyle, to_seconds
from synthony_eval.synthesis.tables.table import Table

_SIGN = re.compile(r"<=|>=|[<>≤≥]")
_MIN_ROWS = 10
"""The fewest rows that must have both values, for a rule to be inferred from them."""
_CHANCE = 0.01
"""How often a table of unrelated numbers may be found to have a rule."""
_MIN_AT_STAKE = 0.04
"""Numbers that would be out of order more rarely, even if unrelated, merely differ in size."""
_MAX_SPAN_SPREAD = 0.5
"""The most that a span's length may vary, as a share of how much its end varies."""
_ROWS_AT_ONCE = 512
_MAX_SWEEPS = 10


@dataclass(frozen=True)
class _Scale:
    """Reads a column's values as numbers, which compare with those of the same `measure`."""

    measure: Literal["numbers", "dates", "times of day"]
    date_format: str | None = None

    def read(self, column: pd.Series) -> Vector:
        if self.measure == "numbers":
            return as_floats(column)
        return to_seconds(column, self.date_format)


@dataclass(frozen=True)
class Rule:
    """In every row that has both, `lower` is at most `upper`, or if `strict` less than it."""

    lower: str
    upper: str
    strict: bool
    scales: Mapping[str, _Scale] = field(repr=False, compare=False)
    """How to read each of the two columns."""
    declared: bool = False
    """Whether the user stated it. Otherwise it was inferred from the real rows."""

    def __str__(self) -> str:
        return f"{self.lower} {'<' if self.strict else '<='} {self.upper}"

    @property
    def columns(self) -> frozenset[str]:
        return frozenset((self.lower, self.upper))

    def read(self, frame: pd.DataFrame) -> tuple[Vector, Vector]:
        """Return the two columns as numbers. They must be written as the real rows are."""
        lower, upper = (self.scales[name].read(frame[name]) for name in (self.lower, self.upper))
        return lower, upper

    def is_broken(self, lower: Vector, upper: Vector) -> NDArray[np.bool_]:
        """Return which of these pairs of values break the rule."""
        return lower >= upper if self.strict else lower > upper

    def broken(self, frame: pd.DataFrame) -> NDArray[np.bool_]:
        """Return which rows break the rule."""
        return self.is_broken(*self.read(frame))


def find_rules(table: Table) -> list[Rule]:
    """Return the rules of order that every row of the table obeys.

    A rule compares two dates, two times of day or two numbers whose ranges overlap, and is strict
    if the two are never equal. Numbers may be in unrelated units, so a rule between them counts
    only if neither chance nor their sizes explain it. Columns that are always equal have no order.
    """
    scales = _scales(table)
    rules = []
    for measure in dict.fromkeys(scale.measure for scale in scales.values()):
        names = [name for name, scale in scales.items() if scale.measure == measure]
        values = np.column_stack([scales[name].read(table.frame[name]) for name in names])
        for first, second in _ordered_pairs(values):
            both = values[:, [first, second]]
            lower, upper = both[~np.isnan(both).any(axis=1)].T
            if len(lower) < _MIN_ROWS or (lower == upper).all():
                continue
            if measure != "numbers" or _is_no_accident(lower, upper, len(names) ** 2):
                rules.append(Rule(names[first], names[second], bool((lower < upper).all()), scales))
    return rules


def choose_rules(
    table: Table, declared: str | Iterable[str] = (), skipped: str | Iterable[str] = ()
) -> tuple[Rule, ...]:
    """Return the declared rules, followed by those that are inferred and not skipped.

    Args:
        table: The real rows.
        declared: Rules as a user types them. Each replaces any that is found for its columns.
        skipped: Rules that are not to be inferred, or the word `all`.

    Raises:
        InputError: A rule cannot be read, or the declared ones contradict each other.
    """
    declared, skipped = (
        [given] if isinstance(given, str) else list(given) for given in (declared, skipped)
    )
    stated = list(dict.fromkeys(_parse(text, table) for text in declared))
    settled = {_parse(text, table).columns for text in (*declared, *skipped) if text != "all"}
    inferred = find_rules(table) if "all" not in skipped else []
    inferred = [rule for rule in inferred if rule.columns not in settled]
    while True:
        try:
            _column_order([*stated, *inferred])
            return (*stated, *inferred)
        except CycleError as error:
            circle = error.args[1]
        # Inferred rules can form a circle too, if no row has all of its columns.
        closing = [rule for rule in inferred if (rule.lower, rule.upper) in pairwise(circle)]
        if not closing:
            shown = " <= ".join(map(str, circle))
            raise InputError(f"The rules go round in a circle: {shown}. Leave one of them out.")
        inferred.remove(closing[-1])


def with_spans(table: Table, rules: Sequence[Rule], *, read_rows: bool) -> Table:
    """Return the table with its `spans`: each date that closely follows another, and that other.

    Of several starts the latest is taken, and spans are listed in the order of their ends. Without
    `read_rows`, every rule between dates counts, however far apart they are.
    """
    order = _column_order(rules)
    spans = {
        rule.upper: rule.lower
        for rule in sorted(rules, key=lambda r: (order.index(r.upper), order.index(r.lower)))
        if table.kinds[rule.upper] == "date" and table.frame[rule.upper].dtype != "category"
        if not read_rows or _follows_closely(*rule.read(table.frame))
    }
    return replace(table, spans=spans)


def keep_rules(rules: Sequence[Rule], drawn: pd.DataFrame, rows: int | None = None) -> pd.DataFrame:
    """Return `drawn`, or its first `rows`, repaired so that they obey the rules.

    Two values that are out of order change places, which moves each no further than the rule was
    broken by, and does not pile rows up where the two are equal. Each becomes the nearest value
    that its new column has anywhere in `drawn`, and so keeps that column's range and precision.

    Raises:
        InputError: The values that were drawn cannot be put in order.
    """
    order = _column_order(rules)
    scales = {name: rule.scales[name] for rule in rules for name in rule.columns}
    columns = {name: _DrawnColumn(scales[name], drawn[name], rows) for name in order}
    rules = sorted(rules, key=lambda rule: order.index(rule.upper))

    def breaches(rules: Iterable[Rule]) -> Iterator[tuple[Rule, Indices, Vector, Vector]]:
        for rule in rules:
            lower, upper = columns[rule.lower].values, columns[rule.upper].values
            if len(at := np.flatnonzero(rule.is_broken(lower, upper))):
                yield rule, at, lower[at], upper[at]

    for _ in range(_MAX_SWEEPS):
        for rule, at, lower, upper in breaches(rules):
            columns[rule.upper].raise_to(at, lower, rule.strict)
            columns[rule.lower].lower_to(at, upper, strict=False)
    # Keeping one rule can break another. These two passes end that, wherever it can be ended.
    for rule, at, lower, _ in breaches(rules):
        columns[rule.upper].raise_to(at, lower, rule.strict)
    for rule, at, _, upper in breaches(reversed(rules)):
        columns[rule.lower].lower_to(at, upper, rule.strict)
    for rule, *_ in breaches(rules):
        raise InputError(
            f"The rule {rule} cannot be kept: the synthesizer draws no values that obey it. "
            "Check the rule and any declared domain, or switch the rule off with --skip-rule."
        )
    release = drawn.iloc[:rows].copy()
    for name, column in columns.items():
        release[name] = drawn[name].iloc[column.sources].set_axis(release.index)
    return release


class _DrawnColumn:
    """A column under repair, as the row of the drawn frame that each of its values comes from."""

    def __init__(self, scale: _Scale, drawn: pd.Series, rows: int | None) -> None:
        values = scale.read(drawn)
        self.values, self.sources = values[:rows].copy(), np.arange(len(values))[:rows]
        choices, holders = np.unique(values, return_index=True)
        self._choices, self._holders = choices[~np.isnan(choices)], holders[~np.isnan(choices)]

    def raise_to(self, rows: Indices, floors: Vector, strict: bool) -> None:
        """Give the rows the least value that reaches their floors, or else the greatest."""
        self._take(rows, self._choices.searchsorted(floors, "right" if strict else "left"))

    def lower_to(self, rows: Indices, ceilings: Vector, strict: bool) -> None:
        """Give the rows the greatest value within their ceilings, or else the least."""
        self._take(rows, self._choices.searchsorted(ceilings, "left" if strict else "right") - 1)

    def _take(self, rows: Indices, places: Indices) -> None:
        places = places.clip(0, len(self._choices) - 1)
        self.values[rows], self.sources[rows] = self._choices[places], self._holders[places]


def _parse(text: object, table: Table) -> Rule:
    """Read a rule such as `start <= end`. A column's name may itself hold a sign."""
    if not isinstance(text, str) or not (signs := list(_SIGN.finditer(text))):
        raise InputError(
            f"{text!r} is not a rule. Compare two columns with <=, <, >= or >, and in a shell "
            'put quotes around it: "start <= end".'
        )
    names = {str(name): name for name in table.frame.columns}
    for sign in signs:
        sides = [side.strip() for side in (text[: sign.start()], text[sign.end() :])]
        sides = [side if side in names else side.strip("`'\"") for side in sides]
        if all(side in names for side in sides):
            break
    else:
        if len(signs) > 1:
            raise InputError(f"The rule {text!r} must compare two columns. Give each pair alone.")
        unknown = next(side for side in sides if side not in names)
        raise unknown_name(f"column of {table.name} in a rule", unknown, names)
    lower, upper = (names[side] for side in (sides[::-1] if sign[0][0] in ">≥" else sides))
    if lower == upper:
        raise InputError(f"The rule {text!r} compares a column with itself. Name two columns.")
    scales = _scales(replace(table, frame=table.frame[[lower, upper]]))
    if len(scales) < 2 or scales[lower].measure != scales[upper].measure:
        held = [
            scales[n].measure if n in scales else f"{table.kinds[n]} values" for n in (lower, upper)
        ]
        raise InputError(
            f"The rule {text!r} compares {held[0]} with {held[1]}. A rule needs two columns of "
            "numbers, of dates or of times of day. Set a column's kind with --kind."
        )
    return Rule(lower, upper, sign[0] in ("<", ">"), scales, declared=True)


def _scales(table: Table) -> dict[str, _Scale]:
    """Return the scale of each column that has an order."""
    scales = dict.fromkeys(table.columns("numeric"), _Scale("numbers"))
    for name in table.columns("date"):
        style = DateStyle.of(table.frame[name])
        scales[name] = _Scale("times of day" if style.is_time_of_day else "dates", style.read_as)
    return scales


def _ordered_pairs(values: Matrix) -> Iterator[tuple[int, int]]:
    """Yield the pairs of columns whose ranges overlap, and whose first is never the greater."""
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    for first in range(values.shape[1]):
        others = np.flatnonzero(lowest < highest[first])
        others = others[others != first]
        # Nearly all pairs are ruled out by the first few rows.
        for start in range(0, len(values), _ROWS_AT_ONCE):
            if not len(others):
                break
            block = values[start : start + _ROWS_AT_ONCE]
            others = others[~(block[:, [first]] > block[:, others]).any(axis=0)]
        yield from ((first, int(second)) for second in others)


def _is_no_accident(lower: Vector, upper: Vector, pairs: int) -> bool:
    """Return whether the rows would hardly all be in order, if the columns were unrelated."""
    in_order = np.searchsorted(np.sort(lower), upper, side="right").mean() / len(lower)
    return bool(in_order <= 1 - _MIN_AT_STAKE and in_order ** len(lower) * pairs < _CHANCE)


def _follows_closely(start: Vector, end: Vector) -> bool:
    """Return whether every end has a start, and the lengths vary far less than the ends do."""
    start, end = start[~np.isnan(end)], end[~np.isnan(end)]
    return bool(len(end) and np.std(end - start) < _MAX_SPAN_SPREAD * np.std(end - end[0]))


def _column_order(rules: Iterable[Rule]) -> list[str]:
    """Return the rules' columns, each after those that must be lower, or raise `CycleError`."""
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for rule in rules:
        sorter.add(rule.upper, rule.lower)
    return list(sorter.static_order())
