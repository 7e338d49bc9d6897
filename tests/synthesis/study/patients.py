"""A small table of one's own, and a study of it."""

from pathlib import Path

import numpy as np
import pandas as pd
import yaml

_RNG = np.random.default_rng(0)
_AGE = _RNG.integers(20, 80, 300)
_SEX = _RNG.choice(["F", "M"], 300)
FRAME = pd.DataFrame(
    {
        "age": _AGE,
        "sex": _SEX,
        "ward": _RNG.choice(["north", "south", "east"], 300),
        "pressure": (90 + _AGE * 0.6 + (_SEX == "M") * 8 + _RNG.normal(0, 6, 300)).round(3),
        "ill": np.where(_AGE + _RNG.normal(0, 12, 300) > 50, "ill", "well"),
    }
)
SUBJECT = {
    "table": "patients.csv",
    "variants": ["S", "P", "PT", "D", "DSe"],
    "predictors": {"pressure": ["ward"]},
    "regressions": ["pressure ~ age + sex", "ill ~ age + ward"],
    "classification": {"target": "ill", "model": "logistic", "releases": 3},
    "shares": {"Old and ill": 'age > 60 & ill == "ill"'},
    "distributions": ["pressure"],
}


def write_study(folder=Path(), frame=FRAME, top=None, **changes):
    folder.mkdir(exist_ok=True)
    frame.to_csv(folder / "patients.csv", index=False)
    # The predictor sets belong to the usual variants, and others may not use them.
    subject = SUBJECT | ({"predictors": {}} if "variants" in changes else {}) | changes
    definition = {"pool": 12, "tables": {"patients": subject}} | (top or {})
    (folder / "own.yaml").write_text(yaml.safe_dump(definition, sort_keys=False))
    return folder / "own.yaml"
