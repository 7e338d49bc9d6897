"""`synthesize`, which fits a method once, and the releases that it gives.

A release is one synthetic copy of a table. A folder of releases has a file for each, all from the
same fit.
"""

import secrets
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Literal, Self, overload

import numpy as np
import pandas as pd
import psutil
from filelock import FileLock, Timeout
from pydantic import NonNegativeInt, PositiveInt

from synthony_eval.errors import InputError, check_known
from synthony_eval.files.documents import validate
from synthony_eval.files.resources import write_atomically
from synthony_eval.reports.parts import Facts, Note, Report, Section, Sentence
from synthony_eval.reports.reportable import Reportable
from synthony_eval.synthesis.protection.people import People, find_people
from synthony_eval.synthesis.protection.protection import Protection, cart_defaults, retyped
from synthony_eval.synthesis.synthesizers.base import Synthesizer
from synthony_eval.synthesis.synthesizers.methods import create_synthesizer
from synthony_eval.synthesis.synthesizers.private.private_synthesizer import PrivateSynthesizer
from synthony_eval.synthesis.synthesizers.rules import Rule, choose_rules, keep_rules, with_spans
from synthony_eval.synthesis.tables.file_form import file_content
from synthony_eval.synthesis.tables.load import Source, load_table
from synthony_eval.synthesis.tables.read.options import listed
from synthony_eval.synthesis.tables.table import Table

_RELEASE_NAMES = ("release-*.csv", "release-[0-9][0-9][0-9]*.*")
_MIN_DRAWN = 1000
"""The fewest rows that are drawn to repair a release, whose new values come from among them."""
_BYTES_PER_VALUE = 50
"""About the least memory that a value takes while its release is being drawn."""
_FEWER_ROWS = "Ask for fewer with --rows, and for several releases with -m."


@dataclass(frozen=True, eq=False, repr=False)
class Releases(Reportable, Sequence[pd.DataFrame]):
    """A sequence of releases, each drawn when it is asked for and not kept in memory.

    `releases[i]` is always the same, whatever else has been drawn.
    """

    table: Table
    synthesizer: Synthesizer
    rows: int
    seed: int | None
    """The seed that repeats them, or None if it is secret."""
    rules: tuple[Rule, ...]
    """The rules of order that every release keeps."""
    protected: bool
    """Whether they are protected, by `protection` or by a private method's guarantee."""
    protection: Protection | None
    dropped: tuple[str, ...]
    _entropy: int
    _numbers: range

    def __repr__(self) -> str:
        return f"<{len(self)} {self.synthesizer.name} releases of {self.rows} rows>"

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        # The inherited one would take an IndexError inside a synthesizer for the end.
        return map(self._draw, self._numbers)

    @overload
    def __getitem__(self, index: int) -> pd.DataFrame: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> pd.DataFrame | Self:
        if isinstance(index, slice):
            return replace(self, _numbers=self._numbers[index])
        return self._draw(self._numbers[index])

    @property
    def actions(self) -> dict[str, str]:
        """What was done to each column to protect people, in words."""
        replaced = dict.fromkeys(self.table.columns("identifier"), "replaced by stand-ins")
        actions = self.protection.actions if self.protection else replaced
        return {**actions, **dict.fromkeys(self.dropped, "dropped")}

    def report(self) -> Report:
        """Return how the releases are protected, and the rules that they keep."""
        parts: list[Sentence | Section | Note] = []
        if self.protection:
            parts.append(Sentence(self.protection.summary()))
        elif self.protected:
            parts.append(Sentence(f"{self.synthesizer.name} gives differential privacy for a row."))
        else:
            warning = "These releases are not protected, and can hold real people's values."
            parts.append(Sentence(warning, "caution", lead="Warning:"))
        parts.append(Section("", [Facts({str(name): did for name, did in self.actions.items()})]))
        if self.rules:
            inferred = not all(rule.declared for rule in self.rules)
            advice = " To drop a rule that the real rows only happen to obey, use --skip-rule."
            parts.append(Sentence(f"Every row keeps {listed(self.rules)}.{advice * inferred}"))
        if self.synthesizer.settings.get("proper"):
            parts.append(Sentence("The synthesis was proper: assess these releases with --proper."))
        if self.protection:
            advice = "Check the releases with `assess`. --public COL leaves a column unchanged."
            parts.append(Note(f"This lowers the risk to people, and is no guarantee. {advice}"))
        return Report(parts, title=f"Releases of {self.table.name}")

    def write(self, folder: str | Path, file_type: Literal["csv", "same"] = "csv") -> list[Path]:
        """Write each release as the table's own file was written, and return the paths.

        Args:
            folder: Where `release-001.csv` and so on are written. It is created if need be.
            file_type: `csv`, or `same` for the table's own type of file, such as Parquet.

        Raises:
            InputError: The folder cannot be written to, or already holds releases.
        """
        suffixes = {"csv": ".csv", "same": self.table.form.suffix}
        check_known("file type", suffixes, file_type)
        folder, suffix = Path(folder).expanduser(), suffixes[file_type]
        paths = []
        with _locked(folder):
            check_folder(folder)
            for number in self._numbers:
                try:
                    content = file_content(self._draw(number), self.table, suffix)
                except MemoryError:
                    raise InputError(
                        f"There is not enough memory for a release of {self.rows:,} rows. "
                        f"{_FEWER_ROWS}"
                    ) from None
                paths.append(folder / f"release-{number + 1:03}{suffix}")
                write_atomically(paths[-1], content)
        return paths

    def _draw(self, number: int) -> pd.DataFrame:
        stream = np.random.SeedSequence(self._entropy, spawn_key=(number,))
        if self.protection:
            repair = partial(keep_rules, self.rules)
            return self.protection.release(repair, self.rows, np.random.default_rng(stream))
        seed, spare_seed = map(int, stream.generate_state(2, np.uint64))
        release = self.synthesizer.sample(self.rows, seed=seed)
        if not any(rule.broken(release).any() for rule in self.rules):
            return release
        if self.rows < _MIN_DRAWN:
            spare = self.synthesizer.sample(_MIN_DRAWN - self.rows, seed=spare_seed)
            release = pd.concat([release, spare], ignore_index=True)
        return keep_rules(self.rules, release, self.rows)


def synthesize(
    table: Source,
    method: str | Synthesizer = "CART",
    *,
    m: int = 1,
    rows: int | None = None,
    seed: int | None = None,
    target: str | None = None,
    identifiers: str | Iterable[str] = (),
    data_dir: str | Path | None = None,
    rules: str | Iterable[str] = (),
    skip_rules: str | Iterable[str] = (),
    person: str | None = None,
    public: str | Iterable[str] = (),
    drop: str | Iterable[str] = (),
    protection: bool = True,
    **settings: Any,
) -> Releases:
    """Fit a synthesizer to a table once, and return a sequence of releases.

    Releases are protected: identifiers get stand-ins, rare levels are pooled, extremes averaged,
    rare values moved and near copies thinned, counting people and not rows. That is no guarantee.
    AIM and DPCART give one instead, and need every column declared in their `domain`.

    Releases keep each rule of order, such as `start <= end`, that every real row obeys. A
    differentially private method keeps only those that are declared in `rules`.

    Args:
        table: A path, a name in the catalogue, a DataFrame or a loaded table.
        method: A built-in synthesizer's name or code, or an instance of `Synthesizer`.
        m: How many releases to give.
        rows: The rows in each release. By default, as many as the table has.
        seed: By default a new one is drawn, which stays secret for a private method.
        target: The column to be predicted, which guides some methods.
        identifiers: Columns to replace with new values, besides those that are recognised.
        data_dir: The folder that holds the catalogue's tables.
        rules: Rules of order between two columns to keep, each written as `"start <= end"`.
        skip_rules: Rules not to keep although the real rows obey them, or `"all"`.
        person: The column that says who each row is about, or `"none"` if no person has two
            rows. By default it is inferred.
        public: Columns whose values are public knowledge, which protection leaves unchanged.
        drop: Columns to leave out.
        protection: False gives the method's raw rows, which can hold real people's values.
        **settings: The settings of a method that is given by name.

    Raises:
        InputError: The table cannot be read, an argument or setting is invalid, a release
            would not fit in memory, people seem to repeat and no key is clear, or a private
            method's domain lacks a column.
    """
    m = validate(m, PositiveInt, "m, the number of releases")
    rows = None if rows is None else validate(rows, PositiveInt, "rows")
    seed = None if seed is None else validate(seed, NonNegativeInt, "seed")
    synthesizer = _unfitted(method, settings)
    real = load_table(table, target=target, identifiers=identifiers, data_dir=data_dir)
    if rows is not None:
        _check_size(rows, len(real.frame.columns))
    public, drop = ([names] if isinstance(names, str) else list(names) for names in (public, drop))
    if not protection and (person is not None or public):
        raise InputError(
            "--person and --public guide protection. Leave out them or --no-protection."
        )
    # A key that is dropped still tells whose each row is.
    people = find_people(real, person, public) if protection else None
    real = _without(retyped(real, people, public) if people else real, drop)
    kept = _rules_to_keep(real, synthesizer, rules, skip_rules)
    entropy = secrets.randbits(32) if seed is None else seed
    size, protector = rows or len(real.frame), None
    if isinstance(synthesizer, PrivateSynthesizer):
        if people:
            synthesizer.require_domain(real)
        # Given None it draws a secret of its own, of which the releases' seeds tell nothing.
        synthesizer.fit(with_spans(real, kept, read_rows=False), seed=seed)
        _warn_of_leaks(synthesizer.name, seed, rows, people)
    elif people:
        people.check_key()
        if isinstance(method, str) and synthesizer.name == "CART":
            synthesizer = create_synthesizer(method, **cart_defaults(real) | settings)
        spanned = with_spans(real, kept, read_rows=True)
        protector = Protection(spanned, people, public, np.random.default_rng([entropy, 2]))
        protector.fit(synthesizer, m * size, entropy)
        seed = entropy
    else:
        synthesizer.fit(with_spans(real, kept, read_rows=True), seed=entropy)
        seed = entropy
    return Releases(
        real, synthesizer, size, seed, kept, protection, protector, tuple(drop), entropy, range(m)
    )


def check_folder(folder: Path) -> None:
    """Raise unless `folder` can take new releases without replacing or joining earlier ones."""
    folder = folder.expanduser()
    try:
        is_file = folder.exists() and not folder.is_dir()
        earlier = min(chain(*map(folder.glob, _RELEASE_NAMES)), default=None)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
    if is_file:
        raise InputError(f"{folder} is a file. Name a folder, which gets a file for each release.")
    if earlier:
        raise InputError(
            f"{folder} already holds releases, such as {earlier.name}. "
            "Name another folder, or move or delete them."
        )


def _unfitted(method: str | Synthesizer, settings: dict[str, Any]) -> Synthesizer:
    if isinstance(method, str):
        return create_synthesizer(method, **settings)
    if not isinstance(method, Synthesizer):
        raise InputError(
            f"{method!r} is not a synthesizer. Give a built-in one's name, "
            "or an instance of a subclass of Synthesizer."
        )
    if settings:
        raise InputError(f"Give {', '.join(settings)} to {method.name} when you create it.")
    # Releases are drawn later, when the caller may have fitted the instance to another table.
    return copy(method)


def _without(table: Table, dropped: Sequence[str]) -> Table:
    check_known(f"column of {table.name}", table.kinds, *dropped)
    if table.target in dropped:
        raise InputError(f"{table.target!r} is the target, so it cannot be dropped.")
    kinds = {name: kind for name, kind in table.kinds.items() if name not in dropped}
    if not kinds:
        raise InputError(f"--drop names every column of {table.name}. Keep at least one.")
    return replace(table, frame=table.frame.drop(columns=list(dropped)), kinds=kinds)


def _rules_to_keep(
    table: Table,
    synthesizer: Synthesizer,
    declared: str | Iterable[str],
    skipped: str | Iterable[str],
) -> tuple[Rule, ...]:
    """Return the rules for this synthesizer, and warn where they differ from the rows'."""
    rules = choose_rules(table, declared, skipped)
    for rule in rules:
        if rule.declared and (count := rule.broken(table.frame).sum()):
            broken = f"broken by {count:,} of the {len(table.frame):,} real rows"
            _warn(f"The rule {rule} is {broken}. Releases keep it all the same.")
    inferred = [rule for rule in rules if not rule.declared]
    if not inferred or not isinstance(synthesizer, PrivateSynthesizer):
        return rules
    _warn(
        f"Every real row obeys {listed(inferred)}, but {synthesizer.name} may not learn a rule "
        "from the rows. Declare any that is public knowledge with --rule."
    )
    return tuple(rule for rule in rules if rule.declared)


def _check_size(rows: int, columns: int) -> None:
    """Refuse a release that cannot fit in memory, before the system kills the process for it."""
    needed, memory = rows * columns * _BYTES_PER_VALUE, psutil.virtual_memory().total
    if needed > memory:
        raise InputError(
            f"A release of {rows:,} rows needs about {needed // 2**30:,} GB of memory, and this "
            f"machine has {memory // 2**30:,} GB. {_FEWER_ROWS}"
        )


def _warn_of_leaks(name: str, seed: int | None, rows: int | None, people: People | None) -> None:
    """Warn of arguments that undermine a private method's guarantee."""
    if seed is not None:
        message = f"Whoever knows or guesses the seed can take {name}'s noise away."
        _warn(f"{message} Leave it out for a real release.")
    if rows is None:
        message = f"A release as long as the table gives away its size, which {name} protects."
        _warn(f"{message} Set `rows` to a round number.")
    if people and people.count < len(people.codes):
        _warn(
            f"{name}'s guarantee covers one row, and by {people.key!r} a person has up to "
            f"{np.bincount(people.codes).max()}. Divide epsilon by that, or keep one row a person."
        )


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=4)  # At the call of `synthesize`.


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Create the folder, and keep other processes from writing releases to it meanwhile."""
    lock = FileLock(folder / ".releases.lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another process is writing releases to {folder}. Name another folder."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink()
