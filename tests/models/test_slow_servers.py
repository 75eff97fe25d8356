"""Real clients against a server with one slot, which it frees only when its caller hangs up."""

import json
import select
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import repeat

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_openai import ChatOpenAI
from model_support import ask
from openai_server import completion, events

from threadframe._errors import Cancelled, ModelError
from threadframe._models.selection import choose_model
from threadframe._settings import read_settings

PATIENCE_SECONDS = 30
DRIP_SECONDS = 0.05
MODELS = ["openai:qwen", "ollama:qwen3", "gemini-3.6-flash", "a developer's own"]


def piece(path, text, last):
    if path == "/api/chat":
        line = {"message": {"role": "assistant", "content": text}, "done": last}
        return json.dumps(line | ({"done_reason": "stop"} if last else {})).encode() + b"\n"
    if "Content" in path:
        candidate = {"content": {"role": "model", "parts": [{"text": text}]}}
        candidate |= {"finishReason": "STOP"} if last else {}
        return f"data: {json.dumps({'candidates': [candidate]})}\r\n\r\n".encode()
    return b"".join(events(completion(text))[: None if last else 1])


class OneSlot(BaseHTTPRequestHandler):
    """A reply is its letters, or else a function to call before saying nothing."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.headers.append(self.headers)
        reply = self.server.replies.pop(0)
        if callable(reply):
            reply()
            self.caller_left(PATIENCE_SECONDS)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for letter in reply:
            if self.caller_left(DRIP_SECONDS):
                return
            self.wfile.write(piece(self.path, letter, False))
        self.wfile.write(piece(self.path, "", True))

    def caller_left(self, seconds):
        if left := bool(select.select([self.connection], [], [], seconds)[0]):
            self.server.hung_up.set()
        return left

    def log_message(self, *_):
        """Keeps the tests' output clean."""


@pytest.fixture
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), OneSlot) as running:
        running.replies, running.headers, running.hung_up = [], [], threading.Event()
        for variable in ("OLLAMA_HOST", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
            monkeypatch.setenv(variable, f"http://127.0.0.1:{running.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("GOOGLE_API_KEY", "a-key")
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture(params=MODELS)
def model(request, server):
    given = ChatOpenAI(model="qwen", api_key="unused") if " " in request.param else request.param
    return choose_model(given, read_settings())


def test_a_reply_may_take_longer_than_the_timeout_while_it_keeps_coming(server, open_analyst, monkeypatch):
    monkeypatch.setenv("THREADFRAME_MODEL_TIMEOUT_SECONDS", "2")
    answer = "재고는 넉넉합니다." * 6
    server.replies = [answer]
    assert open_analyst("openai:qwen", extract_notes=False).ask("재고는?", "a").answer == answer


def test_a_silent_request_is_closed_so_that_the_retry_gets_the_slot(server, model):
    server.replies = [lambda: None, "네."]
    assert ask(model, timeout_seconds=1.5).message.text == "네."
    assert (server.hung_up.is_set(), len(server.headers)) == (True, 2)


def test_cancelling_hangs_up_before_the_first_byte(server, model):
    cancel = threading.Event()
    server.replies = ["네.", cancel.set, "또."]
    ask(model)
    with pytest.raises(Cancelled):
        ask(model, cancel=cancel)
    assert server.hung_up.wait(PATIENCE_SECONDS)
    assert ask(model).message.text == "또."


def test_a_reply_that_never_ends_is_ended_and_not_asked_for_again(server, model, monkeypatch):
    monkeypatch.setattr("threadframe._models.attempt.REPLY_TIMEOUT_FACTOR", 0.02)
    server.replies = [repeat("또")]
    with pytest.raises(ModelError, match=r"still writing after 1 s.*THREADFRAME_MODEL_TIMEOUT_SECONDS"):
        ask(model)
    assert server.hung_up.wait(PATIENCE_SECONDS)
    assert len(server.headers) == 1


def test_googles_own_deadline_is_that_of_the_whole_reply(server):
    server.replies = ["네"]
    ask(choose_model("gemini-3.6-flash", read_settings()))
    assert server.headers[0]["X-Server-Timeout"] == "1200"


def test_a_developers_own_requests_go_as_they_did(server):
    chat = ChatOpenAI(model="qwen", api_key="unused")
    server.replies = ["네", "네"]
    ask(choose_model(chat, read_settings()))
    list(chat.stream("안녕"))
    assert [headers["Connection"] for headers in server.headers] == ["close", "keep-alive"]


def test_a_developers_fake_is_called_as_it_expects(open_analyst):
    class Polite(FakeListChatModel):
        def _call(self, *args, **kwargs):
            return super()._call(*args, **kwargs) + "입니다."

    assert open_analyst(Polite(responses=["시계"])).ask("뭐야?", "a").answer == "시계입니다."
