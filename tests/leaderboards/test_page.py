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

    def open_page(history=False, **options):
        path = Path("board.html").resolve()
        path.write_text(api.leaderboard(history=history).to_html(), encoding="utf-8")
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
    page, names = visit(), ".ranking .row:not([data-track=reference]) .name button"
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
    assert texts(page, ".finding.strong")[0].startswith(
        "Of the 2 ranked runs, reader has the lowest pair regret"
    )
    assert texts(page, ".standings dd") == ["reader leads beyond noise, ahead of blind."]
    assert texts(page, ".ranking .name small")[0] == "2026-01-01 · ana · A shorter prompt."
    columns = set(texts(page, ".ranking thead th")) - {"#", "Agent"}
    assert columns | {"Track", "registry", "best-fixed"} <= set(texts(page, "#terms dt"))


def test_the_view_lives_in_the_address(visit):
    write_run("best", model="m")
    write_run("worst", made_up.backwards, model="m", repeats=2)
    page = visit()

    def view():
        state = (
            "[...document.querySelectorAll('.slice, dialog select')].map((select) => select.value)"
        )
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
    page.wait_for_selector("h2:has-text('intent privacy')")
    assert texts(page, "#case-title") == ["t2/privacy"]
    assert view() == (filtered[0], ["worst · m", "1", "intent: privacy"])
    page.go_back()
    page.go_back()
    page.wait_for_selector("dialog", state="hidden")
    for _ in range(3):
        page.go_back()
    assert (view()[0], view()[1][-1]) == (first[0], "")
    assert page.locator(".heatmap tbody tr").first.locator("td").count() == 21
    page.goto(page.url.partition("#")[0] + "#metric=none&cases=none&case=none&sort=none")
    assert view()[0] == first[0]


@pytest.fixture(params=[1280, 390])
def two_models(request, visit):
    """The page of a model that is good on privacy alone, and a cheaper one, at each width."""
    privacy = [made_up.truth(f"t{n}", "privacy")[0] for n in range(7)]
    write_run("narrow", lambda s, _: s.ranking if s in privacy else s.ranking[::-1], model="m")
    write_run("broad", made_up.noisy(0.05), model="m", converse=one_turn(cost=0.0001))
    write_run("rules", tables=3)
    page = visit(viewport={"width": request.param, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == request.param
    return page


def test_the_page_opens_with_the_choice_and_defines_its_marks(two_models):
    choice = two_models.locator(".finding.strong").first
    assert choice.inner_text() == api.leaderboard().as_dict()["boards"][0]["choice"]["reason"]
    assert choice.bounding_box()["y"] < 600
    assert "runs of language models, broad · m has" in texts(two_models, ".sentence")[0]
    marks = {mark.partition(":")[0] for mark in texts(two_models, ".mark")}
    titles = set(texts(two_models, ".report thead th")) - {"#", "Agent"}
    assert marks | titles | {"Echo", "Family"} <= set(texts(two_models, "#terms dt"))
    assert len(set(texts(two_models, "nav a"))) == 2


def test_the_table_and_its_headline_follow_the_intent(two_models):
    page, names = two_models, "#board-1 .row[data-track=registry] .name button"
    assert texts(page, names) == ["broad · m", "narrow · m"]
    page.select_option("#board-1 .slice", "intent: privacy")
    page.wait_for_selector("h2:has-text('intent privacy')")
    assert texts(page, names) == ["narrow · m", "broad · m"]
    assert texts(page, "#board-1 td.headline > span")[0] == "0.000"
    assert "narrow · m has the lowest pair regret, 0.000" in texts(page, "#board-1 .sentence")[0]
    page.locator("#board-1 [data-key=agent] button").click()
    assert texts(page, names) == ["broad · m", "narrow · m"]


def test_the_history_and_the_costs_follow_the_intent(visit):
    privacy = [made_up.truth(f"t{n}", "privacy")[0] for n in range(7)]

    def week(day):
        def converse(case, *rest):
            cost = 0.03 if case.endswith("privacy") else 0.0
            return one_turn(cost=cost, created=f"2026-03-0{day}T00:00:00+00:00")(case, *rest)

        return {"model": "m", "converse": converse}

    write_run("p", **week(1))
    write_run("p", lambda s, _: s.ranking[::-1] if s in privacy else s.ranking, **week(8))
    page = visit(history=True)
    history, calls = (
        f".card:has(> h2:has-text('{title}')) tbody" for title in ("History", "calls")
    )
    assert "+0.333" in texts(page, history)[0]
    assert "$0.010" in texts(page, calls)[0]
    page.select_option(".slice", "intent: privacy")
    page.wait_for_selector("h2:has-text('History intent privacy')")
    assert "+1.000" in texts(page, history)[0]
    assert "$0.030" in texts(page, calls)[0]
    assert "$0.030" in texts(page, ".ranking")[0]
    assert texts(page, ".scatter li small") == ["$0.03"] * 2


def test_a_link_keeps_the_view_and_a_bad_link_says_so(two_models):
    page = two_models
    page.select_option("#board-1 .slice", "intent: privacy")
    for link, target in (("nav a >> nth=1", "#board-2"), ("a[href='#terms'] >> nth=0", "#terms")):
        page.click(link)
        assert page.locator(target).bounding_box()["y"] < 800
        assert page.input_value("#board-1 .slice") == "intent: privacy"
    assert "privacy" in page.url
    page.goto(page.url.partition("#")[0] + "#case=t0/privacy&agent=nobody")
    page.wait_for_selector(".bad-link:has-text('the agent “nobody”')")
    assert not page.locator("dialog").is_visible()


def test_a_runs_name_leads_to_its_worst_cases(two_models):
    page, listed = two_models, "#board-1 .worst li"
    page.locator("#board-1 .ranking").get_by_role("button", name="narrow · m").click()
    assert 0 < page.locator("#board-1 .worst").bounding_box()["y"] < 800
    page.click("#board-1 .worst .more")
    assert texts(page, f"{listed} b") == ["1.000"] * 14 + ["0.000"] * 7
    page.click(f"{listed} button >> nth=0")
    page.wait_for_selector("dialog[open]")
    assert texts(page, "#case-title") == ["t0/fidelity"]
    assert page.get_by_label("Agent", exact=True).input_value() == "narrow · m"


def test_on_a_phone_the_names_and_the_focused_cell_stay_in_view(visit):
    write_run("agent", made_up.noisy(0.1))
    page = visit(viewport={"width": 390, "height": 740})
    page.locator(".scroll:has(.ranking)").evaluate("(region) => region.scrollTo(9999, 0)")
    assert page.locator(".ranking .row .name").first.bounding_box()["x"] >= 0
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
    write_run("heuristic", made_up.fixed)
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
    for place in (".ranking .row .name", ".heatmap tbody th", "#case-title", "dialog pre"):
        assert texts(page, place)[0].startswith(readable)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 5)


def test_several_boards_fit_a_phone_in_the_dark(visit):
    write_run("zero-shot", model="local/HuggingFaceTB/SmolLM2-360M-Instruct")
    write_run("rules", tables=3)
    write_run("not-begun", oracle="two", finished=0)
    page = visit(viewport={"width": 360, "height": 740}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    background = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
    assert background == "rgb(14, 17, 23)"
    assert page.locator(".finding:has-text('Not ranked with')").count() == 2
    assert page.locator(".costs:has-text('no cost to plot')").count() == 1


def test_the_table_reads_without_scripts(visit):
    write_run("agent")
    assert texts(visit(java_script_enabled=False), "td.headline > span")[:2] == ["0.000", "1.00"]


def test_the_page_repeats_exactly_and_stores_a_shared_prompt_once():
    long = "\n".join(made_up.digest(str(line)) for line in range(700))

    def converse(case, shown, ranking):
        return [([{"role": "user", "content": f"{case}\n{long}"}], answer("Yes."))]

    size = write_run("agent", model="m", converse=converse).stat().st_size
    page = api.leaderboard().to_html()
    assert page == api.leaderboard().to_html()
    assert len(page) < size / 5
    assert str(Path.cwd()) not in page
