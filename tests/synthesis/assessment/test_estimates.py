import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from synthony_eval.synthesis.assessment.estimates import Estimates, OverlapRule, Z, combine


def estimates(*values, variance=1.0, rows=100, **state):
    numbers = np.array(values, dtype=float)
    return Estimates(numbers, np.where(np.isnan(numbers), np.nan, variance), rows, rows, **state)


REAL = estimates(0.0, 5.0)
FIRST = np.array([True, False])


@pytest.mark.parametrize(
    ("rule", "variance"),
    [
        (OverlapRule(), 2 * (3 + 1 / 2)),
        (OverlapRule(proper=True), 2 * (3 + (1 + 3) / 2)),
        (OverlapRule("mean"), 2 * 3),
        (OverlapRule("between"), 2 * 3 + 8 / 2),
        (OverlapRule("synthpop"), 1),
        (OverlapRule("synthpop-population"), 1 + 1 / (3 * 2)),
        (OverlapRule("synthpop-population", proper=True), 1 + (1 / 3 + 1) / 2),
    ],
)
def test_each_variance_of_two_releases_three_times_the_real_size(rule, variance):
    releases = [estimates(q, 5.0, variance=v, rows=300) for q, v in ((-1.0, 1.0), (3.0, 3.0))]
    result = combine(REAL, releases, rule)
    assert (result.values[0], result.errors[0] ** 2) == pytest.approx((1, variance))


def test_overlap_is_the_mean_share_of_each_interval():
    result = combine(REAL, [estimates(Z, 5.0)], OverlapRule("mean"))
    assert result.overlaps == pytest.approx([0.5, 1])
    assert (result.mean, result.high_share) == pytest.approx((0.75, 0.5))


def test_intervals_that_do_not_meet_overlap_zero_unless_unclipped():
    release = [estimates(4 * Z, 5.0)]
    assert combine(REAL, release, OverlapRule("mean")).overlaps[0] == 0
    assert combine(REAL, release, OverlapRule("mean", clip=False)).overlaps[0] == pytest.approx(-1)


@pytest.mark.parametrize(
    "release",
    [estimates(None, 5.0), estimates(-18.0, 5.0, separated=FIRST)],
    ids=["gone", "infinite"],
)
def test_a_coefficient_without_an_estimate_overlaps_zero_and_spoils_no_other_release(release):
    assert combine(REAL, [release], OverlapRule("mean")).overlaps == pytest.approx([0, 1])
    result = combine(REAL, [release, REAL], OverlapRule())
    assert result.releases.tolist() == [1, 2]
    assert (result.values[0], *result.errors**2) == pytest.approx((0, 2, 1.5))


def test_a_fit_that_did_not_converge_is_not_used():
    assert combine(REAL, [estimates(0.0, 5.0, converged=False)], OverlapRule()).mean == 0


def test_what_the_real_table_cannot_estimate_is_left_out_of_the_mean():
    result = combine(estimates(-18.0, 5.0, separated=FIRST), [REAL], OverlapRule("mean"))
    assert np.isnan(result.overlaps[0])
    assert result.mean == 1


def test_the_lenient_rule_rewards_an_infinite_interval_and_forgets_a_missing_one():
    release = estimates(-18.0, None, variance=1e12, separated=FIRST)
    assert combine(REAL, [release], OverlapRule(lenient=True)).mean == pytest.approx(0.5, abs=1e-4)


@given(st.lists(st.tuples(st.floats(-9, 9), st.floats(0, 9)), min_size=3, max_size=6))
def test_many_sets_of_releases_at_once_give_what_each_gives_alone(figures):
    releases = [estimates(value, 5.0, variance=variance) for value, variance in figures]
    subsets = [[0, 1], [2, 0], [1, 1]]
    alone = [combine(REAL, [releases[i] for i in subset], OverlapRule()).mean for subset in subsets]
    sets = np.array([np.bincount(subset, minlength=len(releases)) for subset in subsets], float)
    assert combine(REAL, releases, OverlapRule(), sets).mean == pytest.approx(np.array(alone))
    assert all(0 <= mean <= 1 for mean in alone)
