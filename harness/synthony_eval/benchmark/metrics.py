"""The metrics, each declared once, in the order that reports show them.

To add one, write its function here under `@case_metric`. Run files, JSON, `--fail-under`,
leaderboards, comparisons and pages all follow from `METRICS`.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, permutations
from math import log2, prod
from typing import Any

from synthony_eval.benchmark.cases import Ranking, Solution

ScoreFunction = Callable[[Ranking, Solution], float]


@dataclass(frozen=True)
class Scale:
    """The range of a metric, and the least variance that its intervals assume.

    A few families of tables often agree by luck, which would make an interval too narrow.
    `benchmarks/coverage.py` measures the coverage that these values give.
    """

    low: float
    high: float
    prior_variance: float
    """Added to the spread of a mean, as a fraction of one family that disagrees with the rest."""
    min_paired_variance: float
    """The least sum of squares between families that a paired difference is given."""


HIT = Scale(0.0, 1.0, prior_variance=0.5, min_paired_variance=0.25)
"""Each case is 0 or 1."""
SHARE = Scale(0.0, 1.0, prior_variance=0.5, min_paired_variance=0.05)
"""Most cases are near one end, and a few, such as invalid replies, are far from it."""
LOSS = Scale(0.0, 1.0, prior_variance=0.02, min_paired_variance=0.0001)
"""Good agents lie close to 0, and vary little from table to table."""
CORRELATION = Scale(-1.0, 1.0, prior_variance=0.125, min_paired_variance=0.05)


@dataclass(frozen=True, kw_only=True)
class Metric:
    """What reports need to know of any metric. `name` is its key in JSON and in gates."""

    name: str
    title: str
    meaning: str
    lower_is_better: bool = False
    decimals: int = 2

    def format(self, value: float | None, sign: str = "") -> str:
        """Return a value as every report prints it. With `sign="+"`, it always has a sign."""
        return "n/a" if value is None else f"{value:{sign}z.{self.decimals}f}"

    def is_gain(self, difference: float) -> bool:
        """Return whether a change of this much is for the better."""
        return difference < 0 if self.lower_is_better else difference > 0


@dataclass(frozen=True, kw_only=True)
class CaseMetric(Metric):
    """A metric of one ranking. A run's figure is its mean over the cases."""

    score: ScoreFunction
    """Called with a full ranking only."""
    scale: Scale
    invalid: float = 0.0
    """The value of an answer that is no full ranking."""
    needs_scores: bool = False
    """Whether it is undefined against a bare gold ranking."""
    chance: Callable[[Solution], float] | None = None
    """The expectation for a random order. By default it is the mean over the rotations of an
    order, which is exact for a metric that is a sum of one term for each position."""


@dataclass(frozen=True, kw_only=True)
class RelativeMetric(Metric):
    """The share of `best-fixed`'s mean loss that a run removes. It has no value for one case."""

    loss: CaseMetric

    def of(self, mean_loss: float | None, best_fixed_loss: float | None) -> float | None:
        """Return the share, or `None` if a loss is unknown or `best-fixed` has none."""
        if mean_loss is None or not best_fixed_loss:
            return None
        return 1 - mean_loss / best_fixed_loss


METRICS: dict[str, Metric] = {}
CASE_METRICS: dict[str, CaseMetric] = {}
RELATIVE_METRICS: dict[str, RelativeMetric] = {}

SECONDARY = ("top3_accuracy", "spearman")
"""The paper's metrics. They break ties, and have tests of their own."""
HEADLINE = ("pair_regret", "skill", *SECONDARY)
"""The metrics that lead every report. Ranks and verdicts rest on pair regret."""


def case_metric(
    title: str, meaning: str, scale: Scale, **fields: Any
) -> Callable[[ScoreFunction], CaseMetric]:
    """Declare the decorated function as a `CaseMetric` of the same name, with these `fields`."""

    def declare(score: ScoreFunction) -> CaseMetric:
        name = score.__name__
        metric = METRICS[name] = CASE_METRICS[name] = CaseMetric(
            name=name, title=title, meaning=meaning, score=score, scale=scale, **fields
        )
        return metric

    return declare


def relative_metric(name: str, title: str, meaning: str, loss: CaseMetric) -> RelativeMetric:
    """Declare a `RelativeMetric` of a loss, which is a metric whose best value is 0."""
    metric = RelativeMetric(name=name, title=title, meaning=meaning, loss=loss)
    METRICS[name] = RELATIVE_METRICS[name] = metric
    return metric


@case_metric(
    "Pair regret",
    "The score given up by wrongly ordered pairs, as a share of what the reverse of the oracle's "
    "order gives up: 0 is perfect and 0.5 is chance.",
    LOSS,
    lower_is_better=True,
    decimals=3,
    invalid=0.5,
    needs_scores=True,
    chance=lambda solution: 0.5 if pair_costs(solution) else 0.0,
)
def pair_regret(ranking: Ranking, solution: Solution) -> float:
    assert solution.scores is not None
    scores = [solution.scores[name] for name in ranking]
    gaps = [below - above for above, below in combinations(scores, 2)]
    return sum(gap for gap in gaps if gap > 0) / sum(map(abs, gaps)) if any(gaps) else 0.0


def pair_costs(solution: Solution) -> Mapping[tuple[str, str], float]:
    """Return what each wrong pair, as (ranked above, ranked below), adds to pair regret."""
    assert solution.scores is not None
    return _pair_costs(tuple(solution.scores.items()))


# A case is taken apart for each run that is compared, and for each group that it is in. They
# come in turn, so the cache must hold a whole suite's cases, or it never hits.
@lru_cache(maxsize=4096)
def _pair_costs(scores: tuple[tuple[str, float], ...]) -> Mapping[tuple[str, str], float]:
    gaps = {(a, b): below - above for (a, above), (b, below) in permutations(scores, 2)}
    total = sum(gap for gap in gaps.values() if gap > 0)
    return {pair: gap / total for pair, gap in gaps.items() if gap > 0}


skill = relative_metric(
    "skill",
    "Skill",
    "The share of best-fixed's pair regret that the agent removes: 1 is perfect, and 0 is no "
    "better than one fixed order.",
    pair_regret,
)


@case_metric("Top-3", "The oracle's best is among the first three.", HIT)
def top3_accuracy(ranking: Ranking, solution: Solution) -> float:
    return float(solution.ranking[0] in ranking[:3])


@case_metric(
    "Spearman", "Rank correlation with the oracle's order.", CORRELATION, chance=lambda _: 0.0
)
def spearman(ranking: Ranking, solution: Solution) -> float:
    return rank_correlation(ranking, solution.ranking)


def rank_correlation(a: Ranking, b: Ranking) -> float:
    """Return Spearman's correlation of two orders of the same names."""
    n, squares = len(a), sum((place - b.index(name)) ** 2 for place, name in enumerate(a))
    return 1 - 6 * squares / (n**3 - n) if n > 1 else 0.0


@case_metric("Top-1", "The oracle's best is ranked first.", HIT)
def top1_accuracy(ranking: Ranking, solution: Solution) -> float:
    return float(ranking[0] == solution.ranking[0])


@case_metric("NDCG", "The whole order, with the first places counting most.", SHARE)
def ndcg(ranking: Ranking, solution: Solution) -> float:
    n = len(ranking)

    def discounted_gain(true_places: Iterable[int]) -> float:
        return sum((n - true) / log2(place + 2) for place, true in enumerate(true_places))

    return discounted_gain(map(solution.ranking.index, ranking)) / discounted_gain(range(n))


@case_metric(
    "Regret",
    "The share of the best-to-worst score range that the first pick gives up.",
    SHARE,
    lower_is_better=True,
    invalid=1.0,
    needs_scores=True,
)
def regret(ranking: Ranking, solution: Solution) -> float:
    return pick_regret(ranking[0], solution)


def pick_regret(pick: str, solution: Solution) -> float:
    """Return the share of the range from the best score to the worst that a pick gives up."""
    assert solution.scores is not None
    best, worst = max(solution.scores.values()), min(solution.scores.values())
    return (best - solution.scores[pick]) / (best - worst) if best > worst else 0.0


closed_gap = relative_metric(
    "closed_gap", "Closed gap", "The share of best-fixed's regret removed.", regret
)


def _chance_of_a_contender_in_three(solution: Solution) -> float:
    n, others = len(solution.ranking), len(solution.ranking) - len(solution.contenders)
    return 1 - prod(max(0, others - place) / (n - place) for place in range(min(3, n)))


@case_metric(
    "Top-3~",
    "One of the first three is within seed noise of the best.",
    HIT,
    needs_scores=True,
    chance=_chance_of_a_contender_in_three,
)
def top3_within_noise(ranking: Ranking, solution: Solution) -> float:
    return float(any(name in solution.contenders for name in ranking[:3]))


@case_metric("Top-1~", "The first pick is within seed noise of the best.", HIT, needs_scores=True)
def top1_within_noise(ranking: Ranking, solution: Solution) -> float:
    return float(ranking[0] in solution.contenders)
