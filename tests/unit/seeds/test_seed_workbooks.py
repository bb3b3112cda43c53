"""Seeds from XLSX, XLS and ODS workbooks."""

import contextlib
import datetime
import io
import random
import re
import struct
import zipfile

import openpyxl
import pytest
import xlwt

from harvester import seeds
from harvester.errors import InputError
from harvester.seeds import workbook, workbook_reader
from harvester.seeds.decoding import UnreadableError

A, B, C = "http://a.test/", "http://b.test/", "http://c.test/"
SHEET = "xl/worksheets/sheet1.xml"


def book(links=None, hidden=(), **sheets):
    made = openpyxl.Workbook()
    made.remove(made.active)
    for name, rows in sheets.items():
        sheet = made.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    for place, link in (links or {}).items():
        made.worksheets[0][place].hyperlink = link
    file = io.BytesIO()
    made.save(file)
    return file.getvalue()


def edited(data, pattern, replacement, part=SHEET):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            text = old.read(name).decode()
            if name == part:
                text, count = re.subn(pattern, replacement, text)
                assert count
            new.writestr(name, text)
    return file.getvalue()


def load(data, column=None):
    return seeds.from_bytes(data, "s.xlsx", column)


def found(result):
    return [seed.url for seed in result.seeds]


def test_every_visible_sheet_with_seeds_is_read():
    data = book(
        About=[[f"Questions go to {C}help"], ["Thanks"]],
        Parties=[["Election"], [], ["No", "Contact", "URL"], [1, "ann@c.test", "a.test"], [2, None, 3.14]],
        Press=[[B]],
        Old=[[C]],
        Empty=[],
        hidden=["Old"],
    )
    result = load(data)
    assert found(result) == [A, B]
    assert list(map(str, result.bad_rows)) == ['s.xlsx sheet "Parties" line 5: "3.14" is not a URL: it is a number']
    assert result.notes == [
        's.xlsx sheet "About": skipped as it has no column of seeds, with URLs in 1 row from line 1',
        's.xlsx sheet "Parties": read column C ("URL")',
        's.xlsx sheet "Press": read column A',
        's.xlsx sheet "Old": skipped as it is hidden, with URLs in 1 row from line 1',
    ]
    assert found(load(data, "url")) == [A]


@pytest.mark.parametrize(
    ("text", "link", "url", "noted"),
    [
        ("Ann's site", A + "my page", A + "my%20page", False),
        ("A.test", "https://www.a.test/news", "https://www.a.test/news", False),
        (A + "long/pa…", A + "long/path", A + "long/path", False),
        (A, A, A, False),
        (A, "mailto:ann@b.test", A, False),
        (A, B, A, True),
        ("a.test", B, A, True),
    ],
)
def test_cell_links(text, link, url, noted):
    result = load(book({"A2": link}, S=[["Name"], [text]]))
    assert found(result) == [url]
    assert result.bad_rows == []
    assert any("not its link" in note for note in result.notes) == noted


def test_a_link_over_a_huge_range():
    data = edited(book({"A1": A}, S=[["Ann"]]), '(<hyperlink [^>]*ref=)"A1"', r'\1"A1:XFD1048576"')
    assert found(load(data)) == [A]


def test_hyperlink_formulas():
    rows = [["URL", "Key"], [f'=HYPERLINK("{A}","Ann")'], ['=hyperlink("http://" & $B3 & ".test/", "Bo")', "b"]]
    assert found(load(book(S=rows))) == [A, B]


def test_a_formula_filled_down():
    data = book(S=[["a", '=HYPERLINK("http://"&A1&".test")'], ["b", "=1"]])
    data = edited(edited(data, "<f>1</f>", '<f t="shared" si="0"/>'), "<f>", '<f t="shared" si="0" ref="B1:B2">')
    assert found(load(data)) == [A, B]


def test_a_link_to_a_local_file_is_not_a_seed():
    result = load(book({"A3": "notes.test"}, S=[["URL"], [A], ["Notes"]]))
    assert found(result) == [A]


def test_a_link_that_cannot_be_worked_out_is_a_bad_row():
    result = load(book(S=[["URL"], [A], ['=HYPERLINK(VLOOKUP(1,X:Y,2),"Bo")']]))
    assert found(result) == [A]
    assert [row.line for row in result.bad_rows] == [3]


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        ('<dimension ref="[^"]*"', '<dimension ref="A1"'),
        ('<dimension ref="[^"]*"', '<dimension ref="A1:XFD1048576"'),
        (r' r="\w+"', ""),
        (r"<(/?)(?=\w)", r"<\1x:"),
        (
            '<c r="B2".*?</c>',
            '<c r="B2" t="inlineStr"><is><r><t>a.</t></r><r><t>test_x000D_</t></r><rPh><t>x</t></rPh></is></c>',
        ),
        ('<c r="B2".*?</c>', '<c r="B2" t="str"><f>LOWER(Z9)</f><v>a.test</v></c>'),
    ],
)
def test_as_other_programs_write_sheets(pattern, replacement):
    result = load(edited(book(S=[["Name", "URL"], ["Ann", A], ["Bo", B]]), pattern, replacement))
    assert found(result) == [A, B]
    assert result.bad_rows == []


@pytest.mark.parametrize(
    ("pattern", "replacement", "part", "cause"),
    [
        ("</sheetData>", "", SHEET, "damaged"),
        ("(?s)(<worksheet.*)http", r'<!DOCTYPE x [<!ENTITY a "b">]>\1&a;', SHEET, "damaged"),
        ("<sheetData>", "<sheetData>" + " " * 6_000_000, SHEET, "200 times its size"),
        ("</sheetData>", '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row></sheetData>', SHEET, "far from"),
        ("</sheetData>", '<row r="1048576"><c r="CA1048576"><v>1</v></c></row></sheetData>', SHEET, "far from"),
    ],
    ids=["cut", "entities", "bomb", "too many cells", "too much memory"],
)
def test_unreadable_workbooks(pattern, replacement, part, cause):
    with pytest.raises(InputError, match=cause):
        load(edited(book(S=[[A]]), pattern, replacement, part))


def test_the_limit_on_unpacked_size(monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED", 10_000)
    with pytest.raises(InputError, match="unpacks to more than"):
        load(book(S=[[A]] * 500))


def test_a_document_is_not_a_workbook():
    with pytest.raises(InputError, match=r"not an \.xlsx"):
        load(package({"word/document.xml": "<document/>"}))


def test_a_shared_string_cannot_fill_the_memory(monkeypatch):
    monkeypatch.setattr(workbook, "MAX_MEMORY", 200_000_000)
    rows = [["x" * 30_000] * 100] * 100
    with pytest.raises(InputError, match="too much memory"):
        load(xls(rows))


def test_damage_anywhere_is_refused_or_harmless():
    data, chance = book({"A1": A}, S=[["Ann"], [B]]), random.Random(1)
    for place in range(4, len(data), 7):
        with pytest.raises(InputError):
            load(data[:place])
        damaged = data[:place] + chance.randbytes(1) + data[place + 1 :]
        # The reader is called in this process, since starting it so many times would take minutes.
        with contextlib.suppress(UnreadableError):
            workbook._check_package(damaged)
            assert workbook_reader.answer(damaged).keys() in ({"sheets"}, {"refused"})


def package(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return file.getvalue()


def xls(rows, link=None):
    """`link` is a row, a column and a URL."""
    made = xlwt.Workbook()
    sheet = made.add_sheet("S")
    as_date = xlwt.easyxf(num_format_str="DD-MM-YYYY")
    for row, values in enumerate(rows):
        for column, value in enumerate(values):
            sheet.write(row, column, value, as_date if isinstance(value, datetime.date) else xlwt.Style.default_style)
    if link:
        # xlwt cannot write a hyperlink, so an HLINK record is put before the end of the sheet.
        row, column, url = link
        target = f"{url}\0".encode("utf-16-le")
        record = struct.pack("<4H", row, row, column, column) + bytes.fromhex("d0c9ea79f9bace118c8200aa004ba90b")
        record += struct.pack("<2I", 2, 3) + bytes.fromhex("e0c9ea79f9bace118c8200aa004ba90b")
        record += struct.pack("<I", len(target)) + target
        plain = sheet.get_biff_data()
        sheet.get_biff_data = lambda: plain[:-4] + struct.pack("<2H", 0x1B8, len(record)) + record + plain[-4:]
    file = io.BytesIO()
    made.save(file)
    return file.getvalue()


def ods(rows):
    """Each row is the XML of its cells. Two empty rows come first."""
    prefixes = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    content = (
        f'<office:document-content {prefixes} xmlns:xlink="http://www.w3.org/1999/xlink"><office:body>'
        '<office:spreadsheet><table:table table:name="S">'
        f'<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>{body}'
        "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    mimetype = "application/vnd.oasis.opendocument.spreadsheet"
    return package({"mimetype": mimetype, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


def ods_cell(text, attributes='office:value-type="string"'):
    return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"


DATED = [["URL", "Added", "Pages"], [A, datetime.date(2026, 12, 1), 40], ["Bo", datetime.date(2027, 1, 2), 2.5]]
METADATA = {A: {"Added": "2026-12-01", "Pages": "40"}, B: {"Added": "2027-01-02", "Pages": "2.5"}}


def test_dates_numbers_and_links_in_xlsx():
    assert load(book({"A3": B}, S=DATED)).metadata == METADATA


def test_dates_numbers_and_links_in_xls():
    assert load(xls(DATED, link=(2, 0, B))).metadata == METADATA


def test_dates_links_and_formulas_in_ods():
    gap = '<table:table-cell table:number-columns-repeated="2"/>'
    date = ods_cell("01.12.26", 'office:value-type="date" office:date-value="2026-12-01"')
    formula = """office:value-type="string" table:formula='of:=HYPERLINK("http://"&amp;[.D5];"Bo")'"""
    rows = [
        gap + ods_cell("URL") + ods_cell("Note"),
        gap + ods_cell(f'<text:a xlink:href="{A}">Ann</text:a>') + date,
        gap + ods_cell("Bo", formula) + ods_cell("b.test"),
        gap + ods_cell("nothing"),
    ]
    result = load(ods(rows))
    assert result.metadata == {A: {"Note": "2026-12-01"}, B: {"Note": "b.test"}}
    assert [row.line for row in result.bad_rows] == [6]


def test_a_table_away_from_the_corner_keeps_its_places():
    result = load(book({"C4": A}, S=[[], [], [None, None, "URL"], [None, None, "Ann"], [None, None, "nothing"]]))
    assert found(result) == [A]
    assert [row.line for row in result.bad_rows] == [5]
    assert result.notes == ['s.xlsx sheet "S": read column C ("URL")']
