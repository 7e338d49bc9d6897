"""Writes boards as JSON, Markdown and CSV."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, get_args

from synthony_eval.benchmark.metrics import HEADLINE, METRICS
from synthony_eval.benchmark.statistics import FEWEST_TABLES, Interval
from synthony_eval.leaderboards import wording
from synthony_eval.leaderboards.boards import BASELINE, Board, BoardRow
from synthony_eval.leaderboards.metric_intervals import By, MetricIntervals
from synthony_eval.render.text import markdown_table, markdown_text, spreadsheet_text


def board_dict(board: Board) -> dict[str, Any]:
    """Return a board as `--json` prints it."""
    header = board.header
    return {
        "suite": header.oracle.suite.name,
        "split": header.split,
        "oracle": header.oracle.sha256,
        "intents": [intent.name for intent in header.intents],
        "tables": board.tables,
        "cases": len(header.case_ids),
        "enough_tables": board.tables >= FEWEST_TABLES,
        "apart_because": list(board.apart_because),
        "runs": [_run_dict(row) for row in board.rows if row.run],
        "references": [{"label": row.label, **_figures(row)} for row in board.rows if not row.run],
    }


def _run_dict(row: BoardRow) -> dict[str, Any]:
    assert row.run
    assert row.usage
    run = row.run.as_dict()
    kept = ("id", "path", "agent", "model", "prompt", "track", "complete", "finished", "failed")
    return {
        "label": row.label,
        "rank": row.rank,
        **{key: run[key] for key in kept},
        **_figures(row),
        # As in `run --json`, this counts unfinished cases too.
        "cases": run["cases"],
        "versus_best_fixed": {
            name: {**asdict(test), "verdict": test.verdict} for name, test in row.contrasts.items()
        },
        "usage": asdict(row.usage),
    }


def _figures(row: BoardRow) -> dict[str, Any]:
    parts = {
        f"by_{by}": {group: _figures_dict(part) for group, part in row.by(by).items()}
        for by in get_args(By)
    }
    return {**_figures_dict(row.figures), **parts}


def _figures_dict(figures: MetricIntervals) -> dict[str, Any]:
    estimates = figures.metrics.items()
    return {
        "tables": figures.tables,
        "cases": figures.cases,
        "metrics": {name: figure and figure.value for name, figure in estimates},
        "intervals": {name: figure and [figure.low, figure.high] for name, figure in estimates},
    }


def board_markdown(board: Board, by: By | None) -> str:
    """Return a board as Markdown, with its breakdown if `by` asks for one."""
    return "\n\n".join(_markdown_blocks(board, by)) + "\n"


def _markdown_blocks(board: Board, by: By | None) -> Iterator[str]:
    yield f"**{markdown_text(wording.title(board))}**"
    if apart := wording.apart(board):
        yield markdown_text(apart)
    titles = [markdown_text(metric.title) for metric in METRICS.values()]
    rows = [
        [row.track, str(row.rank or ""), markdown_text(wording.name(row)), *_cells(row.figures)]
        for row in board.rows
    ]
    heads = ["Track", "Rank", "Agent", *titles]
    if not wording.too_few(board.tables):
        heads.append(f"vs {BASELINE}")
        rows = [[*a, wording.verdict(b.contrasts)] for a, b in zip(rows, board.rows, strict=True)]
    yield markdown_table(heads, rows)
    yield wording.finding(board)
    if by:
        parts = [
            [
                markdown_text(wording.name(row)),
                markdown_text(group),
                str(part.tables),
                *_cells(part),
            ]
            for row in board.rows
            for group, part in row.by(by).items()
        ]
        yield markdown_table(["Agent", by.title(), "Tables", *titles], parts)
    if used := wording.model_usage(board):
        lines = ([*map(markdown_text, (label, *facts.values()))] for label, facts in used.items())
        yield markdown_table(["Agent", *next(iter(used.values()))], lines)
    yield "\n".join(f"- {note}".replace("~", r"\~") for note in wording.footnotes(board))


def _cells(figures: MetricIntervals) -> list[str]:
    def cell(name: str, estimate: Interval | None) -> str:
        interval = wording.interval(name, estimate) if name in HEADLINE else ""
        return f"{wording.point(name, estimate)} {interval}".strip()

    return [cell(name, estimate) for name, estimate in figures.metrics.items()]


def boards_csv(boards: Sequence[Board], by: By | None) -> str:
    """Return the boards as CSV, at full precision. An empty cell is unknown or undefined."""
    numbered = enumerate(boards, start=1)
    records = [record for number, board in numbered for record in _records(board, number, by)]
    file = io.StringIO()
    writer = csv.DictWriter(file, list(dict.fromkeys(key for record in records for key in record)))
    writer.writeheader()
    for record in records:
        writer.writerow(
            {key: spreadsheet_text(v) if isinstance(v, str) else v for key, v in record.items()}
        )
    return file.getvalue()


def _records(board: Board, number: int, by: By | None) -> Iterator[dict[str, object]]:
    """Yield a record for each row, or with `by` for each row and group."""
    header = board.header
    for row in board.rows:
        about: dict[str, object] = {
            "board": number,
            "suite": header.oracle.suite.name,
            "split": header.split,
            "oracle": header.oracle.sha256,
            "track": row.track,
            "label": row.label,
            "id": row.run and row.run.header.id,
            "complete": row.complete,
        }
        if by:
            yield from ({**about, by: name, **_columns(part)} for name, part in row.by(by).items())
        else:
            yield {
                **about,
                "rank": row.rank,
                **_columns(row.figures),
                **_verdicts_and_usage(row),
            }


def _columns(figures: MetricIntervals) -> dict[str, object]:
    record: dict[str, object] = {"tables": figures.tables, "cases": figures.cases}
    for name, figure in figures.metrics.items():
        record[name] = figure and figure.value
        record |= {f"{name}_low": figure and figure.low, f"{name}_high": figure and figure.high}
    return record


def _verdicts_and_usage(row: BoardRow) -> dict[str, object]:
    record: dict[str, object] = {}
    for name in HEADLINE:
        contrast = row.contrasts.get(name)
        record[f"{name}_versus_best_fixed"] = contrast and contrast.verdict
        record[f"{name}_adjusted_p_value"] = contrast and contrast.adjusted_p_value
    if row.usage:
        usage = asdict(row.usage)
        record |= usage.pop("read_as") | usage
    return record
