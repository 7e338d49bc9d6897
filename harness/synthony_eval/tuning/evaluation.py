"""Asks an agent cases with some guidance, scores its answers, and says what each got wrong."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

from synthony_eval.agents.protocol import Agent, Answer, ask
from synthony_eval.agents.spec import AgentSpec
from synthony_eval.benchmark.benchmark import Benchmark, EvalCase
from synthony_eval.benchmark.intents import Intent
from synthony_eval.benchmark.metrics import pair_costs, pair_regret
from synthony_eval.benchmark.scorer import score_ranking
from synthony_eval.benchmark.stored_results import StoredTrials
from synthony_eval.benchmark.suites import Fold
from synthony_eval.errors import SynthonyError
from synthony_eval.llm.chat import Message, Model, Reply, Request
from synthony_eval.tuning.guidance import with_guidance

_PAIRS_IN_FEEDBACK = 5
_LONGEST_REASON = 1000


@dataclass(frozen=True)
class Rollout:
    """One answer to one case."""

    case: EvalCase
    messages: Sequence[Message]
    """The first request's."""
    answer: Answer
    pair_regret: float

    @property
    def reward(self) -> float:
        """`best-fixed`'s pair regret less the agent's."""
        baseline = self.case.best_fixed
        return (baseline.value(pair_regret.name) if baseline else 0.0) - self.pair_regret

    def sent_as(self, role: str) -> str:
        """Return the text of the messages with this role."""
        return "\n".join(str(sent["content"]) for sent in self.messages if sent["role"] == role)

    def feedback(self) -> str:
        """Return the question, the answer, the right order and the costliest wrong pairs."""
        ranking, solution = self.answer.ranking, self.case.solution
        lines = [self.sent_as("user"), ""]
        if ranking:
            lines.append(f"It answered: {', '.join(ranking)}.")
        else:
            lines.append(f"Its answer was invalid: {self.answer.error}")
        if self.answer.reason:
            lines.append(f"Its reason: {self.answer.reason[:_LONGEST_REASON]}")
        lines.append(f"The right order: {', '.join(solution.ranking)}.")
        lines.append(f"Its loss, where 0 is perfect and 0.5 is chance: {self.pair_regret:.3f}.")
        costs = pair_costs(solution)
        wrong = [pair for pair in combinations(ranking or (), 2) if pair in costs]
        for above, below in sorted(wrong, key=lambda pair: -costs[pair])[:_PAIRS_IN_FEEDBACK]:
            lines.append(f"Ranking {above} above {below} cost {costs[above, below]:.3f}.")
        return "\n".join(lines)


@dataclass
class Evaluator:
    """Evaluates guidance for one agent and model. No case is asked twice with the same guidance."""

    spec: AgentSpec
    benchmark: Benchmark
    intents: Sequence[Intent]
    model: Model
    seed: int = 0
    concurrency: int = 1
    _agents: dict[tuple[str, Fold], tuple[Agent, "_FirstRequests"]] = field(default_factory=dict)
    _rollouts: dict[tuple[str, str], Rollout] = field(default_factory=dict)

    async def evaluate(self, guidance: str, cases: Sequence[EvalCase]) -> list[Rollout]:
        """Return a rollout of each case.

        Raises:
            SynthonyError: A call got no reply, or a limit did not allow it. The calls that were
                in flight have been waited for, since they are paid.
        """
        pending = iter({c.id: c for c in cases if (guidance, c.id) not in self._rollouts}.values())
        faults: list[SynthonyError] = []

        async def work() -> None:
            while not faults and (case := next(pending, None)):
                try:
                    self._rollouts[guidance, case.id] = await self._roll_out(guidance, case)
                except SynthonyError as error:
                    faults.append(error)

        async with asyncio.TaskGroup() as workers:
            for _ in range(self.concurrency):
                workers.create_task(work())
        if faults:
            raise faults[0]
        return [self._rollouts[guidance, case.id] for case in cases]

    async def _roll_out(self, guidance: str, case: EvalCase) -> Rollout:
        agent, requests = self._agent(guidance, case.fold)
        shown = case.case(self.seed, repeat=0)
        answer = await ask(agent, shown)
        regret = score_ranking(answer.ranking, case.solution).value(pair_regret.name)
        return Rollout(case, requests.messages.get(shown.seed, ()), answer, regret)

    def _agent(self, guidance: str, fold: Fold) -> tuple[Agent, "_FirstRequests"]:
        if (guidance, fold) not in self._agents:
            assert self.spec.prompt
            spec = replace(self.spec, prompt=with_guidance(self.spec.prompt, guidance))
            training = self.benchmark.solved(fold.training, self.intents)
            model = _FirstRequests(self.model)
            agent = spec.build(training, self.benchmark.suite.candidates, model, StoredTrials({}))
            self._agents[guidance, fold] = agent, model
        return self._agents[guidance, fold]


@dataclass
class _FirstRequests:
    """Passes calls on, and keeps the messages of the first for each case, by the case's seed."""

    model: Model
    messages: dict[int, Sequence[Message]] = field(default_factory=dict)

    async def complete(self, request: Request) -> Reply:
        self.messages.setdefault(request.seed, request.messages)
        return await self.model.complete(request)
