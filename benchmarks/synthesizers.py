"""Time and score the synthesizers, one seed each, against the target for a 5,000-row Adult.

    python benchmarks/synthesizers.py adult

Exits with 1 if a cell fails, or if all ten are run on Adult and miss the target.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from synthony_eval.errors import SynthonyError
from synthony_eval.synthesis.oracle.cells import Cell
from synthony_eval.synthesis.oracle.measure import measure
from synthony_eval.synthesis.scores.definitions import SCORES
from synthony_eval.synthesis.synthesizers.methods import CANDIDATES
from synthony_eval.synthesis.workers.job import Phase

TARGET_TABLE = "adult"
TARGET_CPU_SECONDS = 180
TARGET_MEMORY_MB = 2048
PHASES: tuple[Phase, ...] = ("fit", "sample", "score")


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", default=[TARGET_TABLE])
    parser.add_argument("--synthesizer", action="extend", nargs="+", help="default: all twelve")
    parser.add_argument("--target", help="the column to predict, for a table given as a file")
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--device")
    parser.add_argument("--workers", type=int, default=1)
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        done = measure(
            args.tables,
            synthesizers=args.synthesizer,
            seeds=1,
            target=args.target,
            data_dir=args.data_dir,
            out=Path(folder) / "cells.jsonl",
            workers=args.workers,
            device=args.device,
        )
    tables = dict.fromkeys(cell.table for cell in done.cells)
    met = [report(table, [c for c in done.cells if c.table == table]) for table in tables]
    return all(met) and not done.failed


def report(table: str, cells: Sequence[Cell]) -> bool:
    headers = (*(f"{phase} s" for phase in PHASES), "peak MB", *SCORES)
    print(f"\n{table:<22}" + "".join(f"{header:>10}" for header in headers))
    for cell in cells:
        seconds = "".join(f"{cell.phase_seconds.get(phase, 0):10.1f}" for phase in PHASES)
        scores = "".join(
            f"{cell.scores[s]:10.3f}" if s in cell.scores else " " * 10 for s in SCORES
        )
        outcome = f"  {cell.failure.message}" if cell.failure else scores
        print(f"{cell.synthesizer:<22}{seconds}{cell.peak_memory_mb:10.0f}{outcome}")
    candidates = [cell for cell in cells if cell.synthesizer in CANDIDATES]
    total = sum(sum(cell.phase_seconds.values()) for cell in candidates)
    peak = max(cell.peak_memory_mb for cell in cells)
    print(f"{len(candidates)} candidates, with scoring: {total:.0f} CPU s, at most {peak:.0f} MB")
    if table != TARGET_TABLE or len(candidates) < len(CANDIDATES):
        return True
    met = total <= TARGET_CPU_SECONDS and peak <= TARGET_MEMORY_MB
    print(
        f"Target of {TARGET_CPU_SECONDS} CPU s and {TARGET_MEMORY_MB} MB:",
        "met" if met else "MISSED",
    )
    return met


if __name__ == "__main__":
    try:
        sys.exit(0 if main() else 1)
    except SynthonyError as error:
        sys.exit(f"Error: {error}")
