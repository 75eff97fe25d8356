import json
import re
from pathlib import Path

import pandas as pd
import pytest
from command_line import STOCK, opened_shell
from gemini_server import daily_quota, text
from scripted import cell, scripted

from threadframe import Analyst

MANUAL = Path(__file__).parents[2] / "docs" / "cli.md"


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    with opened_shell(tmp_path, monkeypatch, capsys) as shell:
        yield shell


def talk(data, *threads, user_id=None):
    """Stores a turn for each mention of a thread."""
    with Analyst(data, model=scripted(script=lambda _: "알겠습니다."), extract_notes=False) as analyst:
        for place, thread in enumerate(threads):
            analyst.ask(f"비밀질문 {'가나다라'[place]}", thread, user_id=user_id)


def test_ask_puts_the_answer_on_stdout_and_resumes_with_its_own_data_and_date(shell):
    shell.script("inventory[inventory.product_id == 'P0003'].stock.item()", "P0003은 3개 남았습니다.")
    first = shell("ask", "P0003 몇 개 남았어?", "--sample")
    assert first.out == "P0003은 3개 남았습니다.\n"
    thread = re.search(r"새 대화 (\S+) · gemini-", first.err)[1]
    assert "inventory[inventory.product_id" in first.err
    assert re.search(r"^입력 [\d,]+토큰, 출력 \d+토큰 · 호출 2회", first.err, re.MULTILINE)

    shell.script("inventory[inventory.product_id == 'P0003'].reorder_point.item()", "30입니다.")
    second = shell("ask", "--resume", "--json", stdin="그건 재주문 기준이 얼마야?\n").json
    assert (second["thread_id"], second["number"], second["answer"]) == (thread, 2, "30입니다.")
    assert second["table"]["rows"] == [[30]]
    assert second["model"] == shell.server.requests[-1].model
    assert "P0003 몇 개 남았어?" in shell.server.requests[-1].text
    assert "2026-11-16" in shell.server.requests[-1].text


def test_a_thread_keeps_its_privacy_settings_and_exports_the_real_values(shell):
    shell.script("stock.groupby('owner').qty.sum()", "담당자별 합계입니다.")
    flags = (
        "--private",
        "owner",
        "--redact",
        "--today",
        "2031-02-03",
        "--budget",
        "3000",
        "--policy",
        "trim",
    )
    first = shell("ask", "담당자별 재고는?", "--data", shell.stock, "--thread", "t", *flags)
    assert re.search(r"김철수\s+11\n", first.out)

    shell.server.add(text("보낼 수 없습니다."))
    again = shell("ask", "박영희 것은 x@example.com으로 보내줘", "--data", shell.stock, "--thread", "t")
    assert "모델에게 개인정보를 가리는 열: stock.owner · 오늘 날짜 2031-02-03" in again.err
    for secret in ("김철수", "박영희", "x@example.com"):
        assert not any(secret in request.text for request in shell.server.requests)
        assert secret.encode() not in shell.stored_bytes

    shell("export", "t", "out.csv")
    assert set(pd.read_csv("out.csv").owner) == {"김철수", "박영희"}
    shell.stock.unlink()
    assert "may be left out" in shell("export", "t", "out.md").err


def test_an_untraced_number_is_flagged(shell):
    shell.server.add(text("합계는 98,765개입니다."), text("합계는 98,765개입니다."))
    assert "! Untraced: 98,765" in shell("ask", "The total?", "--data", shell.stock).err


def test_a_failed_model_call_is_one_line_and_stores_nothing(shell):
    shell.server.add(daily_quota())
    result = shell("ask", "The total?", "--data", shell.stock, status=1)
    assert result.out == ""
    assert re.fullmatch(r"New thread .*\n.*Google may train.*\nError: .*quota.*\n", result.err)
    assert shell("threads", "--json").json == []


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["ask", "q"], 1, "No data was named"),
        (["ask", " ", "--sample"], 1, "question is empty"),
        (["ask", "\udcc0\udce7", "--sample"], 1, "not valid"),
        (["ask", "q", "--data", "없는[red]파일\x1b.csv"], 1, "없는[red]파일"),
        (["ask", "q", "--data", "~$nobody.xlsx"], 1, "nobody.xlsx"),
        (["ask", "q", "--sample", "--policy", "forget"], 1, "trim, summarize, rotate"),
        (["ask", "q", "--sample", "--today", "soon"], 1, "must be a date"),
        (["ask", "q", "--sample", "--budget", "many"], 2, "--budget"),
        (["ask", "q", "--sample", "--private", "nope"], 1, "nope"),
        (["ask", "q", "--sample", "--thread", ""], 1, "empty"),
        (["chat", "--sample", "--model", "nope"], 1, "Unknown model"),
        (["chat", "--resume"], 1, "no thread to resume"),
        (["chat", "--resume", "--thread", "nope"], 1, "no thread 'nope'"),
        (["chat", "--smaple"], 2, "--smaple"),
        (["chta"], 2, "chta"),
        (["tables", "nope"], 1, "nope"),
        (["usage", "nope"], 1, "no thread 'nope'"),
        (["undo"], 2, "THREAD"),
        (["undo", "nope"], 1, "no thread 'nope'"),
        (["fork", "nope"], 1, "no thread 'nope'"),
        (["rerun", "nope"], 1, "no thread 'nope'"),
        (["export", "out.md"], 1, "export THREAD FILE"),
        (["export", "t", "out.pdf"], 1, ".xlsx"),
        (["erase"], 1, "--all"),
        (["erase", "--user", "kim", "--yes"], 1, "--all"),
        (["erase", "t", "--all"], 1, "--all"),
        (["erase", "nope"], 1, "no thread 'nope'"),
        (["expire", "nan", "--yes"], 2, "DAYS"),
        (["notes", "delete", "nope"], 1, "no note 'nope'"),
        (["notes", "extraction", "maybe"], 1, "on or off"),
    ],
)
def test_a_mistake_is_one_line(shell, arguments, status, cause):
    result = shell(*arguments, status=status)
    assert result.out == ""
    assert re.fullmatch(r"Error: [^\n\x1b]+\n", result.err)
    assert cause in result.err


def test_a_thread_about_dataframes_needs_its_data_named(shell, stock):
    talk({"stock": stock}, "t")
    assert "DataFrames in Python" in shell("ask", "q", "--thread", "t", status=1).err


def test_tables_says_what_was_done_to_each_file(shell):
    messy = '재고현황\n상품코드,현재고\n00001,"1,250"\n00002,3\n합계,"1,253"\n'
    (shell.stock.parent / "재고.csv").write_bytes(messy.encode("cp949"))
    (shell.stock.parent / "broken.xlsx").write_bytes(b"PK\x03\x04 and no more")
    listed = shell("tables", shell.stock.parent, "--json").json
    table = next(table for table in listed["tables"] if table["name"] == "재고")
    assert (table["rows"], [column["name"] for column in table["columns"]]) == (2, ["상품코드", "현재고"])
    assert "broken.xlsx" in listed["problems"][0]["message"]

    shown = shell("tables", shell.stock.parent).out
    opening = shell.chat([], shell.stock.parent).err
    assert "CP949" in shown
    for notice in table["notices"] + listed["problems"]:
        assert notice["message"] in shown
        assert notice["message"] in opening
    assert "inventory" in shell("tables", "--sample").out


def test_threads_usage_undo_and_fork_need_no_model_or_data(shell, monkeypatch):
    talk(shell.stock, "[b]월요일", "[b]월요일", "other")
    shell.stock.unlink()
    monkeypatch.delenv("GOOGLE_API_KEY")
    assert re.search(r"\[b\]월요일\s+2 .* 비밀질문 가", shell("threads").out)
    assert shell("threads", "--user", "kim", "--json").json == []

    used = shell("usage", "[b]월요일", "--json").json
    assert used["total"]["input_tokens"] == sum(turn["input_tokens"] for turn in used["turns"]) > 0
    shown = shell("usage", "[b]월요일").out
    assert f"~{used['total']['input_tokens']:,}" in shown
    assert "~ estimated" in shown
    assert shell("usage", "--json").json["total"]["model_calls"] == 3
    assert "other" in shell("usage").out

    copy = shell("fork", "[b]월요일").out.strip()
    assert "turn 2: 비밀질문 나" in shell("undo", "[b]월요일").err
    turns = {thread["thread_id"]: thread["turns"] for thread in shell("threads", "--json").json}
    assert turns == {"[b]월요일": 1, copy: 2, "other": 1}


def test_notes_belong_to_a_user(shell):
    shell("notes", "set", "재고 부족", "10개 미만")
    shell("notes", "set", "재고 부족", "5개 미만")
    shell("notes", "--user", "kim", "set", "VIP", "[red]big[/red] spenders")
    assert shell("notes").out == "- 재고 부족: 5개 미만\n"
    assert shell("notes", "list", "--user", "kim").out == "- VIP: [red]big[/red] spenders\n"
    assert "is off" in shell("notes", "extraction", "off").out
    assert "is off" in shell("notes", "extraction").out
    assert "is on" in shell("notes", "extraction", "--user", "kim").out
    shell("notes", "delete", "재고 부족")
    assert shell("notes", "--json", "list").json == []
    assert [note["key"] for note in shell("notes", "--user", "kim", "--json").json] == ["VIP"]


def test_erasure_asks_first_and_reaches_only_what_was_named(shell):
    talk(shell.stock, "a", "b")
    talk(shell.stock, "a", user_id="kim")
    for arguments in (["erase", "a"], ["erase", "--all"], ["expire", "0"]):
        for reply in ("", "n\n"):
            assert "Nothing was erased" in shell(*arguments, stdin=reply, status=1).err
    assert len(shell("threads", "--json").json) == 2

    shell("export", "--all", "kim.json", "--user", "kim")
    exported = json.dumps(json.loads(Path("kim.json").read_text("utf-8")), ensure_ascii=False)
    assert "비밀질문 가" in exported
    assert "비밀질문 나" not in exported

    assert "does not reach" in shell("erase", "a", stdin="y\n").err
    assert "Erased 1 thread" in shell("erase", "--all", "--user", "kim", "--yes").err
    assert "Erased 0 idle threads" in shell("expire", "1", "--yes").err
    assert [thread["thread_id"] for thread in shell("threads", "--json").json] == ["b"]
    assert "Erased 1 idle thread" in shell("expire", "0", "--yes").err
    assert "비밀질문".encode() not in shell.stored_bytes


def test_rerun_shows_what_changed_with_no_model(shell):
    model = scripted(
        cell("len(stock)"), "Done.", cell("stock.qty.sum()"), "Done.", cell("stock.owner"), "Done."
    )
    with Analyst(shell.stock, model=model, extract_notes=False) as analyst:
        for question in ("몇 종류?", "합계는?", "담당자는?"):
            analyst.ask(question, "t")
    shell.stock.write_text(STOCK.replace("50", "1050").replace("owner", "manager"), encoding="utf-8")
    result = shell("rerun", "t", status=1)
    assert re.search(
        r"same +turn 1.*changed +turn 2.*\b61\b.*\b1,061\b.*failed +turn 3.*owner", result.out, re.S
    )
    assert "1 same, 1 changed, 1 failed" in result.err

    Path("stock.csv").write_text(STOCK.replace("50", "51"), encoding="utf-8")
    cells = shell("rerun", "t", "--data", "stock.csv", "--json").json
    assert [each["status"] for each in cells] == ["same", "changed", "same"]
    assert cells[1]["after"]["rows"] == [[62]]
    assert shell.server.requests == []


def test_the_manual_has_every_command_with_each_of_its_flags(shell):
    def listed(name, heading):
        """The first word of each entry under a heading of a command's help."""
        section = shell(*name.split(), "--help").out.partition(f"\n{heading}:\n")[2].partition("\n\n")[0]
        return re.findall(r"^  (\S+)", section, re.MULTILINE)

    manual = MANUAL.read_text("utf-8")
    top = listed("", "Commands")
    actions = [f"{group} {name}" for group in ("notes", "definitions") for name in listed(group, "Commands")]
    assert len(top) > 10 and actions
    for name in [*top, *actions]:
        usages = " ".join(re.findall(rf"^threadframe {name}\b.*(?:\n +\[.*)*", manual, re.MULTILINE))
        assert usages, name
        *flags, last = listed(name, "Options")
        assert last == "-h,"
        for flag in flags:
            assert re.search(rf"{flag}\b", usages), (name, flag)
    assert "--version" in manual
    commands = re.findall(r"^(/.*?)  ", shell.chat(["/help"], shell.stock).out, re.MULTILINE)
    assert len(commands) > 10
    for command in commands:
        assert f"`{command}`" in manual
