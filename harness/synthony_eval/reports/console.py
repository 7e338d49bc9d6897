"""The stderr console, and the handler that shows the package's log on it.

Library code reports through `logging`: `warning` for what the user should know, and `info` for
progress. A message may quote a provider or a file, so codes that steer a terminal are spelt out.
"""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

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
    logger.handlers, logger.propagate = list(dict.fromkeys([*handlers, _HANDLER])), False
    logger.setLevel(logging.INFO if progress else logging.WARNING)
    try:
        yield
    finally:
        logger.handlers, logger.propagate = handlers, propagate
        logger.setLevel(level)


class _LineHandler(logging.Handler):
    """Prints through the console, so that a line goes above a progress bar and not through it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        # A closed terminal must not stop the work.
        with suppress(OSError, ValueError):
            err.print(prefix + printable(record.getMessage()))


_HANDLER = _LineHandler()
