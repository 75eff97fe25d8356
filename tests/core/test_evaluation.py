import json
import runpy
from pathlib import Path

import pandas as pd
import pytest
from scripted import cell, scripted

from threadframe import AnalystError
from threadframe._evaluation.dialogues import BUILT_IN, read_dialogues
from threadframe._evaluation.scoring import is_right
from threadframe._frontends.terminal.evaluate import run_eval

PAIRS = pd.DataFrame({"extra": [0, 0, 0], "n": [2.0, 1.0, 1.0], "name": ["컵", "WATCH ", "watch"]})


@pytest.mark.parametrize(
    ("result", "gold", "right"),
    [
        (PAIRS, [["watch", 1], ["컵", 2]], True),
        (PAIRS, [["watch", 2], ["컵", 1]], False),
        (PAIRS, [["watch"]], False),
        (PAIRS.set_index("name"), [["watch"], ["컵"]], True),
        (pd.DataFrame({"v": [1 / 3, 9]}), [[9, 0.3333333]], True),
        (pd.DataFrame({"v": ["컵", 8, 4.7]}, index=["name", "qty", "rating"]), [["컵", 8]], True),
        (pd.DataFrame({"v": [pd.Timestamp("2026-03-04"), None]}), [["March 4, 2026"], [None]], True),
        (PAIRS.head(0), [[0]], False),
        (None, [[0]], False),
    ],
)
def test_scoring(result, gold, right):
    assert is_right(result, gold) is right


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


def test_a_run_resumes_after_an_outage_and_lists_failures_with_their_code(dialogues, capsys, home):
    options = {"out": None, "restart": False}
    model = scripted(cell("stock.qty.sum()"), "Done.", cell("stock.qty.min()"), "Done.", RuntimeError("down"))
    with pytest.raises(AnalystError, match="carry on"):
        run_eval(dialogues, model=model, as_json=False, **options)
    assert sum("How many different values" in message.text for message in model.requests[2]) == 3
    model.say(cell("stock[stock.id == 'A9']"), "There is none.", "No.")
    run_eval(dialogues, model=model, as_json=True, **options)
    report = json.loads(capsys.readouterr().out)
    assert (report["first_questions"], report["follow_ups"]) == ({"right": 2, "of": 2}, {"right": 0, "of": 1})
    assert (report["not_scored"], report["per_turn"]["model_calls"]) == (1, 1.75)
    run_eval(dialogues, model=model, as_json=False, **options)
    assert "0, turn 2: Most?\n    stock.qty.min()\n  got:    3\n  wanted: 50" in capsys.readouterr().out
    assert not home.exists()


def test_the_log_never_overwrites_another_file(dialogues):
    with pytest.raises(AnalystError, match="not a log"):
        run_eval(dialogues, model=scripted(), out=dialogues, restart=True, as_json=False)
    assert len(read_dialogues(dialogues)) == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{", "line 1"),
        ('{"id": 1, "tables": ["x.csv"], "turns": [{"question": "q"}]}', "turns.0.answer"),
        ('{"id": 1, "tables": ["x.csv"], "turns": [{"question": "q", "answer": []}]}', "there is no"),
        ("", "no dialogue"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, line, cause):
    (path := tmp_path / "set.jsonl").write_text(line)
    with pytest.raises(AnalystError, match=cause):
        read_dialogues(path)


def test_the_built_in_answers_are_what_the_data_gives(tmp_path):
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "make_dialogues.py"))
    script["main"](tmp_path / "set.jsonl")
    assert (tmp_path / "set.jsonl").read_bytes() == BUILT_IN.read_bytes()
    assert [turn.answer for turn in read_dialogues(BUILT_IN)[0].turns[:4]] == [
        [[3]],
        [[30]],
        [[True]],
        [[27]],
    ]
