"""The lines of a run file of any release, migrated and validated."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, get_args

from synthony_eval.errors import InputError
from synthony_eval.files.documents import Document, validate
from synthony_eval.files.jsonl import read_lines
from synthony_eval.runs.migration import migrated
from synthony_eval.runs.records import Call, CaseResult, Header, Line
from synthony_eval.runs.run_suite import Cases

_LINE_TYPES: dict[object, type[Line]] = {
    shape.model_fields["type"].default: shape for shape in get_args(Line) if shape is not Header
}
# The parts of a case's line that are often the same in other runs on its suite. A board of 300
# runs validates and holds each of them once.
_SHARED_KEYS = (
    *("type", "case", "status", "table", "family", "intent", "stresses", "shown"),
    *("oracle", "best_fixed", "remeasure", "spend"),
)
_shared_parts: dict[tuple[str, str], dict[str, tuple[object, object]]] = defaultdict(dict)


def read_header(path: Path) -> Header:
    """Return a run file's first line."""
    place, record = next(read_lines(path), ("", {}))
    if record.get("type") != "header":
        raise InputError(f"{path} is not a run file: its first line is not a run's header.")
    return validate(record, Header, place)


def read_body(
    path: Path,
    header: Header,
    cases: Cases | None = None,
    skip: tuple[str, ...] = (),
    on_bytes: Callable[[bytes], object] | None = None,
) -> Iterator[Line]:
    """Yield each line after the header, in today's format. See `read_lines` for the options."""
    lines = islice(read_lines(path, skip, on_bytes), 1, None)
    for place, record in migrated(lines, header, cases):
        shape = _LINE_TYPES.get(str(record.get("type")))
        if shape is None:
            raise InputError(f"{place} has no place in a run file. Were two files joined?")
        if shape is CaseResult:
            yield _case_result(record, place, header)
        else:
            line = validate(record, shape, place)
            _share_key_sets(line.reply.usage if isinstance(line, Call) else None)
            yield line


def _case_result(record: dict[str, Any], place: str, header: Header) -> CaseResult:
    """Validate a case's line. Parts that are equal to an earlier line's become the same objects."""
    shared, new = _shared_parts[header.oracle.sha256, str(record.get("case"))], []
    for name in ("shown", "ranking"):
        with suppress(KeyError, TypeError):  # Validation says what is wrong with such a line.
            record[name] = [*map(sys.intern, record[name])]
    for name in record.keys() & _SHARED_KEYS:
        if (earlier := shared.get(name)) and earlier[0] == record[name]:
            record[name] = earlier[1]
        else:
            new.append(name)
    result = validate(record, CaseResult, place)
    shared |= {name: (record[name], getattr(result, name)) for name in new}
    _share_key_sets(result, result.metrics, result.spend, *result.trials, *result.votes)
    return result


def _share_key_sets(*records: Document | None) -> None:
    """Give records one set of the keys that were given. Their own take half of a board's memory."""
    for record in filter(None, records):
        object.__setattr__(record, "__pydantic_fields_set__", _all_keys(type(record)))


@cache
def _all_keys(shape: type[Document]) -> set[str]:
    return set(shape.model_fields)
