"""A few rows from each synthesizer, kept to notice when its output changes without its version.

Record them again with: python -m tests.synthesis.synthesizers.fingerprints [NAME...]

A hash would differ between processors, whose floating-point results differ in the last digits. So
the rows are compared within a tolerance, networks train for too few steps to amplify those digits,
and a stray row may differ, as when a draw lands on the edge between two levels.
"""

import json
import platform
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from synthony_eval import Table, create_synthesizer
from synthony_eval.synthesis.synthesizers.methods import (
    CANDIDATES,
    CONTROLS,
    STUDY_METHODS,
    canonical_name,
)
from tests.synthesis.synthesizers.quick import quick

PATH = Path(__file__).with_suffix(".jsonl")
NAMES = [*CANDIDATES, *CONTROLS, *STUDY_METHODS, "PT", "DLTSe", "CPT"]
ROWS = 40
STRAY_ROWS = 1
TOLERANCE = 1e-3


def table():
    """Numbers alone, so that rows compare as a matrix, with each case that methods treat apart."""
    # numpy keeps the stream of RandomState the same from release to release.
    rng, rows = np.random.RandomState(0), 400
    group = rng.choice(3, rows, p=[0.6, 0.3, 0.1])
    x = rng.normal(group, 0.6)
    frame = pd.DataFrame(
        {
            "group": group,
            "x": x.round(4),
            "gaps": np.where(x < 0, np.nan, x + rng.normal(0, 0.3, rows)).round(4),
            "zeros": np.where(rng.rand(rows) < 0.7, 0, rng.lognormal(x / 2, 0.5)).round(4),
            "count": rng.poisson(2 + 3 * group),
            "shop": 80 * group + rng.randint(80, size=rows),
            "label": (x + rng.normal(0, 0.5, rows) > 1).astype(int),
        }
    )
    categorical = dict.fromkeys(["group", "shop", "label"], "categorical")
    return Table(frame, dict.fromkeys(frame, "numeric") | categorical, target="label")


def describe(name):
    method = create_synthesizer(name)
    defaults = json.loads(json.dumps(method.settings))
    return {"name": name, "version": method.version, "defaults": defaults}


def draw(name):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return quick(name).fit(table(), seed=0).sample(ROWS).to_numpy(dtype=float)


def differing_rows(drawn, recorded):
    same = np.isclose(drawn, np.array(recorded, dtype=float), 0, TOLERANCE, equal_nan=True)
    return int((~same.all(axis=1)).sum())


def read():
    lines = PATH.read_text().splitlines() if PATH.exists() else []
    return {record["name"]: record for record in map(json.loads, lines)}


def record(names):
    records = read()
    for name in names:
        rows = [[None if np.isnan(v) else v for v in row] for row in draw(name).tolist()]
        records[name] = describe(name) | {"architecture": platform.machine(), "rows": rows}
    lines = (json.dumps(records[name], separators=(",", ":")) for name in sorted(records))
    PATH.write_text("".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    record([canonical_name(name) for name in sys.argv[1:]] or NAMES)
