"""The flags that more than one command takes."""

from typing import Annotated

import typer

from synthony_eval.errors import InputError

_MODEL = "Model settings"

Suite = Annotated[str | None, typer.Option(help="A suite's name or file.", show_default="paper")]
Split = Annotated[str | None, typer.Option(help="test, train or all.")]
Seed = Annotated[
    int | None, typer.Option(help="Fixes the shuffles, and a model's seed.", show_default="0")
]
Intents = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME...", help="Names, or weights such as privacy=2,utility=1."),
]
Registry = Annotated[str | None, typer.Option(help="published, calibrated, or a file.")]
FailUnder = Annotated[
    list[str] | None, typer.Option(metavar="METRIC=VALUE", help="Exit 1 if a metric is under this.")
]
MaxCost = Annotated[
    float | None, typer.Option(metavar="USD", help="Stop, resumably, before spending more in all.")
]
ApiBase = Annotated[
    str | None, typer.Option(metavar="URL", help="The models' endpoint.", rich_help_panel=_MODEL)
]
ApiKeyEnv = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The variable that holds the key.", rich_help_panel=_MODEL),
]
Temperature = Annotated[
    float | None, typer.Option(help="Of sampling.", show_default="0", rich_help_panel=_MODEL)
]
MaxTokens = Annotated[
    int | None, typer.Option(help="For one reply.", show_default="4096", rich_help_panel=_MODEL)
]
ReasoningEffort = Annotated[
    str | None, typer.Option(help="Such as low or high.", rich_help_panel=_MODEL)
]
Price = Annotated[
    str | None,
    typer.Option(metavar="IN,OUT", help="US dollars a million tokens.", rich_help_panel=_MODEL),
]
Concurrency = Annotated[
    int | None,
    typer.Option(help="Calls in flight, for each model.", show_default="8", rich_help_panel=_MODEL),
]
RequestsPerMinute = Annotated[
    float | None, typer.Option(help="For each model.", rich_help_panel=_MODEL)
]
Timeout = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS", help="For one try.", show_default="120", rich_help_panel=_MODEL
    ),
]
Attempts = Annotated[
    int | None, typer.Option(help="Tries for one call.", show_default="6", rich_help_panel=_MODEL)
]


def read_price(text: str | None) -> dict[str, float] | None:
    if text is None:
        return None
    try:
        return dict(zip(("input", "output"), map(float, text.split(",")), strict=True))
    except ValueError:
        raise InputError(f"--price takes two numbers, such as 0.15,0.6, not {text!r}.") from None
