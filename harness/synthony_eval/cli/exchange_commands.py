"""The commands for work with others: `verify`, `export` and `mcp`."""

from pathlib import Path
from typing import Annotated

import typer

import synthony_eval as api
from synthony_eval.cli import flags
from synthony_eval.cli.output import Json, out, print_json, report
from synthony_eval.errors import require_extra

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


@app.command()
def export(
    inspect: Annotated[
        Path, typer.Option(metavar="DIR", help="Write logs that Inspect AI opens to this folder.")
    ],
    runs: Runs = None,
    json: Json = False,
) -> None:
    """Write runs, with their conversations and scores, in the format of another tool."""
    files = api.export_inspect(runs or "runs", inspect)
    if json:
        print_json({"files": list(map(str, files))})
    else:
        for file in files:
            report(f"Wrote {file}")


@app.command()
def mcp(
    name: Annotated[
        str, typer.Option(metavar="LABEL", help="The agent's name on a leaderboard.")
    ] = "mcp",
    track: Annotated[
        str, typer.Option(help="zero-knowledge, registry, oracle-informed or pilot.")
    ] = "zero-knowledge",
    suite: flags.Suite = None,
    split: flags.Split = None,
    intent: flags.Intents = None,
    sample: flags.Sample = None,
    seed: flags.Seed = None,
    runs_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where its file goes.", show_default="runs"),
    ] = None,
    tag: Annotated[str | None, typer.Option(help="A short label to filter by.")] = None,
    note: Annotated[str | None, typer.Option(help="Why you made this run.")] = None,
) -> None:
    """Let an MCP client take the benchmark, on stdio. The same flags go on with the same run."""
    require_extra("mcp", "The MCP server")
    import asyncio

    from synthony_eval.runs.mcp_server import create_server, serve_on_stdio

    cases = {"suite": suite, "split": split, "intent": intent, "sample": sample, "seed": seed}
    server = create_server(name, track, cases | {"runs_dir": runs_dir, "tag": tag, "note": note})
    asyncio.run(serve_on_stdio(server))
