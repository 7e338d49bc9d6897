"""The parts of a report. A result builds one `Report`, and each format's renderer draws it.

Every string is plain text, which the renderers escape. Only a `Chart` holds markup.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

Format = Literal["terminal", "markdown", "html"]
Tone = Literal["", "strong", "soft", "accent", "good", "bad", "caution", "alarm"]


class Part:
    """The base of everything that a report is made of."""


@dataclass(frozen=True)
class Sentence(Part):
    """A paragraph, wrapped to fit."""

    text: str
    tone: Tone = ""
    lead: str = ""
    """A label before the text, such as `Warning:`."""


@dataclass(frozen=True)
class Note(Part):
    """Small print, such as a table's legend."""

    text: str


@dataclass(frozen=True)
class Bullets(Part):
    """A list of sentences."""

    items: Sequence[str]
    tone: Tone = ""


@dataclass(frozen=True)
class Verbatim(Part):
    """Text that keeps its line breaks and is never wrapped, such as a reply or a command."""

    text: str
    tone: Tone = ""
    language: Literal["", "diff"] = ""


@dataclass(frozen=True)
class Chart(Part):
    """A drawing, which only HTML shows."""

    draw: Callable[[], str]
    """Returns markup with every value escaped. It is called only when HTML is written."""


@dataclass(frozen=True)
class Cell:
    """A table's cell or a fact's value, where a plain string is not enough."""

    text: str = ""
    tone: Tone = ""
    _: KW_ONLY
    aside: str = ""
    """Fainter text after it, such as a figure's interval."""
    detail: str = ""
    """More of the same, for which a terminal has no room."""
    marks: Sequence[str] = ()
    """Short flags, such as `incomplete`."""
    hint: str = ""
    """The page's tooltip."""
    value: float | str | None = None
    """The exact value, which the page sorts by."""
    heat: float | None = None
    """How deeply the page shades the cell, from 0 to 1."""
    chart: Chart | None = None


@dataclass(frozen=True)
class Facts(Part):
    """Named values: one on each line, several on a line, or as the page's large figures."""

    items: Mapping[str, str | Cell]
    layout: Literal["list", "inline", "tiles"] = "list"


@dataclass(frozen=True)
class Column:
    """A table's column, where a plain title is not enough."""

    title: str
    _: KW_ONLY
    figure: bool = False
    """Whether it holds numbers, which are aligned to the right."""
    optional: bool = False
    """Whether a terminal that is too narrow leaves it out, and does not put it under its row."""
    formats: Sequence[Format] = ("terminal", "markdown", "html")
    group: str = ""
    """A title above this column and its neighbours of the same group."""
    hint: str = ""
    css: str = ""
    """A class for its cells on the page."""
    data: Mapping[str, str] = field(default_factory=dict)
    """The `data-` attributes of the page's header cell."""
    chart: Chart | None = None
    """A drawing in the page's header cell, such as an axis."""

    @property
    def full_title(self) -> str:
        return f"{self.group} {self.title}".strip()


@dataclass(frozen=True)
class Row:
    """A table's row, where a plain sequence of cells is not enough."""

    cells: Sequence[str | Cell]
    tone: Tone = ""
    _: KW_ONLY
    group: str = ""
    """A heading above this row and its neighbours of the same group."""
    data: Mapping[str, str] = field(default_factory=dict)
    """The row's `data-` attributes on the page, for styles and scripts."""


@dataclass(frozen=True)
class Table(Part):
    """Rows under titled columns. A table with no rows is not drawn."""

    columns: Sequence[str | Column]
    rows: Sequence[Sequence[str | Cell] | Row]
    _: KW_ONLY
    names: int = 0
    """Which column names the rows. Those before it are short, such as a rank."""
    group_title: str = "Group"
    """The title of the column that holds the rows' groups in Markdown."""
    css: str = ""

    def grid(self, format: Format) -> tuple[list[Column], list[tuple[Row, list[Cell]]]]:
        """Return the columns that a format shows, and each row with its cells under them."""
        columns = [Column(c) if isinstance(c, str) else c for c in self.columns]
        shown = [format in column.formats for column in columns]
        rows = [row if isinstance(row, Row) else Row(row) for row in self.rows]
        body = [
            (row, [as_cell(cell) for cell, show in zip(row.cells, shown, strict=True) if show])
            for row in rows
        ]
        return [column for column in columns if format in column.formats], body


@dataclass(frozen=True)
class Section(Part):
    """Parts that belong together, under a heading if it has a title. On the page it is a card."""

    title: str
    parts: Sequence[Part | None]
    _: KW_ONLY
    aside: str = ""
    """Fainter text after the title."""
    tone: Tone = ""
    folded: bool = False
    """Whether the page shows only the title, until it is clicked."""
    panels: bool = False
    """Whether the page lays the parts side by side, as far as they fit."""


@dataclass(frozen=True)
class Only(Part):
    """Parts that only some formats show."""

    formats: Sequence[Format]
    parts: Sequence[Part | None]


@dataclass(frozen=True)
class Views(Part):
    """Up to four named versions of some parts. One switch at the top of the page chooses among
    them, so all the `Views` of a report have the same names. Other formats show the first."""

    views: Mapping[str, Sequence[Part | None]]


@dataclass(frozen=True)
class Report:
    """What a result has to say. All but `parts` is for the page alone."""

    parts: Sequence[Part | None]
    _: KW_ONLY
    title: str = ""
    lede: str = ""
    """A sentence under the title."""
    name: str = ""
    """What the browser's tab says, if not the title."""
    glossary: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Terms and their meanings for the foot of the page, under headings."""
    styles: Sequence[str] = ()
    """Further CSS files, by their paths within `synthony_eval`."""
    scripts: Sequence[str] = ()


def figure_columns(*titles: str) -> list[Column]:
    """Return a column of numbers for each title."""
    return [Column(title, figure=True) for title in titles]


def as_cell(cell: str | Cell) -> Cell:
    return Cell(cell) if isinstance(cell, str) else cell


def shown(parts: Iterable[Part | None], format: Format, views: bool = False) -> Iterator[Part]:
    """Yield the parts that a format draws. `Views` become their first, unless `views` is set."""
    for part in parts:
        match part:
            case Only():
                yield from shown(part.parts if format in part.formats else (), format, views)
            case Views() if not views:
                yield from shown(next(iter(part.views.values())), format)
            case Chart() if format != "html":
                pass
            case Section() if not any(shown(part.parts, format)) and part.parts:
                pass
            case Table(rows=items) | Bullets(items=items) | Facts(items=items) if not items:
                pass
            case None | Sentence(text="") | Note(text=""):
                pass
            case _:
                yield part


def leaves(parts: Iterable[Part | None], format: Format, views: bool = False) -> Iterator[Part]:
    """Yield the parts that a format draws, with those of each section in its place."""
    for part in shown(parts, format, views):
        yield from leaves(part.parts, format, views) if isinstance(part, Section) else [part]
