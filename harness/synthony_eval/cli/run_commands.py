"""The commands that evaluate agents: `run`, `resume` and `score`."""

import shlex
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import synthony_eval as api
from synthony_eval.cli import flags as flag
from synthony_eval.cli.output import Json, exit_on, out, print_json, report

if TYPE_CHECKING:
    from synthony_eval.runs.experiment import Options

app = typer.Typer()


@app.command()
def run(
    experiment: Annotated[
        Path | None, typer.Argument(help="A YAML file. Flags replace its values.")
    ] = None,
    agent: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME...",
            help="Names or files; `offline` is all that need no model.",
            show_default="zero-shot random best-fixed",
        ),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME...",
            help="LiteLLM names, or local/NAME.",
            show_default="the embedded model",
        ),
    ] = None,
    prompt: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME...", help="Names or files, in place of each agent's own."),
    ] = None,
    registry: flag.Registry = None,
    suite: flag.Suite = None,
    split: flag.Split = None,
    intent: flag.Intents = None,
    repeats: Annotated[
        int | None, typer.Option(help="Each shuffles the candidates anew.", show_default="1")
    ] = None,
    seed: flag.Seed = None,
    max_cost: flag.MaxCost = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Always ask the model.")] = False,
    runs_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where run files go.", show_default="runs")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate calls, tokens and cost. Send nothing.")
    ] = False,
    fail_under: flag.FailUnder = None,
    api_base: flag.ApiBase = None,
    api_key_env: flag.ApiKeyEnv = None,
    temperature: flag.Temperature = None,
    max_tokens: flag.MaxTokens = None,
    reasoning_effort: flag.ReasoningEffort = None,
    price: flag.Price = None,
    concurrency: flag.Concurrency = None,
    requests_per_minute: flag.RequestsPerMinute = None,
    timeout: flag.Timeout = None,
    attempts: flag.Attempts = None,
    json: Json = False,
) -> None:
    """Evaluate agents x prompts x models, log each run, and print a leaderboard."""
    options: Options = {
        "agent": agent,
        "model": model,
        "prompt": prompt,
        "registry": registry,
        "suite": suite,
        "split": split,
        "intent": intent,
        "repeats": repeats,
        "seed": seed,
        "max_cost": max_cost,
        "cache": False if no_cache else None,
        "runs_dir": runs_dir,
        "api_base": api_base,
        "api_key_env": api_key_env,
        "temperature": temperature,
        "max_tokens": max_tokens,
        "reasoning_effort": reasoning_effort,
        "price": flag.read_price(price),
        "concurrency": concurrency,
        "requests_per_minute": requests_per_minute,
        "timeout": timeout,
        "attempts": attempts,
    }
    if not dry_run:
        _conclude(lambda: api.run(experiment, **options), fail_under, json)
    elif json:
        print_json({"estimates": [asdict(one) for one in api.estimate(experiment, **options)]})
    else:
        from synthony_eval.cli.views import show_estimates

        out.print(show_estimates(api.estimate(experiment, **options)))


@app.command()
def resume(
    runs: Annotated[list[Path], typer.Argument(help="Run files, or folders of them.")],
    max_cost: flag.MaxCost = None,
    agent: Annotated[str | None, typer.Option(help="Where a Python agent's file is now.")] = None,
    suite: Annotated[str | None, typer.Option(help="Where the suite's file is now.")] = None,
    model: Annotated[str | None, typer.Option(help="Where a local/FOLDER model is now.")] = None,
    fail_under: flag.FailUnder = None,
    api_base: flag.ApiBase = None,
    api_key_env: flag.ApiKeyEnv = None,
    max_tokens: flag.MaxTokens = None,
    price: flag.Price = None,
    concurrency: flag.Concurrency = None,
    requests_per_minute: flag.RequestsPerMinute = None,
    timeout: flag.Timeout = None,
    attempts: flag.Attempts = None,
    json: Json = False,
) -> None:
    """Finish stopped runs. No call that returned is made again."""
    _conclude(
        lambda: api.resume(
            runs,
            max_cost=max_cost,
            agent=agent,
            suite=suite,
            model=model,
            api_base=api_base,
            api_key_env=api_key_env,
            max_tokens=max_tokens,
            price=flag.read_price(price),
            concurrency=concurrency,
            requests_per_minute=requests_per_minute,
            timeout=timeout,
            attempts=attempts,
        ),
        fail_under,
        json,
    )


@app.command()
def score(
    predictions: Annotated[
        Path, typer.Argument(help='A run file, or JSON of {"table/intent": [names]}.')
    ],
    gold: Annotated[
        Path | None, typer.Option(help="JSON of the same form, in place of a suite.")
    ] = None,
    suite: flag.Suite = None,
    split: flag.Split = None,
    intent: flag.Intents = None,
    fail_under: flag.FailUnder = None,
    json: Json = False,
) -> None:
    """Score rankings made elsewhere, or a run file again."""
    from synthony_eval.benchmark.scorer import MetricThreshold
    from synthony_eval.cli.views import show_scorecard

    gates = [MetricThreshold.parse(text) for text in fail_under or ()]
    card = api.score(predictions, gold=gold, suite=suite, split=split, intent=intent)
    if json:
        print_json(asdict(card))
    else:
        out.print(show_scorecard(card))
    problems = [f"Failed: {why}." for gate in gates if (why := gate.failure(card.metrics))]
    if not card.complete:
        problems.append("The run is incomplete. Only its finished cases are scored.")
    exit_on(problems)


def _conclude(work: Callable[[], "api.Results"], fail_under: list[str] | None, json: bool) -> None:
    from synthony_eval.benchmark.scorer import MetricThreshold

    gates = [MetricThreshold.parse(text) for text in fail_under or ()]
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
        for one in results:
            report(f"Wrote {one.path}")
        out.print(api.leaderboard(results))

    for one in (one for one in results if one.summary.failed):
        first = next(result for result in one.results if result.status == "failed")
        count = f"{one.summary.failed} of {one.summary.cases} cases have no valid ranking"
        report(f"{one.header.label}: {count}. In {first.case}: {first.error}")

    if unsure := sum(one.summary.spend.unsure_attempts for one in results):
        report(
            f"{unsure} attempts gave no reply and may have been billed on top of the cost shown."
        )

    problems = [
        f"Failed: {one.header.label}: {why}."
        for one in results
        for gate in gates
        if (why := gate.failure(one.summary.metrics))
    ]
    if stopped := [one for one in results if not one.summary.complete]:
        problems += [f"{one.header.label} is incomplete: {one.summary.stopped}" for one in stopped]
        paths = shlex.join(str(one.path) for one in stopped)
        problems.append(f"To go on: synthony-eval resume {paths}")
    exit_on(problems)
