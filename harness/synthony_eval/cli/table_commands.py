"""The commands for a table of one's own: `profile`, `recommend` and `synthesize`."""

import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import synthony_eval as api
from synthony_eval.cli import flags
from synthony_eval.cli.output import Json, print_json, print_result, report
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
from synthony_eval.files.resources import write_atomically
from synthony_eval.reports.console import err
from synthony_eval.synthesis.synthesizers.methods import PRIVATE

app = typer.Typer()


def _protection_flag(text: str, *names: str, metavar: str | None = "COL") -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="Protection")


TableName = Annotated[str, typer.Argument(help="A file, or a name in the catalogue.")]
Person = Annotated[
    str | None,
    _protection_flag("The column that says who each row is about, or none. Default: inferred."),
]
Public = Annotated[
    list[str] | None,
    _protection_flag(
        "Repeatable. A column whose values are public knowledge, and need no protection."
    ),
]


@app.command()
@with_reading_flags
def profile(
    table: TableName,
    target: Target = None,
    identifier: Identifiers = None,
    data_dir: DataDir = None,
    json: Json = False,
    *,
    reading: ReadingFlags,
) -> None:
    """Show what makes a table hard to synthesize."""
    from synthony_eval.synthesis.tables.profile_report import ProfileReport

    loaded = reading.load(table, target=target, identifiers=identifier, data_dir=data_dir)
    print_result(ProfileReport(api.profile(loaded)), json)


class _RecommendCommand(flags.ModelCommand):
    without = ("price", "concurrency", "requests_per_minute")


@app.command(cls=_RecommendCommand)
@with_reading_flags
def recommend(
    context: typer.Context,
    table: TableName,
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
        typer.Option(help="A name or a file.", show_default="learned, or briefed with --model"),
    ] = None,
    model: Annotated[str | None, typer.Option(help="A LiteLLM name, or local/NAME.")] = None,
    share_column_names: Annotated[
        bool, typer.Option("--share-column-names", help="Let the agent see the columns' names.")
    ] = False,
    suite: Annotated[str, typer.Option(help="The suite to learn from.")] = "extended",
    identifier: Identifiers = None,
    data_dir: DataDir = None,
    json: Json = False,
    *,
    reading: ReadingFlags,
) -> None:
    """Rank the synthesizers for a table of your own, and say why."""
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
            **flags.options(context),
        )
    if arguments := recommendation.arguments:
        is_private = arguments["method"] in PRIVATE
        domain = _domain_file(recommendation.table) if is_private else None
        given = {"domain": domain, "target": target, "identifier": identifier, "data_dir": data_dir}
        typed = _as_typed(arguments | given | vars(reading))
        command = shlex.join(["synthony-eval", "synthesize", table, *typed])
        recommendation = replace(recommendation, command=command)
    print_result(recommendation, json)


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
    table: TableName,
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
    person: Person = None,
    public: Public = None,
    drop: Annotated[
        list[str] | None, _protection_flag("Repeatable. A column to leave out.")
    ] = None,
    domain: Annotated[
        Path | None,
        _protection_flag(
            "The columns' public bounds and levels, for AIM and DPCART. If the file does not "
            "exist, a template is written there.",
            metavar="FILE",
        ),
    ] = None,
    no_protection: Annotated[
        bool,
        _protection_flag(
            "Write the method's raw rows, which can hold real people's values.",
            "--no-protection",
            metavar=None,
        ),
    ] = False,
    json: Json = False,
    *,
    reading: ReadingFlags,
) -> None:
    """Make synthetic copies of a table that protect its people, written as the table is."""
    from synthony_eval.synthesis.synthesizers.private.private_synthesizer import (
        UndeclaredDomainError,
        read_template,
    )
    from synthony_eval.synthesis.synthesizers.releases import check_folder

    given = read_settings(order, predictors, settings)
    if domain:
        if "domain" in given:
            raise InputError("--domain and --set both give the domain. Keep one.")
        given["domain"] = read_template(domain) if domain.exists() else {}
    # This checks the settings before the table is read, and that none is named like an argument.
    name = api.create_synthesizer(method, **given).name
    check_folder(out)
    loaded = reading.load(table, target=target, identifiers=identifier, data_dir=data_dir)
    try:
        releases = api.synthesize(
            loaded,
            name,
            m=m,
            rows=rows,
            seed=seed,
            rules=rules or (),
            skip_rules=skip_rules or (),
            person=person,
            public=public or (),
            drop=drop or (),
            protection=not no_protection,
            **given,
        )
    except UndeclaredDomainError as error:
        path = domain or _domain_file(loaded.name)
        if path.exists() or ("domain" in given and not domain):
            advice = f"these blanks, in the file that you give with --domain:\n{error.template}"
        else:
            write_atomically(path, error.template.encode())
            advice = f"the blanks in {path}, and run this again with --domain {path}."
        raise InputError(f"{error.reason} Fill in {advice}") from None
    files = releases.write(out, file_type)
    if json:
        people = releases.protection.people if releases.protection else None
        print_json(
            {
                "table": releases.table.name,
                "method": name,
                "rows": releases.rows,
                "seed": releases.seed,
                "rules": list(map(str, releases.rules)),
                "files": list(map(str, files)),
                "protected": releases.protected,
                "person": people and people.key,
                "people": people and people.count,
                "columns": releases.actions,
            }
        )
    else:
        seeded = "a secret seed" if releases.seed is None else f"--seed {releases.seed}"
        made = f"{m} {name} release{'s' * (m > 1)} of {releases.rows} rows"
        report(f"Wrote {made} to {out}, with {seeded}.")
        if (suffix := releases.table.form.suffix) != files[0].suffix:
            report(f"For {suffix} files like the table's, add --file-type same.")
        err.print(releases, soft_wrap=True)


def _domain_file(table: str) -> Path:
    return Path(f"{table}-domain.json")
