import json
from pathlib import Path

import pytest
from frontends.command_line import opened_shell
from gemini_server import daily_quota, text

PAIRS = "pd.DataFrame({'extra': [0, 0, 0], 'n': [2.0, 1.0, 1.0], 'name': ['컵', 'WATCH ', 'watch']})"
# A cell, the gold answer, and whether the cell's result is right.
SCORED = [
    (PAIRS, [["watch", 1], ["컵", 2]], True),
    (PAIRS, [["watch", 2], ["컵", 1]], False),
    (PAIRS, [["watch"]], False),
    (f"{PAIRS}.set_index('name')", [["watch"], ["컵"]], True),
    ("pd.DataFrame({'v': [1 / 3, 9]})", [[9, 0.3333333]], True),
    ("pd.DataFrame({'v': ['컵', 8, 4.7]}, index=['name', 'qty', 'rating'])", [["컵", 8]], True),
    ("pd.DataFrame({'v': [pd.Timestamp('2026-03-04'), None]})", [["March 4, 2026"], [None]], True),
    (f"{PAIRS}.head(0)", [[0]], False),
    ("None", [[0]], False),
]


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    with opened_shell(tmp_path, monkeypatch, capsys) as shell:
        yield shell


def test_scoring(shell):
    with Path("set.jsonl").open("w") as file:
        for n, (code, gold, _) in enumerate(SCORED):
            turns = [{"question": "What?", "answer": gold}]
            print(json.dumps({"id": n, "tables": [str(shell.stock)], "turns": turns}), file=file)
            shell.script(code, "Done.")
    report = shell("eval", "set.jsonl", "--json").json
    wrong = {int(failure["dialogue"]): failure["got"] for failure in report["failures"]}
    assert [n not in wrong for n in range(report["all"]["of"])] == [right for *_, right in SCORED]
    assert [n for n, got in wrong.items() if got == "nothing"] == [7, 8]


@pytest.fixture
def dialogues(stock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stock.to_csv("stock.csv", index=False)
    turns = [
        [{"question": "합계?", "answer": [[101]]}, {"question": "Most?", "answer": [[50]], "fillers": 3}],
        [
            {"question": "A9?", "answer": [], "absent": True},
            {"question": "Odd?", "answer": [[1]], "suspect": "yes"},
        ],
    ]
    lines = [json.dumps({"id": n, "tables": ["stock.csv"], "turns": each}) for n, each in enumerate(turns)]
    Path("set.jsonl").write_text("\n".join(lines))
    return Path("set.jsonl")


def test_a_run_resumes_after_an_outage_and_lists_failures_with_their_code(shell, dialogues, home):
    shell.script("stock.qty.sum()", "Done.")
    shell.script("stock.qty.min()", "Done.")
    shell.server.add(daily_quota())
    assert "carry on" in shell("eval", dialogues, status=1).err
    assert shell.server.requests[2].text.count("How many different values") == 3
    shell.script("stock[stock.id == 'A9']", "There is none.")
    shell.server.add(text("No."))
    report = shell("eval", dialogues, "--json").json
    assert (report["first_questions"], report["follow_ups"]) == ({"right": 2, "of": 2}, {"right": 0, "of": 1})
    assert (report["not_scored"], report["per_turn"]["model_calls"]) == (1, 1.75)
    assert "0, turn 2: Most?\n    stock.qty.min()\n  got:    3\n  wanted: 50" in shell("eval", dialogues).out
    assert not home.exists()


def test_the_log_never_overwrites_another_file(shell, dialogues):
    before = dialogues.read_bytes()
    assert "not a log" in shell("eval", dialogues, "--out", dialogues, "--restart", status=1).err
    assert dialogues.read_bytes() == before


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{", "line 1"),
        ('{"id": 1, "tables": ["x.csv"], "turns": [{"question": "q"}]}', "turns.0.answer"),
        ('{"id": 1, "tables": ["x.csv"], "turns": [{"question": "q", "answer": []}]}', "there is no"),
        ("", "no dialogue"),
    ],
)
def test_a_bad_file_is_explained(shell, tmp_path, line, cause):
    (path := tmp_path / "set.jsonl").write_text(line)
    assert cause in shell("eval", path, status=1).err
