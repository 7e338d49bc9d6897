"""How a column writes its numbers, such as 558.70, $1,200 or 12,5 %, learned from examples."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import mode
from typing import Self

import numpy as np

_PARTS = re.compile(
    r"(?P<before>.*?)"
    r"(?P<digits>[.,]?\d(?:[\d.,'\u2019 \xa0\u202f\u2009]*\d)?\.?)"
    r"(?P<exponent>[eE][+-]?\d+)?"
    r"(?P<after>.*)"
)
_SIGNS = re.compile(r"[-+()\u2212\u2013]")
_GROUPED_DIGITS = re.compile(r"\d{1,3}(?:(\D)\d{3})+|\d{4,}")

Affixes = tuple[str, str]


@dataclass(frozen=True)
class NumberStyle:
    """The text around a number's digits, and how the digits are set."""

    positive: Affixes
    negative: Affixes
    mark: str
    grouping: str
    whole_digits: int
    """The fewest digits before the mark: 0 for .5, and 3 for 007."""
    decimals: int
    """The fewest digits after the mark. More are written where a value has more."""
    exponent: str
    """The letter before an exponent, or nothing if the column never has one."""
    always_exponent: bool
    rounds: bool = False
    """Whether values are rounded to `decimals`, as only a style that the user states does."""

    @classmethod
    def of(cls, texts: Sequence[str], values: Sequence[float], usual_mark: str = ".") -> Self:
        """Return the style that turns the most of these values back into their texts."""
        pairs = zip(map(_PARTS.fullmatch, texts), values, strict=True)
        examples = [(parts, value) for parts, value in pairs if parts]
        styles = [
            style for mark in (usual_mark, ".", ",") for style in cls._candidates(examples, mark)
        ]
        return max(
            dict.fromkeys(styles),
            key=lambda style: sum(style.write(value) == parts[0] for parts, value in examples),
        )

    @classmethod
    def stated(cls, example: str, usual_mark: str | None = None) -> Self:
        """Return the style of one example, such as `$1,234.50`, or of a pattern such as `#,##0.00`.

        Raises:
            ValueError: If the example has no digits, or could be read in two ways.
        """
        parts = _PARTS.fullmatch(example.replace("#", "1"))
        if parts is None:
            raise ValueError(
                f"{example!r} is neither a date format, such as %d.%m.%Y, nor an example of a "
                "number, such as $1,234.50"
            )
        digits = parts["digits"]
        last = (re.findall("[.,]", digits) or [""])[-1]
        # The last point or comma is the decimal mark, unless it groups thousands.
        is_group = digits.count(last) > 1 or f"{last}#" in example
        if "#" not in example and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
            if last == "," and not usual_mark:
                raise ValueError(
                    f"{example!r} may have decimals or thousands. Write 0,000 or 1,000,000 instead"
                )
            is_group = last != (usual_mark or ".")
        is_comma = (last == ",") != is_group if last else usual_mark == ","
        value = -1 if re.search(r"[-(]", parts["before"]) else 1
        style = cls._candidates([(parts, value)], "," if is_comma else ".")[0]
        return replace(style, rounds=True)

    def write(self, value: float) -> str:
        """Return the number as text."""
        digits, _, power = self._digits(abs(value)).partition("e")
        whole, _, fraction = digits.partition(".")
        decimals = 0 if power and not self.always_exponent else self.decimals
        fraction = fraction.rstrip("0").ljust(decimals, "0")
        is_negative = value < 0 and bool(digits.strip("0."))
        if self.grouping:
            whole = f"{int(whole):,}".replace(",", self.grouping)
        whole = whole.lstrip("0").rjust(max(self.whole_digits, not fraction), "0")
        before, after = self.negative if is_negative else self.positive
        fraction, power = fraction and self.mark + fraction, power and self.exponent + power
        return f"{before}{whole}{fraction}{power}{after}"

    def _digits(self, magnitude: float) -> str:
        """Return the magnitude as Python would write it, with an exponent only if one is due."""
        precision = self.decimals if self.rounds else None
        if self.always_exponent:
            return np.format_float_scientific(magnitude, precision)
        if isinstance(magnitude, int):
            return str(magnitude)
        text = repr(magnitude)
        if self.rounds or ("e" in text and not self.exponent):
            return np.format_float_positional(magnitude, precision)
        return text

    @classmethod
    def _candidates(cls, examples: Sequence[tuple[re.Match[str], float]], mark: str) -> list[Self]:
        """Return the styles that the examples suggest if `mark` is their decimal mark."""
        affixes = [((parts["before"], parts["after"]), value) for parts, value in examples]
        usual = mode([pair for pair, _ in affixes] or [("", "")])
        unsigned = (_SIGNS.sub("", usual[0]), _SIGNS.sub("", usual[1]))
        positive = mode([pair for pair, value in affixes if value > 0] or [unsigned])
        signed = ("-" + positive[0].replace("+", ""), positive[1])
        split = [parts["digits"].partition(mark) for parts, _ in examples]
        wholes = [whole for whole, _, _ in split]
        groups = filter(None, map(_GROUPED_DIGITS.fullmatch, wholes))
        padded = [len(whole) for whole in wholes if whole[:1] in ("", "0")]
        letters = [parts["exponent"][0] for parts, _ in examples if parts["exponent"]]
        lengths = [len(fraction) for _, _, fraction in split] or [0]
        style = cls(
            positive=positive,
            negative=mode([pair for pair, value in affixes if value < 0] or [signed]),
            mark=mark,
            grouping=mode([group[1] or "" for group in groups] or [""]),
            whole_digits=mode(padded or [1]),
            decimals=min(lengths),
            exponent=mode(letters or [""]),
            always_exponent=2 * len(letters) > len(examples),
        )
        # Where lengths vary, a column is not padded unless its zeros show it, so try that first.
        unpadded = min(style.decimals, 1) if len(set(lengths)) > 1 else style.decimals
        decimals = (unpadded, style.decimals, mode(lengths))
        styles = [replace(style, decimals=places) for places in decimals]
        # Programs that write the shortest digits use an exponent only for extreme values.
        return [*styles, replace(styles[0], always_exponent=False)]
