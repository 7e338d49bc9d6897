"""What every command shares: the two streams, the `--json` flag, reports and the exit code."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Protocol

import typer
from rich.console import Console

from synthony_eval.errors import InputError
from synthony_eval.files.resources import write_atomically
from synthony_eval.reports.console import err, printable

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]

# Replies and column names are printed here, so nothing in a string is read as markup.
out = Console(markup=False, emoji=False, highlight=False)


class _Result(Protocol):
    def as_dict(self) -> dict[str, Any]: ...


def print_result(result: _Result, as_json: bool) -> None:
    """Print a result on stdout, as JSON or as rich lays it out, with its long lines left whole."""
    if as_json:
        print_json(result.as_dict())
    else:
        out.print(result, soft_wrap=True)


def report(message: str) -> None:
    """Print a line on stderr. This is for commands; library code logs."""
    err.print(printable(message))


def print_json(document: object) -> None:
    """Print a command's one JSON document on stdout."""
    print(json.dumps(document, indent=2, allow_nan=False))


def check_page(path: Path) -> None:
    """Refuse to write a page over a file that is not one."""
    # In `--html releases/*.csv`, the first release would be taken for the page's name.
    with suppress(OSError):
        if path.is_file() and path.suffix.lower() not in (".html", ".htm") and path.stat().st_size:
            with path.open("rb") as file:
                if not file.read(200).lstrip().startswith(b"<"):
                    raise InputError(f"{path} is not a page, so it is left alone. Name the page.")


def save(path: Path, text: str) -> None:
    """Write a report to the file that the user named, unless that looks like a run file."""
    # In `leaderboard --html runs/*.jsonl`, the first run would be taken for the page's name.
    if path.suffix == ".jsonl":
        raise InputError(f"{path} is named like a run file, so it is left alone. Name the report.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file for the report.")
    if path.is_symlink() or (path.exists() and not path.is_file()):
        # Replacing /dev/stdout or a link would break it.
        try:
            path.write_bytes(text.encode())
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    else:
        write_atomically(path, text.encode())


def write_report(path: Path, text: str) -> None:
    """Save a report, and say where."""
    save(path, text)
    report(f"Wrote {path}")


def exit_on(problems: Sequence[str]) -> None:
    """Print these problems and exit with 1, if there are any."""
    for problem in problems:
        report(problem)
    if problems:
        raise typer.Exit(1)
