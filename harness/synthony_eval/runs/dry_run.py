"""`preview` and `estimate`: the exact request of a case, and what an experiment would cost."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from rich.console import Group

from synthony_eval.agents.llm_agent import LanguageAgent
from synthony_eval.agents.prompts import PROMPTS
from synthony_eval.agents.spec import AGENTS, AgentLike, load_agent
from synthony_eval.benchmark.suites import find_suite
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.llm.cache import ReplyCache
from synthony_eval.llm.chat import Request
from synthony_eval.llm.client import Client
from synthony_eval.llm.cost import Budget, estimate_tokens, price_of, reasoning_tokens
from synthony_eval.llm.settings import DEFAULT_MODEL
from synthony_eval.reports.console import printable, show_log
from synthony_eval.reports.text import ListEntry, count, dollars, table
from synthony_eval.runs.experiment import DEFAULT_LLM_AGENT, DEFAULT_SUITE
from synthony_eval.runs.run import wait_for
from synthony_eval.runs.run_plan import RunPlan, plan_runs

logger = logging.getLogger(__name__)

_TOKENS_A_NAME = 6


def preview(
    name: str | Path,
    case: str | None = None,
    *,
    agent: AgentLike | None = None,
    registry: str | Path | None = None,
    suite: str | Path = DEFAULT_SUITE,
    split: str | None = None,
    seed: int = 0,
    repeat: int = 0,
) -> Request:
    """Return the first request that a model would be sent for a case. Nothing is sent.

    Args:
        name: An agent, or else a prompt, by name or file.
        case: Such as `abalone/privacy`. By default, the suite's first table and intent.
        agent: The agent that sends the prompt `name`. By default, `briefed`.
        registry: A registry in place of the agent's own.
        suite: A suite's name or file.
        split: By default, the one that has the case's table.
        seed: The run's seed.
        repeat: Which repeat of the case, counted from 0.

    Raises:
        InputError: A name is unknown, or the agent sends nothing for this case.
    """
    definition, _ = find_suite(suite)
    table, _, intent = (case or (definition.test_tables or definition.all_tables)[0]).partition("/")
    if table not in definition.all_tables:
        raise unknown_name("table", table, definition.all_tables)
    is_prompt = PROMPTS.is_path(name) or name in PROMPTS.names()
    is_agent = AGENTS.is_path(name) or name in AGENTS.names()
    if not (is_prompt or is_agent):
        raise unknown_name("prompt or agent", str(name), [*PROMPTS.names(), *AGENTS.names()])
    names_the_agent = is_agent and not agent
    if names_the_agent and not load_agent(name).takes("model"):
        raise InputError(f"The agent {name} uses no model, so it sends nothing.")
    options = {
        "agent": name if names_the_agent else agent or DEFAULT_LLM_AGENT,
        "prompt": None if names_the_agent else name,
        "model": DEFAULT_MODEL,
        "intent": intent or definition.intents[0],
        "registry": registry,
        "suite": suite,
        "split": split or definition.split_of([table]),
        "seed": seed,
    }
    with show_log(progress=False):
        plan, *_ = plan_runs(None, options)
    for match in (planned for planned in plan.cases if planned.table == table):
        if request := wait_for(plan.first_request(match, repeat)):
            return request
    raise InputError(
        f"{plan.header.agent.name} sends nothing for {table} in the {plan.header.split} split."
    )


def request_text(request: Request) -> str:
    """Return a request's messages and tools as text for the terminal."""
    parts = [f"[{message['role']}]\n{message['content']}" for message in request.messages]
    for tool in request.tools:
        parts.append(f"[tool {tool.name}]\n{tool.description}\n{json.dumps(tool.parameters)}")
    return printable("\n\n".join(parts))


@dataclass(frozen=True)
class CostEstimate:
    """What one run is expected to use. `None` means unknown."""

    label: str
    cases: int
    cached: int = 0
    calls: int = 0
    """One for each case that is not cached. The tokens and the cost assume a short answer."""
    input_tokens: int = 0
    output_tokens: int = 0
    """For a reasoning model, this and the cost include a little reasoning."""
    cost: float | None = 0.0
    most_calls: int | None = 0
    """The calls if every case used all its tool turns and its repair."""
    most_cost: float | None = 0.0
    """The cost if each of those calls also wrote up to `max_tokens`."""
    high_cost: float | None = 0.0
    """The cost if the model reasons at length before each answer."""
    detectable_difference: dict[str, float] | None = None
    """The difference in pair regret that `compare` would find four times in five on these cases,
    between `strong_agents` and between `weak_agents`. `None` with too few families to find any."""

    @classmethod
    def total(cls, estimates: Sequence[Self]) -> Self:
        """Return the sums over the runs of an experiment, which all have the same cases."""
        sums: dict[str, Any] = {}
        for name in {field.name for field in fields(cls)} - {"label", "detectable_difference"}:
            column = [getattr(estimate, name) for estimate in estimates]
            sums[name] = None if None in column else sum(column)
        return cls("total", **sums, detectable_difference=estimates[0].detectable_difference)


def estimate(experiment: str | Path | None = None, **options: Any) -> list[CostEstimate]:
    """Return the calls, tokens and cost that each run would take. Nothing is sent or written.

    The arguments and errors are those of `run`.
    """
    with show_log(progress=False):
        warnings: set[str] = set()

        def warn_once(message: str) -> None:
            if message not in warnings:
                warnings.add(message)
                logger.warning(message)

        return [wait_for(_estimate(plan, warn_once)) for plan in plan_runs(experiment, options)]


async def _estimate(plan: RunPlan, warn: Callable[[str], None]) -> CostEstimate:
    label, cases = plan.header.label, len(plan.cases) * plan.header.repeats
    detectable = _detectable_difference(plan)
    if not plan.model:
        if plan.may_call_unseen:
            warn(f"Any calls that {label} makes with a client of its own are not in the estimate.")
        return CostEstimate(label, cases, detectable_difference=detectable)
    cache = ReplyCache() if plan.header.cache else None
    client = Client(
        plan.model,
        cache=cache,
        budget=Budget(plan.header.max_cost),
        on_event=lambda event: warn(event.message),
    )
    least_reasoning, most_reasoning = reasoning_tokens(plan.model)
    cached = calls = inputs = outputs = long_outputs = 0
    async for request in plan.first_requests():
        if client.cached(request):
            cached += 1
        else:
            calls += 1
            inputs += estimate_tokens(request)
            answer = _TOKENS_A_NAME * len(request.candidates)
            outputs += min(answer + least_reasoning, plan.model.token_limit)
            long_outputs += min(answer + most_reasoning, plan.model.token_limit)
    try:
        if calls:
            client.check()
    except InputError as error:
        warn(f"The real run would be refused. {error}")

    price = price_of(plan.model)

    def cost(read: float, written: float) -> float | None:
        return (read * price.input + written * price.output) / 1e6 if price else None

    agent = next(iter(plan.agents.values()))
    most_calls = most_cost = None
    if isinstance(agent, LanguageAgent):
        most_calls = calls * agent.most_calls
        written = most_calls * plan.model.token_limit
        # Each turn reads the prompt again, and all that was written before it.
        most_cost = cost(inputs * agent.most_calls + written * (agent.most_calls - 1) / 2, written)
    return CostEstimate(
        label,
        cases,
        cached,
        calls,
        inputs,
        outputs,
        cost(inputs, outputs),
        most_calls,
        most_cost,
        high_cost=cost(inputs, long_outputs),
        detectable_difference=detectable,
    )


def _detectable_difference(plan: RunPlan) -> dict[str, float] | None:
    # Imported here, since `preview` can do without scipy.
    from synthony_eval.benchmark.statistics import STRONG_AGENTS, WEAK_AGENTS, detectable_difference

    sizes = list(Counter(case.family for case in plan.cases).values())
    strong, weak = (detectable_difference(sizes, kind) for kind in (STRONG_AGENTS, WEAK_AGENTS))
    return {"strong_agents": strong, "weak_agents": weak} if strong and weak else None


def show_estimates(estimates: Sequence[CostEstimate], width: int) -> Group:
    """Return a table of the estimates and their total, and what their cases could detect."""
    entries = [
        ListEntry("", ["", "", "Tokens", "Tokens", "", "Most", "Most"], "bold"),
        ListEntry("Run", ["Cached", "Calls", "in", "out", "Cost", "calls", "cost"], "bold"),
    ]
    total = CostEstimate.total(estimates)
    for run in [*estimates, total]:
        counts = (f"{n:,}" for n in (run.cached, run.calls, run.input_tokens, run.output_tokens))
        most_calls = "unknown" if run.most_calls is None else f"{run.most_calls:,}"
        costs = dollars(run.cost), most_calls, dollars(run.most_cost)
        entries.append(ListEntry(run.label, [*counts, *costs]))
        if run.high_cost != run.cost:
            entries.append(ListEntry("", ["", "", "", "", f"to {dollars(run.high_cost)}", "", ""]))
    reasoning = (
        ", with little to much reasoning"
        if any(run.high_cost != run.cost for run in estimates)
        else ""
    )
    note = (
        f"Nothing was sent. Each run has {count(estimates[0].cases, 'case')}. The cost is for one "
        f"short answer a case{reasoning}. The most is for every tool turn and repair, each as long "
        "as --max-tokens allows. --price sets an unknown price."
    )
    return Group(*table(entries, width), "", note, "", _what_can_be_detected(total))


def _what_can_be_detected(estimate: CostEstimate) -> str:
    if not (difference := estimate.detectable_difference):
        return (
            "These cases come from too few families of tables to show that any two agents differ. "
            "For that, use --suite standard, with a --sample of 14 or more."
        )
    return (
        f"These cases could show a difference in pair regret of {difference['strong_agents']:.3f} "
        f"between strong agents, and of {difference['weak_agents']:.3f} between agents near chance "
        "(four times in five, at the 5% level)."
    )
