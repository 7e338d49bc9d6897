"""Fill in the tables of docs/results.md and the README from the committed runs and cells.

    python benchmarks/results_page.py

A page asks for a block with the two comments `<!-- begin NAME -->` and `<!-- end NAME -->`, and
whatever stands between them is replaced. To add a block, add a line to `BLOCKS` and put its
comments on a page. The script uses only the public API and the documented file formats.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import combinations
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
import yaml
from scipy.stats import t

import synthony_eval as se

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "docs" / "results.md"]
PUBLISHED = ROOT / "runs" / "published"

SCORES = ("shapes", "pairs", "utility", "privacy")
TITLES = {
    "top3_accuracy": "Top-3",
    "spearman": "Spearman",
    "top1_accuracy": "Top-1",
    "regret": "Regret",
    "closed_gap": "Closed gap",
}
FORMATS = {"regret": ".3f", "closed_gap": "z.0%"}
WITH_INTERVAL = ("top3_accuracy", "spearman", "closed_gap")

SIMULATED_ORACLES = 2000
POWER = 0.8

Json = dict[str, Any]


# What is committed.


@cache
def runs(suite: str) -> dict[str, se.Run]:
    """Return a suite's published runs, by the agent's name."""
    opened = map(se.read_run, sorted((PUBLISHED / suite).glob("*.jsonl")))
    return {run.header.agent.name: run for run in opened}


@cache
def board(suite: str) -> Json:
    [only] = se.leaderboard(PUBLISHED / suite).as_dict()["boards"]
    return only


@cache
def definition(suite: str) -> Json:
    return yaml.safe_load((ROOT / "registry" / "suites" / f"{suite}.yaml").read_text())


@cache
def cells(suite: str) -> dict[tuple[str, str], list[Json]]:
    """Return a suite's cells by table and synthesizer, in the order of their seeds."""
    latest = {}
    for name in definition(suite)["measurements"]:
        lines = (ROOT / "registry" / "measurements" / f"{name}.jsonl").read_text().splitlines()
        for cell in map(json.loads, lines):
            latest[cell["table"], cell["synthesizer"], cell["seed"]] = cell
    grouped = defaultdict(list)
    for (table, synthesizer, _), cell in sorted(latest.items()):
        if table in definition(suite)["tables"]:
            grouped[table, synthesizer].append(cell)
    return dict(grouped)


def results(suite: str, agent: str, intent: str = "all") -> list[Any]:
    """Return an agent's results on one intent, or on all, in the order of the cases' names."""
    chosen = (result for result in runs(suite)[agent].results if intent in (result.intent, "all"))
    return sorted(chosen, key=lambda result: result.case)


# The blocks.


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def figure(entry: Json, metric: str, intervals: Sequence[str]) -> str:
    """Format one metric of a leaderboard's entry, with its interval if that is asked for."""
    style = FORMATS.get(metric, "z.2f")
    text = format(entry["metrics"][metric], style)
    low, high = entry["intervals"][metric]
    if metric not in intervals or low == high:
        return text
    return f"{text} [{low:{style}}, {high:{style}}]"


def leaderboard(
    suite: str,
    metrics: Sequence[str] = tuple(TITLES),
    intervals: Sequence[str] = WITH_INTERVAL,
    only: Sequence[str] = (),
) -> str:
    """Tabulate a suite's leaderboard, or `only` the agents and reference rows that are named."""
    rows, previous_track = [], None
    for entry in (*board(suite)["runs"], *board(suite)["references"]):
        agent, track = entry.get("agent", entry["label"]), entry.get("track", "reference")
        if only and agent not in only:
            continue
        model = f" with {Path(entry['model']).name}" if entry.get("model") else ""
        figures = (figure(entry, metric, intervals) for metric in metrics)
        rows.append([track if track != previous_track else "", f"`{agent}`{model}", *figures])
        previous_track = track
    return markdown(["Track", "Agent", *(TITLES[metric] for metric in metrics)], rows)


def synthony_against(rivals: dict[str, Sequence[str]]) -> str:
    """Tabulate `synthony` less each suite's rivals, in bold where the difference is real."""

    def difference(tested: Json) -> str:
        low, high = tested["interval"]
        text = f"{tested['difference']:+.2f} [{low:z.2f}, {high:z.2f}]"
        return f"**{text}**" if tested["better"] else text

    rows = []
    for suite, agents in rivals.items():
        for agent in agents:
            compared = se.compare(runs(suite)[agent].path, runs(suite)["synthony"].path)
            tested = compared.as_dict()["metrics"]
            differences = (difference(tested[name]) for name in ("top3_accuracy", "spearman"))
            rows.append([f"`{suite}`", f"`{agent}`", *differences])
    return markdown(["Suite", "Against", "Top-3", "Spearman"], rows)


def noise_regret(suite: str, table: str, weights: dict[str, float]) -> float:
    """Return the regret that seed noise gives an agent that knows each candidate's true mean.

    The measured means stand in for the truth. Noise has spread them further apart than the true
    ones are, so this errs low, and the gap that it leaves to close errs high.
    """
    measured = [cells(suite)[table, name] for name in definition(suite)["candidates"]]
    count = len(measured[0])
    # Each simulated oracle has the covariance of a mean of seeds, between candidates and scores.
    rng = np.random.default_rng(list(table.encode()))
    mix = rng.normal(size=(SIMULATED_ORACLES, count)) / np.sqrt(count * (count - 1))
    values = np.zeros((SIMULATED_ORACLES, len(measured)))
    for score, weight in weights.items():
        seeds = np.array([[cell["scores"][score] for cell in row] for row in measured]).T
        values += weight * (seeds.mean(axis=0) + mix @ (seeds - seeds.mean(axis=0))).clip(0, 1)
    pick, span = values.mean(axis=0).argmax(), np.ptp(values, axis=1)
    return float(np.mean((values.max(axis=1) - values[:, pick]) / np.where(span > 0, span, 1)))


def by_intent(suite: str) -> str:
    """Tabulate, for each intent, the noise in the oracle and the gap that the best agents close."""
    intents = yaml.safe_load((ROOT / "registry" / "intents.yaml").read_text())["intents"]
    floors = {
        result.case: noise_regret(suite, result.table, intents[result.intent]["weights"])
        for result in results(suite, "learned")
    }

    def row(intent: str) -> list[str]:
        learned, pilot = results(suite, "learned", intent), results(suite, "pilot", intent)
        fixed = fmean(result.best_fixed.regret for result in learned)
        regrets = [
            fmean(result.metrics.regret for result in learned),
            fmean(result.metrics.regret for result in pilot),
            fmean(result.remeasure.regret for result in learned),
            fmean(floors[result.case] for result in learned),
        ]
        return [
            intent,
            f"{fmean(len(result.oracle.contenders) for result in learned):.1f}",
            f"{fmean(result.remeasure.top1_accuracy for result in learned):.2f}",
            f"{fixed:.3f}",
            *(f"{1 - regret / fixed:z.0%}" for regret in regrets),
        ]

    header = ["Intent", "Contenders", "Same winner", "`best-fixed`'s regret"]
    header += ["`learned`", "`pilot`", "`remeasure`", "Ceiling"]
    return markdown(header, map(row, (*definition(suite)["intents"], "all")))


def pilot_budget(suite: str) -> str:
    """Say what `pilot`'s trials cost, against measuring every candidate once."""
    costs = [
        (sum(trial.cpu_seconds for trial in result.trials), result.measuring_seconds)
        for result in results(suite, "pilot")
    ]
    overall = sum(spent for spent, _ in costs) / sum(full for _, full in costs)
    shares = [spent / full for spent, full in costs]
    return (
        f"`pilot`'s trials took {overall:.0%} of the time of measuring every candidate once. They"
        f" passed its 15% budget\nin {sum(share > 0.15 for share in shares)} of {len(shares)}"
        f" cases, and took at most {max(shares):.0%}."
    )


def detectable(first: list[Any], second: list[Any], metric: str) -> float:
    """Return the true difference that a paired test over tables finds four times in five, at 5%."""
    by_table = defaultdict(list)
    for a, b in zip(first, second, strict=True):
        by_table[a.table].append(getattr(a.metrics, metric) - getattr(b.metrics, metric))
    gaps = list(map(fmean, by_table.values()))
    reach = t.ppf(0.975, len(gaps) - 1) + t.ppf(POWER, len(gaps) - 1)
    return float(reach * np.std(gaps, ddof=1) / np.sqrt(len(gaps)))


def resolution(suite: str) -> str:
    """Tabulate the smallest difference between two agents that the suite can detect."""
    offline = {
        name: results(suite, name) for name, run in runs(suite).items() if not run.header.model
    }
    groups = {
        "`learned` and `best-fixed`": [(offline["learned"], offline["best-fixed"])],
        "The median pair of offline agents": list(combinations(offline.values(), 2)),
    }
    metrics = ("top3_accuracy", "spearman", "regret")
    rows = (
        [label, *(f"{median(detectable(*pair, name) for pair in pairs):.3f}" for name in metrics)]
        for label, pairs in groups.items()
    )
    return markdown(["Between", *(TITLES[name] for name in metrics)], rows)


def winners(suite: str) -> str:
    """Tabulate the most frequent winner of each intent, over the tables with each stress."""
    intents = definition(suite)["intents"]

    def row(stress: str) -> list[str]:
        wins = [
            Counter(
                result.oracle.ranking[0]
                for result in results(suite, "best-fixed", intent)
                if stress in (result.stresses or ("none",))
            )
            for intent in intents
        ]
        leaders = ("{} {}".format(*counts.most_common(1)[0]) for counts in wins)
        return [stress, str(wins[0].total()), *leaders]

    stresses = ("skew", "cardinality", "zipf", "small", "none")
    return markdown(["Stress", "Tables", *intents], map(row, stresses))


def synthesizer_means(suite: str) -> str:
    """Tabulate each synthesizer's mean scores and CPU time, with the controls last."""
    by_synthesizer = defaultdict(list)
    for (_, synthesizer), seeds in cells(suite).items():
        by_synthesizer[synthesizer] += seeds

    def row(name: str) -> list[str]:
        measured = by_synthesizer[name]
        means = (fmean(cell["scores"][score] for cell in measured) for score in SCORES)
        seconds = fmean(cell["cpu_seconds"] for cell in measured)
        return [name, *(f"{mean:z.3f}" for mean in means), f"{seconds:.1f}"]

    candidates = definition(suite)["candidates"]
    names = sorted(by_synthesizer, key=lambda name: (name not in candidates, name))
    return markdown(["Synthesizer", *SCORES, "CPU s"], map(row, names))


HEADLINE = ("heuristic", "best-fixed", "knn", "learned", "synthony", "pilot", "remeasure", "chance")
BLOCKS: dict[str, Callable[[], str]] = {
    "headline": lambda: leaderboard(
        "wide", ("top3_accuracy", "spearman", "closed_gap"), only=HEADLINE
    ),
    "wide-leaderboard": lambda: leaderboard("wide", intervals=WITH_INTERVAL[:2]),
    "wide-pilot-budget": lambda: pilot_budget("wide"),
    "wide-by-intent": lambda: by_intent("wide"),
    "wide-resolution": lambda: resolution("wide"),
    "wide-winners": lambda: winners("wide"),
    "wide-synthesizers": lambda: synthesizer_means("wide"),
    "paper-leaderboard": lambda: leaderboard("paper", ("top3_accuracy", "spearman", "regret")),
    "synthony-against": lambda: synthony_against(
        {"paper": ("heuristic", "zero-shot", "knn"), "wide": ("heuristic", "knn")}
    ),
}


def filled(text: str) -> str:
    """Return a page's text with every marked block written anew."""
    return re.sub(
        r"(?s)(<!-- begin (\S+) -->).*?(<!-- end \2 -->)",
        lambda match: f"{match[1]}\n\n{BLOCKS[match[2]]()}\n\n{match[3]}",
        text,
    )


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page.read_text(encoding="utf-8")), encoding="utf-8")
