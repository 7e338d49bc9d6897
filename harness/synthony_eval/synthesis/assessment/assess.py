"""`assess`: apply every measure to a stream of releases, of which only a few sums are kept."""

import logging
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

from synthony_eval.errors import InputError, unknown_name
from synthony_eval.reports.console import show_log
from synthony_eval.reports.text import count
from synthony_eval.synthesis.assessment.assessment_terminal import show_findings
from synthony_eval.synthesis.assessment.coded_rows import (
    CodedRows,
    Release,
    code_real_table,
    open_held_out,
    open_releases,
)
from synthony_eval.synthesis.assessment.combined_estimates import CombinedEstimates, Means, Share
from synthony_eval.synthesis.assessment.copied_rows import find_copies
from synthony_eval.synthesis.assessment.distributions import Histogram, Marginals, Relationships
from synthony_eval.synthesis.assessment.expressions import level_place
from synthony_eval.synthesis.assessment.findings import (
    AssessmentFindings,
    BrokenRule,
    ClassificationFinding,
    CopyFinding,
    DivergenceFinding,
    PropensityFinding,
)
from synthony_eval.synthesis.assessment.overlap import OverlapRule, Variance
from synthony_eval.synthesis.assessment.propensity import Propensity, logit_pmse, tree_pmse
from synthony_eval.synthesis.assessment.regression import Regression
from synthony_eval.synthesis.assessment.verdict import describe_copies, write_verdict
from synthony_eval.synthesis.scores.columns import align
from synthony_eval.synthesis.scores.fidelity import pairs, shapes
from synthony_eval.synthesis.synthesizers.releases import Releases
from synthony_eval.synthesis.synthesizers.rules import find_rules
from synthony_eval.synthesis.tables.load import Source, load_table
from synthony_eval.synthesis.tables.profiles import Kind
from synthony_eval.synthesis.tables.read.options import listed
from synthony_eval.synthesis.tables.table import Table

logger = logging.getLogger(__name__)

# The measures that fit a model to the rows take a seeded sample of a table that has more.
_MAX_MODELLED_ROWS = 30_000
_MAX_SCORED_ROWS = 10_000
# `privacy` must search all real rows, or it would miss the one that was copied. In a large table
# fewer synthetic rows are searched for instead.
_MAX_PRIVACY_QUERIES = 3_000
_NOTABLE_IDENTIFIER_SHARE = 0.5
_RULES_NOTED = 5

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
        from synthony_eval.synthesis.assessment.assessment_page import render_page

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
    progress: bool = True,
    **reading: Any,
) -> Assessment:
    """Compare synthetic releases with the real rows that their synthesizer was fitted on.

    The findings open with a verdict in words. Of a table of over 30,000 rows the slow measures take
    a seeded sample, and a note says so. Copied rows are always sought among all rows.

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
    rows = code_real_table(table)
    held_out = None if holdout is None else open_held_out(holdout, table, rows)
    files = [
        Path(source).expanduser().resolve()
        for source in (real, holdout)
        if isinstance(source, str | Path)
    ]
    with show_log(progress):
        assessor = _Assessor(typed, rows, held_out, plan)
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
        self._copies: list[CopyFinding] = []
        self._order_rules = find_rules(real.table)
        self._broken: Counter[str] = Counter()
        self._real_identifiers: Counter[str] = Counter()
        self._rng = np.random.default_rng(plan.seed)
        self._sample = real.sample(_MAX_MODELLED_ROWS, self._rng, None)
        self._relationships = Relationships(self._sample, self._order_rules)
        self._classification = None
        has_classes = typed.target is not None and typed.kinds[typed.target] == "categorical"
        if held_out and has_classes and "classification" not in plan.skip:
            from synthony_eval.synthesis.assessment.classification import Classification

            self._announce(real, "training a classifier")
            test = held_out.sample(_MAX_MODELLED_ROWS, self._rng, self._sample)
            self._classification = Classification(
                str(typed.target), self._sample, test, seed=plan.seed
            )
        self._logit, self._tree, self._agreement = _Averages(), _Averages(), _Averages()
        self._scores, self._details = _Averages(), _Averages()
        self._tree_nulls: dict[int, float] = {}
        self._releases = self._rows = self._unconverged = 0

    def add(self, release: CodedRows) -> None:
        plan = self._plan
        self._releases += 1
        self._rows += release.size
        self._announce(release, "looking for copied rows")
        self._check_rows(release)
        self._announce(release, "comparing estimates and distributions")
        for combination in (*self._fits, *self._shares, self._means):
            combination.add(release)
        self.marginals.add(release)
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
        findings = AssessmentFindings(
            verdict="",
            copied_rows=self._copies,
            broken_rules=[
                BrokenRule(rule=text, share=rows / self._rows)
                for text, rows in self._broken.most_common()
                if rows
            ],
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
            relationships=self._relationships.finding(),
            pmse=dict(self._propensities()),
            classification=self._classified(),
            scores=self._scores.means(),
            details=self._details.means(),
            notes=list(self._notes(divergence)),
        )
        return findings.model_copy(update={"verdict": write_verdict(findings)})

    def _announce(self, rows: CodedRows, step: str) -> None:
        """Log a step if a table is large enough for anyone to be waiting."""
        if max(rows.size, self._real.size) > _MAX_MODELLED_ROWS:
            logger.info("%s, %s rows: %s", rows.name, f"{rows.size:,}", step)

    def _check_rows(self, release: CodedRows) -> None:
        """Count the rows that copy a real one, bear a real identifier or break a rule."""
        self._copies.append(find_copies(release))
        for name, owners in release.identified.items():
            self._real_identifiers[name] += int(np.sum(owners >= 0))
        for rule in self._order_rules:
            lower, upper = (release.columns[name].numbers for name in (rule.lower, rule.upper))
            self._broken[str(rule)] += int(np.sum(rule.is_broken(lower, upper)))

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
        if copies := describe_copies(self._copies):
            yield copies
        for name, rows in self._real_identifiers.items():
            share = rows / self._rows
            if share > _NOTABLE_IDENTIFIER_SHARE and not _is_row_number(self._real, name):
                yield f"{name} holds a real identifier in {share:.0%} of the synthetic rows."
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
        for name, share in self.marginals.beyond_range().items():
            yield f"{name} is outside its real range in {share:.0%} of the synthetic rows."
        if names := self._real.table.columns("identifier"):
            yield f"Identifiers are not compared: {listed(names)}."
        if self._unconverged:
            yield f"The logit pMSE's fit did not converge for {self._unconverged} of the releases."
        if self._details.means().get("held_out_copy_rate") == 1:
            yield (
                "Every held-out row equals a real one. If the synthesizer saw them, the figures "
                "that rest on them reward copying."
            )
        yield from self._notes_on_samples()

    def _notes_on_samples(self) -> Iterator[str]:
        largest, seed = max(release.rows for release in self._copies), self._plan.seed
        held_out = self._held_out.size if self._held_out and self._classification else 0
        if max(largest, self._real.size, held_out) > _MAX_MODELLED_ROWS:
            measures = ["relationships", *["pMSE"] * ("pmse" not in self._plan.skip)]
            measures += ["accuracy"] * bool(self._classification)
            yield (
                f"A random sample of at most {_MAX_MODELLED_ROWS:,} rows of each table (seed "
                f"{seed}) was used for: {', '.join(measures)}. Copies were sought in all rows."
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
    kinds: dict[str, Kind] = {
        name: "numeric" if values.levels is None else "categorical"
        for name, values in release.columns.items()
    }
    target = None if typed.target is None else str(typed.target)
    if typed.target is not None and typed.kinds[typed.target] == "categorical":
        kinds[str(target)] = "categorical"
    real, synthetic = Table(_to_frame(release.real), kinds, typed.name, target), _to_frame(release)
    scores = _fidelity_scores(real, synthetic)
    if held_out is None:
        return scores, {}
    from synthony_eval.synthesis.scores.table_scores import score_table

    most_held_out, queries = _scored_rows(release.real)
    # Rows beyond `queries` are shuffled, since privacy takes the first ones.
    test, synthetic = (
        frame.sample(min(len(frame), most), random_state=seed) if len(frame) > queries else frame
        for frame, most in ((_to_frame(held_out), most_held_out), (synthetic, _MAX_SCORED_ROWS))
    )
    card = score_table(real, Table(test, kinds), synthetic, seed, queries)
    return card.scores | scores, card.details


def _fidelity_scores(real: Table, synthetic: pd.DataFrame) -> dict[str, float]:
    """Return the scores that need no held-out rows, which are quick enough to take every row."""
    unused = replace(real, frame=real.frame[:1])
    columns = align(real, unused, synthetic)
    return {"shapes": shapes(columns), "pairs": pairs(columns)}


def _scored_rows(real: CodedRows) -> tuple[int, int]:
    """Return the most held-out rows that are scored, and the most rows that privacy searches for.

    Privacy is noisy if held-out rows are a small share of all, so a large table keeps more of them.
    """
    if real.size <= _MAX_MODELLED_ROWS:
        return _MAX_SCORED_ROWS, _MAX_SCORED_ROWS
    return real.size // 3, _MAX_PRIVACY_QUERIES


def _is_row_number(real: CodedRows, name: str) -> bool:
    """Return whether an identifier only numbers the rows, and so names nobody."""
    numbers = pd.to_numeric(real.table.frame[name], errors="coerce").astype(float)
    return bool(numbers.min() in (0, 1) and numbers.max() <= real.size)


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
