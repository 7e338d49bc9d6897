"""The checks for leaks: personal values, copied rows, nearly copied rows and rare combinations.

Each counts the real people whom a release matches, and sets that against chance. Chance is what new
real rows would match, as the real rows show when each person in turn is left out, so no held-out
rows are needed. `benchmarks/assess_leaks.py` measures how often the checks are right.
"""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations
from string import digits

import numpy as np
import pandas as pd

from synthony_eval.reports.text import count
from synthony_eval.synthesis.assessment.coded_rows import CodedRows
from synthony_eval.synthesis.assessment.copied_rows import (
    NOTABLE_EXCESS,
    DistinctRows,
    Matches,
    common_codes,
    find_copies,
    hash_rows,
    people_beyond_chance,
)
from synthony_eval.synthesis.assessment.real_table import RealTable
from synthony_eval.synthesis.assessment.results import CopyFinding, Leak, LeakKind
from synthony_eval.synthesis.protection.nearness import Neighbours
from synthony_eval.synthesis.protection.people import MIN_PEOPLE, POOLED, people_per_value
from synthony_eval.synthesis.scores.columns import Codes, Flags, level_codes
from synthony_eval.synthesis.tables.read.release_files import level_name

Words = tuple[str, ...]

# A row is near if only this share of the real rows, each left out, is nearer to someone.
_NEAR_QUANTILE = 0.01
_SHUFFLED_ROWS = 3_000
# Combinations are of two or three of the columns that have the most values.
_COMBINED_COLUMNS = 6
_SAMPLED_TEXTS, _LONGEST_PREFIX = 2_000, 30
# A row is far too near if its ratio is under this share of the least real one.
_FAR_TOO_NEAR = 0.05
# Where the real rows show no chance match at all, these are the matches that chance is allowed in a
# release of the same size. One real account number is then a leak, and five texts or rows are.
_UNIQUE_IDENTIFIER_SCALE, _UNSEEN_SCALE = 1e-4, 0.25
_MIN_UNIQUE_VALUES = 20
_FEW_NEW_VALUES = 0.1
_NOTABLE_IDENTIFIER_SHARE = 0.5

# Chinese and Japanese put no space between words, and Korean none before a suffix.
_UNSPACED = r"\u3040-\u9fff\uac00-\ud7a3"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_STAND_IN = f"(synthetic)?-[0-9]+|{POOLED}"
# A shorter value, such as the name May, counts only as a whole cell. So does one of more words.
_MIN_BYTES, _MAX_WORDS = 7, 8

_COPIES = {
    "rows": "{equal:,} of its {rows:,} rows equal a real row",
    "rare_rows": "{equal:,} of its {rows:,} rows equal a real row that is rare and unique",
    "identifiers": "{equal:,} of its {rows:,} rows equal the real row whose identifier they bear",
    "whole_table": "it holds all {rows:,} of them, each as often as the real table does",
}


class LeakFinder:
    """Checks each release that it is given, and keeps what it finds."""

    def __init__(self, real: RealTable) -> None:
        self.leaks: list[Leak] = []
        self.copies: list[CopyFinding] = []
        self._real, self._table, self._people = real, real.exact.table, real.exact.persons
        self._real_identifiers: Counter[str] = Counter()
        self._rare_levels: dict[str, set[int]] = {}
        self.mentioning: set[str] = set()
        """The columns of the releases in which another column's personal value was seen."""
        self._personal = [n for n in self._table.columns("identifier") if n not in real.public]
        table = real.pooled.to_table()
        self._neighbours = Neighbours(table, self._people, list(table.kinds))
        own = self._neighbours.left_out().ratios
        # Columns that are drawn independently copy nothing, yet land near a narrow table's rows.
        rng = np.random.default_rng(0)
        shuffled = {
            name: column.array[rng.integers(len(column), size=_SHUFFLED_ROWS)]
            for name, column in table.frame.items()
        }
        independent = self._neighbours.of(pd.DataFrame(shuffled)).ratios
        # Equal rows are left to `find_copies`, or a table with repeats would hide near copies.
        apart = np.append(own[own > 0], 1)
        self._near_tests = [
            (limit, max(_are_near(ratios, limit).mean() for ratios in (own, independent)), scale)
            for limit, scale in (
                (np.quantile(apart, _NEAR_QUANTILE, method="lower"), 2 / len(own)),
                (apart.min() * _FAR_TOO_NEAR, _UNSEEN_SCALE / len(own)),
            )
        ]
        """Each limit on the ratio, the chance of a row under it, and one real row's weight."""

    def add(self, frame: pd.DataFrame, exact: CodedRows, pooled: CodedRows) -> None:
        """Check one release: as it was read, coded, and with its rare levels pooled."""

        def record(
            kind: LeakKind, columns: list[str], matches: Matches | None, found_in: str | None = None
        ) -> None:
            if matches:
                leak = Leak(
                    release=exact.name,
                    kind=kind,
                    columns=columns,
                    people=matches.observed,
                    by_chance=round(matches.expected),
                    found_in=found_in,
                )
                self.leaks.append(leak)

        identifiers = [name for name in self._table.columns("identifier") if name in frame]
        identified = {n: _find_identifiers(frame[n], self._table.frame[n]) for n in identifiers}
        for name, owners in identified.items():
            if name in self._personal and (owners >= 0).any():
                record("personal_values", [name], self._identifiers(name, owners))
        for name in self._real.pooled_shares:
            record("personal_values", [name], self._rare_values(name, exact))
        for place in frame.columns:
            if self._table.kinds.get(place) not in ("numeric", "date"):
                for name, matches in self._mentioned(frame[place]):
                    self.mentioning.add(place)
                    record("personal_values", [name], matches, place)
        columns, real_codes, codes = common_codes(pooled)
        finding, copied = find_copies(pooled, real_codes, codes, identified.values())
        self.copies.append(finding)
        near = self._near_rows(pooled)
        record("copied_rows", columns, copied)
        record("near_rows", columns, near)
        found = self._combinations(exact, only_owned=bool(copied or near))
        if worst := max(found, key=lambda entry: entry[1].excess, default=None):
            record("rare_combinations", *worst)

    def notes(self) -> Iterator[str]:
        """Yield a sentence on the worst copy, and on real values that came out within chance."""
        worst = max(self.copies, key=lambda found: (found.copies, found.beyond_chance / found.rows))
        if worst.copies:
            what = _COPIES[worst.basis].format(rows=worst.rows, equal=worst.matching_rows)
            excess = f", which is {worst.beyond_chance:,} beyond chance" * (worst.beyond_chance > 0)
            yield f"{worst.release} copies real rows: {what}{excess}."
        leaked = {leak.columns[0] for leak in self.leaks if leak.kind == "personal_values"}
        for name, rows in self._real_identifiers.items():
            share = rows / sum(release.rows for release in self.copies)
            if share > _NOTABLE_IDENTIFIER_SHARE and name not in leaked:
                yield f"{name} holds a real identifier in {share:.0%} of the synthetic rows."
        for name, levels in self._rare_levels.items():
            if levels and name not in leaked:
                yield (
                    f"{name} holds {count(len(levels), 'real level')} that fewer than five people "
                    "have. New real rows could too, but check that none points at someone."
                )

    def _identifiers(self, name: str, owners: Codes) -> Matches | None:
        """Test an identifier, given a real row that has each of the release's values, or -1."""
        column = self._table.frame[name]
        numbers = pd.to_numeric(column.dropna().drop_duplicates(), errors="coerce").astype(float)
        if not (numbers.min() in (0, 1) and numbers.max() <= len(column)):
            self._real_identifiers[name] += int(np.sum(owners >= 0))
        return self._unique_values(self._holders(column), owners, _chance_of_guess(column))

    def _mentioned(self, column: pd.Series) -> Iterator[tuple[str, Matches | None]]:
        """Test each personal column whose values a column of text, or an added one, holds."""
        real = self._table.frame.get(column.name)
        found = self._mentions(column, known=real)
        # Real rows may name other people too, as a column of managers does.
        usual = self._mentions(real) if found and real is not None else {}
        for name, owners in found.items():
            values = self._table.frame[name]
            chance = _chance_of_guess(values)
            if (rows := usual.get(name)) is not None:
                chance = max(chance, np.mean((rows >= 0) & (self._people[rows] != self._people)))
            yield name, self._unique_values(self._holders(values), owners, chance)

    def _mentions(self, column: pd.Series, known: pd.Series | None = None) -> dict[str, Codes]:
        """Return, by personal column, a real row whose value each cell holds, or -1.

        Cells that are among `known` are passed over, and so are the column's own real values.
        """
        codes, texts = pd.factorize(column.astype(str).where(column.notna()))
        is_new = ~np.asarray(texts.str.fullmatch(_STAND_IN), dtype=bool)
        if known is not None:
            is_new &= ~texts.isin(known.dropna().astype(str))
        found: defaultdict[str, Codes] = defaultdict(lambda: np.full(len(texts) + 1, -1))
        for place, text in zip(np.flatnonzero(is_new), texts[is_new], strict=True):
            words = _words(text)
            for name, (rows, lengths) in self._personal_words.items():
                parts = (words[at : at + n] for n in lengths for at in range(len(words) - n + 1))
                held = (p for p in parts if p in rows and len("".join(p).encode()) >= _MIN_BYTES)
                if name != column.name and (value := next(held, words)) in rows:
                    found[name][place] = rows[value]
        return {name: owners[codes] for name, owners in found.items()}

    @cached_property
    def _personal_words(self) -> dict[str, tuple[dict[Words, int], list[int]]]:
        """For each personal column, a row that has each value, and the values' numbers of words."""
        values = {}
        for name in self._personal:
            distinct = self._table.frame[name].reset_index(drop=True).dropna().drop_duplicates()
            rows = dict(zip(map(_words, map(level_name, distinct)), distinct.index, strict=True))
            rows.pop((), None)
            lengths = {len(words) for words in rows if len(words) <= _MAX_WORDS}
            values[name] = rows, sorted(lengths, reverse=True)
        return values

    def _holders(self, column: pd.Series) -> Codes:
        return np.where(column.isna(), 0, people_per_value(column, self._people))

    def _rare_values(self, name: str, release: CodedRows) -> Matches | None:
        """Test the levels that one person has, such as notes in free text."""
        real, synthetic = self._real.exact.columns[name], release.columns[name]
        codes = level_codes(real.numbers)
        holders = self._holders(pd.Series(real.numbers))
        row_of_level = np.full(len(synthetic.levels or ()) + 1, -1)
        row_of_level[codes] = np.arange(len(codes))
        owners = row_of_level[level_codes(synthetic.numbers)]
        found = np.unique(owners[owners >= 0])
        is_rare = (holders[found] > 0) & (holders[found] < MIN_PEOPLE)
        self._rare_levels.setdefault(name, set()).update(found[is_rare].tolist())
        return self._unique_values(holders, owners)

    def _unique_values(
        self, holders: Codes, owners: Codes, guessed: float | None = None
    ) -> Matches | None:
        """Test whether a release holds too many values that one person has.

        `holders` counts the people with each real row's value, and `owners` gives a real row with
        each synthetic row's value, or -1. `guessed` is the chance of making up a real identifier.
        """
        found, size = owners[owners >= 0], len(owners) / len(holders)
        people = self._people[found[holders[found] == 1]]
        paired, targets = float(np.mean(holders == 2)), len(pd.unique(self._people[holders == 1]))
        expected = len(owners) * max(paired, guessed or 0)
        # New people bring new values. A release that has hardly any took its values from the table.
        new_share = min(float(np.mean(holders == 1)), 1 - 2 * (guessed or 0))
        has_no_new = np.mean(owners < 0) < _FEW_NEW_VALUES * new_share
        matched = len(np.unique(people))
        if has_no_new and matched >= MIN_PEOPLE and min(size, 1) * targets >= _MIN_UNIQUE_VALUES:
            return Matches(matched, matched * min(expected / len(people), 1))
        scale = _UNSEEN_SCALE if not paired and targets >= _MIN_UNIQUE_VALUES else 2
        if guessed is not None and holders.max() == 1:
            scale = _UNIQUE_IDENTIFIER_SCALE
        if guessed is not None and len(np.unique(found)) == len(found):
            # Identifiers that are made to differ never fall on one person, however many there are.
            targets = sys.maxsize
        return people_beyond_chance(people, targets, expected, scale * size)

    def _near_rows(self, release: CodedRows) -> Matches | None:
        nearness, rows = self._neighbours.of(release.to_table().frame), release.size
        for limit, chance, scale in self._near_tests:
            people = self._people[nearness.rows[_are_near(nearness.ratios, limit)]]
            targets = release.real.people_count
            if matches := people_beyond_chance(people, targets, rows * chance, rows * scale):
                return matches
        return None

    def _combinations(
        self, release: CodedRows, only_owned: bool
    ) -> Iterator[tuple[list[str], Matches]]:
        """Yield the sets of columns in which the release has one person's values beyond chance.

        The columns that belong to a person are tested together. Any good model rebuilds a few
        other combinations, so those count only where a tenth of the release shows them.
        """
        names, real, synthetic = common_codes(release)
        places = [place for place, name in enumerate(names) if name not in self._real.public]
        candidates = {tuple(place for place in places if names[place] in self._real.owned): 0.0}
        if not only_owned:
            places.sort(key=lambda place: -real[place].max())
            telling = sorted(places[:_COMBINED_COLUMNS])
            for subset in (*combinations(telling, 3), *combinations(telling, 2)):
                candidates.setdefault(subset, NOTABLE_EXCESS)
        for subset, least_share in candidates.items():
            if not 1 < len(subset) < len(names):
                continue
            own, other = real[list(subset)], synthetic[list(subset)]
            # Counting the matches is far quicker than working out their chance.
            if pd.Index(hash_rows(other)).isin(hash_rows(own)).mean() > least_share:
                rows = DistinctRows(own, self._people)
                for matches in rows.unique_matches(rows.find(other), least_share):
                    yield [names[place] for place in subset], matches


def _words(text: str) -> Words:
    """Return the words by which texts are compared, whatever their case and punctuation."""
    return tuple(_WORD.findall(text.removesuffix(".0").casefold()))


def _find_identifiers(column: pd.Series, real: pd.Series) -> Codes:
    """Return for each identifier a real row that has it, or -1."""
    both = np.concatenate([real.to_numpy(dtype=object), column.to_numpy(dtype=object)])
    codes, distinct = pd.factorize(both)
    # A file may give as text what the real table holds as a number, and a gap adds ".0" to it.
    texts = [level_name(value).removesuffix(".0").strip().casefold() for value in distinct]
    by_name, names = pd.factorize(np.array(texts, dtype=object))
    codes = np.append(by_name, -1)[codes]
    owners = np.full(len(names) + 1, -1)
    owners[codes[: len(real)]] = np.arange(len(real))
    owners[-1] = -1
    return np.asarray(owners[codes[len(real) :]])


def _are_near(ratios: np.ndarray, limit: float) -> Flags:
    return np.asarray((ratios > 0) & (ratios < limit))


def _chance_of_guess(column: pd.Series) -> float:
    """Return the chance that an identifier made up like the real ones is one of them.

    One is made up from the start of a real one and the end of another, as names and codes are.
    """
    distinct = column.dropna().drop_duplicates()
    sample = distinct.sample(min(len(distinct), _SAMPLED_TEXTS), random_state=0)
    texts = list(map(level_name, sample))
    if len({text.rstrip(digits) for text in texts}) == 1 and all(t[-1:].isdigit() for t in texts):
        numbers = [int(text[len(text.rstrip(digits)) :]) for text in texts]
        if max(numbers) - min(numbers) < 2 * len(distinct):
            return 1.0  # Anyone who numbers rows gives the same serial numbers.
    # The cuts of one kind give one estimate: those at the same place, or after the same mark.
    cuts: defaultdict[int | str, list[tuple[str, str]]] = defaultdict(list)
    for text in texts:
        for at, last in enumerate(text[:_LONGEST_PREFIX][:-1], start=1):
            for kind in (at,) if last.isalnum() else (at, last):
                cuts[kind].append((text[:at], text[at:]))
    ways = 0
    for halves in cuts.values():
        starts, ends = map(Counter, zip(*halves, strict=True))
        ways = max(ways, sum((starts[start] - 1) * (ends[end] - 1) for start, end in halves))
    return min(ways * len(distinct) / len(texts) ** 3, 1.0)
