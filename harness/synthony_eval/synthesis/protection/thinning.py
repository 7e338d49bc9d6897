"""Thinning: a release has rows near a real person only as often as other real people are near.

Removing every near row would leave a hole around each real person, and a large release would show
where the holes are. So each band of nearness has a quota, from the real rows that fall in it when
their own person is left out.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from synthony_eval.synthesis.protection.nearness import Nearness, Neighbours
from synthony_eval.synthesis.protection.people import MIN_PEOPLE, Codes, first_rows
from synthony_eval.synthesis.tables.table import Table

Draw = Callable[[int, float], pd.DataFrame]
"""Returns so many rows, with this share of their values exchanged between rows."""

_QUANTILES = (0.01, 0.05, 0.15, 0.3, 0.5)
_COMMON = 2
"""The band of the rows that five or more people have."""
_REFERENCE_ROWS = 5000
_MIN_BATCH, _MAX_BATCH = 1000, 500_000
# In multiples of a release's rows: when the mixing starts, and when it is complete.
_MIXING_STARTS, _MIXING_COMPLETE = 4, 24


class Bands:
    """Bands of nearness, and the share of real rows in each.

    They are: copies of a row of one person, of two to four people and of more, and then the ratios
    up to each quantile. The last band, of rows that are not near, has no quota. Copies of a common
    row disclose nobody, and have a quota only so that they do not take the thinned rows' places.
    """

    def __init__(self, table: Table, people: Codes, columns: Sequence[str]) -> None:
        self._real, self._people = table.frame[list(columns)], people
        self._neighbours = Neighbours(table, people, columns)
        reference = self._neighbours.left_out(_REFERENCE_ROWS)
        positive = reference.ratios[reference.holders == 0]
        self._edges = np.quantile(positive, _QUANTILES) if len(positive) else np.ones(1)
        bands = self._band(reference)
        self._shares = np.bincount(bands, minlength=len(self._edges) + 4) / len(bands)

    def allow_chance_copies(self, drawn: pd.DataFrame) -> None:
        """Allow copies as often as the synthesizer repeats rows that are not in the table.

        A table that lists each row once, such as one with its duplicates removed, shows no chance
        of a copy. Yet a model draws its rows as readily as any others, and they would be the holes.
        """
        real, rows = (
            pd.util.hash_pandas_object(frame[self._real.columns], index=False)
            for frame in (self._real, drawn)
        )
        size = len(first_rows(pd.factorize(real)[0], self._people))
        new = rows[~rows.isin(real)].head(size)
        if len(new) >= min(size, len(drawn)) / 2:
            paired = 2 * (new.value_counts() == 2).sum() / len(new)
            if self._shares[: _COMMON + 1].sum() < paired / 2:
                self._shares[0] = paired

    def of(self, drawn: pd.DataFrame) -> Codes:
        """Return the band of each drawn row."""
        return self._band(self._neighbours.of(drawn))

    def quotas(self, rows: int, rng: np.random.Generator) -> Codes:
        """Return how many rows of a release may be in each band, rounded at random."""
        quotas = (self._shares * rows + rng.random(len(self._shares))).astype(np.intp)
        quotas[-1] = rows
        return quotas

    def _band(self, nearness: Nearness) -> Codes:
        copies = np.digitize(nearness.holders, [2, MIN_PEOPLE])
        others = _COMMON + 1 + self._edges.searchsorted(nearness.ratios, "right")
        return np.where(nearness.holders > 0, copies, others)


def thinned(
    draw: Draw, views: Sequence[Bands], rows: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Draw rows until `rows` of them fit the quotas of every view, and return those.

    A method that draws little but near rows, as SMOTE does, would never fill a release. Its later
    rows exchange more and more of their values, which moves them away from the real ones. Rows
    of wholly unrelated values are near only by chance, so they need no quota.
    """
    quotas = [view.quotas(rows, rng) for view in views]
    kept, needed, drawn = [], rows, 0
    while needed:
        effort = drawn / max(rows, _MIN_BATCH)
        mixed = (effort - _MIXING_STARTS) / (_MIXING_COMPLETE - _MIXING_STARTS)
        for quota in quotas if mixed > 0 else ():
            quota[_COMMON if mixed < 1 else slice(None)] = rows
        # One batch usually fills a release, which keeps the parameters of a proper draw together.
        batch = draw(min(max(rows * 3 // 2, _MIN_BATCH), _MAX_BATCH), min(max(mixed, 0), 1))
        drawn += len(batch)
        while needed and len(batch):
            size = max(needed, rows // 8, 100)
            part, batch = batch.iloc[:size], batch.iloc[size:]
            kept.append(
                part.iloc[_within_quotas([v.of(part) for v in views], quotas, len(part), needed)]
            )
            needed -= len(kept[-1])
    # The first rows drawn use up the quotas, so their order would tell which rows are near.
    return pd.concat(kept).iloc[rng.permutation(rows)].reset_index(drop=True)


def _within_quotas(bands: list[Codes], quotas: list[Codes], drawn: int, needed: int) -> Codes:
    """Return the positions of the first rows that fit, and take them off the quotas."""
    fitting = np.arange(drawn)
    for band, quota in zip(bands, quotas, strict=True):
        earlier = pd.Series(fitting).groupby(band[fitting]).cumcount().to_numpy()
        fitting = fitting[earlier < quota[band[fitting]]]
    fitting = fitting[:needed]
    for band, quota in zip(bands, quotas, strict=True):
        quota -= np.bincount(band[fitting], minlength=len(quota))
    return fitting
