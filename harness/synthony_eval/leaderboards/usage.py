"""How a run's answers came about: their form, and the tokens, money and time that they took."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import get_args

from synthony_eval.agents.protocol import ReadAs
from synthony_eval.agents.tools import SUBMIT
from synthony_eval.benchmark.metrics import spearman
from synthony_eval.runs.run_file import Run


@dataclass(frozen=True)
class RunUsage:
    """A run's totals and rates. `None` means unknown, never 0."""

    invalid_rate: float | None
    echo_rate: float | None
    echo_spearman: float | None
    """The Spearman that repeating the orders shown would get. It is 0 only on average."""
    read_as: dict[str, int]
    constrained: bool
    calls: int
    cached_calls: int
    tool_calls: int | None
    """The calls to the agent's tools, not counting its answers. `None` if it was offered none."""
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    median_seconds: float | None
    """The median time of a call. This and the next two leave out cached replies."""
    cost_per_case: float | None
    seconds_per_case: float | None
    tokens_per_case: float | None
    trials: int
    trial_share: float | None
    """A pilot's CPU time, as a share of measuring every candidate once for each case."""


def usage_of(run: Run) -> RunUsage:
    """Work out a run's usage from its calls and results."""
    summary, spend = run.summary, run.summary.spend
    seconds: list[float] = []
    costs: list[float | None] = []
    tool_calls: list[int] = []
    constrained, slots = False, set()
    for call in run.calls() if spend.calls else ():
        constrained |= call.reply.decoding == "constrained"
        slots.add(call.slot)
        if offered := {tool.name for tool in call.request.tools} - {SUBMIT}:
            tool_calls.append(sum(made.name in offered for made in call.reply.tool_calls))
        if not call.reply.cached:
            seconds.append(call.reply.seconds)
            costs.append(call.reply.cost)

    def per_case(of_calls: Sequence[float | None]) -> float | None:
        if not spend.calls:
            return 0.0
        known = [amount for amount in of_calls if amount is not None]
        return fmean(known) * spend.calls / len(slots) if 0 < len(known) == len(of_calls) else None

    inputs, outputs = spend.input_tokens, spend.output_tokens
    tokens = None if inputs is None or outputs is None else (inputs + outputs) / (len(slots) or 1)
    read_as = Counter(result.read_as for result in run.results if result.status == "ranked")
    finished = [result for result in run.results if result.metrics]
    echoes = [spearman.score(result.shown, result.oracle) for result in finished]
    trials = [trial for result in run.results for trial in result.trials]
    measuring = sum(result.measuring_seconds or 0 for result in run.results)
    return RunUsage(
        invalid_rate=summary.failed / summary.finished if summary.finished else None,
        echo_rate=summary.echoed / summary.finished if summary.finished else None,
        echo_spearman=fmean(echoes) if echoes else None,
        read_as={way: read_as[way] for way in get_args(ReadAs)},
        constrained=constrained,
        calls=spend.calls,
        cached_calls=spend.cached_calls,
        tool_calls=sum(tool_calls) if tool_calls else None,
        input_tokens=spend.input_tokens,
        output_tokens=spend.output_tokens,
        cost=spend.cost,
        median_seconds=median(seconds) if seconds else None,
        cost_per_case=per_case(costs),
        seconds_per_case=per_case(seconds),
        tokens_per_case=tokens,
        trials=len(trials),
        trial_share=sum(trial.cpu_seconds for trial in trials) / measuring if measuring else None,
    )
