"""A `Run` as it is read from its file, with its totals, and the `Results` of an experiment."""

import hashlib
import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from synthony_eval.agents.tools import SUBMIT
from synthony_eval.benchmark.metrics import METRICS, pair_regret, skill, spearman
from synthony_eval.benchmark.scorer import Metrics, summarise
from synthony_eval.errors import InputError
from synthony_eval.llm.chat import Decoding, Usage
from synthony_eval.reports.parts import Column, Facts, Part, Report, Row, Sentence, Table, Verbatim
from synthony_eval.reports.reportable import Reportable
from synthony_eval.reports.text import count, dollars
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
from synthony_eval.runs.run_lines import read_body, read_header
from synthony_eval.runs.run_suite import Cases

if TYPE_CHECKING:
    import pandas as pd

_LONGEST_SUMMARY = 10_000


class RunTally:
    """A run's totals, updated line by line so that a long run holds little in memory."""

    def __init__(self, header: Header) -> None:
        self.cases = len(header.case_ids) * header.repeats
        self.in_force: Header | Resumption = header
        self.last_line: Line | None = None
        self.spend = Spend()
        self.max_case_cost = 0.0
        """The most that a case is known to have cost."""
        self.dropped: Dropped | None = None
        self.unpriced_calls = 0
        """The calls that were made at an unknown price, and so have no known worst case."""
        self._settled = 0.0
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
    def most_spent(self) -> float:
        """The most that the run can have paid, with unsettled attempts, but no `unpriced_calls`."""
        return self._settled + sum(map(sum, self._reserved.values()))

    def add(self, line: Line) -> None:
        """Count a line."""
        self.last_line = line
        if isinstance(line, CaseResult):
            self._add_case(line)
        elif isinstance(line, Call):
            self._add_call(line)
        elif isinstance(line, Reservation):
            self._reserved.setdefault(line.slot, []).append(line.at_most)
        elif isinstance(line, Charge):
            self.spend = self.spend.plus_charge(line)
            self._settle(line.slot, line.at_most or 0.0 if line.cost is None else line.cost)
        elif isinstance(line, Dropped):
            self.dropped = line
        elif isinstance(line, Resumption):
            self.in_force = line

    def _add_call(self, call: Call) -> None:
        self.spend, cost = self.spend.plus(call.reply), call.reply.cost
        if call.reported:
            self._settled += cost or 0.0
        elif call.reply.cached:
            return
        elif cost is None and call.slot not in self._reserved:
            self.unpriced_calls += 1
        else:
            self._settle(call.slot, max(self._reserved[call.slot]) if cost is None else cost)

    def _settle(self, slot: Slot, cost: float) -> None:
        self._settled += cost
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


@dataclass(frozen=True, slots=True)
class ReplyFacts:
    """A logged reply without its text, which is most of a file. See `Reply` for each field."""

    slot: Slot
    cached: bool
    cost: float | None
    seconds: float
    retries: int
    usage: Usage | None
    created: str | None
    decoding: Decoding
    had_grammar: bool
    served_model: str | None
    fingerprint: str | None
    tool_calls: int | None
    """The calls to the agent's tools, not counting its answer. `None` if it was offered none."""

    @classmethod
    def of(cls, call: Call) -> Self:
        reply, offered = call.reply, {tool.name for tool in call.request.tools} - {SUBMIT}
        used = sum(made.name in offered for made in reply.tool_calls) if offered else None
        copied = {name: getattr(reply, name) for name in cls.__match_args__[1:-1]}
        return cls(call.slot, **copied, tool_calls=used)


class RunContent(RunTally):
    """The tally of a run that is read from its file, which also keeps its results and replies."""

    def __init__(self, header: Header) -> None:
        super().__init__(header)
        self.sha256 = ""
        """The hash of the lines as they were read."""
        self.results: dict[Slot, CaseResult] = {}
        self.replies: list[ReplyFacts] = []
        self.answered_again: list[Slot] = []
        """The cases that have a further line after the one that scored them."""

    def add(self, line: Line) -> None:
        if isinstance(line, CaseResult):
            if (slot := line.slot) in self.finished:
                self.answered_again.append(slot)
            self.results[slot] = line
        elif isinstance(line, Call):
            self.replies.append(ReplyFacts.of(line))
        super().add(line)


@dataclass(frozen=True, repr=False)
class Run(Reportable):
    """A run file. It prints, and shows in a notebook, as a table of its cases."""

    path: Path
    header: Header
    summary: Summary
    in_force: Header | Resumption
    """The last line to set the model's settings, its price and the cost limit."""
    published: bool = False
    """It is one of the project's own runs, opened to be ranked beside the user's."""
    _content: RunContent | None = field(default=None, compare=False)

    @cached_property
    def tally(self) -> RunContent:
        """What the file holds. A run that was just written is read when this is first needed."""
        return self._content or read_run(self.path).tally

    @cached_property
    def results(self) -> list[CaseResult]:
        """The last line of each case and repeat, in the order of the suite."""
        order = {case: place for place, case in enumerate(self.header.case_ids)}
        return sorted(self.tally.results.values(), key=lambda r: (order[r.case], r.repeat))

    @property
    def replies(self) -> list[ReplyFacts]:
        """The cost, time and origin of each reply, in the order in which they returned."""
        return self.tally.replies

    @cached_property
    def date(self) -> str:
        """The median time of the run's replies, which may be cached, or else that of its start."""
        times = sorted(reply.created for reply in self.replies if reply.created)
        return times[len(times) // 2] if times else self.header.created

    def calls(self) -> Iterator[Call]:
        """Yield each call to the model from the file, in the order in which they returned."""
        cases = set(self.header.case_ids)
        lines = read_body(self.path, self.header, {}, skip=('{"type":"case"', '{"type":"reserve"'))
        return (line for line in lines if isinstance(line, Call) and line.case in cases)

    def calls_by_slot(self) -> dict[Slot, list[Call]]:
        """Return the calls of each case and repeat. One that made none has an empty list."""
        calls = defaultdict(list)
        for call in self.calls() if self.summary.spend.calls else ():
            calls[call.slot].append(call)
        return calls

    def as_dict(self) -> dict[str, Any]:
        """Return the run as `--json` shows it."""
        return {
            "id": self.header.id,
            "path": str(self.path),
            **self.header.identity,
            **self.header.model_dump(include={"outside", "tag", "note"}),
            **self.summary.model_dump(exclude={"type"}),
        }

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each case and repeat. See `Results.to_frame`."""
        return Results([self]).to_frame()

    def report(self, *details: Part) -> Report:
        """Return the run's metrics and cases. Any `details` come between them."""
        summary = self.summary
        progress = f"Incomplete: {summary.finished} of {summary.cases}. {summary.stopped}"
        figures = [Column(title, figure=True) for title in ("Pair regret", "Top-3", "Spearman")]
        rows = [self._row(result) for result in self.results]
        parts = [
            Sentence(self.header.label, "strong"),
            None if summary.complete else Sentence(progress, "caution"),
            Sentence(summary.dropped or "", "caution", lead="Dropped from its race:"),
            metric_facts(summary.metrics),
            *details,
            Table(["Case", *figures, "First pick", "Oracle's best"], rows),
        ]
        return Report(parts, title=self.header.label)

    def _row(self, result: CaseResult) -> Row:
        name = result.case + (f" #{result.repeat}" if self.header.repeats > 1 else "")
        metrics, best = result.metrics, result.oracle.ranking[0]
        if not metrics:
            return Row([name, "", "", "", "(unanswered)", best], "caution")
        pick = result.ranking[0] if result.ranking else "(invalid)"
        hit = "hit" if metrics.top3_accuracy else "miss"
        figures = pair_regret.format(metrics.pair_regret), hit, spearman.format(metrics.spearman)
        return Row([name, *figures, pick, best])


class Results(Reportable, list[Run]):
    """The runs of an experiment. They print, and show in a notebook, as a table."""

    def __init__(self, runs: Iterable[Run], resume_commands: Sequence[str] = ()) -> None:
        super().__init__(runs)
        self.resume_commands = resume_commands
        """The commands that go on with the incomplete runs."""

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
        """Return the runs as `--json` shows them."""
        return {"runs": [run.as_dict() for run in self]}

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each run, case and repeat.

        It has the run's settings, the order `shown`, the last `reply`, the `ranking` with its
        `reason` and `votes`, the oracle's answer, the metrics, and the tokens and `seconds`.
        `cost` is what the run paid, and `model_cost` also counts what its cached replies had cost.
        """
        import pandas as pd

        return pd.DataFrame([row for run in self for row in _frame_rows(run)])

    def report(self) -> Report:
        titles = ("Finished", "Failed", pair_regret.title, skill.title, "Paid")
        rows = [
            [
                run.header.label + (" (dropped)" if run.summary.dropped else ""),
                f"{run.summary.finished} of {run.summary.cases}",
                str(run.summary.failed),
                *(m.format(run.summary.metrics[m.name]) for m in (pair_regret, skill)),
                dollars(run.summary.spend.cost),
            ]
            for run in self
        ]
        table = Table(["Run", *(Column(title, figure=True) for title in titles)], rows)
        heading = Sentence(count(len(self), "run"), "strong")
        return Report([heading, table, *map(Verbatim, self.resume_commands)], title="Runs")


def _frame_rows(run: Run) -> Iterator[dict[str, Any]]:
    """Yield a row for each case and repeat of a run."""
    header, calls = run.header, run.calls_by_slot()
    model = header.model.model_dump() if header.model else {}
    of_run = {
        "run": header.id,
        **header.identity,
        "label": header.label,
        "suite": header.oracle.suite.name,
        **header.model_dump(include={"split", "seed", "tag", "note"}),
        **{name: model.get(name) for name in ("temperature", "reasoning_effort", "max_tokens")},
        "agent_settings": header.agent.file.settings,
        "model_settings": model,
    }
    apart = {"type", "checksum", "oracle", "metrics", "best_fixed", "remeasure", "spend"}
    for result in run.results:
        replies = [call.reply for call in calls[result.slot]]
        last = replies[-1] if replies else None
        costs = [reply.cost for reply in replies] or [result.spend.cost]
        usages = [reply.usage for reply in replies if reply.usage]
        yield {
            **of_run,
            **result.model_dump(exclude=apart),
            "reply": last and (last.text or "".join(call.arguments for call in last.tool_calls)),
            "replied": last and last.created,
            "served_model": last and last.served_model,
            **{f"oracle_{name}": value for name, value in result.oracle.model_dump().items()},
            **dict(result.metrics or {}),
            "best_fixed_pair_regret": result.best_fixed and result.best_fixed.pair_regret,
            **dict(result.spend),
            "model_cost": None if None in costs else sum(filter(None, costs), 0.0),
            "reasoning_tokens": sum(usage.reasoning_tokens for usage in usages) if usages else None,
            "retries": sum(reply.retries for reply in replies),
        }


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped an experiment. Its runs are closed, and can be resumed."""

    def __init__(self, results: Results) -> None:
        super().__init__(f"Resume with: {[str(run.path) for run in results]}")
        self.results = results


def read_run(
    path: str | Path,
    *,
    cases: Cases | None = None,
    on_cases_of: Header | None = None,
    published: bool = False,
) -> Run:
    """Open a run file of any release, finished or not. The summary is worked out from its lines.

    Args:
        path: The run file.
        cases: The cases of its suite, if that is not where the run names it.
        on_cases_of: Read the run as if it had been asked only this other run's cases.
        published: Mark it as one of the project's own runs.

    Raises:
        InputError: The file cannot be read, is not a run file, or has a damaged line.
    """
    path = Path(path)
    header = read_header(path)
    listed, repeats = set(header.case_ids), range(header.repeats)
    wanted = set(on_cases_of.case_ids) if on_cases_of else listed
    if wanted != listed:
        keys = ("intents", "only_cases", "only_tables", "sample", "case_ids")
        header = header.model_copy(update={key: getattr(on_cases_of, key) for key in keys})
    # A sample needs few of a large run's lines, and parsing the rest would take most of the time.
    unwanted = [json.dumps(case) for case in listed - wanted]
    skip = tuple(f'{{"type":"{kind}","case":{id_}' for kind in ("case", "call") for id_ in unwanted)
    tally, hashed = RunContent(header), hashlib.sha256()
    for line in read_body(path, header, cases, skip, on_bytes=hashed.update):
        if isinstance(line, Reservation | Call | Charge | CaseResult):
            if line.case not in listed or line.repeat not in repeats:
                raise InputError(
                    f"{path} holds the case {line.case!r}, repeat {line.repeat}, which its header "
                    "does not list. Undo the edit, or remove that line."
                )
            if line.case not in wanted:
                continue
        tally.add(line)
    tally.sha256 = hashed.hexdigest()
    stopped = tally.last_line.stopped if isinstance(tally.last_line, Summary) else None
    return Run(path, header, tally.summary(stopped), tally.in_force, published, tally)


def read_summary(path: Path) -> Summary:
    """Return a run's summary for a listing: its last line unchecked, if that has every metric."""
    with suppress(OSError, ValueError), path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _LONGEST_SUMMARY))
        summary = Summary.model_validate_json(file.read().rstrip().rpartition(b"\n")[2])
        if summary.metrics.keys() == METRICS.keys():
            return summary
    return read_run(path).summary


def metric_facts(metrics: dict[str, float | None]) -> Facts:
    """Return metrics by their titles, as part of a report."""
    shown = {m.title: m.format(metrics[name]) for name, m in METRICS.items() if name in metrics}
    return Facts(shown, "inline")
