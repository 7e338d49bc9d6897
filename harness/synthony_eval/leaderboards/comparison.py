"""The public `compare` function: two runs, paired on the cases that both finished.

It reports how each metric differs, which cases flipped, and what changed in the settings. The
verdict rests on pair regret alone. Top-3 and Spearman have tests of their own, adjusted together.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import unified_diff
from typing import Any, Literal

from rich.console import Console, ConsoleOptions
from rich.text import Text

from synthony_eval.benchmark.metrics import (
    CASE_METRICS,
    HEADLINE,
    METRICS,
    RELATIVE_METRICS,
    SECONDARY,
    pair_regret,
)
from synthony_eval.benchmark.scorer import Metrics, mean_metrics
from synthony_eval.benchmark.statistics import (
    ALPHA,
    FEWEST_FAMILIES,
    FamilyTotals,
    Interval,
    difference_interval,
    p_values,
)
from synthony_eval.errors import InputError
from synthony_eval.leaderboards import wording
from synthony_eval.leaderboards.boards import RunConditions
from synthony_eval.leaderboards.run_labels import distinct_labels, settings_of
from synthony_eval.leaderboards.usage import usage_of
from synthony_eval.render.text import (
    ListEntry,
    count,
    listing,
    markdown_block,
    markdown_table,
    markdown_text,
    p_value,
    paragraph,
    table,
    verbatim,
)
from synthony_eval.runs.records import CaseResult
from synthony_eval.runs.run_file import Run
from synthony_eval.runs.run_search import RunSource, open_run

Side = Literal["a", "b"]

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_Table = Sequence[Sequence[str]]


def compare(a: RunSource, b: RunSource) -> "Comparison":
    """Test run B against run A on the cases that both finished.

    Args:
        a: The run to beat: a run file, the name of a run in `runs/`, or a `Run`.
        b: The other run.

    Raises:
        InputError: The runs differ in their oracle, their intents' weights or the tables that
            they learned from, or have no finished case in common.
    """
    return Comparison(open_run(a), open_run(b))


@dataclass(frozen=True)
class PairedCase:
    """One case, with each run's mean over its repeats."""

    result: CaseResult
    a: Metrics
    b: Metrics


@dataclass(frozen=True)
class Difference:
    """One metric of both runs, with the interval and the test of B minus A."""

    a: float
    b: float
    estimate: Interval
    """It holds 0 exactly when the test, adjusted where it is, does not separate the runs."""
    p_value: float
    adjusted_p_value: float | None = None
    """Only the headline metrics have one, and so a verdict."""
    better: Side | None = None


class Comparison:
    """Two runs compared, to print with rich or to export. Every difference is B minus A."""

    def __init__(self, a: Run, b: Run) -> None:
        self._runs = a, b
        self._labels = distinct_labels([a, b])
        self._pairs = _pair_up(a, b)
        self._tables = len({pair.result.table for pair in self._pairs})
        self._families = len({pair.result.family for pair in self._pairs})
        self._differences = _differences(self._pairs)
        if not (primary := self._differences[pair_regret.name]):
            raise InputError(f"{a.path} or {b.path} lacks the oracle's scores. Undo the edit.")
        self._primary = primary

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        runs = zip("ab", self._runs, self._labels, strict=True)
        return {
            **{side: {"label": label, **run.as_dict()} for side, run, label in runs},
            "tables": self._tables,
            "families": self._families,
            "cases": len(self._pairs),
            "enough_tables": self._families >= FEWEST_FAMILIES,
            "warnings": list(self._warnings()),
            "better": self._primary.better,
            "metrics": {name: self._metric_dict(name) for name in METRICS},
            "flipped": [
                {
                    "case": pair.result.case,
                    "better": side,
                    "a": pair.a.model_dump(),
                    "b": pair.b.model_dump(),
                }
                for pair, side in _flips(self._pairs)
            ],
            "settings": {key: {"a": a, "b": b} for key, a, b in self._settings()},
            "prompt_diff": self._prompt_diff(),
        }

    def to_markdown(self) -> str:
        """Return the comparison as Markdown, such as for a pull request."""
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
        if not (change := self._differences[name]):
            return None
        headline = {"adjusted_p_value": change.adjusted_p_value, "better": change.better}
        return {
            "a": change.a,
            "b": change.b,
            "difference": change.estimate.value,
            "interval": [change.estimate.low, change.estimate.high],
            "p_value": change.p_value,
            **(headline if name in HEADLINE else {}),
        }

    def _opening(self) -> list[str]:
        cases = count(len(self._pairs), "case")
        tables = wording.extent(self._tables, self._families)
        return [f"A: {self._labels[0]}", f"B: {self._labels[1]}", f"Paired: {cases} on {tables}."]

    def _warnings(self) -> Iterator[str]:
        for side, run in zip("AB", self._runs, strict=True):
            if not (summary := run.summary).complete:
                yield f"{side} is incomplete: {summary.finished} of {summary.cases} are finished."
            if len(self._pairs) < (cases := len(run.header.case_ids)):
                yield f"Only {len(self._pairs)} of {side}'s {cases} cases are compared."
        a, b = (run.header for run in self._runs)
        if a.split != b.split:
            yield f"The splits differ ({a.split}, {b.split}). The baseline is A's best-fixed."
        if a.agent.track != b.agent.track:
            yield f"The tracks differ ({a.agent.track} and {b.agent.track}), so one knew more."

    def _finding(self) -> str:
        if warning := wording.too_few(self._tables, self._families):
            return warning
        change = self._primary
        a, b = pair_regret.format(change.a), pair_regret.format(change.b)
        figures = f"pair regret {a} for A and {b} for B, p {p_value(change.p_value)}"
        if change.better:
            return f"{change.better.upper()} is better beyond noise ({figures})."
        return f"The data do not separate A and B ({figures}). That does not show them equal."

    def _tables_shown(self) -> list[_Table]:
        metrics = [
            (
                METRICS[name].title,
                f"{METRICS[name].format(change.a):>6}",
                f"{METRICS[name].format(change.b):>6}",
                METRICS[name].format(change.estimate.value, sign="+"),
                wording.interval(name, change.estimate),
                p_value(change.adjusted_p_value or change.p_value),
                (change.better or "").upper(),
            )
            for name, change in self._differences.items()
            if change
        ]
        flipped = [
            (
                pair.result.case,
                side.upper(),
                _change("top3_accuracy", pair),
                _change("pair_regret", pair),
            )
            for pair, side in _flips(self._pairs)
        ]
        tables: list[_Table] = [
            [("Metric", "     A", "     B", "B - A", "95% interval", "p", "Better"), *metrics],
            [("Flipped case", "Better", "Top-3", "Pair regret"), *flipped],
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
        """Return the diff of the two prompts, or `None` unless both runs have one."""
        a, b = (run.header.prompt for run in self._runs)
        if not (a and b):
            return None
        lines = a.text.split("\n"), b.text.split("\n")
        return "\n".join(unified_diff(*lines, f"A: {a.name}", f"B: {b.name}", n=2, lineterm=""))


def _pair_up(a: Run, b: Run) -> list[PairedCase]:
    """Pair the cases that both runs finished, unless the runs are not comparable."""
    ours, theirs = RunConditions.of(a.header), RunConditions.of(b.header)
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
        PairedCase(results[0], _mean(results), _mean(second[case]))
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


def _differences(pairs: Sequence[PairedCase]) -> dict[str, Difference | None]:
    """Return each metric's difference, or `None` for one that is undefined."""
    families = [pair.result.family for pair in pairs]

    def totals(cases: Sequence[Metrics | None], name: str) -> FamilyTotals | None:
        values = [getattr(case or Metrics(), name) for case in cases]
        return None if None in values else FamilyTotals.of(families, values)

    changes: dict[str, Difference | None] = dict.fromkeys(METRICS)
    gaps = {}
    for name, metric in CASE_METRICS.items():
        a, b = totals([pair.a for pair in pairs], name), totals([pair.b for pair in pairs], name)
        if a and b:
            gaps[name] = b - a
            interval, (p,) = difference_interval(b - a, metric.scale), p_values([gaps[name].sums])
            changes[name] = Difference(float(a.estimate), float(b.estimate), interval, p)
    for name, share in RELATIVE_METRICS.items():
        loss = changes[share.loss.name]
        fixed = totals([pair.result.best_fixed for pair in pairs], share.loss.name)
        if loss and fixed and (unit := float(fixed.estimate)):
            # It is the difference in the loss in other units, and so has the same p-value.
            lost = difference_interval(gaps[share.loss.name], share.loss.scale, fixed.sums)
            gained = Interval.between(0 - lost.value, *(0 - bound for bound in lost.bounds[::-1]))
            changes[name] = Difference(1 - loss.a / unit, 1 - loss.b / unit, gained, loss.p_value)
    adjusted = dict(zip(SECONDARY, p_values([gaps[name].sums for name in SECONDARY]), strict=True))
    for name in HEADLINE:
        if change := changes[name]:
            changes[name] = _with_verdict(name, change, adjusted.get(name, change.p_value))
    return changes


def _with_verdict(name: str, change: Difference, adjusted_p_value: float) -> Difference:
    ahead: Side = "b" if METRICS[name].is_gain(change.estimate.value) else "a"
    return replace(
        change,
        estimate=change.estimate.agreeing_with(adjusted_p_value),
        adjusted_p_value=adjusted_p_value,
        better=ahead if adjusted_p_value <= ALPHA else None,
    )


def _change(name: str, pair: PairedCase) -> str:
    return " -> ".join(METRICS[name].format(getattr(side, name)) for side in (pair.a, pair.b))


def _flips(pairs: Sequence[PairedCase]) -> list[tuple[PairedCase, Side]]:
    """Return the cases whose Top-3 changed, each with the run that did better on it."""
    return [
        (pair, "b" if pair.b.value("top3_accuracy") > pair.a.value("top3_accuracy") else "a")
        for pair in pairs
        if pair.a.top3_accuracy != pair.b.top3_accuracy
    ]
