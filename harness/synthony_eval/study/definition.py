"""A study's definition: the tables, how each is prepared, and what is asked of its releases."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from synthony_eval.errors import InputError
from synthony_eval.files.documents import Document, read_document
from synthony_eval.files.resources import YAML, Resource, ResourceFolder
from synthony_eval.synthesizers.methods import VARIANTS, canonical_name
from synthony_eval.tables.read.options import ReadOptions

STUDIES = ResourceFolder("study", "registry/studies", YAML)


def _read_level(level: object) -> object:
    return {level: [level]} if isinstance(level, str) else level


Level = Annotated[dict[str, tuple[str, ...]], BeforeValidator(_read_level)]
"""A level's name, and the values that become it. A name alone stands for itself."""


def _read_code(name: str) -> str:
    try:
        code = canonical_name(name)
    except InputError as error:
        raise ValueError(str(error)) from None
    return "S" if code == "Sample" else code


Code = Annotated[str, AfterValidator(_read_code)]


class Classifier(Document):
    """All but `target` and `releases` are those of `quality.analysis.classification.Recipe`."""

    target: str
    releases: PositiveInt = 10
    model: Literal["forest", "logistic"] = "forest"
    trees: PositiveInt = 50
    min_split: int = Field(default=10, ge=2)
    screened: bool = False
    oversampled: bool = False


class Published(Document):
    """Someone else's figures for one variant, to set ours beside."""

    cio: float | None = None
    apo: float | None = None
    kl: float | None = None
    accuracy: float | None = None


class Questions(Document):
    """What is computed on every release."""

    regressions: tuple[str, ...] = Field(min_length=1)
    shares: dict[str, str] = {}
    distributions: tuple[str, ...] = ()


class Subject(Questions):
    """One table of a study."""

    table: str | None = None
    """A name in the catalogue, or a path from the definition's folder. By default, its key."""
    reading: ReadOptions = ReadOptions()
    columns: tuple[str, ...] = ()
    complete_rows: bool = False
    first_rows: PositiveInt | None = None
    levels: dict[str, tuple[Level, ...]] = {}
    variants: tuple[Code, ...] = ()
    order: tuple[str, ...] = ()
    predictors: dict[str, tuple[str, ...]] = {}
    classification: Classifier | None = None
    published: dict[Code, Published] = {}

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
    def questions(self) -> Questions:
        return Questions(**{name: getattr(self, name) for name in Questions.model_fields})

    @property
    def codes(self) -> tuple[str, ...]:
        """`variants`, or else the paper's, with those in one's own order if `order` gives it."""
        orders = ("", "O", "V") if self.order else ("", "O")
        stems = [*(method + order for method in "PD" for order in orders), "CP", "CC"]
        simple = (stem + proper for stem in stems for proper in ("", "T"))
        return self.variants or ("S", *simple, *(f"{stem}Se" for stem in stems))


class Definition(Document):
    format: Literal[1] = 1
    description: str = ""
    pool: PositiveInt = 100
    m: tuple[PositiveInt, ...] = (1, 2, 3, 5, 10, 20, 50, 100)
    compare_at: PositiveInt = 10
    seed: NonNegativeInt = 0
    tables: dict[str, Subject] = Field(min_length=1)


def find_definition(name: str | Path) -> tuple[Definition, Resource]:
    resource = STUDIES.find(name)
    return read_document(resource, Definition), resource
