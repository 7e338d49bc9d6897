"""The `assess` command, which checks the releases of a table."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import synthony_eval as api
from synthony_eval.cli.output import Json, check_page, print_result, write_report
from synthony_eval.cli.table_commands import Person, Public
from synthony_eval.cli.table_flags import (
    DataDir,
    Identifiers,
    ReadingFlags,
    Target,
    with_reading_flags,
)
from synthony_eval.errors import InputError
from synthony_eval.reports.console import err

app = typer.Typer()

_INTERVALS = "Intervals"


@app.command()
@with_reading_flags
def assess(
    real: Annotated[str, typer.Argument(help="The table that the synthesizer was fitted on.")],
    synthetic: Annotated[
        list[Path], typer.Argument(help="Releases of one synthesizer: files, or folders of them.")
    ],
    regression: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FORMULA...", help="Such as 'log(income + 1) ~ age + sex'. Repeatable."
        ),
    ] = None,
    share: Annotated[
        list[str] | None,
        typer.Option(metavar="CONDITION...", help="Such as 'sex == \"F\" & age > 60'. Repeatable."),
    ] = None,
    reference: Annotated[
        list[str] | None,
        typer.Option(metavar="COL=LEVEL...", help="A reference level. Default: the first, sorted."),
    ] = None,
    holdout: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Real rows that the synthesizer never saw.")
    ] = None,
    target: Target = None,
    identifier: Identifiers = None,
    person: Person = None,
    public: Public = None,
    proper: Annotated[
        bool,
        typer.Option("--proper", help="The synthesis was proper.", rich_help_panel=_INTERVALS),
    ] = False,
    variance: Annotated[
        Literal["raab", "mean", "between", "synthpop", "synthpop-population"],
        typer.Option(help="The variance of the combined estimate.", rich_help_panel=_INTERVALS),
    ] = "raab",
    clip: Annotated[
        bool, typer.Option(help="Keep overlaps from going below 0.", rich_help_panel=_INTERVALS)
    ] = True,
    interactions: Annotated[
        bool, typer.Option("--interactions", help="Give the logit pMSE every pair of columns.")
    ] = False,
    skip: Annotated[
        list[str] | None,
        typer.Option(metavar="MEASURE...", help="Save time on pmse, classification or scores."),
    ] = None,
    seed: Annotated[int, typer.Option(help="For trees, forests and a large table's sample.")] = 0,
    data_dir: DataDir = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page that works offline.")
    ] = None,
    json: Json = False,
    *,
    reading: ReadingFlags,
) -> None:
    """Check releases for leaks, and say what they are fit for. Exits with 1 on a leak."""
    if html:
        check_page(html)
    skipped: Any = skip or ()
    with err.status("Assessing"):
        assessment = api.assess(
            real,
            synthetic,
            regressions=regression or (),
            shares=share or (),
            references=dict(map(_read_reference, reference or ())),
            holdout=holdout,
            target=target,
            identifiers=identifier or (),
            person=person,
            public=public or (),
            proper=proper,
            variance=variance,
            clip=clip,
            interactions=interactions,
            skip=skipped,
            seed=seed,
            data_dir=data_dir,
            **reading.options,
        )
    print_result(assessment, json)
    if html:
        write_report(html, assessment.to_html())
    if assessment.findings.leaks:
        raise typer.Exit(1)


def _read_reference(text: str) -> tuple[str, str]:
    column, equals, level = text.partition("=")
    if not equals:
        raise InputError(f"--reference takes a column and a level, such as sex=F, not {text!r}.")
    return column.strip(), level.strip()
