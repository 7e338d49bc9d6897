"""Read numbers as people and spreadsheets write them: 1,234.50, 3,14, 12%, $5 or (7)."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from synthony_eval.synthesis.tables.kinds import LONG_NUMBER
from synthony_eval.synthesis.tables.read.options import (
    DecimalMark,
    Notes,
    ReadOptions,
    kind_flag,
    quoted,
)
from synthony_eval.synthesis.tables.read.spellings import (
    MEASUREMENT_LEVELS,
    Spellings,
    matching,
    missing_texts,
)
from synthony_eval.synthesis.tables.read.text_grid import Cells, Mask, cells_at

# These patterns keep to the syntax that Python and Arrow share.
_SPACE = "[ \xa0\u202f\u2009]"
_MINUS = "[-\u2212\u2013]"
_CURRENCY = "[$€£¥₹]"
_SPACED = f"(?:{_SPACE}|['\u2019])"
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_INFINITY = r"[+-]?(?i:inf|infinity)"
_PLAIN = rf"[+-]?(?:\d+\.?\d*|\.\d+){_EXPONENT}|{_INFINITY}"


def _number_pattern(grouping: str, fraction: str, other: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:(?:{grouping}\d{{3}})+|(?:{_SPACED}\d{{3}})+)"
    digits = rf"(?:(?:\d+|{grouped})(?:{fraction})?|{other}){_EXPONENT}"
    sign, before = f"(?:[+]|{_MINUS})", f"(?:{_CURRENCY}{_SPACE}?)"
    amount = f"{digits}(?:{_SPACE}?(?:{_CURRENCY}|%))?"
    signed = f"(?:{sign}?{before}?|{before}{sign}){amount}"
    return rf"'?(?:{signed}|{before}?\({before}?{amount}\)|{before}?{amount}-)|{_INFINITY}"


_WITH_POINT = _number_pattern(",", r"\.\d*", r"\.\d+|\d\d?(?:,\d\d)+,\d{3}(?:\.\d+)?")
_WITH_COMMA = _number_pattern(r"\.", r",\d+", r",\d+")
_POINT, _COMMA = re.compile(_WITH_POINT), re.compile(_WITH_COMMA)
_WHOLE = re.compile(r"-?[0-9]+")
_EITHER = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_SAMPLE = 100
_EXACT = 2**53
_CODE_SAMPLE = 5000
_SHORTEST_CODE = 4
_NAMED_AS_CODE = re.compile(r"(?i)code|icd|diag(?!on)|(^|[\W_])(dx|version|section)")


def looks_numeric(cell: str) -> bool:
    """Return whether a cell is a number under either decimal mark."""
    return bool(_POINT.fullmatch(cell) or _COMMA.fullmatch(cell))


def number_text(number: float) -> str:
    """Return a typed cell's number as text that cannot be read in two ways, as 1.234 can."""
    text = str(int(number)) if number.is_integer() and abs(number) < _EXACT else repr(number)
    return f"{text}0" if _EITHER.fullmatch(text) else text


def evident_marks(cells: Iterable[str]) -> set[DecimalMark]:
    """Return the decimal marks of the cells that can be read in only one way."""
    fits = {(bool(_POINT.fullmatch(cell)), bool(_COMMA.fullmatch(cell))) for cell in cells}
    return {"." if point else "," for point, comma in fits if point != comma}


def read_plain_numbers(cells: Cells, options: ReadOptions) -> NDArray[Any] | None:
    """Return a column of plain numbers at Arrow's speed, or None if it needs a closer look."""
    gaps = missing_texts(options)
    sample = cells_at(cells, np.arange(0, len(cells), len(cells) // _SAMPLE + 1))
    present = [text for cell in sample if (text := cell.strip()) not in gaps]
    is_whole = all(map(_WHOLE.fullmatch, present))
    if not present or not (is_whole or evident_marks(present) == {"."}):
        return None
    if not all(map(looks_numeric, present)):
        return None
    dtype = pa.int64() if is_whole else pa.float64()
    is_clean = present == sample and not options.missing
    numbers = _cast(cells, dtype) if is_clean else None
    if numbers is None:
        if any(cell != cell.strip() for cell in sample):
            cells = pc.utf8_trim_whitespace(cells)
        numbers = _cast(pc.if_else(pc.is_in(cells, pa.array(gaps)), None, cells), dtype)
    # A text that sorts from "00" to "1" has a leading zero: a code such as 007, or hexadecimal.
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


def may_hold_codes(cells: Cells, numbers: NDArray[Any]) -> bool:
    """Return whether a column of plain numbers needs `holds_codes`, going by its first rows."""
    first = numbers[:_CODE_SAMPLE]
    if np.fmax.reduce(np.abs(first)) >= LONG_NUMBER:
        return True
    if first.dtype.kind == "i":
        return False
    texts = cells.slice(0, _CODE_SAMPLE).filter(~np.isnan(first))
    return bool(pc.count_distinct(texts).as_py() > len(pd.unique(first[~np.isnan(first)])))


def holds_codes(spellings: Spellings, notes: Notes) -> bool:
    """Return whether the texts are codes, which reading them as numbers would change or merge."""
    if not any(map(looks_numeric, spellings.sample())):
        return False
    # Beside negative numbers, a plus is a sign rather than the start of a telephone number.
    is_signed = spellings.matching(r"-[\d.,]+").any()
    codes = spellings.matching(r"0\d+" if is_signed else r"0\d+|\+\d{7,}")
    if spellings.matching(r"-?\d+").all():
        # Gaps turn whole numbers into floats, which hold fewer digits.
        has_gaps = spellings.codes.min() < 0
        codes |= spellings.matching(r"-?(9\d{15}|\d{17,})" if has_gaps else r"-?\d{19,}")
        long = spellings.matching(r"-?\d{16,}")
        codes |= long & (2 * spellings.counts[long].sum() > spellings.counts.sum())
    if not codes.any():
        return _trailing_zeros_matter(spellings, notes)
    lengths = pc.unique(pc.binary_length(spellings.texts)).to_pylist()
    is_even = len(lengths) == 1 and lengths[0] >= _SHORTEST_CODE
    if not is_even and 2 * spellings.counts[codes].sum() <= spellings.counts.sum():
        text = (
            f"it was read as text, since {spellings.first(codes)} would not stay as typed as a "
            f"number. If it holds quantities, give {kind_flag(spellings.name, 'numeric')}."
        )
        notes.add_for_column(spellings.name, "codes", text)
    return True


def _trailing_zeros_matter(spellings: Spellings, notes: Notes) -> bool:
    """Return whether texts such as 250.0 and 250.00 are two codes, and note the decision.

    Measurements that were typed by hand differ in this way too. Codes show themselves by their
    column's name, by being few, or by having three digits before the point, as diagnoses do.
    """
    decimals = spellings.texts.filter(spellings.matching(r"\d+\.\d+"))
    shortest = pc.utf8_rtrim(decimals, "0")
    if pc.count_distinct(shortest).as_py() == len(decimals):
        return False
    keys = shortest.to_pandas()
    twins = decimals.to_pandas()[keys == keys[keys.duplicated()].iloc[0]].head(2)
    pair = " and ".join(map(quoted, twins))
    widths = pc.unique(pc.find_substring(decimals, ".")).to_pylist()
    are_codes = bool(_NAMED_AS_CODE.search(str(spellings.name))) or bool(
        spellings.matching(r"\w+(\.\d+)?").all()
        and (len(spellings) <= 2 * MEASUREMENT_LEVELS or widths == [3])
    )
    if are_codes:
        text = f"it was read as text, since {pair} would be one number. If it holds quantities, "
        flag = kind_flag(spellings.name, "numeric")
    else:
        text = f"{pair} were read as one number. If they are different codes, "
        flag = kind_flag(spellings.name, "categorical")
    notes.add_for_column(spellings.name, f"trailing zeros {are_codes}", f"{text}give {flag}.")
    return are_codes


def read_numbers(
    spellings: Spellings,
    options: ReadOptions,
    notes: Notes,
    file_mark: Callable[[], DecimalMark | None],
    required: bool,
) -> NDArray[Any] | None:
    """Return each text's number, or None for a column of labels.

    `file_mark` gives the decimal mark of the file's other columns. With `required`, a text that is
    no number is refused.
    """
    if not required and not any(map(looks_numeric, spellings.sample())):
        return None
    is_wide = matching(spellings.texts, ".*[\uff10-\uff19].*")
    texts = spellings.texts
    if is_wide.any():
        texts = pc.if_else(is_wide, pc.utf8_normalize(texts, "NFKC"), texts)
    point = matching(texts, _WITH_POINT)
    comma = matching(texts, _WITH_COMMA) & (point | (options.decimal != "."))
    if (odd := ~(point | comma)).any():
        _check_strays(spellings, odd, notes, required)
        return None
    by_comma = _has_decimal_comma(spellings, texts, point, comma, options, notes, file_mark)
    _check_grouping_and_units(spellings, by_comma, options, notes)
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


def _check_strays(spellings: Spellings, odd: Mask, notes: Notes, required: bool) -> None:
    """Refuse a few words among many numbers, and note a larger share of them."""
    as_gap = "Correct it, or give it to --missing if it means that there is no value."
    if required:
        raise spellings.refusal(odd, "is not a number", as_gap)
    if spellings.are_strays(odd):
        as_label = f"If the column holds labels, give {kind_flag(spellings.name, 'categorical')}."
        if spellings.codes[0] == odd.argmax():
            as_label += " If that row holds the column names, give --header-row."
        raise spellings.refusal(odd, "stands among numbers", f"{as_gap} {as_label}")
    if (~odd).sum() > max(MEASUREMENT_LEVELS, odd.sum()):
        text = (
            f"it was read as text, since it has {spellings.first(odd)} beside its numbers. If such "
            "cells mean that there is no value, give them to --missing."
        )
        notes.add_for_column(spellings.name, "words among numbers", text)


def _has_decimal_comma(
    spellings: Spellings,
    texts: pa.Array,
    point: Mask,
    comma: Mask,
    options: ReadOptions,
    notes: Notes,
    file_mark: Callable[[], DecimalMark | None],
) -> Mask:
    """Return which texts have a decimal comma. 1,234 and 1.234 follow their column or file."""
    only_comma = comma & ~point
    either = point & comma & matching(texts, ".*[.,].*")
    if not either.any():
        return only_comma
    if only_comma.any() != (point & ~comma).any():
        return comma if only_comma.any() else only_comma
    mark = options.decimal or (None if only_comma.any() else file_mark())
    if mark is None and (only_comma.any() or matching(texts, ".*,.*").any()):
        remedy = "Give --decimal . or --decimal , to say which is the decimal mark."
        raise spellings.refusal(either, "may have decimals or thousands", remedy)
    if mark is None and _is_all_thousands(spellings, either):
        text = f"{spellings.first(either)} was read with a decimal point. If that marks thousands, "
        notes.add_for_column(spellings.name, "point", f"{text}give --decimal ,")
    return comma if mark == "," else only_comma


def _is_all_thousands(spellings: Spellings, either: Mask) -> bool:
    """Return whether points may mark thousands, since no number without one reaches 1,000."""
    return (
        bool(either.all() or spellings.matching(r"-?\d{3}").any())
        and not spellings.matching(r"-?\d{4,}").any()
    )


def _check_grouping_and_units(
    spellings: Spellings, by_comma: Mask, options: ReadOptions, notes: Notes
) -> None:
    """Refuse mixed units, and note a decimal comma, a grouping or a unit that was dropped."""
    formatted = ~spellings.matching(_PLAIN) | (by_comma & spellings.matching(r".*\..*"))
    if not formatted.any():
        return
    as_labels = kind_flag(spellings.name, "categorical")
    units = [has for unit in "%$€£¥₹" if (has := spellings.matching(f".*[{unit}].*")).any()]
    percent = spellings.matching(".*%.*")
    if len(units) > 1 or (percent.any() and not (percent | spellings.matching("0")).all()):
        odd = min([*units, ~units[0]], key=lambda has: spellings.counts[has].sum())
        remedy = f"Write them in one unit, or give {as_labels}."
        raise spellings.refusal(odd, "is not in the unit of the other numbers", remedy)
    marked = by_comma & spellings.matching(".*[.,].*")
    if marked.any() and options.decimal is None:
        text = (
            f"{spellings.first(marked)} was read with a comma for decimals and a point for "
            f"thousands. If that is wrong, give --decimal . or {as_labels}."
        )
        notes.add_for_column(spellings.name, "decimal comma", text)
    elif units or ((formatted & ~marked).any() and options.decimal is None):
        text = (
            f"{spellings.first(units[0] if units else formatted)} was read as a number, "
            f"without its grouping or unit. If it is a label, give {as_labels}."
        )
        notes.add_for_column(spellings.name, "formatted", text)
