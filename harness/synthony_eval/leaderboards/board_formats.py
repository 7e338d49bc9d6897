"""Writes boards as JSON, Markdown and CSV."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from synthony_eval.benchmark.metrics import HEADLINE, METRICS, pair_regret
from synthony_eval.leaderboards import wording
from synthony_eval.leaderboards.boards import BASELINE, Board, BoardRow, Contrast
from synthony_eval.leaderboards.run_metrics import By, MetricIntervals
from synthony_eval.reports.text import markdown_table, markdown_text, spreadsheet_text


def board_dict(board: Board) -> dict[str, Any]:
    """Return a board as `--json` prints it."""
    header = board.header
    return {
        "suite": header.oracle.suite.name,
        "split": header.split,
        "oracle": header.oracle.sha256,
        "intents": [intent.name for intent in header.intents],
        "tables": board.tables,
        "families": board.families,
        "cases": len(header.case_ids),
        "enough_tables": board.can_separate,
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
        **_provenance(row),
        "duplicates": list(map(str, row.duplicates)),
        **_figures(row),
        # As in `run --json`, this counts unfinished cases too.
        "cases": run["cases"],
        "swapped_pair_regret": row.swapped,
        "versus_best_fixed": {name: _contrast(test) for name, test in row.contrasts.items()},
        "versus": {label: _contrast(test) for label, test in row.versus.items()},
        "usage": asdict(row.usage),
    }


def _provenance(row: BoardRow) -> dict[str, Any]:
    assert row.run
    return {
        **row.run.header.model_dump(include={"created", "tag", "note", "outside"}),
        "published": row.run.published,
        "tuned_on_these_tables": row.tuned_on_these_tables,
    }


def _contrast(contrast: Contrast) -> dict[str, Any]:
    return {key: getattr(contrast, key) for key in ("difference", "adjusted_p_value", "verdict")}


def _figures(row: BoardRow) -> dict[str, Any]:
    parts = {
        f"by_{by}": {group: _figures_dict(part) for group, part in groups.items()}
        for by, groups in row.by.items()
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
    if apart := wording.apart(board):
        yield markdown_text(apart)
    yield f"**{markdown_text(wording.answer(board))}**"
    if leaders := wording.leaders(board):
        yield _bullets([f"{track}: {sentence}" for track, sentence in leaders.items()])
    yield markdown_text(wording.title(board))
    yield _table([_markdown_row(board, row) for row in board.rows])
    if by and (parts := [(row, *part) for row in board.rows for part in row.by[by].items()]):
        yield _table(
            [
                {"Agent": wording.name(row), by.title(): group, "Tables": str(part.tables)}
                | _cells(part)
                for row, group, part in parts
            ]
        )
    if used := wording.model_usage(board):
        yield _table([{"Agent": label, **facts} for label, facts in used.items()])
    notes = [
        wording.legend(board),
        "Lower regret is better. Top-3~ and Top-1~ accept any pick within seed noise of the best.",
        wording.closed_gap_caution(board),
        *(f"{row.label}: {wording.REFERENCES[row.label]}." for row in board.rows if not row.run),
        *wording.cautions(board),
    ]
    yield _bullets([note for note in notes if note])


def _markdown_row(board: Board, row: BoardRow) -> dict[str, str]:
    cells = {"Track": row.track, "Rank": str(row.rank or ""), "Agent": wording.name(row)}
    cells |= _cells(row.figures)
    if wording.shows_letters(board):
        cells[pair_regret.title] += f" {row.letters}".rstrip()
    if wording.shows_swapped(board):
        cells["Swapped"] = pair_regret.format(row.swapped) if row.run else ""
    if board.can_separate:
        contrast = row.contrasts.get(pair_regret.name)
        cells[f"vs {BASELINE}"] = contrast.verdict if contrast else ""
    return cells | {"Date": wording.date(row)} | wording.provenance(row)


def _cells(figures: MetricIntervals) -> dict[str, str]:
    """Return each metric's value by its title, with an interval if it is a headline metric."""
    cells = {}
    for name, estimate in figures.metrics.items():
        interval = wording.interval(name, estimate) if name in HEADLINE else ""
        cells[METRICS[name].title] = f"{wording.point(name, estimate)} {interval}".strip()
    return cells


def _table(rows: Sequence[dict[str, str]]) -> str:
    """Return a Markdown table with every column that any row has."""
    heads = list(dict.fromkeys(head for row in rows for head in row))
    figures = {metric.title for metric in METRICS.values()}

    def cell(row: dict[str, str], head: str) -> str:
        return row[head] if head in figures else markdown_text(row.get(head, ""))

    body = ([cell(row, head) for head in heads] for row in rows)
    return markdown_table([markdown_text(head) for head in heads], body)


def _bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {markdown_text(line)}" for line in lines)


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
            yield from ({**about, by: name, **_columns(part)} for name, part in row.by[by].items())
        else:
            yield {**about, "rank": row.rank, **_columns(row.figures), **_run_columns(row)}


def _columns(figures: MetricIntervals) -> dict[str, object]:
    record: dict[str, object] = {"tables": figures.tables, "cases": figures.cases}
    for name, figure in figures.metrics.items():
        record[name] = figure and figure.value
        record |= {f"{name}_low": figure and figure.low, f"{name}_high": figure and figure.high}
    return record


def _run_columns(row: BoardRow) -> dict[str, object]:
    """Return the columns that describe a whole run: its verdicts, provenance and usage."""
    record: dict[str, object] = {"swapped_pair_regret": row.swapped, "letters": row.letters}
    for name in HEADLINE:
        contrast = row.contrasts.get(name)
        record[f"{name}_versus_best_fixed"] = contrast and contrast.verdict
        record[f"{name}_adjusted_p_value"] = contrast and contrast.adjusted_p_value
    if row.run and row.usage:
        usage = asdict(row.usage)
        record |= _provenance(row)
        record |= usage.pop("read_as") | usage
    return record
