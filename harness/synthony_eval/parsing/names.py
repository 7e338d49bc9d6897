"""Which candidate a piece of text means. Spelling may vary; a near miss is never guessed at."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

_WORD = re.compile(r"[^\W_]+")
_DECORATION = " \t\r\n*_`\"'\u201c\u201d\u2018\u2019.,;:\\$"
_NUMBERING = re.compile(r"#?\d{1,4}[.):]\s*")
_ABBREVIATION = re.compile(r"[^(:,]{3,60}\(([^()]{1,60})\)")
# What may follow a name without making it another name, as "-GAN" or "2.0" would.
_REMARK = re.compile(
    r"[*_`\"'\]]*+(?:\s*+(?:$|[(:,;\u2013\u2014\uff08\uff1a]|\.(?!\w))|\s++(?:[-=#]|//))"
)
_SENTENCE = re.compile(r"[*_`\"'\]]*+\s")
_LONGEST_ITEM = 300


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
        if numbering := _NUMBERING.match(text):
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
