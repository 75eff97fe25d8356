"""What the model tests share: a short way to call a model, a tool, and a loopback server."""

import contextlib
import json
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.tools import tool

from threadframe._models.calls import call_model
from threadframe._models.messages import reply_to_message

QUESTION = HumanMessage("P0003 스마트워치 몇 개 남았어?")


@tool
def run_pandas(code: str) -> str:
    """Run pandas code."""
    return code


def ask(model, messages=(QUESTION,), **given):
    defaults = {"input_estimate": 11, "count": len, "timeout_seconds": 60, "progress": lambda _: None}
    response = call_model(model, messages, **{**defaults, "cancel": threading.Event(), **given})
    return SimpleNamespace(
        message=reply_to_message(response.reply), calls=response.calls, notices=response.notices
    )


def results(message, *texts):
    pairs = zip(message.tool_calls, texts, strict=True)
    return [ToolMessage(text, tool_call_id=call["id"], name=call["name"]) for call, text in pairs]


class Waits(threading.Event):
    """A cancel event that records each wait in place of sleeping."""

    def __init__(self):
        super().__init__()
        self._steps = [[]]

    @property
    def seconds(self):
        return [round(sum(steps), 6) for steps in self._steps if steps]

    def wait(self, timeout=None):
        self._steps[-1].append(timeout)
        return super().is_set()

    def is_set(self):
        """A wait is made of short steps. Each request looks here, and so ends the wait before it."""
        self._steps.append([])
        return super().is_set()


@dataclass
class Seen:
    method: str
    path: str
    headers: Message
    body: object


@contextlib.contextmanager
def serving(respond):
    """Yields (url, requests). `respond(request)` gives (status, bytes or a JSON value, headers)."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            payload = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            seen.append(Seen(self.command, self.path, self.headers, json.loads(payload or "null")))
            status, body, headers = respond(seen[-1])
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                standard = {"Content-Type": "application/json", "Content-Length": str(len(body))}
                for name, value in (standard | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(body)

        do_GET = do_HEAD = do_POST = answer

        def log_message(self, *_):
            """Keeps the tests' output clean."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()
