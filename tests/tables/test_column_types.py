import pandas as pd
import pytest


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
        (["1", "약 2", "3"], "'약 2' in row 3"),
        (["$5", "€4"], "units"),
        (["5%", "0.4"], "percentages"),
        (["1,234.5", "1.234,5"], "1.234,5"),
        (["2026-01-01", "2026-02-30"], "2026-02-30"),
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
    assert "약 2" in warnings["missing"]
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
    assert "1.000 was read as 1000" in warnings["ambiguous"]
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
    assert "'SEOUL'" in column(["Seoul", "SEOUL", "Busan"])[1]["spelling"]
    assert "#DIV/0!" in column(["1", "#DIV/0!"])[1]["missing"]
