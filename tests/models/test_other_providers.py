"""The real OpenAI and Ollama clients against loopback servers."""

import json
import socket
import traceback
from contextlib import ExitStack

import gemini_server as gemini
import pytest
from langchain_core.messages import HumanMessage
from model_support import QUESTION, Waits, ask, results, run_pandas, serving

from threadframe._errors import ModelError
from threadframe._models.choose import choose_model
from threadframe._settings import read_settings


@pytest.fixture
def provider(monkeypatch):
    """provider(name, *replies) gives the model and the requests that its server has seen."""
    with ExitStack() as stack:

        def start(name, *replies, **settings):
            script = iter(replies)
            url, seen = stack.enter_context(serving(lambda _: next(script)))
            monkeypatch.setenv("no_proxy", "127.0.0.1")
            monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
            monkeypatch.setenv("OLLAMA_HOST", url)
            return choose_model(name, read_settings(**settings)), seen

        yield start


def completion(content=None, arguments=None, usage=None, finish="stop"):
    message = {"role": "assistant", "content": content}
    if arguments:
        function = {"name": "run_pandas", "arguments": arguments}
        message["tool_calls"] = [{"id": "call_0", "type": "function", "function": function}]
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return 200, {"id": "r", "model": "qwen", "choices": [choice], "usage": usage}, {}


def failure(status, message, headers=None, code=None):
    return status, {"error": {"message": message, "code": code}}, headers or {}


def test_a_compatible_server_needs_no_key_and_runs_a_tool_turn(provider):
    usage = {"prompt_tokens": 50, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 32}}
    call = completion(arguments='{"code": "재고.sum()"}', usage=usage | {"total_tokens": 57})
    model, seen = provider("openai:qwen", call, completion("<think>3?</think>\n3개"))
    first = ask(model, tools=[run_pandas])
    second = ask(model, [QUESTION, first.message, *results(first.message, "3")], tools=[run_pandas])

    assert (seen[0].path, seen[0].body["tools"][0]["function"]["name"]) == (
        "/v1/chat/completions",
        "run_pandas",
    )
    assert seen[1].body["messages"][2] == {"role": "tool", "tool_call_id": "call_0", "content": "3"}
    assert (first.calls[0].input_tokens, first.calls[0].cached_tokens, first.calls[0].cost_usd) == (
        50,
        32,
        None,
    )
    assert (second.message.text, second.calls[0].input_tokens, second.calls[0].estimated) == ("3개", 11, True)


def test_broken_arguments_are_retried_and_never_stored(provider):
    model, _ = provider("openai:qwen", completion(arguments="{code"), completion(arguments='{"code": "1"}'))
    reply = ask(model, tools=[run_pandas])
    assert (len(reply.calls), reply.message.invalid_tool_calls) == (2, [])


def test_retry_after_is_honoured_and_the_client_does_not_retry_by_itself(provider):
    model, seen = provider("openai:qwen", failure(429, "Slow down", {"Retry-After": "7"}), completion("ok"))
    waits = Waits()
    assert ask(model, cancel=waits).message.text == "ok"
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
    model, seen = provider("openai:qwen", reply)
    with pytest.raises(ModelError, match=words) as raised:
        ask(model)
    assert len(seen) == 1
    assert "my-secret-key" not in "".join(traceback.format_exception(raised.value))


def test_a_thread_moves_from_gemini_without_its_signatures(provider, monkeypatch):
    with gemini.GeminiServer(gemini.call(code="x"), gemini.text("3개", thought="Hm.")) as server:
        server.use(monkeypatch)
        first = choose_model(None, read_settings())
        call = ask(first, tools=[run_pandas]).message
        history = [QUESTION, call, *results(call, "3")]
        history += [ask(first, history, tools=[run_pandas]).message, HumanMessage("기준은?")]
    model, seen = provider("openai:qwen", completion("30"))
    ask(model, history, tools=[run_pandas])
    assert seen[0].body["messages"][3] == {"role": "assistant", "content": "3개"}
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
    model, seen = provider("ollama:qwen3:4b", (200, reply, {}), budget_tokens=20_000)
    answer = ask(model, tools=[run_pandas])
    assert (seen[0].path, seen[0].body["model"]) == ("/api/chat", "qwen3:4b")
    assert seen[0].body["options"]["num_ctx"] > 20_000
    assert (answer.message.tool_calls[0]["args"], answer.calls[0].input_tokens) == ({"code": "재고"}, 40)


@pytest.mark.parametrize(
    ("status", "error", "words"),
    [
        (404, "model not found", "ollama pull qwen3"),
        (400, "qwen3 does not support tools", "cannot call tools"),
    ],
)
def test_ollamas_failures(provider, status, error, words):
    model, _ = provider("ollama:qwen3", (status, {"error": error}, {}))
    with pytest.raises(ModelError, match=words):
        ask(model, tools=[run_pandas])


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
            ask(choose_model(name, read_settings()), cancel=Waits())
