"""The result of `optimize`, as JSON and as a report."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from synthony_eval.benchmark.metrics import pair_regret
from synthony_eval.benchmark.statistics import ALPHA, Interval
from synthony_eval.reports.parts import (
    Note,
    Report,
    Section,
    Sentence,
    Table,
    Verbatim,
    figure_columns,
)
from synthony_eval.reports.reportable import Reportable
from synthony_eval.reports.text import count, dollars, p_value
from synthony_eval.runs.records import Spend

_LEGEND = (
    "Before and After are pair regret on the round's few cases, where lower is better. Guidance "
    "that gains there is scored on the validation cases, which all rounds share."
)


@dataclass
class Proposal:
    """Guidance that a search tried, with its pair regret."""

    round: int
    guidance: str
    after: float
    """On the round's cases."""
    before: float
    """That of the guidance that it was written from, on the same cases."""
    validated: float | None = None
    """On the validation cases, if it did better on the round's."""


@dataclass(repr=False)
class Optimization(Reportable):
    """What a search for a better prompt found. A figure that it did not reach is `None`."""

    before: float | None = None
    """The starting prompt's pair regret on the held-out cases."""
    after: float | None = None
    """The same with the best guidance. It is `None` if the search had none to test."""
    change: Interval | None = None
    p_value: float | None = None
    guidance: str | None = None
    """The best guidance of the search, adopted or not."""
    path: Path | None = None
    """The prompt that was written. Only an adopted one is."""
    rounds: int = 0
    tried: tuple[Proposal, ...] = ()
    held_out_cases: int = 0
    held_out_families: tuple[str, ...] = ()
    spend: Spend = field(default_factory=Spend)
    stopped: str | None = None
    """Why the work ended before its verdict, if it did."""

    @property
    def adopted(self) -> bool:
        """Whether the guidance won beyond noise on the families that the search never saw."""
        if not self.change or self.p_value is None:
            return False
        return self.p_value <= ALPHA and pair_regret.is_gain(self.change.value)

    @property
    def calls(self) -> int:
        """The replies of both models that were used, cached ones included."""
        return self.spend.calls

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return {
            "adopted": self.adopted,
            "before": self.before,
            "after": self.after,
            "interval": self.change and [self.change.low, self.change.high],
            "p_value": self.p_value,
            "guidance": self.guidance,
            "path": self.path and str(self.path),
            "rounds": self.rounds,
            "tried": [asdict(proposal) for proposal in self.tried],
            "held_out": {"cases": self.held_out_cases, "families": list(self.held_out_families)},
            "calls": self.calls,
            "cached_calls": self.spend.cached_calls,
            "cost": self.spend.cost,
            "stopped": self.stopped,
        }

    def report(self) -> Report:
        cached = f" ({self.spend.cached_calls:,} cached)" if self.spend.cached_calls else ""
        used = f"{count(self.rounds, 'round')}, {count(self.calls, 'call')}{cached}"
        scores = figure_columns("Before", "After", "Validation")
        rows = [
            [str(p.round), *map(pair_regret.format, (p.before, p.after, p.validated)), p.guidance]
            for p in self.tried
        ]
        tried = [Table(["Round", *scores, "Guidance"], rows), Note(_LEGEND)]
        title = "The guidance" if self.adopted else "The guidance, not adopted"
        return Report(
            [
                Sentence(self._verdict(), "strong"),
                Sentence(f"{used}, cost {dollars(self.spend.cost)}."),
                Section("What was tried", tried) if rows else None,
                Section(title, [Verbatim(self.guidance)]) if self.guidance else None,
            ]
        )

    def _verdict(self) -> str:
        if self.stopped:
            return "The search is unfinished, and nothing is adopted."
        if not self.change or self.p_value is None:
            return "Found nothing: no guidance beat the starting prompt on the search's own cases."
        families = count(len(self.held_out_families), "family", "families")
        before, after = map(pair_regret.format, (self.before, self.after))
        evidence = (
            f"On {count(self.held_out_cases, 'case')} of {families} that the search never saw, "
            f"pair regret went from {before} to {after} (p {p_value(self.p_value)})."
        )
        if self.adopted:
            return f"Found a prompt that is better beyond noise. {evidence}"
        return f"Found nothing that is better beyond noise. {evidence}"
