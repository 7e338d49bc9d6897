"""Print how well `recommend` foresees held-out tables, for docs/results.md.

python benchmarks/forecasts.py [SUITE]
"""

import sys
from collections import defaultdict
from statistics import fmean, median
from tempfile import TemporaryDirectory

from printing import table

from synthony_eval import run
from synthony_eval.agents.learned import Forecaster
from synthony_eval.agents.pilot import Posterior
from synthony_eval.benchmark.benchmark import load_benchmark
from synthony_eval.recommendation.forecasts import (
    candidate_forecasts,
    expected_seconds,
    tied_groups,
)
from synthony_eval.synthesis.scores.definitions import SCORES

[suite] = sys.argv[1:] or ["standard"]
with TemporaryDirectory() as folder:
    [pilot] = run(agent="pilot", suite=suite, split="all", runs_dir=folder, progress=False)
    trials = {(result.table, result.intent): result.trials for result in pilot.results}
benchmark = load_benchmark(suite)
intents = benchmark.intents()
errors, inside, picks = defaultdict(list), defaultdict(list), defaultdict(list)
ratios, unlike = [], 0

for fold in benchmark.suite.folds_of("all"):
    forecaster = Forecaster(benchmark.solved(fold.training, intents[:1], trials=True))
    for name in fold.test:
        profile, truth = benchmark.profiles[name], benchmark.grid[name]
        prior = forecaster.forecast(profile)
        unlike += bool(forecaster.unusual_features(profile))
        seconds = expected_seconds(prior, longer=1, wider=1)
        ratios += [seconds[method] / truth[method].cpu_seconds for method in seconds]
        for intent in intents:
            for tried, forecast in enumerate(
                (prior, Posterior(prior, trials[name, intent.name]).forecast)
            ):
                for candidate in candidate_forecasts([prior.candidates], forecast, intent, seconds):
                    value = intent.value(truth[candidate.name].scores)
                    errors[intent.name, tried].append(abs(candidate.score.mean - value))
                    inside[intent.name, tried].append(
                        candidate.score.low <= value <= candidate.score.high
                    )
            expected = prior.expected(prior.values(intent))
            similar = benchmark.solved(forecaster.nearest(profile), [intent])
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
print(f"{unlike} of {len(benchmark.suite.all_tables)} tables are warned of as unlike the others.")
