"""Print how well `recommend` foresees the tables that `extended` adds, from `standard`'s alone.

python benchmarks/forecasts.py
"""

import asyncio
from collections import defaultdict
from statistics import fmean, median

from printing import table

from synthony_eval.agents.learned import Forecaster
from synthony_eval.agents.pilot import Pilot, Posterior
from synthony_eval.benchmark.benchmark import load_benchmark
from synthony_eval.benchmark.stored_results import StoredTrials
from synthony_eval.benchmark.suites import find_suite
from synthony_eval.recommendation.forecasts import (
    candidate_forecasts,
    expected_seconds,
    tied_groups,
)
from synthony_eval.synthesis.scores.definitions import SCORES

benchmark = load_benchmark("extended")
intents, known = benchmark.intents(), find_suite("standard")[0].all_tables
unseen = [name for name in benchmark.suite.all_tables if name not in known]
forecaster = Forecaster(benchmark.solved(known, intents[:1], trials=True))
errors, inside, picks = defaultdict(list), defaultdict(list), defaultdict(list)
ratios, unlike = [], 0

for name in unseen:
    profile, truth = benchmark.profiles[name], benchmark.grid[name]
    prior, nearest = forecaster.forecast(profile), forecaster.nearest(profile)
    unlike += bool(forecaster.unusual_features(profile))
    seconds = expected_seconds(prior, longer=1, wider=1)
    ratios += [seconds[method] / truth[method].cpu_seconds for method in seconds]
    for solved in benchmark.solved([name], intents):
        intent, trials = solved.case.intent, StoredTrials(benchmark.trials[name])
        pilot = Pilot(trials)
        pilot.forecaster = forecaster
        asyncio.run(pilot.rank(solved.case))
        posterior = Posterior(prior, list(trials.taken.values())).forecast
        for tried, forecast in enumerate((prior, posterior)):
            for candidate in candidate_forecasts([prior.candidates], forecast, intent, seconds):
                value, range_ = intent.value(truth[candidate.name].scores), candidate.score
                errors[intent.name, tried].append(abs(range_.mean - value))
                inside[intent.name, tried].append(range_.low <= value <= range_.high)
        expected = prior.expected(prior.values(intent))
        similar = benchmark.solved(nearest, [intent])
        first = tied_groups(list(expected), prior, intent, similar)[0][0]
        picks[intent.name, 0].append(truth[max(expected, key=expected.get)].scores)
        picks[intent.name, 1].append(truth[first].scores)


def accuracy(intent: str, tried: int) -> list[str]:
    return [f"{fmean(errors[intent, tried]):.3f}", f"{fmean(inside[intent, tried]):.0%}"]


def got(intent: str, score: str) -> str:
    """Return the first pick's mean score, without and with the rule for ties."""
    means = (fmean(min(scores[score], 1) for scores in picks[intent, rule]) for rule in (0, 1))
    return " → ".join(f"{mean:.3f}" for mean in means)


names = [intent.name for intent in intents]
table(
    ["Intent", "Mean error", "Inside the 80% range", "Error after trials", "Inside after trials"],
    ([name, *accuracy(name, 0), *accuracy(name, 1)] for name in names),
)
table(["Intent", *SCORES], ([name, *(got(name, score) for score in SCORES)] for name in names))
factors = [max(ratio, 1 / ratio) for ratio in ratios]
within = fmean(factor <= 2 for factor in factors)
print(f"Time: off by a median factor of {median(factors):.2f}; {within:.0%} within a factor of 2.")
print(f"{unlike} of {len(unseen)} tables are warned of as unlike the others.")
