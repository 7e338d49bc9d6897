"""Fill in the tables of docs/results.md and the README from the committed runs and cells.

    python benchmarks/results_page.py

A page asks for a block with the two comments `<!-- begin NAME -->` and `<!-- end NAME -->`, and
whatever stands between them is replaced. To add a block, add a line to `BLOCKS` and put its
comments on a page.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import yaml

import synthony_eval as se
from synthony_eval.benchmark.statistics import STRONG_AGENTS, WEAK_AGENTS, detectable_difference

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "docs" / "results.md"]
PUBLISHED = ROOT / "runs" / "published"

SCORES = ("shapes", "pairs", "utility", "privacy")
TITLES = {
    "pair_regret": "Pair regret",
    "skill": "Skill",
    "top3_accuracy": "Top-3",
    "spearman": "Spearman",
}

Json = dict[str, Any]


# What is committed.


@cache
def every_run(suite: str) -> list[se.Run]:
    return [se.read_run(path) for path in sorted((PUBLISHED / suite).glob("*.jsonl"))]


@cache
def runs(suite: str) -> dict[str, se.Run]:
    """Return a suite's published runs on all its cases, by the agent's name."""
    return {run.header.agent.name: run for run in every_run(suite) if not run.header.sample}


@cache
def board(suite: str) -> Json:
    """Return the board of the whole suite."""
    [whole] = se.leaderboard(runs(suite).values()).as_dict()["boards"]
    return whole


@cache
def sample_board(suite: str, cases: int) -> Json:
    """Return the board of the runs on one sample, with the whole suite's runs cut down to it."""
    sampled = [run for run in every_run(suite) if run.header.sample == cases]
    [cut_down] = se.leaderboard(sampled, published=True).as_dict()["boards"]
    return cut_down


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


def with_interval(entry: Json, metric: str, form: str = "z.2f") -> str:
    low, high = entry["intervals"][metric]
    bounds = f" [{low:{form}}, {high:{form}}]" if low is not None and low != high else ""
    return f"{entry['metrics'][metric]:{form}}{bounds}"


def model_name(entry: Json) -> str:
    """Return the name of a model that llama-server ran, without its route and its number format."""
    return re.sub(r"^openai/|(-Instruct)?-Q\w+$", "", entry["model"])


def agent_name(entry: Json) -> str:
    return entry.get("agent", entry["label"])


def swapped(entry: Json) -> str:
    figure = entry.get("swapped_pair_regret")
    return "" if figure is None else f"{figure:.3f}"


def by_track(
    ranked: Json,
    is_shown: Callable[[Json], bool],
    titles: Sequence[str],
    row: Callable[[Json], list[str]],
) -> str:
    """Tabulate some of a board's runs and reference rows, and name each track on its first row."""
    rows, previous_track = [], None
    for entry in filter(is_shown, (*ranked["runs"], *ranked["references"])):
        track = entry.get("track", "reference")
        rows.append([track if track != previous_track else "", *row(entry)])
        previous_track = track
    return markdown(["Track", *titles], rows)


def leaderboard(suite: str, only: Sequence[str] = ()) -> str:
    """Tabulate a suite's leaderboard, or `only` the agents and reference rows that are named."""

    def is_shown(entry: Json) -> bool:
        return not only or agent_name(entry) in only

    def row(entry: Json) -> list[str]:
        model = f" with {Path(entry['model']).name}" if entry.get("model") else ""
        metrics = entry["metrics"]
        return [
            f"`{agent_name(entry)}`{model}",
            f"{metrics['pair_regret']:.3f}",
            with_interval(entry, "skill"),
            f"{metrics['top3_accuracy']:.2f}",
            f"{metrics['spearman']:z.2f}",
            swapped(entry),
        ]

    return by_track(board(suite), is_shown, ["Agent", *TITLES.values(), "Swapped"], row)


def language_models(suite: str, cases: int, beside: Sequence[str]) -> str:
    """Tabulate the models' runs on a sample, and the agents named `beside` them on those cases."""

    def is_shown(entry: Json) -> bool:
        return bool(entry.get("model")) or agent_name(entry) in beside

    def row(entry: Json) -> list[str]:
        model = entry.get("model")
        return [
            f"`{agent_name(entry)}`",
            model_name(entry) if model else "",
            with_interval(entry, "pair_regret", ".3f"),
            with_interval(entry, "skill"),
            swapped(entry),
            f"{entry['usage']['echo_rate']:.0%}" if model else "",
        ]

    titles = ["Agent", "Model", "Pair regret", "Skill", "Swapped", "Echo"]
    return by_track(sample_board(suite, cases), is_shown, titles, row)


def tool_use(suite: str, cases: int) -> str:
    """Say how the one model with tools did on its sample."""
    entries = sample_board(suite, cases)["runs"]
    [entry] = (entry for entry in entries if entry["agent"] == "briefed-agentic")
    [fixed] = (entry for entry in entries if entry["agent"] == "best-fixed")
    usage, read_as = entry["usage"], entry["usage"]["read_as"]
    return f"""\
With tools and no grammar (`briefed-agentic`), {model_name(entry)} gave a valid ranking in \
{sum(read_as.values())} of {cases} cases, {read_as["repaired"]} of them after a repair.
It made {usage["tool_calls"]} tool calls in {usage["calls"]} turns. Its pair regret is \
{with_interval(entry, "pair_regret", ".3f")}, where `best-fixed` has \
{fixed["metrics"]["pair_regret"]:.3f}."""


def voting(suite: str, cases: int) -> str:
    """Tabulate one model's runs with one vote and with several, and test their difference."""
    sampled = (run for run in every_run(suite) if run.header.sample == cases)
    one, several = sorted(sampled, key=lambda run: len(run.results[0].votes))
    entries = {entry["id"]: entry for entry in sample_board(suite, cases)["runs"]}
    rows = [
        [
            str(len(run.results[0].votes) or 1),
            with_interval(entries[run.header.id], "pair_regret", ".3f"),
            with_interval(entries[run.header.id], "skill"),
            swapped(entries[run.header.id]),
        ]
        for run in (one, several)
    ]
    change = se.compare(one, several).as_dict()["metrics"]["pair_regret"]
    low, high = change["interval"]
    return f"""\
{markdown(["Votes", "Pair regret", "Skill", "Swapped"], rows)}

Voting changes pair regret by {change["difference"]:+.3f} [{low:z.3f}, {high:z.3f}], which is \
{"beyond" if change["better"] else "within"} noise."""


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
            differences = (difference(tested[name]) for name in TITLES if name != "skill")
            rows.append([f"`{suite}`", f"`{agent}`", *differences])
    return markdown(["Suite", "Against", "Pair regret", "Top-3", "Spearman"], rows)


def by_intent(suite: str) -> str:
    """Tabulate, for each intent, how often a constant wins and the skill of the best agents."""

    def row(intent: str) -> list[str]:
        learned, pilot = results(suite, "learned", intent), results(suite, "pilot", intent)
        fixed = fmean(result.best_fixed.pair_regret for result in learned)
        losses = [
            fmean(result.metrics.pair_regret for result in learned),
            fmean(result.metrics.pair_regret for result in pilot),
            fmean(result.remeasure.pair_regret for result in learned),
        ]
        return [
            intent,
            f"{fmean(result.best_fixed.top1_accuracy for result in learned):.0%}",
            f"{fixed:.3f}",
            *(f"{1 - loss / fixed:z.2f}" for loss in losses),
        ]

    header = ["Intent", "A constant wins", "`best-fixed`'s pair regret"]
    header += ["`learned`", "`pilot`", "`remeasure`"]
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


def limits_of_the_scores(suite: str) -> str:
    """List the facts that show what the four scores cannot say."""
    tables, candidates = definition(suite)["tables"], definition(suite)["candidates"]

    def means(names: Sequence[str], figure: str) -> np.ndarray:
        """Return tables x synthesizers of a score or a detail, as an intent counts it."""
        seeds = [[cells(suite)[table, name] for name in names] for table in tables]
        values = [[[(c["scores"] | c["details"])[figure] for c in s] for s in row] for row in seeds]
        return np.mean(values, axis=2).clip(max=1)

    def smote_wins(figure: str) -> int:
        return int(np.sum(means(candidates, figure).argmax(axis=1) == candidates.index("SMOTE")))

    variances = {score: means(candidates, score).var(axis=1).mean() for score in SCORES}
    as_private = means(["Independent"], "privacy") >= means(candidates, "privacy")
    profiles = {}
    for name in definition(suite)["measurements"]:
        path = ROOT / "registry" / "measurements" / f"{name}.profiles.json"
        profiles |= json.loads(path.read_text())["tables"]
    sizes = Counter((profiles[table]["rows"], profiles[table]["columns"]) for table in tables)
    return f"""\
- `balanced` is mostly `privacy`, which holds {variances["privacy"] / sum(variances.values()):.0%} \
of the four scores' variance between candidates.
- `shapes` and `pairs` compare with the training rows, and so reward copying. SMOTE wins `pairs` on
  {smote_wins("pairs")} of the {len(tables)} tables, but on {smote_wins("pairs_held_out")} \
against held-out rows.
- `privacy` rewards learning nothing. Independent, which resamples each column alone, is at least as
  private as every candidate on {as_private.all(axis=1).sum()} tables.
- A profile does not hide a public table from a model that knows it. The numbers of rows and columns
  alone identify {list(sizes.values()).count(1)} of the {len(tables)} tables."""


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


def detectable_differences() -> str:
    """Tabulate the smallest difference in pair regret that each suite and sample can show."""
    samples = (14, 42, 100, None)

    def smallest(suite: str, sample: int | None) -> str:
        cases = se.cases(suite, sample=sample)
        if sample and len(cases) < sample:
            return ""
        sizes = list(Counter(case.family for case in cases).values())
        found = [detectable_difference(sizes, kind) for kind in (STRONG_AGENTS, WEAK_AGENTS)]
        return " / ".join(f"{gap:.3f}" for gap in found) if all(found) else "none"

    suites = ("paper", "standard", "wide", "extended")
    rows = ([f"`{suite}`", *(smallest(suite, sample) for sample in samples)] for suite in suites)
    return markdown(["`--sample`", *(str(sample or "All") for sample in samples)], rows)


HEADLINE = ("heuristic", "best-fixed", "knn", "learned", "synthony", "pilot", "remeasure")
BLOCKS: dict[str, Callable[[], str]] = {
    "headline": lambda: leaderboard("extended", only=HEADLINE),
    "extended-leaderboard": lambda: leaderboard("extended"),
    "pilot-budget": lambda: pilot_budget("extended"),
    "by-intent": lambda: by_intent("extended"),
    "detectable": detectable_differences,
    "standard-leaderboard": lambda: leaderboard(
        "standard", only=("best-fixed", "learned", "pilot")
    ),
    "language-models": lambda: language_models(
        "standard", 84, beside=("heuristic", "random", "learned", "best-fixed")
    ),
    "voting": lambda: voting("standard", 42),
    "tool-use": lambda: tool_use("standard", 7),
    "synthesizers": lambda: synthesizer_means("extended"),
    "limits": lambda: limits_of_the_scores("extended"),
    "paper-leaderboard": lambda: leaderboard("paper", only=(*HEADLINE, "zero-shot", "vanilla")),
    "synthony-against": lambda: synthony_against(
        {"paper": ("heuristic", "zero-shot", "knn"), "extended": ("heuristic", "knn")}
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
