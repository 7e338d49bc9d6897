"""Draws a report as Markdown, in which no one's text makes markup or a link."""

import re
from collections.abc import Iterable, Iterator

from synthony_eval.reports import parts
from synthony_eval.reports.console import printable
from synthony_eval.reports.parts import Cell, Part, Report, Table, as_cell, shown
from synthony_eval.reports.text import one_line

_SYNTAX = re.compile(r"[\\`*_\[\]|~$#!@{}]|:(?=//)|(?<=www)\.")
_BLOCK_START = re.compile(r"^(\d*)([-+=]|(?<=\d)[.)](?= |$))")
_INTERVAL = re.compile(r"\[[-+\d.]+, [-+\d.]+\]")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def render_markdown(report: Report) -> str:
    """Return a report as Markdown."""
    return "\n\n".join(_blocks(report.parts, depth=3)) + "\n"


def _blocks(members: Iterable[Part | None], depth: int) -> Iterator[str]:
    for part in shown(members, "markdown"):
        match part:
            case parts.Section():
                if part.title:
                    title = f"{part.title}: {part.aside}" if part.aside else part.title
                    yield f"{'#' * depth} {_text(title)}"
                yield from _blocks(part.parts, depth + bool(part.title))
            case parts.Sentence():
                text = _block_text(f"{part.lead} {part.text}")
                yield f"**{text}**" if part.tone in ("strong", "alarm") else text
            case parts.Note():
                yield _block_text(part.text)
            case parts.Bullets():
                yield "\n".join(f"- {_block_text(item)}" for item in part.items)
            case parts.Facts():
                facts = part.items.items()
                yield "\n".join(f"- {_block_text(k)}: {_cell(as_cell(v))}" for k, v in facts)
            case parts.Verbatim():
                fence = "`" * max(3, *(len(ticks) + 1 for ticks in re.findall("`*", part.text)))
                yield f"{fence}{part.language}\n{printable(part.text)}\n{fence}"
            case parts.Table():
                yield _table(part)


def _table(table: Table) -> str:
    columns, body = table.grid("markdown")
    lines = [
        [_text(table.group_title), *(_text(column.full_title) for column in columns)],
        ["---", *("---:" if column.figure else "---" for column in columns)],
        *([_text(row.group), *map(_cell, cells)] for row, cells in body),
    ]
    start = 0 if any(row.group for row, _ in body) else 1
    return "\n".join(f"| {' | '.join(line[start:])} |" for line in lines)


def _cell(cell: Cell) -> str:
    marks = f"[{', '.join(cell.marks)}]" if cell.marks else ""
    pieces = filter(None, (cell.text, marks, cell.aside, cell.detail))
    return " ".join(piece if _INTERVAL.fullmatch(piece) else _text(piece) for piece in pieces)


def _text(text: str) -> str:
    return _SYNTAX.sub(r"\\\g<0>", one_line(text).strip()).translate(_ENTITIES)


def _block_text(text: str) -> str:
    """Escape text that starts a line, where a dash or a number would begin a list."""
    return _BLOCK_START.sub(r"\1\\\2", _text(text))
