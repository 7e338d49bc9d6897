"""Asks one agent its cases and scores each answer. A reply is logged before the agent sees it."""

import asyncio
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic

from synthony_eval.agents.protocol import Answer, ReportedCall, ask
from synthony_eval.benchmark.benchmark import EvalCase
from synthony_eval.benchmark.cases import Case
from synthony_eval.benchmark.scorer import score_ranking
from synthony_eval.errors import (
    BudgetError,
    FatalProviderError,
    ProviderError,
    StorageError,
    SynthonyError,
)
from synthony_eval.llm.chat import Model, Reply, Request, Usage
from synthony_eval.llm.client import ClientEvent
from synthony_eval.llm.cost import price_of, worst_cost
from synthony_eval.llm.secrets import HIDDEN
from synthony_eval.llm.settings import KEY_LIKE
from synthony_eval.runs.records import Call, CaseResult, Charge, Slot, Spend, case_facts
from synthony_eval.runs.run_log import RunLog
from synthony_eval.runs.run_plan import current_model

logger = logging.getLogger(__name__)

# Each of these has used up its retries, so the provider is down and the rest can wait for resume.
_MOST_UNANSWERED_IN_A_ROW = 20
# An agent that has crashed on so many cases, and answered none, is broken.
_MOST_CRASHES_AT_THE_START = 20
# The folders of an absolute path, up to its last part.
_FOLDERS = re.compile(r"""(?<![^\s'"(\[=,])(?:[A-Za-z]:)?(?:[/\\][^\s'"/\\]+)+[/\\](?=[^\s'"])""")


class Runner:
    """Takes one open run as far as it can go."""

    def __init__(self, log: RunLog, model: Model) -> None:
        self._log, self._model = log, model
        self._unanswered_in_a_row = 0
        self._early_crashes: list[CaseResult] = []
        """Held back until an answer shows that the agent works, and only then scored as failed."""
        self._has_answered = False
        self._has_warned_of_cost = False
        self._halted = False

    async def run(self) -> None:
        """Ask the unfinished cases, as many at once as the model's settings allow."""
        plan, tally = self._log.plan, self._log.tally
        if self._log.budget.limit is not None and plan.may_call_unseen:
            logger.warning(
                "--max-cost cannot hold back calls that %s makes with a client of its own. It "
                "counts those that the agent reports, and stops between cases.",
                plan.header.label,
            )
        # The least tried go first, or cases that a provider always refuses would block the rest.
        due = plan.pending(tally.finished)
        pending = iter(sorted(due, key=lambda pair: tally.unanswered[pair[0].id, pair[1]]))
        async with asyncio.TaskGroup() as workers:
            for _ in range(plan.model.concurrency if plan.model else 1):
                workers.create_task(self._work(pending))
        if self._early_crashes and not self._has_answered:
            self._stop_as_broken()

    async def _work(self, pending: Iterator[tuple[EvalCase, int]]) -> None:
        for case, repeat in pending:
            # It halts between cases only: a call in flight is paid for, and its reply is wanted.
            if self._halted:
                return
            try:
                self._check_own_spending()
                self._record(await self._ask(case, repeat))
            except (BudgetError, StorageError) as error:
                self._note_fault(error, halt=True)
            # An offline or cached case never waits, and would keep Ctrl-C and other runs out.
            await asyncio.sleep(0)

    async def _ask(self, case: EvalCase, repeat: int) -> CaseResult:
        plan = self._log.plan
        shown = case.case(plan.header.seed, repeat)
        recorder = _Recorder(self._model, self._log, (case.id, repeat))
        trials = plan.trial_runner(case)
        answer, start = Answer(None), monotonic()
        try:
            with plan.agent_for(case, recorder, trials) as agent:
                answer = await ask(agent, shown)
        except SynthonyError as error:
            recorder.fault = error
        if answer.calls:
            self._count_reported(answer.calls)
            recorder.add_reported(answer.calls, shown, monotonic() - start)

        if recorder.abandoned and not answer.ranking:
            recorder.fault = ProviderError("The agent stopped waiting for the model's reply.")
        if fault := recorder.fault:
            self._unanswered_in_a_row += 1
            is_down = self._unanswered_in_a_row >= _MOST_UNANSWERED_IN_A_ROW
            self._note_fault(fault, halt=is_down or not _may_pass(fault))
            answer = Answer(None, error=str(fault))
        else:
            self._unanswered_in_a_row = 0
        ranking = tuple(answer.ranking) if answer.ranking else None
        return CaseResult(
            case=case.id,
            repeat=repeat,
            status="unanswered" if fault else "ranked" if ranking else "failed",
            **case_facts(case),
            shown=shown.candidates,
            ranking=ranking,
            reason=answer.reason,
            read_as=answer.read_as,
            votes=tuple(answer.votes),
            error=answer.error and _storable(answer.error),
            traceback=answer.traceback and _storable(answer.traceback),
            oracle=case.solution,
            metrics=None if fault else score_ranking(ranking, case.solution),
            best_fixed=case.best_fixed,
            remeasure=case.remeasure,
            spend=recorder.spend,
            trials=tuple(trials.taken.values()),
            measuring_seconds=round(case.measuring_seconds, 3) if plan.trials else None,
        )

    def _record(self, result: CaseResult) -> None:
        tally = self._log.tally
        # A second crash on one case, by an agent that has answered others, lies with that case.
        is_the_cases_fault = result.slot in tally.crashed and tally.finished
        if result.traceback and not (self._has_answered or is_the_cases_fault):
            self._early_crashes.append(result)
            self._halted |= len(self._early_crashes) >= _MOST_CRASHES_AT_THE_START
            return
        self._log.append(result)
        self._has_answered |= result.metrics is not None and not result.traceback
        while self._early_crashes and self._has_answered:
            self._log.append(self._early_crashes.pop(0))

    def _stop_as_broken(self) -> None:
        """Leave the cases that crashed open, since they say nothing of the agent's rankings."""
        first = self._early_crashes[0]
        self._log.stopped = (
            f"{first.error} It answered no case, so its crashes are not scored. If you change its "
            "file, start a new run."
        )
        label = self._log.plan.header.label
        logger.warning("%s crashed on %s:\n%s", label, first.case, str(first.traceback).rstrip())
        with suppress(StorageError):
            for result in self._early_crashes:
                self._log.append(
                    result.model_copy(update={"status": "unanswered", "metrics": None})
                )

    def _check_own_spending(self) -> None:
        """Raise `BudgetError` if an agent that pays for its own calls may pass the limit next."""
        budget, dearest = self._log.budget, self._log.tally.max_case_cost
        if self._log.plan.model or budget.limit is None or not dearest:
            return
        if round(budget.spent + dearest, 12) > budget.limit:
            self._log.refused_cost = dearest
            raise BudgetError(
                f"Stopped at the cost limit of ${budget.limit:g}: ${budget.spent:.4f} is spent, "
                f"and a case has cost up to ${dearest:.4f}. Raise --max-cost."
            )

    def _count_reported(self, calls: Sequence[ReportedCall]) -> None:
        budget = self._log.budget
        budget.spent += sum(call.cost or 0.0 for call in calls)
        is_unknown = any(call.cost is None for call in calls)
        if is_unknown and budget.limit is not None and not self._has_warned_of_cost:
            self._has_warned_of_cost = True
            label = self._log.plan.header.label
            logger.warning("%s reports calls without a cost, so --max-cost cannot hold.", label)

    def _note_fault(self, fault: Exception, *, halt: bool) -> None:
        """Keep the latest reason why the run is incomplete, or the first that halted it."""
        if not self._halted:
            self._log.stopped = _storable(str(fault))
        self._halted |= halt


def record_event(event: ClientEvent) -> None:
    """Put a client's retry or charge down to the case that the current task is asking."""
    recorder = current_model.get(None)
    if not isinstance(recorder, _Recorder):
        return
    if event.kind == "retry":
        recorder.log.retrying.add(recorder.slot)
    elif event.kind == "charge":
        case, repeat = recorder.slot
        charge = Charge(
            case=case, repeat=repeat, cause=event.message, cost=event.cost, at_most=event.at_most
        )
        recorder.spend = recorder.spend.plus_charge(charge)
        # The case's own line meets the same full disk, and stops the run.
        with suppress(StorageError):
            recorder.log.append(charge)


@dataclass
class _Recorder:
    """The model as one case sees it: it logs each call, and replays those already logged."""

    model: Model
    log: RunLog
    slot: Slot
    spend: Spend = field(default_factory=Spend)
    fault: Exception | None = None
    """Kept here, so that an agent which swallows the error is still not scored on an outage."""
    abandoned: bool = False
    """The agent cancelled a call."""

    async def complete(self, request: Request) -> Reply:
        reply = self.log.replay(self.slot, request)
        if reply is None:
            case, repeat = self.slot
            try:
                reply = await self.model.complete(request)
                self.log.append(Call(case=case, repeat=repeat, request=request, reply=reply))
            except Exception as error:
                is_ours = isinstance(error, SynthonyError)
                self.fault = error if is_ours else SynthonyError(f"The call failed: {error!r}")
                if isinstance(error, BudgetError):
                    self._note_refusal(request)
                raise
            except asyncio.CancelledError:
                self.abandoned = True
                raise
            finally:
                self.log.retrying.discard(self.slot)
        self.spend = self.spend.plus(reply)
        return reply

    def add_reported(self, calls: Sequence[ReportedCall], shown: Case, seconds: float) -> None:
        """Log the calls that the agent made with its own client, which share the case's time."""
        case, repeat = self.slot
        for reported in calls:
            call = ReportedCall.model_validate(_without_keys(reported.model_dump()))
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
            self.log.append(
                Call(case=case, repeat=repeat, request=request, reply=reply, reported=True)
            )
            self.spend = self.spend.plus(reply)

    def _note_refusal(self, request: Request) -> None:
        if (model := self.log.plan.model) and (price := price_of(model)):
            worst = worst_cost(request, model.token_limit, price)
            self.log.refused_cost = max(self.log.refused_cost, worst)


def _may_pass(fault: Exception) -> bool:
    return isinstance(fault, ProviderError) and not isinstance(fault, FatalProviderError)


def _storable(message: str) -> str:
    """Return an error's text with nothing like a key, and each path cut to its last part."""
    return KEY_LIKE.sub(HIDDEN, _FOLDERS.sub("", message))


def _without_keys(value: object) -> object:
    """Return JSON data with nothing like a provider's key in its texts."""
    if isinstance(value, dict):
        return {name: _without_keys(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_keys(item) for item in value]
    return KEY_LIKE.sub(HIDDEN, value) if isinstance(value, str) else value
