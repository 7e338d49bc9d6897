"""The agent that asks a language model: a prompt, any turns with tools, and a repair turn."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from synthony_eval.agents.baselines import TrainingSet
from synthony_eval.agents.learned import Forecaster
from synthony_eval.agents.parsing.reply import CUT_OFF, ParsedRanking, read_ranking
from synthony_eval.agents.pilot import DEFAULT_BUDGET
from synthony_eval.agents.prompt_variables import VARIABLES, CaseContext, Knowledge
from synthony_eval.agents.prompts import Prompt
from synthony_eval.agents.protocol import Answer, Evidence, ReadAs
from synthony_eval.agents.synthony import Rules, Synthony
from synthony_eval.agents.tools import SUBMIT, Toolbox, as_error, read_submission
from synthony_eval.benchmark.cases import Case, SolvedCase
from synthony_eval.benchmark.registry import Registry, descriptions
from synthony_eval.benchmark.stored_results import TrialRunner
from synthony_eval.llm.chat import Message, Model, Reply, Request

_ANSWER_NOW = 'Reply with only {"ranking": [...]}, naming every candidate exactly once, best first.'
_TOO_EARLY = "You ranked before you had seen your tools' results. Read them, and submit again."


@dataclass
class LanguageAgent:
    """Ranks by asking a model. The fields after `trial_runner` are its settings."""

    model: Model
    prompt: Prompt
    registry: Registry
    tools: Sequence[str]
    trial_runner: TrialRunner
    free_text: bool = False
    """The prompt asks for words before the ranking, so no schema is imposed on the reply."""
    repairs: NonNegativeInt = 1
    """How often a reply without a valid ranking is sent back, with its fault named."""
    tool_turns: PositiveInt = 8
    results_first: bool = False
    """A ranking submitted beside the first tool calls is sent back with their results."""
    examples: PositiveInt = 3
    """How many similar training tables the variables `examples` and `neighbours` hold."""
    fit_factors: bool = True
    rules: Rules = field(default_factory=Rules)
    trial_budget: PositiveFloat = DEFAULT_BUDGET

    ranks_by_forecast: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self._toolbox = Toolbox(self.tools)
        self._variables = self.prompt.inputs | self._toolbox.variables
        self._knowledge = Knowledge(
            self.registry,
            descriptions(self.registry) if "descriptions" in self._variables else {},
            Synthony(self.registry, fit_factors=self.fit_factors, rules=self.rules),
            self.examples,
            self.trial_runner,
            self.trial_budget,
        )

    @property
    def reads(self) -> Evidence:
        """The evidence in the variables that the prompt and the tools use."""
        evidence = Evidence.TRAINING if self._fits_engine else Evidence.NONE
        for name in self._variables:
            evidence |= VARIABLES[name].reads
        return evidence

    @property
    def forecaster(self) -> Forecaster | None:
        return self._knowledge.forecaster

    @property
    def most_calls(self) -> int:
        """The most calls to the model that one case can take."""
        return (self.tool_turns if self.tools else 0) + 1 + self.repairs

    @property
    def _fits_engine(self) -> bool:
        return "engine" in self._variables and self.fit_factors

    def fit(self, solved: Sequence[SolvedCase]) -> None:
        self._knowledge.training = TrainingSet(solved)
        if self._fits_engine:
            self._knowledge.engine.fit(solved)
        if Evidence.TRIALS in self.reads:
            self._knowledge.forecaster = Forecaster(solved)

    async def rank(self, case: Case) -> Answer:
        context = CaseContext(case, self._knowledge)
        messages = self.prompt.render({name: context.value(name) for name in self.prompt.inputs})
        tool_turns = self.tool_turns if self.tools else 0
        repairs, had_fault, unconfirmed = self.repairs, False, None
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
            must_wait = self.results_first and tool_turns == self.tool_turns
            parsed, results = await self._take_turn(reply, context, must_wait=must_wait)
            if parsed and parsed.ranking:
                how: ReadAs = "repaired" if had_fault else "strict" if parsed.strict else "lenient"
                return Answer(parsed.ranking, parsed.reason, read_as=how)
            if parsed and unconfirmed and parsed.unconfirmed == unconfirmed:
                return Answer(unconfirmed, parsed.reason, read_as="repaired")

            unconfirmed = parsed.unconfirmed if parsed else None
            had_fault |= parsed is not None
            # Some providers refuse an empty assistant message.
            said_something = bool(reply.text.strip() or reply.tool_calls)
            messages += [reply.message, *results] if said_something else []
            if reply.tool_calls and tool_turns:
                tool_turns -= 1
                if not tool_turns:
                    messages.append(_user(f"No tool calls are left. {_ANSWER_NOW}"))
                continue

            fault = (parsed and parsed.fault) or "No tool calls are left."
            # A model that spent its whole limit on thought would do so again, at the same price.
            if not repairs or (reply.cut_off and not said_something):
                detail = reply.cut_off_advice if fault == CUT_OFF else reply.rejected
                return Answer(None, error=f"{fault} {detail}" if detail else fault)
            repairs, had_fault = repairs - 1, True
            messages.append(_user(f"{fault} {_ANSWER_NOW}"))

    async def _take_turn(
        self, reply: Reply, context: CaseContext, *, must_wait: bool
    ) -> tuple[ParsedRanking | None, list[Message]]:
        """Run a reply's tool calls, and return any ranking that it attempts and their results."""
        candidates = context.case.candidates
        if reply.rejected:
            return ParsedRanking(None, fault="The server could not read your reply."), []
        if not reply.tool_calls:
            return read_ranking(reply, candidates), []
        parsed, results = None, []
        looks_up = any(call.name != SUBMIT for call in reply.tool_calls)
        for call in reply.tool_calls:
            if call.name == SUBMIT and looks_up and must_wait:
                content = as_error(_TOO_EARLY)
            elif call.name == SUBMIT:
                parsed = read_submission(call, candidates)
                content = as_error(parsed.fault) if parsed.fault else "{}"
            else:
                content = await self._toolbox.answer(call, context)
            results.append({"role": "tool", "tool_call_id": call.id, "content": content})
        return parsed, results


def _user(content: str) -> Message:
    return {"role": "user", "content": content}
