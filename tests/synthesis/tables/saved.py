"""One small table, and ways to save it."""

import io
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd
import pytest

from synthony_eval import ReadingWarning, load_table

CLEAN = "age,city,bmi\n31,Zürich,22.5\n45,New York,\n28,Zürich,30.25\n52,None,19.0\n"
EXPECTED = pd.DataFrame(
    {
        "age": [31, 45, 28, 52],
        "city": ["Zürich", "New York", "Zürich", "None"],
        "bmi": [22.5, None, 30.25, 19.0],
    }
)

_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_LINKS = f"{_SCHEMAS}/officeDocument/2006/relationships"


def read(content, name="people.csv", **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return load_table(name, **options)


def read_with_note(note, content, **options):
    with pytest.warns(ReadingWarning, match=note):
        return read(content, **options)


def workbook(*, merged=None, far=None, **sheets):
    """An xlsx file. `merged` is a range of cells, and `far` the address of one more.

    A formula is a pair of its text and its stored value.
    """
    names = "".join(
        f'<sheet name="{s}" sheetId="{n}" r:id="{s}"/>' for n, s in enumerate(sheets, 1)
    )
    book = f'<workbook {_MAIN} xmlns:r="{_LINKS}"><sheets>{names}</sheets></workbook>'
    parts = {
        "_rels/.rels": _links([("book", "officeDocument", "xl/workbook.xml")]),
        "xl/workbook.xml": book,
        "xl/_rels/workbook.xml.rels": _links(
            (s, "worksheet", f"worksheets/{s}.xml") for s in sheets
        ),
        "xl/styles.xml": f'<styleSheet {_MAIN}><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/>'
        "</cellXfs></styleSheet>",
    }
    for name, rows in sheets.items():
        data = "".join(_row(number, row) for number, row in enumerate(rows, 1))
        data += f"<row>{_cell(far, 1)}</row>" if far else ""
        merges = f'<mergeCells><mergeCell ref="{merged}"/></mergeCells>' if merged else ""
        sheet = f"<worksheet {_MAIN}><sheetData>{data}</sheetData>{merges}</worksheet>"
        parts[f"xl/worksheets/{name}.xml"] = sheet
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, text in parts.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def _links(links):
    listed = (f'<Relationship Id="{a}" Type="{_LINKS}/{b}" Target="{c}"/>' for a, b, c in links)
    return f"<Relationships>{''.join(listed)}</Relationships>"


def _row(number, values):
    cells = (_cell(f"{'ABCDEF'[place]}{number}", value) for place, value in enumerate(values))
    return f'<row r="{number}">{"".join(cells)}</row>'


def _cell(address, value):
    if isinstance(value, tuple):
        return f'<c r="{address}"><f>{value[0]}</f><v>{value[1]}</v></c>'
    if isinstance(value, str):
        return f'<c r="{address}" t="inlineStr"><is><t>{value}</t></is></c>'
    if isinstance(value, datetime):
        serial = (value - datetime(1899, 12, 30)) / timedelta(days=1)
        return f'<c r="{address}" s="1"><v>{serial}</v></c>'
    return "" if pd.isna(value) else f'<c r="{address}"><v>{value}</v></c>'
