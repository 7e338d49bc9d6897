"""How often the 95% intervals hold the truth, and how often the test finds what is not there.

    python benchmarks/coverage.py [TRIALS]

Made-up agents rank ten candidates on a large population of made-up tables, and the real scorer
scores them. A table is easy or hard for all of its cases, and suits one agent more than another.
Each trial draws a few tables; the truth is the population's mean. Exits 1 if a target is missed.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import stdtrit

from synthony_eval.benchmark.cases import Solution
from synthony_eval.benchmark.metrics import HEADLINE, METRICS, SHARE
from synthony_eval.benchmark.scorer import score_ranking
from synthony_eval.benchmark.statistics import (
    ALPHA,
    Interval,
    Values,
    difference_interval,
    mean_interval,
    p_values,
    ratio_interval,
)

SIZES = (3, 7, 20, 70)
LEAST_COVERAGE = 0.93
MOST_FALSE_POSITIVES = 0.065
NAMES = tuple("ABCDEFGHIJ")
SHOWN = ("top3_accuracy", "spearman", "top1_accuracy", "ndcg", "regret")


@dataclass(frozen=True)
class Agent:
    noise: float
    """In its view of the scores, which have a spread of about 1."""
    breaks: float = 0.0
    """The share of tables on which most of its replies are invalid."""
    seed: int = 0


AGENTS = {
    "near chance": Agent(6.0),
    "middling": Agent(1.0),
    "good": Agent(0.5),
    "near perfect": Agent(0.15),
    "erratic": Agent(0.5, breaks=0.1),
}
"""The last has no target: no useful interval allows for a disaster that no drawn table shows."""
BASELINE = Agent(0.7, seed=1)


@dataclass(frozen=True)
class World:
    tables: int = 3000
    trials: int = 2000

    @cache  # noqa: B019
    def scored(self, agent: Agent) -> dict[str, Values]:
        """For each metric, tables x 3 intents."""
        shape, shared = (self.tables, 3, len(NAMES)), np.random.default_rng(0)
        # A long lower tail, as when one synthesizer fails: it skews regret.
        scores = -np.sort(shared.gumbel(scale=0.8, size=shape))
        hardness = shared.lognormal(sigma=0.5, size=(self.tables, 1, 1))
        own = np.random.default_rng([agent.seed, int(100 * agent.noise), int(100 * agent.breaks)])
        blind_spots = own.normal(size=(self.tables, 1, len(NAMES)))
        views = scores + agent.noise * hardness * (blind_spots + own.normal(size=shape)) / 2**0.5
        broken = own.random((self.tables, 1)) < agent.breaks
        invalid = broken & (own.random(shape[:2]) < 0.7)
        metrics = [
            score_ranking(
                None if invalid[case] else [NAMES[i] for i in np.argsort(-views[case])],
                Solution(ranking=NAMES, scores=dict(zip(NAMES, scores[case], strict=True))),
            )
            for case in np.ndindex(shape[:2])
        ]
        return {n: np.reshape([getattr(one, n) for one in metrics], shape[:2]) for n in SHOWN}

    def means(self, agent: Agent, metric: str, intents: int = 3) -> Values:
        return self.scored(agent)[metric][:, :intents].mean(axis=1)

    def draws(self, size: int, among: int | None = None) -> Values:
        rng = np.random.default_rng(size)
        return rng.integers(among or self.tables, size=(self.trials, size))

    def coverage(self, size: int, truth: float, estimate: Callable[..., Interval]) -> float:
        found = (estimate(drawn).bounds for drawn in self.draws(size))
        return float(np.mean([low <= truth <= high for low, high in found]))

    def of_mean(self, size, agent, metric, method=mean_interval, intents=3) -> float:
        values, scale = self.means(agent, metric, intents), METRICS[metric].scale
        return self.coverage(size, values.mean(), lambda drawn: method(values[drawn], scale))

    def of_difference(self, size, agent, metric) -> float:
        gaps = self.means(agent, metric) - self.means(BASELINE, metric)
        scale = METRICS[metric].scale
        return self.coverage(size, gaps.mean(), lambda d: difference_interval(gaps[d], scale))

    def of_closed_gap(self, size, agent) -> float:
        own, fixed = self.means(agent, "regret"), self.means(BASELINE, "regret")
        truth = own.mean() / fixed.mean()
        # Where the baseline has no regret, no closed gap is reported.
        return self.coverage(
            size,
            truth,
            lambda d: (
                ratio_interval(own[d], fixed[d], SHARE) if fixed[d].any() else Interval(0, 0, None)
            ),
        )

    def gaps(self, agents: list[Agent], baseline: Agent = BASELINE) -> Values:
        return np.array(
            [self.means(a, m) - self.means(baseline, m) for a in agents for m in HEADLINE]
        )

    def null_gaps(self, count: int) -> Values:
        """Agents that differ only in luck take turns as the baseline, so none is truly ahead."""
        twins = [Agent(BASELINE.noise, seed=seed) for seed in range(count + 1)]
        return np.hstack([self.gaps(twins[i + 1 :] + twins[:i], t) for i, t in enumerate(twins)])

    def findings(self, size: int, gaps: Values, adjust: bool = True) -> float:
        """The share of trials that call any of these differences real."""

        def finds(rows: Values) -> bool:
            families = [rows] if adjust else rows[:, None]
            return any(min(p_values(family)) <= ALPHA for family in families)

        return float(np.mean([finds(gaps[:, d]) for d in self.draws(size, gaps.shape[1])]))


def bootstrap(values: Values, _scale: object) -> Interval:
    means = _resamples(len(values)) @ values
    return Interval(values.mean(), *np.quantile(means, [ALPHA / 2, 1 - ALPHA / 2]))


@cache
def _resamples(size: int) -> Values:
    return np.random.default_rng(0).multinomial(size, [1 / size] * size, 1000) / size


def student(values: Values, _scale: object) -> Interval:
    half = stdtrit(len(values) - 1, 1 - ALPHA / 2) * values.std(ddof=1) / len(values) ** 0.5
    return Interval(values.mean(), values.mean() - half, values.mean() + half)


def _coverage_rows(world: World) -> Iterator[tuple[str, Callable[[int, Agent], float], bool]]:
    for metric in SHOWN:
        title = METRICS[metric].title
        yield title, lambda n, a, m=metric: world.of_mean(n, a, m), True
        if metric in (*HEADLINE, "regret"):
            yield "  one intent", lambda n, a, m=metric: world.of_mean(n, a, m, intents=1), True
            yield "  (bootstrap)", lambda n, a, m=metric: world.of_mean(n, a, m, bootstrap), False
            yield "  (t interval)", lambda n, a, m=metric: world.of_mean(n, a, m, student), False
        yield "  difference", lambda n, a, m=metric: world.of_difference(n, a, m), True
    yield "Closed gap", world.of_closed_gap, True


def main(world: World) -> bool:
    def show(title: str, cells: list[str]) -> None:
        print(
            title.ljust(40 + title.count("\n")) + "".join(f"{cell:>14}" for cell in cells),
            flush=True,
        )

    met, heads = True, [f"{size} tables" for size in SIZES]
    show("The agents' true means", [METRICS[metric].title for metric in SHOWN])
    for title, agent in {**AGENTS, "baseline": BASELINE}.items():
        show(title, [f"{world.means(agent, metric).mean():.2f}" for metric in SHOWN])

    show("\nCoverage: worst steady agent / erratic", heads)
    for title, measure, ours in _coverage_rows(world):
        found = np.array([[measure(size, agent) for agent in AGENTS.values()] for size in SIZES])
        show(title, [f"{row[:-1].min():.3f}/{row[-1]:.3f}" for row in found])
        met &= not ours or found[:, :-1].min() >= LEAST_COVERAGE

    show("\nMean width for the good agent", heads)
    for metric in (*HEADLINE, "regret"):
        values, scale = world.means(AGENTS["good"], metric), METRICS[metric].scale
        for title, method in ((METRICS[metric].title, mean_interval), ("  (t interval)", student)):
            found = [[method(values[d], scale) for d in world.draws(size)] for size in SIZES]
            show(title, [f"{np.mean([e.high - e.low for e in row]):.2f}" for row in found])

    lopsided = world.gaps([AGENTS["erratic"]])[[HEADLINE.index("spearman")]]
    lopsided -= lopsided.mean()
    show("\nTrials with any difference called real", heads)
    for title, gaps, adjust, null in (
        ("1 agent like the baseline", world.null_gaps(1), True, True),
        ("10 agents like the baseline", world.null_gaps(10), True, True),
        ("  (not adjusted)", world.null_gaps(10), False, False),
        ("1 erratic agent, equal on average", lopsided, True, False),
        ("1 good agent (power)", world.gaps([AGENTS["good"]]), True, False),
        ("1 near-perfect agent (power)", world.gaps([AGENTS["near perfect"]]), True, False),
    ):
        rates = [world.findings(size, gaps, adjust) for size in SIZES]
        show(title, [f"{rate:.3f}" for rate in rates])
        met &= not null or max(rates) <= MOST_FALSE_POSITIVES
    return met


if __name__ == "__main__":
    sys.exit(0 if main(World(trials=int(sys.argv[1])) if sys.argv[1:] else World()) else 1)
