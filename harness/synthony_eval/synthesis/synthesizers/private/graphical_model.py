"""Estimates the distribution that best explains noisy marginals: Private-PGM, in numpy.

McKenna, Sheldon and Miklau (2019), "Graphical-model based estimation and inference for differential
privacy". The loss is the squared error weighted by precision, and among its minima the method finds
the one of greatest entropy. The model is factored along a junction tree, on which its marginals can
be computed exactly.

It departs from the paper in giving the mirror descent momentum, which restarts when it overshoots.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from synthony_eval.synthesis.synthesizers.encoding.features import Indices, Matrix, Vector
from synthony_eval.synthesis.synthesizers.private.bins import draw_systematic

Clique = tuple[int, ...]
"""A set of columns, by position."""

_Factor = tuple[Matrix, Clique]
"""A table, and the column of each of its axes."""
# Below this many cells, planning a contraction takes longer than doing it naively.
_WORTH_PLANNING = 20_000

# The loss is half a chi-squared, so a gain this small is far inside the noise.
_TOLERANCE = 1e-3
_PATIENCE = 5
_STEP_GROWTH = 1.1


@dataclass(frozen=True)
class JunctionNode:
    """A clique, split into the columns that it shares with its parent and those it introduces."""

    shared: Clique
    introduced: Clique
    parent: int | None

    @property
    def columns(self) -> Clique:
        return self.shared + self.introduced


class GraphicalModel:
    """A distribution over binned rows, factored along a junction tree.

    Each node has two matrices, with a row for each cell of its shared columns. In `conditionals`
    each row sums to 1, and in `joints` the whole matrix does.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        nodes: Sequence[JunctionNode],
        conditionals: Sequence[Matrix],
        joints: Sequence[Matrix],
    ) -> None:
        self._sizes, self._nodes = sizes, nodes
        self._conditionals, self._joints = conditionals, joints
        self._children: list[list[int]] = [[] for _ in nodes]
        # The columns that a node or one of its descendants brings in.
        self._below = [set(node.introduced) for node in nodes]
        for place, node in reversed(list(enumerate(nodes))):
            if node.parent is not None:
                self._children[node.parent].append(place)
                self._below[node.parent] |= self._below[place]
        self._roots = [place for place, node in enumerate(nodes) if node.parent is None]
        self._messages: dict[tuple[int, Clique], _Factor] = {}

    def marginal(self, clique: Clique) -> Matrix:
        """Return the exact joint probabilities of any columns, with an axis for each."""
        factors = []
        for root in self._roots:
            if wanted := tuple(column for column in clique if column in self._below[root]):
                top = self._lowest_covering(root, set(wanted))
                factors.append(self._gather(top, self._joints[top], wanted, keep=wanted))
        return self._contract(factors, clique)[0]

    def sample(self, rows: int, rng: np.random.Generator) -> Indices:
        """Return the bins of new rows."""
        codes = np.zeros((rows, len(self._sizes)), dtype=np.intp)
        for node, conditional in zip(self._nodes, self._conditionals, strict=True):
            groups = np.zeros(rows, dtype=np.intp)
            for column in node.shared:
                groups = groups * self._sizes[column] + codes[:, column]
            drawn, shape = draw_systematic(conditional, groups, rng), self._shape(node.introduced)
            codes[:, list(node.introduced)] = np.column_stack(np.unravel_index(drawn, shape))
        return codes

    def _lowest_covering(self, place: int, wanted: set[int]) -> int:
        for child in self._children[place]:
            if wanted <= self._below[child].union(self._nodes[child].shared):
                return self._lowest_covering(child, wanted)
        return place

    def _message(self, place: int, wanted: Clique) -> _Factor:
        """Return the probabilities of `wanted`, in this subtree, given its shared columns."""
        if (place, wanted) not in self._messages:
            keep = self._nodes[place].shared + wanted
            message = self._gather(place, self._conditionals[place], wanted, keep)
            self._messages[place, wanted] = message
        return self._messages[place, wanted]

    def _gather(self, place: int, table: Matrix, wanted: Clique, keep: Clique) -> _Factor:
        messages = [
            self._message(child, inside)
            for child in self._children[place]
            if (inside := tuple(column for column in wanted if column in self._below[child]))
        ]
        columns = self._nodes[place].columns
        return self._contract([(table.reshape(self._shape(columns)), columns), *messages], keep)

    def _contract(self, factors: Sequence[_Factor], keep: Clique) -> _Factor:
        # einsum has only 52 labels, and a table may have more columns.
        involved = dict.fromkeys(column for _, columns in factors for column in columns)
        label = {column: number for number, column in enumerate(involved)}
        operands: list[Any] = []
        for table, columns in factors:
            operands += [table, [label[column] for column in columns]]
        plan = len(factors) > 1 and np.prod(self._shape(tuple(label))) > _WORTH_PLANNING
        return np.einsum(*operands, [label[column] for column in keep], optimize=bool(plan)), keep

    def _shape(self, clique: Clique) -> tuple[int, ...]:
        return tuple(self._sizes[column] for column in clique)


class MarginalEstimator:
    """Fits a model to the noisy marginals of a table of about `rows` rows, as they are added."""

    def __init__(self, sizes: Sequence[int], rows: float) -> None:
        self._sizes, self._rows = sizes, rows
        self._spans: dict[Clique, slice] = {}
        self._potentials, self._targets, self._precision = np.zeros((3, 0))
        self._network: _BeliefPropagation | None = None

    @property
    def cliques(self) -> list[Clique]:
        return list(self._spans)

    def add(self, clique: Clique, counts: Vector, variance: Vector | float) -> None:
        """Add noisy counts of a clique's cells, the last column varying fastest.

        Measurements of one clique are pooled, which leaves the gradient the same.
        """
        if clique not in self._spans:
            used, extra = len(self._targets), np.zeros(len(counts))
            self._spans[clique] = slice(used, used + len(extra))
            self._potentials = np.r_[self._potentials, extra]
            self._targets = np.r_[self._targets, extra]
            self._precision = np.r_[self._precision, extra]
            self._network = None
        span, precision = self._spans[clique], self._rows**2 / variance
        self._precision[span] += precision
        surprise = counts / self._rows - self._targets[span]
        self._targets[span] += surprise * precision / self._precision[span]

    def fit(self, steps: int, tolerance: float = _TOLERANCE) -> GraphicalModel:
        """Improve on the last fit for at most `steps`, while steps gain `tolerance` or more."""
        network = self._network = self._network or _BeliefPropagation(self._sizes, self.cliques)
        best = self._potentials
        least, gradient = self._loss(network, best)
        # The step grows until it overshoots, so it need only start at the right scale.
        step, streak, idle = 2 / self._precision.max(), 0, 0
        ahead = behind = best
        for _ in range(steps):
            landing = ahead - step * gradient
            trial = landing + streak / (streak + 3) * (landing - behind)
            loss, slope = self._loss(network, trial)
            if loss <= least:
                idle = idle + 1 if least - loss < tolerance else 0
                best, least, gradient, ahead, behind = trial, loss, slope, trial, landing
                step, streak = step * _STEP_GROWTH, streak + 1
            else:
                step, streak, behind = step / 2, 0, best
            if idle == _PATIENCE:
                break
        self._potentials = best
        return network.model(best)

    def _loss(self, network: "_BeliefPropagation", potentials: Vector) -> tuple[float, Vector]:
        """Return the loss, and its gradient with respect to the marginals."""
        errors = network.marginals(potentials) - self._targets
        gradient = self._precision * errors
        return float((gradient * errors).sum()) / 2, gradient


class _BeliefPropagation:
    """Belief propagation for one set of cliques, with all nodes' cells in one flat vector.

    Multi-axis sums are slow in numpy, so every sum is over an index that is worked out once.
    """

    def __init__(self, sizes: Sequence[int], cliques: Sequence[Clique]) -> None:
        self._sizes = sizes
        self._nodes = nodes = junction_tree(sizes, cliques)
        self._starts = np.cumsum([0, *(cells(sizes, node.columns) for node in nodes)])
        self._in_parent = {
            place: self._project(node.parent, node.shared)
            for place, node in enumerate(nodes)
            if node.parent is not None
        }
        smallest_first = np.argsort(np.diff(self._starts), kind="stable")
        held, measured, used = [], [], 0
        for clique in cliques:
            home = next(n for n in smallest_first if set(clique) <= set(nodes[n].columns))
            held.append(np.arange(self._starts[home], self._starts[home + 1]))
            measured.append(used + self._project(home, clique))
            used += cells(sizes, clique)
        where = np.concatenate(measured), np.concatenate(held)
        self._collect = csr_array((np.ones(len(where[0])), where), shape=(used, self._starts[-1]))
        self._scatter = self._collect.T

    def marginals(self, potentials: Vector) -> Vector:
        joints = self._propagate(potentials)[1]
        return np.asarray(self._collect @ np.concatenate([joint.ravel() for joint in joints]))

    def model(self, potentials: Vector) -> GraphicalModel:
        return GraphicalModel(self._sizes, self._nodes, *self._propagate(potentials))

    def _propagate(self, potentials: Vector) -> tuple[list[Matrix], list[Matrix]]:
        """Return each node's probabilities given its shared columns, and jointly with them."""
        flat = self._scatter @ potentials
        logs = [flat[start:stop] for start, stop in pairwise(self._starts)]
        conditionals: list[Matrix] = []
        for place, node in reversed(list(enumerate(self._nodes))):
            own = logs[place].reshape(-1, cells(self._sizes, node.introduced))
            peaks = own.max(axis=1, keepdims=True)
            table = np.exp(own - peaks)
            sums = table.sum(axis=1, keepdims=True)
            conditionals.insert(0, table / sums)
            if node.parent is not None:
                logs[node.parent] += (np.log(sums) + peaks).ravel()[self._in_parent[place]]
        joints = list(conditionals)
        for place, node in enumerate(self._nodes):
            if node.parent is not None:
                shared = np.bincount(self._in_parent[place], joints[node.parent].ravel())
                joints[place] = conditionals[place] * shared[:, None]
        return conditionals, joints

    def _project(self, place: int, clique: Clique) -> Indices:
        """Return, for each cell of a node, the cell of `clique` that it falls in."""
        columns = self._nodes[place].columns
        axes = np.indices([self._sizes[column] for column in columns], sparse=True)
        index = np.zeros([self._sizes[column] for column in columns], dtype=np.intp)
        for column in clique:
            index = index * self._sizes[column] + axes[columns.index(column)]
        return index.ravel()


def junction_tree(sizes: Sequence[int], cliques: Iterable[Clique]) -> tuple[JunctionNode, ...]:
    """Return nodes that cover every column and every clique, each after its parent."""
    waiting = _triangulate(sizes, cliques)
    links: list[tuple[set[int], int | None]] = [(set(), None)] * len(waiting)
    nodes = []
    # The spanning tree that shares the most columns keeps each column's nodes connected.
    while waiting:
        best = max(range(len(waiting)), key=lambda place: len(links[place][0]))
        clique, (shared, parent) = waiting.pop(best), links.pop(best)
        nodes.append(JunctionNode(tuple(sorted(shared)), tuple(sorted(clique - shared)), parent))
        for place, other in enumerate(waiting):
            if len(clique & other) > len(links[place][0]):
                links[place] = (clique & other, len(nodes) - 1)
    return tuple(nodes)


def model_size(sizes: Sequence[int], cliques: Iterable[Clique]) -> int:
    """Return the number of cells that a model of these cliques has to hold."""
    return sum(cells(sizes, clique) for clique in _triangulate(sizes, cliques))


def cells(sizes: Sequence[int], clique: Iterable[int]) -> int:
    """Return the number of cells in the clique's table."""
    return math.prod(sizes[column] for column in clique)


def _triangulate(sizes: Sequence[int], cliques: Iterable[Clique]) -> list[set[int]]:
    """Return the maximal cliques left by eliminating, in turn, the column of the smallest table."""
    around = {column: {column} for column in range(len(sizes))}
    for clique in cliques:
        for column in clique:
            around[column].update(clique)
    cost = {column: cells(sizes, near) for column, near in around.items()}
    maximal: list[set[int]] = []
    while cost:
        column = min(cost, key=cost.__getitem__)
        near = around.pop(column)
        del cost[column]
        for other in near - {column}:
            around[other] = (around[other] | near) - {column}
            cost[other] = cells(sizes, around[other])
        if not any(near <= earlier for earlier in maximal):
            maximal.append(near)
    return maximal
