"""An assessment's verdict in words: copied rows, then what is kept poorly and what is kept well.

It never says that a release may be shared, since no comparison of two tables can show that.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scipy.special import chdtrc

from synthony_eval.reports.text import count, one_line
from synthony_eval.synthesis.assessment.findings import (
    AssessmentFindings,
    ColumnDivergence,
    CopyBasis,
    CopyFinding,
)
from synthony_eval.synthesis.tables.read.options import listed

_MATCHES: dict[CopyBasis, str] = {
    "rows": "equal a real row",
    "rare_rows": "equal a real row that is rare and unique",
    "identifiers": "equal the real row whose identifier they bear",
}
_CAVEAT = (
    "These checks can find copying, but cannot show that a release protects the people in the "
    "real table."
)
# Where chance alone matches this share of the rows, a partial copy can hide among them.
_HIDING_SHARE = 0.05
_LOW_PRIVACY = 0.8
_STANDARD_ERRORS = 3
_SIGNIFICANCE = 1e-3
# A divergence of 0.01 is about that of a share of 57% where the real one is 50%.
_NOTABLE_DIVERGENCE = 0.01
_LOW_OVERLAP = 0.5
_LOW_SKILL_SHARE = 0.8


class _Aspect(NamedTuple):
    """Something about the real table that a release may keep, in words."""

    is_kept: bool
    words: str


def write_verdict(findings: AssessmentFindings) -> str:
    """Return the verdict on these findings, with a line for each paragraph."""
    aspects = [
        *_rules(findings),
        *_columns(findings),
        *_relationships(findings),
        *_analyses(findings),
        *_prediction(findings),
    ]
    paragraphs = [describe_copies(findings.copied_rows) or _describe_no_copies(findings)]
    for heading, is_kept in (("Poorly kept", False), ("Well kept", True)):
        if words := [aspect.words for aspect in aspects if aspect.is_kept == is_kept]:
            paragraphs.append(f"{heading}: {'; '.join(words)}.")
    if any(release.copies for release in findings.copied_rows):
        paragraphs.append("Copied rows disclose real records, and flatter every figure below.")
    else:
        paragraphs.append(_CAVEAT)
    return "\n".join(map(one_line, paragraphs))


def describe_copies(releases: Sequence[CopyFinding]) -> str | None:
    """Return sentences that name the releases that copy real rows, or None if none does."""
    copying = sorted((r for r in releases if r.copies), key=lambda r: -r.beyond_chance / r.rows)
    if not copying:
        return None
    worst, *others = copying
    if worst.basis == "whole_table":
        matches = f"it holds all {worst.rows:,} of them, each as often as the real table does"
    else:
        matches = f"{worst.matching_rows:,} of its {worst.rows:,} rows {_MATCHES[worst.basis]}"
    excess = f", which is {worst.beyond_chance:,} beyond chance" if worst.beyond_chance else ""
    text = f"{worst.release} copies real rows: {matches}{excess}."
    if others:
        names = listed([release.release for release in others])
        text += f" So {'does' if len(others) == 1 else 'do'} {names}."
    return text


def has_near_copies(findings: AssessmentFindings) -> bool:
    """Return whether the privacy score is low beyond its noise."""
    if findings.scores.get("privacy", 1) >= _LOW_PRIVACY:
        return False
    share, chance = (findings.details[f"{name}_train_share"] for name in ("nearest", "chance"))
    variance = chance * (1 - chance) * (1 / findings.release_rows + 1 / findings.rows)
    return share - chance > _STANDARD_ERRORS * math.sqrt(variance)


def worst_columns(findings: AssessmentFindings) -> list[ColumnDivergence]:
    """Return the columns, those that are kept poorly first, each group by its divergence."""

    def badness(column: ColumnDivergence) -> tuple[bool, float]:
        ratio = math.inf if column.normalised is None and column.kl else column.normalised
        return not _is_column_kept(column, findings), ratio or 0

    return sorted(findings.divergence.columns, key=badness, reverse=True)


def _describe_no_copies(findings: AssessmentFindings) -> str:
    releases = findings.copied_rows
    most = max(releases, key=lambda release: release.matching_rows / release.rows)
    if not most.matching_rows:
        subject = most.release if len(releases) == 1 else f"the {len(releases):,} releases"
        text = f"No row of {subject} equals a real row."
    else:
        subject = most.release + (", the release with the most," if len(releases) > 1 else "")
        text = (
            f"In {subject} {most.matching_rows:,} of {most.rows:,} rows "
            f"{'equals' if most.matching_rows == 1 else 'equal'} a real row, where chance alone "
            f"would give about {most.by_chance:,}. That is too little to show copying."
        )
    if most.by_chance >= _HIDING_SHARE * most.rows:
        text += " This table's rows match so easily that some copied ones could go unnoticed."
    if has_near_copies(findings):
        return (
            "The synthetic rows lie nearer the real ones than chance would put them (privacy "
            f"{findings.scores['privacy']:.2f}), as copies that were slightly altered do. {text}"
        )
    if "privacy" not in findings.scores:
        text += " Altered copies were not looked for: that takes the privacy score (--holdout)."
    return text


def _rules(findings: AssessmentFindings) -> Iterator[_Aspect]:
    if broken := findings.broken_rules:
        rules = listed([f"{rule.rule} (broken in {_share(rule.share)})" for rule in broken])
        noun = "rule" if len(broken) == 1 else "rules"
        yield _Aspect(False, f"the {noun} {rules}, which every real row obeys")


def _columns(findings: AssessmentFindings) -> Iterator[_Aspect]:
    columns = worst_columns(findings)
    poor = [column.name for column in columns if not _is_column_kept(column, findings)]
    if len(poor) == 1:
        yield _Aspect(False, f"the distribution of {poor[0]}")
    elif poor:
        yield _Aspect(False, f"the distributions of {listed(poor)} (worst first)")
    if not poor:
        yield _Aspect(True, "the distribution of every column")
    elif kept := [column.name for column in reversed(columns[len(poor) :])]:
        yield _Aspect(True, f"the distribution{'s' * (len(kept) > 1)} of {listed(kept)}")


def _is_column_kept(column: ColumnDivergence, findings: AssessmentFindings) -> bool:
    """Return whether the column's divergence is small, or within the noise of two samples."""
    if column.kl < _NOTABLE_DIVERGENCE:
        return True
    # Resampling k rows diverges by the degrees of freedom over 2 k. A constant column has none.
    freedom = 2 * findings.release_rows * column.kl / column.normalised if column.normalised else 1
    chi_square = 2 * column.kl / (1 / findings.rows + 1 / findings.release_rows)
    return bool(chdtrc(freedom, chi_square) >= _SIGNIFICANCE)


def _relationships(findings: AssessmentFindings) -> Iterator[_Aspect]:
    pairs = findings.relationships
    if pairs.changed:
        worst = ", ".join(" with ".join(pair) for pair in pairs.worst[:3])
        lead = "most of all " * (pairs.changed > 3)
        changed = count(pairs.changed, "pair")
        yield _Aspect(False, f"the relationship in {changed} of columns ({lead}{worst})")
    if pairs.kept:
        related = count(pairs.related, "related pair")
        yield _Aspect(True, f"the relationship in {pairs.kept:,} of {related} of columns")


def _analyses(findings: AssessmentFindings) -> Iterator[_Aspect]:
    overlaps = [(f"the model {model.formula}", model.ci_overlap) for model in findings.regressions]
    overlaps += [(f"the share with {share.name}", share.ci_overlap) for share in findings.shares]
    for overlap, words in sorted((o, words) for words, o in overlaps if o is not None):
        yield _Aspect(overlap >= _LOW_OVERLAP, f"{words} (overlap {overlap:.2f})")


def _prediction(findings: AssessmentFindings) -> Iterator[_Aspect]:
    if not (classes := findings.classification):
        return
    real, baseline = classes.real_accuracy, classes.majority_accuracy
    noise = 2 * math.sqrt(baseline * (1 - baseline) / classes.test_rows)
    # Where the real rows predict no better than the commonest class, there is nothing to keep.
    if real - baseline > noise:
        tolerated = max(noise, (1 - _LOW_SKILL_SHARE) * (real - baseline))
        accuracies = f"accuracy {classes.accuracy:.0%}, against {real:.0%} from the real rows"
        is_kept = real - classes.accuracy <= tolerated
        yield _Aspect(is_kept, f"the prediction of {classes.target} ({accuracies})")


def _share(share: float) -> str:
    return f"{share:.0%} of rows" if share >= 0.01 else "under 1% of rows"
