"""Every format draws every part, and keeps other people's text as text."""

import csv
import io
from dataclasses import dataclass
from html.parser import HTMLParser

from markdown_it import MarkdownIt
from rich.console import Console

from synthony_eval.reports.parts import (
    Bullets,
    Cell,
    Chart,
    Column,
    Facts,
    Note,
    Only,
    Report,
    Row,
    Section,
    Sentence,
    Table,
    Verbatim,
    Views,
)
from synthony_eval.reports.reportable import Reportable
from synthony_eval.reports.spreadsheet import render_csv

AWKWARD = '=1 <img src="x"> [link](http://a.example) *b* | \x1b[31m'


@dataclass(repr=False)
class Result(Reportable):
    parts: list

    def report(self):
        return Report(self.parts, title=AWKWARD, glossary={"Terms": {AWKWARD: AWKWARD}})


def everything(text):
    cell = Cell(text, aside=text, marks=[text], hint=text)
    row = Row([text, cell], group=text, data={"kind": text})
    parts = [
        Sentence(text, "strong", lead=text),
        Note(text),
        Bullets([text]),
        Verbatim(f"{text}\n```\n{text}"),
        *(Facts({text: cell}, layout) for layout in ("list", "inline", "tiles")),
        Table([text, Column("Figure", figure=True, group=text, hint=text)], [row]),
    ]
    return Result([Section(text, parts, aside=text), Views({text: parts, "other": []})])


def tags_of(html):
    tags = set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.feed(html)
    return tags


def printed(result, width):
    console = Console(width=width, file=io.StringIO())
    console.print(result, soft_wrap=True)
    return console.file.getvalue().splitlines()


def test_a_users_text_stays_text_in_every_format():
    result = everything(AWKWARD)
    markdown = MarkdownIt().enable("table").render(result.to_markdown())
    for html in (result.to_html(), result._repr_html_(), markdown):
        assert "&lt;img" in html
        assert "\x1b" not in html
        assert {"table", "pre"} <= tags_of(html)
        assert not {"img", "a", "em", "script"} & tags_of(html)
    assert "\x1b" not in str(result) + repr(result)
    heads, *rows = csv.reader(io.StringIO(render_csv([{AWKWARD: AWKWARD}])))
    assert all(cell.startswith("'=1") for cell in [*heads, *rows[0]])


def test_a_sentence_that_starts_like_a_list_stays_a_sentence_in_markdown():
    result = Result([Sentence("- one"), Sentence("2. two"), Sentence("---")])
    assert tags_of(MarkdownIt().render(result.to_markdown())) == {"p"}


def test_a_narrow_terminal_drops_optional_columns_and_keeps_long_names_whole():
    name = "a-very-long-name-" * 3
    columns = ["Name", Column("Score", figure=True), Column("Extra", optional=True), "Why"]
    result = Result(
        [Table(columns, [[name, "0.5", "x" * 30, "word " * 12], ["b", "10.5", "", ""]])]
    )
    assert "Extra" in printed(result, 200)[0]
    narrow = printed(result, 60)
    assert "Extra" not in narrow[0]
    assert name in narrow
    assert max(map(len, narrow)) <= 60
    assert " ".join(narrow).count("word") == 12


def test_a_chart_is_drawn_only_for_html_and_empty_parts_nowhere():
    drawn = []
    chart = Section("Chart", [Chart(lambda: drawn.append(1) or "<svg></svg>")])
    empty = Section("Empty", [Table(["A"], []), None, Sentence("")])
    result = Result([Sentence("Hello."), chart, empty, Only(["markdown"], [Note("More.")])])
    assert (str(result), result.to_markdown(), drawn) == ("Hello.", "Hello.\n\nMore.\n", [])
    assert repr(result) == "<Result: Hello.>"
    assert "svg" in tags_of(result.to_html())
    assert "Empty" not in result.to_html()


def test_csv_holds_exact_values():
    records = [{"Name": "a", "Score": -1 / 3}, {"Name": "b", "Calls": 0}]
    assert render_csv(records).split() == ["Name,Score,Calls", f"a,{-1 / 3},", "b,,0"]
