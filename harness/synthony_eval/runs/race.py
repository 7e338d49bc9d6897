"""A race: all models answer the same families, round by round, and those that lose are dropped.

After a round, each run is tested against each other by a one-sided paired t test of pair regret,
with a family as one observation. The 5% level is shared evenly among all ordered pairs of runs and
all rounds, so it bounds the chance that any run loses to one that is no better. The sign-flip test
of `compare` cannot serve here: with n families its p-value is never below 1 in 2**n.
`benchmarks/race.py` measures the errors and the savings.
"""

import logging
from collections.abc import Iterator, Sequence
from itertools import count, takewhile
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from synthony_eval.benchmark.benchmark import EvalCase
from synthony_eval.benchmark.metrics import pair_regret
from synthony_eval.benchmark.statistics import ALPHA, FEWEST_FAMILIES, Values
from synthony_eval.runs.records import Dropped
from synthony_eval.runs.run_file import Run
from synthony_eval.runs.run_log import RunLog

logger = logging.getLogger(__name__)

_GROWTH = 1.35
"""How many times more families are known after a round than before it."""
_PRIOR_SQUARES = 0.03
"""Added to the families' squared deviations, since a few families often agree by luck."""


class Loss(NamedTuple):
    """The finding that one run is worse than another. Both are given by their rows."""

    loser: int
    winner: int
    difference: float


def round_ends(families: int) -> list[int]:
    """Return how many families have been asked at each test. A test near the end saves nothing."""
    ends = (int(FEWEST_FAMILIES * _GROWTH**step) for step in count())
    return list(takewhile(lambda end: end * _GROWTH <= families, ends))


def losses(regrets: Values, families: Sequence[str], entrants: int, tests: int) -> Iterator[Loss]:
    """Yield each run that is worse than another beyond noise, the worst first.

    Args:
        regrets: Runs x cases of pair regret, with NaN where a run has no answer.
        families: Each case's family.
        entrants: How many runs started in the race.
        tests: How many rounds of the race end in a test.
    """
    membership = (np.array(families)[:, None] == np.unique(families)).astype(float)
    gaps = regrets[:, None] - regrets[None]
    sums, weights = np.nan_to_num(gaps) @ membership, np.isfinite(gaps) @ membership
    shared, cases = np.count_nonzero(weights, axis=-1), weights.sum(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        means = sums.sum(axis=-1) / cases
        squares = ((sums - means[..., None] * weights) ** 2).sum(axis=-1) / (cases / shared) ** 2
        errors = np.sqrt((squares + _PRIOR_SQUARES) / (shared - 1) / shared)
        p_values = stdtr(shared - 1, -means / errors)
    is_worse = p_values <= ALPHA / (entrants * (entrants - 1) * tests)
    margins = np.where(is_worse, means, 0)
    while margins.any():
        loser, winner = map(int, np.unravel_index(margins.argmax(), margins.shape))
        yield Loss(loser, winner, float(margins[loser, winner]))
        # A run that is out beats no other, so one always remains.
        margins[loser] = margins[:, loser] = 0


def drop_losers(
    logs: Sequence[RunLog], others: Sequence[Run], asked: Sequence[EvalCase], tests: int
) -> None:
    """Test the racing runs on the cases that were asked so far, and drop those that lose.

    `others` are the runs that are not open. They can win, but are never written to.
    """
    runs: list[RunLog | Run] = [*logs, *others]
    families = [case.family for case in asked]
    known = len(set(families))
    for race in dict.fromkeys(log.header.race for log in logs if log.header.race):
        left = [run for run in runs if run.header.race == race and not run.tally.dropped]
        regrets = np.array([[_regret(run, case) for case in asked] for run in left])
        for loss in losses(regrets, families, len(race.runs), tests) if left else ():
            loser, leader = left[loss.loser], left[loss.winner].header
            if isinstance(loser, RunLog) and loser.tally.left:
                reason = (
                    f"After {known} families, its pair regret was {loss.difference:.3f} higher "
                    f"than that of {leader.label}, which is beyond noise."
                )
                loser.append(Dropped(leader=leader.id, families=known, reason=reason))
                logger.info("%s is dropped from the race. %s", loser.header.label, reason)


def _regret(run: RunLog | Run, case: EvalCase) -> float:
    """Return a run's pair regret on a case, over its finished repeats, or NaN if it has none."""
    repeats = (run.tally.finished.get((case.id, n)) for n in range(run.header.repeats))
    values = [metrics.value(pair_regret.name) for metrics, _ in filter(None, repeats)]
    return sum(values) / len(values) if values else np.nan
