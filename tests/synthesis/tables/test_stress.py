from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from synthony_eval import profile
from synthony_eval.synthesis.tables.stress import pearson

RANDOM = np.random.default_rng(0)


def test_skew_is_bias_corrected_at_any_scale_and_names_its_columns_worst_first():
    mild, wild = RANDOM.lognormal(0, 1, 500), RANDOM.lognormal(0, 3, 500)
    frame = pd.DataFrame({"flat": 1.5, "mild": mild * 1e-200, "wild": -wild * 1e200})
    skew = profile(frame).stress["skew"]
    assert skew.value == pytest.approx(stats.skew(wild, bias=False))
    assert (skew.stressed, skew.columns) == (True, ("wild", "mild"))


@pytest.mark.parametrize(("levels", "stressed"), [(500, False), (501, True)])
def test_cardinality_counts_only_categories(levels, stressed):
    frame = pd.DataFrame(
        {"town": [f"t{n % levels}" for n in range(2000)], "x": RANDOM.random(2000)}
    )
    cardinality = profile(frame).stress["cardinality"]
    assert (cardinality.value, cardinality.stressed) == (levels, stressed)


@pytest.mark.slow
def test_a_unique_id_in_each_of_300_000_rows_is_no_category():
    result = profile(pd.DataFrame({"ref": [f"r{n}" for n in range(300_000)], "flag": True}))
    assert result.column_summaries[0].kind == "identifier"
    assert result.stress["cardinality"].value == 1


def test_zipf_takes_the_top_fifth_rounded_up_of_the_rows_that_are_not_missing():
    frame = pd.DataFrame(
        {
            "six": ["a"] * 30 + ["b"] * 10 + list("cdef") + [None] * 56,
            "flag": [True] * 95 + [False] * 5,
            "constant": "x",
        }
    )
    result = profile(frame)
    assert (result.stress["zipf"].value, result.stress["zipf"].columns) == (0.95, ("flag", "six"))
    assert result.zipf_five_levels == pytest.approx(40 / 44)


@pytest.mark.parametrize(("rows", "stressed"), [(999, True), (1000, False)])
def test_small_is_under_a_thousand_rows(rows, stressed):
    assert profile(pd.DataFrame({"x": RANDOM.random(rows)})).stress["small"].stressed == stressed


@pytest.mark.parametrize(
    ("common", "weak", "share"), [(0, False, 0), (0.6, True, 1), (5, False, 1)]
)
def test_the_correlation_flag_is_for_weak_dependence(common, weak, share):
    values = RANDOM.normal(size=(5000, 4)) + common * RANDOM.normal(size=(5000, 1))
    result = profile(pd.DataFrame(values))
    assert (result.weak_correlation, result.meta_features.correlated_share) == (weak, share)


def test_the_profile_holds_no_level_of_the_table():
    assert "secret" not in profile(pd.DataFrame({"x": ["secret", "open"] * 9})).model_dump_json()


def test_the_command_prints_json_or_names_as_plain_text(cli):
    Path("t.csv").write_text("[bold]x\x1b[2J,empty\n" + "a,\n" * 9 + "b,\n")
    result = cli("profile", "t.csv", "--json").json
    assert (result["rows"], result["columns"]) == (10, 2)
    assert result["stress"]["zipf"] == {
        "value": 0.9,
        "stressed": True,
        "columns": ["[bold]x\x1b[2J"],
    }
    assert r"[bold]x\x1b[2J" in cli("profile", "t.csv").out


def test_correlations_equal_those_of_pandas():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(9000, 4)).cumsum(axis=1) + 1e4)
    frame = frame.mask(rng.random(frame.shape) < 0.3)
    frame[4], frame[5] = 0.1, np.where(frame[0].isna(), frame[1], 0.3)
    frame[6] = frame[0][:12]
    result = pearson([column.to_numpy() for _, column in frame.items()], min_rows=11)
    np.testing.assert_allclose(result, frame.corr(min_periods=11), atol=1e-9)
