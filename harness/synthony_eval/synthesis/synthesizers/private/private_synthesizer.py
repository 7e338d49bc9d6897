"""The base of the differentially private synthesizers.

It states the guarantee, makes the rows fit their declared domains, opens the budget and bins the
columns. A method supplies the model of the bins.
"""

import math
import secrets
import warnings
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field

from synthony_eval.errors import unknown_name
from synthony_eval.synthesis.synthesizers.base import Synthesizer
from synthony_eval.synthesis.synthesizers.encoding.domains import (
    DateDomain,
    Domain,
    LevelDomain,
    NumberDomain,
    as_floats,
    read_domain,
)
from synthony_eval.synthesis.synthesizers.encoding.encoder import Encoder, Spans, codec_for
from synthony_eval.synthesis.synthesizers.encoding.features import Indices
from synthony_eval.synthesis.synthesizers.encoding.identifiers import IdentifierDomain
from synthony_eval.synthesis.synthesizers.private.accounting import PrivacyLedger, rho_for
from synthony_eval.synthesis.synthesizers.private.bins import Binning, bin_table
from synthony_eval.synthesis.tables.read.options import listed
from synthony_eval.synthesis.tables.table import Table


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
        self._spans = Spans(frame, starts, {end: _allowing_gaps(domains[end]) for end in starts})
        frame = self._spans.with_lengths(frame)
        domains |= lengths
        self._encoder = Encoder(frame, {name: _allowing_gaps(d) for name, d in domains.items()})
        self.ledger = PrivacyLedger(rho_for(self.epsilon, self.delta))
        if not self._encoder.features:
            return
        features = list(self._encoder.features)
        for name, domain in domains.items():
            if (place := self._encoder.position(name)) is not None:
                allowed = features[place].missing and getattr(domain, "missing", False)
                features[place] = replace(features[place], missing=allowed)
        self._binning, codes = bin_table(self._encoder.encode(frame), features, self.ledger, rng)
        self._learn(codes, self._binning, self._encoder.position(table.target), rng)

    def _sample(self, rows: int, rng: np.random.Generator) -> pd.DataFrame:
        matrix = np.empty((rows, len(self._encoder.features)))
        if matrix.size:
            codes = self._draw(rows, rng)
            for place, bins in enumerate(self._binning.columns):
                matrix[:, place] = bins.draw_values(codes[:, place], rng)
        return self._spans.with_ends(self._encoder.decode(matrix, rng))

    def _domains(self, table: Table) -> dict[str, Domain]:
        """Return the declared domains, and with a warning those read from the other columns."""
        _check_names(self.domain, table)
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


def _check_names(declared: Mapping[str, Domain], table: Table) -> None:
    for name in declared:
        if name not in table.frame.columns:
            raise unknown_name("column in the declared domain", name, map(str, table.frame.columns))


def _conform(
    frame: pd.DataFrame, declared: Mapping[str, Domain], rng: np.random.Generator
) -> pd.DataFrame:
    """Return the rows with each undeclared level made missing or, if it may not be, a random level.

    Refusing such a row would reveal that it exists. No row's new value depends on another row.
    """
    frame = frame.copy(deep=False)
    for name, domain in declared.items():
        if isinstance(domain, LevelDomain):
            frame[name] = _conform_levels(frame[name], domain, rng)
        elif isinstance(domain, NumberDomain) and isinstance(
            frame[name].dtype, pd.CategoricalDtype
        ):
            frame[name] = as_floats(frame[name].astype(object))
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


def _allowing_gaps(domain: Domain) -> Domain:
    """Return a domain whose codec accepts a missing number, which the bins then deal with."""
    if isinstance(domain, NumberDomain | DateDomain):
        return domain.model_copy(update={"missing": True})
    return domain


def _conform_levels(column: pd.Series, domain: LevelDomain, rng: np.random.Generator) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        # The dtype lists levels too, and pandas fills that list from the rows.
        column = column.cat.set_categories(list(domain.levels))
    codec = codec_for(column, domain)
    choices = codec.feature.levels
    typed = codec.decode(np.arange(float(choices)))
    known = pd.Index(typed.dropna().astype(object), dtype=object)
    codes = known.get_indexer(pd.Index(column.astype(object), dtype=object))
    fillers = len(known) if len(known) < choices else rng.integers(choices, size=len(column))
    return typed.iloc[np.where(codes < 0, fillers, codes)].set_axis(column.index)
