"""`compare`: two runs on the same cases, and what differs between them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import unified_diff
from typing import Any, Literal

import numpy as np
from rich.console import Console, ConsoleOptions
from rich.text import Text

from synthony_eval.benchmark.scorer import Metrics, closed_gap, mean_metrics
from synthony_eval.benchmark.statistics import (
    ALPHA,
    FEWEST_TABLES,
    SHARE,
    Interval,
    Values,
    difference_interval,
    mean_interval,
    p_values,
    quotient_interval,
)
from synthony_eval.errors import InputError
from synthony_eval.leaderboards import wording
from synthony_eval.leaderboards.boards import Ground
from synthony_eval.leaderboards.exports import markdown_table
from synthony_eval.leaderboards.metric_intervals import by_table
from synthony_eval.leaderboards.metric_labels import HEADLINE, METRICS
from synthony_eval.leaderboards.run_labels import RunSource, distinct_labels, open_run, settings_of
from synthony_eval.leaderboards.usage import usage_of
from synthony_eval.render.text import (
    ListEntry,
    listing,
    markdown_block,
    markdown_text,
    paragraph,
    table,
    verbatim,
)
from synthony_eval.runs.records import CaseResult
from synthony_eval.runs.run_file import Run

# MERGED Two runs on the cases that both finished: how each metric differs, and which cases
# MERGED flipped.

Side = Literal["a", "b"]


@dataclass(frozen=True)
class Pair:
    """One case, with each run's mean over its repeats."""

    result: CaseResult
    a: Metrics
    b: Metrics


@dataclass(frozen=True)
class Difference:
    """One metric: B less A."""

    a: float
    b: float
    estimate: Interval
    p_value: float


def pair_up(a: Run, b: Run) -> list[Pair]:
    ours, theirs = Ground.of(a.header), Ground.of(b.header)
    if ours.oracle != theirs.oracle:
        raise InputError(
            f"{a.path} and {b.path} were scored against different oracles ({ours.oracle[:8]} and "
            f"{theirs.oracle[:8]}). Run both on one suite, with the same measurements."
        )
    if reweighted := ours.reweighted(theirs):
        raise InputError(
            f"{a.path} and {b.path} weight the intent {reweighted[0]} differently, so their cases "
            "only share a name. Run both with the same intents."
        )
    first, second = _finished(a), _finished(b)
    pairs = [
        Pair(results[0], _mean(results), _mean(second[case]))
        for case, results in first.items()
        if case in second
    ]
    if not pairs:
        raise InputError(
            f"{a.path} and {b.path} have no finished case in common. Run both with the same "
            "--split and --intent, and resume any that stopped."
        )
    learners = all(run.header.agent.track in ("oracle-informed", "pilot") for run in (a, b))
    if learners and ours.split != theirs.split:
        raise InputError(
            f"{a.path} and {b.path} learned from different tables (the splits {ours.split} and "
            f"{theirs.split}). Run both with the same --split."
        )
    return pairs


def _finished(run: Run) -> dict[str, list[CaseResult]]:
    cases = defaultdict(list)
    for result in run.results:
        if result.metrics:
            cases[result.case].append(result)
    return cases


def _mean(results: Sequence[CaseResult]) -> Metrics:
    return mean_metrics([result.metrics for result in results if result.metrics])


def differences(pairs: Sequence[Pair]) -> dict[str, Difference | None]:
    a, b = mean_metrics([pair.a for pair in pairs]), mean_metrics([pair.b for pair in pairs])
    found: dict[str, Difference | None] = dict.fromkeys(METRICS)
    for name, metric in METRICS.items():
        if metric.scale and None not in (getattr(a, name), getattr(b, name)):
            gaps = _gaps(pairs, name)
            estimate, (p,) = difference_interval(gaps, metric.scale), p_values(gaps[None])
            found[name] = Difference(getattr(a, name), getattr(b, name), _heed(estimate, p), p)
    if regret := found["regret"]:
        found["closed_gap"] = _closed_gap(pairs, regret)
    return found


def headline_p_values(pairs: Sequence[Pair]) -> dict[str, float]:
    """Adjusted for there being two chances to find a difference."""
    gaps = np.array([_gaps(pairs, name) for name in HEADLINE])
    return dict(zip(HEADLINE, p_values(gaps), strict=True))


def _gaps(pairs: Sequence[Pair], name: str) -> Values:
    return by_table(
        [pair.result.table for pair in pairs],
        [getattr(pair.b, name) - getattr(pair.a, name) for pair in pairs],
    )


def _heed(estimate: Interval, p: float) -> Interval:
    """The test is exact and the interval is not, so only the test may rule out 0."""
    low, high = estimate.bounds
    return estimate if p <= ALPHA else Interval(estimate.value, min(low, 0.0), max(high, 0.0))


def _closed_gap(pairs: Sequence[Pair], regret: Difference) -> Difference | None:
    """The difference in regret, in units of `best-fixed`'s, and so with the same p-value."""
    fixed = [one.regret for p in pairs if (one := p.result.best_fixed) and one.regret is not None]
    if len(fixed) < len(pairs):
        return None
    unit = mean_interval(by_table([pair.result.table for pair in pairs], fixed), SHARE)
    a, b = closed_gap(regret.a, unit.value), closed_gap(regret.b, unit.value)
    if a is None or b is None:
        return None
    lost = quotient_interval(regret.estimate, unit)
    low, high = (None if bound is None else -bound for bound in (lost.high, lost.low))
    return Difference(a, b, Interval(b - a, low, high), regret.p_value)


def flips(pairs: Sequence[Pair]) -> list[tuple[Pair, Side]]:
    """The cases whose Top-3 changed, each with the run that did better on it."""
    return [
        (pair, "b" if pair.b.top3_accuracy > pair.a.top3_accuracy else "a")
        for pair in pairs
        if pair.a.top3_accuracy != pair.b.top3_accuracy
    ]


_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_Table = Sequence[Sequence[str]]


class Comparison:
    """Print it with rich, or export it. Every difference is B less A."""

    def __init__(self, a: Run, b: Run) -> None:
        self._runs = a, b
        self._labels = distinct_labels([a, b])
        self._pairs = pair_up(a, b)
        self._tables = len({pair.result.table for pair in self._pairs})
        self._differences = differences(self._pairs)
        self._adjusted = headline_p_values(self._pairs)

    def as_dict(self) -> dict[str, Any]:
        """As `--json` shows it."""
        runs = zip("ab", self._runs, self._labels, strict=True)
        return {
            **{side: {"label": label, **run.as_dict()} for side, run, label in runs},
            "tables": self._tables,
            "cases": len(self._pairs),
            "enough_tables": self._tables >= FEWEST_TABLES,
            "warnings": list(self._warnings()),
            "metrics": {name: self._metric_dict(name) for name in METRICS},
            "flipped": [
                {
                    "case": pair.result.case,
                    "better": side,
                    "a": pair.a.model_dump(),
                    "b": pair.b.model_dump(),
                }
                for pair, side in flips(self._pairs)
            ],
            "settings": {key: {"a": a, "b": b} for key, a, b in self._settings()},
            "prompt_diff": self._prompt_diff(),
        }

    def to_markdown(self) -> str:
        blocks = [markdown_text(line) for line in (*self._opening(), *self._warnings())]
        blocks.append(f"**{markdown_text(self._finding())}**")
        settings = [(key, a or "-", b or "-") for key, a, b in self._settings()]
        more = [[("Setting", "A", "B"), *settings]] if settings else []
        for rows in (*self._tables_shown(), *more):
            heads, *body = ([markdown_text(cell.strip()) for cell in row] for row in rows)
            blocks.append(markdown_table(heads, body))
        if diff := self._prompt_diff():
            blocks.append(markdown_block(diff, "diff"))
        return "\n\n".join(blocks) + "\n"

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        width = options.max_width
        yield from (paragraph(line, width) for line in self._opening())
        yield from (paragraph(line, width, "yellow") for line in self._warnings())
        yield Text()
        yield paragraph(self._finding(), width, "bold")
        for (title, *heads), *body in self._tables_shown():
            yield Text()
            entries = [
                ListEntry(title, heads, "bold"),
                *(ListEntry(row[0], row[1:]) for row in body),
            ]
            yield from table(entries, width)
        if changed := {key: f"{a or 'none'} -> {b or 'none'}" for key, a, b in self._settings()}:
            yield Text()
            yield Text("Settings, from A to B", "bold")
            yield from listing(changed, width)
        if diff := self._prompt_diff():
            yield Text()
            yield from (verbatim(line, _DIFF_STYLES.get(line[:1], "")) for line in diff.split("\n"))

    def _metric_dict(self, name: str) -> dict[str, Any] | None:
        if not (one := self._differences[name]):
            return None
        headline = {"adjusted_p_value": self._adjusted.get(name), "better": self._better(name)}
        return {
            "a": one.a,
            "b": one.b,
            "difference": one.estimate.value,
            "interval": [one.estimate.low, one.estimate.high],
            "p_value": one.p_value,
            **(headline if name in HEADLINE else {}),
        }

    def _better(self, name: str) -> Side | None:
        one = self._differences[name]
        if not one or self._adjusted.get(name, 1.0) > ALPHA:
            return None
        return "b" if one.b > one.a else "a"

    def _opening(self) -> list[str]:
        cases = wording.count(len(self._pairs), "case")
        tables = wording.count(self._tables, "table")
        return [f"A: {self._labels[0]}", f"B: {self._labels[1]}", f"Paired: {cases} on {tables}."]

    def _warnings(self) -> Iterator[str]:
        for side, run in zip("AB", self._runs, strict=True):
            if not (summary := run.summary).complete:
                yield f"{side} is incomplete: {summary.finished} of {summary.cases} are finished."
            if len(self._pairs) < (cases := len(run.header.case_ids)):
                yield f"Only {len(self._pairs)} of {side}'s {cases} cases are compared."
        a, b = (run.header for run in self._runs)
        if a.split != b.split:
            yield f"The splits differ ({a.split}, {b.split}). Closed gap uses A's best-fixed."
        if a.agent.track != b.agent.track:
            yield f"The tracks differ ({a.agent.track} and {b.agent.track}), so one knew more."

    def _finding(self) -> str:
        found = [
            f"{side.upper()} is better on {METRICS[name].title} "
            f"(adjusted p {wording.p_value(self._adjusted[name])})."
            for name in HEADLINE
            if (side := self._better(name))
        ]
        unclear = (
            "The data do not separate A and B on Top-3 or Spearman (smallest adjusted p "
            f"{wording.p_value(min(self._adjusted.values()))}). That does not show them equal."
        )
        return wording.too_few(self._tables) or " ".join(found) or unclear

    def _tables_shown(self) -> list[_Table]:
        metrics = [
            (
                METRICS[name].title,
                f"{wording.number(one.a):>6}",
                f"{wording.number(one.b):>6}",
                wording.number(one.estimate.value, sign="+"),
                wording.interval(one.estimate),
                wording.p_value(one.p_value),
            )
            for name, one in self._differences.items()
            if one
        ]
        flipped = [
            (
                pair.result.case,
                side.upper(),
                f"{wording.number(pair.a.top3_accuracy)} -> {wording.number(pair.b.top3_accuracy)}",
                f"{wording.number(pair.a.spearman):>5} -> {wording.number(pair.b.spearman):>5}",
            )
            for pair, side in flips(self._pairs)
        ]
        tables: list[_Table] = [
            [("Metric", "     A", "     B", "B - A", "95% interval", "p"), *metrics],
            [("Flipped case", "Better", "Top-3", "Spearman"), *flipped],
            [("Whole run", "A", "B"), *self._usage()],
        ]
        return [rows for rows in tables if len(rows) > 1]

    def _usage(self) -> Iterator[tuple[str, str, str]]:
        a, b = map(usage_of, self._runs)
        if a.calls or b.calls:
            ours, theirs = wording.usage(a), wording.usage(b)
            yield from ((key, ours[key], theirs[key]) for key in ours)
        if a.trials or b.trials:
            yield "Trials", wording.trials(a), wording.trials(b)

    def _settings(self) -> list[tuple[str, str | None, str | None]]:
        a, b = (settings_of(run.header) for run in self._runs)
        keys = [key for key in a | b if a.get(key) != b.get(key)]
        if "strategy" in keys:
            # One strategy's settings mean nothing to another.
            keys = [k for k in keys if "." not in k or k == "model.name" or (k in a and k in b)]
        return [(key, a.get(key), b.get(key)) for key in keys]

    def _prompt_diff(self) -> str | None:
        """Empty where the prompts are the same, and `None` unless both runs have one."""
        a, b = (run.header.prompt for run in self._runs)
        if not (a and b):
            return None
        lines = a.text.split("\n"), b.text.split("\n")
        return "\n".join(unified_diff(*lines, f"A: {a.name}", f"B: {b.name}", n=2, lineterm=""))


def compare(a: RunSource, b: RunSource) -> Comparison:
    """Compare two run files, or `Run`s, on the cases that both finished."""
    return Comparison(open_run(a), open_run(b))
