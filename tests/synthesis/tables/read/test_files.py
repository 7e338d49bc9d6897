import gzip
import warnings
from datetime import datetime
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from synthony_eval import InputError, ReadingWarning, load_table
from synthony_eval.synthesis.tables.file_form import file_content
from synthony_eval.synthesis.tables.read.release_files import read_like
from tests.synthesis.tables.saved import CLEAN, EXPECTED, read, read_with_note, workbook

pytestmark = pytest.mark.filterwarnings("error")

ROWS = [list(EXPECTED), *EXPECTED.to_numpy().tolist()]
ARFF = """% People
@RELATION people
@attribute age integer
@attribute 'city' {Zürich, 'New York', None}
@attribute bmi REAL
@data
31,Zürich,22.5
45, 'New York', ?
% A comment
28,Zürich,30.25
52,None,19.0
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("people.csv", CLEAN),
        ("people.tsv", CLEAN.replace(",", "\t")),
        ("people.CSV", CLEAN.replace(",", ";")),
        ("people.txt", CLEAN.replace(",", " | ")),
        ("people.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("people.csv", CLEAN.replace("\n", ",\n\n,,,\n")),
        ("people.csv", CLEAN.replace("New York,", '"New York",?')),
        ("people.csv", CLEAN.replace("New York,", "New York,-")),
        ("people.csv", CLEAN.replace("28,Zü", "28,Zu\u0308")),
        ("people.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)),
        ("people.csv.gz", CLEAN),
        ("people.parquet.gz", EXPECTED.to_parquet(compression="gzip")),
        ("people.parquet", EXPECTED.astype({"age": "int64[pyarrow]"}).to_parquet()),
        ("people.csv", CLEAN.replace(",New York,", ', "New York"  ,')),
        ("people.csv", CLEAN.replace("bmi\n", "bmi\n---,:---,--\n")),
        ("people.csv", CLEAN.replace("bmi\n", "bmi\n-,,-\n")),
        ("people.csv", "sep=;\n" + CLEAN.replace(",", ";")),
        ("people.csv", CLEAN.replace("\n", "\r")),
        ("people.csv", CLEAN.replace(",New York", ', "New York"')),
        ("people.txt", CLEAN.replace(",", "\t").encode("utf-16")),
        ("people.csv", CLEAN.encode("utf-16-le")),
        ("people.xls", CLEAN.replace(",", "\t")),
        ("people.jsonl", EXPECTED.to_json(orient="records", lines=True)),
        ("people.json", EXPECTED.to_json(orient="records", indent=2)),
        ("people.xlsx", workbook(People=ROWS)),
        ("people.csv", workbook(People=ROWS, Empty=[])),
        ("people.arff", ARFF),
        ("people.arff", ARFF.replace("REAL", "REAL % kg/m2").replace("19.0", "19.0 % Ann's, late")),
        ("people.parquet", EXPECTED.to_parquet()),
        ("people.parquet", EXPECTED.set_index("age").to_parquet()),
    ],
    ids=lambda value: value if str(value).startswith("people") else "",
)
def test_each_way_of_saving_gives_the_same_table(name, content):
    table = read(content, name)
    assert table.name == "people"
    pd.testing.assert_frame_equal(table.frame, EXPECTED)


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (CLEAN.encode("cp1252"), "Windows-1252, in which line 2 has 'Zürich'.*--encoding"),
        ("Survey\n\n" + CLEAN, "from line 3.*'Survey'.*--header-row"),
        ("Survey,,\nExported:,today,\n" + CLEAN, "from line 3"),
        ("Ages, towns, weights, and more\n" + CLEAN, "from line 2"),
        ("Who,Who,Body\n" + CLEAN, "from line 2"),
        ("Survey, 2024\n" + CLEAN.replace(",", ";"), "from line 2"),
        (CLEAN.replace("bmi\n", "bmi\nyears,,kg/m2\n"), "line 2.*units.*--header-row 2"),
        (CLEAN.replace("28,", "age,city,bmi\n28,"), "repeated in line 4"),
        (CLEAN + "Total,,71.75\n", "line 6, 'Total', was skipped"),
        (CLEAN + "\nSource: a survey, 2024\nAll rights reserved\n", "line 7.*with what follows"),
        (CLEAN + ",,\nMade by hand,,\n", "line 7, 'Made by hand'"),
        (CLEAN.replace(",", ";").replace(".", ","), "'bmi': '22,5'.*--decimal"),
        (CLEAN.replace("York,", "York,#DIV/0!"), "'#DIV/0!' was read as missing"),
        (EXPECTED.to_csv(), "first column has no name"),
        (EXPECTED.to_csv(index_label=False), "first column has no name"),
        (workbook(Notes=[["Read me"]], People=ROWS), "sheet 'People' was read.*--sheet"),
        (workbook(People=[["Survey"], [], *ROWS]), "from row 3"),
    ],
    ids=range(17),
)
def test_what_is_decided_unasked_is_told(content, note):
    pd.testing.assert_frame_equal(read_with_note(note, content).frame, EXPECTED)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN.encode("cp437"), {"encoding": "cp437"}, "--encoding"),
        (CLEAN.replace(",", " ").replace("New York ", '"New York" ?'), {"separator": "space"}, ""),
        (CLEAN.replace(",", "~"), {"separator": "~"}, ""),
        ('Say "hi\n"1,2,3\n' + CLEAN, {"header_row": 3}, "line 2"),
        (CLEAN.replace("York,", "York,<9"), {"missing": "<9"}, "line 3.*'<9'.*--missing"),
        (workbook(A=ROWS[:3], B=ROWS), {"sheet": "B"}, "sheets 'A', 'B'.*--sheet"),
        (workbook(A=ROWS[:3], B=ROWS), {"sheet": 2}, "--sheet"),
        (CLEAN, {"max_columns": 3, "max_size": 0.001}, ""),
    ],
    ids=range(8),
)
def test_an_option_settles_what_a_file_leaves_open(content, options, message):
    if message:
        with pytest.raises(InputError, match=message):
            read(content)
    pd.testing.assert_frame_equal(read(content, **options).frame, EXPECTED)


@pytest.mark.parametrize(
    "content", [CLEAN.split("\n", 1)[1], "red,yes\nblue,no\nred,no\nblue,yes\n"]
)
def test_a_file_without_a_header_is_noticed_and_can_be_read(content):
    with pytest.raises(InputError, match=r"no header.*--no-header"):
        read(content)
    frame = read(content, header=False).frame
    assert (len(frame), frame.columns[1]) == (4, "column_2")
    assert len(read(content, header_row=1).frame) == 3


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "age,bmi\n", "a header and no rows"),
        ("t.csv", "Тюмень\n".encode("cp1251"), "line 1, is not UTF-8.*--encoding"),
        ("t.csv", "a,b\n1,\0\n", "line 2, holds a zero byte"),
        ("t.csv", CLEAN + "60,Bern\n", "line 6, has 2 cells"),
        ("t.csv", CLEAN + "60,Bern,1,5\n", "line 6, has 4 cells"),
        ("t.csv", CLEAN + '60,Bern,"1\n61,Bern,2\n', "line 6.*quotation marks"),
        ("t.csv", CLEAN + '1,"A\nB",2\n\n6O,Bern,1\n', "line 9, column 'age': '6O' stands among"),
        ("t.csv", "day\n2024-01-30\n2024-01-31\nin 3 days\n", "line 4.*unlike the other dates"),
        ("t.csv", "a b\n1 2\n", "--separator space"),
        ("t.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:30], "not a whole gzip"),
        ("t.csv", "name,city,notes\nAnn,Bern\nBob,Rome\n", "line 2, has 2 cells where 3"),
        ("t.csv", "a,b\n<1,<2\n1,2\n3,4\n", "line 2, column 'a': '<1' stands"),
        ("t.csv", "Ann,31,170\nBob,45,181\n", "no header"),
        ("t.csv", "Ann,1990,2015\nBob,1985,2019\n", "no header"),
        ("t.parquet", CLEAN, "not a whole Parquet"),
        ("t.arff", CLEAN, "no @data line"),
        ("t.arff", ARFF + "1,None\n", "line 12 has 2 values"),
        ("t.xlsx", "PK", "cannot be opened as a workbook"),
        ("t.xls", "<html><table>", "web page"),
        ("t.sav", "$FL2", "not read"),
        ("t.jsonl", '{"a": 1}\n{"a": 2,}\n', "line 2, is not JSON"),
        ("t.jsonl", '{"a": 1, "b": [2]}\n', "'b' holds a list"),
        ("t.json", EXPECTED.to_json(), "whole columns"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("t.csv", CLEAN * 200, {"max_size": 0.01}, "holds more than.*0.01 MB.*--max-size"),
        ("t.csv.gz", gzip.compress(CLEAN.encode() * 200), {"max_size": 0.01}, "unpacks to"),
        ("t.xlsx", workbook(A=ROWS * 50), {"max_size": 0.01}, "unpacks to"),
        ("t.xlsx", workbook(A=ROWS, far="XFD1048576"), {}, "A sheet of t.xlsx unpacks to"),
        ("t.pq", pd.DataFrame({"a": [1] * 9999}).to_parquet(), {"max_size": 0.01}, "unpacks to"),
        ("t.csv", "a," * 10_001 + "\n" + "1," * 10_001, {}, "10,001 columns.*--max-columns"),
        ("t.jsonl", '{"a": 1, "b": 2}', {"max_columns": 1}, "--max-columns"),
    ],
    ids=range(7),
)
def test_a_file_beyond_a_limit_is_refused(name, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, name, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kinds": {"agee": "numeric"}}, "Did you mean 'age'"),
        ({"kinds": {"age": "numerical"}}, "did you mean 'numeric'"),
        ({"kinds": {"city": "numeric"}}, "line 2, column 'city': 'Zürich' is not a number"),
        ({"kinds": {"city": "date"}}, "'Zürich' is not a date"),
        ({"separator": ";;"}, "one character"),
        ({"seperator": ";"}, "did you mean 'separator'"),
        ({"encoding": "klingon"}, "'klingon' is not one"),
        ({"header": False, "header_row": 1}, "contradict"),
        ({"header_row": 9}, "line 9, is empty"),
    ],
)
def test_a_wrong_option_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN, **options)


def test_a_workbooks_dates_and_merged_labels_are_kept():
    rows = [["site", "seen"], ["A", datetime(2024, 2, 1)], [None, datetime(2024, 2, 3, 6)]]
    table = read(workbook(A=rows, merged="A2:A3"), "t.xlsx")
    assert table.kinds["seen"] == "date"
    assert table.frame.to_numpy().tolist() == [
        ["A", "2024-02-01 00:00:00"],
        ["A", "2024-02-03 06:00:00"],
    ]


def test_inner_objects_become_columns_and_absent_keys_gaps():
    frame = read('{"a": {"b": 1.234}}\n{"c": "1,5", "a": {"b": 2}}', "t.jsonl", decimal=",").frame
    pd.testing.assert_frame_equal(frame, pd.DataFrame({"a.b": [1.234, 2], "c": [None, 1.5]}))


@pytest.mark.parametrize(
    "content",
    [
        "name,age\nAnn Lee,3\nBob Ray,4\nCy van Dole,\n",
        "rating,n\nGood,1\nPoor,2\nAverage,3\n",
        "Python,R\nPython,\n,R\nPython,\n",
        "site,2024-01-01,2024-02-01\na,1,2\nb,3,4\nc,5,6\n",
        "site,1990,2000,2005\na,1,2,3\nb,3,4,5\nc,5,6,7\n",
        "0,1\n0.5,1\n0.7,0\n0.1,1\n",
        "Python,R\nPython,\n,R\nPython,R\n",
        "a,b\n+,+\n-,-\n--,\n",
        'city,note\nBern,"a\nb"\nRome,c\nNew York,\n',
    ],
)
def test_data_that_looks_like_a_margin_is_kept(content):
    assert len(read(content).frame) == 3


def patients(template):
    names = ["Oona Penby", "Hugo Kirkmore", "Rosa Redwick", "Sam Ashley", "Dev Fairby"]
    illnesses = ["Huntington disease", *["asthma", "type 2 diabetes", "COPD"] * 10]
    return "".join(
        template.format(name=names[n % 5] + "x" * n, n=n + 11, illness=illness) + "\n"
        for n, illness in enumerate(illnesses)
    )


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("name,email,diagnosis,postcode", "{name},p{n}@example.org,{illness},ZZ{n} 3DD"),
        ("Full Name,Postcode", "{name},ZZ{n} 3DD"),
        ("Address line 1,Contact", "{n} High Street,{name}"),
        ("Patient,Ward", "{name},B{n}"),
        ("Q1,Q2", "A{n},B{n}"),
    ],
)
def test_a_first_row_of_text_that_looks_like_its_columns_is_no_header(header, template):
    with pytest.raises(InputError, match=r"looks like the values below.*--no-header"):
        read(patients(template))
    assert list(read(f"{header}\n{patients(template)}").frame) == header.split(",")


ANSWERS = "".join(
    f"2025-06-{n + 1:02} 09:16:00,{n % 9},{'Yes' if n % 3 else 'No'}\n" for n in range(30)
)
TICKS = "".join(
    f"{4171153 + 7 * n},{'Yes' if n % 3 else 'No'},{'Mon' * (n % 2)},Tue,\n" for n in range(30)
)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (
            "Recorded,Q4,Q7\nRecorded Date,Hours slept,Would you recommend us?\n"
            + ",".join(f'"{{""ImportId"": ""{name}""}}"' for name in ("date", "QID4", "QID7"))
            + f"\n{ANSWERS}",
            ["Recorded", "Q4", "Q7"],
        ),
        (
            f"Respondent,Cycle?,Which days?,,\n,Response,Mon,Tue,Fri\n{TICKS}",
            ["Respondent", "Cycle?", "Which days?", "Tue", "Fri"],
        ),
        (
            'Finished,Q7\nFinished,Why?\n"{""ImportId"":""finished""}","{""ImportId"":""QID7""}"\n'
            + "True,Cost\nFalse,Speed\n" * 15,
            ["Finished", "Q7"],
        ),
        (f"When,Hours,Happy\n,Open-Ended Response,Response\n{ANSWERS}", ["When", "Hours", "Happy"]),
        (f"Q1,Q1,Q1.1\n{ANSWERS}", ["Q1", "Q1.2", "Q1.1"]),
        (f"When,,Happy\n{ANSWERS}", ["When", "Unnamed: 1", "Happy"]),
    ],
    ids=[
        "three rows",
        "two rows",
        "three rows, no numbers",
        "two rows, all named",
        "repeated",
        "empty",
    ],
)
def test_header_rows_are_no_data_and_are_written_back_as_they_came(content, names):
    warnings.simplefilter("ignore", ReadingWarning)
    table = read(content)
    assert (list(table.frame), len(table.frame)) == (names, 30)
    assert file_content(table.frame, table).decode() == content
    assert read_like("people.csv", table, "release").shape == table.frame.shape


@pytest.mark.parametrize(
    ("top", "template", "rows"),
    [
        (",name,age\n0,Ann Lee,\n", "{n},{name},{n}", 32),
        (
            "name,email,age,kg\nAnn Lee,a@example.org,refused,lost\nBo,b@example.org,unsure,none\n",
            "{name},p{n}@example.org,{n},{n}.5",
            33,
        ),
        ("name,age,kg\nAnn Lee,refused,withheld\nBo,unsure,declined\n", "{name},{n},{n}.5", 31),
    ],
)
def test_a_persons_row_is_never_copied_into_a_releases_header(top, template, rows):
    warnings.simplefilter("ignore", ReadingWarning)
    table = read(top + patients(template))
    assert len(table.frame) == rows
    assert b"Ann Lee" not in file_content(table.frame.tail(3), table)


def test_a_first_row_with_words_for_its_numbers_is_data():
    table = read_with_note("'lost' in line 2", "sex,a\nF,lost\nM,1\nF,3\n")
    assert table.frame.a.isna().tolist() == [True, False, False]


def test_a_first_row_of_declared_gaps_is_no_row_of_units():
    assert len(read("a,b\nlost,lost\n1,2\n3,4\n", missing="lost").frame) == 3


def test_one_column_is_not_split_at_its_decimal_commas_or_below_a_chosen_header():
    assert read_with_note("comma for decimals", "x\n1,5\n2,25\n3\n").frame.x.tolist() == [
        1.5,
        2.25,
        3,
    ]
    assert read("tags\na;b\nc;d\ne\n", header_row=1).frame.tags.tolist() == ["a;b", "c;d", "e"]


def test_an_unnamed_first_column_is_kept_unless_it_numbers_the_rows():
    content = ",x\n2001,1.5\n2002,2.5\n"
    assert read_with_note("has no name. If", content).frame["Unnamed: 0"].tolist() == [2001, 2002]
    assert read(content, kinds={"Unnamed: 0": "numeric"}).kinds["Unnamed: 0"] == "numeric"


@pytest.mark.parametrize("label", ["Bern", '"Old\nBern"'])
def test_a_long_file_with_a_footer_keeps_its_rows_and_their_lines(label):
    body = "n,city\n" + "".join(f"{n % 7},{label}\n" for n in range(2000))
    last = body.count("\n") + 1
    frame = read_with_note(f"line {last}, 'Source: us'", body + "Source: us\n").frame
    assert frame.n.tolist() == [n % 7 for n in range(2000)]
    with pytest.raises(InputError, match=f"line {last}, has 3 cells"):
        read(body + "1,a,b\n2,c\n")


def test_a_total_that_may_be_data_is_kept_and_told():
    assert (
        len(read_with_note("'Total' were read as data", "firm,country\nEni,IT\nTotal,FR\n").frame)
        == 2
    )


def test_the_command_takes_the_flags_and_tells_its_decisions_on_stderr(cli):
    Path("t.csv").write_text("Survey\n" + CLEAN, encoding="utf-8")
    done = cli("profile", "t.csv", "--kind", "age=categorical", "--json")
    assert done.json["column_summaries"][0]["kind"] == "categorical"
    assert done.err.startswith("Note: t.csv: the column names were taken from line 2")
    assert cli("profile", "t.csv", "--header-row", 2).err == ""
    assert "zip=categorical" in cli("profile", "t.csv", "--kind", "age").err


def test_labels_that_look_like_numbers_stay_as_written():
    table = read("zip,doors,2020,2021\n" + "00501,2,1,2\n10001,4,3,4\n10001,5 or more,5,6\n" * 2)
    assert table.frame.iloc[0].tolist() == ["00501", "2", 1, 2]


def test_a_missing_file_is_named():
    with pytest.raises(InputError, match=r"Cannot read nowhere\.csv"):
        load_table("nowhere.csv")


@pytest.mark.parametrize("units", ["-,$", ",%", "-,kg", "\u2013,°C", "text,$"])
def test_a_row_of_units_may_hold_signs_and_dashes(units):
    content = f"item,price\n{units}\npen,1.5\nink,2\npad,3\n"
    assert read_with_note("row of units", content).frame.price.tolist() == [1.5, 2, 3]


def test_a_flag_keeps_a_last_row_named_total(cli):
    content = "firm,sales\nEni,93\nShell,316\nTotal,237\nSource: annual reports\n"
    assert len(read_with_note("'Total'.*--keep-footer", content).frame) == 2
    assert cli("profile", "people.csv", "--keep-footer", "--json").json["rows"] == 3


def test_parquet_keeps_a_distant_int96_date():
    ends = [datetime(2024, 1, 31), datetime(9999, 12, 31)]
    table = pa.table({"end": pa.array(ends, pa.timestamp("us"))})
    pq.write_table(table, "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert load_table("t.parquet").frame.end.tolist() == ends


def test_long_ids_beside_a_missing_one_are_kept_exactly():
    ids = [1234567890123456789, 1234567890123456788]
    pq.write_table(pa.table({"id": [*ids, None], "n": [1, None, 3]}), "t.parquet")
    Path("t.arff").write_text(f"@attribute id integer\n@data\n{ids[0]}\n{ids[1]}\n?\n")
    for name in ("t.parquet", "t.arff"):
        table = load_table(name)
        assert (table.frame.id.dropna().tolist(), table.kinds["id"]) == (ids, "identifier")


def write_parts(**parts):
    for name, frame in parts.items():
        Path("people", name).parent.mkdir(parents=True, exist_ok=True)
        frame.to_parquet(Path("people", name), index=False)


def test_a_folder_of_parquet_parts_is_one_table():
    write_parts(**{"part-10.parquet": EXPECTED[2:], "part-2.parquet": EXPECTED[:2]})
    Path("people/_SUCCESS").touch()
    pd.testing.assert_frame_equal(load_table("people").frame, EXPECTED)


def test_the_subfolders_of_parquet_parts_give_a_column():
    write_parts(**{"zip=0123/a.parquet": EXPECTED[:1], "zip=New%20York/a.parquet": EXPECTED[1:2]})
    assert load_table("people").frame.zip.tolist() == ["0123", "New York"]


def test_a_folder_that_is_not_one_table_is_refused():
    write_parts(a=EXPECTED, b=EXPECTED.assign(sex="F"))
    with pytest.raises(InputError, match="differ in the column 'sex'"):
        load_table("people")
    Path("people/b").write_text(CLEAN)
    with pytest.raises(InputError, match="b in it is not Parquet"):
        load_table("people")


def test_an_arff_date_is_read_in_its_declared_format():
    header = "@attribute seen date \"dd/MM/yyyy 'at' HH\"\n@attribute rate {50%, 'a % b'}\n@data\n"
    table = read(header + "'01/02/2024 at 09',50%\n'03/04/2024 at 10','a % b'\n", "t.arff")
    assert table.frame.to_numpy().tolist() == [
        ["2024-02-01 09:00:00", "50%"],
        ["2024-04-03 10:00:00", "a % b"],
    ]


def test_formulas_without_stored_values_are_refused():
    def sheet(value):
        return [
            ["n", "twice"],
            [1, ("A2*2", value)],
            [2, ("A3*2", 4)],
            ["Total", ("SUM(B2:B3)", "")],
        ]

    assert read_with_note("'Total'", workbook(A=sheet(2))).frame.twice.tolist() == [2, 4]
    with pytest.raises(InputError, match="cell B2, has a formula whose value was never calculated"):
        read(workbook(Empty=[], A=sheet("")), "t.xlsx")
