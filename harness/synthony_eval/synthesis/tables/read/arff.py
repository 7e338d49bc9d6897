"""Read dense ARFF, the format of Weka and OpenML."""

import re

import pandas as pd

from synthony_eval.errors import InputError
from synthony_eval.synthesis.tables.kinds import LONG_NUMBER
from synthony_eval.synthesis.tables.read.cells import Reading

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


def read_arff(text: str, reading: Reading) -> pd.DataFrame:
    """Return a dense ARFF file's rows. Dates are text, and their formats join the options.

    liac-arff refuses date attributes, trailing comments and unquoted spaces, and rounds long
    integers. scipy's reader takes neither strings nor text outside ASCII.
    """
    numbered = enumerate(map(_without_comment, text.splitlines()), start=1)
    lines = ((f"{reading.source}, line {number}", line) for number, line in numbered if line)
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
            java = _unquote(attribute[2][4:].strip()) if declared.startswith("date") else ""
            if pattern := _date_format(java):
                formats[names[-1]] = pattern
    else:
        raise InputError(f"{reading.source} has no @data line, so it is not an ARFF file.")
    reading.check_width(len(names))
    formats |= reading.options.formats
    reading.options = reading.options.model_copy(update={"formats": formats})
    rows = [_arff_row(line, numeric, place) for place, line in lines]
    frame = pd.DataFrame(rows, columns=names)
    for at, values in enumerate(zip(*rows, strict=True)):
        # Beside a gap pandas makes floats of whole numbers, which lose the last digits.
        exact = pd.array(values) if numeric[at] and None in values else None
        if exact is not None and exact.dtype == "Int64" and abs(exact).max() >= LONG_NUMBER:
            frame.isetitem(at, exact)
    return frame


def _without_comment(line: str) -> str:
    return (_QUOTED_OR_COMMENT.sub(r"\1", line) if "%" in line else line).strip()


def _date_format(java: str) -> str | None:
    """Return the `strftime` format for one of Java's, or None if the text is left to show it."""
    try:
        return _JAVA_FIELD.sub(lambda part: _JAVA_FIELDS[part[0]] if part[2] else part[1], java)
    except KeyError:
        return None


def _arff_row(line: str, numeric: list[bool], place: str) -> list[str | float | None]:
    if line.startswith("{"):
        raise InputError(f"{place}: sparse ARFF is not read. Save it as dense ARFF or CSV.")
    cells = _VALUE.findall(f"{line},")
    if len(cells) != len(numeric):
        raise InputError(
            f"{place} has {len(cells)} values for {len(numeric)} attributes. Correct or remove it."
        )
    return [_arff_value(cell, numeric[at], place) for at, cell in enumerate(cells)]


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
