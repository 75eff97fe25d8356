"""The terminal speaks the question's language, and until there is one the system's."""

import pytest
from command_line import opened_shell
from gemini_server import text

from threadframe._frontends.terminal.screen import system_language


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("THREADFRAME_EXTRACT_NOTES", "0")
    with opened_shell(tmp_path, monkeypatch, capsys) as shell:
        yield shell


@pytest.mark.parametrize(
    ("variables", "language"),
    [
        ({"LANG": "ko_KR.UTF-8"}, "ko"),
        ({"LANG": "ko_KR.UTF-8", "LC_ALL": "C"}, "en"),
        ({"LANG": "en_US.UTF-8", "LC_MESSAGES": "ko_KR.eucKR"}, "ko"),
        ({"LANG": "en_US.UTF-8", "LANGUAGE": "ko:en"}, "ko"),
        ({"LANG": "Korean_Korea.949"}, "ko"),
        ({"LANG": "kok_IN"}, "en"),
    ],
)
def test_the_systems_language(monkeypatch, variables, language):
    for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"):
        monkeypatch.setenv(name, variables.get(name, ""))
    assert system_language() == language


def test_output_with_no_question_follows_the_locale_but_json_stays_english(shell, monkeypatch):
    english = shell("tables", shell.stock, "--json").out
    monkeypatch.setenv("LANGUAGE", "ko")
    assert "stock  3행, 4열 · stock.csv" in shell("tables", shell.stock).out
    assert "stock  3행, 4열 · stock.csv" in shell.chat([], shell.stock).err
    assert shell("undo", "x", status=1).err.startswith("오류: 'x' 대화가 없습니다.")
    assert shell("tables", shell.stock, "--json").out == english


def test_an_error_at_the_start_of_ask_is_in_the_questions_language(shell, monkeypatch):
    assert shell("ask", "합계는?", "--resume", status=1).err.startswith("오류: 이어 갈 대화가 없습니다.")
    monkeypatch.setenv("LANGUAGE", "ko")
    assert shell("ask", "Total?", "--resume", status=1).err.startswith("Error: There is no thread to resume.")


def test_the_chat_follows_its_last_question(shell):
    shell.server.add(text("98,765개입니다."), text("98,765개입니다."), text("Hello."))
    lines = ["/tables a", "합계는?", "/tables b", "Hello?", "/tables c"]
    err = shell.chat(lines, shell.stock, status=1).err
    for part in (
        "Error: There is no table 'a'.",
        "! 계산으로 확인되지 않은 숫자: 98,765. 직접 확인해 주세요.",
        "오류: 'b' 표가 없습니다.",
        "Error: There is no table 'c'.",
    ):
        assert part in err
