"""The public `compare` function: two runs, paired on the cases that both finished.

It reports how each metric differs and why, which cases flipped, and what changed in the settings.
The verdict rests on pair regret alone. Top-3 and Spearman have their own tests, adjusted together.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from difflib import unified_diff
from functools import cached_property
from statistics import fmean
from typing import Any, get_args

from synthony_eval.benchmark.metrics import (
    CASE_METRICS,
    HEADLINE,
    METRICS,
    RELATIVE_METRICS,
    SECONDARY,
    pair_regret,
)
from synthony_eval.benchmark.statistics import (
    ALPHA,
    FEWEST_FAMILIES,
    FamilyTotals,
    Interval,
    difference_interval,
    p_values,
)
from synthony_eval.errors import InputError
from synthony_eval.leaderboards.answers import By, check_breakdown
from synthony_eval.leaderboards.boards import RunConditions
from synthony_eval.leaderboards.caveats import TRAIN_SPLIT, caveats, changed_models
from synthony_eval.leaderboards.figures import bound, cost_and_latency, extent, interval, too_few
from synthony_eval.leaderboards.losses import (
    SIDES,
    Change,
    GroupChange,
    PairedCase,
    Side,
    group_changes,
    metric_test,
)
from synthony_eval.leaderboards.run_labels import display_name, distinct_labels, settings_of
from synthony_eval.leaderboards.usage import RunUsage, served_models, usage_facts, usage_of
from synthony_eval.reports.parts import (
    Bullets,
    Facts,
    Note,
    Only,
    Part,
    Report,
    Section,
    Sentence,
    Table,
    Verbatim,
    figure_columns,
)
from synthony_eval.reports.reportable import Reportable
from synthony_eval.reports.text import count, p_value
from synthony_eval.runs.records import CaseResult
from synthony_eval.runs.run_file import Run
from synthony_eval.runs.run_search import RunSource, open_run

_PAIRS_SHOWN = 5
_FLIPS_ON_A_TERMINAL = 10
_MOST_CASES_WORTH_ASKING = 10_000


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
    check_breakdown(by)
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


class Comparison(Reportable):
    """Two runs compared, to print or to export. Every difference is B minus A."""

    def __init__(self, a: Run, b: Run, by: By | None = None) -> None:
        self._runs, self._by = (a, b), by
        self._labels = distinct_labels([a, b])
        self._pairs = _pair_up(a, b)
        self._tables = len({pair.result.table for pair in self._pairs})
        self._families = len({pair.result.family for pair in self._pairs})
        self._differences = _differences(self._pairs)
        self._test, self._change = metric_test(self._pairs, pair_regret), Change(self._pairs)
        primary = self._differences[pair_regret.name]
        assert primary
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
            "warnings": self._warnings,
            "better": self._primary.better,
            "largest_loss": self._largest_losses(),
            "cases_to_settle": self._cases_to_settle(),
            "usage": {side: asdict(used) for side, used in zip("ab", self._usage, strict=True)},
            "metrics": {name: self._metric_dict(name) for name in METRICS},
            "reasons": self._reasons(),
            **self._change.as_dict(),
            **{
                f"by_{by}": {name: group.as_dict() for name, group in self._groups(by).items()}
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

    def report(self) -> Report:
        runs = zip("AB", self._labels, self._runs, strict=True)
        cases = f"{count(len(self._pairs), 'case')} on {extent(self._tables, self._families)}"
        opening = [f"{side}: {display_name(label, run.header)}" for side, label, run in runs]
        changed = {key: f"{a or 'none'} -> {b or 'none'}" for key, a, b in self._settings()}
        finding = [Sentence(self._finding(), "strong"), *map(Sentence, self._what_is_open())]
        diff = self._prompt_diff()
        parts = [
            *map(Sentence, (*opening, f"Paired: {cases}.")),
            *(Sentence(warning, "caution") for warning in self._warnings),
            Section("", [*finding, Sentence(self._costs()), Bullets(self._reasons())]),
            *self._tables_shown(),
            self._flips(),
            Section("Settings, from A to B", [Facts(changed)]),
            Section("", [Verbatim(diff, language="diff")]) if diff else None,
        ]
        return Report(parts, title="Is B better than A?", name="comparison")

    def _flips(self) -> Section:
        """Return the cases whose Top-3 changed, the largest change in pair regret first."""
        flips = sorted((p for p in self._pairs if p.flipped_to), key=lambda p: -abs(p.change))
        rows = [(_flip_heading(pair), _first_picks(pair)) for pair in flips]
        listed: list[Part] = []
        for heading, picks in rows[:_FLIPS_ON_A_TERMINAL]:
            listed += [Sentence(heading), Facts({f"  {who}": text for who, text in picks.items()})]
        if rest := rows[_FLIPS_ON_A_TERMINAL:]:
            listed.append(Note(f"--markdown and --json also hold the other {len(rest)}."))
        table = Table(["Case", "A", "B", "Oracle"], [[case, *own.values()] for case, own in rows])
        parts = [Only(["terminal"], listed), Only(["markdown", "html"], [table])]
        return Section("Cases whose Top-3 flipped, with the first picks", parts)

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

    @cached_property
    def _usage(self) -> list[RunUsage]:
        return [usage_of(run) for run in self._runs]

    def _groups(self, by: By) -> Mapping[str, GroupChange]:
        return self._intents if by == "intent" else group_changes(self._pairs, by)

    @cached_property
    def _intents(self) -> Mapping[str, GroupChange]:
        return group_changes(self._pairs, "intent")

    @cached_property
    def _warnings(self) -> list[str]:
        return list(self._find_warnings())

    def _find_warnings(self) -> Iterator[str]:
        for side, run in zip("AB", self._runs, strict=True):
            yield from caveats(run, side)
            if len(self._pairs) < (cases := len(run.header.case_ids)):
                yield f"Only {len(self._pairs)} of {side}'s {cases} cases are compared."
        yield from changed_models(self._runs)
        a, b = (run.header for run in self._runs)
        if a.split != b.split:
            yield f"The splits differ ({a.split}, {b.split}). The baseline is A's best-fixed."
        if a.agent.track != b.agent.track:
            yield f"The tracks differ ({a.agent.track} and {b.agent.track}), so one knew more."

    def _finding(self) -> str:
        if warning := too_few(self._tables, self._families):
            return f"{warning} {self._how_to_get_more()}"
        change = self._primary
        a, b = pair_regret.format(change.a), pair_regret.format(change.b)
        figures = f"pair regret {a} for A and {b} for B, p {p_value(change.p_value)}"
        if change.better:
            return f"{change.better.upper()} is better beyond noise ({figures})."
        return f"The data do not separate A and B ({figures}). That does not show them equal."

    def _largest_losses(self) -> dict[Side, float] | None:
        """Return the most pair regret that the interval lets each run give up to the other."""
        low, high = self._primary.estimate.bounds
        is_bounded = self._families >= FEWEST_FAMILIES
        return {"a": max(0.0, -low), "b": max(0.0, high)} if is_bounded else None

    def _cases_to_settle(self) -> int | None:
        """Return about how many more cases would separate the runs, if the difference is real."""
        needed = None if self._primary.better else self._test.cases_needed
        return needed and int(float(f"{needed - len(self._pairs):.2g}"))

    def _what_is_open(self) -> Iterator[str]:
        """Yield what choosing either run could lose, and what would settle it."""
        if self._primary.better or not (losses := self._largest_losses()):
            return
        a, b = (bound(pair_regret, losses[side]) for side in SIDES)
        yield f"Choosing B gives up at most {b} of pair regret, and choosing A at most {a}."
        if (more := self._cases_to_settle()) is None or more > _MOST_CASES_WORTH_ASKING:
            yield f"They are too close for {_MOST_CASES_WORTH_ASKING:,} more cases to settle it."
        else:
            settle = f"About {count(more, 'more case')} would settle it, if the difference is real."
            yield f"{settle} {self._how_to_get_more()}".rstrip()

    def _costs(self) -> str:
        if not all(used.calls for used in self._usage):
            return ""
        a, b = (cost_and_latency(used.cost_per_case, used.median_seconds) for used in self._usage)
        return f"A takes {a}, and B takes {b}."

    def _how_to_get_more(self) -> str:
        """Return a way to more evidence that leads no one from training tables to test tables."""
        header = self._runs[1].header
        if not all(run.summary.complete for run in self._runs):
            return "`synthony-eval resume` asks the cases that are left."
        if self._families < FEWEST_FAMILIES and header.oracle.suite.name != "standard":
            has_prompt = any(run.header.prompt for run in self._runs)
            is_tuning = has_prompt or header.split == "train"
            return f"For more, use {TRAIN_SPLIT if is_tuning else '--suite standard'}."
        if header.is_subset:
            return "A larger --sample gives more cases of the same split."
        return ""

    def _reasons(self) -> list[str]:
        """Return the causes of the change, and the intent on which it is largest."""
        reasons = self._change.reasons()
        intents = self._intents
        name, group = max(intents.items(), key=lambda item: abs(item[1].estimate.value))
        if len(intents) > 1 and group.a != group.b:
            a, b = pair_regret.format(group.a), pair_regret.format(group.b)
            reasons.append(f"Of the intents, {name} changed most: from {a} to {b}.")
        return reasons

    def _tables_shown(self) -> Iterator[Table]:
        metrics = [
            (
                metric.title,
                *map(metric.format, (change.a, change.b)),
                metric.format(change.estimate.value, sign="+"),
                interval(metric, change.estimate),
                p_value(change.adjusted_p_value or change.p_value),
                (change.better or "").upper(),
            )
            for name, metric in METRICS.items()
            if (change := self._differences[name])
        ]
        yield Table(
            ["Metric", *figure_columns("A", "B", "B - A"), "95% interval", "p", "Better"], metrics
        )
        groups = [
            (
                name,
                *map(pair_regret.format, (group.a, group.b)),
                interval(pair_regret, group.estimate),
                (group.better or "").upper(),
                next((f"{item.synthesizer} {item.places:+.1f}" for item in group.moved), ""),
            )
            for name, group in (self._groups(self._by) if self._by else {}).items()
        ]
        titles = "95% interval of B - A", "Better", "Moved most"
        yield Table([f"By {self._by}", *figure_columns("A", "B"), *titles], groups)
        pairs = [
            (f"{above} above {below}", pair_regret.format(cost, sign="+"))
            for (above, below), cost in self._change.losses.costliest_pairs[:_PAIRS_SHOWN]
        ]
        yield Table(["Wrong pair", *figure_columns("Pair regret, B - A")], pairs)
        a, b = map(usage_facts, self._usage)
        yield Table(["Whole run", "A", "B"], [(k, a.get(k, "-"), b.get(k, "-")) for k in a | b])

    def _settings(self) -> list[tuple[str, str | None, str | None]]:
        a, b = (settings_of(run.header) for run in self._runs)
        for settings, run in zip((a, b), self._runs, strict=True):
            if a.get("model.name") == b.get("model.name") and (served := served_models(run)):
                settings["served_model"] = ", ".join(served)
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
    tests = {name: metric_test(pairs, metric) for name, metric in CASE_METRICS.items()}
    changes: dict[str, Difference | None] = dict.fromkeys(METRICS)
    for name, test in tests.items():
        a, b = (fmean(getattr(pair, side).value(name) for pair in pairs) for side in SIDES)
        changes[name] = Difference(a, b, test.interval, test.p_value)
    families, baselines = zip(*((p.result.family, p.result.best_fixed) for p in pairs), strict=True)
    for name, share in RELATIVE_METRICS.items():
        loss = changes[share.loss.name]
        values = [metrics and getattr(metrics, share.loss.name) for metrics in baselines]
        if loss and None not in values and (unit := fmean(values)):
            # It is the difference in the loss in other units, and so has the same p-value.
            gaps, fixed = tests[share.loss.name].gaps, FamilyTotals.of(families, values)
            lost = difference_interval(gaps, share.loss.scale, fixed.sums)
            gained = Interval.between(0 - lost.value, *(0 - end for end in lost.bounds[::-1]))
            changes[name] = Difference(1 - loss.a / unit, 1 - loss.b / unit, gained, loss.p_value)
    adjusted = dict(zip(SECONDARY, p_values([tests[n].gaps.sums for n in SECONDARY]), strict=True))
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
