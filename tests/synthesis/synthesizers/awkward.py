"""Small tables that hold the cases on which synthesizers tend to fail."""

from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd


def people(rows=400, seed=0):
    """Every dtype, with income missing exactly when age < 16, in the first column."""
    rng = np.random.default_rng(seed)
    age = rng.integers(1, 60, rows)
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), unit="D")
    sometimes = rng.random(rows) < 0.2
    size = pd.CategoricalDtype(["small", "medium", "large", "unused"], ordered=True)
    return pd.DataFrame(
        {
            "income": np.where(age < 16, np.nan, (900 * age + rng.gamma(2, 2e3, rows)).round(2)),
            "age": age,
            "customer_id": rng.permutation(rows) + 1000,
            "email": [f"person{row}@example.org" for row in range(rows)],
            "member": rng.random(rows) < 0.3,
            "consent": pd.Series(rng.random(rows) < 0.5, dtype="boolean").mask(sometimes),
            "children": pd.Series(rng.poisson(1, rows), dtype="Int8").mask(sometimes),
            "height": rng.normal(1.7, 0.1, rows).round(2).astype("float32"),
            "size": pd.Categorical(rng.choice(["small", "medium", "large"], rows), dtype=size),
            "town": pd.Series(rng.choice(["Ely", "Rye", "Wem"], rows), dtype="string"),
            "note": pd.Series(rng.choice(np.array(["a", 1, 2.5, None]), rows), dtype=object),
            "half_life": 10 ** rng.uniform(-9, 32, rows),
            "joined": days,
            "seen": (days + pd.Timedelta(hours=9)).tz_localize("Europe/Oslo").where(~sometimes),
            "renewed": days.strftime("%d/%m/%Y"),
            "born": [date(2020, 1, 1) - timedelta(days=365 * int(years)) for years in age],
            "fee": [Decimal(int(cents)) / 100 for cents in rng.integers(1, 999, rows)],
            "country": "UK",
            "rate": 0.2,
            "empty": np.nan,
        }
    )


def many_levels(levels, rows, seed=0):
    """A category with a long tail, in which every level occurs."""
    rng = np.random.default_rng(seed)
    codes = np.r_[np.arange(levels), (rng.zipf(1.3, rows - levels) - 1) % levels]
    return pd.DataFrame(
        {
            "shop": [f"shop {code}" for code in codes],
            "spent": (np.log1p(codes) + rng.normal(0, 0.3, rows)).round(2),
            "paid": rng.random(rows) < 0.5,
        }
    )


def related(rows=600, seed=0):
    """Two clusters, each with a line between `x` and `y`."""
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=rows)
    x = rng.normal(4 * group, 1)
    return pd.DataFrame(
        {
            "group": np.array(["a", "b"])[group].tolist(),
            "x": x.round(4),
            "y": (2 * x + rng.normal(0, 0.7, rows)).round(4),
            "noise": rng.choice(["p", "q", "r"], rows).tolist(),
        }
    )
