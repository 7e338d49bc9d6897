"""The base of the differentially private synthesizers.

It states the guarantee, asks for declared domains and makes the rows fit them, opens the budget
and bins the columns. A method supplies the model of the bins.
"""

import json
import math
import secrets
import warnings
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field

from synthony_eval.errors import InputError, check_known
from synthony_eval.files.documents import read_document
from synthony_eval.files.resources import read_file
from synthony_eval.synthesis.synthesizers.base import Synthesizer
from synthony_eval.synthesis.synthesizers.encoding.domains import (
    DateDomain,
    Domain,
    LevelDomain,
    NumberDomain,
    as_floats,
    read_domain,
)
from synthony_eval.synthesis.synthesizers.encoding.encoder import Encoder, LevelCodec, Spans
from synthony_eval.synthesis.synthesizers.encoding.features import Indices
from synthony_eval.synthesis.synthesizers.encoding.identifiers import IdentifierDomain
from synthony_eval.synthesis.synthesizers.private.accounting import PrivacyLedger, rho_for
from synthony_eval.synthesis.synthesizers.private.bins import Binning, bin_table
from synthony_eval.synthesis.tables.read.options import listed
from synthony_eval.synthesis.tables.table import Table

_BLANKS: dict[str, dict[str, Any]] = {
    "numeric": {"low": None, "high": None, "decimals": None, "missing": False},
    "date": {"first": None, "last": None, "missing": False},
    "categorical": {"levels": [], "missing": False},
}


class UndeclaredDomainError(InputError):
    """A private method was given no bounds or levels for some columns."""

    reason: str
    """The message, without the template."""
    template: str
    """JSON with blanks for each such column, and no value from the rows."""


class UndeclaredDomainWarning(UserWarning):
    """Bounds or levels were read from the rows, which differential privacy does not cover."""


@dataclass(kw_only=True, eq=False)
class PrivateSynthesizer(Synthesizer):
    """One fit, and all samples from it together, are (epsilon, delta)-differentially private.

    Two tables are neighbours when one has a row that the other lacks, so the number of rows is
    private too: do not sample exactly as many. After a fit, `ledger` lists what was spent.

    The guarantee has conditions.

    - `domain` declares every column from public knowledge. Numbers and dates beyond their bounds
      are clipped. Any other value outside the domain becomes a gap if gaps are allowed, and a
      random value if not. An undeclared column is read from the rows, with a warning.
    - The schema is public: the columns' names and dtypes, the formats in which values are written,
      and the target. Set the dtypes yourself, since pandas infers them from the rows.
    - Errors stay with the table's holder: one about a malformed value shows that it is there.
    - The seed is secret. Whoever knows or guesses it can take the noise away. Leave it out for a
      release, and pass one only to repeat an experiment. A fitted synthesizer holds its seed, so
      hand out its rows and never a pickle of it.
    - The noise is floating-point noise from numpy's generator. It is not hardened against attacks
      on either (Mironov 2012).
    """

    epsilon: Annotated[float, Field(ge=1e-6, le=1e9)] = 1.0
    delta: Annotated[float, Field(ge=1e-100, lt=1)] = 1e-9
    domain: Mapping[str, Domain] = field(default_factory=dict)

    def fit(self, table: Table | pd.DataFrame, seed: int | None = None) -> Self:
        """Learn `table`, as `Synthesizer.fit` does. Without a `seed`, a secret one is drawn."""
        return super().fit(table, secrets.randbits(128) if seed is None else seed)

    def require_domain(self, table: Table) -> None:
        """Add the table's identifiers to `domain`, and raise if it lacks any other column."""
        # Numbers are negative and text is random, whatever the real identifiers are.
        stand_ins = IdentifierDomain(taken=(0, 2**64))
        self.domain = {**dict.fromkeys(table.columns("identifier"), stand_ins), **self.domain}
        if not (undeclared := [name for name in table.frame.columns if name not in self.domain]):
            return
        entries = (
            f"  {json.dumps(str(n), ensure_ascii=False)}: {json.dumps(_BLANKS[table.kinds[n]])}"
            for n in undeclared
        )
        reason = (
            f"{self.name} needs the bounds or levels of {listed(map(repr, undeclared))} from "
            "public knowledge. Reading them from the rows would release real values."
        )
        blanks = "{\n" + ",\n".join(entries) + "\n}\n"
        error = UndeclaredDomainError(f"{reason} Fill in these blanks for its `domain`:\n{blanks}")
        error.reason, error.template = reason, blanks
        raise error

    @abstractmethod
    def _learn(
        self, codes: Indices, binning: Binning, target: int | None, rng: np.random.Generator
    ) -> None:
        """Fit the model with what is left in `ledger`. Never keep `codes`, the real rows."""

    @abstractmethod
    def _draw(self, rows: int, rng: np.random.Generator) -> Indices:
        """Return the bins of new rows."""

    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        domains = self._domains(table)
        frame = _conform(table.frame, self.domain, rng)
        lengths = {
            end: length
            for end, start in table.spans.items()
            if (length := _length_domain(domains[start], domains[end]))
        }
        starts = {end: table.spans[end] for end in lengths}
        self._spans = Spans(replace(table, frame=frame, spans=starts), domains)
        frame = self._spans.with_lengths(frame)
        self._encoder = encoder = Encoder(frame, domains | lengths)
        self.ledger = PrivacyLedger(rho_for(self.epsilon, self.delta))
        if features := encoder.features:
            self._binning, codes = bin_table(encoder.encode(frame), features, self.ledger, rng)
            self._learn(codes, self._binning, encoder.position(table.target), rng)

    def _sample(self, rows: int, rng: np.random.Generator) -> pd.DataFrame:
        matrix = np.empty((rows, len(self._encoder.features)))
        if matrix.size:
            codes = self._draw(rows, rng)
            for place, bins in enumerate(self._binning.columns):
                matrix[:, place] = bins.draw_values(codes[:, place], rng)
        return self._spans.with_ends(self._encoder.decode(matrix, rng))

    def _domains(self, table: Table) -> dict[str, Domain]:
        """Return the declared domains, and with a warning those read from the other columns."""
        check_known("column in the declared domain", table.kinds, *self.domain)
        undeclared = [name for name in table.frame.columns if name not in self.domain]
        if undeclared:
            warnings.warn(
                f"{self.name} reads the bounds and levels of {listed(map(repr, undeclared))} from "
                "the rows, which is outside its privacy guarantee. Declare them from public "
                "knowledge in its `domain` setting.",
                UndeclaredDomainWarning,
                stacklevel=5,
            )
        read = {name: read_domain(table.frame[name], table.kinds[name]) for name in undeclared}
        for name, domain in read.items():
            if isinstance(domain, IdentifierDomain):
                # Stand-ins that copied the real ones' shape, or avoided them, would reveal them.
                read[name] = IdentifierDomain(taken=domain.taken)
        return {**read, **self.domain}


def read_template(path: Path) -> dict[str, Any]:
    """Return the entries of a domain's file, without those that are still blank."""
    template = read_document(read_file(path), dict[str, Any])
    return {name: entry for name, entry in template.items() if entry not in _BLANKS.values()}


def _conform(
    frame: pd.DataFrame, declared: Mapping[str, Domain], rng: np.random.Generator
) -> pd.DataFrame:
    """Return the rows with each undeclared level made missing or, if it may not be, a random level.

    Refusing such a row would reveal that it exists. No row's new value depends on another row.
    """
    frame = frame.copy(deep=False)
    for name, domain in declared.items():
        is_category = isinstance(frame[name].dtype, pd.CategoricalDtype)
        if isinstance(domain, NumberDomain) and is_category:
            frame[name] = as_floats(frame[name].astype(object))
        elif isinstance(domain, LevelDomain):
            if is_category:
                # The dtype lists levels too, and pandas fills that list from the rows.
                frame[name] = frame[name].cat.set_categories(list(domain.levels))
            codec = LevelCodec(frame[name], domain)
            codes, levels = codec.encode(frame[name]), codec.feature.levels
            if not codec.values.hasnans:
                codes = np.where(codes < levels, codes, rng.integers(levels, size=len(codes)))
            frame[name] = codec.decode(codes).set_axis(frame.index)
    return frame


def _length_domain(start: Domain, end: Domain) -> NumberDomain | None:
    """Return the domain of the steps from one date to another, or None to model both as dates.

    Without a look at the rows, only ranges of a like size suggest that the two lie close together.
    """
    if not (isinstance(start, DateDomain) and isinstance(end, DateDomain)):
        return None
    shorter, longer = sorted(domain.last - domain.first for domain in (start, end))
    longest = math.ceil((end.last - start.first) / end.step)
    if longer > 2 * shorter or longest < 1 or (start.missing and not end.missing):
        return None
    return NumberDomain(low=0, high=longest, decimals=0, missing=end.missing)
