"""Read numbers as people and spreadsheets write them: 1,234.50, 3,14, 12%, $5 or (7)."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from synthony_eval.synthesis.tables.kinds import LONG_NUMBER
from synthony_eval.synthesis.tables.number_style import NumberStyle
from synthony_eval.synthesis.tables.read.cells import (
    MEASUREMENT_LEVELS,
    Cells,
    Mask,
    TextColumn,
    cells_at,
    matching,
    missing_texts,
    quoted,
)
from synthony_eval.synthesis.tables.read.options import DecimalMark, ReadOptions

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


def cell_text(value: object) -> str:
    """Return a typed cell as text. A number cannot then be read in two ways, as 1.234 can."""
    if not isinstance(value, float):
        return str(value)
    text = str(int(value) if value.is_integer() and abs(value) < _EXACT else float(value))
    return f"{text}0" if _EITHER.fullmatch(text) else text


def _evident_marks(cells: list[str]) -> set[DecimalMark]:
    """Return the decimal marks of the cells that can be read in one way, if all are numbers."""
    fits = {(bool(_POINT.fullmatch(cell)), bool(_COMMA.fullmatch(cell))) for cell in cells}
    if (False, False) in fits:
        return set()
    return {"." if point else "," for point, comma in fits if point != comma}


def read_plain_numbers(cells: Cells, options: ReadOptions) -> NDArray[Any] | None:
    """Return a column of plain numbers at Arrow's speed, or None if it needs a closer look."""
    gaps = missing_texts(options)
    sample = cells_at(cells, np.arange(0, len(cells), len(cells) // _SAMPLE + 1))
    present = [text for cell in sample if (text := cell.strip()) not in gaps]
    is_whole = all(map(_WHOLE.fullmatch, present))
    if not present or not (is_whole or _evident_marks(present) == {"."}):
        return None
    dtype = pa.int64() if is_whole else pa.float64()
    numbers = _cast(cells, dtype) if present == sample and not options.missing else None
    if numbers is None:
        if any(cell != cell.strip() for cell in sample):
            cells = pc.utf8_trim_whitespace(cells)
        numbers = _cast(pc.if_else(pc.is_in(cells, pa.array(gaps)), None, cells), dtype)
    # A text that sorts from "00" to "1" has a leading zero: a code such as 007, or hexadecimal.
    padded = pc.and_(pc.less(cells, "1"), pc.greater_equal(cells, "00"))
    if numbers is None or pc.any(padded).as_py():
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


def holds_codes(column: TextColumn) -> bool:
    """Return whether the texts are codes, which reading them as numbers would change or merge."""
    if not any(map(looks_numeric, column.sample)):
        return False
    # Beside negative numbers, a plus is a sign rather than the start of a telephone number.
    codes = column.matching(r"0\d+" if column.matching(r"-[\d.,]+").any() else r"0\d+|\+\d{7,}")
    if column.matching(r"-?\d+").all():
        # Gaps turn whole numbers into floats, which hold fewer digits.
        codes |= column.matching(r"-?(9\d{15}|\d{17,})" if column.codes.min() < 0 else r"-?\d{19,}")
        long = column.matching(r"-?\d{16,}")
        codes |= long & (column.share(long) > 0.5)
    if not codes.any():
        return _trailing_zeros_matter(column)
    length, *others = pc.unique(pc.binary_length(column.texts)).to_pylist()
    if (others or length < _SHORTEST_CODE) and column.share(codes) <= 0.5:
        text = f"it was read as text, since {column.first(codes)} would not stay as typed as a "
        column.note(
            "codes", f"{text}number. If it holds quantities, give {column.flag('numeric')}."
        )
    return True


def _trailing_zeros_matter(column: TextColumn) -> bool:
    """Return whether texts such as 250.0 and 250.00 are two codes, and note the decision.

    Measurements that were typed by hand differ in this way too. Codes show themselves by their
    column's name, by being few, or by having three digits before the point, as diagnoses do.
    """
    decimals = column.series[column.matching(r"\d+\.\d+")]
    keys = decimals.str.rstrip("0")
    if (repeats := keys[keys.duplicated()]).empty:
        return False
    pair = " and ".join(map(quoted, decimals[keys == repeats.iloc[0]].head(2)))
    is_regular = len(column) <= 2 * MEASUREMENT_LEVELS or (decimals.str.find(".") == 3).all()
    are_codes = is_regular and column.matching(r"\w+(\.\d+)?").all()
    if are_codes or _NAMED_AS_CODE.search(str(column.name)):
        text = f"it was read as text, since {pair} would be one number. If it holds quantities,"
        column.note("zeros kept", f"{text} give {column.flag('numeric')}.")
        return True
    text = f"{pair} were read as one number. If they are different codes,"
    column.note("zeros dropped", f"{text} give {column.flag('categorical')}.")
    return False


def read_numbers(column: TextColumn, *, required: bool) -> NDArray[Any] | None:
    """Return each text's number, or None for labels, which are refused if `required`."""
    options, texts = column.reading.options, column.texts
    if example := options.number_example(column.name):
        style = NumberStyle.stated(example, options.decimal)
        return read_numbers(without_style(column, style), required=True)
    if not required and not any(map(looks_numeric, column.sample)):
        return None
    if (is_wide := matching(texts, ".*[\uff10-\uff19].*")).any():
        texts = pc.if_else(is_wide, pc.utf8_normalize(texts, "NFKC"), texts)
    point = matching(texts, _WITH_POINT)
    comma = matching(texts, _WITH_COMMA) & (point | (options.decimal != "."))
    if (odd := ~(point | comma)).any():
        _check_strays(column, odd, required)
        return None
    by_comma = _has_decimal_comma(column, texts, point, comma)
    _check_grouping_and_units(column, by_comma)
    digits = pc.replace_substring_regex(texts, rf"^[^\d.,iI]+|[^\d.,fFyY]+$|{_SPACED}", "")
    with_point = pc.replace_substring(pc.replace_substring(digits, ".", ""), ",", ".")
    digits = pc.if_else(by_comma, with_point, pc.replace_substring(digits, ",", ""))
    is_whole = matching(digits, r"\d{1,18}").all()
    values = pc.cast(digits, pa.int64() if is_whole else pa.float64()).to_numpy()
    is_negative = matching(texts, rf"[^\d.,]*(?:{_MINUS}|\().*|.*-")
    return np.asarray(np.where(is_negative, -values, values))


def without_style(column: TextColumn, style: NumberStyle) -> TextColumn:
    """Return the column without a known unit, to be read with a known mark and so with no note."""
    texts = column.texts
    for affix in filter(None, (affix.strip("+ ") for affix in style.positive)):
        texts = pc.replace_substring(texts, affix, "", max_replacements=1)
    reading = replace(column.reading, options=ReadOptions(decimal=style.mark))
    return replace(column, texts=pc.utf8_trim_whitespace(texts), reading=reading)


def _check_strays(column: TextColumn, odd: Mask, required: bool) -> None:
    """Refuse a few words among many numbers, and note a larger share of them."""
    remedy = "Correct it, or give it to --missing if it means that there is no value."
    if required:
        raise column.refusal(odd, "is not a number", remedy)
    if column.are_strays(odd):
        remedy += f" If the column holds labels, give {column.flag('categorical')}."
        if column.codes[0] == odd.argmax():
            remedy += " If that row holds the column names, give --header-row."
        raise column.refusal(odd, "stands among numbers", remedy)
    if (~odd).sum() > max(MEASUREMENT_LEVELS, odd.sum()):
        column.note(
            "words among numbers",
            f"it was read as text, since it has {column.first(odd)} beside its numbers. If such "
            "cells mean that there is no value, give them to --missing.",
        )


def _has_decimal_comma(column: TextColumn, texts: pa.Array, point: Mask, comma: Mask) -> Mask:
    """Return which texts have a decimal comma. 1,234 and 1.234 follow their column or file."""
    only_comma, reading = comma & ~point, column.reading
    either = point & comma & matching(texts, ".*[.,].*")
    if not either.any():
        return only_comma
    if only_comma.any() != (point & ~comma).any():
        return comma if only_comma.any() else only_comma
    mark = reading.options.decimal or (None if only_comma.any() else reading.agreed(_evident_marks))
    if mark is None and (only_comma.any() or matching(texts, ".*,.*").any()):
        remedy = "Give --decimal . or --decimal , to say which is the decimal mark."
        raise column.refusal(either, "may have decimals or thousands", remedy)
    # Points may mark thousands if no number without one reaches 1,000.
    may_group = mark is None and (either.all() or column.matching(r"-?\d{3}").any())
    if may_group and not column.matching(r"-?\d{4,}").any():
        text = f"{column.first(either)} was read with a decimal point."
        column.note("point", f"{text} If that marks thousands, give --decimal ,")
    return comma if mark == "," else only_comma


def _check_grouping_and_units(column: TextColumn, by_comma: Mask) -> None:
    """Refuse mixed units, and note a decimal comma, a grouping or a unit that was dropped."""
    formatted = ~column.matching(_PLAIN) | (by_comma & column.matching(r".*\..*"))
    if not formatted.any():
        return
    as_labels, is_guessed = column.flag("categorical"), column.reading.options.decimal is None
    units = [has for unit in "%$€£¥₹" if (has := column.matching(f".*[{unit}].*")).any()]
    percent = column.matching(".*%.*")
    if len(units) > 1 or (percent.any() and not (percent | column.matching("0")).all()):
        odd = min([*units, ~units[0]], key=column.share)
        remedy = f"Write them in one unit, or give {as_labels}."
        raise column.refusal(odd, "is not in the unit of the other numbers", remedy)
    if is_guessed and (marked := by_comma & column.matching(".*[.,].*")).any():
        text = (
            f"{column.first(marked)} was read with a comma for decimals and a point for thousands."
        )
        column.note("decimal comma", f"{text} If that is wrong, give --decimal . or {as_labels}.")
    elif units or is_guessed:
        example = column.first(units[0] if units else formatted)
        text = f"{example} was read as a number, without its grouping or unit."
        column.note("formatted", f"{text} If it is a label, give {as_labels}.")
