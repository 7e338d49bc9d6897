"""An open run file: what it already holds, and the one way to add to it."""

from collections import defaultdict
from contextlib import suppress
from typing import Self

from synthony_eval.errors import StorageError
from synthony_eval.files.jsonl import JsonlWriter
from synthony_eval.llm.chat import Reply, Request
from synthony_eval.llm.cost import Budget
from synthony_eval.llm.secrets import redact_settings
from synthony_eval.runs.records import (
    Call,
    CaseResult,
    Line,
    PriceRecord,
    Resumption,
    Slot,
    Spend,
    now,
    package_versions,
    take_reply,
)
from synthony_eval.runs.run_file import Run
from synthony_eval.runs.run_lines import read_body
from synthony_eval.runs.run_plan import RunPlan
from synthony_eval.runs.run_tally import RunTally


class RunLog:
    """Writes one run. As a context manager it holds the file's lock, and ends with a summary."""

    def __init__(self, plan: RunPlan, budget: Budget) -> None:
        self.plan = plan
        self.budget = budget
        """Shared with the other runs of its experiment."""
        self.tally = RunTally(plan.header)
        self.stopped: str | None = None
        """Why the run is incomplete."""
        self.last_reply: Reply | None = None
        """The last reply that the file held when it was opened."""
        self.retrying: set[Slot] = set()
        self._unfinished_calls: dict[Slot, list[Call]] = defaultdict(list)
        self._writer = JsonlWriter(plan.path)
        self._needs_summary = False
        self.is_open = False

    def __enter__(self) -> Self:
        """Lock the file for this process, and only then read what it holds."""
        self._writer.__enter__()
        try:
            cases = {case.id: case for case in self.plan.cases}
            for line in read_body(self.plan.path, self.plan.header, cases):
                self._remember(line)
        except BaseException:
            self._writer.__exit__()
            raise
        self.is_open = True
        return self

    def __exit__(self, *_: object) -> None:
        # The summary can be worked out again from the other lines, so a full disk may lose it.
        with suppress(StorageError):
            if self._needs_summary:
                self.append(self.run.summary)
        self.is_open = False
        self._writer.__exit__()

    @property
    def run(self) -> Run:
        return Run(
            self.plan.path, self.plan.header, self.tally.summary(self.stopped), self.tally.in_force
        )

    def append(self, line: Line) -> None:
        """Write a line. A case's line is given its checksum."""
        if isinstance(line, CaseResult):
            stamps: dict[str, object] = {"checksum": line.checksum_in(self.plan.header)}
            if self.plan.header.may_call_unseen and not line.spend.calls:
                stamps["spend"] = Spend(cost=None)
            line = line.model_copy(update=stamps)
        self._writer.append(line)
        self.tally.add(line)
        self._needs_summary = line.type != "summary"

    def mark_resumed(self, price: PriceRecord | None = None) -> None:
        """Write the settings with which the run goes on."""
        model, limit = self.plan.model and redact_settings(self.plan.model), self.budget.limit
        self.append(
            Resumption(
                created=now(), model=model, price=price, max_cost=limit, versions=package_versions()
            )
        )

    def replay(self, slot: Slot, request: Request) -> Reply | None:
        """Return the reply that this request got before the run was stopped, if it got one."""
        return take_reply(self._unfinished_calls.get(slot, []), request)

    def _remember(self, line: Line) -> None:
        self.tally.add(line)
        self._needs_summary = line.type != "summary"
        if isinstance(line, Call) and not line.reported:
            self._unfinished_calls[line.slot].append(line)
            self.last_reply = line.reply
        elif isinstance(line, CaseResult) and line.metrics:
            self._unfinished_calls.pop(line.slot, None)
