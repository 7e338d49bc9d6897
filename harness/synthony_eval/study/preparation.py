"""From a table as it is stored to the rows, columns and levels that a study is about."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from synthony_eval.assessment.coded_rows import label
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.study.definition import Level, Subject
from synthony_eval.tables.catalogue import read_catalogue
from synthony_eval.tables.load import load_table
from synthony_eval.tables.table import Table

_MIN_ROWS = 10


def prepare(name: str, subject: Subject, folder: Path, data_dir: str | Path | None) -> Table:
    """Picks the columns, merges and orders levels, and only then picks the rows."""
    source = subject.table or name
    if not subject.table and name not in read_catalogue() and not Path(name).suffix:
        raise InputError("It is not in the catalogue. Name its file, as in `table: patients.csv`.")
    is_name = source in read_catalogue() or not Path(source).suffix
    found = source if is_name else folder / Path(source).expanduser()
    stored = load_table(found, data_dir=data_dir, **dict(subject.reading))
    columns = list(subject.columns or stored.frame.columns)
    check_columns(columns, stored.kinds, "columns")
    check_columns(subject.levels, columns, "levels")
    frame = stored.frame[columns].copy()
    kinds = {column: stored.kinds[column] for column in columns}
    for column, levels in subject.levels.items():
        frame[column], kinds[column] = _relevel(frame[column], levels), "categorical"
    frame = (frame.dropna() if subject.complete_rows else frame)[: subject.first_rows]
    if len(frame) < _MIN_ROWS:
        raise InputError(f"{len(frame)} rows are left, and a study needs at least {_MIN_ROWS}.")
    frame = frame.reset_index(drop=True)
    for column in subject.levels:
        frame[column] = frame[column].cat.remove_unused_categories()
    target = subject.classification and subject.classification.target
    return Table(frame, kinds, name, target if target in kinds else None)


def check_columns(named: Iterable[str], columns: Iterable[str], key: str) -> None:
    known = list(columns)
    for name, count in Counter(list(named)).items():
        if name not in known:
            raise unknown_name(f"column under `{key}`,", name, known)
        if count > 1:
            raise InputError(f"`{key}` lists {name!r} twice. Keep one.")


def _relevel(column: pd.Series, levels: Sequence[Level]) -> pd.Series:
    """The listed levels first, and then any others in sorted order."""
    held = {value: label(value) for value in column.dropna().drop_duplicates().sort_values()}
    becomes: dict[str, str] = {}
    for name, values in (pair for level in levels for pair in level.items()):
        for value in values:
            if value not in held.values():
                raise unknown_name(f"level of {column.name}", value, held.values())
            if value in becomes:
                raise InputError(f"`levels` lists {value!r} twice for {column.name}. Keep one.")
            becomes[value] = name
    renamed = {value: becomes.get(name, name) for value, name in held.items()}
    order = dict.fromkeys([*becomes.values(), *renamed.values()])
    return column.astype(object).map(renamed).astype(pd.CategoricalDtype(list(order)))
