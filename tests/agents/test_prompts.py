import json
import re
from pathlib import Path

import pytest

import synthony_eval as api
from synthony_eval import InputError

MODEL_AGENTS = ["vanilla", "zero-shot", "zero-shot-calibrated", "few-shot", "hybrid", "agentic"]


def text_of(request):
    return "\n".join(message["content"] for message in request.messages)


@pytest.mark.parametrize("agent", MODEL_AGENTS)
def test_every_part_of_a_prompt_is_shuffled_and_no_table_is_named(tiny_suite, agent):
    request = api.preview(agent, "t1/privacy", suite="tiny")
    words = re.findall(r"\w+", text_of(request))
    mentioned = tuple(word for word in words if word in request.candidates)
    assert mentioned
    assert mentioned == request.candidates * (len(mentioned) // 10)
    assert not set(words) & set(tiny_suite.profiles)
    again = api.preview(agent, "t1/privacy", suite="tiny", repeat=1)
    assert again.candidates != request.candidates


def test_zero_shot_shows_the_profile_the_intent_and_the_registry(tiny_suite):
    text = text_of(api.preview("zero-shot", "t1/privacy", suite="tiny"))
    assert "Intent: privacy. Synthetic rows should be" in text
    assert "3.1, STRESSED" in text
    assert "Levels: skew 3, cardinality 0, zipf 1, small 2, correlation 3, dp 4." in text


def test_the_preview_is_what_is_sent(tiny_suite, provider):
    api.run(agent="few-shot", suite="tiny", model=provider.settings(), seed=7)
    request = api.preview("few-shot", "t2/utility", suite="tiny", seed=7)
    assert list(request.messages) in [seen.messages for seen in provider.requests]


def test_json_in_a_prompt_keeps_the_shuffle(tiny_suite):
    Path("p.j2").write_text("{{ registry | tojson }}")
    request = api.preview("p.j2", suite="tiny")
    assert tuple(json.loads(text_of(request))) == request.candidates


def test_the_preview_of_a_training_case_shows_no_test_tables_results(tiny_suite):
    shown = api.preview("few-shot", "t3/utility", suite="tiny")
    assert shown == api.preview("few-shot", "t3/utility", suite="tiny", split="train")
    assert "Table 3" not in text_of(shown)


def test_a_column_name_stays_text(tiny_suite):
    tiny_suite.profiles["t0"]["column_summaries"][0]["name"] = "{{ 7*7 }}"
    assert "{{ 7*7 }}" in text_of(api.preview("vanilla", suite=tiny_suite.write().name))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{% if %}", "Expected an expression"),
        ("{{ candidats }}", "Did you mean 'candidates'"),
        ("{{ solution }}", "Unknown variable"),
        ("{{ profile.rowz }}", "rowz"),
        ("{{ [profile.rowz] }}", "rowz"),
        ("{{ candidates | nosuch }}", "nosuch"),
        ("{{ 1 / (profile.rows - 2500) }}", "division by zero"),
        ("{{ candidates.__class__.__mro__ }}", "unsafe"),
        ("{{ candidates.sort() }}", "unsafe"),
        ("{% include 'other.j2' %}", "one file"),
    ],
)
def test_a_mistake_is_reported_with_its_line_before_any_call(tiny_suite, provider, line, message):
    Path("mine.j2").write_text(f"Rank these.\n{{{{ candidates }}}}\n{line}\nThanks.")
    with pytest.raises(InputError, match=rf"mine\.j2, line 3: .*{message}"):
        api.run(prompt=["zero-shot", "mine.j2"], suite="tiny", model=provider.settings())
    assert provider.count == 0
    assert not list(Path().glob("runs/*.jsonl"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{{ profile.Rows }}", "line 2: .*Did you mean 'rows'"),
        ("{{ cycler(1).itmes }}", "line 2: .*Did you mean 'items'"),
        ("{{ candidates | join(\u201c, \u201d) }}", "line 2: .*curly quotes"),
        ("Rank {candidates}", r"line 2: .*double braces: \{\{ candidates \}\}"),
        ("{{ " + "(" * 999, "nested too deeply"),
    ],
    ids=["key", "attribute", "quotes", "braces", "depth"],
)
def test_a_slip_in_a_prompt_is_named(tiny_suite, line, message):
    Path("mine.j2").write_text(f"Hello.\n{line}")
    with pytest.raises(InputError, match=rf"mine\.j2.*{message}"):
        api.preview("mine.j2", suite="tiny")


def test_curly_quotes_and_single_braces_are_text_outside_an_expression(tiny_suite):
    Path("mine.j2").write_text("\u201c{intent}\u201d {{\xa0candidates\xa0| length}}", "utf-8")
    assert text_of(api.preview("mine.j2", suite="tiny")) == "\u201c{intent}\u201d 10"
