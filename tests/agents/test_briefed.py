"""The prompts that state the task."""

import json
import re

import pytest

import synthony_eval as api
from tests.provider.script import Call, Say, echo

BRIEFED = ["briefed", "briefed-scores", "briefed-agentic"]
TRAITS = {
    "repeated_share": 0.01,
    "sparsity": 0.42,
    "mean_association": 0.13,
    "best_association": 0.37,
    "point_mass_share": 0.05,
    "target_numeric": False,
    "target_association": 0.61,
    "target_top_share": 0.5,
}


@pytest.fixture
def suite(tiny_suite):
    for profile in tiny_suite.profiles.values():
        profile["traits"] = TRAITS
        profile["stress"]["zipf"]["columns"] = ["town"]
    return tiny_suite.write()


def messages(agent, case="t1/privacy", **options):
    return [
        message["content"] for message in api.preview(agent, case, suite="tiny", **options).messages
    ]


@pytest.mark.parametrize("agent", BRIEFED)
def test_the_brief_is_the_same_for_a_whole_repeat_and_is_most_of_the_prompt(suite, agent):
    first, second = messages(agent), messages(agent, "t2/utility")
    assert first[0] == second[0] != messages(agent, repeat=1)[0]
    assert first[0] != messages(agent, seed=1)[0]
    assert first[1].split("Candidates")[1] != second[1].split("Candidates")[1]
    assert len(first[0]) > 0.7 * len("".join(first))


def test_briefed_shows_the_traits_if_the_profile_has_them(suite):
    assert "sparsity: 0.42\n" in messages("briefed")[1]
    del suite.profiles["t1"]["traits"]
    suite.write()
    assert "sparsity" not in messages("briefed")[1]


@pytest.mark.parametrize(
    ("intent", "formula"),
    [
        ("fidelity", "shapes"),
        ("utility=3,privacy=1", "0.75 x utility + 0.25 x privacy"),
        ("utility=1,privacy>=0.8", "utility - max(0, 0.8 - privacy)"),
    ],
)
def test_the_intents_value_is_spelt_out(suite, intent, formula):
    suite.definition["intents"] = [intent]
    suite.write()
    assert f"\nValue = {formula}\n" in messages("briefed", None)[1]


def test_briefed_scores_gives_the_training_means_and_how_the_leads_vary(suite):
    suite.definition["candidates"] = ["AIM", "CART"]
    for cell in suite.cells:
        by_table = {"t3": 0.5, "t4": 0.7, "t5": 0.9} if cell["synthesizer"] == "CART" else {}
        cell["scores"]["shapes"] = by_table.get(cell["table"], 0.2)
    suite.write()
    brief, case = messages("briefed-scores", "t0/fidelity")
    assert "- CART: shapes 0.700 (0.082), pairs" in brief
    assert "\nAIM 0.200 (0.082)\n" in case


def test_no_table_or_column_is_named_even_by_a_tool(suite, provider):
    def call_every_tool(seen):
        if "tools" not in seen.body or seen.messages[-1]["role"] == "tool":
            return echo(seen)
        names = [tool["function"]["name"] for tool in seen.body["tools"]]
        return Say(calls=tuple(Call(name) for name in names if name != "submit_ranking"))

    provider.script = call_every_tool
    *_, agentic = api.run(agent=BRIEFED, suite="tiny", intent="utility", model=provider.settings())
    words = {
        word for seen in provider.requests for word in re.findall(r"\w+", json.dumps(seen.body))
    }
    assert not words & {"age", "town", *suite.profiles}

    sent = list(agentic.calls())[-1].request.messages
    traits, means, nearest = (json.loads(m["content"]) for m in sent if m["role"] == "tool")
    assert traits == TRAITS
    assert means["CART"].keys() == {"mean", "lead_sd"}
    assert [len(table["scores"]) for table in nearest] == [10] * 3


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("AIM", ["epsilon {epsilon:g}."]),
        ("DPCART", ["epsilon {epsilon:g}."]),
        ("ARF", ["{trees} trees", "{min_leaf} real rows"]),
        ("BayesianNetwork", ["{bins} bins", "{max_parents} parents"]),
        ("CART", ["{min_leaf} real rows"]),
        ("SMOTE", ["{neighbours} nearest"]),
        *(
            pytest.param(name, ["{steps:,} training steps"], marks=pytest.mark.slow)
            for name in ("AutoDiff", "NFlow", "TabDDPM", "TVAE")
        ),
    ],
)
def test_a_description_states_the_synthesizers_real_defaults(suite, name, phrases):
    [line] = (line for line in messages("briefed")[0].splitlines() if line.startswith(f"- {name}:"))
    settings = api.create_synthesizer(name).settings
    for phrase in phrases:
        assert phrase.format(**settings) in line
