"""Append-only JSONL that survives a crash: the storage under run files and measurements."""

import io
import json
import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self, cast

from filelock import lock_descriptor
from pydantic import BaseModel

from synthony_eval.errors import InputError, StorageError
from synthony_eval.files.documents import decode_json, explain_json_error
from synthony_eval.files.resources import LONGEST_LINE, MB, NOT_UTF8, encoding_of

_UNDECODED = re.compile("[\udc80-\udcff]")
_TOO_LONG = f"is longer than the limit of {LONGEST_LINE // MB} MB for a line"


def read_lines(
    path: Path, skip: tuple[str, ...] = (), on_bytes: Callable[[bytes], object] | None = None
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each line's place, for messages, and its object. A torn last line is skipped.

    Lines that begin with one of the texts in `skip` are passed over unread, to save time.
    `on_bytes` is given each line as UTF-8, so that a hash covers exactly what was read.
    """
    try:
        for number, line in enumerate(_lines(path), start=1):
            place = f"{path}, line {number}"
            if on_bytes:
                on_bytes(line.encode(errors="surrogateescape"))
            if not (line.isspace() or line.startswith(skip) or _is_torn(line)):
                yield place, _record(line, place)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeError:
        raise InputError(f"{path} {NOT_UTF8}") from None


def _lines(path: Path) -> Iterator[str]:
    """Yield the lines, in whichever Unicode encoding and line ends an editor left them."""
    with path.open("rb") as file:
        text = io.TextIOWrapper(file, encoding_of(file.peek(4)), errors="surrogateescape")
        for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE + 1), ""), start=1):
            if len(line) > LONGEST_LINE:
                raise InputError(
                    f"{path}, line {number} {_TOO_LONG}. Is this the right file? Then remove that "
                    "line."
                )
            yield line


def _record(line: str, place: str) -> dict[str, Any]:
    if not line.isascii() and _UNDECODED.search(line):
        raise InputError(f"{place} {NOT_UTF8}")
    # Each of two joined files may have begun with a byte-order mark.
    text = line.lstrip("\ufeff").strip()
    if not text.startswith("{") or text == "{":
        raise InputError(
            f"{place} is not JSON Lines: each line must be one whole {{...}}. Is this the right "
            "file? Then remove that line, or undo the editor's formatting."
        )
    try:
        return cast(dict[str, Any], decode_json(text))
    except json.JSONDecodeError as error:
        cause = explain_json_error(error)
        raise InputError(f"{place} is not JSON: {cause}. Failing that, remove the line.") from None
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None


def _is_torn(line: str) -> bool:
    """Return whether this is only the beginning of a line, as a crash leaves it."""
    # A power cut can leave zeros where the last write should be.
    if line.endswith("\n") or not line.startswith(("{", "\0")):
        return False
    try:
        json.JSONDecoder().raw_decode(line)
    except (ValueError, RecursionError):
        return True
    return line.endswith("\0")


class JsonlWriter:
    """Appends to a JSONL file, which it locks against other writers while it is entered."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._ends_cleanly = False

    def __enter__(self) -> Self:
        with ExitStack() as opened:
            try:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._file = guard = opened.enter_context(self.path.open("a+b", buffering=0))
                if os.name == "nt":  # There a lock on the file itself would keep readers out.
                    guard = opened.enter_context(Path(f"{self.path}.lock").open("ab", buffering=0))
                # The system releases it when its process dies, so a crash leaves nothing to clear.
                is_ours = lock_descriptor(guard.fileno(), blocking=False)
                self._file.seek(0)
                encoding = encoding_of(self._file.read(4))
            except OSError as error:
                raise InputError(f"Cannot write {self.path}: {error.strerror}.") from error
            if not is_ours:
                raise InputError(f"Another process is writing {self.path}. Wait for it to end.")
            if not encoding.startswith("utf-8"):
                raise InputError(
                    f"{self.path} was saved as {encoding.upper()}, so no line can be added to it. "
                    "Save it as UTF-8."
                )
            self._opened = opened.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            with self._opened:
                os.fsync(self._file.fileno())
        except OSError as error:
            raise StorageError(f"{self.path} may lack its last lines: {error.strerror}.") from error

    def append(self, record: BaseModel) -> None:
        """Add a line, which survives a crash of this process once the call has returned."""
        # Escaping to ASCII keeps even a lone surrogate in a model's reply writable.
        line = json.dumps(record.model_dump(), separators=(",", ":"), default=str) + "\n"
        if len(line) > LONGEST_LINE:
            raise StorageError(f"Cannot write {self.path}: its next line {_TOO_LONG}.")
        try:
            if not self._ends_cleanly:
                self._repair_end()
            self._ends_cleanly = False
            self._write(line.encode())
            self._ends_cleanly = True
        except OSError as error:
            raise StorageError(
                f"Cannot write {self.path}: {error.strerror}. Its finished lines are intact."
            ) from error

    def _write(self, data: bytes) -> None:
        while data:
            data = data[self._file.write(data) :]

    def _repair_end(self) -> None:
        """Remove a torn last line, or end a whole one that lacks its line break."""
        for last in deque(_lines(self.path), maxlen=1):
            if _is_torn(last):
                size = os.fstat(self._file.fileno()).st_size
                self._file.truncate(size - len(last.encode(errors="surrogateescape")))
            elif not last.endswith("\n"):
                self._write(b"\n")
