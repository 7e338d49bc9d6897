from graphlib import TopologicalSorter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from synthony_eval import create_synthesizer
from synthony_eval.synthesis.synthesizers.bayesian_network import bdeu, learn_parents


@pytest.fixture
def states():
    """0 -> 2 <- 1, then 2 -> 3, and 4 alone."""
    rng = np.random.default_rng(0)
    a, b, alone = rng.integers(3, size=(3, 2000))
    total = a + b + (rng.random(2000) < 0.2)
    return np.column_stack([a, b, total, (total + rng.integers(2, size=2000)) // 3, alone])


def test_the_search_finds_the_graph_that_made_the_rows(states):
    assert [set(p) for p in learn_parents(states, 3, 10)] == [set(), set(), {0, 1}, {2}, set()]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_the_score_is_pgmpys_and_the_search_does_as_well(states):
    scores = pytest.importorskip("pgmpy.structure_score")
    discovery = pytest.importorskip("pgmpy.causal_discovery")
    frame = pd.DataFrame(states, columns=list("01234")).astype("category")
    reference = scores.BDeu(frame, equivalent_sample_size=10)

    def their_score(column, parents):
        return reference.local_score(str(column), tuple(map(str, parents)))

    for column, parents in [(0, ()), (3, (2,)), (2, (0, 1)), (4, (0, 1, 2))]:
        ours = bdeu(states, column, frozenset(parents), 10)
        assert ours == pytest.approx(their_score(column, parents), rel=1e-9)
    search = discovery.HillClimbSearch(reference, return_type="dag", show_progress=False)
    graph = search.fit(frame).causal_graph_
    theirs = sum(their_score(column, graph.get_parents(column)) for column in frame)
    assert sum(their_score(*node) for node in enumerate(learn_parents(states, 3, 10))) > theirs - 1


@given(arrays(int, (12, 5), elements=st.integers(0, 3)), st.integers(1, 3))
def test_the_graph_has_no_cycle_and_no_more_parents_than_allowed(states, max_parents):
    parents = learn_parents(states, max_parents, 10)
    assert len(list(TopologicalSorter(dict(enumerate(parents))).static_order())) == 5
    assert max(map(len, parents)) <= max_parents


def test_a_column_follows_two_parents_at_once(states):
    synthetic = create_synthesizer("BayesianNetwork").fit(pd.DataFrame(states)).sample(3000)
    assert set(synthetic[2] - synthetic[0] - synthetic[1]) == {0, 1}


def test_a_column_of_mostly_zeros_keeps_its_zeros_and_its_tail_apart():
    rng = np.random.default_rng(0)
    gain = np.where(rng.random(3000) < 0.9, 0, rng.uniform(1, 100, 3000))
    real = pd.DataFrame({"gain": gain, "any": gain > 0, "large": gain > 50})
    synthetic = create_synthesizer("BayesianNetwork").fit(real).sample(3000)
    assert synthetic["any"].equals(synthetic.gain > 0)
    assert synthetic.large[synthetic.gain > 70].mean() > 0.9
