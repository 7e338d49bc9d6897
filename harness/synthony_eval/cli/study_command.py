"""The `study` command."""

from pathlib import Path
from typing import Annotated

import typer

import synthony_eval as api
from synthony_eval.cli import output
from synthony_eval.cli.output import Json, check_page, print_json, save
from synthony_eval.cli.table_commands import DataDir, Scheduler, Workers
from synthony_eval.cli.table_flags import plain_warnings
from synthony_eval.errors import InputError

app = typer.Typer()


@app.command()
def study(
    definition: Annotated[
        str, typer.Argument(help="A built-in study, or a YAML file.")
    ] = "utility",
    table: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only these of its tables.")
    ] = None,
    variant: Annotated[
        list[str] | None, typer.Option(metavar="CODE", help="Only these variants, such as P DT.")
    ] = None,
    pool: Annotated[
        int | None, typer.Option(help="Releases of each variant. Default: the definition's.")
    ] = None,
    data_dir: DataDir = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where jobs are kept.")] = Path(
        "study.jsonl"
    ),
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The report. Default: beside --out.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="The most time for one job.")
    ] = 1800,
    memory_limit: Annotated[
        float, typer.Option(metavar="MB", help="The most memory for one job.")
    ] = 4096,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Run failed jobs again.")
    ] = False,
    json: Json = False,
) -> None:
    """Find out which synthesis settings keep analyses valid. Finished jobs are not run again."""
    page = (html or out.parent / f"{out.stem}.html").expanduser()
    check_page(page)
    if page.resolve() == out.expanduser().resolve():
        raise InputError(f"The report would replace {page}. Give --html a name of its own.")
    with plain_warnings():
        finished = api.run_study(
            definition,
            tables=table,
            variants=variant,
            pool=pool,
            data_dir=data_dir,
            out=out,
            workers=workers,
            scheduler=scheduler,
            time_limit=time_limit,
            memory_limit=memory_limit,
            retry_failed=retry_failed,
        )
    save(page, finished.to_html())
    if json:
        print_json(finished.as_dict())
    else:
        output.out.print(finished)
    output.report(f"Wrote {page}")
    if finished.failed:
        raise typer.Exit(1)
