"""Whole turns through the real Gemini client, against a server that enforces the API's rules."""

import pytest
from gemini_server import BYPASS, GeminiServer, call, calls, empty, text

from threadframe._prompt.turn_messages import entry_messages
from threadframe._turns import Reply

MODEL = "gemini-3.8-flash"


@pytest.fixture
def server(monkeypatch):
    with GeminiServer() as server:
        server.use(monkeypatch)
        yield server


def thinking(tokens, steps=1):
    """A model that runs some cells for each question, and thinks before every reply."""

    def reply(request):
        if not request.body.get("tools"):
            return text("The user asked about the stock.")
        if all(
            "functionResponse" in content["parts"][0] for content in request.body["contents"][::-2][:steps]
        ):
            return text("재고를 확인했습니다.", thought_tokens=tokens)
        return calls(("run_pandas", {"code": "stock"}), thought_tokens=tokens)

    return reply


@pytest.mark.parametrize("stored_signed", [False, True])
def test_a_finished_turn_goes_unsigned(open_analyst, server, monkeypatch, stored_signed):
    server.add(call(code="stock.qty.sum()"), text("101개"), text("네."), text("네."))
    with open_analyst(MODEL) as first, monkeypatch.context() as patch:
        if stored_signed:  # As the first release stored its turns.
            patch.setattr(Reply, "strip_reasoning", lambda reply: reply)
        turn = first.ask("합계는?", "a")
    assert (turn.usage.estimated, turn.usage.input_tokens) == (
        False,
        sum(r.input_tokens for r in server.requests),
    )
    assert turn.usage.cost_usd > 0
    entry_messages.cache_clear()
    second = open_analyst(MODEL, extract_notes=False)
    second.fork("a", "from the journal")
    second.ask("맞아?", "a")
    second.ask("맞아?", "from the journal")
    assert [len(request.signatures) for request in server.requests] == [0, 1, 0, 0]
    assert all("101개" in request.text for request in server.requests[2:])


def test_a_thread_is_sent_the_same_whether_or_not_the_model_thinks(open_analyst, monkeypatch):
    def texts(tokens):
        with GeminiServer(*[thinking(tokens, steps=2)] * 60) as server:
            server.use(monkeypatch)
            analyst = open_analyst(MODEL, budget_tokens=3_000, extract_notes=False)
            for _ in range(10):
                analyst.ask("재고는?", str(tokens))
        assert all(request.streamed for request in server.requests)
        assert max(request.thought_tokens for request in server.requests) == 2 * tokens
        return [request.text for request in server.requests]

    plain = texts(0)
    assert any("Summary so far" in sent for sent in plain)
    assert texts(800) == plain


@pytest.mark.parametrize("budget", [2_500, 8_000])
def test_a_turn_is_not_stopped_for_its_own_thoughts_and_they_are_billed(open_analyst, server, budget):
    server.add(*[thinking(2_200, steps=3)] * 4)
    turn = open_analyst(MODEL, budget_tokens=budget, extract_notes=False).ask("재고는?", "a")
    assert (turn.answer, turn.warnings) == ("재고를 확인했습니다.", [])
    assert [request.thought_tokens for request in server.requests] == [0, 2_200, 4_400, 6_600]
    assert turn.usage.input_tokens == sum(request.input_tokens for request in server.requests)
    assert turn.usage.output_tokens > 4 * 2_200


def test_an_alias_gets_no_temperature_and_its_rewritten_call_is_accepted(open_analyst, monkeypatch):
    with GeminiServer(call(code="len('kim@example.com')"), text("끝."), strict=False) as server:
        server.use(monkeypatch)
        open_analyst("gemini-flash-latest", redact=True, extract_notes=False).ask("길이는?", "a")
    assert "temperature" not in server.requests[0].body["generationConfig"]
    assert [(r.signatures, r.rejected) for r in server.requests] == [([], None), ([BYPASS], None)]


def test_the_terms_of_a_free_key_are_said_once_and_are_no_warning(open_analyst, server, caplog):
    server.add(text("네."), text("네."))
    analyst = open_analyst(None, extract_notes=False)
    assert [analyst.ask("안녕", thread).warnings for thread in "ab"] == [[], []]
    assert caplog.text.count("Google may train on") == caplog.text.count("about 10 questions") == 1


def test_an_empty_reply_is_retried_once_and_both_calls_count(open_analyst, server):
    server.add(empty("MALFORMED_FUNCTION_CALL"), text("Here.", thought="Thinking it over"))
    turn = open_analyst(MODEL).ask("hello?", "a")
    assert (turn.answer, turn.usage.model_calls) == ("Here.", 2)


def test_nan_parallel_calls_a_correction_and_eviction_break_no_rule(open_analyst, server):
    def reply(request):
        last = request.parts[-1]
        if "Summary so far" in request.text:
            return text("The user asked about means.")
        if "functionResponse" in last:
            return text("The mean is 7777.")
        if last["text"].startswith("Check"):
            return text("There is no mean.")
        return calls(("run_pandas", {"code": "float('nan')"}), ("run_pandas", {"code": "{'a': np.nan}"}))

    server.add(*[reply] * 60)
    analyst = open_analyst(MODEL, budget_tokens=2_000, extract_notes=False)
    assert {analyst.ask("평균은?", "a").answer for _ in range(12)} == {"There is no mean."}
    assert any("Summary so far" in request.text for request in server.requests)
    assert max(request.input_tokens for request in server.requests) <= 2_000
