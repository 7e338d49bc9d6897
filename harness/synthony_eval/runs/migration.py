"""Brings the lines of a format 1 run file to today's format as they are read. No file is changed.

A header needs no change. A file that was resumed by a later release changes format at that `resume`
line. A record of the wrong shape is left for validation to report.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from jinja2 import Environment, TemplateSyntaxError

from synthony_eval.benchmark.scorer import score_ranking
from synthony_eval.files.documents import validate
from synthony_eval.runs.records import FORMAT, CaseResult, Header
from synthony_eval.runs.run_suite import Cases, run_cases

_Line = tuple[str, dict[str, Any]]
"""A line's place, for messages, and its record."""


def migrated(lines: Iterable[_Line], header: Header, cases: Cases | None) -> Iterator[_Line]:
    """Yield the lines after a header. Without the run's `cases`, its suite is sought if needed."""
    written_in, started = header.format, header.created
    for place, record in lines:
        if record.get("type") == "resume":
            written_in, started = record.setdefault("format", 1), record.get("created", started)
        if written_in != FORMAT:
            match record:
                case {"type": "call", "reply": {"cached": True} as reply}:
                    reply["cost"] = None  # It was logged as 0, whatever the call had cost.
                case {"type": "call", "reply": dict(reply)}:
                    reply["created"] = started
                case {"spend": {"calls": 0} as spend} if header.may_call_unseen:
                    spend["cost"] = None
            if record.get("type") == "case":
                record.setdefault("parser_version", 1)
                if "fold" not in record:
                    cases = run_cases(header) if cases is None else cases
                    _complete_first_release_case(record, place, header, cases)
        yield place, record


def _complete_first_release_case(
    record: dict[str, Any], place: str, header: Header, cases: Cases
) -> None:
    """Add the family, fold and metrics that the first release did not log.

    The agent's metrics follow from the line itself. Those of `best-fixed` and `remeasure`, and so
    skill, need the run's suite, and stay `None` without it.
    """
    record.setdefault("family", record.get("table"))
    record.setdefault("checksum", None)
    result = validate(record, CaseResult, place)
    case = cases.get(result.case)
    # Its test split was always a single fold.
    record["fold"] = case.fold.number if case else 0 if header.split == "test" else None
    current = {
        "metrics": score_ranking(result.ranking, result.oracle),
        "best_fixed": case and case.best_fixed,
        "remeasure": case and case.remeasure,
    }
    for key, metrics in current.items():
        if metrics and record[key]:
            record[key] = dict(metrics) | record[key]


def current_prompt(text: str, header: Header) -> str:
    """Return a template that renders today as this run's prompt did when the run began.

    In format 1, `system` was a plain variable, so only its last value was sent.
    """
    if header.format == 1:
        with suppress(TemplateSyntaxError):  # Reading the prompt reports it.
            tokens = (token[1:] for token in Environment().lex(text))
            body = "".join("last_system" if t == ("name", "system") else t[1] for t in tokens)
            return f'{{% set last_system = "" %}}{body}\n{{% set system = last_system %}}'
    return text
