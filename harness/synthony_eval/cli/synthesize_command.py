"""The command that writes synthetic copies of a table: `synthesize`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import synthony_eval as api
from synthony_eval.cli.output import Json, print_json, report
from synthony_eval.cli.synthesizer_flags import Order, Predictors, Rules, SkipRules, read_settings
from synthony_eval.cli.table_commands import DataDir, Identifiers, Target
from synthony_eval.cli.table_flags import ReadingFlags, with_reading_flags

app = typer.Typer()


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
    from synthony_eval.synthesizers.releases import check_folder
    from synthony_eval.tables.read.options import listed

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
