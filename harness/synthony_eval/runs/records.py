"""The lines of a run file: a header, then calls and cases as they end, then a summary.

No line holds a secret, or a path outside the working directory.
"""

import json
import platform
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Final, Literal, Self

from pydantic import NonNegativeFloat, PositiveInt, model_validator

from synthony_eval.agents.protocol import ReadAs, Track, Vote
from synthony_eval.agents.reply_reader import READER_VERSION
from synthony_eval.agents.spec import AgentFile, AgentSpec
from synthony_eval.benchmark.benchmark import Benchmark, EvalCase
from synthony_eval.benchmark.cases import Ranking, Solution, TrialResult
from synthony_eval.benchmark.intents import Intent
from synthony_eval.benchmark.registry import CALIBRATED, Registry
from synthony_eval.benchmark.scorer import Metrics
from synthony_eval.benchmark.suites import Split
from synthony_eval.errors import InputError
from synthony_eval.files.documents import Document
from synthony_eval.files.resources import CANARY, Origin, Resource, ResourceFolder, digest
from synthony_eval.llm.chat import Reply, Request
from synthony_eval.llm.settings import ModelSettings, Price
from synthony_eval.synthesis.tables.profiles import Dimension

FORMAT: Final = 2
"""Raise it when an earlier release could not read a new file, and add a step to `migration`."""

Slot = tuple[str, int]
"""A case's id and the number of its repeat."""

_LIBRARIES = ("jinja2", "litellm", "pydantic", "scikit-learn", "torch", "transformers")


class Source(Document):
    """A file that the run used: its name, where it was found, and its hash."""

    name: str
    origin: Origin
    sha256: str
    path: str | None = None
    """For a file given by path: that path from the working directory, unless it lies outside."""

    @classmethod
    def of(cls, file: Resource, **more: Any) -> Self:
        path, here = file.path.resolve(), Path.cwd().resolve()
        is_inside = file.origin == "file" and path.is_relative_to(here)
        relative = path.relative_to(here).as_posix() if is_inside else None
        return cls(name=file.name, origin=file.origin, sha256=file.sha256, path=relative, **more)

    def find(self, folder: ResourceFolder) -> Resource | None:
        """Return the file that now has this name or path, if any. It may have changed."""
        name = self.path if self.origin == "file" else self.name
        try:
            return folder.find(name) if name else None
        except InputError:
            return None


class AgentRecord(Document):
    """The agent of a run."""

    name: str
    track: Track
    file: AgentFile
    """Its definition, with every setting resolved, defaults included."""
    source: Source | None = None
    code: Source | None = None
    """The Python file of a plugged-in agent."""
    modules: dict[str, str] = {}
    """The hash of each of the user's own modules that its code imports, by the module's name."""
    version: int = 1
    """The version of a built-in strategy, which is raised whenever its answers change."""


class PromptRecord(Source):
    """The prompt of a run, with its whole template."""

    text: str


class RegistryRecord(Source):
    """The capability registry of a run."""

    content: Registry | None
    """`None` if the agent reads none. For `calibrated`, the one that each fold starts from."""
    replaces: str | None = None
    """The agent's own registry, if the run was given another."""


class OracleRecord(Document):
    """The suite and the measurements that a run is scored against."""

    suite: Source
    measurements: tuple[Source, ...]
    sha256: str
    trials_sha256: str | None = None
    """The hash of the stored trials, if the agent is a pilot."""


class PriceRecord(Price):
    """The price at which a run's calls are counted, and where it came from."""

    source: str
    """Such as `given`, `self-hosted`, or a price list's name and version."""


class RaceRecord(Document):
    """The race that a run is in."""

    runs: tuple[str, ...]
    """The ids of all the runs that started in it, this one included."""


class Header(Document):
    """A run's first line, which holds all that decides its results."""

    type: Literal["header"] = "header"
    format: Literal[1, 2] = FORMAT
    """The format in which the file was begun."""
    id: str
    experiment: str
    """Shared by the runs that were started together, and so by one cost limit."""
    created: str
    tag: str | None = None
    """A short label to filter by, such as who ran it."""
    note: str | None = None
    agent: AgentRecord
    outside: bool = False
    """The agent took the benchmark through the MCP server, so what else it saw is unknown."""
    prompt: PromptRecord | None = None
    model: ModelSettings | None = None
    price: PriceRecord | None = None
    registry: RegistryRecord | None = None
    oracle: OracleRecord
    split: Split
    intents: tuple[Intent, ...]
    only_cases: tuple[str, ...] = ()
    only_tables: tuple[str, ...] = ()
    sample: int | None = None
    case_ids: tuple[str, ...]
    """All that the run is to ask: the split's cases, less what the three keys above leave out."""
    repeats: int
    race: RaceRecord | None = None
    seed: int
    max_cost: float | None = None
    paid_runs: tuple[str, ...] = ()
    """The ids of the experiment's runs that can cost money, which share the limit on `resume`."""
    cache: bool = True
    cache_days: float | None = None
    """How old a cached reply may be, if the user set that."""
    versions: dict[str, str]
    canary: str = CANARY

    @property
    def model_name(self) -> str | None:
        return (self.model.label or self.model.name) if self.model else None

    @property
    def identity(self) -> dict[str, str | None]:
        """The keys that say what was run, in `--json` and in a frame."""
        return {
            "agent": self.agent.name,
            "model": self.model_name,
            "prompt": self.prompt.name if self.prompt else None,
            "track": self.agent.track,
        }

    @property
    def votes(self) -> int:
        """How many answers, each to its own shuffle, are combined into a case's ranking."""
        votes = self.agent.file.settings.get("votes")
        return votes if isinstance(votes, int) else 1

    @property
    def may_call_unseen(self) -> bool:
        """Whether the agent is someone's own code with no model, which may have its own client."""
        return not self.model and (self.outside or self.agent.file.names_code)

    @property
    def is_subset(self) -> bool:
        """Whether the run was asked for only some of its split's cases."""
        return bool(self.only_cases or self.only_tables or self.sample)

    @property
    def label(self) -> str:
        """The run's name on a board: agent and model, with a prompt or registry if unusual."""
        prompt = self.prompt.name if self.prompt and not self.outside else None
        prompt = None if prompt == self.agent.name else prompt
        used, registry = self.registry, None
        if used and used.content and (used.replaces or used.origin != "built-in"):
            whose = "" if used.origin == "built-in" else "own "
            registry = f"{whose}{self.agent.file.registry} registry"
        votes = f"{self.votes} votes" if self.votes > 1 else None
        parts = self.agent.name, prompt, registry, votes, self.model_name
        return " · ".join(filter(None, parts))


class Resumption(Document):
    """Marks where a run was resumed, with the settings that hold from there on."""

    type: Literal["resume"] = "resume"
    format: Literal[1, 2] = FORMAT
    """The format of the lines that follow."""
    created: str
    model: ModelSettings | None
    price: PriceRecord | None = None
    max_cost: float | None
    versions: dict[str, str]


class Dropped(Document):
    """Marks that a race dropped the run. It is then complete, with the cases that it answered."""

    type: Literal["dropped"] = "dropped"
    leader: str
    """The id of the run that it was shown to be worse than."""
    families: PositiveInt
    """How many families it had been asked, in the race's order."""
    reason: str
    """A sentence for the user, which gives the round and the difference."""


class _CaseLine(Document):
    type: str
    case: str
    repeat: int

    @property
    def slot(self) -> Slot:
        return self.case, self.repeat


class Reservation(_CaseLine):
    """The most that an attempt can cost, logged before it is sent. Free models have none.

    The attempt's call or charge settles it. If the process is killed first, it stays unsettled,
    and counts against the cost limit when the run is resumed.
    """

    type: Literal["reserve"] = "reserve"
    at_most: NonNegativeFloat


class Call(_CaseLine):
    """A request to the model, and its reply."""

    type: Literal["call"] = "call"
    request: Request
    reply: Reply
    reported: bool = False
    """The agent made this call with a client of its own, so only its word stands behind it."""


class Charge(_CaseLine):
    """An attempt that gave no reply. After a timeout, for example, its cost is unknown."""

    type: Literal["charge"] = "charge"
    cause: str
    cost: float | None
    at_most: float | None
    """The most that it can have cost, if its cost is unknown but the price is known."""


class Spend(Document):
    """What a run's calls used, and what it paid for them. `None` means unknown, never free."""

    calls: int = 0
    cached_calls: int = 0
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cost: float | None = 0.0
    """A cached reply adds nothing here. What it cost when it was made is on the reply."""
    seconds: float = 0.0
    unsure_attempts: int = 0
    """The attempts that gave no reply, and may have been billed on top of `cost`."""

    def plus_charge(self, charge: Charge) -> "Spend":
        if charge.cost is None:
            return self.model_copy(update={"unsure_attempts": self.unsure_attempts + 1})
        cost = None if self.cost is None else self.cost + charge.cost
        return self.model_copy(update={"cost": cost})

    def plus(self, reply: Reply) -> "Spend":
        usage, paid = reply.usage, 0.0 if reply.cached else reply.cost
        inputs, outputs, cost = self.input_tokens, self.output_tokens, self.cost
        return Spend(
            calls=self.calls + 1,
            cached_calls=self.cached_calls + reply.cached,
            input_tokens=inputs + usage.input_tokens if usage and inputs is not None else None,
            output_tokens=outputs + usage.output_tokens if usage and outputs is not None else None,
            cost=None if cost is None or paid is None else cost + paid,
            seconds=self.seconds + reply.seconds,
            unsure_attempts=self.unsure_attempts,
        )


class CaseResult(_CaseLine):
    """The outcome of one repeat of one case. If a file has several, the last one counts."""

    type: Literal["case"] = "case"
    status: Literal["ranked", "failed", "unanswered"]
    """`failed`: no valid ranking, scored as such. `unanswered`: still open, and not scored."""
    table: str
    family: str
    """The table that this one is derived from, or else itself."""
    fold: int | None = None
    """Counted from 0 within the split. `None` if it was not logged and the suite is missing."""
    intent: str
    stresses: tuple[Dimension, ...]
    shown: tuple[str, ...]
    ranking: Ranking | None = None
    reason: str | None = None
    read_as: ReadAs | None = None
    error: str | None = None
    traceback: str | None = None
    """Where the agent crashed, if it did."""
    votes: tuple[Vote, ...] = ()
    """Empty if the run takes one answer a case."""
    oracle: Solution
    metrics: Metrics | None
    best_fixed: Metrics | None
    remeasure: Metrics | None
    spend: Spend = Spend()
    trials: tuple[TrialResult, ...] = ()
    measuring_seconds: float | None = None
    """For a pilot: the CPU time of measuring every candidate once, to compare its trials with."""
    parser_version: PositiveInt = READER_VERSION
    """The version of the reply reader that read the case's replies."""
    checksum: str | None = ""
    """Set as the line is written. `None` if the release that wrote it had no checksums."""

    @model_validator(mode="after")
    def _check_candidates(self) -> Self:
        """Refuse a line on which no metric could be worked out."""
        candidates = sorted(self.oracle.ranking)
        if len(candidates) < 2 or sorted(self.oracle.scores or ()) != candidates:
            raise ValueError("The oracle's scores are not one for each candidate. Undo the edit")
        full = [self.shown, *([self.ranking or ()] if self.status == "ranked" else ())]
        full += [names for vote in self.votes for names in (vote.shown, vote.ranking) if names]
        if any(sorted(names) != candidates for names in full):
            raise ValueError("A ranking does not name each candidate once. Undo the edit")
        return self

    def checksum_in(self, header: Header) -> str:
        """Return a hash of the answer and its conditions. It shows an edit, but is no signature."""
        conditions = header.agent.file.strategy, header.agent.track, header.outside
        facts = [*conditions, self.slot, self.ranking, self.oracle.scores]
        return digest(json.dumps(facts, sort_keys=True))[:16]


class Summary(Document):
    """A run's totals. It is the last line, and can be worked out again from the others."""

    type: Literal["summary"] = "summary"
    complete: bool
    cases: int
    """How many cases the run is to ask, repeats counted."""
    finished: int
    failed: int
    metrics: dict[str, float | None]
    """The means over the finished cases, the failed ones included."""
    echoed: int
    """How many rankings only repeat the order shown."""
    spend: Spend
    stopped: str | None = None
    """Why the run is incomplete."""
    dropped: str | None = None
    """Why a race dropped the run. It is then complete with fewer `finished` than `cases`."""


Line = Header | Resumption | Dropped | Reservation | Call | Charge | CaseResult | Summary


def run_facts(spec: AgentSpec, benchmark: Benchmark) -> dict[str, Any]:
    """Return the keys of a `Header` that say which code, prompt, registry and oracle it has."""
    file, registry = spec.file, spec.registry_source
    prompt = spec.prompt.source if spec.prompt else None
    without_folders = {
        "strategy": Path(file.strategy).name,
        "prompt": prompt and prompt.name,
        "registry": CALIBRATED if file.registry == CALIBRATED else registry.name,
    }
    content = spec.registry if spec.reads_registry else None
    return {
        "versions": package_versions(),
        "agent": AgentRecord(
            name=spec.name,
            track=spec.track,
            file=file.model_copy(update=without_folders),
            source=spec.source and Source.of(spec.source),
            code=spec.code and Source.of(spec.code),
            modules=spec.modules,
            version=spec.version,
        ),
        "prompt": prompt and PromptRecord.of(prompt, text=prompt.text),
        "registry": RegistryRecord.of(registry, content=content, replaces=spec.replaced_registry),
        "oracle": OracleRecord(
            suite=Source.of(benchmark.source),
            measurements=tuple(map(Source.of, benchmark.measurement_files)),
            sha256=benchmark.sha256,
            trials_sha256=benchmark.trials_sha256 if spec.runs_trials else None,
        ),
    }


def case_facts(case: EvalCase) -> dict[str, Any]:
    """Return the keys of a `CaseResult` that say which case it is of, and where that belongs."""
    return {
        "table": case.table,
        "family": case.family,
        "fold": case.fold.number,
        "intent": case.intent.name,
        "stresses": tuple(key for key, stress in case.profile.stress.items() if stress.stressed),
    }


def take_reply(calls: list[Call], request: Request) -> Reply | None:
    """Remove the first call that made this request from the list, and return its reply."""
    for position, call in enumerate(calls):
        if call.request == request:
            return calls.pop(position).reply
    return None


def now() -> str:
    """Return the time as a run file writes it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


@cache
def package_versions() -> dict[str, str]:
    """Return the versions of Python and of the installed packages that can affect a result."""
    versions = {"python": platform.python_version()}
    for package in ("synthony-eval", *_LIBRARIES):
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions
