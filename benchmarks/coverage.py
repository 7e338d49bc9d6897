"""How often the 95% intervals hold the truth, and how often the test finds what is not there.

    python benchmarks/coverage.py [FOLDER OF RUNS] [TRIALS]

There are two populations of families, both scored by the real scorer: made-up agents on made-up
families of one to three tables, and the published runs. Each trial draws some families, with all
or a few of their cases, and the truth is the population's mean.

A star marks a coverage outside 93 to 97% at the sizes of the suites. Exits 1 if pair regret or
skill misses that, or equal agents are called different more than 5% of the time, by more than the
simulation's own error.
"""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

import synthony_eval as se
from synthony_eval.benchmark.cases import Solution
from synthony_eval.benchmark.metrics import CASE_METRICS, METRICS, RELATIVE_METRICS
from synthony_eval.benchmark.scorer import Metrics, score_ranking
from synthony_eval.benchmark.statistics import (
    ALPHA,
    STRONG_AGENTS,
    WEAK_AGENTS,
    FamilyTotals,
    Values,
    detectable_difference,
    difference_bounds,
    mean_bounds,
    p_values,
)

COVERAGE = (0.93, 0.97)
FLIPS = 2**9
"""Fewer than the product's, for speed. The test holds its level with any number."""
BASELINE = "best-fixed"
CANDIDATES = tuple("ABCDEFGHIJ")
SHOWN = ("pair_regret", "skill", "top3_accuracy", "spearman", "regret", "closed_gap")


@dataclass(frozen=True)
class Size:
    families: int
    cases: int | None = None
    """Of each family. By default it has all of its cases."""

    def __str__(self) -> str:
        return f"{self.families} x {self.cases or 'all'}"


TARGETED_SIZES = (Size(28), Size(42, 2), Size(42), Size(100))
"""`standard`'s train split, `--sample 84` and test split, and `extended`'s test split."""
SIZES = (Size(7), Size(14, 1), *TARGETED_SIZES)


@dataclass(frozen=True)
class MadeUpAgent:
    noise: float
    """In its view of the scores, which have a spread of about 1."""
    invalid: float = 0.0
    """The share of its replies that are invalid."""
    seed: int = 0


MADE_UP = {
    BASELINE: MadeUpAgent(0.6, seed=1),
    "near chance": MadeUpAgent(6.0),
    "middling": MadeUpAgent(1.0),
    "good": MadeUpAgent(0.45),
    "erratic": MadeUpAgent(1.0, invalid=0.1),
}
EQUALS = {f"equal {seed}": MadeUpAgent(0.6, seed=seed) for seed in range(4)}
PUBLISHED = (BASELINE, "random", "synthony", "knn", "learned", "pilot")


class Population:
    """Each agent's metrics on the cases of many families, which lie in the order of the cases."""

    def __init__(
        self, sizes: Sequence[int], scored: Mapping[str, Sequence[Metrics]], trials: int
    ) -> None:
        self.sizes, self.trials = np.array(sizes), trials
        self.starts = np.cumsum(sizes) - sizes
        self.values = {
            agent: {name: np.array([case.value(name) for case in cases]) for name in CASE_METRICS}
            for agent, cases in scored.items()
        }
        self.challengers = [agent for agent in scored if agent != BASELINE]

    def draw(self, values: Values, size: Size) -> FamilyTotals:
        """Return the totals of every trial's sample. One size always draws the same cases."""
        rng = np.random.default_rng([size.families, size.cases or 0])
        drawn = rng.integers(len(self.sizes), size=(self.trials, size.families))
        if not size.cases:
            sums = np.add.reduceat(values, self.starts)
            return FamilyTotals(sums[drawn], self.sizes[drawn].astype(float))
        cases = self.starts[drawn] + rng.integers(
            self.sizes[drawn], size=(size.cases, *drawn.shape)
        )
        return FamilyTotals(values[cases].sum(axis=0), np.full(drawn.shape, float(size.cases)))

    def truth(self, values: Values, size: Size) -> float:
        """Return the population's mean, in which a sample of cases weighs all families alike."""
        means = np.add.reduceat(values, self.starts) / self.sizes
        return float(np.average(means, weights=None if size.cases else self.sizes))

    def mean_coverage(self, agent: str, name: str, size: Size) -> float:
        if name in RELATIVE_METRICS:
            return self.difference_coverage(agent, name, size)
        values = self.values[agent][name]
        bounds = mean_bounds(self.draw(values, size), CASE_METRICS[name].scale)
        return covered(self.truth(values, size), *bounds)

    def difference_coverage(self, agent: str, name: str, size: Size) -> float:
        """Against the baseline. For a relative metric, that difference is the metric itself."""
        metric = RELATIVE_METRICS[name].loss if name in RELATIVE_METRICS else CASE_METRICS[name]
        baseline = self.values[BASELINE][metric.name]
        gaps = baseline - self.values[agent][metric.name]
        truth, unit = self.truth(gaps, size), None
        if name in RELATIVE_METRICS:
            truth, unit = truth / self.truth(baseline, size), self.draw(baseline, size).sums
        with np.errstate(divide="ignore", invalid="ignore"):
            return covered(
                truth, *difference_bounds(self.draw(gaps, size), metric.scale, unit, FLIPS)
            )

    def findings(self, gaps: Sequence[Values], size: Size) -> float:
        """Return the share of trials that call any of these differences real."""
        samples = np.stack([self.draw(values, size).sums for values in gaps], axis=1)
        return float(np.mean([min(p_values(tests, FLIPS)) <= ALPHA for tests in samples]))

    def pair_regret_gaps(self, a: str, b: str) -> Values:
        return self.values[a]["pair_regret"] - self.values[b]["pair_regret"]

    def centred(self, gaps: Values, size: Size) -> Values:
        """Return the gaps less their true mean, as between agents that are equal on average."""
        return gaps - self.truth(gaps, size)

    def spread(self, gaps: Values) -> tuple[float, float]:
        """Return the standard deviations between and within families, by analysis of variance."""
        means = np.add.reduceat(gaps, self.starts) / self.sizes
        residuals = gaps - np.repeat(means, self.sizes)
        within = (residuals**2).sum() / (len(gaps) - len(means))
        between = means.var(ddof=1) - within * (1 / self.sizes).mean()
        return max(between, 0) ** 0.5, within**0.5


def covered(truth: float, low: Values, high: Values) -> float:
    """Return the share of intervals that hold the truth, of those that are defined."""
    defined = ~np.isnan(low) & ~np.isnan(high)
    return float(np.mean(((low <= truth) & (truth <= high))[defined]))


def made_up(agents: Mapping[str, MadeUpAgent], families: int, trials: int) -> Population:
    """A family is easy or hard for all of its cases, and suits one agent more than another."""
    rng = np.random.default_rng(0)
    sizes = 3 * rng.integers(1, 4, size=families)
    shape = (sizes.sum(), len(CANDIDATES))
    # A long lower tail, as when one synthesizer fails, skews the regrets.
    scores = -np.sort(rng.gumbel(scale=0.8, size=shape))
    hardness = np.repeat(rng.lognormal(sigma=0.5, size=(families, 1)), sizes, axis=0)
    solutions = [
        Solution(ranking=CANDIDATES, scores=dict(zip(CANDIDATES, row, strict=True)))
        for row in scores
    ]

    def scored(agent: MadeUpAgent) -> list[Metrics]:
        rng = np.random.default_rng([agent.seed, int(100 * agent.noise), int(100 * agent.invalid)])
        blind_spots = np.repeat(rng.normal(size=(families, len(CANDIDATES))), sizes, axis=0)
        views = scores + agent.noise * hardness * (blind_spots + rng.normal(size=shape)) / 2**0.5
        valid = rng.random(len(views)) >= agent.invalid
        return [
            score_ranking([CANDIDATES[place] for place in order] if is_valid else None, solution)
            for order, is_valid, solution in zip(np.argsort(-views), valid, solutions, strict=True)
        ]

    return Population(sizes, {name: scored(agent) for name, agent in agents.items()}, trials)


def published(folder: Path, trials: int) -> Population:
    scored = {}
    for agent in PUBLISHED:
        (path,) = folder.glob(f"*[0-9a-f]-{agent}.jsonl")
        by_family = defaultdict(list)
        for result in se.read_run(path).results:
            by_family[result.family].append(result.metrics)
        scored[agent] = [metrics for cases in by_family.values() for metrics in cases]
    return Population([len(cases) for cases in by_family.values()], scored, trials)


def simulation_error(population: Population) -> float:
    """Return two standard errors of a rate near 5% or 95%."""
    return 2 * (ALPHA * (1 - ALPHA) / population.trials) ** 0.5


def show(title: str, cells: Sequence[object]) -> None:
    print(title.ljust(36 + title.count("\n")) + "".join(f"{cell!s:>13}" for cell in cells))


def report_coverage(title: str, population: Population) -> bool:
    """Print the least and the greatest coverage over the agents, with * where it is off target."""
    show(f"\nCoverage in %, {title}", SIZES)
    met = True
    for name in SHOWN:
        measures = {METRICS[name].title: population.mean_coverage}
        if name in CASE_METRICS:
            measures["  difference"] = population.difference_coverage
        for row, measure in measures.items():
            cells = []
            for size in SIZES:
                rates = [measure(agent, name, size) for agent in population.challengers]
                missed = size in TARGETED_SIZES and not (
                    COVERAGE[0] <= min(rates) and max(rates) <= COVERAGE[1]
                )
                if size in TARGETED_SIZES and name in ("pair_regret", "skill"):
                    slack = simulation_error(population)
                    met &= COVERAGE[0] - slack <= min(rates) and max(rates) <= COVERAGE[1] + slack
                cells.append(f"{100 * min(rates):.1f}-{100 * max(rates):.1f}{' *'[missed]}")
            show(row, cells)
    return met


def report_false_findings(equals: Population) -> bool:
    """Print how often agents that differ only by luck are called different on pair regret."""
    show("\nCalled different in %", SIZES)
    pairs = [equals.pair_regret_gaps(*pair) for pair in combinations(equals.values, 2)]
    met = True
    for title, gaps in (("Two equal agents", pairs[:1]), ("Any pair of four", pairs)):
        rates = [equals.findings([equals.centred(g, size) for g in gaps], size) for size in SIZES]
        show(title, [f"{100 * rate:.1f}" for rate in rates])
        met &= max(rates) <= ALPHA + simulation_error(equals)
    return met


def report_power(runs: Population) -> None:
    """Print how often the difference that `--dry-run` calls detectable is found. The aim is 80%."""
    show("\nDetectable difference found in %", SIZES)
    for a, b, spread in (("learned", BASELINE, STRONG_AGENTS), ("random", "synthony", WEAK_AGENTS)):
        gaps, rates = runs.pair_regret_gaps(a, b), []
        for size in SIZES:
            cases = size.cases or round(runs.sizes.mean())
            shift = np.sign(gaps.mean()) * detectable_difference([cases] * size.families, spread)
            rates.append(runs.findings([runs.centred(gaps, size) + shift], size))
        show(f"{a} and {b}", [f"{100 * rate:.1f}" for rate in rates])
        print("  spread between families {:.3f}, within {:.3f}".format(*runs.spread(gaps)))


def main(folder: str = "runs/published/extended", trials: str = "2000") -> bool:
    runs = published(Path(folder), int(trials))
    met = report_coverage("made-up", made_up(MADE_UP, 1500, int(trials)))
    met &= report_coverage(folder, runs)
    met &= report_false_findings(made_up(EQUALS, 1000, 5 * int(trials)))
    report_power(runs)
    return met


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
