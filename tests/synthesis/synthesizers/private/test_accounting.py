import math

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from scipy.stats import norm

from synthony_eval.synthesis.synthesizers.private.accounting import (
    Allowance,
    PrivacyLedger,
    rho_for,
)

BUDGETS = [(e, d) for e in (0.01, 1, 10, 300) for d in (1e-5, 1e-9)]


def log_delta(rho, epsilon):
    """The bound as Canonne, Kamath and Steinke state it: delta from rho and epsilon."""

    def at(log_excess):
        order = 1 + math.exp(log_excess)
        return (order - 1) * (order * rho - epsilon) + order * math.log1p(-1 / order) - log_excess

    return minimize_scalar(at, bounds=(-10, 15), method="bounded").fun


@pytest.mark.parametrize(("epsilon", "delta"), BUDGETS)
def test_rho_is_the_largest_that_the_conversion_allows(epsilon, delta):
    rho = rho_for(epsilon, delta)
    assert log_delta(rho, epsilon) <= math.log(delta) + 1e-6
    assert log_delta(rho * 1.001, epsilon) > math.log(delta)


@pytest.mark.parametrize(("epsilon", "delta"), BUDGETS)
def test_gaussian_noise_for_that_rho_meets_the_exact_privacy_curve(epsilon, delta):
    sigma = Allowance(rho_for(epsilon, delta), np.random.default_rng(0)).sigma
    half, shift = 1 / (2 * sigma), epsilon * sigma
    assert norm.cdf(half - shift) - math.exp(epsilon + norm.logcdf(-half - shift)) <= delta


def test_counts_get_the_noise_that_was_paid_for():
    noisy = Allowance(0.005, np.random.default_rng(0)).measure(np.full(50_000, 7))
    assert (noisy.mean(), noisy.std()) == pytest.approx((7, 10), abs=0.15)


def test_choices_follow_the_exponential_mechanism():
    allowance = Allowance(1 / 8, np.random.default_rng(0))
    scores, prior = np.array([0.0, 2, 4, 9]), np.array([3.0, 1, 1, 0])
    chosen = [allowance.choose(scores, spread=2, prior=prior) for _ in range(10_000)]
    expected = softmax(scores[:3] / 2 + np.log(prior[:3]))
    assert np.bincount(chosen) / 10_000 == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("rho", [0.41, 0, -1, math.nan])
def test_the_ledger_refuses_what_it_cannot_pay(rho):
    ledger, rng = PrivacyLedger(1), np.random.default_rng(0)
    ledger.pay("first", 0.6, rng)
    with pytest.raises(ValueError, match="second asks for"):
        ledger.pay("second", rho, rng)
    assert ledger.spent == 0.6
