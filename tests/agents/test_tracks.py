"""What an agent may know, and that it knows no more."""

from pathlib import Path

import pytest

import synthony_eval as api
from synthony_eval import InputError
from tests.provider.script import Call, Say, echo
from tests.tiny_suite import made_up_cells, made_up_profile, made_up_trials

TRACKS = {
    "zero-knowledge": ["random", "heuristic", "vanilla", "briefed"],
    "registry": ["zero-shot", "synthony-no-factors", "synthony-no-stress-no-factors", "example"],
    "oracle-informed": [
        *("best-fixed", "majority", "knn", "logistic", "tree", "few-shot", "hybrid", "agentic"),
        *("synthony", "synthony-no-stress", "synthony-calibrated", "zero-shot-calibrated"),
        *("learned", "briefed-scores", "briefed-agentic"),
    ],
    "pilot": ["pilot", "agentic-pilot"],
}


def listed_tracks():
    """Each agent's track, as `list agents` gives it."""
    return {item.name: item.description.rpartition("(")[2][:-1] for item in api.available("agents")}


def test_each_built_in_agent_has_its_track(tiny_suite):
    [example] = api.run(agent="example", suite="tiny")
    tracks = listed_tracks() | {"example": example.header.agent.track}
    del tracks["per-candidate"]  # It needs a model, and is run in test_public_parts.py.
    assert tracks == {name: track for track, names in TRACKS.items() for name in names}


@pytest.mark.parametrize(
    ("template", "more", "track"),
    [
        ("{{ candidates }}", "", "zero-knowledge"),
        ("{{ candidates }}", "registry: calibrated", "zero-knowledge"),
        ("{{ registry }}", "", "registry"),
        ("{{ registry }}", "registry: calibrated", "oracle-informed"),
        ("{% if false %}{{ examples }}{% endif %}.", "", "oracle-informed"),
        ("{{ table }} {{ traits }} {{ stable_order }}", "", "zero-knowledge"),
        ("{{ mean_scores }}", "", "oracle-informed"),
        ("{{ neighbours }}", "", "oracle-informed"),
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


@pytest.fixture
def observe(tiny_suite, provider):
    """Runs every built-in agent, on a suite of twins in which one family may be measured anew."""
    provider.script = use_every_tool
    families = ["t0", "t1", "t2", "t3"]
    twins = {f"{name}-small": {"source": name, "rows": 300} for name in families}
    tiny_suite.profiles |= {name: made_up_profile(rows=300, skew=n) for n, name in enumerate(twins)}
    tiny_suite.definition.update(
        tables=families,
        derived=twins,
        test=[],
        folds=4,
        train_folds=2,
        intents=["utility=1,privacy>=0.8"],
        candidates=["AIM", "CART", "SMOTE", "TVAE"],
    )

    def run_all(split, changed=None, trials_too=False):
        """By agent and table: the messages and the answer, with any fitted factors; the score."""
        tiny_suite.cells, tiny_suite.trials = [], []
        for table in (*families, *twins):
            world = int(table[:2] == changed)
            cells = made_up_cells(table, world)
            tiny_suite.cells += [cell | {"cpu_seconds": 1.0 + 2 * world} for cell in cells]
            tiny_suite.trials += made_up_trials(table, world if trials_too else 0)
        for trial in tiny_suite.trials:
            trial["cpu_seconds"] /= 2
        agents = [name for names in TRACKS.values() for name in names]
        options = {"split": split, "model": provider.settings(), "cache": False}
        seen, scores = {}, {}
        for run in api.run(agent=agents, suite=tiny_suite.write().name, **options):
            calls = list(run.calls())
            for result in run.results:
                requests = [call.request for call in calls if call.case == result.case]
                sent = [[message.get("content") for message in r.messages] for r in requests]
                key = run.header.agent.name, result.table
                assert result.status == "ranked"
                seen[key] = sent, result.ranking, result.reason, result.trials
                scores[key] = result.metrics, result.best_fixed
        return seen, scores

    return run_all


@pytest.mark.slow
def test_a_test_familys_measurements_change_nothing_that_it_is_ranked_with(observe):
    seen, scores = observe("test")
    family = min(table for _, table in seen)
    seen_after, scores_after = observe("test", changed=family)
    moved = {key for key in seen if seen_after[key] != seen[key]}
    assert not {table for _, table in moved} & {family, f"{family}-small"}
    assert scores_after["random", family] != scores["random", family]

    # The other test family learns from this one, so there the same probe does notice the change.
    agents = {agent for agent, _ in moved}
    assert {"few-shot", "agentic", "zero-shot-calibrated", "knn", "learned", "pilot"} <= agents
    assert {"briefed-scores", "briefed-agentic"} <= agents
    assert agents <= {*TRACKS["oracle-informed"], *TRACKS["pilot"]}


@pytest.mark.slow
def test_a_test_familys_measurements_and_trials_change_nothing_in_the_train_split(observe):
    before = observe("train")
    family = min({"t0", "t1", "t2", "t3"} - {table for _, table in before[0]})
    assert observe("train", changed=family, trials_too=True) == before
