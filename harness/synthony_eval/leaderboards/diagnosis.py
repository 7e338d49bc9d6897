"""The public `diagnose` function: where one run loses its pair regret, in words and in figures."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from heapq import nlargest
from textwrap import shorten
from typing import Any, get_args

import numpy as np

from synthony_eval.benchmark.metrics import pair_regret, skill
from synthony_eval.benchmark.statistics import ALPHA, FEWEST_FAMILIES, PairedTest, paired_test
from synthony_eval.errors import InputError
from synthony_eval.leaderboards.answers import Answers, By
from synthony_eval.leaderboards.caveats import TRAIN_SPLIT, caveats
from synthony_eval.leaderboards.figures import extent
from synthony_eval.leaderboards.losses import Losses, Misplacement, is_echo, is_valid
from synthony_eval.leaderboards.order_effects import OrderEffects
from synthony_eval.leaderboards.run_labels import display_name
from synthony_eval.reports.parts import (
    Bullets,
    Facts,
    Part,
    Report,
    Section,
    Sentence,
    Table,
    figure_columns,
)
from synthony_eval.reports.reportable import Reportable
from synthony_eval.reports.text import count, p_value
from synthony_eval.runs.records import CaseResult
from synthony_eval.runs.run_file import Run
from synthony_eval.runs.run_search import RunSource, open_run

_PAIRS_SHOWN = 5
_WORST_CASES = 5
_LONGEST_REASON = 300
_GROUP_TITLES = {"intent": "Intent", "stress": "Kind of table"}
_CASE_KEYS = {"case", "repeat", "ranking", "reason", "error"}


def diagnose(run: RunSource) -> "Diagnosis":
    """Say where a run loses: on which synthesizers, pairs, intents, kinds of table and cases.

    Args:
        run: A run file, the name of a run in `runs/`, or a `Run`.

    Raises:
        InputError: The run cannot be read, or has no finished case.
    """
    return Diagnosis(open_run(run))


class _Group:
    """Some of a run's answers."""

    def __init__(self, answers: Answers) -> None:
        self.results, self.metrics = answers.results, answers.means
        self.total = sum(map(_regret, self.results))
        """The sum of their pair regrets."""

    @cached_property
    def losses(self) -> Losses:
        return Losses.of(([r] for r in self.results if is_valid(r)), len(self.results))


class Diagnosis(Reportable):
    """Where a run loses, to print or to export. A share is of the run's pair regret."""

    def __init__(self, run: Run) -> None:
        if not (answers := Answers.of(run.results)):
            raise InputError(f"{run.path} has no finished case. `synthony-eval resume` goes on.")
        self._run, self._answers, self._whole = run, answers, _Group(answers)
        numbered = list(enumerate(answers.results))
        self._invalid = _Group(answers.take([n for n, r in numbered if not is_valid(r)]))
        self._echoed = _Group(answers.take([n for n, r in numbered if is_echo(r)]))
        self._groups = {
            by: {name: _Group(members) for name, members in groups.items()}
            for by, groups in answers.by.items()
        }
        self._order = OrderEffects(answers.results)

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        losses, swap = self._whole.losses, self._swap
        return {
            "run": {"label": self._run.header.label, **self._run.as_dict()},
            "warnings": list(self._warnings()),
            "findings": self._findings(),
            "synthesizers": [self._misplacement_dict(item) for item in losses.misplacements],
            "pairs": [
                {"above": above, "below": below, "share": self._share_of_mean(cost)}
                for (above, below), cost in losses.costliest_pairs
            ],
            **{
                f"by_{by}": {name: self._group_dict(part) for name, part in groups.items()}
                for by, groups in self._groups.items()
            },
            "invalid": {**self._part_dict(self._invalid), "errors": dict(self._errors())},
            "echoed": self._part_dict(self._echoed),
            "swapped_pair_regret": self._answers.swapped_pair_regret,
            "swapped_p_value": swap and swap.p_value,
            **self._order.as_dict(),
            "worst_cases": [
                {
                    **case.model_dump(mode="json", include=_CASE_KEYS),
                    "pair_regret": _regret(case),
                    "oracle": list(case.oracle.ranking),
                }
                for case in self._worst_cases()
            ],
        }

    def report(self) -> Report:
        header, worst = self._run.header, list[Part]()
        for case in self._worst_cases():
            repeat = f", repeat {case.repeat}" if header.repeats > 1 else ""
            heading = f"{case.case}{repeat}: pair regret {pair_regret.format(_regret(case))}"
            worst += [Sentence(heading), Facts(_case_facts(case))]
        # A baseline is never shown the order, so any likeness to it is luck.
        sees_the_order = header.may_call_unseen or self._run.summary.spend.calls
        order = Bullets(list(self._order.findings()) if sees_the_order else [])
        parts = [
            Sentence(self._opening()),
            *(Sentence(warning, "caution") for warning in self._warnings()),
            Section("", [Bullets(self._findings(), "strong"), order]),
            *self._tables(),
            Section("The worst cases, which `show` replays", worst) if worst else None,
        ]
        return Report(parts, title="Where does this run lose?", name="diagnosis")

    def _opening(self) -> str:
        header, answers = self._run.header, self._answers
        tables = extent(answers.tables, len(set(answers.families)))
        regret, gain = _figures(self._whole)
        return (
            f"{display_name(header.label, header)}: {count(len(answers), 'answer')} on {tables}. "
            f"Pair regret is {regret}, where 0 is perfect and 0.5 is chance. Skill is {gain}, "
            "where 0 is best-fixed's."
        )

    def _warnings(self) -> Iterator[str]:
        yield from caveats(self._run, "This run")
        if self._run.header.prompt and self._run.header.split != "train":
            yield (
                "This run has test tables. A prompt that is changed to suit these cases has seen "
                f"their answers, so work on it with {TRAIN_SPLIT}."
            )

    def _findings(self) -> list[str]:
        """Return the causes of the loss, the largest first, and then where it lies."""
        if not self._whole.total:
            return ["It loses nothing: no pair is in the wrong order."]
        causes = sorted(self._causes(), key=lambda cause: -cause[0])
        places = (self._worst_group(by) for by in get_args(By))
        return [*(text for _, text in causes), *filter(None, (*places, self._dependence()))]

    def _causes(self) -> Iterator[tuple[float, str]]:
        """Yield each cause with its share. An echo comes first in a tie, as it explains a bias."""
        answers, losses = len(self._whole.results), self._whole.losses
        for part, fault in (
            (self._echoed, "only repeat the order shown"),
            (self._invalid, "are invalid"),
        ):
            if part.results:
                share = self._share(part)
                text = (
                    f"{len(part.results)} of {answers} answers {fault} ({share:.0%} of the loss)."
                )
                if part is self._invalid:
                    text += f" The commonest fault: {self._errors()[0][0]}"
                yield share + 1e-9, text
        for item in losses.most_misplaced:
            share = self._share_of_mean(item.cost)
            yield (
                share,
                f"It {_leaning(item)} by {item.distance} on average. The wrong pairs that this is "
                f"in make {share:.0%} of the loss.",
            )
        if losses.pairs and not losses.most_misplaced:
            yield 0.0, "No costly synthesizer is placed too high or too low on the whole."

    def _worst_group(self, by: By) -> str | None:
        if len(groups := self._groups[by]) < 2:
            return None
        name = max(groups, key=lambda name: groups[name].total / len(groups[name].results))
        stress = "no stress" if name == "none" else f"the stress {name}"
        where = {
            "intent": f"Of the intents, it does worst on {name}",
            "stress": f"Of the kinds of table, it does worst on those with {stress}",
        }[by]
        faults = " and ".join(map(_leaning, groups[name].losses.most_misplaced[:2]))
        why = f", where it {faults}" if faults else ""
        return f"{where} (pair regret {_figures(groups[name])[0]}){why}."

    def _dependence(self) -> str | None:
        """Return whether the answers depend on the table, and whether that helps."""
        if not (valid := list(filter(is_valid, self._whole.results))):
            return None
        if len(self._echoed.results) == len(valid):
            return "Its answers follow the order shown, and not the table."
        alike = defaultdict(list)
        for result in valid:
            alike[result.fold, result.intent].append(result)
        several = [group for group in alike.values() if len({r.table for r in group}) > 1]
        if several and all(len({result.ranking for result in group}) == 1 for group in several):
            return "Its answers do not depend on the table: each intent gets one order."
        if not (swap := self._swap) or swap.gaps.families < FEWEST_FAMILIES:
            return "Too few tables share an intent and a fold to say whether it reads the table."
        own, swapped = (
            _figures(self._whole)[0],
            pair_regret.format(self._answers.swapped_pair_regret),
        )
        figures = f"{own} on their own tables and {swapped} on others (p {p_value(swap.p_value)})"
        if swap.p_value > ALPHA:
            return f"Nothing shows that it reads the table: its answers score {figures}."
        verb = "reads" if swap.difference > 0 else "misreads"
        return f"It {verb} the table: its answers score {figures}."

    @cached_property
    def _swap(self) -> PairedTest | None:
        """The test of the swapped pair regret, on the cases that have one."""
        answers = self._answers.take(np.flatnonzero(~np.isnan(self._answers.swapped)).tolist())
        own, swapped = answers.values[pair_regret.name].tolist(), answers.swapped.tolist()
        return paired_test(answers.families, own, swapped) if answers else None

    def _tables(self) -> Iterator[Table]:
        losses = self._whole.losses
        misplaced = [
            (item.synthesizer, f"{item.places:+z.1f}", f"{self._share_of_mean(item.cost):.0%}")
            for item in (losses.misplacements if losses.pairs else ())
        ]
        yield Table(
            ["Synthesizer", *figure_columns("Places too high", "In pairs that cost")], misplaced
        )
        pairs = [
            (f"{above} above {below}", f"{self._share_of_mean(cost):.0%}")
            for (above, below), cost in losses.costliest_pairs[:_PAIRS_SHOWN]
        ]
        yield Table(["Wrong pair", *figure_columns("Share of the loss")], pairs)
        for by, groups in self._groups.items():
            rows = [
                (n, str(len(g.results)), *_figures(g), _main_fault(g)) for n, g in groups.items()
            ]
            figures = figure_columns("Answers", "Pair regret", "Skill")
            yield Table([_GROUP_TITLES[by], *figures, "Mainly"], rows)

    def _worst_cases(self) -> list[CaseResult]:
        return nlargest(_WORST_CASES, filter(_regret, self._whole.results), key=_regret)

    def _errors(self) -> list[tuple[str, int]]:
        errors = (case.error or "No ranking." for case in self._invalid.results)
        return Counter(errors).most_common()

    def _share(self, part: _Group) -> float:
        return part.total / (self._whole.total or 1.0)

    def _share_of_mean(self, cost: float) -> float:
        return cost * len(self._whole.results) / (self._whole.total or 1.0)

    def _part_dict(self, part: _Group) -> dict[str, Any]:
        return {"cases": len(part.results), "share": self._share(part)}

    def _group_dict(self, part: _Group) -> dict[str, Any]:
        misplaced = part.losses.most_misplaced
        return {
            **self._part_dict(part),
            **{metric.name: part.metrics[metric.name] for metric in (pair_regret, skill)},
            "overrated": [item.synthesizer for item in misplaced if item.places > 0],
            "underrated": [item.synthesizer for item in misplaced if item.places < 0],
        }

    def _misplacement_dict(self, item: Misplacement) -> dict[str, Any]:
        share = self._share_of_mean(item.cost)
        return {"name": item.synthesizer, "places_too_high": item.places, "share": share}


def _regret(case: CaseResult) -> float:
    assert case.metrics
    return case.metrics.value(pair_regret.name)


def _figures(part: _Group) -> tuple[str, str]:
    """Return a part's pair regret and skill, formatted."""
    metrics = part.metrics
    return pair_regret.format(metrics[pair_regret.name]), skill.format(metrics[skill.name])


def _leaning(item: Misplacement) -> str:
    return f"{'overrates' if item.places > 0 else 'underrates'} {item.synthesizer}"


def _main_fault(part: _Group) -> str:
    if sum(_regret(c) for c in part.results if not is_valid(c)) > part.total / 2:
        return "invalid answers"
    return next(map(_leaning, part.losses.most_misplaced), "")


def _case_facts(result: CaseResult) -> dict[str, str]:
    facts = {
        "  Answer": ", ".join(result.ranking) if result.ranking else f"invalid: {result.error}",
        "  Oracle": ", ".join(result.oracle.ranking),
    }
    return facts | ({"  Reason": shorten(result.reason, _LONGEST_REASON)} if result.reason else {})
