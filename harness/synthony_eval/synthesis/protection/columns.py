"""What protection does to single columns: stand-ins, rare levels, extremes and rare numbers."""

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from synthony_eval.synthesis.protection.people import (
    MIN_PEOPLE,
    POOLED,
    Codes,
    first_rows,
    people_per_value,
)
from synthony_eval.synthesis.synthesizers.encoding.domains import DateDomain, NumberDomain
from synthony_eval.synthesis.synthesizers.encoding.encoder import codec_for, snap
from synthony_eval.synthesis.synthesizers.encoding.features import Vector
from synthony_eval.synthesis.tables.kinds import holds_numbers

MAX_RANKS_MOVED = 5


def stand_ins(real: pd.Series, rows: int) -> pd.Series:
    """Return `synthetic-1` and so on, or -1 and so on in a column of numbers.

    Values shaped like the real ones would either hit some of them, or reveal them by avoiding
    them. These depend on nothing but the dtype, and nobody takes them for real.
    """
    numbers = pd.Series(np.arange(1, rows + 1))
    return -numbers if holds_numbers(real) else "synthetic-" + numbers.astype(str)


def pool_rare_levels(
    column: pd.Series, people: Codes, rng: np.random.Generator
) -> tuple[pd.Series, str]:
    """Return the column without its rare levels, and a phrase that says what became of them.

    They become `Other`, unless that level would be rare itself or the column holds no text. Then
    each takes the level of a random row that has a common one.
    """
    is_rare = (people_per_value(column, people) < MIN_PEOPLE) & column.notna().to_numpy()
    count = column[is_rare].nunique()
    rare = f"{count:,} rare level{'s' * (count != 1)}"
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    holds_text = infer_dtype(column.cat.categories if is_category else column) == "string"
    if not count:
        action = ""
    elif holds_text and len(np.unique(people[is_rare | column.isin([POOLED])])) >= MIN_PEOPLE:
        if is_category and POOLED not in column.cat.categories:
            column = column.cat.add_categories(POOLED)
        column, action = column.mask(is_rare, POOLED), f"{rare} pooled as {POOLED!r}"
    elif is_rare.all():
        column, action = column.mask(is_rare), "emptied, because every level is rare"
    else:
        rows = np.arange(len(column))
        rows[is_rare] = rng.choice(rows[~is_rare], is_rare.sum())
        column, action = column.iloc[rows].set_axis(column.index), f"{rare} replaced by common ones"
    # A categorical dtype lists its levels, and Parquet would carry that list into the release.
    return column.cat.remove_unused_categories() if is_category else column, action


class OrderedColumn:
    """A column of numbers or dates, whose extremes are averaged and whose rare values move."""

    def __init__(self, real: pd.Series, domain: NumberDomain | DateDomain, people: Codes) -> None:
        self._codec = codec = codec_for(real, domain)
        before = codec.encode(real)
        present = ~np.isnan(before)
        values, people = before[present], people[present]
        averaged, low, high = _average_extremes(values, people)
        after = before.copy()
        after[present] = averaged = snap(averaged, codec.feature)
        self.treated = self._write(real, before, after)
        """The real column with its extremes averaged, for the synthesizer to learn."""
        self._bounds = np.fmin.reduce(after), np.fmax.reduce(after)
        # Each person counts once for each value that they hold.
        held = np.sort(averaged[first_rows(pd.factorize(averaged)[0], people)])
        distinct, holders = np.unique(held[~np.isnan(held)], return_counts=True)
        self._rare = pd.Index(distinct[holders < MIN_PEOPLE])
        # The averages are left out, since moving towards an outlying one would inflate the mean.
        self._ladder = np.concatenate([[low], held[(held > low) & (held < high)], [high]])
        # A rare value's rank leads to the mean of it and its neighbours, and people who share it
        # share a rank. Otherwise moved values would gather on the real ones.
        is_rare, padded = np.isin(self._ladder, self._rare), np.pad(self._ladder, 1, "edge")
        self._ranks = np.where(is_rare, self._rank(self._ladder), np.arange(len(is_rare)))
        self._targets = np.where(is_rare, np.convolve(padded, [1 / 3] * 3, "valid"), self._ladder)
        actions = ["extremes averaged"] * bool((averaged != values).any())
        actions += [f"rare values moved by up to {MAX_RANKS_MOVED} ranks"] * bool(len(self._rare))
        is_emptied = np.isnan(averaged).all()
        self.action = (
            "emptied, because few people have a value" if is_emptied else ", ".join(actions)
        )

    def move_rare(self, drawn: pd.Series, rng: np.random.Generator) -> pd.Series:
        """Return the drawn values, with each rare real one moved to a point between near ranks."""
        if not len(self._rare):
            return drawn
        before = self._codec.encode(drawn)
        after, is_rare = before.copy(), self._rare.get_indexer(pd.Index(before)) >= 0
        # numpy searches sorted values several times faster.
        rows = np.flatnonzero(is_rare)[np.argsort(before[is_rare], kind="stable")]
        ranks, last = self._rank(before[rows]), len(self._ladder) - 1
        ranks += rng.uniform(1 - MAX_RANKS_MOVED, MAX_RANKS_MOVED - 1, len(ranks))
        # Reflected at both ends, so that values do not pile up there.
        ranks = last - np.abs(ranks % (2 * last) - last)
        after[rows] = np.interp(ranks, self._ranks, self._targets)
        return self._write(drawn, before, after)

    def clip(self, drawn: pd.Series) -> pd.Series:
        """Return the drawn values, with none beyond the averaged extremes."""
        before = self._codec.encode(drawn)
        return self._write(drawn, before, before.clip(*self._bounds))

    def _rank(self, values: Vector) -> Vector:
        ladder = self._ladder
        return (ladder.searchsorted(values) + ladder.searchsorted(values, "right") - 1) / 2

    def _write(self, column: pd.Series, before: Vector, after: Vector) -> pd.Series:
        """Return the column with the values that changed written in its own type and style."""
        changed = np.flatnonzero((before != after) & ~np.isnan(before))
        rows = np.arange(len(column))
        rows[changed] = len(column) + np.arange(len(changed))
        both = pd.concat([column, self._codec.decode(after[changed])]) if len(changed) else column
        return both.iloc[rows].set_axis(column.index)


def _average_extremes(values: Vector, people: Codes) -> tuple[Vector, float, float]:
    """Give the values of the five highest people their mean, and likewise the five lowest.

    Return the new values, and the least extreme of the old ones that were replaced at each end.
    This is microaggregation (Defays and Nanopoulos 1993) of the two ends alone.
    """
    if (count := len(pd.unique(people))) < 2 * MIN_PEOPLE:
        shared = values.mean() if count >= MIN_PEOPLE else np.nan
        return np.full_like(values, shared), shared, shared
    averaged, limits = values.copy(), []
    for sign in (1, -1):
        lowest = np.full(people.max() + 1, np.inf)
        np.minimum.at(lowest, people, sign * averaged)
        five = np.argsort(lowest, kind="stable")[:MIN_PEOPLE]
        is_extreme = np.isin(people, five) & (sign * averaged <= lowest[five[-1]])
        if lowest[five[0]] < lowest[five[-1]]:
            averaged[is_extreme] = averaged[is_extreme].mean()
        limits.append(sign * lowest[five[-1]])
    return averaged, min(limits), max(limits)
