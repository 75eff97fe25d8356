import json
import threading
import traceback
from datetime import date
from typing import Literal

import gemini_server as gemini
import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from model_support import QUESTION, Waits, ask, results, run_pandas

from threadframe._errors import Cancelled, ModelError
from threadframe._models.reasoning import thought_tokens
from threadframe._models.selection import choose_model
from threadframe._settings import read_settings


@pytest.fixture
def server(monkeypatch):
    with gemini.GeminiServer(strict=False) as running:
        running.use(monkeypatch)
        yield running


@pytest.fixture
def model(server):
    return choose_model(None, read_settings())


def reopened(message):
    json.dumps(message.model_dump(), allow_nan=False)
    serializer = JsonPlusSerializer(allowed_msgpack_modules=None)
    return serializer.loads_typed(serializer.dumps_typed(message))


@pytest.mark.parametrize("stream", [False, True])
def test_signed_parallel_calls_are_saved_reopened_and_sent_again(server, model, stream):
    model.chat.streaming = stream
    both = gemini.calls(("run_pandas", {"code": "재고"}), ("run_pandas", {"code": "b"}), thought_tokens=200)
    server.add(both, gemini.text("3개입니다.", thought="Let me see."), gemini.text("30"))
    history = [SystemMessage("Be exact."), QUESTION]
    first = reopened(ask(model, history, tools=[run_pandas]).message)
    history += [first, *results(first, "3", "30")]
    second = reopened(ask(model, history, tools=[run_pandas]).message)
    ask(model, [*history, second, HumanMessage("기준은?")], tools=[run_pandas])

    assert [call["args"]["code"] for call in first.tool_calls] == ["재고", "b"]
    assert second.text == "3개입니다."
    assert thought_tokens([first, second]) == 200
    assert server.requests[2].signatures == list(server.issued)[:2]
    assert [(request.streamed, request.rejected) for request in server.requests] == [(stream, None)] * 3
    assert "temperature" not in server.requests[0].body["generationConfig"]


def test_usage_and_cost_follow_the_provider(server, model):
    server.add(gemini.text("세 개", thought_tokens=98, cached_tokens=5))
    (usage,) = ask(model).calls
    sent = server.requests[0].input_tokens
    assert (usage.input_tokens, usage.output_tokens, usage.cached_tokens) == (sent, 100, 5)
    rise = 2 if date.today() >= date(2027, 1, 1) else 1
    assert usage.cost_usd == pytest.approx(rise * ((sent - 5) * 0.75 + 5 * 0.075 + 100 * 3.75) / 1e6)
    assert not usage.estimated


def test_a_reused_call_id_keeps_its_own_result_and_signature(server, model):
    server.add(*[gemini.calls(("run_pandas", {"code": "x"}), call_id="same")] * 2, gemini.text("done"))
    history = [QUESTION]
    for result in ("first", "second"):
        message = ask(model, history, tools=[run_pandas]).message
        history += [message, *results(message, result)]
    ask(model, history, tools=[run_pandas])
    assert history[1].tool_calls[0]["id"] == "same"
    assert "first" in server.requests[-1].text and "second" in server.requests[-1].text
    assert server.requests[-1].signatures == list(server.issued)[:2]


@pytest.mark.parametrize("result", ["NaN", '{"a": NaN}', "1.10", "9" * 5000, '재고 "3"\n끝', ""])
def test_a_result_reaches_the_model_as_it_was_written(server, model, result):
    server.add(gemini.call(code="x"), gemini.text("ok"))
    message = ask(model, tools=[run_pandas]).message
    ask(model, [QUESTION, message, *results(message, result)], tools=[run_pandas])
    assert server.requests[1].parts[-1]["functionResponse"]["response"] == {"output": result}


def test_a_developers_tool_schema_is_accepted(server, model):
    @tool
    def weather(city: str | None, unit: Literal["C"], days: list[int], extra: dict[str, int]) -> str:
        """날씨를 알려준다."""
        return "맑음"

    server.add(gemini.text("ok"))
    assert ask(model, tools=[run_pandas, weather]).message.text == "ok"
    assert "날씨를 알려준다" in server.requests[0].text


@pytest.mark.parametrize("reason", ["MALFORMED_FUNCTION_CALL", "STOP", "MAX_TOKENS", "UNEXPECTED_TOOL_CALL"])
def test_an_empty_reply_is_retried_once_and_both_calls_count(server, model, reason):
    server.add(gemini.empty(reason), gemini.text("3개"), *[gemini.empty(reason)] * 3)
    reply = ask(model)
    assert (reply.message.text, [usage.model_calls for usage in reply.calls]) == ("3개", [1, 1])
    with pytest.raises(ModelError, match=r"empty reply|malformed"):
        ask(model)
    assert len(server.requests) == 4


def test_a_cut_answer_says_so(server, model):
    server.add(gemini.text("재고는", finish_reason="MAX_TOKENS"))
    assert [notice.kind for notice in ask(model).notices] == ["answer_cut"]


def test_a_stream_that_ends_early_is_not_taken_for_an_answer(server, model):
    model.chat.streaming = True
    server.add(gemini.text("재고는 1", finish_reason=None), gemini.text("재고는 12"))
    assert ask(model).message.text == "재고는 12"


def test_retry_info_is_honoured_and_announced(server, model):
    server.add(gemini.rate_limit("36s"), gemini.text("ok"))
    waits, events = Waits(), []
    reply = ask(model, cancel=waits, progress=events.append)
    assert (waits.seconds, len(reply.calls)) == ([36], 1)
    assert "36 s" in events[0].message


@pytest.mark.parametrize("failure", [gemini.error(503), gemini.error(429), gemini.DROP])
def test_passing_failures_get_a_few_growing_waits(server, model, failure):
    server.add(*[failure] * 9)
    waits = Waits()
    with pytest.raises(ModelError, match=r"server|rate limit"):
        ask(model, cancel=waits)
    assert len(server.requests) == 4
    assert 1 <= waits.seconds[0] < waits.seconds[1] < waits.seconds[2]


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (gemini.daily_quota(), "daily quota"),
        (gemini.rate_limit("600s"), "in 600 s"),
        (gemini.blocked("PROHIBITED_CONTENT"), r"blocked the prompt \(PROHIBITED_CONTENT\)"),
        (gemini.empty("SAFETY"), "blocked its answer"),
        (gemini.empty("RECITATION"), "blocked its answer"),
        (gemini.no_quota(), r"no quota .*limit: 0, model: gemini-4-neon\)\. Turn on billing"),
        (gemini.error(429, "Your project has exceeded its monthly spending cap."), "monthly spending cap"),
        (gemini.error(404), "gemini-3.8-flash was not found"),
        (gemini.error(404, "No longer available. Use models/gemini-4-neon."), "Use models/gemini-4-neon"),
        (gemini.error(403, "Requests to StreamGenerateContent are blocked."), "are blocked"),
        (gemini.error(403, "Not in your region."), "Not in your region"),
        (gemini.error(402), "out of credit"),
        (gemini.error(400, "The input exceeds the maximum number of tokens allowed."), "budget_tokens"),
        (gemini.error(400, "Odd\n\x1b[2Jthing"), "Odd"),
    ],
)
def test_lasting_failures_stop_at_once_with_one_line(server, model, step, words):
    server.add(step)
    with pytest.raises(ModelError, match=words) as raised:
        ask(model)
    assert len(server.requests) == 1
    assert str(raised.value).isprintable()


def test_a_page_in_place_of_a_reply_is_explained(server, model):
    server.add(*[gemini.Raw(200, b"<html>Sign in</html>")] * 2)
    with pytest.raises(ModelError, match="could not be read"):
        ask(model)


def test_a_bad_key_is_named_and_never_shown(server, model):
    key = server.key
    server.add(gemini.error(400, f"Cannot use {key} here."))
    with pytest.raises(ModelError) as raised:
        ask(model)
    assert key not in "".join(traceback.format_exception(raised.value))
    server.key = "another"
    with pytest.raises(ModelError, match=r"rejected\. Check GOOGLE_API_KEY"):
        ask(model)


def test_stale_signatures_are_dropped_for_one_more_try(server, model):
    server.add(gemini.call(code="x"), gemini.text("3개"))
    message = ask(model, tools=[run_pandas]).message
    server.issued.clear()
    assert ask(model, [QUESTION, message, *results(message, "3")], tools=[run_pandas]).message.text == "3개"
    assert [request.rejected for request in server.requests] == [None, "Corrupted thought signature.", None]


def test_a_silent_server_times_out(server, model):
    server.add(gemini.HANG, gemini.HANG)
    with pytest.raises(ModelError, match="THREADFRAME_MODEL_TIMEOUT_SECONDS"):
        ask(model, timeout_seconds=0.2)


def test_cancelling_leaves_a_request_that_hangs(server, model):
    cancel = threading.Event()
    server.add(lambda _: cancel.set() or gemini.HANG, gemini.text("ok"))
    with pytest.raises(Cancelled):
        ask(model, cancel=cancel)
    assert ask(model).message.text == "ok"


def test_cancelling_ends_a_wait(server, model):
    cancel = threading.Event()
    server.add(gemini.rate_limit("80s"))
    with pytest.raises(Cancelled):
        ask(model, cancel=cancel, progress=lambda _: cancel.set())


def test_a_short_timeout_and_the_interactions_switch_do_not_spoil_the_request(server, monkeypatch):
    monkeypatch.setenv("THREADFRAME_MODEL_TIMEOUT_SECONDS", "3")
    monkeypatch.setenv("LANGCHAIN_GOOGLE_USE_INTERACTIONS_API", "true")
    server.add(gemini.text("ok"))
    assert ask(choose_model(None, read_settings())).message.text == "ok"


def test_another_providers_history_is_accepted(server, model):
    foreign = AIMessage("", tool_calls=[{"name": "run_pandas", "args": {"code": "x"}, "id": "call_1"}])
    server.add(gemini.text("30"))
    history = [QUESTION, foreign, *results(foreign, "3"), AIMessage("3개"), HumanMessage("기준은?")]
    assert ask(model, history, tools=[run_pandas]).message.text == "30"
