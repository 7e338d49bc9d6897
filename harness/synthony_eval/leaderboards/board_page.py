"""Renders boards as one HTML page, from the template and scripts in `page/`.

The tables are plain HTML. The scripts add sorting, charts and cases, from the data built here.
"""

import gzip
import json
from base64 import b64encode
from collections import defaultdict
from collections.abc import Mapping, Sequence
from hashlib import sha256
from itertools import groupby
from statistics import fmean
from typing import Any

from synthony_eval.benchmark.metrics import (
    CASE_METRICS,
    HEADLINE,
    METRICS,
    RelativeMetric,
    pair_regret,
)
from synthony_eval.leaderboards import wording
from synthony_eval.leaderboards.boards import Board, BoardRow
from synthony_eval.leaderboards.replay import calls_by_slot, conversation
from synthony_eval.leaderboards.run_metrics import MetricIntervals, ScoredCase
from synthony_eval.reports.console import printable
from synthony_eval.reports.html import asset, page_environment, style
from synthony_eval.reports.text import count, one_line, p_value
from synthony_eval.runs.records import CaseResult
from synthony_eval.runs.run_file import Run

_DIGITS = 5
_SCRIPTS = ("elements", "address", "sorting", "intervals", "costs", "heatmap", "cases", "main")


def render_page(boards: Sequence[Board], left_out: Sequence[str]) -> str:
    """Return the page, which needs no other file. `left_out` says which files are not on it."""
    environment = page_environment()
    environment.filters["tracks"] = lambda rows: groupby(rows, key=lambda row: row.track)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script = "\n".join(asset(f"leaderboards/page/{name}.js") for name in _SCRIPTS)
    return environment.get_template("leaderboards/page/page.html.j2").render(
        boards=boards,
        left_out=left_out,
        metrics=METRICS.values(),
        metric_meanings=[(metric.title, metric.meaning) for metric in METRICS.values()],
        headline=HEADLINE,
        pair_regret=pair_regret,
        wording=wording,
        count=count,
        p_value=p_value,
        chart_data=_chart_data(boards),
        packed_cases=_packed_cases,
        style=style(),
        script=script,
        # The page's policy lets this one script run, and nothing be fetched.
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _chart_data(boards: Sequence[Board]) -> dict[str, Any]:
    """Return the figures that the scripts draw."""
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
    return {"metrics": metrics, "ofCase": [*CASE_METRICS], "boards": [_board(b) for b in boards]}


def _board(board: Board) -> dict[str, Any]:
    return {
        "cases": [
            {
                "id": one_line(case.case),
                "table": one_line(case.table),
                "intent": one_line(case.intent),
                "stresses": case.stresses,
            }
            for case in board.cases
        ],
        "rows": [_row(row, board.cases) for row in board.rows],
    }


def _row(row: BoardRow, cases: Sequence[CaseResult]) -> dict[str, Any]:
    slices = {"": row.figures}
    for by, groups in row.by.items():
        slices |= {f"{by}: {one_line(group)}": part for group, part in groups.items()}
    repeats = defaultdict(list)
    for scored in row.scored:
        repeats[scored.result.case].append(scored)
    used = row.usage
    return {
        "label": one_line(row.label),
        "track": row.track,
        "marks": wording.marks(row),
        "complete": row.complete,
        "baseline": row.is_baseline,
        "verdicts": {name: contrast.verdict for name, contrast in row.contrasts.items()},
        "slices": {name: _figures(part) for name, part in slices.items()},
        "spend": used
        and {
            "calls": used.calls,
            "dollars": used.cost_per_case,
            "tokens": used.tokens_per_case,
            "seconds": used.seconds_per_case,
        },
        "cells": row.run and [_cell(repeats[case.case]) for case in cases],
    }


def _figures(figures: MetricIntervals) -> dict[str, Any]:
    # Rounded here as in the table: a script would round some halves the other way.
    return {
        "tables": figures.tables,
        "extent": wording.extent(figures.tables, figures.families),
        **{
            name: estimate
            and {
                "value": _short(estimate.value),
                "low": _short(estimate.low),
                "high": _short(estimate.high),
                "text": [wording.point(name, estimate), wording.interval(name, estimate)],
            }
            for name, estimate in figures.metrics.items()
        },
    }


def _cell(repeats: Sequence[ScoredCase]) -> list[float | None] | None:
    """Return the share of repeats that are invalid, then the mean of each metric."""
    if not repeats:
        return None
    columns = [[case.result.status == "failed" for case in repeats]]
    columns += [[getattr(case.metrics, name) for case in repeats] for name in CASE_METRICS]
    return [None if None in column else _short(fmean(column)) for column in columns]


def _short(value: float | None) -> float | None:
    if value is None:
        return None
    return int(value) if value == int(value) else round(value, _DIGITS)


class _LineIndex:
    """Numbers each distinct line, since prompts are mostly the same lines in another order."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def of(self, text: str) -> list[int]:
        numbers = self.numbers
        return [numbers.setdefault(line, len(numbers)) for line in printable(text).split("\n")]


def _packed_cases(board: Board) -> str:
    """Return every conversation as gzipped JSON in base 64, for the page to unpack on demand."""
    cases, lines = board.cases, _LineIndex()
    content = {
        "oracles": [
            [
                {
                    "name": one_line(name),
                    "score": _short(case.oracle.scores[name]) if case.oracle.scores else None,
                    "contender": name in case.oracle.contenders,
                }
                for name in case.oracle.ranking
            ]
            for case in cases
        ],
        "attempts": [row.run and _attempts(row.run, cases, lines) for row in board.rows],
        "lines": list(lines.numbers),
    }
    text = json.dumps(content, separators=(",", ":"))
    return b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def _attempts(
    run: Run, cases: Sequence[CaseResult], lines: _LineIndex
) -> list[list[Mapping[str, Any]]]:
    """Return, for each case, what happened in each of its repeats."""
    calls = calls_by_slot(run)
    attempts: dict[str, list[Mapping[str, Any]]] = defaultdict(list)
    for result in run.results:
        ranking = result.ranking if result.status == "ranked" else None
        attempt = {
            "repeat": result.repeat,
            "status": result.status,
            "places": ranking and [result.oracle.ranking.index(name) for name in ranking],
            "echo": result.ranking == result.shown,
            "readAs": result.read_as,
            "reason": result.reason and lines.of(result.reason),
            "error": result.error and lines.of(result.error),
            "metrics": result.metrics and [_short(value) for _, value in result.metrics],
            "turns": [
                [one_line(turn.role), turn.note, lines.of(turn.text)]
                for turn in conversation(calls[result.slot])
            ],
        }
        attempts[result.case].append(attempt)
    return [attempts[case.case] for case in cases]
