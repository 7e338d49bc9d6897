"""The commands for writing one's own prompts and agents: `init`, `list` and `prompt`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import synthony_eval as api
from synthony_eval.cli import flags
from synthony_eval.cli.output import Json, out, print_json, report

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="Nothing in it is overwritten.")] = Path(),
    json: Json = False,
) -> None:
    """Make a working folder with a prompt, two agents and an experiment to edit."""
    written = api.init(folder)
    if json:
        print_json({"written": [str(path) for path in written]})
        return
    for path in written:
        out.print(f"Wrote {path}", soft_wrap=True)
    if not written:
        report("The starter files are there already.")
    where = "Next" if folder.resolve() == Path.cwd().resolve() else f"In {folder}"
    report(f"{where}, run: synthony-eval run experiment.yaml")


@app.command("list")
def list_(
    kind: Annotated[
        str,
        typer.Argument(
            help="agents, prompts, tools, intents, suites, registries, tables, synthesizers "
            "or runs."
        ),
    ],
    json: Json = False,
) -> None:
    """List what can be named, built in or in the working directory."""
    from synthony_eval.workspace import show_items

    items = api.available(kind)
    if json:
        print_json({kind: [asdict(item) for item in items]})
    elif items:
        out.print(show_items(items))
    else:
        report(f"There are no {kind} here yet.")


@app.command()
def prompt(
    name: Annotated[str, typer.Argument(help="A prompt or an agent, by name or file.")],
    case: Annotated[str | None, typer.Option(help="Such as abalone/privacy.")] = None,
    agent: Annotated[str | None, typer.Option(help="The agent that sends the prompt.")] = None,
    registry: flags.Registry = None,
    suite: flags.Suite = None,
    split: flags.Split = None,
    seed: flags.Seed = None,
    repeat: Annotated[int, typer.Option(min=0, help="Counted from 0.")] = 0,
    json: Json = False,
) -> None:
    """Show exactly what a model would be sent. Nothing is sent."""
    from synthony_eval.runs.dry_run import request_text

    request = api.preview(
        name,
        case,
        agent=agent,
        registry=registry,
        suite=suite or "paper",
        split=split,
        seed=seed or 0,
        repeat=repeat,
    )
    if json:
        print_json(request.model_dump())
    else:
        print(request_text(request))
