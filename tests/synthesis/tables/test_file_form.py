"""Rows are written back in the form that their table came in."""

import io
from datetime import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from synthony_eval import load_table
from synthony_eval.synthesis.tables.dates import DateStyle, to_seconds
from synthony_eval.synthesis.tables.file_form import file_content
from synthony_eval.synthesis.tables.number_style import NumberStyle
from synthony_eval.synthesis.tables.read.release_files import read_like
from tests.synthesis.tables.saved import CLEAN, EXPECTED, read, workbook

pytestmark = pytest.mark.filterwarnings("ignore::synthony_eval.ReadingWarning")


def one_column(cells):
    return "x;y\n" + "".join(f"{cell};1\n" for cell in cells)


def written(table, values):
    frame = pd.DataFrame({"x": values, "y": 1})
    return [line.split(";")[0] for line in file_content(frame, table).decode().splitlines()[1:]]


def read_back(table, cells):
    Path("release.csv").write_text(one_column(cells), encoding="utf-8")
    return read_like("release.csv", table, "release").x


@pytest.mark.parametrize(
    ("cells", "values", "expected"),
    [
        (["558.70", "1.25"], [3, 0.125], ["3.00", "0.125"]),
        (["0.000051", "0.25"], [0.000007, 0.5], ["0.000007", "0.5"]),
        (["0.1", "2.25", "5.1e-05"], [7e-06, 3], ["7e-06", "3.0"]),
        (["1.50E+03", "2.00E-04"], [30, 0.125], ["3.00E+01", "1.25E-01"]),
        (["12%", "7.5%", "0"], [3, 4.5], ["3%", "4.5%"]),
        (["$5", "$1,200,000", "($7)"], [1234, -2], ["$1,234", "($2)"]),
        (["1.234,50 €", "7,00 €"], [-5000, 0.5], ["-5.000,00 €", "0,50 €"]),
        (["1.234.567", "980"], [1234, 5], ["1.234", "5"]),
        (["1,5", "2,125"], [1.234, 2.125], ["1,234", "2,125"]),
        (["+1.5", "-.25", "+.5"], [2.5, -0.5], ["+2.5", "-.5"]),
        (["3", "NA", "4"], [np.nan, 7], ["NA", "7"]),
        (["3.0", "", "4.0"], [np.nan, 7], ["", "7.0"]),
    ],
)
def test_new_numbers_are_written_like_the_real_ones_and_read_back(cells, values, expected):
    table = read(one_column(cells))
    assert written(table, values) == expected
    np.testing.assert_equal(read_back(table, expected).to_numpy(), values)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["06-MAR-21", "17-OCT-20"], {}, "04-JUL-21"),
        (["6 mar 2021", "17 oct 2020"], {}, "4 jul 2021"),
        (["20JAN1962:20:43:26", "01MAY2001:01:02:03"], {}, "04JUL2021:09:05:00"),
        (["2020-01-20 20:43 EST", "2020-06-01 01:02 EDT"], {}, "2021-07-04 09:05 EDT"),
        (["2020-01-20 20:43 AEST", "2020-06-01 01:02 AEST"], {}, "2021-07-04 09:05 AEST"),
        (["2020-01-20T20:43:00.250+02:00"] * 2, {}, "2021-07-04T09:05:00.000+02:00"),
        (["2020-01-20T20:43+05:45", *["2020-01-21T08:00+02:00"] * 2], {}, "2021-07-04T09:05+02:00"),
        (["2020-01-20 20:43:00+01"] * 2, {}, "2021-07-04 09:05:00+01"),
        (["8:43:10 pm", "11:05:00 am"], {}, "9:05:00 am"),
        (["1/2/2024", "3/4/2024"], {"date_order": "day-first"}, "4/7/2021"),
        (["31.01.2024", "31.12.9999"], {}, "04.07.2021"),
        (["20210518", "20211231"], {"kinds": {"x": "date"}}, "20210704"),
        (["20210518.0", "20211231.0"], {"kinds": {"x": "date"}}, "20210704.0"),
        (["1706659200", "1706659201"], {"kinds": {"x": "date"}}, "1625389500"),
        (["45322", "45330"], {"kinds": {"x": "date"}}, "44381"),
        (["01021990", "25121985"], {"formats": {"x": "%d%m%Y"}}, "04072021"),
        (["01021990 20:43 EST"] * 2, {"formats": {"x": "%d%m%Y %H:%M %Z"}}, "04072021 09:05 EST"),
        (["2043", "0805"], {"formats": {"x": "%H%M"}}, "0905"),
        (["2024-01-31", "2024-02-01"], {"formats": {"x": "%-d %^b %y"}}, "4 JUL 21"),
    ],
)
def test_new_dates_are_written_like_the_real_ones_and_read_back(cells, options, expected):
    table = read(one_column(cells), **options)
    new = DateStyle.of(table.frame.x).write(pd.DatetimeIndex(["2021-07-04 09:05", None]))
    if pd.api.types.is_datetime64_any_dtype(new):
        new = new.dt.floor("D")
    assert written(table, new) == [expected, ""]
    assert (
        to_seconds(read_back(table, [expected]))[0]
        == to_seconds(pd.concat([new, table.frame.x]))[0]
    )


@pytest.mark.parametrize(
    ("real", "expected"),
    [
        (pd.period_range("2020-01", periods=2, freq="M"), pd.Period("2021-08", "M")),
        ([time(20, 43), None], time(9, 5)),
        ([20210518, 20211231], 20210730),
        (["20210518", "20211231"], "20210730"),
    ],
)
def test_typed_dates_keep_their_type(real, expected):
    table = load_table(pd.DataFrame({"admitted": real}))
    column = table.frame.admitted
    style = DateStyle.of(column)
    assert table.kinds["admitted"] == "date"
    assert style.write(style.read(column)).dropna().equals(column.dropna())
    assert style.write(pd.DatetimeIndex(["2021-07-30 09:05"]))[0] == expected
    Path("release.csv").write_bytes(file_content(table.frame.dropna(), table))
    assert to_seconds(read_like("release.csv", table, "r").admitted)[0] == to_seconds(column)[0]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN.replace("30.25", "30.5"), {}),
        ("\ufeffa;b\r\n1,50;Zürich\r\n-;Bern\r\n", {}),
        ("a\tb\n1\tZürich\n2\t?\n".encode("cp1252"), {}),
        ("a\tb\r\n1\tZürich\r\n".encode("utf-16"), {}),
        ("a,b\n1,Тюмень\n".encode("cp1251"), {"encoding": "cp1251"}),
        ('"","a","b"\n"1",1.5,"x"\n"2",NA,"y ""z"""\n', {}),
        (",a\nAnn,1\nBob,2\n", {}),
        ('a,b\n"1,50","x\ny"\n"2,25",z\n', {}),
        ("a, b, c\n1, x, ?\n2, y, 3\n", {}),
        ("sep=|\na|b\n1|x\n", {}),
        ("sep=;\n1;x\n2;y\n", {"header": False}),
        ("1 x\n-999 y\n", {"separator": "space", "header": False, "missing": -999}),
        ("a\n1\nNA\n2\n", {}),
        ("a,b\n12.50 kg,x\n3.00 kg,y\n", {"formats": {"a": "0.00 kg"}}),
    ],
    ids=range(14),
)
def test_a_tables_own_rows_give_its_file_again(content, options):
    table = read(content, **options)
    assert file_content(table.frame, table) == Path("people.csv").read_bytes()
    back = read_like("people.csv", table, "release")
    for name in table.columns("numeric"):
        np.testing.assert_equal(back[name].to_numpy(), table.frame[name].to_numpy())


def test_a_workbook_with_two_header_rows_is_written_like_its_csv():
    rows = [["When", "Happy"], ["", "Response"], [1, "Yes"], [2, "No"], [3, "No"]]
    table = read(workbook(survey=rows), "survey.xlsx")
    assert file_content(table.frame, table) == b"When,Happy\n,Response\n1,Yes\n2,No\n3,No\n"


def test_titles_units_and_totals_are_not_copied_but_lines_keep_their_numbers():
    table = read(
        "Patients of ward 7\nage,kg,cm\nyears,kg,cm2\n31,70,170\n45,80,180\nTotal,150,350\n"
    )
    assert file_content(table.frame, table) == b"\nage,kg,cm\n\n31,70,170\n45,80,180\n"


def test_a_stated_format_rounds_but_a_learned_one_never_does():
    assert written(read(one_column(["1.5", "2.5"])), [1.256]) == ["1.256"]
    stated = read(one_column(["1.5", "2.5"]), formats={"x": "$#,##0.00"})
    assert written(stated, [1234.256, -0.001]) == ["$1,234.26", "$0.00"]


def test_a_plain_release_of_a_table_with_decimal_commas_is_still_read():
    assert read_back(read(one_column(["1,5", "2,125"])), ["1.234", "2.125"])[0] == 1.234


def test_a_dataframe_is_written_as_plain_csv():
    table = load_table(pd.DataFrame({"n": [1, None], "note": ["a,b", "c"], "x": [5.1e-05, 2]}))
    assert file_content(table.frame, table) == b'n,note,x\n1,"a,b",5.1e-05\n,c,2.0\n'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "t.jsonl",
            '{"a": {"b": 1.5}, "ok": true, "c": "5.70"}\n'
            '{"a": {"b": null}, "ok": false, "c": "1.25"}\n',
        ),
        ("t.json", '[\n{"a": 1, "b": "Zürich"},\n{"a": 2, "b": "7"}\n]\n'),
        ("t.tsv", "a\tb\n1\tx\n"),
    ],
)
def test_a_file_of_the_same_type_can_be_written(name, content):
    table = read(content, name)
    assert table.form.suffix == Path(name).suffix
    assert file_content(table.frame, table, table.form.suffix).decode() == content


def test_parquet_keeps_its_types_and_the_text_of_its_dates():
    real = EXPECTED.assign(seen=["01/02/2024", "03/04/2024", None, "05/06/2024"])
    table = read(real.to_parquet(), "t.parquet", date_order="day-first")
    content = file_content(table.frame, table, table.form.suffix)
    pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(content)), real)


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(["1.50", "7", "1.0e-09"]))
def test_a_learned_style_loses_no_digit(value, example):
    assert float(NumberStyle.of([example], [float(example)]).write(value)) == value
