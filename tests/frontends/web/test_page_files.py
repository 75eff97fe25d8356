"""Dropping, replacing and removing files in Chromium."""

import pytest
from playwright.sync_api import expect
from test_page import ask, choose, press, send
from test_web_server import CSV, NEWER

pytestmark = pytest.mark.browser


def test_each_dropped_file_has_an_outcome_and_a_second_tab_follows(serve, visit):
    page = visit(serve().link, locale="ko-KR", viewport={"width": 360, "height": 740})
    page.get_by_role("button", name="파일 선택").focus()
    drop = {"안내.pdf": b"%PDF", "매출.csv": CSV, "깨진.xlsx": b"PK\x03\x04"}
    files = [{"name": name, "mimeType": "", "buffer": content} for name, content in drop.items()]
    page.locator("input[type=file]").set_input_files(files)
    expect(page.get_by_role("table", name="매출")).to_contain_text("1,200")
    outcomes = page.locator(".uploads .quiet")
    expect(outcomes).to_have_text(["추가하지 못했습니다.", "추가했습니다.", "추가하지 못했습니다."])
    expect(page.locator("#question")).to_be_focused()
    expect(page.locator("#threads a")).to_contain_text("매출.csv")

    other = page.context.new_page()
    other.goto(page.url)
    expect(other.get_by_role("table", name="매출")).to_contain_text("1,200")
    choose(page, "매출.csv", NEWER)
    expect(outcomes).to_have_text(["같은 이름의 파일이 이미 있습니다."])
    press(page, "바꾸기")
    for tab in (page, other):
        expect(tab.get_by_role("table", name="매출")).to_contain_text("7,000")

    box = page.get_by_role("button", name="매출.csv 빼기").bounding_box()
    assert min(box["width"], box["height"]) >= 44
    press(page, "매출.csv 빼기")
    press(page.get_by_role("dialog"), "닫기")
    press(page, "매출.csv 빼기")
    press(page.get_by_role("dialog"), "빼기")
    expect(page.locator("#question")).to_be_focused()
    expect(other.get_by_role("table")).to_have_count(0)


def test_an_upload_shows_progress_holds_a_question_back_and_can_be_stopped(serve, visit, gemini, stock_file):
    page = visit(serve(stock_file).link)
    ask(page, gemini, "Total?", "stock.qty.sum()")
    press(page, "Data")
    page.route("**/api/uploads?*name=slow.csv*", lambda _: None)
    choose(page, "slow.csv", CSV)
    expect(page.get_by_role("progressbar", name="slow.csv")).to_be_visible()
    choose(page, "stock.csv", NEWER)
    press(page, "Close")
    send(page, "And now?")
    expect(page.locator("#alert")).to_contain_text("still being added")
    expect(page.locator("#question")).to_have_value("And now?")
    press(page, "Data")
    press(page, "Stop adding slow.csv")
    press(page, "Keep both")
    expect(page.locator(".uploads .quiet")).to_have_text(["Cancelled.", "Added."])
    expect(page.locator(".chip.file")).to_have_text(["stock.csv×", "stock (2).csv×"])
