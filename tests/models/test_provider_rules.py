"""The real clients of four providers, against loopback servers that keep each one's rules."""

import json
import time
from contextlib import ExitStack

import gemini_server as gemini
import pytest
from model_support import Waits, ask, run_pandas, serving
from openai_server import failure

from threadframe import AnalystError, ModelError
from threadframe._models.selection import choose_model
from threadframe._settings import read_settings

STREAM = {"Content-Type": "text/event-stream"}
CODE = json.dumps({"code": "stock.qty.sum()"})


@pytest.fixture
def serve(monkeypatch):
    with ExitStack() as stack:

        def start(respond):
            url, seen = stack.enter_context(serving(respond))
            monkeypatch.setenv("no_proxy", "127.0.0.1")
            for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
                monkeypatch.setenv(name, "a-key")
            for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "OLLAMA_HOST"):
                monkeypatch.setenv(name, f"{url}/v1" if "OPENAI" in name else url)
            return url, seen

        yield start


def streamed(events):
    lines = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return 200, "".join(lines).encode(), STREAM


THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "run_pandas", "arguments": CODE}


def said(text):
    part = {"type": "output_text", "text": text, "annotations": []}
    return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}


def response(*items, status="completed", **more):
    usage = {"input_tokens": 50, "output_tokens": 7, "total_tokens": 57}
    whole = {"id": "resp_1", "object": "response", "created_at": 0, "model": "gpt", "output": [], **more}
    events = [{"type": "response.created", "response": whole | {"status": "in_progress"}}]
    for at, item in enumerate(items):
        place = {"output_index": at, "item_id": item["id"], "content_index": 0}
        empty = {"reasoning": {"encrypted_content": None}, "function_call": {"arguments": ""}}
        events.append(
            {"type": "response.output_item.added", "item": item | empty.get(item["type"], {}), **place}
        )
        if item["type"] == "function_call":
            events.append({"type": "response.function_call_arguments.delta", "delta": CODE, **place})
        elif item["type"] == "message":
            events.append(
                {"type": "response.output_text.delta", "delta": item["content"][0]["text"], **place}
            )
        events.append({"type": "response.output_item.done", "item": item, **place})
    ended = whole | {"status": status, "output": list(items), "usage": usage}
    return streamed([*events, {"type": f"response.{status}", "response": ended}])


def openai(*replies):
    """Takes tools only on the Responses API, and with `store` off knows no item by its id alone."""
    script = iter(replies)

    def respond(request):
        if request.path.endswith("/chat/completions"):
            return failure(
                400, "Function tools are not supported in /v1/chat/completions. Use /v1/responses."
            )
        thoughts = [item for item in request.body["input"] if item.get("type") == "reasoning"]
        if not all(item.get("encrypted_content") for item in thoughts):
            return failure(404, "Items are not persisted when `store` is set to false.")
        return next(script)

    return respond


def test_openai_itself_is_asked_on_the_responses_api_and_keeps_nothing(serve, open_analyst, monkeypatch):
    url, seen = serve(openai(response(THOUGHT, CALL), response(said("101개")), response(said("네"))))
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("THREADFRAME_THINKING", "low")
    chat = choose_model("openai:gpt-5.6-terra", read_settings()).chat
    chat.root_client.base_url = f"{url}/v1"
    analyst = open_analyst(chat, extract_notes=False)
    turn = analyst.ask("합계는?", "a")
    analyst.ask("확실해?", "a")
    assert (turn.answer, turn.df.iloc[0, 0], turn.usage.input_tokens) == ("101개", 101, 100)
    assert {(request.path, request.body["store"]) for request in seen} == {("/v1/responses", False)}
    assert seen[0].body["reasoning"] == {"effort": "low"}
    assert ["sealed" in json.dumps(request.body) for request in seen] == [False, True, False]
    kinds = [item.get("type") for item in seen[1].body["input"]]
    assert kinds[-3:] == ["reasoning", "function_call", "function_call_output"]


@pytest.mark.parametrize(
    ("host", "is_openai"),
    [("api.openai.com", True), ("eu.api.openai.com", True), ("myapi.openai.com", False)],
)
def test_openais_own_address_chooses_the_responses_api(monkeypatch, host, is_openai):
    monkeypatch.setenv("OPENAI_BASE_URL", f"https://{host}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "a-key")
    chat = choose_model("openai:gpt-5.6-terra", read_settings()).chat
    assert chat.use_responses_api == is_openai


def test_a_gateway_that_names_the_responses_api_is_asked_there_from_then_on(serve, open_analyst):
    _, seen = serve(openai(response(CALL), response(said("101개"))))
    assert open_analyst("openai:gpt-5.6-terra", extract_notes=False).ask("합계는?", "a").answer == "101개"
    assert [(request.path, request.body.get("store")) for request in seen] == [
        ("/v1/chat/completions", None),
        *[("/v1/responses", False)] * 2,
    ]


def test_a_response_that_reached_its_limit_is_marked(serve, open_analyst):
    cut = response(said("재고는"), status="incomplete", incomplete_details={"reason": "max_output_tokens"})
    serve(openai(cut))
    turn = open_analyst("openai:gpt-5.6-terra", extract_notes=False).ask("재고는?", "a")
    assert [notice.kind for notice in turn.warnings] == ["answer_cut"]


@pytest.mark.parametrize("level", ["minimal", "low", "medium", "high"])
def test_the_default_gemini_is_sent_only_a_level_that_it_takes(open_analyst, monkeypatch, level):
    monkeypatch.setenv("THREADFRAME_THINKING", level)
    with gemini.GeminiServer(gemini.text("네")) as server:
        server.use(monkeypatch)
        if level == "minimal":
            with pytest.raises(AnalystError, match="one of: low, medium, high"):
                open_analyst(None)
        else:
            assert open_analyst(None, extract_notes=False).ask("안녕", "a").answer == "네"
            assert server.requests[0].model == "gemini-3.8-flash"


def claude(text=None, *, ends=True, error=None):
    """A streamed message: the text, or else a call."""
    usage = {"input_tokens": 5, "output_tokens": 1, "cache_read_input_tokens": 45}
    opening = {"id": "m", "type": "message", "role": "assistant", "model": "claude", "content": []}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    if text is None:
        block = {"type": "tool_use", "id": "toolu_1", "name": "run_pandas", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": CODE}
    events = [
        {"type": "message_start", "message": opening | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
    ]
    if error:
        events.append({"type": "error", "error": {"type": error, "message": "Not now"}})
    elif ends:
        reason = {"stop_reason": "end_turn" if text else "tool_use", "stop_sequence": None}
        events.append({"type": "content_block_stop", "index": 0})
        events += [{"type": "message_delta", "delta": reason, "usage": usage}, {"type": "message_stop"}]
    return streamed(events)


def in_turn(*replies):
    script = iter(replies)
    return lambda _: next(script)


@pytest.mark.parametrize("broken", ["재고는", None])
def test_an_anthropic_stream_that_ends_early_is_asked_for_again(serve, open_analyst, broken):
    serve(in_turn(claude(broken, ends=False), claude("재고는 없습니다."), *[claude(broken, ends=False)] * 2))
    analyst = open_analyst("anthropic:claude-sonnet-5", extract_notes=False)
    turn = analyst.ask("재고는?", "a")
    assert (turn.answer, turn.code) == ("재고는 없습니다.", [])
    with pytest.raises(ModelError, match="broke off"):
        analyst.ask("정말?", "a")


@pytest.mark.parametrize("error", ["overloaded_error", "api_error", "rate_limit_error"])
def test_a_passing_error_inside_an_anthropic_stream_is_waited_out(serve, error):
    serve(in_turn(claude("재고", error=error), claude("네")))
    waits = Waits()
    reply = ask(choose_model("anthropic:claude-sonnet-5", read_settings()), cancel=waits)
    assert (reply.message.text, len(waits.seconds)) == ("네", 1)
    assert waits.seconds[0] >= 1


def test_a_lasting_error_inside_an_anthropic_stream_is_not_retried(serve):
    serve(in_turn(claude("재고", error="invalid_request_error")))
    with pytest.raises(ModelError, match="Not now"):
        ask(choose_model("anthropic:claude-sonnet-5", read_settings()), cancel=Waits())


def cached_prefixes(request):
    """What Anthropic would cache: everything up to each marked block."""
    blocks, prefixes = [], []
    for content in [request.body["system"], *(message["content"] for message in request.body["messages"])]:
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            blocks.append({name: value for name, value in block.items() if name != "cache_control"})
            if "cache_control" in block:
                prefixes.append(list(blocks))
    assert len(prefixes) <= 4
    return prefixes, blocks


def test_each_anthropic_request_starts_with_what_the_one_before_had_cached(serve, open_analyst):
    _, seen = serve(in_turn(*[claude(), claude("101개")] * 3))
    analyst = open_analyst("anthropic:claude-sonnet-5", extract_notes=False)
    turns = [analyst.ask(question, "a") for question in ("A1 재고는?", "그 합계는?", "다시 알려줘")]
    reused = []
    for before, after in zip(seen, seen[1:], strict=False):  # noqa: RUF007
        blocks = cached_prefixes(after)[1]
        reused.append(max(len(each) for each in cached_prefixes(before)[0] if blocks[: len(each)] == each))
    # Within a turn, all of the request before. Across turns, at least the turns that were finished by then.
    assert reused[0::2] == [len(cached_prefixes(request)[1]) for request in seen[0::2]]
    assert reused[3] >= 5
    assert turns[-1].usage.cached_tokens == 90


def ollama(message, **ending):
    return 200, {"message": {"role": "assistant", "content": ""} | message, **ending}, {}


def test_ollama_may_be_silent_while_it_writes_a_tool_call(serve, monkeypatch):
    def slowly(_):
        time.sleep(2.5)
        call = {"function": {"name": "run_pandas", "arguments": json.loads(CODE)}}
        return ollama({"tool_calls": [call]}, done=True, done_reason="stop")

    _, seen = serve(slowly)
    monkeypatch.setenv("THREADFRAME_MODEL_TIMEOUT_SECONDS", "2")
    reply = ask(choose_model("ollama:qwen3", read_settings()), tools=[run_pandas], timeout_seconds=2)
    assert (reply.message.tool_calls[0]["args"], len(seen)) == (json.loads(CODE), 1)


def test_an_ollama_stream_that_ends_early_is_asked_for_again(serve):
    whole = ollama({"content": "재고는 없다"}, done=True, done_reason="stop")
    serve(in_turn(ollama({"content": "재고는"}, done=False), whole))
    assert ask(choose_model("ollama:qwen3", read_settings())).message.text == "재고는 없다"
