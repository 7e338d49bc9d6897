from collections import namedtuple
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

from synthony_eval.synthesis.synthesizers.private.graphical_model import (
    MarginalEstimator,
    junction_tree,
    model_size,
)

NoisyMarginal = namedtuple("NoisyMarginal", ["clique", "counts", "variance"])
SIZES = (2, 3, 2, 4, 3)
ROWS = 1000
GRAPHS = {
    "chain": [(0, 1), (1, 2), (2, 3), (3, 4)],
    "cycle": [(0, 1), (1, 2), (2, 3), (0, 3), (4,)],
    "islands": [(0, 3), (1, 2, 4), (1,)],
    "repeats": [(0, 1), (0, 1), (1, 4), (0, 4), (2, 3), (3, 4)],
}


def project(joint, clique):
    return joint.sum(axis=tuple(set(range(joint.ndim)) - set(clique)))


def measure(cliques, sigma):
    rng = np.random.default_rng(0)
    joint = ROWS * rng.dirichlet(np.full(np.prod(SIZES), 0.5)).reshape(SIZES)
    return [
        NoisyMarginal(clique, rng.normal(project(joint, clique).ravel(), noise), noise**2)
        for clique in cliques
        for noise in [sigma * rng.uniform(0.5, 2)]
    ]


def fit(measurements):
    estimator = MarginalEstimator(SIZES, ROWS)
    for measurement in measurements:
        estimator.add(*measurement)
        estimator.fit(steps=5)
    return estimator.fit(steps=5000, tolerance=1e-10)


def brute_force(measurements):
    """Least squares over every cell of the full table, then the fit of greatest entropy."""
    basis = np.eye(np.prod(SIZES)).reshape(-1, *SIZES)
    rows, targets = [np.full((1, len(basis)), 1e3)], [[1e3 * ROWS]]
    for m in measurements:
        rows.append(np.array([project(b, m.clique).ravel() for b in basis]).T / m.variance**0.5)
        targets.append(m.counts / m.variance**0.5)
    best = nnls(np.vstack(rows), np.concatenate(targets))[0].reshape(SIZES) / ROWS
    joint = np.full(SIZES, 1 / best.size)
    for m in measurements * 200:
        ratio = project(best, m.clique) / np.maximum(project(joint, m.clique), 1e-300)
        joint = joint * ratio.reshape([n if c in m.clique else 1 for c, n in enumerate(SIZES)])
    return joint


@pytest.mark.parametrize("sigma", [5, 60], ids=["mild noise", "negative counts"])
@pytest.mark.parametrize("graph", GRAPHS)
def test_the_estimate_is_the_brute_force_one(graph, sigma):
    measurements = measure(GRAPHS[graph], sigma)
    joint = fit(measurements).marginal(tuple(range(len(SIZES))))
    assert joint == pytest.approx(brute_force(measurements), abs=1e-4)


@pytest.mark.parametrize("graph", GRAPHS)
def test_marginals_that_were_never_measured_agree_with_the_joint(graph):
    model = fit(measure(GRAPHS[graph], 5))
    joint = model.marginal(tuple(range(len(SIZES))))
    for width in (1, 2, 3):
        for clique in combinations(range(len(SIZES)), width):
            assert model.marginal(clique) == pytest.approx(project(joint, clique))


@pytest.mark.parametrize("graph", GRAPHS)
def test_samples_follow_the_model(graph):
    model = fit(measure(GRAPHS[graph], 5))
    counts = np.zeros(SIZES)
    np.add.at(counts, tuple(model.sample(50_000, np.random.default_rng(0)).T), 1)
    assert np.abs(counts / 50_000 - model.marginal(tuple(range(len(SIZES))))).sum() < 0.05


@pytest.mark.slow
def test_the_estimate_is_that_of_the_authors_library():
    mbi = pytest.importorskip("mbi")
    measurements, names = measure(GRAPHS["cycle"], 20), "abcde"
    theirs = mbi.estimation.MirrorDescent().estimate(
        mbi.Domain(list(names), SIZES),
        [
            mbi.LinearMeasurement(m.counts, tuple(names[c] for c in m.clique), m.variance**0.5)
            for m in measurements
        ],
        known_total=ROWS,
        iters=2000,
    )
    ours = fit(measurements)
    for clique in [(0, 1), (2, 3), (1, 3)]:
        expected = np.asarray(theirs.project(tuple(names[c] for c in clique)).datavector())
        assert ROWS * ours.marginal(clique).ravel() == pytest.approx(expected, abs=0.5)


@given(st.lists(st.sets(st.integers(0, 8), min_size=1, max_size=3).map(tuple), max_size=14))
def test_a_junction_tree_covers_its_cliques_and_brings_each_column_in_once(cliques):
    sizes = (2, 3, 4) * 3
    nodes = junction_tree(sizes, cliques)
    assert sorted(column for node in nodes for column in node.introduced) == list(range(9))
    assert all(any(set(clique) <= set(node.columns) for node in nodes) for clique in cliques)
    for place, node in enumerate(nodes):
        if node.shared:
            assert node.parent < place
            assert set(node.shared) <= set(nodes[node.parent].columns)
    assert model_size(sizes, cliques) == sum(np.take(sizes, n.columns).prod() for n in nodes)
