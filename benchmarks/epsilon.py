"""Show AIM and DPCART approaching the real rows as epsilon grows.

    python benchmarks/epsilon.py abalone adult

Figures are means over seeds. `worst` is the `shapes` of the worst column. The controls mark both
ends: Identity is the real rows, and Independent has their columns and none of their relationships.
Bounds and levels are read from the rows, as the oracle reads them. Exits with 1 unless `shapes`,
`pairs` and `utility` are all higher at the largest epsilon than at the smallest.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

import numpy as np

from synthony_eval.errors import SynthonyError
from synthony_eval.synthesis.oracle.holdout import cut, split
from synthony_eval.synthesis.scores.columns import align
from synthony_eval.synthesis.scores.fidelity import pairs, shapes
from synthony_eval.synthesis.scores.utility import utility
from synthony_eval.synthesis.synthesizers.base import Synthesizer
from synthony_eval.synthesis.synthesizers.methods import CONTROLS, create_synthesizer
from synthony_eval.synthesis.synthesizers.private.private_synthesizer import UndeclaredDomainWarning
from synthony_eval.synthesis.tables.load import load_table
from synthony_eval.synthesis.tables.table import Table

HEADERS = ("epsilon", "shapes", "pairs", "utility", "worst", "CPU s")


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", default=["abalone", "adult"], help="catalogue names")
    parser.add_argument("--epsilon", nargs="+", type=float, default=[0.1, 1, 10, 100, 1000])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--data-dir", type=Path)
    args = parser.parse_args()
    if args.seeds < 1:
        parser.error("--seeds must be 1 or more")
    warnings.simplefilter("ignore", UndeclaredDomainWarning)
    rising = True
    for name in args.tables:
        table = cut(load_table(name, data_dir=args.data_dir))
        print(f"\n{name:<14}" + "".join(f"{header:>9}" for header in HEADERS))
        for method in ("AIM", "DPCART"):
            rows = [
                report(
                    create_synthesizer(method, epsilon=epsilon), table, args.seeds, f"{epsilon:g}"
                )
                for epsilon in sorted(args.epsilon)
            ]
            rising &= len(rows) == 1 or bool((rows[-1][:3] > rows[0][:3]).all())
        for control in CONTROLS:
            report(create_synthesizer(control), table, args.seeds, "")
    return rising


def report(synthesizer: Synthesizer, table: Table, seeds: int, epsilon: str) -> np.ndarray:
    means = np.mean([figures(synthesizer, table, seed) for seed in range(seeds)], axis=0)
    scores = "".join(f"{mean:9.3f}" for mean in means[:-1])
    print(f"{synthesizer.name:<14}{epsilon:>9}{scores}{means[-1]:9.1f}", flush=True)
    return means


def figures(synthesizer: Synthesizer, table: Table, seed: int) -> list[float]:
    train, held_out = split(table, seed)
    start = time.process_time()
    made = synthesizer.fit(train, seed).sample(len(train.frame))
    seconds = time.process_time() - start
    columns = align(train, held_out, made)
    skill = utility(columns, train.target, seed).score
    return [shapes(columns), pairs(columns), skill, min(shapes([c]) for c in columns), seconds]


if __name__ == "__main__":
    try:
        sys.exit(0 if main() else 1)
    except SynthonyError as error:
        sys.exit(f"Error: {error}")
