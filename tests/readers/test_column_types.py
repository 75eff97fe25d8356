import io
from datetime import date, time, timedelta

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from scripted import one_cell, scripted, text_of


@pytest.fixture
def column(load):
    """Loads cells as one column, and returns its values with the warnings."""

    def read(cells, label="v", separator=",", settings=""):
        lines = [f"k{separator}{label}", *(f'r{i}{separator}"{cell}"' for i, cell in enumerate(cells))]
        table = load("\n".join(lines), settings=f"header_row = 1\n{settings}")
        values = [None if pd.isna(value) else value for value in table.frame[label]]
        return values, {n.kind: n.message for n in table.notices if n.kind != "read"}

    return read


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (["1,200원", "△300원", "₩5"], [1200, -300, 5]),
        (["$1,234.50", "($2)", "-$3", "4-"], [1234.5, -2, -3, -4]),
        (["1.234,5 €", "19,67 €", "1.000 €"], [1234.5, 19.67, 1000]),
        (["1\u00a0234.5", "1'000", "12,34,567"], [1234.5, 1000, 1234567]),
        (["12.5%", "3%"], [12.5, 3]),
        (["3만원", "1.1억", "500"], [30_000, 110_000_000, 500]),
        (["▲3", "▼2"], [3, -2]),
        (["１２", "−3"], [12, -3]),
        (["1.5e3", "2E-2"], [1500, 0.02]),
        (["1.250", "2.125"], [1.25, 2.125]),
        (["2130.", "-7.", "1,835.", "0.5"], [2130, -7, 1835, 0.5]),
        (["20대", "30대", "10대", "50대", "3대"], [20, 30, 10, 50, 3]),
        (["5", "n/a", "", "-"], [5, None, None, None]),
        (["TRUE", "false", ""], [True, False, None]),
    ],
)
def test_numbers(column, cells, wanted):
    assert column(cells) == (wanted, {})


@pytest.mark.parametrize(
    "cells",
    [
        ["7", "007"],
        ["202601010000000001", "202601010000000002"],
        ["NA", "CA", "null"],
        ["0E8", "1E5"],
        ["+821000000001", "+821000000002"],
        ["1.2.10", "1.3.11"],
        ["10월", "11월"],
        ["20대", "30대"],
        ["10대", "20대", "30대", "60대 이상"],
        ["2026.10.", "2026.11."],
        ["09:30:00", "24:00:00"],
        ["25:23", "19:25"],
        ["2026-10", "2026-11"],
    ],
)
def test_codes_stay_text(column, cells):
    assert column(cells) == (cells, {})


def test_long_amounts_with_gaps_keep_every_digit(column):
    assert column(["9,007,199,254,740,993", ""])[0] == [9_007_199_254_740_993, None]


@pytest.mark.parametrize(
    ("cells", "mention"),
    [
        (["1", "약 2", "3"], "first in row 3"),
        (["$5", "€4"], "units"),
        (["5%", "0.4"], "percentages"),
        (["1,234.5", "1.234,5"], "row 3"),
        (["2026-01-01", "2026-02-30"], "row 3"),
        (["13/04/2026", "04/16/2026"], "date"),
    ],
)
def test_a_column_that_does_not_wholly_fit_stays_text_with_a_warning(column, cells, mention):
    values, warnings = column(cells)
    assert values == cells
    assert mention in warnings["mixed"]


def test_a_set_type_reports_what_it_made_missing(column):
    values, warnings = column(["1", "약 2", "3"], settings='types.v = "number"')
    assert values == [1, None, 3]
    assert "row 3" in warnings["missing"]
    assert column(["1", "2"], settings='types.v = "text"') == (["1", "2"], {})


def test_a_dash_is_zero_in_amounts_and_missing_in_prices(column):
    assert column(["500원", "-"], "할인")[0] == [500, 0]
    assert column(["500원", "-"], "단가")[0] == [500, None]
    assert column(["500원", "-"], "할인", settings='dash = "missing"')[0] == [500, None]


def test_another_column_settles_the_decimal_mark(load):
    table = load("item;price;moq\na;19,67;50\nb;3,00;1.000\n")
    assert table.frame["moq"].tolist() == [50, 1000]
    assert {notice.kind for notice in table.notices} == {"read"}


def test_an_open_decimal_mark_is_reported_and_can_be_set(column):
    values, warnings = column(["50", "1.000"], separator=";")
    assert values == [50, 1000]
    assert "row 3 have two readings: 1.234 would be read as 1234." in warnings["ambiguous"]
    assert column(["50", "1.000"], separator=";", settings='decimal = "."') == ([50, 1], {})


@pytest.mark.parametrize(
    ("cell", "wanted"),
    [
        ("2026.11.23", "2026-11-23"),
        ("2026. 11. 3.", "2026-11-03"),
        ("2026년 11월 3일 (화)", "2026-11-03"),
        ("2026-11-03 오후 3:20", "2026-11-03 15:20"),
        ("20261103", "2026-11-03"),
        ("23/11/2026", "2026-11-23"),
        ("11/23/2026 12:05 AM", "2026-11-23 00:05"),
        ("3-Nov-26", "2026-11-03"),
        ("Tuesday, November 3rd, 2026", "2026-11-03"),
        ("2026-11-03T01:00:00+09:00", "2026-11-03 01:00"),
    ],
)
def test_dates(column, cell, wanted):
    assert column([cell, ""], "주문일") == ([pd.Timestamp(wanted), None], {})


def test_mixed_offsets_become_utc(column):
    values, _ = column(["2026-01-01T09:00+09:00", "2026-01-01T00:00Z"])
    assert values == [pd.Timestamp("2026-01-01")] * 2


def test_an_open_date_order_is_reported_and_can_be_set(column):
    values, warnings = column(["03/04/2026"])
    assert values == [pd.Timestamp("2026-03-04")]
    assert "day_first = true" in warnings["ambiguous"]
    assert column(["03/04/2026"], settings="day_first = true") == ([pd.Timestamp("2026-04-03")], {})
    assert column(["03/04/2026", "13/04/2026"])[0][0] == pd.Timestamp("2026-04-03")
    assert column(["26.11.03"], "주문일")[0] == [pd.Timestamp("2026-11-03")]


def test_serial_dates_are_pointed_out_and_can_be_set(column):
    assert "serial" in column(["46023"], "date")[1]["ambiguous"]
    assert column(["46023"], "date", settings='types.date = "date"') == ([pd.Timestamp("2026-01-01")], {})


def test_damage_that_cannot_be_undone_is_pointed_out(column):
    assert "rounded" in column(["2.02609E+17"], "주문번호")[1]["damaged"]
    assert "rows 2 and 3" in column(["Seoul", "SEOUL", "Busan"])[1]["spelling"]
    assert "#DIV/0!" in column(["1", "#DIV/0!"])[1]["missing"]


def warned(table):
    return {notice.kind: notice.message for notice in table.notices if notice.kind != "read"}


def test_round_counts_of_machines_are_numbers(column):
    assert column(["20대", "30대"], "판매대수") == ([20, 30], {})


@pytest.mark.parametrize("label", ["매출증감(%)", "재고지수", "sales growth", "Sales index", "tax per head"])
def test_a_dash_is_missing_in_an_indicator_of_an_amount(column, label):
    assert column(["-", "4", "-2"], label) == ([None, 4, -2], {})


def test_a_dash_read_as_zero_among_measurements_is_a_warning(column):
    assert column(["-", "4.25", "10"], "balance") == ([0, 4.25, 10], {})
    assert 'dash = "missing"' in column(["-", "-4.5", "1.2"], "balance")[1]["ambiguous"]
    assert column(["-", "-4.5"], "balance", settings='dash = "zero"') == ([0, -4.5], {})


@pytest.mark.parametrize(
    ("label", "ahead", "wanted", "warns"),
    [
        ("생년월일", [1, -20], [-99, -20], False),
        ("dateOfBirth", [30, -40], [-70, -40], False),
        ("Eintritt", [30, 5, -3], [-70, -95, -3], True),
        ("delivery", [5, -3], [5, -3], False),
        ("만기일", [30, 5], [30, 5], False),
    ],
)
def test_the_century_of_two_digit_years(column, label, ahead, wanted, warns):
    now = date.today().year
    values, warnings = column([f"16-Jul-{(now + years) % 100:02}" for years in ahead] + ["1 Jan 2099"], label)
    assert values == [*(pd.Timestamp(now + years, 7, 16) for years in wanted), pd.Timestamp(2099, 1, 1)]
    assert list(warnings) == ["ambiguous"] * warns


def test_recent_serial_dates_are_pointed_out_under_any_name(column):
    today = (date.today() - date(1899, 12, 30)).days
    recent = [today - 301, today - 45, today - 2]
    for label in ("shipped_at", "Fecha", "접수"):
        assert "serial" in column(recent, label)[1]["ambiguous"]
    for label in ("금액", "price", "order_id"):
        assert column(recent, label) == (recent, {})
    assert not column([*recent, 900], "접수")[1]
    assert not column([day // 100 * 100 for day in (today, today - 200, today - 400)], "접수")[1]


@pytest.mark.parametrize(
    ("label", "cells", "minutes"),
    [
        ("Dauer", ["37:30:00", "-0:15:00", "n/a"], [2250, -15, None]),
        ("통화시간", ["00:03:30", "01:00:00"], [3.5, 60]),
        ("근무시간", ["7:30", "41:05"], [450, 2465]),
    ],
)
def test_durations_written_like_a_clock(column, label, cells, minutes):
    assert column(cells, label) == ([each and pd.Timedelta(minutes=each) for each in minutes], {})


def test_a_clock_that_may_mean_something_else_stays_text(column):
    for label in ("duration", "주문시간", "opening hours"):
        assert column(["3:45", "12:10"], label) == (["3:45", "12:10"], {})


def test_a_total_of_clock_durations_is_never_counted_in_silence(load):
    table = load("name,hours\n가,8:00\n나,7:30\n다,9:00\n합계,24:30\n")
    assert len(table.frame) == 3 or "totals" in warned(table)


def test_a_workbooks_durations_add_up_without_their_total(load, folder, open_analyst):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    worked = [time(7, 20), timedelta(hours=30, seconds=1), None, timedelta(minutes=40)]
    book.active.append(["이름", "출근", "일한 양"])
    for name, length in zip("가나다라", worked, strict=True):
        book.active.append([name, time(9), length])
    book.active.append(["합계", None, timedelta(hours=38, seconds=1)])
    book.save(saved)
    table = load(saved.getvalue(), "t.xlsx")
    assert table.frame["일한 양"].sum() == pd.Timedelta(hours=38, seconds=1)
    assert (table.frame["출근"].tolist(), warned(table)) == (["09:00:00"] * 4, {})
    model = scripted(script=one_cell("t['일한 양'].sum() // pd.Timedelta(minutes=1)"))
    open_analyst(model, folder / "t.xlsx").ask("모두 몇 분이야?", "t")
    assert "timedelta" in text_of(model.requests[0])
    assert "2280" in text_of(model.requests[1]).replace(",", "")


@pytest.mark.parametrize(
    ("doubled", "halved", "wanted", "warnings"),
    [
        ([0, 0], [0, 0], [None, None], ["missing"]),
        ([0, 0], [1, 2], [0, 0], ["ambiguous"]),
        ([0, 8], [0, 2], [0, 8], []),
    ],
)
def test_formulas_that_were_saved_with_a_zero_for_a_result(load, doubled, halved, wanted, warnings):
    saved = io.BytesIO()
    with xlsxwriter.Workbook(saved) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["품목", "수량", "두 배", "절반"])
        for row in (1, 2):
            sheet.write_row(row, 0, ["가나"[row - 1], row * 2])
            sheet.write_formula(row, 2, f"=B{row + 1}*2", None, doubled[row - 1])
            sheet.write_formula(row, 3, f"=B{row + 1}/2", None, halved[row - 1])
    table = load(saved.getvalue(), "t.xlsx")
    assert [None if pd.isna(value) else value for value in table.frame["두 배"]] == wanted
    assert list(warned(table)) == warnings


@pytest.mark.parametrize(
    ("cells", "secret"),
    [
        (["07/08/1987", "09/10/1987"], "1987"),
        (["89.750", "50"], "750"),
        (["1", "2", "홍길동"], "홍길동"),
        (["Marrick", "MARRICK"], "marrick"),
    ],
)
def test_a_warning_about_a_column_quotes_none_of_its_values(column, cells, secret):
    (message,) = column(cells, separator=";")[1].values()
    assert secret not in message.lower()
