from pathlib import Path

import pytest

from synthony_eval import InputError
from synthony_eval.agents.prompts import Prompt
from synthony_eval.files.resources import Resource
from synthony_eval.llm.chat import Price

CONTEXT = {"candidates": ["A"], "price": Price(input=1, output=2), "profile": {"rows": 9}}


def render(text):
    source = Resource("mine", Path("mine.j2"), "file", text)
    return Prompt(source, CONTEXT).render(CONTEXT)[-1]["content"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{{ profile.Rows }}", "line 2: .*Did you mean 'rows'"),
        ("{{ price.inptu }}", "line 2: .*Did you mean 'input'"),
        ("{{ candidates | join(\u201c, \u201d) }}", "line 2: .*curly quotes"),
        ("Rank {candidates}", r"line 2: .*double braces: \{\{ candidates \}\}"),
        ("{{ " + "(" * 999, "nested too deeply"),
    ],
    ids=["key", "attribute", "quotes", "braces", "depth"],
)
def test_a_slip_in_a_prompt_is_named(line, message):
    with pytest.raises(InputError, match=rf"mine\.j2.*{message}"):
        render(f"Hello.\n{line}")


def test_curly_quotes_and_single_braces_are_text_outside_an_expression():
    assert render("\u201c{price}\u201d {{\xa0candidates\xa0}}") == "\u201c{price}\u201d ['A']"
