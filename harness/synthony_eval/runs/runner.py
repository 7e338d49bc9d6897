"""Asks agents their cases and scores each answer.

Runs that share a cost limit or a race start each case together. Wherever they stop, they have then
answered the same cases, but for the calls in flight, and can be compared.
"""

import asyncio
import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, pairwise, zip_longest
from time import monotonic

from synthony_eval.agents.protocol import Answer, ask
from synthony_eval.benchmark.benchmark import EvalCase
from synthony_eval.benchmark.cases import shuffled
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
from synthony_eval.runs.records import CaseResult, Spend, case_facts
from synthony_eval.runs.run_file import Run
from synthony_eval.runs.run_log import Recorder, RunLog

logger = logging.getLogger(__name__)

# Each of these has used up its retries, so the provider is down and the rest can wait for resume.
_MAX_UNANSWERED_IN_A_ROW = 20
# An agent that has crashed on so many cases, and answered none, is broken.
_MAX_EARLY_CRASHES = 20
# The folders of an absolute path, up to its last part.
_FOLDERS = re.compile(r"""(?<![^\s'"(\[=,])(?:[A-Za-z]:)?(?:[/\\][^\s'"/\\]+)+[/\\](?=[^\s'"])""")


class Runner:
    """Takes one open run as far as it can go."""

    def __init__(self, log: RunLog, model: Model) -> None:
        self.log, self._model = log, model
        self.is_halted = False
        """No further case starts. Those in flight are paid for, and go on."""
        self.budget_error: BudgetError | None = None
        usual = log.plan.model.concurrency if log.plan.model else 1
        self._capacity = asyncio.Semaphore(log.plan.concurrency or usual)
        self._unanswered_in_a_row = 0
        self._early_crashes: list[CaseResult] = []
        """Held back until an answer shows that the agent works, and only then scored as failed."""
        self._has_answered = False
        self._warn_once = cache(logger.warning)
        self._pays_for_itself = log.budget.limit is not None and log.header.may_call_unseen
        if self._pays_for_itself:
            logger.warning(
                "--max-cost cannot hold back calls that %s makes with a client of its own. It "
                "counts those that the agent reports, and stops between cases.",
                log.header.label,
            )

    async def run(self, cases: Sequence[EvalCase] | None = None) -> None:
        """Ask the unfinished ones of these cases, by default the plan's."""
        await _ask_in_step([self], cases or self.log.plan.cases)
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
        traceback = str(first.traceback).rstrip()
        logger.warning("%s crashed on %s:\n%s", self.log.header.label, first.case, traceback)
        with suppress(StorageError):
            for result in self._early_crashes:
                self.log.append(result.model_copy(update={"status": "unanswered", "metrics": None}))

    def note_fault(self, fault: Exception) -> None:
        """Halt the run if the fault will last. The run keeps that reason, or else the latest."""
        if not self.is_halted:
            self.log.stopped = _storable(str(fault))
        if isinstance(fault, BudgetError):
            self.budget_error = fault
        is_passing = isinstance(fault, ProviderError) and not isinstance(fault, FatalProviderError)
        self.is_halted |= not is_passing or self._unanswered_in_a_row >= _MAX_UNANSWERED_IN_A_ROW

    async def _complete(self, case: EvalCase, repeat: int) -> None:
        try:
            if not self.is_halted:
                self._record(await self._ask(case, repeat))
        except (BudgetError, StorageError) as error:
            self.note_fault(error)
        finally:
            self._capacity.release()

    async def _ask(self, case: EvalCase, repeat: int) -> CaseResult:
        plan, budget = self.log.plan, self.log.budget
        shown, trials = case.case(plan.header.seed, repeat), plan.trial_runner(case)
        recorder = Recorder(self._model, self.log, (case.id, repeat))
        reserved = await self._reserve_own_calls()
        answer, start = Answer(None), monotonic()
        try:
            with plan.agent_for(case, recorder, trials) as agent:
                answer = await ask(agent, shown)
        except SynthonyError as error:
            recorder.fault = error
        finally:
            budget.settle(reserved, sum(call.cost or 0.0 for call in answer.calls))
        if budget.limit is not None and any(call.cost is None for call in answer.calls):
            label = plan.header.label
            self._warn_once("%s reports calls without a cost, so --max-cost cannot hold.", label)
        recorder.add_reported(answer.calls, shown, monotonic() - start)

        if recorder.abandoned and not answer.ranking:
            recorder.fault = ProviderError("The agent stopped waiting for the model's reply.")
        self._unanswered_in_a_row = self._unanswered_in_a_row + 1 if recorder.fault else 0
        if fault := recorder.fault:
            self.note_fault(fault)
            answer = Answer(None, error=str(fault))
        is_cost_unknown = plan.header.may_call_unseen and not recorder.spend.calls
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
            spend=Spend(cost=None) if is_cost_unknown else recorder.spend,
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


async def run_all(runners: Sequence[Runner], others: Sequence[Run]) -> None:
    """Take open runs as far as they can go. `others` are the rest of their experiments' runs."""
    in_step = defaultdict(list)
    async with asyncio.TaskGroup() as tasks:
        for runner in runners:
            log = runner.log
            if log.header.race or (log.budget.limit is not None and log.plan.is_paid):
                in_step[log.header.experiment].append(runner)
            else:
                tasks.create_task(runner.run())
        for experiment in in_step.values():
            tasks.create_task(_run_in_step(experiment, others))


async def _run_in_step(runners: Sequence[Runner], others: Sequence[Run]) -> None:
    logs = [runner.log for runner in runners]
    families = _by_family(logs[0].plan.cases, logs[0].header.seed)
    ends = []
    if any(log.header.race for log in logs):
        # Imported here, since only a race needs scipy.
        from synthony_eval.runs.race import drop_losers, round_ends

        if not (ends := round_ends(len(families))):
            logger.warning("These cases have too few families for a race to drop any model.")
    for start, end in pairwise([0, *ends, len(families)]):
        # One case of each family comes before the second of any, so that a stop leaves many.
        await _ask_in_step(runners, list(filter(None, chain(*zip_longest(*families[start:end])))))
        if any(runner.budget_error for runner in runners):
            break
        if end in ends:
            # The next case's line meets the same full disk, and stops the run.
            with suppress(StorageError):
                drop_losers(logs, others, list(chain(*families[:end])), len(ends))
    for runner in runners:
        runner.finish()


async def _ask_in_step(runners: Sequence[Runner], cases: Sequence[EvalCase]) -> None:
    """Ask the runs these cases. If the cost limit stops one run, it stops all.

    No run starts a case before all have started the one before. One repeat is done before the
    next, so runs that stop early have covered their cases evenly.
    """
    slots = [(case, n) for n in range(runners[0].log.header.repeats) for case in cases]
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
            runner.note_fault(error)


def _by_family(cases: Sequence[EvalCase], seed: int) -> list[list[EvalCase]]:
    """Return the cases of each family. The families, and the cases of each, are shuffled."""
    order, by_id = f"race/{seed}", {case.id: case for case in cases}
    mixed = [by_id[case_id] for case_id in shuffled(by_id, order)]
    families = shuffled({case.family for case in cases}, order)
    return [[case for case in mixed if case.family == family] for family in families]


def _storable(message: str | None) -> str | None:
    """Return an error's text with nothing like a key, and each path cut to its last part."""
    return message and KEY_LIKE.sub(HIDDEN, _FOLDERS.sub("", message))
