"""Time `profile` on a large CSV file against `pandas.read_csv` alone, and at a tenth of the rows.

    python benchmarks/profile_scale.py [--rows 1000000] [--repeats 3]

The table has 20 columns: 12 of numbers, some with gaps, and 8 of text, among them a date and an
identifier. Each timing is the best of the repeats, in a new process and after its imports. Memory
is the peak above what the imports took, and is read on Linux only. Exits with 1 if `profile`
takes over 1.2 times as long as pandas, or grows over 1.25 times as fast as the rows.
"""

import argparse
import multiprocessing
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from synthony_eval import profile

JOBS = {"pandas.read_csv": pd.read_csv, "profile": profile}
SLOWER, LINEAR = 1.2, 12.5


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def make_table(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)

    def labels(stem: str, levels: int) -> np.ndarray:
        return np.array([f"{stem} {n}" for n in range(levels)])[rng.zipf(1.3, rows) % levels]

    days = pd.date_range("2015-01-01", periods=3650).strftime("%Y-%m-%d").to_numpy()
    frame = pd.DataFrame(
        {
            "record": [f"R{n:08}" for n in rng.permutation(rows)],
            **{f"count_{n}": rng.integers(0, 10 ** (n + 1), rows) for n in range(5)},
            **{f"measure_{n}": rng.normal(50, 20, rows).round(n + 1) for n in range(4)},
            **{f"amount_{n}": rng.lognormal(6, 1, rows).round(2) for n in range(3)},
            **{f"label_{n}": labels("level", n) for n in (2, 5, 12, 50, 300, 3000)},
            "joined": rng.choice(days, rows),
        }
    )
    for name in ("count_1", "measure_1", "amount_1", "label_12"):
        frame[name] = frame[name].mask(rng.random(rows) < 0.05)
    return frame.astype({"count_1": "Int64"})


def peak_megabytes() -> float:
    """Not from `getrusage`, whose figure a new process inherits from its parent."""
    status = Path("/proc/self/status")
    found = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(found[1]) / 1024 if found else float("nan")


def run(job: str, path: Path) -> Cost:
    before, wall, cpu = peak_megabytes(), time.perf_counter(), time.process_time()
    JOBS[job](path)
    return Cost(time.perf_counter() - wall, time.process_time() - cpu, peak_megabytes() - before)


def best_cost(job: str, path: Path, repeats: int) -> Cost:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        costs = [pool.submit(run, job, path).result() for _ in range(repeats)]
    return Cost(*np.min(costs, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    small, large = options.rows // 10, options.rows
    costs = {}
    print("| Rows | Job | Wall s | CPU s | Peak MB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for rows in (small, large):
            make_table(rows).to_csv(path, index=False)
            for job in JOBS:
                wall, cpu, megabytes = costs[rows, job] = best_cost(job, path, options.repeats)
                print(f"| {rows:,} | `{job}` | {wall:.2f} | {cpu:.2f} | {megabytes:.0f} |")
    wall, cpu, _ = np.divide(costs[large, "profile"], costs[large, "pandas.read_csv"])
    print(f"\n`profile` takes {wall:.2f} times the wall time of pandas and {cpu:.2f} of its CPU.")
    is_slow = wall > SLOWER
    wall, cpu, memory = np.divide(costs[large, "profile"], costs[small, "profile"])
    print(f"Ten times the rows: {wall:.1f} x wall, {cpu:.1f} x CPU, {memory:.1f} x memory.")
    sys.exit(bool(is_slow or cpu > LINEAR or memory > LINEAR))


if __name__ == "__main__":
    main()
