"""The terminal and Jupyter show an answer as it comes, and take back a draft."""

import json
import os
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import nbformat
import pytest
from nbclient import NotebookClient

PATIENCE_SECONDS = 240
DRAFT, ANSWER = "재고는 777개", "<b>모릅니다</b>."


@contextmanager
def pausing_server(monkeypatch):
    """Writes the draft, and ends it only once the test has seen it. Then it gives the answer."""
    seen, replies = threading.Event(), [DRAFT, ANSWER]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.write({"delta": {"role": "assistant", "content": replies.pop(0)}})
            seen.wait(PATIENCE_SECONDS)
            self.write({"delta": {}, "finish_reason": "stop"})
            self.wfile.write(b"data: [DONE]\n\n")

        def write(self, choice):
            event = {"id": "r", "model": "m", "choices": [{"index": 0, **choice}]}
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

        def log_message(self, *_):
            """Keeps the tests' output clean."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("THREADFRAME_MODEL", "openai:m")
        try:
            yield seen
        finally:
            seen.set()
            server.shutdown()


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_in_a_terminal(monkeypatch):
    import pexpect
    import pyte

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("PYTHONUTF8", "1")
    screen = pyte.Screen(80, 24)
    terminal = pyte.Stream(screen)
    with pausing_server(monkeypatch) as seen:
        arguments = ["-m", "threadframe", "ask", "재고는?", "--sample"]
        with pexpect.spawn(sys.executable, arguments, encoding="utf-8", timeout=PATIENCE_SECONDS) as program:
            while DRAFT not in "".join(screen.display):
                terminal.feed(program.read_nonblocking(4096, PATIENCE_SECONDS))
            seen.set()
            terminal.feed(program.read())
    shown = "".join(screen.display)
    assert (shown.count(ANSWER), DRAFT in shown) == (1, False)


def test_in_jupyter(monkeypatch, tmp_path):
    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))
    sources = [
        "%load_ext threadframe\nimport pandas\nstock = pandas.DataFrame({'qty': [3]})",
        "%%ask\n재고는?",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    pages = []

    class Watching(NotebookClient):
        def process_message(self, message, *rest):
            pages.append(message["content"].get("data", {}).get("text/html", ""))
            if DRAFT in pages[-1]:
                seen.set()
            return super().process_message(message, *rest)

    with pausing_server(monkeypatch) as seen:
        Watching(notebook, timeout=PATIENCE_SECONDS // 2).execute()
    left = json.dumps(notebook.cells[1].outputs, ensure_ascii=False)
    assert (left.count("&lt;b&gt;모릅니다"), DRAFT in left) == (1, False)
    assert not any("<b>" in page for page in pages)
