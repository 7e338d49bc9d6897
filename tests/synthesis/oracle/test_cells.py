from pathlib import Path

import pytest

from synthony_eval import InputError
from synthony_eval.synthesis.oracle.cells import read_cells, read_profiles, read_trials
from synthony_eval.synthesis.scores.definitions import SCORES

SAMPLE = Path(__file__).parents[2] / "formats" / "measurements-1.jsonl"


def test_format_1_is_still_read():
    worked, failed = read_cells(SAMPLE)
    assert (worked.key, tuple(worked.scores)) == (("people", "Independent", 0), SCORES)
    assert (failed.status, failed.failure.phase) == ("failed", "fit")
    assert read_profiles(SAMPLE)["people"].stress["small"].stressed


def test_trials_of_format_1_are_still_read():
    first, second = read_trials(SAMPLE.with_name("trials-1.jsonl"))
    assert (first.synthesizer, first.size, tuple(second.scores)) == ("AIM", "small", SCORES)


def test_a_later_format_asks_for_an_upgrade():
    Path("later.jsonl").write_text(SAMPLE.read_text().replace('"format":1', '"format":2'))
    with pytest.raises(InputError, match=r"line 1.*upgrade"):
        read_cells(Path("later.jsonl"))
