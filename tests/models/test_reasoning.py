"""Reasoning goes back to its model until the turn ends, and never to the user or the store."""

import json
from contextlib import ExitStack

import pytest
from gemini_server import GeminiServer, text
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from model_support import serving
from openai_server import as_asked, completion, failure
from scripted import cell, scripted
from streaming import drafts, pieces, streaming

from threadframe import AnalystError, ModelError

TOTAL = '{"code": "stock.qty.sum()"}'
CALL = '<tool_call>\n{"name": "run_pandas", "arguments": {"code": "stock"}}\n</tool_call>'


@pytest.fixture
def serve(monkeypatch):
    """serve(*replies, refuse=...) gives the requests seen. `refuse` may find fault with their messages."""
    with ExitStack() as stack:

        def start(*replies, refuse=lambda _: None):
            script = iter(replies)
            url, seen = stack.enter_context(
                serving(lambda request: refuse(request.body["messages"]) or as_asked(request, next(script)))
            )
            for name, value in {"no_proxy": "127.0.0.1", "OPENAI_BASE_URL": url, "OLLAMA_HOST": url}.items():
                monkeypatch.setenv(name, value)
            return seen

        yield start


def reasoning_in(messages):
    return [message.get("reasoning_content") for message in messages if message["role"] == "assistant"]


def like_deepseek(messages):
    if not all(reasoning_in(messages)):
        return failure(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
    return None


def like_claude(thought, call_id="toolu_1", **more):
    args = {"code": "stock.qty.sum()"}
    blocks = [
        {"type": "thinking", "thinking": thought, "signature": "c2ln/010-1234-5678"},
        {"type": "tool_use", "id": call_id, "name": "run_pandas", "input": args},
    ]
    return AIMessage(blocks, tool_calls=[{"name": "run_pandas", "args": args, "id": call_id}], **more)


@pytest.mark.parametrize("own", [None, {}, {"disable_streaming": True}], ids=["named", "own", "unstreamed"])
def test_reasoning_content_goes_back_within_the_turn_only(serve, open_analyst, home, own):
    thoughts = ["합계를 구하자", "검산하자"]
    steps = [completion(arguments=TOTAL, reasoning_content=thought) for thought in thoughts]
    answers = [completion(answer, reasoning_content="끝내자") for answer in ("101개", "네.", "네.")]
    seen = serve(*steps, *answers, refuse=like_deepseek)
    model = "openai:deepseek" if own is None else ChatOpenAI(model="deepseek", api_key="unused", **own)
    with open_analyst(model, extract_notes=False) as analyst:
        assert [analyst.ask("합계는?", "a").answer for _ in range(3)] == ["101개", "네.", "네."]
    sent = [reasoning_in(request.body["messages"]) for request in seen]
    assert sent == [[], thoughts[:1], thoughts, [None] * 3, [" "] * 3, [" "] * 4]
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert "101개".encode() in stored and "검산".encode() not in stored


def test_a_server_that_will_not_take_its_reasoning_back_is_asked_without(serve, open_analyst):
    def refuse(messages):
        return any(reasoning_in(messages)) and failure(400, "property 'reasoning_content' is unsupported")

    serve(completion(arguments=TOTAL, reasoning_content="Add."), completion("101"), refuse=refuse)
    assert open_analyst("openai:qwen", extract_notes=False).ask("Total?", "a").answer == "101"


@pytest.mark.parametrize("secret", ["이어폰", "kim@example.com"])
def test_reasoning_that_holds_a_private_value_is_not_sent(serve, open_analyst, secret):
    step = completion(arguments=TOTAL, reasoning_content=f"아마 {secret} 같다")
    seen = serve(step, completion("101"), refuse=like_deepseek)
    model = scripted(like_claude(f"Perhaps {secret}"), "101")
    for each in ("openai:deepseek", model):
        analyst = open_analyst(each, private_columns=["name"], redact=True, extract_notes=False)
        assert analyst.ask("합계는?", str(type(each))).answer == "101"
    assert secret not in json.dumps([request.body for request in seen], ensure_ascii=False)
    assert secret not in repr(model.requests)


def test_thinking_blocks_go_back_as_they_came_until_the_turn_ends(open_analyst):
    first = like_claude("합계를 구하자")
    model = scripted(first, like_claude("Again, under the same id"), "101개", "네.")
    analyst = open_analyst(model, redact=True)
    analyst.ask("합계는?", "a")
    *_, one, _, two, result = model.requests[-1]
    assert one.content == first.content
    assert [block["type"] for block in two.content] == ["thinking"]
    assert two.tool_calls[0]["id"] == result.tool_call_id != "toolu_1"
    analyst.ask("맞아?", "a")
    assert "thinking" not in repr(model.requests[-1])


def test_reasoning_that_is_not_counted_apart_does_not_stop_the_turn(open_analyst):
    def step(n):
        def reply(messages):
            sent = 900 + 5_000 * n
            usage = {"input_tokens": sent, "output_tokens": 5_050, "total_tokens": sent + 5_050}
            return like_claude("Hm. " * 2_500, f"toolu_{n}", usage_metadata=usage)

        return reply

    turn = open_analyst(scripted(*map(step, range(4)), "101"), budget_tokens=2_000).ask("Total?", "a")
    assert (turn.answer, turn.warnings) == ("101", [])


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        ("사용자가 777개를 묻는다.\n</think>\n\n모릅니다.", "모릅니다."),
        ("</think>Hello.", "Hello."),
        ("<think>Hm.</think>Use `x`, I guess.</think>Hello.", "Hello."),
        ("The tag `</think>` ends it.", None),
        ("값은 '</think>'입니다.", None),
        ("It reads <think>a</think> there.", None),
        ("a < b, and b <", None),
    ],
)
def test_thoughts_are_cut_at_a_lone_closing_tag(serve, open_analyst, written, answer):
    serve(*[completion(written)] * 2)
    analyst, answer = open_analyst("openai:qwen", extract_notes=False), answer or written
    assert analyst.ask("뭐야?", "a").answer == answer
    shown = drafts(analyst.stream("뭐야?", "b"))
    assert shown[-1] == answer
    assert answer == written or not any("<" in draft for draft in shown)


@pytest.mark.parametrize("written", [CALL, f"확인하겠습니다.\n{CALL}", "<tool_call><function=run_pandas>"])
def test_a_call_written_as_text_is_a_malformed_call(serve, open_analyst, written):
    serve(completion(written), completion(arguments=TOTAL), completion("101개"), *[completion(written)] * 2)
    analyst = open_analyst("openai:qwen", extract_notes=False)
    shown = drafts(analyst.stream("합계는?", "a"))
    assert shown[-1] == "101개" and "<" not in "".join(shown)
    with pytest.raises(ModelError, match="malformed tool call"):
        analyst.ask("합계는?", "b")


def test_a_call_that_is_quoted_from_the_data_is_text(open_analyst, stock):
    model = streaming(cell("logs.line[0]"), pieces("로그: ", CALL))
    analyst = open_analyst(model, {"logs": stock.assign(line=CALL)})
    assert drafts(analyst.stream("첫 줄은?", "a")) == [f"로그: {CALL}"]


def test_the_thinking_level_goes_as_each_provider_wants_it(serve, open_analyst, monkeypatch):
    ollama = 200, {"message": {"role": "assistant", "content": "네"}, "done": True, "done_reason": "stop"}, {}
    seen = serve(completion("네"), completion("네"), ollama, ollama, ollama)
    for model, levels in {"openai:qwen": ["", "LOW"], "ollama:qwen3": ["", "none", "high"]}.items():
        for level in levels:
            monkeypatch.setenv("THREADFRAME_THINKING", level)
            open_analyst(model, extract_notes=False).ask("안녕", "a")
    assert [request.body.get("reasoning_effort") for request in seen[:2]] == [None, "low"]
    assert [request.body.get("think") for request in seen[2:]] == [None, False, "high"]
    with GeminiServer(text("네")) as server:
        server.use(monkeypatch)
        open_analyst("gemini-3.6-flash", extract_notes=False).ask("안녕", "a")
    assert server.requests[0].body["generationConfig"]["thinkingConfig"] == {"thinking_level": "HIGH"}


@pytest.mark.parametrize(
    ("model", "level", "choices"),
    [
        ("gemini-3.6-flash", "깊게", "none, minimal"),
        ("local", "1024", "none, minimal"),
        ("gemini-3.6-flash", "none", "minimal, low, medium, high\\."),
        ("gemini-4-neon", "minimal", "low, medium, high, xhigh"),
        ("ollama:qwen3", "xhigh", "none, low"),
    ],
)
def test_a_level_that_the_model_lacks_is_refused(open_analyst, monkeypatch, model, level, choices):
    monkeypatch.setenv("GOOGLE_API_KEY", "a-key")
    monkeypatch.setenv("THREADFRAME_THINKING", level)
    with pytest.raises(AnalystError, match=f"THREADFRAME_THINKING='{level}'.*one of: {choices}"):
        open_analyst(model)
