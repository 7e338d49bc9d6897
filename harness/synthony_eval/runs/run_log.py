"""An open run file: what it already holds, and the one way to add to it."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Self

from synthony_eval.agents.protocol import ReportedCall
from synthony_eval.benchmark.cases import Case
from synthony_eval.errors import StorageError, SynthonyError
from synthony_eval.files.jsonl import JsonlWriter
from synthony_eval.llm.chat import Model, Reply, Request, Usage
from synthony_eval.llm.client import ClientEvent
from synthony_eval.llm.cost import Budget
from synthony_eval.llm.secrets import HIDDEN, map_texts, redact_settings
from synthony_eval.llm.settings import KEY_LIKE
from synthony_eval.runs.records import (
    Call,
    CaseResult,
    Charge,
    Line,
    Reservation,
    Resumption,
    Slot,
    Spend,
    now,
    package_versions,
    take_reply,
)
from synthony_eval.runs.run_file import Run, RunTally
from synthony_eval.runs.run_lines import read_body
from synthony_eval.runs.run_plan import RunPlan, price_record

current_recorder: ContextVar["Recorder"] = ContextVar("current_recorder")
"""The recorder of the call that this task is making."""


class RunLog:
    """Writes one run. As a context manager it holds the file's lock, and ends with a summary."""

    def __init__(self, plan: RunPlan, budget: Budget) -> None:
        self.plan, self.header, self.tally = plan, plan.header, RunTally(plan.header)
        self.budget = budget
        """Shared with the other runs of its experiment."""
        self.stopped: str | None = None
        """Why the run is incomplete."""
        self.last_reply: Reply | None = None
        """The last reply that the file held when it was opened."""
        self.unfinished_calls: dict[Slot, list[Call]] = defaultdict(list)
        """The calls that the file held of cases that are still open. They are replayed."""
        self.retrying: set[Slot] = set()
        self.was_opened = False
        self._writer = JsonlWriter(plan.path)

    def __enter__(self) -> Self:
        """Lock the file for this process, and only then read what it holds."""
        with ExitStack() as lock:
            lock.enter_context(self._writer)
            for line in read_body(self.plan.path, self.header, {c.id: c for c in self.plan.cases}):
                self.tally.add(line)
                if isinstance(line, Call) and not line.reported:
                    self.unfinished_calls[line.slot].append(line)
                    self.last_reply = line.reply
                elif isinstance(line, CaseResult) and line.metrics:
                    self.unfinished_calls.pop(line.slot, None)
            self._lock = lock.pop_all()
        self.was_opened = True
        return self

    def __exit__(self, *_: object) -> None:
        # The summary can be worked out again from the other lines, so a full disk may lose it.
        with self._lock, suppress(StorageError):
            if (last := self.tally.last_line) and last.type != "summary":
                self.append(self.run.summary)

    @property
    def run(self) -> Run:
        tally = self.tally
        return Run(self.plan.path, self.header, tally.summary(self.stopped), tally.in_force)

    def append(self, line: Line) -> None:
        """Write a line. A case's line is given its checksum."""
        if isinstance(line, CaseResult):
            line = line.model_copy(update={"checksum": line.checksum_in(self.header)})
        self._writer.append(line)
        self.tally.add(line)

    def mark_resumed(self) -> None:
        """Write the settings with which the run goes on."""
        line = Resumption(
            created=now(),
            model=self.plan.model and redact_settings(self.plan.model),
            price=price_record(self.plan.model),
            max_cost=self.budget.limit,
            versions=package_versions(),
        )
        self.append(line)


@dataclass
class Recorder:
    """The model as one case sees it. Each reply is logged before the agent gets it."""

    model: Model
    log: RunLog
    slot: Slot
    spend: Spend = field(default_factory=Spend)
    fault: Exception | None = None
    """Kept here, so that an agent which swallows the error is still not scored on an outage."""
    abandoned: bool = False
    """The agent cancelled a call."""

    async def complete(self, request: Request) -> Reply:
        reply = take_reply(self.log.unfinished_calls.get(self.slot, []), request)
        if reply is None:
            current_recorder.set(self)
            case, repeat = self.slot
            try:
                reply = await self.model.complete(request)
                self.log.append(Call(case=case, repeat=repeat, request=request, reply=reply))
            except Exception as error:
                is_ours = isinstance(error, SynthonyError)
                self.fault = error if is_ours else SynthonyError(f"The call failed: {error!r}")
                raise
            except asyncio.CancelledError:
                self.abandoned = True
                raise
            finally:
                self.log.retrying.discard(self.slot)
        self.spend = self.spend.plus(reply)
        return reply

    def add_event(self, event: ClientEvent) -> None:
        """Log a client's retry, reservation or charge under this case.

        Raises:
            StorageError: A reservation could not be written. The client then sends nothing.
        """
        case, repeat = self.slot
        if event.kind == "retry":
            self.log.retrying.add(self.slot)
        elif event.kind == "reserve":
            self.log.append(Reservation(case=case, repeat=repeat, at_most=event.at_most or 0.0))
        elif event.kind == "charge":
            cost, at_most = event.cost, event.at_most
            line = Charge(case=case, repeat=repeat, cause=event.message, cost=cost, at_most=at_most)
            self.spend = self.spend.plus_charge(line)
            # The case's own line meets the same full disk, and stops the run.
            with suppress(StorageError):
                self.log.append(line)

    def add_reported(self, calls: Sequence[ReportedCall], shown: Case, seconds: float) -> None:
        """Log the calls that the agent made with its own client, which share the case's time."""
        case, repeat = self.slot
        for reported in calls:
            without_keys = map_texts(reported.model_dump(), lambda text: KEY_LIKE.sub(HIDDEN, text))
            call = ReportedCall.model_validate(without_keys)
            inputs, outputs = call.input_tokens, call.output_tokens
            is_counted = inputs is not None and outputs is not None
            request = Request(messages=call.messages, candidates=shown.candidates, seed=shown.seed)
            reply = Reply(
                message={"role": "assistant", "content": call.reply},
                text=call.reply,
                usage=Usage(input_tokens=inputs, output_tokens=outputs) if is_counted else None,
                cost=call.cost,
                seconds=seconds / len(calls),
            )
            line = Call(case=case, repeat=repeat, request=request, reply=reply, reported=True)
            self.log.append(line)
            self.spend = self.spend.plus(reply)
