"""Looking before paying: the exact request of a case, and what an experiment would cost."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, Self, Unpack

from synthony_eval.agents.llm_agent import LanguageAgent
from synthony_eval.agents.prompts import PROMPTS
from synthony_eval.agents.spec import AGENTS, AgentLike, load_agent
from synthony_eval.benchmark.suites import find_suite
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.llm.cache import ReplyCache
from synthony_eval.llm.chat import DEFAULT_MODEL, Request
from synthony_eval.llm.client import Client
from synthony_eval.llm.cost import Budget, estimate_tokens, price_of
from synthony_eval.render.console import say
from synthony_eval.runs.experiment import Options, names_in, read_experiment
from synthony_eval.runs.run import wait_for
from synthony_eval.runs.run_plan import RunPlan, plan

_TOKENS_A_NAME = 6


def preview(
    name: str | Path,
    case: str | None = None,
    *,
    agent: AgentLike | None = None,
    registry: str | Path | None = None,
    suite: str | Path = "paper",
    split: str | None = None,
    seed: int = 0,
    repeat: int = 0,
) -> Request:
    """The first request that the agent, or else the prompt, of this name sends for a case."""
    definition, _ = find_suite(suite)
    table, _, intent = (case or (definition.test or definition.tables)[0]).partition("/")
    if table not in definition.tables:
        raise unknown_name("table", table, definition.tables)
    is_prompt = PROMPTS.is_path(name) or name in PROMPTS.names()
    is_agent = AGENTS.is_path(name) or name in AGENTS.names()
    if not (is_prompt or is_agent):
        raise unknown_name("prompt or agent", str(name), [*PROMPTS.names(), *AGENTS.names()])
    names_the_agent = is_agent and not agent
    if names_the_agent and not load_agent(name).takes("model"):
        raise InputError(f"The agent {name} uses no model, so it sends nothing.")
    options = Options(
        agent=name if names_the_agent else agent or "zero-shot",
        prompt=None if names_the_agent else name,
        model=DEFAULT_MODEL,
        intent=intent or definition.intents[0],
        registry=registry,
        suite=suite,
        split=split or definition.split_of([table]),
        seed=seed,
    )
    job, *_ = plan(read_experiment(None, options), options)
    for problem in job.problems:
        if problem.table == table and (request := wait_for(job.first_request(problem, repeat))):
            return request
    raise InputError(
        f"{job.header.agent.name} sends nothing for {table} in the {job.header.split} split."
    )


@dataclass(frozen=True)
class CostEstimate:
    """Of one run. `None` means unknown."""

    label: str
    cases: int
    cached: int = 0
    calls: int = 0
    """One for each case that is not cached. This, the tokens and the cost assume a short answer."""
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    most_calls: int | None = 0
    """If every case used all its tool turns and its repair."""
    most_cost: float | None = 0.0
    """If each of those calls also wrote up to `max_tokens`."""

    @classmethod
    def total(cls, estimates: Sequence[Self]) -> Self:
        _, *columns = zip(*map(astuple, estimates), strict=True)
        sums: list[Any] = [None if None in column else sum(column) for column in columns]
        return cls("total", *sums)


def estimate(
    experiment: str | Path | None = None, **options: Unpack[Options]
) -> list[CostEstimate]:
    """What `run` would use with the same arguments. Nothing is sent or written."""
    settings = read_experiment(experiment, options)
    with names_in(experiment):
        jobs = plan(settings, options)
    return [wait_for(_estimate(job)) for job in jobs]


async def _estimate(job: RunPlan) -> CostEstimate:
    label, cases = job.header.label, len(job.problems) * job.header.repeats
    if not job.model:
        return CostEstimate(label, cases)
    cache = ReplyCache() if job.header.cache else None
    client = Client(job.model, cache=cache, budget=Budget(job.header.max_cost))
    cached = calls = inputs = outputs = 0
    async for request in job.first_requests():
        if client.cached(request):
            cached += 1
        else:
            calls += 1
            inputs += estimate_tokens(request)
            outputs += _TOKENS_A_NAME * len(request.candidates)
    try:
        if calls:
            client.check()
    except InputError as error:
        say(f"Warning: the real run would be refused. {error}")

    price = price_of(job.model)

    def cost(read: float, written: float) -> float | None:
        return (read * price.input + written * price.output) / 1e6 if price else None

    agent = next(iter(job.agents.values()))
    most_calls = most_cost = None
    if isinstance(agent, LanguageAgent):
        most_calls = calls * agent.most_calls
        written = most_calls * job.model.max_tokens
        # Each turn reads the prompt again, and all that was written before it.
        most_cost = cost(inputs * agent.most_calls + written * (agent.most_calls - 1) / 2, written)
    return CostEstimate(
        label, cases, cached, calls, inputs, outputs, cost(inputs, outputs), most_calls, most_cost
    )
