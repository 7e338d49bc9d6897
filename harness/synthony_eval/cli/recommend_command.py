"""The command that chooses a synthesizer for a table: `recommend`."""

import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout
from typing import Annotated

import typer

import synthony_eval as api
from synthony_eval.cli import flags
from synthony_eval.cli.output import Json, out, print_json
from synthony_eval.cli.table_commands import DataDir, Identifiers, Target
from synthony_eval.cli.table_flags import ReadingFlags, with_reading_flags

app = typer.Typer()


class _RecommendCommand(flags.ModelCommand):
    without = ("price", "concurrency", "requests_per_minute")


@app.command(cls=_RecommendCommand)
@with_reading_flags
def recommend(
    context: typer.Context,
    table: Annotated[str, typer.Argument(help="A file, or a name in the catalogue.")],
    intent: Annotated[
        str,
        typer.Option(
            help="A name from `list intents`, weights such as privacy=2,utility=1, or weights and "
            "a floor, in quotes: 'utility=1,privacy>=0.8'."
        ),
    ] = "balanced",
    target: Target = None,
    pilot: Annotated[
        bool, typer.Option("--pilot", help="First try the likeliest ones on the table.")
    ] = False,
    require_dp: Annotated[
        bool, typer.Option("--require-dp", help="Only those with differential privacy.")
    ] = False,
    time_limit: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Only those expected to finish in this.")
    ] = None,
    agent: Annotated[
        str | None,
        typer.Option(help="A name or a file.", show_default="learned, or few-shot with --model"),
    ] = None,
    model: Annotated[str | None, typer.Option(help="A LiteLLM name, or local/NAME.")] = None,
    share_column_names: Annotated[
        bool, typer.Option("--share-column-names", help="Let the agent see the columns' names.")
    ] = False,
    suite: Annotated[str, typer.Option(help="The suite to learn from.")] = "wide",
    identifier: Identifiers = None,
    data_dir: DataDir = None,
    json: Json = False,
    *,
    reading: ReadingFlags,
) -> None:
    """Rank the synthesizers for a table of your own, and say why."""
    from synthony_eval.recommendation.recommendation_terminal import show_recommendation
    from synthony_eval.synthesizers.methods import is_built_in

    with redirect_stdout(sys.stderr):  # Someone's agent may print.
        recommendation = api.recommend(
            reading.load(table, target=target, identifiers=identifier, data_dir=data_dir),
            intent,
            pilot=pilot,
            require_dp=require_dp,
            time_limit=time_limit,
            agent=agent,
            model=model,
            share_column_names=share_column_names,
            suite=suite,
            **flags.model_options(context),
        )
    given = {"method": recommendation.ranking[0], "target": target, "identifier": identifier}
    typed = _as_typed(given | {"data_dir": data_dir} | vars(reading))
    words = ["synthony-eval", "synthesize", table, *typed]
    command = shlex.join(words) if is_built_in(recommendation.ranking[0]) else None
    if json:
        print_json({**recommendation.as_dict(), "command": command})
    else:
        out.print(
            *show_recommendation(recommendation, command, out.width), sep="\n", soft_wrap=True
        )


def _as_typed(values: Mapping[str, object]) -> Iterator[str]:
    """Yield the words of the flags that have a value, as they would be typed."""
    for name, given in values.items():
        option = f"--{name.replace('_', '-')}"
        for value in given if isinstance(given, list) else [given]:
            if value is True:
                yield option
            elif value is not None and value is not False:
                yield from [f"{option}={value}"] if str(value)[:1] == "-" else [option, str(value)]
