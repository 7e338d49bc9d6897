"""A run's figures: its metrics with 95% intervals, its swapped pair regret, and its usage."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean, median
from typing import Literal, Self, get_args

from synthony_eval.agents.protocol import ReadAs
from synthony_eval.agents.tools import SUBMIT
from synthony_eval.benchmark.metrics import (
    CASE_METRICS,
    METRICS,
    RELATIVE_METRICS,
    pair_costs,
    pair_regret,
    spearman,
)
from synthony_eval.benchmark.scorer import Metrics, summarise
from synthony_eval.benchmark.statistics import (
    FamilyTotals,
    Interval,
    difference_interval,
    mean_interval,
)
from synthony_eval.runs.records import CaseResult
from synthony_eval.runs.run_file import Run
from synthony_eval.synthesis.tables.profiles import Dimension

By = Literal["intent", "stress"]

_PairCosts = dict[tuple[str, str], float]

_UNSTRESSED = "none"


@dataclass(frozen=True)
class ScoredCase:
    """A case, and the metrics of one ranking of it."""

    result: CaseResult
    metrics: Metrics


@dataclass(frozen=True)
class MetricIntervals:
    """Every metric over some cases. One that is undefined on them is `None`."""

    tables: int
    families: int
    cases: int
    metrics: Mapping[str, Interval | None]

    def exact(self, names: Iterable[str]) -> Self:
        """Return a copy with no uncertainty in the named metrics, which no table could change."""
        values = {name: interval.value for name in names if (interval := self.metrics[name])}
        points = {name: Interval(value, value, value) for name, value in values.items()}
        return replace(self, metrics={**self.metrics, **points})


def metric_intervals(scored: Sequence[ScoredCase]) -> MetricIntervals:
    """Return every metric over these cases, with its interval."""
    results = [case.result for case in scored]
    means = summarise([case.metrics for case in scored], [result.best_fixed for result in results])

    def interval(name: str) -> Interval | None:
        if (value := means[name]) is None:
            return None
        if metric := CASE_METRICS.get(name):
            bounds = mean_interval(family_totals(scored, name), metric.scale).bounds
            return Interval.between(value, *bounds)
        loss = RELATIVE_METRICS[name].loss
        baseline = family_totals(best_fixed_on(results), loss.name)
        removed = baseline - family_totals(scored, loss.name)
        low, high = difference_interval(removed, loss.scale, unit=baseline.sums).bounds
        return Interval.between(value, low, min(high, 1.0))

    tables, families = {r.table for r in results}, {r.family for r in results}
    intervals = {name: interval(name) for name in METRICS}
    return MetricIntervals(len(tables), len(families), len(scored), intervals)


def breakdown(scored: Sequence[ScoredCase], by: By) -> dict[str, MetricIntervals]:
    """Return the metrics of each intent or stress."""
    return {group: metric_intervals(members) for group, members in grouped(scored, by).items()}


def grouped(scored: Sequence[ScoredCase], by: By) -> dict[str, list[ScoredCase]]:
    """Return the cases of each intent or stress. A table counts under each of its stresses."""
    groups: dict[str, list[ScoredCase]] = defaultdict(list)
    if by == "stress":
        groups.update({stress: [] for stress in (*get_args(Dimension), _UNSTRESSED)})
    for case in scored:
        stresses = case.result.stresses or (_UNSTRESSED,)
        for group in (case.result.intent,) if by == "intent" else stresses:
            groups[group].append(case)
    return {group: members for group, members in groups.items() if members}


def family_totals(scored: Sequence[ScoredCase], name: str) -> FamilyTotals:
    """Total one metric by family."""
    values = [case.metrics.value(name) for case in scored]
    return FamilyTotals.of([case.result.family for case in scored], values)


def best_fixed_on(results: Iterable[CaseResult]) -> list[ScoredCase]:
    """Return `best-fixed`'s metrics on those of the cases that record them."""
    return [ScoredCase(result, result.best_fixed) for result in results if result.best_fixed]


def swapped_pair_regret(results: Iterable[CaseResult]) -> float | None:
    """Return the mean pair regret of a run's answers when each is scored on other tables.

    Those are the run's tables of the same intent and fold, but of another family. An agent that
    ignores the table scores about the same as on its own tables. It is a diagnostic and never a
    rank, since bad answers for other tables would raise the difference. It is `None` if no answer
    has such a table, or if the folds are unknown.
    """
    regrets = [regret for _, regret in swapped_regrets(results)]
    return fmean(regrets) if regrets else None


def swapped_regrets(results: Iterable[CaseResult]) -> list[tuple[CaseResult, float]]:
    """Return each answer that has other tables to be scored on, with its pair regret there."""
    groups = defaultdict(list)
    for result in results:
        if result.metrics and result.oracle.scores and result.fold is not None:
            groups[result.fold, result.intent].append(result)
    return [swapped for group in groups.values() for swapped in _swapped_within(group)]


def _swapped_within(results: Sequence[CaseResult]) -> Iterable[tuple[CaseResult, float]]:
    """Yield each answer with its mean pair regret on the cases of the other families."""
    cases = {result.case: result for result in results}.values()
    sizes = Counter(case.family for case in cases)
    # Pair regret is a sum over pairs, so the costs of many cases can be added up first.
    of_all: _PairCosts = defaultdict(float)
    of_family: dict[str, _PairCosts] = {family: defaultdict(float) for family in sizes}
    for case in cases:
        for pair, cost in pair_costs(case.oracle).items():
            of_all[pair] += cost
            of_family[case.family][pair] += cost
    for result in results:
        if not (others := len(cases) - sizes[result.family]):
            continue
        if result.status == "ranked" and result.ranking:
            pairs = combinations(result.ranking, 2)
            total = sum(of_all[pair] - of_family[result.family][pair] for pair in pairs)
            yield result, total / others
        else:
            yield result, pair_regret.invalid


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
    constrained, broke_grammar, slots = False, False, set()
    for call in run.calls() if spend.calls else ():
        constrained |= call.reply.decoding == "constrained"
        broke_grammar |= call.reply.had_grammar and call.reply.decoding == "free"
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
        constrained=constrained and not broke_grammar,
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
