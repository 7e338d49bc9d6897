"""Each choice is as insensitive to one row as its accounting assumes."""

import math
from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from synthony_eval.synthesis.synthesizers.encoding.features import Feature
from synthony_eval.synthesis.synthesizers.private import quantiles
from synthony_eval.synthesis.synthesizers.private.accounting import Allowance
from synthony_eval.synthesis.synthesizers.private.aim import Workload
from synthony_eval.synthesis.synthesizers.private.bins import (
    Binning,
    Bins,
    draw_systematic,
    nearest_counts,
)
from synthony_eval.synthesis.synthesizers.private.dpcart import grow_tree
from synthony_eval.synthesis.synthesizers.private.graphical_model import MarginalEstimator
from synthony_eval.synthesis.synthesizers.private.quantiles import ValueGrid

GRID = ValueGrid.of(Feature("x", low=0, high=9, decimals=0))
FLAT = Bins(np.arange(3.0), np.arange(3), np.ones(3), np.array([900.0, 90, 9]), np.ones(3), True)
BINNING = Binning((FLAT,) * 3, rows=999, signal=100)
ROWS = st.lists(st.tuples(*[st.integers(0, 2)] * 3), min_size=2, max_size=30).map(np.array)


@dataclass(frozen=True)
class Watched(Allowance):
    """A real allowance that notes each list of scores, in units of the spread claimed for it."""

    seen: list = field(default_factory=list)

    def perturb(self, scores, spread):
        self.seen.append(scores / spread)
        return super().perturb(scores, spread)


def spread_between(neighbours, mechanism):
    allowances = [Watched(1.0, np.random.default_rng(0)) for _ in neighbours]
    for rows, allowance in zip(neighbours, allowances, strict=True):
        mechanism(rows, allowance)
    return np.ptp(allowances[0].seen[0] - allowances[1].seen[0])


@given(st.lists(st.integers(0, 9), min_size=2).map(np.array), st.integers(2, 7))
def test_a_row_moves_the_scores_of_a_cut_within_their_spread(cells, parts):
    def cut(rows, allowance):
        quantiles.choose_bin_starts(GRID, rows, parts, [allowance])

    assert spread_between((cells, cells[1:]), cut) <= 1 + 1e-9


@given(ROWS)
def test_a_row_moves_the_scores_of_a_split_within_their_spread(codes):
    def split(rows, allowance):
        grow_tree(rows, BINNING, 2, [0, 1], [(allowance, allowance)])

    assert spread_between((codes, codes[1:]), split) <= 1 + 1e-9


@given(ROWS, st.integers(1, 3))
def test_a_row_moves_the_scores_of_a_marginal_within_their_spread(codes, degree):
    estimator = MarginalEstimator(BINNING.sizes, BINNING.rows)
    estimator.add((0,), FLAT.counts, 1.0)
    model = estimator.fit(steps=20)

    def select(rows, allowance):
        workload = Workload(rows, BINNING, degree, limit=100)
        workload.select(model, [(0,)], room=100, sigma=1, allowance=allowance)

    assert spread_between((codes, codes[1:]), select) <= 1 + 1e-9


@pytest.mark.slow
def test_a_value_that_one_row_holds_is_only_as_likely_as_epsilon_allows():
    allowance = Allowance(1 / 8, np.random.default_rng(0))

    def hits(values):
        located = [
            quantiles.locate_point_mass(GRID, 4, np.array(values), 1, allowance)
            for _ in range(8000)
        ]
        return np.isclose(located, 4.3).sum()

    assert hits([4.3]) / hits([]) == pytest.approx(math.e, rel=0.3)


def test_each_group_draws_every_column_its_expected_number_of_times():
    weights, groups = np.array([[1.0, 0, 3], [0, 5, 5]]), np.repeat([1, 0], [10, 100])
    drawn = draw_systematic(weights, groups, np.random.default_rng(0))
    assert np.bincount(3 * groups + drawn).tolist() == [25, 0, 75, 0, 5, 5]


def test_the_noisiest_counts_give_way_to_reach_the_total():
    counts = nearest_counts(np.array([60.0, 60, -30]), np.array([1.0, 3, 1]), total=100)
    assert counts == pytest.approx([55, 45, 0])
