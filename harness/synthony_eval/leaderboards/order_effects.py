"""How far a run's answers follow the order shown, how far they agree, and whether voting helps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, starmap
from statistics import fmean
from typing import Any

from synthony_eval.agents.protocol import borda
from synthony_eval.benchmark.cases import Ranking
from synthony_eval.benchmark.metrics import pair_regret, rank_correlation, spearman
from synthony_eval.benchmark.statistics import ALPHA, paired_test
from synthony_eval.reports.text import p_value
from synthony_eval.runs.records import CaseResult

_ONLY_ECHOES = 0.9
"""An answer that follows the order shown this closely has nothing of its own to combine."""
_UNANIMOUS = 0.95


class OrderEffects:
    """What the shuffled order does to a case's single answers: its votes, or else its repeats."""

    def __init__(self, results: Sequence[CaseResult]) -> None:
        self._has_votes = any(result.votes for result in results)
        cases: dict[object, CaseResult] = {}
        rankings: dict[object, list[Ranking]] = defaultdict(list)
        following: dict[object, list[float]] = defaultdict(list)
        for result in results:
            key = result.slot if self._has_votes else result.case
            for single in result.votes or [result]:
                if single.ranking:
                    cases.setdefault(key, result)
                    rankings[key].append(single.ranking)
                    following[key].append(rank_correlation(single.ranking, single.shown))
        families, means = (
            [case.family for case in cases.values()],
            [*map(fmean, following.values())],
        )
        self._following = paired_test(families, [0.0] * len(means), means) if cases else None
        several = [(cases[key], own) for key, own in rankings.items() if own[1:]]
        agreements = [fmean(starmap(rank_correlation, combinations(own, 2))) for _, own in several]
        self._agreement = fmean(agreements) if several else None
        self._regrets = list(zip(*starmap(_regrets, several), strict=True))
        families = [case.family for case, _ in several]
        self._gain = paired_test(families, self._regrets[0], self._regrets[1]) if several else None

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
        if abs(following) >= _ONLY_ECHOES and not self._voting_helps:
            return "Voting cannot help: its answers hold little but the order shown."
        if not self._gain:
            if self._voting_helps:
                return "Voting is likely to help: --votes 5 averages the order shown out."
            return "To see whether voting would help, run it with --repeats 3."
        if (self._agreement or 0) >= _UNANIMOUS and not self._voting_helps:
            return f"Voting has little to gain, since its {kind} nearly always agree."
        single, combined = (pair_regret.format(fmean(regrets)) for regrets in self._regrets)
        figures = (
            f"pair regret is {single} for one valid answer and {combined} for its {kind} combined "
            f"(p {p_value(self._gain.p_value)})"
        )
        if not self._voting_helps:
            return f"Nothing shows that voting helps: {figures}."
        return f"Voting helps: {figures}." + ("" if self._has_votes else " Try --votes 5.")


def _regrets(case: CaseResult, rankings: Sequence[Ranking]) -> tuple[float, float]:
    """Return the mean pair regret of one answer, and that of them all combined by Borda count."""
    combined = pair_regret.score(borda(rankings, case.shown), case.oracle)
    return fmean(pair_regret.score(ranking, case.oracle) for ranking in rankings), combined
