from pathlib import Path

import pytest
from pydantic import BaseModel

from synthony_eval import InputError
from synthony_eval.files.jsonl import JsonlWriter, read_lines

PATH = Path("log.jsonl")


class Note(BaseModel):
    text: str


def texts():
    return [record["text"] for _, record in read_lines(PATH)]


def test_a_crash_at_any_byte_loses_only_the_line_being_written():
    first, second = b'{"text":"one"}\n', b'{"text":"two"}\n'
    for cut in range(len(second)):
        PATH.write_bytes(first + second[:cut])
        kept = ["one", "two"] if cut == len(second) - 1 else ["one"]
        assert texts() == kept
        with JsonlWriter(PATH) as writer:
            writer.append(Note(text="three"))
        assert texts() == [*kept, "three"]
        assert PATH.read_bytes().startswith(first)


def test_damage_before_the_last_line_is_an_error():
    PATH.write_bytes(b'{"text":"o\n{"text":"two"}\n')
    with pytest.raises(InputError, match="line 1"):
        texts()


def test_a_file_has_one_writer_at_a_time():
    with JsonlWriter(PATH), pytest.raises(InputError, match="Another process"), JsonlWriter(PATH):
        pass
    with JsonlWriter(PATH) as writer:
        writer.append(Note(text="free again"))
    assert texts() == ["free again"]


def test_any_text_that_a_model_can_send_is_kept():
    text = "half a pair \ud83d, a line\u2028separator,\nand a NUL \0"
    with JsonlWriter(PATH) as writer:
        writer.append(Note.model_construct(text=text))
    assert texts() == [text]


LINES = '{"text":"one"}\n{"text":"two"}\n'


@pytest.mark.parametrize(
    "saved",
    [
        LINES.replace("\n", "\r\n"),
        LINES.replace("\n", "\r"),
        LINES.replace("{", "\ufeff{"),
        LINES.replace("\n", " \n\n").strip(),
        "\ufeff" + LINES.replace("\n", "\r\n") + '{"te',
        LINES + "\0" * 9,
    ],
)
def test_a_file_that_was_saved_anew_is_read_and_added_to(saved):
    PATH.write_bytes(saved.encode())
    with JsonlWriter(PATH) as writer:
        writer.append(Note(text="three"))
    assert texts() == ["one", "two", "three"]


def test_a_file_in_utf_16_is_read_but_never_added_to():
    PATH.write_text(LINES, encoding="utf-16")
    assert texts() == ["one", "two"]
    with pytest.raises(InputError, match="Save it as UTF-8"), JsonlWriter(PATH):
        pass


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LINES.replace("\n", "").encode(), "line 1 is not JSON: a second document"),
        (b'{\n  "text": "one"\n}\n', "line 1 is not JSON Lines.*formatting"),
        (b'{"text":"a","text":"b"}\n', "line 1: the key 'text' is given twice"),
        (b'{"text":"caf\xe9"}\n', "line 1 is not UTF-8"),
        (LINES.encode() + b'{"te\n', "line 3 is not JSON.*remove the line"),
        (b'{"text":' + b"[" * 9999 + b"\n", "line 1: .*nested"),
    ],
    ids=["joined", "formatted", "repeat", "code page", "torn and saved", "deep"],
)
def test_an_edit_that_spoils_a_line_is_named_and_nothing_is_cut_away(content, message):
    PATH.write_bytes(content)
    with JsonlWriter(PATH) as writer:
        writer.append(Note(text="more"))
    assert PATH.read_bytes().startswith(content)
    with pytest.raises(InputError, match=message):
        texts()
