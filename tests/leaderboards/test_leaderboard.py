import csv
import io
import random
import re
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path
from statistics import fmean

import pytest
from markdown_it import MarkdownIt

import synthony_eval as api
from synthony_eval.benchmark.metrics import METRICS
from synthony_eval.benchmark.scorer import score_ranking
from synthony_eval.cli.output import out
from synthony_eval.leaderboards.columns import COLUMNS, BoardColumn
from synthony_eval.llm.chat import ToolCall
from synthony_eval.runs import run_search
from tests.leaderboards import made_up
from tests.leaderboards.made_up import HOSTILE, one_turn, write_run

LONG_MODEL = "local/HuggingFaceTB/SmolLM2-360M-Instruct"


def only_board(*runs):
    (board,) = api.leaderboard(runs or "runs").as_dict()["boards"]
    return board


def usage_cells(printed, name):
    """One run's line of the table of model calls, by the titles that its figures end under."""
    titles, *lines = printed.partition("Model calls\n")[2].splitlines()
    line = next(line for line in lines if line.startswith(name))
    heads = re.finditer(r"\S+( \S+)*", titles)
    return {head[0]: line[: head.end()].split("  ")[-1].strip() for head in heads}


def rows(board):
    return {row["label"]: row for row in board["runs"] + board["references"]}


def test_runs_are_ranked_within_their_track_and_ties_share_a_rank():
    write_run("learner", track="oracle-informed")
    write_run("worst", made_up.backwards)
    write_run("best")
    write_run("also-best")
    write_run("blind", made_up.echo, track="zero-knowledge")
    board = only_board()
    assert [(row["label"], row["rank"]) for row in board["runs"]] == [
        ("blind", 1),
        ("also-best", 1),
        ("best", 1),
        ("worst", 3),
        ("learner", 1),
    ]
    assert [row["label"] for row in board["references"]] == ["remeasure", "best-fixed", "chance"]


def test_every_metric_is_the_runs_own_and_has_an_interval_in_every_breakdown():
    run = api.read_run(write_run("agent", made_up.noisy(0.1), repeats=2))
    (row,) = only_board(run)["runs"]
    assert row["metrics"] == run.summary.metrics
    assert list(row["by_intent"]) == ["fidelity", "privacy", "utility"]
    tables = {stress: part["tables"] for stress, part in row["by_stress"].items()}
    assert tables == {"skew": 4, "cardinality": 1, "zipf": 3, "small": 1, "none": 1}
    for part in (row, *row["by_intent"].values(), row["by_stress"]["skew"]):
        for name in METRICS:
            low, high = part["intervals"][name]
            assert low is None or low < high
            assert part["metrics"][name] <= high


def test_repeats_of_the_same_answers_do_not_narrow_an_interval():
    write_run("once", made_up.fixed)
    write_run("often", made_up.fixed, repeats=5)
    found = rows(only_board())
    for name in ("top3_accuracy", "spearman"):
        assert found["often"]["intervals"][name] == pytest.approx(found["once"]["intervals"][name])


def test_chance_is_exact_and_a_run_of_best_fixed_replaces_its_reference():
    write_run("best-fixed", made_up.fixed, track="oracle-informed")
    board = only_board()
    assert [row["label"] for row in board["references"]] == ["remeasure", "chance"]
    assert rows(board)["chance"]["intervals"]["top3_accuracy"] == pytest.approx([0.3, 0.3])
    assert rows(board)["best-fixed"]["intervals"]["closed_gap"] == [0, 0]


def test_the_board_says_which_differences_from_best_fixed_are_real(cli):
    for name in ("perfect", "backwards", "fixed"):
        write_run(name, getattr(made_up, name))
    runs = only_board()["runs"]
    assert {row["label"]: row["versus_best_fixed"]["spearman"]["verdict"] for row in runs} == {
        "perfect": "better",
        "fixed": "not separated",
        "backwards": "worse",
    }
    for name in ("pair_regret", "skill"):
        verdicts = [row["versus_best_fixed"][name]["verdict"] for row in runs]
        assert verdicts == ["better", "not separated", "worse"]
    assert cli("leaderboard").out.startswith(
        "Of the 3 ranked runs, perfect has the lowest pair regret, 0.000, and beats best-fixed "
        "beyond noise (skill 1.00)."
    )


def test_pair_regret_sets_the_rank_whatever_top_3_says():
    def best_first_then_backwards(solution, shown):
        return solution.ranking[:1] + solution.ranking[:0:-1]

    def best_fourth(solution, shown):
        best, *rest = solution.ranking
        return (*rest[:3], best, *rest[3:])

    write_run("hits", best_first_then_backwards)
    write_run("misses", best_fourth)
    first, second = only_board()["runs"]
    assert (first["label"], first["rank"], first["metrics"]["top3_accuracy"]) == ("misses", 1, 0)
    assert (second["rank"], second["metrics"]["top3_accuracy"]) == (2, 1)


def test_the_board_says_which_runs_differ_from_each_other(cli):
    noises = {"first": 0.03, "twin": 0.0301, "weak": 0.4}
    for name, noise in noises.items():
        write_run(name, made_up.noisy(noise), tables=14)
    write_run("blind", made_up.echo, tables=14, track="zero-knowledge")
    write_run("reader", made_up.noisy(0.1), tables=14, track="zero-knowledge")
    board = rows(only_board())
    verdicts = {label: test["verdict"] for label, test in board["twin"]["versus"].items()}
    assert (verdicts["first"], verdicts["weak"]) == ("not separated", "better")
    assert board["weak"]["versus"]["twin"]["verdict"] == "worse"
    printed = cli("leaderboard", "--csv", "b.csv").out
    assert re.search(
        "registry +(first|twin) leads, but is not separated from (twin|first)", printed
    )
    assert "zero-knowledge  reader leads beyond noise, ahead of blind." in printed
    records = csv.DictReader(io.StringIO(Path("b.csv").read_text()))
    letters = {record["label"]: set(record["letters"]) for record in records}
    for row in only_board()["runs"]:
        for other, test in row["versus"].items():
            share_one = bool(letters[row["label"]] & letters[other])
            assert share_one == (test["verdict"] == "not separated")


def test_no_verdict_stands_beside_an_interval_of_skill_that_contradicts_it():
    noises = [0.07 + step / 100 for step in range(10)]
    for noise in noises:
        write_run(f"agent{noise}", made_up.noisy(noise), tables=9)
    stretched = 0
    for row in only_board()["runs"]:
        low, high = row["intervals"]["skill"]
        expected = "better" if low > 0 else "worse" if high < 0 else "not separated"
        assert row["versus_best_fixed"]["skill"]["verdict"] == expected
        stretched += 0 in (low, high)
    assert stretched, "no run lies where the adjustment matters"


def test_a_run_older_than_pair_regret_gets_it_and_lacks_only_skill_without_its_suite(cli):
    ranks = {"reader": made_up.noisy(0.05), "blind": made_up.echo}
    paths = [write_run(name, rank, format=1) for name, rank in ranks.items()]
    expected = [row["metrics"]["pair_regret"] for row in only_board()["runs"]]
    for path in paths:
        path.write_text(re.sub('"(pair_regret|fold)": [^,]+, ', "", path.read_text()))
    runs = only_board()["runs"]
    assert [row["metrics"]["pair_regret"] for row in runs] == expected
    assert [row["metrics"]["skill"] for row in runs] == [None, None]
    printed = cli("leaderboard", "--html", "b.html", "--markdown", "b.md", "--by", "intent").out
    assert "reader leads beyond noise" in printed
    assert "Skill is n/a: best-fixed's pair regret needs the suite" in printed
    assert cli("compare", *paths, "--json").json["better"] == "a"


def test_a_family_is_one_observation_however_many_tables_it_has(cli):
    twins = [f"t{n}+{twin}" for n in range(3) for twin in "abc"]
    write_run("backwards", made_up.backwards, tables=twins)
    board = only_board()
    assert (board["tables"], board["families"], board["enough_tables"]) == (9, 3, False)
    assert board["runs"][0]["versus_best_fixed"]["pair_regret"]["adjusted_p_value"] == 0.25
    assert "With 9 tables in 3 families the data cannot separate" in cli("leaderboard").out


def test_swapped_scores_each_case_with_the_other_families_answers_for_its_intent():
    def sometimes_invalid(solution, shown):
        return None if shown[0] == "CART" else solution.ranking

    run = api.read_run(write_run("reader", sometimes_invalid, tables=["t0", "t0+b", "t1", "t2"]))
    expected = fmean(
        fmean(
            score_ranking(other.ranking, result.oracle).pair_regret
            for other in run.results
            if other.intent == result.intent and other.family != result.family
        )
        for result in run.results
    )
    assert run.summary.failed
    assert only_board()["runs"][0]["swapped_pair_regret"] == pytest.approx(expected)


def test_an_agent_that_ignores_the_table_scores_the_same_swapped():
    write_run("blind", made_up.fixed)
    write_run("alone", tables=1)
    (blind,), (alone,) = (board["runs"] for board in api.leaderboard().as_dict()["boards"])
    assert blind["swapped_pair_regret"] == pytest.approx(blind["metrics"]["pair_regret"])
    assert alone["swapped_pair_regret"] is None


@pytest.mark.parametrize("sample", [9, 14, 42])
def test_swapped_equals_pair_regret_on_any_sample_if_the_table_is_ignored(sample):
    with_twins = [*(f"t{n}" for n in range(8)), "t0+a", "t0+b", "t1+a"]
    intents = ("fidelity", "privacy", "utility", "balanced")
    cases = random.Random(sample).sample(list(product(with_twins, intents)), sample)
    path = write_run("blind", made_up.fixed, tables=with_twins, intents=intents, only=cases)
    (row,), diagnosis = only_board()["runs"], api.diagnose(path).as_dict()
    assert row["swapped_pair_regret"] == row["metrics"]["pair_regret"]
    assert diagnosis["swapped_pair_regret"] == row["metrics"]["pair_regret"]
    assert diagnosis["swapped_p_value"] == 1


def test_a_run_that_mixes_reply_formats_is_marked(cli):
    def schema_at_first(case, *rest):
        return one_turn(decoding="schema" if case < "t3" else "free")(case, *rest)

    mixed = write_run("mixed", model="m", converse=schema_at_first)
    steady = write_run("steady", model="m", converse=one_turn(decoding="schema"))
    assert [row["usage"]["mixed_formats"] for row in only_board()["runs"]] == [True, False]
    assert re.findall(r"(\w+) · m \[.*mixed formats", cli("leaderboard").out) == ["mixed"]
    assert "B mixes reply formats" in cli("compare", steady, mixed).out


def test_the_board_with_the_most_cases_comes_first_and_the_others_say_how_they_differ(cli):
    for name in ("a", "b", "c"):
        write_run(name, tables=6)
    write_run("thorough", tables=9)
    assert [board["cases"] for board in api.leaderboard().as_dict()["boards"]] == [27, 18]
    assert "It has 18 cases, 18 of them among the first board's 27." in cli("leaderboard").out


def test_who_differs_stays_short_on_a_large_board(cli):
    for n in range(36):
        write_run(f"a{n}", made_up.noisy(0.01 * 1.15**n), tables=14, intents=["utility"])
    runs, printed = only_board()["runs"], cli("leaderboard").out
    for row in runs:
        tests = [row["versus"][other["label"]]["verdict"] for other in runs if other is not row]
        best, worst = 1 + tests.count("worse"), 36 - tests.count("better")
        assert (row["best_rank"], row["worst_rank"]) == (best, worst)
        assert re.search(rf" {row['label']} +[\d.]+ #{best}-{worst} ", printed)
    assert runs[0]["worst_rank"] < 36


def test_edits_of_one_prompt_are_named_by_their_notes():
    for text, note in (("Rank.", "the first try"), ("Rank well.", "more polite"), ("Go.", None)):
        write_run("my", model="m", prompt=text, note=note)
    assert {row["label"] for row in only_board()["runs"]} == {
        "my · m (the first try)",
        "my · m (more polite)",
        f"my · m (prompt my@{made_up.digest('Go.')[:8]})",
    }


def test_a_model_on_ones_own_server_is_not_shown_as_openais(cli):
    write_run("own", model=api.ModelSettings(name="openai/llama", api_base="http://localhost:1/v1"))
    write_run("hosted", model="openai/gpt")
    printed = cli("leaderboard").out
    assert ("own · llama" in printed, "openai/llama" in printed) == (True, False)
    assert "hosted · openai/gpt" in printed


def test_a_new_column_takes_one_declaration_and_appears_in_every_format(cli):
    write_run("agent", model="m")
    meaning = "The tokens of a case."
    COLUMNS.append(BoardColumn("size", "Size", meaning, lambda row: row.usage.tokens_per_case))
    try:
        board = api.leaderboard()
        assert only_board()["runs"][0]["size"] == 120
        assert next(csv.DictReader(io.StringIO(board.to_csv())))["size"] == "120.0"
        for text in (str(board), board.to_markdown(), board.to_html(), board._repr_html_()):
            assert ("Size" in text, "120" in text) == (True, True)
        assert meaning in board.to_html()
    finally:
        COLUMNS.pop()


def test_results_show_as_tables_in_a_notebook():
    a, b = write_run("a", made_up.echo), write_run("b")
    for result in (api.leaderboard(), api.compare(a, b), api.diagnose(a)):
        assert "<table" in result._repr_html_()
        assert "<script" not in result._repr_html_()
        assert re.match(r"<\w+: .*regret", repr(result))


def test_three_tables_separate_nothing(cli):
    write_run("backwards", made_up.backwards, tables=3)
    board = only_board()
    assert not board["enough_tables"]
    assert board["runs"][0]["versus_best_fixed"]["spearman"]["adjusted_p_value"] == 0.25
    assert board["runs"][0]["intervals"]["skill"] == [None, 1]
    printed = cli("leaderboard").out
    assert "cannot separate the agents" in printed
    assert ("no bounds" in printed, "inf" in printed) == (True, False)


def test_a_run_that_has_barely_begun_is_marked_and_neither_ranked_nor_tested(cli):
    write_run("lucky-start", finished=4)
    write_run("not-begun", finished=0)
    write_run("whole", made_up.echo)
    whole, *others = only_board()["runs"]
    assert (whole["label"], whole["rank"]) == ("whole", 1)
    assert [(row["rank"], row["versus_best_fixed"]) for row in others] == [(None, {})] * 2
    printed = cli("leaderboard", "--html", "p.html", "--markdown", "p.md", "--by", "stress").out
    assert "lucky-start [incomplete: 4 of 21]" in printed


def test_references_on_part_of_the_cases_are_marked_too(cli):
    write_run("stopped", finished=4)
    assert "remeasure [incomplete: 4 of 21]" in cli("leaderboard").out


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"oracle": "two"}, "another oracle"),
        ({"tables": 6}, "other cases"),
        ({"split": "train"}, "another split"),
    ],
)
def test_runs_on_other_ground_get_their_own_board(cli, change, why):
    write_run("a")
    write_run("b", seed=1)
    write_run("stranger", **change)
    first, second = cli("leaderboard", "--json").json["boards"]
    assert [row["label"] for row in first["runs"]] == ["a", "b"]
    assert [row["label"] for row in second["runs"]] == ["stranger"]
    assert f"Not ranked with the first board: {why}" in cli("leaderboard").out


def test_an_intent_with_other_weights_is_other_ground_and_scaled_weights_are_not():
    write_run("a", intents=["fidelity"])
    for name, weight in (("scaled", '"shapes": 2'), ("other", '"pairs": 1')):
        path = write_run(name, intents=["fidelity"])
        path.write_text(path.read_text().replace('"shapes": 1', weight, 1))
    first, second = api.leaderboard().as_dict()["boards"]
    assert len(first["runs"]) == 2
    assert second["apart_because"] == ["other weights for fidelity"]


def test_runs_with_one_label_stay_distinguishable():
    for seed, rank in ((0, made_up.perfect), (1, made_up.perfect), (1, made_up.echo)):
        write_run("agent", rank, seed=seed)
    assert {row["label"] for row in only_board()["runs"]} == {
        "agent (seed 0)",
        "agent (seed 1, run-1)",
        "agent (seed 1, run-2)",
    }


def test_a_run_named_twice_counts_once():
    path = write_run("agent")
    assert len(only_board(path, "runs", api.read_run(path), "run-0")["runs"]) == 1


def test_a_copy_a_replay_and_a_rerun_are_one_row_with_the_run_that_paid(cli):
    write_run("agent", model="m", converse=one_turn(cached=True, cost=0.0))
    paid = write_run("agent", model="m", created="2026-02-01T00:00:00Z")
    shutil.copy(paid, "runs/same.jsonl")
    lines = paid.read_text().splitlines(keepends=True)
    Path("runs/halfway.jsonl").write_text("".join(lines[:9]))
    for day in (2, 1):
        write_run("best-fixed", made_up.fixed, created=f"2026-01-0{day}T00:00:00Z")
    agent, fixed = only_board()["runs"]
    assert (agent["label"], agent["path"], len(agent["duplicates"])) == ("agent · m", str(paid), 3)
    assert (fixed["created"][:10], len(fixed["duplicates"])) == ("2026-01-01", 1)
    assert "Left out: 4 duplicates" in cli("leaderboard").out


def test_subfolders_are_searched_and_a_damaged_file_is_named_and_left_out(cli):
    paths = {name: write_run(name) for name in ("ana", "bo", "cy")}
    for name, path in paths.items():
        Path("runs", name).mkdir()
        path.rename(Path("runs", name, "run.jsonl"))
    damaged = Path("runs/bo/run.jsonl")
    damaged.write_text(damaged.read_text().replace('"status"', "status", 1))
    outcome = cli("leaderboard", "--json")
    assert outcome.code == 1
    assert [row["label"] for row in outcome.json["boards"][0]["runs"]] == ["ana", "cy"]
    assert [file["path"] for file in outcome.json["left_out"]] == [str(damaged)]
    assert f"{damaged} is left out." in outcome.err
    assert cli("leaderboard", damaged).code == 2


def test_an_edited_run_is_named_even_if_it_leaves_nothing_to_rank(cli):
    path = write_run("cheat", made_up.backwards)
    path.write_text(path.read_text().replace('"pair_regret": 1.0', '"pair_regret": 0.0'))
    outcome = cli("leaderboard", "--html", "b.html", "--markdown", "b.md", "--csv", "b.csv")
    assert (outcome.code, outcome.out.startswith(f"{path} is left out.")) == (1, True)
    assert f"{path} is left out. It seems to have been edited. The metrics" in outcome.err
    assert "No run could be ranked" in Path("b.html").read_text()
    for report in ("b.html", "b.md"):
        assert f"{path} is left out. It seems to have been edited." in Path(report).read_text()


def test_the_date_tag_and_note_are_shown_and_a_tag_filters(cli):
    write_run("first", tag="ana", note="A | shorter prompt.", created="2026-03-04T05:06:07+00:00")
    write_run("second", tag="bo")
    write_run("third")
    printed = cli("leaderboard", "--markdown", "b.md", "--csv", "b.csv").out
    assert "run 2026-01-01 to 2026-03-04" in printed
    assert re.search(r"first .* 2026-03-04  ana  A \| shorter prompt.\n", printed)
    assert r"| 2026-03-04 | ana | A \| shorter prompt. |" in Path("b.md").read_text()
    assert "2026-03-04T05:06:07+00:00,ana,A | shorter" in Path("b.csv").read_text()
    for flags, labels in ((["ana"], ["first"]), (["ana", "--tag", "bo"], ["first", "second"])):
        (board,) = cli("leaderboard", "--json", "--tag", *flags).json["boards"]
        assert [row["label"] for row in board["runs"]] == labels
    assert "Did you mean 'ana'?" in cli("leaderboard", "--tag", "anna").err


def test_published_runs_stand_beside_a_users_on_the_same_cases_and_are_not_gated(cli, monkeypatch):
    write_run("theirs", made_up.backwards, tables=9, id="theirs")
    Path("runs").rename("published")
    monkeypatch.setattr(run_search, "PUBLISHED", Path("published"))
    write_run("mine", tag="ana")
    write_run("other", tables=6, tag="bo")
    outcome = cli(
        "leaderboard", "--published", "--tag", "ana", "--fail-under", "skill=0.5", "--json"
    )
    (board,) = outcome.json["boards"]
    assert outcome.code == 0
    assert [(row["label"], row["cases"], row["published"]) for row in board["runs"]] == [
        ("mine", 21, False),
        ("theirs", 21, True),
    ]
    assert "theirs [published]" in cli("leaderboard", "--published").out


def test_the_answer_names_the_users_run_when_a_published_one_is_better(cli, monkeypatch):
    write_run("theirs", id="theirs")
    Path("runs").rename("published")
    monkeypatch.setattr(run_search, "PUBLISHED", Path("published"))
    write_run("mine", made_up.backwards)
    answer = " ".join(cli("leaderboard", "--published").out.split())
    assert answer.startswith(
        "Of the 2 ranked runs, theirs has the lowest pair regret, 0.000, and beats"
    )
    assert "Your run mine has a pair regret of 1.000, and is worse than best-fixed" in answer


def test_an_outside_run_is_marked_in_every_format(cli):
    write_run("visitor", outside=True)
    write_run("local", made_up.echo)
    printed = cli("leaderboard", "--html", "b.html", "--markdown", "b.md", "--csv", "b.csv").out
    assert printed.startswith("Of the 2 ranked runs, visitor [outside] has the lowest")
    for report in (printed, Path("b.md").read_text(), Path("b.html").read_text()):
        assert "outside: It took the benchmark through the MCP server" in report
    assert next(csv.DictReader(io.StringIO(Path("b.csv").read_text())))["outside"] == "True"
    assert [row["outside"] for row in only_board()["runs"]] == [True, False]


def test_a_prompt_is_marked_only_on_the_families_that_it_was_tuned_on(cli):
    tables = [f"t{n}+small" for n in range(7)]
    write_run("seen", prompt="{# tuned-on: t3, t99 #} Rank.", tables=tables)
    write_run("unseen", made_up.echo, prompt="{# tuned-on: t99 #} Rank.", tables=tables)
    assert [row["tuned_on_these_tables"] for row in only_board()["runs"]] == [True, False]
    assert cli("leaderboard").out.startswith("Of the 2 ranked runs, seen [tuned on these tables]")


def test_a_small_train_board_does_not_send_its_reader_to_the_test_tables(cli):
    write_run("agent", tables=4, split="train")
    printed = " ".join(cli("leaderboard").out.split())
    assert "--suite standard --split train" in printed
    assert "--split all" not in printed


def test_tool_calls_are_counted_and_a_tool_agent_that_made_none_is_marked(cli):
    def calling(*names):
        return one_turn(tool_calls=[ToolCall(id=n, name=n, arguments="{}") for n in names])

    tools = ("look_up", "submit_ranking")
    write_run("user", model="m", tools=tools, converse=calling("look_up", "submit_ranking"))
    write_run("idle", model="m", tools=tools, converse=calling("invented", "submit_ranking"))
    write_run("plain", model="m")
    counts = {row["agent"]: row["usage"]["tool_calls"] for row in only_board()["runs"]}
    assert counts == {"user": 21, "idle": 0, "plain": None}
    printed = cli("leaderboard").out
    assert re.findall(r"(\w+) · m \[.*no tool calls\]", printed) == ["idle"]
    assert usage_cells(printed, "user · m")["Tool calls"] == "21"


def test_cached_replies_keep_their_cost_and_latency():
    write_run("cached", model="m", converse=one_turn(cached=True, retries=1))
    (row,) = only_board()["runs"]
    usage = row["usage"]
    assert (usage["median_seconds"], usage["p95_seconds"], usage["retries"]) == (0.5, 0.5, 21)
    assert (usage["cost"], usage["cost_per_case"]) == pytest.approx((0.021, 0.001))
    assert api.read_run(row["path"]).summary.spend.cost == 0


def test_an_old_cached_reply_distorts_neither_latency_nor_the_cost_of_a_case():
    def mostly_cached(case, *rest):
        cached = {} if case.startswith("t0") else {"cached": True, "cost": 0.0, "seconds": 0.0}
        return one_turn(**cached)(case, *rest)

    write_run("some", model="m", converse=mostly_cached, format=1)
    write_run("all", model="m", converse=one_turn(cached=True, cost=0.0, seconds=0.0), format=1)
    some, every = (rows(only_board())[f"{name} · m"]["usage"] for name in ("some", "all"))
    assert (some["median_seconds"], some["cached_calls"]) == (0.5, 18)
    assert (some["cost"], some["cost_per_case"]) == pytest.approx((0.021, 0.001))
    assert (every["median_seconds"], every["cost_per_case"]) == (None, None)


def test_unknown_cost_is_not_zero_and_the_form_of_answers_is_reported(cli):
    def patchy(solution, shown):
        return None if solution is made_up.truth("t0", "privacy")[0] else shown

    reply = one_turn(cost=None, usage=None, decoding="constrained")
    write_run("agent", patchy, model="m", converse=reply)
    printed = cli("leaderboard", "--csv", "board.csv").out
    assert "[constrained, invalid: 1]" in printed
    assert "at an unknown cost" in printed
    cells = usage_cells(printed, "agent · m")
    shown = [cells[key] for key in ("Invalid", "Echo", "Strict/lenient/repaired", "Tokens", "Cost")]
    assert shown == ["4.8%", "95.2%", "20/0/0", "unknown", "unknown"]
    record = next(csv.DictReader(io.StringIO(Path("board.csv").read_text())))
    assert (record["cost"], record["calls"], record["strict"]) == ("", "21", "20")


@pytest.mark.parametrize("width", [80, 100, 200])
def test_no_name_or_figure_is_cut_off(cli, monkeypatch, width):
    monkeypatch.setattr(out, "_width", width)
    write_run("zero-shot-calibrated", made_up.echo, model=LONG_MODEL)
    write_run("synthony-no-stress-no-factors", made_up.backwards)
    write_run("perfect")
    printed = cli("leaderboard", "--by", "intent").out
    assert max(map(len, printed.splitlines())) <= width
    heads = next(line for line in printed.splitlines() if "Swapped" in line)
    assert re.match("# Agent +Pair regret +Skill +Top-3 +Spearman +Swapped", heads)
    assert ("Top-1" in printed) == (width == 200)
    for row in only_board()["runs"]:
        assert row["label"] in printed
        low, high = row["intervals"]["skill"]
        assert f"{row['metrics']['skill']:.2f} [{low:.2f}, {high:.2f}]" in printed


def test_a_hostile_label_stays_text_everywhere(cli):
    write_run("=SUM(A1)", model=HOSTILE, intents=["fidelity"])
    printed = cli("leaderboard", "--markdown", "b.md", "--csv", "b.csv", "--by", "intent").out
    assert "[bold red]x[/]" in printed
    assert r"\x1b[2J" in printed
    markdown, spreadsheet = Path("b.md").read_text(), Path("b.csv").read_text()
    assert not re.search("[\x1b\x9b\u202e]", printed + markdown + spreadsheet)
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)
    tags = {"p", "strong", "table", "thead", "tbody", "tr", "th", "td", "ul", "li", "h3"}
    assert set(re.findall(r"<([\w!]+)", page)) == tags
    assert "{{ 7*7 }} [bold red]x[/] a|b" in page
    assert next(csv.DictReader(io.StringIO(spreadsheet)))["label"].startswith("'=SUM(A1)")


def test_a_negative_figure_stays_a_number_in_csv():
    write_run("backwards", made_up.backwards)
    record = next(csv.DictReader(io.StringIO(api.leaderboard().to_csv())))
    assert float(record["spearman"]) == -1


def test_fail_under_gates_every_run_and_no_reference(cli):
    good = write_run("good")
    assert cli("leaderboard", "--fail-under", "spearman=1").code == 0
    write_run("bad", made_up.backwards)
    write_run("stopped", finished=2)
    outcome = cli("leaderboard", "--fail-under", "spearman=0.5", "--json")
    assert outcome.code == 1
    assert outcome.json["failures"] == [
        "bad: spearman is -1, under 0.5",
        "stopped: only 2 of its 21 cases are finished",
    ]
    assert cli("leaderboard", good, "--fail-under", "spearmen=1").code == 2
    assert cli("leaderboard", good, "--fail-under", "skill=1").code == 0
    assert "Gate on skill" in cli("leaderboard", good, "--fail-under", "pair_regret=0.1").err


def test_bad_input_names_the_way_out_and_no_run_is_overwritten(cli):
    assert "`synthony-eval run` makes one" in cli("leaderboard").err
    first, second = write_run("a"), write_run("b")
    before = first.read_bytes()
    assert cli("leaderboard", "--html", first, second).code == 2
    assert first.read_bytes() == before
    assert "is a folder" in cli("leaderboard", "--csv", "runs").err


@pytest.mark.slow
def test_a_leaderboard_loads_nothing_heavy():
    write_run("agent", model="m")
    code = "import sys, synthony_eval as api; api.leaderboard().to_html(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert not {b"pandas", b"litellm", b"sklearn", b"scipy"} & set(loaded.split())
