"""Read JSON Lines, or a JSON array of objects. Each key is a column."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from synthony_eval.errors import InputError
from synthony_eval.synthesis.tables.read.cells import Reading, TextGrid, quoted
from synthony_eval.synthesis.tables.read.number_cells import cell_text

_REMEDY = "Write one object a row, as pandas' to_json(orient='records', lines=True) does."


def read_records(text: bytes, reading: Reading) -> TextGrid:
    """Return the records' values as text, with an empty cell where a record lacks a key."""
    source, form, is_array = reading.source, reading.form, text.lstrip()[:1] == b"["
    reading.unit, form.suffix = ("record", ".json") if is_array else ("line", ".jsonl")
    columns: dict[str, list[str]] = {}
    numbers: list[int] = []
    lines = enumerate([] if is_array else text.split(b"\n"), start=1)
    records = ((number, _parse(line, source, number)) for number, line in lines if line.strip())
    for number, record in enumerate(_parse(text, source, 1), start=1) if is_array else records:
        place = f"{source}, {reading.unit} {number}"
        if not isinstance(record, dict):
            raise InputError(f"{place}, is not an object. {_REMEDY}")
        if not numbers and record and all(_is_a_column(value) for value in record.values()):
            raise InputError(f"{place}, holds whole columns. {_REMEDY}")
        for keys, value in _values(record, place):
            name = ".".join(key.strip() for key in keys)
            form.key_paths[name] = keys
            if isinstance(value, str):
                form.quoted.add(name)
            cells = columns.setdefault(name, [])
            if len(cells) > len(numbers):
                raise InputError(f"{place}, gives {quoted(name)} twice. Rename one.")
            cells.extend([""] * (len(numbers) - len(cells)))
            cells.append(_text(value))
        numbers.append(number)
        reading.check_width(len(columns))
        # Records with keys of their own make a table far larger than their text.
        reading.check_size(len(numbers) * len(columns))
    if not columns:
        raise InputError(f"{source} is empty.")
    padded = (cells + [""] * (len(numbers) - len(cells)) for cells in columns.values())
    try:
        names = [name.encode().decode() for name in columns]
        texts = [pa.chunked_array([cells], pa.string()) for cells in padded]
    except UnicodeError as error:
        raise InputError(f"{source} has an escape for half a character. Correct it.") from error
    return TextGrid(names, texts, np.array(numbers))


def _parse(text: bytes, source: str, line: int) -> Any:
    try:
        return json.loads(text.decode())
    except json.JSONDecodeError as error:
        place = f"{source}, line {line + error.lineno - 1}"
        raise InputError(f"{place}, is not JSON: {error.msg}. {_REMEDY}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{source}, line {line}, is too long or too deep to be a row.") from None


def _is_a_column(value: object) -> bool:
    return isinstance(value, list) or (isinstance(value, dict) and all(map(str.isdigit, value)))


def _values(
    record: dict[str, Any], place: str, outer: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], object]]:
    """Yield each value with the keys that lead to it, such as `address` and `city`."""
    for key, value in record.items():
        keys = (*outer, key)
        if isinstance(value, dict):
            yield from _values(value, place, keys)
        elif isinstance(value, list):
            name = quoted(".".join(keys))
            raise InputError(f"{place}: {name} holds a list, which fits no cell. Drop it.")
        else:
            yield keys, value


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    # Fixed-width exports pad their text with zero bytes.
    return "" if value is None else cell_text(value).rstrip("\0")
