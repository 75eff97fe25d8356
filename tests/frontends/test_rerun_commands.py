"""Settling a rerun's findings, and writing reports with commentary, in the terminal."""

import io
import sys

import docx
import pytest
from command_line import opened_shell
from gemini_server import text

from threadframe._frontends.cli import run


class Keyboard(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("THREADFRAME_EXTRACT_NOTES", "0")
    with opened_shell(tmp_path, monkeypatch, capsys) as opened:
        opened.script("# 총 재고\nstock.qty.sum()", "61개입니다.")
        opened("ask", "총 재고는?", "--data", opened.stock.parent, "--thread", "t")
        yield opened


def test_a_renamed_column_is_printed_for_a_script_and_settled_on_a_terminal(shell, monkeypatch, capsys):
    renamed = shell.stock.read_text("utf-8").replace("qty", "가용재고").replace("50", "1050")
    shell.stock.write_text(renamed, "utf-8")
    err = shell("rerun", "t", "--into", "piped", stdin="1\n", status=1).err
    assert "  1. '가용재고' 열이 예전의 'qty' 열입니다" in err
    assert "1단계 중 1단계는 결과가 없습니다" in err
    assert "번호를 입력" not in err

    with monkeypatch.context() as terminal:
        terminal.setenv("TERM", "dumb")
        terminal.setattr("sys.stdin", Keyboard("7\n1\n"))
        terminal.setattr(sys.stderr, "isatty", lambda: True)
        assert run(["rerun", "t", "--into", "asked"]) == 0
    out, err = capsys.readouterr()
    assert "1,061" in out
    assert err.count("번호를 입력") == 2

    result = shell.chat(["/rerun again", "/report again.docx"], "--thread", "t")
    assert "1,061" in result.out
    assert "가용재고" not in result.err
    assert any("1,061" in paragraph.text for paragraph in docx.Document("again.docx").paragraphs)


def test_an_unread_file_stops_a_rerun(shell):
    (shell.stock.parent / "반품.csv").write_text("사유,건수\n파손,3\n변심,4\n", "utf-8")
    for flags in ((), ("--into", "new")):
        result = shell("rerun", "t", *flags, status=1)
        assert "반품.csv" in result.err
        assert result.out == ""
    assert "실행하지 않았습니다" in shell.chat(["/rerun"], "--thread", "t", status=1).err
    assert [thread["thread_id"] for thread in shell("threads", "--json").json] == ["t"]


def test_commentary_from_the_command_line_and_the_chat(shell):
    assert "--commentary" in shell("report", "t", "r.pdf", "--commentary", "--turns", "1", status=1).err
    shell.server.add(text("재고는 모두 61개입니다."), text("남은 재고는 61개입니다."))
    shell("report", "t", "r.html", "--commentary")
    assert "재고는 모두 61개입니다." in (shell.folder / "r.html").read_text("utf-8")
    shell.chat(["/report r.html --commentary 마감", "/report r.pdf"], "--thread", "t")
    page = (shell.folder / "r.html").read_text("utf-8")
    assert "남은 재고는 61개입니다." in page
    assert "<h1>마감</h1>" in page
    assert (shell.folder / "r.pdf").read_bytes().startswith(b"%PDF")
