import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import synthony_eval as api
from synthony_eval import InputError, SynthonyError
from synthony_eval.synthesis.synthesizers import methods
from tests.provider.script import Call, Say, echo

PRIVATE = {"AIM", "DPCART"}


@pytest.fixture
def patients():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 80, 300)
    frame = pd.DataFrame(
        {
            "age at entry": age,
            "bill": np.append(rng.lognormal(3, 1, 299).round(2), 98765.25),
            "ward": rng.choice(["Wisteria", "Larkspur", "Foxglove"], 300),
            "dose": 31415,
            "relapsed": np.where(age + rng.normal(0, 10, 300) > 50, "yes", "no"),
        }
    )
    frame.to_csv("my patients.csv", index=False)
    return frame


@pytest.mark.slow
def test_each_intent_gets_its_own_answer_and_privacy_never_gets_a_copier():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(3000, 6)).cumsum(axis=1).round(2), columns=list("abcdef"))
    privacy, pairs = (
        api.recommend(frame, i, target="f", suite="wide") for i in ("privacy", "relationships")
    )
    assert sorted(privacy.ranking) == sorted(methods.CANDIDATES)
    assert privacy.ranking[-1] == "SMOTE"
    assert privacy.ranking[0] not in PRIVATE | {"CART", "ARF"}
    assert pairs.ranking[0] in ("CART", "SMOTE")


def test_it_explains_itself_and_ends_with_a_command_that_works(patients, tiny_suite, cli):
    patients.to_csv("my patients.csv", index=False, sep=";", decimal=",")
    tiny_suite.definition["candidates"] = ["CART", "SMOTE", "BayesianNetwork"]
    flags = (
        "--suite",
        tiny_suite.write().name,
        "--target",
        "relapsed",
        "--kind",
        "dose=categorical",
    )
    shown = cli("recommend", "my patients.csv", *flags).out
    for part in (
        "80% range",
        "CPU time",
        "skewness up to 17.3, in bill",
        "Like t",
        "no guarantee",
        "raw method",
    ):
        assert part in shown
    advice = cli("recommend", "my patients.csv", *flags, "--json").json
    assert shown.splitlines()[-1] == advice["command"]
    assert "dose=categorical" in advice["command"]
    done = cli(*shlex.split(advice["command"])[1:], "--json")
    assert (done.json["method"], done.json["protected"]) == (advice["ranking"][0], True)


def test_the_command_for_a_private_method_asks_for_its_domain(patients, tiny_suite, cli):
    advice = cli("recommend", "my patients.csv", "--suite", "tiny", "--require-dp", "--json").json
    command = shlex.split(advice["command"])[1:]
    refused = cli(*command)
    assert (refused.code, Path("releases").exists()) == (2, False)
    assert "Fill in the blanks in my patients-domain.json" in " ".join(refused.err.split())
    domain = {name: {"low": 0, "high": 100} for name in ("age at entry", "bill", "dose")}
    domain |= {"ward": {"levels": ["Foxglove", "Larkspur"]}, "relapsed": {"levels": ["yes", "no"]}}
    Path("my patients-domain.json").write_text(json.dumps(domain))
    done = cli(*command, "--set", "epsilon=0.1", "--json")
    assert (done.code, done.err, done.json["protected"]) == (0, "", True)


def test_the_command_names_a_person_where_none_is_clear(patients, tiny_suite, cli):
    tiny_suite.definition["candidates"] = ["CART", "SMOTE"]
    rows = np.arange(300)
    patients.assign(order_id=rows // 2, konto_id=rows // 6).to_csv("orders.csv", index=False)
    advice = cli("recommend", "orders.csv", "--suite", tiny_suite.write().name, "--json").json
    assert cli(*shlex.split(advice["command"])[1:], "--json").json["person"] == "konto_id"


def test_candidates_that_tie_go_by_their_other_scores(patients, tiny_suite):
    for cell in tiny_suite.cells:
        name = cell["synthesizer"]
        luck = (cell["seed"] - 1) / 50 if name == "AIM" else 0
        privacy = {"AIM": 0.97, "TVAE": 0.96, "NFlow": 0.80}.get(name, 0.1)
        utility = {"AIM": 0.1, "TVAE": 0.6}.get(name, 0.9)
        cell["scores"] = {
            "shapes": 0.9,
            "pairs": 0.9,
            "utility": utility,
            "privacy": privacy + luck,
        }
    advice = api.recommend(patients, "privacy", suite=tiny_suite.write().name)
    ties = [(one.name, one.tied_with) for one in advice.candidates[:3]]
    assert ties == [("TVAE", None), ("AIM", "TVAE"), ("NFlow", None)]


def test_weights_may_be_typed_or_given_as_a_mapping(patients, tiny_suite):
    typed = api.recommend(patients, "pairs=1,privacy=2", suite="tiny")
    first = typed.candidates[0]
    assert api.recommend(patients, {"privacy": 2, "pairs": 1}, suite="tiny") == typed
    weighted = (first.scores["pairs"].mean + 2 * first.scores["privacy"].mean) / 3
    assert first.score.mean == pytest.approx(weighted)
    assert first.score.low < first.score.mean < first.score.high


@pytest.mark.parametrize("agent", ["learned", "best-fixed", "synthony-no-factors"])
def test_requiring_dp_leaves_only_those_with_a_guarantee(patients, tiny_suite, agent):
    advice = api.recommend(patients, "utility", suite="tiny", require_dp=True, agent=agent)
    assert set(advice.ranking) == PRIVATE
    assert set(advice.excluded) == set(methods.CANDIDATES) - PRIVATE
    assert "declared" in advice.notes[-1]


def test_a_time_limit_leaves_out_the_slow(patients, tiny_suite):
    for cell in tiny_suite.cells:
        cell["cpu_seconds"] = 1.0 if cell["synthesizer"] == "CART" else 100.0
    options = {"suite": tiny_suite.write().name, "intent": "privacy"}
    assert api.recommend(patients, time_limit=10, **options).ranking == ["CART"]
    # All the rows, not 70% of them, and five columns where the suite's tables have two.
    with pytest.raises(InputError, match=f"The fastest, CART, needs about {2.5**2 / 0.7:.1f} s"):
        api.recommend(patients, time_limit=1, **options)


def test_it_warns_of_a_table_unlike_any_it_learned_from(patients, tiny_suite):
    advice = api.recommend(patients.sample(60_000, replace=True), "utility", suite="tiny")
    assert "rows (higher)" in advice.warnings[0]
    assert "--target" in advice.warnings[1]
    assert "5,000 of the rows" in advice.notes[0]


def test_a_benchmark_table_is_not_forecast_from_its_own_results(shared):
    advice = api.recommend(shared / "tables/insurance.csv", target="charges", suite="paper")
    assert "insurance" not in [one.table for one in advice.similar]


@pytest.mark.parametrize("share", [False, True])
def test_a_model_is_told_no_value_and_names_only_when_asked(patients, tiny_suite, provider, share):
    def look_at_everything(seen):
        if seen.messages[-1]["role"] == "tool":
            return echo(seen)
        return Say(
            calls=(
                Call("inspect_profile", {}),
                Call("inspect_columns", {}),
                Call("similar_tables", {}),
            )
        )

    for profile in tiny_suite.profiles.values():
        profile["stress"]["zipf"]["columns"] = ["town"]
    tiny_suite.write()
    sent = []
    provider.script = lambda seen: sent.append(json.dumps(seen.body)) or look_at_everything(seen)
    Path("p.j2").write_text('{{ columns }} {{ profile }} Candidates: {{ candidates | join(", ") }}')
    Path("a.yaml").write_text(
        "strategy: llm\nprompt: p.j2\ntools: [inspect_profile, inspect_columns, similar_tables]"
    )
    advice = api.recommend(
        "my patients.csv",
        suite="tiny",
        target="relapsed",
        agent="a.yaml",
        model=provider.settings(),
        share_column_names=share,
    )
    assert (len(advice.ranking), len(sent)) == (10, 2)
    for value in (
        "Wisteria",
        "Larkspur",
        "Foxglove",
        "98765",
        "98770",
        "31415",
        "31420",
        "patients",
    ):
        assert value not in sent[-1]
    assert ("town" in sent[-1]) == share
    assert [name in sent[-1] for name in patients.columns] == [share] * 5


def test_a_model_that_gives_no_ranking_is_not_answered_for(patients, tiny_suite, provider):
    provider.script = lambda seen: Say("I would rather not.")
    with pytest.raises(SynthonyError, match="briefed gave no ranking"):
        api.recommend(patients, suite="tiny", model=provider.settings())


@pytest.mark.slow
def test_a_pilot_really_tries_those_that_are_installed(patients, tiny_suite, cli, monkeypatch):
    monkeypatch.setattr(methods, "has_extra", lambda extra: False)
    strengths = {"SMOTE": 0.5, "CART": 0.5, "TVAE": 0.5}
    tiny_suite.definition["candidates"] = [*strengths, "AIM", "DPCART", "ARF"]
    for cell in tiny_suite.cells:
        luck = (int(cell["table"][1]) + len(cell["synthesizer"]) + ord(cell["synthesizer"][0])) % 3
        cell["scores"]["pairs"] = strengths.get(cell["synthesizer"], 0.1) + luck / 50
        cell["cpu_seconds"] = 100.0
    flags = ("--suite", tiny_suite.write().name, "--intent", "relationships", "--json")
    done = cli("recommend", "my patients.csv", "--pilot", *flags)
    assert set() < {trial["synthesizer"] for trial in done.json["trials"]} <= {"SMOTE", "CART"}
    assert all(0.6 < trial["scores"]["pairs"] < 1 for trial in done.json["trials"])
    assert "Trial 1: " in done.err
    assert "TVAE is not installed, and had no trial." in done.json["warnings"]


def test_a_suite_may_have_synthesizers_that_are_not_built_in(patients, tiny_suite, cli):
    names = {"CART": "Mine", "SMOTE": "Yours"}
    tiny_suite.definition["candidates"] = list(names.values())
    for cell in tiny_suite.cells + tiny_suite.trials:
        cell["synthesizer"] = names.get(cell["synthesizer"], cell["synthesizer"])
    flags = ("--suite", tiny_suite.write().name, "--intent", "privacy", "--pilot", "--json")
    advice = cli("recommend", "my patients.csv", *flags).json
    assert (advice["command"], advice["trials"]) == (None, [])
    assert "is not built in" in advice["warnings"][-1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--intent privcy", "Did you mean 'privacy'"),
        ("--target relapse", "Did you mean 'relapsed'"),
        ("--target dose", "fewer than two different values"),
        ("--pilot --intent utility", "Name one with --target"),
        ("--pilot --agent knn", "runs no trials"),
        ("--agent zero-shot", "No model is named"),
        ("--agent knn --model openai/m", "uses no model"),
        ("--time-limit 0", "time limit"),
    ],
)
def test_bad_input_names_its_cause(patients, tiny_suite, cli, flags, message):
    done = cli("recommend", "my patients.csv", "--suite", "tiny", *flags.split())
    assert (done.code, done.out) == (2, "")
    assert message in done.err


def test_an_answer_that_run_refuses_is_refused_here_too(patients, tiny_suite):
    class Unordered:
        async def rank(self, case):
            return api.Answer(set(case.candidates))

    with pytest.raises(SynthonyError, match="A ranking is a list of names"):
        api.recommend(patients, suite="tiny", agent=Unordered)


def test_a_floor_passes_over_the_copier_and_warns_if_it_may_be_missed(patients, tiny_suite):
    for cell in tiny_suite.cells:
        scores = {"SMOTE": (0.7, 0.1), "TVAE": (0.6, 0.85)}.get(cell["synthesizer"], (0.2, 0.9))
        cell["scores"]["utility"], cell["scores"]["privacy"] = scores
    plain, met, missed = (
        api.recommend(patients, intent, target="relapsed", suite=tiny_suite.write().name)
        for intent in ("utility", "utility=1,privacy>=0.8", "utility=1,privacy>=0.9")
    )
    assert [advice.ranking[0] for advice in (plain, met, missed)] == ["SMOTE", "TVAE", "TVAE"]
    assert missed.candidates[0].score.mean == pytest.approx(0.55)
    assert "floor" not in " ".join(met.warnings)
    assert "TVAE may miss your floor of 0.9 on privacy" in " ".join(missed.warnings)


def test_a_benchmark_tables_twins_are_left_out_with_it(patients, tiny_suite):
    tiny_suite.definition.update(tables=["t0", "t2", "t4"], test=[])
    tiny_suite.definition["derived"] = {"t1": {"source": "t0"}, "t3": {"source": "t2"}}
    patients.rename(columns={"age at entry": "age", "ward": "town"}).to_csv("t0.csv", index=False)
    advice = api.recommend("t0.csv", "privacy", suite=tiny_suite.write().name)
    assert {table.table for table in advice.similar} in ({"t2", "t4"}, {"t3", "t4"})
