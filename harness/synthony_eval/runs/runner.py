"""Asks one agent its cases and scores each answer. A reply is logged before the agent sees it."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from synthony_eval.agents.protocol import Answer, ask
from synthony_eval.benchmark.benchmark import EvalCase
from synthony_eval.benchmark.scorer import score_ranking
from synthony_eval.errors import FatalProviderError, ProviderError, StorageError, SynthonyError
from synthony_eval.llm.chat import Model, Reply, Request
from synthony_eval.llm.client import ClientEvent
from synthony_eval.llm.secrets import HIDDEN
from synthony_eval.llm.settings import KEY_LIKE
from synthony_eval.runs.records import Call, CaseResult, Charge, Slot, Spend
from synthony_eval.runs.run_log import RunLog
from synthony_eval.runs.run_plan import current_model

# Each of these has used up its retries, so the provider is down and the rest can wait for resume.
_MOST_UNANSWERED_IN_A_ROW = 20
# The folders of an absolute path, up to its last part.
_FOLDERS = re.compile(r"""(?<![^\s'"(\[=,])(?:[A-Za-z]:)?(?:[/\\][^\s'"/\\]+)+[/\\](?=[^\s'"])""")


class Runner:
    """Takes one open run as far as it can go."""

    def __init__(self, log: RunLog, model: Model) -> None:
        self._log, self._model = log, model
        self._unanswered_in_a_row = 0
        self._halted = False

    async def run(self) -> None:
        """Ask the unfinished cases, as many at once as the model's settings allow."""
        plan, tally = self._log.plan, self._log.tally
        # The least tried go first, or cases that a provider always refuses would block the rest.
        due = plan.pending(tally.finished)
        pending = iter(sorted(due, key=lambda pair: tally.unanswered[pair[0].id, pair[1]]))
        async with asyncio.TaskGroup() as workers:
            for _ in range(plan.model.concurrency if plan.model else 1):
                workers.create_task(self._work(pending))

    async def _work(self, pending: Iterator[tuple[EvalCase, int]]) -> None:
        for case, repeat in pending:
            # It halts between cases only: a call in flight is paid for, and its reply is wanted.
            if self._halted:
                return
            try:
                self._log.append(await self._ask(case, repeat))
            except StorageError as error:
                self._note_fault(error, halt=True)
            # An offline or cached case never waits, and would keep Ctrl-C and other runs out.
            await asyncio.sleep(0)

    async def _ask(self, case: EvalCase, repeat: int) -> CaseResult:
        plan = self._log.plan
        shown = case.case(plan.header.seed, repeat)
        recorder = _Recorder(self._model, self._log, (case.id, repeat))
        trials = plan.trial_runner(case)
        answer = Answer(None)
        try:
            with plan.agent_for(case, recorder, trials) as agent:
                answer = await ask(agent, shown)
        except SynthonyError as error:
            recorder.fault = error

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
            table=case.table,
            intent=case.intent.name,
            stresses=tuple(key for key, stress in case.profile.stress.items() if stress.stressed),
            shown=shown.candidates,
            ranking=ranking,
            reason=answer.reason,
            read_as=answer.read_as,
            error=answer.error and _storable(answer.error),
            oracle=case.solution,
            metrics=None if fault else score_ranking(ranking, case.solution),
            best_fixed=case.best_fixed,
            remeasure=case.remeasure,
            spend=recorder.spend,
            trials=tuple(trials.taken.values()),
            measuring_seconds=round(case.measuring_seconds, 3) if plan.trials else None,
        )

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
                raise
            except asyncio.CancelledError:
                self.abandoned = True
                raise
            finally:
                self.log.retrying.discard(self.slot)
        self.spend = self.spend.plus(reply)
        return reply


def _may_pass(fault: Exception) -> bool:
    return isinstance(fault, ProviderError) and not isinstance(fault, FatalProviderError)


def _storable(message: str) -> str:
    """Return an error's text with nothing like a key, and each path cut to its last part."""
    return KEY_LIKE.sub(HIDDEN, _FOLDERS.sub("", message))
