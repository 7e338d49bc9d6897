from dataclasses import replace
from functools import cache
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import stdtrit

from benchmarks import coverage
from synthony_eval.benchmark.metrics import CORRELATION, HIT, SHARE, Scale
from synthony_eval.benchmark.statistics import (
    ALPHA,
    FEWEST_FAMILIES,
    WEAK_AGENTS,
    FamilyTotals,
    PairedSpread,
    detectable_difference,
    difference_interval,
    mean_interval,
    p_values,
    paired_test,
    smallest_p,
    t_quantile,
)

NO_PRIOR = Scale(-100, 100, prior_variance=0, min_paired_variance=0)
shares = st.integers(0, 1000).map(lambda n: n / 1000) | st.sampled_from([0.0, 1.0])


def totals(values):
    """One case a family."""
    return FamilyTotals(np.array(values, dtype=float), np.ones(len(values)))


@cache
def population():
    equals = dict(list(coverage.EQUALS.items())[:3])
    return coverage.made_up(coverage.MADE_UP | equals, families=250, trials=400)


@pytest.mark.parametrize("families", [1, 2, 3, 7, 70])
def test_families_that_all_agree_still_give_an_interval_of_some_width(families):
    # So many hits in a row have a chance of 2.5% at this rate, and cannot rule it out.
    unlucky = 0.025 ** (1 / families)
    assert mean_interval(totals([1] * families), HIT).low <= unlucky
    assert mean_interval(totals([0] * families), HIT).high >= 1 - unlucky
    same = mean_interval(totals([0.8] * families), CORRELATION)
    assert same.low < 0.8 < same.high
    none = difference_interval(totals([0] * families), HIT)
    assert none.low < 0 < none.high


def test_a_family_of_many_cases_weighs_more_but_adds_no_spread():
    sizes = [1, 9, 1, 9, 1, 9, 5, 5]
    families = [str(family) for family, size in enumerate(sizes) for _ in range(size)]
    steady = FamilyTotals.of(families, [0.8] * len(families))
    even = mean_interval(totals([0.8] * len(sizes)), SHARE)
    assert mean_interval(steady, SHARE).bounds == pytest.approx(even.bounds)
    assert difference_interval(steady, NO_PRIOR).bounds == pytest.approx((0.8, 0.8))
    assert mean_interval(FamilyTotals.of(["a", "b", "b", "b"], [0, 1, 1, 1]), HIT).value == 0.75


@given(st.lists(st.tuples(shares, shares), min_size=1, max_size=12))
def test_an_interval_holds_its_value_stays_in_range_and_agrees_with_the_test(pairs):
    a, b = map(totals, zip(*pairs, strict=True))
    mean, gap = mean_interval(a, SHARE), difference_interval(a - b, SHARE)
    assert 0 <= mean.low <= mean.value <= mean.high <= 1
    assert -1 <= gap.low <= gap.value <= gap.high <= 1
    (p,) = p_values([(a - b).sums])
    in_units = [difference_interval(a - b, SHARE, b.sums)] if b.sums.any() else []
    for interval in (gap, *in_units):
        low, high = interval.bounds
        assert (low <= 0 <= high) == (p > ALPHA)


@pytest.mark.parametrize("families", [6, 9, 14, 30])
def test_the_bounds_are_where_the_test_starts_to_reject(families):
    rng = np.random.default_rng(families)
    weights = rng.integers(1, 4, families).astype(float)
    gaps = FamilyTotals(rng.exponential(size=families) * weights, weights)
    low, high = difference_interval(gaps, NO_PRIOR).bounds
    tried = (low - 1e-6, low + 1e-6, high - 1e-6, high + 1e-6)
    rejected = [p_values([gaps.sums - value * weights])[0] <= ALPHA for value in tried]
    assert rejected == [True, False, False, True]


def test_with_many_families_the_intervals_are_the_textbook_ones():
    a, b = np.random.default_rng(0).beta(2, 5, size=(2, 5000))
    mean = mean_interval(totals(a), SHARE)
    assert mean.bounds == pytest.approx(stats.ttest_1samp(a, 0).confidence_interval(), abs=1e-4)
    a, b = a[:150], (a + b)[:150] / 2
    gap = difference_interval(totals(a - b), SHARE)
    assert gap.bounds == pytest.approx(stats.ttest_rel(a, b).confidence_interval(), abs=5e-4)
    ratio = difference_interval(totals(a), SHARE, unit=b)
    delta_method = 1.96 * (a - ratio.value * b).std() / b.mean() / 150**0.5
    assert ratio.high - ratio.low == pytest.approx(2 * delta_method, rel=0.04)


@pytest.mark.slow
@pytest.mark.parametrize(
    "size", [coverage.Size(7), coverage.Size(42, 2), coverage.Size(70)], ids=str
)
@pytest.mark.parametrize("agent", ["middling", "good"])
def test_intervals_hold_the_truth_in_simulation(size, agent):
    least = 0.91  # 400 trials have a standard error of 0.011.
    for metric in coverage.SHOWN:
        assert population().mean_coverage(agent, metric, size) >= least
        assert population().difference_coverage(agent, metric, size) >= least


@pytest.mark.slow
def test_the_simulation_catches_an_interval_that_takes_cases_for_families():
    values, size = population().values["middling"]["pair_regret"], coverage.Size(42)
    drawn = population().draw(values, size)
    half = 1.96 * values.std() / drawn.weights.sum(axis=1) ** 0.5
    assert coverage.covered(values.mean(), drawn.estimate - half, drawn.estimate + half) < 0.85


@pytest.mark.slow
def test_many_equal_agents_do_not_make_a_finding_and_a_better_one_does():
    world, size = population(), coverage.Size(20)
    equals = [coverage.BASELINE, "equal 0", "equal 2"]
    gaps = [world.centred(world.pair_regret_gaps(*pair), size) for pair in combinations(equals, 2)]
    assert world.findings(gaps, size) <= 0.08
    assert sum(world.findings([pair], size) for pair in gaps) > 0.1
    assert world.findings([world.pair_regret_gaps("middling", "good")], size) > 0.9


@pytest.mark.parametrize("families", range(1, 9))
def test_a_clean_sweep_gets_the_smallest_p_value_there_is(families):
    (p,) = p_values([np.linspace(0.2, 0.9, families)])
    assert p == smallest_p(families) == 2 / 2**families
    assert (p <= ALPHA) == (families >= FEWEST_FAMILIES)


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
    alone = [p_values([row])[0] for row in rows]
    assert all(adjusted >= p for adjusted, p in zip(p_values(rows), alone, strict=True))
    assert p_values(rows[[0, 0, 0]]) == [alone[0]] * 3


def test_the_detectable_difference_is_found_four_times_in_five():
    sizes, spread = np.array([2, 6] * 15), PairedSpread(0.02, 0.05)
    rng, shape = np.random.default_rng(0), (500, len(sizes))
    noise = rng.normal(0, 0.02, shape) * sizes + rng.normal(0, 0.05, shape) * sizes**0.5
    samples = noise + detectable_difference(list(sizes), spread) * sizes
    found = np.mean([p_values([sums], flips=512)[0] <= ALPHA for sums in samples])
    assert found == pytest.approx(0.8, abs=0.06)
    assert detectable_difference([7] * 5, WEAK_AGENTS) is None


def test_the_cases_needed_find_a_true_difference_about_four_times_in_five():
    draw = np.random.default_rng(0)

    def sample(families):
        changes = draw.normal(0.02, 0.08, 3 * families)
        return paired_test(np.repeat(np.arange(families), 3), 0 * changes, changes)

    first = sample(12)
    exact = replace(first.gaps, sums=first.gaps.sums + 3 * (0.02 - first.difference))
    families = replace(first, gaps=exact).cases_needed // 3
    assert 0.6 < np.mean([sample(families).p_value <= 0.05 for _ in range(150)]) < 0.97


@pytest.mark.parametrize("degrees", [1, 2, 3, 4, 5, 6, 41, 70, 1001])
def test_the_t_quantile_is_scipys(degrees):
    for probability in (0.8, 0.975, 0.9999):
        expected = stdtrit(degrees, probability)
        assert t_quantile(degrees, probability) == pytest.approx(expected, rel=1e-8)
