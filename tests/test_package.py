"""What the package promises as a whole: its public names, its wheel and its stored formats."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from hatchling.builders.wheel import WheelBuilder

import synthony_eval as api
from tests.conftest import ROOT

FORMATS = ROOT / "tests" / "formats"


def test_the_public_names_are_the_documented_ones():
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    section = reference.partition("\n## Python API\n")[2].partition("\n## ")[0]
    cells = re.findall(r"^- (`.*?`):", section, re.MULTILINE)
    assert sorted(re.findall(r"`(\w+)`", " ".join(cells))) == sorted(api.__all__)
    assert all(getattr(api, name).__name__ == name for name in api.__all__)


@pytest.mark.slow
def test_the_wheel_is_one_package_that_runs_the_main_job_outside_the_checkout(provider):
    [wheel] = WheelBuilder(str(ROOT)).build(directory="dist", versions=["standard"])
    with ZipFile(wheel) as archive:
        archive.extractall("site")
    assert {path.name for path in Path("site").glob("*") if path.suffix != ".dist-info"} == {
        "synthony_eval"
    }

    def call(*args):
        variables = os.environ | {"PYTHONPATH": "site"}
        return subprocess.check_output([sys.executable, *args], env=variables, text=True)

    assert "site/synthony_eval/builtin" in call(
        "-c", "from synthony_eval.files.resources import BUILT_IN; print(BUILT_IN.as_posix())"
    )
    flags = ("--model", provider.model, "--api-base", provider.url, "--sample", "7", "--json")
    runs = json.loads(call("-m", "synthony_eval", "run", *flags))["runs"]
    assert [(run["cases"], run["failed"], run["complete"]) for run in runs] == [(7, 0, True)] * 3
    call("-m", "synthony_eval", "leaderboard", "--html", "page.html")
    assert "briefed" in Path("page.html").read_text()
    Path("t.csv").write_text("x,y\n" + "".join(f"{n % 7},{n * n / 8}\n" for n in range(40)))
    advice = json.loads(call("-m", "synthony_eval", "recommend", "t.csv", "--json"))
    assert len(advice["ranking"]) == 10


def test_a_stored_working_folder_of_format_1_still_runs(provider):
    shutil.copytree(FORMATS / "folder-1", ".", dirs_exist_ok=True)
    results = api.run("experiment.yaml", api_base=provider.url)
    assert (len(results), results.cases, results.failed, results.complete) == (3, 12, 0, True)
    assert {run.header.oracle.suite.origin for run in results} == {"working directory"}
