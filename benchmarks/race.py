"""How often a race drops a model that no other beats, and how many calls it saves.

    python benchmarks/race.py [RACES]

Each simulated model ranks the cases of `standard` by their true scores plus noise. Part of the
noise is drawn once for a family, and a model may also fail a share of its cases. Exits with 1 if
over 5% of the races drop a best model, or if a field of two good and four poor models takes over
half the calls of the full experiment.
"""

import sys
from typing import NamedTuple

import numpy as np
from printing import table

from synthony_eval.benchmark.benchmark import choose_cases, load_benchmark
from synthony_eval.benchmark.scorer import score_ranking
from synthony_eval.runs.race import losses, round_ends

DRAWS = 60
TARGET_ERRORS, TARGET_CALLS = 0.05, 0.5


class Model(NamedTuple):
    noise: float
    """In standard deviations of a case's scores."""
    failures: float = 0


GOOD, FAIR, POOR, CHANCE = Model(0.5), Model(0.7), Model(8), Model(1000)
TWO_GOOD = "Two good, four near chance"
FIELDS = {
    TWO_GOOD: [GOOD, GOOD, POOR, POOR, CHANCE, CHANCE],
    "Six in steps": [Model(noise) for noise in (0.5, 0.7, 1, 1.5, 3, 8)],
    "One a little ahead of five": [GOOD, *[FAIR] * 5],
    "The best sometimes fails": [Model(0.1, 0.1), Model(0.1, 0.1), *[Model(0.8)] * 4],
    "Six equal, good": [GOOD] * 6,
    "Six equal, at chance": [CHANCE] * 6,
    "Two equal, often failing": [Model(0.1, 0.4)] * 2,
}


def simulate_regrets(model, cases, family_of, rng):
    """Draws x cases of pair regret. In one draw, the cases of a family share half their noise."""
    names = sorted(cases[0].solution.scores)
    scores = np.array([[case.solution.scores[name] for name in names] for case in cases])
    shared = rng.normal(size=(DRAWS, family_of.max() + 1, len(names)))[:, family_of]
    noise = (shared + rng.normal(size=shared.shape)) / np.sqrt(2)
    orders = np.argsort(-scores - model.noise * scores.std(axis=1, keepdims=True) * noise)

    def regret(case, order):
        ranking = None if rng.random() < model.failures else [names[n] for n in order]
        return score_ranking(ranking, case.solution).pair_regret

    return np.array([list(map(regret, cases, draw)) for draw in orders])


def race(regrets, family_of, rng):
    """The rows that were dropped, and the share of the calls that was made."""
    place = rng.permutation(family_of.max() + 1)[family_of]
    ends, left, calls = round_ends(family_of.max() + 1), list(range(len(regrets))), 0
    for end in ends:
        asked = place < end
        found = losses(regrets[left][:, asked], family_of[asked], len(regrets), len(ends))
        out = [left[loss.loser] for loss in found]
        left, calls = [row for row in left if row not in out], calls + len(out) * asked.sum()
    dropped = set(range(len(regrets))) - set(left)
    return dropped, (calls + len(left) * len(place)) / regrets.size


def main(races=1000):
    rng, races, rows, met = np.random.default_rng(0), int(races), [], True
    benchmark = load_benchmark("standard")
    every = benchmark.eval_cases("test", benchmark.intents())
    for size in (42, 210):
        cases = choose_cases(every, sample=size)
        family_of = np.unique([case.family for case in cases], return_inverse=True)[1]
        models = dict.fromkeys(model for field in FIELDS.values() for model in field)
        pools = {model: simulate_regrets(model, cases, family_of, rng) for model in models}
        for name, field in FIELDS.items():
            means = np.array([pools[model].mean() for model in field])
            best, errors, calls = set(np.flatnonzero(means == means.min())), 0, 0.0
            for _ in range(races):
                draws = rng.integers(DRAWS, size=(len(field), family_of.max() + 1))[:, family_of]
                regrets = [pools[m][d, range(size)] for m, d in zip(field, draws, strict=True)]
                dropped, share = race(np.array(regrets), family_of, rng)
                errors, calls = errors + bool(dropped & best) / races, calls + share / races
            met &= errors <= TARGET_ERRORS and (name != TWO_GOOD or calls <= TARGET_CALLS)
            regret = " ".join(f"{mean:.2f}" for mean in means)
            rows.append([str(size), name, regret, f"{errors:.1%}", f"{calls:.0%}"])
    table(["Cases", "Models", "Pair regret", "Races that drop a best model", "Calls made"], rows)
    return met


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
