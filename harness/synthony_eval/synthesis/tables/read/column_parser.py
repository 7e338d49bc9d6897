"""Turn the text of a column's cells into numbers, dates or labels.

A stray cell never changes a column's kind. A word among numbers or dates is read as missing, with
a note. A cell such as `<5` or `6O` holds a value that would be lost, so it is refused.
"""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from synthony_eval.errors import InputError
from synthony_eval.synthesis.tables.dates import are_compact_dates, is_date_format
from synthony_eval.synthesis.tables.kinds import label_kind
from synthony_eval.synthesis.tables.number_style import NumberStyle
from synthony_eval.synthesis.tables.profiles import Kind
from synthony_eval.synthesis.tables.read.date_cells import (
    dates_from_numbers,
    evident_orders,
    note_serial_dates,
    read_dates,
    read_stated_dates,
    refuse_unread_dates,
)
from synthony_eval.synthesis.tables.read.number_cells import (
    evident_marks,
    holds_codes,
    looks_numeric,
    may_hold_codes,
    read_numbers,
    read_plain_numbers,
)
from synthony_eval.synthesis.tables.read.options import (
    DateOrder,
    DecimalMark,
    Notes,
    ReadOptions,
    kind_flag,
    listed,
    quoted,
)
from synthony_eval.synthesis.tables.read.spellings import (
    MEASUREMENT_LEVELS,
    SPREADSHEET_ERRORS,
    Spellings,
    is_gap,
)
from synthony_eval.synthesis.tables.read.text_grid import Cells

_SAMPLE_ROWS = 20_000
_AMOUNTS_SEEN = 100
_CELLS_LISTED = 10
_EVIDENCE_ROWS = 500
_PLACEHOLDERS = (-99, -999, -9999, -99999)
_TOTALS = ("Total", "TOTAL", "Subtotal", "SUBTOTAL", "Sub-total", "Grand Total", "Grand total")
_WITH_UNIT = re.compile(r"([A-Z]{1,2}\$\s?|[A-Z]{3}\s)?-?\d[\d.,\s]*?(\s?[^\d\s.,][^\d\s]{0,5})?")


T = TypeVar("T")


@dataclass(frozen=True)
class ParsedColumn:
    """A column's values, and its kind if the text settles that."""

    values: pd.Series
    kind: Kind | None = None
    """None for numbers, whose kind depends on their values and on the target."""


@dataclass(frozen=True, eq=False)
class ColumnParser:
    """Parses the columns of one file. Where a column is ambiguous, the others may settle it."""

    options: ReadOptions
    notes: Notes
    place: Callable[[int], str]
    columns: Sequence[Cells] = ()

    def parse(self, name: Hashable, cells: Cells) -> ParsedColumn:
        """Return the column as the kind that the options give it, or else as its text suggests."""
        kind = self.options.kinds.get(name)
        may_be_plain = kind in (None, "numeric") and name not in self.options.formats
        plain = read_plain_numbers(cells, self.options) if may_be_plain else None
        if plain is not None and (kind or not may_hold_codes(cells, plain)):
            return self._as_numbers(name, pd.Series(plain, copy=not plain.flags.writeable), kind)
        all_texts = Spellings.of(name, cells, self.place)
        spellings = all_texts.present(self.options)
        figures = spellings if kind == "categorical" else spellings.figures(self.options)
        parsed = self.past_stray_words(figures, lambda texts: self._parse_figures(texts, kind))
        if parsed is None:
            if kind in ("numeric", "date"):
                return ParsedColumn(pd.Series(np.full(len(cells), np.nan)), kind)
            if kind is None:
                refuse_unread_dates(figures)
            return self._as_labels(all_texts, spellings, kind)
        if len(figures) < len(spellings):
            self._note_gaps(spellings, figures, kind)
        return parsed

    def past_stray_words(self, figures: Spellings, read: Callable[[Spellings], T]) -> T:
        """Return `read(figures)`. If a few words make it refuse them, those become missing."""
        try:
            return read(figures)
        except InputError:
            words = ~figures.matching(r"(?s).*\p{Nd}.*|[+-]?(?i:inf|infinity)")
            if not figures.are_strays(words):
                raise
        if (result := read(figures.without(words))) is not None:
            rows = np.flatnonzero(np.append(words, False)[figures.codes])
            cells = [figures.cell(row) for row in rows[:_CELLS_LISTED]]
            text = (
                f"its words were read as missing: {listed(cells, _CELLS_LISTED, len(rows))}. If "
                f"the column holds labels, give {kind_flag(figures.name, 'categorical')}."
            )
            self.notes.add_for_column(figures.name, f"words in {figures.name}", text)
        return result

    def numbers(self, spellings: Spellings, *, required: bool) -> NDArray[Any] | None:
        """Return each text's number, or None for labels, which are refused if `required`."""
        stated = self.options.formats.get(spellings.name)
        if stated and not is_date_format(stated):
            style = NumberStyle.stated(stated, self.options.decimal)
            return self.numbers_in_style(spellings, style, required=True)
        return read_numbers(spellings, self.options, self.notes, lambda: self._file_mark, required)

    def numbers_in_style(
        self, spellings: Spellings, style: NumberStyle, *, required: bool
    ) -> NDArray[Any] | None:
        """Return each text's number, where its unit and decimal mark are known and need no note."""
        texts = spellings.texts
        for affix in filter(None, (affix.strip("+ ") for affix in style.positive)):
            texts = pc.replace_substring(texts, affix, "", max_replacements=1)
        bare = replace(spellings, texts=pc.utf8_trim_whitespace(texts))
        options = self.options.model_copy(update={"decimal": style.mark})
        return read_numbers(bare, options, Notes(""), lambda: style.mark, required)

    def dates(self, spellings: Spellings, *, required: bool) -> pd.Series | None:
        """Return each text's date, or None for labels, which are refused if `required`."""
        if is_date_format(stated := self.options.formats.get(spellings.name, "")):
            dates = read_stated_dates(spellings, stated, self.notes)
            if dates is not None:
                return dates
        if required and spellings.matching(r"-?\d+(\.\d+)?").all():
            dates = dates_from_numbers(pc.cast(spellings.texts, "float64").to_numpy())
            if dates is not None:
                return dates
        return read_dates(spellings, self.options, self.notes, lambda: self._file_order, required)

    def _note_gaps(self, spellings: Spellings, figures: Spellings, kind: Kind | None) -> None:
        if (errors := spellings.among(SPREADSHEET_ERRORS)).any():
            text = f"the spreadsheet error {spellings.first(errors)} was read as missing."
            self.notes.add_for_column(spellings.name, "errors", text)
        # Among a few small counts, as of children, None is more likely an answer.
        is_count = len(figures) <= MEASUREMENT_LEVELS and figures.matching(r"[1-9]\d?").all()
        if kind is None and is_count and (none := spellings.matching("(?i:none)")).any():
            text = f"{spellings.first(none)} was read as missing. If it is an answer, give "
            self.notes.add_for_column(
                spellings.name, "none", f"{text}{kind_flag(spellings.name, 'categorical')}."
            )

    def _parse_figures(self, spellings: Spellings, kind: Kind | None) -> ParsedColumn | None:
        """Return the column as numbers or dates, or None if it holds labels."""
        if not len(spellings):
            return None
        if kind in ("categorical", "identifier"):
            if not spellings.matching(r"-?(0|[1-9]\d{0,14})").all():
                return None
            return ParsedColumn(
                spellings.column(pc.cast(spellings.texts, "int64").to_numpy()), kind
            )
        stated = self.options.formats.get(spellings.name)
        if kind is None and stated and is_date_format(stated):
            kind = "date"
        if kind is None and not stated and holds_codes(spellings, self.notes):
            return None
        if kind != "date" and (numbers := self.numbers(spellings, required=bool(kind))) is not None:
            return self._as_numbers(spellings.name, spellings.column(numbers), kind)
        dates = self.dates(spellings, required=bool(kind))
        if dates is None:
            return None
        return ParsedColumn(spellings.column(dates), "date")

    def _as_numbers(self, name: Hashable, numbers: pd.Series, kind: Kind | None) -> ParsedColumn:
        numbers = without_missing_numbers(numbers, self.options)
        if kind is None and len(values := numbers.to_numpy()):
            if not are_compact_dates(name, values):
                note_serial_dates(name, values, self.notes)
            lowest = np.fmin.reduce(values)
            if lowest in _PLACEHOLDERS and not ((values < 0) & (values > lowest)).any():
                text = f"{lowest:g} is its only negative number. If that stands for no value, give "
                self.notes.add_for_column(name, "placeholder", f"{text}--missing={lowest:g}.")
        return ParsedColumn(numbers, kind)

    def _as_labels(
        self, all_texts: Spellings, spellings: Spellings, kind: Kind | None
    ) -> ParsedColumn:
        spellings = merge_spellings(self._with_code_na(all_texts, spellings), self.options)
        kind = kind or label_kind(spellings.name, len(spellings), int(spellings.counts.sum()))
        if spellings.name not in self.options.kinds:
            _note_units(spellings, self.notes)
            if not self.options.keep_footer:
                _note_totals(spellings, self.notes)
        if kind == "categorical" and len(spellings):
            note_variants(spellings, self.notes)
        return ParsedColumn(spellings.column(spellings.as_text()), kind)

    def _with_code_na(self, all_texts: Spellings, labels: Spellings) -> Spellings:
        """Keep NA among codes, such as countries', if the column spells missing in another way."""
        is_open = "NA" not in (*self.options.missing, *self.options.not_missing)
        if not is_open or not 0 < len(labels) < len(all_texts) or not all_texts.among(["NA"]).any():
            return labels
        if labels.matching("[A-Z]{2,5}").mean() <= 0.5:
            return labels
        if len(all_texts) == len(labels) + 1:
            text = "'NA' was read as missing. If it is a code, give --not-missing NA."
            self.notes.add_for_column(labels.name, "NA", text)
            return labels
        text = "'NA' was read as a code, since other cells are empty. If not, give --missing NA."
        self.notes.add_for_column(labels.name, "NA kept", text)
        kept = (*self.options.not_missing, "NA")
        return all_texts.present(self.options.model_copy(update={"not_missing": kept}))

    @cached_property
    def _file_mark(self) -> DecimalMark | None:
        """The decimal mark of the file's unambiguous numbers, if they agree."""
        numeric = (cells for cells in self._first_texts() if all(map(looks_numeric, cells)))
        return _only({mark for cells in numeric for mark in evident_marks(cells)})

    @cached_property
    def _file_order(self) -> DateOrder | None:
        """The order of the file's unambiguous dates, if they agree."""
        return _only({order for cells in self._first_texts() for order in evident_orders(cells)})

    def _first_texts(self) -> Iterator[set[str]]:
        for cells in self.columns:
            texts = {cell.strip() for cell in cells.slice(0, _EVIDENCE_ROWS).to_pylist()}
            yield {text for text in texts if not is_gap(text)}


def without_missing_numbers(numbers: pd.Series, options: ReadOptions) -> pd.Series:
    """Mask the numbers given to `--missing` by value, so that -999 also masks -999.0."""
    for text in options.missing:
        with suppress(ValueError):
            numbers = numbers.mask((numbers == float(text)).fillna(False))
    return numbers


def unicode_key(label: str) -> str:
    """Return a key shared by labels that differ only in padding, line ends or Unicode form."""
    return "\n".join(unicodedata.normalize("NFKC", label).strip().splitlines())


def loose_key(label: str) -> str:
    """Return a key also shared by labels that differ in case, spacing or a final full stop."""
    return " ".join(unicode_key(label).casefold().split()).removesuffix(".")


def merge_spellings(spellings: Spellings, options: ReadOptions) -> Spellings:
    """Replace the spellings of each label with the commonest of them."""
    if options.merge_labels or (
        len(spellings) <= 6 and spellings.matching("(?i:true|false)").all()
    ):
        return _merge_by_key(spellings, loose_key)
    is_ascii = pc.all(pc.string_is_ascii(spellings.texts), min_count=0).as_py()
    return spellings if is_ascii else _merge_by_key(spellings, unicode_key)


def note_variants(spellings: Spellings, notes: Notes) -> None:
    """Note labels that may be the same. Merging needs a flag, since a and A can be codes."""
    seen: dict[str, str] = {}
    for label in spellings.texts[:_SAMPLE_ROWS].to_pylist():
        if (first := seen.setdefault(loose_key(label), label)) != label:
            text = (
                f"{quoted(first)} and {quoted(label)} were kept as different labels. "
                "If they mean the same, give --merge-labels."
            )
            notes.add_for_column(spellings.name, "variants", text)
            return


def _note_totals(spellings: Spellings, notes: Notes) -> None:
    if (sums := spellings.among(_TOTALS)).any():
        text = (
            f"rows with {spellings.first(sums)} were read as data. Remove any that sum up others."
        )
        notes.add_for_column(spellings.name, "sums", text)


def _note_units(spellings: Spellings, notes: Notes) -> None:
    """Note amounts such as 12 kg or CHF 5, which would be taken for labels or identifiers."""
    if len(spellings) <= MEASUREMENT_LEVELS:
        return
    amounts = map(_WITH_UNIT.fullmatch, spellings.texts[:_AMOUNTS_SEEN].to_pylist())
    unit, *others = {"".join(amount.groups("")).strip() if amount else "" for amount in amounts}
    if unit and not others:
        example = spellings.texts[0].as_py()
        text = (
            f"it was read as text, since its numbers come with {unit!r}. If they are quantities, "
            f"give --format with an example, such as {quoted(f'{spellings.name}={example}')}. "
            f"Otherwise give {kind_flag(spellings.name, 'categorical')}."
        )
        notes.add_for_column(spellings.name, "units", text)


def _merge_by_key(spellings: Spellings, key: Callable[[str], str]) -> Spellings:
    texts = spellings.texts.to_pylist()
    keys = list(map(key, texts))
    commonest: dict[str, str] = {}
    for place in np.argsort(-spellings.counts, kind="stable"):
        commonest.setdefault(keys[place], texts[place])
    return spellings.respelt(pa.array([commonest[label_key] for label_key in keys], pa.string()))


def _only(choices: set[T]) -> T | None:
    return next(iter(choices)) if len(choices) == 1 else None
