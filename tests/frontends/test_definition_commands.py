"""`threadframe definitions`, /definitions and /define."""

import tomllib
from pathlib import Path

import pytest
from command_line import opened_shell
from gemini_server import call


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("THREADFRAME_EXTRACT_NOTES", "0")
    with opened_shell(tmp_path, monkeypatch, capsys) as shell:
        yield shell


def test_a_definition_is_taught_changed_followed_exported_and_deleted(shell):
    assert "no definitions yet" in shell("definitions").err
    shell.server.add(call("define", name="여유", table="stock", sql="qty - 2", meaning="Spare is qty less 2"))
    shell.script("stock.여유.sum()", "There are 55.")
    asked = shell("ask", "Spare is qty less 2", "--data", shell.stock, "--thread", "t", "--private", "owner")
    assert "\nDefined stock.여유 as qty - 2." in asked.err
    assert "stock.여유  (thread t, turn 1, " in shell("definitions").out

    assert "no column" in shell("definitions", "set", "여유", "nope", "--table", "stock", status=1).err
    assert shell("definitions", "outdated", "--json").json == []
    changed = shell("definitions", "set", "여유", "qty - 3", "--table", "stock")
    assert "from 55 to 52" in changed.out and "before" in changed.out
    assert "1 answer used" in changed.err
    (outdated,) = shell("definitions", "--json", "outdated").json
    assert (outdated["thread_id"], outdated["turn"], outdated["definitions"]) == ("t", 1, ["여유"])

    shell("definitions", "set", "mine", "SELECT * FROM stock WHERE owner = '김철수' AND 여유 > 0")
    assert "김철수".encode() not in shell.stored_bytes
    assert "left out: mine" in shell("definitions", "export", ".").err
    assert [
        one["name"] for one in tomllib.loads(Path("threadframe.toml").read_text("utf-8"))["definitions"]
    ] == ["여유"]
    shell("definitions", "export", "all.toml", "--with-private")
    assert "김철수" in Path("all.toml").read_text("utf-8")

    assert shell("definitions", "--user", "kim", "list", "--json").json == []
    assert "mine is left out" in shell("definitions", "delete", "여유").err
    assert "여유" in shell("definitions", "--json").json[0]["left_out"]
    shell.stock.unlink()
    without_data = shell("definitions")
    assert "mine" in without_data.out and "could not be opened" in without_data.err
    assert "and 1 definition" in shell("erase", "--all", "--yes").err
    assert shell("definitions", "--json").json == []


def test_the_chat_defines_lists_and_deletes(shell):
    (shell.stock.parent / "sales.csv").write_text("day,amount\nMon,5\n")
    lines = [
        "/define stock.표시 = 이름 || ' -- ' || code -- 이름과 코드, it's shown",
        "/define sales.표시 = CASE WHEN day = 'Mon' THEN '월' END",
        "/define nothing",
        "/definitions delete 표시",
        "/definitions delete sales.표시",
        "/definitions",
        "/definitions export out.toml",
    ]
    chat = shell.chat(lines, shell.stock.parent, status=1)
    assert "시계 -- 007" in chat.out
    assert "/define [TABLE.]NAME = SQL" in chat.err and "stock.표시, sales.표시" in chat.err
    assert tomllib.loads(Path("out.toml").read_text("utf-8"))["definitions"] == [
        {
            "name": "표시",
            "table": "stock",
            "sql": "이름 || ' -- ' || code",
            "meaning": "이름과 코드, it's shown",
        }
    ]
