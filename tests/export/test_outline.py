"""A thread's outline: how it is kept, how the model sets it, and the commentary in it."""

import json
import re

import pandas as pd
import pytest
from openpyxl import load_workbook
from scripted import call, cell, scripted, text_of, tokens_of
from stored import home_bytes

from threadframe import AnalystError
from threadframe._api.archive import Archive
from threadframe._api.exports import read_transcript
from threadframe._keys import ThreadKey
from threadframe._memory.outlines import outline_for_rerun
from threadframe._turns import Outline, Section

KEY = ThreadKey("t", None)
BY_CATEGORY = "# 분류별 재고\nstock.groupby('category').qty.sum()"
TOTAL = "# 총 재고\nstock.qty.sum()"


def outline_of(analyst, thread_id="t"):
    return read_transcript(analyst._archive, ThreadKey(thread_id, None)).outline


def ask(analyst, model, question, *replies, thread_id="t"):
    model.say(*replies, "끝났습니다.")
    return analyst.ask(question, thread_id)


@pytest.fixture
def model():
    return scripted()


@pytest.fixture
def analyst(open_analyst, model):
    analyst = open_analyst(model)
    ask(analyst, model, "분류별 재고는?", cell(BY_CATEGORY, "{'많음': stock.head(1), '적음': stock.tail(1)}"))
    ask(analyst, model, "총 재고는?", cell(TOTAL))
    return analyst


def test_an_outline_follows_its_thread(both_stores, analyst, model, home, tmp_path):
    first = Section(1, "분류 현황", ("result_1_2.1", "result_1_2.2"), ())
    sections = [{"turn": 2}, {"turn": 1, "heading": "분류 현황", "results": ["result_1_2"], "charts": []}]
    analyst.outline("t", sections, title="재고 보고")
    analyst.fork("t", "copy")
    assert outline_of(analyst, "copy") == Outline((Section(2), first), "재고 보고")

    analyst.undo("t")
    ask(analyst, model, "다른 질문", cell(TOTAL))
    assert outline_of(analyst) == Outline((first,), "재고 보고")
    exported = json.loads(analyst.export_user(None, tmp_path / "user.json").read_text())
    assert [thread["outline"]["title"] for thread in exported["threads"]] == ["재고 보고"] * 2

    analyst.outline("t", [])
    assert outline_of(analyst) is None
    analyst.erase("copy")
    with analyst._archive.database.read() as sql:
        assert sql.run("SELECT body FROM tf_outlines") == []
    assert "재고 보고".encode() not in home_bytes(home)


def test_a_wrong_outline_changes_nothing(analyst):
    analyst.outline("t", [{"turn": 1}])
    for sections, message in [
        ([{"turn": 3}], "has no turn 3"),
        ([{"turn": 2, "results": ["result_1"]}], "Turn 2 has no result 'result_1'.*result_2"),
        ([{"turn": 2, "charts": [0]}], "Turn 2 has no chart 0"),
        ([{"turn": 2, "title": "x"}], "no key 'title'"),
        ([{"turn": 2, "heading": 5}], "must be text"),
        ([{"turn": 2, "results": "result_2"}], "a list of sections"),
        ([{"turn": True}], "a list of sections"),
        ([1, 2], "a list of sections"),
    ]:
        with pytest.raises(AnalystError, match=message):
            analyst.outline("t", sections)
    with pytest.raises(AnalystError, match="missing"):
        analyst.outline("missing", [])
    assert outline_of(analyst) == Outline((Section(1),))


def test_a_repaired_step_takes_the_old_ones_place(open_analyst, model):
    analyst = open_analyst(model)
    analyst.define("여유", "qty - reorder", table="stock")
    spare = "# 여유 재고\nstock.여유.sum()"
    ask(analyst, model, "가용 재고는?", cell("stock.가용.sum()"))
    ask(analyst, model, "여유는?", cell(spare))
    ask(analyst, model, "총 재고는?", cell(TOTAL))
    analyst.outline("t", [{"turn": 1, "heading": "가용"}, {"turn": 2, "results": ["result_2"]}, {"turn": 3}])
    analyst.define("여유", "qty - 2 * reorder", table="stock")
    ask(analyst, model, "가용 재고는", cell("stock.qty.sum()"))
    ask(analyst, model, "새 기준으로 다시", cell("stock.qty.max()", spare))
    ask(analyst, model, "총 재고는?", cell(TOTAL))
    repaired = (Section(4, "가용"), Section(5, results=("result_5_2",)), Section(3))
    assert outline_of(analyst).sections == repaired
    for _ in range(3):
        analyst.undo("t")
    assert [section.turn for section in outline_of(analyst).sections] == [1, 2, 3]


def test_a_rerun_renumbers_the_outline_and_drops_its_commentary():
    old = Outline(
        (Section(5, "가", ("result_5_2.1", "result_5"), (0,), "옛 해설"), Section(3), Section(2)), "월간"
    )
    new = outline_for_rerun(old, {2: 1, 5: 2}, {"result_5_2": "result_2"})
    assert new == Outline((Section(2, "가", ("result_2.1",), (0,)), Section(1)), "월간")


def test_the_model_makes_a_report_and_undo_takes_it_back(analyst, model):
    analyst.outline("t", [{"turn": 1}])
    sections = [
        {"turn": 3, "heading": "최다 재고"},
        {"turn": 2, "heading": "총 재고", "results": ["result_2"]},
    ]
    turn = ask(
        analyst,
        model,
        "엑셀 보고서로 만들어 줘",
        call("report", title="", sections=[]),
        call("report", title="재고", sections=[{"turn": 9, "heading": "없음"}]),
        call("report", title="재고 37% 증가", sections=sections),
        cell("stock.qty.max()"),
        call("report", title="재고", sections=sections, format="xlsx"),
    )
    assert "Turn 2: 총 재고는? (result_2)" in model.last_prompt
    assert "has no turn 9" in model.last_prompt
    assert "no result supports 37%" in model.last_prompt
    assert outline_of(analyst) == Outline(
        (Section(3, "최다 재고"), Section(2, "총 재고", ("result_2",))), "재고"
    )
    assert ([path.name for path in turn.files], turn.warnings) == (["재고.xlsx"], [])
    analyst.fork("t", "copy")
    book = load_workbook(analyst.history("copy")[-1].files[0])
    assert "101" in str([list(sheet.values) for sheet in book])

    analyst.undo("t")
    assert outline_of(analyst) == Outline((Section(1),))
    assert not list(turn.files[0].parent.glob("*"))


@pytest.mark.parametrize("budget", [2_999, 3_000])
def test_the_report_tool_is_offered_only_where_it_fits(open_analyst, model, budget):
    ask(open_analyst(model, budget_tokens=budget), model, "안녕하세요")
    assert ("report" in [tool.name for tool in model.tools]) == (budget >= 3_000)


def test_private_values_stay_out_of_the_store_and_the_prompt(open_analyst, model, home, tmp_path):
    people = pd.DataFrame({"name": ["Quimby", "퓨름솔"], "spent": [4100, 2700]})
    analyst = open_analyst(model, {"people": people}, private_columns=["name"])
    report = call("report", title="고객", sections=[{"turn": 1, "heading": "최고 고객"}])
    turn = ask(analyst, model, "최고 고객 보고서", cell("people.head(1)"), report)
    analyst.outline("t", [{"turn": 1, "heading": "퓨름솔 제외"}])
    model.summary = lambda sent: re.findall(r"anon_\w+", sent[1].text)[-1] + " 고객이 4,100원을 썼습니다."
    analyst.report("t", tmp_path / "r.html", commentary=True)
    for name in ("Quimby", "퓨름솔"):
        assert name not in model.everything_sent
        assert name.encode() not in home_bytes(home)
    assert "Quimby" in turn.files[0].read_text()

    without_files = Archive(analyst._service.settings)
    expected = Outline((Section(1, "퓨름솔 제외", commentary="Quimby 고객이 4,100원을 썼습니다."),))
    assert without_files.set_outline(KEY, [{"turn": 1, "heading": "퓨름솔 제외"}]) == expected
    with pytest.raises(AnalystError, match="Open its files"):
        without_files.set_outline(KEY, [{"turn": 1, "heading": "Quimby 제외"}])
    without_files.close()


def test_commentary_is_corrected_once_and_then_cut(analyst, model, tmp_path):
    analyst.outline("t", [{"turn": 1, "heading": "분류", "results": ["result_1"]}])
    drafts = iter(["전자가 77개입니다.", "전자가 53개로 가장 많습니다. 주방은 64개입니다."])
    model.summary = lambda messages: next(drafts)
    analyst.report("t", tmp_path / "r.html", commentary=True)
    first, second = map(text_of, model.summary_requests)
    assert "Korean" in first
    assert "냄비" not in first
    assert "no result supports 77" in second
    assert outline_of(analyst).sections[0].commentary == "전자가 53개로 가장 많습니다."
    analyst.outline("t", [{"turn": 1}])
    assert outline_of(analyst).sections[0].commentary == ""


def test_commentary_compares_with_last_time_within_the_budget(open_analyst, model, stock, tmp_path):
    long = "pd.DataFrame({f'c{n}': range(7000, 7040) for n in range(12)})"
    ask(open_analyst(model), model, "총 재고는?", cell(TOTAL, long), thread_id="october")
    analyst = open_analyst(model, {"stock": stock.assign(qty=stock.qty * 2)})
    analyst.rerun("october", "t")
    analyst.outline("t", [{"turn": 1, "heading": "총 재고"}])

    small = open_analyst(model, budget_tokens=900)
    model.summary = "11월 총 재고는 202개로, 지난번 101개보다 늘었습니다."
    small.report("t", tmp_path / "r.html", commentary=True)
    assert outline_of(small).sections[0].commentary == model.summary
    (request,) = model.summary_requests
    assert "101" in text_of(request).partition("Last time (")[2]

    small.erase("october")
    small.report("t", tmp_path / "r.html", commentary=True)
    assert outline_of(small).sections[0].commentary == ""
    assert max(map(tokens_of, model.summary_requests)) <= 900


def test_commentary_is_not_shown_last_times_figure_for_another_product(open_analyst, model, tmp_path):
    def stock_of(watch, cup):
        return {"stock": pd.DataFrame({"name": ["시계", "컵"], "qty": [watch, cup], "sold": [7_310, 4_250]})}

    analyst = open_analyst(model, stock_of(317, 905))
    ask(analyst, model, "재고가 가장 적은 상품은?", cell("stock.nsmallest(1, 'qty')[['name', 'qty']]"))
    ask(analyst, model, "그거 몇 개 팔렸어?", cell("stock[stock.name == '시계'].sold.sum()"))
    ask(analyst, model, "총 재고는?", cell(TOTAL))
    later = open_analyst(model, stock_of(640, 128))
    later.rerun("t", "next")
    model.summary = "그대로입니다."
    later.report("next", tmp_path / "r.html", commentary=True)
    lowest, sold, total = (text_of(request[1:]) for request in model.summary_requests)
    assert "128" in lowest and "317" not in lowest
    assert "4250" in sold and "7310" not in sold
    assert "768" in total and "1222" in total
