"""The `synthony-eval` command: it reads arguments, calls the public API and sets the exit code."""

import atexit
import errno
import gc
import io
import os
import sys
from collections.abc import Iterator
from typing import Annotated

import typer

from synthony_eval.cli import (
    assess_command,
    leaderboard_commands,
    measure_commands,
    prompt_commands,
    run_commands,
    table_commands,
)
from synthony_eval.cli.output import report
from synthony_eval.errors import InputError, SynthonyError
from synthony_eval.reports.console import show_log

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for commands in (
    run_commands,
    leaderboard_commands,
    prompt_commands,
    table_commands,
    assess_command,
    measure_commands,
):
    app.add_typer(commands.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"synthony-eval {version('synthony-eval')}")
        raise typer.Exit


@app.callback()
def _program(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Measure how well LLM agents choose a tabular data synthesizer."""
    context.with_resource(show_log(progress=True))


def main(args: list[str] | None = None) -> None:
    """Run a command. Exit 0 on success, 1 on an unfinished run or failed check, 2 on bad input."""
    if args is None:
        # The process is ours. A quarter of a short command's time would go to the garbage
        # collector, which walks the imported libraries over and over, and once more at exit.
        gc.set_threshold(20_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For a terminal that is not UTF-8.
    program = typer.main.get_command(app)
    words = _one_value_a_flag(sys.argv[1:] if args is None else args, program)
    try:
        try:
            program(list(words), "synthony-eval")
        finally:
            sys.stdout.flush()
    except SynthonyError as error:
        report(f"Error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        if error.errno not in (*_NO_ROOM, errno.EPIPE):
            raise
        # Python flushes stdout once more as it exits, which would fail again with a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno in _NO_ROOM:
            report(f"Error: Cannot write {error.filename or 'the output'}: {error.strerror}.")
        sys.exit(1)


def _one_value_a_flag(args: list[str], program: object) -> Iterator[str]:
    """Rewrite `--agent a b` as `--agent a --agent b`, the only form that typer reads.

    A flag takes several values only if its help shows `...`, as in `--agent NAME...`.
    """
    command = getattr(program, "commands", {}).get(args[0]) if args else None
    repeatable = (param for param in getattr(command, "params", ()) if param.multiple)
    lists = (param for param in repeatable if (param.metavar or "").endswith("..."))
    list_flags = {name for param in lists for name in param.opts}
    flag, has_value = "", False
    for arg in args:
        if arg.startswith("-") and not arg[1:2].isdigit():
            flag, has_value = arg, False
        elif flag in list_flags:
            yield from [flag] if has_value else []
            has_value = True
        yield arg
