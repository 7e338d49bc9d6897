"""A made-up benchmark, written to the working directory as the suite `tiny`."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from synthony_eval.synthesis.synthesizers.methods import CANDIDATES

TABLES = ("t0", "t1", "t2", "t3", "t4", "t5")
SCORES = ("shapes", "pairs", "utility", "privacy")


def made_up_profile(rows=2000, skew=1.0, cardinality=5, zipf=0.3, weak_correlation=False):
    stress = {
        "skew": (skew, skew > 2),
        "cardinality": (cardinality, cardinality > 500),
        "zipf": (zipf, zipf > 0.8),
        "small": (rows, rows < 1000),
    }
    return {
        "rows": rows,
        "columns": 2,
        "stress": {key: {"value": v, "stressed": flag} for key, (v, flag) in stress.items()},
        "zipf_five_levels": zipf,
        "weak_correlation": weak_correlation,
        "meta_features": {
            "log_rows": len(str(rows)),
            "columns": 2,
            "numeric_share": 0.5,
            "max_abs_skew": skew,
            "mean_abs_skew": skew,
            "log_max_distinct": 3,
            "log_mean_distinct": 2,
            "max_missing_share": 0,
            "correlated_share": 0,
        },
        "column_summaries": [
            {"name": "age", "kind": "numeric", "distinct": 60, "missing_share": 0.1, "mean": 40},
            {
                "name": "town",
                "kind": "categorical",
                "distinct": cardinality,
                "missing_share": 0,
                "top_shares": [0.3, 0.2],
            },
        ],
    }


def made_up_cells(table, world=0):
    """Each synthesizer has a strength that holds on every table, and luck on each."""
    for name in CANDIDATES:
        for seed in range(3):
            scores = {
                score: 0.6 * random.Random(f"{name}{score}{world}").random()
                + 0.3 * random.Random(f"{name}{score}{table}{world}").random()
                + 0.03 * random.Random(f"{name}{score}{table}{seed}").random()
                for score in SCORES
            }
            yield {
                "table": table,
                "synthesizer": name,
                "seed": seed,
                "status": "ok",
                "cpu_seconds": 1.0,
                "peak_memory_mb": 100.0,
                "scores": scores,
                "preservation": {"skew": scores["shapes"], "correlation": scores["pairs"]},
                "versions": {"method": "1", "scores": "1", "data": table},
            }


def made_up_trials(table, world=0):
    """Two seeds of the cells, at a twentieth and at a tenth of their cost."""
    for cell in made_up_cells(table, world):
        if seed := cell["seed"]:
            size = "small" if seed == 1 else "large"
            yield cell | {"seed": 100 + seed, "size": size, "cpu_seconds": seed / 20}


@dataclass
class TinySuite:
    definition: dict
    profiles: dict
    cells: list
    trials: list
    name: str = "tiny"

    def write(self):
        """Call it again after changing a field."""
        files = {
            "suites/tiny.yaml": yaml.safe_dump(self.definition),
            "measurements/tiny.profiles.json": json.dumps({"tables": self.profiles}),
            "measurements/tiny.jsonl": "".join(json.dumps(cell) + "\n" for cell in self.cells),
            "trials/tiny.jsonl": "".join(json.dumps(trial) + "\n" for trial in self.trials),
        }
        for name, text in files.items():
            path = Path("registry", name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return self


def write_tiny_suite():
    definition = {
        "tables": list(TABLES),
        "intents": ["fidelity", "privacy", "utility"],
        "candidates": list(CANDIDATES),
        "measurements": ["tiny"],
        "trials": ["tiny"],
        "test": list(TABLES[:3]),
    }
    profiles = {
        table: made_up_profile(rows=700 + 900 * n, skew=1.5 + n % 3 * 1.5 + n / 10)
        for n, table in enumerate(TABLES)
    }
    cells = [cell for table in TABLES for cell in made_up_cells(table)]
    trials = [trial for table in TABLES for trial in made_up_trials(table)]
    return TinySuite(definition, profiles, cells, trials).write()


@pytest.fixture
def tiny_suite(_own_folders):
    """Six tables x three intents. The test split has nine cases."""
    return write_tiny_suite()
