import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import pearsonr, ttest_1samp

from synthony_eval import load_table, run_study, synthesize
from synthony_eval.synthesis.assessment.coded_rows import code_real_table
from synthony_eval.synthesis.assessment.estimates import OverlapRule, combine
from synthony_eval.synthesis.assessment.regression import Regression
from synthony_eval.synthesis.study.study_jobs import read_records
from synthony_eval.synthesis.study.variant_results import ReleasePool, subsets
from tests.browser import chromium
from tests.conftest import ROOT
from tests.synthesis.study.patients import FRAME, SUBJECT, write_study
from tests.synthesis.workers.inline import inline_jobs

PUBLISHED = {"S": {"cio": 0.1}, "P": {"cio": 0.9}, "DSe": {"cio": 0.5}}


@pytest.fixture(scope="module")
@inline_jobs()
def folder(tmp_path_factory):
    """Holds a study that has been run."""
    folder = tmp_path_factory.mktemp("study")
    run_study(write_study(folder, published=PUBLISHED), out=folder / "study.jsonl", workers=1)
    return folder


@pytest.fixture
def _done(folder):
    shutil.copytree(folder, Path(), dirs_exist_ok=True)
    with inline_jobs():
        yield


pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("_done")]


def run(**options):
    return run_study("own.yaml", **{"workers": 1} | options).as_dict()


def variants(result):
    return {variant["code"]: variant for variant in result["tables"][0]["variants"]}


def figures(result):
    return {
        code: (variant["figures"], variant["shares"]) for code, variant in variants(result).items()
    }


def test_the_command_reports_a_finished_study_without_running_it_again(cli):
    outcome = cli("study", "own.yaml", "--json")
    assert (outcome.code, outcome.json["ran"], outcome.json["jobs"]) == (0, 0, 18)
    assert outcome.json["m"] == [1, 2, 3, 5, 10]
    assert "Wrote study.html" in outcome.err
    assert "pool of 12 releases" in Path("study.html").read_text()
    shown = cli("study", "own.yaml", "--variant", "p", "pt", "--pool", 4).out
    assert "m = 4, from a pool of 4" in shown
    assert "Non-proper beats proper" in shown
    assert "DSe" not in shown


@pytest.mark.parametrize("code", ["D", "PT"])
def test_the_overlap_is_that_of_the_releases_that_synthesize_gives(code):
    releases = synthesize("patients.csv", code, m=10, seed=0, protection=False)
    real = code_real_table(releases.table)
    overlaps = [
        combine(
            model.real,
            [model.fit(real.like(rows)) for rows in releases],
            OverlapRule(proper=code == "PT"),
        )
        for model in (Regression(formula, real) for formula in SUBJECT["regressions"])
    ]
    result = variants(run(pool=10))[code]
    default = result["figures"]["default"]
    assert default["cio_by_regression"] == pytest.approx(
        [float(overlap.mean) for overlap in overlaps], abs=1e-4
    )
    assert default["apo"] == pytest.approx(
        np.mean([overlap.high_share for overlap in overlaps]), abs=1e-4
    )
    share = np.mean([((rows.age > 60) & (rows.ill == "ill")).mean() for rows in releases])
    assert result["shares"]["Old and ill"] == pytest.approx(share, abs=1e-6)


def test_lost_relationships_show_in_the_findings():
    result = run()
    default = {code: variant["figures"]["default"] for code, variant in variants(result).items()}
    assert default["S"]["cio"] < default["DSe"]["cio"] < default["D"]["cio"]
    assert default["S"]["accuracy"] < 0.65 < default["P"]["accuracy"]
    assert default["S"]["kl"] == pytest.approx(1, abs=0.35)
    findings = result["tables"][0]["findings"]["default"]
    tally = {"claim": "Simple beats selective", "measure": "cio", "held": 1, "of": 1}
    assert tally in findings["tallies"]
    assert findings["rank_correlations"]["cio"] == 1
    simple = [default[code] for code in ("S", "P", "PT", "D")]
    expected = pearsonr(
        [variant["cio"] for variant in simple], [-variant["accuracy"] for variant in simple]
    )
    assert findings["correlations"][0]["r"] == pytest.approx(expected.statistic, abs=1e-5)


def test_the_best_variant_is_named_with_those_that_are_level_with_it(cli):
    result = run()
    cio = {code: v["figures"]["default"]["cio"] for code, v in variants(result).items()}
    findings = result["tables"][0]["findings"]["default"]
    assert findings["best"] == max(cio, key=cio.get)
    assert findings["level_with_best"]
    assert not {"S", "DSe"} & set(findings["level_with_best"])
    sentence = (
        f"{findings['best']} keeps the regressions best, with a CIO of {max(cio.values()):.2f} ± "
    )
    assert sentence in cli("study", "own.yaml").out
    page = Path("study.html").read_text(encoding="utf-8")
    assert sentence in page
    assert f'{findings["best"]}</span> <span class="mark">best</span>' in page
    assert "a dashed curve is a proper variant" in page
    assert "Its lead is beyond noise." in cli("study", "own.yaml", "--variant", "S", "P").out
    assert "too few to measure the noise" in cli("study", "own.yaml", "--pool", 1).out


def test_the_margin_of_an_accuracy_is_that_of_students_t():
    record = next(
        r for r in read_records(Path("study.jsonl")).values() if r.key[1:] == ("D", "held-out")
    )
    figures = variants(run())["D"]["figures"]["default"]
    interval = ttest_1samp(record.classified.accuracies, 0).confidence_interval()
    assert figures["margins"]["accuracy"] == pytest.approx(
        interval.high - figures["accuracy"], abs=1e-5
    )


@pytest.mark.parametrize(("size", "m"), [(5, 5), (20, 5)])
def test_the_interval_of_the_cio_covers_that_of_endless_releases(size, m):
    real = code_real_table(load_table("patients.csv"))
    model = Regression(SUBJECT["regressions"][0], real)
    rows = (FRAME.sample(300, replace=True, random_state=seed) for seed in range(200))
    results = [model.fit(real.like(frame)) for frame in rows]

    def cio_and_margin(releases):
        pool = ReleasePool(model.real, releases, np.zeros(3, dtype=int), OverlapRule(), seed=0)
        return pool.overlaps(m)[0].mean(), pool.margins(m)[0]

    truth, _ = cio_and_margin(results)
    random = np.random.default_rng(0)
    pools = [
        cio_and_margin([results[n] for n in random.integers(200, size=size)]) for _ in range(100)
    ]
    estimates, margins = np.transpose(pools)
    assert np.mean(np.abs(estimates - truth) <= margins) >= 0.92
    assert margins.mean() < 3 * 1.96 * estimates.std()


def test_the_authors_intervals_for_means_overlap_far_more_easily():
    both = variants(run())["S"]["figures"]
    assert both["authors"]["means_apo_by_m"]["5"] == 1
    assert both["default"]["means_apo_by_m"]["5"] < 0.8


def test_a_larger_pool_extends_a_smaller_one_and_an_edit_runs_only_what_it_touches():
    whole = figures(run())
    lines = Path("study.jsonl").read_text().splitlines(keepends=True)
    first_ten = [line for line in lines if json.loads(line)["job"] != "releases-11"]
    Path("study.jsonl").write_text("".join(first_ten) + '{"table": "torn')
    assert run(pool=10)["ran"] == 0

    write_study(predictors={"pressure": ["age"]}, shares={"Renamed": 'age > 60 & ill == "ill"'})
    grown = run()
    # The last two releases of all five variants, and the first ten of DSe.
    assert grown["ran"] == 6
    assert all(figures(grown)[code][0] == whole[code][0] for code in ("S", "P", "PT", "D"))
    write_study()
    assert run(pool=10)["ran"] == 0


def test_a_failed_job_is_reported_and_its_releases_are_left_out(cli):
    lines = [json.loads(line) for line in Path("study.jsonl").read_text().splitlines()]
    failure = {"phase": "fit", "cause": "error", "message": "no <b>luck</b>"}
    with Path("study.jsonl").open("a") as file:
        for line in lines:
            if line["variant"] == "D" or (line["variant"], line["job"]) == ("P", "releases-1"):
                failed = line | {"analysed": None, "classified": None, "failure": failure}
                print(json.dumps(failed), file=file)
    outcome = cli("study", "own.yaml", "--json")
    assert (outcome.code, outcome.json["ran"], len(outcome.json["failed"])) == (1, 0, 5)
    partial, lost = (variants(outcome.json)[code] for code in ("P", "D"))
    assert (partial["releases"], lost["releases"]) == (2, 0)
    assert partial["figures"]["default"]["cio"] is None
    assert partial["figures"]["default"]["cio_by_m"]["2"] > 0
    assert "no &lt;b&gt;luck" in Path("study.html").read_text()
    outcome = cli("study", "own.yaml", "--retry-failed", "--workers", 1, "--json")
    assert (outcome.code, outcome.json["ran"]) == (0, 5)


def test_separated_and_incomplete_fits_are_counted_and_change_only_the_default_way():
    rare = FRAME.assign(ward=["west", *FRAME.ward[1:]])
    write_study(frame=rare, variants=["S"], regressions=["ill ~ ward"], classification=None)
    result = run(pool=10)
    sample = variants(result)["S"]
    assert result["tables"][0]["fits"]["separated"] == 1
    assert sample["fits"]["separated"] > 0 < sample["fits"]["incomplete"]
    assert sample["figures"]["default"]["cio"] != sample["figures"]["authors"]["cio"]


def test_the_store_holds_no_value_of_the_table():
    stored = Path("study.jsonl").read_text()
    assert not any(word in stored for word in ("north", "well", "pressure"))
    for record in read_records(Path("study.jsonl")).values():
        if record.analysed:
            assert record.analysed.coefficients.matrix.shape == (record.releases, 7)


def test_a_store_of_the_first_format_is_read():
    releases, held_out, seen = read_records(ROOT / "tests/formats/study-1.jsonl").values()
    assert releases.analysed.coefficients.matrix[:, 1] == pytest.approx([0.6, 0.6], abs=0.1)
    assert (held_out.job, len(seen.classified.accuracies)) == ("held-out", 2)


def test_other_files_are_not_written_to(cli):
    shutil.copy(ROOT / "tests/formats/measurements-1.jsonl", "cells.jsonl")
    assert "is not part of a study" in cli("study", "own.yaml", "--out", "cells.jsonl").err
    before = Path("own.yaml").read_bytes()
    assert cli("study", "own.yaml", "--html", "own.yaml").code == 2
    assert Path("own.yaml").read_bytes() == before
    assert cli("study", "own.yaml", "--out", "new.html").code == 2
    assert not Path("new.html").exists()


@pytest.mark.parametrize(("pool", "m"), [(7, 1), (7, 3), (7, 7), (100, 10)])
def test_every_release_is_in_as_many_sets(pool, m):
    chosen = subsets(pool, m, seed=0)
    assert set(chosen.sum(axis=1)) == {m}
    assert len(set(chosen.sum(axis=0))) == 1


def test_the_page_defines_its_terms_and_says_what_each_axis_means():
    study = run_study("own.yaml")
    page = study.to_html()
    for term in ("Variant", "Release", "Pool", "m", "CIO", "APO", "KL", "Proper", "Selective"):
        assert f"<dt>{term}</dt>" in page
    assert page.index("CIO is how far") < page.index("with a CIO of")
    assert "<span>0: apart</span><span>1: the same</span>" in page
    assert page.count('class="chart"') == page.count("rotate(-90)") > 0
    assert "<table" in study._repr_html_()


def test_the_page_shows_one_convention_at_a_time_and_loads_nothing():
    write_study(shares={"<img src=x>": SUBJECT["shares"]["Old and ill"]})
    path = Path("study.html").resolve()
    path.write_text(run_study("own.yaml").to_html(), encoding="utf-8")
    with chromium() as browser:
        page, requests = browser.new_page(offline=True, viewport={"width": 390, "height": 800}), []
        page.on("request", lambda sent: requests.append(sent.url))
        page.goto(path.as_uri())
        text = page.inner_text("main")
        assert all(f"Table {n}" in text and f"Figure {n}" in text for n in range(2, 6))
        assert "<img src=x>" in text
        assert page.locator("[data-view='1']:visible").count() == 0
        page.locator("label", has_text="Authors' way").click()
        assert page.locator("[data-view='0']:visible").count() == 0
        assert page.locator("[data-view='1'] polyline:visible").count() == 8
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert requests == [path.as_uri()]
