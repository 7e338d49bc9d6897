"""One entry of a list in a reply: the candidate that it names, and its place or score.

An entry is either words, as in `2. CART (0.9)`, or fields, as in `{"name": "CART", "rank": 2}`.
A name's spelling may vary, but a near miss is never guessed at.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise

_WORD = re.compile(r"[^\W_]+")
_DECORATION = " \t\r\n*_`\"'\u201c\u201d\u2018\u2019.,;:\\$"
_LEADING_NUMBER = re.compile(r"#?\d{1,4}[.):]\s*")
_ABBREVIATION = re.compile(r"[^(:,]{3,60}\(([^()]{1,60})\)")
# What may follow a name without making it another name, as "-GAN" or "2.0" would.
_REMARK = re.compile(
    r"[*_`\"'\]]*+(?:\s*+(?:$|[(:,;\u2013\u2014\uff08\uff1a]|\.(?!\w))|\s++(?:[-=#]|//))"
)
_SENTENCE = re.compile(r"[*_`\"'\]]*+\s")
_LONGEST_ITEM = 300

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


def squash(text: str) -> str:
    """Return the letters and digits of a text, in lower case."""
    return "".join(_WORD.findall(text)).casefold()


class NameMatcher:
    """Finds the candidate that a text names."""

    def __init__(self, candidates: Iterable[str]) -> None:
        self._exact = frozenset(candidates)
        self._folded = _unambiguous(self._exact, str.casefold)
        self._squashed = _unambiguous(self._exact, squash)
        self._longest = 2 * max(map(len, self._exact), default=0) + 8
        spellings = map(_spellings, sorted(self._exact, key=len, reverse=True))
        self.pattern = rf"(?<![A-Za-z0-9])(?i:{'|'.join(spellings)})s?(?!-?[A-Za-z0-9])"
        """A regular expression for a candidate's name within other text."""

    def whole(self, text: str) -> str | None:
        """Return the candidate that `text` is, in any case, spacing or Markdown."""
        if text in self._exact:
            return text
        bare = text.strip(_DECORATION)
        if len(bare) > self._longest:
            return None
        if bare in self._exact:
            return bare
        key = squash(bare)
        return (
            self._folded.get(bare.casefold())
            or self._squashed.get(key)
            # "Bayesian Networks", but not "AIMS".
            or (self._squashed.get(key.removesuffix("s")) if bare.endswith("s") else None)
        )

    def item(self, text: str, *, sentence: bool = False) -> str | None:
        """Return the candidate that a list item is about. With `sentence`, words may follow it."""
        if name := self.whole(text):
            return name
        text = text[:_LONGEST_ITEM].lstrip(_DECORATION)
        if numbering := _LEADING_NUMBER.match(text):
            text = text[numbering.end() :]
        for word in reversed(list(_WORD.finditer(text, 0, self._longest))):
            end = word.end()
            ends_here = _REMARK.match(text, end) or (sentence and _SENTENCE.match(text, end))
            if ends_here and (name := self.whole(text[:end])):
                return name
        spelt_out = _ABBREVIATION.match(text)
        return self.whole(spelt_out[1]) if spelt_out else None


def _spellings(name: str) -> str:
    return "[ _-]?".join(map(re.escape, re.sub("[ _-]", "", name) or name))


def _unambiguous(names: Iterable[str], key: Callable[[str], str]) -> dict[str, str]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return {form: group[0] for form, group in groups.items() if form and len(group) == 1}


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
