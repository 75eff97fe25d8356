"""A table's card in Chromium, with the real server."""

import pytest
from playwright.sync_api import expect
from test_page import choose, press

pytestmark = pytest.mark.browser

ORDERS = """본점,영업부,월간,마감
상품코드,고객명,주문일,금액
10010,김하늘,03/04/2026,1200
10020,박바다,05/04/2026,900
"""


def test_a_wrong_reading_is_corrected_on_the_card(serve, visit):
    page = visit(serve().link, locale="ko-KR")
    choose(page.locator("#welcome"), "주문.csv", ORDERS.encode())
    card = page.locator(".card")
    table = card.get_by_role("table", name="주문", exact=True)
    card.get_by_text("읽는 방법 고치기").click()
    press(card, "1행을 머리글로 읽기")
    expect(table.locator("th").first).to_have_text("본점")
    press(card, "2행을 머리글로 읽기")
    expect(table.locator("th").first).to_have_text("상품코드")
    expect(card.get_by_label("2행을 머리글로 읽기")).to_be_focused()

    card.get_by_label("상품코드 열의 형식").select_option("text")
    expect(card).to_contain_text("상품코드 (텍스트)")
    expect(table).to_contain_text("10010")
    expect(card.locator(".caution")).to_contain_text("순서로 읽었으므로")
    expect(card.locator(".caution")).not_to_contain_text("toml")
    press(card, "일/월/년으로 읽기")
    expect(table).to_contain_text("2026-04-03")
    expect(card.locator(".caution")).to_have_count(0)

    card.get_by_label("인코딩").select_option("cp949")
    expect(card.locator(".fault")).to_contain_text("아무것도 바꾸지 않았습니다")
    expect(card.get_by_label("인코딩")).to_have_value("")

    press(card, "고객명 숨기기")
    expect(card.get_by_label("고객명 열 비공개")).to_be_checked()
