"""Asking one agent its cases. Each reply is in the run file before the agent sees it."""

import asyncio
from collections.abc import Iterator, Set
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from traceback import extract_tb
from typing import get_args

from synthony_eval.agents.protocol import Answer, ReadAs
from synthony_eval.benchmark.benchmark import EvalCase
from synthony_eval.benchmark.cases import Case
from synthony_eval.benchmark.scorer import score_ranking
from synthony_eval.errors import FatalProviderError, ProviderError, StorageError, SynthonyError
from synthony_eval.llm.chat import Model, Reply, Request
from synthony_eval.llm.client import ClientEvent
from synthony_eval.parsing.reply import read_names
from synthony_eval.runs.records import Call, CaseResult, Charge, Slot, Spend
from synthony_eval.runs.run_log import RunLog
from synthony_eval.runs.run_plan import case_model, storable

# Each of these has used up its retries, so the provider is down and the rest can wait for resume.
_UNANSWERED_IN_A_ROW = 20


@dataclass
class _Recorder:
    """The model as one case sees it."""

    model: Model
    log: RunLog
    slot: Slot
    spend: Spend = field(default_factory=Spend)
    fault: Exception | None = None
    abandoned: bool = False

    async def complete(self, request: Request) -> Reply:
        reply = self.log.replay(self.slot, request)
        if reply is None:
            case, repeat = self.slot
            try:
                reply = await self.model.complete(request)
                self.log.append(Call(case=case, repeat=repeat, request=request, reply=reply))
            except Exception as error:
                # Kept here, so that an agent which swallows it is still not scored on an outage.
                ours = isinstance(error, SynthonyError)
                self.fault = error if ours else SynthonyError(f"The call failed: {error!r}")
                raise
            except asyncio.CancelledError:
                self.abandoned = True
                raise
            finally:
                self.log.retrying.discard(self.slot)
        self.spend = self.spend.plus(reply)
        return reply


def note(event: ClientEvent) -> None:
    """Puts a retry or a charge down to the case in hand."""
    recorder = case_model.get(None)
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


class Runner:
    def __init__(self, log: RunLog, model: Model) -> None:
        self._log, self._model = log, model
        self._unanswered = 0
        self._halted = False

    async def run(self) -> None:
        job, tally = self._log.job, self._log.tally
        # The least tried go first, or cases that a provider always refuses would block the rest.
        due = job.pending(tally.finished)
        pending = iter(sorted(due, key=lambda one: tally.unanswered[one[0].id, one[1]]))
        async with asyncio.TaskGroup() as workers:
            for _ in range(job.model.concurrency if job.model else 1):
                workers.create_task(self._work(pending))

    async def _work(self, pending: Iterator[tuple[EvalCase, int]]) -> None:
        """Stops between cases only: a call in flight is paid for, and its reply is wanted."""
        for problem, repeat in pending:
            if self._halted:
                return
            try:
                self._log.append(await self._ask(problem, repeat))
            except StorageError as error:
                self._stop(error, halt=True)
            # An offline or cached case never waits, and would keep Ctrl-C and other runs out.
            await asyncio.sleep(0)

    async def _ask(self, problem: EvalCase, repeat: int) -> CaseResult:
        job = self._log.job
        case = problem.case(job.header.seed, repeat)
        recorder = _Recorder(self._model, self._log, (problem.id, repeat))
        trials = job.trial_runner(problem)
        try:
            answer = _checked(await job.ask(problem, case, recorder, trials), case)
        except (Exception, SystemExit) as error:
            if isinstance(error, SynthonyError):
                recorder.fault = error
            answer = Answer(None, error=f"The agent raised {error!r} {_place(error)}.")

        if recorder.abandoned and not answer.ranking:
            recorder.fault = ProviderError("The agent stopped waiting for the model's reply.")
        if fault := recorder.fault:
            self._unanswered += 1
            passing = isinstance(fault, ProviderError) and not isinstance(fault, FatalProviderError)
            self._stop(fault, halt=not passing or self._unanswered >= _UNANSWERED_IN_A_ROW)
            answer = Answer(None, error=str(fault))
        else:
            self._unanswered = 0
        ranking = tuple(answer.ranking) if answer.ranking else None
        return CaseResult(
            case=problem.id,
            repeat=repeat,
            status="unanswered" if fault else "ranked" if ranking else "failed",
            table=problem.table,
            intent=problem.intent.name,
            stresses=tuple(
                key for key, stress in problem.profile.stress.items() if stress.stressed
            ),
            shown=case.candidates,
            ranking=ranking,
            reason=answer.reason,
            read_as=answer.read_as,
            error=answer.error and storable(answer.error),
            oracle=problem.solution,
            metrics=None if fault else score_ranking(ranking, problem.solution),
            best_fixed=problem.best_fixed,
            remeasure=problem.remeasure,
            spend=recorder.spend,
            trials=tuple(trials.taken.values()),
            measuring_seconds=round(problem.measuring_seconds, 3) if job.trials else None,
        )

    def _stop(self, cause: Exception, *, halt: bool) -> None:
        if not self._halted:
            self._log.stopped = storable(str(cause))
        self._halted |= halt


def _place(error: BaseException) -> str:
    """The line of the agent's `rank` that led to the error."""
    frames = extract_tb(error.__traceback__)
    frame = ([frame for frame in frames if frame.name == "rank"] or frames)[-1]
    return f"({Path(frame.filename).name}, line {frame.lineno})"


def _checked(answer: object, case: Case) -> Answer:
    """An agent's answer, which may come from anyone's code, with a valid ranking or none."""
    if not isinstance(answer, Answer):
        return Answer(None, error=f"`rank` must return an Answer, not {type(answer).__name__}.")
    reason = None if answer.reason is None else str(answer.reason)
    if answer.ranking is None:
        return Answer(None, reason, str(answer.error or "The agent gave no ranking."))
    if isinstance(answer.ranking, Set | str):
        return Answer(None, reason, "A ranking is a list of names, best first.")
    reading = read_names([str(name) for name in answer.ranking], case.candidates)
    read_as = answer.read_as if answer.read_as in get_args(ReadAs) else None
    return Answer(reading.ranking, reason, reading.fault, read_as)
