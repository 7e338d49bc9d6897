"""A board for programs: its JSON document, and its CSV records at full precision."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, get_args

from synthony_eval.benchmark.metrics import HEADLINE
from synthony_eval.leaderboards.answers import By, only
from synthony_eval.leaderboards.boards import Board, BoardRow
from synthony_eval.leaderboards.caveats import is_tuned_on_its_tables
from synthony_eval.leaderboards.choice import Choice
from synthony_eval.leaderboards.columns import COLUMNS
from synthony_eval.leaderboards.usage import served_models

_RUN_KEYS = ("id", "path", "agent", "model", "prompt", "track", "complete", "finished", "failed")


def board_dict(board: Board, choice: Choice | None) -> dict[str, Any]:
    """Return a board as `--json` prints it."""
    rows = board.rows
    return {
        **_conditions(board),
        "intents": [intent.name for intent in board.header.intents],
        "tables": board.tables,
        "families": board.families,
        "cases": len(board.header.case_ids),
        "enough_tables": board.can_separate,
        "apart_because": board.apart_because,
        "choice": choice and choice.as_dict(),
        "runs": [_run_dict(board, row) for row in rows if row.run],
        "references": [{"label": r.label, **_figures(board, r)} for r in rows if not r.run],
    }


def _conditions(board: Board) -> dict[str, Any]:
    oracle = board.header.oracle
    return {"suite": oracle.suite.name, "split": board.header.split, "oracle": oracle.sha256}


def _run_dict(board: Board, row: BoardRow) -> dict[str, Any]:
    assert row.run
    run = row.run.as_dict()
    return {
        "label": row.label,
        "rank": board.ranks.get(row),
        **{key: run[key] for key in _RUN_KEYS},
        **_provenance(board, row),
        "served_models": served_models(row.run),
        "duplicates": [str(duplicate.path) for duplicate in row.duplicates],
        **_figures(board, row),
        # As in `run --json`, this counts unfinished cases too.
        "cases": run["cases"],
        **{column.key: column.value(row) for column in COLUMNS},
        "versus_best_fixed": {name: test.as_dict() for name, test in board.contrasts[row].items()},
        "versus": {r.label: test.as_dict() for r, test in board.versus.get(row, {}).items()},
        "usage": asdict(row.usage),
    }


def _provenance(board: Board, row: BoardRow) -> dict[str, Any]:
    assert row.run
    best, worst = board.rank_ranges.get(row, (None, None))
    return {
        **row.run.header.model_dump(include={"created", "tag", "note", "outside"}),
        "published": row.run.published,
        "tuned_on_these_tables": is_tuned_on_its_tables(row.run),
        "date": row.run.date,
        "dropped": row.run.summary.dropped,
        "best_rank": best,
        "worst_rank": worst,
    }


def _figures(board: Board, row: BoardRow) -> dict[str, Any]:
    intervals = board.intervals[row].items()
    figures: dict[str, Any] = {
        "tables": row.answers.tables,
        "cases": len(row.answers),
        "metrics": dict(row.answers.means),
        "intervals": {name: ends and [ends.low, ends.high] for name, ends in intervals},
    }
    for by in () if board.group else get_args(By):
        parts = only(row.parts, by).items()
        figures[f"by_{by}"] = {name: _figures(board.parts[by, name], p) for name, p in parts}
    return figures


def board_records(board: Board, choice: Choice | None, by: By | None) -> Iterator[dict[str, Any]]:
    """Yield a CSV record for each row, or with `by` for each row and group."""
    for row in board.rows:
        about = _conditions(board) | {"track": row.track, "label": row.label}
        about |= {"id": row.run and row.run.header.id, "complete": row.complete}
        if by:
            for name, part in only(row.parts, by).items():
                yield about | {by: name} | _flat_figures(board.parts[by, name], part)
            continue
        about |= {"rank": board.ranks.get(row)} | _flat_figures(board, row)
        about["letters"] = board.letters.get(row)
        for name in HEADLINE:
            test = board.contrasts[row].get(name)
            about[f"{name}_versus_best_fixed"] = test and test.verdict
            about[f"{name}_adjusted_p_value"] = test and test.adjusted_p_value
        if row.run:
            usage = asdict(row.usage)
            about |= _provenance(board, row) | usage.pop("read_as") | usage
            about["choice"] = bool(choice and row is choice.row)
            about["frontier"] = bool(choice and row in choice.frontier)
        yield about


def _flat_figures(board: Board, row: BoardRow) -> dict[str, Any]:
    record: dict[str, Any] = {"tables": row.answers.tables, "cases": len(row.answers)}
    for name, figure in board.intervals[row].items():
        record[name] = figure and figure.value
        record |= {f"{name}_low": figure and figure.low, f"{name}_high": figure and figure.high}
    return record | {column.key: row.run and column.value(row) for column in COLUMNS}
