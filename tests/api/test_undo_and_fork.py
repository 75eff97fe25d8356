"""Undoing a thread's last turn, and copying a thread."""

import pytest
from langchain_core.tools import tool
from langgraph.prebuilt import ToolRuntime
from scripted import call, cell, scripted, text_of

from threadframe import AnalystError, ThreadContext

pytestmark = pytest.mark.usefixtures("both_stores")


def test_undo_takes_the_turn_out_of_everything_and_leaves_earlier_state(open_analyst):
    @tool
    def add(item: str, runtime: ToolRuntime[ThreadContext]) -> str:
        """Adds to the cart."""
        runtime.context.state.setdefault("cart", []).append(item)
        return " ".join(runtime.context.state["cart"])

    model = scripted()
    analyst = open_analyst(model, tools=[add])
    model.say(
        cell("x = len(stock)"), call("add", item="pen"), call("remember", key="low", text="under 10"), "Ok."
    )
    analyst.ask("A1: low is under 10", "a")
    model.say(
        cell("x = 0; zebra = 1"), call("add", item="ink"), call("remember", key="low", text="under 5"), "Ok."
    )
    analyst.ask("냄비 zebra: low is under 5", "a")

    assert analyst.undo("a").number == 2
    assert analyst.recall("zebra", "a") == []
    assert [note.text for note in analyst.notes()] == ["under 10"]
    model.say(call("add", item="cap"), cell("x"), "Ok.")
    turn = analyst.ask("and it?", "a")
    assert (turn.number, turn.df.iloc[0, 0]) == (2, 4)
    assert "pen cap" in model.last_prompt
    assert "id = 'A1'" in model.requests[-3][-1].text
    assert not any(gone in text_of(model.requests[-1][1:]) for gone in ("zebra", "냄비", "under 5", "ink"))


def test_undoing_the_turn_that_evicted_brings_the_window_back(open_analyst):
    model = scripted(script=lambda _: "A fairly long answer, to fill the window soon.", summary="SUMMARY")
    analyst = open_analyst(model, budget_tokens=1_000, extract_notes=False)
    config = {"configurable": {"thread_id": "a"}}
    while not model.summary_requests:
        before = analyst.graph.get_state(config).values
        analyst.ask("another question?", "a")
    analyst.undo("a")
    after = analyst.graph.get_state(config).values
    assert text_of(after["messages"]) == text_of(before["messages"])
    assert after["summary"]["text"] == ""


def test_undoing_the_only_turn_leaves_no_thread(open_analyst):
    analyst = open_analyst(scripted("Hi."))
    analyst.ask("hello", "a")
    analyst.undo("a")
    assert analyst.threads() == []
    with pytest.raises(AnalystError, match="no turn"):
        analyst.undo("a")


def test_a_fork_is_independent_and_outlives_its_parent(open_analyst):
    model = scripted(cell("x = stock.qty.sum(); stock.plot(y='qty')"), "Drawn.", cell("x = 0"), "Reset.")
    analyst = open_analyst(model)
    analyst.ask("재고 그래프", "a")
    analyst.fork("a", "b")
    analyst.ask("only in the parent", "a")
    for source, target, cause in (("a", "b", "exists"), ("a", "a", "exists"), ("none", "c", "no thread")):
        with pytest.raises(AnalystError, match=cause):
            analyst.fork(source, target)
    analyst.erase("a")
    model.say(cell("x"), "101")
    assert analyst.ask("x?", "b").df.iloc[0, 0] == 101
    assert "only in the parent" not in model.last_prompt
    assert analyst.recall("그래프", "b")[0].charts[0].read_bytes().startswith(b"\x89PNG")
