"""The commands that evaluate agents: `run`, `resume`, `score` and `mcp`."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import synthony_eval as api
from synthony_eval.cli import flags
from synthony_eval.cli.output import Json, exit_on, out, print_json, print_result, report
from synthony_eval.errors import require_extra

app = typer.Typer()


@app.command(cls=flags.taking(base=flags.ModelCommand))
def run(
    context: typer.Context,
    experiment: Annotated[
        Path | None, typer.Argument(help="A YAML file. Flags replace its values.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate calls, tokens and cost. Send nothing.")
    ] = False,
    fail_under: flags.FailUnder = None,
    json: Json = False,
) -> None:
    """Evaluate agents x prompts x models, log each run, and print a leaderboard."""
    options = flags.options(context)
    if not dry_run:
        _run_and_report(lambda: api.run(experiment, **options), fail_under, json)
        return
    with redirect_stdout(sys.stderr):  # A user's agent is run here too, and may print.
        estimates = api.estimate(experiment, **options)
    print_result(estimates, json)


@app.command(cls=flags.taking("max_cost", base=flags.ModelCommand, resumes=True))
def resume(
    context: typer.Context,
    runs: Annotated[
        list[Path], typer.Argument(help="Run files, folders, `latest`, or parts of ids or labels.")
    ],
    agent: Annotated[str | None, typer.Option(help="Where a Python agent's file is now.")] = None,
    suite: Annotated[str | None, typer.Option(help="Where the suite's file is now.")] = None,
    model: Annotated[str | None, typer.Option(help="Where a local/FOLDER model is now.")] = None,
    fail_under: flags.FailUnder = None,
    json: Json = False,
) -> None:
    """Finish stopped runs. No call that returned is made again."""
    options = flags.options(context)
    options.update(agent=agent, suite=suite, model=model)
    _run_and_report(lambda: api.resume(runs, **options), fail_under, json)


@app.command(cls=flags.taking("split", "intent", "case", "table", "seed"))
def score(
    context: typer.Context,
    predictions: Annotated[
        Path, typer.Argument(help='A run, such as `latest`, or JSON of {"table/intent": [names]}.')
    ],
    gold: Annotated[
        Path | None, typer.Option(help="JSON of the same form, in place of a suite.")
    ] = None,
    suite: Annotated[
        str | None,
        typer.Option(help="A suite's name or file.", show_default="paper, standard or extended"),
    ] = None,
    sample: Annotated[int | None, typer.Option(metavar="N", help="As given to `run`.")] = None,
    fail_under: flags.FailUnder = None,
    json: Json = False,
) -> None:
    """Score rankings made elsewhere, or a run file again."""
    from synthony_eval.benchmark.scorer import MetricThreshold

    thresholds = [MetricThreshold.parse(text) for text in fail_under or ()]
    card = api.score(predictions, gold=gold, suite=suite, sample=sample, **flags.options(context))
    if json:
        print_json(asdict(card))
    else:
        out.print(card)
    problems = [
        f"Failed: {why}." for threshold in thresholds if (why := threshold.failure(card.metrics))
    ]
    if not card.complete:
        problems.append("The run is incomplete. Only its finished cases are scored.")
    exit_on(problems)


@app.command(
    cls=flags.taking("suite", "split", "intent", "sample", "seed", "runs_dir", "tag", "note")
)
def mcp(
    context: typer.Context,
    name: Annotated[
        str, typer.Option(metavar="LABEL", help="The agent's name on a leaderboard.")
    ] = "mcp",
    track: Annotated[
        str, typer.Option(help="zero-knowledge, registry, oracle-informed or pilot.")
    ] = "zero-knowledge",
) -> None:
    """Let an MCP client take the benchmark, on stdio. The same flags go on with the same run."""
    require_extra("mcp", "The MCP server")
    import asyncio

    from synthony_eval.integrations.mcp_server import create_server, serve_on_stdio

    asyncio.run(serve_on_stdio(create_server(name, track, flags.options(context))))


def _run_and_report(
    work: Callable[[], "api.Results"], fail_under: list[str] | None, json: bool
) -> None:
    """Do the work, show its results, and exit with 1 if a run is unfinished or under a floor."""
    from synthony_eval.benchmark.scorer import MetricThreshold

    thresholds = [MetricThreshold.parse(text) for text in fail_under or ()]
    try:
        # What a user's agent prints must not end up in the JSON.
        with redirect_stdout(sys.stderr):
            results = work()
    except api.Interrupted as interrupt:
        if not interrupt.results:
            raise
        results = interrupt.results
    if json:
        print_json(results.as_dict())
    else:
        for run in results:
            report(f"Wrote {run.path}")
        if any(run.summary.finished for run in results):
            out.print(api.leaderboard(results))

    for run in results:
        if failed := run.summary.failed:
            first = next(result for result in run.results if result.status == "failed")
            count = f"{failed} of {run.summary.cases} cases have no valid ranking"
            report(f"{run.header.label}: {count}. In {first.case}: {first.error}")
    if unsure := sum(run.summary.spend.unsure_attempts for run in results):
        report(
            f"{unsure} attempts gave no reply and may have been billed on top of the cost shown."
        )

    problems = [
        f"Failed: {run.header.label}: {why}."
        for run in results
        for threshold in thresholds
        if (why := threshold.failure(run.summary.metrics))
    ]
    problems += [
        f"{run.header.label} is incomplete: {run.summary.stopped}"
        for run in results
        if not run.summary.complete
    ]
    problems += [f"To go on: {command}" for command in results.resume_commands]
    exit_on(problems)
