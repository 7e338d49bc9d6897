"""Measure protected releases against raw CART and MOSTLY AI's engine, and print the tables.

    python benchmarks/protection.py compare --work DIR --mostly PYTHON --anonymeter PYTHON
    python benchmarks/protection.py choose

`compare` uses every third table of the `standard` suite's test split, in the order of their names.
The two peers run in environments of their own, with mostlyai-engine 2.7.3 and anonymeter 1.1.0.
Beside a CPU build of torch, uninstall the engine's torchvision and torchaudio, which fail to load.
It keeps releases in DIR and figures in protection.json, and does only what is missing from them.

`choose` compares methods and settings under protection, on the tables of the train split.

Each table is cut to 2,000 rows and split 70/30 as the oracle does. The membership attack guesses
that the real rows nearest to a released row were trained on. Times leave out imports.
"""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
import printing
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from synthony_eval import Table, load_table, synthesize
from synthony_eval.benchmark.suites import find_suite
from synthony_eval.synthesis.oracle.holdout import split
from synthony_eval.synthesis.scores.columns import align
from synthony_eval.synthesis.scores.table_scores import score_table
from synthony_eval.synthesis.tables.table import subsample

HERE = Path(__file__).parent
RESULTS = HERE / "protection.json"
MAX_ROWS = 2000
ONE_THREAD = dict.fromkeys(
    [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")]
    + ["POLARS_MAX_THREADS", "LOKY_MAX_CPU_COUNT"],
    "1",
)
METHODS = {"default": "Our default", "raw": "Raw CART", "mostly": "MOSTLY AI's engine"}
OURS = {"default": {}, "raw": {"method": "CART", "protection": False}}
CHOICES = {
    "Raw CART": OURS["raw"],
    "CART, the default": {},
    "CART, 20 people in a leaf": {"min_leaf": 20},
    "CART, 30 people in a leaf": {"min_leaf": 30},
    "CART, in the table's order": {"order": "original"},
    "BayesianNetwork": {"method": "BayesianNetwork"},
    "ARF": {"method": "ARF"},
}
FIGURES = {
    "privacy": "`privacy`",
    "utility": "`utility`",
    "pairs": "`pairs`",
    "seconds": "CPU s",
    "auc": "Membership AUC",
    "auc_10": "AUC at 10 times the rows",
}
RISKS = {"singling_out": "Singling out", "linkability": "Linkability", "inference": "Inference"}


def tables(part: str, step: int, data_dir: Path | None) -> Iterator[tuple[Table, Table]]:
    """Yield each chosen table's training and held-out rows, with text levels and float numbers."""
    suite, _ = find_suite("standard")
    names = sorted(name for name in suite.tables if (name in suite.test_tables) == (part == "test"))
    for name in names[::step]:
        table = subsample(load_table(name, data_dir=data_dir), MAX_ROWS, seed=0)
        yield split(replace(table, frame=plain(table.frame, table)), seed=0)


def plain(frame: pd.DataFrame, table: Table) -> pd.DataFrame:
    return frame.astype({n: float if k == "numeric" else "str" for n, k in table.kinds.items()})


def our_releases(train: Table, options: dict) -> tuple[pd.DataFrame, pd.DataFrame, float]:
    started = time.process_time()
    [release] = synthesize(train, seed=0, **options)
    seconds = time.process_time() - started
    return release, pd.concat(synthesize(train, m=10, seed=0, **options)), seconds


def four_scores(
    train: Table, held_out: Table, release: pd.DataFrame, seed: int
) -> dict[str, float]:
    return score_table(train, held_out, release, seed, only_scores=True).scores


def figures(
    train: Table, held_out: Table, release: pd.DataFrame, tenfold: pd.DataFrame, seconds: float
) -> dict[str, float]:
    release, tenfold = plain(release, train), plain(tenfold, train)
    return four_scores(train, held_out, release, seed=0) | {
        "seconds": seconds,
        "auc": membership_auc(train, held_out, release),
        "auc_10": membership_auc(train, held_out, tenfold),
    }


def membership_auc(train: Table, held_out: Table, release: pd.DataFrame) -> float:
    """Return how well Gower's distance to the nearest released row tells members from others."""
    columns = []
    for column in align(train, held_out, release):
        low, high = np.nanmin(column.real), np.nanmax(column.real)
        span = 1 if column.categorical else high - low or 1
        scaled = ((part - low) / span for part in (column.real, column.synthetic))
        columns.append([np.nan_to_num(part, nan=-9).astype(np.float32) for part in scaled])
    nearest = [
        sum(np.abs(real[at : at + 8, None] - drawn).clip(max=1) for real, drawn in columns).min(1)
        for at in range(0, len(columns[0][0]), 8)
    ]
    is_member = np.repeat([1, 0], [len(train.frame), len(held_out.frame)])
    return roc_auc_score(is_member, -np.concatenate(nearest))


def run_peer(python: Path | None, script: str, paths: list[Path]) -> None:
    if paths and python:
        command = [python, HERE / "rivals" / script, *paths]
        subprocess.run(command, env=os.environ | ONE_THREAD, check=True)


def compare(args: argparse.Namespace) -> None:
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for method in args.again:
        results.pop(method, None)
    if args.work:
        measure(results, args)
    names = list(results["default"])
    print(f"Means over {len(names)} tables: {', '.join(names)}.\n")
    summarize(
        {METHODS[key]: list(results[key].values()) for key in METHODS if key in results},
        FIGURES | RISKS,
    )
    for key in ("privacy", "auc", "auc_10"):
        values = sorted(row[key] for row in results["default"].values())
        print(f"{FIGURES[key]} of our default: from {values[0]:.3f} to {values[-1]:.3f}.")


def measure(results: dict, args: argparse.Namespace) -> None:
    """Make, score and attack every release that `results` lacks, saving after each step."""

    def save() -> None:
        RESULTS.write_text(json.dumps(results, indent=1, sort_keys=True) + "\n")

    splits = {args.work / pair[0].name: pair for pair in tables("test", 3, args.data_dir)}
    for folder, (train, held_out) in splits.items():
        folder.mkdir(parents=True, exist_ok=True)
        train.frame.to_parquet(folder / "train.parquet")
        held_out.frame.to_parquet(folder / "held_out.parquet")
    unfitted = [folder for folder in splits if not (folder / "mostly.seconds").exists()]
    run_peer(args.mostly, "mostly_engine.py", unfitted)
    unattacked = {}
    for method in args.method:
        for folder, (train, held_out) in splits.items():
            path, known = folder / f"{method}-1.parquet", results.setdefault(method, {})
            if train.name not in known:
                if method in OURS:
                    made = our_releases(train, OURS[method])
                else:
                    frames = (pd.read_parquet(folder / f"mostly-{m}.parquet") for m in (1, 10))
                    made = *frames, float((folder / "mostly.seconds").read_text())
                plain(made[0], train).to_parquet(path)
                path.with_suffix(".risks").unlink(missing_ok=True)
                known[train.name] = rounded(figures(train, held_out, *made))
                save()
            if "inference" not in known[train.name]:
                unattacked[path] = known[train.name]
    risks = {path: path.with_suffix(".risks") for path in unattacked}
    run_peer(args.anonymeter, "anonymeter_risks.py", [p for p in risks if not risks[p].exists()])
    for path, known in unattacked.items():
        if risks[path].exists():
            known |= rounded(json.loads(risks[path].read_text()))
    save()


def rounded(values: dict[str, float]) -> dict[str, float]:
    return {key: round(float(value), 4) for key, value in values.items()}


def choose(args: argparse.Namespace) -> None:
    splits = list(tables("train", 1, args.data_dir))
    print(f"Means over {len(splits)} tables: {', '.join(train.name for train, _ in splits)}.\n")
    measured = {
        label: [
            four_scores(train, held_out, plain(synthesize(train, seed=0, **options)[0], train), 0)
            for train, held_out in splits
        ]
        for label, options in CHOICES.items()
    }
    summarize(measured, {key: FIGURES[key] for key in ("privacy", "utility", "pairs")})


def summarize(measured: dict[str, list[dict[str, float]]], columns: dict[str, str]) -> None:
    def mean(rows: list[dict[str, float]], key: str) -> str:
        if any(key not in row for row in rows):
            return "not run"
        return f"{fmean(row[key] for row in rows):.{2 if key == 'seconds' else 3}f}"

    printing.table(
        ["Release", *columns.values()],
        ([label, *(mean(rows, key) for key in columns)] for label, rows in measured.items()),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("task", choices=["compare", "choose"])
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--work", type=Path, help="Without it, the stored figures are printed.")
    parser.add_argument("--mostly", type=Path, metavar="PYTHON")
    parser.add_argument("--anonymeter", type=Path, metavar="PYTHON")
    parser.add_argument("--method", nargs="*", choices=METHODS, default=list(METHODS))
    parser.add_argument("--again", nargs="+", choices=METHODS, default=[], help="Measure anew.")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        {"compare": compare, "choose": choose}[arguments.task](arguments)
