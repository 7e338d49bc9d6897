"""The means of the numeric columns, and the share of rows that meet a condition."""

import re

import numpy as np

from synthony_eval.assessment.coded_rows import Rows
from synthony_eval.assessment.expressions import mask, truth
from synthony_eval.assessment.overlap import Estimates, finite
from synthony_eval.errors import InputError
from synthony_eval.scores.columns import present


class Means:
    """`wide` gives the intervals of Khan, Reje and Buchegger's code: 1.96 standard deviations a
    side instead of standard errors, which overlap whatever the release holds."""

    def __init__(self, real: Rows, *, wide: bool = False) -> None:
        self.names = tuple(real.table.columns("numeric"))
        self._wide = wide
        self.real = self.fit(real)

    def fit(self, rows: Rows) -> Estimates:
        means, variances = np.full((2, len(self.names)), np.nan)
        for place, name in enumerate(self.names):
            if len(known := present(rows.columns[name].numbers)) > 1:
                # Measured from one of its values, a constant has exactly no variance.
                offsets = known - known[0]
                means[place] = known[0] + offsets.mean()
                variances[place] = offsets.var(ddof=1) / (1 if self._wide else len(known))
        return Estimates(finite(means), finite(variances), rows.size, rows.size)


class Share:
    """Of a condition such as `sex == "F" & age > 60`, or `smoke == "YES" given age > 60`.

    A row where the condition is unknown for a missing value is not counted on either side.
    """

    def __init__(self, condition: str, real: Rows) -> None:
        self.names = (condition,)
        try:
            masked = mask(condition, real)
            self._trees = [masked.parse(p) for p in re.split(r"\bgiven\b", masked.text, maxsplit=1)]
            self.real = self.fit(real)
            if not self.real.used:
                raise InputError(f"it applies to no row of {real.table.name}.")
        except InputError as error:
            raise InputError(f"In the condition {condition!r}: {error}") from None

    def fit(self, rows: Rows) -> Estimates:
        holds, *given = (truth(tree, rows) for tree in self._trees)
        known = present(holds[given[0] == 1] if given else holds)
        share = known.mean() if len(known) else np.nan
        variance = share * (1 - share) / max(len(known), 1)
        return Estimates(finite([share]), finite([variance]), rows.size, len(known))
