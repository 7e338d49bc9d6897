import csv
import io
import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import synthony_eval as api
from synthony_eval.benchmark.metrics import METRICS
from synthony_eval.cli.output import out
from tests.leaderboards import made_up
from tests.leaderboards.made_up import HOSTILE, one_turn, write_run

LONG_MODEL = "local/HuggingFaceTB/SmolLM2-360M-Instruct"


def only_board(*runs):
    (board,) = api.leaderboard(runs or "runs").as_dict()["boards"]
    return board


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
    assert "1 better, 1 worse, 1 not separated" in cli("leaderboard").out


def test_three_tables_separate_nothing(cli):
    write_run("backwards", made_up.backwards, tables=3)
    board = only_board()
    assert not board["enough_tables"]
    assert board["runs"][0]["versus_best_fixed"]["spearman"]["adjusted_p_value"] == 0.25
    assert "cannot separate the agents" in cli("leaderboard").out


def test_an_incomplete_run_is_marked_and_neither_ranked_nor_tested(cli):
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
    for seed in (0, 1, 1):
        write_run("agent", seed=seed)
    assert {row["label"] for row in only_board()["runs"]} == {
        "agent (seed 0)",
        "agent (run-1)",
        "agent (run-2)",
    }


def test_a_run_named_twice_counts_once():
    path = write_run("agent")
    assert len(only_board(path, "runs", api.read_run(path), "run-0")["runs"]) == 1


def test_cached_replies_distort_neither_latency_nor_the_cost_of_a_case():
    def mostly_cached(case, *rest):
        cached = {} if case.startswith("t0") else {"cached": True, "cost": 0.0, "seconds": 0.0}
        return one_turn(**cached)(case, *rest)

    write_run("some", model="m", converse=mostly_cached)
    write_run("all", model="m", converse=one_turn(cached=True, cost=0.0))
    some, every = (rows(only_board())[f"{name} · m"]["usage"] for name in ("some", "all"))
    assert (some["median_seconds"], some["cached_calls"]) == (0.5, 18)
    assert (some["cost"], some["cost_per_case"]) == pytest.approx((0.003, 0.001))
    assert (every["median_seconds"], every["cost_per_case"]) == (None, None)


def test_unknown_cost_is_not_zero_and_the_form_of_answers_is_reported(cli):
    def patchy(solution, shown):
        return None if solution is made_up.truth("t0", "privacy")[0] else shown

    reply = one_turn(cost=None, usage=None, decoding="constrained")
    write_run("agent", patchy, model="m", converse=reply)
    printed = cli("leaderboard", "--csv", "board.csv").out
    for fact in ("[constrained, 1 invalid]", "invalid 4.8%", "echo 95.2%", "20/0/0"):
        assert fact in printed
    assert "tokens unknown" in printed
    assert "cost unknown" in printed
    record = next(csv.DictReader(io.StringIO(Path("board.csv").read_text())))
    assert (record["cost"], record["calls"], record["strict"]) == ("", "21", "20")


@pytest.mark.parametrize("width", [80, 100, 160])
def test_no_name_or_figure_is_cut_off(cli, monkeypatch, width):
    monkeypatch.setattr(out, "_width", width)
    write_run("zero-shot-calibrated", made_up.echo, model=LONG_MODEL)
    write_run("synthony-no-stress-no-factors", made_up.backwards)
    write_run("perfect")
    printed = cli("leaderboard", "--by", "intent").out
    assert max(map(len, printed.splitlines())) <= width
    assert printed.index("Top-3") < printed.index("Spearman") < printed.index("Top-1")
    for row in only_board()["runs"]:
        assert row["label"] in printed
        low, high = row["intervals"]["spearman"]
        assert f"{row['metrics']['spearman']:.2f} [{low:.2f}, {high:.2f}]" in printed


def test_a_hostile_label_stays_text_everywhere(cli):
    write_run("=SUM(A1)", model=HOSTILE, intents=["fidelity"])
    printed = cli("leaderboard", "--markdown", "b.md", "--csv", "b.csv", "--by", "intent").out
    assert "[bold red]x[/]" in printed
    assert r"\x1b[2J" in printed
    markdown, spreadsheet = Path("b.md").read_text(), Path("b.csv").read_text()
    assert not re.search("[\x1b\x9b\u202e]", printed + markdown + spreadsheet)
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)
    tags = {"p", "strong", "table", "thead", "tbody", "tr", "th", "td", "ul", "li"}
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
    assert not {b"pandas", b"litellm", b"sklearn", b"scipy.stats"} & set(loaded.split())
