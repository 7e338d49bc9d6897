"""A made-up survey whose columns depend on one another."""

import numpy as np
import pandas as pd

from synthony_eval import assess
from synthony_eval.synthesis.assessment.coded_rows import code_real_table
from synthony_eval.synthesis.tables.kinds import as_table


def survey(rows=500, seed=0):
    random = np.random.default_rng(seed)
    age = random.integers(18, 80, rows)
    sex = random.choice(["F", "M"], rows)
    region = random.choice(["east", "north", "south"], rows)
    hours = random.normal(38 + 4 * (sex == "M"), 5).round(1)
    income = np.exp(random.normal(6 + age / 50 + 0.4 * (region == "south"), 0.4)).round()
    smokes = random.logistic(size=rows) < (45 - age) / 25 + (sex == "M") - 0.5
    return pd.DataFrame(
        {
            "age": age,
            "sex": sex,
            "region": region,
            "hours-per-week": hours,
            "income": income,
            "smoke": np.where(smokes, "yes", "no"),
        }
    )


def coded(frame):
    return code_real_table(as_table(frame))


def findings(real, synthetic=None, **options):
    """What `assess` finds without its slow measures. The default release is the real table."""
    release = real if synthetic is None else synthetic
    return assess(real, release, skip=["pmse", "scores"], **options).findings
