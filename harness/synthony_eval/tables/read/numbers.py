"""Numbers as people and spreadsheets write them: 1,234.50, 3,14, 12%, $5 or (7)."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from synthony_eval.tables.read.options import Mark, Notes, ReadOptions
from synthony_eval.tables.read.text_grid import (
    MEASUREMENT_LEVELS,
    Cells,
    Mask,
    Spellings,
    kind_flag,
    matching,
    missing_texts,
)

# Python and Arrow both read these patterns.
_SPACE = "[ \xa0\u202f\u2009]"
_MINUS = "[-\u2212\u2013]"
_CURRENCY = "[$€£¥₹]"
_SPACED = f"(?:{_SPACE}|['\u2019])"
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_INFINITY = r"[+-]?(?i:inf|infinity)"
_PLAIN = rf"[+-]?(?:\d+\.?\d*|\.\d+){_EXPONENT}|{_INFINITY}"


def _written(grouping: str, fraction: str, other: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:(?:{grouping}\d{{3}})+|(?:{_SPACED}\d{{3}})+)"
    digits = rf"(?:(?:\d+|{grouped})(?:{fraction})?|{other}){_EXPONENT}"
    sign, before = f"(?:[+]|{_MINUS})", f"(?:{_CURRENCY}{_SPACE}?)"
    amount = f"{digits}(?:{_SPACE}?(?:{_CURRENCY}|%))?"
    signed = f"(?:{sign}?{before}?|{before}{sign}){amount}"
    return rf"'?(?:{signed}|{before}?\({before}?{amount}\)|{before}?{amount}-)|{_INFINITY}"


_WITH_POINT = _written(",", r"\.\d*", r"\.\d+|\d\d?(?:,\d\d)+,\d{3}(?:\.\d+)?")
_WITH_COMMA = _written(r"\.", r",\d+", r",\d+")
_POINT, _COMMA = re.compile(_WITH_POINT), re.compile(_WITH_COMMA)
_WHOLE = re.compile(r"-?[0-9]+")
_EITHER = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_SAMPLE = 100
_EXACT = 2**53


def looks_numeric(cell: str) -> bool:
    return bool(_POINT.fullmatch(cell) or _COMMA.fullmatch(cell))


def spell(number: float) -> str:
    """A typed cell as text that cannot be read in two ways, as 1.234 can."""
    text = str(int(number)) if number.is_integer() and abs(number) < _EXACT else repr(number)
    return f"{text}0" if _EITHER.fullmatch(text) else text


def marks_shown(cells: Iterable[str]) -> set[Mark]:
    """The decimal marks of the cells that can be read in only one way."""
    fits = {(bool(_POINT.fullmatch(cell)), bool(_COMMA.fullmatch(cell))) for cell in cells}
    return {"." if point else "," for point, comma in fits if point != comma}


def read_plainly(cells: Cells, reading: ReadOptions) -> NDArray[Any] | None:
    """The numbers of a column that needs no judgement, at Arrow's speed. Otherwise None."""
    gaps = missing_texts(reading)
    sample = cells.take(np.arange(0, len(cells), len(cells) // _SAMPLE + 1)).to_pylist()
    present = [text for cell in sample if (text := cell.strip()) not in gaps]
    is_whole = all(map(_WHOLE.fullmatch, present))
    if not present or not (is_whole or marks_shown(present) == {"."}):
        return None
    if not all(map(looks_numeric, present)):
        return None
    dtype = pa.int64() if is_whole else pa.float64()
    is_clean = present == sample and not reading.missing
    numbers = _cast(cells, dtype) if is_clean else None
    if numbers is None:
        if any(cell != cell.strip() for cell in sample):
            cells = pc.utf8_trim_whitespace(cells)
        numbers = _cast(pc.if_else(pc.is_in(cells, pa.array(gaps)), None, cells), dtype)
    # What sorts from "00" to "1" is a zero and more: a code such as 007, or hexadecimal.
    if (
        numbers is None
        or pc.any(pc.and_(pc.less(cells, "1"), pc.greater_equal(cells, "00"))).as_py()
    ):
        return None
    values: NDArray[Any] = numbers.to_numpy()
    largest = max(-float(np.fmin.reduce(values)), float(np.fmax.reduce(values)))
    return values if largest < _EXACT else None


def _cast(cells: Cells, dtype: pa.DataType) -> Cells | None:
    try:
        return pc.cast(cells, dtype)
    except pa.ArrowInvalid:
        return None


def read_numbers(
    found: Spellings,
    reading: ReadOptions,
    notes: Notes,
    usual: Callable[[], Mark | None],
    insist: bool,
) -> NDArray[Any] | None:
    """Each text's number, or None for a column of labels. `usual` gives the file's decimal mark."""
    if not insist and not any(map(looks_numeric, found.sample())):
        return None
    is_wide = matching(found.texts, ".*[\uff10-\uff19].*")
    texts = found.texts
    if is_wide.any():
        texts = pc.if_else(is_wide, pc.utf8_normalize(texts, "NFKC"), texts)
    point = matching(texts, _WITH_POINT)
    comma = matching(texts, _WITH_COMMA) & (point | (reading.decimal != "."))
    if (odd := ~(point | comma)).any():
        _judge_strays(found, odd, notes, insist)
        return None
    by_comma = _by_comma(found, texts, point, comma, reading, notes, usual)
    _judge_dress(found, by_comma, reading, notes)
    digits = pc.replace_substring_regex(texts, rf"^[^\d.,iI]+|[^\d.,fFyY]+$|{_SPACED}", "")
    digits = pc.if_else(
        by_comma,
        pc.replace_substring(pc.replace_substring(digits, ".", ""), ",", "."),
        pc.replace_substring(digits, ",", ""),
    )
    is_whole = matching(digits, r"\d{1,18}").all()
    values = pc.cast(digits, pa.int64() if is_whole else pa.float64()).to_numpy()
    is_negative = matching(texts, rf"[^\d.,]*(?:{_MINUS}|\().*|.*-")
    return np.asarray(np.where(is_negative, -values, values))


def _judge_strays(found: Spellings, odd: Mask, notes: Notes, insist: bool) -> None:
    as_gap = "Correct it, or give it to --missing if it means that there is no value."
    if insist:
        raise found.refusal(odd, "is not a number", as_gap)
    if found.are_strays(odd):
        as_label = f"If the column holds labels, give {kind_flag(found.name, 'categorical')}."
        if found.codes[0] == odd.argmax():
            as_label += " If that row holds the column names, give --header-row."
        raise found.refusal(odd, "stands among numbers", f"{as_gap} {as_label}")
    if (~odd).sum() > max(MEASUREMENT_LEVELS, odd.sum()):
        text = (
            f"it was read as text, since it has {found.first(odd)} beside its numbers. If such "
            "cells mean that there is no value, give them to --missing."
        )
        notes.tell_of(found.name, "words among numbers", text)


def _by_comma(
    found: Spellings,
    texts: pa.Array,
    point: Mask,
    comma: Mask,
    reading: ReadOptions,
    notes: Notes,
    usual: Callable[[], Mark | None],
) -> Mask:
    """Which texts have a decimal comma. 1,234 and 1.234 go with their column, or their file."""
    only_comma = comma & ~point
    either = point & comma & matching(texts, ".*[.,].*")
    if not either.any():
        return only_comma
    if only_comma.any() != (point & ~comma).any():
        return comma if only_comma.any() else only_comma
    mark = reading.decimal or (None if only_comma.any() else usual())
    if mark is None and (only_comma.any() or matching(texts, ".*,.*").any()):
        way_out = "Give --decimal . or --decimal , to say which is the decimal mark."
        raise found.refusal(either, "may have decimals or thousands", way_out)
    if mark is None and _is_all_thousands(found, either):
        text = f"{found.first(either)} was read with a decimal point. If that marks thousands, "
        notes.tell_of(found.name, "point", f"{text}give --decimal ,")
    return comma if mark == "," else only_comma


def _is_all_thousands(found: Spellings, either: Mask) -> bool:
    """Three decimals are ordinary, but not among whole numbers that all stay below 1,000."""
    return (
        bool(either.all() or found.matching(r"-?\d{3}").any())
        and not found.matching(r"-?\d{4,}").any()
    )


def _judge_dress(found: Spellings, by_comma: Mask, reading: ReadOptions, notes: Notes) -> None:
    dressed = ~found.matching(_PLAIN) | (by_comma & found.matching(r".*\..*"))
    if not dressed.any():
        return
    units = [has for unit in "%$€£¥₹" if (has := found.matching(f".*[{unit}].*")).any()]
    percent = found.matching(".*%.*")
    if len(units) > 1 or (percent.any() and not (percent | found.matching("0")).all()):
        odd = min([*units, ~units[0]], key=lambda has: found.counts[has].sum())
        way_out = f"Write them in one unit, or give {kind_flag(found.name, 'categorical')}."
        raise found.refusal(odd, "is not in the unit of the other numbers", way_out)
    marked = by_comma & found.matching(".*[.,].*")
    if marked.any() and reading.decimal is None:
        text = (
            f"{found.first(marked)} was read with a comma for decimals and a point for thousands. "
            f"If that is wrong, give --decimal . or {kind_flag(found.name, 'categorical')}."
        )
        notes.tell_of(found.name, "decimal comma", text)
    elif units or ((dressed & ~marked).any() and reading.decimal is None):
        text = (
            f"{found.first(units[0] if units else dressed)} was read as a number, without its "
            f"grouping or unit. If it is a label, give {kind_flag(found.name, 'categorical')}."
        )
        notes.tell_of(found.name, "dressed", text)
