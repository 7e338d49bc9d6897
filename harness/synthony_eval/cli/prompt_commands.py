"""The commands for work on prompts and agents: `init`, `list`, `prompt` and `optimize`."""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import synthony_eval as api
from synthony_eval.cli import flags
from synthony_eval.cli.output import Json, exit_on, out, print_json, print_result, report
from synthony_eval.errors import InputError
from synthony_eval.reports.console import printable

app = typer.Typer()

_HOW_TO_GO_ON = "Every reply so far is cached, so the same command goes on from here."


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
    items = api.available(kind)
    if json:
        print_json({kind: [asdict(item) for item in items]})
    elif items:
        out.print(items)
    else:
        report(f"There are no {kind} here yet.")


@app.command(cls=flags.taking("registry", "suite", "split", "seed"))
def prompt(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="A prompt or an agent, by name or file.")],
    case: Annotated[str | None, typer.Option(help="Such as abalone/privacy.")] = None,
    agent: Annotated[str | None, typer.Option(help="The agent that sends the prompt.")] = None,
    repeat: Annotated[int, typer.Option(min=0, help="Counted from 0.")] = 0,
    json: Json = False,
) -> None:
    """Show exactly what a model would be sent. Nothing is sent."""
    with redirect_stdout(sys.stderr):  # A user's agent may print.
        request = api.preview(name, case, agent=agent, repeat=repeat, **flags.options(context))
    if json:
        print_json(request.model_dump())
    else:
        print(printable("\n\n".join(f"[{title}]\n{text}" for title, text in request.sections())))


@app.command(cls=flags.taking("suite", "intent", "seed", "max_cost", base=flags.ModelCommand))
def optimize(
    context: typer.Context,
    prompt: Annotated[str, typer.Option(metavar="NAME", help="The prompt to start from.")],
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The model that ranks.", show_default="the embedded one"),
    ] = None,
    reflect_with: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The model that writes guidance.", show_default="--model"
        ),
    ] = None,
    reflect_api_base: Annotated[
        str | None, typer.Option(metavar="URL", help="Its endpoint, if it has one of its own.")
    ] = None,
    agent: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The agent that sends the prompt.",
            show_default="its namesake, or zero-shot",
        ),
    ] = None,
    max_calls: Annotated[
        int, typer.Option(metavar="N", help="For both models, with the final test.")
    ] = 400,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The new prompt.", show_default="prompts/NAME-tuned.j2"),
    ] = None,
    json: Json = False,
) -> None:
    """Search for a better prompt, and keep it only if it wins on held-out tables."""
    if reflect_api_base and not reflect_with:
        raise InputError("--reflect-api-base needs a model to ask for. Give --reflect-with.")
    reflector = {"name": reflect_with, "api_base": reflect_api_base}
    try:
        # What a user's agent prints must not end up in the JSON.
        with redirect_stdout(sys.stderr):
            result = api.optimize(
                prompt,
                model=model,
                reflect_with=reflector if reflect_api_base else reflect_with,
                agent=agent,
                max_calls=max_calls,
                out=out,
                **flags.options(context),
            )
    except KeyboardInterrupt:
        report(f"Interrupted. {_HOW_TO_GO_ON}")
        raise typer.Exit(1) from None
    print_result(result, json)
    if result.path:
        report(f"Wrote {result.path}. Test it once, with `run --split test`.")
    exit_on([result.stopped, _HOW_TO_GO_ON] if result.stopped else [])
