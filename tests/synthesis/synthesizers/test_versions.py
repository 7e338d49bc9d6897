import json
import platform
from pathlib import Path

import pytest

from synthony_eval import create_synthesizer
from synthony_eval.synthesis.oracle.cell_jobs import method_version
from synthony_eval.synthesis.synthesizers.methods import CANDIDATES, CONTROLS, NEURAL
from tests.synthesis.synthesizers import fingerprints
from tests.synthesis.synthesizers.fingerprints import NAMES
from tests.synthesis.synthesizers.quick import slow_unless

FAST = set(NAMES) - set(NEURAL)

# The version with which the committed oracle measured each candidate and control.
ORACLE = Path(__file__).parents[3] / "registry" / "measurements" / "paper.jsonl"
MEASURED = {
    cell["synthesizer"]: cell["versions"]["method"]
    for cell in map(json.loads, ORACLE.read_text().splitlines())
}


def advice(name):
    return (
        f"{name} has changed. Raise its version, so that its cells are measured again, then run: "
        f"python -m tests.synthesis.synthesizers.fingerprints {name}"
    )


@pytest.mark.parametrize("name", slow_unless(FAST, NAMES))
def test_the_version_and_the_defaults_are_those_recorded(name):
    current, recorded = fingerprints.describe(name), fingerprints.read()[name]
    assert current == {key: recorded[key] for key in current}, advice(name)


@pytest.mark.parametrize("name", slow_unless(FAST, NAMES))
def test_the_output_is_that_recorded_for_the_version(name):
    recorded = fingerprints.read()[name]
    differing = fingerprints.differing_rows(fingerprints.draw(name), recorded["rows"])
    if differing > fingerprints.STRAY_ROWS and platform.machine() != recorded["architecture"]:
        # Fused multiply-adds can settle a tie between two splits the other way.
        pytest.skip(f"{name} differs, but its rows were recorded on {recorded['architecture']}")
    assert differing <= fingerprints.STRAY_ROWS, advice(name)


@pytest.mark.parametrize(
    ("name", "change"),
    [("CART", {"min_leaf": 6}), ("SMOTE", {"neighbours": 6}), ("BayesianNetwork", {"bins": 6})],
)
def test_a_small_change_to_a_method_is_noticed(name, change):
    changed = create_synthesizer(name, **change).fit(fingerprints.table()).sample(fingerprints.ROWS)
    recorded = fingerprints.read()[name]["rows"]
    assert fingerprints.differing_rows(changed.to_numpy(float), recorded) > fingerprints.STRAY_ROWS


@pytest.mark.parametrize("name", slow_unless(FAST, [*CANDIDATES, *CONTROLS]))
def test_the_version_string_is_the_one_that_the_oracle_was_measured_with(name):
    assert method_version(create_synthesizer(name)) == MEASURED[name]


def test_a_setting_added_later_changes_the_version_only_when_it_is_used():
    unused = create_synthesizer("CART", order="original", predictors="all", proper=False)
    assert method_version(unused) == MEASURED["CART"]
    uses = [{"order": ["a"]}, {"order": ["b"]}, {"predictors": {"a": []}}, {"proper": True}, {}]
    assert len(
        {method_version(create_synthesizer("CART", **settings)) for settings in uses}
    ) == len(uses)
