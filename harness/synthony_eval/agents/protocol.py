"""The contract between the harness and an agent, and the one function that asks an agent."""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from enum import Flag, auto
from pathlib import Path
from traceback import extract_tb, format_exception
from typing import Annotated, Literal, Protocol, Self, cast, get_args

from pydantic import Field, JsonValue, NonNegativeInt

from synthony_eval.agents.reply_reader import read_names
from synthony_eval.benchmark.cases import Case, Ranking
from synthony_eval.errors import SynthonyError
from synthony_eval.files.documents import Document

Track = Literal["zero-knowledge", "registry", "oracle-informed", "pilot"]
"""What an agent was allowed to know, from least to most."""

ReadAs = Literal["strict", "lenient", "repaired"]

LLM_STRATEGY = "llm"
"""The name of the built-in strategy that asks a model."""


class Evidence(Flag):
    """What an agent reads besides the case. Its track follows from this.

    By default an agent reads all that its constructor and `fit` can take. One that needs less with
    some settings declares so in an attribute `reads`, and is then handed no more than that.
    """

    NONE = 0
    REGISTRY = auto()
    TRAINING = auto()
    TRIALS = auto()


class ReportedCall(Document):
    """A call that an agent made with a client of its own. `None` means unknown, never free."""

    messages: Sequence[dict[str, JsonValue]] = ()
    """What was sent, as chat messages in OpenAI's shape."""
    reply: str = ""
    input_tokens: NonNegativeInt | None = None
    output_tokens: NonNegativeInt | None = None
    cost: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    """In US dollars."""


class Vote(Document):
    """One of several answers to a case. The requests that it made carry its seed."""

    seed: int
    shown: tuple[str, ...]
    ranking: Ranking | None
    """`None` if the vote failed, with the cause in `error`."""
    reason: str | None = None
    read_as: ReadAs | None = None
    error: str | None = None

    @classmethod
    def of(cls, case: Case, answer: "Answer") -> Self:
        said = {key: value for key, value in vars(answer).items() if key in cls.model_fields}
        return cls(seed=case.seed, shown=case.candidates, **said)


@dataclass(frozen=True)
class Answer:
    """An agent's answer to one case.

    An agent that has no answer yet, as when its provider is down, raises `ProviderError` instead.
    The case then stays open, and `resume` asks it again.
    """

    ranking: Sequence[str] | None
    """Every candidate once, best first; or `None`, with the cause in `error`."""
    reason: str | None = None
    error: str | None = None
    read_as: ReadAs | None = None
    """How a model's reply was read."""
    calls: Sequence[ReportedCall] = ()
    """The calls that the harness did not see, for the run's transcript and cost."""
    traceback: str | None = None
    """Where the agent crashed, if it did. The harness sets this."""
    votes: Sequence[Vote] = ()
    """The answers that the ranking combines, if the agent voted. The harness sets this."""


class Agent(Protocol):
    """Ranks the candidate synthesizers for one table and intent.

    One with a method `fit(solved)` first sees training tables, and so is `oracle-informed`.
    """

    async def rank(self, case: Case) -> Answer: ...


@dataclass(frozen=True)
class Voting:
    """Asks an agent each case several times, in different shuffles, and combines the answers."""

    agent: Agent
    votes: int

    async def rank(self, case: Case, ruled_out: Collection[str] = ()) -> Answer:
        cases = [case.for_vote(number) for number in range(self.votes)]
        # In turn, so that a server still holds the prompt's prefix from the vote before.
        answers = [await ask(self.agent, shown, ruled_out=ruled_out) for shown in cases]
        votes = tuple(map(Vote.of, cases, answers))
        calls = tuple(call for answer in answers for call in answer.calls)
        rankings = [vote.ranking for vote in votes if vote.ranking]
        if not rankings:
            return replace(answers[0], calls=calls, votes=votes)
        ways = [vote.read_as for vote in votes if vote.ranking and vote.read_as]
        read_as = max(ways, key=get_args(ReadAs).index, default=None)
        return Answer(borda(rankings, case.candidates), read_as=read_as, calls=calls, votes=votes)


def borda(rankings: Sequence[Sequence[str]], shown: Sequence[str]) -> Ranking:
    """Return the names by their sum of places. Ties keep the order shown, which is random."""
    return tuple(sorted(shown, key=lambda name: sum(ranking.index(name) for ranking in rankings)))


async def ask(agent: Agent, case: Case, *, ruled_out: Collection[str] = ()) -> Answer:
    """Ask an agent to rank a case, and return its answer, checked.

    The agent may be anyone's code. If it crashes or gives an invalid ranking, the answer has no
    ranking and its `error` says why.
    Names that it was trained on but that are `ruled_out` here are dropped from its ranking.

    Raises:
        SynthonyError: The agent could not answer, as when its model's provider is down. That is
            not a wrong answer, so it is left to the caller.
    """
    if isinstance(agent, Voting):
        return await agent.rank(case, ruled_out)
    try:
        return _checked(await agent.rank(case), case, ruled_out)
    except SynthonyError:
        raise
    except (Exception, SystemExit) as error:
        frames = extract_tb(error.__traceback__)
        site = ([frame for frame in frames if frame.name == "rank"] or frames)[-1]
        cause = f"The agent raised {error!r} ({Path(site.filename).name}, line {site.lineno})."
        return Answer(None, error=cause, traceback="".join(format_exception(error)))


def _checked(answer: object, case: Case, ruled_out: Collection[str]) -> Answer:
    # A mapping may hold scores or places, and the order of its keys need follow neither.
    if isinstance(answer, Iterable) and not isinstance(answer, Mapping):
        answer = Answer(cast(Sequence[str], answer))
    if not isinstance(answer, Answer):
        kind = type(answer).__name__
        return Answer(None, error=f"`rank` must return an Answer or a list of names, not {kind}.")
    calls = answer.calls
    if not isinstance(calls, list | tuple) or not all(isinstance(c, ReportedCall) for c in calls):
        return Answer(None, error="An Answer's `calls` must be a list of ReportedCall.")

    reason = None if answer.reason is None else str(answer.reason)
    checked = Answer(None, reason, calls=tuple(calls))
    if answer.ranking is None:
        return replace(checked, error=str(answer.error or "The agent gave no ranking."))
    if isinstance(answer.ranking, Set | str):
        return replace(checked, error="A ranking is a list of names, best first.")
    names = [name for name in map(str, answer.ranking) if name not in ruled_out]
    parsed = read_names(names, case.candidates)
    read_as = answer.read_as if answer.read_as in get_args(ReadAs) else None
    return replace(checked, ranking=parsed.ranking, error=parsed.fault, read_as=read_as)
