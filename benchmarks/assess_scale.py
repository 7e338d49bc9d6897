"""Measure `assess` on a large table and on a tenth of its rows, with every measure switched on.

    python benchmarks/assess_scale.py [--rows 300000]

The real table and its one release have 15 columns: nine of numbers, five of text and a date. A
third as many rows are held out. Each size runs as the command, in a process of its own, so its
figures include the imports and the reading of three CSV files. Exits with 1 if the large table
takes 1 GB, or over 4 times the CPU time of the small one.
"""

import argparse
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

MOST_MEGABYTES, MOST_TIMES = 1000, 4


def make_table(rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 90, rows)
    days = pd.date_range("2015-01-01", periods=3650).strftime("%Y-%m-%d").to_numpy()

    def labels(levels: int) -> np.ndarray:
        return np.array([f"level {n}" for n in range(levels)])[rng.zipf(1.3, rows) % levels]

    frame = pd.DataFrame(
        {
            "age": age,
            **{f"count_{n}": rng.poisson(age / 10**n) for n in range(2)},
            **{f"measure_{n}": rng.normal(age, 20).round(n + 1) for n in range(3)},
            **{f"amount_{n}": rng.lognormal(6, 1, rows).round(2) for n in range(3)},
            **{f"label_{n}": labels(n) for n in (5, 12, 50, 300)},
            "joined": rng.choice(days, rows),
            "ill": np.where(age + rng.normal(0, 20, rows) > 60, "yes", "no"),
        }
    )
    for name in ("measure_1", "label_12"):
        frame[name] = frame[name].mask(rng.random(rows) < 0.05)
    return frame


def write_tables(folder: Path, rows: int) -> None:
    for seed, (name, size) in enumerate([("real", rows), ("release", rows), ("held", rows // 3)]):
        make_table(size, seed).to_csv(folder / f"{name}.csv", index=False)


def run_assess(folder: Path) -> tuple[float, float]:
    """Return the command's CPU seconds and peak megabytes."""
    real, release, held = (str(folder / f"{name}.csv") for name in ("real", "release", "held"))
    command = [sys.executable, "-m", "synthony_eval", "assess", real, release, "--holdout", held]
    command += ["--target", "ill", "--regression", "ill ~ age + label_5"]
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        sys.exit("assess failed.")
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=300_000)
    large = parser.parse_args().rows
    costs = {}
    for rows in (large // 10, large):
        # The tables are made elsewhere, since a new process inherits its parent's peak memory.
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as pool:
            pool.submit(write_tables, Path(folder), rows).result()
            costs[rows] = run_assess(Path(folder))
    print("\n| Rows | CPU s | Peak MB |\n|---|---|---|")
    for rows, (seconds, megabytes) in costs.items():
        print(f"| {rows:,} | {seconds:.1f} | {megabytes:.0f} |")
    times = costs[large][0] / costs[large // 10][0]
    print(f"\nTen times the rows take {times:.1f} times the CPU time.")
    sys.exit(costs[large][1] >= MOST_MEGABYTES or times > MOST_TIMES)


if __name__ == "__main__":
    main()
