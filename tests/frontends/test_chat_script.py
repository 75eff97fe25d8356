"""The chat, fed from a pipe."""

import asyncio
import json
import re
from pathlib import Path

import pytest
from command_line import opened_shell
from gemini_server import text
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from threadframe._frontends.terminal.completion import ChatCompleter
from threadframe._frontends.terminal.editor import JournalHistory
from threadframe._frontends.terminal.screen import Screen
from threadframe._frontends.terminal.session import TerminalSession
from threadframe._frontends.thread_plan import CliOptions


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    with opened_shell(tmp_path, monkeypatch, capsys) as shell:
        yield shell


def test_commands_that_look_behind_an_answer(shell):
    shell.script("low = stock[stock.qty < 10]\nplt.bar(low.code, low.qty)\nlow", "시계와 컵입니다.")
    lines = [
        "부족한 상품은?",
        "/why",
        "/vars",
        "/prompt",
        "/usage",
        "/tables stock",
        "/export 보고 서.md",
        "/help",
    ]
    out = shell.chat(lines, shell.stock).out
    assert re.search(r"시계와 컵입니다.\n\n.*code.*\n.*\n.*007 +시계 +3", out)
    assert Path(re.search(r"그래프: (.+)", out)[1]).read_bytes().startswith(b"\x89PNG")
    version = shell("tables", shell.stock, "--json").json["tables"][0]["version"]
    assert f"출처: stock.csv의 stock 표, 버전 {version}\n" in out
    assert "│ low = stock[stock.qty < 10]" in out
    assert re.search(r"\nlow +1 +DataFrame", out)

    last = shell.server.requests[-1]
    for part in last.body["systemInstruction"]["parts"] + [part for part in last.parts if "text" in part]:
        assert part["text"] in out
    assert "Request 2 of 2" in out
    assert re.search(r"\ntotal +[\d,]+ +[\d,]+\nestimated", out)
    assert re.search(rf"\n1 +{sum(request.input_tokens for request in shell.server.requests):,} .*▇", out)
    assert re.search(r"qty +int64 +0", out)
    assert "시계와 컵입니다" in Path("보고 서.md").read_text("utf-8")
    assert "/remember KEY: TEXT" in out


def test_an_answer_says_which_rows_it_is_about(shell):
    shell.script("stock[stock.qty < 10]", "시계와 컵입니다.")
    assert "대상: qty < 10\n" in shell.chat(["부족한 상품은?"], shell.stock).err
    shell.script("stock[stock.qty >= 10]", "These.")
    assert shell("ask", "And the rest?", "--data", shell.stock, "--json").json["subject"] == "qty ≥ 10"


def test_commands_that_move_between_threads(shell):
    shell.server.add(*(text(answer) for answer in ("하나", "둘", "셋", "넷", "다섯")))
    lines = [
        "첫째?",
        "둘째?",
        "/fork 사본",
        "/undo",
        "셋째?",
        "/new 새것",
        "넷째?",
        "/switch 원본",
        "다섯째?",
    ]
    result = shell.chat(
        [*lines, "/erase 새것", "y", "/threads", "exit", "안 물은 것?"], shell.stock, "--thread", "원본"
    )
    sent = [re.findall(r"(\w+째)\?", request.text) for request in shell.server.requests]
    assert sent[2:] == [["첫째", "셋째"], ["넷째"], ["첫째", "둘째", "다섯째"]]
    assert re.search(r"지난 대화.*\n> 첫째\?\n  하나\n> 둘째\?\n  둘\n", result.err)
    assert re.search(r"원본 \* +3 .*\n사본 +2 .*\n$", result.out)
    assert "넷째".encode() not in shell.stored_bytes


def test_load_adds_or_replaces_and_switch_brings_back_a_threads_own_settings(shell):
    Path("새 파일.csv").write_text("region,sales\n서울,5\n부산,7\n", encoding="utf-8")
    shell.server.add(*[text("네.")] * 4)
    shell("ask", "담당자는?", "--data", shell.stock, "--private", "owner", "--thread", "private")
    lines = ["/load 새 파일.csv", "/load nope.csv", "무엇?", "/new", "/load --only '새 파일.csv'", "무엇?"]
    result = shell.chat([*lines, "/switch private", "김철수는?"], "--sample", status=1)
    added, replaced, switched = (request.text for request in shell.server.requests[1:])
    assert "inventory" in added
    assert "sales" in added
    assert "inventory" not in replaced
    assert "sales" in replaced
    assert "sales" not in switched
    assert "김철수" not in switched
    assert re.fullmatch(r".*nope.csv.*", "\n".join(re.findall("(?:Error|오류): .*", result.err)))
    standings = re.findall(r"(?m)^(?:New thread|새 대화|대화) .*", result.err)
    assert ["today is" in line for line in standings] == [True, True, False, False, False]
    assert ["오늘 날짜" in line for line in standings] == [False, False, True, False, False]


def test_notes_are_kept_by_command_and_drawn_when_the_chat_ends(shell):
    drawn = [{"message": 1, "key": "큰손", "text": "큰손은 많이 산 고객을 뜻해"}]
    shell.server.add(text("알겠습니다."), text(json.dumps(drawn)))
    lines = [
        "/remember 마감: 매일 18:30",
        "/remember 임시",
        "/notes delete 임시",
        "/notes",
        "/notes extraction",
    ]
    result = shell.chat([*lines, "앞으로 큰손은 많이 산 고객을 뜻해"], shell.stock)
    assert result.out.startswith("- 마감: 매일 18:30\nNote extraction is on.\n")
    assert "매일 18:30" in shell.server.requests[0].text
    assert re.search(
        r"Noted for later threads.*\n- 큰손: 큰손은 많이 산 고객을 뜻해 .*turn 1\)\n$", result.err
    )


def test_json_gives_a_line_a_turn_and_mistakes_do_not_end_the_chat(shell):
    shell.server.add(text("하나\x9b"), text("둘"))
    mistakes = [
        "/tabels",
        "/why",
        "/prompt",
        "/undo",
        "/fork",
        "/erase",
        "/switch",
        "/switch nope",
        "/vars x",
    ]
    mistakes += ["/export a.md", "/tables nope", "/notes purge", "/load --only"]
    result = shell.chat([*mistakes, "첫째?", "/threads", "", "둘째?"], shell.stock, "--json", status=1)
    assert [json.loads(line)["answer"] for line in result.out.splitlines()] == ["하나\x9b", "둘"]
    assert "\x9b" not in result.out
    assert result.err.count("Error: ") == len(mistakes)
    assert "Did you mean /tables?" in result.err


def test_markup_and_escape_codes_stay_text_wherever_they_come_from(shell):
    nasty = "[red]x[/red]<b>:smile:\x1b]0;title\x07"
    shell.stock.write_text(f"id,{nasty}\nA,{nasty}\nB,=A+B\n", encoding="utf-8")
    shell.server.add(text("네."))
    shell("ask", nasty, "--data", shell.stock, "--thread", nasty)
    shell.script(f"# {nasty}\nkept = stock\nstock", nasty.replace("0", ""))
    lines = [
        "보여줘",
        "/why",
        "/vars",
        "/prompt",
        "/threads",
        "/tables",
        "/tables stock",
        f"/remember a: {nasty}",
    ]
    result = shell.chat([*lines, "/notes", "/notes extraction off", "/undo", "/fork"], "--resume")
    for stream in (result.out, result.err):
        assert not re.search("[\x00-\x09\x0b-\x1f]", stream)
        assert r"[red]x[/red]<b>:smile:\x1b]0;title\x07" in stream
    assert "=A+B" in result.out


def test_completion_and_history_draw_on_the_tables_and_the_journal(shell):
    shell.server.add(text("네."), text("네."), text("[]"))
    shell("notes", "extraction", "off")
    shell.chat(["첫째?", "/new 둘째날", "x@example.com은?"], shell.stock, "--redact")
    Path("매출.csv").write_text("unit price,재고 수량\n1,2\n3,4\n", encoding="utf-8")
    session = TerminalSession(CliOptions([shell.stock, Path("매출.csv")]), Screen())
    history = JournalHistory(session)

    def completed(line, *, tab=True):
        found = ChatCompleter(session).get_completions(
            Document(line), CompleteEvent(completion_requested=tab)
        )
        return [line[: len(line) + each.start_position] + each.text for each in found]

    async def recalled():
        return [line async for line in history.load()]

    try:
        session.wait(session.ready)
        assert completed("/t", tab=False) == ["/tables", "/threads"]
        assert completed("show sto", tab=False) == []
        assert completed("show STO") == ["show stock"]
        assert completed("평균 재고 수") == ["평균 재고 수량"]
        assert completed("mean unit p") == ["mean unit price"]
        assert completed("stock.q") == ["stock.qty"]
        assert completed("/tables 매") == ["/tables 매출"]
        assert completed("/switch 둘") == ["/switch 둘째날"]
        assert completed("/load --only sh") == ["/load --only shop/"]

        history.append_string("/help")
        typed, redacted, first = asyncio.run(recalled())
        assert (typed, first) == ("/help", "첫째?")
        assert "example.com" not in redacted
        session.archive.erase_user(None)
        history.forget()
        assert asyncio.run(recalled()) == []
    finally:
        session.close(chat_ended=False)
