"""Print the skill of `learned` and `pilot` when they may learn from only some families.

    python benchmarks/learning_curve.py [SUITE] [SPLIT]

Each fold keeps a random part of its training families, and a larger part holds a smaller one.
Skill is always against `best-fixed` fitted on all of them, as on the leaderboard. To develop an
agent, give the split `train`.
"""

import asyncio
import sys
from itertools import groupby

from printing import table

from synthony_eval.agents.learned import Learned
from synthony_eval.agents.pilot import Pilot
from synthony_eval.benchmark.benchmark import Benchmark, EvalCase, load_benchmark
from synthony_eval.benchmark.cases import shuffled
from synthony_eval.benchmark.metrics import LOSS, pair_regret
from synthony_eval.benchmark.statistics import FamilyTotals, difference_interval
from synthony_eval.benchmark.stored_results import StoredTrials

SHARES = (1 / 8, 1 / 4, 1 / 2, 1)


async def curve_point(benchmark: Benchmark, cases: list[EvalCase], share: float) -> list[str]:
    """Return the number of training families, and both agents' skills with them."""
    family, learned, losses = benchmark.suite.family, Learned(), ([], [])
    for fold, tested in groupby(cases, key=lambda case: case.fold):
        families = shuffled(set(map(family, fold.training)), f"curve/{fold.number}")
        kept = families[: round(share * len(families))]
        tables = [name for name in fold.training if family(name) in kept]
        learned.fit(benchmark.solved(tables, benchmark.intents()[:1], trials=True))
        for case in tested:
            pilot = Pilot(StoredTrials(benchmark.trials[case.table]))
            pilot.forecaster = learned.forecaster
            for agent, its_losses in zip((learned, pilot), losses, strict=True):
                answer = await agent.rank(case.case(seed=0, repeat=0))
                its_losses.append(pair_regret.score(answer.ranking, case.solution))
    return [str(len(kept)), *(skill(cases, its_losses) for its_losses in losses)]


def skill(cases: list[EvalCase], losses: list[float]) -> str:
    families = [case.family for case in cases]
    fixed = FamilyTotals.of(families, [case.best_fixed.pair_regret for case in cases])
    gain = difference_interval(fixed - FamilyTotals.of(families, losses), LOSS, fixed.sums)
    return f"{gain.value:.2f} [{gain.low:.2f}, {gain.high:.2f}]"


def main(suite: str = "extended", split: str = "test") -> None:
    benchmark = load_benchmark(suite)
    cases = benchmark.eval_cases(benchmark.suite.split(split), benchmark.intents())
    rows = [asyncio.run(curve_point(benchmark, cases, share)) for share in SHARES]
    table(["Training families", "`learned`", "`pilot`"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
