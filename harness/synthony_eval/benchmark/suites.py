"""A suite: which tables, intents and candidates make a benchmark, and how it is split."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from synthony_eval.benchmark.cases import shuffled
from synthony_eval.benchmark.intents import refuse_split_weights
from synthony_eval.errors import InputError, nearest, unknown_name
from synthony_eval.files.documents import Document, read_document
from synthony_eval.files.resources import YAML, Resource, ResourceFolder

SUITES = ResourceFolder("suite", "registry/suites", YAML)
MEASUREMENTS = ResourceFolder("measurements file", "registry/measurements", (".jsonl",))
TRIALS = ResourceFolder("trials file", "registry/trials", (".jsonl",))

Split = Literal["test", "train", "all"]


@dataclass(frozen=True)
class Fold:
    """Tables to evaluate on, and the tables that an agent may learn from meanwhile."""

    test: tuple[str, ...]
    training: tuple[str, ...]


class Suite(Document):
    format: Literal[1] = 1
    description: str = ""
    tables: tuple[str, ...] = Field(min_length=1)
    intents: tuple[str, ...] = Field(min_length=1)
    candidates: tuple[str, ...] = Field(min_length=2)
    measurements: tuple[str, ...] = Field(min_length=1)
    """Names in `registry/measurements`, or `.jsonl` paths relative to the suite's file."""
    trials: tuple[str, ...] = ()
    """The same, in `registry/trials`. Only agents of the `pilot` track need them."""
    test: tuple[str, ...] = ()
    folds: int | None = Field(default=None, ge=2)
    """By default, each table is a fold of its own."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for field in ("tables", "intents", "candidates", "test"):
            if twice := [name for name, n in Counter(getattr(self, field)).items() if n > 1]:
                raise ValueError(f"{field} lists {twice[0]!r} twice")
        if strangers := [table for table in self.test if table not in self.tables]:
            close = nearest(strangers[0], self.tables)
            hint = f" (did you mean {close!r}?)" if close else ""
            raise ValueError(f"test names {strangers[0]!r}, which is not in tables{hint}")
        refuse_split_weights(self.intents)
        return self

    def split(self, name: str | None) -> Split:
        """The split of this name; by default `test`, where the suite has test tables."""
        for split in get_args(Split):
            if split == (name or ("test" if self.test else "all")):
                return split  # type: ignore[no-any-return]
        raise unknown_name("split", str(name), get_args(Split))

    def split_of(self, tables: Iterable[str]) -> Split:
        """The smallest split that has these tables."""
        in_test = {table in self.test for table in tables}
        if not self.test or len(in_test) != 1:
            return "all"
        return "test" if in_test.pop() else "train"

    def folds_of(self, split: Split) -> list[Fold]:
        rest = tuple(table for table in self.tables if table not in self.test)
        if split != "all" and not (self.test if split == "test" else rest):
            raise InputError(f"This suite has no {split} tables. Use --split all.")
        if split == "test":
            return [Fold(self.test, rest)]
        # Even `train` leaves each fold out, and never learns from a test table.
        pool = rest if split == "train" else self.tables
        return [Fold(own, tuple(t for t in pool if t not in own)) for own in self._deal(pool)]

    def _deal(self, pool: tuple[str, ...]) -> list[tuple[str, ...]]:
        """By the hashes of the names alone, so that nobody chooses a table's company."""
        if self.folds is None:
            return [(table,) for table in pool]
        deck = shuffled(pool, "folds")
        return [tuple(sorted(deck[n :: self.folds])) for n in range(min(self.folds, len(pool)))]


def find_suite(name: str | Path) -> tuple[Suite, Resource]:
    resource = SUITES.find(name)
    return read_document(resource, Suite), resource
