"""What a run's model used and how it answered. Cached replies count as they did when first made."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import get_args

import numpy as np

from synthony_eval.agents.protocol import ReadAs
from synthony_eval.benchmark.metrics import rank_correlation, spearman
from synthony_eval.leaderboards.figures import price, seconds
from synthony_eval.reports.text import dollars
from synthony_eval.runs.records import CaseResult
from synthony_eval.runs.run_file import ReplyFacts, Run


@dataclass(frozen=True)
class RunUsage:
    """A run's totals and rates. `None` means unknown, never 0."""

    invalid_rate: float | None
    echo_rate: float | None
    echo_spearman: float | None
    """The Spearman that repeating the orders shown would get. It is 0 only on average."""
    read_as: dict[str, int]
    constrained: bool
    mixed_formats: bool
    """Whether some cases were asked under a schema or a grammar, and others were not."""
    calls: int
    cached_calls: int
    retries: int
    tool_calls: int | None
    """The calls to the agent's tools, not counting its answers. `None` if it was offered none."""
    input_tokens: int | None
    output_tokens: int | None
    reasoning_tokens: int | None
    cost: float | None
    """What the run would have paid with no cache."""
    median_seconds: float | None
    p95_seconds: float | None
    cost_per_case: float | None
    seconds_per_case: float | None
    tokens_per_case: float | None
    trials: int
    trial_share: float | None
    """A pilot's CPU time, as a share of measuring every candidate once for each case."""


def usage_of(run: Run, only: Sequence[CaseResult] | None = None) -> RunUsage:
    """Work out a run's usage from its replies and results: all of them, or `only` some cases'."""
    results, replies = only or run.results, run.replies
    if only:
        slots = {result.slot for result in only}
        replies = [reply for reply in replies if reply.slot in slots]
    finished = [result for result in results if result.metrics]
    first_replies = {reply.slot: reply for reply in reversed(replies)}
    cases, cost = len(first_replies) or 1, _cost(run, replies)
    # A cached reply of an earlier release has no time.
    times = [reply.seconds for reply in replies if reply.seconds]
    tool_calls = [reply.tool_calls for reply in replies if reply.tool_calls is not None]
    broke_grammar = any(reply.had_grammar and reply.decoding == "free" for reply in replies)
    usages = [reply.usage for reply in replies if reply.usage]
    is_counted = len(usages) == len(replies)
    inputs, outputs = sum(u.input_tokens for u in usages), sum(u.output_tokens for u in usages)
    read_as = Counter(result.read_as for result in results if result.status == "ranked")
    trials = [trial for result in results for trial in result.trials]
    measuring = sum(result.measuring_seconds or 0 for result in results)

    def mean(of_case: Callable[[CaseResult], float]) -> float | None:
        return fmean(map(of_case, finished)) if finished else None

    return RunUsage(
        invalid_rate=mean(lambda result: result.status == "failed"),
        echo_rate=mean(lambda result: result.ranking == result.shown),
        echo_spearman=mean(lambda result: rank_correlation(result.shown, result.oracle.ranking)),
        read_as={way: read_as[way] for way in get_args(ReadAs)},
        constrained=any(reply.decoding == "constrained" for reply in replies) and not broke_grammar,
        mixed_formats=len({reply.decoding for reply in first_replies.values()}) > 1,
        calls=len(replies),
        cached_calls=sum(reply.cached for reply in replies),
        retries=sum(reply.retries for reply in replies),
        tool_calls=sum(tool_calls) if tool_calls else None,
        input_tokens=inputs if is_counted else None,
        output_tokens=outputs if is_counted else None,
        reasoning_tokens=sum(usage.reasoning_tokens for usage in usages) if is_counted else None,
        cost=cost,
        median_seconds=median(times) if times else None,
        p95_seconds=float(np.quantile(times, 0.95)) if times else None,
        cost_per_case=None if cost is None else cost / cases,
        seconds_per_case=fmean(times) * len(replies) / cases if times else None if replies else 0.0,
        tokens_per_case=(inputs + outputs) / cases if is_counted else None,
        trials=len(trials),
        trial_share=sum(trial.cpu_seconds for trial in trials) / measuring if measuring else None,
    )


def _cost(run: Run, replies: Sequence[ReplyFacts]) -> float | None:
    """Return what some of a run's replies cost when they were made.

    A cached reply that has no cost is counted at the mean of the others. What the run paid for
    attempts that gave no reply is shared evenly among all its replies.
    """
    paid = run.summary.spend.cost
    known = [reply.cost for reply in run.replies if reply.cost is not None]
    if paid is None or not known:
        return None if run.replies else paid
    usual, lost = fmean(known), paid - sum(r.cost or 0.0 for r in run.replies if not r.cached)
    own = sum(usual if reply.cost is None else reply.cost for reply in replies)
    return own + lost * len(replies) / len(run.replies)


def served_models(run: Run) -> list[str]:
    """Return the names by which the server reported the model, in the order of their first use."""
    return list(dict.fromkeys(filter(None, (reply.served_model for reply in run.replies))))


def usage_facts(used: RunUsage) -> dict[str, str]:
    """Return the usage that applies to a run, as titled and formatted figures."""
    facts = _call_facts(used) if used.calls else {}
    if used.trial_share is not None:
        facts["Trials"] = f"{used.trials:,}, in {used.trial_share:.0%} of the time to measure"
    return facts


def _call_facts(used: RunUsage) -> dict[str, str]:
    def rate(share: float | None) -> str:
        return "n/a" if share is None else f"{share:.1%}".replace(".0%", "%")

    tokens = "unknown"
    if used.input_tokens is not None and used.output_tokens is not None:
        reasoning = f" ({used.reasoning_tokens:,} reasoning)" if used.reasoning_tokens else ""
        tokens = f"{used.input_tokens:,} in, {used.output_tokens:,} out{reasoning}"
    cached = f" ({used.cached_calls:,} cached)" if used.cached_calls else ""
    facts = {
        "Cost": dollars(used.cost),
        "Cost a case": price(used.cost_per_case),
        "Latency": seconds(used.median_seconds),
        "p95": seconds(used.p95_seconds),
        "Invalid": rate(used.invalid_rate),
        "Echo": rate(used.echo_rate),
        "Calls": f"{used.calls:,}{cached}",
        "Retries": f"{used.retries:,}" if used.retries else "",
        "Tool calls": "" if used.tool_calls is None else f"{used.tool_calls:,}",
        "Tokens": tokens,
        "Strict/lenient/repaired": "/".join(map(str, used.read_as.values())),
        "Spearman of the order shown": spearman.format(used.echo_spearman),
    }
    return {title: text for title, text in facts.items() if text}
