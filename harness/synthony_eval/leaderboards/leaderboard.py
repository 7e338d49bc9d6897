"""The public `leaderboard` function, and its result in every format."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, get_args

from rich.console import Console, ConsoleOptions
from rich.text import Text

from synthony_eval.benchmark.scorer import MetricThreshold
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.leaderboards.board_terminal import show_board
from synthony_eval.leaderboards.boards import Board, build_boards
from synthony_eval.leaderboards.exports import board_dict, board_markdown, boards_csv
from synthony_eval.leaderboards.metric_intervals import By
from synthony_eval.leaderboards.run_labels import RunSource, open_runs


@dataclass(frozen=True)
class Leaderboard:
    """Ranked runs, to print with rich or to export.

    Runs that may not be ranked together are on separate boards.
    """

    _boards: Sequence[Board] = field(repr=False)
    _by: By | None = None

    def as_dict(self) -> dict[str, Any]:
        """Return the boards as `--json` prints them, with both breakdowns."""
        return {"boards": [board_dict(board) for board in self._boards]}

    def to_markdown(self) -> str:
        """Return the boards as Markdown tables."""
        return "\n".join(board_markdown(board, self._by) for board in self._boards)

    def to_csv(self) -> str:
        """Return a CSV line for each row, or with a breakdown for each row and group."""
        return boards_csv(self._boards, self._by)

    def to_html(self) -> str:
        """Return one page that needs no other file and no network."""
        from synthony_eval.leaderboards.board_page import render_page

        return render_page(self._boards)

    def failures(self, *fail_under: str) -> list[str]:
        """Return why runs miss gates such as `spearman=0.5`. An incomplete run passes none.

        Raises:
            InputError: A gate is not `METRIC=VALUE`, for a metric that is better when higher.
        """
        gates = [MetricThreshold.parse(text) for text in fail_under]
        failures = []
        for row in (row for board in self._boards for row in board.rows):
            if not (row.run and gates):
                continue
            summary = row.run.summary
            causes = [gate.failure(summary.metrics) for gate in gates]
            if not summary.complete:
                causes = [f"only {summary.finished} of its {summary.cases} cases are finished"]
            failures += [f"{row.label}: {cause}" for cause in causes if cause]
        return failures

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        for place, board in enumerate(self._boards):
            if place:
                yield Text()
            yield from show_board(board, self._by, options.max_width)


def leaderboard(
    runs: RunSource | Iterable[RunSource] = "runs", *, by: By | None = None
) -> Leaderboard:
    """Rank runs within their tracks, with 95% intervals and tests against `best-fixed`.

    Args:
        runs: Run files, folders of them, ids of runs in `runs/`, or `Run`s.
        by: Adds a breakdown by `"intent"` or `"stress"` to the terminal, Markdown and CSV.

    Raises:
        InputError: There is no run, or a file is not a run file.
    """
    if by not in (None, *get_args(By)):
        raise unknown_name("breakdown", str(by), get_args(By))
    opened = open_runs(
        runs if isinstance(runs, Iterable) and not isinstance(runs, str | PathLike) else [runs]
    )
    if not opened:
        raise InputError("A leaderboard needs at least one run. `synthony-eval run` makes one.")
    return Leaderboard(build_boards(opened), by)
