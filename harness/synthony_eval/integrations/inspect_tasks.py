"""A task of Inspect AI for each built-in suite: `inspect eval synthony_eval/standard --model ...`.

Our agent holds the conversation, with Inspect's model in place of ours. So the prompts, tools,
repair turn, votes and scorer are those of `run`. Only Inspect imports this module.
"""

# mypy: disable-error-code="import-not-found, untyped-decorator"

import json
from dataclasses import dataclass

from inspect_ai import Task, task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import get_model, messages_from_openai, messages_to_openai
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import ToolInfo

from synthony_eval.agents.protocol import ask
from synthony_eval.agents.spec import load_agent, with_prompt, with_votes
from synthony_eval.benchmark.cases import Solution
from synthony_eval.benchmark.scorer import score_ranking
from synthony_eval.benchmark.suites import SUITES
from synthony_eval.errors import InputError, ProviderError
from synthony_eval.llm.chat import Reply, Request, ToolCall
from synthony_eval.llm.conversation import valid_conversation
from synthony_eval.runs.experiment import DEFAULT_LLM_AGENT
from synthony_eval.runs.run_plan import RunPlan, plan_runs


def _register(suite: str) -> None:
    @task(name=suite)
    def suite_task(
        agent: str = DEFAULT_LLM_AGENT,
        prompt: str | None = None,
        split: str | None = None,
        sample: int | None = None,
        votes: int | None = None,
        seed: int = 0,
    ) -> Task:
        """Rank the synthesizers for each case. The arguments are those of `synthony-eval run`."""
        spec = load_agent(agent)
        if not spec.takes("prompt" if prompt else "model"):
            raise InputError(f"The agent {agent} takes no {'prompt' if prompt else 'model'}.")
        spec = with_prompt(spec, prompt) if prompt else spec
        options = {"suite": suite, "split": split, "sample": sample, "seed": seed}
        [plan] = plan_runs(None, options, outside=with_votes(spec, votes) if votes else spec)
        samples = [
            Sample(
                case.id,
                id=case.id,
                target=", ".join(case.solution.ranking),
                metadata={"family": case.family, "oracle": case.solution.model_dump()},
            )
            for case in plan.cases
        ]
        facts = {"track": spec.track, "oracle": plan.header.oracle.sha256}
        return Task(
            MemoryDataset(samples, suite), solver=_solver(plan), scorer=ranking(), metadata=facts
        )


def _solver(plan: RunPlan) -> Solver:
    cases = {case.id: case for case in plan.cases}

    @solver(name="agent")
    def create() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            case, model = cases[str(state.sample_id)], _InspectModel(state)
            with plan.agent_for(case, model, plan.trial_runner(case)) as agent:
                # Inspect counts its epochs from 1, and we count repeats from 0.
                answer = await ask(agent, case.case(plan.header.seed, state.epoch - 1))
            if model.fault:  # The sample ends in an error, and is not scored as a wrong answer.
                raise model.fault
            state.store.set("ranking", answer.ranking)
            state.store.set("why", answer.error or answer.reason)
            return state

        return solve

    return create()


@scorer(metrics={"*": [mean(), stderr(cluster="family")]})
def ranking() -> Scorer:
    """Score a ranking by our metrics. Lower regret is better, and a failed case counts."""

    async def score(state: TaskState, target: Target) -> Score:
        names = state.store.get("ranking")
        metrics = score_ranking(names, Solution.model_validate(state.metadata["oracle"]))
        return Score(
            value=dict(metrics), answer=", ".join(names or ()), explanation=state.store.get("why")
        )

    return score


@dataclass
class _InspectModel:
    """Passes a sample's requests to the model under evaluation, and keeps its conversation."""

    state: TaskState
    fault: Exception | None = None

    async def complete(self, request: Request) -> Reply:
        try:
            return await self._generate(request)
        except Exception as error:
            self.fault = error
            raise

    async def _generate(self, request: Request) -> Reply:
        messages = await messages_from_openai(valid_conversation(request.messages))
        tools = [ToolInfo.model_validate(tool.model_dump()) for tool in request.tools]
        choice = "none" if request.must_answer else None
        output = await get_model().generate(messages, tools, tool_choice=choice)
        if output.stop_reason == "model_length":
            raise ProviderError("The model's context is too short for this case.")
        self.state.messages, self.state.output = [*messages, output.message], output
        [message] = await messages_to_openai([output.message])
        calls = [
            # Inspect drops arguments that are not JSON. The model must still hear of its error.
            ToolCall(id=c.id, name=c.function, arguments=c.parse_error or json.dumps(c.arguments))
            for c in output.message.tool_calls or ()
        ]
        reply = Reply(
            message=message,
            text=output.completion,
            tool_calls=calls,
            cut_off=output.stop_reason == "max_tokens",
            usage=None,
            cost=None,
            seconds=output.time or 0.0,
        )
        if reply.cut_off and not reply.is_looping and get_model().config.max_tokens is None:
            raise ProviderError("A default limit cut the reply off. Set --max-tokens.")
        return reply


for _suite in SUITES.names():
    _register(_suite)
