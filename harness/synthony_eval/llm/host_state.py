"""Changes to the whole process that large libraries need, each undone for the host program."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def variables_set(variables: dict[str, str | None]) -> Iterator[None]:
    """Set environment variables for a while. Their last values are written back to `variables`."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update({name: value for name, value in variables.items() if value})
    try:
        yield
    finally:
        variables |= {name: last for name in before if (last := os.environ.pop(name, None))}
        os.environ.update({name: value for name, value in before.items() if value is not None})


@contextmanager
def collector_paused() -> Iterator[None]:
    """Collect no garbage for a while. Among an import's lasting objects it doubles the time."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()
