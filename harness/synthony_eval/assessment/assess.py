"""`assess`: a real table and its releases in, findings out, in every format."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

from pandas.api.types import is_bool_dtype, is_numeric_dtype
from rich.console import Console, ConsoleOptions
from rich.text import Text

from synthony_eval.assessment.assessment_terminal import show_findings
from synthony_eval.assessment.assessor import AssessmentPlan, Assessor, Slow
from synthony_eval.assessment.coded_rows import real_rows
from synthony_eval.assessment.distributions import Histogram
from synthony_eval.assessment.findings import AssessmentFindings
from synthony_eval.assessment.overlap import Rule, Variance
from synthony_eval.assessment.release_reader import Release, open_held_out, open_releases
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.synthesizers.releases import Releases
from synthony_eval.tables.load import Source, load_table
from synthony_eval.tables.table import Table


@dataclass(frozen=True)
class Assessment:
    """Print it with rich, or export it."""

    findings: AssessmentFindings
    _histograms: Sequence[Histogram] = field(repr=False)

    def as_dict(self) -> dict[str, Any]:
        """As `--json` shows it."""
        return self.findings.model_dump(mode="json")

    def to_html(self) -> str:
        """One page that needs no other file and no network."""
        from synthony_eval.assessment.assessment_page import render_page

        return render_page(self.findings, self._histograms)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        return show_findings(self.findings, options.max_width)


def assess(
    real: Source,
    synthetic: Release | Iterable[Release],
    *,
    regressions: str | Iterable[str] = (),
    shares: str | Iterable[str] = (),
    references: Mapping[str, str] | None = None,
    holdout: Release | None = None,
    target: str | None = None,
    identifiers: str | Iterable[str] = (),
    proper: bool | None = None,
    variance: Variance = "raab",
    clip: bool = True,
    interactions: bool = False,
    skip: Slow | Iterable[Slow] = (),
    seed: int = 0,
    data_dir: str | Path | None = None,
    **reading: Any,
) -> Assessment:
    """Compare releases with the `real` rows that their synthesizer was fitted on.

    `synthetic` is a file, a folder of them, a DataFrame, or any iterable of these, which is read
    once and one at a time. `holdout` has real rows that the synthesizer never saw. Whether the
    synthesis was `proper` is known of what `synthesize` returns, and is otherwise taken to be no.
    `reading` are options of `load_table`, such as `decimal`.
    """
    if proper is None:
        proper = isinstance(synthetic, Releases) and bool(
            synthetic.synthesizer.settings.get("proper")
        )
    skipped = [skip] if isinstance(skip, str) else list(skip)
    for kind, names, choices in (("variance", [variance], Variance), ("measure", skipped, Slow)):
        if unknown := [name for name in names if name not in get_args(choices)]:
            raise unknown_name(kind, str(unknown[0]), get_args(choices))
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")
    plan = AssessmentPlan(
        regressions=[regressions] if isinstance(regressions, str) else list(regressions),
        shares=[shares] if isinstance(shares, str) else list(shares),
        references=references or {},
        rule=Rule(variance, proper, clip),
        interactions=interactions,
        skip=skipped,
        seed=seed,
    )
    typed = load_table(real, target=target, identifiers=identifiers, data_dir=data_dir, **reading)
    rows = real_rows(typed if isinstance(real, Table) else _as_without_target(typed))
    held_out = None if holdout is None else open_held_out(holdout, rows, typed.reading)
    assessor = Assessor(typed, rows, held_out, plan)
    files = [
        Path(one).expanduser().resolve() for one in (real, holdout) if isinstance(one, str | Path)
    ]
    for release in open_releases(synthetic, rows, typed.reading, files):
        assessor.add(release)
    return Assessment(assessor.findings(), assessor.marginals.histograms)


def _as_without_target(table: Table) -> Table:
    """Naming a target turns a few whole numbers into classes, which must not change a formula."""
    if table.target is None or table.group or table.kinds[table.target] != "categorical":
        return table
    column = table.frame[table.target]
    if table.target in table.reading.kinds or is_bool_dtype(column) or not is_numeric_dtype(column):
        return table
    return replace(table, kinds={**table.kinds, table.target: "numeric"})
