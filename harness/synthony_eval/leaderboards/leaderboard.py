"""The public `leaderboard` function, and its result as a report, as JSON and as CSV."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from synthony_eval.benchmark.metrics import HEADLINE
from synthony_eval.benchmark.scorer import MetricThreshold
from synthony_eval.errors import InputError
from synthony_eval.leaderboards.answers import By, check_breakdown
from synthony_eval.leaderboards.audit import edited_runs
from synthony_eval.leaderboards.board_report import BoardReport, model_calls
from synthony_eval.leaderboards.boards import Board, BoardRow, build_boards
from synthony_eval.leaderboards.caveats import is_tuned_on_its_tables
from synthony_eval.leaderboards.columns import COLUMNS
from synthony_eval.leaderboards.history import History
from synthony_eval.leaderboards.usage import served_models
from synthony_eval.reports.parts import Part, Report, Section, Sentence
from synthony_eval.reports.reportable import Reportable
from synthony_eval.reports.spreadsheet import render_csv
from synthony_eval.runs.experiment import as_list
from synthony_eval.runs.run_file import Run
from synthony_eval.runs.run_search import RunSource, find_runs

_RUN_KEYS = ("id", "path", "agent", "model", "prompt", "track", "complete", "finished", "failed")


class Leaderboard(Reportable):
    """Ranked runs, to print or to export. Runs under other conditions are on other boards.

    `left_out` says why each file that is not ranked cannot be trusted.
    """

    def __init__(
        self, runs: Iterable[Run], left_out: Mapping[Path, str], by: By | None, history: bool
    ) -> None:
        self._boards = [BoardReport(board) for board in build_boards(runs)]
        self._left_out, self._by, self._shows_history = left_out, by, history
        self._faults = [f"{path} is left out. {why.rstrip('.')}" for path, why in left_out.items()]
        empty = [] if self._boards else ["No run could be ranked: every file was left out"]
        self._cautions = [Sentence(f"{fault}.", "caution") for fault in self._faults + empty]

    def as_dict(self) -> dict[str, Any]:
        """Return the boards as `--json` prints them, with both breakdowns."""
        left_out = [{"path": str(path), "reason": why} for path, why in self._left_out.items()]
        return {"boards": [*map(self._board_dict, self._boards)], "left_out": left_out}

    def report(self) -> Report:
        boards = (
            Section(f"Board {number}" if number > 1 else "", list(self._parts(shown)))
            for number, shown in enumerate(self._boards, start=1)
        )
        return Report([*self._later_answer(), *boards, *self._cautions])

    def to_csv(self) -> str:
        """Return a CSV line for each row, or with a breakdown for each row and group."""
        records = [
            {"board": number, **record}
            for number, shown in enumerate(self._boards, start=1)
            for record in self._records(shown)
        ]
        return render_csv(records)

    def to_html(self) -> str:
        """Return one interactive page that needs no other file and no network."""
        from synthony_eval.leaderboards.board_page import board_page

        above = [*self._later_answer(), *self._cautions]
        return board_page(self._boards, self._shows_history, above)

    def failures(self, *fail_under: str, if_worse: bool = False) -> list[str]:
        """Return which files were left out, and why runs miss gates such as `skill=0.2`.

        An incomplete run passes no gate. Published runs beside the user's own are not gated.

        Args:
            fail_under: The gates.
            if_worse: Also name each model whose latest run is incomplete, or is worse beyond noise
                than its previous run or its first.

        Raises:
            InputError: A gate is not `METRIC=VALUE`, for a metric that is better when higher.
        """
        gates = [MetricThreshold.parse(text) for text in fail_under]
        failures = list(self._faults)
        rows = [row for shown in self._boards for row in shown.board.rows if row.run]
        for row in ([row for row in rows if not row.is_published] or rows) if gates else ():
            assert row.run
            summary = row.run.summary
            causes = [gate.failure(summary.metrics) for gate in gates]
            if not summary.complete:
                causes = [f"only {summary.finished} of its {summary.cases} cases are finished"]
            failures += [f"{row.label}: {cause}" for cause in causes if cause]
        for shown in self._boards if if_worse else ():
            failures += History(shown.board).failures()
        return failures

    def _board_dict(self, shown: BoardReport) -> dict[str, Any]:
        board, rows = shown.board, shown.board.rows
        history = {"history": [e.as_dict() for e in History(board)]} if self._shows_history else {}
        return {
            **_conditions(board),
            "intents": [intent.name for intent in board.header.intents],
            "tables": board.tables,
            "families": board.families,
            "cases": len(board.header.case_ids),
            "enough_tables": board.can_separate,
            "apart_because": board.apart_because,
            "choice": shown.choice and shown.choice.as_dict(),
            "runs": [_run_dict(board, row, row.run) for row in rows if row.run],
            "references": [{"label": r.label, **_figures(board, r)} for r in rows if not r.run],
            **history,
        }

    def _records(self, shown: BoardReport) -> Iterator[dict[str, Any]]:
        board, choice = shown.board, shown.choice
        for row in board.rows:
            about = _conditions(board) | {"track": row.track, "label": row.label}
            about |= {"id": row.run and row.run.header.id, "complete": row.complete}
            if self._by:
                for (by, name), part in row.parts.items():
                    if by == self._by:
                        yield about | {by: name} | _flat_figures(board.parts[by, name], part)
                continue
            about |= {"rank": board.ranks.get(row)} | _flat_figures(board, row)
            about["letters"] = board.letters.get(row)
            for name in HEADLINE:
                test = board.contrasts[row].get(name)
                about[f"{name}_versus_best_fixed"] = test and test.verdict
                about[f"{name}_adjusted_p_value"] = test and test.adjusted_p_value
            if row.run:
                usage = row.usage.as_dict()
                about |= _provenance(board, row, row.run) | usage.pop("read_as") | usage
                about["choice"] = bool(choice and row is choice.row)
                about["frontier"] = bool(choice and row in choice.frontier)
            yield about

    def _parts(self, shown: BoardReport) -> Iterator[Part]:
        if self._shows_history:
            yield from (*shown.opening(), shown.heading, History(shown.board).section())
            return
        yield from (*shown.overall(), model_calls(shown.board))
        yield from (shown.part(group) for group in shown.board.parts if group[0] == self._by)

    def _later_answer(self) -> list[Part]:
        """Return how the language models did, if the first board has none and a later one does."""
        for number, shown in enumerate(self._boards, start=1):
            if shown.model_choice:
                choice, result, *_ = shown.answer
                where = f"The language models are on board {number} ({shown.title})."
                sentences = [Sentence(choice, "strong"), Sentence(f"{result} {where}")]
                return [Section("", sentences)] if number > 1 else []
        return []


def leaderboard(
    runs: RunSource | Iterable[RunSource] = "runs",
    *,
    by: By | None = None,
    tag: str | Iterable[str] | None = None,
    published: bool = False,
    history: bool = False,
) -> Leaderboard:
    """Rank runs by pair regret within their tracks, test which of them differ, and choose a model.

    Duplicates are one row. A file that is damaged or shows signs of editing is left out, and is
    named by the result's `failures()`.

    Args:
        runs: Run files, folders of them, names of runs in `runs/`, or `Run`s.
        by: Adds a breakdown by `"intent"` or `"stress"` to the terminal, Markdown and CSV.
        tag: Keeps only the runs with this tag, or with one of these.
        published: Adds the project's published runs on the same cases.
        history: Shows each model by date, and whether it moved beyond noise. That takes the place
            of the ranking in the terminal and Markdown, and is added to JSON and the page.

    Raises:
        InputError: There is no run to rank, or no run has a given tag.
    """
    check_breakdown(by)
    opened, left_out = find_runs(runs, as_list(tag), published=published)
    if not opened:
        raise InputError("A leaderboard needs at least one run. `synthony-eval run` makes one.")
    for path, sign in edited_runs(opened).items():
        left_out[path] = f"It seems to have been edited. {sign}"
    return Leaderboard([run for run in opened if run.path not in left_out], left_out, by, history)


def _conditions(board: Board) -> dict[str, Any]:
    oracle = board.header.oracle
    return {"suite": oracle.suite.name, "split": board.header.split, "oracle": oracle.sha256}


def _run_dict(board: Board, row: BoardRow, run: Run) -> dict[str, Any]:
    listed = run.as_dict()
    return {
        "label": row.label,
        "rank": board.ranks.get(row),
        **{key: listed[key] for key in _RUN_KEYS},
        **_provenance(board, row, run),
        "served_models": served_models(run),
        "duplicates": [str(duplicate.path) for duplicate in row.duplicates],
        **_figures(board, row),
        # As in `run --json`, this counts unfinished cases too.
        "cases": listed["cases"],
        **{column.key: column.value(row) for column in COLUMNS},
        "versus_best_fixed": {name: test.as_dict() for name, test in board.contrasts[row].items()},
        "versus": {r.label: test.as_dict() for r, test in board.versus.get(row, {}).items()},
        "usage": row.usage.as_dict(),
    }


def _provenance(board: Board, row: BoardRow, run: Run) -> dict[str, Any]:
    best, worst = board.rank_ranges.get(row, (None, None))
    return {
        **run.header.model_dump(include={"created", "tag", "note", "outside"}),
        "published": run.published,
        "tuned_on_these_tables": is_tuned_on_its_tables(run),
        "date": run.date,
        "dropped": run.summary.dropped,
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
        parts = ((name, part) for (kind, name), part in row.parts.items() if kind == by)
        figures[f"by_{by}"] = {name: _figures(board.parts[by, name], p) for name, p in parts}
    return figures


def _flat_figures(board: Board, row: BoardRow) -> dict[str, Any]:
    record: dict[str, Any] = {"tables": row.answers.tables, "cases": len(row.answers)}
    for name, figure in board.intervals[row].items():
        record[name] = figure and figure.value
        record |= {f"{name}_low": figure and figure.low, f"{name}_high": figure and figure.high}
    return record | {column.key: row.run and column.value(row) for column in COLUMNS}
