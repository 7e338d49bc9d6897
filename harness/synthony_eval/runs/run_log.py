"""An open run file: what it already holds, and the one way to add to it."""

from collections import defaultdict
from contextlib import suppress
from typing import Self

from synthony_eval.errors import StorageError
from synthony_eval.files.jsonl import JsonlWriter
from synthony_eval.llm.chat import Reply, Request
from synthony_eval.llm.cost import Budget
from synthony_eval.runs.records import Call, CaseResult, Line, Slot
from synthony_eval.runs.run_file import Run, RunTally, read_body
from synthony_eval.runs.run_plan import RunPlan


class RunLog:
    def __init__(self, job: RunPlan, budget: Budget) -> None:
        self.job = job
        self.budget = budget
        """Shared with the other runs of its experiment."""
        self.tally = RunTally(job.header)
        self.stopped: str | None = None
        self.retrying: set[Slot] = set()
        self._unfinished_calls: dict[Slot, list[Call]] = defaultdict(list)
        self._journal = JsonlWriter(job.path)
        self._needs_summary = False
        self.is_open = False

    def __enter__(self) -> Self:
        """Takes the file for this process, and only then reads it."""
        self._journal.__enter__()
        try:
            for line in read_body(self.job.path):
                self._remember(line)
        except BaseException:
            self._journal.__exit__()
            raise
        self.is_open = True
        return self

    def __exit__(self, *_: object) -> None:
        # The summary can be worked out again from the other lines, so a full disk may lose it.
        with suppress(StorageError):
            if self._needs_summary:
                self.append(self.run.summary)
        self.is_open = False
        self._journal.__exit__()

    @property
    def run(self) -> Run:
        return Run(
            self.job.path, self.job.header, self.tally.summary(self.stopped), self.tally.in_force
        )

    def append(self, line: Line) -> None:
        self._journal.append(line)
        self.tally.add(line)
        self._needs_summary = line.type != "summary"

    def replay(self, slot: Slot, request: Request) -> Reply | None:
        """The reply that this request already got, before the run was stopped."""
        calls = self._unfinished_calls.get(slot, [])
        for position, call in enumerate(calls):
            if call.request == request:
                return calls.pop(position).reply
        return None

    def _remember(self, line: Line) -> None:
        self.tally.add(line)
        self._needs_summary = line.type != "summary"
        if isinstance(line, Call):
            self._unfinished_calls[line.slot].append(line)
        elif isinstance(line, CaseResult) and line.metrics:
            self._unfinished_calls.pop(line.slot, None)
