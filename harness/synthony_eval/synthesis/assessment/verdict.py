"""An assessment's verdict in words: the leaks, and then what the releases are fit and unfit for.

It never says that a release may be shared, since no comparison of two tables can show that.
"""

import math
from collections.abc import Iterator

from scipy.special import chdtrc

from synthony_eval.reports.text import count, one_line
from synthony_eval.synthesis.assessment.results import AssessmentFindings, ColumnDivergence
from synthony_eval.synthesis.tables.read.options import listed

_LEAKS = {
    "personal_values": "holds real values of {columns}: those of {people}",
    "copied_rows": "copies the rows of {people} ({columns})",
    "near_rows": "nearly copies the rows of {people} ({columns})",
    "rare_combinations": "holds unique combinations of {columns}: those of {people}",
}
_WAY_OUT = (
    "Make the releases again with `synthony-eval synthesize`, which protects people by default. "
    "If a column points at nobody, name it with --public."
)
_CAVEAT = (
    "These checks can find leaks, but cannot show that a release protects the people in the "
    "real table."
)
# Where chance alone matches this share of the rows, a partial copy can hide among them.
_HIDING_SHARE = 0.05
_LOW_PRIVACY = 0.8
# A mean has moved if it differs by this share of itself or of the column's standard deviation.
_NOTABLE_SHIFT = 0.1
# With more of its rows pooled, too little of a column is left to judge.
_MAX_POOLED_SHARE = 0.5
_STANDARD_ERRORS = 3.5
_SIGNIFICANCE = 1e-3
# A divergence of 0.01 is about that of a share of 57% where the real one is 50%.
_NOTABLE_DIVERGENCE = 0.01
_LOW_OVERLAP = 0.5
_LOW_SKILL_SHARE = 0.8

_Uses = Iterator[tuple[bool, str]]
"""Whether the releases are fit for each thing that a reader may want to do, and that in words."""


def with_verdict(findings: AssessmentFindings) -> AssessmentFindings:
    """Return the findings with `fit_for`, `unfit_for` and a verdict of a line a paragraph."""
    judges = (_columns, _rules, _relationships, _analyses, _prediction)
    uses = [use for judge in judges for use in judge(findings)]
    fit, unfit = ([words for is_fit, words in uses if is_fit == side] for side in (True, False))
    lines = list(_describe_leaks(findings) if findings.leaks else _describe_no_leak(findings))
    for heading, words in (("Unfit for", unfit), ("Fit for", fit)):
        if words:
            lines.append(f"{heading}{', leaks aside' * bool(findings.leaks)}: {'; '.join(words)}.")
    lines.append(_WAY_OUT if findings.leaks else _CAVEAT)
    verdict = "\n".join(map(one_line, lines))
    return findings.model_copy(update={"verdict": verdict, "fit_for": fit, "unfit_for": unfit})


def worst_columns(findings: AssessmentFindings) -> list[ColumnDivergence]:
    """Return the columns, those that are kept poorly first, each group by its divergence."""

    def badness(column: ColumnDivergence) -> tuple[bool, float]:
        ratio = math.inf if column.normalised is None and column.kl else column.normalised
        return not _is_column_kept(column, findings), ratio or 0

    return sorted(findings.divergence.columns, key=badness, reverse=True)


def _describe_leaks(findings: AssessmentFindings) -> Iterator[str]:
    """Yield the warning, and a sentence on the worst release for each kind of leak."""
    releases = list(dict.fromkeys(leak.release for leak in findings.leaks))
    subject = "it discloses" if len(releases) == 1 else "they disclose"
    yield f"Do not share {listed(releases)}: {subject} real people."
    for kind, words in _LEAKS.items():
        if leaks := [leak for leak in findings.leaks if leak.kind == kind]:
            worst = max(leaks, key=lambda leak: leak.people - leak.by_chance)
            alike = [leak for leak in leaks if leak.release == worst.release]
            names = [
                f"{name} (within {leak.found_in})" if leak.found_in else name
                for leak in alike
                for name in leak.columns
            ]
            columns = listed(names, shown=12)
            people = count(worst.people, "person", "people")
            people += f" in {worst.columns[0]}" * (len(alike) > 1)
            what = words.format(columns=columns, people=people)
            yield f"{worst.release} {what}. Chance would give {worst.by_chance:,}."


def _describe_no_leak(findings: AssessmentFindings) -> Iterator[str]:
    releases = findings.copied_rows
    most = max(releases, key=lambda release: release.matching_rows / release.rows)
    subject = most.release if len(releases) == 1 else f"the {len(releases):,} releases"
    yield (
        f"No leak was found in {subject}: no copied or nearly copied rows, personal values or rare "
        "combinations beyond chance."
    )
    if most.matching_rows:
        hiding = " This table's rows match so easily that some copied ones could go unnoticed."
        yield (
            f"In {most.release} {most.matching_rows:,} of {most.rows:,} rows "
            f"{'equals' if most.matching_rows == 1 else 'equal'} a real row, where chance alone "
            f"would give about {most.by_chance:,}."
        ) + hiding * (most.by_chance >= _HIDING_SHARE * most.rows)
    if _has_low_privacy(findings):
        yield (
            "Even so, the synthetic rows lie nearer the real ones than the held-out ones (privacy "
            f"{findings.scores['privacy']:.2f}), which can show who is in the table."
        )


def _has_low_privacy(findings: AssessmentFindings) -> bool:
    """Return whether the privacy score is low beyond its noise."""
    if findings.scores.get("privacy", 1) >= _LOW_PRIVACY:
        return False
    share, chance = (findings.details[f"{name}_train_share"] for name in ("nearest", "chance"))
    variance = chance * (1 - chance) * (1 / findings.release_rows + 1 / findings.rows)
    return share - chance > _STANDARD_ERRORS * math.sqrt(variance)


def _rules(findings: AssessmentFindings) -> _Uses:
    if broken := findings.broken_rules:
        rules = listed([f"{rule.rule} (broken in {_share(rule.share)})" for rule in broken])
        yield False, f"relying on {rules}, which every real row obeys"


def _columns(findings: AssessmentFindings) -> _Uses:
    if moved := dict(_moved_means(findings)):
        means = listed(f"{name} ({how})" for name, how in moved.items())
        yield False, f"means and totals of {means}"
    columns = [c for c in worst_columns(findings) if c.pooled_share <= _MAX_POOLED_SHARE]
    if poor := [column.name for column in columns if not _is_column_kept(column, findings)]:
        yield False, f"describing {listed(poor)}{' (worst first)' * (len(poor) > 1)}"
    kept = [column.name for column in reversed(columns[len(poor) :]) if column.name not in moved]
    if kept:
        yield True, f"describing {listed(kept, shown=8)}"


def _moved_means(findings: AssessmentFindings) -> Iterator[tuple[str, str]]:
    """Yield each column whose mean has moved, which a few extreme rows can do, and how far."""
    for mean in findings.means.columns:
        if not (mean.real and mean.synthetic):
            continue
        real, synthetic = mean.real.estimate, mean.synthetic.estimate
        # Extreme rows widen their own table's interval, so the noise is taken from the other.
        error = min(mean.real.standard_error, mean.synthetic.standard_error)
        deviation, gap = error * math.sqrt(findings.rows), abs(synthetic - real)
        noise = _STANDARD_ERRORS * deviation * math.sqrt(_sampling_variance(findings))
        if gap > max(noise, _NOTABLE_SHIFT * min(abs(real), deviation), 1e-9 * abs(real)):
            is_ratio = real * synthetic > 0 and gap > _NOTABLE_SHIFT * abs(real)
            side = "too high" if synthetic > real else "too low"
            yield mean.name, f"{synthetic / real:.2f} times the real mean" if is_ratio else side


def _sampling_variance(findings: AssessmentFindings) -> float:
    """Return the variance of a difference between the two tables, where a person's is 1."""
    return (1 + findings.rows / findings.release_rows) / findings.people


def _is_column_kept(column: ColumnDivergence, findings: AssessmentFindings) -> bool:
    """Return whether the column's divergence is small, or within the noise of two samples."""
    if column.kl < _NOTABLE_DIVERGENCE:
        return True
    # Resampling k rows diverges by the degrees of freedom over 2 k. A constant column has none.
    freedom = 2 * findings.release_rows * column.kl / column.normalised if column.normalised else 1
    chi_square = 2 * column.kl / _sampling_variance(findings)
    return bool(chdtrc(freedom, chi_square) >= _SIGNIFICANCE)


def _relationships(findings: AssessmentFindings) -> _Uses:
    pairs = findings.relationships
    sides = (False, pairs.changed, pairs.worst), (True, pairs.kept, pairs.strongest_kept)
    for is_fit, number, named in sides:
        if number:
            words = ", ".join(f"between {first} and {second}" for first, second in named[:3])
            more = f", and in {count(number - 3, 'more pair')} of columns" if number > 3 else ""
            yield is_fit, f"the relationship {words}{more}"


def _analyses(findings: AssessmentFindings) -> _Uses:
    overlaps = [(f"the model {model.formula}", model.ci_overlap) for model in findings.regressions]
    overlaps += [(f"the share with {share.name}", share.ci_overlap) for share in findings.shares]
    for overlap, words in sorted((o, words) for words, o in overlaps if o is not None):
        yield overlap >= _LOW_OVERLAP, f"{words} (overlap {overlap:.2f})"


def _prediction(findings: AssessmentFindings) -> _Uses:
    if not (classes := findings.classification):
        return
    real, baseline = classes.real_accuracy, classes.majority_accuracy
    noise = 2 * math.sqrt(baseline * (1 - baseline) / classes.test_rows)
    # Where the real rows predict no better than the commonest class, there is nothing to keep.
    if real - baseline > noise:
        tolerated = max(noise, (1 - _LOW_SKILL_SHARE) * (real - baseline))
        accuracies = f"accuracy {classes.accuracy:.0%}, against {real:.0%} from the real rows"
        is_kept = real - classes.accuracy <= tolerated
        yield is_kept, f"predicting {classes.target} ({accuracies})"


def _share(share: float) -> str:
    return f"{share:.0%} of rows" if share >= 0.01 else "under 1% of rows"
