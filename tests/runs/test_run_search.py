"""How runs are named, listed, and found beside the published ones."""

import json
import shutil
from pathlib import Path

import pytest

import synthony_eval as api
from synthony_eval import InputError

pytestmark = pytest.mark.usefixtures("tiny_suite")


def make(agent, day=1, **options):
    [run] = api.run(agent=agent, suite="tiny", **options)
    run.path.write_text(run.path.read_text().replace(run.header.created, f"2030-01-0{day}", 1))
    return run


def ranked(*runs, **options):
    """The runs on the one board of a leaderboard, by path."""
    [board] = api.leaderboard(runs or "runs", **options).as_dict()["boards"]
    return {Path(row["path"]): row for row in board["runs"]}


@pytest.fixture
def published(monkeypatch):
    monkeypatch.setattr("synthony_eval.runs.run_search.PUBLISHED", Path("runs/published"))
    return make("heuristic", day=9, runs_dir="runs/published/tiny")


def test_a_run_is_named_by_its_position_or_a_part_of_its_id_or_label(published):
    second, first = make("synthony", day=2), make("synthony-no-stress")
    names = {"latest": second, "latest~1": first, "No-Stress": first, "synthony": second}
    names |= {first.header.id: first, first.header.experiment: first}
    names |= {published.header.id: published}
    assert [api.show(name).as_dict()["id"] for name in names] == [
        r.header.id for r in names.values()
    ]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("random", r"fits 2 runs.*\(latest~1\)"),
        ("latest~2", "holds 2 runs"),
        ("knn", "list runs"),
        ("runs/*.json", "no run file"),
        ("x" * 5000, "no run file"),
        ("", "empty"),
    ],
    ids=lambda text: text[:12],
)
def test_a_name_that_fits_no_run_or_several_is_refused(name, message):
    make("random"), make("random", day=2)
    with pytest.raises(InputError, match=message):
        api.show(name)


def test_resume_and_score_take_names_and_unexpanded_patterns(cli):
    run = make("random")
    run.path.write_text("".join(run.path.read_text().splitlines(keepends=True)[:3]))
    assert cli("score", "latest").code == 1
    assert cli("resume", "runs/*.jsonl").code == 0
    assert cli("score", "random", "--json").json["metrics"] == run.summary.metrics


def test_subfolders_are_searched_and_a_damaged_file_is_named(published):
    mine, theirs = make("random"), make("majority", runs_dir="runs/ada")
    shutil.copy("registry/measurements/tiny.jsonl", "runs/ada")
    Path("runs/ada/bad.jsonl").write_text("<<<<<<< HEAD\n")
    assert set(ranked("runs", mine.path)) == {mine.path, theirs.path}
    [damaged] = api.leaderboard().as_dict()["left_out"]
    assert damaged["path"] == str(Path("runs/ada/bad.jsonl"))
    assert [run.path for run in api.resume("runs")] == [mine.path]


def test_published_runs_are_cut_down_to_a_sample(published):
    assert list(ranked(published=True)) == [published.path]
    mine = make("random", sample=4)
    theirs = ranked(published=True)[published.path]
    assert (ranked(published=True)[mine.path]["published"], theirs["published"]) == (False, True)
    same = ranked(make("heuristic", sample=4, runs_dir="elsewhere").path).popitem()[1]
    for key in ("cases", "finished", "metrics", "intervals", "by_intent"):
        assert theirs[key] == same[key]


def test_a_folder_with_only_published_runs_says_where_they_are(published):
    with pytest.raises(InputError, match=r"The published runs are in runs.published"):
        api.leaderboard()


def test_published_runs_of_other_cases_are_left_out(published, caplog):
    make("random", split="train")
    assert len(ranked(published=True)) == 1
    assert "They are on: tiny (test)" in caplog.text


def damage(run, keep=()):
    """Make each case's line unreadable, except for these cases."""
    lines = run.path.read_text().splitlines()
    for place, record in enumerate(map(json.loads, lines)):
        if record["type"] == "case" and record["case"] not in keep:
            lines[place] = lines[place][:-1]
    run.path.write_text("\n".join(lines) + "\n")


def test_a_published_run_that_is_not_needed_is_not_read(cli, published):
    mine = make("random", split="train", tag="ada")
    damage(published)
    assert list(ranked(published=True)) == [mine.path]
    assert [run["name"] for run in cli("list", "runs", "--json").json["runs"]] == [mine.header.id]
    assert api.show("random").as_dict()["id"] == mine.header.id
    make("majority")
    assert list(ranked(published=True, tag="ada")) == [mine.path]
    with pytest.raises(InputError, match="is not JSON"):
        api.leaderboard(published=True)


def test_only_the_samples_lines_of_a_published_run_are_read(published):
    mine = make("random", sample=4)
    damage(published, keep=mine.header.case_ids)
    assert ranked(published=True)[published.path]["finished"] == 4


def test_list_runs_shows_the_latest_first_with_tag_and_note(cli, published):
    assert cli("list", "runs", "--json").json == {"runs": []}
    cli("run", "--agent", "random", "--suite", "tiny", "--tag", "ada", "--note", "Try [b]old[/b].")
    later = make("majority")
    first, second = cli("list", "runs", "--json").json["runs"]
    assert (first["alias"], first["name"]) == ("latest", later.header.id)
    assert second["alias"] == "latest~1"
    assert "tag ada. Try [b]old[/b]." in cli("list", "runs").out
