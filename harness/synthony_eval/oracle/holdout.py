"""Which rows a cell sees: the cut to 5,000 rows, and the 70/30 split.

Both draw from `RandomState`, whose stream numpy keeps the same from release to release.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from synthony_eval.tables.table import Table

MAX_ROWS = 5000
HELD_OUT_SHARE = 0.3
_CUT_SEED = 0
# Raise it whenever `split` picks other rows: every measured cell is then out of date.
SPLIT_VERSION = "1"


def cut(table: Table) -> Table:
    """At most 5,000 rows, the same for every seed. The paper's tables stay whole."""
    return table if table.group == "paper" else subsample(table, MAX_ROWS, _CUT_SEED)


def subsample(table: Table, rows: int, seed: int) -> Table:
    if len(table.frame) <= rows:
        return table
    return _take(table, np.random.RandomState(seed).permutation(len(table.frame))[:rows])


def split(table: Table, seed: int) -> tuple[Table, Table]:
    """The training rows and the held-out rows, stratified by a categorical target."""
    rows, random = len(table.frame), np.random.RandomState(seed)
    order = random.permutation(rows)
    if table.target is not None and table.kinds[table.target] == "categorical":
        classes, _ = pd.factorize(table.frame[table.target])
        order = order[np.argsort(classes[order], kind="stable")]
    # Evenly spaced picks from rows grouped by class give each class its share, however rare it is.
    count = round(rows * HELD_OUT_SHARE)
    picks = ((np.arange(count) + random.uniform()) * rows / count).astype(np.int64)
    return _take(table, np.delete(order, picks)), _take(table, order[picks])


def _take(table: Table, rows: NDArray[np.int64]) -> Table:
    return replace(table, frame=table.frame.iloc[np.sort(rows)].reset_index(drop=True))
