"""The contract between the harness and an agent, and the one function that asks an agent."""

from collections.abc import Collection, Sequence, Set
from dataclasses import dataclass
from enum import Flag, auto
from pathlib import Path
from traceback import extract_tb
from typing import Literal, Protocol, get_args, runtime_checkable

from synthony_eval.benchmark.cases import Case, SolvedCase
from synthony_eval.errors import SynthonyError
from synthony_eval.parsing.reply import read_names

Track = Literal["zero-knowledge", "registry", "oracle-informed", "pilot"]
"""What an agent was allowed to know, from least to most."""

ReadAs = Literal["strict", "lenient", "repaired"]


class Evidence(Flag):
    """What an agent reads besides the case. Its track follows from this.

    By default an agent reads all that its constructor and `fit` can take. One that needs less with
    some settings declares so in an attribute `reads`, and is then handed no more than that.
    """

    NONE = 0
    REGISTRY = auto()
    TRAINING = auto()
    TRIALS = auto()


@dataclass(frozen=True)
class Answer:
    """An agent's answer to one case."""

    ranking: Sequence[str] | None
    """Every candidate once, best first; or `None`, with the cause in `error`."""
    reason: str | None = None
    error: str | None = None
    read_as: ReadAs | None = None
    """How a model's reply was read."""


class Agent(Protocol):
    """Ranks the candidate synthesizers for one table and intent."""

    async def rank(self, case: Case) -> Answer: ...


@runtime_checkable
class Learner(Agent, Protocol):
    """An agent that first sees training tables. That puts it on the `oracle-informed` track."""

    def fit(self, solved: Sequence[SolvedCase]) -> None: ...


async def ask(agent: Agent, case: Case, *, ruled_out: Collection[str] = ()) -> Answer:
    """Ask an agent to rank a case, and return its answer, checked.

    The agent may be anyone's code. If it crashes or gives an invalid ranking, the answer has no
    ranking and its `error` says why.

    Args:
        agent: A built and fitted agent.
        case: What the agent is told.
        ruled_out: Synthesizers that the agent was trained on but that are not candidates here.
            They are dropped from its ranking.

    Raises:
        SynthonyError: The agent could not answer, as when its model's provider is down. That is
            not a wrong answer, so it is left to the caller.
    """
    try:
        return _checked(await agent.rank(case), case, ruled_out)
    except SynthonyError:
        raise
    except (Exception, SystemExit) as error:
        return Answer(None, error=f"The agent raised {error!r} ({_crash_site(error)}).")


def _checked(answer: object, case: Case, ruled_out: Collection[str]) -> Answer:
    if not isinstance(answer, Answer):
        return Answer(None, error=f"`rank` must return an Answer, not {type(answer).__name__}.")
    reason = None if answer.reason is None else str(answer.reason)
    if answer.ranking is None:
        return Answer(None, reason, str(answer.error or "The agent gave no ranking."))
    if isinstance(answer.ranking, Set | str):
        return Answer(None, reason, "A ranking is a list of names, best first.")
    names = [name for name in map(str, answer.ranking) if name not in ruled_out]
    parsed = read_names(names, case.candidates)
    read_as = answer.read_as if answer.read_as in get_args(ReadAs) else None
    return Answer(parsed.ranking, reason, parsed.fault, read_as)


def _crash_site(error: BaseException) -> str:
    """Return the file and line in the agent's `rank` that led to the error."""
    frames = extract_tb(error.__traceback__)
    frame = ([frame for frame in frames if frame.name == "rank"] or frames)[-1]
    return f"{Path(frame.filename).name}, line {frame.lineno}"
