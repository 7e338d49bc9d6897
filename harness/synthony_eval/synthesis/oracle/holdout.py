"""Which rows a cell sees: the cut to 5,000 rows, and the 70/30 split.

Both draw from `RandomState`, whose stream numpy keeps the same from release to release.
"""

import numpy as np
import pandas as pd

from synthony_eval.synthesis.oracle.cells import MAX_ROWS
from synthony_eval.synthesis.tables.table import DERIVED, Table, subsample, take_rows

HELD_OUT_SHARE = 0.3
_CUT_SEED = 0
# Raise it whenever `split` picks other rows: every measured cell is then out of date.
SPLIT_VERSION = "1"


def cut(table: Table) -> Table:
    """Return at most 5,000 rows, the same for every seed.

    The paper's tables stay whole, and a derived table has the size that its suite gave it.
    """
    return table if table.group in ("paper", DERIVED) else subsample(table, MAX_ROWS, _CUT_SEED)


def split(table: Table, seed: int) -> tuple[Table, Table]:
    """Return the training rows and the held-out rows, stratified by a categorical target."""
    rows, random = len(table.frame), np.random.RandomState(seed)
    order = random.permutation(rows)
    if table.target is not None and table.kinds[table.target] == "categorical":
        classes, _ = pd.factorize(table.frame[table.target])
        order = order[np.argsort(classes[order], kind="stable")]
    # Evenly spaced picks from rows grouped by class give each class its share, however rare it is.
    count = round(rows * HELD_OUT_SHARE)
    picks = ((np.arange(count) + random.uniform()) * rows / count).astype(np.int64)
    return take_rows(table, np.delete(order, picks)), take_rows(table, order[picks])
