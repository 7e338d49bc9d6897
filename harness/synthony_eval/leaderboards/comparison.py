"""The public `compare` function: two runs, paired on the cases that both finished.

It reports how each metric differs and why, which cases flipped, and what changed in the settings.
The verdict rests on pair regret alone. Top-3 and Spearman have their own tests, adjusted together.
"""

from collections.abc import Iterator, Sequence
from difflib import unified_diff
from typing import Any, get_args

from synthony_eval.agents.protocol import borda
from synthony_eval.benchmark.metrics import METRICS, pair_regret, top3_accuracy
from synthony_eval.benchmark.scorer import mean_metrics
from synthony_eval.benchmark.statistics import FEWEST_FAMILIES
from synthony_eval.errors import InputError
from synthony_eval.leaderboards.answers import Answers, By, check_breakdown
from synthony_eval.leaderboards.boards import RunConditions
from synthony_eval.leaderboards.caveats import TRAIN_SPLIT, caveats, changed_models
from synthony_eval.leaderboards.contrasts import Difference, Pairing
from synthony_eval.leaderboards.figures import bound, cost_and_latency, interval, too_few
from synthony_eval.leaderboards.losses import is_echo, is_invalid
from synthony_eval.leaderboards.run_labels import display_name, distinct_labels, settings_of
from synthony_eval.leaderboards.usage import RunUsage, served_models
from synthony_eval.reports.parts import (
    Bullets,
    Column,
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
_PICKS = 3
_FLIPS_ON_A_TERMINAL = 10
_MOST_FURTHER_CASES = 10_000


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


class Comparison(Reportable):
    """Two runs compared, to print or to export. Every difference is B minus A."""

    def __init__(self, a: Run, b: Run, by: By | None = None) -> None:
        self._runs, self._by = (a, b), by
        self._labels, self._usage = distinct_labels([a, b]), [RunUsage(a), RunUsage(b)]
        self._pairing = pairing = _pair_up(a, b)
        self._differences = pairing.differences()
        self._regret = self._differences[pair_regret.name]
        self._warnings = list(self._find_warnings())

        # The most pair regret that the interval lets each run give up to the other.
        (low, high), is_bounded = self._regret.estimate.bounds, pairing.families >= FEWEST_FAMILIES
        self._largest_loss = {"a": max(0.0, -low), "b": max(0.0, high)} if is_bounded else None
        # About how many more cases would separate the runs, if the difference is real.
        needed = None if self._regret.better else pairing.test().cases_needed
        self._cases_to_settle = needed and int(float(f"{needed - len(pairing.cases):.2g}"))

        sides = {"a": pairing.a.results, "b": pairing.b.results}
        self._invalid = {side: sum(map(is_invalid, results)) for side, results in sides.items()}
        self._echoed = {side: sum(map(is_echo, results)) for side, results in sides.items()}
        rest = self._regret.estimate.value - sum(pairing.losses.pairs.values())
        self._due_to_invalid = rest if any(self._invalid.values()) else 0.0
        hits = zip(pairing.a.cases, *pairing.by_case(top3_accuracy.name), strict=True)
        self._flips = [
            (_Repeats(pairing.a.cases[case]), _Repeats(pairing.b.cases[case]))
            for case, before, after in hits
            if before != after
        ]

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        pairing, runs = self._pairing, zip("ab", self._runs, self._labels, strict=True)
        metrics = {name: change.as_dict() for name, change in self._differences.items()}
        return {
            **{side: {"label": label, **run.as_dict()} for side, run, label in runs},
            "tables": pairing.a.tables,
            "families": pairing.families,
            "cases": len(pairing.cases),
            "enough_tables": pairing.families >= FEWEST_FAMILIES,
            "warnings": self._warnings,
            "better": self._regret.better,
            "largest_loss": self._largest_loss,
            "cases_to_settle": self._cases_to_settle,
            "usage": {side: used.as_dict() for side, used in zip("ab", self._usage, strict=True)},
            "metrics": dict.fromkeys(METRICS) | metrics,
            "reasons": self._reasons(),
            "synthesizers": [
                {"name": name, "places_higher": places, "change": cost}
                for name, places, cost in pairing.losses.misplacements
            ],
            "pairs": [
                {"above": above, "below": below, "change": cost}
                for (above, below), cost in pairing.losses.costliest_pairs
            ],
            "invalid": {**self._invalid, "change": self._due_to_invalid},
            "echoed": self._echoed,
            **{f"by_{by}": dict(self._group_dicts(by)) for by in get_args(By)},
            "flipped": [_flip_dict(*flip) for flip in self._flips],
            "settings": {key: {"a": a, "b": b} for key, a, b in self._settings()},
            "prompt_diff": self._prompt_diff(),
        }

    def _group_dicts(self, by: By) -> Iterator[tuple[str, dict[str, Any]]]:
        for name, part, change in self._pairing.groups(by):
            moved = {item.synthesizer: item.places for item in part.losses.most_misplaced}
            yield name, {"cases": len(part.cases), **change.as_dict(), "moved": moved}

    def failures(self) -> list[str]:
        """Return why `--fail-if-worse` fails: B is worse beyond noise, or a run is unfinished."""
        runs = zip("AB", self._runs, strict=True)
        failures = [f"{side} is incomplete" for side, run in runs if not run.summary.complete]
        return [*failures, "B is worse beyond noise"] if self._regret.better == "a" else failures

    def report(self) -> Report:
        runs = zip("AB", self._labels, self._runs, strict=True)
        cases = f"{count(len(self._pairing.cases), 'case')} on {self._pairing.a.extent}"
        opening = [f"{side}: {display_name(label, run.header)}" for side, label, run in runs]
        changed = {key: f"{a or 'none'} -> {b or 'none'}" for key, a, b in self._settings()}
        verdict, *rest = self._findings()
        finding = [Sentence(verdict, "strong"), *map(Sentence, rest), Bullets(self._reasons())]
        diff = self._prompt_diff()
        parts = [
            *map(Sentence, (*opening, f"Paired: {cases}.")),
            *(Sentence(warning, "caution") for warning in self._warnings),
            Section("", finding),
            *self._tables_shown(),
            self._flips_shown(),
            Section("Settings, from A to B", [Facts(changed)]),
            Section("", [Verbatim(diff, language="diff")]) if diff else None,
        ]
        return Report(parts, title="Is B better than A?", name="comparison")

    def _flips_shown(self) -> Section:
        """Return the cases whose Top-3 changed, the largest change in pair regret first."""
        flips = sorted(self._flips, key=lambda flip: -abs(flip[1].regret - flip[0].regret))
        rows = [_flip_row(*flip) for flip in flips]
        listed: list[Part] = []
        for heading, a, b, oracle in rows[:_FLIPS_ON_A_TERMINAL]:
            listed += [Sentence(heading), Facts({"  A": a, "  B": b, "  Oracle": oracle})]
        if rest := rows[_FLIPS_ON_A_TERMINAL:]:
            listed.append(Note(f"--markdown and --json also hold the other {len(rest)}."))
        table = Table(["Case", "A", "B", "Oracle"], rows)
        parts = [Only(["terminal"], listed), Only(["markdown", "html"], [table])]
        return Section("Cases whose Top-3 flipped, with the first picks", parts)

    def _find_warnings(self) -> Iterator[str]:
        for side, run in zip("AB", self._runs, strict=True):
            yield from caveats(run, side)
            if (paired := len(self._pairing.cases)) < (cases := len(run.header.case_ids)):
                yield f"Only {paired} of {side}'s {cases} cases are compared."
        yield from changed_models(self._runs)
        a, b = (run.header for run in self._runs)
        if a.split != b.split:
            yield f"The splits differ ({a.split}, {b.split}). The baseline is A's best-fixed."
        if a.agent.track != b.agent.track:
            yield f"The tracks differ ({a.agent.track} and {b.agent.track}), so one knew more."

    def _findings(self) -> Iterator[str]:
        """Yield the verdict, what a choice could lose and what would settle it, and the costs."""
        change, more = self._regret, self._cases_to_settle
        a, b = pair_regret.format(change.a), pair_regret.format(change.b)
        figures = f"pair regret {a} for A and {b} for B, p {p_value(change.p_value)}"
        if not self._largest_loss:
            warning = too_few(self._pairing.a.tables, self._pairing.families)
            yield f"{warning} {self._how_to_get_more()}"
        elif change.better:
            yield f"{change.better.upper()} is better beyond noise ({figures})."
        else:
            yield f"The data do not separate A and B ({figures}). That does not show them equal."
            a, b = (bound(pair_regret, loss) for loss in self._largest_loss.values())
            yield f"Choosing B gives up at most {b} of pair regret, and choosing A at most {a}."
            if more is None or more > _MOST_FURTHER_CASES:
                yield f"They are too close for {_MOST_FURTHER_CASES:,} more cases to settle it."
            else:
                settle = f"About {count(more, 'more case')} would settle it"
                yield f"{settle}, if the difference is real. {self._how_to_get_more()}".rstrip()
        if all(used.calls for used in self._usage):
            a, b = (cost_and_latency(u.cost_per_case, u.median_seconds) for u in self._usage)
            yield f"A answers at {a}, and B at {b}."

    def _how_to_get_more(self) -> str:
        """Return a way to more evidence that leads no one from training tables to test tables."""
        header = self._runs[1].header
        if not all(run.summary.complete for run in self._runs):
            return "`synthony-eval resume` asks the cases that are left."
        if self._pairing.families < FEWEST_FAMILIES and header.oracle.suite.name != "standard":
            has_prompt = any(run.header.prompt for run in self._runs)
            is_tuning = has_prompt or header.split == "train"
            return f"For more, use {TRAIN_SPLIT if is_tuning else '--suite standard'}."
        return "A larger --sample gives more cases of the same split." if header.is_subset else ""

    def _reasons(self) -> list[str]:
        """Return the causes of the change, and the intent on which it is largest."""
        causes = sorted(self._causes(), key=lambda cause: -abs(cause[0]))
        reasons, intents = [text for _, text in causes], list(self._pairing.groups("intent"))
        name, _, most = max(intents, key=lambda intent: abs(intent[2].estimate.value))
        if len(intents) > 1 and most.a != most.b:
            a, b = pair_regret.format(most.a), pair_regret.format(most.b)
            reasons.append(f"Of the intents, {name} changed most: from {a} to {b}.")
        return reasons

    def _causes(self) -> Iterator[tuple[float, str]]:
        """Yield each cause of the change in pair regret, as its size and a sentence."""
        pairing, a, b = self._pairing, self._pairing.a, self._pairing.b

        def went(counts: dict[str, int]) -> str:
            return f"went from {counts['a']} of {len(a)} to {counts['b']} of {len(b)}"

        if self._echoed["a"] != self._echoed["b"]:
            before, after = pairing.by_case(pair_regret.name)
            changed = a.where(is_echo).cases.keys() ^ b.where(is_echo).cases.keys()
            # An echo moves synthesizers too, and explains that, so it comes first in a tie.
            cost = 1.001 * float(((after - before) * [case in changed for case in a.cases]).mean())
            yield cost, f"Answers that only repeat the order shown {went(self._echoed)}."
        if any(self._invalid.values()):
            cost = self._due_to_invalid
            yield cost, f"Invalid answers {went(self._invalid)}, which {_effect(cost)}."
        for name, places, cost in pairing.losses.most_misplaced:
            moved = f"{abs(places):.1f} places {'higher' if places > 0 else 'lower'}"
            yield cost, f"B ranks {name} {moved} on average, which {_effect(cost)}."

    def _tables_shown(self) -> Iterator[Table]:
        titles = [*figure_columns("A", "B", "B - A"), *map(Column, ("95% interval", "p", "Better"))]
        changes = self._differences.values()
        yield Table(["Metric", *titles], [(c.metric.title, *_cells(c)) for c in changes])
        groups = []
        for name, part, change in self._pairing.groups(self._by) if self._by else ():
            moved = (f"{i.synthesizer} {i.places:+.1f}" for i in part.losses.most_misplaced)
            groups.append((name, *_cells(change), next(moved, "")))
        yield Table([f"By {self._by}", *titles, "Moved most"], groups)
        pairs = [
            (f"{above} above {below}", pair_regret.format(cost, sign="+"))
            for (above, below), cost in self._pairing.losses.costliest_pairs[:_PAIRS_SHOWN]
        ]
        yield Table(["Wrong pair", *figure_columns("Pair regret, B - A")], pairs)
        a, b = (used.facts() for used in self._usage)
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


def _pair_up(a: Run, b: Run) -> Pairing:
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
    if not (pairing := Pairing(Answers.of(a.results), Answers.of(b.results))).cases:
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
    return pairing


def _cells(change: Difference) -> tuple[str, ...]:
    metric = change.metric
    return (
        *map(metric.format, (change.a, change.b)),
        metric.format(change.estimate.value, sign="+"),
        interval(metric, change.estimate),
        p_value(change.adjusted_p_value or change.p_value),
        (change.better or "").upper(),
    )


def _effect(change: float) -> str:
    amount = pair_regret.format(abs(change))
    return f"takes {amount} off pair regret" if change < 0 else f"adds {amount} to pair regret"


class _Repeats:
    """One run's answers to one case. Its first picks are by mean place, or `None` if invalid."""

    def __init__(self, results: Sequence[CaseResult]) -> None:
        self.case, self.oracle = results[0].case, list(results[0].oracle.ranking[:_PICKS])
        self.means = mean_metrics([result.metrics for result in results if result.metrics])
        self.top3, self.regret = map(self.means.value, (top3_accuracy.name, pair_regret.name))
        rankings = [result.ranking for result in results if result.ranking]
        self.picks = list(borda(rankings, rankings[0])[:_PICKS]) if rankings else None
        self.invalid = sum(map(is_invalid, results))
        some = f" ({self.invalid} of {len(results)} invalid)" if self.invalid else ""
        self.text = ", ".join(self.picks) + some if self.picks else f"invalid: {results[0].error}"


def _flip_dict(a: _Repeats, b: _Repeats) -> dict[str, Any]:
    return {
        "case": a.case,
        "better": "b" if b.top3 > a.top3 else "a",
        "a": a.means.model_dump(),
        "b": b.means.model_dump(),
        "first_picks": {"a": a.picks, "b": b.picks, "oracle": a.oracle},
        "invalid": {"a": a.invalid, "b": b.invalid},
    }


def _flip_row(a: _Repeats, b: _Repeats) -> list[str]:
    top3 = " -> ".join(map(top3_accuracy.format, (a.top3, b.top3)))
    regret = " -> ".join(map(pair_regret.format, (a.regret, b.regret)))
    return [f"{a.case}: Top-3 {top3}, pair regret {regret}", a.text, b.text, ", ".join(a.oracle)]
