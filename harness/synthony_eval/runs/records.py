"""The lines of a run file: a header, then calls and cases as they end, then a summary."""

from pathlib import Path
from typing import Literal, Self

from synthony_eval.agents.protocol import ReadAs, Track
from synthony_eval.agents.spec import AgentFile
from synthony_eval.benchmark.cases import Ranking, Solution, TrialResult
from synthony_eval.benchmark.intents import Intent
from synthony_eval.benchmark.registry import Registry
from synthony_eval.benchmark.scorer import Metrics
from synthony_eval.benchmark.suites import Split
from synthony_eval.files.documents import Document
from synthony_eval.files.resources import Origin, Resource
from synthony_eval.llm.chat import ModelSettings, Reply, Request
from synthony_eval.tables.profiles import Dimension

Slot = tuple[str, int]
"""A case's id and the number of its repeat."""


class Source(Document):
    """Which file was used."""

    name: str
    origin: Origin
    sha256: str
    path: str | None = None
    """Of a file given by path, relative to the working directory. One outside it has none."""

    @classmethod
    def of(cls, resource: Resource) -> Self:
        path, here = resource.path.resolve(), Path.cwd().resolve()
        inside = resource.origin == "file" and path.is_relative_to(here)
        return cls(
            name=resource.name,
            origin=resource.origin,
            sha256=resource.sha256,
            path=path.relative_to(here).as_posix() if inside else None,
        )


class AgentRecord(Document):
    name: str
    track: Track
    file: AgentFile
    """With every setting resolved, defaults included."""
    source: Source | None = None
    code: Source | None = None
    """The Python file of a plugged-in agent."""


class PromptRecord(Source):
    text: str


class RegistryRecord(Source):
    content: Registry | None
    """If the agent reads one. For `calibrated`, the one that each fold starts from."""
    replaces: str | None = None
    """The agent's own registry, if the run was given another."""


class OracleRecord(Document):
    suite: Source
    measurements: tuple[Source, ...]
    sha256: str
    trials_sha256: str | None = None
    """Of the stored trials, if the agent is a pilot."""


class Header(Document):
    type: Literal["header"] = "header"
    format: Literal[1] = 1
    id: str
    experiment: str
    """Shared by the runs that were started together, and so by one cost limit."""
    created: str
    agent: AgentRecord
    prompt: PromptRecord | None = None
    model: ModelSettings | None = None
    registry: RegistryRecord | None = None
    oracle: OracleRecord
    split: Split
    intents: tuple[Intent, ...]
    case_ids: tuple[str, ...]
    repeats: int
    seed: int
    max_cost: float | None = None
    cache: bool = True
    versions: dict[str, str]

    @property
    def model_name(self) -> str | None:
        return (self.model.label or self.model.name) if self.model else None

    @property
    def label(self) -> str:
        """The agent, any prompt of another name, any unusual registry, and the model."""
        prompt = self.prompt.name if self.prompt and self.prompt.name != self.agent.name else None
        used, registry = self.registry, None
        if used and used.content and (used.replaces or used.origin != "built-in"):
            own = "" if used.origin == "built-in" else "own "
            registry = f"{own}{self.agent.file.registry} registry"
        return " · ".join(filter(None, (self.agent.name, prompt, registry, self.model_name)))


class Resumption(Document):
    """The run went on, with these settings from here."""

    type: Literal["resume"] = "resume"
    created: str
    model: ModelSettings | None
    max_cost: float | None
    versions: dict[str, str]


class _OfCase(Document):
    type: str
    case: str
    repeat: int

    @property
    def slot(self) -> Slot:
        return self.case, self.repeat


class Call(_OfCase):
    type: Literal["call"] = "call"
    request: Request
    reply: Reply


class Charge(_OfCase):
    """An attempt that gave no reply, but was billed or may have been, as after a timeout."""

    type: Literal["charge"] = "charge"
    cause: str
    cost: float | None
    at_most: float | None
    """Where the cost is unknown and the price is not."""


class Spend(Document):
    """What some calls used. `None` means that a provider did not say, never that it was free."""

    calls: int = 0
    cached_calls: int = 0
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cost: float | None = 0.0
    seconds: float = 0.0
    unsure_attempts: int = 0
    """Those that gave no reply, and may have been billed on top of `cost`."""

    def plus_charge(self, charge: Charge) -> "Spend":
        if charge.cost is None:
            return self.model_copy(update={"unsure_attempts": self.unsure_attempts + 1})
        cost = None if self.cost is None else self.cost + charge.cost
        return self.model_copy(update={"cost": cost})

    def plus(self, reply: Reply) -> "Spend":
        usage = reply.usage
        inputs, outputs, cost = self.input_tokens, self.output_tokens, self.cost
        return Spend(
            calls=self.calls + 1,
            cached_calls=self.cached_calls + reply.cached,
            input_tokens=inputs + usage.input_tokens if usage and inputs is not None else None,
            output_tokens=outputs + usage.output_tokens if usage and outputs is not None else None,
            cost=None if cost is None or reply.cost is None else cost + reply.cost,
            seconds=self.seconds + reply.seconds,
            unsure_attempts=self.unsure_attempts,
        )


class CaseResult(_OfCase):
    """One repeat of one case. The last line for it wins."""

    type: Literal["case"] = "case"
    status: Literal["ranked", "failed", "unanswered"]
    """`failed`: no valid ranking, scored as such. `unanswered`: no reply came; not scored."""
    table: str
    intent: str
    stresses: tuple[Dimension, ...]
    shown: tuple[str, ...]
    ranking: Ranking | None = None
    reason: str | None = None
    read_as: ReadAs | None = None
    error: str | None = None
    oracle: Solution
    metrics: Metrics | None
    best_fixed: Metrics | None
    remeasure: Metrics | None
    spend: Spend = Spend()
    trials: tuple[TrialResult, ...] = ()
    measuring_seconds: float | None = None
    """For a pilot, what its trials are a share of: measuring every candidate once."""


class Summary(Document):
    type: Literal["summary"] = "summary"
    complete: bool
    cases: int
    """All that the run is to do, repeats counted."""
    finished: int
    failed: int
    metrics: dict[str, float | None]
    """Over the finished cases, the failed ones included."""
    echoed: int
    """The rankings that repeat the order shown."""
    spend: Spend
    stopped: str | None = None
    """Why the run is incomplete."""


Line = Header | Resumption | Call | Charge | CaseResult | Summary
