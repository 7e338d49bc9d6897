"""The public `leaderboard` function, and its result."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from synthony_eval.benchmark.scorer import MetricThreshold
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.leaderboards import headline
from synthony_eval.leaderboards.answers import By, check_breakdown
from synthony_eval.leaderboards.audit import edited_runs
from synthony_eval.leaderboards.board_records import board_dict, board_records
from synthony_eval.leaderboards.board_report import BoardReport, model_calls
from synthony_eval.leaderboards.boards import RunConditions, build_boards
from synthony_eval.leaderboards.history import History
from synthony_eval.reports.parts import Part, Report, Section, Sentence
from synthony_eval.reports.reportable import Reportable
from synthony_eval.reports.spreadsheet import render_csv
from synthony_eval.runs.experiment import as_list
from synthony_eval.runs.run_file import Run
from synthony_eval.runs.run_search import RunSource, find_runs


@dataclass(frozen=True, repr=False)
class Leaderboard(Reportable):
    """Ranked runs, to print or to export. Runs that may not be ranked together are on separate
    boards."""

    _boards: Sequence[BoardReport]
    _by: By | None = None
    _shows_history: bool = False
    _left_out: Mapping[Path, str] = field(default_factory=dict)
    """Why each file that is not ranked cannot be trusted."""

    def as_dict(self) -> dict[str, Any]:
        """Return the boards as `--json` prints them, with both breakdowns."""
        boards = [board_dict(shown.board, shown.choice) for shown in self._boards]
        for board, shown in zip(boards, self._boards if self._shows_history else (), strict=False):
            board["history"] = [entry.as_dict() for entry in History(shown.board)]
        left_out = [{"path": str(path), "reason": why} for path, why in self._left_out.items()]
        return {"boards": boards, "left_out": left_out}

    def report(self) -> Report:
        boards = (
            Section(f"Board {number}" if number > 1 else "", list(self._parts(shown)))
            for number, shown in enumerate(self._boards, start=1)
        )
        return Report([*self._later_answer(), *boards, *self._left_out_sentences()])

    def to_csv(self) -> str:
        """Return a CSV line for each row, or with a breakdown for each row and group."""
        records = [
            {"board": number, **record}
            for number, shown in enumerate(self._boards, start=1)
            for record in board_records(shown.board, shown.choice, self._by)
        ]
        return render_csv(records)

    def to_html(self) -> str:
        """Return one interactive page that needs no other file and no network."""
        from synthony_eval.leaderboards.board_page import board_page

        above = [*self._later_answer(), *self._left_out_sentences()]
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
        failures = self._left_out_notes()
        runs = [
            (row.label, row.run) for shown in self._boards for row in shown.board.rows if row.run
        ]
        gated = [(label, run) for label, run in runs if not run.published] or runs
        for label, run in gated if gates else ():
            summary = run.summary
            causes = [gate.failure(summary.metrics) for gate in gates]
            if not summary.complete:
                causes = [f"only {summary.finished} of its {summary.cases} cases are finished"]
            failures += [f"{label}: {cause}" for cause in causes if cause]
        for shown in self._boards if if_worse else ():
            failures += History(shown.board).failures()
        return failures

    def _parts(self, shown: BoardReport) -> Iterator[Part]:
        if self._shows_history:
            yield from (*shown.opening(), shown.title(), History(shown.board).section())
            return
        yield from (*shown.overall(), model_calls(shown.board))
        yield from (shown.part(group) for group in shown.board.parts if group[0] == self._by)

    def _later_answer(self) -> list[Part]:
        """Return how the language models did, if the first board has none and a later one does."""
        for number, shown in enumerate(self._boards, start=1):
            if shown.model_choice:
                choice, result, *_ = shown.answer()
                where = (
                    f"The language models are on board {number} ({headline.title(shown.board)})."
                )
                sentences = [Sentence(choice, "strong"), Sentence(f"{result} {where}")]
                return [Section("", sentences)] if number > 1 else []
        return []

    def _left_out_sentences(self) -> list[Part]:
        notes = [f"{note}." for note in self._left_out_notes()]
        notes += [] if self._boards else ["No run could be ranked: every file was left out."]
        return [Sentence(note, "caution") for note in notes]

    def _left_out_notes(self) -> list[str]:
        return [f"{path} is left out. {why.rstrip('.')}" for path, why in self._left_out.items()]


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
    opened, left_out = find_runs(runs, published=published)
    if tags := as_list(tag):
        opened = _tagged(opened, tags)
    if not opened:
        raise InputError("A leaderboard needs at least one run. `synthony-eval run` makes one.")
    for path, sign in edited_runs(opened).items():
        left_out[path] = f"It seems to have been edited. {sign}"
    boards = build_boards(run for run in opened if run.path not in left_out)
    return Leaderboard([*map(BoardReport, boards)], by, history, left_out)


def _tagged(runs: Sequence[Run], tags: Sequence[str]) -> list[Run]:
    """Return the runs with one of the tags, and the published runs that share their boards."""
    known = {run.header.tag for run in runs if run.header.tag}
    if not known:
        raise InputError("None of these runs has a tag. `synthony-eval run --tag` gives one.")
    if unknown := [tag for tag in tags if tag not in known]:
        raise unknown_name("tag", unknown[0], sorted(known))
    boards = {RunConditions.of(run.header) for run in runs if run.header.tag in tags}
    return [
        run
        for run in runs
        if run.header.tag in tags or (run.published and RunConditions.of(run.header) in boards)
    ]
