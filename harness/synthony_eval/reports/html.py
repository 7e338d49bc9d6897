"""Draws a report as a page that needs no other file, or as a fragment for a notebook."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from html import escape
from itertools import groupby

from synthony_eval.reports import parts
from synthony_eval.reports.console import printable
from synthony_eval.reports.parts import Cell, Column, Facts, Part, Report, Row, Section, Table
from synthony_eval.reports.text import asset, one_line

_CALLOUTS = ("strong", "accent", "caution", "alarm")
"""The tones that put a sentence in a tinted box."""


def render_page(report: Report) -> str:
    """Return a report as one page. Its policy lets its own script run, and nothing be fetched."""
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    if script := "\n".join(map(asset, report.scripts)):
        policy += f"; script-src 'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'"
    glossary = (
        _tag("div", _tag("h2", _text(title)) + _facts(Facts(terms)))
        for title, terms in report.glossary.items()
    )
    lines = [
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        _tag("title", _text(f"synthony-eval {report.name or report.title}")),
        '<link rel="icon" href="data:,">',
        _tag("style", _style(report)),
        '</head>\n<body>\n<header><p class="brand">synthony-eval</p>',
        _optional("h1", report.title) + _optional("p", report.lede, "lede") + "</header>",
        _tag("main", _switch(report) + render_parts(report.parts, views=True)),
        _tag("footer", "".join(glossary), id="terms"),
        _tag("script", script, type="module") if script else "",
        "</body>\n</html>\n",
    ]
    return "\n".join(lines)


def render_fragment(report: Report) -> str:
    """Return a report for a notebook, with styles that reach nothing outside it."""
    css = _style(report).replace(":root", "&")
    cards = render_parts(report.parts)
    return _tag("style", f".synthony-eval {{\n{css}}}") + _tag("div", cards, "synthony-eval")


def render_parts(members: Iterable[Part | None], views: bool = False) -> str:
    """Draw each section as a card, and gather the sentences and tables between them in one."""
    cards: list[Part] = []
    visible, is_card = parts.shown(members, "html", views), Section | parts.Chart | parts.Views
    for alone, run in groupby(visible, lambda part: isinstance(part, is_card)):
        together = list(run)
        cards += together if alone else [Section("", together)]
    return "\n".join(_draw(cards, 2, views))


def _style(report: Report) -> str:
    return "\n".join(map(asset, ("reports/page.css", "reports/charts.css", *report.styles)))


def _switch(report: Report) -> str:
    leaves = parts.leaves(report.parts, "html", views=True)
    names = next((part.views for part in leaves if isinstance(part, parts.Views)), {})
    buttons = "".join(
        f'<input type="radio" name="view" id="view-{n}"{"" if n else " checked"}>'
        f'<label for="view-{n}">{_text(name)}</label>'
        for n, name in enumerate(names)
    )
    switch = _tag("div", buttons, "switch", role="radiogroup", aria_label="View")
    return _tag("div", switch, "controls") if buttons else ""


def _draw(members: Iterable[Part | None], depth: int, views: bool) -> Iterator[str]:
    for part in parts.shown(members, "html", views):
        match part:
            case parts.Section():
                yield _section(part, depth, views)
            case parts.Views():
                for number, view in enumerate(part.views.values()):
                    yield _tag("div", "\n".join(_draw(view, depth, views)), data_view=number)
            case parts.Sentence():
                text = f"{_optional('b', part.lead)} {_text(part.text)}".strip()
                box = "finding" if part.tone in _CALLOUTS else "sentence"
                yield _tag("p", text, f"{box} {part.tone}")
            case parts.Note():
                yield _tag("p", _text(part.text), "note")
            case parts.Bullets():
                items = "".join(_tag("li", _text(item)) for item in part.items)
                yield _tag("ul", items, f"bullets {part.tone}")
            case parts.Verbatim():
                yield _tag("pre", escape(printable(part.text)), f"verbatim {part.tone}")
            case parts.Facts():
                yield _facts(part)
            case parts.Table():
                yield _table(part)
            case parts.Chart():
                yield part.draw()


def _section(section: Section, depth: int, views: bool) -> str:
    title = f"{_text(section.title)} {_optional('span', section.aside, 'rest')}".strip()
    body = "\n".join(_draw(section.parts, depth + (depth == 2 or bool(title)), views))
    body = _tag("div", body, "panels") if section.panels else body
    css = f"{'card' if depth == 2 else 'part'} {section.tone and 'is-' + section.tone}"
    if section.folded:
        return _tag("details", _tag("summary", title) + body, css)
    return _tag("section", (title and _tag(f"h{depth}", title)) + body, css)


def _facts(facts: Facts) -> str:
    cells = {name: parts.as_cell(value) for name, value in facts.items.items()}
    items = (
        _tag("div", _tag("dt", _text(name)) + _tag("dd", _content(cell), cell.tone))
        for name, cell in cells.items()
    )
    return _tag("dl", "".join(items), facts.layout)


def _table(table: Table) -> str:
    columns, body = table.grid("html")
    classes = [
        f"{'name' if place == table.names else ''} {'figure' if column.figure else ''} {column.css}"
        for place, column in enumerate(columns)
    ]
    sections = [_tag("thead", "".join(_head(columns, classes)))]
    for group, members in groupby(body, key=lambda entry: entry[0].group):
        title = _tag("th", _optional("span", group), scope="rowgroup", colspan=len(columns))
        rows = [_row(row, cells, classes, table.names) for row, cells in members]
        sections.append(_tag("tbody", (group and _tag("tr", title, "group")) + "\n".join(rows)))
    grid = _tag("table", "\n".join(sections), f"report {table.css}")
    return _tag("div", grid, "scroll", tabindex=0)


def _head(columns: Sequence[Column], classes: Sequence[str]) -> Iterator[str]:
    if any(column.group for column in columns):
        groups = [(group, len(list(run))) for group, run in groupby(c.group for c in columns)]
        heads = (_tag("th", _text(group), scope="colgroup", colspan=n) for group, n in groups)
        yield _tag("tr", "".join(heads))
    titles = ""
    for column, css in zip(columns, classes, strict=True):
        title = _content(Cell(column.title, chart=column.chart))
        data = {f"data_{key}": value for key, value in column.data.items()}
        titles += _tag("th", title, css, scope="col", title=column.hint or None, **data)
    yield _tag("tr", titles)


def _row(row: Row, cells: Sequence[Cell], classes: Sequence[str], names: int) -> str:
    drawn = (
        _tag(
            "th" if place == names else "td",
            _content(cell),
            f"{css} {cell.tone} {'' if cell.heat is None else 'shaded'}",
            scope="row" if place == names else None,
            title=cell.hint or None,
            data_value=f"{cell.value:.9g}" if isinstance(cell.value, float) else cell.value,
            style=None if cell.heat is None else f"--heat: {cell.heat:.2f}",
        )
        for place, (cell, css) in enumerate(zip(cells, classes, strict=True))
    )
    data = {f"data_{key}": value for key, value in row.data.items()}
    return _tag("tr", "".join(drawn), f"row {row.tone}", **data)


def _content(cell: Cell) -> str:
    marks = (_optional("span", mark, "mark") for mark in cell.marks)
    chart = str(cell.chart.draw()) if cell.chart else ""
    fainter = _optional("small", cell.aside), _optional("small", cell.detail)
    pieces = _optional("span", cell.text), *marks, *fainter, chart
    return " ".join(filter(None, pieces))


def _tag(name: str, markup: str, css: str = "", /, **attributes: object) -> str:
    """Return an element around markup. An attribute that is `None` is left out."""
    attributes = {"class": " ".join(css.split()) or None, **attributes}
    given = {key.replace("_", "-"): value for key, value in attributes.items() if value is not None}
    listed = "".join(f' {key}="{_text(str(value))}"' for key, value in given.items())
    return f"<{name}{listed}>{markup}</{name}>"


def _optional(name: str, text: str, css: str = "") -> str:
    """Return an element around plain text, or nothing if there is no text."""
    return text and _tag(name, _text(text), css)


def _text(text: str) -> str:
    return escape(one_line(text))
