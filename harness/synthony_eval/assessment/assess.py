"""`assess`: apply every measure to a stream of releases, of which only a few sums are kept."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype
from rich.console import Console, ConsoleOptions
from rich.text import Text

from synthony_eval.assessment.assessment_terminal import show_findings
from synthony_eval.assessment.coded_rows import (
    CodedRows,
    Release,
    code_real_table,
    open_held_out,
    open_releases,
)
from synthony_eval.assessment.combined_estimates import CombinedEstimates, Means, Share, some_names
from synthony_eval.assessment.distributions import Histogram, Marginals
from synthony_eval.assessment.expressions import level_place
from synthony_eval.assessment.findings import (
    AssessmentFindings,
    ClassificationFinding,
    DivergenceFinding,
    PropensityFinding,
)
from synthony_eval.assessment.overlap import OverlapRule, Variance
from synthony_eval.assessment.propensity import Propensity, logit_pmse, tree_pmse
from synthony_eval.assessment.regression import Regression
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.scores.columns import align
from synthony_eval.scores.fidelity import pairs, shapes
from synthony_eval.synthesizers.releases import Releases
from synthony_eval.tables.load import Source, load_table
from synthony_eval.tables.profiles import Kind
from synthony_eval.tables.table import Table

# `privacy` measures every synthetic and held-out row against every real one, so these are cut.
_MAX_SCORED_ROWS = 10_000

SlowMeasure = Literal["pmse", "classification", "scores"]


@dataclass(frozen=True)
class Assessment:
    """The result of `assess`. Print it with rich, read its `findings`, or export it."""

    findings: AssessmentFindings
    _histograms: Sequence[Histogram] = field(repr=False)

    def as_dict(self) -> dict[str, Any]:
        """Return the findings as `--json` prints them."""
        return self.findings.model_dump(mode="json")

    def to_html(self) -> str:
        """Return one page that needs no other file and no network."""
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
    skip: SlowMeasure | Iterable[SlowMeasure] = (),
    seed: int = 0,
    data_dir: str | Path | None = None,
    **reading: Any,
) -> Assessment:
    """Compare synthetic releases with the real rows that their synthesizer was fitted on.

    Args:
        real: The real table, in any form that `load_table` takes.
        synthetic: A file, a folder of files, a DataFrame, or any iterable of these. The releases
            are read once, one at a time, and are taken to come from one synthesizer.
        regressions: Formulas to compare, such as `"log(income + 1) ~ age + sex"`.
        shares: Conditions whose share of rows is compared, such as `"age > 60"`.
        references: A reference level for any column. The default is its first, sorted.
        holdout: Real rows that the synthesizer never saw, for `privacy`, `utility` and accuracy.
        target: The column to predict.
        identifiers: Columns that are not compared.
        proper: Whether the synthesizer drew its parameters anew for each release. What
            `synthesize` returns says so itself, and anything else is taken not to be proper.
        variance: The rule for the variance of the releases' combined estimate.
        clip: Whether intervals that do not meet overlap 0, rather than less.
        interactions: Whether the logit pMSE is given every pair of columns.
        skip: Any of `pmse`, `classification` and `scores`, to save their time.
        seed: The seed of the trees and forests.
        data_dir: Where the catalogue's tables are kept.
        **reading: Options of `load_table`, such as `decimal`.

    Raises:
        InputError: If a table, a formula or an option cannot be used.
    """
    if proper is None:
        proper = isinstance(synthetic, Releases) and bool(
            synthetic.synthesizer.settings.get("proper")
        )
    skipped = [skip] if isinstance(skip, str) else list(skip)
    for kind, names, choices in (
        ("variance", [variance], Variance),
        ("measure", skipped, SlowMeasure),
    ):
        if unknown := [name for name in names if name not in get_args(choices)]:
            raise unknown_name(kind, str(unknown[0]), get_args(choices))
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")
    plan = _AssessmentPlan(
        regressions=[regressions] if isinstance(regressions, str) else list(regressions),
        shares=[shares] if isinstance(shares, str) else list(shares),
        references=references or {},
        rule=OverlapRule(variance, proper, clip),
        interactions=interactions,
        skip=skipped,
        seed=seed,
    )
    typed = load_table(real, target=target, identifiers=identifiers, data_dir=data_dir, **reading)
    table = typed if isinstance(real, Table) else _as_without_target(typed)
    rows = code_real_table(table)
    held_out = None if holdout is None else open_held_out(holdout, table, rows)
    assessor = _Assessor(typed, rows, held_out, plan)
    files = [
        Path(source).expanduser().resolve()
        for source in (real, holdout)
        if isinstance(source, str | Path)
    ]
    for release in open_releases(synthetic, table, rows, files):
        assessor.add(release)
    return Assessment(assessor.findings(), assessor.marginals.histograms)


@dataclass(frozen=True)
class _AssessmentPlan:
    """The options of `assess` that decide what is measured."""

    regressions: Sequence[str]
    shares: Sequence[str]
    references: Mapping[str, str]
    rule: OverlapRule
    interactions: bool
    skip: Collection[SlowMeasure]
    seed: int


class _Assessor:
    """Running totals of every measure. A wrong plan raises before any release is read."""

    def __init__(
        self, typed: Table, real: CodedRows, held_out: CodedRows | None, plan: _AssessmentPlan
    ) -> None:
        self._typed, self._real, self._held_out, self._plan = typed, real, held_out, plan
        for name, level in plan.references.items():
            if name not in real.columns:
                raise unknown_name("column for a reference level", name, real.columns)
            if (levels := real.columns[name].levels) is not None:
                level_place(level, levels, name)
        self._models = [Regression(text, real, plan.references) for text in plan.regressions]
        self._fits = [CombinedEstimates(model, plan.rule) for model in self._models]
        self._shares = [
            CombinedEstimates(Share(condition, real), plan.rule) for condition in plan.shares
        ]
        self._means = CombinedEstimates(Means(real), plan.rule)
        self.marginals = Marginals(real)
        self._classification = None
        has_classes = typed.target is not None and typed.kinds[typed.target] == "categorical"
        if held_out and has_classes and "classification" not in plan.skip:
            from synthony_eval.assessment.classification import Classification

            self._classification = Classification(str(typed.target), real, held_out, seed=plan.seed)
        self._logit, self._tree, self._agreement = _Averages(), _Averages(), _Averages()
        self._scores, self._details = _Averages(), _Averages()
        self._tree_nulls: dict[int, float] = {}
        self._releases = self._rows = self._unconverged = 0

    def add(self, release: CodedRows) -> None:
        plan = self._plan
        self._releases += 1
        self._rows += release.size
        for combination in (*self._fits, *self._shares, self._means):
            combination.add(release)
        self.marginals.add(release)
        if "pmse" not in plan.skip:
            logit = logit_pmse(release, interactions=plan.interactions)
            tree = tree_pmse(release, plan.seed, expected=self._tree_nulls.get(release.size))
            self._tree_nulls[release.size] = tree.expected
            self._unconverged += not logit.converged
            self._logit.add(pmse=logit.pmse, expected=logit.expected)
            self._tree.add(pmse=tree.pmse, expected=tree.expected)
        if self._classification:
            self._agreement.add(**asdict(self._classification.measure(release)))
        if "scores" not in plan.skip:
            scores, details = _oracle_scores(release, self._held_out, self._typed, plan.seed)
            self._scores.add(**scores)
            self._details.add(**details)

    def findings(self) -> AssessmentFindings:
        rule = self._plan.rule
        if not self._releases:
            raise InputError("There is no release to assess. Give a file, a folder or a DataFrame.")
        if rule.variance == "between" and self._releases < 2:
            raise InputError("The variance between releases needs two. Give more, or use raab.")
        divergence = self.marginals.finding()
        return AssessmentFindings(
            table=self._real.table.name,
            rows=self._real.size,
            releases=self._releases,
            release_rows=self._rows / self._releases,
            held_out_rows=self._held_out.size if self._held_out else None,
            variance=rule.variance,
            proper=rule.proper,
            clipped=rule.clip,
            regressions=list(map(CombinedEstimates.of_regression, self._fits, self._models)),
            means=self._means.of_means(),
            shares=[share.quantities()[0] for share in self._shares],
            divergence=divergence,
            pmse=dict(self._propensities()),
            classification=self._classified(),
            scores=self._scores.means(),
            details=self._details.means(),
            notes=list(self._notes(divergence)),
        )

    def _propensities(self) -> Iterator[tuple[str, PropensityFinding]]:
        for model, averages in (("logit", self._logit), ("tree", self._tree)):
            if means := averages.means():
                mean = Propensity(means["pmse"], means["expected"])
                yield model, PropensityFinding(pmse=mean.pmse, ratio=mean.ratio)

    def _classified(self) -> ClassificationFinding | None:
        if not (model := self._classification):
            return None
        return ClassificationFinding(
            target=str(self._typed.target),
            test_rows=model.test_rows,
            majority_accuracy=model.majority_accuracy,
            real_accuracy=model.real_accuracy,
            **self._agreement.means(),
        )

    def _notes(self, divergence: DivergenceFinding) -> Iterator[str]:
        for column in divergence.columns:
            if column.new_levels:
                new = some_names(list(map(repr, column.new_levels)))
                yield f"{column.name} has levels that the real table lacks: {new}."
            if column.absent_levels:
                absent = some_names(list(map(repr, column.absent_levels)))
                yield f"{column.name} has real levels that no release holds: {absent}."
        for name, share in self.marginals.beyond_range().items():
            yield f"{name} is outside its real range in {share:.0%} of the synthetic rows."
        if names := self._real.table.columns("identifier"):
            yield f"Identifiers are not compared: {some_names(names)}."
        if self._unconverged:
            yield f"The logit pMSE's fit did not converge for {self._unconverged} of the releases."
        if self._details.means().get("held_out_copy_rate") == 1:
            yield (
                "Every held-out row equals a real one. If the synthesizer saw them, the figures "
                "that rest on them reward copying."
            )


class _Averages:
    """The mean of each named figure, over the releases that gave it."""

    def __init__(self) -> None:
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._counts: Counter[str] = Counter()

    def add(self, **figures: float) -> None:
        for name, figure in figures.items():
            self._sums[name] += figure
            self._counts[name] += 1

    def means(self) -> dict[str, float]:
        return {name: total / self._counts[name] for name, total in self._sums.items()}


def _oracle_scores(
    release: CodedRows, held_out: CodedRows | None, typed: Table, seed: int
) -> tuple[dict[str, float], dict[str, float]]:
    """Return one release's scores and their details.

    `typed` is the real table as it was loaded, which says whether the target is a class or a
    number.
    """
    kinds: dict[str, Kind] = {
        name: "numeric" if values.levels is None else "categorical"
        for name, values in release.columns.items()
    }
    target = None if typed.target is None else str(typed.target)
    if typed.target is not None and typed.kinds[typed.target] == "categorical":
        kinds[str(target)] = "categorical"
    real, synthetic = Table(_to_frame(release.real), kinds, typed.name, target), _to_frame(release)
    columns = align(real, real, synthetic)
    scores = {"shapes": shapes(columns), "pairs": pairs(columns)}
    if held_out is None:
        return scores, {}
    from synthony_eval.scores.table_scores import score_table

    test, synthetic = (
        frame.sample(_MAX_SCORED_ROWS, random_state=seed)
        if len(frame) > _MAX_SCORED_ROWS
        else frame
        for frame in (_to_frame(held_out), synthetic)
    )
    card = score_table(real, Table(test, kinds), synthetic, seed)
    return card.scores | scores, card.details


def _to_frame(rows: CodedRows) -> pd.DataFrame:
    return pd.DataFrame(
        {
            name: values.numbers
            if values.levels is None
            else pd.Categorical.from_codes(
                np.nan_to_num(values.numbers, nan=-1).astype(np.int64), pd.Index(values.levels)
            )
            for name, values in rows.columns.items()
        }
    )


def _as_without_target(table: Table) -> Table:
    """Undo the turning of a numeric target into classes, which would change a formula."""
    if table.target is None or table.group or table.kinds[table.target] != "categorical":
        return table
    column = table.frame[table.target]
    if table.target in table.reading.kinds or is_bool_dtype(column) or not is_numeric_dtype(column):
        return table
    return replace(table, kinds={**table.kinds, table.target: "numeric"})
