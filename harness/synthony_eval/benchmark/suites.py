"""A suite: which tables, intents and candidates make a benchmark, and how it is split.

A table and the tables derived from it are a family. A family always stays together, in one fold and
one split, so that no agent learns from rows that it is tested on.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self, get_args

from pydantic import Field, PositiveInt, model_validator

from synthony_eval.benchmark.cases import shuffled
from synthony_eval.benchmark.intents import refuse_split_weights
from synthony_eval.errors import InputError, nearest, unknown_name
from synthony_eval.files.documents import Document, read_document
from synthony_eval.files.resources import YAML, Resource, ResourceFolder
from synthony_eval.synthesis.oracle.cells import MAX_ROWS

SUITES = ResourceFolder("suite", "registry/suites", YAML)
MEASUREMENTS = ResourceFolder("measurements file", "registry/measurements", (".jsonl",))
TRIALS = ResourceFolder("trials file", "registry/trials", (".jsonl",))

Split = Literal["test", "train", "all"]
SPLITS: tuple[Split, ...] = get_args(Split)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fold:
    """Tables to evaluate on, and the tables that an agent may learn from meanwhile."""

    number: int
    """Counted from 0 within the split."""
    test: tuple[str, ...]
    training: tuple[str, ...]


class DerivedTable(Document):
    """Some rows and columns of a catalogued table."""

    source: str
    rows: PositiveInt = MAX_ROWS
    """The most rows to draw."""
    columns: tuple[str, ...] = ()
    """By default all. The target is always kept."""
    seed: int = Field(default=0, ge=0, lt=2**32)


class Suite(Document):
    """A suite's YAML file."""

    format: Literal[1] = 1
    description: str = ""
    tables: tuple[str, ...] = ()
    derived: dict[str, DerivedTable] = {}
    intents: tuple[str, ...] = Field(min_length=1)
    candidates: tuple[str, ...] = Field(min_length=2)
    measurements: tuple[str, ...] = Field(min_length=1)
    """Names in `registry/measurements`, or `.jsonl` paths relative to the suite's file."""
    trials: tuple[str, ...] = ()
    """The same, in `registry/trials`. Only agents of the `pilot` track need them."""
    test: tuple[str, ...] = ()
    """The tables whose families make the `test` split, which is then one fold."""
    train: tuple[str, ...] = ()
    """In place of `test`: those that make the `train` split. The others are tested in `folds`."""
    folds: int | None = Field(default=None, ge=2)
    """By default, each family is a fold of its own."""
    train_folds: PositiveInt | None = None
    """In place of `train`: so many folds make the `train` split, and the rest the `test` split."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.all_tables:
            raise ValueError("tables is missing or empty")
        for field in ("tables", "intents", "candidates", "test", "train"):
            if twice := [name for name, n in Counter(getattr(self, field)).items() if n > 1]:
                raise ValueError(f"{field} lists {twice[0]!r} twice")
        sources = {table.source for table in self.derived.values()}
        if taken := sorted(self.derived.keys() & sources):
            raise ValueError(f"{taken[0]!r} is both a derived table and a source. Rename the first")
        keys = [key for key in ("test", "train", "train_folds") if getattr(self, key)]
        if len(keys) > 1:
            raise ValueError(f"{keys[0]} and {keys[1]} both choose the test tables. Keep one")
        if unknown := [table for table in self.test or self.train if table not in self.all_tables]:
            close = nearest(unknown[0], self.all_tables)
            hint = f" (did you mean {close!r}?)" if close else ""
            raise ValueError(f"{keys[0]} names {unknown[0]!r}, which is not in tables{hint}")
        if self.train_folds and self.train_folds >= (self.folds or 0):
            raise ValueError("train_folds needs a greater number of folds, such as `folds: 5`")
        refuse_split_weights(self.intents)
        return self

    @cached_property
    def all_tables(self) -> tuple[str, ...]:
        """The listed tables, and then the derived ones."""
        return tuple(dict.fromkeys((*self.tables, *self.derived)))

    @cached_property
    def test_tables(self) -> tuple[str, ...]:
        """The tables of the `test` split. A suite without that split has none."""
        if self.train_folds:
            folds = self._deal(self.all_tables)[self.train_folds :]
            return tuple(table for fold in folds for table in fold)
        families = set(map(self.family, self.test or self.train))
        if self.train:
            return tuple(table for table in self.all_tables if self.family(table) not in families)
        relatives = (table for table in self.all_tables if self.family(table) in families)
        return tuple(dict.fromkeys((*self.test, *relatives)))

    def family(self, table: str) -> str:
        """Return the name of the table that this one is derived from, or else its own."""
        return self.derived[table].source if table in self.derived else table

    def split(self, name: str | None) -> Split:
        """Return the split of this name. The default is `test`, or `all` if there is none."""
        name = name or ("test" if self.test_tables else "all")
        if name not in SPLITS:
            raise unknown_name("split", name, SPLITS)
        if name == "train" and not self.test_tables:
            logger.warning(
                "This suite holds no tables back, so --split train runs all of its cases. To work "
                "on a prompt and test it on other tables, use --suite standard."
            )
        return SPLITS[SPLITS.index(name)]

    def split_of(self, tables: Iterable[str]) -> Split:
        """Return the smallest split that has these tables."""
        in_test = {table in self.test_tables for table in tables}
        if not self.test_tables or len(in_test) != 1:
            return "all"
        return "test" if in_test.pop() else "train"

    def folds_of(self, split: Split) -> list[Fold]:
        """Return a split's folds. Those of `train` never learn from a test table."""
        train_tables = tuple(table for table in self.all_tables if table not in self.test_tables)
        if split != "all" and not (self.test_tables if split == "test" else train_tables):
            raise InputError(f"This suite has no {split} tables. Use --split all.")
        pool = train_tables if split == "train" else self.all_tables
        if split != "test":
            groups = self._deal(pool)
        elif self.train_folds:
            groups = self._deal(pool)[self.train_folds :]
        else:
            groups = self._deal(self.test_tables) if self.train else [self.test_tables]
        return [
            Fold(number, group, training=tuple(table for table in pool if table not in group))
            for number, group in enumerate(groups)
        ]

    def _deal(self, tables: Sequence[str]) -> list[tuple[str, ...]]:
        """Assign families to folds by the hash of their names, so that none can be hand-picked."""
        families = list(dict.fromkeys(map(self.family, tables)))
        count = min(self.folds or len(families), len(families))
        deck = shuffled(families, "folds") if self.folds else families
        hands = [set(deck[number::count]) for number in range(count)]
        return [tuple(sorted(t for t in tables if self.family(t) in hand)) for hand in hands]


def find_suite(name: str | Path) -> tuple[Suite, Resource]:
    """Return the suite of this name or path, and its file."""
    resource = SUITES.find(name)
    return read_document(resource, Suite), resource
