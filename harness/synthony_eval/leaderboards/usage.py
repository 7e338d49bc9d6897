"""What a run's model used and how it answered. Cached replies count as they did when first made."""

from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from statistics import fmean, median
from typing import Any, get_args

import numpy as np

from synthony_eval.agents.protocol import ReadAs
from synthony_eval.benchmark.metrics import rank_correlation, spearman
from synthony_eval.leaderboards.figures import price, seconds
from synthony_eval.reports.text import dollars
from synthony_eval.runs.records import CaseResult
from synthony_eval.runs.run_file import ReplyFacts, Run


class RunUsage:
    """A run's totals and rates, on all its cases or `only` on some. `None` means unknown, never 0.

    Its attributes are the keys of `usage` in JSON.
    """

    def __init__(self, run: Run, only: Sequence[CaseResult] | None = None) -> None:
        results, replies = only or run.results, run.replies
        if only:
            slots = {result.slot for result in only}
            replies = [reply for reply in replies if reply.slot in slots]

        finished = [result for result in results if result.metrics]
        self.invalid_rate = _mean([result.status == "failed" for result in finished])
        self.echo_rate = _mean([result.ranking == result.shown for result in finished])
        # What repeating the orders shown would score. It is 0 only on average.
        self.echo_spearman = _mean([rank_correlation(r.shown, r.oracle.ranking) for r in finished])
        read_as = Counter(result.read_as for result in results if result.status == "ranked")
        self.read_as = {way: read_as[way] for way in get_args(ReadAs)}

        broke_grammar = any(reply.had_grammar and reply.decoding == "free" for reply in replies)
        self.constrained = any(r.decoding == "constrained" for r in replies) and not broke_grammar
        first_decodings = {reply.slot: reply.decoding for reply in reversed(replies)}
        self.mixed_formats = len(set(first_decodings.values())) > 1
        self.calls = len(replies)
        self.cached_calls = sum(reply.cached for reply in replies)
        self.retries = sum(reply.retries for reply in replies)
        # An agent that was offered no tool has no count.
        tool_calls = [reply.tool_calls for reply in replies if reply.tool_calls is not None]
        self.tool_calls = sum(tool_calls) if tool_calls else None

        usages = [reply.usage for reply in replies if reply.usage]
        is_counted, cases = len(usages) == len(replies), len(first_decodings) or 1
        inputs, outputs = sum(u.input_tokens for u in usages), sum(u.output_tokens for u in usages)
        self.input_tokens = inputs if is_counted else None
        self.output_tokens = outputs if is_counted else None
        self.reasoning_tokens = sum(u.reasoning_tokens for u in usages) if is_counted else None
        self.cost = _cost(run, replies)
        # A cached reply of an earlier release has no time.
        times = [reply.seconds for reply in replies if reply.seconds]
        self.median_seconds = median(times) if times else None
        self.p95_seconds = float(np.quantile(times, 0.95)) if times else None
        self.cost_per_case = self.cost and self.cost / cases
        usual_seconds = _mean(times) if replies else 0.0
        self.seconds_per_case = usual_seconds and usual_seconds * len(replies) / cases
        self.tokens_per_case = (inputs + outputs) / cases if is_counted else None

        # A pilot's CPU time is given as a share of measuring every candidate once for each case.
        trials = [trial.cpu_seconds for result in results for trial in result.trials]
        measuring = sum(result.measuring_seconds or 0 for result in results)
        self.trials = len(trials)
        self.trial_share = sum(trials) / measuring if measuring else None

    def as_dict(self) -> dict[str, Any]:
        return deepcopy(vars(self))

    def facts(self) -> dict[str, str]:
        """Return the usage that applies to the run, as titled and formatted figures."""
        tokens = "unknown"
        if self.input_tokens is not None:
            reasoning = f" ({self.reasoning_tokens:,} reasoning)" if self.reasoning_tokens else ""
            tokens = f"{self.input_tokens:,} in, {self.output_tokens:,} out{reasoning}"
        cached = f" ({self.cached_calls:,} cached)" if self.cached_calls else ""
        facts = {
            "Cost": dollars(self.cost),
            "Cost a case": price(self.cost_per_case),
            "Latency": seconds(self.median_seconds),
            "p95": seconds(self.p95_seconds),
            "Invalid": _percent(self.invalid_rate),
            "Echo": _percent(self.echo_rate),
            "Calls": f"{self.calls:,}{cached}",
            "Retries": f"{self.retries:,}" if self.retries else "",
            "Tool calls": "" if self.tool_calls is None else f"{self.tool_calls:,}",
            "Tokens": tokens,
            "Strict/lenient/repaired": "/".join(map(str, self.read_as.values())),
            "Spearman of the order shown": spearman.format(self.echo_spearman),
        }
        facts = {title: text for title, text in facts.items() if text and self.calls}
        if self.trial_share is not None:
            facts["Trials"] = f"{self.trials:,}, in {self.trial_share:.0%} of the time to measure"
        return facts


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def _percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}".replace(".0%", "%")


def _cost(run: Run, replies: Sequence[ReplyFacts]) -> float | None:
    """Return what some of a run's replies cost when they were made, as if there were no cache.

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
