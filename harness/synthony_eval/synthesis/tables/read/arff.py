"""Read dense ARFF, the format of Weka and OpenML."""

import re
from collections.abc import Sequence

import pandas as pd

from synthony_eval.errors import InputError
from synthony_eval.synthesis.tables.kinds import LONG_NUMBER
from synthony_eval.synthesis.tables.read.options import ReadOptions
from synthony_eval.synthesis.tables.read.typed_columns import TypedRows

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(r"""@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(.+)""", re.IGNORECASE)
_VALUE = re.compile(rf"\s*({_QUOTED}|[^,]*?)\s*,")
# Within a word a percent sign is left alone, as in the unquoted label 50%.
_QUOTED_OR_COMMENT = re.compile(rf"(?<![^\s,{{])({_QUOTED})|(?<![^\s,}}'\"])%.*")
_NUMERIC = ("numeric", "real", "integer")
_JAVA_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*")
_JAVA_FIELDS = (
    {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%-m"}
    | {"dd": "%d", "d": "%-d", "EEEE": "%A", "EEE": "%a", "HH": "%H", "H": "%-H"}
    | {"hh": "%I", "h": "%-I", "mm": "%M", "ss": "%S", "SSS": "%3f", "a": "%p"}
)


def read_arff(text: str, source: str, options: ReadOptions) -> TypedRows:
    """Return a dense ARFF file's rows. Attributes that are not numeric are text.

    liac-arff refuses date attributes, trailing comments and unquoted spaces, and rounds long
    integers. scipy's reader takes neither strings nor text outside ASCII.
    """
    numbered = enumerate(map(_without_comment, text.splitlines()), start=1)
    lines = ((f"{source}, line {number}", line) for number, line in numbered if line)
    names, numeric, formats = [], [], {}
    for place, line in lines:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line):
            names.append(_unquote(attribute[1]))
            declared = attribute[2].lower()
            numeric.append(declared.startswith(_NUMERIC))
            if declared.startswith("relational"):
                raise InputError(f"{place}: relational attributes are not read. Flatten them.")
            if declared.startswith("date") and (pattern := _date_format(attribute[2][4:].strip())):
                formats[names[-1]] = pattern
    else:
        raise InputError(f"{source} has no @data line, so it is not an ARFF file.")
    options.check_width(len(names), source)
    rows = [_arff_row(line, numeric, place) for place, line in lines]
    frame = pd.DataFrame(rows, columns=names)
    for position, values in enumerate(zip(*rows, strict=True)):
        if None in values and _are_long_integers(values):
            frame.isetitem(position, pd.array(values, "Int64"))
    return TypedRows(frame, formats=formats)


def _without_comment(line: str) -> str:
    return (_QUOTED_OR_COMMENT.sub(r"\1", line) if "%" in line else line).strip()


def _date_format(java: str) -> str | None:
    """Return the `strftime` format for one of Java's, or None if the text is left to show it."""
    try:
        pattern = _JAVA_FIELD.sub(
            lambda part: _JAVA_FIELDS[part[0]] if part[2] else part[1], _unquote(java)
        )
    except KeyError:
        return None
    return pattern or None


def _are_long_integers(values: Sequence[object]) -> bool:
    present = [value for value in values if value is not None]
    sizes = [abs(value) for value in present if isinstance(value, int)]
    return len(sizes) == len(present) and LONG_NUMBER <= max(sizes, default=0) < 2**63


def _arff_row(line: str, numeric: list[bool], place: str) -> list[str | float | None]:
    if line.startswith("{"):
        raise InputError(f"{place}: sparse ARFF is not read. Save it as dense ARFF or CSV.")
    cells = _VALUE.findall(f"{line},")
    if len(cells) != len(numeric):
        raise InputError(
            f"{place} has {len(cells)} values for {len(numeric)} attributes. Correct or remove it."
        )
    return [
        _arff_value(cell, is_number, place) for cell, is_number in zip(cells, numeric, strict=True)
    ]


def _arff_value(cell: str, is_number: bool, place: str) -> str | float | None:
    if cell == "?":
        return None
    if not is_number:
        return _unquote(cell)
    try:
        return int(cell) if cell.removeprefix("-").isdigit() else float(cell)
    except ValueError:
        raise InputError(f"{place}: {cell!r} is not a number. Write ? if it is missing.") from None


def _unquote(cell: str) -> str:
    quoted = len(cell) > 1 and cell[0] in "'\"" and cell[-1] == cell[0]
    return re.sub(r"\\(.)", r"\1", cell[1:-1]) if quoted else cell
