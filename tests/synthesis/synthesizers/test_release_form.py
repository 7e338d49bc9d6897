"""A release comes back in the form that its table came in, with real dates and times."""

from datetime import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from synthony_eval import InputError, load_table, synthesize

pytestmark = pytest.mark.filterwarnings("ignore:.*(guarantee|the seed|its size|read as dates)")

ROWS = 120
_rng = np.random.default_rng(0)
TIMES = pd.Timestamp("1992-01-20") + pd.to_timedelta(_rng.integers(0, 10**8, ROWS), unit="s")
AMOUNTS = _rng.uniform(100, 900, ROWS).round(1)
FORMATS = {
    "clock": "%H:%M:%S",
    "half_day": "%I:%M %p",
    "sas": "%d%b%Y",
    "oracle": "%d-%b-%y",
    "zoned": "%Y-%m-%d %H:%M:%S EST",
    "admitted": "%Y%m%d",
    "german": "%d.%m.%Y",
}


def text_of(path, **options):
    return pd.read_csv(path, dtype=str, keep_default_na=False, **options)


@pytest.mark.parametrize("method", ["SMOTE", pytest.param("DPCART", marks=pytest.mark.slow)])
def test_new_dates_and_times_are_real_ones_written_as_the_table_writes_them(method):
    rng = np.random.default_rng(0)
    columns = {
        name: TIMES[rng.permutation(ROWS)].strftime(pattern).str.upper()
        for name, pattern in FORMATS.items()
    }
    pd.DataFrame(columns).to_csv("real.csv", index=False)
    (path,) = synthesize("real.csv", method, seed=0, protection=method != "DPCART").write("out")
    real, release = text_of("real.csv"), text_of(path)
    for name, pattern in FORMATS.items():
        before, after = (pd.to_datetime(frame[name], format=pattern) for frame in (real, release))
        assert release[name].equals(after.dt.strftime(pattern).str.upper())
        assert after.between(before.min(), before.max()).all()
        assert release[name].isin(real[name]).mean() < 0.6


def test_periods_and_time_objects_come_back_as_such():
    real = pd.DataFrame({"month": TIMES.to_period("M"), "at": TIMES.time, "paid": AMOUNTS})
    real.loc[:9, ["month", "at"]] = None
    release = synthesize(real, "SMOTE", seed=0)[0]
    assert release.dtypes.equals(real.dtypes)
    assert release.month.dropna().between(real.month.min(), real.month.max()).all()
    assert {type(value) for value in release["at"].dropna()} == {time}
    assert not release["at"].dropna().isin(real["at"]).all()


def test_rules_hold_between_times_of_day_and_between_dates_in_integers():
    rng = np.random.default_rng(0)
    opens = pd.Timestamp("2021-01-01 06:00") + pd.to_timedelta(rng.integers(0, 40_000, ROWS), "s")
    real = pd.DataFrame(
        {
            "opens": opens.strftime("%I:%M:%S %p"),
            "closes": (opens + pd.Timedelta(minutes=50)).strftime("%I:%M:%S %p"),
            "admitted": TIMES.strftime("%Y%m%d").astype(int),
            "discharged": (TIMES + pd.Timedelta(days=3)).strftime("%Y%m%d").astype(int),
        }
    )
    releases = synthesize(real, "SMOTE", seed=0)
    assert list(map(str, releases.rules)) == ["opens < closes", "admitted < discharged"]
    release = synthesize(real, seed=0)[0]
    opens, closes = (
        pd.to_datetime(release[name], format="%I:%M:%S %p") for name in real.columns[:2]
    )
    assert (opens < closes).all()
    assert (release.admitted < release.discharged).all()


def test_the_domain_of_a_time_of_day_is_declared_in_times():
    real = pd.DataFrame({"at": TIMES.strftime("%H:%M:%S")})
    domain = {"at": {"first": "08:00", "last": "18:00"}}
    release = synthesize(real, "DPCART", rows=200, seed=0, domain=domain)[0]
    assert release["at"].between("08:00:00", "18:00:00").all()
    assert release["at"].nunique() > 20
    with pytest.raises(InputError, match="holds times of day, but its domain has dates"):
        synthesize(real, "DPCART", domain={"at": {"first": "2020-01-01", "last": "2021-01-01"}})


def test_the_script_that_reads_the_table_reads_its_release(cli):
    real = pd.DataFrame(
        {
            "Fall": [f"F-{n:05}" for n in range(ROWS)],
            "Größe": [f"{amount:.2f}".replace(".", ",") for amount in AMOUNTS],
            "Tag": TIMES.strftime("%d.%m.%Y"),
            "PLZ": ["01067", "80331", "NULL"] * (ROWS // 3),
        }
    )
    options = {"sep": ";", "encoding": "cp1252"}
    real.to_csv("real.csv", index=False, lineterminator="\r\n", **options)
    assert cli("synthesize", "real.csv", "--method", "SMOTE").code == 0
    path = Path("releases/release-001.csv")
    assert path.read_bytes().count(b"\r\n") == ROWS + 1
    release = text_of(path, **options)
    shapes = [r"synthetic-\d+", r"\d{3},\d0", r"\d\d\.\d\d\.\d{4}", "01067|80331|NULL"]
    for name, shape in zip(real, shapes, strict=True):
        assert release[name].str.fullmatch(shape).all(), name
    assert cli("assess", "real.csv", "releases", "--skip", "pmse").err.count("Windows-1252") == 1


@pytest.mark.parametrize(
    ("suffix", "save"),
    [
        (".parquet", lambda frame, path: frame.to_parquet(path)),
        (".tsv", lambda frame, path: frame.to_csv(path, sep="\t", index=False)),
        (".jsonl", lambda frame, path: frame.to_json(path, orient="records", lines=True)),
    ],
)
def test_a_release_can_be_of_the_tables_own_type_of_file(cli, suffix, save):
    table = f"real{suffix}"
    save(pd.DataFrame({"day": TIMES.strftime("%Y-%m-%d"), "paid": AMOUNTS}), table)
    assert f"For {suffix} files like the table's" in cli("synthesize", table, "--out", "csv").err
    assert Path("csv/release-001.csv").is_file()
    (path,) = cli("synthesize", table, "--file-type", "same", "--json").json["files"]
    assert path == f"releases/release-001{suffix}"
    assert load_table(path).frame.dtypes.equals(load_table(table).frame.dtypes)
    assert "already holds releases" in cli("synthesize", table).err
    assert cli("assess", table, "releases", "--skip", "pmse", "--json").json["releases"] == 1
