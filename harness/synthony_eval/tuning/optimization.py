"""The result of `optimize`, as JSON and in words."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rich.console import Console, ConsoleOptions
from rich.text import Text

from synthony_eval.benchmark.metrics import pair_regret
from synthony_eval.benchmark.statistics import ALPHA, Interval
from synthony_eval.reports.text import count, dollars, p_value, paragraph, verbatim
from synthony_eval.runs.records import Spend


@dataclass(frozen=True)
class Optimization:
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
            "held_out": {"cases": self.held_out_cases, "families": list(self.held_out_families)},
            "calls": self.calls,
            "cached_calls": self.spend.cached_calls,
            "cost": self.spend.cost,
            "stopped": self.stopped,
        }

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        yield paragraph(self._verdict(), options.max_width, "bold")
        cached = f" ({self.spend.cached_calls:,} cached)" if self.spend.cached_calls else ""
        used = f"{count(self.rounds, 'round')}, {count(self.calls, 'call')}{cached}"
        yield paragraph(f"{used}, cost {dollars(self.spend.cost)}.", options.max_width)
        if self.guidance:
            yield Text()
            yield Text("The guidance" if self.adopted else "The guidance, not adopted", "bold")
            yield verbatim(self.guidance)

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
