"""From the text of a column's cells to its values. A stray cell never retypes a column."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from synthony_eval.tables.kinds import label_kind
from synthony_eval.tables.profiles import Kind
from synthony_eval.tables.read.calendars import (
    from_numbers,
    orders_shown,
    point_out_serials,
    read_dates,
)
from synthony_eval.tables.read.numbers import looks_numeric, marks_shown, read_numbers, read_plainly
from synthony_eval.tables.read.options import DateOrder, Mark, Notes, ReadOptions, quoted
from synthony_eval.tables.read.text_grid import (
    MEASUREMENT_LEVELS,
    SPREADSHEET_ERRORS,
    Cells,
    Spellings,
    is_gap,
    kind_flag,
)

# MERGED Labels that are spelt in more than one way, or that may be no labels at all.

_WITNESSES = 20_000
_AMOUNTS_SEEN = 100
_SUMS = ("Total", "TOTAL", "Subtotal", "SUBTOTAL", "Sub-total", "Grand Total", "Grand total")
_WITH_UNIT = re.compile(r"([A-Z]{1,2}\$\s?|[A-Z]{3}\s)?-?\d[\d.,\s]*?(\s?[^\d\s.,][^\d\s]{0,5})?")


def lookalike(label: str) -> str:
    """The same for labels that differ only in padding, line ends or how Unicode spells them."""
    return "\n".join(unicodedata.normalize("NFKC", label).strip().splitlines())


def loosely(label: str) -> str:
    """The same, too, for labels that differ in case, in spacing or in a final full stop."""
    return " ".join(lookalike(label).casefold().split()).removesuffix(".")


def unified(found: Spellings, reading: ReadOptions) -> Spellings:
    """Spellings of one label become the commonest of them."""
    if reading.merge_labels or (len(found) <= 6 and found.matching("(?i:true|false)").all()):
        return _merged(found, loosely)
    is_ascii = pc.all(pc.string_is_ascii(found.texts), min_count=0).as_py()
    return found if is_ascii else _merged(found, lookalike)


def point_out_variants(found: Spellings, notes: Notes) -> None:
    """They are not merged unasked, since a and A can be different codes."""
    seen: dict[str, str] = {}
    for label in found.texts[:_WITNESSES].to_pylist():
        if (first := seen.setdefault(loosely(label), label)) != label:
            text = (
                f"{quoted(first)} and {quoted(label)} were kept as different labels. "
                "If they mean the same, give --merge-labels."
            )
            notes.tell_of(found.name, "variants", text)
            return


def point_out_sums(found: Spellings, notes: Notes) -> None:
    if (sums := found.among(_SUMS)).any():
        text = f"rows with {found.first(sums)} were read as data. Remove any that sum up others."
        notes.tell_of(found.name, "sums", text)


def point_out_units(found: Spellings, notes: Notes) -> None:
    """Amounts such as 12 kg or CHF 5 would be modelled as labels, or replaced as identifiers."""
    if len(found) <= MEASUREMENT_LEVELS:
        return
    amounts = map(_WITH_UNIT.fullmatch, found.texts[:_AMOUNTS_SEEN].to_pylist())
    unit, *others = {"".join(amount.groups("")).strip() if amount else "" for amount in amounts}
    if unit and not others:
        text = (
            f"it was read as text, since its numbers come with {unit!r}. If they are quantities, "
            f"remove that. Otherwise give {kind_flag(found.name, 'categorical')}."
        )
        notes.tell_of(found.name, "units", text)


def _merged(found: Spellings, key: Callable[[str], str]) -> Spellings:
    texts = found.texts.to_pylist()
    keys = list(map(key, texts))
    commonest: dict[str, str] = {}
    for place in np.argsort(-found.counts, kind="stable"):
        commonest.setdefault(keys[place], texts[place])
    return found.respelt(pa.array([commonest[one] for one in keys], pa.string()))


T = TypeVar("T")

_WITNESSES_VALUES = 500
_SHORTEST_CODE = 4
_PLACEHOLDERS = (-99, -999, -9999, -99999)


@dataclass(frozen=True)
class Parsed:
    values: pd.Series
    kind: Kind | None = None
    """None for numbers, whose kind depends on their values and on the target."""


@dataclass(frozen=True, eq=False)
class Parser:
    """Reads the columns of one file. Where one is unclear, the others may show what is meant."""

    reading: ReadOptions
    notes: Notes
    place: Callable[[int], str]
    columns: Sequence[Cells] = ()

    def parse(self, name: Hashable, cells: Cells) -> Parsed:
        kind = self.reading.kinds.get(name)
        if kind in (None, "numeric") and (plain := read_plainly(cells, self.reading)) is not None:
            return self._as_numbers(name, pd.Series(plain, copy=not plain.flags.writeable), kind)
        written = Spellings.of(name, cells, self.place)
        found = written.present(self.reading)
        figures = found if kind == "categorical" else found.figures(self.reading)
        parsed = self._parse_figures(figures, kind) if len(figures) else None
        if parsed is None:
            if kind in ("numeric", "date"):
                return Parsed(pd.Series(np.full(len(cells), np.nan)), kind)
            return self._as_labels(written, found, kind)
        if len(figures) < len(found):
            self._point_out_gaps(found, figures, kind)
        return parsed

    def numbers(self, found: Spellings, *, insist: bool) -> NDArray[Any] | None:
        return read_numbers(found, self.reading, self.notes, lambda: self._mark, insist)

    def dates(self, found: Spellings, *, insist: bool) -> pd.Series | None:
        if insist and found.matching(r"-?\d+(\.\d+)?").all():
            dates = from_numbers(pc.cast(found.texts, "float64").to_numpy())
            if dates is not None:
                return dates
        return read_dates(found, self.reading, self.notes, lambda: self._order, insist)

    def _point_out_gaps(self, found: Spellings, figures: Spellings, kind: Kind | None) -> None:
        if (errors := found.among(SPREADSHEET_ERRORS)).any():
            text = f"the spreadsheet error {found.first(errors)} was read as missing."
            self.notes.tell_of(found.name, "errors", text)
        # Among a few small counts, as of children, None is more likely an answer.
        is_count = len(figures) <= MEASUREMENT_LEVELS and figures.matching(r"[1-9]\d?").all()
        if kind is None and is_count and (none := found.matching("(?i:none)")).any():
            text = f"{found.first(none)} was read as missing. If it is an answer, give "
            self.notes.tell_of(found.name, "none", f"{text}{kind_flag(found.name, 'categorical')}.")

    def _parse_figures(self, found: Spellings, kind: Kind | None) -> Parsed | None:
        if kind in ("categorical", "identifier"):
            if not found.matching(r"-?(0|[1-9]\d{0,14})").all():
                return None
            return Parsed(found.column(pc.cast(found.texts, "int64").to_numpy()), kind)
        if kind is None and self._holds_codes(found):
            return None
        if kind != "date" and (numbers := self.numbers(found, insist=bool(kind))) is not None:
            return self._as_numbers(found.name, found.column(numbers), kind)
        dates = self.dates(found, insist=bool(kind))
        return None if dates is None else Parsed(found.column(dates), "date")

    def _holds_codes(self, found: Spellings) -> bool:
        """A postcode's leading zero and a long serial's last digit would be lost in a number."""
        if not any(map(looks_numeric, found.sample())):
            return False
        codes = found.matching(r"0\d+")
        if found.matching(r"-?\d+").all():
            # Gaps turn whole numbers into floats, which hold fewer digits.
            has_gaps = found.codes.min() < 0
            codes |= found.matching(r"-?(9\d{15}|\d{17,})" if has_gaps else r"-?\d{19,}")
        lengths = pc.unique(pc.binary_length(found.texts)).to_pylist()
        is_even = len(lengths) == 1 and lengths[0] >= _SHORTEST_CODE
        if codes.any() and not is_even and 2 * found.counts[codes].sum() <= found.counts.sum():
            text = (
                f"it was read as text, since {found.first(codes)} would lose a digit as a number. "
                f"If it holds quantities, give {kind_flag(found.name, 'numeric')}."
            )
            self.notes.tell_of(found.name, "codes", text)
        return bool(codes.any())

    def _as_numbers(self, name: Hashable, numbers: pd.Series, kind: Kind | None) -> Parsed:
        numbers = without_missing_numbers(numbers, self.reading)
        if kind is None and len(values := numbers.to_numpy()):
            point_out_serials(name, values, self.notes)
            lowest = np.fmin.reduce(values)
            if lowest in _PLACEHOLDERS and not ((values < 0) & (values > lowest)).any():
                text = f"{lowest:g} is its only negative number. If that stands for no value, give "
                self.notes.tell_of(name, "placeholder", f"{text}--missing={lowest:g}.")
        return Parsed(numbers, kind)

    def _as_labels(self, written: Spellings, found: Spellings, kind: Kind | None) -> Parsed:
        found = unified(found, self.reading)
        kind = kind or label_kind(found.name, len(found), int(found.counts.sum()))
        if found.name not in self.reading.kinds:
            point_out_sums(found, self.notes)
            point_out_units(found, self.notes)
        if kind == "categorical" and len(found):
            point_out_variants(found, self.notes)
            lost = written.among(["NA"]).any() and "NA" not in self.reading.missing
            if lost and not found.among(["NA"]).any() and found.matching("[A-Z]{2,4}").all():
                text = "'NA' was read as missing. If it is a code, give --not-missing NA."
                self.notes.tell_of(found.name, "NA", text)
        return Parsed(found.column(found.as_text()), kind)

    @cached_property
    def _mark(self) -> Mark | None:
        numeric = (cells for cells in self._witnesses() if all(map(looks_numeric, cells)))
        return _only({mark for cells in numeric for mark in marks_shown(cells)})

    @cached_property
    def _order(self) -> DateOrder | None:
        return _only({order for cells in self._witnesses() for order in orders_shown(cells)})

    def _witnesses(self) -> Iterator[set[str]]:
        for cells in self.columns:
            texts = {cell.strip() for cell in cells.slice(0, _WITNESSES_VALUES).to_pylist()}
            yield {text for text in texts if not is_gap(text)}


def without_missing_numbers(numbers: pd.Series, reading: ReadOptions) -> pd.Series:
    """`--missing -999` also takes -999.0."""
    for text in reading.missing:
        with suppress(ValueError):
            numbers = numbers.mask((numbers == float(text)).fillna(False))
    return numbers


def _only(choices: set[T]) -> T | None:
    return next(iter(choices)) if len(choices) == 1 else None
