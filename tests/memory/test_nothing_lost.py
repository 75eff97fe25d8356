"""Notes and recall lose nothing, however many there are and whatever their language."""

import json
import re
from datetime import date

import pytest
from scripted import call, cell, scripted, text_of, tokens_of

from threadframe._api.number_origins import find_number_origin
from threadframe._display.turn_view import TurnView
from threadframe._keys import ThreadKey

pytestmark = pytest.mark.usefixtures("both_stores")

KIM = {"user_id": "kim"}
FEE = "쿠팡은 정산 때 37%를 뗀다. 판매 수수료와 배송비와 광고비를 모두 더한 값이라 따로 뺄 것은 없다."
CAVEAT = "다만 차이가 너무 작아 의미는 없습니다."


def tool_names(model):
    return [tool.name for tool in model.tools]


def last_result(model):
    return model.requests[-1][-1].text


def add_notes(analyst, count):
    analyst.remember("쿠팡 수수료", FEE)
    for number in range(count):
        analyst.remember(f"규칙{number}", "자리를 꽤 차지하는, 오래전부터 지켜 온 가게의 규칙입니다")


def test_notes_are_dated_and_in_order_and_need_no_tool_while_they_fit(open_analyst):
    analyst = open_analyst(model := scripted("Yes."))
    analyst.remember("low stock", "under 10")
    analyst.remember("running out", "under 5")
    analyst.ask("What is low?", "a")
    today = date.today()
    assert f"#1 [{today}] low stock: under 10\n#2 [{today}] running out: under 5" in model.last_prompt
    assert "read_note" not in tool_names(model)


def test_every_key_is_sent_and_a_note_that_is_read_is_quoted_but_not_stored(open_analyst, tmp_path):
    model = scripted(call("read_note", keys="쿠팡 수수료 | 규칙3"), "The fee is 37%.")
    analyst = open_analyst(model)
    add_notes(analyst, 250)
    turn = analyst.ask("What does Coupang take?", "a")
    first = text_of(model.requests[0])
    assert len(set(re.findall(r"규칙\d+", first))) == 250
    assert "쿠팡 수수료" in first
    assert "37%" not in first
    assert f"[{date.today()}] 쿠팡 수수료: {FEE}" in last_result(model)
    assert [(quote.number, quote.kind) for quote in turn.quoted] == [("37%", "note")]
    analyst.forget_note("쿠팡 수수료")
    assert "뗀다" not in analyst.export_user(None, tmp_path / "all.json").read_text("utf-8")


def test_keys_that_do_not_fit_are_counted_and_can_be_searched(open_analyst):
    model = scripted(call("read_note", keys="정산"), "Done.")
    analyst = open_analyst(model, budget_tokens=1_500)
    add_notes(analyst, 100)
    analyst.ask("Any fees?", "a")
    first = text_of(model.requests[0])
    left_out = int(re.search(r"lack of room: (\d+) notes", first)[1])
    assert left_out + len(set(re.findall(r"규칙\d+", first))) == 101
    assert "37%" in last_result(model)
    assert max(tokens_of(request, model.tools) for request in model.requests) <= 1_500


def test_the_user_is_told_once_when_the_model_cannot_read_the_other_notes(open_analyst):
    analyst = open_analyst(model := scripted("네.", "네."), budget_tokens=1_200)
    add_notes(analyst, 20)
    turns = [analyst.ask("쿠팡은 얼마나 떼?", "a") for _ in range(2)]
    assert [[notice.kind for notice in turn.warnings] for turn in turns] == [["notes"], []]
    assert "메모 21개 중" in turns[0].warnings[0].text("ko")
    assert "37%" in model.last_prompt


def test_a_note_replaces_the_one_that_it_names_until_it_is_undone(open_analyst):
    new = {"key": "부족 기준", "text": "부족은 5개 미만"}
    model = scripted("네.", call("remember", **new, replaces="없는 메모"))
    analyst = open_analyst(model.say(call("remember", **new, replaces="Low_Stock"), "네."))
    analyst.remember("low stock", "under 10", **KIM)
    analyst.ask("안녕?", "a", **KIM)
    analyst.ask("이제 부족은 5개 미만이야", "a", **KIM)
    assert "There is no note" in model.last_prompt
    assert [(note.key, note.text) for note in analyst.notes(**KIM)] == [("low stock", "부족은 5개 미만")]
    analyst.undo("a", **KIM)
    assert [note.text for note in analyst.notes(**KIM)] == ["under 10"]


def test_an_extracted_note_replaces_the_one_that_it_names(open_analyst):
    found = [{"message": 1, "key": "부족", "text": "부족은 5개 미만", "replaces": "low stock"}]
    model = scripted("네.", "네.", notes=json.dumps(found))
    with open_analyst(model) as analyst:
        analyst.remember("low stock", "under 10", **KIM)
        analyst.ask("앞으로 부족은 5개 미만으로 해", "a", **KIM)
        analyst.ask("알겠지?", "a", **KIM)
    assert f"[{date.today()}] low stock: under 10" in text_of(model.note_requests[0])
    assert [note.text for note in open_analyst(model).notes(**KIM)] == ["부족은 5개 미만"]


def test_recall_gives_whole_answers_from_several_threads_in_both_languages(open_analyst):
    korean = "반품은 쿠팡이 가장 높습니다. " + "채널마다 하나씩 살펴보았습니다. " * 15 + CAVEAT
    english = "Returns peak in winter. That may be chance."
    analyst = open_analyst(model := scripted(korean, english, "네."), extract_notes=False)
    analyst.ask("반품은 어디가 많아?", "ko", **KIM)
    assert "other conversations are in" not in model.last_prompt
    analyst.ask("When do returns peak?", "en", **KIM)
    analyst.ask("안녕?", "anonymous")
    model.say(call("recall", query="returns | 반품"), "Done.", "Hello.")
    analyst.ask("What did we conclude about returns?", "new", **KIM)
    assert "other conversations are in English and Korean" in model.last_prompt
    assert korean in last_result(model)
    assert english in last_result(model)
    assert "[cut]" not in last_result(model)
    analyst.ask("Hello?", "another anonymous")
    assert "other conversations are in" not in model.last_prompt


@pytest.mark.parametrize("thread_id", ["old", "new"])
def test_recall_says_when_it_cut_an_answer(open_analyst, thread_id):
    long = "반품은 쿠팡이 가장 높습니다. " + "채널마다 하나씩 살펴보았습니다. " * 300 + CAVEAT
    model = scripted(long, call("recall", query="반품"), "네.")
    analyst = open_analyst(model, budget_tokens=2_400, extract_notes=False)
    analyst.ask("반품은 어디가 많아?", "old", **KIM)
    analyst.ask("결론이 뭐였지?", thread_id, **KIM)
    assert re.search(r"쿠팡이 가장 높습니다.* \[cut\]", last_result(model))
    assert tokens_of(model.requests[-1], model.tools) <= 2_400


def test_an_old_figure_is_quoted_with_its_date_and_its_words_stay_in_their_thread(open_analyst, tmp_path):
    answer = "재고 가치는 12,625원으로 넉넉합니다. 목표는 98,765원입니다."
    model = scripted(cell("stock.qty.sum() * 125"), answer, answer)
    with open_analyst(model, today=date(2026, 10, 31), extract_notes=False) as october:
        assert october.ask("재고 가치는?", "october", **KIM).untraced == ["98,765"]
    analyst = open_analyst(model, extract_notes=False)
    model.say(
        call("recall", query="재고 가치"), *["It was 12,625, against 98,765."] * 2, "12,625원이었습니다."
    )
    turn = analyst.ask("What was the stock worth?", "new", **KIM)
    again = analyst.ask("얼마였다고?", "new", **KIM)

    assert turn.untraced == ["98,765"]
    assert [(one.number, one.kind, one.title) for one in turn.quoted] == [("12,625", "thread", "2026-10-31")]
    assert "12,625 is from another conversation, on 2026-10-31" in TurnView(turn).footer
    assert "12,625(출처: 2026-10-31의 다른 대화)" in TurnView(again).footer
    origin = find_number_origin(analyst._archive, ThreadKey("new", "kim"), 1, 0)
    assert (origin.kind, origin.day, origin.value) == ("thread", "2026-10-31", answer)

    analyst.erase("october", **KIM)
    assert find_number_origin(analyst._archive, ThreadKey("new", "kim"), 1, 0).kind == "erased"
    assert not re.search("넉넉|october", analyst.export_user("kim", tmp_path / "all.json").read_text("utf-8"))
