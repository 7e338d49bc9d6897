"""A study's definition file, and the preparation of each table that it names."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

import pandas as pd
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from synthony_eval.errors import InputError, check_known
from synthony_eval.files.documents import Document, read_document
from synthony_eval.files.resources import YAML, Resource, ResourceFolder
from synthony_eval.synthesis.assessment.classification import ClassifierRecipe
from synthony_eval.synthesis.synthesizers.methods import VARIANTS, canonical_name
from synthony_eval.synthesis.tables.catalogue import read_catalogue
from synthony_eval.synthesis.tables.load import load_table
from synthony_eval.synthesis.tables.read.options import ReadOptions
from synthony_eval.synthesis.tables.read.release_files import level_name
from synthony_eval.synthesis.tables.table import Table

STUDIES = ResourceFolder("study", "registry/studies", YAML)

_MIN_ROWS = 10


def _read_level(level: object) -> object:
    return {level: [level]} if isinstance(level, str) else level


Level = Annotated[dict[str, tuple[str, ...]], BeforeValidator(_read_level)]
"""A level's name, and the values that become it. A name alone stands for itself."""


def _read_variant_code(name: str) -> str:
    try:
        code = canonical_name(name)
    except InputError as error:
        raise ValueError(str(error)) from None
    return "S" if code == "Sample" else code


VariantCode = Annotated[str, AfterValidator(_read_variant_code)]


class ClassifierDefinition(ClassifierRecipe):
    """A classifier, and how many releases of each variant it learns."""

    releases: PositiveInt = 10


class PublishedFigures(Document):
    """Someone else's figures for one variant, to set ours beside."""

    cio: float | None = None
    apo: float | None = None
    kl: float | None = None
    accuracy: float | None = None


class TableDefinition(Document):
    """One table of a study: how it is prepared, synthesized and analysed."""

    regressions: tuple[str, ...] = Field(min_length=1)
    shares: dict[str, str] = {}
    distributions: tuple[str, ...] = ()
    table: str | None = None
    """A name in the catalogue, or a path from the definition's folder. By default, its key."""
    reading: ReadOptions = ReadOptions()
    columns: tuple[str, ...] = ()
    complete_rows: bool = False
    first_rows: PositiveInt | None = None
    levels: dict[str, tuple[Level, ...]] = {}
    variants: tuple[VariantCode, ...] = ()
    order: tuple[str, ...] = ()
    predictors: dict[str, tuple[str, ...]] = {}
    classification: ClassifierDefinition | None = None
    published: dict[VariantCode, PublishedFigures] = {}

    @model_validator(mode="after")
    def _check_all_is_used(self) -> Self:
        used = {key for c in self.codes if c in VARIANTS for key in VARIANTS[c].open_settings}
        for key, suffix in (("order", "V"), ("predictors", "Se")):
            if getattr(self, key) and key not in used:
                raise ValueError(f"`{key}` is for codes with {suffix}, and `variants` lists none")
        if extra := [code for code in self.published if code not in self.codes]:
            raise ValueError(f"`published` has {extra[0]}, which is not among the variants")
        return self

    @property
    def codes(self) -> tuple[str, ...]:
        """The listed variants, or else the paper's. `order` adds the paper's variants with V."""
        orders = ("", "O", "V") if self.order else ("", "O")
        stems = [*(method + order for method in "PD" for order in orders), "CP", "CC"]
        simple = (stem + proper for stem in stems for proper in ("", "T"))
        return self.variants or ("S", *simple, *(f"{stem}Se" for stem in stems))


class StudyDefinition(Document):
    """A study's YAML file."""

    format: Literal[1] = 1
    description: str = ""
    pool: PositiveInt = 100
    m: tuple[PositiveInt, ...] = (1, 2, 3, 5, 10, 20, 50, 100)
    compare_at: PositiveInt = 10
    seed: NonNegativeInt = 0
    tables: dict[str, TableDefinition] = Field(min_length=1)


def find_definition(name: str | Path) -> tuple[StudyDefinition, Resource]:
    """Return the study of this name or path and its file, or raise `InputError`."""
    resource = STUDIES.find(name)
    return read_document(resource, StudyDefinition), resource


def prepare_table(
    name: str, definition: TableDefinition, folder: Path, data_dir: str | Path | None
) -> Table:
    """Load a table, pick its columns, merge and order its levels, and then pick its rows.

    A relative path starts from `folder`. Raises `InputError` if the definition does not fit the
    table.
    """
    source = definition.table or name
    if not definition.table and name not in read_catalogue() and not Path(name).suffix:
        raise InputError("It is not in the catalogue. Name its file, as in `table: patients.csv`.")
    is_name = source in read_catalogue() or not Path(source).suffix
    location = source if is_name else folder / Path(source).expanduser()
    stored = load_table(location, data_dir=data_dir, **dict(definition.reading))
    columns = list(definition.columns or stored.frame.columns)
    check_columns(columns, stored.kinds, "columns")
    check_columns(definition.levels, columns, "levels")
    frame = stored.frame[columns]
    kinds = {column: stored.kinds[column] for column in columns}
    for column, levels in definition.levels.items():
        frame[column], kinds[column] = _relevel(frame[column], levels), "categorical"
    frame = (frame.dropna() if definition.complete_rows else frame)[: definition.first_rows]
    if len(frame) < _MIN_ROWS:
        raise InputError(f"{len(frame)} rows are left, and a study needs at least {_MIN_ROWS}.")
    frame = frame.reset_index(drop=True)
    for column in definition.levels:
        frame[column] = frame[column].cat.remove_unused_categories()
    target = definition.classification and definition.classification.target
    return Table(frame, kinds, name, target if target in kinds else None)


def check_columns(named: Iterable[str], known: Collection[str], key: str) -> None:
    """Raise `InputError` if the definition's `key` names an unknown column, or one twice."""
    for name, count in Counter(list(named)).items():
        check_known(f"column under `{key}`,", known, name)
        if count > 1:
            raise InputError(f"`{key}` lists {name!r} twice. Keep one.")


def _relevel(column: pd.Series, levels: Sequence[Level]) -> pd.Series:
    """Return the column as a category with the listed levels first, and any others sorted."""
    spellings = {
        value: level_name(value) for value in column.dropna().drop_duplicates().sort_values()
    }
    becomes: dict[str, str] = {}
    for name, values in (pair for level in levels for pair in level.items()):
        for value in values:
            check_known(f"level of {column.name}", spellings.values(), value)
            if value in becomes:
                raise InputError(f"`levels` lists {value!r} twice for {column.name}. Keep one.")
            becomes[value] = name
    renamed = {value: becomes.get(name, name) for value, name in spellings.items()}
    order = dict.fromkeys([*becomes.values(), *renamed.values()])
    return column.astype(object).map(renamed).astype(pd.CategoricalDtype(list(order)))
