"""A run's options: flags, keys of a file and Python arguments, their defaults and their limits."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import synthony_eval as api
from synthony_eval import InputError
from synthony_eval.runs.experiment import FLAGS
from tests.provider.script import CANDIDATES, ranking

pytestmark = pytest.mark.usefixtures("tiny_suite")


@pytest.fixture
def flags(provider):
    return (
        *("--agent", "zero-shot", "--suite", "tiny", "--intent", "privacy"),
        *("--model", provider.model, "--api-base", provider.url, "--json"),
    )


def test_every_option_is_a_flag_and_a_python_argument(cli):
    shown = cli("run", "--help").out.replace("--no-", "--")
    with pytest.raises(InputError) as refusal:
        api.run(nothing=1)
    taken = str(refusal.value).partition("Choose from: ")[2].rstrip(".").split(", ")
    assert set(FLAGS) <= set(taken)
    assert all(f"--{name.replace('_', '-')} " in shown for name in taken)


def test_the_help_of_run_loads_no_agent():
    script = (
        "import atexit, sys; from synthony_eval.cli import main;"
        "atexit.register(lambda: print({'numpy', 'jinja2'} & set(sys.modules)));"
        "main(['run', '--help'])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.endswith("set()\n")


def test_with_no_choice_of_cases_a_run_asks_42_of_standard(provider):
    estimates = api.estimate(model=provider.settings())
    assert [(e.label.partition(" ")[0], e.cases) for e in estimates] == [
        ("briefed", 42),
        ("random", 42),
        ("best-fixed", 42),
    ]
    [run] = api.run(agent="random")
    assert run.header.oracle.suite.name == "standard"
    assert len({result.family for result in run.results}) == 42


def test_a_named_suite_is_asked_whole_and_a_switch_leaves_the_files_value(cli):
    Path("e.yaml").write_text("{agents: random, suite: tiny, cache: false}")
    header = api.read_run(cli("run", "e.yaml", "--json").json["runs"][0]["path"]).header
    assert (header.sample, header.cache) == (None, False)
    [run] = cli("run", "--agent", "random", "--suite", "tiny", "--no-cache", "--json").json["runs"]
    assert not api.read_run(run["path"]).header.cache


def test_votes_are_asked_logged_and_then_cached(cli, flags, provider):
    [run] = cli("run", *flags, "--votes", 5).json["runs"]
    assert (run["finished"], provider.count) == (3, 15)
    assert [len(result.votes) for result in api.read_run(run["path"]).results] == [5, 5, 5]
    assert cli("run", *flags, "--votes", 5).json["runs"][0]["spend"]["cached_calls"] == 15


@pytest.mark.parametrize("words", [(0.3, 0.9), (0.3, "--temperature", 0.9)])
def test_each_temperature_is_a_run_labelled_by_it(cli, flags, provider, words):
    runs = cli("run", *flags, "--temperature", *words).json["runs"]
    assert [run["model"] for run in runs] == [
        f"{provider.model} (temperature {value})" for value in (0.3, 0.9)
    ]
    assert sorted(seen.body["temperature"] for seen in provider.requests) == [0.3] * 3 + [0.9] * 3


def test_a_file_sweeps_all_its_models_or_one():
    Path("e.yaml").write_text("""
        suite: tiny
        agents: zero-shot
        reasoning_effort: [low, high]
        models:
          - openai/a
          - {name: openai/b, label: b, temperature: [null, 1]}
    """)
    assert [estimate.label.partition(" · ")[2] for estimate in api.estimate("e.yaml")] == [
        "openai/a (reasoning_effort low)",
        "openai/a (reasoning_effort high)",
        "b (temperature unset, reasoning_effort low)",
        "b (temperature unset, reasoning_effort high)",
        "b (temperature 1.0, reasoning_effort low)",
        "b (temperature 1.0, reasoning_effort high)",
    ]
    estimates = api.estimate("e.yaml", temperature=0.5, reasoning_effort="low")
    assert [estimate.label.partition(" · ")[2] for estimate in estimates] == ["openai/a", "b"]


def test_the_runs_of_a_sweep_share_their_models_rate_limit(provider):
    model, values = provider.settings(requests_per_minute=6000), np.linspace(0, 1, 3)
    runs = api.run(agent="zero-shot", model=model, suite="tiny", sample=1, temperature=values)
    assert [run.header.model.requests_per_minute for run in runs] == [2000] * 3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--repeats", 100_000_000), "repeats: Input should be less than or equal to 10000"),
        (("--temperature", *range(201)), "201 runs, and the limit is 200"),
        (("--votes", 100_000_000), "100"),
        (("--reasoning-effort", "low", "e.yaml"), "Put the file before the flags"),
    ],
)
def test_an_option_past_its_limit_is_refused_before_any_call(cli, flags, provider, words, message):
    done = cli("run", *flags, *words)
    assert (done.code, provider.count, Path("runs").exists()) == (2, 0, False)
    assert message in done.err


def test_a_run_of_over_a_million_cases_is_refused():
    with pytest.raises(InputError, match="the limit is 1,000,000"):
        api.estimate(agent="random", suite="standard", repeats=10_000)


def test_no_cache_replaces_the_cached_replies_and_cache_days_ages_them(cli, flags, provider):
    def rankings(*more):
        [run] = cli("run", *flags, *more).json["runs"]
        return {result.ranking for result in api.read_run(run["path"]).results}

    rankings()
    provider.script = ranking(CANDIDATES)
    assert rankings() != {CANDIDATES}
    assert rankings("--no-cache") == rankings() == {CANDIDATES}
    provider.script = ranking(CANDIDATES[::-1])
    assert rankings("--cache-days", 1) == {CANDIDATES}
    assert rankings("--cache-days", 0) == {CANDIDATES[::-1]}
