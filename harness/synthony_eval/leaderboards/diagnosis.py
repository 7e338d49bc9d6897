"""The public `diagnose` function: where one run loses its pair regret, in words and in figures."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from heapq import nlargest
from itertools import combinations, starmap
from operator import itemgetter
from statistics import fmean
from textwrap import shorten
from typing import Any, get_args

import numpy as np

from synthony_eval.agents.protocol import borda
from synthony_eval.benchmark.metrics import pair_regret, rank_correlation, skill, spearman
from synthony_eval.benchmark.statistics import ALPHA, FEWEST_FAMILIES, paired_test
from synthony_eval.errors import InputError
from synthony_eval.leaderboards.answers import Answers, By
from synthony_eval.leaderboards.caveats import TRAIN_SPLIT, caveats
from synthony_eval.leaderboards.losses import Losses, Misplacement, is_echo, is_invalid
from synthony_eval.leaderboards.run_labels import display_name
from synthony_eval.reports.parts import Bullets, Column, Facts, Report, Section, Sentence, Table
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
_ONLY_ECHOES = 0.9
"""An answer that follows the order shown this closely has nothing of its own to combine."""
_UNANIMOUS = 0.95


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
        self._groups = {by: answers.by(by) for by in get_args(By)}
        errors = Counter(result.error or "No ranking." for result in self._invalid.results)
        self._errors = errors.most_common()
        regrets = zip(answers.regrets.tolist(), answers.results, strict=True)
        self._worst = nlargest(_WORST_CASES, filter(itemgetter(0), regrets), key=itemgetter(0))
        self._order = _OrderEffects(answers.results)
        # The swapped pair regret is tested on the cases that have one.
        known = answers.take(np.flatnonzero(~np.isnan(answers.swapped)).tolist())
        own, swapped = known.regrets.tolist(), known.swapped.tolist()
        self._swap = paired_test(known.families, own, swapped) if known else None

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return {
            "run": {"label": self._run.header.label, **self._run.as_dict()},
            "warnings": list(self._warnings()),
            "findings": self._findings(),
            "synthesizers": [
                {"name": name, "places_too_high": places, "share": self._share(cost)}
                for name, places, cost in self._losses.misplacements
            ],
            "pairs": [
                {"above": above, "below": below, "share": self._share(cost)}
                for (above, below), cost in self._losses.costliest_pairs
            ],
            **{f"by_{by}": dict(self._group_dicts(by)) for by in get_args(By)},
            "invalid": {**self._part_dict(self._invalid), "errors": dict(self._errors)},
            "echoed": self._part_dict(self._echoed),
            "swapped_pair_regret": self._answers.swapped_pair_regret,
            "swapped_p_value": self._swap and self._swap.p_value,
            **self._order.as_dict(),
            "worst_cases": [
                case.model_dump(mode="json", include=_CASE_KEYS)
                | {"pair_regret": regret, "oracle": list(case.oracle.ranking)}
                for regret, case in self._worst
            ],
        }

    def report(self) -> Report:
        header, answers, worst = self._run.header, self._answers, list[Sentence | Facts]()
        for loss, case in self._worst:
            repeat = f", repeat {case.repeat}" if header.repeats > 1 else ""
            answer = ", ".join(case.ranking) if case.ranking else f"invalid: {case.error}"
            facts = {"  Answer": answer, "  Oracle": ", ".join(case.oracle.ranking)}
            if case.reason:
                facts["  Reason"] = shorten(case.reason, _LONGEST_REASON)
            heading = f"{case.case}{repeat}: pair regret {pair_regret.format(loss)}"
            worst += [Sentence(heading), Facts(facts)]
        regret, gain = _figures(answers)
        opening = (
            f"{display_name(header.label, header)}: {count(len(answers), 'answer')} on "
            f"{answers.extent}. Pair regret is {regret}, where 0 is perfect and 0.5 is chance. "
            f"Skill is {gain}, where 0 is best-fixed's."
        )
        # A baseline is never shown the order, so any likeness to it is luck.
        sees_the_order = header.may_call_unseen or self._run.summary.spend.calls
        order = Bullets(list(self._order.findings()) if sees_the_order else [])
        parts = [
            Sentence(opening),
            *(Sentence(warning, "caution") for warning in self._warnings()),
            Section("", [Bullets(self._findings(), "strong"), order]),
            *self._tables(),
            Section("The worst cases, which `show` replays", worst) if worst else None,
        ]
        return Report(parts, title="Where does this run lose?", name="diagnosis")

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
        faults = {"only repeat the order shown": self._echoed, "are invalid": self._invalid}
        for fault, part in faults.items():
            if not part:
                continue
            share = self._part_dict(part)["share"]
            text = f"{len(part)} of {len(self._answers)} answers {fault} ({share:.0%} of the loss)."
            if part is self._invalid:
                text += f" The commonest fault: {self._errors[0][0]}"
            yield share + 1e-9, text
        for item in self._losses.most_misplaced:
            share = self._share(item.cost)
            leaning = f"It {_leaning(item)} by {abs(item.places):.1f} places on average."
            yield share, f"{leaning} Wrong pairs with it make {share:.0%} of the loss."
        if self._losses.pairs and not self._losses.most_misplaced:
            yield 0.0, "No costly synthesizer is placed too high or too low on the whole."

    def _worst_group(self, by: By) -> str | None:
        if len(groups := self._groups[by]) < 2:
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
        own = pair_regret.format(self._answers.regret)
        swapped = pair_regret.format(self._answers.swapped_pair_regret)
        figures = f"{own} on their own tables and {swapped} on others (p {p_value(swap.p_value)})"
        if swap.p_value > ALPHA:
            return f"Nothing shows that it reads the table: its answers score {figures}."
        verb = "reads" if swap.difference > 0 else "misreads"
        return f"It {verb} the table: its answers score {figures}."

    def _tables(self) -> Iterator[Table]:
        misplaced = [
            (name, f"{places:+z.1f}", f"{self._share(cost):.0%}")
            for name, places, cost in (self._losses.misplacements if self._losses.pairs else ())
        ]
        figures = [Column(t, figure=True) for t in ("Places too high", "Loss in its pairs")]
        yield Table(["Synthesizer", *figures], misplaced)
        pairs = [
            (f"{above} above {below}", f"{self._share(cost):.0%}")
            for (above, below), cost in self._losses.costliest_pairs[:_PAIRS_SHOWN]
        ]
        yield Table(["Wrong pair", Column("Share of the loss", figure=True)], pairs)
        figures = [Column(title, figure=True) for title in ("Answers", "Pair regret", "Skill")]
        for by, groups in self._groups.items():
            rows = [(name, str(len(g)), *_figures(g), _main_fault(g)) for name, g in groups.items()]
            yield Table([_GROUP_TITLES[by], *figures, "Mainly"], rows)

    def _share(self, cost: float) -> float:
        return cost / (self._answers.regret or 1.0)

    def _part_dict(self, part: Answers) -> dict[str, Any]:
        cost = float(part.regrets.sum()) / len(self._answers)
        return {"cases": len(part), "share": self._share(cost)}

    def _group_dicts(self, by: By) -> Iterator[tuple[str, dict[str, Any]]]:
        for name, part in self._groups[by].items():
            misplaced = _losses(part).most_misplaced
            figures = self._part_dict(part) | {m: part.means[m] for m in ("pair_regret", "skill")}
            figures["overrated"] = [item.synthesizer for item in misplaced if item.places > 0]
            figures["underrated"] = [item.synthesizer for item in misplaced if item.places < 0]
            yield name, figures


def _losses(answers: Answers) -> Losses:
    return Losses([[result] for result in answers.results if result.ranking], len(answers))


def _figures(part: Answers) -> tuple[str, str]:
    """Return a part's pair regret and skill, formatted."""
    return pair_regret.format(part.regret), skill.format(part.means[skill.name])


def _leaning(item: Misplacement) -> str:
    return f"{'overrates' if item.places > 0 else 'underrates'} {item.synthesizer}"


def _main_fault(part: Answers) -> str:
    if part.where(is_invalid).regrets.sum() > part.regrets.sum() / 2:
        return "invalid answers"
    return next(map(_leaning, _losses(part).most_misplaced), "")


class _OrderEffects:
    """How far single answers follow the order shown and agree, and whether voting helps.

    A case's single answers are its votes, or else its repeats.
    """

    def __init__(self, results: Sequence[CaseResult]) -> None:
        self._kind = "votes" if any(result.votes for result in results) else "repeats"
        cases: dict[object, CaseResult] = {}
        rankings, following = defaultdict(list), defaultdict(list)
        for result in results:
            key = result.slot if self._kind == "votes" else result.case
            for single in result.votes or [result]:
                if single.ranking:
                    cases.setdefault(key, result)
                    rankings[key].append(single.ranking)
                    following[key].append(rank_correlation(single.ranking, single.shown))
        families, means = [c.family for c in cases.values()], [*map(fmean, following.values())]
        self._following = paired_test(families, [0.0] * len(means), means) if cases else None
        self._is_swayed = bool(self._following and self._following.p_value <= ALPHA)
        self._only_echoes = bool(means) and abs(fmean(means)) >= _ONLY_ECHOES

        self._agreement = self._single = self._combined = self._gain = None
        # With one answer a case, voting is likely to help if the order shown sways it.
        self._helps = self._is_swayed and not self._only_echoes
        if several := [(cases[key], own) for key, own in rankings.items() if own[1:]]:
            pairs = (starmap(rank_correlation, combinations(own, 2)) for _, own in several)
            self._agreement = fmean(map(fmean, pairs))
            alone = [fmean(pair_regret.score(r, c.oracle) for r in own) for c, own in several]
            voted = [pair_regret.score(borda(own, c.shown), c.oracle) for c, own in several]
            self._single, self._combined = fmean(alone), fmean(voted)
            self._gain = paired_test([case.family for case, _ in several], alone, voted)
            self._helps = self._gain.p_value <= ALPHA and self._gain.difference < 0

    def as_dict(self) -> dict[str, Any]:
        test = self._following
        return {
            "order_shown": test and {"spearman": test.difference, "p_value": test.p_value},
            "agreement": self._agreement,
            "voting": {
                "helps": self._helps,
                "single_pair_regret": self._single,
                "combined_pair_regret": self._combined,
                "p_value": self._gain and self._gain.p_value,
                "findings": list(self.findings()),
            },
        }

    def findings(self) -> Iterator[str]:
        """Yield the sentences on the order shown, on agreement and on voting."""
        if not (test := self._following):
            return
        figures = f"Spearman {spearman.format(test.difference)} with it, p {p_value(test.p_value)}"
        if self._is_swayed:
            yield f"The order shown sways its answers ({figures}; 1 is a copy and 0 no influence)."
        else:
            yield f"Nothing shows that the order shown sways its answers ({figures})."
        if self._agreement is not None:
            agreement = spearman.format(self._agreement)
            yield f"Two {self._kind} of one case agree with a Spearman of {agreement}."
        yield self._advice()

    def _advice(self) -> str:
        if self._only_echoes and not self._helps:
            return "Voting cannot help: its answers hold little but the order shown."
        if not self._gain:
            if self._helps:
                return "Voting is likely to help: --votes 5 averages the order shown out."
            return "To see whether voting would help, run it with --repeats 3."
        if (self._agreement or 0) >= _UNANIMOUS and not self._helps:
            return f"Voting has little to gain, since its {self._kind} nearly always agree."
        single, combined = map(pair_regret.format, (self._single, self._combined))
        figures = f"pair regret is {single} for one valid answer and {combined} for its"
        figures += f" {self._kind} combined (p {p_value(self._gain.p_value)})"
        if not self._helps:
            return f"Nothing shows that voting helps: {figures}."
        return f"Voting helps: {figures}." + ("" if self._kind == "votes" else " Try --votes 5.")
