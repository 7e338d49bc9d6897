"""The public `compare` function: two runs, paired on the cases that both finished.

It reports how each metric differs and why, which cases flipped, and what changed in the settings.
The verdict rests on pair regret alone. Top-3 and Spearman have their own tests, adjusted together.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import unified_diff
from functools import cached_property
from typing import Any, get_args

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
from synthony_eval.benchmark.scorer import Metrics
from synthony_eval.benchmark.statistics import (
    ALPHA,
    FEWEST_FAMILIES,
    FamilyTotals,
    Interval,
    difference_interval,
    p_values,
)
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.leaderboards import wording
from synthony_eval.leaderboards.boards import RunConditions
from synthony_eval.leaderboards.losses import SIDES, Change, PairedCase, Side, group_changes
from synthony_eval.leaderboards.run_labels import distinct_labels, settings_of
from synthony_eval.leaderboards.run_metrics import By, usage_of
from synthony_eval.leaderboards.wording import TRAIN_SPLIT, caveats
from synthony_eval.reports.text import (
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

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_PAIRS_SHOWN = 5
_FLIPS_ON_A_TERMINAL = 10
_Table = Sequence[Sequence[str]]


def compare(a: RunSource, b: RunSource, *, by: By | None = None) -> "Comparison":
    """Test run B against run A on the cases that both finished.

    Args:
        a: The run to beat: a run file, the name of a run in `runs/`, or a `Run`.
        b: The other run.
        by: Adds a breakdown by `"intent"` or `"stress"` to the terminal and Markdown.

    Raises:
        InputError: The runs differ in their oracle, their intents' weights or the tables that
            they learned from, or have no finished case in common.
    """
    if by not in (None, *get_args(By)):
        raise unknown_name("breakdown", str(by), get_args(By))
    return Comparison(open_run(a), open_run(b), by)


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

    def __init__(self, a: Run, b: Run, by: By | None = None) -> None:
        self._runs, self._by = (a, b), by
        self._labels = distinct_labels([a, b])
        self._pairs = _pair_up(a, b)
        self._tables = len({pair.result.table for pair in self._pairs})
        self._families = len({pair.result.family for pair in self._pairs})
        self._differences = _differences(self._pairs)
        if not (primary := self._differences[pair_regret.name]):
            raise InputError(f"{a.path} or {b.path} lacks the oracle's scores. Undo the edit.")
        self._primary, self._change = primary, Change(self._pairs)

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        runs = zip("ab", self._runs, self._labels, strict=True)
        return {
            **{side: {"label": label, **run.as_dict()} for side, run, label in runs},
            "tables": self._tables,
            "families": self._families,
            "cases": len(self._pairs),
            "enough_tables": self._families >= FEWEST_FAMILIES,
            "warnings": self._warnings,
            "better": self._primary.better,
            "metrics": {name: self._metric_dict(name) for name in METRICS},
            "reasons": self._reasons(),
            **self._change.as_dict(),
            **{
                f"by_{by}": {
                    name: group.as_dict() for name, group in group_changes(self._pairs, by).items()
                }
                for by in get_args(By)
            },
            "flipped": [
                {
                    "case": pair.result.case,
                    "better": pair.flipped_to,
                    "a": pair.a.model_dump(),
                    "b": pair.b.model_dump(),
                    "first_picks": {
                        "a": pair.first_picks("a"),
                        "b": pair.first_picks("b"),
                        "oracle": pair.first_picks("oracle"),
                    },
                    "invalid": {side: pair.invalid(side) for side in SIDES},
                }
                for pair in self._pairs
                if pair.flipped_to
            ],
            "settings": {key: {"a": a, "b": b} for key, a, b in self._settings()},
            "prompt_diff": self._prompt_diff(),
        }

    def failures(self) -> list[str]:
        """Return why `--fail-if-worse` fails: B is worse beyond noise, or a run is unfinished."""
        failures = [
            f"{side} is incomplete"
            for side, run in zip("AB", self._runs, strict=True)
            if not run.summary.complete
        ]
        return [*failures, "B is worse beyond noise"] if self._primary.better == "a" else failures

    def to_markdown(self) -> str:
        """Return the comparison as Markdown, such as for a pull request."""
        blocks = [markdown_text(line) for line in (*self._opening(), *self._warnings)]
        blocks.append(f"**{markdown_text(self._finding())}**")
        if reasons := self._reasons():
            blocks.append("\n".join(f"- {markdown_text(reason)}" for reason in reasons))
        flips = [
            (_flip_heading(pair), *_first_picks(pair).values()) for pair in _flips(self._pairs)
        ]
        settings = [(key, a or "-", b or "-") for key, a, b in self._settings()]
        more = (
            [("Flipped case", "A's first picks", "B's", "The oracle's"), *flips],
            [("Setting", "A", "B"), *settings],
        )
        for rows in (*self._tables_shown(), *(rows for rows in more if rows[1:])):
            heads, *body = ([markdown_text(cell.strip()) for cell in row] for row in rows)
            blocks.append(markdown_table(heads, body))
        if diff := self._prompt_diff():
            blocks.append(markdown_block(diff, "diff"))
        return "\n\n".join(blocks) + "\n"

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        width = options.max_width
        yield from (paragraph(line, width) for line in self._opening())
        yield from (paragraph(line, width, "yellow") for line in self._warnings)
        yield Text()
        yield paragraph(self._finding(), width, "bold")
        yield from (paragraph(reason, width, lead="- ") for reason in self._reasons())
        for (title, *heads), *body in self._tables_shown():
            yield Text()
            entries = [
                ListEntry(title, heads, "bold"),
                *(ListEntry(row[0], row[1:]) for row in body),
            ]
            yield from table(entries, width)
        yield from self._flip_lines(width)
        if changed := {key: f"{a or 'none'} -> {b or 'none'}" for key, a, b in self._settings()}:
            yield Text()
            yield Text("Settings, from A to B", "bold")
            yield from listing(changed, width)
        if diff := self._prompt_diff():
            yield Text()
            yield from (verbatim(line, _DIFF_STYLES.get(line[:1], "")) for line in diff.split("\n"))

    def _flip_lines(self, width: int) -> Iterator[Text]:
        if not (flips := _flips(self._pairs)):
            return
        yield Text()
        yield paragraph("Cases whose Top-3 flipped, with the first picks", width, "bold")
        for pair in flips[:_FLIPS_ON_A_TERMINAL]:
            yield paragraph(_flip_heading(pair), width)
            yield from listing({f"  {k}": picks for k, picks in _first_picks(pair).items()}, width)
        if rest := flips[_FLIPS_ON_A_TERMINAL:]:
            yield paragraph(f"--markdown and --json also hold the other {len(rest)}.", width)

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

    @cached_property
    def _warnings(self) -> list[str]:
        return list(self._find_warnings())

    def _find_warnings(self) -> Iterator[str]:
        for side, run in zip("AB", self._runs, strict=True):
            yield from caveats(run, side)
            if len(self._pairs) < (cases := len(run.header.case_ids)):
                yield f"Only {len(self._pairs)} of {side}'s {cases} cases are compared."
        a, b = (run.header for run in self._runs)
        if a.split != b.split:
            yield f"The splits differ ({a.split}, {b.split}). The baseline is A's best-fixed."
        if a.agent.track != b.agent.track:
            yield f"The tracks differ ({a.agent.track} and {b.agent.track}), so one knew more."

    def _finding(self) -> str:
        if warning := wording.too_few(self._tables, self._families):
            return f"{warning} {self._how_to_get_more()}"
        change = self._primary
        a, b = pair_regret.format(change.a), pair_regret.format(change.b)
        figures = f"pair regret {a} for A and {b} for B, p {p_value(change.p_value)}"
        if change.better:
            return f"{change.better.upper()} is better beyond noise ({figures})."
        return (
            f"The data do not separate A and B ({figures}). That does not show them equal. "
            f"{self._how_to_get_more()}"
        ).rstrip()

    def _how_to_get_more(self) -> str:
        """Return a way to more evidence that leads no one from training tables to test tables."""
        header = self._runs[1].header
        if self._families < FEWEST_FAMILIES and header.oracle.suite.name != "standard":
            has_prompt = any(run.header.prompt for run in self._runs)
            is_tuning = has_prompt or header.split == "train"
            return f"For more, use {TRAIN_SPLIT if is_tuning else '--suite standard'}."
        if header.is_subset:
            return "More cases of the same split, as with a larger --sample, would tell more."
        return ""

    def _reasons(self) -> list[str]:
        """Return the causes of the change, and the intent on which it is largest."""
        reasons = self._change.reasons()
        intents = group_changes(self._pairs, "intent")
        name, group = max(intents.items(), key=lambda item: abs(item[1].estimate.value))
        if len(intents) > 1 and group.a != group.b:
            a, b = pair_regret.format(group.a), pair_regret.format(group.b)
            reasons.append(f"Of the intents, {name} changed most: from {a} to {b}.")
        return reasons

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
        pairs = [
            (f"{above} above {below}", pair_regret.format(cost, sign="+"))
            for (above, below), cost in self._change.losses.costliest_pairs[:_PAIRS_SHOWN]
        ]
        tables: list[_Table] = [
            [("Metric", "     A", "     B", "B - A", "95% interval", "p", "Better"), *metrics],
            list(self._groups()),
            [("Wrong pair", "Pair regret, B - A"), *pairs],
            [("Whole run", "A", "B"), *self._usage()],
        ]
        return [rows for rows in tables if len(rows) > 1]

    def _groups(self) -> Iterator[Sequence[str]]:
        if not self._by:
            return
        yield f"By {self._by}", "A", "B", "95% interval of B - A", "Better", "Moved most"
        for name, group in group_changes(self._pairs, self._by).items():
            moved = (f"{item.synthesizer} {item.places:+.1f}" for item in group.moved)
            yield (
                name,
                *map(pair_regret.format, (group.a, group.b)),
                wording.interval(pair_regret.name, group.estimate),
                (group.better or "").upper(),
                next(moved, ""),
            )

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
        PairedCase({"a": results, "b": second[case]})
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


def _flips(pairs: Sequence[PairedCase]) -> list[PairedCase]:
    """Return the cases whose Top-3 changed, the largest change in pair regret first."""
    return sorted((pair for pair in pairs if pair.flipped_to), key=lambda pair: -abs(pair.change))


def _flip_heading(pair: PairedCase) -> str:
    top3, regret = (
        " -> ".join(METRICS[name].format(side.value(name)) for side in (pair.a, pair.b))
        for name in ("top3_accuracy", pair_regret.name)
    )
    return f"{pair.result.case}: Top-3 {top3}, pair regret {regret}"


def _first_picks(pair: PairedCase) -> dict[str, str]:
    def of_run(side: Side) -> str:
        repeats, invalid = pair.repeats[side], pair.invalid(side)
        if not (picks := pair.first_picks(side)):
            return f"invalid: {repeats[0].error}"
        return ", ".join(picks) + (f" ({invalid} of {len(repeats)} invalid)" if invalid else "")

    oracle = ", ".join(pair.first_picks("oracle") or ())
    return {"A": of_run("a"), "B": of_run("b"), "Oracle": oracle}
