import csv
import gzip
import io
import unicodedata

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from threadframe import AnalystError
from threadframe._readers.formats.delimited import SAMPLE_BYTES, read_delimited
from threadframe._settings import Limits

PLAIN = 'code,품목,qty\n007,"컵, 대",3\n012,냄비,40\n'
WANTED = {"code": ["007", "012"], "품목": ["컵, 대", "냄비"], "qty": [3, 40]}


def warnings_of(table):
    return {notice.kind: notice.message for notice in table.notices if notice.kind != "read"}


SAVED_FORMS = {
    **{
        name: PLAIN.encode(name)
        for name in ("cp949", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
    },
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "decomposed": unicodedata.normalize("NFD", PLAIN),
    "gzip": gzip.compress(PLAIN.encode()),
    "semicolons": "code;품목;qty\n007;컵, 대;3\n012;냄비;40",
    "tabs": "code\t품목\tqty\t\n007\t컵, 대\t3\t\n012\t냄비\t40\t\n",
    "sep line": "sep=~\ncode~품목~qty\n007~컵, 대~3\n012~냄비~40\n",
    "markdown": "```\n| code | 품목 | qty |\n|---|---|--:|\n| 007 | 컵, 대 | 3 |\n| 012 | 냄비 | 40 |\n```\n",
    "aligned": "code  품목    qty\n007   컵, 대    3\n012   냄비     40\n",
    "spaces": 'code, 품목, qty\n007, "컵, 대", 3\n012, 냄비 , 40\n',
    "backslashes": "code,품목,qty\n007,컵\\, 대,3\n012,냄비,40\n",
    "formula codes": 'code,품목,qty\n="007","컵, 대",3\n="012",냄비,40\n',
    "formulas throughout": '="code",="품목",="qty"\n="007",="컵, 대",="3"\n="012",="냄비",="40"\n',
    "quoted formulas": '"=""code""",품목,qty\n"=""007""","컵, 대",3\n"=""012""",냄비,40\n',
    "tabs after quotes": 'code,품목,qty\n"007"\t,"컵, 대"\t,3\n"012"\t,"냄비"\t,40\n',
    "tabs before quotes": 'code,품목,qty\n007,\t"컵, 대",3\n012,\t"냄비",40\n',
    "tabs after every cell": 'code\t,품목\t,qty\t\n007\t,"컵, 대"\t,3\t\n012\t,냄비\t,40\t\n',
    "tabs after semicolons": "code;\t품목;\tqty\n007;\t컵, 대;\t3\n012;\t냄비;\t40\n",
    "title": "재고 보고,,\n,,\n" + PLAIN,
    "details": "계좌,123-456\n예금주,홍길동\n\n" + PLAIN,
    "comments": "# Exported: 2026-01-02\n# By: Kim, J\n" + PLAIN,
    "footnotes": PLAIN + ",,\n※ 부가세 포함,,\nSource: stocktake,,\n",
    "total": PLAIN + "합 계,,43\n",
    "repeated header": 'code,품목,qty\n007,"컵, 대",3\n\ncode,품목,qty\n012,냄비,40\n',
    "units": 'code,품목,qty\n,,(개)\n007,"컵, 대",3\n012,냄비,40\n',
    "html": "<table><tr><th>code<th>품목<th>qty<tr><td>007<td>컵, 대<td>3<tr><td>012<td>냄비<td>40</table>",
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_other_ways_of_saving_give_the_same_table(load, form):
    table = load(SAVED_FORMS[form])
    assert table.frame.to_dict("list") == WANTED
    assert not warnings_of(table)


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1252", "Müller"),
        ("cp1252", "Crème brûlée €"),
        ("cp949", "똠얌꿍 세트"),
    ],
)
def test_short_files_in_old_encodings(load, encoding, name):
    assert load(f"name,qty\n{name},1\n".encode(encoding)).frame["name"].tolist() == [name]


def test_a_stray_legacy_line_in_utf8_is_refused(load):
    with pytest.raises(AnalystError, match=r"encoding in threadframe\.toml"):
        load("name,qty\n무선 이어폰,1\n".encode() + "Café,2\n".encode("cp1252"))


def test_a_wrong_encoding_setting_names_the_line(load):
    with pytest.raises(AnalystError, match="line 2 is not valid UTF-8"):
        load("name\n컵\n".encode("cp949"), settings='encoding = "utf-8"')


@pytest.mark.parametrize(
    ("text", "labels", "rows"),
    [
        ("region,2024,2025\nSeoul,10,20\nBusan,30,40\n", ["region", "2024", "2025"], 2),
        ("name,start,end\nA,2019,2020\nB,2001,2005\n", ["name", "start", "end"], 2),
        ("a,a,,b\n1,2,3,4\n", ["a", "a_2", "column_3", "b"], 1),
        (",name\n0,Kim\n1,Lee\n", ["column_1", "name"], 2),
        ("1.5,2\n3.5,4\n", ["column_1", "column_2"], 2),
        ("구분,상,,하,\n,입,출,입,출\na,1,2,3,4\n", ["구분", "상 입", "상 출", "하 입", "하 출"], 1),
        (
            ",상,,하,\n구분,입,출,입,출\na,1,2,3,4\nb,1,2,3,4\n",
            ["구분", "상 입", "상 출", "하 입", "하 출"],
            2,
        ),
        ("name,qty\n,TBD\nB,2\nC,3\nD,4\n", ["name", "qty"], 4),
        ("id,name,qty\nA1,x,1\nA2,y,2\n\nA3,,\n", ["id", "name", "qty"], 3),
        ("amount\n1,250\n3,400\n", ["amount"], 2),
        ("full name\nKim Lee\nPark Choi\n", ["full name"], 2),
        ("지역,2026.01,2026.02\n서울,10,20\n부산,2,3\n", ["지역", "2026.01", "2026.02"], 2),
        (",0,1\n0,0.5,0.25\n1,0.7,0.2\n", ["column_1", "0", "1"], 2),
        ("a,b\n", ["a", "b"], 0),
    ],
)
def test_headers(load, text, labels, rows):
    frame = load(text).frame
    assert (list(frame.columns), len(frame)) == (labels, rows)


def test_the_header_can_be_set(load):
    text = "title\nsize,10,20\na,7,2\nb,1,9\n"
    assert "header_row" in warnings_of(load(text))["ambiguous"]
    assert list(load(text, settings="header_row = 2").frame.columns) == ["size", "10", "20"]


def test_a_unit_in_the_title_is_kept(folder, sent):
    (folder / "t.csv").write_text("매출 (단위: 천원),\n지점,매출\n서울,5\n", "utf-8")
    assert "t (1 row; 단위: 천원):" in sent(folder)[0].text


def test_group_names_written_once_are_filled_down(load):
    text = "구,성별,인구\n가구,남,1\n,여,2\n나구,남,3\n,여,4\n"
    assert load(text).frame["구"].tolist() == ["가구", "가구", "나구", "나구"]
    assert load(text, settings="fill_down = []").frame["구"].isna().sum() == 2


def test_a_stray_quote_swallows_no_rows(load):
    table = load('a,b,c\nx,"open,1\ny,z,2\nw,"q",3\n')
    assert table.frame["c"].tolist() == [1, 2, 3]
    assert "row 2" in warnings_of(table)["quotes"]


@pytest.mark.parametrize("line", ["x,1,200", "x"])
def test_ragged_rows_are_kept_and_reported(load, line):
    table = load(f"a,b\ny,5\n{line}\nz,7\n")
    assert len(table.frame) == 3
    assert "row 3" in warnings_of(table)["ragged"]


def test_a_large_file_is_typed_from_all_rows_and_keeps_its_row_numbers(load):
    rows = [f'{i + 1},"line\n{i}",{i},{i}' for i in range(20_000)]
    rows[9_000] = "09001,x,soon,1"
    rows[12_000] = "12001,short"
    text = "title\n\ncode,note,qty,n\n" + "\n".join(rows) + "\n"
    assert len(text) > SAMPLE_BYTES
    table = load(text)
    assert table.frame.loc[[9_000, 12_000, 19_999], "note"].tolist() == ["x", "short", "line\n19999"]
    assert table.frame.loc[9_000, "code"] == "09001"
    assert "first in row 9,004" in warnings_of(table)["mixed"]
    assert "row 12,004" in warnings_of(table)["ragged"]


@given(st.lists(st.lists(st.text('a가,;"\n 1', max_size=5), min_size=3, max_size=3), min_size=1, max_size=5))
def test_cells_survive_the_csv_writer(rows):
    written = io.StringIO()
    csv.writer(written).writerows(rows)
    grid, notices = read_delimited(written.getvalue().encode(), ",", Limits())
    assert grid.rows(range(grid.height)) == [[cell.strip() for cell in row] for row in rows]
    assert not notices


@pytest.mark.parametrize(
    ("text", "kept", "warning"),
    [
        ("name,qty\nShell,10\nBP,20\nTotal,30\n", [10, 20], None),
        ("name,qty\nShell,10\nBP,20\n,30\n", [10, 20], None),
        ("name,qty\n합계,30\n가,10\n나,20\n", [10, 20], None),
        (
            "분류,상품,qty\n가,a,1\n가,b,2\n가,소계,3\n나,c,4\n나,d,5\n나,소계,9\n총계,,12\n",
            [1, 2, 4, 5],
            None,
        ),
        ("name,qty,price\n가,1,100\n나,2,300\n합계,3,200\n", [1, 2], None),
        ("name,qty\n가,1\n나,2\n합계,4\n", [1, 2], "checksum"),
        ("name,land,qty\nShell,UK,10\nBP,UK,20\nTotal,,25\n", [10, 20], "checksum"),
        ("name,qty\nShell,10\nTotal,7\nBP,20\n", [10, 7, 20], "ambiguous"),
        ("name,qty\nShell,10\nBP,20\nTotal,7\n", [10, 20, 7], "ambiguous"),
        ("name,qty\nShell,10\nTotal,5\nBP,20\nTotal,35\n", [10, 5, 20], "ambiguous"),
        ("name,land,qty\nShell,UK,10\nBP,UK,20\nTotal,FR,30\n", [10, 20, 30], "ambiguous"),
        ("지역,qty\n시,6000\n가구,1000\n나구,2000\n다구,3000\n", [6000, 1000, 2000, 3000], "totals"),
        ("name,land,qty\nA,UK,1\nB,FR,2\nTotal,,3\nof which C,UK,2\n", [1, 2, 2], "totals"),
        ("name,qty\nAlien,10\nHeat,20\nTotal Recall,31\n", [10, 20, 31], None),
        ("구,성별,qty\n가,계,3\n가,남,1\n가,여,2\n나,계,9\n나,남,4\n나,여,5\n", [3, 1, 2, 9, 4, 5], "totals"),
    ],
)
def test_total_rows(load, text, kept, warning):
    table = load(text)
    assert table.frame["qty"].tolist() == kept
    assert list(warnings_of(table)) == ([warning] if warning else [])


def test_a_wrong_total_gives_both_figures(load):
    table = load('품목,재고\n가,"1,200"\n나,4\n합계,"1,904"\n')
    assert "1,904 for 재고, but the rows add up to 1,204" in warnings_of(table)["checksum"]


def test_totals_can_be_kept_or_dropped(load):
    assert len(load("a,n\nx,1\ny,2\nTotal,3\n", settings='totals = "keep"').frame) == 3
    assert len(load("a,n\nx,5\nTotal,3\ny,2\n", settings='totals = "drop"').frame) == 2


def test_a_frame_written_by_pandas_comes_back(load, stock):
    pd.testing.assert_frame_equal(load(stock.to_csv(index=False)).frame, stock)
