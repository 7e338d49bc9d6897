"""Checks that `best-fixed` is a fair baseline: no other constant order beats it beyond noise.

    python -m benchmarks.constant_orders standard

Each rival is one order for each intent, fitted on the same folds. The first is exact on the
training tables: pair regret is linear in the scores, so no order has less of it there.
"""

import sys
from collections.abc import Callable
from itertools import combinations
from statistics import fmean, median

from synthony_eval.benchmark.benchmark import load_benchmark
from synthony_eval.benchmark.cases import Solution
from synthony_eval.benchmark.metrics import pair_regret
from synthony_eval.benchmark.statistics import FamilyTotals, difference_interval

Merit = Callable[[list[Solution], str], float]


def share_of_gaps(solution: Solution, name: str) -> float:
    total = sum(abs(a - b) for a, b in combinations(solution.scores.values(), 2))
    return solution.scores[name] / total if total else 0.0


RIVALS: dict[str, Merit] = {
    "Least pair regret": lambda known, name: fmean(share_of_gaps(s, name) for s in known),
    "Mean score": lambda known, name: fmean(s.scores[name] for s in known),
    "Median score": lambda known, name: median(s.scores[name] for s in known),
}


def rival_rows(suite: str) -> list[list[str]]:
    """Return each rival's name, its pair regret, and that less `best-fixed`'s with an interval."""
    benchmark = load_benchmark(suite)
    cases = benchmark.eval_cases(benchmark.suite.split(None), benchmark.intents())
    families = [case.family for case in cases]
    baseline = FamilyTotals.of(families, [case.best_fixed.pair_regret for case in cases])
    rows = []
    for title, merit in RIVALS.items():
        orders, losses = {}, []
        for case in cases:
            if (key := (case.fold, case.intent.name)) not in orders:
                known = [s.solution for s in benchmark.solved(case.fold.training, [case.intent])]
                orders[key] = sorted(benchmark.suite.candidates, key=lambda n: -merit(known, n))
            losses.append(pair_regret.score(orders[key], case.solution))
        gap = difference_interval(FamilyTotals.of(families, losses) - baseline, pair_regret.scale)
        difference = f"{gap.value:+.4f} [{gap.low:+.4f}, {gap.high:+.4f}]"
        rows.append([title, f"{fmean(losses):.4f}", difference])
    return rows


if __name__ == "__main__":
    for row in rival_rows(*sys.argv[1:] or ["standard"]):
        print(*row, sep="\t")
