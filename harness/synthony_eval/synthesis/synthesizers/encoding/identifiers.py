"""Makes up stand-ins for identifiers: unique, shaped like the real ones, and never one of them.

Numbers count on from the real ones. Text keeps its length and punctuation, the kind of character
in each place, and the characters that many identifiers share, such as a prefix.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_integer_dtype, is_numeric_dtype, is_string_dtype
from pydantic import Field, InstanceOf

from synthony_eval.errors import InputError
from synthony_eval.files.documents import Document

_NOT_PUNCTUATION = re.compile(r"[0-9A-Za-z]|[^\x00-\x7f]")
# A place may take every character of each range in which it has one. So hexadecimal stays
# hexadecimal, and a number gains no leading zero.
_RANGES = ("0", digits[1:], "abcdef", ascii_lowercase[6:], "ABCDEF", ascii_uppercase[6:])
_WILDCARDS = {"#": digits, "?": ascii_uppercase}
_MIN_SHARING = 10
"""How many identifiers must share a shape, or a character within it, for it to be no one's own."""
_MIN_FOR_AFFIX = 3
"""The fewest identifiers of which a prefix or suffix is kept, if they all have it."""
_SAMPLED = 10_000
_READ_AS_MISSING = frozenset({"NA", "N/A", "n/a", "nan", "NaN", "null", "NULL", "None"})


class IdentifierDomain(Document):
    """The domain of values that name a row, and for which stand-ins are made up."""

    taken: tuple[int, int] = (0, 0)
    """The range that numeric stand-ins avoid."""
    # A cell's version hashes the repr of a domain, and no score looks at identifiers.
    pattern: str | None = Field(None, pattern="[#?]", repr=False)
    """The shape of text stand-ins, with `#` for a digit and `?` for a capital letter."""


@dataclass(frozen=True)
class _Shape:
    """The characters that may stand in each place of a text identifier."""

    alphabets: tuple[str, ...]
    count: int = 1
    """How many real identifiers have this shape."""

    def draw(self, count: int, avoid: Collection[str], rng: np.random.Generator) -> list[str]:
        """Return `count` different texts that are not in `avoid`, or as many as there are."""
        # The last places spell a number drawn without replacement. Any before them are free.
        first, room = len(self.alphabets), 1
        while first and room * len(self.alphabets[first - 1]) < 2**62:
            first -= 1
            room *= len(self.alphabets[first])
        for tried in (count, count + len(avoid)):
            numbers = rng.choice(room, min(room, tried), replace=False)
            texts = [text for text in self._spell(numbers, first, rng) if text not in avoid]
            if len(texts) >= count:
                break
        return texts[:count]

    def widened(self) -> Self:
        """Return a roomier shape: with its last limited digit set free, or else one place more."""
        alphabets = list(self.alphabets)
        for place in reversed(range(len(alphabets))):
            leads = "0" not in alphabets[place] and not (place and alphabets[place - 1].isdigit())
            free = digits[1:] if leads else digits
            if alphabets[place].isdigit() and alphabets[place] != free:
                alphabets[place] = free
                return replace(self, alphabets=tuple(alphabets))
        if varying := [place for place, alphabet in enumerate(alphabets) if len(alphabet) > 1]:
            alphabets.insert(varying[-1], alphabets[varying[-1]])
        else:
            alphabets.append(digits)
        return replace(self, alphabets=tuple(alphabets))

    def _spell(self, numbers: np.ndarray, first: int, rng: np.random.Generator) -> list[str]:
        points = np.empty((len(numbers), len(self.alphabets)), dtype=np.uint32)
        for place, alphabet in reversed(list(enumerate(self.alphabets))):
            if place >= first:
                numbers, chosen = np.divmod(numbers, len(alphabet))
            else:
                chosen = rng.integers(len(alphabet), size=len(points))
            points[:, place] = np.array(list(map(ord, alphabet)))[chosen]
        texts: list[str] = points.view(f"U{len(self.alphabets)}").ravel().tolist()
        return texts


class _ObservedIdentifiers(IdentifierDomain):
    """A domain that was read from the rows, and so knows which values are real."""

    real: frozenset[Any] = Field(repr=False)
    shapes: tuple[InstanceOf[_Shape], ...] = Field((), repr=False)


def read_identifiers(column: pd.Series) -> IdentifierDomain:
    """Return the domain of a column of identifiers."""
    present = column.dropna()
    if isinstance(column.dtype, pd.CategoricalDtype):
        present = present.astype(column.dtype.categories.dtype)
    if not is_numeric_dtype(present):
        texts = frozenset(map(str, present.tolist())) - {""}
        return _ObservedIdentifiers(real=texts | _READ_AS_MISSING, shapes=_shapes(sorted(texts)))
    numbers = frozenset(int(number) for number in present.tolist() if math.isfinite(number))
    taken = min(numbers, default=0), max(numbers, default=0)
    return _ObservedIdentifiers(real=numbers, taken=taken)


def new_identifiers(
    name: str, dtype: Any, domain: IdentifierDomain, rows: int, rng: np.random.Generator
) -> pd.Series:
    """Return `rows` stand-ins for the identifiers of the column `name`, in its dtype.

    Raises:
        InputError: A numeric dtype is too narrow to hold that many new values.
    """
    if isinstance(dtype, pd.CategoricalDtype):
        # The real categories are the real identifiers, so they cannot be kept.
        return new_identifiers(name, dtype.categories.dtype, domain, rows, rng).astype("category")
    if is_numeric_dtype(dtype):
        return pd.Series(_new_numbers(name, dtype, domain, rows, rng), dtype=dtype)
    # Six bytes are taken from `rng` whatever the shape, so that it never changes other columns.
    texts = _new_texts(domain, rows, rng.bytes(6))
    return pd.Series(texts, dtype=dtype if is_string_dtype(dtype) else object)


def _new_numbers(
    name: str, dtype: Any, domain: IdentifierDomain, rows: int, rng: np.random.Generator
) -> list[int]:
    lowest, highest = _whole_range(dtype)
    low, high = domain.taken
    if isinstance(domain, _ObservedIdentifiers) and len(str(low)) == len(str(high)) and low > 0:
        # Where counting on would add a digit, unused numbers of the same length are taken.
        start, stop = 10 ** (len(str(high)) - 1), min(10 ** len(str(high)), highest + 1)
        if high + rows >= stop and rows + len(domain.real) <= stop - start:
            room = min(stop - start, 2**62)
            offsets = rng.spawn(1)[0].choice(room, rows + len(domain.real), replace=False)
            numbers = (start + offset for offset in offsets.tolist())
            return [number for number in numbers if number not in domain.real][:rows]
    first = high + 1
    if first + rows - 1 > highest:
        first = min(low, highest + 1) - rows
    if first < lowest:
        raise InputError(
            f"Column {name!r} holds identifiers, and its dtype {dtype} has no room for {rows} "
            "new ones. Cast it to int64 or to text, or drop it."
        )
    return list(range(first, first + rows))


def _new_texts(domain: IdentifierDomain, rows: int, seed: bytes) -> list[str]:
    avoid: set[str] = set()
    shapes: tuple[_Shape, ...] = ()
    if isinstance(domain, _ObservedIdentifiers):
        avoid, shapes = set(domain.real), domain.shapes
    elif domain.pattern:
        shapes = (_Shape(tuple(_WILDCARDS.get(sign, sign) for sign in domain.pattern)),)
    if not shapes:
        return [f"{seed.hex()}-{row}" for row in range(rows)]
    rng = np.random.default_rng(int.from_bytes(seed))
    counts = np.array([shape.count for shape in shapes])
    texts: list[str] = []
    for shape, count in zip(shapes, rng.multinomial(rows, counts / counts.sum()), strict=True):
        texts += (drawn := shape.draw(count, avoid, rng))
        avoid.update(drawn)
    # The commonest shape makes up for any that are used up, and grows if it is used up too.
    shape = shapes[0]
    while len(texts) < rows:
        texts += (drawn := shape.draw(rows - len(texts), avoid, rng))
        avoid.update(drawn)
        shape = shape.widened()
    return [texts[place] for place in rng.permutation(rows)]


def _shapes(texts: Sequence[str]) -> tuple[_Shape, ...]:
    """Return the shapes that many of the sorted texts share, commonest first, or else just one."""
    texts = texts[:: max(len(texts) // _SAMPLED, 1)]
    groups = defaultdict(list)
    for text in texts:
        groups[_NOT_PUNCTUATION.sub("x", text)].append(text)
    ranked = sorted(groups.values(), key=lambda group: (-len(group), len(group[0])))
    prefix = suffix = 0
    if len(texts) >= _MIN_FOR_AFFIX:
        prefix, suffix = _shared_length(texts), _shared_length([text[::-1] for text in texts])
    shapes = []
    for group in [group for group in ranked if len(group) >= _MIN_SHARING] or ranked[:1]:
        common = len(group) >= _MIN_SHARING
        alphabets = (
            _alphabet(set(seen), common or not prefix <= place < len(group[0]) - suffix)
            for place, seen in enumerate(zip(*group, strict=True))
        )
        shapes.append(_Shape(tuple(alphabets), len(group)))
    return tuple(shapes)


def _shared_length(texts: Sequence[str]) -> int:
    """Return the length of the prefix that all the texts have."""
    ends = zip(min(texts), max(texts), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], ends)))


def _alphabet(seen: set[str], shared: bool) -> str:
    """Return the characters for one place. Unless `shared`, those `seen` belong to a few people."""
    first = min(seen)
    if len(seen) == 1 and (shared or not _NOT_PUNCTUATION.match(first)):
        return first
    kinds = {
        digits if sign.isdigit() else ascii_uppercase if sign.isupper() else ascii_lowercase
        for sign in seen
        if not shared or not sign.isascii()
    }
    allowed = seen.union(*kinds)
    return "".join(characters for characters in _RANGES if allowed & set(characters))


def _whole_range(dtype: Any) -> tuple[int, int]:
    """Return the bounds within which the dtype tells all whole numbers apart."""
    plain = getattr(dtype, "numpy_dtype", dtype)
    if is_integer_dtype(dtype):
        return int(np.iinfo(plain).min), int(np.iinfo(plain).max)
    limit = 2 ** int(np.finfo(plain).nmant)
    return -limit, limit
