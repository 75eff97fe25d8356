"""Callers with no `user_id` share only what the program set, and an erased note stays erased."""

import json
import shutil

import pytest
from frontends.command_line import opened_shell
from gemini_server import call as gemini_call
from gemini_server import text
from privacy.people import FILE, PEOPLE
from scripted import call, scripted, text_of

pytestmark = pytest.mark.usefixtures("both_stores")


def noting(key, note):
    return call("remember", key=key, text=note), "Kept."


def extracted(*notes):
    return json.dumps([{"message": number, "key": key, "text": note} for number, key, note in notes])


def test_a_note_and_recall_stay_in_their_thread_and_the_programs_note_goes_to_all(open_analyst):
    model = scripted(
        *noting("단골", "단골은 햇솔"), call("recall", query="단골"), "None.", *noting("단골", "단골은 퓨름")
    )
    analyst = open_analyst(model)
    analyst.remember("unit", "amounts in won")
    analyst.ask("단골은 햇솔이야.", "a")
    analyst.ask("단골은 누구?", "b")
    assert ["햇솔" in model.last_prompt, "amounts in won" in model.last_prompt] == [False, True]
    analyst.ask("단골은 퓨름이야.", "b")
    assert [(note.thread_id, note.text) for note in analyst.notes()][1:] == [
        ("a", "단골은 햇솔"),
        ("b", "단골은 퓨름"),
    ]

    analyst.fork("a", "copy")
    analyst.erase("b")
    analyst.erase("a")
    model.say("Hi.")
    analyst.ask("Hello", "copy")
    assert "] 단골: 단골은 햇솔" in model.last_prompt


def test_a_callers_note_neither_replaces_nor_erases_the_programs(open_analyst):
    model = scripted(*noting("low", "low is under 5"), "Hi.")
    analyst = open_analyst(model)
    analyst.remember("low", "low is under 10")
    analyst.ask("For me, low is under 5.", "a")
    analyst.erase("a")
    analyst.ask("Hello", "b")
    assert "under 10" in model.last_prompt


def test_each_callers_turns_are_read_for_notes_apart(open_analyst):
    def note_it(messages):
        return extracted((1, "pet", "My pet is " + ("Zorb" if "Zorb" in messages[1].text else "Quix")))

    model = scripted(script=lambda _: "Noted.", notes=note_it)
    with open_analyst(model) as analyst:
        for thread, pet in [("a", "Zorb"), ("b", "Quix")] * 2:
            analyst.ask(f"My pet is {pet}.", thread)
    sent = [text_of(request) for request in model.note_requests]
    assert sorted(("Zorb" in each, "Quix" in each) for each in sent) == [(False, True), (True, False)]
    open_analyst(model).ask("Which pet?", "b")
    assert ["pet: My pet is Quix" in model.last_prompt, "Zorb" in model.last_prompt] == [True, False]


@pytest.mark.parametrize("both_stores", ["sqlite"], indirect=True)
def test_the_terminal_keeps_all_it_had_and_shares_none_with_callers(
    open_analyst, home, tmp_path, monkeypatch, capsys
):
    home.mkdir()
    shutil.copy(FILE.with_name("threadframe.sqlite"), home)
    model = scripted(*noting("best", "my best is Zorb"), "Hi.")
    analyst = open_analyst(model, {"people": PEOPLE})
    analyst.ask("Mind that my best is Zorb.", "caller")
    with opened_shell(tmp_path, monkeypatch, capsys) as shell:
        shell("notes", "set", "boss", "my boss is Quix")
        shell.server.add(gemini_call("recall", query="best"), text("Found."))
        shell("ask", "What did we find?", "--data", FILE)
        sent = json.dumps(shell.server.requests[-1].body, ensure_ascii=False)
    found = [each in sent for each in ("단골은 20 이상", "the best two", "Quix", "Zorb")]
    assert found == [True, True, True, False]
    analyst.ask("Hello", "other")
    assert [each for each in ("단골", "Quix", "Zorb") if each in model.last_prompt] == []


@pytest.mark.parametrize("user", [None, "민지"])
@pytest.mark.parametrize(
    ("kept", "drawn"),
    [
        (("재고 부족", "10개 미만이면 재고 부족"), ("기준", "재고 부족은 10개 미만")),
        (("low stock", "fewer than ten units"), ("Low_stock", "재고 부족은 10개 미만")),
    ],
    ids=["under another key", "in other words"],
)
def test_extraction_does_not_bring_an_erased_note_back(open_analyst, user, kept, drawn):
    model = scripted(script=lambda _: "Noted.", notes=extracted((1, *drawn), (2, "단위", "금액은 만원 단위")))
    with open_analyst(model) as analyst:
        analyst.ask("재고 부족은 10개 미만이야.", "t", user_id=user)
        analyst.ask("금액은 만원 단위로.", "t", user_id=user)
        analyst.remember(*kept, user_id=user)
        assert analyst.forget_note(kept[0], user_id=user)
    assert [note.key for note in open_analyst(model).notes(user_id=user)] == ["단위"]


def test_the_model_cannot_note_it_again_until_the_user_says_it_again(open_analyst):
    model = scripted(*noting("low", "low is under 10") * 4)
    analyst = open_analyst(model)
    analyst.ask("For us, low is under 10.", "t")
    analyst.fork("t", "copy")
    analyst.forget_note("low")
    analyst.ask("Hello", "t")
    analyst.ask("Hello", "copy")
    assert analyst.notes() == []
    analyst.ask("After all, low is under 10.", "t")
    assert [note.turn for note in analyst.notes()] == [3]
