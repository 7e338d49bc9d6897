"""Asks one agent its cases and scores each answer."""

import asyncio
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from time import monotonic

from synthony_eval.agents.protocol import Answer, ReportedCall, ask
from synthony_eval.benchmark.benchmark import EvalCase
from synthony_eval.benchmark.scorer import score_ranking
from synthony_eval.errors import (
    BudgetError,
    FatalProviderError,
    ProviderError,
    StorageError,
    SynthonyError,
)
from synthony_eval.llm.chat import Model
from synthony_eval.llm.secrets import HIDDEN
from synthony_eval.llm.settings import KEY_LIKE
from synthony_eval.runs.recorder import Recorder
from synthony_eval.runs.records import CaseResult, case_facts
from synthony_eval.runs.run_log import RunLog

logger = logging.getLogger(__name__)

# Each of these has used up its retries, so the provider is down and the rest can wait for resume.
_MAX_UNANSWERED_IN_A_ROW = 20
# An agent that has crashed on so many cases, and answered none, is broken.
_MAX_EARLY_CRASHES = 20
# The folders of an absolute path, up to its last part.
_FOLDERS = re.compile(r"""(?<![^\s'"(\[=,])(?:[A-Za-z]:)?(?:[/\\][^\s'"/\\]+)+[/\\](?=[^\s'"])""")


async def ask_in_step(runners: Sequence["Runner"], cases: Sequence[EvalCase]) -> bool:
    """Ask the runs these cases, and return whether the cost limit let them all be asked.

    No run starts a case before all have started the one before. One repeat is done before the
    next, so runs that stop early have covered their cases evenly.
    """
    slots = [(case, n) for n in range(runners[0].log.plan.header.repeats) for case in cases]
    # The least tried go first, or cases that a provider always refuses would block the rest.
    slots.sort(key=lambda slot: max(r.log.tally.unanswered[slot[0].id, slot[1]] for r in runners))
    async with asyncio.TaskGroup() as tasks:
        for case, repeat in slots:
            if all(r.is_halted for r in runners) or any(r.budget_error for r in runners):
                break
            for runner in runners:
                await runner.start(case, repeat, tasks)
    if error := next((runner.budget_error for runner in runners if runner.budget_error), None):
        for runner in runners:
            runner.note_fault(error, halt=True)
    return not error


class Runner:
    """Takes one open run as far as it can go."""

    def __init__(self, log: RunLog, model: Model) -> None:
        self.log, self._model = log, model
        self.is_halted = False
        """No further case starts. Those in flight are paid for, and go on."""
        self.budget_error: BudgetError | None = None
        self._capacity = asyncio.Semaphore(log.plan.concurrency)
        self._unanswered_in_a_row = 0
        self._early_crashes: list[CaseResult] = []
        """Held back until an answer shows that the agent works, and only then scored as failed."""
        self._has_answered = False
        self._has_warned_of_cost = False
        self._pays_for_itself = log.budget.limit is not None and log.plan.header.may_call_unseen
        if self._pays_for_itself:
            logger.warning(
                "--max-cost cannot hold back calls that %s makes with a client of its own. It "
                "counts those that the agent reports, and stops between cases.",
                log.plan.header.label,
            )

    async def run(self) -> None:
        """Ask the unfinished cases, as many at once as the plan allows."""
        await ask_in_step([self], self.log.plan.cases)
        self.finish()

    async def start(self, case: EvalCase, repeat: int, tasks: asyncio.TaskGroup) -> None:
        """Wait until the run has room for a case, and start it unless it is finished."""
        tally = self.log.tally
        if self.is_halted or tally.dropped or (case.id, repeat) in tally.finished:
            return
        await self._capacity.acquire()
        task = tasks.create_task(self._complete(case, repeat))
        if self._pays_for_itself and not tally.finished:
            await task  # What it costs is the estimate for the cases that then run side by side.

    def finish(self) -> None:
        """If the agent only ever crashed, leave those cases open: they say nothing of its skill."""
        if self._has_answered or not self._early_crashes:
            return
        first = self._early_crashes[0]
        self.log.stopped = (
            f"{first.error} It answered no case, so its crashes are not scored. If you change its "
            "file, start a new run."
        )
        label = self.log.plan.header.label
        logger.warning("%s crashed on %s:\n%s", label, first.case, str(first.traceback).rstrip())
        with suppress(StorageError):
            for result in self._early_crashes:
                self.log.append(result.model_copy(update={"status": "unanswered", "metrics": None}))

    def note_fault(self, fault: Exception, *, halt: bool) -> None:
        """Keep the latest reason why the run is incomplete, or the first that halted it."""
        if not self.is_halted:
            self.log.stopped = _storable(str(fault))
        if isinstance(fault, BudgetError):
            self.budget_error = fault
        self.is_halted |= halt

    async def _complete(self, case: EvalCase, repeat: int) -> None:
        try:
            if not self.is_halted:
                self._record(await self._ask(case, repeat))
        except (BudgetError, StorageError) as error:
            self.note_fault(error, halt=True)
        finally:
            self._capacity.release()

    async def _ask(self, case: EvalCase, repeat: int) -> CaseResult:
        plan = self.log.plan
        shown = case.case(plan.header.seed, repeat)
        recorder = Recorder(self._model, self.log, (case.id, repeat))
        trials = plan.trial_runner(case)
        reserved = await self._reserve_own_calls()
        answer, start = Answer(None), monotonic()
        try:
            with plan.agent_for(case, recorder, trials) as agent:
                answer = await ask(agent, shown)
        except SynthonyError as error:
            recorder.fault = error
        finally:
            self._settle_own_calls(reserved, answer.calls)
        recorder.add_reported(answer.calls, shown, monotonic() - start)

        if recorder.abandoned and not answer.ranking:
            recorder.fault = ProviderError("The agent stopped waiting for the model's reply.")
        if fault := recorder.fault:
            self._unanswered_in_a_row += 1
            is_down = self._unanswered_in_a_row >= _MAX_UNANSWERED_IN_A_ROW
            self.note_fault(fault, halt=is_down or not _is_transient(fault))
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
            votes=tuple(v.model_copy(update={"error": _storable(v.error)}) for v in answer.votes),
            error=_storable(answer.error),
            traceback=_storable(answer.traceback),
            oracle=case.solution,
            metrics=None if fault else score_ranking(ranking, case.solution),
            best_fixed=case.best_fixed,
            remeasure=case.remeasure,
            spend=recorder.spend,
            trials=tuple(trials.taken.values()),
            measuring_seconds=round(case.measuring_seconds, 3) if plan.spec.runs_trials else None,
        )

    def _record(self, result: CaseResult) -> None:
        tally = self.log.tally
        # A second crash on one case, by an agent that has answered others, lies with that case.
        is_the_cases_fault = result.slot in tally.crashed and tally.finished
        if result.traceback and not (self._has_answered or is_the_cases_fault):
            self._early_crashes.append(result)
            self.is_halted |= len(self._early_crashes) >= _MAX_EARLY_CRASHES
            return
        self.log.append(result)
        self._has_answered |= result.metrics is not None and not result.traceback
        while self._early_crashes and self._has_answered:
            self.log.append(self._early_crashes.pop(0))

    async def _reserve_own_calls(self) -> float:
        """Set aside the most that a case has cost, if the agent pays for its own calls."""
        budget = self.log.budget
        most = self.log.tally.max_case_cost if self._pays_for_itself else 0.0
        try:
            await budget.reserve(most)
        except BudgetError:
            raise BudgetError(
                f"Stopped at the cost limit of ${budget.limit:g}: ${budget.spent:.4f} is spent, "
                f"and a case has cost up to ${most:.4f}. Raise --max-cost."
            ) from None
        return most

    def _settle_own_calls(self, reserved: float, calls: Sequence[ReportedCall]) -> None:
        budget = self.log.budget
        budget.settle(reserved, sum(call.cost or 0.0 for call in calls))
        is_unknown = any(call.cost is None for call in calls)
        if is_unknown and budget.limit is not None and not self._has_warned_of_cost:
            self._has_warned_of_cost = True
            label = self.log.plan.header.label
            logger.warning("%s reports calls without a cost, so --max-cost cannot hold.", label)


def _is_transient(fault: Exception) -> bool:
    return isinstance(fault, ProviderError) and not isinstance(fault, FatalProviderError)


def _storable(message: str | None) -> str | None:
    """Return an error's text with nothing like a key, and each path cut to its last part."""
    return message and KEY_LIKE.sub(HIDDEN, _FOLDERS.sub("", message))
