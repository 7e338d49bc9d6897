"""Words the command that goes on with stopped runs, so that it works as it is printed."""

import math
import shlex
from collections import defaultdict
from collections.abc import Sequence

from synthony_eval.runs.run_log import RunLog

# The cases that are left may cost more than those so far.
_MARGIN = 1.25


def resume_commands(logs: Sequence[RunLog]) -> list[str]:
    """Return the commands that resume the incomplete runs: one, unless they need other flags."""
    stopped = [log for log in logs if len(log.tally.finished) < log.tally.cases]
    paths = defaultdict(list)
    for log in stopped:
        flags = dict(log.plan.unrecorded_paths)
        experiment = [other for other in stopped if other.budget is log.budget]
        if any(other.refused_cost for other in experiment):
            flags["--max-cost"] = f"{_limit_to_finish(experiment):.2f}"
        paths[tuple(word for flag in flags.items() for word in flag)].append(str(log.plan.path))
    return [shlex.join(["synthony-eval", "resume", *paths[words], *words]) for words in paths]


def _limit_to_finish(experiment: Sequence[RunLog]) -> float:
    """Return a cost limit, in whole cents, under which these runs are likely to finish."""
    budget = experiment[0].budget
    limit = max(budget.limit or 0.0, budget.spent)
    for log in experiment:
        # A call starts only if its worst case fits, and that grows within a conversation.
        limit += _MARGIN * _cost_a_case(log) * (log.tally.cases - len(log.tally.finished))
        limit += 2 * log.refused_cost
    return math.ceil(100 * limit) / 100


def _cost_a_case(log: RunLog) -> float:
    """Return the mean cost of a case with no cached reply, or a call's worst if none is known."""
    spend, finished = log.tally.spend, len(log.tally.finished)
    paid_calls = spend.calls - spend.cached_calls
    cost_a_call = spend.cost / paid_calls if spend.cost and paid_calls else log.refused_cost
    return cost_a_call * max(spend.calls / max(finished, 1), 1)
