"""Seeing every result, and leaving with files, a report and next month's rerun."""

import os
import re
import sys

import openpyxl
import pytest
from command_line import opened_shell
from gemini_server import call, text

from threadframe._frontends.terminal.answer_text import show_markdown
from threadframe._frontends.terminal.screen import Pane

LAST_MONTH = "# 지난달 합계\nsales[sales.day.dt.to_period('M') == today.to_period('M') - 1].won.sum()"


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("THREADFRAME_EXTRACT_NOTES", "0")
    with opened_shell(tmp_path, monkeypatch, capsys) as opened:
        yield opened


def test_a_turn_prints_each_table_and_file(shell):
    first, second = (
        "# 담당자별\nstock.groupby('owner').qty.sum() * 1000",
        "stock.to_csv('재고.csv')\nstock.code",
    )
    shell.server.add(call(code=first), call(code=second), text("Done."))
    out = shell("ask", "표 두 개", "--data", shell.stock).out
    assert re.search(
        r"담당자별  result_1\n.*김철수 +11,000.*result_1_2\n.*007.*\n파일: .*재고.csv\n", out, re.DOTALL
    )


def test_show_pages_through_all_rows_and_columns(shell, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    code = "big = pd.DataFrame({f'열{c}': range(c * 10**6, c * 10**6 + 90) for c in range(9)})"
    shell.script(code + "\n{'긴 표': big, 'b': stock}", "Done.")
    assert "전체 보기: /show result_1.1" in shell.chat(["크게"], shell.stock, "--thread", "t").out

    out = shell.chat(["/show big", "/show", "/show"], "--thread", "t").out
    assert {f"{c * 10**6 + row:,}" for c in range(9) for row in range(90)} <= set(out.split())
    assert re.findall(r"Page (\d) of 3", out) == ["1", "2", "3"]
    assert "rows 81 to 90 of 90" in shell.chat(["/show 긴 표 3"], "--thread", "t").out
    for name in ("result_1.2", "stock", "b", "last_result"):
        assert "이어폰" in shell.chat([f"/show {name}"], "--thread", "t").out
    err = shell.chat(["/show nope", "/show big 9"], "--thread", "t", status=1).err
    assert "no result or variable 'nope'" in err
    assert "big has 3 pages" in err


def test_export_names_a_result_a_variable_or_a_file(shell):
    shell.script(
        "low = stock[stock.qty < 10]\nlow.to_excel('부족 목록.xlsx')\n{'a': stock.head(1), 'b': low}", "Done."
    )
    lines = ["적은 것", "/export low low.csv", "/export result_1.1 one.csv", "/export result_1 both.xlsx"]
    shell.chat([*lines, '/export "부족 목록.xlsx" out', "/export my notes.md"], shell.stock, "--thread", "t")
    assert [
        len((shell.folder / name).read_text("utf-8").splitlines()) for name in ("low.csv", "one.csv")
    ] == [3, 2]
    assert openpyxl.load_workbook(shell.folder / "both.xlsx").sheetnames == ["a", "b"]
    assert openpyxl.load_workbook(shell.folder / "out" / "부족 목록.xlsx").active["A2"].value == "007"
    assert (shell.folder / "my notes.md").exists()
    shell("export", "t", "b.csv", "--name", "b")
    assert (shell.folder / "b.csv").read_bytes() == (shell.folder / "low.csv").read_bytes()
    assert "no result or variable" in shell.chat(["/export result_9 x.csv"], "--thread", "t", status=1).err
    assert "source files" in shell("export", "t", shell.stock, "--name", "low", status=1).err


@pytest.mark.skipif(sys.platform != "linux", reason="The stand-in viewer is a shell script named xdg-open")
def test_open_hands_the_path_to_the_systems_viewer(shell, monkeypatch, tmp_path):
    viewer = tmp_path / "bin" / "xdg-open"
    viewer.parent.mkdir()
    viewer.write_text(f'#!/bin/sh\necho "$1" >> {tmp_path}/opened\ncase "$1" in *bad.csv) exit 3;; esac\n')
    viewer.chmod(0o755)
    monkeypatch.setenv("PATH", f"{viewer.parent}{os.pathsep}{os.environ['PATH']}")
    shell.script("stock.to_csv('a $(b).csv'); stock.to_csv('bad.csv')", "Done.")
    shell.script("stock.plot()", "Done.")
    lines = ["/open", "Files", "A chart", "/open", "/open a $(b).csv", "/open bad.csv"]
    err = shell.chat(lines, shell.stock, status=1).err
    chart, named, _ = (tmp_path / "opened").read_text().splitlines()
    assert (chart[-6:], named.rpartition("/")[2]) == ("-1.png", "a $(b).csv")
    assert "made no chart or file" in err
    assert re.search(r"No program opened the file .* It is at .*bad\.csv", err)


@pytest.fixture
def month_end(shell):
    sales = shell.folder / "sales.csv"
    sales.write_text("day,won\n2026-10-05,47719200\n2026-11-05,24536200\n")
    shell.script("len(sales)", "Two.")
    shell.script(LAST_MONTH, "47,719,200원입니다.")
    shell.script("sales[sales.day < '2026-11-01'].won.sum()", "47,719,200원입니다.")
    shell.chat(
        ["몇 건?", "지난달 매출", "지난달 매출 다시"], sales, "--thread", "oct", "--today", "2026-11-16"
    )
    return shell


def test_report_from_the_command_line_and_the_chat(month_end):
    month_end("report", "oct", "a.html", "--turns", "2-3", "--title", "10월 마감")
    month_end.chat(["/report b.html 2,3 10월 마감"], "--thread", "oct")
    first, second = ((month_end.folder / name).read_text("utf-8") for name in ("a.html", "b.html"))
    assert first == second
    assert ("<h1>10월 마감</h1>" in first, "몇 건" in first, first.count("47,719,200원")) == (True, False, 2)
    assert "Write them as 2,5-7" in month_end("report", "oct", "c.html", "--turns", "3-2", status=1).err


def test_next_month_is_one_command(month_end):
    december = ("--today", "2026-12-16")
    stale = month_end("rerun", "oct", *december, "--json", status=1).json
    assert [cell["status"] for cell in stale] == ["same", "failed", "failed"]
    assert "sales.csv has not been renewed" in stale[1]["warning"]
    with (month_end.folder / "sales.csv").open("a") as sales:
        sales.write("2026-12-05,1000\n")
    assert (
        "one of: .html, .xlsx"
        in month_end("rerun", "oct", "--into", "nov", "--report", "r.ppt", status=1).err
    )

    result = month_end("rerun", "oct", *december, "--turns", "2", "--into", "nov", "--report", "nov.xlsx")

    assert "= 24,536,200" in result.out
    assert "47,719,200" not in result.out
    summary = [
        text for (text,) in openpyxl.load_workbook(month_end.folder / "nov.xlsx").active.values if text
    ]
    assert summary[1:4] == [
        "2026-12-16 기준 · 지난번: 2026-11-16 기준",
        "주요 수치",
        "지난달 합계: 24,536,200",
    ]
    assert "지난번: 47,719,200\n증감: -23,183,000 (-48.6%)" in summary
    assert "exists already" in month_end("rerun", "oct", "--into", "nov", status=1).err
    stored = month_end("rerun", "oct", *december, "--into", "all", "--json").json
    # The date that was typed into the third cell moves on by a month.
    assert [turn["table"]["rows"] for turn in stored] == [[[3]], [[24536200]], [[47719200 + 24536200]]]


def test_an_answers_tables_and_lists_are_drawn(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    pane = Pane(stderr=False)
    pane.on_terminal = True
    answer = """## 요약
| 상품 | **매출** |
|---|--:|
| 시계 a\\|b | 1,200원 |
| <b>컵</b> | -35 |
* 첫째 항목은 화면보다 길어서 다음 줄로 갑니다
  7) 둘째
| 아주 긴 머리글 | 다른 머리글 |
|-|-|
| 이 칸의 글은 화면에 들어가지 않습니다 | 47,719,200 |"""
    show_markdown(pane, answer, [])
    assert capsys.readouterr().out.splitlines() == [
        "요약",
        "상품          매출",
        "─────────  ───────",
        "시계 a|b   1,200원",
        "<b>컵</b>      -35",
        "• 첫째 항목은 화면보다 길어서",
        "  다음 줄로 갑니다",
        "  7) 둘째",
        "아주 긴 머리글  이 칸의 글은",
        "                화면에",
        "                들어가지",
        "                않습니다",
        "다른 머리글     47,719,200",
        "",
    ]


@pytest.mark.parametrize(
    "answer",
    [
        "3. 셋\n7. 일곱\n\n7. 또 일곱",
        "42.",
        "2026. 11. 16. 기준",
        "<b>굵게</b> [규정](https://example.com/a) <https://example.com>",
        "홍*동 님과 김*수 님, 김**님과 이**님",
        "010-****-1234, 010-****-5678",
        "`a*b` 열과 __init__",
        "```python\n# 주석\n- x ** 2\n```\n\n---",
        "> 인용",
        "| 가 | 나 |\n|---|---|\n| 1 | 2 | 넘친 칸 |",
    ],
)
def test_nothing_in_an_answer_is_swallowed_or_renumbered(answer, capsys):
    show_markdown(Pane(stderr=False), answer, [])
    assert capsys.readouterr().out == answer + "\n"


def test_bold_before_a_particle_loses_only_its_stars(capsys):
    show_markdown(Pane(stderr=False), "평균은 **3.8%**입니다. **시계**가 **-5%** 줄었습니다.", [])
    assert capsys.readouterr().out == "평균은 3.8%입니다. 시계가 -5% 줄었습니다.\n"
