"""The declaration of each score, from which cells, intents, JSON and reports follow.

To add a score, declare it here and compute it in `table_scores`. This module imports nothing heavy,
since every command that reads a cell or an intent needs it.
"""

import math
from dataclasses import dataclass
from typing import Literal

# Raise it whenever a score or a detail can change: every measured cell is then out of date.
SCORES_VERSION = "1"

Score = Literal["shapes", "pairs", "utility", "privacy"]


@dataclass(frozen=True)
class ScoreDefinition:
    """What a score measures. Higher is better for every score."""

    meaning: str
    """A phrase that explains the figure beside which it is printed."""
    cap: float = math.inf
    """The most that the score counts for in an intent."""

    def capped(self, value: float) -> float:
        """Return the value as an intent counts it."""
        return min(value, self.cap)


SCORE_DEFINITIONS: dict[Score, ScoreDefinition] = {
    "shapes": ScoreDefinition("each column's distribution; 1 is the same"),
    "pairs": ScoreDefinition("each two columns' distribution; 1 is the same"),
    "utility": ScoreDefinition("skill on held-out rows; 0 is none, 1 is perfect"),
    # Privacy exceeds 1 only by luck, which should not make up for another score.
    "privacy": ScoreDefinition("0 is a copy, 1 is no sign of memorising", cap=1.0),
}
SCORES: tuple[Score, ...] = tuple(SCORE_DEFINITIONS)


@dataclass(frozen=True)
class TableScores:
    """The figures of one synthetic table, by name. One that the table cannot show is absent."""

    scores: dict[str, float]
    details: dict[str, float]
    preservation: dict[str, float]
