"""The base of the methods that draw each column from a model of it, given the columns before it.

This module decides the order of the columns, and which of the earlier ones predict each. A method
supplies the model of one column. Models deal in ranks (see `Ranks`), so they return only values
that real rows have.
"""

from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, combinations
from typing import Annotated, Literal, Protocol, Self, get_args

import numpy as np
from pydantic import BeforeValidator

from synthony_eval.errors import check_known
from synthony_eval.synthesis.synthesizers.base import ADDED_LATER, EncodedSynthesizer
from synthony_eval.synthesis.synthesizers.encoding.features import (
    Feature,
    Indices,
    Matrix,
    Ranks,
    Vector,
    pool_levels,
)
from synthony_eval.synthesis.synthesizers.methods import NamedOrder
from synthony_eval.synthesis.tables.table import Table

NamedPredictors = Literal["all", "related"]

_GROUPS = 10
"""About how many groups a column is cut into, to judge whether it is related to another."""
_RELATED = 0.1
"""The least Cramér's V of a related pair, by convention a small effect."""


def _read_order(order: object) -> object:
    if isinstance(order, str) and order in get_args(NamedOrder):
        return order
    names = _names(order, f"give a list of columns, or one of {', '.join(get_args(NamedOrder))}")
    if not names:
        raise ValueError("name at least one column")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{twice[0]!r} is listed twice; keep one")
    return names


def _read_predictors(predictors: object) -> object:
    if isinstance(predictors, str) and predictors in get_args(NamedPredictors):
        return predictors
    advice = f"give each column a list of partners, or say {' or '.join(get_args(NamedPredictors))}"
    if not isinstance(predictors, Mapping):
        raise ValueError(advice)
    return {str(name): _names(partners, advice) for name, partners in predictors.items()}


def _names(listed: object, advice: str) -> tuple[str, ...]:
    # A set is refused: its order, and so the output, would change from process to process.
    if np.ndim(np.asarray(listed, dtype=object)) != 1:
        raise ValueError(advice)
    return tuple(map(str, np.asarray(listed, dtype=object)))


Order = Annotated[NamedOrder | tuple[str, ...], BeforeValidator(_read_order)]

Predictors = Annotated[
    NamedPredictors | dict[str, tuple[str, ...]], BeforeValidator(_read_predictors)
]


@dataclass(frozen=True)
class ModelledColumn:
    """A predictor or a response, as a model sees it."""

    values: Vector
    """The value of each rank. NaN, if there is any, is the last."""
    categorical: bool


@dataclass(frozen=True)
class ColumnTask:
    """The real rows from which a model learns one column, given its predictors."""

    predictors: Sequence[ModelledColumn]
    inputs: Indices
    variable: ModelledColumn
    response: Indices
    """The rank of `variable` in each row. Rows in which a number is missing are left out."""
    people: Indices | None = None
    """Each row's person, if a model is to count people and not rows."""

    def take(self, rows: Indices) -> Self:
        """Return the task with only these rows, which may repeat."""
        people = None if self.people is None else self.people[rows]
        return replace(self, inputs=self.inputs[rows], response=self.response[rows], people=people)


class ColumnModel(Protocol):
    """A fitted model of one column, given its predictors."""

    def draw(self, inputs: Indices, rng: np.random.Generator) -> Indices:
        """Return a response for each row. A proper model first draws its parameters afresh."""


@dataclass(kw_only=True, eq=False)
class SequentialSynthesizer(EncodedSynthesizer):
    """A synthesizer that draws one column at a time. A subclass writes `_model`."""

    order: Order = field(default="original", metadata=ADDED_LATER)
    """A named order, or a list of columns. Those left out follow, in the table's order."""
    predictors: Predictors = field(default="all", metadata=ADDED_LATER)
    """`all` earlier columns, the `related` ones, or a list of partners for each column.

    Partnership is mutual. A column that has no list is predicted from all earlier ones.
    """
    proper: bool = field(default=False, metadata=ADDED_LATER)
    """Whether each call of `sample` draws the models' parameters afresh."""
    people: Indices | None = field(default=None, init=False, repr=False)
    """Each row's person in the table to be fitted, which a protected release sets."""

    def check_columns(self, table: Table) -> None:
        """Raise if `order` or `predictors` names a column that the table lacks."""
        named = [] if isinstance(self.order, str) else list(self.order)
        if not isinstance(self.predictors, str):
            named += chain(self.predictors, *self.predictors.values())
        known = list(map(str, table.frame.columns))
        check_known(f"column of {table.name} in {self.name}'s settings", known, *named)

    @abstractmethod
    def _model(self, task: ColumnTask, rng: np.random.Generator) -> ColumnModel:
        """Return a model of one column, fitted to the task."""

    def _drawn_first(self, features: Sequence[Feature]) -> list[int]:
        """Return the features that a method draws in its own way, in `_first_draw`."""
        return []

    def _first_draw(self, rows: int, rng: np.random.Generator) -> Indices:
        """Return new rows of ranks, in which only the features of `_drawn_first` are filled."""
        return np.empty((rows, len(self._ranks.values)), dtype=np.intp)

    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        self.check_columns(table)
        super()._fit(table, rng)

    def _learn(self, matrix: Matrix, features: Sequence[Feature], rng: np.random.Generator) -> None:
        self._ranks = Ranks(matrix)
        allowed = _allowed_predictors(self.predictors, features, self._ranks)
        columns = [
            ModelledColumn(values, feature.categorical)
            for values, feature in zip(self._ranks.values, features, strict=True)
        ]
        earlier, self._steps = self._drawn_first(features), []
        for place in visit_order(self.order, features):
            if place not in earlier:
                given = [other for other in earlier if allowed[place, other]]
                inputs, response = self._ranks.real[:, given], self._ranks.real[:, place]
                predictors = [columns[other] for other in given]
                task = ColumnTask(predictors, inputs, columns[place], response, self.people)
                self._steps.append((place, given, *self._fit_column(task, rng)))
                earlier.append(place)

    def _fit_column(
        self, task: ColumnTask, rng: np.random.Generator
    ) -> tuple[ColumnModel | None, ColumnModel]:
        """Return a model of whether the column has a value, if it may not, and one of the value."""
        present, presence = ~np.isnan(task.variable.values)[task.response], None
        if not present.all():
            flag = ModelledColumn(np.arange(2.0), categorical=True)
            presence = self._model(replace(task, variable=flag, response=present.astype(int)), rng)
        return presence, self._model(task.take(np.flatnonzero(present)), rng)

    def _draw(self, rows: int, rng: np.random.Generator) -> Matrix:
        drawn = self._first_draw(rows, rng)
        for place, given, presence, value in self._steps:
            inputs = drawn[:, given]
            drawn[:, place] = value.draw(inputs, rng)
            if presence is not None:
                drawn[presence.draw(inputs, rng) == 0, place] = len(self._ranks.values[place]) - 1
        return self._ranks.restore(drawn)


def bootstrap(size: int, rng: np.random.Generator) -> Indices:
    """Return the row numbers of a bootstrap sample of `size` rows."""
    return rng.integers(size, size=size)


def resample(size: int, count: int, proper: bool, rng: np.random.Generator) -> Indices:
    """Return `count` row numbers, drawn with replacement, and if `proper` from a bootstrap."""
    rows = rng.integers(size, size=count)
    return bootstrap(size, rng)[rows] if proper else rows


def visit_order(order: Order, features: Sequence[Feature]) -> list[int]:
    """Return the features' positions in the order that they are drawn. Ties keep their order."""
    places = list(range(len(features)))
    if not isinstance(order, str):
        turns = {name: turn for turn, name in enumerate(order)}
        return sorted(places, key=lambda place: turns.get(features[place].name, len(turns)))
    if order in ("most-levels-first", "most-levels-last"):
        places.sort(key=lambda place: -features[place].levels)
    return places[::-1] if order in ("opposite", "most-levels-last") else places


def _allowed_predictors(
    predictors: Predictors, features: Sequence[Feature], ranks: Ranks
) -> np.ndarray:
    """Return a matrix whose entry [a, b] says whether b may predict a, if b is drawn earlier."""
    allowed = np.ones((len(features), len(features)), dtype=bool)
    if predictors == "related":
        groups = [_group(*pair) for pair in zip(ranks.real.T, features, strict=True)]
        for a, b in combinations(range(len(features)), 2):
            allowed[a, b] = allowed[b, a] = _cramers_v(groups[a], groups[b]) >= _RELATED
    elif not isinstance(predictors, str):
        for place, feature in enumerate(features):
            if feature.name in predictors:
                allowed[place] = [
                    other.name in predictors[feature.name]
                    or feature.name in predictors.get(other.name, ())
                    for other in features
                ]
    return allowed


def _group(ranks: Indices, feature: Feature) -> Indices:
    """Return each row's group, from 0: a number's quantile, or one of a category's top levels."""
    if feature.categorical:
        return pool_levels(ranks, _GROUPS)[ranks]
    counts = np.bincount(ranks)
    # By the middle of each value's ties, so that a very common value is a group of its own.
    groups = ((counts.cumsum() - counts / 2) * _GROUPS / len(ranks)).astype(np.intp)
    if feature.missing:
        groups[-1] = _GROUPS
    return np.unique(groups, return_inverse=True)[1][ranks]


def _cramers_v(first: Indices, second: Indices) -> float:
    """Return Cramér's V, less what chance alone would give.

    Without that correction, every pair of columns in a small table would seem related.
    """
    counts = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(counts, (first, second), 1)
    height, width = counts.shape[0] - 1, counts.shape[1] - 1
    if not height or not width:
        return 0.0
    phi_squared = (counts**2 / np.outer(counts.sum(axis=1), counts.sum(axis=0))).sum() - 1
    beyond_chance = max(phi_squared - height * width / (len(first) - 1), 0)
    return float(np.sqrt(beyond_chance / min(height, width)))
