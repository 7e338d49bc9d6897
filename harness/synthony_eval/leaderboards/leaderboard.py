"""The public `leaderboard` function, and its result in every format."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from rich.console import Console, ConsoleOptions
from rich.text import Text

from synthony_eval.benchmark.scorer import MetricThreshold
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.leaderboards.audit import signs_of_editing
from synthony_eval.leaderboards.board_formats import board_dict, board_markdown, boards_csv
from synthony_eval.leaderboards.board_terminal import show_board
from synthony_eval.leaderboards.boards import Board, RunConditions, build_boards
from synthony_eval.leaderboards.run_metrics import By
from synthony_eval.reports.text import markdown_text, paragraph
from synthony_eval.runs.experiment import as_list
from synthony_eval.runs.run_file import Run, cases_at_hand
from synthony_eval.runs.run_search import RunSource, find_runs


@dataclass(frozen=True)
class Leaderboard:
    """Ranked runs, to print with rich or to export.

    Runs that may not be ranked together are on separate boards.
    """

    _boards: Sequence[Board] = field(repr=False)
    _by: By | None = None
    _left_out: Mapping[Path, str] = field(default_factory=dict)
    """Why each file that is not ranked cannot be trusted."""

    def as_dict(self) -> dict[str, Any]:
        """Return the boards as `--json` prints them, with both breakdowns."""
        return {
            "boards": [board_dict(board) for board in self._boards],
            "left_out": [
                {"path": str(path), "reason": why} for path, why in self._left_out.items()
            ],
        }

    def to_markdown(self) -> str:
        """Return the boards as Markdown tables."""
        notes = [f"{markdown_text(note)}.\n" for note in self._left_out_notes()]
        return "\n".join([*(board_markdown(board, self._by) for board in self._boards), *notes])

    def to_csv(self) -> str:
        """Return a CSV line for each row, or with a breakdown for each row and group."""
        return boards_csv(self._boards, self._by)

    def to_html(self) -> str:
        """Return one page that needs no other file and no network."""
        from synthony_eval.leaderboards.board_page import render_page

        return render_page(self._boards, self._left_out_notes())

    def failures(self, *fail_under: str) -> list[str]:
        """Return which files were left out, and why runs miss gates such as `skill=0.2`.

        An incomplete run passes no gate. Published runs beside the user's own are not gated.

        Raises:
            InputError: A gate is not `METRIC=VALUE`, for a metric that is better when higher.
        """
        gates = [MetricThreshold.parse(text) for text in fail_under]
        failures = self._left_out_notes()
        runs = [(row.label, row.run) for board in self._boards for row in board.rows if row.run]
        gated = [(label, run) for label, run in runs if not run.published] or runs
        for label, run in gated if gates else ():
            summary = run.summary
            causes = [gate.failure(summary.metrics) for gate in gates]
            if not summary.complete:
                causes = [f"only {summary.finished} of its {summary.cases} cases are finished"]
            failures += [f"{label}: {cause}" for cause in causes if cause]
        return failures

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        for place, board in enumerate(self._boards):
            if place:
                yield Text()
            yield from show_board(board, self._by, options.max_width)
        if self._left_out:
            paths = ", ".join(map(str, self._left_out))
            yield paragraph(f"Left out as damaged or edited: {paths}", options.max_width, "yellow")

    def _left_out_notes(self) -> list[str]:
        return [f"{path} is left out. {why.rstrip('.')}" for path, why in self._left_out.items()]


def leaderboard(
    runs: RunSource | Iterable[RunSource] = "runs",
    *,
    by: By | None = None,
    tag: str | Iterable[str] | None = None,
    published: bool = False,
) -> Leaderboard:
    """Rank runs by pair regret within their tracks, and test which of them differ.

    Duplicates are one row. A file that is damaged or shows signs of editing is left out, and is
    named by the result's `failures()`.

    Args:
        runs: Run files, folders of them, names of runs in `runs/`, or `Run`s.
        by: Adds a breakdown by `"intent"` or `"stress"` to the terminal, Markdown and CSV.
        tag: Keeps only the runs with this tag, or with one of these.
        published: Adds the project's published runs on the same cases.

    Raises:
        InputError: There is no run to rank, or no run has a given tag.
    """
    if by not in (None, *get_args(By)):
        raise unknown_name("breakdown", str(by), get_args(By))
    opened, left_out = find_runs(runs, published=published)
    if tags := as_list(tag):
        opened = _tagged(opened, tags)
    if not opened:
        raise InputError("A leaderboard needs at least one run. `synthony-eval run` makes one.")
    left_out |= _edited(opened)
    sound = [run for run in opened if run.path not in left_out]
    return Leaderboard(build_boards(sound), by, left_out)


def _edited(runs: Sequence[Run]) -> Iterator[tuple[Path, str]]:
    """Yield the file of each run that shows a sign of editing, with the first sign."""
    # A run that misnames its suite is held to the suite of the others on its board.
    suites = {RunConditions.of(r.header): cases for r in runs if (cases := cases_at_hand(r.header))}
    # The project's own CI verifies the published runs.
    for run in (run for run in runs if not run.published):
        if signs := signs_of_editing(run.path, suites.get(RunConditions.of(run.header))):
            yield run.path, f"It seems to have been edited. {signs[0]}"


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
