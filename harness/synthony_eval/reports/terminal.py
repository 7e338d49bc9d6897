"""Draws a report as lines for the terminal.

The layout of tables is ours, because rich's tables fold or trim a long name.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from textwrap import wrap

from rich.cells import cell_len
from rich.text import Text

from synthony_eval.reports import parts
from synthony_eval.reports.console import printable
from synthony_eval.reports.parts import Cell, Column, Facts, Part, Row, Table, Tone
from synthony_eval.reports.text import one_line

_STYLES: dict[Tone, str] = {
    "": "",
    "strong": "bold",
    "soft": "dim",
    "accent": "cyan",
    "good": "green",
    "bad": "red",
    "caution": "yellow",
    "alarm": "bold red",
}
_DIFF_TONES: dict[str, Tone] = {"+": "good", "-": "bad", "@": "accent"}

_GAP = 2
_NARROWEST = 12
"""The least width of the names' column."""
_NARROWEST_TEXT = 22
"""The least width of a last column that wraps."""
_WIDEST_NAMES = 44


def render_lines(members: Iterable[Part | None], width: int) -> Iterator[Text]:
    """Yield the lines of some parts, with a blank line around each section and table."""
    before = None
    for part in parts.shown(members, "terminal"):
        if before and any(isinstance(one, parts.Section | Table) for one in (before, part)):
            yield Text()
        yield from _part(part, width)
        before = part


def _part(part: Part, width: int) -> Iterator[Text]:
    match part:
        case parts.Section():
            if part.title:
                title = f"{part.title}: {part.aside}" if part.aside else part.title
                yield from _paragraph(title, width, f"bold {_STYLES[part.tone]}")
            yield from render_lines(part.parts, width)
        case parts.Sentence():
            lead = f"{part.lead} " if part.lead else ""
            yield from _paragraph(part.text, width, _STYLES[part.tone], lead)
        case parts.Note():
            yield from _paragraph(part.text, width, "dim")
        case parts.Bullets():
            for item in part.items:
                yield from _paragraph(item, width, _STYLES[part.tone], "- ")
        case parts.Verbatim():
            tones = _DIFF_TONES if part.language == "diff" else {}
            for line in printable(part.text).split("\n"):
                yield Text(line, _STYLES[tones.get(line[:1], part.tone)])
        case parts.Facts():
            yield from _inline(part, width) if part.layout == "inline" else _listed(part, width)
        case parts.Table():
            yield from _table(part, width)


def _paragraph(text: str, width: int, style: str = "", lead: str = "") -> list[Text]:
    """Wrap text at spaces. It starts after `lead`, and later lines are indented to match."""
    lead = one_line(lead)
    room = max(width - cell_len(lead), 1)
    lines = wrap(one_line(text), room, break_on_hyphens=False, break_long_words=False) or [""]
    leads = [lead, *[" " * cell_len(lead)] * (len(lines) - 1)]
    return [Text((start + line).rstrip(), style) for start, line in zip(leads, lines, strict=True)]


def _listed(facts: Facts, width: int) -> Iterator[Text]:
    """Lay out keys in a column, each beside its wrapped value. Tiles align their figures too."""
    cells = {one_line(key): parts.as_cell(value) for key, value in facts.items.items()}
    keys = max(map(cell_len, cells)) + _GAP
    figures = max(cell_len(cell.text) for cell in cells.values())
    for key, cell in cells.items():
        lead, text = key + " " * (keys - cell_len(key)), _cell(cell).plain or "-"
        if facts.layout == "tiles":
            lead, text = f"{lead}{cell.text:>{figures}}{' ' * _GAP}", cell.aside
        yield from _paragraph(text, width, _STYLES[cell.tone], lead)


def _inline(facts: Facts, width: int) -> Iterator[Text]:
    """Lay out keys and values one after another, with as many on a line as fit whole."""
    line = Text()
    for key, value in facts.items.items():
        label = f"{one_line(key).lower()} "
        fact = Text.assemble("   ", (label, "dim"), _cell(parts.as_cell(value)))
        if line and line.cell_len + fact.cell_len > width:
            yield line
            line = Text()
        if fact.cell_len > width:
            yield from _paragraph(fact.plain.lstrip(), width, lead="   ")
        else:
            line.append(fact)
    if line:
        yield line


def _cell(cell: Cell, align_to: int = 0) -> Text:
    text = one_line(cell.text)
    line = Text.assemble(" " * (align_to - cell_len(text)), (text, _STYLES[cell.tone]))
    if cell.marks:
        line.append(f" [{one_line(', '.join(cell.marks))}]")
    if cell.aside:
        line.append(f" {one_line(cell.aside)}", "dim")
    return line


def _column(column: Column, cells: Sequence[Cell]) -> list[Text]:
    """Return a column's title and cells. Figures end together, and their asides follow."""
    title = Cell(column.full_title)
    aligned = cells if any(cell.aside or cell.marks for cell in cells) else [title, *cells]
    edge = max(cell_len(cell.text) for cell in aligned) if column.figure else 0
    return [_cell(cell, edge) for cell in (title, *cells)]


def _table(table: Table, width: int) -> Iterator[Text]:
    """Lay out a table. A name too long for its column takes a line of its own, above its cells."""
    columns, body = table.grid("terminal")
    texts = [_column(c, [cells[n] for _, cells in body]) for n, c in enumerate(columns)]
    first = table.names + 1
    names = [Text(" ").join(cells) for cells in zip(*texts[:first], strict=True)]
    natural = {n: _GAP + max(text.cell_len for text in texts[n]) for n in range(first, len(texts))}
    widths, below = _fit(columns, natural, names, width)
    room = min(max(width - sum(widths.values()), _NARROWEST), _WIDEST_NAMES)
    name_width, group = _name_width(names, room), ""
    for number, (row, cells) in enumerate([(Row([], "strong"), []), *body]):
        if row.group != group and (group := row.group):
            yield Text(one_line(group), "cyan")
        style = _STYLES[row.tone]
        line, edge = Text.assemble(names[number], style=style), name_width
        if widths and line.cell_len > name_width:
            yield line
            line = Text(style=style)
        for place, column_width in widths.items():
            line.pad_right(edge + _GAP - line.cell_len)
            text, edge = texts[place][number], edge + column_width
            if line.cell_len + text.cell_len > width and not columns[place].figure:
                *above, line = _paragraph(text.plain, width, style, line.plain)
                yield from above
            else:
                line.append(text)
        line.rstrip()
        yield line
        if facts := {columns[n].full_title: cells[n] for n in below if cells and cells[n].text}:
            yield from _inline(Facts(facts), width)


def _fit(
    columns: Sequence[Column], natural: Mapping[int, int], names: Sequence[Text], width: int
) -> tuple[dict[int, int], list[int]]:
    """Return the width of each column that fits beside the names, and those that go below a row.

    Optional columns are left out first. A last column of text may wrap.
    """
    kept, below = dict(natural), list[int]()
    for place in [place for place in reversed(kept) if columns[place].optional]:
        if _name_width(names, _WIDEST_NAMES) + sum(kept.values()) > width:
            del kept[place]
    for place in reversed(list(kept)):
        if not columns[place].figure:
            kept[place] = min(kept[place], _NARROWEST_TEXT)
        if _name_width(names, _NARROWEST) + sum(kept.values()) <= width:
            break
        del kept[place]
        below.insert(0, place)
    return kept, below


def _name_width(names: Sequence[Text], room: int) -> int:
    """Return the width of the names' column. The cells below a longer name are still indented."""
    return max(name.cell_len if name.cell_len <= room else _NARROWEST for name in names)
