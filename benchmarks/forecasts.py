"""Print how well `recommend` foresees held-out tables, for docs/results.md.

python benchmarks/forecasts.py [RUNS SUITE]    # a folder with a run of `pilot`, for its trials
"""

import sys
from collections import defaultdict
from statistics import fmean, median

from printing import table

from synthony_eval.agents.learned import Forecaster
from synthony_eval.benchmark.benchmark import load_benchmark
from synthony_eval.oracle.cells import SCORES
from synthony_eval.recommendation.prospects import expected_seconds, prospects, tiers
from synthony_eval.runs.run_file import read_runs

folder, suite = sys.argv[1:] or ("runs/wide", "wide")
[pilot] = (run for run in read_runs([folder]) if run.header.agent.name == "pilot")
trials = {(one.table, one.intent): one.trials for one in pilot.results}
benchmark = load_benchmark(suite)
intents = benchmark.intents()
errors, inside, picks = defaultdict(list), defaultdict(list), defaultdict(list)
ratios, unlike = [], 0

for fold in benchmark.suite.folds_of("all"):
    forecaster = Forecaster(benchmark.solved(fold.training, intents[:1], trials=True))
    for name in fold.test:
        profile, truth = benchmark.profiles[name], benchmark.grid[name]
        prior = forecaster.forecast(profile)
        unlike += bool(forecaster.beyond(profile))
        seconds = expected_seconds(prior, longer=1, wider=1)
        ratios += [seconds[one] / truth[one].cpu_seconds for one in seconds]
        for intent in intents:
            for tried, forecast in enumerate((prior, prior.given(trials[name, intent.name]))):
                for one in prospects([prior.candidates], forecast, intent, seconds):
                    value = intent.value(truth[one.name].scores)
                    errors[intent.name, tried].append(abs(one.score.mean - value))
                    inside[intent.name, tried].append(one.score.low <= value <= one.score.high)
            expected = prior.expected(prior.values(intent))
            similar = benchmark.solved(forecaster.nearest(profile), [intent])
            first = tiers(list(expected), prior, intent, similar)[0][0]
            picks[intent.name, 0].append(truth[max(expected, key=expected.get)].scores)
            picks[intent.name, 1].append(truth[first].scores)


def accuracy(intent: str, tried: int) -> list[str]:
    return [f"{fmean(errors[intent, tried]):.3f}", f"{fmean(inside[intent, tried]):.0%}"]


def got(intent: str, score: str) -> str:
    """By the first pick, without and with the rule for ties."""
    means = (fmean(min(scores[score], 1) for scores in picks[intent, rule]) for rule in (0, 1))
    return " → ".join(f"{mean:.3f}" for mean in means)


table(
    ["Intent", "Mean error", "Inside the 80% range", "Error after trials", "Inside after trials"],
    ([one.name, *accuracy(one.name, 0), *accuracy(one.name, 1)] for one in intents),
)
table(["Intent", *SCORES], ([one.name, *(got(one.name, s) for s in SCORES)] for one in intents))
factors = [max(ratio, 1 / ratio) for ratio in ratios]
within = fmean(factor <= 2 for factor in factors)
print(f"Time: off by a median factor of {median(factors):.2f}; {within:.0%} within a factor of 2.")
print(f"{unlike} of {len(benchmark.suite.tables)} tables are warned of as unlike the others.")
