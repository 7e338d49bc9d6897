"""Count a release's rows that equal real ones, and decide whether chance explains them.

Equal rows prove nothing alone: in a table of three yes-or-no columns every honest row equals a
real one. So they are set against the most that any of three sources that copy nothing would give:

- New real rows. One equals a real row as often as other people's rows do (Good 1953), however the
  columns depend on each other.
- Columns that are resampled independently, which rebuild the rows of a narrow table.
- Blends of two similar real rows, which land on a third where a table lists nearly every possible
  row once. Such a table has no repeats to go by.

A row is unique if one person has it, however often. The same test serves for a few of the columns.
Identifiers take no part in whether rows are equal, since a copy with new identifiers is a copy.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betainc, gammaln, xlogy

from synthony_eval.synthesis.assessment.coded_rows import (
    FLOAT32_DIGITS,
    SECONDS_A_DAY,
    CodedRows,
    is_calendar_date,
    to_digits,
)
from synthony_eval.synthesis.assessment.results import CopyBasis, CopyFinding
from synthony_eval.synthesis.protection.people import first_rows
from synthony_eval.synthesis.scores.columns import Codes, Flags, Floats, present

# One call may judge many releases, and tests equal rows in many ways in each.
_SIGNIFICANCE, _ROW_SIGNIFICANCE = 1e-3, 1e-4
# Any fitted model favours its training rows somewhat, and a large table makes that significant. So
# a release must also match them this many times as readily as chance.
_MARGIN = 2
# Where chance matches half the rows, nothing can match twice as readily. So it is also enough that
# this share of the release matches beyond chance.
NOTABLE_EXCESS = 0.1
# The shares of the unique real rows, least likely first, that are tested on their own. Copies
# stand out among these even where the commoner rows match by chance.
_RAREST_SHARES = (1, 1 / 2, 1 / 4, 1 / 8)
# Where even the closest two real rows differ in so many columns, no row matches by chance.
_DETAILED_DIFFERENCES = 5
# Up to this share of the rows, repeats may be rows that were entered twice.
_RARE_REPEATS = 0.02
_BLEND_ROUNDS = 4
_BLEND_ROWS = 30_000
_BLEND_REACH = 8
_SHORT_DIGITS = 6
_FLOAT32_ERROR = 1e-7
_MAX_DECIMALS = 12


@dataclass(frozen=True)
class Matches:
    """How many rows or people a release matches in some way, and how many it would by chance."""

    observed: int
    expected: float

    @property
    def excess(self) -> int:
        return max(self.observed - round(self.expected), 0)

    def p_value(self, scale: float, unseen: float) -> float:
        """Return the chance of so high a count, given an expectation that is itself an estimate.

        The expectation is `scale` times a count of events, to which `unseen` is added. The observed
        count then has a negative binomial distribution.
        """
        events = self.expected / scale + unseen
        if not (self.observed and events):
            return float(self.observed == 0)
        return float(betainc(self.observed, events, scale / (1 + scale)))


def people_beyond_chance(
    people: Codes,
    targets: int,
    expected_rows: float,
    scale: float,
    unseen: float = 1,
    significance: float = _SIGNIFICANCE,
) -> Matches | None:
    """Return how many people a release matches, if that is clearly more than chance explains.

    Each person counts once, since a synthesizer that is stuck on one row has not copied it many
    times, and a person's visits match together.

    Args:
        people: The real person that each matching row points at.
        targets: How many people could be matched.
        expected_rows: How many rows would match by chance.
        scale: How many of those rows each chance match among the real rows stands for.
        unseen: How many more chance matches the real rows might have shown.
        significance: The greatest probability of so many matches by chance.
    """
    if not len(rows_each := np.unique(people, return_counts=True)[1]):
        return None
    # Chance puts some rows on the same person, and at least as many as the release typically does.
    expected, tolerated = (
        min(rows / float(np.median(rows_each)), -targets * math.expm1(-rows / targets))
        for rows in (expected_rows, _MARGIN * expected_rows)
    )
    matches = Matches(len(rows_each), expected)
    is_clear = matches.observed > tolerated and matches.p_value(scale, unseen) < significance
    return matches if is_clear else None


def find_copies(
    release: CodedRows, real_codes: Codes, release_codes: Codes, identified: Iterable[Codes]
) -> tuple[CopyFinding, Matches | None]:
    """Return how many of the release's rows equal real ones and, if it copies, how many people's.

    The codes are those of `common_codes`. For each identifier column, `identified` gives the real
    row that has each of the release's values, or -1.
    """
    real = DistinctRows(real_codes, release.real.persons)
    release_rows = real.find(release_codes)
    hits = _count_by_row(release_rows, len(real.counts))
    overall = Matches(int(hits.sum()), release.size * real.chance_of_match())
    evidence: list[tuple[CopyBasis, Matches]]
    if release.size == release.real.size and _is_whole_table(hits, real.counts, overall.expected):
        evidence = [("whole_table", overall)]
    else:
        evidence = [("rare_rows", matches) for matches in real.unique_matches(release_rows)]
        by_identifier = (real.identifier_matches(release_rows, owners) for owners in identified)
        evidence += [("identifiers", matches) for matches in by_identifier if matches]
        is_notable = overall.excess >= NOTABLE_EXCESS * release.size
        if is_notable and _pairs_straddle(real, hits, release_codes[:, release_rows < 0]):
            evidence.append(("rows", overall))
    # The plain count is the easiest to read, so another is shown only if it finds clearly more.
    basis, shown = max(evidence, key=lambda entry: entry[1].excess, default=("rows", overall))
    if basis == "rare_rows" and overall.excess >= 0.9 * shown.excess:
        basis, shown = "rows", overall
    finding = CopyFinding(
        release=release.name,
        rows=release.size,
        copies=bool(evidence),
        basis=basis,
        matching_rows=shown.observed,
        by_chance=round(shown.expected),
        beyond_chance=shown.excess if evidence else 0,
    )
    if not evidence:
        return finding, None
    people = min(len(pd.unique(release.real.persons[hits[real.of_real_row] > 0])), shown.observed)
    return finding, Matches(people, people * min(shown.expected / shown.observed, 1))


class DistinctRows:
    """The distinct real rows, and how likely each source that copies nothing is to give them."""

    def __init__(self, codes: Codes, people: Codes) -> None:
        """Index the real rows, whose `codes` have a row for each column of the table."""
        self.of_real_row, hashes = pd.factorize(hash_rows(codes))
        """For each real row, its position among the distinct ones."""
        self._index = pd.Index(hashes)
        self.counts = np.bincount(self.of_real_row)
        self.holders = np.bincount(self.of_real_row[first_rows(self.of_real_row, people)])
        """How many people have each distinct row."""
        self.repeated_share = float(self.counts[self.holders > 1].sum() / self.counts.sum())
        firsts = np.unique(self.of_real_row, return_index=True)[1]
        distinct, self._owners = codes[:, firsts], people[firsts]
        self._independent = np.ones(len(self.counts))
        self._commonness = np.zeros(len(self.counts))
        """How common each row's values are. A row's repeats do not make it more common."""
        for column, values in zip(codes, distinct, strict=True):
            frequencies = np.bincount(column)[values]
            self._independent *= frequencies / len(column)
            self._commonness += np.log(frequencies - self.counts + 1)
        landed, differences = self._blend(distinct)
        self._blends = len(landed)
        self._blended = _count_by_row(landed, len(self.counts)) / max(self._blends, 1)
        self._is_detailed = self.holders.max() == 1 and differences >= _DETAILED_DIFFERENCES
        """Whether the rows differ so much that even one match would not be chance."""

    def find(self, codes: Codes) -> Codes:
        """Return the position of each row among the distinct real ones, or -1."""
        return np.asarray(self._index.get_indexer(pd.Index(hash_rows(codes))), dtype=np.int64)

    def chance_of_match(self) -> float:
        """Return the probability that a row that is no copy equals a real one."""
        return max(self.repeated_share, self._chance_if_rebuilt(self.counts > 0))

    def unique_matches(self, release_rows: Codes, least_share: float = 0) -> Iterator[Matches]:
        """Yield the people whose unique rows the release holds beyond chance, by how rare they are.

        `release_rows` comes from `find`. At least `least_share` of them must match beyond chance.
        """
        size, draws, is_unique = int(self.counts.sum()), len(release_rows), self.holders == 1
        found = release_rows[release_rows >= 0]
        commonness = self._commonness[is_unique]
        for limit in np.quantile(commonness, _RAREST_SHARES) if len(commonness) else ():
            is_rare = self._commonness <= limit
            # Left out, either holder of a row would be a new person who equals a unique one.
            paired = int(self.counts[is_rare & (self.holders == 2)].sum())
            # Where people hardly share rows, each blend is one more trial of finding one by chance.
            is_sparse = not paired and self.repeated_share <= _RARE_REPEATS
            scale = draws / (size / 2 + self._blends * is_sparse)
            among = is_rare & is_unique
            expected = draws * max(paired / size, self._chance_if_rebuilt(among))
            people, targets = self._owners[found[among[found]]], len(pd.unique(self._owners[among]))
            matches = people_beyond_chance(
                people, targets, expected, scale, not self._is_detailed, _ROW_SIGNIFICANCE
            )
            if matches and len(people) - expected >= least_share * draws:
                yield matches

    def identifier_matches(self, release_rows: Codes, owners: Codes) -> Matches | None:
        """Return how many rows equal the one whose identifier they bear, if it is beyond chance.

        This finds copies in a table of few distinct rows, where the values alone cannot.
        """
        shares = np.append(self.counts / self.counts.sum(), 0)
        rows, owners = release_rows[owners >= 0], owners[owners >= 0]
        observed = int(np.sum(rows == self.of_real_row[owners]))
        # Two tables that are sorted alike and numbered from 1 also match one row further on.
        shifted = int(np.sum(rows == self.of_real_row[owners - 1]))
        matches = Matches(observed, max(float(shares[rows].sum()), shifted))
        return matches if matches.p_value(scale=1, unseen=0.5) < _ROW_SIGNIFICANCE else None

    def _chance_if_rebuilt(self, among: Flags) -> float:
        return float(max(self._independent[among].sum(), self._blended[among].sum()))

    def _blend(self, distinct: Codes) -> tuple[Codes, int]:
        """Mix the values of similar rows into blends that equal neither parent.

        Returns the real row that each blend equals, or -1, and the fewest columns in which two
        neighbouring rows differ.
        """
        rng, landed, fewest = np.random.default_rng(0), [], len(distinct)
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


def hash_rows(codes: Codes) -> NDArray[np.uint64]:
    """Return a number for each row, which is equal where the rows are."""
    weights = np.random.default_rng(0).integers(2**64, size=len(codes), dtype=np.uint64)
    return np.asarray((weights | np.uint64(1)) @ codes.view(np.uint64))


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
    return bool(log_chance < math.log(_ROW_SIGNIFICANCE))


def _pairs_straddle(real: DistinctRows, hits: Codes, unmatched: Codes) -> bool:
    """Return whether a row that the two tables hold twice in all is mostly once in each.

    If the release is drawn without a look at the real rows, from whatever distribution, such a
    pair is at least as likely to lie within one table. That fails for a real table that lists
    each possible row once, which shows in far fewer repeats than chance matches.
    """
    if 2 * real.repeated_share < real.chance_of_match():
        return False
    across = np.sum((real.counts == 1) & (hits == 1))
    repeats = np.unique(hash_rows(unmatched), return_counts=True)[1]
    within = np.sum((real.counts == 2) & (hits == 0)) + np.sum(repeats == 2)
    return bool(across and betainc(across, within + 1, 0.5) < _ROW_SIGNIFICANCE)


def common_codes(release: CodedRows) -> tuple[list[str], Codes, Codes]:
    """Return the columns' names, and their real and synthetic values as comparable integers."""
    real = release.real
    # A number that counts the rows identifies them, whatever it is called.
    columns = {
        name: column
        for name, column in real.columns.items()
        if column.levels is not None or (np.diff(np.sort(column.numbers)) != 1).any()
    } or real.columns
    codes = np.empty((len(columns), real.size + release.size), dtype=np.int64)
    for place, (name, column) in enumerate(columns.items()):
        both = np.concatenate([column.numbers, release.columns[name].numbers])
        if is_calendar_date(real.table, name):
            both = ((both * SECONDS_A_DAY).round(2)) // 1
        elif column.levels is None:
            both = _rounded_alike(both, release.columns[name].numbers)
        codes[place] = pd.factorize(both, use_na_sentinel=False)[0]
    return list(columns), codes[:, : real.size], codes[:, real.size :]


def _rounded_alike(both: Floats, synthetic: Floats) -> Floats:
    """Round both tables as the release was saved, so that rounding does not hide a copy.

    A tolerance would not do: it lets a release match values by which real rows do not match.
    """
    distinct = pd.unique(present(synthetic))
    if np.allclose(to_digits(distinct, _SHORT_DIGITS), distinct, rtol=1e-12, atol=0):
        digits, saved = _SHORT_DIGITS, both
    elif (distinct % 1 == 0).all():
        return both.round()
    else:
        with np.errstate(over="ignore"):
            digits, saved = FLOAT32_DIGITS, both.astype(np.float32).astype(np.float64)
    for decimals in range(_MAX_DECIMALS):
        if np.allclose(distinct.round(decimals), distinct, rtol=_FLOAT32_ERROR, atol=0):
            # Each number is rounded once, in the coarser way: twice could give another result.
            is_small = np.abs(both) < 10.0 ** (digits - decimals)
            return np.where(is_small, both.round(decimals), to_digits(saved, digits))
    return to_digits(saved, digits)
