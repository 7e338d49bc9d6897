from pathlib import Path

import pytest

import synthony_eval as api
from synthony_eval.benchmark.metrics import METRICS
from tests.browser import chromium
from tests.leaderboards import made_up
from tests.leaderboards.made_up import HOSTILE, answer, one_turn, write_run

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens the page of `runs/`. Any error, alert or request fails the test."""
    trouble, pages = [], []

    def open_page(**options):
        path = Path("board.html").resolve()
        path.write_text(api.leaderboard().to_html(), encoding="utf-8")
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, trouble.append)
        page.on("request", lambda sent: sent.url.startswith(path.as_uri()) or trouble.append(sent))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not trouble


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def open_case(page, row, column):
    page.locator(".heatmap tbody tr").nth(row).locator("td").nth(column).click()
    page.wait_for_selector("dialog[open]")


def test_the_table_sorts_within_tracks_and_keeps_incomplete_runs_last(visit):
    write_run("worst", made_up.backwards)
    write_run("stopped", finished=2)
    write_run("best")
    write_run("learner", made_up.fixed, track="oracle-informed")
    page, names = visit(), ".ranking tbody:not([data-track=reference]) .agent b"
    assert texts(page, names) == ["best", "worst", "stopped", "learner"]
    regret = page.locator("[data-key=regret] button")
    regret.click()
    assert texts(page, names) == ["best", "worst", "stopped", "learner"]
    regret.click()
    assert texts(page, names) == ["worst", "best", "stopped", "learner"]


def test_the_charts_follow_the_metric_and_the_slice(visit):
    write_run("agent", made_up.noisy(0.1), model="m")
    write_run("broken", made_up.invalid, finished=5)
    page, row = visit(), api.leaderboard().as_dict()["boards"][0]["runs"][0]
    assert page.locator(".heatmap td.invalid").count() == 5
    assert page.locator(".heatmap td.missing").count() == 16
    page.select_option(".slice", "intent: privacy")
    assert page.locator(".heatmap td").count() == 14
    for button, metric in zip(page.locator(".metric button").all(), METRICS.values(), strict=True):
        button.click()
        value = row["by_intent"]["privacy"]["metrics"][metric.name]
        assert texts(page, ".interval:has-text('agent') .value b") == [metric.format(value)]
    page.select_option(".slice", "stress: zipf")
    assert page.locator(".heatmap tbody tr").first.locator("td").count() == 9


def test_a_cell_opens_its_prompt_reply_and_oracle(visit):
    write_run("agent", made_up.backwards, model="m", repeats=2)
    page, oracle = visit(), made_up.truth("t1", "privacy")[0].ranking
    open_case(page, 0, 4)
    assert texts(page, "#case-title") == ["t1/privacy"]
    assert texts(page, "dialog td:nth-child(3)") == list(oracle)
    assert texts(page, "dialog td:nth-child(2)")[0] == f"{oracle[-1]} (10)"
    question, reply = texts(page, "dialog pre")
    assert question.startswith("Rank for t1/privacy")
    assert f'["{oracle[-1]}"' in reply
    page.get_by_label("Repeat").select_option("1")
    assert texts(page, "dialog pre")[0] != question
    page.get_by_label("Next case").click()
    assert texts(page, "#case-title") == ["t1/utility"]
    for key in ("Escape", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    page.wait_for_selector("dialog[open]")
    assert texts(page, "#case-title") == ["t1/fidelity"]


def test_the_page_opens_with_who_leads_and_defines_every_term(visit):
    write_run("reader", made_up.noisy(0.02), tag="ana", note="A shorter prompt.")
    write_run("blind", made_up.echo)
    page = visit(java_script_enabled=False)
    assert texts(page, ".answer")[0].startswith("reader has the lowest pair regret")
    assert texts(page, ".leaders li") == ["registry reader leads beyond noise, ahead of blind."]
    assert texts(page, ".ranking .agent small")[0] == "2026-01-01 · ana · A shorter prompt."
    columns = set(texts(page, ".ranking thead button")) - {"#", "Agent"}
    assert columns | {"Track", "registry", "best-fixed"} <= set(texts(page, "#terms dt"))


def test_the_view_lives_in_the_address(visit):
    write_run("best", model="m")
    write_run("worst", made_up.backwards, model="m", repeats=2)
    page = visit()

    def view():
        state = "[...document.querySelectorAll('select')].map((select) => select.value)"
        return texts(page, ".metric [aria-pressed=true], [aria-sort]"), page.evaluate(state)

    first = view()
    page.select_option(".slice", "intent: privacy")
    page.locator(".metric").get_by_role("button", name="Spearman").click()
    page.locator(".ranking").get_by_role("button", name="Skill").click()
    filtered = view()
    assert filtered == (["Skill", "Spearman"], ["intent: privacy"])
    open_case(page, 1, 2)
    page.get_by_label("Repeat").select_option("1")
    page.reload()
    page.wait_for_selector("dialog[open]")
    assert texts(page, "#case-title") == ["t2/privacy"]
    assert view() == (filtered[0], ["intent: privacy", "worst · m", "1"])
    page.go_back()
    page.go_back()
    page.wait_for_selector("dialog", state="hidden")
    for _ in range(3):
        page.go_back()
    assert (view()[0], view()[1][0]) == (first[0], "")
    assert page.locator(".heatmap tbody tr").first.locator("td").count() == 21
    page.goto(page.url.partition("#")[0] + "#metric=none&cases=none&case=none&sort=none")
    assert view()[0] == first[0]


def test_on_a_phone_the_names_and_the_focused_cell_stay_in_view(visit):
    write_run("agent", made_up.noisy(0.1))
    page = visit(viewport={"width": 390, "height": 740})
    page.locator(".scroll:has(.ranking)").evaluate("(region) => region.scrollTo(9999, 0)")
    assert page.locator(".ranking .row .agent").first.bounding_box()["x"] >= 0
    page.locator(".heatmap td").first.focus()
    on_top = """() => {
        const { x, y, width, height } = document.activeElement.getBoundingClientRect();
        const seen = (left) => document.elementFromPoint(left, y + height / 2);
        return [x + 3, x + width - 3].every((left) => seen(left) === document.activeElement);
    }"""
    for key in ["ArrowRight"] * 12 + ["ArrowLeft"] * 12:
        page.keyboard.press(key)
        assert page.evaluate(on_top)
    assert page.evaluate("getComputedStyle(document.activeElement).outlineWidth") == "3px"


def test_an_unknown_cost_is_not_plotted_as_free(visit):
    write_run("local", model="m", converse=one_turn(cost=0.0))
    write_run("unpriced", made_up.echo, model="m", converse=one_turn(cost=None))
    write_run("rules", made_up.fixed)
    page = visit()
    assert texts(page, ".unit [aria-pressed=true]") == ["Tokens"]
    assert page.locator(".scatter circle").count() == 3
    page.get_by_role("button", name="Dollars").click()
    assert texts(page, ".scatter li small") == ["$0", "no calls", "unknown"]
    assert page.locator(".scatter circle").count() == 2


def test_hostile_text_stays_text(visit):
    calls = [([{"role": "user", "content": HOSTILE}], answer(HOSTILE + "\ud800"))]
    write_run(HOSTILE, model=HOSTILE, tables=[HOSTILE], converse=lambda *_: calls, reason=HOSTILE)
    page = visit()
    open_case(page, 0, 0)
    readable = HOSTILE.partition(" \x1b")[0]
    for place in (".ranking .agent b", ".heatmap tbody th", "#case-title", "dialog pre"):
        assert texts(page, place)[0].startswith(readable)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 3)


def test_several_boards_fit_a_phone_in_the_dark(visit):
    write_run("zero-shot", model="local/HuggingFaceTB/SmolLM2-360M-Instruct")
    write_run("rules", tables=3)
    write_run("not-begun", oracle="two", finished=0)
    page = visit(viewport={"width": 360, "height": 740}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(14, 17, 23)"
    assert page.locator(".finding:has-text('Not ranked with')").count() == 2
    assert page.locator(".costs:has-text('no cost to plot')").count() == 1


def test_the_table_reads_without_scripts(visit):
    write_run("agent")
    assert texts(visit(java_script_enabled=False), ".ranking .headline b")[:2] == ["0.000", "1.00"]


def test_the_page_repeats_exactly_and_stores_a_shared_prompt_once():
    long = "\n".join(made_up.digest(str(line)) for line in range(700))

    def converse(case, shown, ranking):
        return [([{"role": "user", "content": f"{case}\n{long}"}], answer("Yes."))]

    size = write_run("agent", model="m", converse=converse).stat().st_size
    page = api.leaderboard().to_html()
    assert page == api.leaderboard().to_html()
    assert len(page) < size / 5
    assert str(Path.cwd()) not in page
