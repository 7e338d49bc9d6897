"""`assess`: apply every measure to a stream of releases, of which only a few sums are kept."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from synthony_eval.errors import InputError, unknown_name
from synthony_eval.reports.console import show_log
from synthony_eval.reports.parts import Report
from synthony_eval.reports.reportable import Reportable
from synthony_eval.reports.text import count
from synthony_eval.synthesis.assessment.assessment_report import assessment_report
from synthony_eval.synthesis.assessment.assessment_results import (
    AssessmentFindings,
    BrokenRule,
    ClassificationFinding,
    DivergenceFinding,
    PropensityFinding,
)
from synthony_eval.synthesis.assessment.coded_rows import (
    CodedRows,
    Release,
    read_held_out,
    read_releases,
)
from synthony_eval.synthesis.assessment.combined_estimates import CombinedEstimates, Means, Share
from synthony_eval.synthesis.assessment.distributions import Marginals, Relationships
from synthony_eval.synthesis.assessment.expressions import level_place
from synthony_eval.synthesis.assessment.histogram import Histogram
from synthony_eval.synthesis.assessment.leaks import LeakFinder
from synthony_eval.synthesis.assessment.overlap import OverlapRule, Variance
from synthony_eval.synthesis.assessment.propensity import Propensity, logit_pmse, tree_pmse
from synthony_eval.synthesis.assessment.real_table import RealTable
from synthony_eval.synthesis.assessment.regression import Regression
from synthony_eval.synthesis.assessment.verdict import describe_copies, with_verdict
from synthony_eval.synthesis.protection.people import POOLED
from synthony_eval.synthesis.scores.columns import align
from synthony_eval.synthesis.scores.fidelity import pairs, shapes
from synthony_eval.synthesis.synthesizers.releases import Releases
from synthony_eval.synthesis.synthesizers.rules import find_rules
from synthony_eval.synthesis.tables.load import Source, load_table
from synthony_eval.synthesis.tables.read.options import listed
from synthony_eval.synthesis.tables.table import Table

logger = logging.getLogger(__name__)

# The measures that fit a model to the rows take a seeded sample of a table that has more.
_MAX_MODELLED_ROWS = 30_000
_MAX_SCORED_ROWS = 10_000
# `privacy` must search all real rows, or it would miss the one that was copied. In a large table
# fewer synthetic rows are searched for instead.
_MAX_PRIVACY_QUERIES = 3_000
_RULES_NOTED = 5

SlowMeasure = Literal["pmse", "classification", "scores"]


@dataclass(frozen=True, repr=False)
class Assessment(Reportable):
    """The result of `assess`. Print it, read its `findings`, or export it."""

    findings: AssessmentFindings
    _histograms: Mapping[str, Histogram]

    def as_dict(self) -> dict[str, Any]:
        """Return the findings as `--json` prints them."""
        return self.findings.model_dump(mode="json")

    def report(self) -> Report:
        return assessment_report(self.findings, self._histograms)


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
    person: str | None = None,
    public: str | Iterable[str] = (),
    proper: bool | None = None,
    variance: Variance = "raab",
    clip: bool = True,
    interactions: bool = False,
    skip: SlowMeasure | Iterable[SlowMeasure] = (),
    seed: int = 0,
    data_dir: str | Path | None = None,
    progress: bool = True,
    **reading: Any,
) -> Assessment:
    """Check releases for leaks, and compare them with the real rows that they were made from.

    The findings open with a verdict in words, and `findings.leaks` is empty unless a release must
    not be shared. They hold no value that fewer than five people hold. Of a table of over 30,000
    rows the slow measures take a seeded sample, but leaks are always sought among all rows.

    Args:
        real: The real table, in any form that `load_table` takes.
        synthetic: A file, a folder of files, a DataFrame, or any iterable of these. The releases
            are read once, one at a time, and are taken to come from one synthesizer.
        regressions: Formulas to compare, such as `"log(income + 1) ~ age + sex"`.
        shares: Conditions whose share of rows is compared, such as `"age > 60"`.
        references: A reference level for any column. The default is its first, sorted.
        holdout: Real rows that the synthesizer never saw, for `privacy`, `utility` and accuracy.
        target: The column to predict.
        identifiers: Further columns that point at people. They are not compared.
        person: The column that says whose each row is, or `none`. The default is to infer it.
        public: Columns that point at nobody, so that their values may be released and reported.
        proper: Whether the synthesizer drew its parameters anew for each release. What
            `synthesize` returns says so itself, and anything else is taken not to be proper.
        variance: The rule for the variance of the releases' combined estimate.
        clip: Whether intervals that do not meet overlap 0, rather than less.
        interactions: Whether the logit pMSE is given every pair of columns.
        skip: Any of `pmse`, `classification` and `scores`, to save their time.
        seed: The seed of the trees, the forests and the sample of a large table.
        data_dir: Where the catalogue's tables are kept.
        progress: Whether each step on a large table is announced on stderr.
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
    original = RealTable(table, person, [public] if isinstance(public, str) else list(public))
    files = [
        Path(source).expanduser().resolve()
        for source in (real, holdout)
        if isinstance(source, str | Path)
    ]
    with show_log(progress):
        releases = read_releases(synthetic, original.table, files)
        if (first := next(releases, None)) is None:
            raise InputError("There is no release to assess. Give a file, a folder or a DataFrame.")
        original.keep_columns_of(*first)
        releases, first = chain(iter([first]), releases), None
        held_out = None if holdout is None else read_held_out(holdout, original.table)
        assessor = _Assessor(typed, original, held_out, plan)
        for frame, name in releases:
            assessor.add(frame, name)
    return Assessment(assessor.findings(), assessor.histograms)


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
    """Running totals of every measure. A wrong plan raises before any release is measured."""

    def __init__(
        self,
        typed: Table,
        original: RealTable,
        held_out: tuple[pd.DataFrame, str] | None,
        plan: _AssessmentPlan,
    ) -> None:
        self._typed, self._original, self._plan = typed, original, plan
        self._real = real = original.pooled
        self._held_out = None if held_out is None else original.code(*held_out)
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
        self._marginals, self._leaks = Marginals(original.comparable), LeakFinder(original)
        self.histograms = {name: Histogram(name, original.comparable) for name in real.columns}
        self._order_rules = find_rules(real.table)
        self._broken: Counter[str] = Counter()
        self._rng = np.random.default_rng(plan.seed)
        self._sample = original.comparable.sample(_MAX_MODELLED_ROWS, self._rng, None)
        self._relationships = Relationships(self._sample, self._order_rules)
        self._classification = None
        has_classes = typed.target is not None and typed.kinds[typed.target] == "categorical"
        if self._held_out and has_classes and "classification" not in plan.skip:
            from synthony_eval.synthesis.assessment.classification import Classification

            self._announce(real, "training a classifier")
            test = original.pool(self._held_out).sample(_MAX_MODELLED_ROWS, self._rng, self._sample)
            self._classification = Classification(
                str(typed.target), self._sample, test, seed=plan.seed
            )
        self._logit, self._tree, self._agreement = _Averages(), _Averages(), _Averages()
        self._scores, self._details = _Averages(), _Averages()
        self._tree_nulls: dict[int, float] = {}
        self._releases = self._rows = self._unconverged = 0

    def add(self, frame: pd.DataFrame, name: str) -> None:
        self._original.check_columns(frame, name)
        plan, exact = self._plan, self._original.code(frame, name)
        release = self._original.pool(exact)
        self._releases += 1
        self._rows += release.size
        self._announce(release, "looking for leaks")
        self._leaks.add(frame, exact, release)
        self._announce(release, "comparing estimates and distributions")
        for rule in self._order_rules:
            lower, upper = (release.columns[name].numbers for name in (rule.lower, rule.upper))
            self._broken[str(rule)] += int(np.sum(rule.is_broken(lower, upper)))
        for estimates in (*self._fits, *self._shares, self._means):
            estimates.add(release)
        self._marginals.add(release)
        for histogram in self.histograms.values():
            histogram.add(release)
        sample = release.sample(_MAX_MODELLED_ROWS, self._rng, self._sample)
        self._relationships.add(sample)
        if "pmse" not in plan.skip:
            self._announce(release, "measuring pMSE")
            logit = logit_pmse(sample, interactions=plan.interactions)
            tree = tree_pmse(sample, plan.seed, expected=self._tree_nulls.get(sample.size))
            self._tree_nulls[sample.size] = tree.expected
            self._unconverged += not logit.converged
            self._logit.add(pmse=logit.pmse, expected=logit.expected)
            self._tree.add(pmse=tree.pmse, expected=tree.expected)
        if self._classification:
            self._announce(release, "training a classifier")
            self._agreement.add(**asdict(self._classification.measure(sample)))
        if "scores" not in plan.skip:
            self._announce(release, "scoring")
            scores, details = _oracle_scores(exact, self._held_out, self._typed, plan.seed)
            self._scores.add(**scores)
            self._details.add(**details)

    def findings(self) -> AssessmentFindings:
        rule = self._plan.rule
        if rule.variance == "between" and self._releases < 2:
            raise InputError("The variance between releases needs two. Give more, or use raab.")
        divergence = self._marginals.finding(self._original.pooled_shares, self._leaks.mentioning)
        findings = AssessmentFindings(
            verdict="",
            leaks=self._leaks.leaks,
            fit_for=[],
            unfit_for=[],
            copied_rows=self._leaks.copies,
            broken_rules=[
                BrokenRule(rule=text, share=rows / self._rows)
                for text, rows in self._broken.most_common()
                if rows
            ],
            table=self._real.table.name,
            rows=self._real.size,
            people=self._real.people_count,
            person=self._original.key,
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
            relationships=self._relationships.finding(),
            pmse=dict(self._propensities()),
            classification=self._classified(),
            scores=self._scores.means(),
            details=self._details.means(),
            notes=list(self._notes(divergence)),
        )
        return with_verdict(findings)

    def _announce(self, rows: CodedRows, step: str) -> None:
        """Log a step if a table is large enough for anyone to be waiting."""
        if max(rows.size, self._real.size) > _MAX_MODELLED_ROWS:
            logger.info("%s, %s rows: %s", rows.name, f"{rows.size:,}", step)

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
        if copies := describe_copies(self._leaks.copies):
            yield copies
        yield from self._leaks.notes()
        for rule, rows in self._broken.most_common(_RULES_NOTED):
            if rows:
                yield f"Every real row obeys {rule}, and {count(rows, 'synthetic row')} broke it."
        for column in divergence.columns:
            if column.new_levels:
                new = listed(map(repr, column.new_levels))
                yield f"{column.name} has levels that the real table lacks: {new}."
            if column.absent_levels:
                absent = listed(map(repr, column.absent_levels))
                yield f"{column.name} has real levels that no release holds: {absent}."
        for name, share in self._marginals.beyond_range().items():
            yield f"{name} is outside its real range in {share:.0%} of the synthetic rows."
        if names := list(self._original.pooled_shares):
            yield (
                f"Levels that fewer than five people hold are compared as one, {POOLED!r}, "
                f"in: {listed(names)}."
            )
        if names := self._original.dropped:
            yield f"The releases leave out {listed(names)}."
        if names := self._real.table.columns("identifier"):
            yield f"Identifiers are not compared: {listed(names, shown=12)}."
        if self._unconverged:
            yield f"The logit pMSE's fit did not converge for {self._unconverged} of the releases."
        if self._details.means().get("held_out_copy_rate") == 1:
            yield (
                "Every held-out row equals a real one. If the synthesizer saw them, the figures "
                "that rest on them reward copying."
            )
        yield from self._notes_on_samples()

    def _notes_on_samples(self) -> Iterator[str]:
        largest, seed = max(release.rows for release in self._leaks.copies), self._plan.seed
        held_out = self._held_out.size if self._held_out and self._classification else 0
        if max(largest, self._real.size, held_out) > _MAX_MODELLED_ROWS:
            measures = ["relationships", *["pMSE"] * ("pmse" not in self._plan.skip)]
            measures += ["accuracy"] * bool(self._classification)
            yield (
                f"A random sample of at most {_MAX_MODELLED_ROWS:,} rows of each table (seed "
                f"{seed}) was used for: {', '.join(measures)}. Leaks were sought in all rows."
            )
        if self._held_out and "scores" not in self._plan.skip:
            most_held_out, queries = _scored_rows(self._real)
            if largest > queries or self._held_out.size > most_held_out:
                yield (
                    f"Utility and privacy use a random sample (seed {seed}) of at most "
                    f"{most_held_out:,} held-out and {_MAX_SCORED_ROWS:,} synthetic rows. Privacy "
                    f"sets at most {queries:,} synthetic rows against every real one."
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
    real, synthetic = release.real.to_table(), release.to_table().frame
    if typed.target is not None:
        is_class = typed.kinds[typed.target] == "categorical"
        kinds = {**real.kinds, str(typed.target): "categorical"} if is_class else real.kinds
        real = replace(real, kinds=kinds, target=str(typed.target))
    # These two need no held-out rows, and are quick enough to take every row.
    columns = align(real, replace(real, frame=real.frame[:1]), synthetic)
    scores = {"shapes": shapes(columns), "pairs": pairs(columns)}
    if held_out is None:
        return scores, {}
    from synthony_eval.synthesis.scores.table_scores import score_table

    most_held_out, queries = _scored_rows(release.real)
    # Rows beyond `queries` are shuffled, since privacy takes the first ones.
    test, synthetic = (
        frame.sample(min(len(frame), most), random_state=seed) if len(frame) > queries else frame
        for frame, most in (
            (held_out.to_table().frame, most_held_out),
            (synthetic, _MAX_SCORED_ROWS),
        )
    )
    card = score_table(real, Table(test, real.kinds), synthetic, seed, queries)
    return card.scores | scores, card.details


def _scored_rows(real: CodedRows) -> tuple[int, int]:
    """Return the most held-out rows that are scored, and the most rows that privacy searches for.

    Privacy is noisy if held-out rows are a small share of all, so a large table keeps more of them.
    """
    if real.size <= _MAX_MODELLED_ROWS:
        return _MAX_SCORED_ROWS, _MAX_SCORED_ROWS
    return real.size // 3, _MAX_PRIVACY_QUERIES


def _as_without_target(table: Table) -> Table:
    """Undo the turning of a numeric target into classes, which would change a formula."""
    if table.target is None or table.group or table.kinds[table.target] != "categorical":
        return table
    column = table.frame[table.target]
    if table.target in table.reading.kinds or is_bool_dtype(column) or not is_numeric_dtype(column):
        return table
    return replace(table, kinds={**table.kinds, table.target: "numeric"})
