"""The base of methods that draw each column from a model of it, given the columns before it."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Annotated, Literal, Protocol, Self, get_args

import numpy as np
from pydantic import BeforeValidator

from synthony_eval.errors import unknown_name
from synthony_eval.synthesizers.base import ADDED_LATER
from synthony_eval.synthesizers.encoded import EncodedSynthesizer
from synthony_eval.synthesizers.encoding.features import (
    Feature,
    Indices,
    Matrix,
    Ranks,
    Vector,
    pools,
)
from synthony_eval.tables.table import Table

# MERGED What a model of one column is given, and what it must do.  Every value is a rank (see
# MERGED `Ranks`): each model returns values that real rows have.


@dataclass(frozen=True)
class ModelledColumn:
    values: Vector
    """The value of each rank. NaN, if there is any, is the last."""
    categorical: bool


@dataclass(frozen=True)
class ColumnTask:
    """Real rows from which to learn a response given its predictors."""

    predictors: Sequence[ModelledColumn]
    inputs: Indices
    variable: ModelledColumn
    response: Indices
    """Never the rank of a missing number."""

    def take(self, rows: Indices) -> Self:
        return replace(self, inputs=self.inputs[rows], response=self.response[rows])


class ColumnModel(Protocol):
    def draw(self, inputs: Indices, rng: np.random.Generator) -> Indices:
        """A response for each row. A proper model first draws its own parameters afresh."""


@dataclass(frozen=True)
class Resampling:
    """The model of a response that has no predictors."""

    response: Indices
    proper: bool

    def draw(self, inputs: Indices, rng: np.random.Generator) -> Indices:
        return self.response[resample(len(self.response), len(inputs), self.proper, rng)]


def bootstrap(size: int, rng: np.random.Generator) -> Indices:
    return rng.integers(size, size=size)


def resample(size: int, count: int, proper: bool, rng: np.random.Generator) -> Indices:
    """`count` of `size` real rows, with replacement; if `proper`, from a bootstrap of them."""
    rows = rng.integers(size, size=count)
    return bootstrap(size, rng)[rows] if proper else rows


# MERGED The order in which columns are drawn, and which of the earlier ones predict each.

NamedOrder = Literal["original", "opposite", "most-levels-first", "most-levels-last"]
NamedPredictors = Literal["all", "related"]

_GROUPS = 10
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


def named_columns(order: Order, predictors: Predictors) -> list[str]:
    """Every column that the two settings mention."""
    names = [] if isinstance(order, str) else list(order)
    if not isinstance(predictors, str):
        names += [name for column, partners in predictors.items() for name in (column, *partners)]
    return names


def visit_order(order: Order, features: Sequence[Feature]) -> list[int]:
    """The features' positions, first drawn first. Ties stay in the table's order."""
    places = list(range(len(features)))
    if not isinstance(order, str):
        turns = {name: turn for turn, name in enumerate(order)}
        return sorted(places, key=lambda place: turns.get(features[place].name, len(turns)))
    if order in ("most-levels-first", "most-levels-last"):
        places.sort(key=lambda place: -features[place].levels)
    return places[::-1] if order in ("opposite", "most-levels-last") else places


def allowed_predictors(
    predictors: Predictors, features: Sequence[Feature], ranks: Ranks
) -> np.ndarray:
    """A matrix whose entry [a, b] says whether feature b may predict a, if it is drawn earlier."""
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
    """A few groups, numbered from 0: a number's quantiles, or a category's commonest levels."""
    if feature.categorical:
        return pools(ranks.astype(float), ranks.max() + 1, _GROUPS)[ranks]
    counts = np.bincount(ranks)
    # By the middle of each value's ties, so that a very common value is a group of its own.
    groups = ((counts.cumsum() - counts / 2) * _GROUPS / len(ranks)).astype(np.intp)
    if feature.missing:
        groups[-1] = _GROUPS
    return np.unique(groups, return_inverse=True)[1][ranks]


def _cramers_v(first: Indices, second: Indices) -> float:
    """Less what chance alone would give, or on a small table every pair would be related."""
    counts = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(counts, (first, second), 1)
    height, width = counts.shape[0] - 1, counts.shape[1] - 1
    if not height or not width:
        return 0.0
    phi_squared = (counts**2 / np.outer(counts.sum(axis=1), counts.sum(axis=0))).sum() - 1
    beyond_chance = max(phi_squared - height * width / (len(first) - 1), 0)
    return float(np.sqrt(beyond_chance / min(height, width)))


_YES_OR_NO = ModelledColumn(np.arange(2.0), categorical=True)


class Step(Protocol):
    def fill(self, drawn: Indices, rng: np.random.Generator) -> None:
        """Draws its own columns of `drawn`, given those that earlier steps have filled."""


@dataclass(kw_only=True, eq=False)
class SequentialSynthesizer(EncodedSynthesizer):
    """A subclass writes `_model`, which learns one column."""

    order: Order = field(default="original", metadata=ADDED_LATER)
    """A named order, or a list of columns. Those left out follow, in the table's order."""
    predictors: Predictors = field(default="all", metadata=ADDED_LATER)
    """`all` earlier columns, the `related` ones, or a list of partners for each column.

    Partnership is mutual. A column that has no list is predicted from all earlier ones.
    """
    proper: bool = field(default=False, metadata=ADDED_LATER)
    """Whether each call of `sample` draws the models' parameters afresh."""

    def check_columns(self, table: Table) -> None:
        """Raises if `order` or `predictors` names a column that the table lacks."""
        columns = list(map(str, table.frame.columns))
        for name in named_columns(self.order, self.predictors):
            if name not in columns:
                raise unknown_name(
                    f"column of {table.name} in {self.name}'s settings", name, columns
                )

    @abstractmethod
    def _model(self, problem: ColumnTask, rng: np.random.Generator) -> ColumnModel: ...

    def _opening(self, features: Sequence[Feature]) -> tuple[list[int], list[Step]]:
        """The features that are drawn before all others and in another way, and their steps."""
        return [], []

    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        self.check_columns(table)
        super()._fit(table, rng)

    def _learn(self, matrix: Matrix, features: Sequence[Feature], rng: np.random.Generator) -> None:
        self._ranks = Ranks(matrix)
        allowed = allowed_predictors(self.predictors, features, self._ranks)
        earlier, self._steps = self._opening(features)
        for column in visit_order(self.order, features):
            if column not in earlier:
                predictors = [place for place in earlier if allowed[column, place]]
                step = _Column(self._ranks, features, column, predictors, self._model, rng)
                self._steps.append(step)
                earlier.append(column)

    def _draw(self, rows: int, rng: np.random.Generator) -> Matrix:
        drawn = np.empty((rows, len(self._ranks.values)), dtype=np.intp)
        for step in self._steps:
            step.fill(drawn, rng)
        return self._ranks.restore(drawn)


class _Column:
    """One column given its predictors. A number with gaps also has a model of where they are."""

    def __init__(
        self,
        ranks: Ranks,
        features: Sequence[Feature],
        column: int,
        predictors: list[int],
        learn: Callable[[ColumnTask, np.random.Generator], ColumnModel],
        rng: np.random.Generator,
    ) -> None:
        self._column, self._predictors = column, predictors
        self._missing_rank = len(ranks.values[column]) - 1
        variable, *given = (
            ModelledColumn(ranks.values[place], features[place].categorical)
            for place in (column, *predictors)
        )
        inputs, response = ranks.real[:, predictors], ranks.real[:, column]
        present = ~np.isnan(variable.values)[response]
        self._is_present = None
        if not present.all():
            self._is_present = learn(
                ColumnTask(given, inputs, _YES_OR_NO, present.astype(int)), rng
            )
        self._value = learn(ColumnTask(given, inputs[present], variable, response[present]), rng)

    def fill(self, drawn: Indices, rng: np.random.Generator) -> None:
        inputs = drawn[:, self._predictors]
        values = self._value.draw(inputs, rng)
        if self._is_present is not None:
            values = np.where(self._is_present.draw(inputs, rng), values, self._missing_rank)
        drawn[:, self._column] = values
