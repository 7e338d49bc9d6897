"""A model over time: its runs by date, a swapped model, and the weekly gate."""

import re

import synthony_eval as api
from tests.leaderboards import made_up
from tests.leaderboards.made_up import one_turn, write_run


def write_week(model, week, noise, served=None, cached=False, **run):
    day = f"2026-03-{1 + 7 * week:02}T00:00:00+00:00"
    reply = one_turn(created=day, served_model=served, cached=cached)
    return write_run("p", made_up.noisy(noise), model=model, converse=reply, tables=10, **run)


def history():
    return api.leaderboard(history=True).as_dict()["boards"][0]["history"]


def test_each_model_has_a_line_for_each_date_that_says_whether_it_moved(cli):
    for week, noise in enumerate((0.05, 0.051, 0.5)):
        write_week("decays", week, noise)
        write_week("steady", week, 0.05)
    write_week("steady", 2, 0.05, cached=True)
    write_run("baseline", tables=10)
    assert [(line["label"], line["date"][:10], line["moved"]) for line in history()] == [
        ("p · decays", "2026-03-01", None),
        ("p · decays", "2026-03-08", None),
        ("p · decays", "2026-03-15", "worse"),
        *(("p · steady", f"2026-03-{day:02}", None) for day in (1, 8, 15)),
    ]
    printed = cli("leaderboard", "--history").out
    assert re.search(r"decays +2026-03-15 +[\d.]+ +\+[\d.]+ +worse than the previous run", printed)
    assert re.search(r"steady +2026-03-15 +[\d.]+ +\+0.000 +within noise", printed)
    chart = re.search("<h2>History.*?<svg.*?</svg>", api.leaderboard(history=True).to_html(), re.S)[
        0
    ]
    assert all(text in chart for text in ("p · decays", "p · steady", "2026-03-08"))


def test_the_gate_fails_while_a_model_is_worse_or_unfinished(cli):
    def gate():
        return cli("leaderboard", "--history", "--fail-if-worse")

    write_week("m", 0, 0.05)
    assert gate().code == 0
    write_week("m", 1, 0.5)
    assert "p · m on 2026-03-08 is worse than the previous run" in gate().err
    write_week("m", 2, 0.5)
    assert (gate().code, "is worse than the first run" in gate().err) == (1, True)
    write_week("m", 3, 0.05)
    assert (gate().code, history()[-1]["moved"]) == (0, "better")
    write_week("m", 4, 0.05, finished=5)
    assert "p · m on 2026-03-29 is incomplete" in gate().err


def test_compare_and_the_board_name_a_changed_served_model(cli):
    a, b = write_week("m", 0, 0.05, served="big-v1"), write_week("m", 1, 0.06, served="small-v2")
    other = write_week("other", 1, 0.06, served="other-v1")
    changed = "behind m changed. The server reported big-v1 on 2026-03-01, then small-v2 on"
    assert changed in cli("leaderboard").out
    assert changed in cli("compare", a, b).out
    assert api.compare(a, b).as_dict()["settings"] == {
        "served_model": {"a": "big-v1", "b": "small-v2"}
    }
    assert "changed. The server" not in cli("compare", a, other).out


def test_runs_that_were_stopped_do_not_hide_that_a_model_got_worse(cli):
    write_week("m", 0, 0.04, finished=2)
    write_week("m", 1, 0.05)
    write_week("m", 2, 0.4, finished=2)
    write_week("m", 3, 0.5)
    assert "is worse than the previous run" in cli("leaderboard", "--fail-if-worse").err
