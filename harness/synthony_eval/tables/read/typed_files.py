"""Read the formats that declare their columns' types: Parquet and ARFF."""

import io
import re
from pathlib import Path

import pandas as pd
import pyarrow as pa

from synthony_eval.errors import InputError
from synthony_eval.tables.read.options import ReadOptions

_BYTES_PER_VALUE = 8
_ATTRIBUTE = re.compile(r"""@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(.+)""", re.IGNORECASE)
_VALUE = re.compile(r"""\s*('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^,]*?)\s*,""")
_NUMERIC = ("numeric", "real", "integer")


def read_parquet(content: bytes, path: Path, options: ReadOptions) -> pd.DataFrame:
    """Return a Parquet file's rows, after checking its unpacked size against the limit."""
    from pyarrow.parquet import read_metadata

    try:
        metadata = read_metadata(pa.BufferReader(content))
        options.check_width(metadata.num_columns, str(path))
        stored = sum(
            metadata.row_group(at).total_byte_size for at in range(metadata.num_row_groups)
        )
        values = metadata.num_rows * metadata.num_columns * _BYTES_PER_VALUE
        options.check_size(max(stored, values), str(path), unpacked=True)
        frame = pd.read_parquet(io.BytesIO(content))
    except (ValueError, NotImplementedError, OSError) as error:
        raise InputError(f"{path} is not a whole Parquet file: {error}") from error
    # pandas stores a named index apart from the columns, but it is data all the same.
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame


def read_arff(text: str, path: Path, options: ReadOptions) -> pd.DataFrame:
    """Return a dense ARFF file's rows. Attributes that are not numeric are text.

    liac-arff refuses date attributes, trailing comments and unquoted spaces, and rounds long
    integers. scipy's reader takes neither strings nor text outside ASCII.
    """
    numbered = enumerate((line.strip() for line in text.splitlines()), start=1)
    lines = ((number, line) for number, line in numbered if line and not line.startswith("%"))
    names, numeric = [], []
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line):
            names.append(_unquote(attribute[1]))
            numeric.append(attribute[2].lower().startswith(_NUMERIC))
    else:
        raise InputError(f"{path} has no @data line, so it is not an ARFF file.")
    options.check_width(len(names), str(path))
    rows = [_arff_row(line, numeric, f"{path}, line {number}") for number, line in lines]
    return pd.DataFrame(rows, columns=names)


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
