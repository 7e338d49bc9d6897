"""The search for guidance, by GEPA (Agrawal et al., 2025, "GEPA: Reflective Prompt Evolution").

In each round, a model reads the feedback on a few cases and proposes new guidance. If that does
better on those cases, it is scored on the validation cases and may be a parent in later rounds.
Unlike in the paper, there is one block of text, and so no merging of candidates.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, TypeVar

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch, GEPAAdapter

from synthony_eval.benchmark.benchmark import EvalCase
from synthony_eval.errors import BudgetError
from synthony_eval.llm.chat import Model, Request
from synthony_eval.tuning.guidance import (
    Evaluator,
    Rollout,
    mean_regret,
    read_guidance,
    reflection_message,
)
from synthony_eval.tuning.optimization import Optimization, Proposal

logger = logging.getLogger(__name__)

CASES_A_ROUND = 3

_BLOCK = "guidance"
_T = TypeVar("_T")
_Texts = dict[str, str]
_Records = Mapping[str, Sequence[Mapping[str, Any]]]
_Batch = EvaluationBatch[Rollout, None]


class _Halt(BaseException):
    """Carries its cause out of GEPA, which swallows any `Exception` of a reflection and goes on."""


class GuidanceSearch(GEPAAdapter[EvalCase, Rollout, None]):
    """One search. Given the same replies, it makes the same calls in the same order.

    It notes its rounds, and what it tried, in `found`. GEPA is plain code, so it runs in a thread.
    It calls every method but `run`, and they hand their requests back to the event loop.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        reflector: Model,
        validation: list[EvalCase],
        found: Optimization,
    ) -> None:
        self._evaluator, self._reflector, self._found = evaluator, reflector, found
        self._validation = validation
        self._regrets: dict[str, float] = {}
        """The pair regret of each guidance that was validated. The starting prompt has ""."""
        self._tried: dict[str, Proposal] = {}
        self._parent_regret = 0.0
        self._loop, self._is_closed = asyncio.get_running_loop(), False
        self._task: asyncio.Task[Any] | None = None
        self.propose_new_texts = self._propose

    async def run(self, training: list[EvalCase], can_afford_round: Callable[[], bool]) -> str:
        """Search until the limits end it, and return the best guidance, or "" if none helps.

        Raises:
            SynthonyError: A call got no reply.
        """
        try:
            await asyncio.to_thread(
                optimize,
                seed_candidate={_BLOCK: ""},
                trainset=training,
                valset=self._validation,
                adapter=self,
                reflection_minibatch_size=CASES_A_ROUND,
                skip_perfect_score=False,
                stop_callbacks=lambda gepa_state: not can_afford_round(),
                logger=SimpleNamespace(log=logger.debug),  # By default it prints to stdout.
                seed=self._evaluator.plan.header.seed,
            )
        except _Halt as halt:
            if not isinstance(halt.args[0], BudgetError):
                raise halt.args[0] from None
        finally:
            # Cancel the work in hand and refuse any more, so that GEPA's thread ends.
            self._is_closed = True
            if self._task:
                self._task.cancel()
            self._found.tried = tuple(self._tried.values())
        return min(self._regrets, key=self._regrets.__getitem__, default="")

    def evaluate(
        self, batch: list[EvalCase], candidate: _Texts, capture_traces: bool = False
    ) -> _Batch:
        """Return a rollout of each case. Note the score of new guidance, and of any validated."""
        guidance = candidate[_BLOCK]
        rollouts = self._on_the_loop(lambda: self._evaluator.evaluate(guidance, batch))
        regret, round_ = mean_regret(rollouts), self._found.rounds
        if {case.id for case in batch} == {case.id for case in self._validation}:
            self._regrets[guidance] = regret
        if guidance and guidance not in self._tried:
            self._tried[guidance] = Proposal(round_, guidance, regret, self._parent_regret)
            scores = f"{regret:.3f}, from {self._parent_regret:.3f}"
            logger.info("Round %d: pair regret %s, with: %s", round_, scores, guidance)
        if guidance:
            self._tried[guidance].validated = self._regrets.get(guidance)
        return EvaluationBatch([None] * len(batch), [r.reward for r in rollouts], rollouts)

    def make_reflective_dataset(
        self, candidate: _Texts, eval_batch: _Batch, components_to_update: list[str]
    ) -> _Records:
        return {_BLOCK: [{"rollout": rollout} for rollout in eval_batch.trajectories or ()]}

    def _propose(
        self, candidate: _Texts, reflective_dataset: _Records, components_to_update: list[str]
    ) -> _Texts:
        """Return the guidance that the reflecting model writes from a round's rollouts, if any."""
        rollouts = [record["rollout"] for record in reflective_dataset[_BLOCK]]
        message = reflection_message(candidate[_BLOCK], rollouts)
        request = Request(messages=({"role": "user", "content": message},), seed=self._found.rounds)
        proposal = read_guidance(self._on_the_loop(lambda: self._reflector.complete(request)))
        self._found.rounds += 1
        self._parent_regret = mean_regret(rollouts)
        if not proposal:
            logger.info("Round %d: the reply holds no guidance.", self._found.rounds)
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
