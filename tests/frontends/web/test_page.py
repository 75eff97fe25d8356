"""The page in Chromium, with the real server, store and sandbox."""

import io
import signal
import threading
import zipfile

import openpyxl
import pytest
from gemini_server import HANG, call, daily_quota, text
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

TRAP = "<img src=x onerror=alert(1)>"
DROP = """([name, content]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([content], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def send(page, question):
    expect(page.locator("#model")).not_to_be_empty()
    page.locator("#question").fill(question)
    page.locator("#question").press("Enter")


def turns(page):
    return page.locator("#turns article")


def ask(page, gemini, question, code, *answers):
    gemini.add(call(code=code), *map(text, answers or ["Done."]))
    send(page, question)
    expect(turns(page).last.locator("h2").first).to_have_text(question)
    return turns(page).last


def downloaded(page, scope, name):
    with page.expect_download() as download:
        press(scope, name)
    return download.value


def choose(scope, name, content):
    scope.locator("input[type=file]").set_input_files({"name": name, "mimeType": "", "buffer": content})


def held(reply):
    """A reply that waits to be let go."""
    asked, release = threading.Event(), threading.Event()
    return lambda _: (asked.set(), release.wait(90), reply)[-1], asked, release


def test_the_first_minute_on_the_sample_shop(serve, visit, gemini):
    page = visit(serve().link)
    expect(page.locator("#model")).to_contain_text("are sent to: gemini")
    assert "token" not in page.url
    press(page, "Try the sample shop")
    expect(page.get_by_role("table", name="orders").locator("tbody tr")).to_have_count(5)
    gemini.add(call(code="orders.groupby('product_id').size().plot.bar()"), text("Here it is."))
    starter = page.locator(".starters button").first
    question = starter.inner_text()
    starter.click()
    expect(turns(page).locator("img")).not_to_have_js_property("naturalWidth", 0)
    assert turns(page).locator("img").evaluate("chart => chart.naturalWidth") > 100
    assert question in gemini.requests[0].text


def test_dropped_files_are_shown_as_read_and_a_bad_one_changes_nothing(serve, visit, home):
    page = visit(serve().link, locale="ko-KR", viewport={"width": 375, "height": 700})
    choose(page, "깨진.xlsx", b"PK\x03\x04 not a workbook")
    expect(page.locator(".uploads .fault")).to_contain_text("깨진.xlsx")
    press(page, "대화 목록")
    press(page, "English")
    expect(page.locator(".uploads .fault")).to_contain_text("깨진.xlsx cannot be read")
    press(page, "Threads")
    press(page, "한국어")
    expect(page.get_by_role("heading", level=1)).to_have_text("내 표에 대해 물어보세요")
    assert not [path for path in (home / "uploads").rglob("*") if path.is_file()]
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(
            "매출.csv", "지점,날짜,금액\n강남,01/02/2026,1200\n부산,03/04/2026,900\n".encode("cp949")
        )
    choose(page, "10월.zip", packed.getvalue())
    expect(page.get_by_role("table", name="매출")).to_contain_text("1,200")
    expect(page.locator(".card .caution").first).to_contain_text("확인 필요")
    page.evaluate(DROP, [f"{TRAP}.csv", f"{TRAP},n\n{TRAP},1\nb,2\n"])
    expect(page.get_by_role("cell", name=TRAP)).to_be_visible()
    assert page.locator("main img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    press(page, "대화 목록")
    press(page, "English")
    expect(page.get_by_role("heading", level=1)).to_have_text("This is how your data was read")


def test_a_number_leads_to_its_cell_and_an_untraced_one_stands_out(serve, visit, gemini, stock_file):
    page = visit(serve(stock_file).link)
    answer = f"**냄비** has 40, and 이어폰 has 777. {TRAP} [x](http://example.invalid)"
    turn = ask(page, gemini, TRAP, "stock[['name', 'reorder', 'qty']]", answer, answer)
    expect(turn.locator(".untraced")).to_have_text("777")
    expect(turn.locator(".fault")).to_contain_text("No computation supports 777")
    assert page.locator("main img, main a, #threads img").count() == 0
    press(turn, "40")
    origin = page.get_by_role("dialog")
    expect(origin.locator("tr:has(td.found) td")).to_have_text(["냄비", "15", "40"])
    expect(origin).to_contain_text("stock[['name', 'reorder', 'qty']]")
    page.keyboard.press("Escape")
    expect(turn.get_by_role("button", name="40")).to_be_focused()


def test_an_answer_says_which_rows_it_is_about_and_that_stays_text(serve, visit, gemini, stock_file):
    page = visit(serve(stock_file).link)
    turn = ask(page, gemini, "열 개 안 되는 건?", "stock[stock.qty < 10]")
    expect(turn.locator(".subject")).to_have_text("About: qty < 10")
    turn = ask(page, gemini, "And the others?", f"stock[stock['name'] != {TRAP!r}]")
    expect(turn.locator(".subject")).to_have_text(f"About: name ≠ {TRAP}")
    press(page, "한국어")
    expect(turns(page).locator(".subject")).to_have_text(["대상: qty < 10", f"대상: name ≠ {TRAP}"])


def test_the_language_switch_redraws_an_error(serve, visit, gemini):
    page = visit(serve().link)
    send(page, "Total?")
    expect(page.locator("#live .fault")).to_contain_text("This thread has no data yet.")
    page.evaluate(DROP, ["a.pdf", "a"])
    expect(page.locator(".uploads .fault")).to_contain_text("not a kind of file")
    press(page, "한국어")
    expect(page.locator(".uploads .fault")).to_contain_text("읽을 수")
    expect(page.locator("#live .fault")).to_contain_text("이 대화에는 아직 데이터가 없습니다.")


def test_a_million_rows_are_paged_and_sorted_and_a_table_is_copied_and_saved(
    serve, visit, gemini, stock_file
):
    page = visit(serve(stock_file).link, permissions=["clipboard-read", "clipboard-write"])
    turn = ask(page, gemini, "Many", "pd.DataFrame({'amount': range(1_000_000), 'name': 'x'})")
    press(turn, "Next page")
    expect(turn).to_contain_text("11–20 of 1,000,000 rows")
    press(turn, "amount")
    expect(turn.locator("th[aria-sort=ascending]")).to_be_visible()
    page.keyboard.press("Enter")
    expect(turn.locator("td").first).to_have_text("999,999")
    code = "out = stock[['name', 'qty']].replace('컵', '=1+1')\nout.to_csv('재고.csv', index=False)\nout"
    turn = ask(page, gemini, "Few", code)
    press(turn, "Copy")
    expect(turn.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()").splitlines()[1::2] == ["시계\t3", "'=1+1\t8"]
    book = openpyxl.load_workbook(io.BytesIO(downloaded(page, turn, "Excel").path().read_bytes()))
    assert (book.active["A4"].value, book.active["A4"].data_type) == ("=1+1", "s")
    file = downloaded(page, turn, "↓ 재고.csv")
    assert "시계,3" in file.path().read_text("utf-8-sig")


def test_a_reload_and_a_second_tab_follow_one_turn(serve, visit, gemini, stock_file):
    page = visit(serve(stock_file).link)
    reply, asked, release = held(text("101 in all."))
    gemini.add(call(code="stock.qty.sum()"), reply)
    send(page, "Total?")
    assert asked.wait(90)
    page.reload()
    other = page.context.new_page()
    other.goto(page.url)
    for tab in (page, other):
        expect(tab.locator("#live")).to_contain_text("stock.qty.sum()")
        expect(tab.get_by_role("button", name="Stop")).to_be_visible()
    release.set()
    for tab in (page, other):
        expect(turns(tab)).to_contain_text("101 in all.")
        expect(tab.locator("#question")).to_be_empty()
    assert len(gemini.requests) == 2
    press(other, "Undo")
    press(other.get_by_role("dialog"), "Undo")
    expect(turns(page)).to_have_count(0)
    expect(other.locator("#question")).to_have_value("Total?")


def test_stop_and_a_provider_error_store_nothing_and_the_thread_goes_on(serve, visit, gemini, stock_file):
    page = visit(serve(stock_file).link)
    reply, asked, release = held(HANG)
    release.set()
    gemini.add(reply, daily_quota(), text("Hello."))
    send(page, "Total?")
    assert asked.wait(90)
    press(page, "Stop")
    press(page, "Ask again")
    expect(page.locator("#live .fault")).to_contain_text("quota")
    assert turns(page).count() == 0
    press(page, "Ask again")
    expect(turns(page)).to_contain_text("Hello.")


def test_enter_that_ends_a_hangul_syllable_does_not_send(serve, visit, gemini, stock_file):
    page = visit(serve(stock_file).link, locale="ko-KR")
    expect(page.locator(".starters button").first).to_be_visible()
    page.locator("#question").fill("재고 합")
    keyboard = page.context.new_cdp_session(page)
    keyboard.send("Input.imeSetComposition", {"text": "계", "selectionStart": 1, "selectionEnd": 1})
    keyboard.send(
        "Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13}
    )
    keyboard.send("Input.insertText", {"text": "계"})
    expect(page.locator("#question")).to_have_value("재고 합계")
    gemini.add(text("네."))
    page.keyboard.press("Enter")
    expect(turns(page).locator("h2")).to_have_text(["재고 합계"])


def test_a_restart_keeps_finished_turns_and_uploads_and_gives_back_the_question(
    serve, visit, gemini, stock_file
):
    first = serve()
    page = visit(first.link)
    choose(page, "stock.csv", stock_file.read_bytes())
    expect(page.get_by_role("table")).to_be_visible()
    ask(page, gemini, "Total?", "stock.qty.sum()", "101.")
    reply, asked, release = held(HANG)
    release.set()
    gemini.add(reply)
    send(page, "And the largest?")
    assert asked.wait(90)
    first.stop(signal.SIGKILL)
    expect(page.locator("#alert")).to_contain_text("does not answer")
    second = serve("--port", first.port)
    expect(page.locator("#alert")).to_contain_text("Open the new link")
    page.context.new_page().goto(second.link)
    expect(page.locator("#question")).to_have_value("And the largest?")
    expect(ask(page, gemini, "And the largest?", "stock.qty.max()").locator("td")).to_have_text("50")
    expect(turns(page)).to_have_count(2)


def test_without_the_link_there_is_no_page(serve, visit):
    page = visit(serve().origin)
    expect(page.locator("body")).to_contain_text("Open the link that")


def test_threads_from_python_are_found_paged_undone_forked_and_erased(
    serve, visit, gemini, open_analyst, stock_file
):
    analyst = open_analyst(None, stock_file)
    gemini.add(*(text("환불 규정입니다." if number == 2 else "Fine.") for number in range(36)))
    for number in range(35):
        analyst.ask(f"Question {number + 1}", "long")
    analyst.ask("Something else", "short")
    page = visit(serve("--thread", "long").link)
    expect(turns(page)).to_have_count(20)
    press(page, "Show earlier questions")
    expect(turns(page)).to_have_count(35)
    page.get_by_role("searchbox").fill("환불")
    expect(page.locator("#threads li")).to_have_count(1)
    page.locator("#threads .hit").click()
    expect(page.get_by_role("button", name="Show later questions")).to_be_visible()
    expect(turns(page).get_by_text("환불 규정입니다.")).to_be_in_viewport()
    press(page, "Usage")
    expect(page.locator("svg.usage").first.locator("rect")).to_have_count(35)
    expect(page.get_by_role("dialog")).to_contain_text("Budget for one request: 8,000")
    press(page, "Close")
    press(page, "Undo")
    press(page.get_by_role("dialog"), "Undo")
    expect(page.locator("#question")).to_have_value("Question 35")
    press(page, "Fork")
    expect(page.locator("#threads li")).to_have_count(2)
    press(page, "Erase")
    press(page.get_by_role("dialog"), "Erase")
    expect(page.locator("#status")).to_have_text("The thread is erased.")
    assert {thread.thread_id for thread in analyst.threads()} == {"long", "short"}


def test_a_note_is_added_edited_sent_to_the_model_and_erased(serve, visit, gemini, stock_file):
    page = visit(serve(stock_file).link)
    expect(page.get_by_role("table")).to_be_visible()
    press(page, "Notes")
    page.get_by_label("Topic").fill("부족")
    page.get_by_role("textbox", name="Note").fill("qty가 적은 것")
    press(page, "Add the note")
    page.get_by_label("부족").fill("qty가 reorder보다 적은 것")
    press(page, "Save")
    expect(page.get_by_role("dialog").locator("textarea").last).to_have_text("qty가 reorder보다 적은 것")
    press(page, "Close")
    ask(page, gemini, "부족한 것은?", "stock")
    assert "qty가 reorder보다 적은 것" in gemini.requests[0].text
    press(page, "Notes")
    press(page.get_by_role("dialog"), "Erase")
    press(page.get_by_role("dialog", name="Erase"), "Erase")
    expect(page.get_by_label("부족")).to_have_count(0)


def test_with_no_key_the_page_says_what_to_do_and_still_shows_the_tables(
    serve, visit, stock_file, monkeypatch
):
    monkeypatch.delenv("GOOGLE_API_KEY")
    page = visit(serve(stock_file, "--model", "gemini-3.6-flash").link)
    expect(page.locator("#readiness")).to_contain_text("Set GOOGLE_API_KEY")
    expect(page.get_by_role("table")).to_contain_text("이어폰")


def test_the_top_line_names_the_hidden_columns_and_the_table_has_real_values(serve, visit, gemini):
    page = visit(serve().link)
    expect(page.locator("#model")).not_to_be_empty()
    page.evaluate(DROP, ["고객.csv", "이름,메일\n김하늘,sky@example.com\n"])
    expect(page.locator("#hidden")).to_have_text("Personal values hidden from the model: 고객.메일")
    expect(ask(page, gemini, "Who is there?", "고객")).to_contain_text("sky@example.com")
    assert not any("sky@" in request.text for request in gemini.requests)
    page.reload()
    expect(page.locator("#hidden")).to_have_text("Personal values hidden from the model: 고객.메일")


def test_a_definition_is_taught_changed_and_handed_over_on_a_phone(serve, visit, gemini):
    page = visit(serve().link, locale="ko-KR", viewport={"width": 360, "height": 740})
    orders = "상태,금액,쿠폰\n완료,12000,1000\n취소,9000,0\n완료,5000,500\n"
    choose(page, "주문.csv", orders.encode())
    expect(page.get_by_role("table", name="주문")).to_be_visible()
    net = "CASE WHEN 상태 = '완료' THEN 금액 ELSE 0 END"
    gemini.add(call("define", name="순매출", table="주문", sql=net, meaning="순매출은 취소를 뺀 금액"))
    turn = ask(page, gemini, "순매출은 취소를 뺀 금액", "주문.순매출.sum()", "17,000원입니다.")
    expect(turn.locator(".defined")).to_contain_text("합계는 17,000입니다")
    expect(turn.locator(".caution")).to_have_count(0)

    def open_editor():
        if not page.locator("#definitions").is_visible():
            press(page, "대화 목록")
        press(page, "정의")
        return page.get_by_role("dialog", name="정의")

    editor = open_editor()
    press(editor, "수정")
    sql = editor.get_by_label("SQL")
    expect(sql).to_be_focused()
    sql.fill(f"금액 - 할인 -- {TRAP}")
    press(editor, "저장")
    expect(editor.locator("form .fault")).to_contain_text("할인")
    page.keyboard.press("Escape")
    expect(editor).to_have_count(0)
    open_editor()
    expect(sql).to_have_value(f"금액 - 할인 -- {TRAP}")
    sql.fill(net.replace("금액", "금액 - 쿠폰"))
    press(editor, "미리 보기")
    expect(editor.locator(".preview")).to_contain_text("17,000 → 15,500")
    expect(editor.locator("tbody tr").first).to_contain_text("12,00011,000")
    assert editor.evaluate("box => box.scrollWidth <= box.clientWidth")
    press(editor, "저장")
    expect(turn.locator(".caution")).to_contain_text("순매출 정의가 바뀌었습니다")
    expect(turn.locator(".used pre")).to_have_text(net)
    editor.get_by_text("바뀌기 전의 정의를 쓴 답변 1개").click()
    settings = downloaded(page, editor, "threadframe.toml 받기")
    assert settings.suggested_filename == "threadframe.toml"
    editor.get_by_role("link", name="순매출은 취소를 뺀 금액").click()
    expect(editor).to_have_count(0)
    turn.get_by_text("사용한 정의: 순매출").click()

    press(open_editor(), "삭제")
    press(page.get_by_role("dialog", name="삭제"), "삭제")
    expect(turn.locator(".used")).to_contain_text("지금은 삭제됨")
    page.keyboard.press("Escape")
    press(page, "새 대화")
    expect(page.get_by_role("heading", level=1)).to_have_text("내 표에 대해 물어보세요")
    page.evaluate(DROP, ["threadframe.toml", settings.path().read_text("utf-8")])
    expect(page.locator("#welcome .chip")).to_contain_text("threadframe.toml")
    page.evaluate(DROP, ["주문.csv", orders])
    expect(page.get_by_role("table", name="주문")).to_be_visible()
    expect(open_editor().get_by_role("region", name="주문.순매출")).to_contain_text("금액 - 쿠폰")
    press(editor, "정의 추가")
    page.keyboard.type("큰주문")
    for key in ("Tab", "End", "Tab"):
        page.keyboard.press(key)
    page.keyboard.type("SELECT * FROM 주문 WHERE 순매출 > 10000")
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(editor.get_by_role("status")).to_have_text("큰주문 정의를 저장했습니다. 모두 1행입니다.")
