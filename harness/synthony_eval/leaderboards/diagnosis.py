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
from synthony_eval.leaderboards.answers import Answers, By, only
from synthony_eval.leaderboards.caveats import TRAIN_SPLIT, caveats
from synthony_eval.leaderboards.losses import Losses, Misplacement, is_echo, is_invalid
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


class Diagnosis(Reportable):
    """Where a run loses, to print or to export. A share is of the run's pair regret."""

    def __init__(self, run: Run) -> None:
        if not (answers := Answers.of(run.results)):
            raise InputError(f"{run.path} has no finished case. `synthony-eval resume` goes on.")
        self._run, self._answers, self._losses = run, answers, _losses(answers)
        self._invalid, self._echoed = answers.where(is_invalid), answers.where(is_echo)
        self._order = OrderEffects(answers.results)

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return {
            "run": {"label": self._run.header.label, **self._run.as_dict()},
            "warnings": list(self._warnings()),
            "findings": self._findings(),
            "synthesizers": [
                {"name": i.synthesizer, "places_too_high": i.places, "share": self._share(i.cost)}
                for i in self._losses.misplacements
            ],
            "pairs": [
                {"above": above, "below": below, "share": self._share(cost)}
                for (above, below), cost in self._losses.costliest_pairs
            ],
            **{
                f"by_{by}": {
                    n: self._group_dict(g) for n, g in only(self._answers.groups, by).items()
                }
                for by in get_args(By)
            },
            "invalid": {**self._part_dict(self._invalid), "errors": dict(self._errors())},
            "echoed": self._part_dict(self._echoed),
            "swapped_pair_regret": self._answers.swapped_pair_regret,
            "swapped_p_value": self._swap and self._swap.p_value,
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
        regret, gain = _figures(self._answers)
        return (
            f"{display_name(header.label, header)}: {count(len(answers), 'answer')} on "
            f"{answers.extent}. Pair regret is {regret}, where 0 is perfect and 0.5 is chance. "
            f"Skill is {gain}, where 0 is best-fixed's."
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
        if not self._answers.regret:
            return ["It loses nothing: no pair is in the wrong order."]
        causes = sorted(self._causes(), key=lambda cause: -cause[0])
        places = (self._worst_group(by) for by in get_args(By))
        return [*(text for _, text in causes), *filter(None, (*places, self._dependence()))]

    def _causes(self) -> Iterator[tuple[float, str]]:
        """Yield each cause with its share. An echo comes first in a tie, as it explains a bias."""
        for part, fault in (
            (self._echoed, "only repeat the order shown"),
            (self._invalid, "are invalid"),
        ):
            if part:
                share = self._share_of(part)
                text = f"{len(part)} of {len(self._answers)} answers {fault}"
                text += f" ({share:.0%} of the loss)."
                if part is self._invalid:
                    text += f" The commonest fault: {self._errors()[0][0]}"
                yield share + 1e-9, text
        for item in self._losses.most_misplaced:
            share = self._share(item.cost)
            leaning = f"It {_leaning(item)} by {item.distance} on average."
            yield share, f"{leaning} Wrong pairs with it make {share:.0%} of the loss."
        if self._losses.pairs and not self._losses.most_misplaced:
            yield 0.0, "No costly synthesizer is placed too high or too low on the whole."

    def _worst_group(self, by: By) -> str | None:
        if len(groups := only(self._answers.groups, by)) < 2:
            return None
        # A group of a few answers is often the worst by luck, so it counts only if all are small.
        sized = [name for name in groups if len(groups[name]) >= FEWEST_FAMILIES]
        name = max(sized if sized[1:] else groups, key=lambda name: groups[name].regret or 0.0)
        stress = "no stress" if name == "none" else f"the stress {name}"
        where = {
            "intent": f"Of the intents, it does worst on {name}",
            "stress": f"Of the kinds of table, it does worst on those with {stress}",
        }[by]
        faults = " and ".join(map(_leaning, _losses(groups[name]).most_misplaced[:2]))
        why = f", where it {faults}" if faults else ""
        return f"{where} (pair regret {_figures(groups[name])[0]}){why}."

    def _dependence(self) -> str | None:
        """Return whether the answers depend on the table, and whether that helps."""
        if not (valid := [result for result in self._answers.results if result.ranking]):
            return None
        if len(self._echoed) == len(valid):
            return "Its answers follow the order shown, and not the table."
        alike = defaultdict(list)
        for result in valid:
            alike[result.fold, result.intent].append(result)
        several = [group for group in alike.values() if len({r.table for r in group}) > 1]
        if several and all(len({result.ranking for result in group}) == 1 for group in several):
            return "Its answers do not depend on the table: each intent gets one order."
        if not (swap := self._swap) or swap.gaps.families < FEWEST_FAMILIES:
            return "Too few tables share an intent and a fold to say whether it reads the table."
        own, swapped = map(
            pair_regret.format, (self._answers.regret, self._answers.swapped_pair_regret)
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
        own, swapped = answers.regrets.tolist(), answers.swapped.tolist()
        return paired_test(answers.families, own, swapped) if answers else None

    def _tables(self) -> Iterator[Table]:
        losses = self._losses
        misplaced = [
            (item.synthesizer, f"{item.places:+z.1f}", f"{self._share(item.cost):.0%}")
            for item in (losses.misplacements if losses.pairs else ())
        ]
        titles = figure_columns("Places too high", "Loss in its pairs")
        yield Table(["Synthesizer", *titles], misplaced)
        pairs = [
            (f"{above} above {below}", f"{self._share(cost):.0%}")
            for (above, below), cost in losses.costliest_pairs[:_PAIRS_SHOWN]
        ]
        yield Table(["Wrong pair", *figure_columns("Share of the loss")], pairs)
        for by in get_args(By):
            groups = only(self._answers.groups, by).items()
            rows = [(name, str(len(g)), *_figures(g), _main_fault(g)) for name, g in groups]
            figures = figure_columns("Answers", "Pair regret", "Skill")
            yield Table([_GROUP_TITLES[by], *figures, "Mainly"], rows)

    def _worst_cases(self) -> list[CaseResult]:
        return nlargest(_WORST_CASES, filter(_regret, self._answers.results), key=_regret)

    def _errors(self) -> list[tuple[str, int]]:
        errors = (case.error or "No ranking." for case in self._invalid.results)
        return Counter(errors).most_common()

    def _share(self, cost: float) -> float:
        return cost / (self._answers.regret or 1.0)

    def _share_of(self, part: Answers) -> float:
        return self._share(float(part.regrets.sum()) / len(self._answers))

    def _part_dict(self, part: Answers) -> dict[str, Any]:
        return {"cases": len(part), "share": self._share_of(part)}

    def _group_dict(self, part: Answers) -> dict[str, Any]:
        misplaced = _losses(part).most_misplaced
        return {
            **self._part_dict(part),
            **{metric.name: part.means[metric.name] for metric in (pair_regret, skill)},
            "overrated": [item.synthesizer for item in misplaced if item.places > 0],
            "underrated": [item.synthesizer for item in misplaced if item.places < 0],
        }


def _losses(answers: Answers) -> Losses:
    return Losses.of([[result] for result in answers.results if result.ranking], len(answers))


def _regret(case: CaseResult) -> float:
    assert case.metrics
    return case.metrics.value(pair_regret.name)


def _figures(part: Answers) -> tuple[str, str]:
    """Return a part's pair regret and skill, formatted."""
    return pair_regret.format(part.regret), skill.format(part.means[skill.name])


def _leaning(item: Misplacement) -> str:
    return f"{'overrates' if item.places > 0 else 'underrates'} {item.synthesizer}"


def _main_fault(part: Answers) -> str:
    if part.where(is_invalid).regrets.sum() > part.regrets.sum() / 2:
        return "invalid answers"
    return next(map(_leaning, _losses(part).most_misplaced), "")


def _case_facts(result: CaseResult) -> dict[str, str]:
    facts = {
        "  Answer": ", ".join(result.ranking) if result.ranking else f"invalid: {result.error}",
        "  Oracle": ", ".join(result.oracle.ranking),
    }
    return facts | ({"  Reason": shorten(result.reason, _LONGEST_REASON)} if result.reason else {})
