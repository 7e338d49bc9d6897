"""Guidance: the block of plain text that a search evolves, at the end of the system message.

The template around it is fixed, so no proposal can break the prompt or read another variable. The
runner asks cases with it, and a model rewrites it from what each answer got wrong.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from statistics import fmean

from synthony_eval.agents.prompts import Prompt
from synthony_eval.benchmark.benchmark import EvalCase
from synthony_eval.benchmark.metrics import pair_costs, pair_regret
from synthony_eval.errors import ProviderError
from synthony_eval.llm.chat import Message, Model, Reply
from synthony_eval.llm.cost import Budget
from synthony_eval.reports.console import printable
from synthony_eval.runs.records import Call, CaseResult, Line
from synthony_eval.runs.run_log import RunLog
from synthony_eval.runs.run_plan import RunPlan
from synthony_eval.runs.runner import Runner

_HEADING = "# Guidance"
_PAIRS_IN_FEEDBACK = 5
_LONGEST_REASON = 1000
_LONGEST = 4000
_FENCED = re.compile(r"```(?:[\w-]*\n)?(.*?)(?:```|\Z)", re.DOTALL)
_THOUGHT = re.compile(r"\A.*</think>", re.DOTALL)
_JINJA_OPENING = re.compile(r"\{(?=[{%#])")

_REFLECTION = """\
A model predicts which synthesizers of tabular data will do best on a table. You write guidance \
that is added to its instructions, to make its rankings better.

<instructions>
{instructions}
</instructions>

<current_guidance>
{guidance}
</current_guidance>

With that guidance, it was asked these cases.

{cases}

Write new guidance to replace the current one. Keep what helps, and correct the worst mistakes. \
It will be used on other tables, so give general rules, in terms of what the model is told about \
the intent and the table. Do not change the form of its answer. Use at most 200 words, and put \
them between two lines of three backticks."""


def with_guidance(prompt: Prompt, guidance: str) -> Prompt:
    """Return a prompt whose system message ends with this guidance, if there is any."""
    if not guidance:
        return prompt
    block = f"{{% set system %}}\n{_HEADING}\n{guidance}\n{{% endset %}}\n"
    return Prompt(replace(prompt.source, text=f"{prompt.source.text.rstrip()}\n{block}"))


@dataclass(frozen=True)
class Rollout:
    """One answer to one case."""

    result: CaseResult
    messages: Sequence[Message]
    """The first request's."""

    @property
    def pair_regret(self) -> float:
        assert self.result.metrics
        return self.result.metrics.value(pair_regret.name)

    @property
    def reward(self) -> float:
        """`best-fixed`'s pair regret less the agent's."""
        baseline = self.result.best_fixed
        return (baseline.value(pair_regret.name) if baseline else 0.0) - self.pair_regret

    def sent_as(self, role: str) -> str:
        """Return the text of the messages with this role."""
        return "\n".join(str(sent["content"]) for sent in self.messages if sent["role"] == role)

    def feedback(self) -> str:
        """Return the question, the answer, the right order and the costliest wrong pairs."""
        ranking, solution = self.result.ranking, self.result.oracle
        lines = [self.sent_as("user"), ""]
        if ranking:
            lines.append(f"It answered: {', '.join(ranking)}.")
        else:
            lines.append(f"Its answer was invalid: {self.result.error}")
        if self.result.reason:
            lines.append(f"Its reason: {self.result.reason[:_LONGEST_REASON]}")
        lines.append(f"The right order: {', '.join(solution.ranking)}.")
        lines.append(f"Its loss, where 0 is perfect and 0.5 is chance: {self.pair_regret:.3f}.")
        costs = pair_costs(solution)
        wrong = [pair for pair in combinations(ranking or (), 2) if pair in costs]
        for above, below in sorted(wrong, key=lambda pair: -costs[pair])[:_PAIRS_IN_FEEDBACK]:
            lines.append(f"Ranking {above} above {below} cost {costs[above, below]:.3f}.")
        return "\n".join(lines)


def mean_regret(rollouts: Sequence[Rollout]) -> float:
    return fmean(rollout.pair_regret for rollout in rollouts)


class _MemoryLog(RunLog):
    """A run that is written to no file."""

    def __init__(self, plan: RunPlan) -> None:
        super().__init__(plan, Budget(None))
        self.rollouts: dict[str, Rollout] = {}
        self._first_messages: dict[str, Sequence[Message]] = {}

    def append(self, line: Line) -> None:
        self.tally.add(line)
        if isinstance(line, Call):
            self._first_messages.setdefault(line.case, line.request.messages)
        elif isinstance(line, CaseResult) and line.metrics:
            self.rollouts[line.case] = Rollout(line, self._first_messages.get(line.case, ()))


@dataclass
class Evaluator:
    """Evaluates guidance for a plan's agent. No case is asked twice with the same guidance."""

    plan: RunPlan
    model: Model
    _logs: dict[str, _MemoryLog] = field(default_factory=dict)

    async def evaluate(self, guidance: str, cases: Sequence[EvalCase]) -> list[Rollout]:
        """Return a rollout of each case.

        Raises:
            ProviderError: A call got no reply. If a limit refused it, this is a `BudgetError`.
        """
        if guidance not in self._logs:
            spec = self.plan.spec
            assert spec.prompt
            spec = replace(spec, prompt=with_guidance(spec.prompt, guidance))
            self._logs[guidance] = _MemoryLog(replace(self.plan, spec=spec, cases=(), _agents={}))
        log = self._logs[guidance]
        runner = Runner(log, self.model)
        await runner.run(list({case.id: case for case in cases}.values()))
        if any(case.id not in log.rollouts for case in cases):
            raise runner.budget_error or ProviderError(log.stopped)
        return [log.rollouts[case.id] for case in cases]


def reflection_message(guidance: str, rollouts: Sequence[Rollout]) -> str:
    """Return the message that asks for better guidance, given the answers that it led to."""
    instructions = rollouts[0].sent_as("system").removesuffix(f"{_HEADING}\n{guidance}").strip()
    return _REFLECTION.format(
        instructions=instructions or "None.",
        guidance=guidance or "None yet.",
        cases="\n\n".join(f"<case>\n{rollout.feedback()}\n</case>" for rollout in rollouts),
    )


def read_guidance(reply: Reply) -> str:
    """Return the guidance that a reply proposes, as text that Jinja leaves alone, or "" if none."""
    text = printable(_THOUGHT.sub("", reply.text))
    if "<think>" in text:
        return ""
    blocks = [block for block in _FENCED.findall(text) if block.strip()]
    text = blocks[-1] if blocks else text.replace("```", "")
    if reply.cut_off or len(text) > _LONGEST:
        text = text[: text.rfind(".", 0, _LONGEST) + 1]
    return _JINJA_OPENING.sub("{ ", text).strip()
