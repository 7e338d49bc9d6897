"""The commands that read run files, to rank, compare, explain, verify or export them."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import synthony_eval as api
from synthony_eval.cli import output
from synthony_eval.cli.output import Json, exit_on, print_json, print_result, write_report

app = typer.Typer()

Runs = Annotated[
    list[Path] | None,
    typer.Argument(help="Run files, folders of them, or names of runs.", show_default="runs"),
]
OneRun = Annotated[Path, typer.Argument(help="A run: a file, or a name such as latest.")]
By = Annotated[Literal["intent", "stress"] | None, typer.Option(help="Break the figures down.")]
Markdown = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write Markdown.")]


@app.command()
def leaderboard(
    runs: Runs = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page that works offline.")
    ] = None,
    markdown: Markdown = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write CSV.")] = None,
    by: By = None,
    tag: Annotated[
        list[str] | None, typer.Option(help="Keep only the runs with this tag. Repeatable.")
    ] = None,
    published: Annotated[
        bool, typer.Option("--published", help="Add the project's published runs on these cases.")
    ] = False,
    history: Annotated[
        bool, typer.Option("--history", help="Show each model by date, and whether it moved.")
    ] = False,
    fail_if_worse: Annotated[
        bool,
        typer.Option(
            "--fail-if-worse",
            help="Exit 1 if a model's latest run is worse than its previous or first beyond noise.",
        ),
    ] = False,
    fail_under: Annotated[
        list[str] | None,
        typer.Option(metavar="METRIC=VALUE", help="Exit 1 if a run is under this, or incomplete."),
    ] = None,
    json: Json = False,
) -> None:
    """Rank runs by pair regret, say which differences are real, and choose a model."""
    if html:
        output.check_page(html)
    board = api.leaderboard(runs or "runs", by=by, tag=tag, published=published, history=history)
    failures = board.failures(*fail_under or (), if_worse=fail_if_worse)
    for path, render in ((html, board.to_html), (markdown, board.to_markdown), (csv, board.to_csv)):
        if path:
            write_report(path, render())
    if json:
        print_json({**board.as_dict(), "failures": failures})
    else:
        print_result(board, as_json=False)
    exit_on([f"Failed: {failure}." for failure in failures])


@app.command()
def compare(
    a: Annotated[Path, typer.Argument(help="The run to beat: a file, or a name such as latest~1.")],
    b: Annotated[Path, typer.Argument(help="The other run.")],
    markdown: Markdown = None,
    by: By = None,
    fail_if_worse: Annotated[
        bool, typer.Option("--fail-if-worse", help="Exit 1 if B is worse beyond noise.")
    ] = False,
    json: Json = False,
) -> None:
    """Test B against A on the same cases, and say what changed between them and why."""
    comparison = api.compare(a, b, by=by)
    if markdown:
        write_report(markdown, comparison.to_markdown())
    print_result(comparison, json)
    if fail_if_worse:
        exit_on([f"Failed: {failure}." for failure in comparison.failures()])


@app.command()
def diagnose(run: OneRun, json: Json = False) -> None:
    """Say where a run loses: on which synthesizers, intents, kinds of table and cases."""
    print_result(api.diagnose(run), json)


@app.command()
def show(
    run: OneRun,
    case: Annotated[str | None, typer.Argument(help="Such as abalone/privacy.")] = None,
    repeat: Annotated[
        int | None, typer.Option(help="Which repeat of the case.", show_default="0")
    ] = None,
    json: Json = False,
) -> None:
    """List a run's settings and cases, or replay one case beside the oracle."""
    print_result(api.show(run, case, repeat), json)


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
    print_result(verification, json)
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
            output.report(f"Wrote {file}")
