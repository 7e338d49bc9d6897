"""The stderr console, and the handler that shows the package's log on it.

Library code reports through `logging`: `warning` for what the user should know, and `info` for
progress. A message may quote a provider or a file, so codes that steer a terminal are spelt out.
"""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from rich.console import Console

# Control codes, the marks that reverse the direction of text, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

# Lines are left whole, so that a path or a command in one can be copied.
err = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(text: str) -> str:
    """Return the text with terminal control codes spelt out. Line breaks and tabs are kept."""
    text = text.replace("\r\n", "\n")
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


@contextmanager
def show_log(progress: bool) -> Iterator[None]:
    """Show the package's warnings on stderr within this block, and its progress if asked to.

    An application whose own logging already shows that much keeps the records for itself.
    """
    logger = logging.getLogger("synthony_eval")
    if logger.hasHandlers() and (not progress or logger.isEnabledFor(logging.INFO)):
        yield
        return
    handlers, level, propagate = logger.handlers, logger.level, logger.propagate
    logger.handlers, logger.propagate = list(dict.fromkeys([*handlers, _handler()])), False
    logger.setLevel(logging.INFO if progress else logging.WARNING)
    try:
        yield
    finally:
        logger.handlers, logger.propagate = handlers, propagate
        logger.setLevel(level)


@cache
def _handler() -> logging.Handler:
    # Imported here, since it loads a syntax highlighter that most imports of this module never use.
    from rich.logging import RichHandler
    from rich.text import Text

    class LineHandler(RichHandler):
        """Shows a record as a plain line, where rich would wrap and pad it in a table."""

        def render(self, *, record: logging.LogRecord, **_: object) -> Text:
            prefix = "Warning: " if record.levelno >= logging.WARNING else ""
            return Text(prefix + printable(record.getMessage()))

    return LineHandler(console=err)
