"""Made-up patients, and their visits."""

import numpy as np
import pandas as pd

DIAGNOSES = ["asthma", "diabetes", "gout", "migraine", "anaemia"]


def patients(people=300, seed=0):
    random = np.random.default_rng(seed)

    def words(count):
        letters = random.choice(list("bcdfghklmnprstvaeiou"), (count, 6))
        return ["".join(word).title() for word in letters]

    names = [f"{first} {last}" for first, last in zip(words(people), words(people), strict=True)]
    born = pd.Timestamp("1940-01-01") + pd.to_timedelta(random.integers(0, 24_000, people), "D")
    return pd.DataFrame(
        {
            "patient_id": [f"M{n}" for n in random.choice(9_000_000, people, False) + 10**6],
            "name": names,
            "email": [f"{name.lower().replace(' ', '.')}@example.org" for name in names],
            "district": [f"district {n}" for n in random.integers(0, 20, people)],
            "dob": born.strftime("%Y-%m-%d"),
            "diagnosis": random.choice(DIAGNOSES, people),
            "salary": random.lognormal(10.3, 0.4, people).round(),
        }
    )


def visits(people=200, seed=0):
    random = np.random.default_rng([seed, 1])
    rows = patients(people, seed).loc[np.repeat(range(people), random.integers(1, 8, people))]
    days = pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 365, len(rows)), "D")
    pressure = random.normal(130, 15, len(rows)).round()
    return rows.assign(sbp=pressure, seen=days.strftime("%Y-%m-%d")).reset_index(drop=True)


def with_notes(frame):
    """Give every fifth patient a note of their own, and most others a standard one."""
    standard = np.resize(["Review in June.", "No change.", None], len(frame))
    return frame.assign(notes=np.where(frame.index % 5, standard, frame.name + " rang twice."))
