import shutil
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import httpx
import pytest
from gemini_server import GeminiServer

PATIENCE_MS = 25_000


class Served:
    """The real program, in a process of its own."""

    def __init__(self, arguments, folder):
        command = [sys.executable, "-m", "threadframe", "web", "--no-browser", "--port", "0", *arguments]
        self._errors = folder / f"errors-{id(self)}"
        with self._errors.open("w") as errors:
            self.process = subprocess.Popen(
                command, cwd=folder, stdout=subprocess.PIPE, stderr=errors, text=True
            )
        self.link = self.process.stdout.readline().strip()
        assert self.link, self.errors
        self.port = urlsplit(self.link).port
        self.origin = f"http://127.0.0.1:{self.port}"

    @property
    def errors(self):
        return self._errors.read_text()

    def client(self, thread="t"):
        """Signed in, as the page is."""
        client = httpx.Client(base_url=f"{self.origin}/api/", trust_env=False, timeout=PATIENCE_MS / 1000)
        client.headers["Authorization"] = f"Bearer {self.link.partition('?token=')[2]}"
        client.headers["Origin"], client.params = self.origin, {"thread": thread}
        return client

    def stop(self, how=signal.SIGINT):
        if self.process.poll() is None:
            self.process.send_signal(how)
        self.process.communicate(timeout=PATIENCE_MS / 1000)


@pytest.fixture
def gemini(monkeypatch):
    monkeypatch.setenv("THREADFRAME_EXTRACT_NOTES", "0")
    with GeminiServer() as server:
        server.use(monkeypatch)
        yield server


@pytest.fixture
def serve(gemini, tmp_path):
    started = []

    def start(*arguments):
        started.append(Served(list(map(str, arguments)), tmp_path))
        return started[-1]

    yield start
    for served in started:
        if served.process.returncode is None:
            served.stop()
        assert "Traceback" not in served.errors, served.errors


@pytest.fixture
def stock_file(stock, tmp_path):
    stock.to_csv(tmp_path / "stock.csv", index=False)
    return tmp_path / "stock.csv"


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        launched = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser, serve):
    """Opens a link afresh. A script error, a breach of policy or a foreign request fails the test."""
    contexts, faults = [], []

    def note(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    def open_page(link, **options):
        context = browser.new_context(**({"locale": "en-US"} | options))
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", note)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        contexts.append(context)
        page = context.new_page()
        page.goto(link)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
