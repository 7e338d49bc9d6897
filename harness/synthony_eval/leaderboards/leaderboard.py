"""`leaderboard`: runs in, boards out, in every format."""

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
from synthony_eval.leaderboards.exports import board_dict, board_markdown, board_records, csv_text
from synthony_eval.leaderboards.metric_intervals import By
from synthony_eval.leaderboards.run_labels import RunSource, open_runs


@dataclass(frozen=True)
class Leaderboard:
    """Print it with rich, or export it. Runs that may not be ranked together get a board each."""

    _boards: Sequence[Board] = field(repr=False)
    _by: By | None = None

    def as_dict(self) -> dict[str, Any]:
        """As `--json` shows it, with both breakdowns."""
        return {"boards": [board_dict(board) for board in self._boards]}

    def to_markdown(self) -> str:
        return "\n".join(board_markdown(board, self._by) for board in self._boards)

    def to_csv(self) -> str:
        numbered = enumerate(self._boards, start=1)
        return csv_text([one for n, board in numbered for one in board_records(board, n, self._by)])

    def to_html(self) -> str:
        """One page that needs no other file and no network."""
        from synthony_eval.leaderboards.board_page import render_page

        return render_page(self._boards)

    def failures(self, *fail_under: str) -> list[str]:
        """Why runs do not pass gates such as `spearman=0.5`. An incomplete run passes none."""
        gates = [MetricThreshold.parse(text) for text in fail_under]
        found = []
        for row in (row for board in self._boards for row in board.rows):
            if not (row.run and gates):
                continue
            summary = row.run.summary
            causes = [gate.failure(summary.metrics) for gate in gates]
            if not summary.complete:
                causes = [f"only {summary.finished} of its {summary.cases} cases are finished"]
            found += [f"{row.label}: {cause}" for cause in causes if cause]
        return found

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        for place, board in enumerate(self._boards):
            if place:
                yield Text()
            yield from show_board(board, self._by, options.max_width)


def leaderboard(
    runs: RunSource | Iterable[RunSource] = "runs", *, by: By | None = None
) -> Leaderboard:
    """Rank run files, folders of them, or `Run`s. `by` adds a breakdown to what is shown."""
    if by not in (None, *get_args(By)):
        raise unknown_name("breakdown", str(by), get_args(By))
    opened = open_runs(
        runs if isinstance(runs, Iterable) and not isinstance(runs, str | PathLike) else [runs]
    )
    if not opened:
        raise InputError("A leaderboard needs at least one run. `synthony-eval run` makes one.")
    return Leaderboard(build_boards(opened), by)
