"""Rules of order, such as `start <= end`, in `synthesize`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from synthony_eval import InputError, Table, load_table, synthesize
from synthony_eval.synthesis.synthesizers.rules import choose_rules, find_rules, keep_rules

pytestmark = pytest.mark.filterwarnings("ignore:.*(privacy guarantee|guesses the seed)")


def stays(rows=400):
    """Hospital stays of up to two weeks, some of which have not ended."""
    rng = np.random.default_rng(0)
    start = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), unit="D")
    end = start + pd.to_timedelta(rng.integers(0, 15, rows), unit="D")
    ward = rng.choice(["east", "west"], rows)
    return pd.DataFrame({"start": start, "ward": ward, "end": end.where(rng.random(rows) > 0.1)})


def found_in(frame):
    return [str(rule) for rule in find_rules(load_table(frame))]


@pytest.mark.parametrize("method", ["CART", "SMOTE", "BayesianNetwork", "Independent"])
def test_synthetic_stays_are_as_long_as_real_ones(method):
    real = stays()
    release = synthesize(real, method, seed=0)[0]
    days = (release.end - release.start).dt.days
    assert release.dtypes.equals(real.dtypes)
    assert (days.min(), days.max()) == (0, 14)
    assert days.mean() == pytest.approx(7, abs=1)
    assert days.isna().mean() == pytest.approx(0.1, abs=0.06)
    assert release.end.max() <= real.end.max()


def test_what_depends_on_the_length_of_a_stay_still_does():
    real = stays().dropna()
    real["cost"] = (real.end - real.start).dt.days * 350 + np.arange(len(real)) % 90
    real["due"] = (real.end + pd.Timedelta(days=30)).dt.strftime("%Y%m%d").astype(int)
    with pytest.warns(UserWarning, match="read as dates"):
        release = synthesize(real[["due", "cost", "end", "start"]], seed=0)[0]
    assert release.cost.corr((release.end - release.start).dt.days) > 0.95
    assert (
        (pd.to_datetime(release.due.astype(str), format="%Y%m%d") - release.end).dt.days == 30
    ).all()


def test_an_end_that_does_not_follow_its_start_closely_keeps_its_own_values():
    real = stays().fillna(pd.Timestamp("2199-12-31"))
    assert synthesize(real, seed=0, protection=False)[0].end.isin(real.end).all()


@pytest.mark.parametrize("method", ["CART", "PT", "BayesianNetwork", "Independent"])
def test_a_rule_between_numbers_is_kept_and_little_else_changes(method):
    real = stays()
    for name in ("start", "end"):
        real[name] = (real[name] - pd.Timestamp("2021-01-01")).dt.days
    protected = synthesize(real, method, seed=0)[0]
    assert not (protected.start > protected.end).any()
    kept = synthesize(real, method, seed=0, protection=False)[0]
    plain = synthesize(real, method, seed=0, skip_rules="all", protection=False)[0]
    broken = plain.start > plain.end
    assert broken.mean() > 0.1
    assert not (kept.start > kept.end).any()
    assert_frame_equal(kept[~broken], plain[~broken])
    assert kept.ward.equals(plain.ward)
    assert kept.end.isna().equals(plain.end.isna())
    assert kept.end.dropna().isin(real.end).all()
    # Moving each end up to its start would make all the broken rows stays of no days.
    assert (kept.start == kept.end)[broken].mean() < 0.05


@pytest.mark.parametrize(("protection", "days"), [(False, 15), (True, 25)])
def test_keeping_a_rule_leaves_the_dates_as_they_are_spread(protection, days):
    real = stays()
    release = synthesize(real, seed=0, rows=4000, protection=protection)[0]
    for name in ("start", "end"):
        quartiles = (frame[name].quantile([0.25, 0.5, 0.75]) for frame in (real, release))
        assert np.subtract(*quartiles).abs().max() < pd.Timedelta(days=days)


def test_a_release_of_one_row_is_repaired_and_repeats():
    real = stays()
    real.loc[:9, "start"] = pd.NaT
    releases = synthesize(real, "Independent", rows=1, m=20, seed=0)
    rows = pd.concat(list(releases))
    assert len(rows) == 20
    assert not (rows.start > rows.end).any()
    assert_frame_equal(releases[7], rows.iloc[[7]])


def test_a_chain_of_dates_in_different_forms_is_kept():
    real = stays()
    real["end"] += pd.Timedelta(hours=9)
    real["paid"] = (real.start + pd.Timedelta(days=20)).dt.strftime("%d/%m/%Y")
    releases = synthesize(real, "Independent", seed=0)
    assert list(map(str, releases.rules)) == ["start < end", "start < paid", "end < paid"]
    release = releases[0]
    paid = pd.to_datetime(release.paid, format="%d/%m/%Y")
    assert not ((release.start >= release.end) | (release.end >= paid)).any()
    assert (release.start < paid).all()
    assert (release.end.dropna().dt.hour == 9).all()


def test_times_in_different_zones_are_compared_as_instants():
    left = pd.date_range("2021-01-01", periods=50, freq="7h", tz="Asia/Tokyo")
    landed = (left + pd.Timedelta(hours=2)).tz_convert("America/Chicago")
    assert found_in(pd.DataFrame({"left": left, "landed": landed})) == ["left < landed"]


def test_numbers_have_a_rule_only_if_chance_and_their_ranges_do_not_explain_it():
    rng = np.random.default_rng(0)
    billed = rng.uniform(100, 900, 300).round(2)
    frame = pd.DataFrame(
        {
            "billed": billed,
            "paid": np.minimum(billed, rng.uniform(100, 1500, 300).round(2)),
            "visits": rng.integers(0, 9, 300),
            "age": np.r_[7, rng.integers(20, 90, 299)],
        }
    )
    frame.loc[0, "visits"] = 1
    assert found_in(frame) == ["paid <= billed"]
    assert found_in(frame.assign(again=billed)[["billed", "again"]]) == []
    assert found_in(pd.DataFrame(rng.normal(size=(12, 200)))) == []
    release = synthesize(frame, "SMOTE", seed=0)[0]
    assert (release.paid <= release.billed).all()


def test_numbers_that_grow_together_in_different_units_have_no_rule():
    rng = np.random.default_rng(0)
    minutes = rng.uniform(20, 200, 5000)
    flights = pd.DataFrame({"minutes": minutes, "miles": minutes * rng.uniform(7, 9, 5000)})
    assert flights.miles.min() < flights.minutes.max()
    assert found_in(flights) == []


def test_one_row_out_of_order_means_that_there_is_no_rule():
    real = stays(2000)
    real.loc[1999, ["start", "end"]] = pd.to_datetime(["2022-01-02", "2022-01-01"])
    assert found_in(real) == []
    with pytest.warns(UserWarning, match="start <= end is broken by 1 of the 2,000 real rows"):
        release = synthesize(real, rules="end >= start", seed=0)[0]
    assert not (release.start > release.end).any()


def test_inferred_rules_that_no_one_row_shows_to_be_circular_are_no_error():
    base = np.arange(90.0)
    frame = pd.DataFrame(np.nan, index=range(90), columns=list("abc"))
    for part, (lower, upper) in enumerate(["ab", "bc", "ca"]):
        frame.loc[part::3, lower], frame.loc[part::3, upper] = base[part::3], base[part::3] + 0.5
    assert len(found_in(frame)) == 3
    assert len(synthesize(frame).rules) == 2


@given(
    st.lists(st.lists(st.integers(0, 5) | st.none(), min_size=4, max_size=4), min_size=1),
    st.lists(st.sampled_from(["a<b", "a<=c", "b<=c", "b<d", "c<d", "a<=d"]), min_size=1),
)
def test_any_rows_are_put_in_order_by_any_rules_that_can_be_kept(rows, typed):
    drawn = pd.DataFrame([*rows, [0, 1, 2, 3]], columns=list("abcd"), dtype=float)
    rules = choose_rules(Table(drawn, dict.fromkeys("abcd", "numeric")), typed, "all")
    release = keep_rules(rules, drawn, len(rows))
    assert not any(rule.broken(release).any() for rule in rules)
    assert release.isna().equals(drawn.head(len(rows)).isna())


@pytest.mark.parametrize("method", ["AIM", "DPCART"])
def test_a_private_method_keeps_only_a_declared_rule(method):
    with pytest.warns(UserWarning, match=f"obeys start <= end, but {method} may not learn"):
        undeclared = synthesize(stays(), method, protection=False, rows=500, seed=0)
    assert undeclared.rules == ()
    assert (undeclared[0].start > undeclared[0].end).any()
    declared = synthesize(
        stays(), method, protection=False, rows=500, seed=0, rules=["start <= end"]
    )
    assert not (declared[0].start > declared[0].end).any()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["AIM", "DPCART"])
def test_a_declared_rule_keeps_private_stays_short(method):
    years = {"first": "2021-01-01", "last": "2022-12-31"}
    domain = {
        "start": years,
        "end": years | {"missing": True},
        "ward": {"levels": ["east", "west"]},
    }
    releases = synthesize(
        stays(3000), method, rows=500, seed=0, rules="start <= end", domain=domain
    )
    days = (releases[0].end - releases[0].start).dt.days
    assert days.min() >= 0
    assert days.median() == pytest.approx(7, abs=3)
    assert days.isna().mean() == pytest.approx(0.1, abs=0.06)


def test_a_rule_that_the_domain_rules_out_is_explained():
    domain = {
        "start": {"first": "2023-01-01", "last": "2023-12-31"},
        "end": {"first": "2021-01-01", "last": "2021-12-31"},
    }
    domain["ward"] = {"levels": ["east", "west"]}
    releases = synthesize(stays(), "DPCART", rows=50, rules="start <= end", domain=domain)
    with pytest.raises(InputError, match="start <= end cannot be kept"):
        releases[0]


def test_the_command_says_which_rules_it_kept_and_can_switch_one_off(cli):
    stays().rename(columns={"end": "end (> start)"}).to_csv("stays.csv", index=False)

    def broken(folder):
        release = pd.read_csv(f"{folder}/release-001.csv", parse_dates=[0, 2])
        return (release.iloc[:, 0] > release.iloc[:, 2]).sum()

    done = cli("synthesize", "stays.csv", "--out", "kept")
    assert "Every row keeps start <= end (> start). " in done.err
    assert broken("kept") == 0
    flags = ["--skip-rule", "end (> start) ≥ `start`", "--out", "plain", "--json"]
    assert cli("synthesize", "stays.csv", *flags).json["rules"] == []
    assert broken("plain") > 0
    strict = cli("synthesize", "stays.csv", "--rule", "start<end (> start)", "--json")
    assert strict.json["rules"] == ["start < end (> start)"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--rule", "start"], 'put quotes around it: "start <= end"'),
        (["--rule", "start == end"], "is not a rule"),
        (["--rule", "strat <= end"], "Did you mean 'start'"),
        (["--skip-rule", "start <= edn"], "Did you mean 'end'"),
        (["--rule", "start <= ward"], "compares dates with categorical values"),
        (["--rule", "start <= start"], "with itself"),
        (["--rule", "start <= end <= ward"], "Give each pair alone"),
        (["--rule", "start <= end", "--rule", "end <= start"], "in a circle"),
    ],
)
def test_a_bad_rule_gets_one_line_and_nothing_is_written(cli, flags, message):
    stays(50).to_csv("stays.csv", index=False)
    done = cli("synthesize", "stays.csv", *flags)
    (line,) = done.err.splitlines()
    assert done.code == 2
    assert message in line
    assert not Path("releases").exists()
