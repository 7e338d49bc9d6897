"""A list of names in a reply, with its heading and the places or scores beside its items."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

ListForm = Literal["keyed", "array", "numbered", "plain", "aside", "mention"]
"""`keyed` is the value of a key such as "ranking"; `plain` is names and nothing else; an `aside`
is names in a sentence, or described one by one without numbers, which need not be an order; a
`mention` is names that a sentence goes on to say something about."""

Line = re.Match[str]
"""A line that is not blank, and where it lies in the reply."""

BLANK = "\0"
"""Stands in for each character of JSON that has been read."""

_PLACE = re.compile(r"(?:rank|#)?[ _]?(\d{1,4}(?:\.\d+)?)(?:st|nd|rd|th)?", re.IGNORECASE)
_FIGURE = re.compile(
    r"(?:^|[:=(\u2013\u2014]|\s-\s|score\b)[\s*]*+(-?\d*\.?\d+)(?:%|/\d+| points)?[\s)*.]*+$",
    re.IGNORECASE,
)
_SCORE_TITLE = re.compile(r"score|rating|points|quality|suitab|^value$", re.IGNORECASE)


@dataclass(frozen=True)
class Listing:
    """A list in a reply. Its places give its order; its scores only have to agree with it."""

    start: int
    end: int
    form: ListForm
    items: Sequence[str]
    """Each a candidate, or the text that stood where one should."""
    places: Sequence[float] | None = None
    """The numbers that the model gave the items, if it gave any."""
    heading: str = ""
    """The words that introduce it."""
    described: bool = False
    """Its items come with words about them."""
    scores: Sequence[float] | None = None
    """Figures beside the items that are not said to be places."""

    @property
    def order(self) -> list[int]:
        """The indices of its items, sorted by their places or else as they were written."""
        rows = range(len(self.items))
        return sorted(rows, key=(self.places or rows).__getitem__)


def heading_before(text: str, start: int, since: int = 0) -> str:
    """Return the last sentence before `start`, past any opening fence or bracket."""
    before = text[max(since, start - 240) : start].rpartition(BLANK)[2].rstrip(" \t\r\n{[*")
    lines = [line for line in before.splitlines() if line.strip(" `-") and "```" not in line]
    return lines[-1].rstrip(". ").rpartition(". ")[2].strip() if lines else ""


def place_in(text: str) -> float | None:
    """Return the place that a text such as `3`, `#3` or `3rd` stands for."""
    match = _PLACE.fullmatch(text.strip(" *.`"))
    return float(match[1]) if match else None


def score_in(text: str) -> float | None:
    """Return the number that a text ends on, as in `0.9`, `CART: 9/10` or `CART (score 0.9)`."""
    match = _FIGURE.search(text[-40:])
    return float(match[1]) if match else None


def is_score_title(title: str) -> bool:
    """Return whether a key or a column's title says that its values are scores."""
    return bool(_SCORE_TITLE.search(title))


def all_or_none(numbers: Iterable[float | None]) -> list[float] | None:
    """Return the numbers if every item has one, since only then do they describe the list."""
    given = list(numbers)
    present = [number for number in given if number is not None]
    return present if present and len(present) == len(given) else None
