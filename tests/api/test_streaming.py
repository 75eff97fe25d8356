"""The answer as it comes: `Analyst.stream` and `astream`."""

import asyncio
import json
import threading

import pytest
from gemini_server import GeminiServer, Raw, calls, text
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.tools import tool
from langgraph.prebuilt import ToolRuntime
from scripted import call, cell, scripted
from streaming import PATIENCE_SECONDS, drafts, pieces, streaming

from threadframe import (
    AnalystError,
    CellStarted,
    ModelError,
    Progress,
    TextDelta,
    ToolFinished,
    ToolStarted,
    TurnFinished,
)

TOTAL = cell("stock.qty.sum()")


def whole(analyst, question="합계는?"):
    events = list(analyst.stream(question, "a"))
    assert isinstance(events[-1], TurnFinished)
    assert drafts(events)[-1] == events[-1].turn.answer
    return events


def test_text_arrives_while_the_model_is_still_writing(open_analyst):
    go_on, seen = threading.Event(), []
    analyst = open_analyst(streaming(TOTAL, pieces("\n합계는 ", go_on, "101개", "입니다. \n")))
    for event in analyst.stream("합계는?", "a"):
        if isinstance(event, TextDelta):
            seen.append(event.text)
            go_on.set()
    assert seen == ["합계는", " 101개", "입니다."]
    assert analyst.history("a")[0].answer == "합계는 101개입니다."


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        (["It is 777.", TOTAL, "It is 101."], ["It is 777.", "It is 101."]),
        (["777개입니다.", "888개입니다."], ["777개입니다.", "888개입니다."]),
        ([AIMessage("Let me look.", tool_calls=TOTAL.tool_calls), "101"], ["Let me look.", "101"]),
        ([pieces("It is", TimeoutError()), "Hello."], ["It is", "Hello."]),
        (["It is 777.", RuntimeError("down")], ["It is 777.", "It is 777."]),
        ([pieces("<thi", "nk>It is 5", "</th", "ink>\n네", ".")], ["네."]),
    ],
    ids=["corrected", "still untraced", "before a call", "broken off", "no correction", "thoughts"],
)
def test_what_is_not_the_answer_is_discarded(open_analyst, replies, expected):
    assert drafts(whole(open_analyst(streaming(*replies)))) == expected


def test_a_summary_is_never_streamed_and_a_stop_at_a_limit_is(open_analyst, monkeypatch):
    monkeypatch.setenv("THREADFRAME_MAX_MODEL_CALLS", "2")
    model = streaming(script=lambda _: "A fairly long answer, to fill the window soon.")
    analyst = open_analyst(model, budget_tokens=1_000, extract_notes=False)
    while not model.summary_requests:
        assert len(drafts(whole(analyst))) == 1
    model.say(TOTAL, TOTAL)
    assert "한도" in drafts(whole(analyst))[-1]


@pytest.mark.parametrize("model", [scripted, lambda *replies: streaming(*replies, disable_streaming=True)])
def test_a_model_that_does_not_stream_gives_one_delta(open_analyst, model):
    events = whole(open_analyst(model(TOTAL, "It is 101.")))
    assert [event for event in events if isinstance(event, TextDelta)] == [TextDelta("It is 101.")]


def test_langchains_fake_model_keeps_its_tool_calls(open_analyst):
    events = whole(open_analyst(GenericFakeChatModel(messages=iter([TOTAL, "It is 101."]))))
    assert events[-1].turn.df.iloc[0, 0] == 101


def test_ask_does_not_stream(open_analyst):
    model = streaming("Hello.")
    assert (open_analyst(model).ask("Hi", "a").answer, model.streamed) == ("Hello.", 0)


def test_a_server_that_refuses_to_stream_is_asked_without_from_then_on(open_analyst):
    model = streaming(pieces(ValueError("Cannot use tools with stream")), "One.", "Two.")
    analyst = open_analyst(model)
    assert [drafts(whole(analyst)) for _ in range(2)] == [["One."], ["Two."]]
    assert model.streamed == 1


def test_half_of_a_streamed_cell_never_runs(open_analyst):
    half = {"name": "run_pandas", "args": '{"code": "stock.qty.sum() * 1', "id": "c1", "index": 0}
    events = whole(open_analyst(streaming(pieces(AIMessageChunk("", tool_call_chunks=[half])), TOTAL, "101")))
    assert [event.code for event in events if isinstance(event, CellStarted)] == ["stock.qty.sum()"]


def test_leaving_drops_the_turn_and_closes_the_models_stream(open_analyst):
    go_on = threading.Event()
    model = streaming(pieces("Hel", go_on, "lo", "."), "Bye.", "Again.", left=threading.Event())
    analyst = open_analyst(model)
    for _ in range(2):
        # The second reply is complete before its first delta is read.
        for event in analyst.stream("Hi", "a"):
            if isinstance(event, TextDelta):
                break
        go_on.set()
    assert model.left.wait(PATIENCE_SECONDS)
    assert analyst.ask("Hi", "a").number == 1


def test_a_stream_that_is_kept_and_never_read_does_not_hold_the_thread(open_analyst):
    analyst = open_analyst(streaming("One.", "Two."))
    events = analyst.stream("first", "a")
    next(events)
    assert analyst.ask("second", "a").number == 2
    assert list(events)[-1].turn.answer == "One."


def test_astream_gives_the_same_events_and_leaves_the_loop_free(open_analyst):
    go_on = threading.Event()
    analyst = open_analyst(streaming(TOTAL, pieces(go_on, "101", "개"), RuntimeError("down")))

    async def main():
        asyncio.get_running_loop().call_later(0.05, go_on.set)
        events = [event async for event in analyst.astream("합계는?", "a", user_id="민지")]
        assert drafts(events) == ["101개"]
        assert events[-1].turn.df.iloc[0, 0] == 101
        for question, error in (("또?", ModelError), (" ", AnalystError)):
            with pytest.raises(error):
                _ = [event async for event in analyst.astream(question, "a", user_id="민지")]

    asyncio.run(main())
    assert len(analyst.history("a", user_id="민지")) == 1


@pytest.mark.parametrize("how", ["break", "cancel"])
def test_leaving_astream_drops_the_turn(open_analyst, how):
    analyst = open_analyst(streaming("Hello.", "Again."))

    async def read():
        async for event in analyst.astream("Hi", "a"):
            if isinstance(event, TextDelta):
                if how == "break":
                    break
                asyncio.current_task().cancel()
                await asyncio.sleep(PATIENCE_SECONDS)

    async def main():
        await asyncio.wait([asyncio.create_task(read())])
        assert analyst.ask("Hi", "a").number == 1

    asyncio.run(main())


def test_tools_have_events_and_can_report_progress(open_analyst):
    @tool
    def order(item: str, runtime: ToolRuntime) -> str:
        """Order an item."""
        runtime.stream_writer("주문하는 중")
        if item != "컵":
            raise ValueError("not sold")
        return "컵 주문 완료"

    model = streaming(call("order", item="컵"), call("order", item="x"), call("recall", query="컵"), "Done.")
    events = whole(open_analyst(model, tools=[order], private_columns=["category"]))
    told = [event for event in events if isinstance(event, ToolStarted | ToolFinished | Progress)]
    assert told[:3] == [
        ToolStarted("order", {"item": "컵"}),
        Progress("주문하는 중"),
        ToolFinished("order", "컵 주문 완료", failed=False),
    ]
    assert (told[5].failed, "not sold" in told[5].output) == (True, True)
    assert [event.name for event in told[6:]] == ["recall", "recall"]


def test_gemini_streams_with_its_signatures_and_usage(open_analyst, monkeypatch):
    with GeminiServer() as server:
        server.use(monkeypatch)
        both = calls(("run_pandas", {"code": "x = stock.qty.sum()"}), ("run_pandas", {"code": "x"}))
        begun = {"candidates": [{"content": {"role": "model", "parts": [{"text": "합계는"}]}}]}
        cut = Raw(200, f"data: {json.dumps(begun)}\r\n\r\n".encode(), {"Content-Type": "text/event-stream"})
        server.add(both, cut, text("합계는 모두 101개입니다.", thought="It is 5"))
        events = whole(open_analyst("gemini-3.6-flash"))
    turn = events[-1].turn
    assert drafts(events) == ["합계는", "합계는 모두 101개입니다."]
    assert server.requests[-1].signatures == list(server.issued)[:1]
    assert (turn.df.iloc[0, 0], turn.usage.cost_usd > 0) == (101, True)
