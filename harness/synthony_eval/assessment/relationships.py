"""Find the pairs of columns whose relationship a release changes.

Each column is cut into a few bins. A pair's dependence is its joint shares less the products of
its columns' own shares, so a column whose own distribution is off does not spoil all of its pairs.
Bins are too coarse to show that two dates are days apart, so for a pair that has a rule of order
the distribution of its difference is compared too.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from synthony_eval.assessment.coded_rows import CodedColumn, CodedRows
from synthony_eval.assessment.findings import RelationshipsFinding
from synthony_eval.scores.columns import Codes, Flags, Floats, level_codes, present
from synthony_eval.synthesizers.rules import Rule

# Five for values, and one for gaps.
_BINS = 6
_SIGNIFICANCE = 1e-4
# A difference matters if this share of the rows would have to move to undo it.
_NOTABLE_SHARE = 0.05
_WORST_PAIRS = 10


class Relationships:
    """Running totals of how far each pair's dependence is from the real one, over the releases."""

    def __init__(self, real: CodedRows, rules: Sequence[Rule]) -> None:
        self._real, self._rules = real, rules
        self._pairs = np.triu_indices(len(real.columns), k=1)
        shares, self._dependence = self._measure(real)
        inverse = np.divide(1, shares, out=np.zeros_like(shares), where=shares > 0)
        self._weights = np.outer(inverse, inverse)
        freedom = (shares > 0).reshape(-1, _BINS).sum(axis=1) - 1
        self._freedom = np.outer(freedom, freedom)[self._pairs].clip(min=1)
        self._totals, self._releases = np.zeros((2, len(self._freedom))), 0
        self._difference_totals = np.zeros((2, len(rules)))

    def add(self, release: CodedRows) -> None:
        difference = self._measure(release)[1] - self._dependence
        self._totals += self._size(difference, 1 / self._real.size + 1 / release.size)
        for place, rule in enumerate(self._rules):
            self._difference_totals[:, place] += _compare_differences(rule, self._real, release)
        self._releases += 1

    def finding(self) -> RelationshipsFinding:
        related = _is_notable(*self._size(self._dependence, 1 / self._real.size), self._freedom)
        distances, chi_squares = self._totals / self._releases
        changed = _is_notable(distances, chi_squares, self._freedom)
        names, (first, second) = list(self._real.columns), self._pairs
        for rule, totals in zip(self._rules, self._difference_totals.T, strict=True):
            moved, chi_square = totals / self._releases
            if _is_notable(moved, chi_square, _BINS - 1):
                ends = [names.index(name) for name in rule.columns]
                pair = (first == min(ends)) & (second == max(ends))
                changed[pair], distances[pair] = True, distances[pair].clip(min=moved)
        worst = np.flatnonzero(changed)[np.argsort(-distances[changed], kind="stable")]
        return RelationshipsFinding(
            related=int(related.sum()),
            kept=int(np.sum(related & ~changed)),
            changed=len(worst),
            worst=[(names[first[pair]], names[second[pair]]) for pair in worst[:_WORST_PAIRS]],
        )

    def _measure(self, rows: CodedRows) -> tuple[Floats, Floats]:
        """Return each bin's share of the rows, and the covariance of every two bins."""
        indicators = np.zeros((len(rows.columns) * _BINS, rows.size), dtype=np.float32)
        for place, (name, column) in enumerate(rows.columns.items()):
            bins = _bins(column, self._real.columns[name])
            indicators[place * _BINS + bins, np.arange(rows.size)] = 1
        shares = indicators.mean(axis=1, dtype=np.float64)
        return shares, indicators @ indicators.T / rows.size - np.outer(shares, shares)

    def _size(self, dependence: Floats, noise: float) -> tuple[Floats, Floats]:
        """Return for each pair the share of rows that the dependence moves, and its chi-square."""
        columns = len(self._real.columns)
        moved, squares = (
            cells.reshape(columns, _BINS, columns, _BINS).sum(axis=(1, 3))[self._pairs]
            for cells in (np.abs(dependence) / 2, dependence**2 * self._weights)
        )
        return moved, squares / noise


def _is_notable(moved: Floats, chi_squares: Floats, freedom: Codes | int) -> Flags:
    return np.asarray((moved > _NOTABLE_SHARE) & (chdtrc(freedom, chi_squares) < _SIGNIFICANCE))


def _compare_differences(rule: Rule, real: CodedRows, release: CodedRows) -> tuple[float, float]:
    """Return the share of rows whose difference would have to change, and its chi-square."""
    both = [
        CodedColumn((rows.columns[rule.upper].numbers - rows.columns[rule.lower].numbers).round(9))
        for rows in (real, release)
    ]
    counts = np.array([np.bincount(_bins(column, both[0]), minlength=_BINS) for column in both])
    shares = counts / [[real.size], [release.size]]
    gaps = shares[0] - shares[1]
    chi_square = real.size * release.size * np.sum(gaps**2 / counts.sum(axis=0).clip(min=1))
    return float(np.abs(gaps).sum() / 2), float(chi_square)


def _bins(column: CodedColumn, real: CodedColumn) -> Codes:
    """Return each row's real quintile, or its place among the commonest real levels, from 1."""
    if column.levels is None:
        known = present(real.numbers)
        edges = np.quantile(known, np.arange(1, _BINS - 1) / (_BINS - 1)) if len(known) else known
        # Otherwise a column that is mostly its greatest value would be one bin.
        edges = np.where(edges == known.max(initial=-np.inf), np.nextafter(edges, -np.inf), edges)
        return np.where(np.isnan(column.numbers), 0, np.searchsorted(edges, column.numbers) + 1)
    counts = np.bincount(level_codes(real.numbers), minlength=len(column.levels) + 1)[1:]
    places = np.argsort(np.argsort(-counts, kind="stable")) + 1
    return np.asarray(np.append(0, places.clip(max=_BINS - 1))[level_codes(column.numbers)])
