"""Read what comes with types: Parquet and ARFF files, and the columns of a DataFrame.

Such a column is taken as it is, except where an option says otherwise or a date would be misread.
"""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype

from synthony_eval.errors import InputError
from synthony_eval.synthesis.tables.dates import (
    COMPACT,
    holds_dates,
    is_date,
    is_date_format,
    text_format,
)
from synthony_eval.synthesis.tables.kinds import LONG_NUMBER, holds_numbers, normalize_frame
from synthony_eval.synthesis.tables.read.column_parser import (
    ColumnParser,
    merge_spellings,
    note_variants,
    without_missing_numbers,
)
from synthony_eval.synthesis.tables.read.date_cells import refuse_unread_dates
from synthony_eval.synthesis.tables.read.number_cells import looks_numeric, number_text
from synthony_eval.synthesis.tables.read.options import Notes, ReadOptions, kind_flag
from synthony_eval.synthesis.tables.read.spellings import MEASUREMENT_LEVELS, Spellings
from synthony_eval.synthesis.tables.read.text_grid import Cells

_BYTES_PER_VALUE = 8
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

_TEXT = ("string", "mixed", "mixed-integer")


@dataclass(frozen=True, eq=False)
class TypedRows:
    """The rows of a file that declares its types."""

    frame: pd.DataFrame
    suffix: str = ".csv"
    """As `TableForm.suffix`."""
    formats: Mapping[str, str] = field(default_factory=dict)
    """The formats that the file declares for its date columns."""


def read_parquet(content: bytes, path: Path, options: ReadOptions) -> TypedRows:
    """Return a Parquet file's rows."""
    return _read_parts({path: content}, path, options)


def read_parquet_folder(folder: Path, options: ReadOptions) -> TypedRows:
    """Return the rows of a folder of Parquet parts, as Spark, Dask and Arrow write them.

    A subfolder such as `year=2024` gives its rows that column.
    """
    if (folder / "_delta_log").exists():
        raise InputError(
            f"{folder} is a Delta table, whose parts include deleted rows. Export it as Parquet."
        )
    try:
        parts = [
            path
            for path in sorted(folder.rglob("*"), key=counting_order)
            if path.is_file()
            and not any(name.startswith((".", "_")) for name in path.relative_to(folder).parts)
        ]
        if not parts:
            raise InputError(f"{folder} is an empty folder. Name a table's file.")
        for part in parts:
            with part.open("rb") as file:
                if file.read(4) != b"PAR1":
                    raise InputError(
                        f"{folder} is a folder, and {part.relative_to(folder)} in it is not "
                        "Parquet. Name one file, or a folder of nothing but Parquet parts."
                    )
        options.check_size(sum(part.stat().st_size for part in parts), str(folder))
        return _read_parts({part: part.read_bytes() for part in parts}, folder, options)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error


def counting_order(path: Path) -> str:
    """Return a key that sorts part-2 before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def _read_parts(parts: Mapping[Path, bytes], source: Path, options: ReadOptions) -> TypedRows:
    from pyarrow.parquet import ParquetFile

    tables, size = [], 0
    for path, content in parts.items():
        try:
            # In nanoseconds, Arrow's default, a date such as 9999-12-31 overflows.
            file = ParquetFile(pa.BufferReader(content), coerce_int96_timestamp_unit="us")
            metadata = file.metadata
            options.check_width(metadata.num_columns, str(source))
            groups = map(metadata.row_group, range(metadata.num_row_groups))
            values = metadata.num_rows * metadata.num_columns * _BYTES_PER_VALUE
            size += max(sum(group.total_byte_size for group in groups), values)
            options.check_size(size, str(source), unpacked=True)
            tables.append(_with_partition_columns(file.read(), path.relative_to(source)))
        except (ValueError, NotImplementedError, OSError) as error:
            raise InputError(f"{path} is not a whole Parquet file: {error}") from error
        if differing := set(tables[-1].column_names) ^ set(tables[0].column_names):
            raise InputError(
                f"{path} and {next(iter(parts)).name} differ in the column {min(differing)!r}, "
                "so they are not parts of one table. Name one of them."
            )
    try:
        table = pa.concat_tables(tables, promote_options="permissive" if tables[1:] else "none")
        return TypedRows(_as_frame(table), ".parquet")
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InputError(f"{source} cannot be read as one table: {error}") from error


def _with_partition_columns(table: pa.Table, part: Path) -> pa.Table:
    """Add the columns that a part's folders name. They are labels, whatever they look like."""
    for name, equals, value in (folder.partition("=") for folder in part.parent.parts):
        if equals and unquote(name) not in table.column_names:
            label = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            table = table.append_column(unquote(name), pa.array([label] * len(table), pa.string()))
    return table


def _as_frame(table: pa.Table) -> pd.DataFrame:
    frame: pd.DataFrame = table.to_pandas()
    # pandas stores a named index apart from the columns, but it is data all the same.
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_integer(column.type) and column.null_count and name in frame:
            ends = [end or 0 for end in pc.min_max(column).as_py().values()]
            if max(map(abs, ends)) >= LONG_NUMBER:
                # pandas would make floats of them, which lose the last digits.
                frame[name] = pd.array(column.to_pylist(), "Int64" if ends[1] < 2**63 else "UInt64")
    return frame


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


def adjust_frame(frame: pd.DataFrame, options: ReadOptions, notes: Notes) -> pd.DataFrame:
    """Return a shallow copy of the frame under the options. Its column names must be distinct."""
    frame = normalize_frame(frame)
    parser = ColumnParser(options, notes, lambda row: f"{notes.source}, row {row + 1}")
    adjusted = frame.copy(deep=False)
    for name, column in frame.items():
        if (new := _adjust(name, column, parser)) is not column:
            adjusted[name] = new
    return adjusted


def _adjust(name: Hashable, column: pd.Series, parser: ColumnParser) -> pd.Series:
    options, kind = parser.options, parser.options.kinds.get(name)
    column = without_missing(column, options)
    if holds_dates(column) and kind != "numeric":
        return column
    stated = options.formats.get(name)
    if stated and not kind:
        kind = "date" if is_date_format(stated) else "numeric"
    if kind in (None, "date") and not stated and _is_compact(column):
        # Whether 20210518 is a date or a number, it can stay as it is.
        return column
    if kind == "date" or (kind == "numeric" and not holds_numbers(column)):
        return parser.parse(name, as_text_cells(column).fill_null("")).values
    is_coded = isinstance(column.dtype, pd.CategoricalDtype)
    if (
        kind == "identifier"
        or infer_dtype(column.cat.categories if is_coded else column) not in _TEXT
    ):
        return column
    try:
        spellings = Spellings.of(name, as_text_cells(column), parser.place)
    except (TypeError, UnicodeError):
        # Such as lists, which are refused when the column is given its kind.
        return column
    if kind is None and is_date(column):
        dates = parser.dates(spellings, required=True)
        return (
            column
            if dates is None or dates.equals(spellings.as_text())
            else spellings.column(dates)
        )
    if kind is None and not is_coded:
        figures = spellings.present(options).figures(options)
        _note_text_that_may_be_figures(figures, parser)
    if options.merge_labels and len(merged := merge_spellings(spellings, options)) < len(spellings):
        return merged.column(merged.as_text())
    note_variants(spellings, parser.notes)
    return column


def _is_compact(column: pd.Series) -> bool:
    """Return whether every value is written like 20210518. The first ones are tried first."""
    return all(text_format(part) == COMPACT for part in (column.head(100), column))


def without_missing(column: pd.Series, options: ReadOptions) -> pd.Series:
    """Mask the values that were given to `--missing`."""
    if not options.missing:
        return column
    if holds_numbers(column):
        return without_missing_numbers(column, options)
    return column.mask(column.astype(str).str.strip().isin(options.missing))


def as_text_cells(column: pd.Series) -> Cells:
    """Return the column as text, with null for what is missing."""
    codes, values = pd.factorize(column)
    texts = [
        number_text(float(value)) if isinstance(value, float) else str(value) for value in values
    ]
    return pa.chunked_array([pa.array(texts, pa.string()).take(pa.array(codes, mask=codes < 0))])


def _note_text_that_may_be_figures(spellings: Spellings, parser: ColumnParser) -> None:
    """Note numbers or dates that pandas holds as text, as it does if one word is among them."""
    sample = spellings.sample()
    if len(spellings) > MEASUREMENT_LEVELS and 2 * sum(map(looks_numeric, sample)) > len(sample):
        odd = ~np.array([looks_numeric(text) for text in spellings.texts.to_pylist()])
        cause = f"has {spellings.first(odd)} among its numbers" if odd.any() else "is typed so"
        if odd.any() or not spellings.matching(r"0\d+").any():
            text = f"it was read as text, since it {cause}. If it holds quantities, give "
            parser.notes.add_for_column(
                spellings.name, "text", f"{text}{kind_flag(spellings.name, 'numeric')}."
            )
        return
    try:
        are_dates = ColumnParser(parser.options, Notes(""), parser.place).dates(
            spellings, required=False
        )
    except InputError:
        are_dates = spellings.as_text()
    if are_dates is None:
        refuse_unread_dates(spellings)
    else:
        text = "it was read as text, since not all its cells are dates of one form. If it holds "
        parser.notes.add_for_column(
            spellings.name, "dates", f"{text}dates, give {kind_flag(spellings.name, 'date')}."
        )
