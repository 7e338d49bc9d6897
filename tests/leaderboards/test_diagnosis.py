import json
from pathlib import Path
from statistics import fmean

import pytest

import synthony_eval as api
from tests.leaderboards import made_up
from tests.leaderboards.made_up import HOSTILE, write_run
from tests.tuning import planted


def moving(first=(), last=(), order=made_up.perfect):
    def rank(solution, shown):
        rest = [name for name in order(solution, shown) if name not in (*first, *last)]
        return (*first, *rest, *last)

    return rank


def sometimes_invalid(solution, shown):
    return None if shown[0] < "C" else made_up.fixed(solution, shown)


def diagnosed(rank, **run):
    return api.diagnose(write_run("agent", rank, **run)).as_dict()


@pytest.mark.slow
def test_a_models_planted_bias_is_named_first_by_diagnose_and_compare(cli, provider):
    provider.script = planted.biased
    Path("cured.j2").write_text(f"{{{{ candidates }}}} Do not overrate {planted.FAVOURITE}.")
    model = {"model": provider.model, "api_base": provider.url, "split": "train"}
    suite = planted.write_suite().name
    cured, biased = api.run(agent="briefed", prompt=["cured.j2", "briefed"], suite=suite, **model)

    said = cli("diagnose", biased.path).out
    assert said.split("\n- ")[1].startswith(f"It overrates {planted.FAVOURITE} by")
    assert f"Reason  {planted.FAVOURITE} is the best." in said
    compared = cli("compare", cured.path, biased.path, "--fail-if-worse")
    assert compared.out.split("\n- ")[1].startswith(f"B ranks {planted.FAVOURITE} 9.0 places high")
    assert (compared.code, compared.err) == (1, "Failed: B is worse beyond noise.\n")


@pytest.mark.parametrize(
    ("rank", "named"),
    [
        (moving(first=["AIM", "DPCART"]), {"overrates AIM", "overrates DPCART"}),
        (moving(last=["CART"]), {"underrates CART"}),
        (moving(first=["DPCART"], order=made_up.noisy(0.05)), {"overrates DPCART"}),
    ],
)
def test_the_misplaced_synthesizers_are_named_and_those_they_displace_are_not(rank, named):
    findings = diagnosed(rank)["findings"]
    blamed = [line[3:].partition(" by ")[0] for line in findings if "places on average" in line]
    assert set(blamed) == named
    assert findings[0].startswith(f"It {blamed[0]}")


def test_the_shares_of_the_pairs_and_of_the_invalid_answers_add_up(cli):
    path = write_run("agent", sometimes_invalid, repeats=2)
    diagnosis, summary = cli("diagnose", path, "--json").json, api.read_run(path).summary
    shares = [pair["share"] for pair in diagnosis["pairs"]]
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) + diagnosis["invalid"]["share"] == pytest.approx(1)
    assert sum(part["share"] for part in diagnosis["by_intent"].values()) == pytest.approx(1)
    assert diagnosis["invalid"]["errors"] == {"The reply holds no ranking.": summary.failed}
    assert diagnosis["findings"][0].startswith(f"{summary.failed} of 42 answers are invalid")
    assert diagnosis["worst_cases"][0]["pair_regret"] == 0.5


def test_one_wrong_pair_is_the_whole_loss():
    def swap_the_best(solution, shown):
        first, second, *rest = solution.ranking
        return second, first, *rest

    diagnosis = diagnosed(swap_the_best, tables=1, intents=("utility",))
    best, second, *_ = made_up.truth("t0", "utility")[0].ranking
    assert diagnosis["pairs"] == [{"above": second, "below": best, "share": pytest.approx(1)}]
    assert diagnosis["swapped_pair_regret"] is None


def test_a_bias_on_one_intent_is_put_down_to_it():
    privacy = [made_up.truth(f"t{n}", "privacy")[0] for n in range(7)]
    diagnosis = diagnosed(lambda s, shown: moving(["DPCART"] if s in privacy else ())(s, shown))
    assert diagnosis["by_intent"]["privacy"]["overrated"] == ["DPCART"]
    assert diagnosis["by_intent"]["utility"]["pair_regret"] == 0
    assert "worst on privacy" in diagnosis["findings"][1]


@pytest.mark.parametrize(
    ("rank", "place", "finding"),
    [
        (made_up.perfect, 0, "It loses nothing"),
        (made_up.invalid, 0, "21 of 21 answers are invalid (100% of the loss)"),
        (made_up.echo, 0, "21 of 21 answers only repeat the order shown"),
        (made_up.echo, -1, "Its answers follow the order shown"),
        (made_up.noisy(100), -1, "Nothing shows that it reads the table"),
        (made_up.fixed, -1, "Its answers do not depend on the table"),
        (made_up.noisy(0.02), -1, "It reads the table"),
        (made_up.backwards, -1, "It misreads the table"),
    ],
)
def test_the_kind_of_failure_is_said_in_words(cli, rank, place, finding):
    path = write_run("agent", rank)
    assert cli("diagnose", path, "--json").json["findings"][place].startswith(finding)
    assert finding in cli("diagnose", path).out


def test_a_models_reason_stays_text(cli):
    printed = cli("diagnose", write_run("agent", made_up.fixed, reason=HOSTILE)).out
    assert "[bold red]x[/]" in printed
    assert "\x1b" not in printed


def test_it_warns_of_test_tables_of_tuned_tables_and_of_edits():
    def warnings(prompt, split):
        return " ".join(diagnosed(made_up.fixed, prompt=prompt, split=split)["warnings"])

    assert warnings("{# tuned-on: other #}", "train") == ""
    assert "tuned on these tables" in warnings("{#- Tuned on: other,\n t3 -#}", "train")
    assert "--suite standard --split train" in warnings("Rank.", "test")
    path = write_run("agent", made_up.fixed)
    *lines, last = map(json.loads, path.read_text().splitlines())
    last["metrics"]["pair_regret"] = 0.0
    path.write_text("".join(json.dumps(line) + "\n" for line in (*lines, last)))
    assert "edited" in api.diagnose(path).as_dict()["warnings"][0]


def test_a_run_with_no_finished_case_is_refused(cli):
    outcome = cli("diagnose", write_run("agent", finished=0))
    assert (outcome.code, "no finished case" in outcome.err) == (2, True)


def swayed(solution, shown):
    """Ranks by the truth, but favours what is shown first."""
    return tuple(sorted(shown, key=lambda name: solution.ranking.index(name) + shown.index(name)))


@pytest.mark.parametrize(
    ("rank", "repeats", "helps", "advice"),
    [
        (swayed, 1, True, "Voting is likely to help"),
        (swayed, 5, True, "Voting helps: pair regret is"),
        (made_up.echo, 3, False, "Voting cannot help"),
        (made_up.fixed, 3, False, "Voting has little to gain"),
        (made_up.fixed, 1, False, "To see whether voting would help"),
    ],
)
def test_it_says_when_voting_would_help(cli, rank, repeats, helps, advice):
    path = write_run("agent", rank, model="m", repeats=repeats)
    assert api.diagnose(path).as_dict()["voting"]["helps"] == helps
    assert advice in cli("diagnose", path).out


def test_following_the_order_shown_and_agreement_are_mean_rank_correlations():
    run = api.read_run(write_run("agent", swayed, repeats=2))

    def correlation(a, b):
        return 1 - 6 * sum((place - b.index(name)) ** 2 for place, name in enumerate(a)) / 990

    diagnosis, results = api.diagnose(run).as_dict(), run.results
    following = fmean(correlation(result.ranking, result.shown) for result in results)
    agreement = fmean(
        correlation(a.ranking, b.ranking) for a, b in zip(*[iter(results)] * 2, strict=True)
    )
    assert diagnosis["order_shown"]["spearman"] == pytest.approx(following)
    assert diagnosis["agreement"] == pytest.approx(agreement)


def test_a_kind_of_table_with_a_few_answers_is_not_named_as_the_worst():
    small = made_up.truth("t3", "utility")[0]
    rank = made_up.noisy(0.1)
    diagnosis = diagnosed(lambda s, shown: s.ranking[::-1] if s is small else rank(s, shown))
    (named,) = (line for line in diagnosis["findings"] if "kinds of table" in line)
    assert (
        max(diagnosis["by_stress"].items(), key=lambda item: item[1]["pair_regret"])[0] == "small"
    )
    assert "small" not in named
