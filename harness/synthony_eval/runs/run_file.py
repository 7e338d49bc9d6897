"""Reads run files: a `Run`, the `Results` of an experiment, and the tally behind a summary.

A line from an earlier release is given the keys that were added since. No file is changed.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from synthony_eval.benchmark.benchmark import EvalCase, load_benchmark
from synthony_eval.benchmark.scorer import Metrics, fill_in, summarise
from synthony_eval.benchmark.suites import SUITES
from synthony_eval.errors import InputError
from synthony_eval.files.documents import validate
from synthony_eval.files.jsonl import read_lines
from synthony_eval.runs.records import (
    Call,
    CaseResult,
    Charge,
    Dropped,
    Header,
    Line,
    Reservation,
    Resumption,
    Slot,
    Spend,
    Summary,
)

if TYPE_CHECKING:
    import pandas as pd

_LINE_TYPES: dict[object, type[Line]] = {
    "resume": Resumption,
    "dropped": Dropped,
    "reserve": Reservation,
    "call": Call,
    "charge": Charge,
    "case": CaseResult,
    "summary": Summary,
}
# A leaderboard reads many runs of one suite, which is slow to load.
_loaded_cases: dict[tuple[object, ...], dict[str, EvalCase]] = {}


@dataclass(frozen=True)
class Run:
    """A run file. Its cases and calls are read when they are asked for."""

    path: Path
    header: Header
    summary: Summary
    in_force: Header | Resumption
    """The last line to set the model's settings and the cost limit."""
    published: bool = False
    """It is one of the project's own runs, opened to be ranked beside the user's."""

    @cached_property
    def results(self) -> list[CaseResult]:
        """The last line of each case and repeat, in the order of the suite."""
        last = {line.slot: line for line in self._lines() if isinstance(line, CaseResult)}
        order = {case: place for place, case in enumerate(self.header.case_ids)}
        return sorted(last.values(), key=lambda result: (order[result.case], result.repeat))

    def calls(self) -> Iterator[Call]:
        """Yield each call to the model, in the order in which they returned."""
        return (line for line in self._lines() if isinstance(line, Call))

    def as_dict(self) -> dict[str, Any]:
        """Return the run as `--json` shows it."""
        return {
            "id": self.header.id,
            "path": str(self.path),
            **_identity(self.header),
            "outside": self.header.outside,
            "tag": self.header.tag,
            "note": self.header.note,
            **self.summary.model_dump(exclude={"type"}),
        }

    def on_cases_of(self, other: Header) -> "Run":
        """Return this run as if it had been asked only the other's cases, which it must have."""
        if set(other.case_ids) == set(self.header.case_ids):
            return self
        keys = ("intents", "only_cases", "only_tables", "sample", "case_ids")
        header = self.header.model_copy(update={key: getattr(other, key) for key in keys})
        run, tally = replace(self, header=header), RunTally(header)
        for line in run._lines():
            tally.add(line)
        return replace(run, summary=tally.summary(self.summary.stopped))

    def _lines(self) -> Iterator[Line]:
        cases = set(self.header.case_ids)
        for line in read_up_to_date(self.path, self.header):
            if not isinstance(line, Reservation | Call | Charge | CaseResult) or line.case in cases:
                yield line


@dataclass(frozen=True)
class Results:
    """The runs of an experiment."""

    runs: Sequence[Run]
    resume_commands: Sequence[str] = ()
    """The commands that go on with the incomplete runs."""

    def __iter__(self) -> Iterator[Run]:
        return iter(self.runs)

    def __len__(self) -> int:
        return len(self.runs)

    def __getitem__(self, position: int) -> Run:
        return self.runs[position]

    @property
    def complete(self) -> bool:
        return all(run.summary.complete for run in self)

    @property
    def cases(self) -> int:
        return sum(run.summary.cases for run in self)

    @property
    def failed(self) -> int:
        return sum(run.summary.failed for run in self)

    def as_dict(self) -> dict[str, Any]:
        return {"runs": [run.as_dict() for run in self]}

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each run, case and repeat, with its metrics, tokens and cost."""
        import pandas as pd

        return pd.DataFrame([_frame_row(run, result) for run in self for result in run.results])


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped an experiment. Its runs are closed, and can be resumed."""

    def __init__(self, results: Results) -> None:
        super().__init__(f"Resume with: {[str(run.path) for run in results]}")
        self.results = results


class RunTally:
    """A run's totals, updated line by line so that a long run holds little in memory."""

    def __init__(self, header: Header) -> None:
        self.cases = len(header.case_ids) * header.repeats
        self.in_force: Header | Resumption = header
        self.spend = Spend()
        self.max_case_cost = 0.0
        """The most that a case is known to have cost."""
        self.dropped: Dropped | None = None
        self._may_call_unseen = header.may_call_unseen
        self._reserved: dict[Slot, list[float]] = {}
        self.unanswered: Counter[Slot] = Counter()
        self.finished: dict[Slot, tuple[Metrics, Metrics | None]] = {}
        """The metrics of each finished case, and those of `best-fixed` on it."""
        self.failed: set[Slot] = set()
        self.crashed: set[Slot] = set()
        self._echoed: set[Slot] = set()
        # Few distinct values occur, and one shared object for each keeps memory nearly flat.
        self._interned: dict[Metrics, Metrics] = {}

    @property
    def left(self) -> int:
        """How many cases are still to be finished."""
        return 0 if self.dropped else self.cases - len(self.finished)

    @property
    def dearest_case(self) -> float:
        return self.max_case_cost

    @property
    def unsettled(self) -> float:
        """The most that the attempts with no call or charge line can have cost."""
        return sum(map(sum, self._reserved.values()))

    def add(self, line: Line) -> None:
        """Count a line."""
        if isinstance(line, Reservation):
            self._reserved.setdefault(line.slot, []).append(line.at_most)
        elif isinstance(line, Call):
            self.spend = self.spend.plus(line.reply)
            if not (line.reply.cached or line.reported):
                self._settle(line.slot)
        elif isinstance(line, Charge):
            self.spend = self.spend.plus_charge(line)
            self._settle(line.slot)
        elif isinstance(line, Dropped):
            self.dropped = line
        elif isinstance(line, CaseResult):
            self._add_case(line)
        elif isinstance(line, Resumption):
            self.in_force = line

    def _settle(self, slot: Slot) -> None:
        # A case may have several calls in flight. Settling the least leaves an upper bound.
        if rest := sorted(self._reserved.pop(slot, ()))[1:]:
            self._reserved[slot] = rest

    def _add_case(self, result: CaseResult) -> None:
        slot = result.slot
        self.max_case_cost = max(self.max_case_cost, result.spend.cost or 0.0)
        self.finished.pop(slot, None)
        self.failed.discard(slot)
        self._echoed.discard(slot)
        if result.metrics:
            metrics = self._interned.setdefault(result.metrics, result.metrics)
            self.finished[slot] = metrics, result.best_fixed
        else:
            self.unanswered[slot] += 1
        if result.traceback:
            self.crashed.add(slot)
        if result.status == "failed":
            self.failed.add(slot)
        if result.ranking == result.shown:
            self._echoed.add(slot)

    def summary(self, stopped: str | None = None) -> Summary:
        """Return the summary so far. `stopped` says why the run is incomplete, if it is."""
        complete = not self.left
        scored = self.finished.values()
        unsure = self.spend.unsure_attempts + sum(map(len, self._reserved.values()))
        cost = None if self._may_call_unseen and not self.spend.calls else self.spend.cost
        return Summary(
            complete=complete,
            cases=self.cases,
            finished=len(self.finished),
            failed=len(self.failed),
            metrics=summarise([metrics for metrics, _ in scored], [fixed for _, fixed in scored]),
            echoed=len(self._echoed),
            spend=self.spend.model_copy(update={"cost": cost, "unsure_attempts": unsure}),
            stopped=None if complete else stopped or "The run was stopped before its end.",
            dropped=self.dropped.reason if self.dropped else None,
        )


def read_run(path: str | Path) -> Run:
    """Open a run file, finished or not. The summary is worked out from its lines.

    Raises:
        InputError: The file cannot be read, is not a run file, or has a damaged line.
    """
    path = Path(path)
    header = read_header(path)
    tally, stopped = RunTally(header), None
    cases, repeats = set(header.case_ids), range(header.repeats)
    for line in read_up_to_date(path, header):
        if isinstance(line, Call | CaseResult) and not (
            line.case in cases and line.repeat in repeats
        ):
            raise InputError(
                f"{path} holds the case {line.case!r}, repeat {line.repeat}, which its header "
                "does not list. Undo the edit, or remove that line."
            )
        tally.add(line)
        stopped = line.stopped if isinstance(line, Summary) else None
    return Run(path, header, tally.summary(stopped), tally.in_force)


def read_header(path: Path) -> Header:
    """Return a run file's first line."""
    for place, record in read_lines(path):
        if record.get("type") == "header":
            return validate(record, Header, place)
        break
    raise InputError(f"{path} is not a run file: its first line is not a run's header.")


def read_body(path: Path) -> Iterator[Line]:
    """Yield each line of a run file after its header, as it is stored."""
    lines = read_lines(path)
    next(lines, None)
    for place, record in lines:
        shape = _LINE_TYPES.get(str(record.get("type")))
        if shape is None:
            raise InputError(f"{place} has no place in a run file. Were two files joined?")
        yield validate(record, shape, place)


def read_up_to_date(
    path: Path, header: Header, cases: Mapping[str, EvalCase] | None = None
) -> Iterator[Line]:
    """Yield each line after the header, with what an earlier release did not write filled in.

    `cases` are the run's cases by id. By default its suite is looked for, if a line needs it.
    """
    for line in read_body(path):
        if isinstance(line, CaseResult) and is_old(line):
            cases = cases_at_hand(header) if cases is None else cases
            line = brought_up_to_date(line, header, cases.get(line.case))
        yield line


def _identity(header: Header) -> dict[str, str | None]:
    return {
        "agent": header.agent.name,
        "model": header.model_name,
        "prompt": header.prompt.name if header.prompt else None,
        "track": header.agent.track,
    }


def _frame_row(run: Run, result: CaseResult) -> dict[str, Any]:
    columns = {
        "case",
        "table",
        "family",
        "intent",
        "repeat",
        "status",
        "ranking",
        "read_as",
        "error",
    }
    return {
        "run": run.header.id,
        **_identity(run.header),
        **result.model_dump(include=columns),
        **dict(result.metrics or {}),
        **dict(result.spend),
    }


def is_old(result: CaseResult) -> bool:
    """Return whether a line was written before its fold or one of today's metrics was logged."""
    stored = filter(None, (result.metrics, result.best_fixed, result.remeasure))
    return "fold" not in result.model_fields_set or any(metrics.lacks_some for metrics in stored)


def brought_up_to_date(result: CaseResult, header: Header, case: EvalCase | None) -> CaseResult:
    """Return an old line with what it lacks. Nothing that it holds is replaced.

    The agent's metrics follow from the line itself. Those of `best-fixed` and `remeasure`, and so
    skill, need the `case` from the run's suite, and stay `None` without it.
    """
    changes: dict[str, object] = {}
    if result.metrics:
        changes["metrics"] = fill_in(result.metrics, result.ranking, result.oracle)
    if result.fold is None:
        # Before folds were logged, a test split was always a single fold.
        changes["fold"] = case.fold.number if case else 0 if header.split == "test" else None
    for name in ("best_fixed", "remeasure"):
        if (stored := getattr(result, name)) and (current := case and getattr(case, name)):
            changes[name] = stored.filled_from(current)
    return result.model_copy(update=changes)


def cases_at_hand(header: Header) -> Mapping[str, EvalCase]:
    """Return a run's cases by id, or none if its suite is missing or has another hash."""
    suite = header.oracle.suite.find(SUITES)
    if not suite:
        return {}
    intents = tuple(intent.model_dump_json() for intent in header.intents)
    key = suite.path.resolve(), suite.sha256, header.oracle.sha256, header.split, intents
    if key not in _loaded_cases:
        cases: list[EvalCase] = []
        with suppress(InputError):
            benchmark = load_benchmark(suite.path)
            if benchmark.sha256 == header.oracle.sha256:
                cases = benchmark.eval_cases(header.split, header.intents)
        _loaded_cases[key] = {case.id: case for case in cases}
    return _loaded_cases[key]
