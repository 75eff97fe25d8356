"""Runs the command line in this process, with the real Gemini client against a loopback server."""

import io
import json
from contextlib import contextmanager
from dataclasses import dataclass

from gemini_server import GeminiServer, call, text
from stored import home_bytes

from threadframe._frontends.cli import run

STOCK = "code,이름,qty,owner\n007,시계,3,김철수\n008,이어폰,50,박영희\n009,컵,8,김철수\n"


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Shell:
    def __init__(self, server, folder, monkeypatch, capsys):
        self.server, self._monkeypatch, self._capsys = server, monkeypatch, capsys
        monkeypatch.setenv("LANGUAGE", "en")
        self.folder = folder
        self.stock = folder / "shop" / "stock.csv"
        self.stock.parent.mkdir()
        self.stock.write_text(STOCK, encoding="utf-8")

    def __call__(self, *arguments, stdin="", status=0):
        self._monkeypatch.setattr("sys.stdin", io.StringIO(stdin))
        result = Result(run([str(argument) for argument in arguments]), *self._capsys.readouterr())
        assert result.status == status, result.err
        return result

    def chat(self, lines, *arguments, status=0):
        return self("chat", *arguments, stdin="\n".join(lines) + "\n", status=status)

    def script(self, code, answer):
        self.server.add(call(code=code), text(answer))

    @property
    def stored_bytes(self):
        return home_bytes(self.folder / "home")


@contextmanager
def opened_shell(tmp_path, monkeypatch, capsys):
    for name in ("COLUMNS", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    with GeminiServer() as server:
        server.use(monkeypatch)
        yield Shell(server, tmp_path, monkeypatch, capsys)
