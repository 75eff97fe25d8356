"""Choosing the model on the page, and where its key goes."""

import hashlib
import json
import os
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest
from gemini_server import call, text
from models.model_support import serving
from models.openai_server import as_asked, completion, failure
from playwright.sync_api import expect

from threadframe._api.saved_model import ModelChoice, SavedModel
from threadframe._errors import SettingsError
from threadframe._frontends.web.model_state import ModelState
from threadframe._settings import read_settings

KEY = "pasted-0123456789"


@pytest.fixture
def no_key(gemini, monkeypatch):
    monkeypatch.delenv("GOOGLE_API_KEY")


@pytest.fixture
def keyring_file(tmp_path, monkeypatch):
    (path := tmp_path / "keyring.json").write_text("{}")
    monkeypatch.setenv("FAKE_KEYRING", str(path))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "fake_keyring.Keyring")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
    return path


@pytest.fixture
def stalling_hub(monkeypatch):
    """A model hub that sends a quarter of its one file, and the rest once `pressed` is set."""
    size, paths, hung_up = 64 << 20, [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("ETag", hashlib.sha256().hexdigest())
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("Content-Length", size)
            self.end_headers()

        def do_GET(self):
            paths.append(self.path)
            if "/resolve/" not in self.path:
                self.send_response(200)
                self.end_headers()
                listing = {"id": "a/b", "sha": "a" * 40, "siblings": [{"rfilename": "m.gguf"}]}
                self.wfile.write(json.dumps(listing).encode())
                return
            self.do_HEAD()
            try:
                self.wfile.write(bytes(size // 4))
                pressed.wait()
                self.wfile.write(bytes(size * 3 // 4))
            except ConnectionError:
                hung_up.set()

        def log_message(self, *_):
            """Keeps the tests' output clean."""

    pressed = threading.Event()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.delenv("THREADFRAME_OFFLINE")
        yield paths, pressed, hung_up
        pressed.set()
        server.shutdown()


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def answered(client):
    client.post("ask", json={"ticket": uuid.uuid4().hex, "question": "안녕?"}).raise_for_status()
    pulse = client.get("pulse").json()
    while not pulse["job"]["ended"]:
        pulse = client.get("pulse", params={**client.params, "seen": pulse["mark"]}).json()
    return pulse


def files_with(key, home):
    return [path for path in home.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]


@pytest.mark.browser
def test_a_pasted_key_goes_only_to_the_keyring_and_gemini(
    no_key, keyring_file, serve, visit, gemini, stock_file, home
):
    served = serve(stock_file)
    page = visit(served.link, locale="ko-KR")
    press(page, "Google Gemini")
    box = page.get_by_role("dialog")
    expect(box.get_by_role("link", name="키 발급받기")).to_be_visible()
    expect(box).to_contain_text("암호 보관함에 저장됩니다")
    press(box, "이 모델 사용")
    expect(box.get_by_role("alert")).to_contain_text("키가 필요합니다")
    box.get_by_label("키 붙여 넣기").fill(f" {gemini.key} ")
    box.get_by_label("키 붙여 넣기").press("Enter")
    expect(page.locator("#model")).to_contain_text("gemini-")
    gemini.add(call(code="stock.qty.sum()"), text("101개입니다."))
    page.locator("#question").fill("재고 합계는?")
    page.locator("#question").press("Enter")
    expect(page.locator("#turns")).to_contain_text("101개입니다.")
    server = psutil.Process(served.process.pid)
    assert not any(gemini.key in str(each.environ()) for each in [server, *server.children(recursive=True)])
    assert json.loads(keyring_file.read_text()) == {"gemini": gemini.key}
    served.stop()

    again = serve(stock_file)
    client = again.client()
    assert client.get("pulse").json()["model"]["key_place"] == "keyring"
    assert gemini.key not in client.get("model").text + client.get("pulse").text + served.errors
    assert files_with(gemini.key, home) == []
    client.post("model/forget-key").raise_for_status()
    assert json.loads(keyring_file.read_text()) == {}
    assert "No model is chosen" in answered(client)["job"]["error"]


@pytest.mark.browser
def test_the_local_model_is_downloaded_only_when_chosen_and_can_be_cancelled(
    no_key, stalling_hub, serve, visit, home, tmp_path, monkeypatch
):
    monkeypatch.setenv("THREADFRAME_CACHE", str(tmp_path / "cache"))
    paths, pressed, hung_up = stalling_hub
    page = visit(serve().link, viewport={"width": 360, "height": 740})
    press(page, "On this computer")
    expect(page.get_by_role("dialog")).to_contain_text("2.5 GB")
    assert paths == []
    press(page, "Use this model")
    expect(page.locator("#readiness")).to_contain_text(re.compile(r"[1-9]\d%"))
    press(page, "Cancel")
    expect(page.locator("#readiness")).to_contain_text("Choose a model")
    pressed.set()
    assert hung_up.wait(90)
    assert SavedModel(home).choice is None


def test_a_server_gets_only_the_key_that_was_given_for_it(serve, gemini, stock_file, home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "from-the-environment")

    def respond(request):
        if request.path.startswith("/echo/"):
            return failure(400, f"Unknown {request.headers['Authorization'].split()[1]}")
        return as_asked(request, completion("안녕하세요."))

    served = serve(stock_file)
    client = served.client()
    client.get("data").raise_for_status()
    with serving(respond) as (url, seen):
        choice = {"provider": "openai", "name": "qwen", "address": f"{url}/echo"}
        client.post("model", json=choice | {"key": KEY}).raise_for_status()
        pulse = answered(client)
        assert pulse["model"]["key_place"] == "memory"
        assert "Unknown [hidden]" in pulse["job"]["error"]
        client.post("model", json=choice | {"address": f"{url}/v1"}).raise_for_status()
        assert answered(client)["job"]["stage"] == "done"
    assert [request.headers["Authorization"] for request in seen] == [f"Bearer {KEY}", "Bearer unused"]
    assert gemini.requests == []
    assert files_with(KEY, home) == [] and KEY not in served.errors


def test_a_saved_choice_comes_before_a_key_in_the_environment_and_after_a_named_model(gemini):
    settings = read_settings()
    ModelState(None, settings).choose(ModelChoice("ollama", "qwen", gemini.url))
    assert ModelState(None, settings).as_json()["name"] == "ollama:qwen"
    assert ModelState("gemini-3.6-flash", settings).as_json()["name"] == "gemini-3.6-flash"


def test_a_key_that_was_only_in_memory_is_asked_for_again(no_key, monkeypatch):
    monkeypatch.setattr("threadframe._models.system_keyring.find_keyring", lambda: None)
    settings = read_settings()
    ModelState(None, settings).choose(ModelChoice("gemini", key=KEY))
    assert "키가 필요합니다" in ModelState(None, settings).as_json("ko")["error"]


@pytest.mark.parametrize(
    "choice",
    [
        ModelChoice("gemini", key=f"{KEY} 키"),
        ModelChoice("openai", "qwen", KEY),
        ModelChoice("openai", "qwen", f"http://me:{KEY}@127.0.0.1/v1"),
        ModelChoice("openai", "qwen", f"http://127.0.0.1/v1?key={KEY}"),
        ModelChoice("ollama", "", "http://127.0.0.1"),
    ],
)
def test_an_unusable_choice_is_neither_saved_nor_quoted(choice, home):
    with pytest.raises(SettingsError) as refusal:
        ModelState(None, read_settings()).choose(choice)
    assert KEY not in str(refusal.value)
    assert SavedModel(home).choice is None
