"""Checks that a run file agrees with itself and with its suite. No agent is run.

This is the part of `verify` that is cheap enough for every leaderboard.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import isclose
from pathlib import Path

from synthony_eval.agents.parsing.entries import squash
from synthony_eval.agents.parsing.reply import PARSER_VERSION, ParsedRanking, read_ranking
from synthony_eval.agents.tools import SUBMIT, read_submission
from synthony_eval.benchmark.benchmark import EvalCase, choose_cases
from synthony_eval.benchmark.scorer import Metrics, score_ranking
from synthony_eval.errors import InputError
from synthony_eval.files.documents import Document
from synthony_eval.files.resources import digest
from synthony_eval.llm.chat import Reply
from synthony_eval.reports.text import count
from synthony_eval.runs.records import Call, CaseResult, Header, Slot, Summary, case_facts
from synthony_eval.runs.run_file import (
    RunTally,
    brought_up_to_date,
    cases_at_hand,
    is_old,
    read_body,
    read_header,
)

LLM_STRATEGY = "llm"

# Another processor may round a sum differently.
_TOLERANCE = 1e-9
_EARLIER_PARSER = (
    "A reply that is not the plain JSON asked for was read by an earlier release, so only the "
    "order of the names in it was checked"
)


class Remarks:
    """Statements about a run, each with the cases that it holds for."""

    def __init__(self) -> None:
        self._slots: dict[str, dict[Slot, None]] = defaultdict(dict)

    def add(self, statement: str, *slots: Slot) -> None:
        self._slots[statement] |= dict.fromkeys(slots)

    def sentences(self) -> list[str]:
        """Return one sentence for each statement, which names the first of its cases."""
        return [f"{statement}{_where(list(slots))}." for statement, slots in self._slots.items()]


@dataclass
class Audit:
    """What a run file holds, and what has been found out about it."""

    header: Header
    cases: Mapping[str, EvalCase]
    """The cases of its split by id, or none if its suite is not at hand."""
    results: dict[Slot, CaseResult] = field(default_factory=dict)
    """The finished cases."""
    calls: dict[Slot, list[Call]] = field(default_factory=lambda: defaultdict(list))
    dropped: bool = False
    problems: Remarks = field(default_factory=Remarks)
    unchecked: Remarks = field(default_factory=Remarks)


def signs_of_editing(path: Path, cases: Mapping[str, EvalCase] | None = None) -> list[str]:
    """Return each sign that a run file was edited, as a sentence.

    A run that is unfinished, or whose suite is not at hand, is checked as far as it can be.

    Args:
        path: The run file.
        cases: The cases of its split by id, for use if the suite that it names is not at hand.

    Raises:
        InputError: The file is damaged.
    """
    header = read_header(path)
    return audit_run(path, header, cases_at_hand(header) or cases or {}).problems.sentences()


def audit_run(path: Path, header: Header, cases: Mapping[str, EvalCase]) -> Audit:
    """Read a run file and check every line. `cases` are its split's by id, if they are at hand."""
    audit, tally, last = Audit(header, cases), RunTally(header), None
    _check_header(audit)
    planned = set(header.case_ids)
    for last in read_body(path):
        if isinstance(last, Call):
            audit.calls[last.slot].append(last)
        elif isinstance(last, CaseResult):
            if last.case not in planned or last.repeat not in range(header.repeats):
                audit.problems.add("A case is not among those that the header lists", last.slot)
                continue
            _check_result(audit, last)
            if is_old(last):
                last = brought_up_to_date(last, header, cases.get(last.case))
        tally.add(last)
    audit.dropped = tally.dropped is not None
    if isinstance(last, Summary):
        _check_summary(audit, last, tally.summary())
    return audit


def read_reply(reply: Reply, candidates: Sequence[str]) -> ParsedRanking:
    """Return the ranking that a reply submits with a tool, or else gives in its text."""
    if not reply.tool_calls:
        return read_ranking(reply, candidates)
    submissions = [call for call in reply.tool_calls if call.name == SUBMIT]
    return read_submission(submissions[-1], candidates) if submissions else ParsedRanking(None)


def _check_header(audit: Audit) -> None:
    header = audit.header
    if header.prompt and digest(header.prompt.text) != header.prompt.sha256:
        audit.problems.add("The prompt's text does not have the hash that the header gives")
    if not audit.cases:
        return
    try:
        due = choose_cases(
            list(audit.cases.values()),
            sample=header.sample,
            seed=header.seed,
            case_ids=header.only_cases,
            tables=header.only_tables,
        )
    except InputError:
        due = []
    listed, due_ids = set(header.case_ids), [case.id for case in due]
    if missing := [(case, 0) for case in due_ids if case not in listed]:
        audit.problems.add("A case of the suite is missing from the header", *missing)
    elif len(header.case_ids) != len(due_ids):
        audit.problems.add("The header lists other cases than its suite, split and sample give")


def _check_result(audit: Audit, result: CaseResult) -> None:
    """Check a case's line. The calls that led to it have been read already."""
    slot, header = result.slot, audit.header
    if slot in audit.results:
        audit.problems.add("A case was answered again after it had been scored", slot)
    if result.status == "unanswered" and not result.metrics:
        return
    audit.results[slot] = result
    faults = list(_faults_in_scoring(result))
    if case := audit.cases.get(result.case):
        faults += _faults_against_suite(result, case, header.seed)
    if header.agent.file.strategy == LLM_STRATEGY:
        faults += _faults_in_replies(audit, result)

    # Every line that gives its fold was written with a checksum.
    if not result.checksum and "fold" not in result.model_fields_set:
        audit.unchecked.add("The run is from an earlier release, whose lines have no checksum")
    elif result.checksum != result.checksum_in(header) and not faults:
        faults.append(
            "The ranking, the oracle's scores, or the run's agent or track no longer match the "
            "line's checksum"
        )
    for fault in faults:
        audit.problems.add(fault, slot)


def _faults_in_scoring(result: CaseResult) -> Iterator[str]:
    if result.status != ("ranked" if result.ranking else "failed"):
        yield "The status does not follow from the ranking"
    if wrong := _wrong_metrics(result.metrics, score_ranking(result.ranking, result.oracle)):
        yield f"The metrics do not follow from the ranking ({wrong[0]})"


def _faults_against_suite(result: CaseResult, case: EvalCase, seed: int) -> Iterator[str]:
    if _differences(result.oracle, case.solution):
        yield "The oracle's scores or order are not those of the suite"
    for name, label in (("best_fixed", "best-fixed"), ("remeasure", "remeasure")):
        if _wrong_metrics(getattr(result, name), getattr(case, name)):
            yield f"The metrics of {label} are not those of the suite's oracle"
    facts = case_facts(case) | {"shown": case.case(seed, result.repeat).candidates}
    for key, value in facts.items():
        if key in result.model_fields_set and getattr(result, key) != value:
            yield f"The case's `{key}` is not what the suite gives"


def _faults_in_replies(audit: Audit, result: CaseResult) -> Iterator[str]:
    replies = [call.reply for call in audit.calls[result.slot]]
    if not replies:
        yield "The ranking has no logged reply"
        return
    if not all(map(_agrees_with_message, replies)):
        yield "A reply differs from the copy that is logged beside it"
    last = replies[-1]
    parsed = read_reply(last, result.shown)
    if result.ranking in (parsed.ranking, parsed.unconfirmed or parsed.ranking):
        return
    is_earlier = result.parser_version < PARSER_VERSION and not parsed.strict
    if is_earlier and _has_in_order(last, result.ranking or ()):
        audit.unchecked.add(_EARLIER_PARSER, result.slot)
    else:
        yield "The ranking does not follow from the logged reply"


def _agrees_with_message(reply: Reply) -> bool:
    """Return whether a reply's text and tool calls are those of the message that they came from."""
    if not reply.tool_calls:
        return (reply.message.get("content") or "") == reply.text
    try:
        written = [call["function"].get("arguments", "") for call in reply.message["tool_calls"]]
    except (LookupError, TypeError, AttributeError):
        return False
    return written == [call.arguments for call in reply.tool_calls]


def _has_in_order(reply: Reply, names: Sequence[str]) -> bool:
    rest = squash(reply.text + "".join(call.arguments for call in reply.tool_calls))
    for name in map(squash, names):
        if name not in rest:
            return False
        rest = rest.partition(name)[2] if name else rest
    return True


def _check_summary(audit: Audit, stored: Summary, actual: Summary) -> None:
    if stored.finished > actual.finished:
        audit.problems.add(
            f"A case is missing: the summary counts {stored.finished}, and the file holds "
            f"{actual.finished}"
        )
        return
    # Without the suite, the skill of a line from an earlier release cannot be worked out.
    known = [name for name, value in actual.metrics.items() if audit.cases or value is not None]
    if wrong := [
        name
        for name in known
        if name in stored.metrics and not _is_close(stored.metrics[name], actual.metrics[name])
    ]:
        audit.problems.add(f"The summary's metrics do not follow from the cases ({wrong[0]})")
    if wrong := [key for key in _differences(stored, actual) if key not in ("metrics", "stopped")]:
        audit.problems.add(f"The summary's `{wrong[0]}` does not follow from the other lines")


def _wrong_metrics(stored: Metrics | None, actual: Metrics | None) -> list[str]:
    if stored and actual:
        return _differences(stored, actual)
    return [] if stored is actual else ["all of them"]


def _differences(stored: Document, actual: Document) -> list[str]:
    """Return the keys whose stored values are wrong. A key that was never stored is not."""
    return [
        key
        for key, value in stored
        if key in stored.model_fields_set and not _is_close(value, getattr(actual, key))
    ]


def _is_close(a: object, b: object) -> bool:
    if isinstance(a, Document) and isinstance(b, Document):
        return not _differences(a, b)
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_is_close(a[key], b[key]) for key in a)
    if isinstance(a, float) and isinstance(b, float):
        return isclose(a, b, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
    return a == b


def _where(slots: Sequence[Slot]) -> str:
    if not slots:
        return ""
    (case, repeat), *more = slots
    first = f"{case} (repeat {repeat})" if repeat else case
    return f": {first} and {count(len(more), 'other case')}" if more else f": {first}"
