"""The comment in which a prompt records the tables that it was tuned on.

Such a prompt holds what was learned from their answers. So its runs are oracle-informed, and its
score on those tables is too good. The comment is part of the text, which every run file keeps.
"""

import re
from collections.abc import Iterable
from textwrap import fill
from urllib.parse import quote, unquote

_RECORD = re.compile(r"\{#[-+]?\s*tuned[-_ ]on\s*:(.*?)[-+]?#\}", re.DOTALL | re.IGNORECASE)


def tuned_on(template: str) -> frozenset[str]:
    """Return the families that a template's `{# tuned-on: a, b #}` comments name."""
    names = re.findall(r"[^\s,]+", " ".join(_RECORD.findall(template)))
    return frozenset(map(unquote, names))


def tuning_record(families: Iterable[str]) -> str:
    """Return the comment that `tuned_on` reads."""
    names = ", ".join(quote(family) for family in sorted(families))
    return fill(f"{{# tuned-on: {names} #}}", 100, break_long_words=False, break_on_hyphens=False)
