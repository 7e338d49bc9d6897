"""Count a release's rows that equal real ones, and decide whether chance explains them.

Equal rows prove nothing alone: in a table of three yes-or-no columns every honest row equals a
real one. So they are set against the most that any of three sources that copy nothing would give:

- New real rows. One equals a real row as often as the real rows repeat each other (Good 1953),
  however the columns depend on each other.
- Columns that are resampled independently, which rebuild the rows of a narrow table.
- Blends of two similar real rows, which land on a third where a table lists nearly every possible
  row once. Such a table has no repeats to go by.

Identifiers take no part in whether rows are equal, since a copy with new identifiers is a copy.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betainc, gammaln, xlogy

from synthony_eval.synthesis.assessment.coded_rows import (
    SECONDS_A_DAY,
    CodedColumn,
    CodedRows,
    is_calendar_date,
)
from synthony_eval.synthesis.assessment.findings import CopyBasis, CopyFinding
from synthony_eval.synthesis.scores.columns import Codes, Flags, Floats, level_codes, present

Hashes = NDArray[np.uint64]

# Each release takes several tests, and one call may judge a hundred releases.
_SIGNIFICANCE = 1e-4
# Any fitted model favours its training rows somewhat, and a large table makes that significant. So
# a release must also match them this many times as readily as chance.
_MARGIN = 2
# Where chance matches half the rows, nothing can match twice as readily. So it is also enough that
# this share of the release matches beyond chance.
_NOTABLE_EXCESS = 0.1
# The shares of the unique real rows, least likely first, that are tested on their own. Copies
# stand out among these even where the commoner rows match by chance.
_RAREST_SHARES = (1, 1 / 2, 1 / 4, 1 / 8)
# Where even the closest two real rows differ in so many columns, no row matches by chance.
_DETAILED_DIFFERENCES = 5
# Up to this share of repeated real rows, a table counts as one whose rows hardly repeat.
_RARE_REPEATS = 0.01
_BLEND_ROUNDS = 4
_BLEND_ROWS = 30_000
_BLEND_REACH = 8
# A number that was saved with six significant digits, or in 32 bits, is still the same number.
_RELATIVE_TOLERANCE = 5e-6
_FLOAT32_ERROR = 1e-7
_MAX_DECIMALS = 12


@dataclass(frozen=True)
class _Matches:
    """How many rows of a release match in some way, and how many would by chance."""

    basis: CopyBasis
    observed: int
    expected: float

    @property
    def excess(self) -> int:
        return max(self.observed - round(self.expected), 0)


def find_copies(release: CodedRows) -> CopyFinding:
    """Return how many of the release's rows equal real ones, and whether that shows copying."""
    real_codes, release_codes = _common_codes(release)
    real = _DistinctRows(real_codes)
    release_rows = real.find(release_codes)
    hits = _count_by_row(release_rows, len(real.counts))
    overall = _Matches("rows", int(hits.sum()), release.size * real.chance_of_match())
    if release.size == release.real.size and _is_whole_table(hits, real.counts, overall.expected):
        evidence = [_Matches("whole_table", overall.observed, overall.expected)]
    else:
        evidence = [
            *_unique_row_evidence(real, hits, release.size),
            *_identifier_evidence(real, release_rows, release),
        ]
        is_notable = overall.excess >= _NOTABLE_EXCESS * release.size
        if is_notable and _pairs_straddle(real, hits, release_codes[:, release_rows < 0]):
            evidence.append(overall)
    # The plain count is the easiest to read, so another is shown only if it finds clearly more.
    shown = max(evidence, key=lambda matches: matches.excess, default=overall)
    if shown.basis == "rare_rows" and overall.excess >= 0.9 * shown.excess:
        shown = overall
    return CopyFinding(
        release=release.name,
        rows=release.size,
        copies=bool(evidence),
        basis=shown.basis,
        matching_rows=shown.observed,
        by_chance=round(shown.expected),
        beyond_chance=shown.excess if evidence else 0,
    )


class _DistinctRows:
    """The distinct real rows, and how likely each source that copies nothing is to give them."""

    def __init__(self, codes: Codes) -> None:
        """Index the real rows, whose `codes` have a row for each column of the table."""
        self._rng = np.random.default_rng(0)
        self._weights = self._rng.integers(2**64, size=len(codes), dtype=np.uint64) | np.uint64(1)
        self.of_real_row, hashes = pd.factorize(self.hash(codes))
        """For each real row, its position among the distinct ones."""
        self._index = pd.Index(hashes)
        self.counts = np.bincount(self.of_real_row)
        self.repeated_share = float(self.counts[self.counts > 1].sum() / self.counts.sum())
        distinct = codes[:, np.unique(self.of_real_row, return_index=True)[1]]
        self._independent = np.ones(len(self.counts))
        self.commonness = np.zeros(len(self.counts))
        """How common each row's values are. A row's repeats do not make it more common."""
        for column, values in zip(codes, distinct, strict=True):
            frequencies = np.bincount(column)[values]
            self._independent *= frequencies / len(column)
            self.commonness += np.log(frequencies - self.counts + 1)
        landed, differences = self._blend(distinct)
        self._blends = len(landed)
        self._blended = _count_by_row(landed, len(self.counts)) / max(self._blends, 1)
        self.is_detailed = self.counts.max() == 1 and differences >= _DETAILED_DIFFERENCES
        """Whether the rows differ so much that even one match would not be chance."""

    def find(self, codes: Codes) -> Codes:
        """Return the position of each row among the distinct real ones, or -1."""
        return np.asarray(self._index.get_indexer(pd.Index(self.hash(codes))), dtype=np.int64)

    def hash(self, codes: Codes) -> Hashes:
        """Return a number for each row, which is equal where the rows are."""
        hashes: Hashes = self._weights @ codes.view(np.uint64)
        return hashes

    def chance_of_match(self) -> float:
        """Return the probability that a row that is no copy equals a real one."""
        return max(self.repeated_share, self._chance_if_rebuilt(self.counts > 0))

    def chance_of_unique_match(self, is_rare: Flags) -> tuple[float, float]:
        """Return the same for those of the rare rows that occur once, and the trials behind it."""
        size, pairs = int(self.counts.sum()), int(np.sum(is_rare & (self.counts == 2)))
        # Left out, either row of a pair would be a new row that equals a unique one.
        chance = max(2 * pairs / size, self._chance_if_rebuilt(is_rare & (self.counts == 1)))
        # Where real rows hardly repeat, each blend is one more trial of whether chance finds one.
        repeats_are_rare = size - len(self.counts) <= _RARE_REPEATS * size
        return chance, size / 2 + (self._blends if repeats_are_rare and not pairs else 0)

    def _chance_if_rebuilt(self, among: Flags) -> float:
        return float(max(self._independent[among].sum(), self._blended[among].sum()))

    def _blend(self, distinct: Codes) -> tuple[Codes, int]:
        """Mix the values of similar rows into blends that equal neither parent.

        Returns the real row that each blend equals, or -1, and the fewest columns in which two
        neighbouring rows differ.
        """
        rng, landed, fewest = self._rng, [], len(distinct)
        distinct = distinct[:, rng.permutation(distinct.shape[1])[:_BLEND_ROWS]]
        for _ in range(_BLEND_ROUNDS):
            # Rows that sort close together agree in most columns.
            first = distinct[:, np.lexsort(distinct[rng.permutation(len(distinct))])]
            fewest = min(fewest, int((first != np.roll(first, 1, axis=1)).sum(axis=0).min()))
            partners = np.arange(first.shape[1]) - rng.integers(1, _BLEND_REACH, first.shape[1])
            second = first.take(partners, axis=1, mode="wrap")
            blends = np.where(rng.random(first.shape) < 0.5, first, second)
            is_new = (blends != first).any(axis=0) & (blends != second).any(axis=0)
            landed.append(self.find(blends[:, is_new]))
        return np.concatenate(landed), fewest


def _count_by_row(rows: Codes, distinct: int) -> Codes:
    """Return how often each distinct real row is among `rows`, in which -1 stands for none."""
    return np.bincount(rows + 1, minlength=distinct + 1)[1:]


def _is_whole_table(hits: Codes, counts: Codes, expected_hits: float) -> bool:
    """Return whether the release has each row as often as the real table, as a sample would not."""
    if not np.array_equal(hits, counts):
        return False
    size = counts.sum()
    # The chance that every row matches, and then that each is drawn exactly so often.
    log_chance = xlogy(size, expected_hits / size)
    log_chance += gammaln(size + 1) - gammaln(counts + 1).sum() + counts @ np.log(counts / size)
    return bool(log_chance < math.log(_SIGNIFICANCE))


def _unique_row_evidence(real: _DistinctRows, hits: Codes, size: int) -> Iterator[_Matches]:
    """Yield the sets of unique real rows of which the release holds more than chance explains.

    Each counts once, since a synthesizer that is stuck on one row has not copied it many times.
    """
    is_unique = real.counts == 1
    if not is_unique.any():
        return
    for limit in np.quantile(real.commonness[is_unique], _RAREST_SHARES):
        is_rare = real.commonness <= limit
        among = is_unique & is_rare
        observed, targets = int(np.count_nonzero(hits[among])), int(among.sum())
        chance, trials = real.chance_of_unique_match(is_rare)
        # So many rows would land among the targets by chance, and some on the same one.
        draws = size * chance
        expected, tolerated = (-targets * math.expm1(-k * draws / targets) for k in (1, _MARGIN))
        # Chance may allow one more repeat than the real rows happen to show.
        unseen = 0 if real.is_detailed else 1
        if observed > tolerated and _exceeds(observed, expected, size / trials, unseen):
            yield _Matches("rare_rows", observed, expected)


def _pairs_straddle(real: _DistinctRows, hits: Codes, unmatched: Codes) -> bool:
    """Return whether a row that the two tables hold twice in all is mostly once in each.

    If the release is drawn without a look at the real rows, from whatever distribution, such a
    pair is at least as likely to lie within one table. That fails for a real table that lists
    each possible row once, which shows in far fewer repeats than chance matches.
    """
    if 2 * real.repeated_share < real.chance_of_match():
        return False
    across = np.sum((real.counts == 1) & (hits == 1))
    repeats = np.unique(real.hash(unmatched), return_counts=True)[1]
    within = np.sum((real.counts == 2) & (hits == 0)) + np.sum(repeats == 2)
    return bool(across and betainc(across, within + 1, 0.5) < _SIGNIFICANCE)


def _identifier_evidence(
    real: _DistinctRows, release_rows: Codes, release: CodedRows
) -> Iterator[_Matches]:
    """Yield the identifiers under which the release repeats real rows beyond chance.

    This finds copies in a table of few distinct rows, where the values alone cannot.
    """
    shares = np.append(real.counts / real.counts.sum(), 0)
    for owners in release.identified.values():
        rows, owners = release_rows[owners >= 0], owners[owners >= 0]
        observed = int(np.sum(rows == real.of_real_row[owners]))
        # Two tables that are sorted alike and numbered from 1 also match one row further on.
        shifted = int(np.sum(rows == real.of_real_row[owners - 1]))
        expected = max(float(shares[rows].sum()), shifted)
        if _exceeds(observed, expected, scale=1, unseen=0.5):
            yield _Matches("identifiers", observed, expected)


def _exceeds(observed: int, expected: float, scale: float, unseen: float) -> bool:
    """Return whether a count is significantly above an expectation that is itself an estimate.

    The expectation is `scale` times a count of events, to which `unseen` is added. The observed
    count then has a negative binomial distribution.
    """
    events = expected / scale + unseen
    if not (observed and events):
        return observed > 0
    return bool(betainc(observed, events, scale / (1 + scale)) < _SIGNIFICANCE)


def _common_codes(release: CodedRows) -> tuple[Codes, Codes]:
    """Return the real and the synthetic values as integers that are equal where the values are."""
    real = release.real
    columns = {name: column for name, column in real.columns.items() if not _is_counter(column)}
    columns = columns or dict(real.columns)
    codes = np.empty((len(columns), real.size + release.size), dtype=np.int64)
    for place, (name, column) in enumerate(columns.items()):
        numbers = column.numbers, release.columns[name].numbers
        if column.levels is not None:
            codes[place] = level_codes(np.concatenate(numbers))
        elif is_calendar_date(real.table, name):
            seconds = [(days * SECONDS_A_DAY).round() for days in numbers]
            codes[place] = _number_codes(seconds[0], seconds[1], absolute=1)
        else:
            codes[place] = _number_codes(*_round_alike(*numbers), relative=_RELATIVE_TOLERANCE)
    return codes[:, : real.size], codes[:, real.size :]


def _is_counter(column: CodedColumn) -> bool:
    """Return whether a number counts the rows, and so identifies them whatever it is called."""
    return column.levels is None and bool((np.diff(np.sort(column.numbers)) == 1).all())


def _round_alike(real: Floats, synthetic: Floats) -> tuple[Floats, Floats]:
    """Round both to the decimals that the release uses, so that rounding does not hide a copy."""
    distinct = np.unique(present(synthetic))
    for decimals in range(_MAX_DECIMALS):
        if np.allclose(distinct.round(decimals), distinct, rtol=_FLOAT32_ERROR, atol=0):
            return real.round(decimals), synthetic.round(decimals)
    return real, synthetic


def _number_codes(
    real: Floats, synthetic: Floats, *, relative: float = 0, absolute: float = 0
) -> Codes:
    """Code each number by the real one within tolerance of it: 0 for a gap, and 1 for none."""
    both, known = np.concatenate([real, synthetic]), np.unique(present(real))
    if not len(known):
        return np.asarray(~np.isnan(both), dtype=np.int64)
    nearest = np.searchsorted(known[:-1] / 2 + known[1:] / 2, both)
    is_close = np.isclose(both, known[nearest], rtol=relative, atol=absolute)
    return np.where(np.isnan(both), 0, np.where(is_close, nearest + 2, 1))
