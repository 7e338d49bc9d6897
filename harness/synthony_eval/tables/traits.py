"""Compute a table's traits: what its columns, taken one at a time, do not show.

They come from a seeded sample of the rows and columns, so their cost does not grow with the table.
"""

from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from synthony_eval.tables.profiles import Traits
from synthony_eval.tables.table import Table

_MAX_ROWS = 5000
_MAX_COLUMNS = 40
_QUERY_ROWS = 200
_LEVELS = 10

Codes = NDArray[np.intp]


def traits(table: Table) -> Traits | None:
    """Return the table's traits, or None if it has fewer than two rows or no column to compare."""
    random = np.random.RandomState(0)
    others = [name for name in table.columns("numeric", "categorical") if name != table.target]
    target = table.target if table.target in table.columns("numeric", "categorical") else None
    names = [] if target is None else [target]
    names += [others[i] for i in np.sort(random.permutation(len(others))[:_MAX_COLUMNS])]
    if not names or len(table.frame) < 2:
        return None
    rows = table.frame.iloc[random.permutation(len(table.frame))[:_MAX_ROWS]]
    numeric = [table.kinds[name] == "numeric" for name in names]
    codes = [_codes(rows[name], ordered) for name, ordered in zip(names, numeric, strict=True)]
    coarse = [_coarsen(*column) for column in zip(codes, numeric, strict=True)]
    associations = np.zeros((len(names), len(names)))
    for i, j in combinations(range(len(names)), 2):
        associations[i, j] = associations[j, i] = _association(coarse[i], coarse[j])
    point_masses = [
        _top_share(column) for column, ordered in zip(codes, numeric, strict=True) if ordered
    ]
    return Traits(
        repeated_share=pd.DataFrame(np.column_stack(codes)).duplicated().mean(),
        sparsity=_sparsity(codes, numeric),
        mean_association=associations.sum() / max(associations.size - len(names), 1),
        best_association=associations.max(axis=1).mean(),
        point_mass_share=np.mean(point_masses or [0.0]),
        target_numeric=None if target is None else numeric[0],
        target_association=None if target is None else associations[0].max(),
        target_top_share=None if target is None else _top_share(codes[0]),
    )


def _codes(column: pd.Series, numeric: bool) -> Codes:
    """Return each number's rank or each level's number, from 1, with 0 for a missing value."""
    if numeric:
        return np.asarray(column.rank(method="min").fillna(0), dtype=np.intp)
    return pd.factorize(column)[0] + 1


def _coarsen(codes: Codes, numeric: bool) -> Codes:
    """Group numbers into deciles, and pool all but the commonest levels."""
    if numeric:
        return np.ceil(codes * _LEVELS / len(codes)).astype(np.intp)
    places = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return np.minimum(places[codes], _LEVELS)


def _association(first: Codes, second: Codes) -> float:
    """Return Cramér's V, less what chance alone would give."""
    size = _LEVELS + 1
    joint = np.bincount(first * size + second, minlength=size * size).reshape(size, size)
    joint = joint[joint.any(axis=1)][:, joint.any(axis=0)]
    if min(joint.shape) < 2:
        return 0.0
    phi_squared = (joint**2 / np.outer(joint.sum(axis=1), joint.sum(axis=0))).sum() - 1
    chance = (joint.shape[0] - 1) * (joint.shape[1] - 1) / (len(first) - 1)
    return float(np.sqrt(max(phi_squared - chance, 0) / (min(joint.shape) - 1)))


def _sparsity(codes: list[Codes], numeric: list[bool]) -> float:
    """Return the mean distance to the nearest other row, over the mean distance to any row."""
    rows = len(codes[0])
    queries = min(rows, _QUERY_ROWS)
    distances = np.zeros((queries, rows), dtype=np.float32)
    for column, ordered in zip(codes, numeric, strict=True):
        values = (column / rows).astype(np.float32)
        gaps = np.abs(values[:queries, None] - values)
        distances += gaps if ordered else gaps > 0
    typical = float(distances.mean())
    np.fill_diagonal(distances, np.inf)
    return float(distances.min(axis=1).mean()) / typical if typical else 0.0


def _top_share(codes: Codes) -> float:
    return float(np.bincount(codes).max() / len(codes))
