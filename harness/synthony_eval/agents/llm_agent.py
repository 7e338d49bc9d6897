"""A conversation with a model: the prompt, any turns with tools, and a turn to repair a fault."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from synthony_eval.agents.learned import Forecaster
from synthony_eval.agents.meta_learners import TrainingSet
from synthony_eval.agents.pilot import BUDGET, TrialBudget
from synthony_eval.agents.prompt_variables import VARIABLES, Knowledge
from synthony_eval.agents.prompts import Prompt
from synthony_eval.agents.protocol import Answer, ReadAs
from synthony_eval.agents.synthony import Rules, Synthony
from synthony_eval.agents.tools import SUBMIT, Toolbox, as_error, read_submission
from synthony_eval.benchmark.cases import Case, SolvedCase
from synthony_eval.benchmark.registry import Registry, descriptions
from synthony_eval.benchmark.stored_results import TrialRunner
from synthony_eval.llm.chat import Message, Model, Reply, Request
from synthony_eval.parsing.reply import CUT_OFF, ParsedRanking, read_ranking

_ANSWER_NOW = 'Reply with only {"ranking": [...]}, naming every candidate exactly once, best first.'


@dataclass
class LanguageAgent:
    model: Model
    prompt: Prompt
    registry: Registry
    tools: Sequence[str]
    trial_runner: TrialRunner
    free_text: bool = False
    """The prompt asks for words before the ranking, so no schema is imposed on the reply."""
    repairs: NonNegativeInt = 1
    tool_turns: PositiveInt = 8
    examples: PositiveInt = 3
    fit_factors: bool = True
    rules: Rules = field(default_factory=Rules)
    trial_budget: PositiveFloat = BUDGET

    def __post_init__(self) -> None:
        self._toolbox = Toolbox(self.tools)
        self._variables = self.prompt.inputs | self._toolbox.variables
        self._knowledge = Knowledge(
            self.registry,
            descriptions(self.registry) if "descriptions" in self._variables else {},
            Synthony(self.registry, fit_factors=self.fit_factors, rules=self.rules),
            self.examples,
            self.trial_budget,
        )

    @property
    def reads_registry(self) -> bool:
        return bool(self._variables & {"registry", "engine"})

    @property
    def runs_trials(self) -> bool:
        return "trials" in self._variables

    @property
    def learns(self) -> bool:
        return "examples" in self._variables or self.runs_trials or self._fits_engine

    @property
    def most_calls(self) -> int:
        """For one case."""
        return (self.tool_turns if self.tools else 0) + 1 + self.repairs

    @property
    def _fits_engine(self) -> bool:
        return "engine" in self._variables and self.fit_factors

    def fit(self, solved: Sequence[SolvedCase]) -> None:
        self._knowledge.training = TrainingSet(solved)
        if self._fits_engine:
            self._knowledge.engine.fit(solved)
        if self.runs_trials:
            self._knowledge.forecaster = Forecaster(solved)

    async def rank(self, case: Case) -> Answer:
        context = {name: VARIABLES[name](case, self._knowledge) for name in self.prompt.inputs}
        messages = self.prompt.render(context)
        tool_turns = self.tool_turns if self.tools else 0
        repairs, had_fault = self.repairs, False
        meter = (
            TrialBudget(self.trial_runner, self._knowledge.prices(case))
            if self.runs_trials
            else None
        )
        while True:
            reply = await self.model.complete(
                Request(
                    messages=tuple(messages),
                    candidates=case.candidates,
                    seed=case.seed,
                    tools=self._toolbox.declarations,
                    must_answer=bool(self.tools) and not tool_turns,
                    free_text=self.free_text,
                )
            )
            reading, results = await self._take_turn(reply, case, meter)
            if reading and reading.ranking:
                how: ReadAs = "repaired" if had_fault else "strict" if reading.strict else "lenient"
                return Answer(reading.ranking, reading.reason, read_as=how)

            had_fault |= reading is not None
            # Some providers refuse an empty assistant message.
            said_something = bool(reply.text.strip() or reply.tool_calls)
            messages += [reply.message, *results] if said_something else []
            if reply.tool_calls and tool_turns:
                tool_turns -= 1
                if not tool_turns:
                    messages.append(_user(f"No tool calls are left. {_ANSWER_NOW}"))
                continue

            fault = (reading and reading.fault) or "No tool calls are left."
            # A model that spent its whole limit on thought would do so again, at the same price.
            if not repairs or (reply.cut_off and not said_something):
                hint = " Start a new run with a higher --max-tokens." if fault == CUT_OFF else ""
                return Answer(None, error=fault + hint)
            repairs, had_fault = repairs - 1, True
            messages.append(_user(f"{fault} {_ANSWER_NOW}"))

    async def _take_turn(
        self, reply: Reply, case: Case, meter: TrialBudget | None
    ) -> tuple[ParsedRanking | None, list[Message]]:
        """The ranking that the reply gives or tries to, and the results of its tool calls."""
        if not reply.tool_calls:
            return read_ranking(reply, case.candidates), []
        reading, results = None, []
        for call in reply.tool_calls:
            if call.name == SUBMIT:
                reading = read_submission(call, case.candidates)
                content = as_error(reading.fault) if reading.fault else "{}"
            else:
                content = await self._toolbox.answer(call, case, self._knowledge, meter)
            results.append({"role": "tool", "tool_call_id": call.id, "content": content})
        return reading, results


def _user(content: str) -> Message:
    return {"role": "user", "content": content}
