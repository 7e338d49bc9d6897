"""The commands for work with others: `verify`, `export` and `mcp`."""

from pathlib import Path
from typing import Annotated

import typer

import synthony_eval as api
from synthony_eval.cli.output import Json, out, print_json

app = typer.Typer()

Runs = Annotated[
    list[Path] | None,
    typer.Argument(help="Run files, folders of them, or names of runs.", show_default="runs"),
]


@app.command()
def verify(
    runs: Runs = None,
    suite: Annotated[
        str | None, typer.Option(help="The suite's file, if it is not where the run names it.")
    ] = None,
    json: Json = False,
) -> None:
    """Check run files against their suites and their own logs, with no model and no key."""
    verification = api.verify(runs or "runs", suite=suite)
    if json:
        print_json(verification.as_dict())
    else:
        out.print(verification, soft_wrap=True)
    raise typer.Exit(0 if verification.verified else 1)
