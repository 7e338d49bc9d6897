"""Renders boards as one HTML page, from the template, style and scripts in `page/`.

The text and the tables are the report's. The scripts add sorting, charts and cases, from the data
that is built here.
"""

import gzip
import io
import json
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from synthony_eval.benchmark.metrics import CASE_METRICS, METRICS, RelativeMetric
from synthony_eval.leaderboards import glossary, headline
from synthony_eval.leaderboards.answers import Answers, By
from synthony_eval.leaderboards.board_report import BoardReport
from synthony_eval.leaderboards.boards import Board, BoardRow, Standings
from synthony_eval.leaderboards.columns import COLUMNS
from synthony_eval.leaderboards.figures import extent, interval
from synthony_eval.leaderboards.history import History
from synthony_eval.leaderboards.replay import conversation
from synthony_eval.reports.charts import macro_chart
from synthony_eval.reports.console import printable
from synthony_eval.reports.html import render_page, render_parts
from synthony_eval.reports.parts import Chart, Note, Part, Report, Section
from synthony_eval.reports.text import one_line
from synthony_eval.runs.records import CaseResult
from synthony_eval.runs.run_file import Run

_DIGITS = 5
_FOLDER = "leaderboards/page"
_SCRIPTS = (
    *("elements", "address", "sorting", "intervals"),
    *("costs", "heatmap", "worst", "cases", "main"),
)


def board_page(
    boards: Sequence[BoardReport], histories: Sequence[History], above: Sequence[Part]
) -> str:
    """Return the page. `histories` has one for each board or is empty, and `above` comes first."""
    titles = [headline.title(shown.board) for shown in boards]
    articles = (
        _article(number, shown, histories[number - 1] if histories else None)
        for number, shown in enumerate(boards, start=1)
    )
    template = f"{_FOLDER}/page.html.j2"
    report = Report(
        [*above, macro_chart(template, "start", titles, _json(_shared_data())), *articles],
        title="Which agent picks the right synthesizer?",
        lede="Each agent ranks data synthesizers for a table and an intent, and is scored against "
        "an oracle: the order found by running them all.",
        name=f"leaderboard: {boards[0].board.header.oracle.suite.name}"
        if boards
        else "leaderboard",
        glossary={
            "Metrics": {metric.title: metric.meaning for metric in METRICS.values()},
            "Terms": {column.title: column.meaning for column in COLUMNS} | glossary.TERMS,
            "Tracks and references": glossary.TRACKS | glossary.REFERENCES,
            "Marks": glossary.MARKS,
            "Model calls": glossary.USAGE,
        },
        styles=[f"{_FOLDER}/page.css"],
        scripts=[f"{_FOLDER}/{name}.js" for name in _SCRIPTS],
    )
    return render_page(report)


def _article(number: int, shown: BoardReport, history: History | None) -> Chart:
    note = Note("The choice, and the tests of who differs, are shown with all the cases.")
    slices = {
        one_line(f"{by}: {group}"): render_parts([replace(section, parts=[*section.parts, note])])
        for by in get_args(By)
        for group, section in shown.breakdown(by).items()
    }
    markup = {
        "standings": render_parts([Section("", list(shown.overall()))]),
        "slices": _packed([slices]),
        "history": render_parts([history.section() if history else None]),
        "usage": render_parts([shown.usage()]),
        "data": _json(_board_data(shown)),
        "cases": _packed(_case_documents(shown.board)),
    }
    return macro_chart(f"{_FOLDER}/page.html.j2", "board", number, markup)


def _json(data: object) -> str:
    """Return JSON that cannot end the script element that holds it."""
    return json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _shared_data() -> dict[str, Any]:
    metrics = [
        {
            "name": metric.name,
            "title": metric.title,
            "meaning": metric.meaning,
            "lower": metric.lower_is_better,
            "decimals": metric.decimals,
            "loss": metric.loss.name if isinstance(metric, RelativeMetric) else None,
        }
        for metric in METRICS.values()
    ]
    return {"metrics": metrics, "ofCase": [*CASE_METRICS], "tracks": glossary.TRACKS}


def _board_data(shown: BoardReport) -> dict[str, Any]:
    """Return the figures that the scripts draw."""
    cases = [
        {
            "id": one_line(case.case),
            "table": one_line(case.table),
            "intent": one_line(case.intent),
            "stresses": case.stresses,
        }
        for case in shown.board.cases
    ]
    rows = [_row(shown.board, row) | {"marks": shown.marks[row]} for row in shown.board.rows]
    return {"cases": cases, "rows": rows}


def _row(board: Board, row: BoardRow) -> dict[str, Any]:
    slices = {"": board.standings}
    for by, groups in row.answers.by.items():
        slices |= {one_line(f"{by}: {group}"): board.by[by][group] for group in groups}
    return {
        "label": one_line(row.label),
        "name": one_line(row.name),
        "track": row.track,
        "complete": row.complete,
        "baseline": row.is_baseline,
        "verdicts": {name: test.verdict for name, test in board.contrasts[row].items()},
        "slices": {name: _figures(board, row, part) for name, part in slices.items()},
        "spend": row.run
        and {
            "calls": row.usage.calls,
            "dollars": row.usage.cost_per_case,
            "tokens": row.usage.tokens_per_case,
            "seconds": row.usage.seconds_per_case,
        },
        "cells": row.run and _cells(board, row.answers),
    }


def _figures(board: Board, row: BoardRow, standings: Standings) -> dict[str, Any]:
    answers = standings.answers[row]
    figures: dict[str, Any] = {"tables": answers.tables}
    figures["extent"] = extent(answers.tables, len(set(answers.families)))
    for name, estimate in board.intervals(row, standings).items():
        # The text is made here as in the table: a script would round some halves the other way.
        figures[name] = estimate and {
            **{key: _short(getattr(estimate, key)) for key in ("value", "low", "high")},
            "text": [METRICS[name].format(estimate.value), interval(METRICS[name], estimate)],
        }
    return figures


def _cells(board: Board, answers: Answers) -> list[str]:
    """Return, for each case, the share of its repeats that are invalid and the mean of each metric.

    Each case's figures are one string, which takes a fraction of the memory of a list.
    """
    invalid = np.array([result.status == "failed" for result in answers.results], dtype=float)
    means = [board.grid.mean_by_case(answers, c) for c in (invalid, *answers.values.values())]
    form = " ".join([f"%.{_DIGITS}g"] * len(means))
    return [form % tuple(case) for case in np.transpose(means).tolist()]


def _short(value: float | None) -> float | None:
    return value and round(value, _DIGITS)


class _LineIndex:
    """Numbers each distinct line, since prompts are mostly the same lines in another order."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def of(self, text: str) -> list[int]:
        numbers = self.numbers
        return [numbers.setdefault(line, len(numbers)) for line in text.split("\n")]


def _packed(documents: Iterable[object]) -> str:
    """Return documents as gzipped JSON lines in base 64, for the page to unpack."""
    packed = io.BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=4, mtime=0) as file:
        file.writelines(f"{json.dumps(d, separators=(',', ':'))}\n".encode() for d in documents)
    return b64encode(packed.getvalue()).decode()


def _case_documents(board: Board) -> Iterator[object]:
    """Yield each row's conversations, then the oracles, and then the lines of all their text."""
    lines = _LineIndex()
    yield from (row.run and _attempts(row.run, board.cases, lines) for row in board.rows)
    yield [list(_oracle(case)) for case in board.cases]
    yield [printable(line.removesuffix("\r")) for line in lines.numbers]


def _oracle(case: CaseResult) -> Iterator[dict[str, Any]]:
    for name in case.oracle.ranking:
        score, is_close = (
            _short((case.oracle.scores or {}).get(name)),
            name in case.oracle.contenders,
        )
        yield {"name": one_line(name), "score": score, "contender": is_close}


def _attempts(run: Run, cases: Sequence[CaseResult], lines: _LineIndex) -> list[list[object]]:
    """Return, for each case, what happened in each of its repeats. Empty facts are left out."""
    calls, attempts = run.calls_by_slot(), defaultdict(list)
    for result in run.results:
        ranking = result.ranking if result.status == "ranked" else None
        # With one repeat, the case's cell has the metrics.
        metrics = result.metrics if run.header.repeats > 1 else None
        turns = conversation(calls[result.slot]) if calls else ()
        attempt = {
            "repeat": str(result.repeat),
            "status": result.status,
            "places": ranking and list(map(result.oracle.ranking.index, ranking)),
            "echo": result.ranking == result.shown,
            "readAs": result.read_as,
            "reason": result.reason and lines.of(result.reason),
            "error": result.error and lines.of(result.error),
            "metrics": metrics and [_short(value) for _, value in metrics],
            "turns": [[one_line(turn.role), turn.note, lines.of(turn.text)] for turn in turns],
        }
        attempts[result.case].append({key: value for key, value in attempt.items() if value})
    return [list(attempts[case.case]) for case in cases]
