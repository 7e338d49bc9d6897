from itertools import combinations
from pathlib import Path

import pytest

import synthony_eval as api
from synthony_eval import ModelSettings
from tests.leaderboards import made_up
from tests.leaderboards.made_up import HOSTILE, write_run


def test_a_real_difference_has_its_interval_p_value_and_flipped_cases(cli):
    a, b = write_run("backwards", made_up.backwards), write_run("perfect")
    compared = cli("compare", a, b, "--json").json
    spearman = compared["metrics"]["spearman"]
    assert (spearman["difference"], spearman["p_value"], spearman["better"]) == (2, 2 / 2**7, "b")
    assert 0 < spearman["interval"][0] < 2
    assert [flip["better"] for flip in compared["flipped"]] == ["b"] * 21
    assert [compared["better"], compared["metrics"]["pair_regret"]["better"]] == ["b", "b"]
    assert compared["metrics"]["skill"]["better"] == "b"
    sentence = "is better beyond noise (pair regret {} for A and {} for B, p 0.016)."
    assert "B " + sentence.format("1.000", "0.000") in cli("compare", a, b).out
    assert "A " + sentence.format("0.000", "1.000") in cli("compare", b, a).out


@pytest.mark.parametrize("tables", [6, 9, 20])
def test_every_verdict_and_p_value_agrees_with_its_interval(tables):
    names = [f"t{n}" for n in range(tables)] + ["t0+a", "t0+b", "t1+a"]
    runs = [
        api.read_run(write_run("agent", made_up.noisy(noise), tables=names))
        for noise in (0.05, 0.07, 0.1, 0.14)
    ]
    verdicts = set()
    for a, b in combinations(runs, 2):
        for metric in api.compare(a, b).as_dict()["metrics"].values():
            low, high = metric["interval"]
            holds_zero = (low is None or low <= 0) and (high is None or high >= 0)
            assert holds_zero == (metric.get("adjusted_p_value", metric["p_value"]) > 0.05)
            if "better" in metric:
                assert holds_zero == (metric["better"] is None)
            verdicts.add(holds_zero)
    assert verdicts == {True, False}


def test_the_figures_are_the_runs_own_and_swapping_the_runs_mirrors_them():
    a, b = (api.read_run(write_run("agent", made_up.noisy(n), tables=20)) for n in (0.05, 0.2))
    forth, back = api.compare(a, b).as_dict(), api.compare(b, a).as_dict()
    assert forth == api.compare(a, b).as_dict()
    for name, metric in forth["metrics"].items():
        means = a.summary.metrics[name], b.summary.metrics[name]
        assert (metric["a"], metric["b"]) == pytest.approx(means)
        assert metric["difference"] == pytest.approx(means[1] - means[0])
        assert metric["p_value"] == back["metrics"][name]["p_value"]
        low, high = back["metrics"][name]["interval"]
        assert metric["interval"] == pytest.approx([-high, -low])


def test_three_tables_cannot_separate_even_opposites(cli):
    a, b = write_run("a", made_up.backwards, tables=3), write_run("b", tables=3)
    spearman = cli("compare", a, b, "--json").json["metrics"]["spearman"]
    assert (spearman["p_value"], spearman["better"], spearman["interval"]) == (0.25, None, [-2, 2])
    assert "cannot separate" in cli("compare", a, b).out


def test_equal_runs_differ_in_nothing_whatever_their_repeats():
    a, b = write_run("a", made_up.fixed), write_run("a", made_up.fixed, repeats=3)
    compared = api.compare(a, b).as_dict()
    assert {metric["p_value"] for metric in compared["metrics"].values()} == {1}
    assert (compared["flipped"], compared["prompt_diff"]) == ([], None)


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
    compared = api.compare(a, b).as_dict()
    assert (compared["cases"], compared["tables"]) == (10, 4)
    assert compared["warnings"] == [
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


def two_on_top(solution, shown):
    return "AIM", "DPCART", *(name for name in solution.ranking if name not in ("AIM", "DPCART"))


def test_the_synthesizers_that_moved_are_named_and_flips_show_the_first_picks(cli):
    def three_on_top(solution, shown):
        return *solution.ranking[-3:], *solution.ranking[:-3]

    a = write_run("a")
    reasons = api.compare(a, write_run("b", two_on_top)).as_dict()["reasons"]
    assert {reason.split()[2] for reason in reasons[:-1]} == {"AIM", "DPCART"}
    assert all("places higher on average, which adds" in reason for reason in reasons[:-1])
    flip = api.compare(a, b := write_run("b", three_on_top)).as_dict()["flipped"][0]
    order = list(made_up.truth("t0", "fidelity")[0].ranking)
    assert flip["first_picks"] == {"a": order[:3], "b": order[-3:], "oracle": order[:3]}
    assert "the other 11" in cli("compare", a, b, "--markdown", "diff.md").out
    assert f"| {', '.join(order[-3:])} | {', '.join(order[:3])} |" in Path("diff.md").read_text()


def test_invalid_answers_are_marked_and_the_parts_add_up_to_the_change(cli):
    def flaky(solution, shown):
        return None if shown[0] < "D" else two_on_top(solution, shown)

    a, b = write_run("a", made_up.noisy(0.05)), write_run("b", flaky, repeats=2)
    compared = api.compare(a, b).as_dict()
    parts = sum(pair["change"] for pair in compared["pairs"]) + compared["invalid"]["change"]
    assert parts == pytest.approx(compared["metrics"]["pair_regret"]["difference"])
    assert compared["invalid"]["b"] == api.read_run(b).summary.failed > 0
    assert {flip["invalid"]["b"] for flip in compared["flipped"]} >= {1, 2}
    printed = cli("compare", a, write_run("b", made_up.invalid)).out
    assert "- Invalid answers went from 0 of 21 to 21 of 21, which adds" in printed
    assert "B       invalid: The reply holds no ranking." in printed
    assert "B ranks" not in printed


def test_a_change_on_one_intent_is_put_down_to_it(cli):
    privacy = [made_up.truth(f"t{n}", "privacy")[0] for n in range(7)]
    a = write_run("a")
    b = write_run("b", lambda s, shown: s.ranking[::-1] if s in privacy else s.ranking)
    by_intent = api.compare(a, b).as_dict()["by_intent"]
    assert {name: group["better"] for name, group in by_intent.items() if group["b"]} == {
        "privacy": "a"
    }
    assert (by_intent["utility"]["better"], by_intent["privacy"]["interval"][0] > 0) == (None, True)
    assert "By intent" not in cli("compare", a, b).out
    printed = cli("compare", a, b, "--by", "intent").out
    assert "By intent" in printed
    assert "privacy changed most: from 0.000 to 1.000" in printed


def test_fail_if_worse_fails_only_beyond_noise_or_on_an_unfinished_run(cli):
    good, bad = write_run("good"), write_run("bad", made_up.backwards)
    few = write_run("good", tables=3), write_run("bad", made_up.backwards, tables=3)
    pairs = [(good, bad), (bad, good), (good, good), few, (good, write_run("good", finished=20))]
    assert [cli("compare", *p, "--fail-if-worse", "--json").code for p in pairs] == [1, 0, 0, 0, 1]
    assert cli("compare", good, bad).code == 0


def test_the_hint_never_sends_prompt_work_to_test_tables(cli):
    a, b = (write_run("agent", tables=4, split="train", prompt=text) for text in "ab")
    printed = " ".join(cli("compare", a, b).out.split())
    assert "For more, use --suite standard --split train." in printed
    assert "--split all" not in printed


def test_runs_that_are_not_separated_get_their_costs_a_bound_and_the_cases_to_settle_it(cli):
    def pair(tables):
        cheap = made_up.one_turn(cost=0.00037, seconds=0.2)
        a = write_run("a", made_up.noisy(0.05), model="m", tables=tables)
        return a, write_run("b", made_up.noisy(0.062), model="m", tables=tables, converse=cheap)

    compared = api.compare(*(runs := pair(7))).as_dict()
    low, high = compared["metrics"]["pair_regret"]["interval"]
    assert (compared["better"], compared["largest_loss"]) == (None, {"a": -low, "b": high})
    printed, more = cli("compare", *runs).out, compared["cases_to_settle"]
    assert f"Choosing B gives up at most {high:.3f} of pair regret" in printed
    assert f"About {more} more cases would settle it" in printed
    assert "B at $0.00037 a case and 0.20 s a call" in printed
    assert api.compare(runs[0], runs[0]).as_dict()["cases_to_settle"] is None
