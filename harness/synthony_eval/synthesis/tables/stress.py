"""Compute a table's profile: what makes it hard to synthesize.

The dimensions, thresholds and meta-features are those of SYNTHONY (Son et al. 2026). Cardinality
counts categorical columns only, as their paper does; their code also counts continuous ones.

The traits are our own, and say what the columns do not show one at a time. They come from a seeded
sample of the rows and columns, so their cost does not grow with the table.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations, compress
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from synthony_eval.synthesis.tables.load import Source, load_table
from synthony_eval.synthesis.tables.profiles import (
    ColumnSummary,
    MetaFeatures,
    Profile,
    Stress,
    Traits,
)
from synthony_eval.synthesis.tables.table import Table

SKEW_LIMIT = 2.0
CARDINALITY_LIMIT = 500
ZIPF_LIMIT = 0.8
SMALL_LIMIT = 1000
CORRELATION_LIMIT = 0.1

_WEAK_R_SQUARED = 0.3
_MAX_CORRELATED_COLUMNS = 100
_MIN_COMPLETE_ROWS = 11
_SHARES_SHOWN = 5
_BLOCK_ROWS = 8192
# A variance this small beside its sum of squares is the rounding error of a constant.
_ROUNDING = 1e-11

_TRAIT_ROWS = 5000
_TRAIT_COLUMNS = 40
_QUERY_ROWS = 200
_LEVELS = 10

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]


def profile(
    table: Source, *, target: str | None = None, data_dir: str | Path | None = None
) -> Profile:
    """Return a table's stress profile, meta-features and column summaries, over all its rows.

    Args:
        table: A name in the catalogue, a file's path, a DataFrame or a `Table`.
        target: The column to predict.
        data_dir: A folder that holds catalogued tables. With it, nothing is downloaded.

    Raises:
        InputError: If the table cannot be read, or has no such target.
    """
    typed = load_table(table, target=target, data_dir=data_dir)
    frame = typed.frame
    counts = {name: _level_counts(frame[name]) for name in typed.columns("categorical")}
    summaries = [_summarise(typed, name, counts.get(name)) for name in frame.columns]
    skews = {summary.name: abs(summary.skew or 0) for summary in summaries}
    cardinalities = {name: len(levels) for name, levels in counts.items()}
    zipfs = {name: zipf_share(levels) for name, levels in counts.items()}
    correlations = _correlations(typed)
    correlated = correlations[np.abs(correlations) > CORRELATION_LIMIT]
    correlated_share = len(correlated) / max(len(correlations), 1)
    return Profile(
        rows=len(frame),
        columns=len(summaries),
        stress={
            "skew": _stress(skews, SKEW_LIMIT),
            "cardinality": _stress(cardinalities, CARDINALITY_LIMIT),
            "zipf": _stress(zipfs, ZIPF_LIMIT),
            "small": Stress(value=len(frame), stressed=len(frame) < SMALL_LIMIT),
        },
        zipf_five_levels=max((zipfs[n] for n in zipfs if len(counts[n]) >= 5), default=0),
        weak_correlation=correlated_share > 0.5 and float(np.mean(correlated**2)) < _WEAK_R_SQUARED,
        meta_features=_meta_features(len(frame), summaries, correlated_share),
        column_summaries=tuple(summaries),
        traits=_traits(typed),
    )


def skewness(values: Floats) -> float:
    """Return the bias-corrected skewness of the values present, or 0 where it is undefined.

    pandas and scipy differ from this in the last digit, which would change stored profiles and
    cells, and importing `scipy.stats` takes longer than profiling most tables.
    """
    values = values[~gaps] if (gaps := np.isnan(values)).any() else values
    n = len(values)
    if n < 3 or values.min() == values.max():
        return 0.0
    centred = _unit_scale(values)
    centred -= centred.mean()
    squares = centred * centred
    biased = (squares * centred).mean() / squares.mean() ** 1.5
    return float(biased * math.sqrt(n * (n - 1)) / (n - 2))


def head_size(levels: int) -> int:
    """Return how many levels make up the commonest fifth."""
    return math.ceil(levels / 5)


def zipf_share(counts: NDArray[np.int64]) -> float:
    """Return the share of rows in the commonest fifth of the levels, given each level's count."""
    if len(counts) < 2:
        return 0.0
    return float(np.sort(counts)[-head_size(len(counts)) :].sum() / counts.sum())


def _unit_scale(values: Floats) -> Floats:
    """Scale values into [-1, 1], so that their squares and cubes neither overflow nor vanish."""
    return values / _magnitude(values)


def _magnitude(values: Floats) -> float:
    return float(max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0))) or 1.0


def _numbers(column: pd.Series) -> Floats:
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def _level_counts(column: pd.Series) -> NDArray[np.int64]:
    counts = np.asarray(column.value_counts(), dtype=np.int64)
    return counts[counts > 0]


def _distinct(present: pd.Series) -> int:
    if len(present) and isinstance(present.dtype, np.dtype) and present.dtype.kind in "fiu":
        # Sorting is several times faster than hashing, when most values differ.
        ordered = np.sort(present.to_numpy())
        return int(np.count_nonzero(ordered[1:] != ordered[:-1])) + 1
    return len(present.unique())


def _stress(values: Mapping[str, float], limit: float) -> Stress:
    """Return the largest of the columns' values, with the columns above the limit, worst first."""
    causes = sorted((name for name in values if values[name] > limit), key=lambda n: -values[n])
    largest = max(values.values(), default=0)
    return Stress(value=largest, stressed=bool(causes), columns=tuple(map(str, causes)))


def _summarise(table: Table, name: str, counts: NDArray[np.int64] | None) -> ColumnSummary:
    column, kind, rows = table.frame[name], table.kinds[name], len(table.frame)
    if counts is None:
        column = column.dropna() if column.hasnans else column
        distinct, present = _distinct(column), len(column)
    else:
        distinct, present = len(counts), int(counts.sum())
    summary = ColumnSummary(
        name=str(column.name),
        kind=kind,
        distinct=distinct,
        missing_share=(rows - present) / rows,
        top_shares=() if counts is None else tuple(counts[:_SHARES_SHOWN] / counts.sum()),
    )
    if kind != "numeric" or not summary.distinct:
        return summary
    values = _numbers(column)
    magnitude = _magnitude(values)
    scaled = values / magnitude
    figures = {
        "mean": float(scaled.mean() * magnitude),
        "sd": float(scaled.std(ddof=1) * magnitude) if len(values) > 1 else 0.0,
        "min": float(values.min()),
        "max": float(values.max()),
        "skew": skewness(values),
    }
    return summary.model_copy(update=figures)


def _correlations(table: Table) -> Floats:
    """Return Pearson's r for each pair of numeric columns, with NaN where it is undefined."""
    names = table.columns("numeric")
    if len(names) > _MAX_CORRELATED_COLUMNS:
        chosen = np.random.RandomState(42).choice(len(names), _MAX_CORRELATED_COLUMNS, False)
        names = [names[index] for index in chosen]
    columns = [_unit_scale(_numbers(table.frame[name])) for name in names]
    return pearson(columns, _MIN_COMPLETE_ROWS)[np.triu_indices(len(names), k=1)]


def pearson(columns: Sequence[Floats], min_rows: int) -> Floats:
    """Return the matrix of Pearson's r, each over the rows in which both columns are present.

    It is NaN for a pair with fewer than `min_rows` such rows, or with a constant column. This is
    what `DataFrame.corr` gives, but that loops over pairs and rows and so is slower.
    """
    counts, sums, squares, products = np.zeros((4, len(columns), len(columns)))
    # Subtracting a value near the mean keeps the sums of squares from losing digits.
    firsts = (column[~np.isnan(column)][:_BLOCK_ROWS] for column in columns)
    centres = np.array([values.mean() if len(values) else 0.0 for values in firsts])
    for start in range(0, len(columns[0]) if columns else 0, _BLOCK_ROWS):
        block = np.array([column[start : start + _BLOCK_ROWS] for column in columns])
        block -= centres[:, None]
        gaps = np.isnan(block)
        block[gaps] = 0
        present = (~gaps).astype(np.float64)
        counts += present @ present.T
        sums += block @ present.T
        squares += (block * block) @ present.T
        products += block @ block.T
    with np.errstate(invalid="ignore", divide="ignore"):
        spread = squares - sums * sums / counts
        spread[(spread <= _ROUNDING * squares) | (counts < min_rows)] = np.nan
        return np.asarray((products - sums * sums.T / counts) / np.sqrt(spread * spread.T))


def _meta_features(
    rows: int, summaries: Sequence[ColumnSummary], correlated_share: float
) -> MetaFeatures:
    skews = [abs(s.skew or 0) for s in summaries if s.kind == "numeric"] or [0.0]
    distinct = [s.distinct for s in summaries if s.kind != "identifier"] or [0]
    return MetaFeatures(
        log_rows=math.log1p(rows),
        columns=len(summaries),
        numeric_share=sum(s.kind == "numeric" for s in summaries) / len(summaries),
        max_abs_skew=max(skews),
        mean_abs_skew=sum(skews) / len(skews),
        log_max_distinct=math.log1p(max(distinct)),
        log_mean_distinct=math.log1p(sum(distinct) / len(distinct)),
        max_missing_share=max(s.missing_share for s in summaries),
        correlated_share=correlated_share,
    )


def _traits(table: Table) -> Traits | None:
    """Return the table's traits, or None if it has fewer than two rows or no column to compare."""
    random = np.random.RandomState(0)
    others = [name for name in table.columns("numeric", "categorical") if name != table.target]
    target = table.target if table.target in table.columns("numeric", "categorical") else None
    names = [] if target is None else [target]
    names += [others[i] for i in np.sort(random.permutation(len(others))[:_TRAIT_COLUMNS])]
    if not names or len(table.frame) < 2:
        return None
    rows = table.frame.iloc[random.permutation(len(table.frame))[:_TRAIT_ROWS]]
    numeric = [table.kinds[name] == "numeric" for name in names]
    codes, coarse = zip(*map(_codes, (rows[name] for name in names), numeric), strict=True)
    associations = np.zeros((len(names), len(names)))
    for i, j in combinations(range(len(names)), 2):
        associations[i, j] = associations[j, i] = _association(coarse[i], coarse[j])
    top_shares = [np.bincount(column).max() / len(rows) for column in codes]
    return Traits(
        repeated_share=pd.DataFrame(np.column_stack(codes)).duplicated().mean(),
        sparsity=_sparsity(codes, numeric),
        mean_association=associations.sum() / max(associations.size - len(names), 1),
        best_association=associations.max(axis=1).mean(),
        point_mass_share=np.mean([*compress(top_shares, numeric)] or [0.0]),
        target_numeric=None if target is None else numeric[0],
        target_association=None if target is None else associations[0].max(),
        target_top_share=None if target is None else top_shares[0],
    )


def _codes(column: pd.Series, numeric: bool) -> tuple[Codes, Codes]:
    """Return each number's rank or each level's number, from 1, with 0 for a missing value.

    Coarser codes come second, with numbers in deciles and all but the commonest levels pooled.
    """
    if numeric:
        ranks = np.asarray(column.rank(method="min").fillna(0), dtype=np.intp)
        return ranks, np.ceil(ranks * _LEVELS / len(ranks)).astype(np.intp)
    codes = pd.factorize(column)[0] + 1
    places = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return codes, np.minimum(places[codes], _LEVELS)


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


def _sparsity(codes: Sequence[Codes], numeric: list[bool]) -> float:
    """Return the mean distance to the nearest other row, over the mean distance to any row."""
    rows = len(codes[0])
    queries = min(rows, _QUERY_ROWS)
    distances, gaps = np.zeros((2, queries, rows), dtype=np.float32)
    for column, ordered in zip(codes, numeric, strict=True):
        values = (column / rows).astype(np.float32)
        np.subtract(values[:queries, None], values, out=gaps)
        distances += np.abs(gaps, out=gaps) if ordered else gaps != 0
    typical = float(distances.mean())
    np.fill_diagonal(distances, np.inf)
    return float(distances.min(axis=1).mean()) / typical if typical else 0.0
