"""What the cells of a column are taken to mean."""

import warnings
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from synthony_eval import InputError, ReadingWarning, Table, load_table
from synthony_eval.synthesis.tables.dates import DateStyle, to_seconds
from synthony_eval.synthesis.tables.file_form import file_content
from synthony_eval.synthesis.tables.read.release_files import read_like
from tests.synthesis.tables.saved import read, read_with_note

pytestmark = pytest.mark.filterwarnings("error")


def saved(**columns):
    return pd.DataFrame(columns).to_csv(sep=";", index=False)


def days(column):
    return [str(day) for day in to_seconds(column).astype("datetime64[s]").astype("datetime64[D]")]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "1,234", "7"], [1234.5, 1234, 7]),
        (["1.234,5", "1.234", "-0,5"], [1234.5, 1234, -0.5]),
        (["1\u202f234,5", "1'234", "1,5E+3"], [1234.5, 1234, 1500]),
        (["1,234,567", "12,34,567", "1,000"], [1234567, 1234567, 1000]),
        (["$1,200.50", "($5)", "-$7"], [1200.5, -5, -7]),
        (["12 %", "0", "1.5%"], [12, 0, 1.5]),
        (["\u22121", "2-", "\uff13"], [-1, -2, 3]),
    ],
)
def test_formatted_numbers_are_read_and_told(cells, numbers):
    assert read_with_note("column 'x'", saved(x=cells, y=[1, 2, 3])).frame.x.tolist() == numbers


def test_a_comma_that_fits_both_meanings_goes_with_its_file_or_is_refused():
    either = ["1,234", "12"]
    with pytest.raises(InputError, match=r"line 2.*'1,234'.*--decimal"):
        read(saved(x=either, y=[1, 2]))
    assert read(saved(x=either, y=[1, 2]), decimal=",").frame.x[0] == 1.234
    assert read(saved(x=either, y=[1, 2]), decimal=".").frame.x[0] == 1234
    assert read_with_note("'x'", saved(x=either, y=[0.5, 2])).frame.x[0] == 1234
    assert read_with_note("'x'", saved(x=["1.234", "12"], y=["0,5", "2"])).frame.x[0] == 1234
    assert read_with_note("--decimal ,", saved(x=["1.234", "980"], y=[1, 2])).frame.x[0] == 1.234


@pytest.mark.parametrize(
    ("stray", "message"),
    [("12 kg", "stands among numbers"), ("0x1F", "stands among"), ("5%", "not in the unit")],
)
def test_one_stray_cell_far_down_is_found(stray, message):
    content = saved(x=[*range(1, 502), stray, 7], y=1)
    with pytest.raises(InputError, match=f"line 503, column 'x'.*{message}"):
        read(content)
    assert read(content, missing=stray).frame.x.isna().sum() == 1
    assert read(content, kinds={"x": "categorical"}).frame.x[501] == stray


@pytest.mark.parametrize(
    ("cells", "note", "options", "last"),
    [
        ([5, 12, 30, "007"], "'007'.*--kind x=numeric", {"kinds": {"x": "numeric"}}, 7),
        ([15, 12, 30, "07"], "'07'.*--kind x=numeric", {"kinds": {"x": "numeric"}}, 7),
        ([1, 2, "None"], "'None' was read as missing", {"kinds": {"x": "categorical"}}, "None"),
        ([f"{n} kg" for n in range(12)], "with 'kg'", {"kinds": {"x": "categorical"}}, "11 kg"),
        ([*range(30), "<1", "<2", ">40"], "'<1'", {"missing": ["<1", "<2", ">40"]}, None),
        ([5, 12, -999.0], "--missing=-999", {"missing": [-999]}, None),
        (["yes", "yes", "no", "Yes."], "--merge-labels", {"merge_labels": True}, "yes"),
        (["DE", "FR", "NA"], "--not-missing NA", {"not_missing": "NA"}, "NA"),
    ],
)
def test_an_uncertain_column_is_pointed_out_with_the_option_for_it(cells, note, options, last):
    read_with_note(note, saved(x=cells, y=1))
    value = read(saved(x=cells, y=1), **options).frame.x.iloc[-1]
    assert pd.isna(value) if last is None else value == last


@pytest.mark.parametrize(
    "cells", [["-1234567890123456789", "-1234567890123456788"], ["9234567890123457", None]]
)
def test_a_long_whole_number_keeps_its_last_digit(cells):
    assert read(saved(x=cells, y=1)).frame.x[0] == cells[0]


def in_years(years, pattern="%d/%m/%y"):
    return [date(year, 1 + year % 12, 13 + year % 15).strftime(pattern) for year in years]


NOW = date.today().year


@pytest.mark.parametrize(
    "years",
    [
        range(NOW - 92, NOW - 24),
        range(NOW - 105, NOW - 20),
        range(NOW - 97, NOW),
        range(NOW - 4, NOW - 2),
        range(NOW - 12, NOW + 6),
        [NOW - 77, NOW - 22],
    ],
    ids=["births", "the very old", "all ages", "recent", "appointments", "two"],
)
def test_the_century_of_two_digit_years_follows_from_the_column(years):
    warnings.filterwarnings("ignore", ".*two-digit years were read")
    table = read(saved(x=in_years(years), y=1))
    assert [int(day[:4]) for day in days(table.frame.x)] == list(years)
    assert file_content(table.frame, table) == Path("people.csv").read_bytes()
    assert read_like("people.csv", table, "release").x.dt.year.tolist() == list(years)


@pytest.mark.parametrize("years", [range(NOW - 7, NOW + 28), range(1900, 2000)])
def test_two_digit_years_of_no_clear_century_are_refused(years):
    content = saved(x=in_years(years), y=1)
    with pytest.raises(InputError, match=r"line 2.*does not show its century.*four digits"):
        read(content)
    assert read_with_note("were read as", content, formats={"x": "%d/%m/%y"}).kinds["x"] == "date"


SIXTY = pd.date_range("1975-01-31 16:36:41", periods=60, freq="5501h")


@pytest.mark.parametrize(
    "pattern",
    [
        "%m-%d-%y",
        "%d-%m-%y %H:%M",
        "%y/%m/%d",
        "%Y年%m月%d日",
        "%Y年%-m月%-d日%H:%M",
        "%Y년 %m월 %d일",
        "%Y. %m. %d.",
        "%d-%b-%y %I.%M.%S.000000 %p",
        "%d-%b-%Y %H.%M.%S",
        "%d.%m.%Y %H.%M",
        "%b %d, %y",
        "%d %B %y",
    ],
)
def test_unusual_dates_are_dates_and_are_written_back_alike(pattern):
    table = read(saved(x=SIXTY.strftime(pattern), y=1))
    assert (table.kinds["x"], days(table.frame.x)) == ("date", list(SIXTY.strftime("%Y-%m-%d")))
    style = DateStyle.of(table.frame.x)
    again = table.frame.assign(x=style.write(style.read(table.frame.x)))
    assert file_content(again, table) == Path("people.csv").read_bytes()


FRENCH = "janv. févr. mars avril mai juin juil. août sept. oct. nov. déc.".split()  # noqa: SIM905


@pytest.mark.parametrize(
    "cells",
    [
        [f"{day.day} {FRENCH[day.month - 1]} {day.year}" for day in SIXTY],
        list(SIXTY.strftime("%Y年%m月%d日 %H時%M分")),
        list(SIXTY.strftime("%Y_%m_%d_%Hh%M")),
        [*SIXTY[:30].strftime("%Y-%m-%d"), *SIXTY[30:].strftime("%d/%m/%Y")],
    ],
    ids=range(4),
)
def test_what_looks_like_a_date_and_cannot_be_read_is_refused(cells):
    with pytest.raises(InputError, match=r"line 2, column 'x'.*looks like a date.*--format"):
        read(saved(x=cells, y=1))
    assert read(saved(x=cells, y=1), kinds={"x": "categorical"}).frame.x.tolist() == cells


@pytest.mark.parametrize("pattern", ["%Y-%m", "%m/%Y", "%b-%y", "%B %Y", "%Y年%m月"])
def test_months_are_never_taken_for_identifiers(pattern):
    months = list(pd.date_range("2015-01", periods=60, freq="MS").strftime(pattern))
    content = saved(x=months, y=1)
    with pytest.raises(InputError, match=r"looks like a date.*--format"):
        read(content)
    table = read(content, formats={"x": pattern})
    assert (table.kinds["x"], file_content(table.frame, table).decode()) == ("date", content)
    assert read(saved(x=months * 2, y=1)).kinds["x"] == "categorical"


def test_dates_that_may_begin_with_a_short_year_are_refused():
    content = saved(x=pd.date_range("2021-01-01", periods=60, freq="11D").strftime("%y-%m-%d"), y=1)
    with pytest.raises(InputError, match="--format 'x=%y-%m-%d'"):
        read(content)
    assert days(read(content, formats={"x": "%y-%m-%d"}).frame.x)[1] == "2021-01-12"


@pytest.mark.parametrize("last", ["FR", "LATAM", "Other"])
def test_na_among_codes_is_kept_apart_from_empty_cells(last):
    content = f"country,n\nGB,1\nNA,2\n,3\nNA,4\nUS,5\n{last},6\n"
    table = read_with_note("'NA' was read as a code", content)
    assert table.frame.country.fillna("none").tolist() == ["GB", "NA", "none", "NA", "US", last]
    assert file_content(table.frame, table).decode() == content
    assert read(content, missing="NA").frame.country.isna().sum() == 3


@pytest.mark.parametrize("cells", [[f"{n}.5" for n in range(60)], list(SIXTY.strftime("%Y-%m-%d"))])
def test_stray_words_among_figures_are_missing_and_stay_out_of_releases(cells):
    cells = [*cells[:17], "Ask Dr Penby", *cells[17:], "TBC"]
    table = read_with_note("'Ask Dr Penby' in line 19, 'TBC' in line 63", saved(x=cells, y=1))
    assert table.kinds["x"] in ("numeric", "date")
    assert np.flatnonzero(table.frame.x.isna()).tolist() == [17, 61]
    assert b"Penby" not in file_content(table.frame, table)
    with pytest.warns(ReadingWarning, match="TBC"):
        assert read_like("people.csv", table, "holdout", held_out=True).x.isna().sum() == 2


def test_a_stray_word_in_each_of_a_persons_rows_stays_out_of_releases():
    cells = [*["Ask Dr Penby"] * 8, *(f"{n}.5" for n in range(60)), None]
    table = read_with_note("read as missing", saved(y=1, x=cells))
    assert b"Penby" not in file_content(table.frame, table)


def test_true_and_false_are_one_label_each_in_any_case():
    assert read(saved(x=["TRUE", "true", "False", "TRUE"], y=1)).frame.x.nunique() == 2


def test_dates_that_fit_both_orders_are_told_and_settled():
    both = ["01/02/2024", "03/04/2024"]
    assert (
        days(read_with_note("--date-order day-first", saved(x=both, y=1)).frame.x)[0]
        == "2024-01-02"
    )
    assert days(read(saved(x=both, y=1), date_order="day-first").frame.x)[0] == "2024-02-01"
    assert (
        days(read_with_note("read day-first", saved(x=both, y="13/01/2024")).frame.x)[0]
        == "2024-02-01"
    )
    assert (
        days(read_with_note("read day-first", saved(x=["01.02.2024"] * 2, y=1)).frame.x)[0]
        == "2024-02-01"
    )
    frame = pd.DataFrame({"x": both})
    for source in (frame, frame.astype("category"), Table(frame, {"x": "date"})):
        assert days(load_table(source, date_order="day-first").frame.x)[0] == "2024-02-01"
    with pytest.raises(InputError, match=r"line 4.*is not a day-first date"):
        read(saved(x=[*both, "01/13/2024"], y=1), date_order="day-first")


@pytest.mark.parametrize("first", [45_322, 1_706_659_200, 1_706_659_200_000])
def test_dates_that_were_saved_as_numbers_are_pointed_out(first):
    content = saved(start_date=[first, first - 1], y=1)
    assert read_with_note("--kind start_date=date", content).kinds["start_date"] == "numeric"
    column = read(content, kinds={"start_date": "date"}).frame.start_date
    assert days(column) == ["2024-01-31", "2024-01-30"]


@pytest.mark.parametrize("pattern", ["%Y-%m-%d", "%d/%m/%Y"])
def test_a_distant_date_does_not_retype_its_column(pattern):
    cells = [day.strftime(pattern) for day in (date(2024, 1, 31), date(9999, 12, 31))]
    table = read_with_note("9999.*--missing", saved(x=cells, y=1))
    assert (table.kinds["x"], days(table.frame.x)) == ("date", ["2024-01-31", "9999-12-31"])


def test_a_dataframe_keeps_its_types_but_a_stray_is_pointed_out():
    frame = pd.DataFrame({"x": [*range(20), "lost"]})
    with pytest.warns(ReadingWarning, match="'lost'.*--kind x=numeric"):
        assert load_table(frame).kinds["x"] == "categorical"
    assert load_table(frame, missing="lost", kinds={"x": "numeric"}).frame.x.sum() == 190
    assert frame.x.iloc[-1] == "lost"


def test_a_kind_can_be_changed_in_a_table_that_has_them():
    table = load_table(load_table(pd.DataFrame({"x": [1, 2], "y": 3})), kinds={"x": "categorical"})
    assert table.kinds == {"x": "categorical", "y": "numeric"}


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["20:43:26", "08:05:00"], "1900-01-01 20:43:26"),
        (["8:43 pm", "11:05 am"], "1900-01-01 20:43"),
        (["20JAN1962", "01MAY2001"], "1962-01-20"),
        (["20JAN1962:20:43:26", "01MAY2001:01:02:03"], "1962-01-20 20:43:26"),
        (["JAN 20, 1962", "MAY 1, 2001"], "1962-01-20"),
        (["06 Mar 21", "17 Oct 99"], "2021-03-06"),
        (["1962-01-20 20:43:26 EST", "1999-07-01 01:02:03 EDT"], "1962-01-20 20:43:26"),
        (["Sat Jan 20 20:43:26 CET 1962", "Thu Jul 01 01:02:03 CEST 1999"], "1962-01-20 20:43:26"),
    ],
)
def test_times_of_day_and_dates_in_words_are_recognised(cells, first):
    for table in (read(saved(x=cells, y=1)), load_table(pd.DataFrame({"x": cells}))):
        assert (table.kinds["x"], table.frame.x.tolist()) == ("date", cells)
        assert to_seconds(table.frame.x)[0] == pd.Timestamp(first).timestamp()


def test_a_few_recurring_times_are_labels_and_durations_are_not_refused():
    shifts = ["06:00", "14:00", "22:00"] * 9
    assert read(saved(x=shifts, y=1)).kinds["x"] == "categorical"
    assert load_table(pd.DataFrame({"x": shifts})).kinds["x"] == "categorical"
    laps = [f"{n}:30" for n in range(25)]
    assert read_with_note("'24:30' is unlike", saved(x=laps, y=1)).frame.x.tolist() == laps


def test_times_in_the_zones_of_several_places_are_pointed_out():
    cells = ["2020-01-20 20:43 EST", "2020-01-21 20:43 PST"]
    assert read_with_note("zones EST, PST", saved(x=cells, y=1)).kinds["x"] == "date"


def test_integers_that_spell_dates_are_dates_by_their_name_or_their_variety():
    table = read_with_note("--kind admitted=numeric", saved(admitted=[20210518, 20211231], y=1))
    assert table.kinds["admitted"] == "date"
    assert days(table.frame.admitted) == ["2021-05-18", "2021-12-31"]
    year = pd.date_range("2021-01-01", periods=40, freq="9D").strftime("%Y%m%d")
    assert read_with_note("read as dates", saved(x=year, y=1)).kinds["x"] == "date"
    assert read(saved(invoice=[20210101, 20210102], y=1)).kinds["invoice"] == "numeric"
    assert read(saved(admitted=[20210518, 20210231], y=1)).kinds["admitted"] == "numeric"


@pytest.mark.parametrize(
    "cells",
    [
        ["250.0", "250.00", "401.9"],
        [*(f"{n}.1" for n in range(300, 900)), "300.10"],
        ["+4420555001", "+4420555002"],
        ["4111111111111111", "5500005555555559"],
    ],
    ids=range(4),
)
def test_codes_that_look_like_numbers_are_kept_as_typed(cells):
    content = saved(x=cells, y=1)
    table = read_with_note("would be one number", content) if "." in cells[0] else read(content)
    assert table.frame.x.tolist() == cells
    assert table.kinds["x"] != "numeric"


def test_measurements_with_stray_trailing_zeros_stay_numbers_and_are_pointed_out():
    cells = [*(f"{n}.5" for n in range(30)), "2.50"]
    assert (
        read_with_note("'2.5' and '2.50' were read as one", saved(x=cells, y=1)).frame.x[30] == 2.5
    )
    assert read(saved(x=["+5", "-3", "2", "2.0"], y=1)).frame.x.tolist() == [5, -3, 2, 2]


def test_signed_amounts_and_conversion_rates_are_no_codes():
    rows = (f"{(n - 30) * 1_000_003:+},0.{n}\n" for n in range(60))
    with pytest.warns(UserWarning, match="were read as one number"):
        table = read("change,conversion\n" + "".join(rows))
    assert table.kinds == {"change": "numeric", "conversion": "numeric"}


def test_long_integers_in_a_dataframe_are_not_quantities():
    cards = pd.DataFrame({"card": 4_111_111_111_111_111 + np.arange(60) * 977})
    assert load_table(cards).kinds == {"card": "identifier"}


def test_a_stated_format_reads_what_cannot_be_inferred():
    content = saved(born=["01021990", "25121985"], weight=["1.200,5 kg", "80 kg"])
    table = read(content, formats={"born": "%d%m%Y", "weight": "1.234,5 kg"})
    assert days(table.frame.born) == ["1990-02-01", "1985-12-25"]
    assert table.frame.weight.tolist() == [1200.5, 80]


@pytest.mark.parametrize(
    ("formats", "message"),
    [
        ({"x": "%m%d%Y"}, "line 3, column 'x': '25121985' does not fit the format"),
        ({"x": "%Q"}, "is not a date format"),
        ({"x": "dd.mm.yyyy"}, "neither a date format"),
        ({"x": "1,234"}, "decimals or thousands"),
        ({"z": "0.0"}, "column of people"),
    ],
)
def test_a_wrong_format_is_refused(formats, message):
    with pytest.raises(InputError, match=message):
        read(saved(x=["01021990", "25121985"], y=1), formats=formats)
