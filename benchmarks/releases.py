"""Time `synthesize` against the stated times of R synthpop, and check that its memory is flat.

    python benchmarks/releases.py TABLE

The table is the one that synthpop was timed on: 4,795 complete rows and 14 columns of its SD2011.
Each figure is one whole process on one thread: imports, reading, fitting and writing CSV files.
The releases are raw, as synthpop's are.
Exits with 1 if a target is missed.
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import COMMAND, Usage, usage_of

RELEASES = 100
FEW_RELEASES = 10
TIMED_LINES = 4795 + 1
MAX_MEMORY_GROWTH = 1.05
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


@dataclass(frozen=True)
class Baseline:
    """CPU seconds of synthpop 1.9-2 on one core of a 2.0 GHz Xeon, and the speed-up to reach."""

    one: float
    ten: float
    target: float

    @property
    def seconds(self) -> float:
        """On the line through the two times, so that starting up is counted only once."""
        return self.one + (RELEASES - 1) * (self.ten - self.one) / 9


BASELINES = {
    "D": Baseline(3.6, 39.8, target=20),
    "P": Baseline(5.5, 50.3, target=10),
    "CC": Baseline(3.8, 16.8, target=10),
}
WITHOUT_BASELINE = ("CP", "DT", "PT", "CCT", "CPT")


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--method", nargs="+", default=[*BASELINES, *WITHOUT_BASELINE])
    args = parser.parse_args()
    if not args.table.is_file() or len(args.table.read_bytes().splitlines()) != TIMED_LINES:
        parser.error(f"{args.table} is not the table of {TIMED_LINES - 1} rows that was timed")
    headers = (f"MB, m={FEW_RELEASES}", f"MB, m={RELEASES}", "CPU s", "synthpop s", "speed-up")
    print(f"{'method':<8}" + "".join(f"{header:>12}" for header in headers))
    met = [report(args.table, method) for method in args.method]
    return all(met)


def report(table: Path, method: str) -> bool:
    few, many = (run(table, method, m) for m in (FEW_RELEASES, RELEASES))
    line = f"{method:<8}{few.megabytes:12.0f}{many.megabytes:12.0f}{many.cpu:12.1f}"
    missed = ["flat memory"] * (many.megabytes > MAX_MEMORY_GROWTH * few.megabytes)
    if baseline := BASELINES.get(method):
        speed_up = baseline.seconds / many.cpu
        line += f"{baseline.seconds:12.0f}{speed_up:10.0f} x"
        missed += [f"{baseline.target} x"] * (speed_up < baseline.target)
    print(line + (f"  MISSED: {', '.join(missed)}" if missed else ""), flush=True)
    return not missed


def run(table: Path, method: str, m: int) -> Usage:
    with TemporaryDirectory() as folder:
        command = [*COMMAND, "synthesize", str(table), "--no-protection", "--json"]
        command += ["--method", method, "-m", str(m), "--seed", "0", "--out", folder]
        used = usage_of(command, ONE_THREAD)
        if len(list(Path(folder).glob("*.csv"))) != m:
            sys.exit(f"Error: {method} did not write its {m} releases.")
    return used


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
