"""A table between its text and its values: the state of reading it, its cells, and one column."""

import warnings
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from synthony_eval.errors import InputError
from synthony_eval.files.resources import MB
from synthony_eval.synthesis.tables.read.options import ReadingWarning, ReadOptions, listed
from synthony_eval.synthesis.tables.table import TableForm

T = TypeVar("T")
Cells: TypeAlias = pa.ChunkedArray
Mask = NDArray[np.bool_]
Positions = NDArray[np.int64]

_MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", r"\N")
# Among words these may be answers, as "None" is to "Which pets?". Among numbers they are gaps.
_MISSING_AMONG_FIGURES = (
    *("none", "na", "n/a", "n.a.", "nan", "-nan", "null", "(null)", "missing"),
    *(".", "..", "-", "--", "\u2013", "\u2014"),
)
SPREADSHEET_ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
# A row of only these characters is empty or a rule. A rule has three dashes: fewer may be a label.
_BLANK = "-:" + "".join(filter(str.isspace, map(chr, range(0x3001))))
_RULE = "---"

_BATCH_CELLS = 500_000
_EVIDENCE_ROWS = 500
_STRAY_SHARE, _STRAY_SPELLINGS = 0.05, 2
MEASUREMENT_LEVELS = 10
"""More different numbers than this suggest a measurement rather than a rating or a code."""


@dataclass(eq=False)
class Reading:
    """One table while it is read: what the user asked for, and what has been found so far."""

    source: str
    options: ReadOptions
    expected: Mapping[str, Collection[str]] = field(default_factory=dict)
    """The columns that a release should have, each with the labels that are known to be data."""
    form: TableForm = field(default_factory=TableForm)
    unit: str = "row"
    """What a message counts: the lines of a text, the records of JSON, or rows."""
    grid: "TextGrid | None" = None
    """The file's cells, unless its format declares their types."""
    _notes: dict[str, tuple[str, list[Hashable]]] = field(default_factory=dict, init=False)
    _evidence: dict[object, set[Any]] = field(default_factory=dict, init=False)

    def note(self, text: str, *columns: Hashable, topic: str = "") -> None:
        """Keep a guess for `warn`. Columns with the same `topic` share the first one's note."""
        self._notes.setdefault(topic or text, (text, []))[1].extend(columns)

    def warn(self) -> None:
        """Issue each note as a `ReadingWarning`, now that the whole table has been read."""
        for text, columns in self._notes.values():
            place = f"{self.source}, column {columns[0]!r}" if columns else self.source
            likewise = f" Likewise {listed(map(repr, columns[1:]))}." if columns[1:] else ""
            warnings.warn(f"{place}: {text}{likewise}", ReadingWarning, stacklevel=3)

    def place(self, row: int) -> str:
        """Return where a row is in its file, such as "line 7"."""
        return f"{self.unit} {self.grid.numbers[row] if self.grid else row + 1}"

    def agreed(self, evidence: Callable[[list[str]], set[T]]) -> T | None:
        """Return what `evidence` finds in the first cells of the file's columns, if they agree."""
        if evidence not in self._evidence:
            found = self._evidence[evidence] = set()
            for cells in self.grid.columns if self.grid else ():
                texts = {cell.strip() for cell in cells[:_EVIDENCE_ROWS].to_pylist()}
                found |= evidence([text for text in texts if not is_gap(text)])
        return next(iter(found)) if len(found := self._evidence[evidence]) == 1 else None

    def check_size(self, size: int, verb: str = "unpacks to", part: str = "") -> None:
        """Raise an `InputError` if `size`, in bytes, is beyond the limit."""
        if size > (limit := self.options.max_size) * MB:
            raise InputError(
                f"{part}{self.source} {verb} more than the limit of {limit:,g} MB. "
                "Use a sample of its rows, or raise it with --max-size MB."
            )

    def check_width(self, columns: int) -> None:
        """Raise an `InputError` if there are more columns than the limit."""
        if columns > (limit := self.options.max_columns):
            raise InputError(
                f"{self.source} has {columns:,} columns, and the limit is {limit:,}. "
                "Keep fewer, or raise it with --max-columns N."
            )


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

    names: Sequence[str]
    columns: Sequence[Cells]
    numbers: Positions
    ragged: Mapping[int, int] = field(default_factory=dict)
    """How many cells a line had, by its number, where that is not one for each name."""
    quoted: Collection[int] = ()
    """The positions of the columns whose cells are all in quotation marks."""

    @classmethod
    def of(cls, names: Sequence[str], rows: Iterable[TextRow], reading: Reading) -> Self:
        """Build a grid from rows, in batches, since Python's strings dwarf Arrow's."""
        width, rows = len(names), iter(rows)
        chunks: list[list[pa.Array]] = [[] for _ in names]
        numbers: list[int] = []
        ragged: dict[int, int] = {}
        while batch := list(islice(rows, _BATCH_CELLS // width + 1)):
            numbers += [row.number for row in batch]
            ragged |= {row.number: len(row.cells) for row in batch if len(row.cells) != width}
            reading.check_size(len(numbers) * width)
            padded = (row.cells + [""] * (width - len(row.cells)) for row in batch)
            for column, cells in zip(chunks, zip(*padded, strict=False), strict=False):
                column.append(pa.array(cells, pa.string()))
        columns = [pa.chunked_array(column, pa.string()) for column in chunks]
        return cls(names, columns, np.array(numbers, dtype=np.int64), ragged)

    def __len__(self) -> int:
        return len(self.numbers)

    def row(self, at: int) -> TextRow:
        return TextRow(int(self.numbers[at]), [cells[at].as_py().strip() for cells in self.columns])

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
        return rows[matching(pc.utf8_trim_whitespace(texts), f"|(?s:.*{_RULE}.*)")]

    def rows_where(self, holds: Callable[[Cells, str], Cells]) -> Positions:
        """Return the rows in which `holds(cells, name)` is true of every column."""
        rows = np.flatnonzero(holds(self.columns[0], self.names[0]))
        for name, cells in zip(self.names[1:], self.columns[1:], strict=True):
            if len(rows):
                rows = rows[np.asarray(holds(cells.take(rows), name))]
        return rows


@dataclass(frozen=True, eq=False)
class TextColumn:
    """A column as its distinct texts, so that each is judged once. A mask marks some of them."""

    name: Hashable
    texts: pa.Array
    codes: NDArray[np.int32]
    """For each row its position in `texts`, or -1 if it is missing."""
    reading: Reading

    @classmethod
    def of(cls, name: Hashable, cells: Cells, reading: Reading) -> Self:
        """Return the column with its cells trimmed."""
        coded = pc.dictionary_encode(cells).combine_chunks()
        column = cls(name, coded.dictionary, coded.indices.fill_null(-1).to_numpy(), reading)
        return column.respelt(pc.utf8_trim_whitespace(column.texts))

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def counts(self) -> Positions:
        """How many rows hold each text."""
        return np.bincount(self.codes + 1, minlength=len(self) + 1)[1:]

    @cached_property
    def series(self) -> pd.Series:
        """The distinct texts, for pandas."""
        return pd.Series(self.texts.to_pandas(deduplicate_objects=False))

    @cached_property
    def sample(self) -> list[str]:
        """The distinct texts of about a hundred rows from all over the column."""
        codes = self.codes if self.codes.min(initial=0) >= 0 else self.codes[self.codes >= 0]
        return list(self.texts.take(pd.unique(codes[:: len(codes) // 100 + 1])).to_pylist())

    def respelt(self, texts: pa.Array) -> Self:
        """Replace the texts with new ones, in order, and merge those that become equal."""
        if texts.equals(self.texts):
            return self
        coded = pc.dictionary_encode(texts)
        return self._recoded(coded.dictionary, coded.indices.to_numpy())

    def without(self, gaps: Mask) -> Self:
        """Make the rows of the marked texts missing."""
        if not gaps.any():
            return self
        return self._recoded(self.texts.filter(~gaps), np.where(gaps, -1, np.cumsum(~gaps) - 1))

    def present(self, *but: str) -> Self:
        """Drop the texts that mean missing in any column, `but` these."""
        return self.without(self.among(missing_texts(self.reading.options) - set(but)))

    def figures(self) -> Self:
        """Drop the texts that mean missing only among figures, that is, numbers and dates."""
        gaps = np.asarray(pc.is_in(pc.ascii_lower(self.texts), pa.array(_MISSING_AMONG_FIGURES)))
        gaps = gaps | self.among(SPREADSHEET_ERRORS)
        return self.without(gaps & ~self.among(self.reading.options.not_missing))

    def among(self, texts: Collection[str]) -> Mask:
        return np.asarray(pc.is_in(self.texts, pa.array(texts, pa.string())), dtype=bool)

    def matching(self, pattern: str) -> Mask:
        return matching(self.texts, pattern)

    def share(self, marked: Mask) -> float:
        """Return the share of the rows with a text that hold a marked one."""
        return float(self.counts[marked].sum() / self.counts.sum())

    def rows_with(self, marked: Mask) -> Positions:
        return np.flatnonzero(np.append(marked, False)[self.codes])

    def are_strays(self, odd: Mask) -> bool:
        """Return whether the odd texts are rare exceptions, rather than labels like "5 or more"."""
        strays, rows = self.counts[odd].sum(), self.counts.sum()
        few_spellings = odd.sum() <= _STRAY_SPELLINGS and (~odd).sum() > MEASUREMENT_LEVELS
        is_rare = strays <= max(_STRAY_SHARE * rows, 1) or few_spellings
        return bool(0 < strays < rows / 2 and is_rare)

    def by_row(self, values: NDArray[Any] | pd.Series | None = None) -> pd.Series:
        """Return each row's value, given one for each text, or else its text."""
        known = pd.Series(self.series if values is None or not len(values) else values)
        if len(known) == len(self.codes):
            return known  # Every row has a text of its own, and texts are in the order of rows.
        held = known.to_numpy() if isinstance(known.dtype, np.dtype) else known.array
        taken = pd.api.extensions.take(held, self.codes, allow_fill=True)
        return pd.Series(taken, dtype=taken.dtype, copy=False)

    def first(self, marked: Mask) -> str:
        """Return the first of the marked texts, quoted for a message."""
        return quoted(self.texts[int(marked.argmax())].as_py())

    def at(self, row: int) -> str:
        """Return a row's text, quoted for a message."""
        return quoted(self.texts[int(self.codes[row])].as_py())

    def flag(self, kind: str) -> str:
        return kind_flag(self.name, kind)

    def note(self, topic: str, text: str) -> None:
        self.reading.note(text, self.name, topic=topic)

    def refusal(self, odd: Mask, fault: str, remedy: str) -> InputError:
        """Return an error that names the first row with an odd text."""
        row = self.rows_with(odd)[0]
        place = f"{self.reading.source}, {self.reading.place(row)}, column {self.name!r}"
        return InputError(f"{place}: {self.at(row)} {fault}. {remedy}")

    def _recoded(self, texts: pa.Array, places: NDArray[Any]) -> Self:
        return replace(self, texts=texts, codes=np.append(places, -1).astype(np.int32)[self.codes])


def matching(texts: pa.Array, pattern: str) -> Mask:
    """Return which texts match the whole pattern."""
    return np.asarray(pc.match_substring_regex(texts, f"^(?:{pattern})$"), dtype=bool)


def cells_at(cells: Cells, rows: Iterable[int]) -> list[str]:
    """Return the cells of a few rows. Arrow's `take` would first copy all the chunks into one."""
    return [cells[int(row)].as_py() for row in rows]


def missing_texts(options: ReadOptions) -> set[str]:
    """Return the texts that mean missing in any column, under these options."""
    return {*_MISSING, *options.missing} - set(options.not_missing) | {""}


def is_gap(cell: str) -> bool:
    """Return whether a cell would be missing in a column of numbers or dates."""
    return cell in _MISSING or cell.lower() in _MISSING_AMONG_FIGURES or cell in SPREADSHEET_ERRORS


def quoted(cell: str) -> str:
    """Return a cell in quotation marks, shortened to fit a message."""
    return repr(cell if len(cell) <= 60 else f"{cell[:57]}...")


def kind_flag(column: Hashable, kind: str) -> str:
    """Return the flag that gives a column a kind, as it is typed in a shell."""
    pair = f"{column}={kind}"
    return f"--kind {pair if str(column).replace('.', '_').isidentifier() else repr(pair)}"
