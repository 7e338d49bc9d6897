"""One entry of a list in a reply: the candidate that it names, and its place or score.

An entry is either words, as in `2. CART (0.9)`, or fields, as in `{"name": "CART", "rank": 2}`.
"""

import json
import re
from dataclasses import dataclass
from itertools import pairwise

from synthony_eval.parsing.names import NameMatcher, squash

STRING = (
    r'(?<!\\)"(?:[^"\\]|\\.)*+"'
    r"|(?<![\w\\])'(?:[^'\\\n]|\\.)*+'"
    r"|\u201c[^\u201c\u201d\n]*+\u201d"
)
"""A regular expression for text in straight, single or curly quotes."""

_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()  # noqa: SIM905
_ORDINAL = "|".join(_ORDINALS)
NUMBERING = re.compile(
    r"[*_(]*+(?:(?:rank|no\.?) ?)?"
    rf"(?P<place>#?\d{{1,4}}+(?:st|nd|rd|th)?|(?:{_ORDINAL})(?=[*:,]| place))(?: place)?"
    r"[*_]*+(?:[.):,\u3001\uff0e](?!\d)| [-\u2013\u2014]|\s)[*_]*+\s*+",
    re.IGNORECASE,
)
"""The place that opens an entry, as in `2.`, `**2nd:**` or `Rank 2 -`."""

_PLACE = re.compile(rf"(?:rank|#)?[ _]?(\d{{1,4}})(?:st|nd|rd|th)?|({_ORDINAL})", re.IGNORECASE)
_PLACE_AFTER = re.compile(
    r"(?:(?:rank|priority|position|place):? |#|(?=\d+(?:st|nd|rd|th))|[:(-] ?(?=[a-z]))"
    rf"(?P<place>\d{{1,4}}[a-z]{{0,2}}|{_ORDINAL})(?: place)?[)*.]*+$",
    re.IGNORECASE,
)
_SCORE = re.compile(
    r"(?:^|[:=(\u2013\u2014]|\s-\s|score\b)[\s*]*+(-?\d*\.?\d+)(?:%|/\d+| points)?[\s)*.]*+$",
    re.IGNORECASE,
)
_FIELD = re.compile(rf"{STRING}|[^\s{{}}\[\]|,:=\"][^{{}}\[\]|,:=\n\"]*+")
_NAME_KEY = re.compile("name|synthesizer|method|model|candidate")
_PLACE_KEY = re.compile(r"\w*rank|ranking|position|place|priority|order|no|")
_SCORE_KEY = re.compile("score|rating|points|quality|suitab|^value$")
_LONGEST_ENTRY = 2000


@dataclass(frozen=True)
class ListItem:
    """What one entry says."""

    name: str
    """A candidate, or the text that stood where one should."""
    place: int | None = None
    score: float | None = None
    """A figure that is not said to be a place."""
    is_bare: bool = False
    """It has no words but the name."""


def read_words(text: str, names: NameMatcher) -> ListItem:
    """Read an entry that begins with a name, or with a place and then a name."""
    if name := names.whole(text):
        return ListItem(name, is_bare=True)
    numbering = NUMBERING.match(text)
    body = text[numbering.end() :] if numbering else text
    stated = numbering or _PLACE_AFTER.search(body[-30:])
    return ListItem(
        name=names.item(body, sentence=True) or body.strip(" *`"),
        place=_place_in(stated["place"]) if stated else None,
        score=_score_in(body) if numbering or not stated else None,
        is_bare=bool(names.whole(body)),
    )


def read_fields(text: str, names: NameMatcher, *, is_ranking: bool = False) -> ListItem:
    """Read an entry of keys and values. In a list called a ranking, `"CART": 2` gives a place."""
    fields = [unquote(field) for field in _FIELD.findall(text[:_LONGEST_ENTRY])] or [""]
    pairs = [(squash(key), value) for key, value in pairwise(fields)]
    named = [names.item(value) or value for key, value in pairs if _NAME_KEY.fullmatch(key)]
    whole = list(filter(None, map(names.whole, fields)))
    # Two names in one entry are a tie, which no candidate is called.
    name = next(iter(named), " = ".join(whole) or next(filter(None, map(names.item, fields)), text))

    stated = [value for key, value in pairs if _PLACE_KEY.fullmatch(key)]
    if len(fields) == 2:
        stated += fields if is_ranking else fields[:1]
    place = next((place for place in map(_place_in, stated) if place is not None), None)
    figures = [_score_in(value) for key, value in pairs if place is None or _SCORE_KEY.search(key)]
    score = next((figure for figure in reversed(figures) if figure is not None), None)
    return ListItem(name, place, score)


def unquote(text: str) -> str:
    """Return a field without its quotes and escapes, if it has any."""
    text = text.strip()
    if not re.fullmatch(STRING, text, re.DOTALL):
        return text
    try:
        return str(json.loads(text, strict=False))
    except ValueError:
        return text[1:-1]


def _place_in(text: str) -> int | None:
    if not (match := _PLACE.fullmatch(text.strip(" *.`"))):
        return None
    return int(match[1]) if match[1] else _ORDINALS.index(match[2].casefold()) + 1


def _score_in(text: str) -> float | None:
    """Return the number that a text ends on, as in `0.9`, `CART: 9/10` or `CART (score 0.9)`."""
    match = _SCORE.search(text[-40:])
    return float(match[1]) if match else None
