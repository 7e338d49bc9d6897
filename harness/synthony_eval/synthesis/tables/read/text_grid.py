"""A file's cells as text, whatever its format, with the place that each row came from."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from synthony_eval.synthesis.tables.read.options import ReadOptions
from synthony_eval.synthesis.tables.table import TableForm

Cells: TypeAlias = pa.ChunkedArray
Mask = NDArray[np.bool_]
Positions = NDArray[np.int64]
ExpectedColumns = Mapping[str, Collection[str]]
"""The columns that a file should have, each with the labels that are known to be data."""

# A row of only these characters is empty or a rule. A rule has three dashes: fewer may be a label.
_BLANK = "-:" + "".join(filter(str.isspace, map(chr, range(0x3001))))
_RULE = "---"
_BATCH_CELLS = 500_000


class TextRow(NamedTuple):
    """One row's trimmed cells, and its number in the file."""

    number: int
    cells: list[str]

    @property
    def filled(self) -> list[int]:
        """The positions of the cells that are not empty."""
        return [place for place, cell in enumerate(self.cells) if cell]

    @property
    def is_blank(self) -> bool:
        """Whether the row is empty or is a rule of dashes."""
        text = " ".join(self.cells).strip()
        return not text or (not text.strip(_BLANK) and _RULE in text)


@dataclass(frozen=True, eq=False)
class TextGrid:
    """The cells below a header, by column. They may be padded, and an empty one is ""."""

    source: str
    unit: str
    """What `numbers` count: the lines of a text, or the rows of a sheet."""
    names: Sequence[str]
    columns: Sequence[Cells]
    numbers: Positions
    ragged: Mapping[int, int] = field(default_factory=dict)
    """How many cells a line had, by its number, where that is not one for each name."""
    form: TableForm = field(default_factory=TableForm)

    @classmethod
    def of(
        cls,
        source: str,
        unit: str,
        names: Sequence[str],
        rows: Iterable[TextRow],
        options: ReadOptions,
    ) -> Self:
        """Build a grid from rows, in batches, since Python's strings dwarf Arrow's."""
        width, rows = len(names), iter(rows)
        chunks: list[list[pa.Array]] = [[] for _ in names]
        numbers: list[int] = []
        ragged: dict[int, int] = {}
        while batch := list(islice(rows, _BATCH_CELLS // width + 1)):
            numbers += [row.number for row in batch]
            ragged |= {row.number: len(row.cells) for row in batch if len(row.cells) != width}
            options.check_size(len(numbers) * width, source, unpacked=True)
            padded = (row.cells + [""] * (width - len(row.cells)) for row in batch)
            for column, cells in zip(chunks, zip(*padded, strict=False), strict=False):
                column.append(pa.array(cells, pa.string()))
        columns = [pa.chunked_array(column, pa.string()) for column in chunks]
        return cls(source, unit, names, columns, np.array(numbers, dtype=np.int64), ragged)

    def __len__(self) -> int:
        return len(self.numbers)

    def place(self, row: int) -> str:
        """Return where a row is in its file, for a message."""
        return f"{self.source}, {self.unit} {self.numbers[row]}"

    def row(self, row: int) -> TextRow:
        return TextRow(
            int(self.numbers[row]), [cells[row].as_py().strip() for cells in self.columns]
        )

    def without(self, rows: Positions) -> Self:
        if not len(rows):
            return self
        kept = np.ones(len(self), dtype=bool)
        kept[rows] = False
        columns = [cells.filter(kept) for cells in self.columns]
        return replace(self, columns=columns, numbers=self.numbers[kept])

    def blank_rows(self) -> Positions:
        """Return the positions of the rows for which `TextRow.is_blank` holds."""
        rows = self.rows_where(lambda cells, _: pc.equal(pc.utf8_trim(cells, _BLANK), ""))
        if not len(rows):
            return rows
        texts = pc.binary_join_element_wise(*(cells.take(rows) for cells in self.columns), " ")
        is_empty = pc.equal(pc.utf8_trim_whitespace(texts), "")
        return rows[as_mask(pc.or_(is_empty, pc.match_substring(texts, _RULE)))]

    def rows_where(self, holds: Callable[[Cells, str], Cells]) -> Positions:
        """Return the rows in which `holds(cells, name)` is true of every column."""
        rows = np.flatnonzero(as_mask(holds(self.columns[0], self.names[0])))
        for name, cells in zip(self.names[1:], self.columns[1:], strict=True):
            if not len(rows):
                break
            rows = rows[as_mask(holds(cells.take(rows), name))]
        return rows


def cells_at(cells: Cells, rows: Positions) -> list[str]:
    """Return the cells of a few rows. Arrow's `take` would first copy all the chunks into one."""
    return [cells[row].as_py() for row in rows.tolist()]


def as_mask(flags: Cells) -> Mask:
    return np.asarray(flags.to_numpy(zero_copy_only=False), dtype=np.bool_)
