"""`assess`: apply every measure to a stream of releases, of which only a few figures are kept."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from synthony_eval.errors import InputError, check_known
from synthony_eval.reports.console import show_log
from synthony_eval.reports.text import count
from synthony_eval.synthesis.assessment import results
from synthony_eval.synthesis.assessment.assessment_report import Assessment
from synthony_eval.synthesis.assessment.coded_rows import CodedRows
from synthony_eval.synthesis.assessment.distributions import Marginals, Relationships
from synthony_eval.synthesis.assessment.estimates import Estimates, Means, OverlapRule, Share
from synthony_eval.synthesis.assessment.expressions import level_place
from synthony_eval.synthesis.assessment.leaks import LeakFinder
from synthony_eval.synthesis.assessment.propensity import Propensity, logit_pmse, tree_pmse
from synthony_eval.synthesis.assessment.real_table import RealTable, Release, read_releases
from synthony_eval.synthesis.assessment.regression import Regression
from synthony_eval.synthesis.assessment.verdict import with_verdict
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
_Figures = list[dict[str, float]]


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
    variance: results.Variance = "raab",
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
    skipped = _as_list(skip)
    check_known("variance", get_args(results.Variance), variance)
    check_known("measure", get_args(SlowMeasure), *skipped)
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")
    typed = load_table(real, target=target, identifiers=identifiers, data_dir=data_dir, **reading)
    table = typed if isinstance(real, Table) else _as_without_target(typed)
    original = RealTable(table, person, _as_list(public))
    files = [Path(f).expanduser().resolve() for f in (real, holdout) if isinstance(f, str | Path)]
    with show_log(progress):
        releases = read_releases(synthetic, original.table, files)
        if (first := next(releases, None)) is None:
            raise InputError("There is no release to assess. Give a file, a folder or a DataFrame.")
        original.keep_columns_of(*first)
        releases, first = chain(iter([first]), releases), None
        held_out = None if holdout is None else original.read_held_out(holdout)
        rows = original.pooled
        _check_references(references or {}, rows)
        models = [Regression(formula, rows, references) for formula in _as_list(regressions)]
        conditions = [Share(condition, rows) for condition in _as_list(shares)]
        assessor = _Assessor(
            typed, original, held_out, models, conditions, interactions, skipped, seed
        )
        for frame, name in releases:
            assessor.add(frame, name)
    findings = assessor.findings(OverlapRule(variance, proper, clip))
    return Assessment(findings, assessor.marginals.histograms)


@dataclass
class _Assessor:
    """Every measure, set up on the real table, and what it has found in the releases so far."""

    typed: Table
    """The real table as it was loaded, which says whether the target is a class or a number."""
    original: RealTable
    held_out: CodedRows | None
    models: list[Regression]
    shares: list[Share]
    interactions: bool
    skip: Collection[str]
    seed: int

    def __post_init__(self) -> None:
        self._real, comparable = self.original.pooled, self.original.comparable
        self._means = Means(self._real)
        analyses: list[Regression | Share | Means] = [*self.models, *self.shares, self._means]
        self._fits: dict[Regression | Share | Means, list[Estimates]] = {a: [] for a in analyses}
        self.marginals, self._leaks = Marginals(comparable), LeakFinder(self.original)
        self._order_rules, self._broken = find_rules(self._real.table), Counter[str]()
        self._rng = np.random.default_rng(self.seed)
        self._sample = comparable.sample(_MAX_MODELLED_ROWS, self._rng, None)
        self._relationships = Relationships(self._sample, self._order_rules)
        self._logit, self._tree = list[Propensity](), list[Propensity]()
        self._tree_nulls: dict[int, float] = {}
        self._agreements, self._scores, self._details = _Figures(), _Figures(), _Figures()
        self._classification, target = None, self.typed.target
        self._has_classes = target is not None and self.typed.kinds[target] == "categorical"
        if self.held_out and self._has_classes and "classification" not in self.skip:
            from synthony_eval.synthesis.assessment import classification

            self._announce(self._real, "training a classifier")
            recipe = classification.ClassifierRecipe(target=str(target))
            test = self._sampled(self.original.pool(self.held_out))
            self._classification = classification.Classification(
                recipe, self._sample, test, self.seed
            )

    def add(self, frame: pd.DataFrame, name: str) -> None:
        self.original.check_columns(frame, name)
        exact = self.original.code(frame, name)
        release = self.original.pool(exact)
        self._announce(release, "looking for leaks")
        self._leaks.add(frame, exact, release)
        self._announce(release, "comparing estimates and distributions")
        for rule in self._order_rules:
            lower, upper = (release.columns[name].numbers for name in (rule.lower, rule.upper))
            self._broken[str(rule)] += int(np.sum(rule.is_broken(lower, upper)))
        for analysis, fits in self._fits.items():
            fits.append(analysis.fit(release))
        self.marginals.add(release)
        sample = self._sampled(release)
        self._relationships.add(sample)
        if "pmse" not in self.skip:
            self._announce(release, "measuring pMSE")
            self._logit.append(logit_pmse(sample, interactions=self.interactions))
            tree = tree_pmse(sample, self.seed, expected=self._tree_nulls.get(sample.size))
            self._tree_nulls[sample.size] = tree.expected
            self._tree.append(tree)
        if self._classification:
            self._announce(release, "training a classifier")
            self._agreements.append(self._classification.measure(sample))
        if "scores" not in self.skip:
            self._announce(release, "scoring")
            self._score(exact)

    def findings(self, rule: OverlapRule) -> results.AssessmentFindings:
        sizes = [release.rows for release in self._leaks.copies]
        if rule.variance == "between" and len(sizes) < 2:
            raise InputError("The variance between releases needs two. Give more, or use raab.")
        divergence = self.marginals.finding(self.original.pooled_shares, self._leaks.mentioning)
        propensities = {"logit": self._logit, "tree": self._tree} if self._logit else {}
        classes = self._classification
        findings = results.AssessmentFindings(
            leaks=self._leaks.leaks,
            copied_rows=self._leaks.copies,
            broken_rules=[
                results.BrokenRule(rule=text, share=rows / sum(sizes))
                for text, rows in self._broken.most_common()
                if rows
            ],
            table=self._real.table.name,
            rows=self._real.size,
            people=self._real.people_count,
            person=self.original.key,
            releases=len(sizes),
            release_rows=fmean(sizes),
            held_out_rows=self.held_out and self.held_out.size,
            variance=rule.variance,
            proper=rule.proper,
            clipped=rule.clip,
            regressions=[model.finding(self._fits[model], rule) for model in self.models],
            means=self._means.finding(self._fits[self._means], rule),
            shares=[share.finding(self._fits[share], rule) for share in self.shares],
            divergence=divergence,
            relationships=self._relationships.finding(),
            pmse={model: _mean_pmse(found) for model, found in propensities.items()},
            classification=classes and classes.finding(_averages(self._agreements)),
            scores=_averages(self._scores),
            details=_averages(self._details),
            notes=[*self._leaks.notes(), *self._notes(divergence), *self._notes_on_samples(sizes)],
        )
        return with_verdict(findings)

    def _sampled(self, rows: CodedRows) -> CodedRows:
        return rows.sample(_MAX_MODELLED_ROWS, self._rng, self._sample)

    def _announce(self, rows: CodedRows, step: str) -> None:
        """Log a step if a table is large enough for anyone to be waiting."""
        if max(rows.size, self._real.size) > _MAX_MODELLED_ROWS:
            logger.info("%s, %s rows: %s", rows.name, f"{rows.size:,}", step)

    def _score(self, release: CodedRows) -> None:
        """Give a release the oracle's scores."""
        real, synthetic = release.real.to_table(), release.to_table().frame
        if self.typed.target is not None:
            target = str(self.typed.target)
            kinds = {**real.kinds, target: "categorical"} if self._has_classes else real.kinds
            real = replace(real, kinds=kinds, target=target)
        # These two need no held-out rows, and are quick enough to take every row.
        columns = align(real, replace(real, frame=real.frame[:1]), synthetic)
        scores = {"shapes": shapes(columns), "pairs": pairs(columns)}
        if self.held_out:
            from synthony_eval.synthesis.scores.table_scores import score_table

            most_held_out, queries = _scored_rows(self._real)

            def sampled(frame: pd.DataFrame, most: int) -> pd.DataFrame:
                # Rows beyond `queries` are shuffled, since privacy takes the first ones.
                size = min(len(frame), most)
                return frame.sample(size, random_state=self.seed) if len(frame) > queries else frame

            test = Table(sampled(self.held_out.to_table().frame, most_held_out), real.kinds)
            card = score_table(real, test, sampled(synthetic, _MAX_SCORED_ROWS), self.seed, queries)
            scores = card.scores | scores
            self._details.append(card.details)
        self._scores.append(scores)

    def _notes(self, divergence: results.DivergenceFinding) -> Iterator[str]:
        for rule, rows in self._broken.most_common(_RULES_NOTED):
            if rows:
                yield f"Every real row obeys {rule}, and {count(rows, 'synthetic row')} broke it."
        yield from self.marginals.notes(divergence)
        if names := list(self.original.pooled_shares):
            yield (
                f"Levels that fewer than five people hold are compared as one, {POOLED!r}, "
                f"in: {listed(names)}."
            )
        if names := self.original.dropped:
            yield f"The releases leave out {listed(names)}."
        if names := self._real.table.columns("identifier"):
            yield f"Identifiers are not compared: {listed(names, shown=12)}."
        if unconverged := sum(not fit.converged for fit in self._logit):
            yield f"The logit pMSE's fit did not converge for {unconverged} of the releases."
        if _averages(self._details).get("held_out_copy_rate") == 1:
            yield (
                "Every held-out row equals a real one. If the synthesizer saw them, the figures "
                "that rest on them reward copying."
            )

    def _notes_on_samples(self, sizes: list[int]) -> Iterator[str]:
        held_out = self.held_out.size if self.held_out else 0
        tested = held_out if self._classification else 0
        if max(*sizes, self._real.size, tested) > _MAX_MODELLED_ROWS:
            taken = {"relationships": True, "pMSE": self._logit, "accuracy": self._agreements}
            measures = ", ".join(name for name in taken if taken[name])
            yield (
                f"A random sample of at most {_MAX_MODELLED_ROWS:,} rows of each table (seed "
                f"{self.seed}) was used for: {measures}. Leaks were sought in all rows."
            )
        most_held_out, queries = _scored_rows(self._real)
        if self._details and (max(sizes) > queries or held_out > most_held_out):
            yield (
                f"Utility and privacy use a random sample (seed {self.seed}) of at most "
                f"{most_held_out:,} held-out and {_MAX_SCORED_ROWS:,} synthetic rows. Privacy "
                f"sets at most {queries:,} synthetic rows against every real one."
            )


def _as_list(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _check_references(references: Mapping[str, str], real: CodedRows) -> None:
    for name, level in references.items():
        check_known("column for a reference level", real.columns, name)
        if (levels := real.columns[name].levels) is not None:
            level_place(level, levels, name)


def _averages(by_release: _Figures) -> dict[str, float]:
    """Return the mean of each named figure, over the releases that gave it."""
    names = dict.fromkeys(chain(*by_release))
    return {name: fmean(given[name] for given in by_release if name in given) for name in names}


def _mean_pmse(by_release: list[Propensity]) -> results.PropensityFinding:
    mean = Propensity(fmean(p.pmse for p in by_release), fmean(p.expected for p in by_release))
    return results.PropensityFinding(pmse=mean.pmse, ratio=mean.ratio)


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
