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
from typing import Any

import numpy as np

from synthony_eval.benchmark.metrics import CASE_METRICS, METRICS, RelativeMetric
from synthony_eval.leaderboards import glossary
from synthony_eval.leaderboards.board_report import BoardReport, model_calls
from synthony_eval.leaderboards.boards import Board, BoardRow
from synthony_eval.leaderboards.columns import COLUMNS
from synthony_eval.leaderboards.figures import interval
from synthony_eval.leaderboards.history import History
from synthony_eval.leaderboards.replay import conversation
from synthony_eval.reports.charts import macro_chart
from synthony_eval.reports.console import printable
from synthony_eval.reports.html import render_page, render_parts
from synthony_eval.reports.parts import Chart, Part, Report, Section
from synthony_eval.reports.text import one_line
from synthony_eval.runs.records import CaseResult
from synthony_eval.runs.run_file import Run

_DIGITS = 5
_FOLDER = "leaderboards/page"
_SCRIPTS = (
    *("elements", "address", "sorting", "intervals"),
    *("costs", "heatmap", "worst", "cases", "main"),
)


def board_page(boards: Sequence[BoardReport], history: bool, above: Sequence[Part]) -> str:
    """Return the page, with each model's history if that is asked for. `above` comes first."""
    titles = [shown.title for shown in boards]
    articles = (_article(number, shown, history) for number, shown in enumerate(boards, start=1))
    suite = f": {boards[0].board.header.oracle.suite.name}" if boards else ""
    template = f"{_FOLDER}/page.html.j2"
    report = Report(
        [*above, macro_chart(template, "start", titles, _json(_shared_data())), *articles],
        title="Which agent picks the right synthesizer?",
        lede="Each agent ranks data synthesizers for a table and an intent, and is scored against "
        "an oracle: the order found by running them all.",
        name=f"leaderboard{suite}",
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


def _article(number: int, shown: BoardReport, history: bool) -> Chart:
    def cards(board: Board, ranking: Section) -> str:
        trend = History(board).section() if history else None
        return render_parts([ranking, trend, model_calls(board)])

    parts = shown.board.parts.items()
    markup = {
        "standings": cards(shown.board, Section("", list(shown.overall()))),
        "slices": _packed([{_slice(of): cards(of, shown.part(group)) for group, of in parts}]),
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


def _slice(board: Board) -> str:
    """Return the name of a part in the page's switch and address. The whole board has none."""
    return one_line(": ".join(board.group or ()))


def _row(board: Board, row: BoardRow) -> dict[str, Any]:
    parts = [(board, row), *((board.parts[group], part) for group, part in row.parts.items())]
    return {
        "label": one_line(row.label),
        "name": one_line(row.name),
        "track": row.track,
        "complete": row.complete,
        "baseline": row.is_baseline,
        "verdicts": {name: test.verdict for name, test in board.contrasts[row].items()},
        "slices": {_slice(of): _figures(of, part) for of, part in parts},
        "calls": row.run and row.usage.calls,
        "cells": row.run and _cells(board, row),
    }


def _figures(board: Board, row: BoardRow) -> dict[str, Any]:
    figures: dict[str, Any] = {"tables": row.answers.tables, "extent": row.answers.extent}
    if used := row.run and row.usage:
        spent = used.cost_per_case, used.tokens_per_case, used.seconds_per_case
        figures["spend"] = dict(zip(("dollars", "tokens", "seconds"), spent, strict=True))
    for name, estimate in board.intervals[row].items():
        # The text is made here as in the table: a script would round some halves the other way.
        figures[name] = estimate and {
            **{key: _short(getattr(estimate, key)) for key in ("value", "low", "high")},
            "text": [METRICS[name].format(estimate.value), interval(METRICS[name], estimate)],
        }
    return figures


def _cells(board: Board, row: BoardRow) -> list[str]:
    """Return, for each case, the share of its repeats that are invalid and the mean of each metric.

    Each case's figures are one string, which takes a fraction of the memory of a list.
    """
    answers = row.answers
    invalid = np.array([result.status == "failed" for result in answers.results], dtype=float)
    means = [board.grid.mean_by_case(answers, c) for c in (invalid, *answers.values.values())]
    form = " ".join([f"%.{_DIGITS}g"] * len(means))
    return [form % tuple(case) for case in np.transpose(means).tolist()]


def _short(value: float | None) -> float | None:
    return value and round(value, _DIGITS)


def _numbered(text: str, lines: dict[str, int]) -> list[int]:
    """Return a number for each line, since prompts are mostly the same lines in another order."""
    return [lines.setdefault(line, len(lines)) for line in text.split("\n")]


def _packed(documents: Iterable[object]) -> str:
    """Return documents as gzipped JSON lines in base 64, for the page to unpack."""
    packed = io.BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=4, mtime=0) as file:
        file.writelines(f"{json.dumps(d, separators=(',', ':'))}\n".encode() for d in documents)
    return b64encode(packed.getvalue()).decode()


def _case_documents(board: Board) -> Iterator[object]:
    """Yield each row's conversations, then the oracles, and then the lines of all their text."""
    lines: dict[str, int] = {}
    yield from (row.run and _attempts(row.run, board.cases, lines) for row in board.rows)
    yield [list(_oracle(case)) for case in board.cases]
    yield [printable(line.removesuffix("\r")) for line in lines]


def _oracle(case: CaseResult) -> Iterator[dict[str, Any]]:
    for name in case.oracle.ranking:
        score, is_close = (case.oracle.scores or {}).get(name), name in case.oracle.contenders
        yield {"name": one_line(name), "score": _short(score), "contender": is_close}


def _attempts(run: Run, cases: Sequence[CaseResult], lines: dict[str, int]) -> list[list[object]]:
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
            "reason": result.reason and _numbered(result.reason, lines),
            "error": result.error and _numbered(result.error, lines),
            "metrics": metrics and [_short(value) for _, value in metrics],
            "turns": [[one_line(t.role), t.note, _numbered(t.text, lines)] for t in turns],
        }
        attempts[result.case].append({key: value for key, value in attempt.items() if value})
    return [list(attempts[case.case]) for case in cases]
