"""Write Anonymeter's three risks beside each release that is given."""

import json
import logging
import sys
import warnings
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
from anonymeter.evaluators import InferenceEvaluator, LinkabilityEvaluator, SinglingOutEvaluator

ATTACKS = 500
MAX_SECRETS = 6

warnings.simplefilter("ignore")
logging.disable(logging.WARNING)


def read(path: Path) -> pd.DataFrame:
    frame = pd.read_parquet(path)
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), object))


for path in map(Path, sys.argv[1:]):
    np.random.seed(0)
    real, control = (read(path.with_name(f"{part}.parquet")) for part in ("train", "held_out"))
    tables = {"ori": real, "syn": read(path), "control": control}
    attacks, columns = min(ATTACKS, len(control)), list(real.columns)
    singling = SinglingOutEvaluator(**tables, n_attacks=attacks, max_attempts=100_000, seed=0)
    halves = columns[::2], columns[1::2]
    linking = LinkabilityEvaluator(**tables, aux_cols=halves, n_attacks=attacks, n_neighbors=10)
    inferences = (
        InferenceEvaluator(
            **tables,
            aux_cols=[name for name in columns if name != secret],
            secret=secret,
            regression=real[secret].dtype != object,
            n_attacks=attacks,
        )
        for secret in columns[:: -(-len(columns) // MAX_SECRETS)]
    )
    risks = {
        "singling_out": singling.evaluate("multivariate").risk().value,
        "linkability": linking.evaluate(n_jobs=1).risk().value,
        "inference": fmean(each.evaluate(n_jobs=1).risk().value for each in inferences),
    }
    path.with_suffix(".risks").write_text(json.dumps(risks))
    print(f"{path.parent.name}, {path.stem}: {risks}", flush=True)
