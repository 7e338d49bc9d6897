"""Find real personal values outside their own columns: in free text, or in an added column.

Texts are compared as words, whatever their case and punctuation.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from synthony_eval.synthesis.protection.people import POOLED
from synthony_eval.synthesis.scores.columns import Codes
from synthony_eval.synthesis.tables.read.release_files import level_name

Words = tuple[str, ...]

# Chinese and Japanese put no space between words, and Korean none before a suffix.
_UNSPACED = r"\u3040-\u9fff\uac00-\ud7a3"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_STAND_IN = f"(synthetic)?-[0-9]+|{POOLED}"
# A shorter value, such as the name May, counts only as a whole cell. So does one of more words.
_MIN_BYTES, _MAX_WORDS = 7, 8


class Mentions:
    """The values of a table's personal columns, to be looked for in any other column."""

    def __init__(self, real: pd.DataFrame, personal: Sequence[str]) -> None:
        self._real, self._personal = real, personal

    def in_column(self, column: pd.Series, known: pd.Series | None = None) -> dict[str, Codes]:
        """Return, by personal column, a real row whose value each cell holds, or -1.

        Cells that are among `known` are passed over, and so are the column's own real values.
        """
        codes, texts = pd.factorize(column.astype(str).where(column.notna()))
        is_new = ~np.asarray(texts.str.fullmatch(_STAND_IN), dtype=bool)
        if known is not None:
            is_new &= ~texts.isin(known.dropna().astype(str))
        found: defaultdict[str, Codes] = defaultdict(lambda: np.full(len(texts) + 1, -1))
        for place, text in zip(np.flatnonzero(is_new), texts[is_new], strict=True):
            words = _words(text)
            for name, (rows, lengths) in self._values.items():
                parts = (words[at : at + n] for n in lengths for at in range(len(words) - n + 1))
                held = (p for p in parts if p in rows and len("".join(p).encode()) >= _MIN_BYTES)
                if name != column.name and (value := next(held, words)) in rows:
                    found[name][place] = rows[value]
        return {name: owners[codes] for name, owners in found.items()}

    @cached_property
    def _values(self) -> dict[str, tuple[dict[Words, int], list[int]]]:
        """For each personal column, a row that has each value, and the values' numbers of words."""
        values = {}
        for name in self._personal:
            distinct = self._real[name].reset_index(drop=True).dropna().drop_duplicates()
            rows = dict(zip(map(_words, map(level_name, distinct)), distinct.index, strict=True))
            rows.pop((), None)
            lengths = {len(words) for words in rows if len(words) <= _MAX_WORDS}
            values[name] = rows, sorted(lengths, reverse=True)
        return values


def _words(text: str) -> Words:
    return tuple(_WORD.findall(text.removesuffix(".0").casefold()))
