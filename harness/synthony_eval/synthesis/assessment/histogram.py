"""One column's real and synthetic shares of rows, as the page draws them.

The axis stops at the fifth most extreme person, and no bar is drawn for one to four people.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from synthony_eval.reports.charts import Axis
from synthony_eval.synthesis.assessment.coded_rows import CodedRows, is_calendar_date
from synthony_eval.synthesis.protection.people import MIN_PEOPLE, first_rows
from synthony_eval.synthesis.scores.columns import Codes, Floats, present

_MAX_BARS = 24
_PEOPLE_A_BAR = 10
_MAX_LEVELS = 10
_TAIL = 0.005


@dataclass(frozen=True)
class Bar:
    """A bar's real share of rows, and its mean, lowest and highest share in the releases."""

    label: str
    real: float
    synthetic: float
    lowest: float
    highest: float


class Histogram:
    """Running totals of the share of rows in each bar, then in no bar, then missing."""

    def __init__(self, name: str, real: CodedRows) -> None:
        column = real.columns[name]
        self.name, self.has_levels = name, column.levels is not None
        self._is_date = is_calendar_date(real.table, name)
        if column.levels is None:
            self._keys = _bar_edges(column.numbers, real.persons)
            self._labels = [*self._bar_labels(), "too rare to draw", "missing"]
        else:
            counts = np.bincount(present(column.numbers).astype(np.int64))
            keys = np.argsort(-counts, kind="stable")[:_MAX_LEVELS]
            self._keys = (np.sort(keys) if len(counts) <= _MAX_LEVELS else keys).astype(np.float64)
            levels = [column.levels[int(code)] for code in self._keys]
            self._labels = [*levels, "(other levels)", "(missing)"]
        bars = self._place(column.numbers)
        holders = np.bincount(bars[first_rows(bars, real.persons)], minlength=len(self._labels))
        self._drawn_in = np.arange(len(self._labels))
        self._drawn_in[:-2][(holders[:-2] > 0) & (holders[:-2] < MIN_PEOPLE)] = len(holders) - 2
        self._real, self._releases = self._shares(real), list[Floats]()

    def add(self, release: CodedRows) -> None:
        self._releases.append(self._shares(release))

    def bars(self) -> tuple[list[Bar], list[Bar]]:
        """Return the bars, and apart from them the rows that are in no bar or missing, if any."""
        releases = np.array(self._releases)
        shares = self._real, releases.mean(axis=0), releases.min(axis=0), releases.max(axis=0)
        *bars, other, missing = map(Bar, self._labels, *(share.tolist() for share in shares))
        return bars, [bar for bar in (other, missing) if bar.real or bar.synthetic]

    def ticks(self) -> list[tuple[float, str]]:
        """Return the position, in percent, and the text of each mark on a numeric axis."""
        axis = Axis(float(self._keys[0]), float(self._keys[-1]))
        if not self._is_date:
            return [(axis.at(value), self._format(value)) for value in axis.ticks()]
        first, last = (int(self._format(end)[:-6]) for end in (axis.low, axis.high))
        if last - first < 5:
            return [(axis.at(day), self._format(day)) for day in axis.ticks(3)]
        years = [int(year) for year in Axis(first + 0.5, last + 0.5).ticks()]
        days = (np.array(years) - 1970).astype("datetime64[Y]").astype("datetime64[D]").astype(int)
        return [(axis.at(day), str(year)) for day, year in zip(days.tolist(), years, strict=True)]

    def _place(self, numbers: Floats) -> Codes:
        outside = len(self._labels) - 2
        if self.has_levels:
            bars = pd.Index(self._keys).get_indexer(pd.Index(numbers))
        else:
            bars = np.searchsorted(self._keys, numbers, side="right") - 1
        return np.where(np.isnan(numbers), outside + 1, np.where(bars < 0, outside, bars))

    def _shares(self, rows: CodedRows) -> Floats:
        bars = self._drawn_in[self._place(rows.columns[self.name].numbers)]
        return np.bincount(bars, minlength=len(self._labels)) / rows.size

    def _bar_labels(self) -> list[str]:
        *starts, _ = edges = self._keys.tolist()
        if (width := edges[1] - edges[0]) == 1 and edges[0] % 1 == 0.5:
            return [self._format(start + 0.5) for start in starts]
        return [f"from {self._format(round(start / width) * width)}" for start in starts]

    def _format(self, value: float) -> str:
        if self._is_date:
            return str(np.datetime64(round(value), "D"))
        return f"{value:,.10g}" if 1e4 <= abs(value) < 1e7 else f"{value:.6g}"


def _bar_edges(numbers: Floats, people: Codes) -> Floats:
    """Return bars of a round width, without a far tail that would squeeze the rest into one."""
    known = ~np.isnan(numbers)
    by_person = pd.Series(numbers[known]).groupby(people[known], sort=False)
    if by_person.ngroups < 2 * MIN_PEOPLE:
        return np.array([0.0, 1.0])
    low = by_person.min().nsmallest(MIN_PEOPLE).max()
    high = by_person.max().nlargest(MIN_PEOPLE).min()
    near, far = np.quantile(numbers[known], [_TAIL, 1 - _TAIL], method="nearest").clip(low, high)
    if 0 < 1.5 * (far - near) < high - low:
        low, high = near, far
    is_whole = bool((numbers[known] % 1 == 0).all())
    bars = min(by_person.ngroups // _PEOPLE_A_BAR + 2, _MAX_BARS)
    least = max((high - low) / bars, is_whole, 1e-9 * abs(high), 1e-300)
    power = 10.0 ** math.floor(math.log10(least))
    width = next(power * step for step in (1, 2, 5, 10) if power * step >= least)
    edges = width * np.arange(math.floor(low / width) * 1.0, math.floor(high / width) + 2.0)
    # The shift centres a whole number in its bar, and puts 0.3 in the bar that starts at 3 * 0.1.
    return np.asarray(edges - (0.5 if is_whole and width == 1 else 1e-6 * width))
