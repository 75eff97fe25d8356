"""Layouts of banks, invoices and statistics, and values as their systems write them."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest
import xlsxwriter
from scripted import cell, scripted

from threadframe import read_tables

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def kinds(table):
    return [notice.kind for notice in table.notices if notice.kind != "read"]


def test_regions_that_are_a_little_off_are_still_totals(load):
    rows = ["North,9310", "North Ash,4100", "North Elm,5210", "Capital,20877", "South,7150", "South Oak,3900"]
    rows += ["South Yew,3011", "West,6021", "West Fir,1213", "West Box,5000"]
    table = load("area,people\n" + "\n".join(rows))
    assert "['North', 'South', 'West']" in table.notices[-1].message


def test_models_that_share_a_name_are_no_totals(load):
    rows = ["라떼,10", "라떼 (ICE),6", "라떼 (L),4", "모카,21", "모카 (ICE),12", "모카 (L),8"]
    assert kinds(load("모델,판매량\n" + "\n".join(rows))) == []


def test_a_rate_that_heads_its_group_is_the_groups_own(load):
    rows = ["1팀,소계,55.5", ",김,50.1", ",이,61.2", "2팀,소계,71.3", ",박,70.9", ",최,77.7", ",정,65.0"]
    assert load("팀,담당,응답률\n" + "\n".join(rows)).frame["팀"].dropna().tolist() == ["1팀", "2팀"]


@pytest.mark.parametrize("labels", [("합계", "부가세", "총 청구액"), ("Subtotal", "VAT", "Total")])
def test_a_tax_between_totals_is_no_item(load, labels):
    items = ["Ink,3,1100,3300", "Paper,2,4050,8100", "Pen,5,370,1850"]
    foot = [f"{label},,,{amount}" for label, amount in zip(labels, (13250, 1325, 14575), strict=True)]
    assert load("\n".join(["item,qty,price,amount", *items, *foot])).frame["amount"].sum() == 13_250


@pytest.mark.parametrize("more", [["Pen,5,1850"], ["Hosting,,1500", "Licence,,350", "Subtotal,,1850"]])
def test_a_record_between_totals_stays(load, more):
    rows = ["Ink,3,3000", "Paper,2,8100", "Tape,1,300", "Subtotal,,11400", *more, "Total,,13250"]
    assert load("item,qty,amount\n" + "\n".join(rows)).frame["amount"].sum() == 13_250


def test_a_total_among_dates_is_set_aside_though_it_differs(load):
    table = load(
        "날짜,적요,금액\n2026-05-02,이자,120\n2026-05-09,입금,9000\n2026-05-11,출금,-40\n기간 합계,,0\n"
    )
    assert (table.frame["날짜"].dtype.kind, table.frame["금액"].sum(), kinds(table)) == (
        "M",
        9080,
        ["checksum"],
    )


def test_a_booking_date_is_the_first_of_two(load):
    frame = load("Date,Amount\n07/15/2026 as of 07/14/2026,1\n07/20/2026,2\n").frame
    assert frame["Date"].dt.day.tolist() == [15, 20]


def test_a_header_may_be_merged_over_a_blank_row(folder):
    with xlsxwriter.Workbook(folder / "t.xlsx") as book:
        sheet = book.add_worksheet()
        for cells, text in (("A1:A3", "학교"), ("B1:C2", "교사"), ("D1:E2", "학생")):
            sheet.merge_range(cells, text)
        sheet.write_row("B3", ["남", "여", "남", "여"])
        for row, values in enumerate([["솔", 3, 9, 70, 81], ["들", 5, 4, 66, 58]], 3):
            sheet.write_row(row, 0, values)
    frame = read_tables(folder)["t"]
    assert (list(frame), frame["학생 여"].sum()) == (
        ["학교", "교사 남", "교사 여", "학생 남", "학생 여"],
        139,
    )


@pytest.mark.parametrize(
    ("cells", "values", "said"),
    [
        (["89.000원"], [89_000], []),
        (["12,500원", "89.000원", "45,000원"], [12_500, 89_000, 45_000], []),
        (["1.250.000원", "500원"], [1_250_000, 500], []),
        (["9.125원", "9.13원"], [9.125, 9.13], []),
        (["1.500만원", "3만원"], [15_000, 30_000], []),
        (["12,500", "89.000", "45,000"], [12_500, 89, 45_000], ["ambiguous"]),
    ],
)
def test_a_point_in_won_parts_thousands(load, cells, values, said):
    table = load("품목,값\n" + "".join(f'컵{n},"{text}"\n' for n, text in enumerate(cells)))
    assert (table.frame["값"].tolist(), kinds(table)) == (values, said)


@pytest.mark.parametrize(
    ("text", "labels", "rows"),
    [
        (
            "product,,price\nP1,Tumbler,call us\nP2,Mug,900\nP3,Pan,4000\n",
            ["product", "column_2", "price"],
            3,
        ),
        ("품목,,가격\n컵,작은 것,문의\n잔,큰 것,900\n팬,둥근 것,4000\n", ["품목", "column_2", "가격"], 3),
        ("name,\nOrla,Cork\nMina,Busan\nTeo,Graz\n", ["name", "column_2"], 3),
        ("이름,\n하늘,서울\n구름,부산\n노을,대전\n", ["이름", "column_2"], 3),
        ("Staff list,\nname,city\nOrla,Cork\nMina,Busan\n", ["name", "city"], 2),
        ("매출 현황,,2026년 10월\n지점,담당,실적\n강남,김,100\n홍대,이,70\n", ["지점", "담당", "실적"], 2),
        ("Sales report,,\nRegion,Manager,Town\nN,Orla,Cork\nS,Teo,Graz\n", ["Region", "Manager", "Town"], 2),
        ("Sales,,Draft\nitem,colour,price\nMug,red,900\nPan,blue,4000\n", ["item", "colour", "price"], 2),
    ],
)
def test_a_header_with_a_gap_is_still_the_header(load, text, labels, rows):
    frame = load(text).frame
    assert (list(frame), len(frame)) == (labels, rows)


def test_a_delivered_csv_reads_back_as_it_was_written(open_analyst):
    texts = ["+821012345678", "=1+1", "@홍보", "'+3", "'quoted'", "-a"]
    model = scripted(cell("t.to_csv('out.csv', index=False)"), "Sent.")
    analyst = open_analyst(model, {"t": pd.DataFrame({"memo": texts, "n": 1})}, redact=False)
    (path,) = analyst.ask("Send it", "a").files
    assert "'=1+1" in path.read_text("utf-8")
    assert read_tables(path)["out"]["memo"].tolist() == texts


@pytest.fixture
def shop(folder):
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        database.executescript("""
            CREATE TABLE 주문 (이름 TEXT, email TEXT, 금액 INT);
            INSERT INTO 주문 VALUES ('남궁하늘', 'haneul77@example.com', 700),
                ('제갈구름', 'gureum55@example.com', 40);
            CREATE VIEW 큰주문 AS SELECT * FROM 주문 WHERE 금액 > 100;
            CREATE VIEW pieces AS SELECT substr(이름, 1, 2) AS family, substr(email, 1, 8) AS login FROM 주문;
            CREATE VIEW again AS SELECT login AS who FROM pieces;
            CREATE VIEW endless AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n)
                SELECT max(i) FROM n;
            CREATE VIEW broken AS SELECT * FROM gone""")
    return folder / "shop.db"


def test_a_sqlite_view_is_a_table_unless_it_never_ends(shop, listing):
    tables = read_tables(shop, combined=True)
    assert {name: len(frame) for name, frame in tables.items()} == {
        "shop": 2,
        "again": 2,
        "pieces": 2,
        "큰주문": 1,
    }
    assert "broken, endless" in str(listing(shop))


@pytest.mark.parametrize("in_place", [False, True])
def test_a_sqlite_view_gives_away_no_piece_of_a_hidden_value(shop, open_analyst, monkeypatch, in_place):
    monkeypatch.setattr("threadframe._sources.files.loader.is_larger_than", lambda files, megabytes: in_place)
    model = scripted(cell("print(sql('SELECT * FROM pieces'))\nsql('SELECT * FROM again')"), "Shown.")
    turn = open_analyst(model, shop, private_columns=["이름"]).ask("Show them", "a")
    assert turn.df["who"].tolist() == ["haneul77", "gureum55"]
    assert not any(piece in model.everything_sent for piece in ("남궁", "제갈", "haneul77"))
