"""Whole turns through the real Gemini client, against a server that enforces the API's rules."""

import pytest
from gemini_server import GeminiServer, call, calls, empty, text

MODEL = "gemini-3.6-flash"


@pytest.fixture
def server(monkeypatch):
    with GeminiServer() as server:
        server.use(monkeypatch)
        yield server


def test_a_signed_call_is_saved_reopened_and_sent_again_unchanged(open_analyst, server):
    server.add(call(code="stock.qty.sum()"), text("101개"), text("네."), text("네."))
    with open_analyst(MODEL) as first:
        turn = first.ask("합계는?", "a")
    assert (turn.usage.estimated, turn.usage.input_tokens) == (
        False,
        sum(r.input_tokens for r in server.requests),
    )
    assert turn.usage.cost_usd > 0
    second = open_analyst(MODEL, extract_notes=False)
    second.fork("a", "from the journal")
    second.ask("맞아?", "a")
    second.ask("맞아?", "from the journal")
    (signature,) = server.requests[1].signatures
    assert [request.signatures[0] for request in server.requests[2:]] == [signature, signature]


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
