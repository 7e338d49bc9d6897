"""The real table as `assess` sees it: its people, and its columns without rare levels or noise.

Every measure that names a level reads the pooled rows, so no report can name a rare one. A
protected release pools the same levels, which is then no fault of its distribution.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype

from synthony_eval.errors import InputError
from synthony_eval.synthesis.assessment.coded_rows import (
    FLOAT32_DIGITS,
    CodedColumn,
    CodedRows,
    code_real_table,
    coded_levels,
    to_digits,
)
from synthony_eval.synthesis.protection.people import MIN_PEOPLE, POOLED, find_people, first_rows
from synthony_eval.synthesis.scores.columns import Codes, level_codes, present
from synthony_eval.synthesis.tables.profiles import Kind
from synthony_eval.synthesis.tables.read.release_files import level_name, read_like, table_files
from synthony_eval.synthesis.tables.table import Table

Release = str | PathLike[str] | pd.DataFrame | Table

# The significant digits that survive ordinary arithmetic.
_DIGITS = 10
# In a column that holds 0, a number this small beside the largest is what is left of a subtraction.
_RESIDUE = 1e-14


def read_releases(
    sources: Release | Iterable[Release], table: Table, exclude: Collection[Path]
) -> Iterator[tuple[pd.DataFrame, str]]:
    """Yield each release, read as `table` was, and its name, or raise `InputError`.

    A folder stands for the tables in it, less `exclude`, which are the real and the held-out file.
    """
    if isinstance(sources, str | PathLike | pd.DataFrame | Table):
        sources = [sources]
    seen = set()
    for number, source in enumerate(sources, start=1):
        if not isinstance(source, str | PathLike):
            name = f"Release {number}"
            yield read_like(source, table, name), name
            continue
        path = Path(source).expanduser()
        for file in table_files(path, exclude) if path.is_dir() else [path]:
            # Counted twice, one release would narrow the intervals as if there were two.
            if file.resolve() not in seen:
                seen.add(file.resolve())
                yield read_like(file, table, str(file)), str(file)


class RealTable:
    """Codes the real rows, and any release or held-out rows in the same way."""

    def __init__(self, table: Table, person: str | None, public: Collection[str]) -> None:
        """Find the people, or raise `InputError` if they seem to repeat and no key is clear."""
        people = find_people(table, person, public)
        people.check_key()
        self.key = None if people.key is None else str(people.key)
        self.owned, self.public = list(map(str, people.owned)), list(map(str, public))
        self._people = people.codes
        kinds: dict[str, Kind] = {**table.kinds, **dict.fromkeys(people.personal, "identifier")}
        self.table = replace(table, kinds=kinds)
        """The table with its personal columns as identifiers, which are only checked."""

    def keep_columns_of(self, release: pd.DataFrame, name: str) -> None:
        """Code the real rows, without the columns that this release leaves out."""
        table = self.table
        compared = table.columns("numeric", "categorical", "date")
        dropped = [column for column in compared if str(column) not in release]
        self.dropped = list(map(str, dropped))
        if dropped and (table.target in dropped or dropped == compared):
            needed = table.target if table.target in dropped else dropped[0]
            raise InputError(f"{name} lacks the column {needed!r} of {table.name}.")
        kinds = {column: kind for column, kind in table.kinds.items() if column not in dropped}
        rows = code_real_table(replace(table, frame=table.frame[list(kinds)], kinds=kinds))
        self.exact = _without_noise(replace(rows, people=self._people))
        """The real rows with every level that they have."""
        self._common: dict[str, list[str]] = {}
        self.pooled_shares: dict[str, float] = {}
        """The share of real rows with a rare level, in each column that has one."""
        for column, values in rows.columns.items():
            if values.levels is not None and column not in self.public:
                is_common = _holders_by_level(values, self._people) >= MIN_PEOPLE
                self._common[column] = [values.levels[code] for code in np.flatnonzero(is_common)]
                if not is_common.all():
                    is_rare = np.isin(values.numbers, np.flatnonzero(~is_common))
                    self.pooled_shares[column] = float(is_rare.mean())
        self.pooled = self.pool(self.exact)
        self.comparable = self._pooled_like(release)
        """The real rows whose distributions a release is compared with."""

    def _pooled_like(self, release: pd.DataFrame) -> CodedRows:
        """Return the pooled real rows, without the pools that protection leaves out of a release.

        In a column of codes, or where the pool itself is rare, it draws common levels instead.
        """
        columns, rng = dict(self.pooled.columns), np.random.default_rng(0)
        for name in self.pooled_shares:
            column, common = columns[name], self._common[name]
            is_pooled, is_common = column.numbers == len(common), column.numbers < len(common)
            has_pool = not set(map(level_name, release[name].dropna().unique())) <= set(common)
            is_text = is_string_dtype(self.exact.table.frame[name].dropna().astype(object))
            if common and not has_pool and (self.pooled.are_too_few(is_pooled) or not is_text):
                drawn = rng.choice(column.numbers[is_common], len(is_pooled))
                columns[name] = replace(column, numbers=np.where(is_pooled, drawn, column.numbers))
        return replace(self.pooled, columns=columns)

    def check_columns(self, release: pd.DataFrame, name: str) -> None:
        """Raise `InputError` for a column that would go unchecked.

        That is one that the first release lacks, or one that may be a real column renamed.
        """
        real = set(map(str, self.table.kinds))
        added = [c for c in release.columns if c not in real and not c.startswith("Unnamed: ")]
        if added and self.dropped:
            raise InputError(
                f"{name} lacks the column {self.dropped[0]!r} of {self.table.name}, and adds "
                f"{added[0]!r}. Give a renamed column its real name, or remove the added one."
            )
        if extra := [column for column in release.columns if column in self.dropped]:
            raise InputError(
                f"{name} has the column {extra[0]!r}, and the first release lacks it. "
                "Assess them one at a time."
            )

    def code(self, frame: pd.DataFrame, name: str) -> CodedRows:
        """Return other rows, coded as `exact` is. A row without the key is a person of its own."""
        rows = self.exact.like(frame, name)
        people = pd.factorize(frame[self.key])[0] if self.key in frame else np.arange(rows.size)
        people = pd.factorize(np.where(people < 0, -1 - np.arange(rows.size), people))[0]
        return _without_noise(replace(rows, people=people))

    def read_held_out(self, source: Release) -> CodedRows:
        name = str(source) if isinstance(source, str | PathLike) else "The held-out table"
        return self.code(read_like(source, self.table, name, held_out=True), name)

    def pool(self, rows: CodedRows) -> CodedRows:
        """Return the rows with the rare real levels, and their own rare new ones, as one level."""
        columns = dict(rows.columns)
        for name, common in self._common.items():
            values, real_levels = columns[name], len(self.exact.columns[name].levels or ())
            levels, kept = values.levels or (), set(common)
            is_frequent = _holders_by_level(values, rows.persons) >= MIN_PEOPLE
            names = [
                level if level in kept or (code >= real_levels and is_frequent[code]) else POOLED
                for code, level in enumerate(levels)
            ]
            first = common + [POOLED] * (name in self.pooled_shares)
            columns[name] = coded_levels(level_codes(values.numbers) - 1, names, first)
        return replace(rows, columns=columns, origin=rows.origin and self.pooled)


def _holders_by_level(column: CodedColumn, people: Codes) -> Codes:
    """Return how many people hold each of a column's levels."""
    codes = level_codes(column.numbers)
    return np.bincount(codes[first_rows(codes, people)], minlength=len(column.levels or ()) + 1)[1:]


def _without_noise(rows: CodedRows) -> CodedRows:
    """Round the columns' fractions so that 0.2 - 0.1 equals 0.3 - 0.2, in 64 bits or in 32."""
    columns = dict(rows.columns)
    for name in rows.table.columns("numeric"):
        real, numbers = present(rows.real.columns[name].numbers), columns[name].numbers
        residue = _RESIDUE * np.abs(real).max() if (real == 0).any() else 0
        numbers = np.where(np.abs(numbers) < residue, 0, numbers)
        with np.errstate(over="ignore"):
            is_single = np.array_equal(numbers.astype(np.float32), numbers, equal_nan=True)
        rounded = to_digits(numbers, FLOAT32_DIGITS if is_single else _DIGITS)
        columns[name] = CodedColumn(np.where(numbers % 1 == 0, numbers, rounded))
    return replace(rows, columns=columns)
