"""The `optimize` command."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

import synthony_eval as api
from synthony_eval.cli import flags
from synthony_eval.cli.output import Json, exit_on, print_json, report
from synthony_eval.cli.output import out as stdout
from synthony_eval.errors import InputError

app = typer.Typer()

_HOW_TO_GO_ON = "Every reply so far is cached, so the same command goes on from here."


@app.command(cls=flags.ModelCommand)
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
    suite: Annotated[str, typer.Option(help="Only its train split is used.")] = "standard",
    intent: flags.Intents = None,
    max_calls: Annotated[
        int, typer.Option(metavar="N", help="For both models, with the final test.")
    ] = 400,
    max_cost: flags.MaxCost = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The new prompt.", show_default="prompts/NAME-tuned.j2"),
    ] = None,
    seed: Annotated[int, typer.Option(help="Fixes the samples and the search.")] = 0,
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
                suite=suite,
                intent=intent,
                max_calls=max_calls,
                max_cost=max_cost,
                out=out,
                seed=seed,
                **flags.model_options(context),
            )
    except KeyboardInterrupt:
        report(f"Interrupted. {_HOW_TO_GO_ON}")
        raise typer.Exit(1) from None
    if json:
        print_json(result.as_dict())
    else:
        stdout.print(result, soft_wrap=True)
    if result.path:
        report(f"Wrote {result.path}. Test it once, with `run --split test`.")
    exit_on([result.stopped, _HOW_TO_GO_ON] if result.stopped else [])
