import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from threadframe._frontends.terminal.activity import show_spinner
from threadframe._frontends.terminal.answer_text import style_answer
from threadframe._frontends.terminal.frames import cell_text, show_frame
from threadframe._frontends.terminal.screen import Pane, Screen
from threadframe._frontends.terminal.text_grid import clip_to_width
from threadframe._records import Progress


def drawn(frame, width=80):
    pane = Pane(stderr=False)
    pane.console.width = width
    with pane.console.capture() as capture:
        show_frame(pane, frame)
    return capture.get().splitlines()


def test_hangul_codes_and_decimal_points_line_up():
    frame = pd.DataFrame(
        {"코드": ["007", "0E8"], "이름": ["스마트워치", "cup"], "평점": [3.85, 12.0], "n": [5, 1250]}
    )
    assert drawn(frame) == [
        "코드  이름         평점      n",
        "────  ──────────  ─────  ─────",
        "007   스마트워치   3.85      5",
        "0E8   cup         12     1,250",
    ]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (123456789012345678, "123456789012345678"),
        (9007199254740992.0, "9007199254740992"),
        (1234567890123.45, "1234567890123.45"),
        (37.5665351, "37.5665351"),
        (0.1 + 0.2, "0.3"),
        (2 / 3, "0.6667"),
        (1 / 30000, "0.00003333"),
        (1e-30, "1e-30"),
        (100.0, "100"),
        (np.float32(0.1), "0.1"),
        (Decimal("1.10"), "1.10"),
        (float("-inf"), "-inf"),
        (pd.Timestamp("2026-11-16"), "2026-11-16"),
        (pd.Timestamp("2026-11-16 09:30"), "2026-11-16 09:30:00"),
        (pd.NaT, "–"),
        ("NA", "NA"),
        ([1, None], "[1, None]"),
    ],
)
def test_values(value, text):
    assert cell_text(value) == text


def test_a_whole_number_beside_a_fraction_or_a_gap_keeps_its_digits():
    frame = pd.DataFrame({"id": pd.array([123456789012345678, None], dtype="Int64"), "x": [0.5, 1.5]})
    assert drawn(frame)[2].split() == ["123456789012345678", "0.5"]


def test_rounding_is_owned_up_to():
    assert drawn(pd.DataFrame({"x": [2 / 3, 1]}))[-1] == "long decimals are rounded"
    assert "rounded" not in drawn(pd.DataFrame({"x": [0.1 + 0.2, 37.5665351]}))[-1]


def test_what_is_left_out_is_counted():
    frame = pd.DataFrame({f"열{n}": range(10**8, 10**8 + 1500) for n in range(6)})
    lines = drawn(frame, 40)
    assert lines[0].split() == ["열0", "열1", "열2"]
    assert lines[-1] == "1,500 rows, 1,480 not shown · 3 columns not shown: 열3, 열4, 열5"
    assert drawn(frame.iloc[:0])[-1] == "no rows"
    assert drawn(pd.DataFrame()) == ["no rows"]


def test_extreme_sizes():
    assert "9,990 columns not shown" in drawn(pd.DataFrame(np.full((2, 10_000), 12_345)))[-1]
    assert drawn(pd.DataFrame(np.ones((1, 10_000))))[-1] == "9,960 columns not shown"
    assert cell_text(10**5000) == "1" + "0" * 5000


@pytest.mark.parametrize(
    "answer", ["2**3 + 4**2", "010-****-1234", "김** 님과 이** 님", "<b>[x](y)</b>\n3. a"]
)
def test_only_bold_is_read_as_markdown(answer):
    assert style_answer(f"**합계**는 {answer}", []).plain == f"합계는 {answer}"


def test_an_untraced_number_is_marked_where_it_stands():
    assert [(span.start, span.end) for span in style_answer("127개 중 27개", ["27"]).spans] == [(7, 9)]


def test_one_wide_row_goes_down_the_page():
    lines = drawn(pd.DataFrame({f"열{n}": [10**8 + n] for n in range(6)}), 30)
    assert lines == [f"열{n}  {10**8 + n:,}" for n in range(6)]


def test_labels_of_rows_and_columns_are_shown(stock):
    grouped = stock.groupby(["category", "name"]).agg({"qty": ["min", "max"]})
    header, _, first, *_ = drawn(grouped)
    assert re.split(r"\s{2,}", header) == ["category", "name", "qty / min", "qty / max"]
    assert first.split() == ["전자", "시계", "3", "3"]
    assert drawn(pd.Series({2025: 5, 2026: 7}).to_frame("n"))[2].split() == ["2025", "5"]
    assert drawn(pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]))[2].split() == ["1", "2"]


def test_text_is_never_cut_inside_a_number():
    assert clip_to_width("총 매출은 1,234,567원입니다", 16) == "총 매출은 …"
    assert clip_to_width("가나다라마바사", 8) == "가나다…"


words = st.text("가나 abc0123456789,.-\n\x1b", max_size=40)
rows = st.lists(st.tuples(words, st.integers(-(10**18), 10**18), words), min_size=2, max_size=4)


@given(rows, st.integers(45, 100))
def test_any_table_fits_and_shows_only_whole_numbers(rows, width):
    frame = pd.DataFrame([(f"말 {a}", n, f"말 {b}") for a, n, b in rows], columns=["a", "n", "b"])
    for line, row in zip(drawn(frame, width)[2:], frame.itertuples(index=False), strict=False):
        assert cell_len(line) <= width
        line = re.sub(r"(?<=\d),(?=\d{3})", "", line)
        assert str(row.n) in line
        whole = re.sub(r"(?<=\d),(?=\d{3})", "", " ".join(map(str, row))).replace("\x1b", r"\x1b")
        assert set(re.findall(r"\d+", line)) <= set(re.findall(r"\d+", whole))


def test_a_download_is_logged_in_tenths(capsys):
    with show_spinner(Screen(), "Starting") as activity:
        for done in range(101):
            activity.report(Progress("Downloading 모델", done * 10**7, 10**9))
    out, err = capsys.readouterr()
    assert out == ""
    assert len(err.splitlines()) == 11
    assert " 50% [########........] Downloading 모델 (500 of 1,000 MB)\n" in err
