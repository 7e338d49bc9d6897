"""What an agent may know, and that it knows no more."""

from pathlib import Path

import pytest

import synthony_eval as api
from synthony_eval import InputError
from tests.provider.script import Call, Say, echo
from tests.tiny_suite import made_up_cells

TRACKS = {
    "zero-knowledge": ["random", "heuristic", "vanilla"],
    "registry": ["zero-shot", "synthony-no-factors", "synthony-no-stress-no-factors", "example"],
    "oracle-informed": [
        *("best-fixed", "majority", "knn", "logistic", "tree", "few-shot", "hybrid", "agentic"),
        *("synthony", "synthony-no-stress", "synthony-calibrated", "zero-shot-calibrated"),
        "learned",
    ],
    "pilot": ["pilot", "agentic-pilot"],
}


def listed_tracks():
    """Each agent's track, as `list agents` gives it."""
    return {item.name: item.description.rpartition("(")[2][:-1] for item in api.available("agents")}


def test_each_built_in_agent_has_its_track(tiny_suite):
    [example] = api.run(agent="example", suite="tiny")
    tracks = listed_tracks() | {"example": example.header.agent.track}
    assert tracks == {name: track for track, names in TRACKS.items() for name in names}


@pytest.mark.parametrize(
    ("template", "more", "track"),
    [
        ("{{ candidates }}", "", "zero-knowledge"),
        ("{{ candidates }}", "registry: calibrated", "zero-knowledge"),
        ("{{ registry }}", "", "registry"),
        ("{{ registry }}", "registry: calibrated", "oracle-informed"),
        ("{% if false %}{{ examples }}{% endif %}.", "", "oracle-informed"),
        ("{{ engine }}", "", "oracle-informed"),
        ("{{ engine }}", "settings: {fit_factors: false}", "registry"),
        ("Go.", "tools: [inspect_profile, inspect_columns]", "zero-knowledge"),
        ("Go.", "tools: [look_up_synthesizer]", "registry"),
        ("Go.", "tools: [similar_tables]", "oracle-informed"),
        ("Go.", "tools: [run_trial]", "pilot"),
    ],
)
def test_the_track_follows_from_the_prompts_inputs_and_the_tools(template, more, track):
    Path("agents").mkdir()
    Path("agents/p.j2").write_text(template)
    Path("agents/a.yaml").write_text(f"strategy: llm\nprompt: p.j2\n{more}")
    assert listed_tracks()["a"] == track


def test_a_file_cannot_claim_a_track(tiny_suite):
    Path("a.yaml").write_text("strategy: knn\ntrack: zero-knowledge")
    with pytest.raises(InputError, match="unknown key 'track'"):
        api.run(agent="a.yaml", suite="tiny")


def use_every_tool(seen):
    if "tools" not in seen.body or seen.messages[-1]["role"] == "tool":
        return echo(seen)
    arguments = {
        "look_up_synthesizer": {"name": "CART"},
        "run_trial": {"name": "CART", "size": "small"},
    }
    tools = [tool.name for tool in api.available("tools")]
    return Say(calls=tuple(Call(name, arguments.get(name, {})) for name in tools))


@pytest.mark.slow
@pytest.mark.parametrize("split", ["test", "all"])
def test_a_tables_own_measurements_change_nothing_that_it_is_ranked_with(
    tiny_suite, provider, split
):
    provider.script = use_every_tool
    tiny_suite.definition.update(tables=["t0", "t1", "t2"], test=["t0"], intents=["utility"])
    options = {
        "agent": [name for names in TRACKS.values() for name in names],
        "suite": "tiny",
        "split": split,
        "model": provider.settings(),
        "cache": False,
    }

    def observe(changed=None):
        """For t0: each agent's messages and answer, with any fitted factors; and its score."""
        cells = (made_up_cells(t, world=int(t == changed)) for t in tiny_suite.profiles)
        tiny_suite.cells = [cell for table in cells for cell in table]
        for cell in tiny_suite.cells:
            cell["cpu_seconds"] = 3.0 if cell["table"] == changed else 1.0
        tiny_suite.write()
        seen, scores = {}, {}
        for run in api.run(**options):
            result = run.results[0]
            calls = [call.request.messages for call in run.calls() if call.case == result.case]
            sent = [[message.get("content") for message in call] for call in calls]
            seen[run.header.label] = sent, result.ranking, result.reason
            scores[run.header.label] = result.metrics
        return seen, scores

    seen, scores = observe()
    seen_after, scores_after = observe(changed="t0")
    assert seen_after == seen
    assert scores_after != scores

    # The same probe does notice a change in a training table, and only for those allowed to.
    seen_after, _ = observe(changed="t1")
    moved = {label.split(" · ")[0] for label in seen if seen_after[label] != seen[label]}
    assert {"few-shot", "agentic", "zero-shot-calibrated", "knn", "learned", "pilot"} <= moved
    assert moved <= {*TRACKS["oracle-informed"], *TRACKS["pilot"]}
