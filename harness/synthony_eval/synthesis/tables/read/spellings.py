"""A column as its distinct texts, so that each is judged once, and the texts that mean missing."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from synthony_eval.errors import InputError
from synthony_eval.synthesis.tables.read.options import ReadOptions, quoted
from synthony_eval.synthesis.tables.read.text_grid import Cells, Mask, Positions, as_mask

_MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", r"\N")
# Among words these may be answers, as "None" is to "Which pets?". Among numbers they are gaps.
_MISSING_AMONG_FIGURES = (
    *("none", "na", "n/a", "n.a.", "nan", "-nan", "null", "(null)", "missing"),
    *(".", "..", "-", "--", "\u2013", "\u2014"),
)
SPREADSHEET_ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")

_SAMPLE = 100
_STRAY_SHARE = 0.05
_STRAY_SPELLINGS = 2
MEASUREMENT_LEVELS = 10
"""More different numbers than this suggest a measurement rather than a rating or a code."""


@dataclass(frozen=True, eq=False)
class Spellings:
    """A column's distinct texts, and which of them each row holds."""

    name: Hashable
    texts: pa.Array
    codes: NDArray[np.int32]
    """For each row its position in `texts`, or -1 if it is missing."""
    place: Callable[[int], str]

    @classmethod
    def of(cls, name: Hashable, cells: Cells, place: Callable[[int], str]) -> Self:
        """Return the spellings of a column, with its cells trimmed."""
        coded = pc.dictionary_encode(cells).combine_chunks()
        spellings = cls(name, coded.dictionary, coded.indices.fill_null(-1).to_numpy(), place)
        return spellings.respelt(pc.utf8_trim_whitespace(spellings.texts))

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def counts(self) -> Positions:
        """How many rows hold each text."""
        return np.bincount(self.codes + 1, minlength=len(self) + 1)[1:]

    def sample(self) -> list[str]:
        """Return the distinct texts of about a hundred rows from all over the column."""
        codes = self.codes if self.codes.min(initial=0) >= 0 else self.codes[self.codes >= 0]
        return list(self.texts.take(pd.unique(codes[:: len(codes) // _SAMPLE + 1])).to_pylist())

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

    def present(self, options: ReadOptions) -> Self:
        """Drop the texts that mean missing in any column."""
        return self.without(self.among(missing_texts(options)))

    def figures(self, options: ReadOptions) -> Self:
        """Drop the texts that mean missing only among figures, that is, numbers and dates."""
        gaps = as_mask(pc.is_in(pc.ascii_lower(self.texts), pa.array(_MISSING_AMONG_FIGURES)))
        gaps |= self.among(SPREADSHEET_ERRORS)
        return self.without(gaps & ~self.among(options.not_missing))

    def among(self, texts: list[str] | tuple[str, ...]) -> Mask:
        """Return which texts are among the given ones."""
        return as_mask(pc.is_in(self.texts, pa.array(texts, pa.string())))

    def matching(self, pattern: str) -> Mask:
        """Return which texts match the whole pattern."""
        return matching(self.texts, pattern)

    def as_text(self) -> pd.Series:
        """Return the distinct texts as a pandas column."""
        text: pd.Series = self.texts.to_pandas(deduplicate_objects=False)
        return text

    def column(self, values: NDArray[Any] | pd.Series) -> pd.Series:
        """Return each row's value, given a value for each text."""
        if not len(values):
            return pd.Series(np.full(len(self.codes), np.nan), dtype=self.as_text().dtype)
        known = pd.Series(values)
        if len(known) == len(self.codes):
            return known  # Every row has a text of its own, and texts are in the order of rows.
        held = known.to_numpy() if isinstance(known.dtype, np.dtype) else known.array
        taken = pd.api.extensions.take(held, self.codes, allow_fill=True)
        return pd.Series(taken, dtype=taken.dtype, copy=False)

    def first(self, chosen: Mask) -> str:
        """Return the first of the marked texts, quoted for a message."""
        return quoted(self.texts[int(chosen.argmax())].as_py())

    def cell(self, row: int) -> str:
        """Return a row's text and its line, for a message."""
        text = quoted(self.texts[int(self.codes[row])].as_py())
        return f"{text} in {self.place(row).rpartition(', ')[2]}"

    def are_strays(self, odd: Mask) -> bool:
        """Return whether the odd texts are rare exceptions, rather than labels like "5 or more"."""
        strays, rows = self.counts[odd].sum(), self.counts.sum()
        if not strays or 2 * strays >= rows:
            return False
        few_spellings = odd.sum() <= _STRAY_SPELLINGS and (~odd).sum() > MEASUREMENT_LEVELS
        return bool(strays <= max(_STRAY_SHARE * rows, 1) or few_spellings)

    def refusal(self, odd: Mask, fault: str, remedy: str) -> InputError:
        """Return an error that names the first row with an odd text."""
        row = int(np.append(odd, False)[self.codes].argmax())
        text = quoted(self.texts[int(self.codes[row])].as_py())
        return InputError(f"{self.place(row)}, column {self.name!r}: {text} {fault}. {remedy}")

    def _recoded(self, texts: pa.Array, places: NDArray[Any]) -> Self:
        return replace(self, texts=texts, codes=np.append(places, -1).astype(np.int32)[self.codes])


def matching(texts: pa.Array, pattern: str) -> Mask:
    """Return which texts match the whole pattern."""
    return as_mask(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def missing_texts(options: ReadOptions) -> list[str]:
    """Return the texts that mean missing in any column, under these options."""
    named = (*_MISSING, *options.missing)
    return [text for text in named if not text or text not in options.not_missing]


def is_gap(cell: str) -> bool:
    """Return whether a cell would be missing in a column of numbers or dates."""
    return cell in _MISSING or cell.lower() in _MISSING_AMONG_FIGURES or cell in SPREADSHEET_ERRORS
