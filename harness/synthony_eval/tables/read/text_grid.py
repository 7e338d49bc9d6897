"""A column as its different texts, so that each is judged once however often it occurs."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from synthony_eval.errors import InputError
from synthony_eval.tables.read.options import ReadOptions, quoted

# MERGED A file's cells as text, whatever its format, with the place that each row came from.

Cells: TypeAlias = pa.ChunkedArray
Mask = NDArray[np.bool_]
Positions = NDArray[np.int64]
Expected = Mapping[str, Collection[str]]
"""The columns that a file should have, each with the labels that are known to be data."""

# A row of nothing else is empty, or may be a rule under a header. Fewer dashes may be a label.
_BLANK = "-:" + "".join(filter(str.isspace, map(chr, range(0x3001))))
_RULE = "---"
_BATCH_CELLS = 500_000


class TextRow(NamedTuple):
    number: int
    cells: list[str]

    @property
    def filled(self) -> list[int]:
        return [place for place, cell in enumerate(self.cells) if cell]

    @property
    def is_blank(self) -> bool:
        text = " ".join(self.cells).strip()
        return not text or (not text.strip(_BLANK) and _RULE in text)


@dataclass(frozen=True, eq=False)
class TextGrid:
    """Cells may be padded. An empty one is an empty string."""

    source: str
    unit: str
    """What `numbers` count: the lines of a text, or the rows of a sheet."""
    names: Sequence[str]
    columns: Sequence[Cells]
    numbers: Positions
    ragged: Mapping[int, int] = field(default_factory=dict)
    """How many cells a line had, by its number, where that is not one for each name."""

    @classmethod
    def of(
        cls,
        source: str,
        unit: str,
        names: Sequence[str],
        rows: Iterable[TextRow],
        reading: ReadOptions,
    ) -> Self:
        """Rows are taken in batches, since Python's strings are many times the size of Arrow's."""
        width, rows = len(names), iter(rows)
        chunks: list[list[pa.Array]] = [[] for _ in names]
        numbers: list[int] = []
        ragged: dict[int, int] = {}
        while batch := list(islice(rows, _BATCH_CELLS // width + 1)):
            numbers += [row.number for row in batch]
            ragged |= {row.number: len(row.cells) for row in batch if len(row.cells) != width}
            reading.check_size(len(numbers) * width, source, unpacked=True)
            padded = (row.cells + [""] * (width - len(row.cells)) for row in batch)
            for column, cells in zip(chunks, zip(*padded, strict=False), strict=False):
                column.append(pa.array(cells, pa.string()))
        columns = [pa.chunked_array(column, pa.string()) for column in chunks]
        return cls(source, unit, names, columns, np.array(numbers, dtype=np.int64), ragged)

    def __len__(self) -> int:
        return len(self.numbers)

    def place(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.numbers[row]}"

    def row(self, row: int) -> TextRow:
        return TextRow(
            int(self.numbers[row]), [cells[row].as_py().strip() for cells in self.columns]
        )

    def head(self, rows: int) -> Self:
        columns = [cells.slice(0, rows) for cells in self.columns]
        return replace(self, columns=columns, numbers=self.numbers[:rows])

    def followed_by(self, other: Self) -> Self:
        pairs = zip(self.columns, other.columns, strict=True)
        columns = [pa.chunked_array([*a.chunks, *b.chunks], pa.string()) for a, b in pairs]
        numbers = np.concatenate([self.numbers, other.numbers])
        return replace(
            self, columns=columns, numbers=numbers, ragged={**self.ragged, **other.ragged}
        )

    def without(self, rows: Positions) -> Self:
        if not len(rows):
            return self
        kept = np.ones(len(self), dtype=bool)
        kept[rows] = False
        columns = [cells.filter(kept) for cells in self.columns]
        return replace(self, columns=columns, numbers=self.numbers[kept])

    def blank_rows(self) -> Positions:
        """Those for which `Row.is_blank` holds."""
        rows = self.rows_where(lambda cells, _: pc.equal(pc.utf8_trim(cells, _BLANK), ""))
        if not len(rows):
            return rows
        texts = pc.binary_join_element_wise(*(cells.take(rows) for cells in self.columns), " ")
        is_empty = pc.equal(pc.utf8_trim_whitespace(texts), "")
        return rows[as_mask(pc.or_(is_empty, pc.match_substring(texts, _RULE)))]

    def rows_where(self, holds: Callable[[Cells, str], Cells]) -> Positions:
        """The rows in which `holds(cells, name)` is true of every column."""
        rows = np.flatnonzero(as_mask(holds(self.columns[0], self.names[0])))
        for name, cells in zip(self.names[1:], self.columns[1:], strict=True):
            if not len(rows):
                break
            rows = rows[as_mask(holds(cells.take(rows), name))]
        return rows


def as_cells(texts: Sequence[str]) -> Cells:
    return pa.chunked_array([texts], pa.string())


def as_mask(flags: Cells) -> Mask:
    return np.asarray(flags.to_numpy(zero_copy_only=False), dtype=np.bool_)


_MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", r"\N")
# Among words these may be answers, as "None" is to "Which pets?". Among numbers they are gaps.
_MISSING_FIGURES = (
    *("none", "na", "n/a", "n.a.", "nan", "-nan", "null", "(null)", "missing"),
    *(".", "..", "-", "--", "\u2013", "\u2014"),
)
SPREADSHEET_ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")

_SAMPLE = 100
_STRAY_SHARE = 0.05
_STRAY_SPELLINGS = 2
MEASUREMENT_LEVELS = 10


def missing_texts(reading: ReadOptions) -> list[str]:
    named = (*_MISSING, *reading.missing)
    return [text for text in named if not text or text not in reading.not_missing]


def is_gap(cell: str) -> bool:
    """Whether a cell would be missing in a column of numbers or dates."""
    return cell in _MISSING or cell.lower() in _MISSING_FIGURES or cell in SPREADSHEET_ERRORS


@dataclass(frozen=True, eq=False)
class Spellings:
    name: Hashable
    texts: pa.Array
    codes: NDArray[np.int32]
    """For each row its position in `texts`, or -1 if it is missing."""
    place: Callable[[int], str]

    @classmethod
    def of(cls, name: Hashable, cells: Cells, place: Callable[[int], str]) -> Self:
        """With the cells trimmed."""
        coded = pc.dictionary_encode(cells).combine_chunks()
        found = cls(name, coded.dictionary, coded.indices.fill_null(-1).to_numpy(), place)
        return found.respelt(pc.utf8_trim_whitespace(found.texts))

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def counts(self) -> Positions:
        return np.bincount(self.codes + 1, minlength=len(self) + 1)[1:]

    def sample(self) -> list[str]:
        """The different texts of rows from all over the column."""
        codes = self.codes[self.codes >= 0]
        return list(self.texts.take(pd.unique(codes[:: len(codes) // _SAMPLE + 1])).to_pylist())

    def respelt(self, texts: pa.Array) -> Self:
        """With a new text for each old one. Those that become equal are merged."""
        if texts.equals(self.texts):
            return self
        coded = pc.dictionary_encode(texts)
        return self._recoded(coded.dictionary, coded.indices.to_numpy())

    def without(self, gaps: Mask) -> Self:
        if not gaps.any():
            return self
        return self._recoded(self.texts.filter(~gaps), np.where(gaps, -1, np.cumsum(~gaps) - 1))

    def present(self, reading: ReadOptions) -> Self:
        return self.without(self.among(missing_texts(reading)))

    def figures(self, reading: ReadOptions) -> Self:
        """Without what is missing only among numbers and dates."""
        short = np.flatnonzero(pc.binary_length(self.texts).to_numpy() <= len("#DIV/0!"))
        texts = self.texts.take(short)
        gaps = np.zeros(len(self), dtype=bool)
        gaps[short] = as_mask(pc.is_in(pc.ascii_lower(texts), pa.array(_MISSING_FIGURES)))
        gaps[short] |= as_mask(pc.is_in(texts, pa.array(SPREADSHEET_ERRORS)))
        return self.without(gaps & ~self.among(reading.not_missing) if gaps.any() else gaps)

    def among(self, texts: list[str] | tuple[str, ...]) -> Mask:
        return as_mask(pc.is_in(self.texts, pa.array(texts, pa.string())))

    def matching(self, pattern: str) -> Mask:
        return matching(self.texts, pattern)

    def as_text(self) -> pd.Series:
        """The different texts, in the dtype that this pandas gives to text."""
        text: pd.Series = self.texts.to_pandas(deduplicate_objects=False)
        return text

    def column(self, values: NDArray[Any] | pd.Series) -> pd.Series:
        """Each row's value, given each text's."""
        if not len(values):
            return pd.Series(np.full(len(self.codes), np.nan), dtype=self.as_text().dtype)
        known = pd.Series(values)
        held = known.to_numpy() if isinstance(known.dtype, np.dtype) else known.array
        taken = pd.api.extensions.take(held, self.codes, allow_fill=True)
        return pd.Series(taken, dtype=taken.dtype, copy=False)

    def first(self, chosen: Mask) -> str:
        return quoted(self.texts[int(chosen.argmax())].as_py())

    def are_strays(self, odd: Mask) -> bool:
        """Whether the odd texts are exceptions, rather than labels like "5 or more"."""
        strays, rows = self.counts[odd].sum(), self.counts.sum()
        if not strays or 2 * strays >= rows:
            return False
        few_spellings = odd.sum() <= _STRAY_SPELLINGS and (~odd).sum() > MEASUREMENT_LEVELS
        return bool(strays <= max(_STRAY_SHARE * rows, 1) or few_spellings)

    def refusal(self, odd: Mask, fault: str, way_out: str) -> InputError:
        row = int(np.append(odd, False)[self.codes].argmax())
        text = quoted(self.texts[int(self.codes[row])].as_py())
        return InputError(f"{self.place(row)}, column {self.name!r}: {text} {fault}. {way_out}")

    def _recoded(self, texts: pa.Array, places: NDArray[Any]) -> Self:
        return replace(self, texts=texts, codes=np.append(places, -1).astype(np.int32)[self.codes])


def matching(texts: pa.Array, pattern: str) -> Mask:
    return as_mask(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def kind_flag(column: Hashable, kind: str) -> str:
    """As it is typed in a shell."""
    pair = f"{column}={kind}"
    return f"--kind {pair if str(column).replace('.', '_').isidentifier() else repr(pair)}"
