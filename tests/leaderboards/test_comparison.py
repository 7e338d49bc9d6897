from pathlib import Path

import pytest

import synthony_eval as api
from synthony_eval.llm.chat import ModelSettings
from tests.leaderboards import made_up
from tests.leaderboards.made_up import HOSTILE, write_run


def test_a_real_difference_has_its_interval_p_value_and_flipped_cases(cli):
    a, b = write_run("backwards", made_up.backwards), write_run("perfect")
    found = cli("compare", a, b, "--json").json
    spearman = found["metrics"]["spearman"]
    assert (spearman["difference"], spearman["p_value"], spearman["better"]) == (2, 2 / 2**7, "b")
    assert 0 < spearman["interval"][0] < 2
    assert [flip["better"] for flip in found["flipped"]] == ["b"] * 21
    assert "B is better on Spearman" in cli("compare", a, b).out
    assert "A is better on Spearman" in cli("compare", b, a).out


def test_the_figures_are_the_runs_own_and_swapping_the_runs_mirrors_them():
    a, b = (api.read_run(write_run("agent", made_up.noisy(n), tables=20)) for n in (0.05, 0.2))
    forth, back = api.compare(a, b).as_dict(), api.compare(b, a).as_dict()
    assert forth == api.compare(a, b).as_dict()
    for name, one in forth["metrics"].items():
        own = a.summary.metrics[name], b.summary.metrics[name]
        assert (one["a"], one["b"]) == pytest.approx(own)
        assert one["difference"] == pytest.approx(own[1] - own[0])
        assert one["p_value"] == back["metrics"][name]["p_value"]
        low, high = back["metrics"][name]["interval"]
        assert one["interval"] == pytest.approx([-high, -low])


def test_three_tables_cannot_separate_even_opposites(cli):
    a, b = write_run("a", made_up.backwards, tables=3), write_run("b", tables=3)
    spearman = cli("compare", a, b, "--json").json["metrics"]["spearman"]
    assert (spearman["p_value"], spearman["better"], spearman["interval"][0]) == (0.25, None, 0)
    assert "cannot separate" in cli("compare", a, b).out


def test_equal_runs_differ_in_nothing_whatever_their_repeats():
    a, b = write_run("a", made_up.fixed), write_run("a", made_up.fixed, repeats=3)
    found = api.compare(a, b).as_dict()
    assert {one["p_value"] for one in found["metrics"].values()} == {1}
    assert (found["flipped"], found["prompt_diff"]) == ([], None)


def test_what_changed_in_the_prompt_and_settings_is_shown_as_text(cli):
    a = write_run("agent", model="m", prompt="Rank them.\nBe brief.")
    warm = ModelSettings(name="m", temperature=0.7, concurrency=1)
    b = write_run("agent", model=warm, prompt=f"Rank them.\n{HOSTILE}")
    settings = cli("compare", a, b, "--json").json["settings"]
    assert set(settings) == {"prompt", "model.temperature"}
    printed = cli("compare", a, b, "--markdown", "diff.md").out
    assert "\n-Be brief.\n+</script>" in printed
    assert "\x1b" not in printed
    assert "\n````diff\n" in Path("diff.md").read_text()


def test_overlapping_runs_say_what_was_compared():
    a, b = write_run("a", tables=8), write_run("b", finished=10)
    found = api.compare(a, b).as_dict()
    assert (found["cases"], found["tables"]) == (10, 4)
    assert found["warnings"] == [
        "Only 10 of A's 24 cases are compared.",
        "B is incomplete: 10 of 21 are finished.",
        "Only 10 of B's 21 cases are compared.",
    ]


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"oracle": "two"}, "different oracles"),
        ({"tables": ["other"]}, "no finished case in common"),
        ({"split": "test"}, "learned from different tables"),
    ],
)
@pytest.mark.parametrize("track", ["oracle-informed", "pilot"])
def test_runs_on_other_ground_are_refused(cli, change, why, track):
    a = write_run("a", track=track)
    outcome = cli("compare", a, write_run("b", track="oracle-informed", **change))
    assert (outcome.code, outcome.out) == (2, "")
    assert why in outcome.err
