"""The real OpenAI and Ollama clients against loopback servers. Also the set-up of other models."""

import json
import socket
import traceback
from contextlib import ExitStack

import gemini_server as gemini
import pytest
from langchain_core.language_models import FakeListChatModel
from model_support import Waits, ask, serving
from openai_server import as_asked, completion, failure

from threadframe import ModelCalled, ModelError, TextDelta
from threadframe._models.selection import choose_model
from threadframe._settings import read_settings

QUESTION = "몇 개 남았어?"


def choose(model=None):
    """For what no analyst shows: a client's set-up, and retries with their waits recorded, not slept."""
    return choose_model(model, read_settings())


@pytest.fixture
def provider(monkeypatch, open_analyst, stock):
    """provider(name, *replies) gives an analyst and the requests that its server has seen."""
    with ExitStack() as stack:

        def start(name, *replies, **settings):
            script = iter(replies)
            url, seen = stack.enter_context(serving(lambda request: as_asked(request, next(script))))
            monkeypatch.setenv("no_proxy", "127.0.0.1")
            monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
            monkeypatch.setenv("OLLAMA_HOST", url)
            return open_analyst(name, {"재고": stock[["qty"]].head(1)}, extract_notes=False, **settings), seen

        yield start


def test_a_compatible_server_needs_no_key_and_runs_a_tool_turn(provider):
    usage = {"prompt_tokens": 50, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 32}}
    call = completion(arguments='{"code": "재고.qty.sum()"}', usage=usage | {"total_tokens": 57})
    analyst, seen = provider("openai:qwen", call, completion("<think>3?</think>\n3개"))
    *events, finished = analyst.stream(QUESTION, "t")
    turn, usage = finished.turn, finished.turn.usage

    assert (seen[0].path, seen[0].body["tools"][0]["function"]["name"]) == (
        "/v1/chat/completions",
        "run_pandas",
    )
    result = {"role": "tool", "tool_call_id": "call_0", "content": "Result, kept as result_1:\n3"}
    assert seen[1].body["messages"][3] == result
    # The server counted only the first request, so the second has our own estimate.
    _, estimate = (sum(e.tokens_by_part.values()) for e in events if isinstance(e, ModelCalled))
    assert (usage.input_tokens, usage.cached_tokens, usage.cost_usd) == (50 + estimate, 32, None)
    assert (turn.answer, usage.estimated) == ("3개", True)
    assert [event.text for event in events if isinstance(event, TextDelta)] == ["3", "개"]
    assert seen[0].body["stream_options"] == {"include_usage": True}


@pytest.mark.parametrize(
    "refusal",
    [failure(400, "Cannot use tools with stream"), (200, json.dumps(completion("whole")[1]).encode(), {})],
)
def test_a_server_that_cannot_stream_is_asked_without(provider, refusal):
    analyst, seen = provider("openai:qwen", refusal, completion("One."), completion("Two."))
    assert [list(analyst.stream(QUESTION, "t"))[-1].turn.answer for _ in range(2)] == ["One.", "Two."]
    assert [request.body["stream"] for request in seen] == [True, False, False]


def test_a_stream_with_no_end_is_not_taken_for_an_answer(provider):
    analyst, seen = provider(
        "openai:qwen", completion("재고는", finish=None), *[completion("재고는 없다")] * 2
    )
    assert [analyst.ask(QUESTION, "t").answer for _ in range(2)] == ["재고는 없다"] * 2
    assert [request.body["stream"] for request in seen] == [True, False, True]


def test_broken_arguments_are_retried_and_never_stored(provider):
    replies = completion(arguments="{code"), completion(arguments='{"code": "1"}'), completion("ok")
    analyst, seen = provider("openai:qwen", *replies)
    turn = analyst.ask(QUESTION, "t")
    assert (turn.usage.model_calls, turn.code) == (3, ["1"])
    window = analyst.graph.get_state({"configurable": {"thread_id": "t"}}).values["messages"]
    assert [message.invalid_tool_calls for message in window if message.type == "ai"] == [[], []]
    assert "{code" not in json.dumps(seen[-1].body)


def test_retry_after_is_honoured_and_the_client_does_not_retry_by_itself(provider):
    _, seen = provider("openai:qwen", failure(429, "Slow down", {"Retry-After": "7"}), completion("ok"))
    waits = Waits()
    assert ask(choose("openai:qwen"), cancel=waits).message.text == "ok"
    assert (waits.seconds, len(seen)) == ([7], 2)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (failure(401, "Incorrect API key provided: my-secret-key"), "API key .* rejected"),
        (failure(429, "Pay up", code="insufficient_quota"), "out of credit"),
        (failure(400, "This model's maximum context length is 4096 tokens"), "budget_tokens"),
        (failure(404, "No such model"), "not found"),
        (completion("", finish="content_filter"), "blocked"),
    ],
)
def test_a_compatible_servers_failures(provider, monkeypatch, reply, words):
    monkeypatch.setenv("OPENAI_API_KEY", "my-secret-key")
    analyst, seen = provider("openai:qwen", reply)
    with pytest.raises(ModelError, match=words) as raised:
        analyst.ask(QUESTION, "t")
    assert len(seen) == 1
    assert "my-secret-key" not in "".join(traceback.format_exception(raised.value))


def test_a_thread_moves_from_gemini_without_its_signatures(provider, monkeypatch):
    steps = gemini.call(code="재고.qty.sum()"), gemini.text("3개", thought="Hm.")
    with gemini.GeminiServer(*steps) as server:
        server.use(monkeypatch)
        provider(None)[0].ask(QUESTION, "t")
    analyst, seen = provider("openai:qwen", completion("모릅니다."))
    analyst.ask("기준은?", "t")
    assert seen[0].body["messages"][4] == {"role": "assistant", "content": "3개"}
    assert "signature" not in json.dumps(seen[0].body)


def test_ollama_gets_a_context_that_holds_the_budget(provider):
    call = {"function": {"name": "run_pandas", "arguments": {"code": "재고"}}}
    message = {"role": "assistant", "content": "", "tool_calls": [call]}
    reply = {
        "message": message,
        "done": True,
        "done_reason": "stop",
        "prompt_eval_count": 40,
        "eval_count": 9,
    }
    answer = reply | {"message": {"role": "assistant", "content": "ok"}}
    analyst, seen = provider("ollama:qwen3:4b", (200, reply, {}), (200, answer, {}), budget_tokens=20_000)
    turn = analyst.ask(QUESTION, "t")
    assert (seen[0].path, seen[0].body["model"]) == ("/api/chat", "qwen3:4b")
    assert seen[0].body["options"]["num_ctx"] > 20_000
    assert (turn.code, turn.usage.input_tokens) == (["재고"], 2 * 40)


@pytest.mark.parametrize(
    ("status", "error", "words"),
    [
        (404, "model not found", "ollama pull qwen3"),
        (400, "qwen3 does not support tools", "cannot call tools"),
    ],
)
def test_ollamas_failures(provider, status, error, words):
    analyst, _ = provider("ollama:qwen3", (status, {"error": error}, {}))
    with pytest.raises(ModelError, match=words):
        analyst.ask(QUESTION, "t")


@pytest.mark.parametrize("name", ["ollama:qwen3", "openai:qwen", "gemini-3.6-flash"])
def test_a_server_that_is_down(monkeypatch, name):
    # Bound but not listening, so that the port is ours and refuses.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for variable in ("OLLAMA_HOST", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
            monkeypatch.setenv(variable, f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("GOOGLE_API_KEY", "a-key")
        with pytest.raises(ModelError, match="could not be reached"):
            ask(choose(name), cancel=Waits())


def test_a_choice_of_vertex_is_kept(monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", "a-key")
    assert not choose().chat.client.vertexai
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    assert choose().chat.client.vertexai


def test_a_callers_own_model_is_used_as_it_is():
    chat, events = FakeListChatModel(responses=["네"]), []
    model = choose(chat)
    assert (model.chat is chat, model.on_this_machine) == (True, False)
    model.load(events.append)
    assert (model.name, events) == ("FakeListChatModel", [])
    model.close()
