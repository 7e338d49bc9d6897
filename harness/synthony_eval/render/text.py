"""Terminal text that is never cut off. rich's tables fold or trim a long name; these do not."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from textwrap import fill

from rich.cells import cell_len
from rich.text import Text

from synthony_eval.render.console import printable as printable

# MERGED Replies, labels and column names are other people's text. Everywhere, they stay text.

_MARKDOWN = re.compile(r"[\\`*_\[\]|~$#!@{}]|:(?=//)|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def one_line(text: str) -> str:
    return printable(text).replace("\n", " ").replace("\t", " ")


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text)).translate(_ENTITIES)


def markdown_block(text: str, language: str = "") -> str:
    fence = "`" * max(3, *(len(ticks) + 1 for ticks in re.findall("`*", text)))
    return f"{fence}{language}\n{printable(text)}\n{fence}"


def spreadsheet_text(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = one_line(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


_GAP = 2
_SHORTEST_NAME = 12
_LONGEST_NAME = 44


@dataclass(frozen=True)
class ListEntry:
    """A line of a table: a name and its figures. Without figures it is a heading."""

    name: str
    cells: Sequence[str | Text] = ()
    style: str = ""


def paragraph(text: str, width: int, style: str = "", lead: str = "") -> Text:
    """Wrapped at spaces. Later lines start under the first word after `lead`."""
    lead = one_line(lead)
    lines = fill(
        one_line(text),
        max(width, len(lead) + 1),
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_on_hyphens=False,
        break_long_words=False,
    )
    return Text(lines, style)


def verbatim(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def listing(facts: Mapping[str, str], width: int) -> Iterator[Text]:
    """Keys beside values that may be long."""
    keys = max(map(len, facts), default=0) + _GAP
    return (paragraph(value or "-", width, lead=key.ljust(keys)) for key, value in facts.items())


def run_on(facts: Mapping[str, str], width: int) -> Iterator[Text]:
    """As many whole facts to a line as fit."""
    line = Text()
    for key, value in facts.items():
        fact = Text.assemble("   ", (f"{key.lower()} ", "dim"), value)
        if line and len(line) + len(fact) > width:
            yield line
            line = Text()
        line.append(fact)
    yield line


def fits(entries: Sequence[ListEntry], width: int) -> bool:
    """Whether the figures leave room for the names."""
    return sum(_widths(entries)) + _name_width(entries, _LONGEST_NAME) <= width


def table(entries: Sequence[ListEntry], width: int) -> Iterator[Text]:
    """A name too long for its column takes a line of its own, above its figures."""
    widths = _widths(entries)
    names = _name_width(entries, min(max(width - sum(widths), _SHORTEST_NAME), _LONGEST_NAME))
    for entry in entries:
        line = Text(one_line(entry.name), entry.style)
        if entry.cells and line.cell_len > names:
            yield line
            line = Text(style=entry.style)
        edge = names
        for cell, room in zip(entry.cells, widths, strict=False):
            line.pad_right(edge + _GAP - line.cell_len)
            line.append(one_line(cell) if isinstance(cell, str) else cell)
            edge += room
        line.rstrip()
        yield line


def _widths(entries: Sequence[ListEntry]) -> list[int]:
    columns = zip(*(entry.cells for entry in entries if entry.cells), strict=True)
    return [_GAP + max(cell_len(one_line(str(cell))) for cell in column) for column in columns]


def _name_width(entries: Sequence[ListEntry], most: int) -> int:
    lengths = (cell_len(one_line(entry.name)) for entry in entries if entry.cells)
    return max((length for length in lengths if length <= most), default=0)
