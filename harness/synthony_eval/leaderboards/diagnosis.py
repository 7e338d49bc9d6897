"""The public `diagnose` function: where one run loses its pair regret, in words and in figures."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from textwrap import shorten
from typing import Any, get_args

from rich.console import Console, ConsoleOptions
from rich.text import Text

from synthony_eval.benchmark.metrics import pair_regret, skill
from synthony_eval.benchmark.scorer import summarise
from synthony_eval.benchmark.statistics import ALPHA, FEWEST_FAMILIES, FamilyTotals, p_values
from synthony_eval.errors import InputError
from synthony_eval.leaderboards import wording
from synthony_eval.leaderboards.losses import Losses, Misplacement, is_echo, is_valid
from synthony_eval.leaderboards.run_metrics import By, ScoredCase, grouped, swapped_regrets
from synthony_eval.leaderboards.wording import TRAIN_SPLIT, caveats
from synthony_eval.reports.text import ListEntry, count, listing, p_value, paragraph, table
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


@dataclass(frozen=True)
class _Part:
    """Some of a run's answers."""

    scored: Sequence[ScoredCase]

    @property
    def total(self) -> float:
        """The sum of their pair regrets."""
        return sum(map(_regret, self.scored))

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        cases = self.scored
        return summarise([case.metrics for case in cases], [c.result.best_fixed for c in cases])

    @cached_property
    def losses(self) -> Losses:
        valid = [[case.result] for case in self.scored if is_valid(case.result)]
        return Losses.of(valid, len(self.scored))


@dataclass(frozen=True)
class _Swap:
    """The pair regret of some answers on their own tables and on others, with the test of that."""

    own: float
    swapped: float
    families: int
    p_value: float


class Diagnosis:
    """Where a run loses, to print with rich or to export. A share is of the run's pair regret."""

    def __init__(self, run: Run) -> None:
        scored = [ScoredCase(result, result.metrics) for result in run.results if result.metrics]
        if not scored:
            raise InputError(f"{run.path} has no finished case. `synthony-eval resume` goes on.")
        if any(not c.result.oracle.scores or c.metrics.pair_regret is None for c in scored):
            raise InputError(f"{run.path} lacks the oracle's scores. Undo the edit.")
        self._run, self._whole = run, _Part(scored)
        self._invalid = _Part([case for case in scored if not is_valid(case.result)])
        self._echoed = _Part([case for case in scored if is_echo(case.result)])
        self._groups = {
            by: {name: _Part(members) for name, members in grouped(scored, by).items()}
            for by in get_args(By)
        }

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
            "swapped_pair_regret": swap and swap.swapped,
            "swapped_p_value": swap and swap.p_value,
            "worst_cases": [
                {
                    **case.result.model_dump(mode="json", include=_CASE_KEYS),
                    "pair_regret": _regret(case),
                    "oracle": list(case.result.oracle.ranking),
                }
                for case in self._worst_cases()
            ],
        }

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        width = options.max_width
        yield paragraph(self._opening(), width)
        yield from (paragraph(line, width, "yellow") for line in self._warnings())
        yield Text()
        yield from (paragraph(line, width, "bold", lead="- ") for line in self._findings())
        for (title, *heads), *rows in self._tables():
            if rows:
                yield Text()
                body = (ListEntry(name, cells) for name, *cells in rows)
                yield from table([ListEntry(title, heads, "bold"), *body], width)
        for place, case in enumerate(self._worst_cases()):
            yield Text()
            yield from () if place else [Text("The worst cases, which `show` replays", "bold")]
            repeat = f", repeat {case.result.repeat}" if self._run.header.repeats > 1 else ""
            regret = pair_regret.format(_regret(case))
            yield paragraph(f"{case.result.case}{repeat}: pair regret {regret}", width)
            yield from listing(_case_facts(case), width)

    def _opening(self) -> str:
        results = [case.result for case in self._whole.scored]
        tables = wording.extent(len({r.table for r in results}), len({r.family for r in results}))
        regret, gain = _figures(self._whole)
        return (
            f"{self._run.header.label}: {count(len(results), 'answer')} on {tables}. Pair regret "
            f"is {regret}, where 0 is perfect and 0.5 is chance. Skill is {gain}, where 0 is "
            "best-fixed's."
        )

    def _warnings(self) -> Iterator[str]:
        yield from caveats(self._run, "This run")
        if self._run.header.prompt and self._run.header.split != "train":
            yield (
                "This is no run on the train split. A prompt that is changed to suit these cases "
                f"has seen their answers, so work on it with {TRAIN_SPLIT}."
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
        answers, losses = len(self._whole.scored), self._whole.losses
        for part, fault in (
            (self._echoed, "only repeat the order shown"),
            (self._invalid, "are invalid"),
        ):
            if part.scored:
                share = self._share(part)
                text = f"{len(part.scored)} of {answers} answers {fault} ({share:.0%} of the loss)."
                if part is self._invalid:
                    text += f" The commonest fault: {self._errors()[0][0]}"
                yield share + 1e-9, text
        for item in losses.culprits:
            share = self._share_of_mean(item.cost)
            yield (
                share,
                f"It {_leaning(item)} by {item.distance} on average. The wrong pairs that this is "
                f"in make {share:.0%} of the loss.",
            )
        if losses.pairs and not losses.culprits:
            yield 0.0, "No costly synthesizer is placed too high or too low on the whole."

    def _worst_group(self, by: By) -> str | None:
        if len(groups := self._groups[by]) < 2:
            return None
        name = max(groups, key=lambda name: groups[name].total / len(groups[name].scored))
        stress = "no stress" if name == "none" else f"the stress {name}"
        where = {
            "intent": f"Of the intents, it does worst on {name}",
            "stress": f"Of the kinds of table, it does worst on those with {stress}",
        }[by]
        culprits = " and ".join(map(_leaning, groups[name].losses.culprits[:2]))
        why = f", where it {culprits}" if culprits else ""
        return f"{where} (pair regret {_figures(groups[name])[0]}){why}."

    def _dependence(self) -> str | None:
        """Return whether the answers depend on the table, and whether that helps."""
        if not (valid := [c.result for c in self._whole.scored if is_valid(c.result)]):
            return None
        if len(self._echoed.scored) == len(valid):
            return "Its answers follow the order shown, and not the table."
        alike = defaultdict(list)
        for result in valid:
            alike[result.fold, result.intent].append(result)
        several = [group for group in alike.values() if len({r.table for r in group}) > 1]
        if several and all(len({result.ranking for result in group}) == 1 for group in several):
            return "Its answers do not depend on the table: each intent gets one order."
        if not (swap := self._swap) or swap.families < FEWEST_FAMILIES:
            return "Too few tables share an intent and a fold to say whether it reads the table."
        own, swapped = map(pair_regret.format, (swap.own, swap.swapped))
        figures = f"{own} on their own tables and {swapped} on others (p {p_value(swap.p_value)})"
        if swap.p_value > ALPHA:
            return f"Nothing shows that it reads the table: its answers score {figures}."
        verb = "reads" if swap.own < swap.swapped else "misreads"
        return f"It {verb} the table: its answers score {figures}."

    @cached_property
    def _swap(self) -> _Swap | None:
        if not (swaps := swapped_regrets(self._run.results)):
            return None
        own = [result.metrics.value(pair_regret.name) for result, _ in swaps if result.metrics]
        families, swapped = [result.family for result, _ in swaps], [value for _, value in swaps]
        gaps = FamilyTotals.of(families, swapped) - FamilyTotals.of(families, own)
        return _Swap(fmean(own), fmean(swapped), gaps.families, p_values([gaps.sums])[0])

    def _tables(self) -> Iterator[list[Sequence[str]]]:
        losses = self._whole.losses
        yield [
            ("Synthesizer", "Places too high", "In pairs that cost"),
            *(
                (item.synthesizer, f"{item.places:+z.1f}", f"{self._share_of_mean(item.cost):.0%}")
                for item in losses.misplacements
                if losses.pairs
            ),
        ]
        yield [
            ("Wrong pair", "Share of the loss"),
            *(
                (f"{above} above {below}", f"{self._share_of_mean(cost):.0%}")
                for (above, below), cost in losses.costliest_pairs[:_PAIRS_SHOWN]
            ),
        ]
        for by, groups in self._groups.items():
            yield [
                (_GROUP_TITLES[by], "Answers", "Pair regret", "Skill", "Mainly"),
                *(
                    (name, str(len(part.scored)), *_figures(part), _main_fault(part))
                    for name, part in groups.items()
                ),
            ]

    def _worst_cases(self) -> list[ScoredCase]:
        return sorted(filter(_regret, self._whole.scored), key=_regret, reverse=True)[:_WORST_CASES]

    def _errors(self) -> list[tuple[str, int]]:
        errors = (case.result.error or "No ranking." for case in self._invalid.scored)
        return Counter(errors).most_common()

    def _share(self, part: _Part) -> float:
        return part.total / (self._whole.total or 1.0)

    def _share_of_mean(self, cost: float) -> float:
        return cost * len(self._whole.scored) / (self._whole.total or 1.0)

    def _part_dict(self, part: _Part) -> dict[str, Any]:
        return {"cases": len(part.scored), "share": self._share(part)}

    def _group_dict(self, part: _Part) -> dict[str, Any]:
        culprits = part.losses.culprits
        return {
            **self._part_dict(part),
            **{metric.name: part.metrics[metric.name] for metric in (pair_regret, skill)},
            "overrated": [item.synthesizer for item in culprits if item.places > 0],
            "underrated": [item.synthesizer for item in culprits if item.places < 0],
        }

    def _misplacement_dict(self, item: Misplacement) -> dict[str, Any]:
        share = self._share_of_mean(item.cost)
        return {"name": item.synthesizer, "places_too_high": item.places, "share": share}


def _regret(case: ScoredCase) -> float:
    return case.metrics.value(pair_regret.name)


def _figures(part: _Part) -> tuple[str, str]:
    """Return a part's pair regret and skill, formatted."""
    metrics = part.metrics
    return pair_regret.format(metrics[pair_regret.name]), skill.format(metrics[skill.name])


def _leaning(item: Misplacement) -> str:
    return f"{'overrates' if item.places > 0 else 'underrates'} {item.synthesizer}"


def _main_fault(part: _Part) -> str:
    if sum(_regret(c) for c in part.scored if not is_valid(c.result)) > part.total / 2:
        return "invalid answers"
    return next(map(_leaning, part.losses.culprits), "")


def _case_facts(case: ScoredCase) -> dict[str, str]:
    result = case.result
    facts = {
        "  Answer": ", ".join(result.ranking) if result.ranking else f"invalid: {result.error}",
        "  Oracle": ", ".join(result.oracle.ranking),
    }
    return facts | ({"  Reason": shorten(result.reason, _LONGEST_REASON)} if result.reason else {})
