"""A discrete Bayesian network with a learned structure.

Heckerman, Geiger and Chickering (1995), "Learning Bayesian networks: the combination of knowledge
and statistical data". Hill climbing adds, removes or reverses one edge at a time for the best
BDeu score. New rows are drawn parents first, from the real frequencies.

Departures:
- Numbers are cut into bins of about equal count, fewer for a small table, with a bin of its own
  for a very common value and for a missing one. A bin comes back as one of its real values.
- A combination of parents that no real row has falls back on fewer parents, not on the prior.
- A category keeps its 49 commonest levels, and the others are pooled.

pgmpy takes longer to import than this takes to fit, and breaks ties between equivalent edges in an
order that changes with PYTHONHASHSEED. The tests compare the score and the search with it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter
from itertools import permutations
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.special import gammaln

from synthony_eval.synthesis.synthesizers.base import EncodedSynthesizer
from synthony_eval.synthesis.synthesizers.encoding.features import (
    Donors,
    Feature,
    Indices,
    Matrix,
    Vector,
)

_Parents = frozenset[int]
_Move = tuple[tuple[int, _Parents], ...]
"""A step of the search: the columns whose parents change, each with its new parents."""


@dataclass(kw_only=True, eq=False)
class BayesianNetwork(EncodedSynthesizer):
    """Draws each column given its parents in a graph that is learned from the table."""

    max_levels = 50

    bins: Annotated[int, Field(ge=2)] = 10
    """The most bins for a number. A table gets no more than the cube root of its rows."""
    max_parents: PositiveInt = 3
    """The most parents that a column may have."""
    prior_rows: PositiveFloat = 10.0
    """BDeu's equivalent sample size. More favours more edges."""

    def _learn(self, matrix: Matrix, features: Sequence[Feature], rng: np.random.Generator) -> None:
        bins = min(self.bins, max(2, round(len(matrix) ** (1 / 3))))
        states = np.column_stack(
            [
                values.astype(int) if feature.categorical else _bin(values, bins)
                for values, feature in zip(matrix.T, features, strict=True)
            ]
        )
        parents = learn_parents(states, self.max_parents, self.prior_rows)
        order = TopologicalSorter(dict(enumerate(parents))).static_order()
        self._nodes = [_Conditional(states, column, parents[column]) for column in order]
        self._matrix, self._bins = matrix, [Donors(column) for column in states.T]

    def _draw(self, rows: int, rng: np.random.Generator) -> Matrix:
        states = np.zeros((rows, len(self._nodes)), dtype=np.intp)
        for node in self._nodes:
            states[:, node.column] = node.draw(states, rng)
        donors = [bins.draw(column, rng) for bins, column in zip(self._bins, states.T, strict=True)]
        return np.take_along_axis(self._matrix, np.column_stack(donors), axis=0)


class _Conditional:
    """A column's distribution given its parents, held as the real rows of each combination."""

    def __init__(self, states: Indices, column: int, parents: Sequence[int]) -> None:
        self.column, self._states = column, states[:, column]
        groups = np.zeros(len(states), dtype=np.intp)
        self._unconditional = Donors(groups)
        self._refinements = []
        for parent in parents:
            size = states[:, parent].max() + 1
            seen, groups = np.unique(groups * size + states[:, parent], return_inverse=True)
            self._refinements.append((parent, size, seen, Donors(groups)))

    def draw(self, states: Indices, rng: np.random.Generator) -> Indices:
        rows, groups = np.arange(len(states)), np.zeros(len(states), dtype=np.intp)
        drawn = self._unconditional.draw(groups, rng)
        # Each parent narrows the donors of those rows whose combination so far is a real one.
        for parent, size, seen, donors in self._refinements:
            keys = groups * size + states[rows, parent]
            known = np.isin(keys, seen)
            rows, groups = rows[known], np.searchsorted(seen, keys[known])
            drawn[rows] = donors.draw(groups, rng)
        return self._states[drawn]


def _bin(values: Vector, bins: int) -> Indices:
    """Return the bin of each value. Very common and missing values get bins to themselves."""
    absent = np.isnan(values)
    distinct, counts = np.unique(values[~absent], return_counts=True)
    starts = distinct
    if len(distinct) > bins:
        common = counts >= counts.sum() / bins
        rest = np.repeat(distinct[~common], counts[~common])
        # The square root keeps a few bins for the tail of a column that is nearly all zeros.
        cuts = min(bins - common.sum(), np.ceil(bins * np.sqrt(len(rest) / counts.sum())))
        quantiles = rest[(np.arange(cuts) * len(rest) // cuts).astype(int)]
        starts = np.union1d(quantiles, distinct[common | np.roll(common, 1)])
    return np.where(absent, len(starts), np.searchsorted(starts, values, side="right") - 1)


def learn_parents(states: Indices, max_parents: int, prior_rows: float) -> list[tuple[int, ...]]:
    """Return the parents of each column, with the one that predicts it best first."""
    by_column = np.asfortranarray(states)

    @cache
    def score(column: int, parents: _Parents) -> float:
        return bdeu(by_column, column, parents, prior_rows)

    graph = _climb(states.shape[1], score, max_parents)
    return [
        tuple(sorted(parents, key=lambda p: (-round(score(column, frozenset([p])), 6), p)))
        for column, parents in enumerate(graph)
    ]


def bdeu(states: Indices, column: int, parents: _Parents, prior_rows: float) -> float:
    """Return the log marginal likelihood of a column given its parents. States count from 0."""
    groups, combinations = np.zeros(len(states), dtype=np.intp), 1.0
    for place in [*sorted(parents), column]:
        # Only combinations that occur are counted, however many could.
        if groups.max() > len(states):
            groups = np.unique(groups, return_inverse=True)[1]
        given, given_combinations = groups, combinations
        size = int(states[:, place].max()) + 1
        groups, combinations = groups * size + states[:, place], combinations * size
    cells = _evidence(groups, prior_rows / combinations)
    return cells - _evidence(given, prior_rows / given_combinations)


def _evidence(groups: Indices, prior: float) -> float:
    """Return the sum of the log-gamma terms that the groups' counts add to the BDeu score."""
    counts = np.bincount(groups)
    return float((gammaln(counts[counts > 0] + prior) - gammaln(prior)).sum())


def _climb(
    columns: int, score: Callable[[int, _Parents], float], max_parents: int
) -> list[_Parents]:
    """Return the graph reached from an empty one by taking the best move while any gains."""
    graph = [_Parents()] * columns

    def gain(move: _Move) -> float:
        # An edge often scores the same either way round. Rounding lets the first win everywhere.
        return round(sum(score(c, new) - score(c, graph[c]) for c, new in move), 6)

    while (best := max(_moves(graph, max_parents), key=gain, default=())) and gain(best) > 0:
        for column, parents in best:
            graph[column] = parents
    return graph


def _moves(graph: list[_Parents], max_parents: int) -> Iterator[_Move]:
    """Yield each addition, removal or reversal of an edge that leaves no cycle."""
    above = _ancestors(graph)
    for source, sink in permutations(range(len(graph)), 2):
        if source in graph[sink]:
            others = graph[sink] - {source}
            yield ((sink, others),)
            if len(graph[source]) < max_parents and not any(above[p, source] for p in others):
                yield (sink, others), (source, graph[source] | {sink})
        elif len(graph[sink]) < max_parents and not above[source, sink]:
            yield ((sink, graph[sink] | {source}),)


def _ancestors(graph: list[_Parents]) -> NDArray[np.bool_]:
    """Return a matrix that is true at [a, b] where b is an ancestor of a."""
    above = np.zeros((len(graph), len(graph)), dtype=bool)
    for column, parents in enumerate(graph):
        above[column, list(parents)] = True
    for via in range(len(graph)):
        above |= above[:, [via]] & above[via]
    return above
