"""How far a run's answers follow the order shown, how far they agree, and whether voting helps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from synthony_eval.agents.protocol import borda
from synthony_eval.benchmark.cases import Ranking
from synthony_eval.benchmark.metrics import pair_regret, spearman
from synthony_eval.benchmark.statistics import ALPHA, PairedTest, paired_test
from synthony_eval.reports.text import p_value
from synthony_eval.runs.records import CaseResult

_ONLY_ECHOES = 0.9
"""An answer that follows the order shown this closely has nothing of its own to combine."""
_UNANIMOUS = 0.95


@dataclass(frozen=True)
class _Case:
    """A case's valid single answers: its votes, or else its repeats."""

    result: CaseResult
    shown: Sequence[Sequence[str]]
    rankings: Sequence[Ranking]

    @cached_property
    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        """Answers x candidates, as shown and as ranked, scaled so that a product is Spearman's."""
        names = self.result.oracle.ranking
        places = np.array(
            [[[*map(o.index, names)] for o in of] for of in (self.shown, self.rankings)]
        )
        centred = places - (len(names) - 1) / 2
        shown, ranked = centred / np.linalg.norm(centred[0, 0])
        return shown, ranked

    @property
    def following(self) -> float:
        shown, ranked = self._places
        return float((shown * ranked).sum() / len(ranked))

    @property
    def agreement(self) -> float:
        """The mean Spearman between two of its answers."""
        ranked, n = self._places[1], len(self.rankings)
        return float(((ranked.sum(axis=0) ** 2).sum() - n) / (n * (n - 1)))

    @property
    def regrets(self) -> tuple[float, float]:
        """The mean pair regret of one answer, and that of all of them combined by Borda count."""
        oracle = self.result.oracle
        combined = pair_regret.score(borda(self.rankings, self.result.shown), oracle)
        return fmean(pair_regret.score(ranking, oracle) for ranking in self.rankings), combined


class OrderEffects:
    """What the shuffled order does to a run's answers."""

    def __init__(self, results: Sequence[CaseResult]) -> None:
        self._has_votes = any(result.votes for result in results)
        answers: dict[object, list[tuple[CaseResult, Ranking, Ranking]]] = defaultdict(list)
        for result in (result for result in results if result.status == "ranked"):
            key = result.slot if self._has_votes else result.case
            singles = result.votes or [result]
            answers[key] += [(result, one.shown, one.ranking) for one in singles if one.ranking]
        columns = (zip(*own, strict=True) for own in answers.values())
        cases = [_Case(results[0], shown, rankings) for results, shown, rankings in columns]
        self._several = [case for case in cases if len(case.rankings) > 1]
        following = [case.following for case in cases]
        self._following = _test(cases, [0.0] * len(cases), following) if cases else None
        self._regrets = list(zip(*(case.regrets for case in self._several), strict=True))
        self._gain = _test(self._several, *self._regrets) if self._several else None
        self._agreement = fmean(case.agreement for case in self._several) if self._gain else None

    def as_dict(self) -> dict[str, Any]:
        """Return the keys that `--json` prints."""
        single, combined = map(fmean, self._regrets) if self._gain else (None, None)
        return {
            "order_shown": self._following
            and {"spearman": self._following.difference, "p_value": self._following.p_value},
            "agreement": self._agreement,
            "voting": {
                "helps": self._voting_helps,
                "single_pair_regret": single,
                "combined_pair_regret": combined,
                "p_value": self._gain and self._gain.p_value,
                "findings": list(self.findings()),
            },
        }

    @property
    def _follows_the_order(self) -> bool:
        return bool(self._following and self._following.p_value <= ALPHA)

    @property
    def _voting_helps(self) -> bool:
        """Whether combining answers gains beyond noise or, with one answer a case, is likely to."""
        if self._gain:
            return self._gain.p_value <= ALPHA and self._gain.difference < 0
        leaning = abs(self._following.difference) if self._following else 0.0
        return self._follows_the_order and leaning < _ONLY_ECHOES

    def findings(self) -> Iterator[str]:
        """Yield the sentences on the order shown, on agreement and on voting."""
        if not (test := self._following):
            return
        figures = f"Spearman {spearman.format(test.difference)} with it, p {p_value(test.p_value)}"
        if self._follows_the_order:
            yield f"The order shown sways its answers ({figures}; 1 is a copy and 0 no influence)."
        else:
            yield f"Nothing shows that the order shown sways its answers ({figures})."
        kind = "votes" if self._has_votes else "repeats"
        if self._agreement is not None:
            agreement = spearman.format(self._agreement)
            yield f"Two {kind} of one case agree with a Spearman of {agreement}."
        yield self._advice(kind, test.difference)

    def _advice(self, kind: str, following: float) -> str:
        if abs(following) >= _ONLY_ECHOES:
            return "Voting cannot help: its answers hold little but the order shown."
        if not self._gain:
            if self._voting_helps:
                return "Voting is likely to help: --votes 5 averages the order shown out."
            return "To see whether voting would help, run it with --repeats 3."
        if (self._agreement or 0) >= _UNANIMOUS:
            return f"Voting has little to gain, since its {kind} nearly always agree."
        single, combined = (pair_regret.format(fmean(regrets)) for regrets in self._regrets)
        figures = (
            f"pair regret is {single} for one valid answer and {combined} for its {kind} combined "
            f"(p {p_value(self._gain.p_value)})"
        )
        if not self._voting_helps:
            return f"Nothing shows that voting helps: {figures}."
        return f"Voting helps: {figures}." + ("" if self._has_votes else " Try --votes 5.")


def _test(cases: Sequence[_Case], a: Sequence[float], b: Sequence[float]) -> PairedTest:
    return paired_test([case.result.family for case in cases], a, b)
