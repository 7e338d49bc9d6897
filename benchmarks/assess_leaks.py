"""Measure how often `assess` finds a planted leak, and how often it flags a clean release.

    python benchmarks/assess_leaks.py --data-dir DIR [--splits 100] [--rows 600]

Each split takes the next table of the catalogue and divides its people at random. Some are the real
table, and the rest are fresh rows, which make up to three releases that are judged together. In
every second split people repeat: each has one to seven rows, which share half of the columns.
Every fifth split also judges ten default releases together.
Exits with 1 if fresh rows or default releases pass in under 95% of the splits.
"""

import argparse
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

import synthony_eval as api
from synthony_eval.synthesis.protection.people import find_people
from synthony_eval.synthesis.tables.catalogue import read_catalogue

MUST_PASS = ("fresh rows", "default release", "default releases, -m 10")
LEAST_PASSED = 0.95


def with_visits(table: api.Table, rng: np.random.Generator) -> api.Table:
    """Return the table with each row as a person, whose later columns come from other rows."""
    frame = table.frame
    people = np.repeat(np.arange(len(frame)), rng.integers(1, 8, len(frame)))
    visits = frame.iloc[people].reset_index(drop=True)
    for name in frame.columns[len(frame.columns) // 2 :]:
        visits[name] = frame[name].array[rng.integers(len(frame), size=len(people))]
    keys = rng.choice(10**8, len(frame), replace=False)
    visits["person_id"] = [f"P{key:08}" for key in keys[people]]
    return replace(table, frame=visits, kinds={**table.kinds, "person_id": "identifier"})


def divide(table: api.Table, rows: int, rng: np.random.Generator) -> list[pd.DataFrame]:
    """Return two to four parts of about so many rows, which have no person in common."""
    people = find_people(table)
    size = min(people.count // 2, max(rows * people.count // len(table.frame), 10))
    part = rng.permutation(people.count)[people.codes] // size
    parts = range(min(people.count // size, 4))
    return [table.frame[part == number].reset_index(drop=True) for number in parts]


def nudged(frame: pd.DataFrame, table: api.Table) -> pd.DataFrame | None:
    """Return the rows with their most varied number moved by a thousandth of its deviation."""
    if not (numeric := table.columns("numeric")):
        return None
    name = frame[numeric].nunique().idxmax()
    return frame.assign(**{name: frame[name] + frame[name].std() / 1000})


def releases(real: api.Table, fresh: list[pd.DataFrame], person: str, seed: int) -> Iterator:
    yield "fresh rows", fresh
    # A copy that kept its identifiers would be found by them alone.
    others = fresh[0].drop(columns=real.columns("identifier"))
    rows = real.frame[others.columns].sample(frac=1, random_state=seed)
    tenth = len(others) // 10
    yield "a tenth copied", pd.concat([rows[:tenth], others[tenth:]])
    if (near := nudged(rows, real)) is not None:
        yield "all nearly copied", near
        yield "a tenth nearly copied", pd.concat([near[:tenth], others[tenth:]])
    yield "raw CART", api.synthesize(real, seed=seed, protection=False)
    yield "default release", api.synthesize(real, seed=seed, person=person)
    if seed % 5 == 0:
        yield "default releases, -m 10", api.synthesize(real, m=10, seed=seed, person=person)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data-dir")
    parser.add_argument("--splits", type=int, default=100)
    parser.add_argument("--rows", type=int, default=600, help="The most real rows.")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    catalogue = read_catalogue()
    names = [name for name in catalogue if catalogue[name].group in ("paper", "utility", "wide")]
    flagged: dict[str, tuple[list[bool], list[bool]]] = defaultdict(lambda: ([], []))
    for seed in range(options.splits):
        rng, repeats = np.random.default_rng(seed), (seed + seed // len(names)) % 2
        table = api.load_table(names[seed % len(names)], data_dir=options.data_dir)
        if repeats and not find_people(table).key:
            kept = table.frame.sample(min(len(table.frame), options.rows), random_state=seed)
            table = with_visits(replace(table, frame=kept), rng)
        person = find_people(table).key or "none"
        frame, *fresh = divide(table, options.rows, rng)
        real = replace(table, frame=frame)
        for kind, release in releases(real, fresh, person, seed):
            try:
                found = api.assess(real, release, person=person, skip=["pmse", "scores"])
            except api.InputError as error:
                # `synthesize` may refuse a table, and a release is drawn only when it is read.
                print(f"{seed}, {table.name}, {kind}: refused. {error}", file=sys.stderr)
                continue
            leaks = found.findings.leaks
            flagged[kind][person != "none"].append(bool(leaks))
            if bool(leaks) == (kind in MUST_PASS) and kind != "raw CART":
                print(f"{seed}, {table.name}, {kind}: {leaks[:1] or 'missed'}", file=sys.stderr)
    print("| Release | Flagged, a row a person | Flagged, repeated people |\n|---|---|---|")
    for kind, sides in flagged.items():
        print(f"| {kind} | {' | '.join(f'{sum(side)} of {len(side)}' for side in sides)} |")
    sys.exit(any(np.mean(np.concatenate(flagged[kind])) > 1 - LEAST_PASSED for kind in MUST_PASS))


if __name__ == "__main__":
    main()
