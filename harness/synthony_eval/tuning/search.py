"""The search for guidance, by GEPA (Agrawal et al., 2025, "GEPA: Reflective Prompt Evolution").

In each round, a model reads the feedback on a few cases and proposes new guidance. If that does
better on those cases, it is scored on the validation cases and may be a parent in later rounds.
Unlike in the paper, there is one block of text, and so no merging of candidates.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any, TypeVar

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch, GEPAAdapter

from synthony_eval.benchmark.benchmark import EvalCase
from synthony_eval.errors import BudgetError
from synthony_eval.llm.chat import Model, Request
from synthony_eval.tuning.evaluation import Evaluator, Rollout, mean_regret
from synthony_eval.tuning.guidance import HEADING, read_guidance, reflection_message
from synthony_eval.tuning.optimization import Proposal

logger = logging.getLogger(__name__)

CASES_A_ROUND = 3

_BLOCK = "guidance"
_T = TypeVar("_T")


@dataclass
class GuidanceSearch:
    """One search. Given the same replies, it makes the same calls in the same order."""

    evaluator: Evaluator
    reflector: Model
    training: Sequence[EvalCase]
    validation: Sequence[EvalCase]
    can_afford_round: Callable[[], bool]
    rounds: int = 0
    regrets: dict[str, float] = field(default_factory=dict)
    """The pair regret of each guidance that was validated. The starting prompt's is under ""."""
    tried: dict[str, Proposal] = field(default_factory=dict)
    _parent_regret: float = 0.0

    @property
    def best(self) -> str:
        """The guidance that did best on the validation cases, or "" if none beat having none."""
        return min(self.regrets, key=self.regrets.__getitem__, default="")

    async def run(self) -> None:
        """Search until the limits end it.

        Raises:
            SynthonyError: A call got no reply.
        """
        adapter = _Adapter(self, asyncio.get_running_loop())
        try:
            # GEPA is plain code, so it runs in a thread and hands each call back to this loop.
            await asyncio.to_thread(
                optimize,
                seed_candidate={_BLOCK: ""},
                trainset=list(self.training),
                valset=list(self.validation),
                adapter=adapter,
                reflection_minibatch_size=CASES_A_ROUND,
                skip_perfect_score=False,
                stop_callbacks=lambda gepa_state: not self.can_afford_round(),
                logger=SimpleNamespace(log=logger.debug),  # By default it prints to stdout.
                seed=self.evaluator.plan.header.seed,
            )
        except _Halt as halt:
            if not isinstance(halt.cause, BudgetError):
                raise halt.cause from None
        finally:
            adapter.close()

    async def evaluate(self, guidance: str, cases: Sequence[EvalCase]) -> list[Rollout]:
        """Return a rollout of each case. Note the score of new guidance, and of any validated."""
        rollouts = await self.evaluator.evaluate(guidance, cases)
        regret = mean_regret(rollouts)
        if {case.id for case in cases} == {case.id for case in self.validation}:
            self.regrets[guidance] = regret
        if not guidance:
            return rollouts
        if guidance not in self.tried:
            self.tried[guidance] = Proposal(self.rounds, guidance, regret, self._parent_regret)
            scores = f"{regret:.3f}, from {self._parent_regret:.3f}"
            logger.info("Round %d: pair regret %s, with: %s", self.rounds, scores, guidance)
        self.tried[guidance] = replace(self.tried[guidance], validated=self.regrets.get(guidance))
        return rollouts

    async def propose(self, guidance: str, rollouts: Sequence[Rollout]) -> str:
        """Return the guidance that the reflecting model writes from these rollouts, or ""."""
        system = rollouts[0].sent_as("system")
        instructions = system.removesuffix(f"{HEADING}\n{guidance}").strip()
        message = reflection_message(instructions, guidance, [r.feedback() for r in rollouts])
        request = Request(messages=({"role": "user", "content": message},), seed=self.rounds)
        proposal = read_guidance(await self.reflector.complete(request))
        self.rounds += 1
        self._parent_regret = mean_regret(rollouts)
        if not proposal:
            logger.info("Round %d: the reply holds no guidance.", self.rounds)
        return proposal


class _Halt(BaseException):
    """Carries an error out of GEPA, which swallows any `Exception` of a reflection and goes on."""

    def __init__(self, cause: Exception) -> None:
        self.cause = cause


class _Adapter(GEPAAdapter[EvalCase, Rollout, None]):
    """What GEPA calls, from its own thread."""

    def __init__(self, search: GuidanceSearch, loop: asyncio.AbstractEventLoop) -> None:
        self._search, self._loop = search, loop
        self._task: asyncio.Task[Any] | None = None
        self._is_closed = False
        self.propose_new_texts = self._propose

    def close(self) -> None:
        """Cancel the work in hand and refuse any more, so that GEPA's thread ends."""
        self._is_closed = True
        if self._task:
            self._task.cancel()

    def evaluate(
        self, batch: list[EvalCase], candidate: dict[str, str], capture_traces: bool = False
    ) -> EvaluationBatch[Rollout, None]:
        rollouts = self._on_the_loop(lambda: self._search.evaluate(candidate[_BLOCK], batch))
        return EvaluationBatch([None] * len(batch), [r.reward for r in rollouts], rollouts)

    def make_reflective_dataset(
        self,
        candidate: dict[str, str],
        eval_batch: EvaluationBatch[Rollout, None],
        components_to_update: list[str],
    ) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        return {_BLOCK: [{"rollout": rollout} for rollout in eval_batch.trajectories or ()]}

    def _propose(
        self,
        candidate: dict[str, str],
        reflective_dataset: Mapping[str, Sequence[Mapping[str, Any]]],
        components_to_update: list[str],
    ) -> dict[str, str]:
        rollouts = [record["rollout"] for record in reflective_dataset[_BLOCK]]
        proposal = self._on_the_loop(lambda: self._search.propose(candidate[_BLOCK], rollouts))
        return {_BLOCK: proposal} if proposal else {}

    def _on_the_loop(self, work: Callable[[], Awaitable[_T]]) -> _T:
        async def unless_closed() -> _T:
            if self._is_closed:
                raise asyncio.CancelledError
            self._task = asyncio.current_task()
            return await work()

        try:
            return asyncio.run_coroutine_threadsafe(unless_closed(), self._loop).result()
        except Exception as error:
            raise _Halt(error) from None
