"""The real program, in processes of its own."""

import io
import os
import re
import signal
import subprocess
import sys
import threading
from importlib import metadata

import pytest
from gemini_server import HANG, GeminiServer, call, text
from scripted import scripted

PROGRAM = [sys.executable, "-m", "threadframe"]
PATIENCE_SECONDS = 240
HEAVY = {"pandas", "numpy", "pyarrow", "matplotlib", "langchain_core", "langgraph", "tiktoken", "pydantic"}

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and a pseudo-terminal")


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("PYTHONUTF8", "1")
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with GeminiServer() as server:
        server.use(monkeypatch)
        yield server


def test_help_imports_no_heavy_library_and_creates_nothing(home):
    command = [sys.executable, "-X", "importtime", *PROGRAM[1:]]
    done = subprocess.run([*command, "--help"], capture_output=True, text=True, check=True)
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "typer" in imported
    assert not imported & {*HEAVY, "prompt_toolkit", "google"}
    assert "chat --sample" in " ".join(done.stdout.split())
    assert not home.exists()
    version = subprocess.run([*PROGRAM, "--version"], capture_output=True, text=True, check=True)
    assert version.stdout == f"threadframe {metadata.version('threadframe')}\n"


@pytest.mark.usefixtures("both_stores")
def test_listing_what_is_stored_imports_neither_pandas_nor_langchain(open_analyst, store, monkeypatch):
    open_analyst(scripted("네.")).ask("재고는?", "월요일")
    monkeypatch.setenv("THREADFRAME_STORE", store or "")
    for command in ("threads", "notes", "usage"):
        timed = [sys.executable, "-X", "utf8", "-X", "importtime", *PROGRAM[1:], command]
        done = subprocess.run(timed, capture_output=True, encoding="utf-8", check=True)
        assert set(re.findall(r"\| +(\w+)", done.stderr)) & HEAVY <= {"pydantic"}
        assert "월요일" in done.stdout or command == "notes"


@posix_only
def test_ctrl_c_and_a_closed_pipe_leave_no_traceback(server):
    command = [*PROGRAM, "ask", "The stock?", "--sample", "--thread", "t"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    asked = threading.Event()
    server.add(lambda _: asked.set() or HANG, text("넉넉합니다."))
    with subprocess.Popen(command, **pipes, encoding="utf-8") as interrupted:
        assert asked.wait(PATIENCE_SECONDS)
        interrupted.send_signal(signal.SIGINT)
        out, err = interrupted.communicate(timeout=PATIENCE_SECONDS)
    assert (interrupted.returncode, out) == (130, "")
    assert re.fullmatch(r"New thread t .*\nIf your Gemini key is a free one.*\n", err)

    with subprocess.Popen(command, **pipes, encoding="utf-8") as unread:
        unread.stdout.close()
        assert re.fullmatch(r"New thread t .*\nIf your Gemini key is a free one.*\n", unread.stderr.read())
    assert unread.returncode == 1


@posix_only
def test_the_chat_in_a_terminal(server, monkeypatch, home):
    import pexpect

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("PROMPT_TOOLKIT_NO_CPR", "1")
    stock = "inventory.merge(products).query('stock < 5')[['product_id', 'name', 'stock']]"
    server.add(call(code=stock), text("**스마트워치**가 3개 남았습니다."), call(code="while True: pass"))
    server.add(call(code="int(last_result.stock.sum()) * 9"), text("27개입니다."))
    chat = pexpect.spawn(
        PROGRAM[0], [*PROGRAM[1:], "chat", "--sample"], encoding="utf-8", timeout=PATIENCE_SECONDS
    )
    chat.logfile_read = shown = io.StringIO()

    def prompt():
        # The editor turns on bracketed paste when it starts to read keys.
        chat.expect_exact("\x1b[?2004h")

    try:
        # Typed while the tables load, with a wrong syllable taken back.
        chat.expect_exact("Reading the data")
        chat.send("스마트워치 몇 개 남았오\x7f어?\r")
        chat.expect_exact("P0003       스마트워치      3")
        chat.expect_exact("\x1b[1m스마트워치\x1b[0m가 3개 남았습니다.")
        chat.expect(r"토큰, 출력 \d+토큰")
        assert "스마트워치 몇 개 남았어?" in server.requests[0].text

        prompt()
        chat.send("끝없는 계산은?\r")
        chat.expect_exact("계산하는 중")
        chat.sendintr()
        chat.expect_exact("취소했습니다.")

        # Ctrl-C at the prompt drops the line. The up arrow then passes the cancelled question.
        prompt()
        chat.send("버릴 말\x03")
        prompt()
        chat.send("invent\t")
        chat.expect_exact("ory")
        chat.send("\x15\x1b[A\x1b[A")
        chat.expect_exact("남았어?")
        chat.send(" 아홉 배는?\r")
        chat.expect_exact("27개입니다.")
        sent = server.requests[-1].text
        assert "스마트워치 몇 개 남았어? 아홉 배는?" in sent
        assert "끝없는" not in sent
        assert "버릴" not in sent

        prompt()
        chat.send("/erase\r")
        chat.expect_exact("(2 turns)")
        chat.sendline("y")
        chat.expect_exact("새 대화")
        prompt()
        chat.send("\x1b[A/threads\r")
        chat.expect_exact("There are no threads yet.")
        prompt()
        chat.sendeof()
        chat.expect(pexpect.EOF)
    finally:
        chat.close(force=True)
    assert chat.exitstatus == 0
    assert "gemini-" in shown.getvalue()
    assert "Traceback" not in shown.getvalue()
    assert not re.search(r"\x1b\[(\d+;)*[349][0-8](;\d+)*m", shown.getvalue())
    assert not any("남았어".encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())
