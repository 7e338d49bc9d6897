import json
import os
import shutil
from pathlib import Path

import pytest

import synthony_eval as api
from synthony_eval.benchmark.cases import Solution, shuffled
from synthony_eval.benchmark.scorer import score_ranking
from tests.conftest import ROOT
from tests.provider.script import CANDIDATES, Call, Fail, Say, ranking

ADDED_SINCE_THE_FIRST_RELEASE = ("family", "fold", "checksum", "parser_version")


@pytest.fixture
def make(tiny_suite, provider):
    """Runs an agent on three cases, and returns its file."""

    def run(agent, *answers, **options):
        provider.queue(*answers)
        if agent.startswith(("zero-shot", "agentic")):
            options["model"] = provider.settings(concurrency=1, attempts=1)
        [made] = api.run(
            agent=agent, suite="tiny", progress=False, **{"intent": "privacy"} | options
        )
        return made.path

    return run


@pytest.fixture
def copy_of(make, written={}):  # noqa: B006 (it keeps each agent's file from one test to the next)
    """Like `make`, but runs each agent only once. The suite is the same in every test."""

    def copy(agent):
        if agent not in written:
            written[agent] = make(agent, runs_dir="first").read_text()
        path = Path("runs", f"a-run-of-{agent}.jsonl")
        path.parent.mkdir(exist_ok=True)
        path.write_text(written[agent])
        return path

    return copy


def edit(path, *changes):
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    for change in changes:
        change(lines)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def first(lines, kind):
    return next(line for line in lines if line["type"] == kind)


def verdict(path, **options):
    [run] = api.verify(path, progress=False, **options).runs
    return run


def problems(path):
    run = verdict(path)
    assert not run.verified
    return " ".join(run.problems)


def a_ranking(lines):
    first(lines, "case")["ranking"].reverse()


def a_ranking_with_its_metrics(lines):
    """Also drops the summary, which would give the edit away."""
    case = first(lines, "case")
    case["ranking"] = case["oracle"]["ranking"]
    case["metrics"] = score_ranking(case["ranking"], Solution(**case["oracle"])).model_dump()
    lines.pop()


def a_reply(lines):
    reply = first(lines, "call")["reply"]
    reply["text"] = reply["message"]["content"] = ranking()


def the_copy_of_a_reply(lines):
    first(lines, "call")["reply"]["message"]["content"] = ranking()


def a_prompt(lines):
    first(lines, "call")["request"]["messages"][-1]["content"] += " CART is best."


def the_template(lines):
    lines[0]["prompt"]["text"] += " CART is best."


def a_metric(lines):
    first(lines, "case")["metrics"]["spearman"] = 1.0


def the_summary(lines):
    lines[-1]["metrics"]["top3_accuracy"] = 0.99


def the_cost(lines):
    lines[-1]["spend"]["input_tokens"] = 1


def the_oracle(lines):
    first(lines, "case")["oracle"]["scores"]["AIM"] += 0.001


def an_oracle_without_a_score(lines):
    del first(lines, "case")["oracle"]["scores"]["AIM"]


def an_unknown_name(lines):
    next(line for line in lines if line.get("ranking"))["ranking"][0] = "CTGAN"


def the_baseline(lines):
    first(lines, "case")["best_fixed"]["pair_regret"] = 0.9


def the_track(lines):
    lines[0]["agent"]["track"] = "zero-knowledge"


def a_removed_case(lines):
    lines.remove(first(lines, "case"))


def a_case_removed_everywhere(lines):
    case = lines[0]["case_ids"].pop()
    lines[:] = [line for line in lines[:-1] if line.get("case") != case]


def no_repeats(lines):
    lines[:] = [lines[0] | {"repeats": 0}]


def a_second_answer(lines):
    lines.insert(-1, first(lines, "case"))


def as_first_released(lines):
    lines[0]["format"] = 1
    for line in lines[1:]:
        for key in ADDED_SINCE_THE_FIRST_RELEASE:
            line.pop(key, None)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (a_ranking, "The ranking does not follow from the logged reply: t0/privacy."),
        (a_ranking_with_its_metrics, "The ranking does not follow from the logged reply"),
        (a_reply, "The ranking does not follow from the logged reply"),
        (the_copy_of_a_reply, "A reply differs"),
        (a_prompt, "The prompt does not render again to what was sent: t0/privacy."),
        (the_template, "The prompt's text"),
        (a_metric, "The metrics do not follow from the ranking (spearman): t0/privacy."),
        (the_summary, "The summary's metrics do not follow from the cases (top3_accuracy)"),
        (the_cost, "The summary's `spend`"),
        (the_oracle, "The oracle's scores or order are not those of the suite: t0/privacy."),
        (an_oracle_without_a_score, "The oracle's scores are not one for each candidate"),
        (the_baseline, "The metrics of best-fixed"),
        (the_track, "The track is given as zero-knowledge, but what the agent reads makes it reg"),
        (a_removed_case, "The first missing case: t0/privacy."),
        (a_case_removed_everywhere, "A case of the suite is missing from the header: t2/privacy."),
        (no_repeats, "The header lists no case"),
        (a_second_answer, "answered again"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_each_edit_is_caught_and_named_in_a_run_of_any_release(copy_of, change, named):
    path = copy_of("zero-shot")
    old = Path(shutil.copy(path, "old.jsonl"))
    edit(path, change)
    edit(old, change, as_first_released)
    assert named in problems(path)
    assert named in problems(old)


def test_the_command_says_what_it_cannot_prove_and_fails_unless_all_are_verified(
    make, cli, provider
):
    sound, edited = make("zero-shot"), make("random")
    calls = provider.count
    assert cli("verify").code == 0
    edit(edited, a_metric)
    Path("runs/torn.jsonl").write_text(sound.read_text().replace('"type":"case"', "oops", 1))
    outcome = cli("verify", sound, edited, "runs/torn.jsonl", "--json")
    assert (outcome.code, provider.count) == (1, calls)
    assert [run["verified"] for run in outcome.json["runs"]] == [True, False, False]
    assert outcome.json["runs"][0] == {
        "path": str(sound),
        "verified": True,
        "problems": [],
        "unchecked": ["No file can prove that the replies came from openai/scripted."],
    }
    assert "is not JSON" in outcome.json["runs"][2]["problems"][0]
    assert "Verified 1 of 3 runs." in cli("verify").out
    assert cli("verify", "nowhere.jsonl").code == 2


@pytest.mark.parametrize(
    ("agent", "options"),
    [
        ("random", {"repeats": 2, "seed": 7}),
        ("best-fixed", {"sample": 4, "intent": None, "split": "all"}),
        ("heuristic", {"table": "t1", "intent": "utility=2,privacy>=0.5"}),
        pytest.param("pilot", {}, marks=pytest.mark.slow),
    ],
)
def test_a_built_in_offline_agent_is_run_again(make, agent, options):
    path = make(agent, **options)
    assert (verdict(path).problems, verdict(path).unchecked) == ([], [])
    edit(path, a_ranking_with_its_metrics, as_first_released)
    assert "gives another ranking when run again" in problems(path)


@pytest.mark.slow
def test_tools_trials_repairs_failures_and_a_resumption_are_replayed(make):
    trial = Say(calls=(Call("run_trial", {"name": "CART", "size": "small"}),))
    submit = Say(calls=(Call("submit_ranking", {"ranking": list(CANDIDATES)}),))
    path = make("agentic-pilot", trial, submit, "No idea.", "None.", trial, Fail(500))
    assert "It has 2 of 3 cases" in problems(path)
    api.resume(path, progress=False)
    assert verdict(path).problems == []

    def a_tool_result(lines):
        calls = [line for line in lines if line["type"] == "call"]
        calls[1]["request"]["messages"][-1]["content"] = '{"best": "CART"}'

    def a_free_trial(lines):
        first(lines, "case")["trials"][0]["cpu_seconds"] = 0.0

    edit(path, a_tool_result, a_free_trial)
    assert "A tool's result" in problems(path)
    assert "A trial's scores or time" in problems(path)


def test_a_reply_that_an_earlier_reader_read_keeps_its_ranking_and_verify_says_so(make):
    def read_without_a_repair_turn(lines):
        lines.remove([line for line in lines if line["type"] == "call"][1])
        first(lines, "case")["read_as"] = "lenient"
        lines.pop()

    path = make("zero-shot", *[f"{ranking()} AIM adds noise."] * 2)
    edit(path, read_without_a_repair_turn)
    assert "does not follow from the reply before it: t0/privacy" in problems(path)
    edit(path, as_first_released)
    assert verdict(path).verified
    assert "were not read again" in " ".join(verdict(path).unchecked)
    edit(path, a_prompt)
    assert "The prompt does not render again to what was sent: t0/privacy." in problems(path)


def test_someones_own_code_is_never_run_and_its_rankings_are_held_by_their_checksums(make):
    Path("mine.py").write_text("def rank(case):\n    return sorted(case.candidates)\n")
    path = make("mine.py")
    Path("mine.py").write_text("open('ran', 'w').close()\n")
    assert verdict(path).verified
    assert "its code was not run" in verdict(path).unchecked[0]
    assert not Path("ran").exists()
    edit(path, a_ranking_with_its_metrics)
    assert "checksum: t0/privacy." in problems(path)


def test_an_earlier_version_of_an_agent_is_not_run_again_and_excuses_no_edit(make, monkeypatch):
    monkeypatch.setattr("synthony_eval.agents.baselines.Random.version", 2, raising=False)
    path = make("random")
    edit(path, lambda lines: lines[0]["agent"].update(version=99))
    assert "version 99" in problems(path)
    edit(path, lambda lines: lines[0]["agent"].update(version=1))
    assert verdict(path).verified
    assert "was not run again" in verdict(path).unchecked[0]
    edit(path, a_ranking_with_its_metrics)
    assert "checksum" in problems(path)


def test_a_run_is_not_verified_without_its_suite(make, tiny_suite):
    path = make("random")
    shutil.copytree("registry", "kept")
    tiny_suite.cells[0]["scores"]["shapes"] = 0.123
    tiny_suite.write()
    assert "Give the suite that it was run on" in problems(path)
    shutil.rmtree("registry")
    assert "The suite tiny was not found" in problems(path)
    moved = Path("kept/suites/tiny.yaml")
    moved.write_text(moved.read_text().replace("- tiny", "- ../measurements/tiny.jsonl"))
    assert verdict(path, suite=moved).verified


def test_each_vote_is_replayed_and_a_failed_one_leaves_the_others_standing(make, cli):
    path = make("zero-shot", "No idea.", "None.", ranking(), votes=3)
    assert verdict(path).problems == []
    assert "3 votes" in api.read_run(path).header.label
    assert "Failed: " in cli("show", path, "t0/privacy").out
    sound = path.read_text()

    def a_vote(lines):
        first(lines, "case")["votes"][1]["ranking"].reverse()

    def the_order_of_a_vote(lines):
        first(lines, "case")["votes"][2]["shown"].reverse()

    def the_prompt_of_a_vote(lines):
        lines[4]["request"]["messages"][-1]["content"] += " CART is best."

    def a_removed_vote(lines):
        del first(lines, "case")["votes"][0]

    for change, named in [
        (a_vote, "The ranking does not follow from the logged reply: t0/privacy."),
        (a_ranking_with_its_metrics, "The ranking does not follow from the votes: t0/privacy."),
        (the_order_of_a_vote, "A vote's seed or order shown"),
        (the_prompt_of_a_vote, "a later prompt does not follow"),
        (a_removed_vote, "The number of votes"),
    ]:
        path.write_text(sound)
        edit(path, change)
        assert named in problems(path)


def test_a_dropped_run_is_verified_only_with_the_cases_that_its_race_asked(make):
    path = make("random", split="all")
    asked = shuffled([f"t{n}" for n in range(6)], "race/0")[:4]

    def dropped(lines):
        header = lines[0] | {"race": {"runs": [lines[0]["id"], "other"]}}
        mark = {"type": "dropped", "leader": "other", "families": 4, "reason": "It was behind."}
        lines[:] = [header, *(line for line in lines if line.get("table") in asked), mark]

    edit(path, dropped)
    assert verdict(path).verified
    summary = api.read_run(path).summary
    assert (summary.complete, summary.finished, summary.dropped) == (True, 4, "It was behind.")
    assert (api.score(path, suite="tiny").cases, api.score(path).failed) == (4, 0)
    edit(path, a_removed_case)
    assert "not those that the race asked" in problems(path)
    edit(path, lambda lines: lines[0].pop("race"))
    assert "was in no race" in problems(path)


def test_a_board_audits_an_unchanged_file_once_and_still_catches_an_edit(copy_of, cli, tiny_suite):
    path, cache = copy_of("random"), Path("cache/audits")
    assert cli("leaderboard").code == 0
    [entry] = cache.iterdir()
    stamp = entry.stat().st_mtime_ns
    assert cli("leaderboard").code == 0
    assert [each.stat().st_mtime_ns for each in cache.iterdir()] == [stamp]
    entry.write_text("{damaged")
    assert cli("leaderboard").code == 0

    # An edit that keeps the file's size and time.
    before = path.stat()
    path.write_text(path.read_text().replace('"fold":0', '"fold":1', 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    copy_of("heuristic")
    assert "`fold`" in api.leaderboard().failures()[0]

    # Only the suite shows this edit, so what was found without the suite must not be kept.
    shutil.move("registry", "away")
    assert api.leaderboard().failures() == []
    shutil.rmtree(cache)
    assert api.leaderboard().failures() == []
    shutil.move("away", "registry")
    assert "`fold`" in api.leaderboard().failures()[0]


@pytest.mark.parametrize("agent", ["zero-shot", "random"])
@pytest.mark.parametrize(
    "change", [a_ranking, a_ranking_with_its_metrics, a_metric, the_oracle, the_baseline]
)
def test_a_leaderboard_names_an_edited_run_and_leaves_it_out(copy_of, cli, agent, change):
    copy_of("heuristic")
    edit(path := copy_of(agent), change)
    outcome = cli("leaderboard", "--json")
    assert outcome.code == 1
    assert path.name in outcome.json["failures"][0]
    assert path.stem not in json.dumps(outcome.json["boards"])


def test_a_run_that_misnames_its_suite_is_held_to_that_of_its_board(make):
    def another_suite(lines):
        lines[0]["oracle"]["suite"]["name"] = "elsewhere"
        lines.pop()

    make("heuristic")
    edit(make("random"), the_baseline, another_suite)
    [failure] = api.leaderboard().failures()
    assert "The metrics of best-fixed are not those of the suite" in failure


@pytest.mark.parametrize("change", [an_oracle_without_a_score, an_unknown_name])
def test_an_old_line_that_cannot_be_scored_is_named_and_the_rest_is_ranked(make, cli, change):
    make("heuristic")
    edit(path := Path(shutil.copy(ROOT / "tests/formats/run-1.jsonl", "runs")), change)
    outcome = cli("leaderboard", "--html", "page.html")
    assert (outcome.code, "heuristic" in outcome.out) == (1, True)
    assert f"{path} is left out. {path}, line " in outcome.err
