"""A misspelt name in a suite, an agent or a registry gets the nearest one."""

from pathlib import Path

import pytest

import synthony_eval as api
from synthony_eval import InputError
from synthony_eval.benchmark.registry import REGISTRIES


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("- t5", "- T5", "did you mean 't5' for 'T5'"),
        ("- CART", "- cart", "did you mean 'CART' for 'cart'"),
        ("- privacy", "- privcy", r"tiny\.yaml, line \d+: .*Did you mean 'privacy'"),
        ("- tiny", "- Tinny", r"tiny\.yaml, line \d+: .*Did you mean 'tiny'"),
        ("test:\n- t0", "test:\n- T0", "not in tables .did you mean 't0'"),
        ("- privacy\n- utility", "- privacy=2\n- utility=1", "would be two intents"),
    ],
)
def test_in_a_suite(tiny_suite, old, new, message):
    file = Path("registry/suites/tiny.yaml")
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        api.run(agent="random", suite="tiny")


def test_in_an_agent(tiny_suite):
    Path("a.yaml").write_text("strategy: llm\nprompt: Vanila")
    with pytest.raises(InputError, match=r"a\.yaml, line 2: .*Did you mean 'vanilla'"):
        api.run(agent="a.yaml", suite="tiny")


def test_in_a_registry(tiny_suite):
    Path("mine.yaml").write_text(REGISTRIES.find("published").text.replace(" ARF:", " arf:"))
    with pytest.raises(InputError, match="Is 'arf' meant"):
        api.run(agent="synthony-no-factors", suite="tiny", registry="mine.yaml")
