"""Which runs of an experiment advance in step, and in what order they are asked their cases.

Runs that share a cost limit or a race start each case together. Wherever they stop, they have then
answered the same cases, but for the calls in flight, and can be compared.
"""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, pairwise, zip_longest

from synthony_eval.benchmark.benchmark import EvalCase
from synthony_eval.benchmark.cases import shuffled
from synthony_eval.errors import StorageError
from synthony_eval.runs.run_file import Run
from synthony_eval.runs.run_log import RunLog
from synthony_eval.runs.runner import Runner, ask_in_step

logger = logging.getLogger(__name__)


async def run_experiment(runners: Sequence[Runner], others: Sequence[Run]) -> None:
    """Take one experiment's runs as far as they can go. `others` are those that are not open."""
    in_step = [runner for runner in runners if _advances_in_step(runner.log)]
    async with asyncio.TaskGroup() as tasks:
        for runner in runners:
            if runner not in in_step:
                tasks.create_task(runner.run())
        if in_step:
            tasks.create_task(_run_in_step(in_step, others))


def _advances_in_step(log: RunLog) -> bool:
    return bool(log.plan.header.race) or (log.budget.limit is not None and log.plan.is_paid)


async def _run_in_step(runners: Sequence[Runner], others: Sequence[Run]) -> None:
    logs = [runner.log for runner in runners]
    families = _by_family(logs[0].plan.cases, logs[0].plan.header.seed)
    ends = []
    if any(log.plan.header.race for log in logs):
        # Imported here, since only a race needs scipy.
        from synthony_eval.runs.race import drop_losers, round_ends

        if not (ends := round_ends(len(families))):
            logger.warning("These cases have too few families for a race to drop any model.")
    for start, end in pairwise([0, *ends, len(families)]):
        # One case of each family comes before the second of any, so that a stop leaves many.
        cases = list(filter(None, chain.from_iterable(zip_longest(*families[start:end]))))
        if not await ask_in_step(runners, cases):
            break
        if end in ends:
            # The next case's line meets the same full disk, and stops the run.
            with suppress(StorageError):
                drop_losers(logs, others, list(chain.from_iterable(families[:end])), len(ends))
    for runner in runners:
        runner.finish()


def _by_family(cases: Sequence[EvalCase], seed: int) -> list[list[EvalCase]]:
    """Return the cases of each family. The families, and the cases of each, are shuffled."""
    order = f"race/{seed}"
    by_id = {case.id: case for case in cases}
    families = shuffled({case.family for case in cases}, order)
    members: dict[str, list[EvalCase]] = {family: [] for family in families}
    for case_id in shuffled(by_id, order):
        members[by_id[case_id].family].append(by_id[case_id])
    return list(members.values())
