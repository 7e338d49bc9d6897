"""The agent that asks a language model: a prompt, any turns with tools, and a repair turn."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from synthony_eval.agents.baselines import TrainingSet
from synthony_eval.agents.learned import Forecaster
from synthony_eval.agents.pilot import DEFAULT_BUDGET, TrialBudget
from synthony_eval.agents.prompt_variables import DEFAULT_EXAMPLES, CaseContext, evidence_in
from synthony_eval.agents.prompts import Prompt
from synthony_eval.agents.protocol import Answer, Evidence, ReadAs
from synthony_eval.agents.reply_reader import CUT_OFF, ParsedRanking, read_reply
from synthony_eval.agents.synthony import NO_RULES, Rules, Synthony
from synthony_eval.agents.tools import SUBMIT, Toolbox, ToolFunction, as_error, read_submission
from synthony_eval.benchmark.cases import Case, SolvedCase
from synthony_eval.benchmark.registry import Registry, descriptions
from synthony_eval.benchmark.stored_results import TrialRunner
from synthony_eval.llm.chat import Message, Model, Reply, Request

_NO_TOOLS_LEFT = "No tool calls are left."
_TOO_EARLY = "You ranked before you had seen your tools' results. Read them, and submit again."


@dataclass
class LanguageAgent:
    """Ranks by asking a model. The fields after `trial_runner` are its settings."""

    model: Model
    prompt: Prompt
    registry: Registry
    tools: Sequence[str | ToolFunction]
    trial_runner: TrialRunner
    free_text: bool = False
    """The prompt asks for words before the ranking, so no schema is imposed on the reply."""
    repairs: NonNegativeInt = 1
    """How often a reply without a valid ranking is sent back, with its fault named."""
    tool_turns: PositiveInt = 8
    examples: PositiveInt = DEFAULT_EXAMPLES
    """How many similar training tables the variables `examples` and `neighbours` hold."""
    fit_factors: bool = True
    rules: Rules = NO_RULES
    trial_budget: PositiveFloat = DEFAULT_BUDGET

    def __post_init__(self) -> None:
        self._toolbox = Toolbox(self.tools)
        self._engine = Synthony(self.registry, fit_factors=self.fit_factors, rules=self.rules)
        self._described, self._training = descriptions(self.registry), TrainingSet(())
        self.reads = evidence_in(self.prompt.inputs | self._toolbox.variables, self._engine)

    @property
    def most_calls(self) -> int:
        """The most calls to the model that one case can take."""
        return (self.tool_turns if self.tools else 0) + 1 + self.repairs

    def fit(self, solved: Sequence[SolvedCase]) -> None:
        self._training = TrainingSet(solved)
        self._engine.fit(solved)
        # Fitting these later would hold up calls in flight, and count as the model's latency.
        if Evidence.TRIALS in self.reads:
            self._forecaster = Forecaster(solved)
        if "engine" in self.prompt.inputs:
            for intent in self._training.cases:
                self._engine.factors(intent)

    async def rank(self, case: Case) -> Answer:
        context = CaseContext(case, self._engine, self._described, self._training, self.examples)
        if Evidence.TRIALS in self.reads:
            forecast, share = self._forecaster.forecast(case.profile), self.trial_budget
            context.budget = TrialBudget(self.trial_runner, forecast, case.candidates, share)
        messages = self.prompt.render(context)
        tool_turns = self.tool_turns if self.tools else 0
        repairs, had_fault, parsed = self.repairs, False, None
        answered: set[tuple[str, str]] = set()
        while True:
            request = Request(
                messages=tuple(messages),
                candidates=case.candidates,
                seed=case.seed,
                tools=self._toolbox.declarations,
                must_answer=bool(self.tools) and not tool_turns,
                free_text=self.free_text,
                reason_first=self.prompt.reason_first,
            )
            reply = await self.model.complete(request)
            results: list[Message] = []
            if reply.rejected:
                parsed = ParsedRanking(None, fault="The server could not read your reply.")
            elif reply.tool_calls:
                look_ups = {(c.name, c.arguments) for c in reply.tool_calls if c.name != SUBMIT}
                too_early = bool(tool_turns and look_ups - answered)
                parsed, results = await self._run_tools(reply, context, too_early=too_early)
                answered |= look_ups
            else:
                parsed = read_reply(reply, case.candidates, parsed)
            if parsed and parsed.ranking:
                how: ReadAs = "repaired" if had_fault else "strict" if parsed.strict else "lenient"
                return Answer(parsed.ranking, parsed.reason, read_as=how)

            had_fault |= parsed is not None
            said_something = bool(reply.text.strip() or reply.tool_calls)
            messages += [reply.message, *results] if said_something else []
            if reply.tool_calls and tool_turns:
                tool_turns -= 1
                messages += [] if tool_turns else [self._ask_for_answer(_NO_TOOLS_LEFT)]
                continue

            fault = (parsed and parsed.fault) or _NO_TOOLS_LEFT
            # A model that spent its whole limit on thought would do so again, at the same price.
            if not repairs or (reply.cut_off and not said_something):
                detail = reply.cut_off_advice if fault == CUT_OFF else reply.rejected
                return Answer(None, error=f"{fault} {detail}" if detail else fault)
            repairs, had_fault = repairs - 1, True
            messages.append(self._ask_for_answer(fault))

    async def _run_tools(
        self, reply: Reply, context: CaseContext, *, too_early: bool
    ) -> tuple[ParsedRanking | None, list[Message]]:
        """Run a reply's tool calls. Return any ranking that it submits, and the calls' results."""
        parsed, results = None, []
        for call in reply.tool_calls:
            if call.name != SUBMIT:
                content = await self._toolbox.answer(call, context)
            elif too_early:
                content = as_error(_TOO_EARLY)
            else:
                parsed = read_submission(call, context.case.candidates)
                content = as_error(parsed.fault) if parsed.fault else "{}"
            results.append({"role": "tool", "tool_call_id": call.id, "content": content})
        return parsed, results

    def _ask_for_answer(self, cause: str) -> Message:
        reason = '"reason": "...", ' if self.prompt.reason_first else ""
        form = f'Reply with only {{{reason}"ranking": [...]}}'
        content = f"{cause} {form}, naming every candidate exactly once, best first."
        return {"role": "user", "content": content}
