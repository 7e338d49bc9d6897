"""Lines on stderr. They may quote a provider or a file, and so must not steer the terminal."""

import re

from rich.console import Console

# Control codes, the marks that reverse the direction of text, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

err = Console(stderr=True, markup=False, emoji=False, highlight=False)


def printable(text: str) -> str:
    """With the codes that would steer a terminal spelt out. Line breaks and tabs are kept."""
    text = text.replace("\r\n", "\n")
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def say(message: str) -> None:
    err.print(printable(message), soft_wrap=True)
