import gzip
import io
import json
import lzma
import zipfile
from datetime import date
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from threadframe import AnalystError, read_tables


def saved(book):
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def ods(rows_xml):
    spaces = " ".join(
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
    )
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="s">{rows_xml}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return stream.getvalue()


def test_a_report_workbook(folder, listing, sent):
    rows = [
        ["분류", "코드", "상반기", None, "배송비"],
        [None, None, "입고", "출고", None],
        ["가구", "01", 1, 2.125, 30],
        [None, "02", 3, 4.125, None],
        ["합계", None, 4, 6.25, 30],
    ]
    book = workbook(
        표지=[["창고 보고"], ["단위: 상자"]], 본점=rows, 지점=[["day"], [date(2026, 1, 2)]], 빈칸=[]
    )
    for cells in ("A1:A2", "B1:B2", "C1:D1", "E1:E2", "A3:A4", "E3:E4"):
        book["본점"].merge_cells(cells)
    book.save(folder / "보고.xlsx")
    tables = read_tables(folder)
    assert list(tables) == ["본점", "지점"]
    assert tables["본점"].drop(columns="배송비").to_dict("list") == {
        "분류": ["가구", "가구"],
        "코드": ["01", "02"],
        "상반기 입고": [1, 3],
        "상반기 출고": [2.125, 4.125],
    }
    assert tables["본점"]["배송비"].sum() == 30
    assert {notice["kind"] for notice in listing(folder)["tables"][0]["notices"]} == {"read"}
    assert tables["지점"]["day"].tolist() == [pd.Timestamp("2026-01-02")]
    system, _ = sent(folder, "창고는?")
    assert "본점 (2 rows; 단위: 상자):" in system.text
    assert "창고 보고" in system.text


def test_what_a_workbook_shows_but_does_not_store_as_a_value(load):
    book = workbook(s=[["zip", "a", "b"], [4524, "#DIV/0!", "=1+1"], [12345, 2, 3]])
    book["s"]["A2"].number_format = "00000"
    table = load(saved(book), "t.xlsx")
    assert table.frame["zip"].tolist() == ["04524", "12345"]
    warned = " ".join(notice.message for notice in table.notices if notice.kind == "missing")
    assert "#DIV/0!" in warned and "1 formula had no saved result" in warned


def test_ods(load):
    text = '<table:table-cell office:value-type="string"><text:p>수량</text:p></table:table-cell>'
    number = '<table:table-cell office:value-type="float" office:value="3"/>'
    rows = "".join(f"<table:table-row>{cell}</table:table-row>" for cell in (text, number))
    assert load(ods(rows), "t.ods").frame.to_dict("list") == {"수량": [3]}


def test_tables_one_below_another_are_kept_apart(folder):
    (folder / "t.csv").write_text("a,b\nx,1\ny,2\n\nStaff\nname,age,city\nKim,30,S\nLee,40,B\n")
    assert {name: frame.shape for name, frame in read_tables(folder).items()} == {
        "t": (2, 2),
        "t_part_2": (2, 3),
    }


@pytest.mark.parametrize("orient", ["records", "columns", "split", "table", "index", "lines"])
def test_json_as_pandas_writes_it(load, stock, orient):
    text = stock.to_json(orient="records", lines=True) if orient == "lines" else stock.to_json(orient=orient)
    pd.testing.assert_frame_equal(load(text, "t.json").frame[stock.columns], stock)


def test_json_from_an_api(load):
    items = [
        {"id": 2**62 + 1, "가게": {"도시": "서울"}, "tags": ["가"]},
        {"id": 2, "가게": {"도시": "부산"}, "tags": []},
    ]
    frame = load(json.dumps({"response": {"count": 2, "items": items}}), "t.json").frame
    assert frame.to_dict("list") == {
        "id": [str(2**62 + 1), "2"],
        "가게.도시": ["서울", "부산"],
        "tags": ['["가"]', "[]"],
    }


def test_parquet_gets_types_that_arithmetic_works_on(load):
    stream = io.BytesIO()
    columns = {
        "code": ["1", "2"],
        "price": [Decimal("19.67"), None],
        "day": [date(2026, 1, 2), None],
        "id": [2**62 + 1, None],
        "qty": pa.array([100, 100], pa.int8()),
    }
    parquet.write_table(pa.table(columns), stream)
    frame = load(stream.getvalue(), "t.parquet").frame
    assert frame.iloc[0].tolist() == ["1", 19.67, pd.Timestamp("2026-01-02"), 2**62 + 1, 100]
    assert (frame["qty"] * frame["qty"]).sum() == 20_000


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", b"", "empty"),
        ("t.csv", bytes(range(256)), "not text"),
        ("t.csv.gz", gzip.compress(b"a,b\n1,2\n" * 50)[:-9], "unpacked"),
        ("t.xlsx", b"PK\x03\x04 cut short", "damaged"),
        ("t.xlsx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "password"),
        ("t.parquet", b"PAR1 cut short", "Parquet"),
        ("t.db", b"SQLite format 3\0" + b"x" * 200, "SQLite"),
        ("t.json", b'[{"a": 1},\n]', "line"),
        ("t.jsonl", b'{"a": 1}\n{"a": }\n', "line 2"),
        ("t.xls", b"<html>Please log in</html>", "web page"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_names_itself_and_the_cause(load, name, content, cause):
    with pytest.raises(AnalystError, match=f"{name} cannot be read: .*{cause}"):
        load(content, name)


def test_size_is_counted_after_unpacking(load, monkeypatch):
    text = b"a,b\n" + b"1,2\n" * 300_000
    archive, columns = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("xl/sharedStrings.xml", text)
    parquet.write_table(pa.table({"a": ["x" * 1000] * 2000}), columns)
    monkeypatch.setenv("THREADFRAME_MAX_FILE_MB", "1")
    for content in (
        text,
        gzip.compress(text),
        lzma.compress(text, preset=0),
        archive.getvalue(),
        columns.getvalue(),
    ):
        with pytest.raises(AnalystError, match="THREADFRAME_MAX_FILE_MB"):
            load(content)


def test_a_far_stray_cell_is_refused_before_the_sheet_is_allocated(load):
    book = workbook(s=[["a"], [1]])
    book["s"].cell(1_000_000, 9_000, "x")
    with pytest.raises(AnalystError, match="stray cells"):
        load(saved(book), "t.xlsx")


def test_repeated_cells_in_ods_are_refused_before_they_are_allocated(load):
    cell = (
        '<table:table-cell table:number-columns-repeated="9000" office:value-type="float" office:value="1"/>'
    )
    with pytest.raises(AnalystError, match="THREADFRAME_MAX_FILE_MB"):
        load(ods(f'<table:table-row table:number-rows-repeated="1000000">{cell}</table:table-row>'), "t.ods")


@pytest.mark.parametrize(("name", "text"), [("t.csv", "a,b,c\n1,2,3"), ("t.json", '[{"a":1},{"b":2,"c":3}]')])
def test_the_limit_on_columns(load, name, text, monkeypatch):
    monkeypatch.setenv("THREADFRAME_MAX_COLUMNS", "3")
    assert load(text, name).frame.shape[1] == 3
    monkeypatch.setenv("THREADFRAME_MAX_COLUMNS", "2")
    with pytest.raises(AnalystError, match="THREADFRAME_MAX_COLUMNS"):
        load(text, name)


def test_the_limit_on_json_depth_ignores_brackets_in_text(load):
    assert len(load(json.dumps([{"a": '"[' * 100}]), "t.json").frame) == 1
    with pytest.raises(AnalystError, match="THREADFRAME_MAX_JSON_DEPTH"):
        load("[" * 100_000, "t.json")


def test_a_code_stored_as_text_beside_real_numbers_stays_text(load):
    frame = load('[{"tax_id": "12345", "qty": 1, "price": "1,200"}]', "t.json").frame
    assert frame.iloc[0].tolist() == ["12345", 1, 1200]


def test_error_cells_in_ods_are_reported(load):
    cells = [
        '<table:table-cell office:value-type="string"><text:p>수량</text:p></table:table-cell>',
        '<table:table-cell office:value-type="float" office:value="3"/>',
        '<table:table-cell xmlns:calcext="urn:calcext" office:value-type="string" office:string-value="" '
        'calcext:value-type="error"><text:p>#DIV/0!</text:p></table:table-cell>',
        '<table:table-cell office:value-type="float" office:value="4"/>',
    ]
    table = load(ods("".join(f"<table:table-row>{cell}</table:table-row>" for cell in cells)), "t.ods")
    assert table.frame["수량"].sum() == 7
    assert any(n.kind == "missing" and "1 cell held an error" in n.message for n in table.notices)
