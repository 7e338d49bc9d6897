"""The commands that fit many synthesizers, in resumable jobs: `measure` and `study`."""

from pathlib import Path
from typing import Annotated

import typer

import synthony_eval as api
from synthony_eval.cli.output import Json, check_page, print_result, report, save
from synthony_eval.cli.table_flags import (
    DataDir,
    Identifiers,
    Order,
    Predictors,
    ReadingFlags,
    Scheduler,
    Target,
    Workers,
    plain_warnings,
    read_settings,
    with_reading_flags,
    with_settings,
)
from synthony_eval.errors import InputError

app = typer.Typer()

TimeLimit = Annotated[float, typer.Option(metavar="SECONDS", help="The most time for one job.")]
MemoryLimit = Annotated[float, typer.Option(metavar="MB", help="The most memory for one job.")]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Run failed jobs again.")]

# Both commands hand these to their function as they are.
_JOB_FLAGS = ("data_dir", "workers", "scheduler", "time_limit", "memory_limit", "retry_failed")


@app.command()
@with_reading_flags
def measure(
    tables: Annotated[
        list[str] | None, typer.Argument(help="Files, or names in the catalogue.")
    ] = None,
    suite: Annotated[str | None, typer.Option(help="Measure this suite's tables.")] = None,
    synthesizer: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME...", help="Default: the ten and the two controls."),
    ] = None,
    order: Order = None,
    predictors: Predictors = None,
    target: Target = None,
    identifier: Identifiers = None,
    seeds: Annotated[int, typer.Option(help="How many seeds, counted from 0.")] = 3,
    trials: Annotated[
        bool,
        typer.Option("--trials", help="In place of cells, the quick trials that pilots look up."),
    ] = False,
    data_dir: DataDir = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Default: measurements.jsonl or trials.jsonl, or the suite's file."
        ),
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Annotated[
        str | None, typer.Option(help="For the synthesizers that use torch, such as cuda.")
    ] = None,
    time_limit: TimeLimit = 1800,
    memory_limit: MemoryLimit = 4096,
    retry_failed: RetryFailed = False,
    json: Json = False,
    *,
    reading: ReadingFlags,
) -> None:
    """Fit, sample and score synthesizers. Cells that are up to date are not measured again."""
    options = {name: value for name, value in locals().items() if name in _JOB_FLAGS}
    if bool(tables) == bool(suite):
        raise InputError("Name tables or give --suite, one or the other.")
    if suite and (reading.options or identifier):
        raise InputError("A suite's tables are read as it says. To give flags, name the files.")
    options |= {"seeds": seeds, "trials": trials, "device": device, "out": out, "target": target}
    options["synthesizers"] = with_settings(synthesizer, read_settings(order, predictors))
    loaded = [
        reading.load(table, target=target, identifiers=identifier, data_dir=data_dir)
        for table in tables or ()
    ]
    measured = api.measure_suite(suite, **options) if suite else api.measure(loaded, **options)
    print_result(measured, json)
    if measured.failed:
        raise typer.Exit(1)


@app.command()
def study(
    definition: Annotated[
        str, typer.Argument(help="A built-in study, or a YAML file.")
    ] = "utility",
    table: Annotated[
        list[str] | None, typer.Option(metavar="NAME...", help="Only these of its tables.")
    ] = None,
    variant: Annotated[
        list[str] | None, typer.Option(metavar="CODE...", help="Only these variants, such as P DT.")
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
    time_limit: TimeLimit = 1800,
    memory_limit: MemoryLimit = 4096,
    retry_failed: RetryFailed = False,
    json: Json = False,
) -> None:
    """Find out which synthesis settings keep analyses valid. Finished jobs are not run again."""
    options = {name: value for name, value in locals().items() if name in _JOB_FLAGS}
    page = (html or out.parent / f"{out.stem}.html").expanduser()
    check_page(page)
    if page.resolve() == out.expanduser().resolve():
        raise InputError(f"The report would replace {page}. Give --html a name of its own.")
    with plain_warnings():
        finished = api.run_study(
            definition, tables=table, variants=variant, pool=pool, out=out, **options
        )
    save(page, finished.to_html())
    print_result(finished, json)
    report(f"Wrote {page}")
    if finished.failed:
        raise typer.Exit(1)
