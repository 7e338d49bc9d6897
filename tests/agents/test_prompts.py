import json
import re
import shutil
from hashlib import sha256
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
        ("{% include 'other.j2' %}", "no other.j2 beside it"),
        ("{% include 'mine.j2' %}", "would include itself"),
        ("{% include 'notes.txt' %}", "ends in .j2"),
        ("See {% include 'parts/task.j2' %}", "a line that holds only"),
        ("{% import 'parts/task.j2' as task %}", "a line that holds only"),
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


@pytest.fixture
def parts(tiny_suite):
    """A prompt with a part, which has a part of its own."""
    Path("work/bits").mkdir(parents=True)
    Path("work/mine.j2").write_text(
        '{# Not this:\n{% include "gone.j2" %}\n#}\nStart\n{% include "bits/a.j2" %}\n{{ word }}\n'
    )
    Path("work/bits/a.j2").write_text('{% set word = "End" %}\n  {% include "b.j2" %}\n')
    Path("work/bits/b.j2").write_text("{{ candidates | length }}\n")


def test_parts_are_pasted_in(parts):
    assert text_of(api.preview("work/mine.j2", suite="tiny")) == "Start\n10\nEnd"


def test_a_mistake_in_a_part_is_reported_in_that_part(parts):
    Path("work/bits/b.j2").write_text("Fine.\n{{ profile.rowz }}\n")
    with pytest.raises(InputError, match=r"b\.j2, line 2: .*rowz"):
        api.preview("work/mine.j2", suite="tiny")


def test_a_run_records_the_whole_text_and_resumes_from_it(parts, provider):
    [run] = api.run(
        prompt="work/mine.j2", agent="zero-shot", suite="tiny", model=provider.settings()
    )
    assert "{{ candidates | length }}" in run.header.prompt.text
    run.path.write_text(run.path.read_text().splitlines(keepends=True)[0])

    Path("work/bits/b.j2").write_text("Something else.")
    with pytest.raises(InputError, match=r"prompt .* has changed"):
        api.resume(run.path)
    shutil.rmtree("work")
    [resumed] = api.resume(run.path)
    assert [call.request.messages[0]["content"] for call in resumed.calls()] == [
        "Start\n10\nEnd"
    ] * 9


def test_a_users_part_replaces_the_built_in_one_and_the_run_says_so(tiny_suite, provider):
    Path("prompts/parts").mkdir(parents=True)
    Path("prompts/parts/task.j2").write_text("My own brief.")
    [run] = api.run(agent="briefed", suite="tiny", model=provider.settings())
    assert provider.requests[0].text.startswith("My own brief.")
    assert run.header.prompt.origin == "working directory"


def messages_of(template):
    Path("mine.j2").write_text(template)
    return [message["content"] for message in api.preview("mine.j2", suite="tiny").messages]


def test_system_blocks_add_up_in_order(tiny_suite):
    briefing, user = messages_of('{% include "briefed.j2" %}')
    around = """{% set system %}Before.{% endset %}
        {% include "briefed.j2" %}
        {% for word in ["After.", "Last."] %}{% set system = word %}{% endfor %}"""
    assert messages_of(around) == [f"Before.\n\n{briefing}\n\nAfter.\n\nLast.", user]


def test_a_system_block_that_quotes_the_earlier_ones_does_not_repeat_them(tiny_suite):
    blocks = ("A", "B", "{{ system | lower }} C")
    template = "".join(f"{{% set system %}}{block}{{% endset %}}" for block in blocks)
    assert messages_of(f"{template}Go.") == ["a\n\nb C", "Go."]


def test_reasoning_first_cannot_depend_on_the_case(tiny_suite):
    with pytest.raises(InputError, match="line 2: Write"):
        messages_of("Go.\n{% if traits %}{% set reason_first = true %}{% endif %}")


LOOPS = "{% for a in range(100000) %}{% for b in range(100000) %}BODY{% endfor %}{% endfor %}"
DOUBLING = "{% set n = namespace(s='x') %}{% for a in range(34) %}{% set n.s = TWICE %}{% endfor %}"


@pytest.mark.parametrize(
    "template",
    [
        "{{ 'x' * 10**10 }}",
        "{{ candidates * 10**9 }}",
        "{{ 'x' | center(10**10) }}",
        "{{ '{:>10000000000}'.format('x') }}",
        "{{ 10 ** (10**10) }}",
        "{{ 'x'.ljust(10**10) }}",
        "{{ '%10000000000s' % 'x' }}",
        "{{ range(100000) | join('x' * 100000) }}",
        "{{ ('x' * 100000) | replace('x', 'x' * 100000) }}",
        LOOPS.replace("BODY", ""),
        "{% set system %}" + LOOPS.replace("BODY", "x" * 1000) + "{% endset %}",
        DOUBLING.replace("TWICE", "n.s ~ n.s"),
        DOUBLING.replace("TWICE", "n.s + n.s"),
        DOUBLING.replace("TWICE", "'%s%s' % (n.s, n.s)"),
    ],
    ids=lambda template: template[:30] + template[-24:],
)
def test_a_prompt_that_would_render_ten_gigabytes_is_refused(tiny_suite, template):
    with pytest.raises(InputError, match=r"mine\.j2, line 2: .*4,000,000 characters"):
        messages_of(f"Go.\n{template}")


def test_an_older_run_in_which_the_last_system_block_won_still_verifies(tiny_suite, provider):
    template = "{% set system %}Lost.{% endset %}{% set system %}Kept.{% endset %}{{ candidates }}"
    Path("mine.j2").write_text(template.replace("{% set system %}Lost.{% endset %}", ""))
    [run] = api.run(prompt="mine.j2", agent="briefed", suite="tiny", model=provider.settings())
    first, *rest = run.path.read_text().splitlines()
    header = json.loads(first)
    header["prompt"] |= {"text": template, "sha256": sha256(template.encode()).hexdigest()}
    for file_format, is_verified in ((1, True), (2, False)):
        run.path.write_text("\n".join([json.dumps(header | {"format": file_format}), *rest, ""]))
        assert api.verify(run.path).verified == is_verified
