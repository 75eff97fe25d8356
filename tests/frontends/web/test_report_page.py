"""The Report and Run again dialogs in Chromium."""

import docx
import pytest
from gemini_server import text
from playwright.sync_api import expect
from test_page import DROP, TRAP, ask, choose, downloaded, press, turns

pytestmark = pytest.mark.browser


def test_an_outline_is_kept_and_followed_on_next_months_file(serve, visit, gemini):
    page = visit(serve().link)
    dialog = page.get_by_role("dialog")
    choose(page, "10월매출.csv", "지점,금액\n강남,1200\n부산,900\n".encode())
    name = page.locator(".card summary b").inner_text()
    ask(page, gemini, "Rows?", f"len({name})", "Not wanted.")
    ask(page, gemini, "Sales?", f"{name}['금액'].sum()", "They are 2,100.")
    ask(page, gemini, "Chart?", f"{name}.plot()\n{{'지점별': {name}, '첫째 줄': {name}.head(1)}}")

    press(page, "Report")
    page.get_by_label("Title").fill("월 마감")
    page.get_by_label("Heading for question 2").fill(TRAP)
    dialog.get_by_label("첫째 줄").uncheck()
    dialog.get_by_label("Chart 1").uncheck()
    press(page, "Leave question 1 out")
    press(page, "Move question 3 up")
    page.get_by_label("fresh commentary").check()
    gemini.add(text("강남은 1,200입니다."), text("매출은 2,100입니다."))
    with page.expect_download() as download:
        page.get_by_label("Title").press("Enter")
    assert download.value.suggested_filename == "월 마감.docx"
    word = docx.Document(str(download.value.path()))
    report = "\n".join(paragraph.text for paragraph in word.paragraphs)
    assert report.index("강남은 1,200입니다.") < report.index("매출은 2,100입니다.")
    assert TRAP in report and "Not wanted" not in report and "첫째 줄" not in report
    assert not word.inline_shapes

    page.reload()
    page.locator("#language").click()
    press(page, "보고서")
    expect(dialog.locator("li input").first).to_have_attribute("aria-label", "3번 질문의 소제목")
    expect(dialog.get_by_label("첫째 줄")).not_to_be_checked()
    page.get_by_label("형식").select_option("pdf")
    assert downloaded(page, dialog, "내려받기").path().read_bytes().startswith(b"%PDF")

    press(page, "다시 실행")
    run = dialog.get_by_role("button", name="실행", exact=True)
    expect(run).to_be_enabled()
    page.evaluate(DROP, ["a.exe", "MZ"])
    expect(dialog.get_by_role("alert")).to_contain_text("a.exe")
    expect(run).to_be_disabled()
    page.evaluate(DROP, ["10월매출.csv", "지점,매출액\n강남,5000\n부산,4000\n"])
    page.evaluate(DROP, ["반품.csv", "사유,건수\n파손,3\n변심,4\n"])
    press(dialog, "a.exe 빼기")
    expect(dialog.locator(".findings .fault")).to_contain_text("반품.csv")
    press(dialog, "'매출액' 열이 예전의 '금액' 열입니다")
    expect(dialog.locator(".findings button")).to_have_text(["이 파일 없이 계속"])
    expect(run).to_be_disabled()
    press(dialog, "이 파일 없이 계속")
    run.click()
    expect(turns(page)).to_have_count(2)
    expect(turns(page).first.locator("td")).to_have_text(["9,000"])
    assert len(gemini.requests) == 8


def test_a_run_can_be_stopped_or_closed(serve, visit, gemini, stock_file):
    page = visit(serve(stock_file).link)
    dialog = page.get_by_role("dialog")
    ask(page, gemini, "Rows?", "while len(stock) == 2: pass\nlen(stock)")
    address = page.url
    press(page, "Run again")
    page.evaluate(DROP, ["stock.csv", "\n".join(stock_file.read_text("utf-8").splitlines()[:3])])
    for control in ("Stop", "Close"):
        press(dialog, "Run")
        expect(dialog.get_by_role("status")).to_contain_text("Running step 1 of 1")
        press(dialog, control)
    ask(page, gemini, "Again?", "len(stock)")
    assert page.url == address
    expect(page.locator("#threads a")).to_have_count(1)


def test_an_upload_for_a_rerun_shows_progress_and_is_cancelled_by_stop(serve, visit, gemini, stock_file):
    page = visit(serve(stock_file).link)
    dialog = page.get_by_role("dialog")
    ask(page, gemini, "Rows?", "len(stock)")
    press(page, "Run again")
    page.route("**/api/uploads?*name=slow.csv*", lambda _: None)
    with page.expect_request("**/api/uploads?*name=slow.csv*"):
        page.evaluate(DROP, ["slow.csv", "qty\n1\n"])
    expect(dialog.get_by_role("progressbar", name="slow.csv")).to_be_visible()
    with page.expect_response("**/api/uploads/cancel?*") as cancelled:
        press(dialog, "Stop")
    assert cancelled.value.ok
    expect(dialog.get_by_role("progressbar")).to_have_count(0)
    expect(dialog.get_by_role("alert")).to_be_empty()
