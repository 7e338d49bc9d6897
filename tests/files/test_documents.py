"""YAML and JSON as people type them: the clean file's result, or the place and the way out."""

from pathlib import Path

import pytest

from synthony_eval import InputError, Registry
from synthony_eval.agents.spec import AgentFile
from synthony_eval.benchmark.suites import Suite
from synthony_eval.files.documents import read_document
from synthony_eval.files.resources import read_file
from synthony_eval.runs.experiment import Experiment

SUITE = "tables: [a]\nintents: [privacy]\ncandidates: [x, y]\nmeasurements: [m]\n"
MODEL = "models:\n  - name: openai/x\n    "


def read(text, shape=Experiment, name="f.yaml"):
    Path(name).write_text(text, encoding="utf-8")
    return read_document(read_file(name), shape)


@pytest.mark.parametrize("text", ["no", "On", "010", "1.10", "1:30", "1e3", "2024-01-31", "0x1F"])
def test_where_text_belongs_a_bare_value_is_the_text_that_was_typed(text):
    [name] = read(SUITE.replace("[a]", f"[{text}]"), Suite).tables
    assert (name, type(name)) == (text, str)


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("seed: 010", 10),
        ("seed: 1_000", 1000),
        ('seed: "7"', 7),
        ("seed: !!int 7", 7),
        ("seed:\t7", 7),
        ("seed:\xa07\xa0# from a web page", 7),
        ("max_cost: 1e-3", 0.001),
        ("max_cost: .5", 0.5),
        ("max_cost: ~", None),
        ("cache: No", False),
        ("cache: FALSE", False),
        ("split: \u201ctest\u201d", "test"),
        ("split: \u201cFair\u201d, they say", "\u201cFair\u201d, they say"),
        ("split: 10\xa0kg", "10\xa0kg"),
        ("intents: privacy=2,utility=1", ("privacy=2,utility=1",)),
        ('format: "1"', 1),
    ],
)
def test_a_value_is_read_as_it_was_meant(line, value):
    assert getattr(read(line), line.partition(":")[0]) == value


def test_values_that_no_field_types_are_the_numbers_and_booleans_that_they_spell():
    typed = (
        "{a: 1e-3, b: 010, c: no, d: 'no', e: 1:30, f: [0.5, x], g: {7: -1}, h: , i: 2024-01-31}"
    )
    meant = {"a": 0.001, "b": 10, "c": False, "d": "no", "e": "1:30", "f": [0.5, "x"]}
    meant |= {"g": {7: -1}, "h": None, "i": "2024-01-31"}
    assert repr(read(f"{MODEL}params: {typed}").models[0].params) == repr(meant)
    assert repr(read(f"strategy: knn\nsettings: {typed}", AgentFile).settings) == repr(meant)


def test_a_colon_within_a_name_needs_no_quotes():
    first, second = read("models: [ollama/a:8b, {name: a/b, api_base: http://host:80/v1}]").models
    assert (first.name, second.api_base) == ("ollama/a:8b", "http://host:80/v1")


def test_aliases_and_merges_work():
    first, second = read("models:\n- &m {name: a/b, timeout: 5}\n- {<<: *m, name: a/c}").models
    assert (first.name, second.name, second.timeout) == ("a/b", "a/c", 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nrepaets: 2", r"line 2: unknown key 'repaets' \(did you mean 'repeats'\?\)"),
        ("Seed: 1", "did you mean 'seed'"),
        ("seed: 1\ncolour: 1", r"line 2: unknown key 'colour' \(known here: .*agents"),
        (MODEL + "temprature: 1", "line 3: unknown key 'models.0.temprature' .*'temperature'"),
        (MODEL + "temperature: off", "line 3: models.0.temperature: expected a valid number"),
        (MODEL + "timeout: 1:30", "line 3: .*no unit, comma or colon"),
        (MODEL + "params: {top_p: 0,5}", "line 3: .*write 0.5 for 0,5"),
        (MODEL + "params: {top_p:0.5}", "line 3: .*space after each colon"),
        ("max_cost: 0,5", "line 1: max_cost: .*no unit, comma or colon"),
        ("max_cost: no", "valid number"),
        ("max_cost: nan", "finite"),
        ("seed:", "line 1: seed: it has no value"),
        ("seed: 1\ncache: no\nseed: 2", "line 3: the key 'seed' is given twice"),
        ("seed: 1\n---\nseed: 2", "line 2: a second document"),
        ("models:\n\t- a/b", "line 2: it is indented with a tab"),
        ("```yaml\nseed: 1\n```", "line 1: this is a Markdown fence"),
        ("// mine\nseed: 1", "line 1: a comment begins with #"),
        ("<<<<<<< HEAD\nseed: 1\n=======\nseed: 2", "line 1: this is a merge conflict"),
        ("agents: [a, b\nseed: 1", "line 2: .*from line 1.*the brackets"),
        ('runs_dir: "C:\\Users\\me"', "line 1: .*backslash"),
        ("intents: [\u201cprivacy=2,utility=1\u201d]", "line 1: .*curly quotes"),
        ("intents: [privacy=2,utility=1]", 'line 1: .*"privacy=2,utility=1" in quotes'),
        ("seed: 1\nsplit: a\0", "line 2 holds a control character"),
        ("seed: !!int x", "line 1: seed: expected an integer"),
        ("seed: !!python/name:os.getcwd", "line 1: a value has a !tag that is not read"),
        ("format: 2", "upgrade"),
        ("- a", "expected keys and values"),
        ("# nothing yet\n", "is empty"),
    ],
)
def test_a_slip_in_yaml_is_named_with_its_line(text, message):
    with pytest.raises(InputError, match=rf"^f\.yaml.*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("text", "shape", "message"),
    [
        (SUITE + "test: a", Suite, "line 5: test: expected a list. Write it in brackets"),
        (SUITE + "test: [b]", Suite, "'b', which is not in tables"),
        ("description: x", AgentFile, "strategy: this key is required"),
        ("synthesizers:\n  A:\n    scores: {Shapes: 1}", Registry, "line 3: .*mean 'shapes'"),
    ],
)
def test_a_value_of_the_wrong_shape_is_named(text, shape, message):
    with pytest.raises(InputError, match=message):
        read(text, shape)


@pytest.mark.parametrize(
    "line", ["api_key:hunter2", "params: {key:hunter2}", "api_key: hunter2", "timeout: hunter2"]
)
def test_no_message_repeats_a_value_that_may_be_a_secret(line):
    with pytest.raises(InputError) as caught:
        read(MODEL + line)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"seed": 1,\n}', "line 2 is not JSON: no comma may follow the last item"),
        ('{"agents": ["a",]}', "no comma may follow the last item"),
        ('{\n// mine\n"seed": 1}', "line 2 is not JSON: JSON has no comments"),
        ("{'seed': 1}", "straight double quotes"),
        ("{\u201cseed\u201d: 1}", "straight double quotes"),
        ('{"seed":\xa01}', "no-break"),
        ('{"cache": False}', "null, true and false"),
        ('{"max_cost": 0,5}', "decimal point"),
        ('{"max_cost": NaN}', "max_cost: .*finite"),
        ('{"seed": 1}\n{"seed": 2}', "line 2 is not JSON: a second document"),
        ('{"seed": 1, "seed": 2}', "the key 'seed' is given twice"),
        ('{"agents": ["a', "cut off"),
        ('{"seed" 1}', "at column 9"),
        ("", "is empty"),
    ],
)
def test_a_slip_in_json_is_named(text, message):
    with pytest.raises(InputError, match=rf"^f\.json.*{message}"):
        read(text, name="f.json")


@pytest.mark.parametrize("name", ["f.yaml", "f.json"])
def test_nesting_is_limited(name):
    assert read("[" * 50 + "]" * 50, list, name)
    for depth in (51, 200_000):
        with pytest.raises(InputError, match="nested more than 50 deep"):
            read("[" * depth + "]" * depth, list, name)


def aliases(first, template, count):
    lines = (f"a{n + 1}: &a{n + 1} {template.replace('*', f'*a{n}')}" for n in range(count))
    return "\n".join([f"a0: &a0 {first}", *lines])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (aliases("[x]", "[*, *, *, *, *]", 30), "passes 200,000 values"),
        (aliases("{x: 1}", "{<<: [*, *, *, *]}", 20), "passes 200,000 values"),
        (aliases("x" * 100_000, "[*, *, *, *, *]", 4), "passes 200,000 values"),
        (aliases("[x]", "[*]", 60), "nested more than 50"),
        ("a: &a [*a]", "stands for what holds it"),
    ],
    ids=["lists", "merges", "text", "depth", "ring"],
)
def test_aliases_cannot_expand_without_bound(text, message):
    with pytest.raises(InputError, match=rf"line \d+: .*{message}"):
        read(text, dict)
