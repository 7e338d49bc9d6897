"""The totals behind a run's summary, and the most that it can have paid."""

from collections import Counter

from synthony_eval.benchmark.scorer import Metrics, summarise
from synthony_eval.runs.records import (
    Call,
    CaseResult,
    Charge,
    Dropped,
    Header,
    Line,
    Reservation,
    Resumption,
    Slot,
    Spend,
    Summary,
)


class RunTally:
    """A run's totals, updated line by line so that a long run holds little in memory."""

    def __init__(self, header: Header) -> None:
        self.cases = len(header.case_ids) * header.repeats
        self.in_force: Header | Resumption = header
        self.spend = Spend()
        self.max_case_cost = 0.0
        """The most that a case is known to have cost."""
        self.dropped: Dropped | None = None
        self.unpriced_calls = 0
        """The calls that were made at an unknown price, and so have no known worst case."""
        self._settled = 0.0
        self._may_call_unseen = header.may_call_unseen
        self._reserved: dict[Slot, list[float]] = {}
        self.unanswered: Counter[Slot] = Counter()
        self.finished: dict[Slot, tuple[Metrics, Metrics | None]] = {}
        """The metrics of each finished case, and those of `best-fixed` on it."""
        self.failed: set[Slot] = set()
        self.crashed: set[Slot] = set()
        self._echoed: set[Slot] = set()
        # Few distinct values occur, and one shared object for each keeps memory nearly flat.
        self._interned: dict[Metrics, Metrics] = {}

    @property
    def left(self) -> int:
        """How many cases are still to be finished."""
        return 0 if self.dropped else self.cases - len(self.finished)

    @property
    def most_spent(self) -> float:
        """The most that the run can have paid, with unsettled attempts, but no `unpriced_calls`."""
        return self._settled + sum(map(sum, self._reserved.values()))

    def add(self, line: Line) -> None:
        """Count a line."""
        if isinstance(line, CaseResult):
            self._add_case(line)
        elif isinstance(line, Call):
            self._add_call(line)
        elif isinstance(line, Reservation):
            self._reserved.setdefault(line.slot, []).append(line.at_most)
        elif isinstance(line, Charge):
            self.spend = self.spend.plus_charge(line)
            self._settle(line.slot, line.at_most or 0.0 if line.cost is None else line.cost)
        elif isinstance(line, Dropped):
            self.dropped = line
        elif isinstance(line, Resumption):
            self.in_force = line

    def _add_call(self, call: Call) -> None:
        self.spend, cost = self.spend.plus(call.reply), call.reply.cost
        if call.reported:
            self._settled += cost or 0.0
        elif call.reply.cached:
            return
        elif cost is None and call.slot not in self._reserved:
            self.unpriced_calls += 1
        else:
            self._settle(call.slot, max(self._reserved[call.slot]) if cost is None else cost)

    def _settle(self, slot: Slot, cost: float) -> None:
        self._settled += cost
        # A case may have several calls in flight. Settling the least leaves an upper bound.
        if rest := sorted(self._reserved.pop(slot, ()))[1:]:
            self._reserved[slot] = rest

    def _add_case(self, result: CaseResult) -> None:
        slot = result.slot
        self.max_case_cost = max(self.max_case_cost, result.spend.cost or 0.0)
        self.finished.pop(slot, None)
        self.failed.discard(slot)
        self._echoed.discard(slot)
        if result.metrics:
            metrics = self._interned.setdefault(result.metrics, result.metrics)
            self.finished[slot] = metrics, result.best_fixed
        else:
            self.unanswered[slot] += 1
        if result.traceback:
            self.crashed.add(slot)
        if result.status == "failed":
            self.failed.add(slot)
        if result.ranking == result.shown:
            self._echoed.add(slot)

    def summary(self, stopped: str | None = None) -> Summary:
        """Return the summary so far. `stopped` says why the run is incomplete, if it is."""
        complete = not self.left
        scored = self.finished.values()
        unsure = self.spend.unsure_attempts + sum(map(len, self._reserved.values()))
        cost = None if self._may_call_unseen and not self.spend.calls else self.spend.cost
        return Summary(
            complete=complete,
            cases=self.cases,
            finished=len(self.finished),
            failed=len(self.failed),
            metrics=summarise([metrics for metrics, _ in scored], [fixed for _, fixed in scored]),
            echoed=len(self._echoed),
            spend=self.spend.model_copy(update={"cost": cost, "unsure_attempts": unsure}),
            stopped=None if complete else stopped or "The run was stopped before its end.",
            dropped=self.dropped.reason if self.dropped else None,
        )
