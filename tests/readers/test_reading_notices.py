"""A reader's notices have fields and Korean, and give away no part of a private value."""

from pathlib import Path

import pytest
from scripted import cell, scripted
from stored import home_bytes

from threadframe._notices import reading
from threadframe._readers.files import RawFile, read_file
from threadframe._readers.layout.trimming import find_unit_remark
from threadframe._readers.settings_file import Overrides
from threadframe._settings import Limits
from threadframe._sources.masking.catalog_masks import _withhold_if_private

ADDRESS = "gwendolyn.featherstone@example.com"


def test_a_notice_about_a_column_has_its_whole_label_its_row_and_korean():
    label = "아주 긴 열 이름 " * 5 + "수량"
    data = f"품목,{label}\n가,1\n나,미정\n다,3\n".encode()
    (sheet,) = read_file(RawFile(Path("t.csv"), data, ""), Overrides(), Limits()).sheets
    (notice,) = sheet.notices
    assert (notice.column, notice.rows, notice.count, notice.setting) == (label, (3,), 1, "types")
    assert "값 1개를 숫자 형식으로 읽지 못했으며, 첫 번째는 3행입니다." in notice.text("ko")


def test_a_quotation_that_is_cut_short_holds_no_half_of_an_address(folder, open_analyst, home):
    title = f'"단위: 천원, 문의는 담당자에게 보내 주십시오 {ADDRESS}"'
    total = f"Total (as checked by {ADDRESS})"
    (folder / "t.csv").write_text(f"{title}\n\nname,qty\nShell,10\n{total},7\nBP,20\n", "utf-8")
    model = scripted(cell("t['qty'].sum()"), "Done.")
    turn = open_analyst(model, folder, redact=True).ask("합계는?", "t")
    assert any("does not look like a total" in notice.message for notice in turn.warnings)
    assert "단위: 천원" in model.everything_sent
    assert "gwendolyn" not in model.everything_sent
    assert b"gwendolyn" not in home_bytes(home)


@pytest.mark.parametrize(
    ("title", "remark"),
    [
        ("매출 (단위: 천원, %)", "단위: 천원, %"),
        ("Sales in thousands of dollars. Audited.", "in thousands of dollars"),
        (f"Unit: USD prepared and sent by {ADDRESS}", "Unit: USD"),
        ("in millions of won says Orla Marrickson", "in millions of won"),
        ("in thousands ask kim@example.com", "in thousands"),
    ],
)
def test_a_remark_on_units_never_ends_inside_a_name_or_an_address(title, remark):
    assert find_unit_remark(title) == remark


def test_a_wrong_total_of_a_private_column_gives_no_figure(folder, open_analyst):
    (folder / "t.csv").write_text("이름,급여\n가,1200\n나,4\n합계,1904\n", "utf-8")
    model = scripted(cell("len(t)"), "Done.")
    turn = open_analyst(model, folder, private_columns=["급여"]).ask("몇 명?", "t")
    (warning,) = (notice for notice in turn.warnings if notice.kind == "checksum")
    assert "Column 급여 is private" in warning.message
    assert "1,904" not in warning.message + model.everything_sent


def test_a_private_column_is_found_by_its_whole_label_in_nested_notices_and_lists():
    nested = reading.MORE_TOTALS_POSSIBLE(cause=reading.ROUNDED_CODES(column="계좌"))
    listed = reading.SIMILAR_COLUMNS(kind="mixed", columns=("지점", "계좌"))
    other = reading.ROUNDED_CODES(column="계좌 종류")
    assert reading.PRIVATE_COLUMN.made(_withhold_if_private(nested, {"계좌"}))
    assert reading.PRIVATE_COLUMN.made(_withhold_if_private(listed, {"계좌"}))
    assert _withhold_if_private(other, {"계좌"}) is other
