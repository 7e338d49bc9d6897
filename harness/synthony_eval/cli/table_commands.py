"""The commands for a table of one's own: `profile`, `recommend`, `synthesize` and `assess`."""

import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import synthony_eval as api
from synthony_eval.cli import flags
from synthony_eval.cli.output import Json, check_page, out, print_json, report, write_report
from synthony_eval.cli.table_flags import (
    DataDir,
    Identifiers,
    Order,
    Predictors,
    ReadingFlags,
    Rules,
    SkipRules,
    Target,
    read_settings,
    with_reading_flags,
)
from synthony_eval.errors import InputError
from synthony_eval.reports.console import err

app = typer.Typer()

_INTERVALS = "Intervals"


@app.command()
@with_reading_flags
def profile(
    table: Annotated[str, typer.Argument(help="A file, or a name in the catalogue.")],
    target: Target = None,
    identifier: Identifiers = None,
    data_dir: DataDir = None,
    json: Json = False,
    *,
    reading: ReadingFlags,
) -> None:
    """Show what makes a table hard to synthesize."""
    from synthony_eval.synthesis.tables.profile_terminal import show_profile

    loaded = reading.load(table, target=target, identifiers=identifier, data_dir=data_dir)
    result = api.profile(loaded)
    if json:
        print_json(result.model_dump(mode="json"))
    else:
        out.print(show_profile(result))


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
    from synthony_eval.synthesis.synthesizers.methods import is_built_in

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


@app.command()
@with_reading_flags
def synthesize(
    table: Annotated[str, typer.Argument(help="A file, or a name in the catalogue.")],
    method: Annotated[
        str, typer.Option(metavar="NAME", help="A synthesizer, or a code such as CC or DOT.")
    ] = "CART",
    m: Annotated[int, typer.Option("-m", metavar="COUNT", help="How many releases.")] = 1,
    rows: Annotated[
        int | None, typer.Option(help="In each release. Default: as many as the table has.")
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(help="Default: a new one, which stays secret for AIM and DPCART."),
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="It must hold no earlier releases.")
    ] = Path("releases"),
    file_type: Annotated[
        Literal["csv", "same"],
        typer.Option(help="Write .csv files, or the table's own type, such as Parquet."),
    ] = "csv",
    target: Target = None,
    identifier: Identifiers = None,
    data_dir: DataDir = None,
    order: Order = None,
    predictors: Predictors = None,
    rules: Rules = None,
    skip_rules: SkipRules = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=VALUE",
            help="Repeatable. A setting, such as epsilon=2. Write a list or mapping as JSON.",
        ),
    ] = None,
    json: Json = False,
    *,
    reading: ReadingFlags,
) -> None:
    """Fit a synthesizer to a table, and write each release as the table is written."""
    from synthony_eval.synthesis.synthesizers.releases import check_folder
    from synthony_eval.synthesis.tables.read.options import listed

    synthesizer = api.create_synthesizer(method, **read_settings(order, predictors, settings))
    check_folder(out)
    loaded = reading.load(table, target=target, identifiers=identifier, data_dir=data_dir)
    releases = api.synthesize(
        loaded,
        synthesizer,
        m=m,
        rows=rows,
        seed=seed,
        rules=rules or (),
        skip_rules=skip_rules or (),
    )
    files = releases.write(out, file_type)
    if json:
        print_json(
            {
                "table": releases.table.name,
                "method": synthesizer.name,
                "rows": releases.rows,
                "seed": releases.seed,
                "rules": list(map(str, releases.rules)),
                "files": list(map(str, files)),
            }
        )
    else:
        seeded = "a secret seed" if releases.seed is None else f"--seed {releases.seed}"
        report(
            f"Wrote {m} {synthesizer.name} release{'s' * (m > 1)} of {releases.rows} rows "
            f"to {out}, with {seeded}."
        )
        if (suffix := releases.table.form.suffix) != files[0].suffix:
            report(f"For {suffix} files like the table's, add --file-type same.")
        if replaced := releases.table.columns("identifier"):
            report(f"New values stand in for the identifiers {', '.join(map(repr, replaced))}.")
        if releases.rules:
            inferred = not all(rule.declared for rule in releases.rules)
            advice = " To drop a rule that the real rows only happen to obey, use --skip-rule."
            report(f"Every row keeps {listed(releases.rules)}.{advice * inferred}")
        if synthesizer.settings.get("proper"):
            report("The synthesis was proper: assess these releases with --proper.")


@app.command()
@with_reading_flags
def assess(
    real: Annotated[str, typer.Argument(help="The table that the synthesizer was fitted on.")],
    synthetic: Annotated[
        list[Path], typer.Argument(help="Releases of one synthesizer: files, or folders of them.")
    ],
    regression: Annotated[
        list[str] | None,
        typer.Option(metavar="FORMULA", help="Such as 'log(income + 1) ~ age + sex'. Repeatable."),
    ] = None,
    share: Annotated[
        list[str] | None,
        typer.Option(metavar="CONDITION", help="Such as 'sex == \"F\" & age > 60'. Repeatable."),
    ] = None,
    reference: Annotated[
        list[str] | None,
        typer.Option(metavar="COL=LEVEL", help="A reference level. Default: the first, sorted."),
    ] = None,
    holdout: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Real rows that the synthesizer never saw.")
    ] = None,
    target: Target = None,
    identifier: Identifiers = None,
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
        typer.Option(metavar="MEASURE", help="Save time on pmse, classification or scores."),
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
    """Check whether synthetic releases copy real rows, and give the real table's answers."""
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
            proper=proper,
            variance=variance,
            clip=clip,
            interactions=interactions,
            skip=skipped,
            seed=seed,
            data_dir=data_dir,
            **reading.options,
        )
    if json:
        print_json(assessment.as_dict())
    else:
        out.print(assessment)
    if html:
        write_report(html, assessment.to_html())


def _read_reference(text: str) -> tuple[str, str]:
    column, equals, level = text.partition("=")
    if not equals:
        raise InputError(f"--reference takes a column and a level, such as sex=F, not {text!r}.")
    return column.strip(), level.strip()
