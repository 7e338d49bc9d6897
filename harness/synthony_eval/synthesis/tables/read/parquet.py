"""Read a Parquet file, or a folder of Parquet parts as one table."""

import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from synthony_eval.errors import InputError
from synthony_eval.synthesis.tables.kinds import LONG_NUMBER
from synthony_eval.synthesis.tables.read.cells import Reading

_BYTES_PER_VALUE = 8


def read_parquet_folder(folder: Path, reading: Reading) -> pd.DataFrame:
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
        reading.check_size(sum(part.stat().st_size for part in parts), "holds")
        contents = {}
        for part in parts:
            contents[part] = part.read_bytes()
            if not contents[part].startswith(b"PAR1"):
                raise InputError(
                    f"{folder} is a folder, and {part.relative_to(folder)} in it is not Parquet. "
                    "Name one file, or a folder of nothing but Parquet parts."
                )
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
    if not parts:
        raise InputError(f"{folder} is an empty folder. Name a table's file.")
    return read_parquet(contents, folder, reading)


def counting_order(path: Path) -> str:
    """Return a key that sorts part-2 before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def read_parquet(parts: Mapping[Path, bytes], source: Path, reading: Reading) -> pd.DataFrame:
    """Return the rows of the file or folder `source`, given the content of each of its files."""
    from pyarrow.parquet import ParquetFile

    tables, size, reading.form.suffix = [], 0, ".parquet"
    for path, content in parts.items():
        try:
            # In nanoseconds, Arrow's default, a date such as 9999-12-31 overflows.
            file = ParquetFile(pa.BufferReader(content), coerce_int96_timestamp_unit="us")
            metadata = file.metadata
            reading.check_width(metadata.num_columns)
            groups = map(metadata.row_group, range(metadata.num_row_groups))
            values = metadata.num_rows * metadata.num_columns * _BYTES_PER_VALUE
            size += max(sum(group.total_byte_size for group in groups), values)
            reading.check_size(size)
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
        return _as_frame(table)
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
