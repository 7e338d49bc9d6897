"""Look for planted values in default releases of every size, and time protection at scale.

    python -m benchmarks.protection_scale [--rows N ...] [--visits N ...] [--seed N]

Each table is of made-up patients, with one row each and with four on average. A release is one
whole `synthesize` command, beside the same with `--no-protection`. Exits with 1 if a target is
missed.
"""

import argparse
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks import printing
from benchmarks.processes import COMMAND, usage_of
from tests.synthesis.protection.planted import leaks, patients

MAX_SLOWDOWN = 2
MAX_MEGABYTES = 2000


def measure(rows: int, visits: int, seed: int) -> tuple[list[str], bool]:
    real = patients(rows // visits, seed, visits)
    with TemporaryDirectory() as name:
        folder = Path(name)
        real.to_csv(folder / "real.csv", index=False)
        command = [*COMMAND, "synthesize", "real.csv", "--json", "--seed", str(seed), "--out"]
        raw, protected = (
            usage_of([*command, *flags], {"OMP_NUM_THREADS": "1"}, folder)
            for flags in (["raw", "--no-protection"], ["protected"])
        )
        found = leaks(real, pd.read_csv(folder / "protected" / "release-001.csv"))
    met = protected.cpu <= MAX_SLOWDOWN * raw.cpu and protected.megabytes < MAX_MEGABYTES
    cells = [f"{len(real):,}", f"{rows // visits:,}", ", ".join(found) or "none"]
    cells += [f"{raw.cpu:.1f}", f"{protected.cpu:.1f}"]
    return [*cells, f"{raw.megabytes:.0f}", f"{protected.megabytes:.0f}"], met and not found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[40, 1000, 100_000, 1_000_000])
    parser.add_argument("--visits", type=int, nargs="+", default=[1, 4])
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    results = [measure(*size, args.seed) for size in product(args.rows, args.visits)]
    header = ["Rows", "People", "Planted values released", "Raw CPU s", "Protected CPU s"]
    printing.table([*header, "Raw MB", "Protected MB"], (cells for cells, _ in results))
    sys.exit(not all(met for _, met in results))
