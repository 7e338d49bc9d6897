from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks import coverage
from synthony_eval.benchmark.metrics import CORRELATION, HIT, SHARE
from synthony_eval.benchmark.statistics import (
    ALPHA,
    FEWEST_TABLES,
    difference_interval,
    mean_interval,
    p_values,
    quotient_interval,
    ratio_interval,
    smallest_p,
)

WORLD = coverage.World(tables=400, trials=400)
shares = st.integers(0, 1000).map(lambda n: n / 1000) | st.sampled_from([0.0, 1.0])


@pytest.mark.parametrize("tables", [1, 2, 3, 7, 70])
def test_tables_that_all_agree_leave_room_for_doubt(tables):
    # So many hits in a row have a chance of 2.5% at this rate, and cannot rule it out.
    unlucky = 0.025 ** (1 / tables)
    assert mean_interval(np.ones(tables), HIT).low <= unlucky
    assert mean_interval(np.zeros(tables), HIT).high >= 1 - unlucky
    same = mean_interval(np.full(tables, 0.8), CORRELATION)
    assert same.low < 0.8 < same.high
    none = difference_interval(np.zeros(tables), HIT)
    assert none.low < 0 < none.high


@given(st.lists(st.tuples(shares, shares), min_size=1, max_size=12))
def test_an_interval_holds_its_value_and_stays_in_range(pairs):
    a, b = np.array(pairs).T
    mean, gap = mean_interval(a, SHARE), difference_interval(a - b, SHARE)
    assert 0 <= mean.low <= mean.value <= mean.high <= 1
    assert -1 <= gap.low <= gap.value <= gap.high <= 1
    if b.any():
        ratio = ratio_interval(a, b, SHARE)
        assert ratio.low >= 0
        for one in (ratio, quotient_interval(gap, mean_interval(b, SHARE))):
            assert one.low is None or one.low <= one.value + 1e-9
            assert one.high is None or one.high >= one.value - 1e-9


def test_with_many_tables_the_intervals_are_the_textbook_ones():
    a, b = np.random.default_rng(0).beta(2, 5, size=(2, 5000))
    b = (a + b) / 2
    mean, gap = mean_interval(a, SHARE), difference_interval(a - b, SHARE)
    assert (mean.low, mean.high) == pytest.approx(
        stats.ttest_1samp(a, 0).confidence_interval(), abs=1e-4
    )
    assert (gap.low, gap.high) == pytest.approx(
        stats.ttest_rel(a, b).confidence_interval(), abs=1e-4
    )
    ratio = ratio_interval(a, b, SHARE)
    delta_method = 1.96 * (a - ratio.value * b).std() / b.mean() / 5000**0.5
    assert ratio.high - ratio.low == pytest.approx(2 * delta_method, rel=0.02)


@pytest.mark.parametrize("tables", coverage.SIZES)
@pytest.mark.parametrize("agent", ["middling", "near perfect"])
@pytest.mark.slow
def test_intervals_hold_the_truth_in_simulation(tables, agent):
    agent, least = coverage.AGENTS[agent], 0.92  # 400 trials have a standard error of 0.011.
    for metric in ("top3_accuracy", "spearman", "regret"):
        assert WORLD.of_mean(tables, agent, metric) >= least
        assert WORLD.of_difference(tables, agent, metric) >= least
    assert WORLD.of_closed_gap(tables, agent) >= least


@pytest.mark.slow
def test_the_simulation_catches_a_bootstrap_of_seven_tables():
    assert WORLD.of_mean(7, coverage.AGENTS["middling"], "regret", coverage.bootstrap) < 0.9


@pytest.mark.slow
def test_many_equal_agents_do_not_make_a_finding():
    equals = WORLD.null_gaps(5)
    assert WORLD.findings(10, equals) <= 0.08
    assert WORLD.findings(10, equals, adjust=False) > 0.15
    assert WORLD.findings(10, WORLD.gaps([coverage.AGENTS["near perfect"]])) > 0.9


@pytest.mark.parametrize("tables", range(1, 9))
def test_a_clean_sweep_gets_the_smallest_p_value_there_is(tables):
    (p,) = p_values(np.linspace(0.2, 0.9, tables)[None])
    assert p == smallest_p(tables) == 2 / 2**tables
    assert (p <= ALPHA) == (tables >= FEWEST_TABLES)


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=8))
def test_the_p_value_is_the_share_of_flips_as_extreme(thirds):
    sums = [abs(np.dot(signs, thirds)) for signs in product((1, -1), repeat=len(thirds))]
    assert p_values(np.array([thirds]) / 3) == [np.mean(np.array(sums) >= sums[0])]


def test_sampled_flips_repeat_and_agree_with_the_sign_test():
    wins = np.array([[1.0] * 21 + [-1.0] * 9])
    assert p_values(wins) == p_values(wins.copy())
    assert p_values(wins)[0] == pytest.approx(stats.binomtest(21, 30).pvalue, abs=0.005)
    assert p_values(np.ones((1, 70)))[0] > 0


def test_adjusting_never_lowers_a_p_value_and_copies_cost_nothing():
    rows = np.random.default_rng(1).normal(0.6, size=(6, 9))
    alone = [p_values(row[None])[0] for row in rows]
    assert all(together >= one for together, one in zip(p_values(rows), alone, strict=True))
    assert p_values(rows[[0, 0, 0]]) == [alone[0]] * 3
