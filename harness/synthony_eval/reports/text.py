"""Text for reports: formatted figures, escaping, and terminal layout.

Replies, labels and column names are other people's text, so each format has a function that keeps
them from being read as markup. The layout is ours because rich's tables fold or trim a long name.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from textwrap import fill

from rich.cells import cell_len
from rich.text import Text

from synthony_eval.reports.console import printable

_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]|~$#!@{}]|:(?=//)|(?<=www)\.")
_HTML_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})

_COLUMN_GAP = 2
_SHORTEST_NAME_COLUMN = 12
_LONGEST_NAME_COLUMN = 44


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Return a number with its noun, such as "1 table" or "1,200 tables"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def p_value(p: float) -> str:
    """Format a p-value to three decimals."""
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def dollars(cost: float | None) -> str:
    """Format a cost so that neither a tiny nor an unknown one reads as free."""
    if cost is None:
        return "unknown"
    return "<$0.0001" if 0 < cost < 1e-4 else f"${cost:,.{4 if 0 < cost < 1 else 2}f}"


def one_line(text: str) -> str:
    """Return the text as one line that holds no terminal codes."""
    return printable(text).replace("\n", " ").replace("\t", " ")


def asset(name: str) -> str:
    """Return the text of a template, style or script, by its path within `synthony_eval`."""
    return files("synthony_eval").joinpath(name).read_text(encoding="utf-8")


def markdown_text(text: str) -> str:
    """Escape one line of text for Markdown, so that it makes no markup and no link."""
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", one_line(text)).translate(_HTML_ENTITIES)


def markdown_block(text: str, language: str = "") -> str:
    """Return a Markdown code block whose fence is longer than any backticks in the text."""
    fence = "`" * max(3, *(len(ticks) + 1 for ticks in re.findall("`*", text)))
    return f"{fence}{language}\n{printable(text)}\n{fence}"


def markdown_table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table. The caller escapes the cells."""
    return "\n".join(f"| {' | '.join(row)} |" for row in (heads, ["---"] * len(heads), *rows))


def spreadsheet_text(text: str) -> str:
    """Escape a CSV cell, with an apostrophe before text that a spreadsheet would run."""
    text = one_line(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def paragraph(text: str, width: int, style: str = "", lead: str = "") -> Text:
    """Wrap text at spaces. It starts after `lead`, and later lines are indented to match."""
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
    """Return text with its own line breaks, and with any terminal codes spelt out."""
    return Text(printable(text), style)


def listing(facts: Mapping[str, str], width: int) -> Iterator[Text]:
    """Lay out keys in a column, each beside its wrapped value."""
    key_width = max(map(len, facts), default=0) + _COLUMN_GAP
    for key, value in facts.items():
        yield paragraph(value or "-", width, lead=key.ljust(key_width))


def run_on(facts: Mapping[str, str], width: int) -> Iterator[Text]:
    """Lay out keys and values one after another, with as many on a line as fit whole."""
    line = Text()
    for key, value in facts.items():
        fact = Text.assemble("   ", (f"{key.lower()} ", "dim"), value)
        if line and len(line) + len(fact) > width:
            yield line
            line = Text()
        line.append(fact)
    yield line


@dataclass(frozen=True)
class ListEntry:
    """A line of a terminal table: a name and its cells. Without cells it is a heading."""

    name: str
    cells: Sequence[str | Text] = ()
    style: str = ""


def table(entries: Sequence[ListEntry], width: int) -> Iterator[Text]:
    """Lay out a table. A name too long for its column takes a line of its own, above its cells."""
    widths = _cell_widths(entries)
    room = min(max(width - sum(widths), _SHORTEST_NAME_COLUMN), _LONGEST_NAME_COLUMN)
    name_width = _name_width(entries, room)
    for entry in entries:
        line = Text(one_line(entry.name), entry.style)
        if entry.cells and line.cell_len > name_width:
            yield line
            line = Text(style=entry.style)
        edge = name_width
        for cell, cell_width in zip(entry.cells, widths, strict=False):
            line.pad_right(edge + _COLUMN_GAP - line.cell_len)
            line.append(one_line(cell) if isinstance(cell, str) else cell)
            edge += cell_width
        line.rstrip()
        yield line


def fits(entries: Sequence[ListEntry], width: int) -> bool:
    """Return whether a table's cells leave room for its names."""
    return sum(_cell_widths(entries)) + _name_width(entries, _LONGEST_NAME_COLUMN) <= width


def _cell_widths(entries: Sequence[ListEntry]) -> list[int]:
    columns = zip(*(entry.cells for entry in entries if entry.cells), strict=True)
    return [
        _COLUMN_GAP + max(cell_len(one_line(str(cell))) for cell in column) for column in columns
    ]


def _name_width(entries: Sequence[ListEntry], room: int) -> int:
    """Return the width of the names' column. The cells below a longer name are still indented."""
    lengths = (cell_len(one_line(entry.name)) for entry in entries if entry.cells)
    return max((n if n <= room else _SHORTEST_NAME_COLUMN for n in lengths), default=0)
