"""The privacy budget, kept in zero-concentrated differential privacy (zCDP), and its mechanisms.

Two tables are neighbours when one has a row that the other lacks. Costs in zCDP add up (Bun and
Steinke 2016), also when each is chosen after seeing earlier outputs (Feldman and Zrnic 2021).
"""

import math
from dataclasses import dataclass

import numpy as np

from synthony_eval.synthesis.synthesizers.encoding.features import Indices, Vector

# Keeps rounding from pushing a budget that was divided exactly over its limit.
_MARGIN = 1e-9


def rho_for(epsilon: float, delta: float) -> float:
    """Return the largest zCDP budget, rho, that implies (epsilon, delta)-DP.

    This is the bound of Canonne, Kamath and Steinke (2020), solved for rho. It holds at every Rényi
    order, so a grid of orders can only err on the safe side.
    """
    above_one = np.geomspace(1e-6, 1e12, 20_000)
    order = 1 + above_one
    slack = (math.log(delta) + np.log(order)) / above_one + np.log1p(1 / above_one)
    return float(((epsilon + slack) / order).max())


@dataclass(frozen=True)
class Allowance:
    """A part of the budget that has been paid for, and the mechanisms that may spend it.

    Each real row may take part in only one call of one mechanism. So an allowance can serve several
    calls if they are about disjoint sets of rows.
    """

    rho: float
    rng: np.random.Generator

    @property
    def sigma(self) -> float:
        """The standard deviation of the Gaussian mechanism's noise."""
        return math.sqrt(1 / (2 * self.rho))

    @property
    def epsilon(self) -> float:
        """The exponential mechanism's epsilon. It costs epsilon² / 8 (Cesar and Rogers 2021)."""
        return math.sqrt(8 * self.rho)

    def measure(self, counts: Vector | Indices) -> Vector:
        """Return the counts with Gaussian noise. A row must add 1 to only one of them."""
        return counts + self.rng.normal(scale=self.sigma, size=counts.shape)

    def perturb(self, scores: Vector, spread: float) -> Vector:
        """Return noisy scores, whose highest in any public subset is the exponential mechanism's.

        Only that choice may be used. The changes that one new row makes to the scores must lie
        within an interval of width `spread`: twice the sensitivity, or once if all move the same
        way.
        """
        return scores * (self.epsilon / spread) + self.rng.gumbel(size=scores.shape)

    def choose(self, scores: Vector, spread: float, prior: Vector | None = None) -> int:
        """Return the exponential mechanism's choice. `prior` gives the candidates base weights."""
        noisy = self.perturb(scores, spread)
        with np.errstate(divide="ignore"):
            return int((noisy if prior is None else noisy + np.log(prior)).argmax())


@dataclass(frozen=True)
class PrivacyCharge:
    """One entry in the ledger."""

    purpose: str
    rho: float


class PrivacyLedger:
    """The record of what has been spent of a budget, and on what."""

    def __init__(self, rho: float) -> None:
        self.rho = rho
        self.charges: list[PrivacyCharge] = []

    @property
    def spent(self) -> float:
        return math.fsum(charge.rho for charge in self.charges)

    @property
    def remaining(self) -> float:
        return (self.rho - self.spent) * (1 - _MARGIN)

    def pay(self, purpose: str, rho: float, rng: np.random.Generator) -> Allowance:
        """Record a charge and return its allowance. Overspending raises `ValueError`."""
        if not 0 < rho <= self.rho - self.spent:
            raise ValueError(f"{purpose} asks for rho {rho}, and {self.remaining} is left.")
        self.charges.append(PrivacyCharge(purpose, rho))
        return Allowance(rho, rng)
