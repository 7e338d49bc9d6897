"""Compare the distribution of each column, and of each pair of columns, with the real one."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache

import numpy as np
from scipy.special import chdtrc

from synthony_eval.synthesis.assessment.coded_rows import CodedColumn, CodedRows
from synthony_eval.synthesis.assessment.histogram import Histogram
from synthony_eval.synthesis.assessment.results import (
    ColumnDivergence,
    DivergenceFinding,
    RelationshipsFinding,
)
from synthony_eval.synthesis.protection.people import POOLED
from synthony_eval.synthesis.scores.columns import (
    Codes,
    Flags,
    Floats,
    level_codes,
    mean_of_present,
    present,
    quantile_bins,
)
from synthony_eval.synthesis.synthesizers.rules import Rule
from synthony_eval.synthesis.tables.read.options import listed

_BINS = 20
_PSEUDO_COUNT = 0.5
_RESAMPLES = 200
_EMPTY_UNIT_BIN = 1e-4

_NEW_LEVELS_KEPT = 20
_NOTABLE_SHARE = 0.01

# Five for values, and one for gaps.
_PAIR_BINS = 6
_SIGNIFICANCE = 1e-4
# A difference matters if this share of the rows would have to move to undo it.
_NOTABLE_MOVE = 0.05
_NAMED_PAIRS = 10


class Divergence:
    """The Kullback-Leibler divergence KL(real || release) of each column, in nats.

    It runs over the bins that either table fills, with half a row added to each. A level is a bin,
    and so is missing. Numbers fall into at most 20 bins of equal real mass.

    With `unit_bins` it is as in Khan, Reje and Buchegger's code: bins of width 1 whatever the
    scale, an empty bin counted as 1e-4 of a row, and the mean of the two directions.
    """

    def __init__(self, real: CodedRows, *, unit_bins: bool = False) -> None:
        self.names = tuple(real.columns)
        self._unit_bins = unit_bins
        self._edges = {name: _bin_edges(values) for name, values in real.columns.items()}
        self._real = [self._tally(real, name) for name in self.names]
        self.of_sample = cache(self._of_sample)

    def measure(self, rows: CodedRows) -> Floats:
        """Return the divergence of each column in `names`."""
        divergences = []
        for name, (real_bins, real_counts) in zip(self.names, self._real, strict=True):
            bins, counts = self._tally(rows, name)
            shared = np.union1d(real_bins, bins)
            both = np.zeros((2, len(shared)))
            both[0, np.searchsorted(shared, real_bins)] = real_counts
            both[1, np.searchsorted(shared, bins)] = counts
            divergences.append(self._divergence(both[0], both[1]))
        return np.array(divergences)

    def _of_sample(self, size: int) -> Floats:
        """Return the divergences expected of `size` rows resampled from each real column."""
        rng, means = np.random.default_rng(0), []
        for _, counts in self._real:
            drawn = rng.multinomial(size, counts / counts.sum(), _RESAMPLES)
            means.append(self._divergence(counts, drawn).mean())
        return np.array(means)

    def _tally(self, rows: CodedRows, name: str) -> tuple[Floats, Codes]:
        """Return the bins that a column fills, and the number of rows in each."""
        numbers = rows.columns[name].numbers
        bins: Floats | Codes = numbers
        if (edges := self._edges[name]) is not None:
            bins = np.ceil(numbers) if self._unit_bins else np.searchsorted(edges, numbers)
        return np.unique(np.where(np.isnan(numbers), np.inf, bins), return_counts=True)

    def _divergence(self, real: Floats | Codes, release: Floats | Codes) -> Floats:
        p, q = (
            np.maximum(counts, _EMPTY_UNIT_BIN) if self._unit_bins else counts + _PSEUDO_COUNT
            for counts in (real, release)
        )
        p, q = p / p.sum(), q / q.sum(axis=-1, keepdims=True)
        weights = (p - q) / 2 if self._unit_bins else p
        return np.asarray((weights * np.log(p / q)).sum(axis=-1).clip(min=0))


class Marginals:
    """Running totals of each column's divergence, histogram, range and levels over the releases."""

    def __init__(self, real: CodedRows) -> None:
        self._real, self._divergence = real, Divergence(real)
        self._totals, self._releases = np.zeros((2, len(real.columns))), 0
        self._absent = {name: set(values.levels or ()) for name, values in real.columns.items()}
        self._new: dict[str, list[str]] = {name: [] for name in real.columns}
        self.histograms = {name: Histogram(name, real) for name in real.columns}
        self._beyond = dict.fromkeys(real.columns, 0.0)

    def add(self, release: CodedRows) -> None:
        self._totals += self._divergence.measure(release), self._divergence.of_sample(release.size)
        self._releases += 1
        for name, values in release.columns.items():
            self.histograms[name].add(release)
            real = self._real.columns[name]
            if values.levels is None:
                known = present(real.numbers)
                low, high = known.min(initial=np.inf), known.max(initial=-np.inf)
                self._beyond[name] += np.mean((values.numbers < low) | (values.numbers > high))
            else:
                levels = {values.levels[int(code)] for code in np.unique(present(values.numbers))}
                self._absent[name] -= levels
                new = levels.difference(real.levels or ())
                self._new[name] = sorted(new.union(self._new[name]))[:_NEW_LEVELS_KEPT]

    def notes(self, finding: DivergenceFinding) -> Iterator[str]:
        """Yield a sentence on each column with other levels, or a wider range, than is real."""
        for column in finding.columns:
            if new := listed(map(repr, column.new_levels)):
                yield f"{column.name} has levels that the real table lacks: {new}."
            if absent := listed(map(repr, column.absent_levels)):
                yield f"{column.name} has real levels that no release holds: {absent}."
        for name, total in self._beyond.items():
            if (share := total / self._releases) > _NOTABLE_SHARE:
                yield f"{name} is outside its real range in {share:.0%} of the synthetic rows."

    def finding(
        self, pooled_shares: Mapping[str, float], unquoted: Collection[str]
    ) -> DivergenceFinding:
        """Return the divergences. New levels of the `unquoted` columns may name real people."""
        divergences, ratios = self._totals[0] / self._releases, normalised(*self._totals)
        columns = [
            ColumnDivergence(
                name=name,
                kl=divergences[place],
                normalised=ratios[place],
                absent_levels=sorted(self._absent[name] - {POOLED}),
                new_levels=[] if name in unquoted else self._new[name],
                pooled_share=pooled_shares.get(name, 0),
            )
            for place, name in enumerate(self._real.columns)
        ]
        ratio = mean_of_present(ratios)
        return DivergenceFinding(kl=divergences.mean(), normalised=ratio, columns=columns)


def normalised(divergences: Floats, of_sample: Floats) -> Floats:
    """Return each divergence over that of resampling, or NaN for a constant column."""
    return divergences / np.where(of_sample > 0, of_sample, np.nan)


def _bin_edges(values: CodedColumn) -> Floats | None:
    """Return the upper ends of a number's bins. A value that fills a bin has one to itself."""
    if values.levels is not None:
        return None
    known = present(values.numbers)
    if len(edges := np.unique(known)) > _BINS:
        edges = np.quantile(known, np.arange(_BINS + 1) / _BINS, method="inverted_cdf")
        heavy = edges[1:][np.diff(edges) == 0]
        return np.union1d(edges[1:-1], np.nextafter(heavy, -np.inf))
    # A column of few values also has a bin beyond each end, or 0 and 1000 would pass for 0 and 1.
    ends = [np.nextafter(edges[:1], -np.inf), edges[-1:]]
    return np.union1d(edges[:-1] / 2 + edges[1:] / 2, np.concatenate(ends))


class Relationships:
    """Running totals of how far each pair's dependence is from the real one, over the releases.

    Each column is cut into a few bins. A pair's dependence is its joint shares less the products
    of its columns' own shares, so a column whose own distribution is off does not spoil its pairs.
    Bins are too coarse to show that two dates are days apart, so for a pair that has a rule of
    order the distribution of its difference is compared too.
    """

    def __init__(self, real: CodedRows, rules: Sequence[Rule]) -> None:
        self._real, self._rules = real, rules
        self._pairs = np.triu_indices(len(real.columns), k=1)
        shares, self._dependence = self._measure(real)
        inverse = np.divide(1, shares, out=np.zeros_like(shares), where=shares > 0)
        self._weights = np.outer(inverse, inverse)
        freedom = (shares > 0).reshape(-1, _PAIR_BINS).sum(axis=1) - 1
        self._freedom = np.outer(freedom, freedom)[self._pairs].clip(min=1)
        self._totals, self._releases = np.zeros((2, len(self._freedom))), 0
        self._difference_totals = np.zeros((2, len(rules)))

    def add(self, release: CodedRows) -> None:
        difference = self._measure(release)[1] - self._dependence
        noise = 1 / self._real.people_count + 1 / release.people_count
        self._totals += self._size(difference, noise)
        for place, rule in enumerate(self._rules):
            self._difference_totals[:, place] += _compare_differences(rule, self._real, release)
        self._releases += 1

    def finding(self) -> RelationshipsFinding:
        noise = 1 / self._real.people_count
        strengths, real_chi_squares = self._size(self._dependence, noise)
        related = _is_notable(strengths, real_chi_squares, self._freedom)
        distances, chi_squares = self._totals / self._releases
        changed = _is_notable(distances, chi_squares, self._freedom)
        names, (first, second) = list(self._real.columns), self._pairs
        for rule, totals in zip(self._rules, self._difference_totals.T, strict=True):
            moved, chi_square = totals / self._releases
            if _is_notable(moved, chi_square, _PAIR_BINS - 1):
                ends = [names.index(name) for name in rule.columns]
                pair = (first == min(ends)) & (second == max(ends))
                changed[pair], distances[pair] = True, distances[pair].clip(min=moved)

        def top(among: Flags, sizes: Floats) -> list[tuple[str, str]]:
            pairs = np.flatnonzero(among)[np.argsort(-sizes[among], kind="stable")]
            return [(names[first[pair]], names[second[pair]]) for pair in pairs[:_NAMED_PAIRS]]

        return RelationshipsFinding(
            related=int(related.sum()),
            kept=int(np.sum(related & ~changed)),
            changed=int(changed.sum()),
            worst=top(changed, distances),
            strongest_kept=top(related & ~changed, strengths),
        )

    def _measure(self, rows: CodedRows) -> tuple[Floats, Floats]:
        """Return each bin's share of the rows, and the covariance of every two bins."""
        indicators = np.zeros((len(rows.columns) * _PAIR_BINS, rows.size), dtype=np.float32)
        for place, (name, column) in enumerate(rows.columns.items()):
            bins = _bins(column, self._real.columns[name])
            indicators[place * _PAIR_BINS + bins, np.arange(rows.size)] = 1
        shares = indicators.mean(axis=1, dtype=np.float64)
        return shares, indicators @ indicators.T / rows.size - np.outer(shares, shares)

    def _size(self, dependence: Floats, noise: float) -> tuple[Floats, Floats]:
        """Return for each pair the share of rows that the dependence moves, and its chi-square."""
        columns = len(self._real.columns)
        moved, squares = (
            cells.reshape(columns, _PAIR_BINS, columns, _PAIR_BINS).sum(axis=(1, 3))[self._pairs]
            for cells in (np.abs(dependence) / 2, dependence**2 * self._weights)
        )
        return moved, squares / noise


def _is_notable(moved: Floats, chi_squares: Floats, freedom: Codes | int) -> Flags:
    return np.asarray((moved > _NOTABLE_MOVE) & (chdtrc(freedom, chi_squares) < _SIGNIFICANCE))


def _compare_differences(rule: Rule, real: CodedRows, release: CodedRows) -> tuple[float, float]:
    """Return the share of rows whose difference would have to change, and its chi-square."""
    both = [
        CodedColumn((rows.columns[rule.upper].numbers - rows.columns[rule.lower].numbers).round(9))
        for rows in (real, release)
    ]
    counts = np.array([np.bincount(_bins(side, both[0]), minlength=_PAIR_BINS) for side in both])
    shares = counts / [[real.size], [release.size]]
    gaps = shares[0] - shares[1]
    chi_square = real.size * release.size * np.sum(gaps**2 / counts.sum(axis=0).clip(min=1))
    return float(np.abs(gaps).sum() / 2), float(chi_square)


def _bins(column: CodedColumn, real: CodedColumn) -> Codes:
    """Return each row's real quintile, or its place among the commonest real levels, from 1."""
    if column.levels is None:
        return quantile_bins(column.numbers, real.numbers, _PAIR_BINS - 1)
    counts = np.bincount(level_codes(real.numbers), minlength=len(column.levels) + 1)[1:]
    places = np.argsort(np.argsort(-counts, kind="stable")) + 1
    return np.asarray(np.append(0, places.clip(max=_PAIR_BINS - 1))[level_codes(column.numbers)])
