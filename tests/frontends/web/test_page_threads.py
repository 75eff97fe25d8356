"""Everyday slips on the page: nothing typed is lost, errors are seen, and threads can be told apart."""

import io
import json
import zipfile

import pytest
from gemini_server import HANG, daily_quota, text
from playwright.sync_api import expect
from test_page import TRAP, ask, choose, held, press, send, turns

pytestmark = pytest.mark.browser

PHONE = {"locale": "ko-KR", "viewport": {"width": 360, "height": 740}}


def hang(gemini):
    """Makes the model's next reply never come, and returns the event of its being asked."""
    reply, asked, release = held(HANG)
    release.set()
    gemini.add(reply)
    return asked


def test_editing_notes_loses_neither_another_edit_nor_the_old_text(serve, visit, stock_file):
    served = serve(stock_file)
    client = served.client()
    for name in ("부족", "Low stock"):
        client.post("notes", json={"name": name, "text": "old"}).raise_for_status()

    def stored():
        return {note["key"]: note["text"] for note in client.get("notes").json()["notes"]}

    page = visit(served.link)
    expect(page.get_by_role("table")).to_be_visible()
    press(page, "Notes")
    page.get_by_label("Low stock").fill("under 5")
    page.get_by_label("부족").fill("열 개 미만")
    press(page.locator("section[data-key=부족]"), "Save")
    expect(page.get_by_text("Saved 부족.")).to_be_visible()
    press(page, "Close")
    press(page, "Notes")
    expect(page.get_by_label("Low stock")).to_have_value("under 5")
    expect(page.get_by_text("Not saved yet.")).to_have_count(1)

    page.get_by_label("Topic", exact=True).fill("low_stock")
    page.get_by_role("textbox", name="Note").fill("not cups")
    press(page, "Add the note")
    expect(page.locator("dialog pre")).to_have_text("old")
    assert stored() == {"부족": "열 개 미만", "Low stock": "old"}
    press(page, "Add mine to it")
    expect(page.get_by_text("Saved Low stock.")).to_be_visible()
    assert stored()["Low stock"] == "old\nnot cups"
    press(page.locator("section[data-key='Low stock']"), "Save")
    expect(page.locator("dialog pre")).to_have_text("old\nnot cups")
    press(page, "Replace")
    expect(page.get_by_text("Not saved yet.")).to_have_count(0)
    assert stored()["Low stock"] == "under 5"


def test_a_question_with_no_answer_returns_to_the_box_and_stays(serve, visit, gemini, stock_file):
    page = visit(serve(stock_file).link)
    box = page.locator("#question")
    expect(page.get_by_role("table")).to_be_visible()
    reply, asked, release = held(text("안녕하세요."))
    gemini.add(reply)
    box.fill("안녕?")
    page.locator("#send").dblclick(delay=50)
    assert asked.wait(90)
    release.set()
    expect(turns(page)).to_contain_text("안녕하세요.")
    expect(box).to_have_value("")

    press(page, "New thread")
    expect(turns(page)).to_have_count(0)
    asked = hang(gemini)
    send(page, "합계는?")
    assert asked.wait(90)
    box.fill("그리고")
    press(page, "Stop")
    expect(box).to_have_value("합계는?\n그리고")
    gemini.add(daily_quota())
    press(page, "Ask again")
    expect(page.locator("#live .fault")).to_contain_text("quota")
    expect(box).to_have_value("합계는?\n그리고")

    long = "합계 " * 20_000
    send(page, long)
    expect(page.locator("#live .fault")).to_contain_text("Shorten it")
    expect(page.locator("#live .fault")).to_be_in_viewport()
    expect(box).to_have_value(long)
    box.fill("짧게")
    page.reload()
    press(page, "한국어")
    expect(box).to_have_value("짧게")
    page.get_by_role("link", name="안녕?").click()
    expect(box).to_have_value("")
    page.get_by_role("link", name="stock.csv").click()
    expect(box).to_have_value("짧게")


def test_a_second_tab_that_erases_or_asks_leaves_the_first_usable(serve, visit, gemini, stock_file):
    page = visit(serve(stock_file).link)
    gemini.add(text("Hello."))
    send(page, "Hi")
    expect(turns(page)).to_have_count(1)
    other = page.context.new_page()
    other.goto(page.url)

    # The first tab hears nothing until the second is asking.
    page.route("**/api/pulse*", lambda route: route.abort())
    page.reload()
    asked = hang(gemini)
    send(other, "Theirs")
    assert asked.wait(90)
    page.locator("#question").fill("Mine")
    with page.expect_response("**/api/ask*"):
        page.keyboard.press("Enter")
    page.unroute("**/api/pulse*")
    expect(page.locator("#live h2")).to_have_text("Theirs")
    expect(page.locator("#question")).to_have_value("Mine")
    press(page, "Stop")
    expect(other.locator("#question")).to_have_value("Theirs")
    expect(page.locator("#stop")).to_be_hidden()

    asked = hang(gemini)
    send(page, "Mine")
    assert asked.wait(90)
    press(other, "Erase")
    press(other.get_by_role("dialog"), "Erase")
    expect(page.locator("#status")).to_contain_text("interrupted")
    expect(page.locator("#question")).to_have_value("Mine")
    expect(page.locator("#stop")).to_be_hidden()
    expect(turns(page)).to_have_count(0)


def test_search_shows_each_hit_finds_part_of_a_word_and_says_when_it_is_cut(
    serve, visit, gemini, open_analyst, stock_file
):
    analyst = open_analyst(None, stock_file)
    first = text(f"순매출이 늘었습니다. {TRAP}")  # The model is asked again about the number in it.
    gemini.add(first, first, text("Refunds fell."), text("그대로입니다."))
    for question in ("이번 달은?", "And sky@example.com?", "총매출액은?"):
        analyst.ask(question, "first")
    page = visit(serve(stock_file).link)
    hits = page.locator("#threads .hit")
    for query, marked in [
        ("매출을", ["매출", "매출"]),
        ("FUND", ["fund"]),
        ("늘었 순매", ["늘었"]),
        ("sky@", ["sky@"]),
    ]:
        page.get_by_role("searchbox").fill(query)
        expect(hits.locator("mark")).to_have_text(marked)
    expect(hits).to_have_text(["2. And sky@example.com? · Refunds fell."])
    hits.click()
    expect(page.get_by_role("heading", name="And sky@")).to_be_in_viewport()
    for number in range(50):
        analyst.fork("first", f"copy{number}")
    page.get_by_role("searchbox").fill("매출")
    expect(page.locator("#listed")).to_contain_text("Only the newest matches")
    expect(hits).to_have_count(100)
    assert page.locator("#threads img").count() == 0


def test_forks_and_reruns_are_labelled_and_a_name_is_guarded_exported_and_erased(
    serve, visit, gemini, open_analyst, stock_file, home, tmp_path
):
    page = visit(serve(stock_file, "--thread", "first", "--private", "name").link)
    ask(page, gemini, "Total?", "stock.qty.sum()", "101.")
    analyst = open_analyst(None, stock_file)
    analyst.rerun("first", "again")
    press(page, "Fork")
    expect(page.locator("#lineage")).to_have_text("Copy 1")
    expect(page.locator("#threads a", has_text="Rerun · stock.csv")).to_have_count(1)

    def is_stored(words):
        return any(words.encode() in path.read_bytes() for path in home.iterdir() if path.is_file())

    name = f"이어폰 월말점검 {TRAP}"
    press(page, "Rename")
    page.keyboard.insert_text(name)
    page.keyboard.press("Enter")
    expect(page.locator("#name")).to_have_text(name)
    page.reload()
    expect(page.locator("#threads .title")).to_have_text([name, "Total?", "Total?"])
    assert is_stored("월말점검") and not is_stored("이어폰")
    exported = json.loads(analyst.export_user(None, tmp_path / "all.json").read_text("utf-8"))
    assert exported["threads"][0]["title"] == name
    press(page, "Erase")
    expect(page.get_by_role("dialog")).to_contain_text(f"{name}Copy 1")
    press(page.get_by_role("dialog"), "Erase")
    expect(page.locator("#status")).to_have_text("The thread is erased.")
    assert not is_stored("월말점검")


def test_on_a_phone_errors_are_in_view_and_in_korean_and_the_focus_is_kept(serve, visit, gemini):
    page = visit(serve().link, **PHONE)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in ("a.csv", "threadframe.toml"):
            archive.writestr(name, "")
    choose(page, "묶음.zip", packed.getvalue())
    expect(page.locator(".uploads .fault")).to_contain_text("읽을 수 없습니다")
    expect(page.locator(".uploads .fault")).to_be_in_viewport()
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="파일 선택").press("Enter")
    rows = "번호\n" + "\n".join(map(str, range(1, 13)))
    chooser.value.set_files({"name": "표.csv", "mimeType": "", "buffer": rows.encode()})
    expect(page.get_by_role("table")).to_be_visible()
    expect(page.locator("#question")).to_be_focused()

    turn = ask(page, gemini, "전부 보여줘", "표")
    expect(turn).to_contain_text("12행 중 1–10")
    page.route("**/api/table?*", lambda route: route.abort(), times=1)
    press(turn, "다음 페이지")
    expect(turn.locator(".fault")).to_be_in_viewport()
    expect(turn.locator("tbody tr")).to_have_count(10)
    page.keyboard.press("Enter")
    expect(turn).to_contain_text("12행 중 11–12")
    expect(turn.locator(".fault")).to_have_count(0)

    press(page, "대화 목록")
    page.route("**/api/notes?*", lambda route: route.abort(), times=1)
    press(page, "메모")
    expect(page.locator("#alert .fault")).to_be_in_viewport()
    expect(page.locator("#side")).to_be_hidden()
    expect(page.locator("#menu")).to_be_focused()
    assert page.locator("#erase").bounding_box()["height"] >= 40
