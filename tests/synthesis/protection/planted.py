"""Tables of made-up patients, with values planted in them that no release may hold."""

import numpy as np
import pandas as pd

PERSONAL = ["nr", "konto", "wer", "post", "wo"]
"""Named in German, so that only their behaviour can tell what they are."""
RARE_DIAGNOSIS, TOP_SALARY = "kuru", 2_345_678
SYLLABLES = np.array([first + second for first in "bdfgklmnprstvz" for second in "aeiou"])


def patients(people, seed=0, visits=1):
    """Return `visits` rows a person on average. The first person, who has most, holds the rare."""
    rng = np.random.default_rng(seed)

    def words(syllables):
        return pd.Series(map("".join, rng.choice(SYLLABLES, (people, syllables)))).str.title()

    name, age = words(2) + " " + words(3), rng.integers(18 * 365, 90 * 365, people)
    frame = pd.DataFrame(
        {
            "nr": [f"M{number}" for number in rng.choice(9 * 10**6, people, False) + 10**6],
            "konto": rng.choice(10**7, people, replace=False) + 9_990_000_000,
            "wer": name,
            "post": name.str.lower().str.replace(" ", ".") + "@example.org",
            "wo": words(3) + "weg " + pd.Series(rng.integers(1, 99, people)).astype(str),
            "geboren": (pd.Timestamp("2024-01-01") - pd.to_timedelta(age, "D")).strftime("%F"),
            "befund": rng.choice(["asthma", "copd", "diabetes"], people),
            "lohn": rng.lognormal(10.4, 0.4, people).astype(int),
        }
    )
    frame.loc[0, ["befund", "lohn"]] = RARE_DIAGNOSIS, TOP_SALARY
    counts = 1 + rng.poisson(visits - 1, people)
    counts[0] = 8 if visits > 1 else 1
    frame = frame.loc[frame.index.repeat(counts)]
    pressure = 100 + age[frame.index] / 600 + rng.normal(0, 8, len(frame))
    names_a_patient = (rng.random(len(frame)) < 0.15) | (frame.index == 0)
    notes = np.where(
        names_a_patient, "Ring " + frame.wer, rng.choice(["Fine", "Review"], len(frame))
    )
    return frame.assign(druck=pressure.round().astype(int), notiz=notes).reset_index(drop=True)


def leaks(real, release):
    """Return the planted things that the release holds."""
    found = [name for name in PERSONAL if release[name].isin(real[name]).any()]
    found += ["note"] * bool(release.notiz.str.startswith("Ring").any())
    found += ["rare level"] * bool((release.befund == RARE_DIAGNOSIS).any())
    found += ["top salary"] * bool(release.lohn.max() >= TOP_SALARY)
    return found + ["lowest salary"] * bool(release.lohn.min() <= real.lohn.min())
