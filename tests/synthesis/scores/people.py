"""A made-up table with dependent columns of every kind, and the two controls."""

import numpy as np
import pandas as pd

from synthony_eval.synthesis.oracle.holdout import split
from synthony_eval.synthesis.tables.kinds import as_table


def people(rows=600, seed=0):
    random = np.random.default_rng(seed)
    age = random.integers(1, 80, rows)
    income = age * 100 + random.lognormal(6, 1.2, rows)
    return pd.DataFrame(
        {
            "income": np.where(age < 16, np.nan, income),
            "age": age,
            "height": np.minimum(age, 18) * 8 + random.normal(30, 8, rows),
            "town": random.choice(list("abcde"), rows, p=[0.85, 0.05, 0.04, 0.03, 0.03]),
            "debt": random.lognormal(0, 1.5, rows),
            "retired": age + random.normal(0, 5, rows) > 60,
            "born": (pd.Timestamp("2020-01-20") - pd.to_timedelta(age * 365, "D")).strftime(
                "%d/%m/%Y"
            ),
            "ref": [f"p{seed}-{n}" for n in range(rows)],
        }
    )


def halves(frame, target=None):
    return split(as_table(frame, target=target), seed=0)


def independent(frame, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame({name: random.choice(frame[name], len(frame)) for name in frame})
