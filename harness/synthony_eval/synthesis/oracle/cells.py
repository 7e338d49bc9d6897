"""The stored results of running synthesizers: cells, trials, and the profiles of their tables.

A measurements file has a line for each cell, and the profiles lie in a JSON file beside it. A
trials file has a line for each trial.
"""

from pathlib import Path
from typing import Literal, TypeVar

from pydantic import Field

from synthony_eval.files.documents import Document, read_document, validate
from synthony_eval.files.jsonl import read_lines
from synthony_eval.files.resources import read_file, write_atomically
from synthony_eval.synthesis.scores.definitions import Score
from synthony_eval.synthesis.tables.profiles import Profile
from synthony_eval.synthesis.workers.job import Failure, Phase

Capability = Literal["skew", "cardinality", "zipf", "small", "correlation"]
Size = Literal["small", "large"]
MAX_ROWS = 5000
"""The most rows that a cell sees, unless its suite says otherwise."""
TRIAL_ROWS: dict[Size, int] = {"small": 1000, "large": 5000}
"""The most rows that a trial of each size sees."""


class Versions(Document):
    """What a cell was measured with. It is out of date once any of these changes."""

    method: str
    scores: str
    data: str


class Cell(Document):
    """One synthesizer on one table with one seed."""

    format: Literal[1] = 1
    table: str
    synthesizer: str
    seed: int
    status: Literal["ok", "failed"]
    cpu_seconds: float
    """What the synthesizer took to fit and sample, without imports or scoring."""
    phase_seconds: dict[Phase, float] = {}
    """The CPU seconds of each phase that began."""
    peak_memory_mb: float
    """The most that the cell's process held, libraries included."""
    scores: dict[Score, float] = {}
    """Empty for a failed cell; without `utility` for a table that has no target."""
    details: dict[str, float] = {}
    preservation: dict[Capability, float] = {}
    """How well each stress survived, from 0 to 1, where the table has columns to show it."""
    versions: Versions
    failure: Failure | None = None
    canary: str | None = Field(default=None, exclude_if=lambda text: text is None)
    """The first line of each shipped file has one, so that training corpora can leave it out."""

    @property
    def key(self) -> tuple[str, str, int]:
        return self.table, self.synthesizer, self.seed

    @property
    def total_seconds(self) -> float:
        """The CPU time to fit, sample and score."""
        return self.cpu_seconds + self.phase_seconds.get("score", 0)

    def describe(self) -> str:
        """Return one line for the progress display."""
        which = self.size if isinstance(self, Trial) else f"seed {self.seed}"
        scores = ", ".join(f"{name} {value:.3f}" for name, value in self.scores.items())
        outcome = self.failure.describe() if self.failure else scores
        return f"{self.table}, {self.synthesizer}, {which}, {self.cpu_seconds:.1f} s: {outcome}"


class Trial(Cell):
    """A cell on fewer rows, with less training and a seed of its own. It has no details."""

    size: Size


AnyCell = TypeVar("AnyCell", bound=Cell)


class _ProfilesFile(Document):
    """The profile of each table in a measurements file."""

    format: Literal[1] = 1
    tables: dict[str, Profile] = {}


def read_cells(path: Path) -> list[Cell]:
    return _read(path, Cell)


def read_trials(path: Path) -> list[Trial]:
    return _read(path, Trial)


def _read(path: Path, kind: type[AnyCell]) -> list[AnyCell]:
    """Read a file's records. Where a cell has several lines, the last wins."""
    cells = (validate(record, kind, place) for place, record in read_lines(path))
    return list({cell.key: cell for cell in cells}.values())


def profiles_path(measurements: Path) -> Path:
    """Return where the profiles of a measurements file are stored."""
    return measurements.with_suffix(".profiles.json")


def read_profiles(measurements: Path) -> dict[str, Profile]:
    return read_document(read_file(profiles_path(measurements)), _ProfilesFile).tables


def add_profiles(measurements: Path, profiles: dict[str, Profile]) -> None:
    """Store these tables' profiles with those that a measurements file already has."""
    path = profiles_path(measurements)
    stored = read_profiles(measurements) if path.exists() else {}
    if stored | profiles != stored:
        document = _ProfilesFile(tables=dict(sorted((stored | profiles).items())))
        write_atomically(path, f"{document.model_dump_json(indent=1)}\n".encode())
