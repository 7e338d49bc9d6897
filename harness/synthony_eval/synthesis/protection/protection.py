"""The step around a synthesizer: what it may learn, and which of its rows are released."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from synthony_eval.errors import InputError
from synthony_eval.synthesis.protection.columns import OrderedColumn, pool_rare_levels, stand_ins
from synthony_eval.synthesis.protection.people import MIN_TABLE_PEOPLE, NO_KEY, People
from synthony_eval.synthesis.protection.thinning import Bands, thinned
from synthony_eval.synthesis.synthesizers.base import Synthesizer
from synthony_eval.synthesis.synthesizers.encoding.domains import (
    DateDomain,
    NumberDomain,
    read_domain,
)
from synthony_eval.synthesis.synthesizers.encoding.encoder import Spans
from synthony_eval.synthesis.synthesizers.sequential.cart import CART
from synthony_eval.synthesis.tables.profiles import Kind
from synthony_eval.synthesis.tables.table import Table

_DEFAULT_LEAF_PEOPLE = 23
_MAX_TRIAL_ROWS = 50_000
_LEAF_PEOPLE = 20
_LEAF_GROWTH = 0.4
"""A leaf holds at least 20 people, times this power of the rows released for each real row."""


class Protection:
    """Protects the people of one table, in the releases of one synthesizer.

    Attributes:
        people: Who the rows are about.
        actions: What is done to each column, in words.
        leaf_people: The fewest people in a leaf, if the synthesizer is CART.
    """

    def __init__(
        self, table: Table, people: People, public: Collection[str], rng: np.random.Generator
    ) -> None:
        """Treat the real columns. `table` is as `retyped` returns it, with its spans.

        Raises:
            InputError: The table has too few people.
        """
        if people.count < MIN_TABLE_PEOPLE:
            raise InputError(
                f"{table.name} has only {people.count} people, and protection needs "
                f"{MIN_TABLE_PEOPLE}. If the rows are not about people, give --no-protection."
            )
        self.people, self._real = people, table.frame
        self.leaf_people: int | None = None
        self._personal = table.columns("identifier")
        self.actions = dict.fromkeys(table.frame.columns, "public, so unchanged")
        self.actions |= dict.fromkeys(self._personal, "replaced by stand-ins")
        starts = {end: start for end, start in table.spans.items() if end not in public}
        self._spans = Spans(replace(table, spans=starts))
        # The time between two close dates is treated in place of the later date, and so is kept.
        frame = self._spans.with_lengths(table.frame)
        private = [name for name in frame.columns if name not in (*public, *self._personal)]
        ends: dict[str, Kind] = {end: "date" for end in self._spans.ends if end in private}
        kinds: dict[str, Kind] = {n: "numeric" if n in ends else table.kinds[n] for n in private}
        self._ordered = self._treat(frame, kinds, rng)
        frame = self._spans.with_ends(frame)
        self._ends = self._treat(frame, ends, rng)
        # The synthesizer sees every column, but no personal value.
        for name in self._personal:
            frame[name] = 0
        kinds = {**table.kinds, **dict.fromkeys(self._personal, "categorical")}
        self._treated = replace(table, frame=frame, kinds=kinds)
        modelled = [name for name in frame.columns if name not in self._personal]
        # A person's own columns could give them away in a row whose other values are far off.
        owned = [name for name in modelled if name in (*people.owned, people.key)]
        # Averaged extremes would make real people look nearer to each other than they are.
        unaveraged = frame.copy(deep=False)
        for name in self._ordered:
            unaveraged[name] = table.frame[name]
        self._views = [
            Bands(replace(table, frame=unaveraged), people.codes, view)
            for view in dict.fromkeys([tuple(modelled), tuple(owned)])
            if len(view) > 1 and set(view) - set(public)
        ]

    def fit(self, synthesizer: Synthesizer, total_rows: int, seed: int) -> None:
        """Fit the synthesizer to the treated rows, for releases of `total_rows` in all."""
        self._synthesizer = synthesizer
        if isinstance(synthesizer, CART):
            # Many rows show each leaf's real values more clearly, so the leaves grow with them.
            multiple = max(total_rows / len(self._real), 1)
            least = max(synthesizer.min_leaf, round(_LEAF_PEOPLE * multiple**_LEAF_GROWTH))
            synthesizer.min_leaf = self.leaf_people = min(least, self.people.count)
            synthesizer.people = self.people.codes if self.people.key is not None else None
        synthesizer.fit(self._treated, seed=seed)
        if self._views:
            count = min(len(self._real), _MAX_TRIAL_ROWS)
            trial = self._draw(count, 0, np.random.default_rng([seed, 3]))
            for view in self._views:
                view.allow_chance_copies(trial)

    def release(
        self, repair: Callable[[pd.DataFrame], pd.DataFrame], rows: int, rng: np.random.Generator
    ) -> pd.DataFrame:
        """Return one protected release. `repair` makes drawn rows obey the rules of order."""

        def draw(count: int, mixed: float) -> pd.DataFrame:
            return repair(self._draw(count, mixed, rng))

        release = thinned(draw, self._views, rows, rng)
        for name in self._personal:
            release[name] = stand_ins(self._real[name], rows)
        return release

    def summary(self) -> str:
        """Return who was protected, and the steps that concern whole rows."""
        count, key = self.people.count, self.people.key
        who = f"Each of the {count:,} rows counts as one person."
        if key is not None:
            who = (
                f"The {len(self._real):,} rows are about {count:,} people, by the column {key!r}. "
                f"If that is wrong, give --person COL or --person {NO_KEY}."
            )
        thinning = " Rows near a real person are thinned to the share that chance gives."
        leaves = f" Each leaf holds at least {self.leaf_people} people." if self.leaf_people else ""
        return who + thinning * bool(self._views) + leaves

    def _draw(self, count: int, mixed: float, rng: np.random.Generator) -> pd.DataFrame:
        """Return rows with their rare values moved, and the share `mixed` of values exchanged."""
        drawn = self._synthesizer.sample(count, seed=int(rng.integers(2**63)))
        drawn = self._spans.with_lengths(drawn.reset_index(drop=True))
        for name in self._real if mixed else ():
            donors = np.where(rng.random(count) < mixed, rng.permutation(count), drawn.index)
            drawn[name] = drawn[name].iloc[donors].set_axis(drawn.index)
        for name, column in self._ordered.items():
            drawn[name] = column.move_rare(drawn[name], rng)
        drawn = self._spans.with_ends(drawn)
        for name, column in self._ends.items():
            drawn[name] = column.clip(drawn[name])
        return drawn

    def _treat(
        self, frame: pd.DataFrame, kinds: Mapping[str, Kind], rng: np.random.Generator
    ) -> dict[str, OrderedColumn]:
        """Make these columns of `frame` fit for the synthesizer to see. Return the ordered ones."""
        ordered = {}
        for name, kind in kinds.items():
            domain = None if kind == "categorical" else read_domain(frame[name], kind)
            if isinstance(domain, NumberDomain | DateDomain):
                ordered[name] = OrderedColumn(frame[name], domain, self.people.codes)
                frame[name], action = ordered[name].treated, ordered[name].action
            else:
                frame[name], action = pool_rare_levels(frame[name], self.people.codes, rng)
            self.actions[name] = action or "nothing rare to change"
        return ordered


def retyped(table: Table, people: People, public: Sequence[str]) -> Table:
    """Return the table with its personal columns as identifiers, and its public ones as none."""
    kinds: dict[str, Kind] = {
        name: "categorical" if kind == "identifier" and name in public else kind
        for name, kind in table.kinds.items()
    }
    return replace(table, kinds=kinds | {n: "identifier" for n in people.personal if n in kinds})


def cart_defaults(table: Table) -> dict[str, Any]:
    """Return CART's settings for a protected release, as `benchmarks/protection.py` chose them.

    With the target first, every later tree can use it, which keeps more of what predicts it than
    one tree of large leaves could. Numbers follow, and then categories by their number of levels.
    """
    levels = {name: table.frame[name].nunique() for name in table.columns("categorical")}
    order = sorted(table.kinds, key=lambda name: (name != table.target, levels.get(name, 0)))
    return {"min_leaf": _DEFAULT_LEAF_PEOPLE, "order": order}
