from pathlib import Path

import pytest

from synthony_eval import InputError
from synthony_eval.agents.prompts import PROMPTS
from synthony_eval.files.resources import read_file

TEXT = "Rank these,\ns'il vous pla\xeet.\n"


def test_a_file_in_the_working_directory_wins_over_the_built_in():
    built_in = PROMPTS.find("zero-shot")
    Path("prompts").mkdir()
    Path("prompts/zero-shot.j2").write_text(built_in.text)
    assert PROMPTS.find("zero-shot").origin == "built-in"

    Path("prompts/zero-shot.j2").write_text("Mine")
    found = PROMPTS.find("zero-shot")
    assert (found.origin, found.text) == ("working directory", "Mine")


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'zero-shot'"):
        PROMPTS.find("zeroshot")


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("ZERO-SHOT.", "Did you mean 'zero-shot'"),
        ("\uff48\uff59\uff42\uff52\uff49\uff44", "Did you mean 'hybrid'"),
        ("hybrid, vanilla", "These are several names"),
    ],
)
def test_a_name_typed_in_another_way_gets_a_suggestion(name, hint):
    with pytest.raises(InputError, match=hint):
        PROMPTS.find(name)


def test_an_overriding_file_counts_with_its_suffix_in_capitals():
    Path("prompts").mkdir()
    Path("prompts/zero-shot.J2").write_text("Mine")
    assert PROMPTS.find("zero-shot").text == "Mine"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_a_file_saved_anew_reads_the_same(encoding, end):
    Path("a.j2").write_bytes(TEXT.replace("\n", end).encode(encoding))
    assert read_file("a.j2").text == TEXT


def test_a_windows_code_page_is_not_guessed_at():
    Path("a.j2").write_bytes(TEXT.encode("cp1252"))
    with pytest.raises(InputError, match=r"a\.j2, line 2 is not UTF-8.*save it as UTF-8"):
        read_file("a.j2")


@pytest.mark.parametrize(("name", "limit"), [("a.yaml", 4), ("a.j2", 4), ("a.json", 250)])
def test_a_huge_file_is_refused_unread(name, limit):
    with Path(name).open("wb") as file:
        file.truncate(limit * 10**6 + 1)
    with pytest.raises(InputError, match=f"limit for such a file is {limit} MB"):
        read_file(name)
