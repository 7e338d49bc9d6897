"""A suite that is large enough to tune on, and a model with a bias that guidance can remove."""

import re
from collections import Counter
from statistics import fmean

from tests.provider.script import CANDIDATES, ranking
from tests.tiny_suite import TinySuite, made_up_cells, made_up_profile

TEST_TABLES = ("x0", "x1", "x2")
TRAIN_TABLES = tuple(f"t{n}" for n in range(16))
ROWS = {table: 7001 + n for n, table in enumerate((*TRAIN_TABLES, *TEST_TABLES))}
"""A prompt names no table, but it gives the number of rows."""

_CELLS = [cell for table in ROWS for cell in made_up_cells(table)]
GOOD_ORDER = sorted(
    CANDIDATES,
    key=lambda name: -fmean(c["scores"]["utility"] for c in _CELLS if c["synthesizer"] == name),
)
FAVOURITE = GOOD_ORDER[-1]


def write_suite():
    definition = {
        "tables": list(ROWS),
        "intents": ["utility"],
        "candidates": list(CANDIDATES),
        "measurements": ["tiny"],
        "test": list(TEST_TABLES),
    }
    profiles = {table: made_up_profile(rows) for table, rows in ROWS.items()}
    return TinySuite(definition, profiles, list(_CELLS), []).write()


def tables_in(text):
    return {table for table, rows in ROWS.items() if f"{rows} rows" in text}


def is_reflection(seen):
    return "<current_guidance>" in seen.text


def biased(seen):
    """Puts the worst synthesizer first unless told not to, and reflects on the feedback alone."""
    if is_reflection(seen):
        blamed = Counter(re.findall(r"Ranking (\w+) above", seen.text)).most_common(1)
        return f"Here it is.\n```\nDo not overrate {blamed[0][0] if blamed else 'any'}.\n```"
    is_cured = f"Do not overrate {FAVOURITE}." in seen.text
    order = GOOD_ORDER if is_cured else [FAVOURITE, *GOOD_ORDER[:-1]]
    return ranking(order, reason=f"{order[0]} is the best.")
