"""`preview` and `estimate`: the exact request of a case, and what an experiment would cost."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from itertools import groupby, product
from pathlib import Path
from typing import Any

from synthony_eval.agents.llm_agent import LanguageAgent
from synthony_eval.agents.prompts import PROMPTS
from synthony_eval.agents.protocol import Answer, Voting, ask
from synthony_eval.agents.spec import AGENTS, AgentLike, load_agent
from synthony_eval.benchmark.suites import find_suite
from synthony_eval.errors import InputError, ProviderError, unknown_name
from synthony_eval.llm.cache import ReplyCache
from synthony_eval.llm.chat import Reply, Request
from synthony_eval.llm.client import Client
from synthony_eval.llm.cost import Budget, estimate_tokens, reasoning_tokens
from synthony_eval.llm.settings import DEFAULT_MODEL
from synthony_eval.reports.console import show_log
from synthony_eval.reports.parts import (
    Report,
    Row,
    Section,
    Sentence,
    Table,
    Verbatim,
    figure_columns,
)
from synthony_eval.reports.reportable import Reportable
from synthony_eval.reports.text import count, dollars
from synthony_eval.runs.event_loop import wait_for
from synthony_eval.runs.experiment import DEFAULT_LLM_AGENT, DEFAULT_SUITE
from synthony_eval.runs.run_plan import RunPlan, plan_runs, price_record

logger = logging.getLogger(__name__)

_COUNTS = ("calls", "input_tokens", "output_tokens", "most_calls")
_COSTS = ("cost", "high_cost", "most_cost")
_TOKENS_A_NAME = 6
_TOKENS_A_SHORT_ANSWER = 60
# An agent that asks more often than this is waiting for a reply that no placeholder gives.
_MAX_CALLS_A_CASE = 1000


class Preview(Reportable, Request):
    """A request that was not sent. It shows as its messages and tools."""

    def sections(self) -> list[tuple[str, str]]:
        """Return the title and the text of each message and tool."""
        return [(message["role"], message["content"]) for message in self.messages] + [
            (f"tool {tool.name}", f"{tool.description}\n{json.dumps(tool.parameters)}")
            for tool in self.tools
        ]

    def report(self) -> Report:
        return Report([Section(title, [Verbatim(str(text))]) for title, text in self.sections()])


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
) -> Preview:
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
        "split": split,
        "table": table,
        "seed": seed,
    }
    with show_log(progress=False):
        plan, *_ = plan_runs(None, options)
    if request := wait_for(plan.first_request(plan.cases[0], repeat)):
        return Preview(**dict(request))
    raise InputError(f"{plan.header.agent.name} sends nothing for {plan.cases[0].id}.")


@dataclass
class CostEstimate:
    """What one run is expected to use. `None` means unknown."""

    label: str
    cases: int
    cached: int = 0
    """The calls whose replies are in the cache."""
    calls: int | None = 0
    """The other calls, if the model answers each at once. Tokens and cost assume short answers."""
    input_tokens: int | None = 0
    output_tokens: int | None = 0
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


class CostEstimates(Reportable, list[CostEstimate]):
    """The estimate for each run of an experiment."""

    def report(self) -> Report:
        expected = figure_columns("Cached", "Calls", "Tokens in", "Tokens out", "Cost")
        rows = [Row(_cells(run)) for run in self] + [Row(_cells(self._total()), "strong")]
        reasons = any(run.high_cost != run.cost for run in self)
        note = (
            f"Nothing was sent. Each run has {count(self[0].cases, 'case')}. The cost is for one "
            f"short answer a call{', with little to much reasoning' if reasons else ''}. The most "
            "is for every tool turn and repair, each as long as --max-tokens allows. Without that "
            "flag it assumes 4,096 tokens; a longer reply raises the limit, and only --max-cost "
            "bounds that. --price sets an unknown price."
        )
        table = Table(["Run", *expected, *figure_columns("Most calls", "Most cost")], rows)
        return Report([table, Sentence(note), Sentence(_what_can_be_detected(self[0]))])

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return {"estimates": [asdict(run) for run in self]}

    def _total(self) -> CostEstimate:
        sums: dict[str, Any] = {}
        for name in ("cases", "cached", *_COUNTS, *_COSTS):
            column = [getattr(run, name) for run in self]
            sums[name] = None if None in column else sum(column)
        return CostEstimate("total", **sums)


def estimate(experiment: str | Path | None = None, **options: Any) -> CostEstimates:
    """Return the calls, tokens and cost that each run would take. Nothing is sent or written.

    The arguments and errors are those of `run`. A race is counted as if it dropped no run.
    """
    with show_log(progress=False):
        warn_once = cache(logger.warning)
        counters = [_CallCounter(plan, warn_once) for plan in plan_runs(experiment, options)]
        for _, of_one_agent in groupby(counters, key=lambda counter: id(counter.plan.spec)):
            wait_for(_count_calls(list(of_one_agent)))
        return CostEstimates(counter.estimate() for counter in counters)


class _CallCounter:
    """Counts what one run would send."""

    def __init__(self, plan: RunPlan, warn: Callable[[str], None]) -> None:
        self.plan, self._warn = plan, warn
        self.client = plan.model and Client(
            plan.model,
            cache=ReplyCache(days=plan.cache_days),
            budget=Budget(plan.header.max_cost),
            on_event=lambda event: warn(event.message),
        )
        self.obstacle = "may have its own client" if plan.header.may_call_unseen else None
        """Why the calls cannot be counted, if they cannot."""
        self._cached = self._input_tokens = 0
        self._answer_lengths = Counter[int]()

    def add(self, case: "_StandIn") -> None:
        self._cached += case.cached
        self._input_tokens += sum(map(estimate_tokens, case.sent))
        self._answer_lengths.update(
            _TOKENS_A_NAME * len(request.candidates) or _TOKENS_A_SHORT_ANSWER
            for request in case.sent
        )

    def estimate(self) -> CostEstimate:
        plan, model, price = self.plan, self.plan.model, price_record(self.plan.model)
        run = CostEstimate(plan.header.label, len(plan.cases) * plan.header.repeats)
        run.detectable_difference = _detectable_difference(plan)
        if self.obstacle:
            self._warn(f"A dry run cannot count the calls of {run.label}, which {self.obstacle}.")
            unknown: dict[str, Any] = dict.fromkeys((*_COUNTS, *_COSTS))
            return replace(run, **unknown)
        if not (model and self.client):
            return run
        calls, inputs = self._answer_lengths.total(), self._input_tokens
        try:
            if calls:
                self.client.check()
        except InputError as error:
            self._warn(f"The real run would be refused. {error}")

        def cost(read: float, written: float) -> float | None:
            return (read * price.input + written * price.output) / 1e6 if price else None

        outputs, long_outputs = (
            sum(min(n + reasoning, model.token_limit) for n in self._answer_lengths.elements())
            for reasoning in reasoning_tokens(model)
        )
        run.cached, run.calls = self._cached, calls
        run.input_tokens, run.output_tokens = inputs, outputs
        run.cost, run.high_cost = cost(inputs, outputs), cost(inputs, long_outputs)
        run.most_calls = run.most_cost = None
        agent = plan.agent(plan.cases[0].fold)
        agent = agent.agent if isinstance(agent, Voting) else agent
        if isinstance(agent, LanguageAgent):
            turns = agent.most_calls
            run.most_calls = calls * turns
            written = run.most_calls * model.token_limit
            # Each turn reads the prompt again, and all that was written before it.
            run.most_cost = cost(inputs * turns + written * (turns - 1) / 2, written)
        return run


async def _count_calls(counters: Sequence[_CallCounter]) -> None:
    """Run one agent on each case, with a stand-in for each of its models."""
    first = counters[0].plan
    for repeat, case in product(range(first.header.repeats), first.cases):
        uncached = None
        for counter in counters:
            plan, client = counter.plan, counter.client
            if counter.obstacle or not client:
                continue
            # Without a cached reply, every model would be sent the same requests.
            if uncached and not any(map(client.cached, uncached.sent)):
                counter.add(uncached)
                continue
            stand_in, answer = _StandIn(client), Answer(None)
            trials = plan.trial_runner(case)
            with suppress(ProviderError), plan.agent_for(case, stand_in, trials) as agent:
                answer = await ask(agent, case.case(plan.header.seed, repeat))
            if answer.ranking or (stand_in.cached and not stand_in.sent):
                counter.add(stand_in)
                uncached = uncached if stand_in.cached else stand_in
            else:
                await plan.first_request(case, repeat)  # It raises if the agent has a mistake.
                counter.obstacle = "needs real replies to go on"


@dataclass
class _StandIn:
    """A model for one case. It gives the cached reply, or a placeholder of the form asked for."""

    client: Client
    cached: int = 0
    sent: list[Request] = field(default_factory=list)
    """The requests that a real run would send."""

    async def complete(self, request: Request) -> Reply:
        if reply := self.client.cached(request):
            self.cached += 1
            return reply
        if len(self.sent) == _MAX_CALLS_A_CASE:
            raise ProviderError("The dry run has no further reply.")
        self.sent.append(request)
        schema = request.response_schema or {}
        ranking = {"ranking": request.candidates}
        text = json.dumps(ranking if request.candidates else _placeholder(schema, schema))
        message = {"role": "assistant", "content": text}
        return Reply(message=message, text=text, usage=None, cost=None, seconds=0)


def _placeholder(schema: Mapping[str, Any], root: Mapping[str, Any]) -> object:
    """Return a simple value that fits a JSON schema, or 1 for the empty schema."""
    match schema:
        case {"$ref": reference}:
            return _placeholder(root["$defs"][reference.rpartition("/")[2]], root)
        case {"const": value} | {"enum": [value, *_]} | {"minimum": value}:
            return value
        case {"anyOf": [first, *_]}:
            return _placeholder(first, root)
        case {"properties": properties}:
            return {name: _placeholder(inner, root) for name, inner in properties.items()}
    by_type = {"string": "1", "boolean": True, "array": [], "object": {}}
    return by_type.get(str(schema.get("type")), 1)


def _detectable_difference(plan: RunPlan) -> dict[str, float] | None:
    # Imported here, since `preview` can do without scipy.
    from synthony_eval.benchmark.statistics import STRONG_AGENTS, WEAK_AGENTS, detectable_difference

    sizes = list(Counter(case.family for case in plan.cases).values())
    strong, weak = (detectable_difference(sizes, kind) for kind in (STRONG_AGENTS, WEAK_AGENTS))
    return {"strong_agents": strong, "weak_agents": weak} if strong and weak else None


def _cells(run: CostEstimate) -> list[str]:
    counts = (getattr(run, name) for name in ("cached", *_COUNTS))
    *expected, most_calls = ("unknown" if n is None else f"{n:,}" for n in counts)
    cost = " to ".join(dict.fromkeys(map(dollars, (run.cost, run.high_cost))))
    return [run.label, *expected, cost, most_calls, dollars(run.most_cost)]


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
